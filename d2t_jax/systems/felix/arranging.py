"""Takes texts apart into sentences or clauses, and puts those in order."""

import itertools
import re
from collections.abc import Callable, Sequence

from d2t_jax.systems.felix.clauses import Passage, split_into_clauses, split_into_sentences
from d2t_jax.systems.felix.gold_order import gold_order
from d2t_jax.systems.felix.words import POSSESSIVES, PRONOUNS

Units = Sequence[str]
Predictor = Callable[[Sequence[Units]], list[list[int]]]
"""For each list of units, their indexes in a better order."""

_REFERS_BACK = re.compile(
    rf"(?i)\b(?:{'|'.join(sorted(PRONOUNS | POSSESSIVES))}|him|them|this|these|there|also)\b"
)


class Arranger:
    def __init__(self, into_clauses: bool, mend: bool, predictor: Predictor | None = None) -> None:
        """With `mend`, a unit that refers back stays behind the one before it."""
        self.split = split_into_clauses if into_clauses else split_into_sentences
        self._mend, self._predictor = mend, predictor

    def arranged(self, passages: Sequence[Passage], references: Sequence[str]) -> list[str]:
        units = self.split(passages)
        models = [Passage(text, x.facts) for text, x in zip(references, passages, strict=True)]
        return [
            " ".join(some[index] for index in order)
            for some, order in zip(units, self.orders(units, models), strict=True)
        ]

    def orders(self, units: Sequence[Units], models: Sequence[Passage]) -> list[list[int]]:
        """The predicted ones, or else those of the `models`. An empty model changes nothing."""
        groups = [self.groups(some) for some in units]
        joined = [joined_groups(*each) for each in zip(units, groups, strict=True)]
        if self._predictor:
            orders = self._predictor(joined)
        else:
            orders = list(map(gold_order, joined, self.split(models)))
        return [
            [index for place in order for index in some[place]]
            for some, order in zip(groups, orders, strict=True)
        ]

    def groups(self, units: Units) -> list[range]:
        """The runs of units that move as one."""
        starts = [
            index
            for index, unit in enumerate(units)
            if not (index and self._mend and _REFERS_BACK.search(unit))
        ]
        return list(itertools.starmap(range, itertools.pairwise([*starts, len(units)])))


def joined_groups(units: Units, groups: Sequence[range]) -> list[str]:
    return [" ".join(units[group.start : group.stop]) for group in groups]
