"""Keeps the few lines that cover every row, and a few more wordings of those."""

import collections
from collections.abc import Container, Sequence

from d2t_jax.language import Language
from d2t_jax.systems.patterns.covering import Covering, bits
from d2t_jax.systems.patterns.drafting.examples import DraftLine
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.filling import Filler
from d2t_jax.systems.patterns.lines import Patterns
from d2t_jax.systems.patterns.rows import RowValues

_WORDINGS = 3
_DRAWBACKS = {"example": 0, "derived": 100, "plain": 10_000}
"""A row gets the best lines that it can have, however many the file then needs."""
_DOUBTED = 1000
_MOST_PRUNING = 100_000

Kind = tuple[int, int]
"""All that the choice of lines sees of a row: its columns, and the lines that hold for it."""


def kinds_of(
    rows: Sequence[RowValues],
    sentences: Sequence[DraftLine],
    table: ExampleTable,
    language: Language,
) -> list[Kind]:
    """The commonest first."""
    filler = Filler(Patterns(tuple(x.line for x in sentences)), table.subject, language)
    kinds = collections.Counter((_columns(row, table), filler.usable(row)) for row in rows)
    return [kind for kind, _ in kinds.most_common()]


def _columns(keys: Container[str], table: ExampleTable) -> int:
    return sum(1 << place for place, key in enumerate(table.columns) if key in keys)


class Selection:
    """Sets of lines are integers, with one bit for each place in `sentences`."""

    def __init__(
        self, sentences: Sequence[DraftLine], kinds: Sequence[Kind], table: ExampleTable
    ) -> None:
        self._sentences, self._kinds = sentences, kinds
        self._stated = [_columns(x.line.stated, table) for x in sentences]
        self._openers = sum(
            (table.subject in x.line.inserted) << place for place, x in enumerate(sentences)
        )
        self._drawbacks = [_DRAWBACKS[x.origin] + _DOUBTED * bool(x.doubt) for x in sentences]
        self._by_quality = Covering(self._stated, self._drawbacks, self._openers)

    def chosen(self) -> list[DraftLine]:
        on = sum((not x.is_off) << place for place, x in enumerate(self._sentences))
        best = [self._quality(kind, on) for kind in self._kinds]
        # Rows with gaps first may find short lines that serve the full rows too.
        orders = [range(len(best)), range(len(best))[::-1]]
        covers = [self._pruned(self._grown(order, on, best), best) for order in orders]
        lines = min(covers, key=lambda x: sum(map(self._cost, bits(x))))
        return [self._sentences[place] for place in bits(self._varied(lines, on))]

    def _quality(self, kind: Kind, lines: int) -> tuple[int, bool, int]:
        """What a row lacks with these lines: columns, an opener, and the examples' wording."""
        opener, others, uncovered = self._by_quality.choose(kind[0], kind[1] & lines, 0)
        used = others | (0 if opener is None else 1 << opener)
        return uncovered.bit_count(), opener is None, sum(self._drawbacks[x] for x in bits(used))

    def _cost(self, place: int) -> int:
        """That of one more line in the file. The examples' commonest wordings are the cheapest."""
        sentence = self._sentences[place]
        guards = sum(not condition.states for condition in sentence.line.conditions)
        doubts = 3 * guards + 4 * sentence.is_rare
        common = min(len(sentence.examples).bit_length(), 4)
        return 14 - common + doubts + 5 * (sentence.origin != "example")

    def _cheapest(self, kind: Kind, lines: int, costs: Sequence[int]) -> int:
        """The opener is tried in every place, since the file's order is not settled yet."""
        covering = Covering(self._stated, costs, self._openers)
        opener, others, _ = covering.choose(kind[0], kind[1] & lines, 0)
        return others | (0 if opener is None else 1 << opener)

    def _grown(self, order: Sequence[int], on: int, best: Sequence[tuple[int, bool, int]]) -> int:
        lines = 0
        for number in order:
            if self._quality(self._kinds[number], lines) > best[number]:
                costs = [
                    drawback + (0 if lines >> place & 1 else self._cost(place))
                    for place, drawback in enumerate(self._drawbacks)
                ]
                lines |= self._cheapest(self._kinds[number], on, costs)
        return lines

    def _pruned(self, lines: int, best: Sequence[tuple[int, bool, int]]) -> int:
        if lines.bit_count() * len(best) > _MOST_PRUNING:
            return lines
        for place in sorted(bits(lines), key=self._cost, reverse=True):
            fewer = lines & ~(1 << place)
            pairs = (x for x in zip(self._kinds, best, strict=True) if x[0][1] >> place & 1)
            if all(self._quality(kind, fewer) <= least for kind, least in pairs):
                lines = fewer
        return lines

    def _varied(self, lines: int, on: int) -> int:
        sound = sum(
            (x.origin == "example" and not (x.doubt or x.is_rare)) << place
            for place, x in enumerate(self._sentences)
        )
        sound &= on
        # Other ways to share out the columns of the commonest kind of row.
        for _ in range(_WORDINGS - 1):
            costs = [
                self._cost(place) + 20 * (lines >> place & 1) * self._stated[place].bit_count()
                for place in range(len(self._sentences))
            ]
            other = self._cheapest(self._kinds[0], sound, costs)
            if self._quality(self._kinds[0], other)[:2] == (0, False):
                lines |= other
        wordings = collections.Counter(map(self._role, bits(lines)))
        for place in sorted(bits(sound & ~lines), key=self._cost):
            if 0 < wordings[self._role(place)] < _WORDINGS:
                wordings[self._role(place)] += 1
                lines |= 1 << place
        return lines

    def _role(self, place: int) -> object:
        line = self._sentences[place].line
        return line.stated, frozenset(line.conditions)
