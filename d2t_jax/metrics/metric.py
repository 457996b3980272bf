"""What a metric is. It reads each input once, and can then score any selection of them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Float

from d2t_jax.data.records import Record


@dataclasses.dataclass(frozen=True)
class Measurement:
    signature: str
    """The settings and library version that another paper needs to get the same figure."""
    over: Callable[[Sequence[int]], float]
    """The score of the inputs at these positions, taken as one corpus. Positions may repeat."""
    resamplable: bool = True
    """False if repeated inputs bias the score, as they do a count of distinct words."""
    details: Sequence[Mapping[str, object]] = ()
    """What else there is to say about each input."""


@dataclasses.dataclass(frozen=True)
class Metric:
    label: str
    measure: Callable[..., Measurement | Mapping[str, Measurement]]
    """Takes predictions, records and the protocol. Metrics that come from one pass share one
    function, which returns them all by name."""
    higher_is_better: bool = True
    prepared: bool = True
    """Whether texts arrive as the protocol prepares them. Facts always arrive as written."""
    needs_references: bool = True
    needs_facts: bool = False
    options: tuple[str, ...] = ()
    """The keywords that `measure` and `check_installed` take, such as the name of a model."""
    brings: tuple[str, ...] = ()
    """Other metrics that are always shown with this one."""
    check_installed: Callable[..., object] | None = None
    """Raises a UserError if something that the metric needs is not on this machine."""
    check_record: Callable[[Record], object] | None = None
    """Raises a UserError if the metric cannot score this input."""


def mean_of(
    values: Sequence[float] | Float[np.ndarray, " inputs"],
    signature: str,
    details: Sequence[Mapping[str, object]] = (),
) -> Measurement:
    """The measurement of a metric that gives each input a score, and averages them."""
    array = np.asarray(values, dtype=float)
    return Measurement(
        signature, lambda positions: float(array.take(positions).mean()), details=details
    )
