"""What a table's examples show of its columns: their values, and the words around those.

This tells a row that is unlike the examples, a value that belongs to other rows, and a number
that stands where the examples put those of another column.
"""

import collections
import dataclasses
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record
from d2t_jax.language.negation import ANSWER_PAIRS, is_yes_or_no
from d2t_jax.language.units import SIGNS
from d2t_jax.language.words import FUNCTION_WORDS, fold, lower_words
from d2t_jax.matching.alignment import Alignment
from d2t_jax.matching.matcher import Matcher
from d2t_jax.matching.renderings import spelled

_LEAST_ROWS = 10
_MOST_COLUMNS = 100
_MOST_VALUES = 50
_MOST_FRAMES = 50
_MOST_UNITS = 2
_MOST_STRAYS = 0.03
"""A value is taken for a common word if over this share of texts have it without their row."""
_FAR = 20
"""A number so many times beyond all others of its column is probably in another unit."""
_FRAME_WORDS = 3
_QUANTITY = re.compile(rf"([{SIGNS}]?)\s?(-?\d+(?:,\d{{3}})*(?:\.\d+)?)\s?([^\d\s.,]{{0,12}})")
_FRAME_END = re.compile(r"[.,;:!?]|\b(?:and|but|und|et|y)\b")


@dataclasses.dataclass(frozen=True)
class Column:
    values: list[str] = dataclasses.field(default_factory=list)
    """The words that a text has only when its row has them. Numbers are not among them."""
    answers: list[str] = dataclasses.field(default_factory=list)
    """How it spells yes and no, if it holds nothing else."""
    units: list[str] = dataclasses.field(default_factory=list)
    """What stands beside its numbers, if it holds nothing else. A bare number has ""."""
    sizes: list[float] = dataclasses.field(default_factory=list)
    """The least and the greatest magnitude of those numbers."""
    frames: list[str] = dataclasses.field(default_factory=list)
    """The words around its values that several texts have, such as "it weighs _ g"."""


TableSchema = Mapping[str, Column]


def learn_columns(
    rows: Sequence[Record], sample: Sequence[Record], matcher: Matcher
) -> TableSchema:
    """Learns each column from the cells of `rows` and the texts of `sample`.

    The schema is empty unless the rows are those of a table.
    """
    cells = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for row in rows:
        for fact in row.facts:
            cells[fact.predicate][fact.object] += 1
    is_table = all(len({fact.subject for fact in row.facts}) == 1 for row in rows)
    if not is_table or len(rows) < _LEAST_ROWS or len(cells) > _MOST_COLUMNS:
        return {}
    columns = {name: _column(name, counts) for name, counts in cells.items()}
    strays = collections.Counter[tuple[str, str]]()
    frames = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    texts = [(row.facts_to_state, text) for row in sample for text in row.references]
    for facts, text in texts:
        alignment = matcher.match(facts, text)
        strays.update({x[1:] for x, _ in foreign_values(columns, matcher, alignment)})
        for fact, found in frames_of(alignment).items():
            frames[fact.predicate].update(found)
    return {
        name: dataclasses.replace(
            column,
            values=[x for x in column.values if strays[name, x] <= _MOST_STRAYS * len(texts)],
            frames=[x for x, count in frames[name].most_common(_MOST_FRAMES) if count > 1],
        )
        for name, column in columns.items()
    }


def learn_boilerplate(columns: TableSchema, sample: Sequence[Record]) -> list[str]:
    """The words that most texts of a table have whatever their row says, as of a slogan."""
    texts = [_words(text) for row in sample for text in row.references] if columns else []
    counts = collections.Counter(word for text in texts for word in set(text.split()))
    cells = (fact.object for row in sample for fact in row.facts)
    tied = set(_words(" ".join([*cells, *(x for y in columns.values() for x in y.frames)])).split())
    return sorted(x for x, count in counts.items() if 2 * count >= len(texts) and x not in tied)


def _column(name: str, counts: collections.Counter[str]) -> Column:
    if all(map(is_yes_or_no, counts)):
        return Column(values=["yes", "no"], answers=sorted(counts))
    if all(quantities := [_quantity(cell) for cell in counts]):
        sizes = [size for size, _ in filter(None, quantities)]
        units = sorted({unit for _, unit in filter(None, quantities)})
        if len(units) > _MOST_UNITS:  # They are the letters of 4A, 4B and 4C.
            return Column()
        return Column(units=units, sizes=[min(sizes), max(sizes)])
    words = (x for x, _ in counts.most_common() if re.search(r"[^\W\d_]{2}", x))
    values = [x for x in words if fold(x) not in FUNCTION_WORDS and not is_yes_or_no(x)]
    return Column(values=[] if name == DIALOGUE_ACT else values[:_MOST_VALUES])


def _quantity(cell: str) -> tuple[float, str] | None:
    found = _QUANTITY.fullmatch(cell) if len(cell) < 40 else None
    return (abs(float(found[2].replace(",", ""))), found[1] + found[3]) if found else None


