import numpy as np
import pytest
from scipy import stats

from d2t_jax.metrics.metric import Measurement, mean_of
from d2t_jax.metrics.significance import Comparison, compare, corrected


def compared(first, second, resamples=200):
    """Each system is an array of seeds by inputs."""
    systems = {name: [mean_of(x, "") for x in seeds] for name, seeds in enumerate([first, second])}
    return compare(systems, first.shape[1], resamples)[1]


def test_for_a_mean_it_agrees_with_the_paired_t_test():
    random = np.random.default_rng(0)
    first = random.normal(50, 20, 100)
    second = first + random.normal(0.2, 1, 100)
    found, expected = compared(first[None], second[None], 4000), stats.ttest_rel(second, first)
    assert found.difference_interval == pytest.approx(expected.confidence_interval(), abs=0.01)
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.3)


def test_the_luck_of_seeds_is_seldom_called_a_finding():
    random = np.random.default_rng(0)

    def system():
        return random.normal(0, 1, (3, 1)) + random.normal(0, 1, (3, 50))

    assert np.mean([compared(system(), system(), 30).p_value < 0.05 for _ in range(300)]) < 0.08
    assert compared(system(), system() + 10).p_value < 0.01


def test_equal_systems_do_not_differ():
    scores = np.arange(20.0)[None]
    found = compared(scores, scores)
    assert (found.difference, found.difference_interval, found.p_value) == (0, (0, 0), 1)


def test_a_count_of_distinct_things_is_not_tested():
    count = Measurement("", lambda positions: len(set(positions)), resamplable=False)
    found = compare({"a": [count], "b": [count]}, 10)["b"]
    assert (found.score, found.interval, found.p_value) == (10, None, None)


def test_holm_corrects_for_every_metric_and_system():
    def tests(*p_values):
        return {n: Comparison(0, p_value=p, uncorrected_p_value=p) for n, p in enumerate(p_values)}

    family = corrected({"bleu": tests(None, 0.04, 0.01), "chrf": tests(None, 0.03, 0.9)})
    found = [each.p_value for compared in family.values() for each in compared.values()]
    assert found == pytest.approx([None, 0.09, 0.04, None, 0.09, 0.9])
    assert family["bleu"][1].uncorrected_p_value == 0.04
