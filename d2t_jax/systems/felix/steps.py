"""What was done to a text, as `--explain` shows it."""

from typing import NamedTuple


class Changes(NamedTuple):
    """Runs of words."""

    kept: list[str]
    deleted: list[str]
    moved: list[str]
    inserted: list[str]


class Step(NamedTuple):
    template: str
    sentence: str
    text: str
    """After the step. Of a long text, only the part that was open to editing."""
    changes: Changes | None = None
    """None if nothing was edited."""
    refused: str | None = None
    """Why an edit was not made."""
    arranged: str | None = None
    """What the editor read, if the text was split into clauses or reordered for it."""
