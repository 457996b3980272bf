"""What code decides of a text: rounding, bounds, units, dates, changes, comparisons and scores."""

from pathlib import Path

import pytest

from d2t_jax.checking.arithmetic import reckon
from d2t_jax.data.records import Fact
from d2t_jax.matching import align


def read_cases(path):
    for line in path.read_text(encoding="utf-8").splitlines():
        if line[:1] in ("+", "-"):
            yield pytest.param(facts, line[2:], line[0] == "+", id=line)
        elif line and not line.startswith("#"):
            facts = []
            for subject, *rest in (map(str.strip, x.split("|")) for x in line.split(";")):
                facts.append(Fact(subject or facts[-1].subject, *rest))


@pytest.mark.parametrize(
    ("facts", "text", "is_true"), list(read_cases(Path(__file__).with_name("cases.txt")))
)
def test_a_true_text_has_no_fault_and_a_false_one_has(facts, text, is_true):
    faults = reckon(align(facts, text)).faults
    assert (not faults) == is_true, faults
    assert all(fault.words in text for fault in faults)
