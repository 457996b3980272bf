"""Whether systems differ by more than the luck of the test set and of the seed.

A paired bootstrap gives the variance that the sample of inputs causes. Seeds are too few to
resample, so their variance is added to it, and Student's t allows for how roughly both are known.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from d2t_jax.errors import require
from d2t_jax.metrics.metric import Measurement

CONFIDENCE = 0.95
DEFAULT_RESAMPLES = 1000

Interval = tuple[float, float]
Group = TypeVar("Group")


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Intervals and p-values are None for a single input, or a metric that is not resamplable."""

    score: float
    """The mean over the system's seeds."""
    interval: Interval | None = None
    difference: float | None = None
    """The score minus the baseline's. This and what follows are None for the baseline."""
    difference_interval: Interval | None = None
    p_value: float | None = None
    """Two-sided. `corrected` raises it to allow for the other tests of its family."""
    uncorrected_p_value: float | None = None


class _Variance(NamedTuple):
    value: float
    degrees_of_freedom: float


class _Seeds(NamedTuple):
    """The scores of one system's seeds."""

    observed: np.ndarray
    """One for each seed."""
    resampled: np.ndarray
    """A row for each resample, and a column for each seed."""


def compare(
    systems: Mapping[str, Sequence[Measurement]],
    inputs: int,
    resamples: int = DEFAULT_RESAMPLES,
    seed: int = 0,
) -> dict[str, Comparison]:
    """Compares each system with the first, on one metric and the same `inputs` inputs.

    A system is a measurement for each of its seeds. With one, only the inputs count as chance.
    """
    require(resamples >= 2, f"A bootstrap needs at least 2 resamples, not {resamples}.")
    require(bool(systems) and all(systems.values()), "Give each system at least one measurement.")
    testable = inputs > 1 and all(each.resamplable for seeds in systems.values() for each in seeds)
    scores = {
        name: _resample(seeds, inputs, resamples if testable else 0, seed)
        for name, seeds in systems.items()
    }
    baseline = next(iter(scores.values()))
    return {
        name: _compare(system, None if system is baseline else baseline, inputs, testable)
        for name, system in scores.items()
    }


def corrected(
    family: Mapping[Group, Mapping[str, Comparison]],
) -> dict[Group, dict[str, Comparison]]:
    """Corrects each p-value for all tests of the family, which has a group for each `compare`."""
    tested = {
        (group, system): comparison.uncorrected_p_value
        for group, compared in family.items()
        for system, comparison in compared.items()
        if comparison.uncorrected_p_value is not None
    }
    p_values = dict(zip(tested, _holm(list(tested.values())), strict=True))
    return {
        group: {
            system: dataclasses.replace(comparison, p_value=p_values.get((group, system)))
            for system, comparison in compared.items()
        }
        for group, compared in family.items()
    }


def _holm(p_values: Sequence[float]) -> list[float]:
    """Corrects p-values so that the level bounds the chance of even one false finding."""
    raised, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        raised[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return raised


def _resample(seeds: Sequence[Measurement], inputs: int, resamples: int, seed: int) -> _Seeds:
    # Every system starts the same generator, which is what pairs them.
    random = np.random.default_rng(seed)
    selections = (random.integers(inputs, size=inputs).tolist() for _ in range(resamples))
    return _Seeds(
        observed=np.array([each.over(range(inputs)) for each in seeds]),
        resampled=np.array([[each.over(positions) for each in seeds] for positions in selections]),
    )


def _compare(system: _Seeds, baseline: _Seeds | None, inputs: int, testable: bool) -> Comparison:
    score = float(system.observed.mean())
    interval = _interval(score, _variance(inputs, system)) if testable else None
    if baseline is None:
        return Comparison(score, interval)
    difference = score - float(baseline.observed.mean())
    if not testable:
        return Comparison(score, interval, difference)
    variance = _variance(inputs, system, baseline)
    # On a handful of inputs, even winning them all is likely by chance.
    p_value = max(_p_value(difference, variance), 0.5 ** (inputs - 1))
    bounds = _interval(difference, variance)
    return Comparison(score, interval, difference, bounds, p_value, uncorrected_p_value=p_value)


def _variance(inputs: int, system: _Seeds, baseline: _Seeds | None = None) -> _Variance:
    """The variance of a system's score, or of its difference from the baseline's."""
    resampled = system.resampled.mean(axis=1)
    if baseline is not None:
        resampled = resampled - baseline.resampled.mean(axis=1)
    from_inputs = resampled.var(ddof=1)
    parts = []
    for each in (system, baseline):
        if each is not None and (seeds := len(each.observed)) > 1:
            parts.append(_Variance(each.observed.var(ddof=1) / seeds, seeds - 1))
            # One seed's luck on one input shows in both variances, and must count once.
            luck = each.resampled - each.resampled.mean(axis=0)
            from_inputs -= luck.var(axis=1, ddof=1).mean() / seeds
    parts.append(_Variance(max(from_inputs, 0) * inputs / (inputs - 1), inputs - 1))
    total = float(sum(part.value for part in parts))
    if not total:
        return _Variance(0, inputs - 1)
    # Welch and Satterthwaite's degrees of freedom for a sum of estimated variances.
    return _Variance(total, 1 / sum((value / total) ** 2 / degrees for value, degrees in parts))


def _interval(estimate: float, variance: _Variance) -> Interval:
    from scipy import special

    quantile = special.stdtrit(variance.degrees_of_freedom, (1 + CONFIDENCE) / 2)
    margin = float(quantile) * math.sqrt(variance.value)
    return estimate - margin, estimate + margin


def _p_value(difference: float, variance: _Variance) -> float:
    from scipy import special

    if math.isclose(difference, 0, abs_tol=1e-9):
        return 1.0
    if not variance.value:
        return 0.0
    statistic = abs(difference) / math.sqrt(variance.value)
    return float(2 * special.stdtr(variance.degrees_of_freedom, -statistic))
