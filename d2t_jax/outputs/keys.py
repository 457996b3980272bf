"""Says which row is which: by a key, or else by all of its cells, and never by likeness."""

import array
import collections
import itertools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence

from d2t_jax.data.readers.table import NAMING, are_numbers, plain
from d2t_jax.errors import UserError, unknown
from d2t_jax.outputs import cells
from d2t_jax.outputs.given import Given
from d2t_jax.outputs.ledger import NONE
from d2t_jax.outputs.rows import TextRow
from d2t_jax.outputs.spool import Spool

_logger = logging.getLogger(__name__)
_SAMPLE = 1_000
UNPAIRED = -1

Key = tuple[str, ...]
"""The plain names of some columns."""
Digests = Mapping[str, str]
EarlierRows = Callable[[Key], Iterable[Digests]]
"""Gives the digests of some cells, for each earlier row that has a text."""


def named(names: Sequence[str], given: Given, columns: Key) -> Key:
    """The key that the user has given, if any. `columns` are those that both files have."""
    header = given.first.header
    # In JSON Lines and in a table of records, the subject's column has lost its name.
    renamed = {plain(header.subject): given.subject} if header else {}
    if header and not (given.is_table or given.first.data):
        # And the columns that no text states have become the id.
        renamed = {x: "id" for x in map(plain, header.names) if x not in given.names} | renamed
    key = tuple(renamed.get(plain(name), plain(name)) for name in names)
    for name, column in zip(names, key, strict=True):
        if column not in given.names:
            raise UserError(f"--key: {unknown('column', name, given.names.values())}")
        if column not in columns:
            raise UserError(f"--key: the output has no column {name!r}. Name one that it has.")
    lines: dict[int, int] = {}
    for row in (first.row for first in given.firsts()) if key else ():
        value = tuple(row.cells.get(column, "") for column in key)
        if (line := lines.setdefault(hash(value), row.line)) != row.line:
            raise UserError(
                f"--key={','.join(names)} does not tell rows apart: {given.table.row_word}s {line} "
                f"and {row.line} of the input both have {', '.join(value)!r}. Add a column to it."
            )
    return key


def default(given: Given, columns: Key, earlier: EarlierRows) -> Key:
    """The subject if it is unique, or else another of the `columns` that is."""

    def pairs(key: Key) -> dict[int, int] | None:
        """The earlier row of each record, unless the key repeats a value or lacks one."""
        news = (first.line.cells for first in given.firsts())
        if (new := _index(news, key)) is None or (old := _index(earlier(key), key)) is None:
            return None
        return {index: old[value] for value, index in new.items() if value in old}

    if given.is_long or pairs((given.subject,)) is not None:
        return (given.subject,)
    for keys in _candidates(given, columns):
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
        given.names[given.subject],
    )
    return (given.subject,)


def _candidates(given: Given, columns: Key) -> list[list[Key]]:
    """First the columns that are named as keys are, then those of words, then those of numbers.

    A number may be a quantity that passes to another row. So it counts only together with the
    subject, and not at all if texts state it.
    """
    sample = [first.row for first in itertools.islice(given.firsts(), _SAMPLE)]
    names: list[Key] = []
    words: list[Key] = []
    numbers: list[Key] = []
    for column in columns:
        if NAMING.fullmatch(column):
            names.append((column,))
        elif not are_numbers(row.cells.get(column, "") for row in sample):
            words.append((column,))
        elif column in given.unstated:
            numbers.append((given.subject, column))
    return [names, words, numbers]


def _index(rows: Iterable[Digests], key: Key) -> dict[int, int] | None:
    found: dict[int, int] = {}
    for index, row in enumerate(rows):
        value = tuple(row.get(column, NONE) for column in key)
        if NONE in value or found.setdefault(hash(value), index) != index:
            return None
    return found


def paired(given: Given, olds: Spool[TextRow], key: Key, columns: Key) -> array.array:
    """The index of each new row's earlier row, or UNPAIRED.

    A key pairs two rows if no other has it. The rest are paired if all their `columns` agree.
    Cells are compared as they are typed, and then as a spreadsheet may have rewritten them.
    """
    pairs = array.array("q", [UNPAIRED]) * len(given.rows)
    is_taken = bytearray(len(olds))
    for by, locale in itertools.product((key, columns), (None, *cells.LOCALES)):
        waiting = ((n, given.rows[n].row) for n, pair in enumerate(pairs) if pair == UNPAIRED)
        free = ((n, olds[n]) for n, taken in enumerate(is_taken) if not taken)
        new_groups = _grouped(waiting, by, locale and cells.LOCALES[0])
        for value, old_group in _grouped(free, by, locale).items() if new_groups else ():
            new_group = new_groups.get(value, [])
            if by is columns or len(new_group) == len(old_group) == 1:
                for new, old in zip(new_group, old_group, strict=False):
                    pairs[new], is_taken[old] = old, True
    return pairs


def _grouped(
    rows: Iterable[tuple[int, TextRow]], by: Key, locale: tuple[str, str] | None
) -> dict[int, list[int]]:
    groups = collections.defaultdict[int, list[int]](list)
    for index, row in rows:
        typed = tuple(row.cells.get(column, "") for column in by)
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