def foreign_values(
    columns: TableSchema, matcher: Matcher, alignment: Alignment
) -> Iterator[tuple[Fact, str]]:
    """The values of other rows that the text has, each with its words there."""
    # All rows ask for the same facts, so the matcher prepares them once.
    others = [Fact("", name, value) for name, column in columns.items() for value in column.values]
    if not others:
        return
    facts, text, own = alignment.facts, alignment.text, alignment.spans
    found = matcher.match(others, text)
    filled = {fact.predicate for fact in facts}
    said = f" {_words(' '.join(spelled(part) for fact in facts for part in fact))} "
    for fact in others:
        if columns[fact.predicate].answers and fact.predicate in filled:
            continue
        for start, end in found.spans_of(fact):
            is_own = any(first <= start and end <= last for first, last in own)
            is_same = any(x[1:] == fact[1:] for x in facts)
            if not (is_own or is_same or f" {_words(text[start:end])} " in said):
                yield fact, text[start:end]


def usual_words(columns: TableSchema, facts: Sequence[Fact]) -> list[str]:
    """The words that the examples put around the values of these facts' columns, as "weighs"."""
    own = (columns[fact.predicate] for fact in facts if fact.predicate in columns)
    return " ".join(_words(frame) for column in own for frame in column.frames).split()


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", fold(text)))


def _surroundings(alignment: Alignment) -> Iterator[tuple[str, list[str], list[str]]]:
    """For each mention, the value and the nearest words of its clause, with * for other values."""
    masked = list(alignment.text)
    for start, end in alignment.spans:
        masked[start:end] = "*".center(end - start)
    for name, spans in alignment.stated.items():
        for start, end in spans:
            before = _FRAME_END.split("".join(masked[max(0, start - 200) : start]).lower())[-1]
            after = _FRAME_END.split("".join(masked[end : end + 200]).lower())[0]
            yield name, before.split()[-_FRAME_WORDS:], after.split()[:_FRAME_WORDS]


def frames_of(alignment: Alignment) -> dict[Fact, list[str]]:
    """The words around each mention of each fact's object, such as "it weighs _ g"."""
    frames = collections.defaultdict[str, list[str]](list)
    for name, before, after in _surroundings(alignment):
        frames[name].append(" ".join([*before, "_", *after]))
    return {fact: frames.get(alignment.name_of(fact), []) for fact in alignment.facts}


def is_as_taught(columns: TableSchema, fact: Fact, frames: Sequence[str]) -> bool:
    """Whether each of a value's `frames` is one that the examples use for its column."""
    if not frames or difference(columns, fact):
        return False
    return all(x in columns[fact.predicate].frames and not x.startswith("_") for x in frames)


def is_other_frame(columns: TableSchema, fact: Fact, frame: str) -> bool:
    """Whether a number stands where the examples put only those of other columns."""
    own = columns.get(fact.predicate)
    if not (own and own.units and own.frames):
        return False
    others = {
        x for column in columns.values() if column.units and column != own for x in column.frames
    }
    if frame in own.frames or frame in others:
        return frame not in own.frames and bool(_telling(frame))
    ours, theirs = _telling(fact.predicate, *own.frames), _telling(*others)
    # The word after the number may be its own unit, as in "weighs 192 mm".
    before, _, after = frame.partition("_")
    is_labelled = _telling(before, *after.split()[1:]) & (ours - theirs)
    return bool(_telling(before) & (theirs - ours)) and not is_labelled


def _telling(*phrases: str) -> set[str]:
    return set(lower_words(" ".join(phrases))) - FUNCTION_WORDS


class Difference(NamedTuple):
    kind: str
    """header, answer, unit or size."""
    words: str
    cure: str


def difference(columns: TableSchema, fact: Fact) -> Difference | None:
    """How a fact is unlike those of the training rows, if it is."""
    name, cell = fact.predicate, fact.object
    if not (column := columns.get(name)):
        nearest = difflib.get_close_matches(name, columns, n=1)
        hint = f", but {nearest[0]!r}" if nearest else ""
        cure = "Rename it, leave it out with --columns, or train on examples that have it."
        return Difference("header", f"the training rows have no column {name!r}{hint}", cure)
    had = f"{name!r} holds {cell[:40]!r}, where the training rows have"
    cure = "Write it as they do, or the model may misstate it."
    if column.answers and fold(cell) not in _spellings(column.answers):
        return Difference("answer", f"{had} {' and '.join(map(repr, column.answers))}", cure)
    if not (column.units and (quantity := _quantity(cell))):
        return None
    (size, unit), (least, most) = quantity, column.sizes
    if unit.lower() not in map(str.lower, column.units):
        units = (f"numbers in {x}" if x else "bare numbers" for x in column.units)
        return Difference("unit", f"{had} {' and '.join(units)}", cure)
    if size and not least / _FAR <= size <= max(most, 1) * _FAR:
        return Difference("size", f"{had} {least:g} to {most:g}", "Check that the unit is theirs.")
    return None


def _spellings(answers: Sequence[str]) -> set[str]:
    """These answers and their opposites, which a few examples may lack."""
    own = set(map(fold, answers))
    # Two answers settle the language. With only "no", the other is taken to be "yes".
    pairs = [pair for pair in ANSWER_PAIRS if own.intersection(pair)]
    return own.union(*sorted(pairs, key=lambda pair: -len(own.intersection(pair)))[:1])
