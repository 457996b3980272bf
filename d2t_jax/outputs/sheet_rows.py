"""Changes, adds and removes the rows in the XML of a sheet."""

import bisect
import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from lxml import etree
from openpyxl.utils import column_index_from_string, get_column_letter

from d2t_jax.data.readers.table import Row
from d2t_jax.outputs.cells import CONTROL

Element = Any
_KEEP_SPACES = "{http://www.w3.org/XML/1998/namespace}space"


class Copied(NamedTuple):
    """A number of the input. It takes the format of its column, if that is one of numbers."""

    shown: str
    number: str


Value = str | float | Copied
Cells = Mapping[int, Value]


@dataclasses.dataclass
class SheetChanges:
    header: Row
    columns: dict[int, str]
    """The places and names of our columns, which belong in the sheet's Table and filter."""
    last: int = 0
    """The line of the table's last record."""
    cells: dict[int, Cells] = dataclasses.field(default_factory=dict)
    added: list[Cells] = dataclasses.field(default_factory=list)
    removed: set[int] = dataclasses.field(default_factory=set)
    current: set[int] | None = None
    """In an update, the lines of the input's rows. Formulas anywhere else may be out of date."""

    def outdates(self, line: int, place: int) -> bool:
        if self.current is None or line == self.header.line:
            return False
        return not (line in self.current and place in self.columns)

    @property
    def names(self) -> list[str]:
        """What the header will say, up to the last of our columns."""
        found = self.columns | {x: self.header.cells[x] for x in self.header.places}
        return [found.get(place, "") for place in range(max(self.columns) + 1)]


class RowEditor:
    """Applies the changes to a sheet's rows, one at a time. New rows follow the line `anchor`."""

    def __init__(self, changes: SheetChanges, anchor: int, makes_room: bool) -> None:
        self.changes, self.anchor = changes, anchor
        self.width = self.height = 1
        self._removed, self._room = sorted(changes.removed), len(changes.added) if makes_room else 0
        self._styles: dict[int, str] = {}
        self._number_styles: dict[int, str] = {}
        """Those of each column's latest cell and latest number, which a new cell takes over."""

    def moved(self, line: int) -> int:
        room = self._room if line > self.anchor else 0
        return line - bisect.bisect_right(self._removed, line) + room

    def markup(self, rows: Iterable[tuple[int, Element]], data: Element) -> Iterator[bytes]:
        """Each row is serialised inside `data`, which spares it the namespaces' declarations."""
        for line, row, values in self._placed(rows, data):
            data[:] = [row]
            cells = cells_of(row)
            for place, value in values.items():
                if place not in cells:
                    is_header = line == self.changes.header.line and place - 1 in cells
                    style = cells[place - 1].get("s") if is_header else self._styles.get(place)
                    cells[place] = like(row, "c", s=style or "0")
                self._fill(cells[place], place, value)
            if values:
                row.attrib.pop("spans", None)
                row[:] = [*(cells[place] for place in sorted(cells)), *row.findall("{*}extLst")]
            row.set("r", str(line))
            for place, cell in cells.items():
                cell.set("r", f"{get_column_letter(place + 1)}{line}")
            self.width, self.height = max(self.width, max(cells, default=0) + 1), line
            markup = etree.tostring(data, encoding="utf-8")
            yield markup[markup.index(b">") + 1 : markup.rindex(b"<")]

    def _placed(
        self, rows: Iterable[tuple[int, Element]], data: Element
    ) -> Iterator[tuple[int, Element, Cells]]:
        """The rows in their new lines, each with the values that it is to get."""
        changes = self.changes
        values = {self.moved(line): cells for line, cells in changes.cells.items()}
        values.update(enumerate(changes.added, self.moved(self.anchor) + 1))
        lines = collections.deque(sorted(values))
        for line, row in rows:
            while lines and (first := lines[0]) < self.moved(line):
                if lines.popleft() in values:
                    yield first, like(data, "row"), values.pop(first)
            for place, cell in cells_of(row).items():
                if changes.header.line < line <= changes.last:
                    self._styles[place] = cell.get("s", "0")
                    if is_number(cell):
                        self._number_styles[place] = self._styles[place]
                if changes.outdates(line, place):
                    drop_result(cell)
            if line not in changes.removed:
                yield self.moved(line), row, values.pop(self.moved(line), {})
        yield from ((line, like(data, "row"), values[line]) for line in lines if line in values)

    def _fill(self, cell: Element, place: int, value: Value) -> None:
        """A formula stays, and the value becomes its stored result."""
        number = f"{value:.15g}" if isinstance(value, float) else None
        if isinstance(value, Copied) and (is_number(cell) or place in self._number_styles):
            number = value.number
            if not is_number(cell):
                cell.set("s", self._number_styles[place])
        text = CONTROL.sub(" ", value.shown if isinstance(value, Copied) else str(value))
        _clear(cell)
        if number or len(cell):
            cell.set("t", "n" if number else "str")
            cell.append(like(cell, "v"))
            cell[-1].text = number or text
        elif text:  # An inline string leaves the workbook's shared strings as they are.
            cell.set("t", "inlineStr")
            cell.append(like(cell, "is"))
            cell[0].append(like(cell, "t", **{_KEEP_SPACES: "preserve"}))
            cell[0][0].text = text


def cells_of(row: Element) -> dict[int, Element]:
    cells, column = {}, 0
    for cell in row.iterchildren("{*}c"):
        name = cell.get("r")
        column = column_index_from_string(name.rstrip("0123456789")) if name else column + 1
        cells[column - 1] = cell
    return cells


def drop_result(cell: Element) -> None:
    """LibreOffice ignores fullCalcOnLoad, and computes only the formulas that have no result."""
    if cell.find("{*}f") is not None:
        _clear(cell)


def _clear(cell: Element) -> None:
    """Leaves only its style and any formula."""
    cell[:] = cell.findall("{*}f")
    for name in ("t", "vm"):
        cell.attrib.pop(name, None)


def is_number(cell: Element) -> bool:
    return cell.get("t", "n") == "n" and bool(cell.findtext("{*}v"))


def like(element: Element, tag: str, **attributes: str) -> Element:
    """A new element with the same namespaces."""
    return element.makeelement(etree.QName(element, tag), attributes, element.nsmap)
