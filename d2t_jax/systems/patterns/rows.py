"""A record as the row of a table, which is how patterns see it."""

from collections.abc import Iterator, Mapping

from d2t_jax.data.records import Header, Item, Record
from d2t_jax.language.notation import Notation
from d2t_jax.matching.renderings import spelled
from d2t_jax.systems.patterns.lines import column_key

RowValues = Mapping[str, str]
"""The value under each column's key, the subject's included. An empty cell is left out."""


class Several(str):
    """The values of one column. It is compared as their list with commas, and worded one by one."""

    items: tuple[str, ...]

    @classmethod
    def of(cls, earlier: str, value: str) -> "Several":
        several = cls(f"{earlier}, {value}")
        several.items = (*earlier.items, value) if isinstance(earlier, cls) else (earlier, value)
        return several


class Objects(str):
    """A list of objects, or a group's rows. Outside Jinja, it is their number."""

    items: tuple[Item, ...]

    @classmethod
    def of(cls, items: tuple[Item, ...]) -> "Objects":
        objects = cls(len(items))
        objects.items = items
        return objects


def with_lists(row: RowValues, record: Record) -> RowValues:
    """The row with its record's lists, for Jinja to loop over."""
    lists = {column_key(path): Objects.of(items) for path, items in record.lists.items()}
    return {**lists, **row} if lists else row


def rows_of(record: Record, subject_key: str) -> Iterator[dict[str, str]]:
    """One for each subject of the record. Several values of one predicate make a list."""
    rows: dict[str, dict[str, str]] = {}
    spell = _on_one_line if record.header else spelled
    for subject, predicate, cell in record.facts:
        if (row := rows.get(subject)) is None:
            row = rows[subject] = {subject_key: spell(subject)}
        if (key := column_key(predicate)) != subject_key:
            row[key] = Several.of(row[key], spell(cell)) if key in row else spell(cell)
    return iter(rows.values())


def notations_of(header: Header | None) -> dict[str, Notation]:
    """By each column's key."""
    names, notations = (header.names, header.notations) if header else ((), ())
    return dict(zip(map(column_key, names), notations, strict=False))


def _on_one_line(cell: str) -> str:
    return cell if cell.isprintable() else " ".join(cell.split())
