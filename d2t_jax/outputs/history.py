"""The rules of an update: whether an earlier text stays, is marked, or is written again."""

import enum
from collections.abc import Callable, Iterable, Mapping, Sequence

from d2t_jax.data.readers.columns import REVIEW_MARK
from d2t_jax.outputs.ledger import NONE, Ledger, LedgerLine, text_digest
from d2t_jax.outputs.rows import TextRow
from d2t_jax.outputs.spool import Index

_MOST_LINES = 64
"""Only rows that are alike in every cell have more, and theirs need not all be read."""


class Ruling(enum.StrEnum):
    """All but the first two keep the text, and are its mark under `review`."""

    KEEP = ""
    WRITE = "write"
    UNKNOWN = "it is not known what this text was written for"
    OTHER_DATA = "this text was edited when the row had other values"
    OTHER_MODEL = "this text was edited before the patterns or the model changed"
    GONE = "this row is no longer in the input"
    LOCKED = "a formula or a merged cell keeps this row from being updated"


_MARKS = set(Ruling) - {Ruling.KEEP, Ruling.WRITE}


def split_review(review: str) -> tuple[str, list[str]]:
    """What a person has typed before our mark, and the reasons that follow it."""
    typed, _, reasons = review.partition(REVIEW_MARK)
    return typed.strip(), [reason for reason in reasons.strip().split("; ") if reason]


def joined_review(typed: str, reasons: Iterable[str]) -> str:
    said = "; ".join(dict.fromkeys(filter(None, reasons)))
    return " ".join(filter(None, [typed, said and REVIEW_MARK + said]))


