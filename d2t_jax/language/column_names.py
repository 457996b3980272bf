"""Reads a column's name: its words, and the unit that it gives the column's numbers."""

import functools
import re

from d2t_jax.language import numbers, parts_of_speech, units
from d2t_jax.language.words import spell_words

BRACKETS = re.compile(r"(.+?) ?[(\[](?:in )?([^()\[\]]+)[)\]]")
_PIECE = re.compile(r"[^\W_]+")
_PATH_DOT = re.compile(r"(?<=[^\W\d])\.(?=[^\W\d])")
_SIGN = re.compile(
    r"(?<=\w)(?=[%#]$)|(?<=^[%#])(?=\w)|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=\w\w)\.(?= |$)"
)
"""Where "FG%", "#items" and "SLAStatus" lack a space, and the full stop of an abbreviation."""
_SCALED = re.compile(rf"\b({numbers.SCALE})s?\b(?: of\b)?", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")
_MOST_UNIT_WORDS = 3
_NO_UNITS = units.ALSO_NAMES | {"in", "won", "s", "t"}
"""A "birth year" is no length of time, and "games won" are no money."""
_UNITS_AFTER = {
    r"(?:time|duration|delay|wait|prep|cook|\blate|session|response|commute)\b.*": {
        "min": "minutes",
        "s": "seconds",
    },
    r"\b(?:run|lap|split|sprint|latency|interval|timeout|elapsed|runtime|uptime)": {"s": "seconds"},
    r"(?:temp|temperature|high|low|point|like)\b.*": {"c": "°C", "f": "°F"},
    r"(?:length|height|width|depth|size|diameter|rainfall|precipitation)": {"in": "inches"},
    r"(?:weight|mass|capacity|load|emissions)": {"t": "tonnes"},
}
"""Letters that are a unit only after certain words."""
_SHORT_SCALES = {"k": "thousand", "000": "thousand", "000s": "thousand", "b": "billion"}
_SHORT_SCALES |= {"bn": "billion", **dict.fromkeys(("m", "mm", "mn", "mil"), "million")}
_MONEY_SCALE = re.compile(
    rf"([{units.SIGNS}]|\b(?:usd|eur|gbp)) ?'?({'|'.join(_SHORT_SCALES)})\b", re.IGNORECASE
)
_RATIO = re.compile(r"\b(mg|g|kg|mmol|ug|µg|km|m|l) (dl|l|ml|km|kg|m2|m3|h|s|ha)$", re.IGNORECASE)


def name_words(predicate: str) -> str:
    """The words of a name such as "birthPlace", "size.width" or "In stock?", in small letters."""

    def spelled(piece: re.Match[str]) -> str:
        is_unit = piece[0].casefold() in units.SYMBOLS  # The capital in "kWh" begins no word.
        return piece[0] if is_unit else spell_words(piece[0])

    spaced = _PATH_DOT.sub(" ", _PIECE.sub(spelled, predicate).replace("_", " "))
    spaced = _SIGN.sub(" ", spaced.rstrip("?: "))

    def uncapitalised(word: re.Match[str]) -> str:
        is_shouted = word[0].isupper() and (len(word[0]) > 3 or predicate.isupper())
        is_shouted = is_shouted and parts_of_speech.is_word(word[0].lower())
        return word[0].lower() if is_shouted or parts_of_speech.is_ordinary(word[0]) else word[0]

    return " ".join(_PIECE.sub(uncapitalised, spaced).split()) or "_"


@functools.lru_cache(maxsize=1 << 12)
def name_and_unit(name: str) -> tuple[str, str]:
    """Splits the unit off the result of `name_words`. The unit is empty if there is none.

    "mass (g)" and "mass g" give ("mass", "g"), and "price eur per night" ("price", "€ per night").
    """
    name = _MONEY_SCALE.sub(lambda x: f"{x[1]} {_SHORT_SCALES[x[2].lower()]}", name)
    if (ratio := _RATIO.search(name)) and ratio.start():
        unit = f"{ratio[1]}/{ratio[2]}"
        return name[: ratio.start()].strip(), _unit(unit) or unit
    for earlier, meanings in _UNITS_AFTER.items():
        found = re.fullmatch(rf"(.*{earlier}) \(?(\w+)\)?", name)
        if found and found[2].lower() in meanings:
            return found[1], meanings[found[2].lower()]
    if found := BRACKETS.fullmatch(name):
        inside = found[2]
        rest, unit = name_and_unit(f"_ {inside}")
        unit = _unit(inside) or (unit if rest == "_" else "")
        if not unit and (re.search("/|^out of ", inside) or _SCALED.search(inside)):
            unit = _SCALED.sub(r"\1", inside)  # "thousands of visitors"
        return (found[1], unit) if unit else (name, "")
    words = name.split()
    for cut in range(max(1, len(words) - _MOST_UNIT_WORDS), len(words)):
        ending = " ".join(words[cut:])
        if words[cut] == "per":
            rest, unit = name_and_unit(" ".join(words[:cut]))
            is_count = not unit and "plural" in parts_of_speech.phrase_types(rest)
            return (name, "") if is_count else (rest, f"{unit} {ending}".strip())
        if words[cut - 1].isdecimal() and not _YEAR.fullmatch(words[cut - 1]):
            break  # "homes within 30 km"
        if ending.lower() not in _NO_UNITS and (unit := _unit(ending)):
            rest = " ".join(words[:cut]).removesuffix(" in").removesuffix(" of")
            shorter, other = name_and_unit(rest)
            if unit in numbers.ZEROS and other:  # "revenue usd millions"
                return shorter, f"{other} {unit}" if other in units.SIGNS else f"{unit} {other}"
            if other in numbers.ZEROS:  # "revenue million usd"
                return shorter, f"{unit} {other}" if unit in units.SIGNS else f"{other} {unit}"
            return rest, unit
    return name, ""


def _unit(spelling: str) -> str:
    """The unit as a text writes it: kWh for kwh, and m² for m2. Empty if it is no unit."""
    if (scale := spelling.lower().removesuffix("s")) in numbers.ZEROS:
        return scale
    if spelling.lower() in _SHORT_SCALES.keys() - {"m", "mm", "b", "k"}:
        return _SHORT_SCALES[spelling.lower()]
    named = units.named(spelling)
    if len(named) != 1:
        return spelling if named else ""
    [unit] = named
    own = [symbol for symbol in unit.symbols if symbol.casefold() == spelling.casefold()]
    sign = unit.leading[-1] if unit.leading else None
    if own and sign and sign in units.SIGNS and units.named(sign) == named:  # ¥ is yen and yuan.
        return sign
    if own and not unit.symbols[0].isalpha() and unit.measure != "count":
        return unit.symbols[0]
    return own[0] if own else spelling
