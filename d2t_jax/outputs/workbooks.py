"""Changes cells of one sheet inside an XLSX file, and copies every other part as it is.

openpyxl would drop what it does not know when it saves, such as text boxes and drop-down lists.
"""

import contextlib
import io
import itertools
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lxml import etree
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from d2t_jax.data.readers.table import Sheet
from d2t_jax.data.readers.workbook import FORMULA_TAG, MOST_UNPACKED_BYTES
from d2t_jax.errors import require
from d2t_jax.outputs.sheet_rows import (
    Element,
    RowEditor,
    SheetChanges,
    cells_of,
    drop_result,
    is_number,
    like,
)

Position = tuple[int, int]
"""A cell's line, counted from 1, and its place in the line, counted from 0."""

_REFERENCE = re.compile(
    rb"<(?:\w+:)?(?:f|\w*[fF]ormula\d?|worksheetSource|hyperlink|definedName(?![^>]*_FilterData))"
    rb"[\s>/]"
)
"""What names cells by their positions, in any part: formulas, charts, pivot tables and names."""
_MOVABLE = {
    *("sheetPr", "dimension", "sheetViews", "sheetFormatPr", "cols", "sheetData", "sheetCalcPr"),
    *("sheetProtection", "autoFilter", "sortState", "phoneticPr", "printOptions", "pageMargins"),
    *("pageSetup", "headerFooter", "tableParts"),
}
"""The elements of a sheet that stay right when rows move, or that `Worksheet.save` puts right."""
_PARSER = etree.XMLParser(resolve_entities=False)


def sheet_names(workbook: Path) -> list[str]:
    """Empty for a file that is no workbook, of which its reader has more to say."""
    with contextlib.suppress(Exception), zipfile.ZipFile(workbook) as archive:
        if sum(part.file_size for part in archive.infolist()) <= MOST_UNPACKED_BYTES:
            [book] = _related(archive, "").values()
            return list(_sheets(archive, book))
    return []


def _related(archive: zipfile.ZipFile, part: str, kind: str = "officeDocument") -> dict[str, str]:
    """The names of the parts of one kind that a part refers to, by the ids of the references."""
    folder, name = posixpath.split(part)
    if (listed := posixpath.join(folder, "_rels", f"{name}.rels")) not in archive.namelist():
        return {}
    return {
        link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
        for link in _parsed(archive, listed).iter("{*}Relationship")
        if link.get("Type").endswith(f"/{kind}")
    }


def _sheets(archive: zipfile.ZipFile, book: str) -> dict[str, str | None]:
    parts = _related(archive, book, "worksheet")
    return {
        sheet.get("name"): parts.get(sheet.xpath("string(@*[local-name()='id'])"))
        for sheet in _parsed(archive, book).iterfind("{*}sheets/{*}sheet")
    }


def _parsed(archive: zipfile.ZipFile, part: str) -> Element:
    return etree.fromstring(archive.read(part), _PARSER)


