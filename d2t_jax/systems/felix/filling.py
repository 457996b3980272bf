"""Turns an edit with masks, and the inserter's choices for them, into a text."""

import heapq
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.systems.felix.labels import Edit
from d2t_jax.systems.felix.pieces import Pieces, Vocabulary
from d2t_jax.systems.felix.seams import LONGEST_LINK, Seam
from d2t_jax.systems.felix.spelling import changes, spell
from d2t_jax.systems.felix.steps import Changes

Choices = Sequence[tuple[float, int]]
"""The likeliest tokens of a mask, each after its logit."""

_FILLINGS = 16
"""How many of their combinations are tried at a seam."""


class Edited(NamedTuple):
    text: str
    changes: Changes


class Gapped(NamedTuple):
    """An edit that has masks for its insertions."""

    request: int
    source: Pieces
    edit: Edit
    seam: Seam | None

    def fits(self, text: str) -> bool:
        return self.seam is None or text in self.seam.texts

    def widened(self, mask: int) -> "Gapped":
        """With one more mask at its seam, before which nothing is deleted or moved."""
        inserted = [list(tokens) for tokens in self.edit.inserted]
        for place in self.source.within((0, self.seam.joint))[-1:] if self.seam else ():
            inserted[place].append(mask)
        return self._replace(edit=self.edit._replace(inserted=inserted))

    def filled(self, choices: Sequence[Choices], vocabulary: Vocabulary) -> Edited:
        """With the likeliest tokens that fit, or else the likeliest."""
        fillings = [tuple(each[0] for each in choices)]
        if self.seam and len(choices) <= LONGEST_LINK:
            every = itertools.product(*choices)
            fillings = heapq.nlargest(_FILLINGS, every, lambda x: sum(logit for logit, _ in x))
        edits = [self.edit.filled(token for _, token in each) for each in fillings]
        edit = next((x for x in edits if self.fits(spell(self.source, x, vocabulary))), edits[0])
        return Edited(spell(self.source, edit, vocabulary), changes(self.source, edit, vocabulary))
