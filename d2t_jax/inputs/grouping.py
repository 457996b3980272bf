"""Puts facts in an order in which each sentence follows from the one before."""

import collections
from collections.abc import Sequence

from d2t_jax.data.records import Fact


def by_subject(facts: Sequence[Fact]) -> tuple[Fact, ...]:
    """Each subject's facts together. Those whose object has facts come last, and then these."""
    groups = collections.defaultdict(list)
    for fact in facts:
        groups[fact.subject].append(fact)
    objects = {fact.object for fact in facts}
    waiting = sorted(groups, key=objects.__contains__)[::-1]
    ordered: list[Fact] = []
    while waiting:
        group = sorted(groups.pop(waiting.pop(), ()), key=lambda fact: fact.object in groups)
        ordered += group
        waiting += [fact.object for fact in group if fact.object in groups]
    return tuple(ordered)
