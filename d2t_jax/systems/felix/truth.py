"""Judges an edit by what the text says after it."""

import collections
from collections.abc import Sequence

from d2t_jax.checking.verifier import check_rules
from d2t_jax.data.records import Fact, Record
from d2t_jax.matching.knowledge import Knowledge


def new_untruth(facts: Sequence[Fact], source: str, edited: str) -> str | None:
    """Describes a fault of a kind that the rules of `check` find more often than in `source`."""
    verdicts = check_rules(Knowledge(), [Record(tuple(facts))] * 2, [source, edited])
    before, after = (collections.Counter(x.kind for x in each.faults) for each in verdicts)
    new = (fault for fault in verdicts[1].faults if after[fault.kind] > before[fault.kind])
    return next((f'{fault.kind}: "{fault.words}"' for fault in new), None)
