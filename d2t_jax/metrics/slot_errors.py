"""The slot error rate of E2E: (missing + added + wrong slots) / slots.

Patterns read the slots back from a text. They were written from the training and dev sets.
"""

import collections
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.data.records import Record
from d2t_jax.errors import UserError
from d2t_jax.matching import yes_no
from d2t_jax.matching.tokens import keys, tokenize
from d2t_jax.metrics.facts import percentage
from d2t_jax.metrics.metric import Measurement, Protocol

# Patterns see the matcher's keys, one space apart: "Five-star café" is "5 star cafe".
_LINK = r"(?:(?:is|are|of|in|at|as|it|a|an|the|range|ranges|very|quite|fairly|rather|only|just) )*"
_PRICE = r"(?:prices?|priced|pricing|costs?|costing|range|ranged|end|budget)"
_RATING = r"(?:ratings?|rate[ds]?|review(?:s|ed)?|rank(?:ed|ing)|satisfaction|scores?|regarded)"
_BY_CUSTOMERS = r"(?:(?:customers?|costumer|consumer|user|star|service|approval|overall) )*"
_RATED = _BY_CUSTOMERS + _RATING


def _price(level: str) -> str:
    return rf"(?:{level}) (?:in )?{_PRICE}(?: range)?|{_PRICE} {_LINK}(?:{level})(?! {_RATED})"


def _rating(level: str, stars: int) -> str:
    rated = rf"{_RATING} (?:(?:by|from) (?:its )?customers |them )?{_LINK}"
    return (
        rf"(?:{level}) (?:in )?{_RATED}|{rated}(?:{level})(?! {_PRICE})"
        rf"|(?:{rated})?{stars} (?:stars? )?(?:out of|out|of) 5(?: stars?)?(?: {_RATED})?"
        rf"|{rated}{stars}|{stars} (?:stars?|starred|{_RATED})"
    )


_PATTERNS: dict[str, dict[str, str]] = {
    "eatType": {
        "coffee shop": r"coffee ?(?:shops?|house)|cafe|coffee",
        "pub": r"pubs?|public house",
        "restaurant": r"restaurants?",
    },
    "food": {
        "Chinese": r"chinese",
        "English": r"(?:english|british)(?! pounds?)|breakfasts?",
        "Fast food": r"fast ?foods?|(?:ham)?burgers?|fries",
        "French": r"french|wines?|cheeses?",
        "Indian": r"indian",
        "Italian": r"italian|pasta|spaghetti",
        "Japanese": r"japanese|sushi",
    },
    "area": {
        "city centre": r"(?:city|town) (?:s )?cent(?:re|er)|cent(?:re|er) of|the cent(?:re|er)"
        r"|centrally|downtown",
        "riverside": r"river(?:side|front|bank|s)?|waterfront",
    },
    "priceRange": {
        "cheap": r"cheap(?:ly|er)?|inexpensive(?:ly)?|not (?:very |too )?expensive|affordabl[ey]|"
        + _price("low|lower|lowly|below average|less than average")
        + r"|(?:less th[ae]n|under|below|lower than|up to) (?:[£le] )?20|20 (?:pounds )?or less",
        "moderate": _price("moderate|moderately|average|averagely|mid|medium|middle|reasonabl[ey]")
        + rf"|moderate(?:ly)?(?! {_RATED})|20 (?:pounds )?(?:to |and )?(?:[£le] )?25",
        "high": r"expensive(?:ly)?|pricey|costly|upscale|"
        + _price("high|higher|highly|above average|(?:more|higher) than average")
        + r"|(?:more th[ae]n|over|above|higher than|upwards of|from) (?:[£le] )?30"
        + r"|30 (?:pounds )?(?:\+|plus|or more|and (?:up|over|above))",
    },
    "customer rating": {
        "low": _rating("low|lower|lowly|poor|poorly|bad|below average", 1),
        "average": _rating("average|averagely|moderate|moderately|decent", 3),
        "high": _rating("high|higher|highly|excellent|great|good|well|top|perfect", 5),
    },
}
# The corpus treats these as the same, and its texts often give one for the other.
_SAME = {
    "less than £20": "cheap",
    "£20-25": "moderate",
    "more than £30": "high",
    "1 out of 5": "low",
    "3 out of 5": "average",
    "5 out of 5": "high",
}
_VALUES = {slot: set(patterns) for slot, patterns in _PATTERNS.items()} | {
    "familyFriendly": {"yes", "no"}
}
_COMPILED = [
    (slot, value, re.compile(rf"(?<!\S)(?:{pattern})(?!\S)"))
    for slot, patterns in _PATTERNS.items()
    for value, pattern in patterns.items()
]
_FAMILY = re.compile(r"family|families|kids?|child|children|childrens|ages")
_FRIENDLY = re.compile(r"friendly|welcomed?|allowed|oriented|orientated")
_UNFRIENDLY = re.compile(r"unfriendly|unsuitable")

