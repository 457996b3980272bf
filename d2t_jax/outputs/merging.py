"""Merges one row of the input with its earlier row, and notes what a person would lose by it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from d2t_jax.data.readers.columns import verdicts_in
from d2t_jax.outputs import ledger
from d2t_jax.outputs.cells import tidy
from d2t_jax.outputs.given import GivenRow
from d2t_jax.outputs.history import History, Ruling, joined_review, split_review
from d2t_jax.outputs.ledger import NONE, LedgerLine, text_digest
from d2t_jax.outputs.rows import TextRow

Fields = Mapping[str, Any]
"""What JSON Lines say of a new text. For a table, they are just `text` and `review`."""
Typed = dict[str, object]
"""What a person may have typed in a row, by its column."""


class ChosenText(NamedTuple):
    """The text that a row gets."""

    text: str
    line: LedgerLine
    doubt: str = ""
    fields: Fields | None = None
    """None if the text is an earlier one."""


class Merged(NamedTuple):
    old: TextRow
    """The row in the earlier output. A new row's has the line 0."""
    new: TextRow
    columns: list[str]
    """Those in which the output must get the input's cell."""
    text: str
    review: str
    notes: Mapping[str, Any]
    fields: Fields | None

    @property
    def has_new_text(self) -> bool:
        return text_digest(self.text) != text_digest(self.old.text)

    @property
    def has_changed(self) -> bool:
        return bool(self.columns) or self.has_new_text or tidy(self.review) != tidy(self.old.review)


def chosen_text(
    history: History, ruling: Ruling, old: str, line: LedgerLine, fresh: Fields | None
) -> ChosenText:
    """The model also writes for a text that is in doubt, since its words may end the doubt."""
    found, written = text_digest(old), text_digest(fresh["text"]) if fresh else NONE
    if ruling is Ruling.WRITE or (fresh and written == found):
        text, review = (fresh["text"], fresh["review"]) if fresh else ("", "")
        return ChosenText(text, ledger.with_generated(line, text, review), fields=fresh)
    basis = history.basis(old, line)
    if ruling is Ruling.OTHER_MODEL and written == basis.generated:
        ruling = Ruling.KEEP  # The change of model does not touch this row.
    generated = found if history.is_generated(old) else written if fresh else basis.generated
    line = line._replace(text=found, generated=generated, review=basis.review)
    return ChosenText(old, line._replace(doubt=ledger.digest(ruling)), ruling)


def merged(
    history: History, old: TextRow, given: GivenRow, text: ChosenText
) -> tuple[Merged, Typed]:
    new, line = given.row, given.line
    columns = [] if history.in_place else old.differences(new)
    lost = history.typed_cells(old, columns, line)
    is_respelled = old.line and old.cells != new.cells and not history.in_place
    if is_respelled and history.basis(old.text, line).row != line.row:
        # 0123 and 123 differ if it is the input that has changed.
        columns += [x for x in new.cells if new.cells[x] != old.cells.get(x) and x not in columns]
    is_replaced = text_digest(old.text) not in (NONE, text.line.text)
    if is_replaced and not history.is_generated(old.text):
        lost["text"] = old.text
    typed, reasons = split_review(old.review)
    if text.fields or (is_replaced and not text.text):
        if history.is_typed_review(reasons, line):
            lost["review"] = old.review
        reasons = [text.fields["review"]] if text.fields else []
    # A workbook's update gives these marks again, if they still hold.
    reasons = [reason for reason in reasons if reason not in (Ruling.GONE, Ruling.LOCKED)]
    review = joined_review(typed, [*reasons, text.doubt])
    # What `check` has said of a text goes with that text.
    notes = {**old.notes, **dict.fromkeys(verdicts_in(old.notes) if is_replaced else (), "")}
    return Merged(old, new, columns, text.text, review, notes, text.fields), lost


def typed_in(history: History, old: TextRow) -> Typed:
    """All that a person may have typed in a row which the input lacks."""
    line, (typed, reasons) = ledger.line_for(old.cells, None, ""), split_review(old.review)
    cells = {**history.typed_cells(old, old.cells, line), **old.notes}
    if not history.is_generated(old.text):
        cells["text"] = old.text
    if typed or history.is_typed_review(reasons, line):
        cells["review"] = old.review
    return {name: cell for name, cell in cells.items() if cell not in (None, "")}
