"""What a user may say about a file that the file does not say itself."""

import dataclasses

from d2t_jax.errors import UserError, require

COLUMN_OPTIONS = ("subject_column", "text_column", "columns")


@dataclasses.dataclass(frozen=True)
class FileOptions:
    subject_column: str | None = None
    text_column: str | None = None
    columns: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    language: str | None = None
    skip_invalid: bool = False
    inherited: frozenset[str] = frozenset()
    """The options that come from a run. They were meant for another file, and may not all fit."""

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
        return [field.name for field in dataclasses.fields(cls) if field.name != "inherited"]

    def inheriting(self, *options: str) -> "FileOptions":
        return dataclasses.replace(self, inherited=self.inherited.union(options))

    def insists_on(self, option: str) -> bool:
        return bool(getattr(self, option)) and option not in self.inherited

    def refuse(self, source: str, *options: str) -> None:
        """An option that is passed over would leave in what the user meant to leave out."""
        for option in options:
            require(
                not self.insists_on(option),
                f"{option} does not apply to {source}. It is for tables with one record a row.",
            )