Slots = dict[str, set[str]]


class SlotErrors(NamedTuple):
    missing: int
    added: int
    wrong: int


def slot_error_rate(
    predictions: Sequence[str], records: Sequence[Record], protocol: Protocol
) -> Measurement:
    inputs = [slots_of(record) for record in records]
    return percentage(
        counts=[sum(errors(slots, text)) for text, slots in zip(predictions, inputs, strict=True)],
        totals=[sum(map(len, slots.values())) for slots in inputs],
        signature="errors:missing+added+wrong|patterns:d2t_jax|version:1",
    )


def slots_of(record: Record) -> Slots:
    slots: Slots = collections.defaultdict(set)
    for name, slot, written in record.facts:
        value = _SAME.get(written, written)
        if slot not in ("name", "near") and value not in _VALUES.get(slot, ()):
            raise UserError(
                f"The slot error rate knows only the slots and values of E2E, and {slot}[{written}]"
                " is not one. For other data, use the share of values stated."
            )
        slots["name"].add(name)
        slots[slot].add(value)
    return dict(slots)


def errors(slots: Slots, text: str) -> SlotErrors:
    found = read_slots(text, slots)
    if "restaurant" not in slots.get("eatType", ()):
        found["eatType"].discard("restaurant")  # It is also the plain word for any of them.
    missing = added = wrong = 0
    for slot in slots.keys() | found.keys():
        asked = slots.get(slot, set())
        lacking, extra = len(asked - found[slot]), len(found[slot] - asked)
        swapped = min(lacking, extra)
        missing, added, wrong = (
            missing + lacking - swapped,
            added + extra - swapped,
            wrong + swapped,
        )
    return SlotErrors(missing, added, wrong)


def read_slots(text: str, asked: Slots) -> Slots:
    """What the text says. Of names, only those that are `asked` for can be recognised."""
    found: Slots = collections.defaultdict(set)
    rest = " ".join(keys(text))
    names = [(name, slot) for slot in ("name", "near") for name in asked.get(slot, ())]
    # Names go first, as "Raja Indian Cuisine" says nothing of the food.
    for name, slot in sorted(names, key=lambda each: (-len(each[0]), each)):
        pattern = re.escape(" ".join(keys(name)).removeprefix("the "))
        rest, count = re.subn(rf"(?<!\S){pattern}s?(?!\S)", "_", rest)
        if count:
            found[slot].add(name)
    hits = [(m.span(), slot, value) for slot, value, p in _COMPILED for m in p.finditer(rest)]
    taken: set[int] = set()
    # The longest hit wins, so that "not expensive" is not also "expensive".
    for (start, end), slot, value in sorted(hits, key=lambda hit: hit[0][0] - hit[0][1]):
        if taken.isdisjoint(range(start, end)):
            taken.update(range(start, end))
            found[slot].add(value)
    found["familyFriendly"].update(_family_friendly(text))
    return found


def _family_friendly(text: str) -> Iterator[str]:
    tokens = tokenize(text)
    words = [token.key for token in tokens] + [""]
    for first, word in enumerate(words):
        if _FAMILY.fullmatch(word):
            last = first + bool(_FRIENDLY.fullmatch(words[first + 1]))
            # A negation that is merely near is nearly always meant: "not a good place for kids".
            welcome = yes_no.read(text, tokens, first, last).answer
            unfriendly = any(map(_UNFRIENDLY.fullmatch, words[max(first - 2, 0) : first + 2]))
            yield "yes" if welcome and not unfriendly else "no"
        elif word in ("adult", "adults") and not {"and", "or"} & {
            *words[max(first - 1, 0) : first + 2]
        }:
            yield "yes" if yes_no.read(text, tokens, first, first).answer is False else "no"