class Worksheet:
    """What a sheet holds besides the texts that its cells show."""

    def __init__(self, sheet: Sheet) -> None:
        self._archive = archive = zipfile.ZipFile(io.BytesIO(sheet.workbook))
        [self._book] = _related(archive, "").values()
        sheets = _sheets(archive, self._book)
        self._part, self._index = str(sheets[sheet.name]), list(sheets).index(sheet.name)
        self._tables = list(_related(archive, self._part, "table").values())
        self.numbers: dict[Position, str] = {}
        self.formulas: dict[Position, str] = {}
        self.without_results: set[Position] = set()
        self._ends: dict[int, int] = {}
        """Where each line that is not empty ends."""
        for line, row in self._rows():
            for place, cell in cells_of(row).items():
                if (formula := cell.find("{*}f")) is not None:
                    self.formulas[line, place] = formula.text or ""
                    if not (cell.findtext("{*}v") or cell.get("t") == "str"):
                        self.without_results.add((line, place))
                if is_number(cell):
                    self.numbers[line, place] = cell.findtext("{*}v")
                if len(cell):
                    self._ends[line] = place + 1
        areas = [CellRange(area.get("ref")) for area in self._root.iter("{*}mergeCell")]
        self.merged = {(line, column - 1) for area in areas for line, column in area.cells}
        self._far = {place for (_, place), formula in self.formulas.items() if "!" in formula}
        self._has_formulas = self._any_part_has(FORMULA_TAG)
        self.can_move_rows = (
            _MOVABLE.issuperset(etree.QName(child).localname for child in self._root.findall("*"))
            and len(self._tables) < 2
            and not self._any_part_has(_REFERENCE)
        )

    def _any_part_has(self, pattern: re.Pattern[bytes]) -> bool:
        names = (name for name in self._archive.namelist() if name.endswith(".xml"))
        return any(pattern.search(self._archive.read(name)) for name in names)

    def _rows(self) -> Iterator[tuple[int, Element]]:
        """Takes each row out of the tree, so that only the rest of the sheet stays in `_root`."""
        line = 0
        with self._archive.open(self._part) as file:
            events = etree.iterparse(file, tag=("{*}row", "{*}worksheet"), resolve_entities=False)
            # The parser has finished with a row only when the next element has come.
            for (_, row), _ in itertools.pairwise(events):
                if (parent := row.getparent()).tag.endswith("}sheetData"):
                    line = int(row.get("r", line + 1))
                    parent.remove(row)
                    yield line, row
            self._root = events.root

    def is_computed_here(self, position: Position) -> bool:
        """A column's formulas may share one text, so none of them must name another sheet."""
        return position in self.formulas and position[1] not in self._far

    def first_free_place(self, header: int) -> int:
        """Right of all cells from the header down. A formula may show nothing, and still counts."""
        ends = [end for line, end in self._ends.items() if line >= header]
        return max(ends + [place + 1 for line, place in self.merged if line >= header])

    def save(self, path: Path, changes: SheetChanges) -> None:
        """Rows can be removed only if `can_move_rows`. If not, new ones need empty lines."""
        anchor, taken = changes.last, {*self._ends, *(line for line, _ in self.merged)}
        needed = range(anchor + 1, anchor + 1 + len(changes.added))
        if not (self.can_move_rows or taken.isdisjoint(needed)):
            anchor = max(taken)
        rows = RowEditor(changes, anchor, self.can_move_rows)
        markup = list(rows.markup(self._rows(), like(self._root, "sheetData")))
        root, data = self._root, self._root.find("{*}sheetData")
        tables = {name: _parsed(self._archive, name) for name in self._tables}
        parts = self._with_ranges(rows, tables)
        for dimension in root.iterfind("{*}dimension"):
            dimension.set("ref", f"A1:{get_column_letter(rows.width)}{rows.height}")
        if self._has_formulas:  # Their stored results may depend on the cells that have changed.
            etree.strip_elements(root, "{*}sheetCalcPr")
            data.addnext(like(data, "sheetCalcPr", fullCalcOnLoad="1"))
        if changes.current is not None:
            parts |= self._dependent_sheets(tables.values())
        data.clear()
        data.append(etree.Comment("rows"))
        head, _, tail = _serialised(root).rpartition(b"<!--rows-->")
        parts[self._part] = b"".join([head, *markup, tail])
        with zipfile.ZipFile(path, "w") as archive:
            for name in dict.fromkeys(self._archive.namelist()):
                content = parts.get(name) or self._archive.read(name)
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    def _dependent_sheets(self, tables: Iterable[Element]) -> dict[str, bytes]:
        """The sheets that may read this one, also by way of others, without their results."""
        archive, found = self._archive, {}
        sheets = _sheets(archive, self._book)
        others = {
            title: (part, _parsed(archive, part))
            for title, part in sheets.items()
            if part and part != self._part and FORMULA_TAG.search(archive.read(part))
        }
        named = [*tables, *_parsed(archive, self._book).iter("{*}definedName")]
        names = [list(sheets)[self._index], *(x.get("displayName") or x.get("name") for x in named)]
        while names:
            name = names.pop().replace("'", "''").lower()
            for title, (part, root) in list(others.items()):
                if any(name in (formula.text or "").lower() for formula in root.iter("{*}f")):
                    for cell in list(root.iter("{*}c")):
                        drop_result(cell)
                    found[part] = _serialised(others.pop(title)[1])
                    names.append(title)
        return found

    def _with_ranges(self, rows: RowEditor, tables: Mapping[str, Element]) -> dict[str, bytes]:
        """Takes new rows and columns into the Table and the filter, so that a sort moves them."""
        changes, parts = rows.changes, {}
        areas = {name: CellRange(table.get("ref")) for name, table in tables.items()}
        for name, table in tables.items():
            area = areas[name]
            if area.min_col > len(changes.names) or area.max_row <= changes.header.line:
                continue  # It lies beside or above our rows.
            require(
                area.min_row > changes.last
                or rows.anchor == changes.last
                or table.get("totalsRowCount", "0") == "0",
                f"New rows cannot go above the totals of the Table {table.get('displayName')} "
                "without moving its formulas. Turn its Total Row off, update, and turn it on.",
            )
            between = range(area.max_col + 1, len(changes.names) + 1)
            is_hemmed_in = any(other.min_col in between for other in areas.values())
            has_numbers = any((area.min_row, column - 1) in self.numbers for column in between)
            joins = area.min_row == changes.header.line and not (is_hemmed_in or has_numbers)
            right = _join(table, area, changes.names) if joins else area.max_col
            if _resize(table.iter("*"), rows, right):
                parts[name] = _serialised(table)
        filters = [*self._root.iterfind("{*}autoFilter"), *self._root.iterfind("{*}sortState")]
        if _resize((each for top in filters for each in top.iter("*")), rows, len(changes.names)):
            # LibreOffice takes the filter's range from this name.
            book, area = _parsed(self._archive, self._book), filters[0].get("ref")
            own = f"[@name='_xlnm._FilterDatabase'][@localSheetId='{self._index}']"
            for named in book.iterfind(f".//{{*}}definedName{own}"):
                fixed = re.sub(r"[A-Z]+|\d+", r"$\g<0>", area)
                named.text = f"{named.text.rpartition('!')[0]}!{fixed}"
                parts[self._book] = _serialised(book)
        return parts


