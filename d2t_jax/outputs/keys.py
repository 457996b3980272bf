"""Says which row is which: by a key, or else by all of its cells, and never by likeness."""

import array
import itertools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence

from d2t_jax.data.readers.table import NAMING, are_numbers, plain
from d2t_jax.errors import UserError, unknown
from d2t_jax.outputs import cells
from d2t_jax.outputs.given import Given
from d2t_jax.outputs.ledger import NONE
from d2t_jax.outputs.rows import TextRow
from d2t_jax.outputs.spool import Index, Spool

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
    firsts = ((n, new.row) for n, new in enumerate(given.rows if key else ()) if new.is_first)
    index = Index((hash(_typed(row, key)), number) for number, row in firsts)
    if repeat := min((numbers[:2] for _, numbers in index.repeats()), key=max, default=()):
        one, other = (given.rows[number].row for number in repeat)
        raise UserError(
            f"--key={','.join(names)} does not tell rows apart: {given.table.row_word}s {one.line} "
            f"and {other.line} of the input both have {', '.join(_typed(one, key))!r}. Add a "
            "column to it."
        )
    return key


def _typed(row: TextRow, columns: Key) -> tuple[str, ...]:
    return tuple([row.cells.get(column, "") for column in columns])


def default(given: Given, columns: Key, earlier: EarlierRows) -> Key:
    """The subject if it is unique, or else another of the `columns` that is."""

    def pairs(key: Key) -> array.array | None:
        """The earlier row of each record, unless the key repeats a value or lacks one."""
        news = (first.line.cells for first in given.firsts())
        if (new := _index(news, key)) is None or (old := _index(earlier(key), key)) is None:
            return None
        found = array.array("q", [UNPAIRED]) * len(new)
        for value, [index] in new.items():
            found[index] = min(old[value], default=UNPAIRED)
        return found

    if given.is_long or pairs((given.subject,)) is not None:
        return (given.subject,)
    for keys in _candidates(given, columns):
        found = {key: paired for key in keys if (paired := pairs(key)) is not None}
        if not found:
            continue
        best = min(found, key=lambda key: found[key].count(UNPAIRED))
        name = given.names[best[-1]]
        for key, paired in found.items():
            both = zip(found[best], paired, strict=True)
            if any(one != other and UNPAIRED not in (one, other) for one, other in both):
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


def _index(rows: Iterable[Digests], key: Key) -> Index | None:
    found, first = Index(), set()
    for index, row in enumerate(rows):
        value = tuple(row.get(column, NONE) for column in key)
        if NONE in value or value in first:  # Most columns show early that they are no key.
            return None
        if index < _SAMPLE:
            first.add(value)
        found.add(hash(value), index)
    return None if any(found.repeats()) else found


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
            new_group = new_groups[value]
            if by is columns or len(new_group) == len(old_group) == 1:
                for new, old in zip(new_group, old_group, strict=False):
                    pairs[new], is_taken[old] = old, True
    return pairs


def _grouped(rows: Iterable[tuple[int, TextRow]], by: Key, locale: tuple[str, str] | None) -> Index:
    groups = Index()
    for index, row in rows:
        if any(typed := _typed(row, by)):
            value = tuple(cells.value(cell, locale) for cell in typed) if locale else typed
            groups.add(hash(value), index)
    return groups


class Identities:
    """Finds a row in the ledger: by its key, or by all its cells if others share the key."""

    def __init__(self, key: Key, columns: Key, *sides: Iterable[Digests]) -> None:
        self._key, self._columns, self._shared = key, columns, Index([(self._of({}, key), 0)])
        for rows in sides:
            for value, _ in Index((self._of(row, key), 0) for row in rows).repeats():
                self._shared.add(value)

    def __call__(self, row: Digests) -> int:
        value = self._of(row, self._key)
        return self._of(row, self._columns) if value in self._shared else value

    @staticmethod
    def _of(row: Digests, columns: Key) -> int:
        return hash(tuple(map(row.get, columns)))
