"""Says which row is which: by a key, or else by all of its cells, and never by likeness."""

import array
import collections
import dataclasses
import itertools
import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from d2t_jax.data.readers.table import NAMING, are_numbers, plain
from d2t_jax.errors import UserError, unknown
from d2t_jax.outputs import cells
from d2t_jax.outputs.ledger import NONE, digest
from d2t_jax.outputs.rows import Given, TextRow
from d2t_jax.outputs.spool import Spool

_logger = logging.getLogger(__name__)
_SAMPLE = 1_000
UNPAIRED = -1

Key = tuple[str, ...]
"""The plain names of some columns."""
Digests = Mapping[str, str]
EarlierRows = Callable[[Key], Iterable[Digests]]
"""Gives the digests of some cells, for each earlier row that has a text."""


@dataclasses.dataclass
class Survey:
    """What the input's records say of its columns."""

    subject: str
    unstated: set[str]
    """The columns that hold values, none of which is a fact."""
    rows: Spool[TextRow]
    """The first row of each record."""
    is_long: bool

    @classmethod
    def of(cls, given: Given) -> "Survey":
        first, indices = next(given.records())
        row = given.rows[indices[0]].cells
        name = first.id or (first.facts[0].subject if first.facts else first.source)
        holders = [column for column, cell in row.items() if cell == cells.tidy(name)]
        subject = plain(first.header.subject) if first.header else ""
        subject = subject if subject in row else next(iter(holders or row))
        predicates, firsts, is_long = {subject}, array.array("q"), False
        for record, indices in given.records():
            predicates.update(fact.predicate for fact in record.facts)
            firsts.append(indices[0])
            is_long = is_long or len(indices) > 1
        rows = Spool(given.rows[index] for index in firsts)
        filled = {column for row in rows for column in row.cells} if first.header else set()
        return cls(subject, filled - set(map(plain, predicates)), rows, is_long)


def named(names: Sequence[str], given: Given, survey: Survey, earlier: Collection[str]) -> Key:
    """The key that the user has given. `earlier` are the output's columns, if there is one."""
    header = next(given.records())[0].header
    # In JSON Lines and in a table of records, the subject's column has lost its name.
    renamed = {plain(header.subject): survey.subject} if header else {}
    key = tuple(renamed.get(plain(name), plain(name)) for name in names)
    for name, column in zip(names, key, strict=True):
        if column not in given.names:
            raise UserError(f"--key: {unknown('column', name, given.names.values())}")
        if earlier and column not in earlier:
            raise UserError(f"--key: the output has no column {name!r}. Name one that it has.")
    lines: dict[int, int] = {}
    for row in survey.rows:
        value = tuple(row.cells.get(column, "") for column in key)
        if (line := lines.setdefault(hash(value), row.line)) != row.line:
            raise UserError(
                f"--key={','.join(names)} does not tell rows apart: {given.table.row_word}s {line} "
                f"and {row.line} of the input both have {', '.join(value)!r}. Add a column to it."
            )
    return key


def default(given: Given, survey: Survey, columns: Sequence[str], earlier: EarlierRows) -> Key:
    """The subject if it is unique, or else another of the `columns` that is."""

    def pairs(key: Key) -> dict[int, int] | None:
        """The earlier row of each record, unless the key repeats a value or lacks one."""
        news = ({x: digest(cells.value(row.cells.get(x, ""))) for x in key} for row in survey.rows)
        if (new := _index(news, key)) is None or (old := _index(earlier(key), key)) is None:
            return None
        return {index: old[value] for value, index in new.items() if value in old}

    if survey.is_long or pairs((survey.subject,)) is not None:
        return (survey.subject,)
    for keys in _candidates(survey, columns):
        found = {key: paired for key in keys if (paired := pairs(key)) is not None}
        if not found:
            continue
        best = max(found, key=lambda key: len(found[key]))
        name = given.names[best[-1]]
        for key, paired in found.items():
            if any(found[best].get(new, old) != old for new, old in paired.items()):
                raise UserError(
                    f"Both {name!r} and {given.names[key[-1]]!r} could say which row is which, and "
                    "they disagree. Name the right one with --key."
                )
        _logger.info("Rows are told apart by %r. If that is wrong, give --key.", name)
        return best
    _logger.warning(
        "No column tells all rows apart. Where rows share their %s, a row with any changed cell "
        "counts as removed and new. Give --key if some columns together are unique.",
        given.names[survey.subject],
    )
    return (survey.subject,)


def _candidates(survey: Survey, columns: Sequence[str]) -> list[list[Key]]:
    """First the columns that are named as keys are, then those of words, then those of numbers.

    A number may be a quantity that passes to another row. So it counts only together with the
    subject, and not at all if texts state it.
    """
    sample = list(itertools.islice(survey.rows, _SAMPLE))
    names: list[Key] = []
    words: list[Key] = []
    numbers: list[Key] = []
    for column in columns:
        if NAMING.fullmatch(column):
            names.append((column,))
        elif not are_numbers(row.cells.get(column, "") for row in sample):
            words.append((column,))
        elif column in survey.unstated:
            numbers.append((survey.subject, column))
    return [names, words, numbers]


def _index(rows: Iterable[Digests], key: Key) -> dict[int, int] | None:
    found: dict[int, int] = {}
    for index, row in enumerate(rows):
        value = tuple(row.get(column, NONE) for column in key)
        if NONE in value or found.setdefault(hash(value), index) != index:
            return None
    return found


def paired(news: Spool[TextRow], olds: Spool[TextRow], key: Key, columns: Key) -> array.array:
    """The index of each new row's earlier row, or UNPAIRED.

    A key pairs two rows if no other has it. The rest are paired if all their `columns` agree.
    Cells are compared as they are typed, and then as a spreadsheet may have rewritten them.
    """
    pairs = array.array("q", [UNPAIRED]) * len(news)
    is_taken = bytearray(len(olds))
    for by, locale in itertools.product((key, columns), (None, *cells.LOCALES)):
        waiting = (index for index, pair in enumerate(pairs) if pair == UNPAIRED)
        free = (index for index, taken in enumerate(is_taken) if not taken)
        new_groups = _grouped(news, waiting, by, locale and cells.LOCALES[0])
        for value, old_group in _grouped(olds, free, by, locale).items() if new_groups else ():
            new_group = new_groups.get(value, [])
            if by is columns or len(new_group) == len(old_group) == 1:
                for new, old in zip(new_group, old_group, strict=False):
                    pairs[new], is_taken[old] = old, True
    return pairs


def _grouped(
    rows: Spool[TextRow], indices: Iterable[int], by: Key, locale: tuple[str, str] | None
) -> dict[int, list[int]]:
    groups = collections.defaultdict[int, list[int]](list)
    for index in indices:
        row = rows[index].cells
        typed = tuple(row.get(column, "") for column in by)
        if any(typed):
            value = tuple(cells.value(cell, locale) for cell in typed) if locale else typed
            groups[hash(value)].append(index)
    return groups


class Identities:
    """Finds a row in the ledger: by its key, or by all its cells if others share the key."""

    def __init__(self, key: Key, columns: Key, *sides: Iterable[Digests]) -> None:
        self._key, self._columns, self._shared = key, columns, {self._of({}, key)}
        for rows in sides:
            counts = collections.Counter(self._of(row, key) for row in rows)
            self._shared.update(value for value, count in counts.items() if count > 1)

    def __call__(self, row: Digests) -> int:
        value = self._of(row, self._key)
        return self._of(row, self._columns) if value in self._shared else value

    @staticmethod
    def _of(row: Digests, columns: Key) -> int:
        return hash(tuple(map(row.get, columns)))
