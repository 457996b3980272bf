"""Reads the figures of a text or a cell, and says which amounts each of them is true of."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from d2t_jax.checking.quantities import written_unit
from d2t_jax.data.records import Span
from d2t_jax.language import units
from d2t_jax.language.comparison import FRACTIONS, HEDGES, HEDGES_AFTER, MULTIPLES
from d2t_jax.language.conversion import converted
from d2t_jax.language.numbers import SCALE, ZEROS, from_words, is_cardinal
from d2t_jax.language.units import Unit
from d2t_jax.matching.tokens import Token

Form = Literal["number", "fraction", "multiple", "magnitude", "ordinal", "code"]
"""As in "4.5", "a third", "twice", "thousands of", "3rd" and "A53"."""

_MOST_ROUNDING = 0.1
"""A rounding changes an amount by no more than this share: 1.4 kg are not "1 kg"."""
_MOST_CUT = 0.005
"""Digits may also be dropped if they are worth less than this share: "$666" for $666.66."""
_MOST_HEDGING = 0.15
_ANY_HEDGE_ALLOWS = 0.05
_EPSILON = 1e-12
_NOISE = 1e-6


def _any_of(patterns: dict[str, str]) -> str:
    return "|".join(f"(?P<{name.replace(' ', '_')}>{x})" for name, x in patterns.items())


_HEDGE = re.compile(rf"(?<!\w)(?:{_any_of(HEDGES)})(?:-| ?(?:an? )?)$", re.IGNORECASE)
_HEDGE_AFTER = re.compile(_any_of(HEDGES_AFTER), re.IGNORECASE)
_SCALE = re.compile(r"(?:[kKM]|B(?!\w)|m(?= [a-z]+(?:s|ple)\b)| ?(?:bn|mn|mio|tn))\b")
_MONEY_SCALE = re.compile(r"(?:[kmbt]| ?(?:bn|mn|mio|tn|m))\b", re.IGNORECASE)
_POWERS = {"k": 3, "m": 6, "b": 9, "t": 12}
_CURRENCY = re.compile(rf"(?:\b[A-Z]{{3}} ?|(?:US)?[{units.SIGNS}] ?)$")
_PART = "|".join(FRACTIONS)
_COUNT = "one|two|three|four|five|six|seven|eight|nine"
_WORDED = re.compile(
    rf"""\b(?:(?P<count>an?|{_COUNT})[ -](?P<part>{_PART})s?
        |(?<!first[ ])(?<!second[ ])(?<!first-)(?<!second-)(?<!each[ ])
            (?<!top[ ])(?<!bottom[ ])(?<!other[ ])(?<!latter[ ])half(?![ -]?time)
        |(?P<some>{_COUNT})[ ]in[ ](?:every[ ])?(?P<all>{_COUNT}|ten)
        |(?P<multiple>twice|thrice
            |(?:doubl|tripl|quadrupl|halv)(?:ed|ing|e(?=[ ](?:the|that|its)\b)))
        |(?P<single>an?(?=[ ]))
        |(?P<magnitude>(?:dozen|hundred|{SCALE})s(?=[ ]of))
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_AFTER_FRACTION = re.compile(r" (?:of|as|less|more|[a-z]+er|in|to|from|since|between)\b|\W*$|[.,;]")
_AND_A_PART = re.compile(rf"[ -]and[ -](a|three)[ -]({_PART})s?\b| ?([¼½¾])| ([13])/([24])\b")
_COLLECTIVE = re.compile(
    rf"(?P<article>(?: of)? an?)?(?: of)?[ -]"
    rf"(?P<noun>dozen|decades?|century|centuries|{'|'.join(ZEROS)})\b"
)
_SIZES = {"doz": 12, "dec": 10, "cen": 100} | {name[:3]: 10**x for name, x in ZEROS.items()}
_TIMES = re.compile(
    r"(?: times|[x×]) (?=(?:as|the|that|its|their|what|more|[a-z]+er)\b)|[ -]?fold\b"
)
_COMPARES = re.compile(r" (?:as|the|that|its|their|what)\b|(?: [A-Z]\w*)+['’]s")
_OPPOSITES = {"above": "below", "least": "most", "just below": "just above"}
_DEGREES = re.compile(r" ?(?:°|degrees?\b)(?! ?(?:[CFNSEW]\b|[Cc]elsius|[Ff]ahrenheit|[Kk]elvin))")
_FEET = re.compile(r"['’′] ?\d")
_ARTICLE = re.compile("(?: of)? an?(?= )")
_BELOW_ZERO = re.compile(" below (?:zero|freezing)")
_JOINT = re.compile(r" ?(?:[x×/–-]|to|and|or|by) ?")


@dataclasses.dataclass(frozen=True, slots=True)
class Figure:
    """A number with all that belongs to it, such as "just under €1.2 million"."""

    value: float
    span: Span
    digits: Span
    """The number alone."""
    step: float = 0.0
    """What its last digit is worth: 100,000 for "1.2 million"."""
    units: frozenset[Unit] = frozenset()
    bound: str = ""
    """A key of `HEDGES`, or empty."""
    form: Form = "number"

    @property
    def is_percentage(self) -> bool:
        return any(unit.name == "concentr-percent" for unit in self.units)

    @property
    def is_temperature(self) -> bool:
        return any(unit.measure == "temperature" for unit in self.units)

    @property
    def is_open(self) -> bool:
        """Whether it is true of amounts far from it, as "over 100" is."""
        return self.bound in ("above", "below", "least", "most") or self.form == "magnitude"

    def equals(self, amount: float) -> bool:
        return math.isclose(self.value, amount, rel_tol=_EPSILON, abs_tol=_EPSILON)

    def admits(self, amount: float) -> bool:
        """Whether the figure is true of an amount in its own unit."""
        if self.form == "magnitude":
            return 2 * self.value <= amount < 1000 * self.value
        if not self.is_open and abs(amount - self.value) > 5 * self.step + abs(self.value) / 2:
            return False  # Most amounts, at a tenth of the cost.
        if self.equals(amount):
            return not self.bound.endswith(("above", "below"))
        if self.form in ("ordinal", "code"):
            return False
        is_cut = 0 < abs(amount) - abs(self.value) < min(self.step, _MOST_CUT * abs(amount))
        if is_cut and amount % 1 and amount * self.value > 0 and not self.bound:
            return True
        side = ("above", "least") if amount > self.value else ("below", "most")
        if self.bound not in ("", "about") and not self.bound.endswith(side):
            return False
        return self.is_open or abs(amount - self.value) <= self._slack(amount) * (1 + _NOISE)

    def _slack(self, amount: float) -> float:
        size = abs(self.value)
        if self.form != "number":
            return size * _MOST_HEDGING / (1 if self.bound else 2)
        # Near zero a share says nothing: 0.3 °C are "0 °C".
        reach = math.inf if self.is_temperature or not size else size
        step = self.step
        if not self.bound:
            # The zeros of "49,000" may stand for other digits, and those of "120 rooms" may not.
            while 10 * step <= size / 10 and _divides(10 * step, size):
                if size < 1000 and amount == round(amount):
                    break
                step *= 10
            return min(step / 2, _MOST_ROUNDING * reach * (1 - 2 * _NOISE))
        while size and _divides(10 * step, size):
            step *= 10
        step *= 5 if size > 5 * step and _divides(5 * step, size) else 1  # "about 45"
        return max(min(step, _ANY_HEDGE_ALLOWS * size), min(step / 2, _MOST_HEDGING * reach))


def _divides(step: float, size: float) -> bool:
    return 0 < step <= size * (1 + _NOISE) and abs(size / step - round(size / step)) < _NOISE


def in_units(
    amount: float, own: frozenset[Unit], wanted: frozenset[Unit], is_difference: bool = False
) -> list[float]:
    """What an amount may be in other units. If either is unknown, it stays as it is."""
    if not (own and wanted) or own & wanted:
        return [amount]
    ways = itertools.product(own, wanted)
    return [value for way in ways for value in converted(amount, *way, is_difference)]


def read_figures(text: str, tokens: Sequence[Token]) -> list[Figure]:
    """All of them, from the left. "2 hours 30 minutes" is one."""
    numbers = (_number(text, token) for token in tokens if token.is_number and not token.is_vague)
    found = [*filter(None, numbers), *_worded(text)]
    figures: list[Figure] = []
    for figure in sorted(found, key=lambda each: (each.span[0], -each.span[1])):
        if figures and figure.digits[0] < figures[-1].span[1]:
            continue
        if figures and (whole := _compound(text, figures[-1], figure)):
            figures[-1] = whole
        else:
            figures.append(figure)
    for place in reversed(range(len(figures) - 1)):
        figures[place] = _sharing_unit(text, *figures[place : place + 2])
    return [_hedged(text, *pair) for pair in zip(figures, [None, *figures], strict=False)]


def _number(text: str, token: Token) -> Figure | None:
    start, end = span = token.start, token.end
    written = text[start:end]
    if token.key == "dozen":
        return _completed(text, Figure(12, span, span, 1))
    if not re.fullmatch(r"-?\d{1,30}(?:\.\d{1,30})?", token.key):
        return Figure(math.nan, span, span, form="code") if token.key[-1].isdigit() else None
    value = float(token.key)
    is_named = not token.opens or re.search(r"[A-Z]\w*-$", text[max(0, start - 12) : start])
    if is_named or re.match(r"0\d", token.key):
        return Figure(value, span, span, form="code")
    shown = re.sub(r"\D", "", written).lstrip("0")
    is_worded = not any(map(str.isdigit, written))
    if re.search(r"\d(?:st|nd|rd|th)$", written, re.IGNORECASE) or (
        is_worded and not is_cardinal(re.sub(r"\b(?:and|minus)\b", "", written))
    ):
        return Figure(value, span, span, form="ordinal")
    significant = len(shown) or len(token.key.strip("-0") if value >= 1e6 else token.key.strip("-"))
    step = 10.0 ** (math.floor(math.log10(abs(value))) + 1 - significant) if value else 1.0
    figure = _completed(text, Figure(value, span, span, step))
    is_code = text[figure.span[1] : figure.span[1] + 1].isalpha() and not text.startswith("x", end)
    return dataclasses.replace(figure, form="code") if is_code else figure


def _worded(text: str) -> Iterator[Figure]:
    """Fractions, multiples, "thousands of", and the "an" of "over an hour"."""
    for found in _WORDED.finditer(text):
        span, word = found.span(), found[0].lower()
        is_hedged = _HEDGE.search(text, max(0, span[0] - 30), span[0])
        if found["multiple"]:
            value = next(x for stem, x in MULTIPLES.items() if word.startswith(stem))
            is_count = word in ("twice", "thrice") and not _COMPARES.match(text, span[1])
            yield Figure(value, span, span, form="number" if is_count else "multiple")
        elif found["magnitude"]:
            yield Figure(_SIZES[word[:3]], span, span, form="magnitude")
        elif found["single"]:
            figure = _completed(text, Figure(1, span, span, 1))
            is_rate = any(unit.measure == "duration" for unit in figure.units)  # "€5 a day"
            is_amount = not is_rate and text.startswith(" of ", figure.span[1])
            if figure.units and (is_hedged or is_amount or figure.value % 1):
                yield figure
        else:
            count, part = (found["count"] or found["some"] or "a").lower(), found["part"] or "half"
            parts = int(from_words([found["all"].lower()])[0]) if found["all"] else 0
            value = (int(from_words([count])[0]) or 1) / (parts or FRACTIONS[part.lower()])
            whole = _completed(text, Figure(value, span, span, value / 10))
            if whole.units or whole.value != value:  # "half an hour", "a quarter of a million"
                yield whole
            elif value < 1 and (is_hedged or parts or _AFTER_FRACTION.match(text, span[1])):
                yield Figure(value, span, span, form="fraction")


def _completed(text: str, figure: Figure) -> Figure:
    """With its fraction, its scale and its unit."""
    (start, end), value, step = figure.span, figure.value, figure.step
    if found := _AND_A_PART.match(text, end):
        value, step, end = value + _part(found), 0.25, found.end()
    currency = _CURRENCY.search(text, max(0, start - 4), start)
    named = frozenset(x for x in units.named(currency[0]) if x.leading) if currency else frozenset()
    if currency and named:
        start = currency.start()
    if found := (_MONEY_SCALE if named else _SCALE).match(text, end):
        scale = 10 ** _POWERS[found[0].strip()[0].lower()]
        value, step, end = value * scale, step * scale, found.end()
    elif (found := _COLLECTIVE.match(text, end)) and (value < 1 or not found["article"]):
        # "Half a century" is one figure, and "900 a century later" is not.
        scale = _SIZES[found["noun"][:3]]
        value, step, end = value * scale, step * scale, found.end()
        named = units.named("years") if found["noun"][:3] in ("dec", "cen") else named
    digits = figure.digits[0], end
    if found := _TIMES.match(text, end):
        return Figure(value, (start, end + len(found[0].rstrip())), digits, form="multiple")
    if not named and (found := _DEGREES.match(text, end)):
        named, end = units.named("°C") | units.named("°F"), found.end()
    elif _FEET.match(text, end):
        named, end = units.named("ft"), end + 1
    if not named:
        article = _ARTICLE.match(text, end) if value < 1 else None
        named, (_, stop) = written_unit(text, (end, article.end() if article else end))
        letter = text[end:stop]
        is_other_letter = len(letter) == 1 and not any(letter in x.symbols for x in named)
        named, end = (named, stop) if named and not is_other_letter else (frozenset(), end)  # 5G
    if value < 10 * step and (found := _AND_A_PART.match(text, end)) and end > figure.span[1]:
        value += step * _part(found)  # "an hour and a half"
        step, end = step / 4, found.end()
    if found := _BELOW_ZERO.match(text, end):
        value, end = -value, found.end()
    return Figure(value, (start, end), digits, step, named)


def _part(found: re.Match[str]) -> float:
    if found[3]:
        return ("¼½¾".index(found[3]) + 1) / 4
    if found[4]:
        return int(found[4]) / int(found[5])
    return (1 if found[1] == "a" else 3) / FRACTIONS[found[2]]


def _compound(text: str, large: Figure, small: Figure) -> Figure | None:
    """Joins "5 ft" and "11 in" as 71 inches."""
    if not (large.units and re.fullmatch(r",? ?(?:and )?", text[large.span[1] : small.span[0]])):
        return None
    name, rest, end = min(large.units).name, small.units, small.span[1]
    if name == "duration-hour" and rest == units.named("m"):
        rest = units.named("min")
    elif name == "length-foot" and not rest and text[large.span[1]] != ",":
        rest, end = units.named("inch"), end + 3 * text.startswith(" in ", end)
    is_mixed = name.startswith("duration") or name in ("length-foot", "GBP")
    sizes = in_units(1, large.units, rest) if rest and is_mixed and not rest & large.units else []
    if not sizes or not 0 <= small.value < sizes[0]:
        return None
    value, digits = large.value * sizes[0] + small.value, (large.digits[0], small.digits[1])
    return Figure(value, (large.span[0], end), digits, small.step, rest)


def _sharing_unit(text: str, first: Figure, second: Figure) -> Figure:
    """The 10 of "10 to 12 kg" and of "10 x 12 cm" has the unit too."""
    is_year = 1000 <= first.value <= 2100 and first.span[1] - first.span[0] == 4
    is_joined = _JOINT.fullmatch(text, first.span[1], second.span[0])
    if first.units or first.form != "number" or not is_joined or second.span[0] != second.digits[0]:
        return first
    is_apart = (
        is_joined[0].strip() in ("and", "by") and "between" not in text[: first.span[0]][-12:]
    )
    return first if is_year or is_apart else dataclasses.replace(first, units=second.units)


def _hedged(text: str, figure: Figure, previous: Figure | None) -> Figure:
    start, end = figure.span
    reach = max(previous.span[1] if previous else 0, start - 30)
    found = _HEDGE.search(text, reach, start)
    if found and found[0].startswith("over") and not any(x.leading for x in figure.units):
        # It is a preposition in "12 goals over 38 matches" and in "spread over 3 floors".
        lead = text[reach : found.start()]
        is_close = previous and previous.form == "number" and previous.span[1] == reach
        if (is_close and re.fullmatch(r"(?: [a-z]+s)? ", lead)) or lead.endswith("spread "):
            found = None
    elif found and re.fullmatch(r"(?!more|less)\w+ than (?:19|20)\d\d", text[found.start() : end]):
        found = None  # "wetter than 2023"
    found = found or _HEDGE_AFTER.match(text, end)
    if not (found and found.lastgroup) or figure.form in ("code", "ordinal"):
        return figure
    bound = found.lastgroup.replace("_", " ")
    if figure.form == "multiple" and figure.value < 1:  # What has "more than halved" is less.
        bound = _OPPOSITES.get(bound, bound)
    span = min(start, found.start()), max(end, found.end())
    return dataclasses.replace(figure, span=span, bound=bound)
