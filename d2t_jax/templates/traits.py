"""What a subject is known to be. That decides its pronoun, its tense and which clauses suit it."""

import functools

Traits = frozenset[str]

_BROADER = {
    "player": "person",
    "area": "place",
    "site": "place",
    "release": "work",
    "vehicle": "product",
    "food": "product",
    "journey": "event",
    "deal": "event",
    **dict.fromkeys(("place", "work", "group", "product", "event", "animal", "plant"), "thing"),
}
_GRAMMATICAL = frozenset(("past", "she", "he", "timeless"))
"""A fact shows these only by a clause that fits it: a sex of "unknown" gives no pronoun."""
ALL = ("person", "thing", *_BROADER, "moment", "row", *sorted(_GRAMMATICAL))
"""A moment is the subject of a row about a day or a match, whose text has no subject of its own."""


def of_heading(line: str) -> tuple[Traits, Traits]:
    """What the lexicon's lines under [if person] need, and what those under [person] show.

    [if "order"] needs a table that calls its subjects so.
    """
    words = line.strip("[]").split()
    named = frozenset(words) - {"if", "any"}
    if not all(word in ALL or word.startswith('"') for word in named):
        raise ValueError(f"{line} is no heading. Choose from any, {', '.join(ALL)}.")
    return (named, Traits()) if "if" in words else (Traits(), _with_broader(named))


def _with_broader(named: Traits) -> Traits:
    broader = frozenset(_BROADER[trait] for trait in named if trait in _BROADER)
    return named | _with_broader(broader) if broader else named


def of_any_value(shown: Traits) -> Traits:
    return shown - _GRAMMATICAL


@functools.cache
def resolved(stated: Traits, shown: Traits) -> Traits:
    """From what a subject is `stated` to be, by its column or its type, and what its facts show.

    An order has its customer's age, and a dog has a birthday, so what is stated decides between a
    person and a thing. Otherwise any sign of a person does, since one may have a price or an owner.
    """
    known = stated | shown
    if "animal" in known and "person" not in stated:
        sex = known & {"she", "he"}
        return known & {"animal", "past"} | (sex or {"thing"})
    if "person" in stated or ("person" in shown and "thing" not in stated):
        return known & {"person", "player", "past", "she", "he"}
    if "thing" in stated:
        is_precise = len(stated - {"past"}) > 1
        return stated | shown & {"past"} if is_precise else known - {"person", "she", "he"}
    return known
