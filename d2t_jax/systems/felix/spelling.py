"""An edit as text. What is kept has the source's own characters, case and spacing."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.systems.felix.labels import Edit
from d2t_jax.systems.felix.pieces import Pieces, Vocabulary
from d2t_jax.systems.felix.steps import Changes

_NO_SPACE_BEFORE = (*".,;:!?)]%'’-/",)
_NO_SPACE_AFTER = (*"(['’-/$£€",)


class _Token(NamedTuple):
    text: str
    place: int | None
    """In the source. None if it is inserted."""
    continues: bool = False


def spell(source: Pieces, edit: Edit, vocabulary: Vocabulary) -> str:
    tokens: list[_Token] = []
    for place, inserted in zip(edit.order, edit.inserted, strict=True):
        tokens.append(_Token(source.spelled(place, place), place, source.continues[place]))
        tokens += _inserted(inserted, vocabulary)
    return _joined(source, tokens)


def changes(source: Pieces, edit: Edit, vocabulary: Vocabulary) -> Changes:
    order = list(edit.order[1:-1])
    blocks = difflib.SequenceMatcher(None, order, sorted(order), False).get_matching_blocks()
    stayed = {place for start, _, size in blocks for place in order[start : start + size]}
    return Changes(
        kept=list(_runs(source, sorted(stayed))),
        deleted=list(_runs(source, sorted(set(range(len(source))) - set(edit.order)))),
        moved=list(_runs(source, [place for place in order if place not in stayed])),
        inserted=[_joined(source, _inserted(ids, vocabulary)) for ids in edit.inserted if ids],
    )


def _inserted(ids: Sequence[int], vocabulary: Vocabulary) -> list[_Token]:
    pieces = [vocabulary.tokens[id_] for id_ in ids]
    return [_Token(piece.removeprefix("##"), None, piece.startswith("##")) for piece in pieces]


def _joined(source: Pieces, tokens: Sequence[_Token]) -> str:
    parts = [tokens[0].text]
    for left, right in itertools.pairwise(tokens):
        if right.place is not None and left.place == right.place - 1:
            parts += [source.gap(right.place), right.text]
        elif (left.text, right.text) != (".", "."):  # As after "Inc."
            parts += [" " * _spaced(source, left, right), right.text]
    return "".join(parts)


def _spaced(source: Pieces, left: _Token, right: _Token) -> bool:
    """For tokens that were no neighbours. A kept mark clings to the side that it clung to."""
    if not (left.text and right.text) or right.continues:
        return False
    clings_right, clings_left = left.text in _NO_SPACE_AFTER, right.text in _NO_SPACE_BEFORE
    if left.place is not None and left.text in (*_NO_SPACE_AFTER, '"'):
        clings_right = _before_a_word(source, left.place)
    if right.place is not None and right.text in "'’-/\"":
        clings_left = not source.gap(right.place)
    elif right.place is not None and source.gap(right.place):
        clings_left &= not _before_a_word(source, right.place)  # As in ".NET".
    return not (clings_left or clings_right)


def _before_a_word(source: Pieces, place: int) -> bool:
    end = source.spans[place][1]
    return source.text[end : end + 1].isalnum()


def _runs(source: Pieces, places: Sequence[int]) -> Iterator[str]:
    for _, pairs in itertools.groupby(enumerate(places), lambda pair: pair[1] - pair[0]):
        run = [place for _, place in pairs]
        yield source.spelled(run[0], run[-1])
