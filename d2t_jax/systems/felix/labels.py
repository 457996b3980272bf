"""An edit, and the labels that FELIX's two networks learn it from."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from d2t_jax.models.felix import DELETE, KEEP
from d2t_jax.systems.felix.pieces import Vocabulary


class Edit(NamedTuple):
    order: Sequence[int]
    """The places of the kept tokens, in their new order, from [CLS] to [SEP]."""
    inserted: Sequence[Sequence[int]]
    """The tokens that follow each of those."""

    @classmethod
    def from_twins(cls, twins: Sequence[int | None], target: Sequence[int]) -> "Edit":
        """`twins` has, for each token of the target, the source's place that supplies it."""
        order: list[int] = []
        inserted: list[list[int]] = []
        for twin, token in zip(twins, target, strict=True):
            if twin is None:
                inserted[-1].append(token)
            else:
                order.append(twin)
                inserted.append([])
        return cls(order, inserted)

    @classmethod
    def from_labels(cls, tags: Sequence[int], order: Sequence[int], mask: int) -> "Edit":
        return cls(order, [[mask] * (tags[place] - KEEP) for place in order])

    @property
    def insertions(self) -> list[int]:
        return [token for tokens in self.inserted for token in tokens]

    @property
    def size(self) -> int:
        """Inserted tokens, and jumps back in the source. Deleting is free."""
        return len(self.insertions) + sum(b < a for a, b in itertools.pairwise(self.order))

    def filled(self, insertions: Iterable[int]) -> "Edit":
        """With the first of these in the place of its inserted tokens."""
        tokens = iter(insertions)
        return self._replace(inserted=[[next(tokens) for _ in old] for old in self.inserted])

    def tags(self) -> list[int]:
        tags = [DELETE] * (self.order[-1] + 1)
        for place, tokens in zip(self.order, self.inserted, strict=True):
            tags[place] = KEEP + len(tokens)
        return tags

    def pointers(self) -> list[int]:
        """The place of the kept token that follows each one. 0 where none does."""
        pointers = [0] * (self.order[-1] + 1)
        for place, following in itertools.pairwise(self.order):
            pointers[place] = following
        return pointers


class Gaps(NamedTuple):
    """What the inserter reads: the new text with masks, and the deleted runs between markers."""

    tokens: list[int]
    types: list[int]
    """1 within the markers."""
    masks: list[int]
    """Their places."""

    @classmethod
    def of(cls, source: Sequence[int], edit: Edit, vocabulary: Vocabulary) -> "Gaps":
        gaps = cls([], [], [])
        next_kept = dict(itertools.pairwise(sorted(edit.order)))
        for place, inserted in zip(edit.order, edit.inserted, strict=True):
            first = len(gaps.tokens) + 1
            gaps.masks.extend(range(first, first + len(inserted)))
            shown = [source[place], *[vocabulary.mask] * len(inserted)]
            if deleted := source[place + 1 : next_kept.get(place, place)]:
                deleted = [vocabulary.deletion_start, *deleted, vocabulary.deletion_end]
            gaps.tokens.extend([*shown, *deleted])
            gaps.types.extend([0] * len(shown) + [1] * len(deleted))
        return gaps