class History:
    """What the ledger knows of each row. `rows` are the output's texts, with their rows' lines."""

    def __init__(
        self,
        ledger: Ledger,
        identity: Callable[[Mapping[str, str]], int],
        rows: Iterable[tuple[str, LedgerLine]],
        unstated: set[str],
        in_place: bool,
    ) -> None:
        self._ledger, self._identity = ledger, identity
        self._unstated, self.in_place = unstated, in_place
        self._indices, self._generated, self._fresh = Index(), Index(), Index()
        self._owners = Index()
        """The rows that each text stood in when the output was written."""
        for index, line in enumerate(ledger.lines):
            self._indices.add(row := identity(line.cells), index)
            if line.text == line.generated != NONE:
                self._generated.add(hash(line.text))
                self._fresh.add(hash((line.text, line.data, line.model)))
            if index < ledger.rows:
                self._owners.add(hash(line.text), row)
        self._is_older = bool(ledger.layout and not ledger.seal)
        """Whether the output may be a copy from before the last update."""
        present, strays = Index(), Index()
        for text, line in rows:
            present.add(row := identity(line.cells))
            found = text_digest(text)
            owner = self._owners[hash(found)][-1:]
            if row in owner or hash(found) not in self._generated:
                continue
            own = [each.text for each in self.of(line)]
            if found in own[1:] and found != own[0]:
                self._is_older = True
            elif owner and own and found not in own:
                strays.add(hash(found), owner[0])
        self._strays = Index((text, 0) for text, owner in strays.items() if owner[0] in present)
        """Generated texts that stand in another's row: the texts were sorted without the data."""

    def of(self, line: LedgerLine) -> list[LedgerLine]:
        """The row's earlier lines, newest first."""
        return [self._ledger.lines[index] for index in self._places(line)]

    def _places(self, line: LedgerLine) -> Sequence[int]:
        return self._indices[self._identity(line.cells)][:_MOST_LINES]

    def is_generated(self, text: str) -> bool:
        return hash(text_digest(text)) in self._generated

    def novelty(self, text: str) -> int:
        """Of the texts in a record's rows, the one that counts has the highest."""
        if not text.strip():
            return 0
        if self.is_generated(text):
            return 1
        return 2 if hash(text_digest(text)) in self._owners else 3

    def ruling(self, old: TextRow, new: TextRow, line: LedgerLine) -> Ruling:
        """`line` is that of the input's row `new`, and `old` is the same row in the output."""
        text = text_digest(old.text)
        if text == NONE or hash(text) in self._generated:
            is_fresh = hash((text, line.data, line.model)) in self._fresh
            return Ruling.KEEP if is_fresh else Ruling.WRITE
        lines = self.of(line)
        if line.data == NONE:  # A heading, a row without data, or one that cannot be read.
            was_so = lines[0].data == NONE if lines else not (new.cells or old.json)
            return Ruling.KEEP if was_so else Ruling.UNKNOWN
        differs = not self._unstated.issuperset(old.differences(new))
        if not lines:
            return Ruling.WRITE if differs else Ruling.UNKNOWN
        latest = lines[0]
        # The record also changes if other columns are read, or if a spreadsheet saves the input.
        is_excused = self.in_place or latest.model != line.model
        if latest.data != line.data and not (is_excused and self._has_values(latest, new)):
            return Ruling.WRITE
        seen = [each for each in lines if each.text == text]
        if seen and seen[0].data != latest.data:
            return Ruling.WRITE if differs else Ruling.OTHER_DATA
        if seen and self._is_older and any(each.doubt != NONE for each in seen):
            return Ruling.UNKNOWN  # The copy may lack the mark, which nobody has then cleared.
        if not seen and (ruling := self._of_new_edit(old, new, lines, differs)):
            return ruling
        if (seen or lines)[0].model != line.model:
            return Ruling.OTHER_MODEL
        return Ruling.KEEP if latest.data == line.data else Ruling.OTHER_DATA

    def _of_new_edit(
        self, old: TextRow, new: TextRow, lines: list[LedgerLine], differs: bool
    ) -> Ruling:
        """Whether the person had the row before them as the last update left it."""
        latest = lines[0]
        others = [each for each in lines if each.data != latest.data]
        is_retyped = self._stated(old) != self._stated(new)
        if is_retyped and any(self._has_values(each, old) for each in others):
            return Ruling.WRITE if differs else Ruling.OTHER_DATA
        if hash(latest.text) in self._strays:
            return Ruling.WRITE
        if differs or self._strays or hash(text_digest(old.text)) in self._owners:
            return Ruling.UNKNOWN
        # An older copy's cells show which data it had, unless they are the input, but no model.
        earlier = [each for each in lines if self.in_place or each.model != latest.model]
        if self._is_older and any(each.generated != latest.generated for each in earlier):
            return Ruling.UNKNOWN
        return Ruling.KEEP

    def basis(self, text: str, line: LedgerLine) -> LedgerLine:
        """The row's line when this text was last in it, or else its latest one."""
        indices, found = self._places(line), text_digest(text)
        lines = (self._ledger.lines[index] for index in indices)
        seen = next((each for each in lines if each.text == found), None)
        return seen or (self._ledger.lines[indices[0]] if indices else LedgerLine())

    def _stated(self, row: TextRow) -> dict[str, str]:
        return {x: cell for x, cell in row.cells.items() if x not in self._unstated}

    def _has_values(self, line: LedgerLine, row: TextRow) -> bool:
        columns = {*line.cells, *row.cells} - self._unstated
        return all(line.has_cell(column, row.cells.get(column, "")) for column in columns)

    def typed_cells(
        self, old: TextRow, columns: Iterable[str], line: LedgerLine
    ) -> dict[str, object]:
        """The output's cells in these columns, except what the row once had from the input."""
        filled = {column: old.cells[column] for column in columns if column in old.cells}
        lines = self.of(line) if filled else []
        return {
            x: cell for x, cell in filled.items() if not any(y.has_cell(x, cell) for y in lines)
        }

    def is_typed_review(self, reasons: Iterable[str], line: LedgerLine) -> bool:
        said = "; ".join(reason for reason in reasons if reason not in _MARKS)
        return bool(said) and all(each.review != text_digest(said) for each in self.of(line))
