"""Words the sides and the score of a row about a match: "Ashby hosted Redcliffe and won 2–1"."""

import functools
import re

from d2t_jax.templates import subjects, values
from d2t_jax.templates.lexicon import Lexicon
from d2t_jax.templates.subjects import Cell, Table
from d2t_jax.templates.traits import Traits

_PROGRESS = re.compile("status|state|^(?:period|phase|time|minute|notes?)$")
_FINISHED = re.compile(
    r"final.*|.*finished|ended|complete.*|played|over|full.?time|ft|aet", re.IGNORECASE
)
_UNFINISHED = re.compile(
    r"live|in ?progress|.*half.*|ht|abandoned|interrupted|postponed|suspended|cancell?ed|scheduled"
    r"|upcoming|not ?started|\d\w\w (?:period|quarter|inning|set)",
    re.IGNORECASE,
)


def opening(table: Table, cells: list[Cell]) -> tuple[str, Traits, list[Cell]] | None:
    """The first sentence, the traits of the match and the other cells, if the row is a match."""
    places = _places(table.lexicon, tuple(cell.name for cell in cells))
    if not {"home_side", "away_side"} <= places.keys():
        return None
    home, away = (cells[places[part]] for part in ("home_side", "away_side"))
    # A team's row may have its record or its colours under "home" and "away".
    is_other = cells[0] not in (home, away) and table.traits and "event" not in table.traits
    if is_other or not all(any(map(str.isalpha, side.value)) for side in (home, away)):
        return None
    told, setting, is_past = [home, away], "", False
    if "time" in places and (when := subjects.when(day := cells[places["time"]])):
        told, setting, is_past = [*told, day], f" {when}", values.is_past(day.value)
    if "venue" in places:
        venue = cells[places["venue"]]
        told, setting = [*told, venue], f" at {venue.value}{setting}"
    number = ""
    if table.is_coded and cells[0] not in told:
        told, number = [*told, cells[0]], f"in {table.noun or 'match'} {cells[0].value}, "
    scores = [cells[places[part]] for part in ("home_score", "away_score") if part in places]
    result = ""
    if len(scores) == 2 and all(cell.value.removesuffix(".0").isdecimal() for cell in scores):
        own, other = (int(cell.value.removesuffix(".0")) for cell in scores)
        verb = "won" if own > other else "lost" if own < other else "drew"
        told, result, is_past = told + scores, f" and {verb} {own}–{other}", True
    if _may_be_unfinished(cells):
        told, result, is_past = [cell for cell in told if cell not in scores], "", False
    verb = "hosted" if is_past else "is at home to"
    traits = subjects.MOMENT | {"event"} | ({"past"} if is_past else set())
    return (
        f"{number}{home.value} {verb} {away.value}{setting}{result}",
        traits,
        [cell for cell in cells if cell not in told],
    )


def _may_be_unfinished(cells: list[Cell]) -> bool:
    statuses = [cell.value for cell in cells if "status" in cell.name]
    if statuses and not any(map(_FINISHED.fullmatch, statuses)):
        return True
    return any(_UNFINISHED.fullmatch(cell.value) for cell in cells if _PROGRESS.search(cell.name))


@functools.lru_cache(maxsize=1 << 10)
def _places(lexicon: Lexicon, columns: tuple[str, ...]) -> dict[str, int]:
    """The first column of each of the lexicon's classes for the parts of a match."""
    parts = ("home_side", "away_side", "home_score", "away_score", "time", "venue")
    places: dict[str, int] = {}
    for place, name in enumerate(columns):
        for part in parts:
            if lexicon.lists(part, name):
                places.setdefault(part, place)
    return places