def _serialised(root: Element) -> bytes:
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)


def _join(table: Element, area: CellRange, names: list[str]) -> int:
    """Adds the columns that follow a Table to it, and returns its last column then."""
    columns, new = table.find("{*}tableColumns"), names[area.max_col :]
    taken = {name.casefold() for name in (*new, *(column.get("name") for column in columns))}
    # Excel insists that each has a name of its own, and a query decides its Table's columns.
    if table.get("tableType") or "" in taken or len(taken) < len(columns) + len(new):
        return area.max_col
    for number, name in enumerate(new, max(int(column.get("id")) for column in columns) + 1):
        columns.append(
            like(columns, "tableColumn", id=str(number), name=name.replace("\n", "_x000a_"))
        )
    columns.set("count", str(len(columns)))
    return area.max_col + len(new)


def _resize(elements: Iterable[Element], rows: RowEditor, right: int) -> bool:
    """Fits the ranges of a Table, a filter and their sorting. Says whether any has changed."""
    changes, has_changed = rows.changes, False
    for element in (each for each in elements if each.get("ref")):
        area = CellRange(before := element.get("ref"))
        if area.min_row > changes.last:
            area.shift(row_shift=rows.moved(area.min_row) - area.min_row)
        else:
            bottom = max(area.min_row, rows.moved(area.max_row))
            if changes.added and area.max_row >= changes.last:
                bottom = max(bottom, rows.moved(rows.anchor) + len(changes.added))
            area.max_row = bottom
            if not element.tag.endswith("}sortCondition"):
                area.max_col = max(area.max_col, right)
        if area != CellRange(before):
            element.set("ref", area.coord)
            has_changed = True
    return has_changed
