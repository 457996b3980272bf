"""What a user may say about a file that the file does not say itself."""

import dataclasses
import re
from collections.abc import Iterable

from d2t_jax.errors import UserError, require

COLUMN_OPTIONS = ("subject_column", "text_column", "columns", "missing")
"""These say what a table means, so a run passes them on. The others describe one file."""


@dataclasses.dataclass(frozen=True)
class FileOptions:
    subject_column: str | None = None
    text_column: str | None = None
    columns: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    header_row: tuple[int, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    language: str | None = None
    skip_invalid: bool = False
    inherited: frozenset[str] = frozenset()
    """The options that come from a run. They were meant for another file, and may not all fit."""
    merges_rows: bool = True
    """Whether rows with the same data and a text each become one record with several references."""

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise UserError(
                f"Unknown encoding {self.encoding!r}. Usual ones are cp1252 and utf-16."
            ) from None

    @classmethod
    def names(cls) -> list[str]:
        """Those that are flags, and keys of `data`."""
        return [
            x.name for x in dataclasses.fields(cls) if x.name not in ("inherited", "merges_rows")
        ]

    def for_generating(self, *inherited: str) -> "FileOptions":
        """Each row of a table gets its own text. The `inherited` options come from the run."""
        return dataclasses.replace(self.inheriting(*inherited), merges_rows=False)

    def inheriting(self, *options: str) -> "FileOptions":
        return dataclasses.replace(self, inherited=self.inherited.union(options))

    def is_missing(self, cell: str) -> bool:
        # A list on the command line loses its outer brackets, as in --missing=(blank).
        return bool(self.missing) and any(
            x.strip("()[]") == cell.strip("()[]") for x in self.missing
        )

    def insists_on(self, option: str) -> bool:
        return bool(getattr(self, option)) and option not in self.inherited

    def refuse(self, source: str, *options: str) -> None:
        """An option that is passed over would leave in what the user meant to leave out."""
        for option in options:
            require(
                not self.insists_on(option),
                f"{option} does not apply to {source}. It is for tables with one record a row.",
            )


def row_numbers(given: Iterable[object]) -> tuple[int, ...]:
    """The value of header_row, which may be spelled as on a command line."""
    spelled = ",".join(map(str, given))
    is_numeric = re.fullmatch(r"[1-9]\d*(,[1-9]\d*)?", spelled)
    numbers = tuple(map(int, spelled.split(","))) if is_numeric else ()
    require(
        not spelled or (bool(numbers) and list(numbers) == sorted(set(numbers))),
        f"header_row must be a row's number from 1, or two in order such as 3,4, not {spelled!r}.",
    )
    return numbers
