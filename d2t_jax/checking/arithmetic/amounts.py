"""The amounts and times that a record holds, and which of its amounts can be compared."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from d2t_jax.checking import quantities
from d2t_jax.checking.arithmetic.figures import Figure, in_units, read_figures
from d2t_jax.checking.arithmetic.times import Moment, Time, cell_moments, only, read_moments
from d2t_jax.data.records import Fact
from d2t_jax.data.series import Series
from d2t_jax.language import units
from d2t_jax.language.comparison import RANKS
from d2t_jax.language.stems import stem
from d2t_jax.language.units import Unit
from d2t_jax.language.words import GRAMMAR, fold, spell_words, word_set
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.tokens import tokenize

Name = tuple[str, ...]
"""The stems of a predicate's words."""

_WORD = re.compile(r"[^\W\d_]+|\d+")
_SCORE = re.compile(r"(\d{1,3}) ?[-–:] ?(\d{1,3})")
_DURATION = re.compile(r"(\d\d?):(\d\d):(\d\d)")
_LAP_TIME = re.compile(r"([1-9]\d?):(\d\d(?:\.\d+)?)")
_IN_DEGREES = re.compile(
    r"\b(?:temp|high|low|min|max|feels)\w*[ .\w]* \(?([cf])\)?$", re.IGNORECASE
)
_BARE = re.compile(r"-?[\d.,]+")
_SCALED_MONEY = re.compile(rf" ?\((?:in )?([{units.SIGNS}]|[A-Z]{{3}}) ?([kmKMB]|bn|mn)\)$")
_IRREGULAR = {"won": "win", "lost": "loss", "drew": "draw", "drawn": "draw", "temp": "temperature"}
_HOME_AND_AWAY = "home", "away"
_PARTIES = {"team", "club", "side", "player", "name"}
_LONGEST_REST = 16
"""A cell is one amount if no more characters follow its figure, as in "4 bedrooms"."""


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class Amount:
    """A number of the data. Those of one name differ only in their owner or their time."""

    fact: Fact
    figure: Figure
    name: Name = ()
    """Empty for a number inside a longer cell or a predicate."""
    owner: str = ""
    """Its subject, or a side of a match, such as "home"."""
    time: Time | None = None
    stage: int | None = None
    """0 for a `previous price`, and 1 for the `price` or `new price` beside it."""

    @property
    def order(self) -> tuple[int, ...]:
        """Its place in time. Empty if it has none."""
        return self.time.order if self.time else () if self.stage is None else (self.stage,)

    @property
    def value(self) -> float:
        return self.figure.value

    @property
    def units(self) -> frozenset[Unit]:
        return self.figure.units

    @property
    def is_year(self) -> bool:
        return not self.units and self.figure.digits == (0, 4) and 1000 < self.value < 2200

    @property
    def is_rank(self) -> bool:
        return self.figure.form == "ordinal" or not _RANKS.isdisjoint(self.name)

    def beside(self, other: "Amount") -> float | None:
        """Its value in the unit of `other`. None if there is no such value."""
        return next(iter(in_units(self.value, self.units, other.units)), None)


class Dated(NamedTuple):
    fact: Fact
    time: Time
    is_whole: bool
    """Whether the time is all that its cell has."""


def stems_of(words: Iterable[str]) -> Name:
    content = (word for word in map(fold, words) if word not in GRAMMAR or word == "a")
    return tuple(stem(_IRREGULAR.get(word, word)) for word in content)


_RANKS = set(stems_of(RANKS))
_EARLIER = set(stems_of(word_set("previous prev prior old former last original initial")))
_LATER = set(stems_of(word_set("current new final")))
_PERIODS = set(stems_of(word_set("year quarter month week season")))


class Data:
    """What arithmetic can use of a record."""

    def __init__(self, facts: Sequence[Fact], series: Sequence[Series]) -> None:
        self.facts = facts
        self.amounts: list[Amount] = []
        self.times: list[Dated] = []
        self.names: dict[str, set[str]] = {fact.subject: {fact.subject} for fact in facts}
        """What a text may call each owner."""
        self._covered: dict[tuple[Time, ...], list[Dated]] = {}
        self._dated: dict[tuple[Time, ...], set[Amount]] = {}
        summaries = {predicate for each in series for predicate in each.summary}
        own = [fact for fact in facts if fact.predicate not in summaries]
        self.stems = {word for fact in own for word in _name(fact.predicate)[0]}
        """Those of all predicates."""
        for fact in own:
            self._add_fact(fact)
        for subject in dict.fromkeys(fact.subject for fact in facts):
            self._add_inner(Fact(subject, "", ""), spelled(subject))
        self._find_sides()
        self._find_turns()
        self._find_stages()
        for each in series:
            self._add_series(each)

    def times_within(self, moment: Moment) -> list[Dated]:
        if moment.readings not in self._covered:
            self._covered[moment.readings] = [x for x in self.times if moment.covers(x.time)]
        return self._covered[moment.readings]

    def amounts_within(self, moment: Moment) -> set[Amount]:
        if moment.readings not in self._dated:
            self._dated[moment.readings] = {x for x in self.amounts if moment.covers(x.time)}
        return self._dated[moment.readings]

    @functools.cached_property
    def lists(self) -> list[tuple[Name, list[Fact]]]:
        """The facts of each subject and predicate."""
        found = collections.defaultdict(list)
        for fact in self.facts:
            found[fact.subject, fact.predicate].append(fact)
        return [(_name(predicate)[0], facts) for (_, predicate), facts in found.items()]

    @functools.cached_property
    def groups(self) -> dict[Name, list[Amount]]:
        """The amounts of each name, in the order of time."""
        found = collections.defaultdict(list)
        for amount in sorted(self.amounts, key=lambda x: x.order):
            if amount.name:
                found[amount.name].append(amount)
        return dict(found)

    @functools.cached_property
    def singles(self) -> list[Amount]:
        """The amounts that no other shares a name with, but for a previous one."""
        return [x[-1] for x in self.groups.values() if len(x) == 1 or (len(x) == 2 and x[1].stage)]

    @functools.cached_property
    def series(self) -> list[list[Amount]]:
        """The amounts of one name and owner at several dates."""
        found = collections.defaultdict(list)
        for amount in itertools.chain(*self.groups.values()):
            if amount.order and not (amount.time and amount.time.turns):
                found[amount.name, amount.owner].append(amount)
        return [points for points in found.values() if len(points) > 1]

    @functools.cached_property
    def contests(self) -> list[list[Amount]]:
        """The amounts of one name and time that several owners have."""
        found = collections.defaultdict(list)
        for amount in itertools.chain(*self.groups.values()):
            found[amount.name, amount.time, amount.stage].append(amount)
        return [x for x in found.values() if len({amount.owner for amount in x}) > 1]

    @functools.cached_property
    def turns(self) -> list[Amount]:
        return [amount for amount in self.amounts if amount.time and amount.time.turns]

    @functools.cached_property
    def units(self) -> frozenset[Unit]:
        return frozenset().union(*(amount.units for amount in self.amounts))

    @functools.cached_property
    def owner_of_word(self) -> dict[str, str]:
        """The words that are in the names of one owner alone."""
        found = collections.defaultdict(set)
        for owner in {amount.owner for contest in self.contests for amount in contest}:
            for word in _WORD.findall(" ".join(map(spelled, self.names.get(owner, ())))):
                found[fold(word)].add(owner)
        return {word: min(x) for word, x in found.items() if len(x) == 1 and word not in GRAMMAR}

    def _add_fact(self, fact: Fact) -> None:
        name, time = _name(fact.predicate)
        time = time or _time_of(fact.subject)
        if figure := _figure_of(fact):
            owner = "" if _time_of(fact.subject) else fact.subject
            self.amounts.append(Amount(fact, figure, name or ("",), owner, time))
        self._add_inner(fact, spelled(fact.object), has_figures=not figure)
        self._add_inner(fact._replace(object=""), spell_words(fact.predicate))

    def _add_inner(self, fact: Fact, text: str, has_figures: bool = True) -> None:
        if not any(map(str.isdigit, text)) and not _figures(text):
            return
        moments = cell_moments(text)
        for moment in moments:
            is_whole = bool(fact.object) and moment.span == (0, len(text))
            self.times += [Dated(fact, time, is_whole) for time in moment.readings]
        # The 20 of a date excuses no "20 awards".
        days = [x.span for x in moments if x.readings[0].date or x.readings[0].minutes]
        if found := _LAP_TIME.fullmatch(text):
            for unit in ("s", "min"):  # 3:16 is minutes and seconds, or hours and minutes.
                value = 60 * int(found[1]) + float(found[2])
                self.amounts.append(
                    Amount(fact, Figure(value, (0, 0), (0, 0), units=units.named(unit)))
                )
        for figure in _figures(text) if has_figures else ():
            if not any(start <= figure.digits[0] < end for start, end in days):
                self.amounts.append(Amount(fact, figure))

    def _add_series(self, series: Series) -> None:
        subject, name = self.facts[0].subject, _name(series.name)[0] or ("",)
        given = [units.named(x.object) for x in self.facts if x.predicate.lower() == "unit"]
        first = _figure_of(Fact(subject, series.name, series.points[0].value))
        named = (first.units if first else None) or next(iter(given), frozenset())
        size = _figure_of(Fact(subject, series.name, "1"))
        for point in series.points:
            predicate = f"{series.name} in {point.at}" if point.at else series.name
            fact, time = Fact(subject, predicate, point.value), _time_of(point.at)
            value = float(point.number) * (size.value if size else 1)
            owner = subject if series.is_timed or time else point.at
            self.names.setdefault(owner, {owner})
            self.amounts.append(
                Amount(fact, Figure(value, (0, 0), (0, 0), units=named), name, owner, time)
            )
            if time:
                self.times.append(Dated(fact, time, is_whole=False))
            else:
                self._add_inner(fact._replace(object=""), point.at)

    def _find_sides(self) -> None:
        """Gives `home goals` to the `home team`, so that it can be compared with `away goals`."""
        if len(self.names) != 1:
            return
        opponents = {
            x.object for x in self.facts if set(_name(x.predicate)[0]) - _PARTIES == {"oppon"}
        }
        if opponents:  # A team's own record has `goals for` and `goals against`.
            sides = {"oppon": "oppon", "against": "oppon", "conced": "oppon"}
            self.names["oppon"] = opponents
        else:
            self.names = _sides(self.facts, self.amounts) or self.names
            sides = {side: side for side in self.names if len(self.names) == 2}
        for place, amount in enumerate(self.amounts):
            if len(own := [word for word in amount.name if word in sides]) == 1:
                name = tuple(word for word in amount.name if word not in sides) or ("",)
                self.amounts[place] = dataclasses.replace(amount, name=name, owner=sides[own[0]])
        for fact in self.facts if "home" in sides else ():
            if found := _SCORE.fullmatch(fact.object):
                for side, number in zip(sides, found.groups(), strict=True):
                    self.amounts.append(Amount(fact, _figures(number)[0], ("score",), side))

    def _find_turns(self) -> None:
        """Takes the numbers of `period1` and `period2` for times."""

        def unnumbered(amount: Amount) -> Name:
            return amount.name[:-1] if amount.name[1:] and amount.name[-1].isdecimal() else ()

        counts = collections.Counter(map(unnumbered, self.amounts))
        for place, amount in enumerate(self.amounts):
            if (name := unnumbered(amount)) and counts[name] > 1 and not amount.time:
                time = Time(turns=only(int(amount.name[-1])))
                self.amounts[place] = dataclasses.replace(amount, name=name, time=time)

    def _find_stages(self) -> None:
        """Takes `previous price` and `price` for one amount at two times."""

        def bare(amount: Amount) -> Name:
            is_marked = not (_EARLIER | _LATER).isdisjoint(amount.name)
            marks = _EARLIER | _LATER | _PERIODS if is_marked else set()
            return tuple(word for word in amount.name if word not in marks) or ("",)

        twins = collections.defaultdict(list)
        for place, amount in enumerate(self.amounts):
            if amount.name and not amount.time:
                twins[bare(amount), amount.owner].append(place)
        for (name, _), places in twins.items():
            stages = [int(_EARLIER.isdisjoint(self.amounts[place].name)) for place in places]
            for place, stage in (
                zip(places, stages, strict=True) if sorted(stages) == [0, 1] else ()
            ):
                self.amounts[place] = dataclasses.replace(
                    self.amounts[place], name=name, stage=stage
                )


def _sides(facts: Sequence[Fact], amounts: Sequence[Amount]) -> dict[str, set[str]]:
    """The two words that tell a record's opponents apart, each with its opponent's names."""
    named = {_name(x.predicate)[0]: x.object for x in facts if x.object[:1].isupper()}
    roles = [set(name) - _PARTIES for name in named]
    pairs = itertools.chain([_HOME_AND_AWAY], _twins(amount.name for amount in amounts))
    for pair in pairs:
        is_numbered = len(pair[0]) == 1 and pair in _twins(named)  # "party a", "fighter 1"
        has_sides = pair == _HOME_AND_AWAY and all(any(x in y.name for y in amounts) for x in pair)
        if has_sides or is_numbered or {pair[0]} in roles or {pair[1]} in roles:
            names = {side: {x for name, x in named.items() if side in name} for side in pair}
            # The subject's column is no fact, and so its side has one column less.
            columns = {
                x: {tuple(y for y in name if y != x) for name in named if x in name} for x in pair
            }
            for side, other in (pair, pair[::-1]):
                if any(_PARTIES.issuperset(name) for name in columns[other] - columns[side]):
                    names[side].add(facts[0].subject)
            return {side: names[side] - names[other] for side, other in (pair, pair[::-1])}
    return {}


def _twins(names: Iterable[Name]) -> Iterator[tuple[str, str]]:
    """The words in which just two of the names differ: host and visitor, for their sets."""
    found: dict[tuple[Name, Name], dict[str, None]] = collections.defaultdict(dict)
    for name in names:
        for place, word in enumerate(name):
            found[name[:place], name[place + 1 :]][word] = None
    for (before, after), words in found.items():
        if len(words) == 2 and (before or after):
            first, second = words
            yield first, second


@functools.lru_cache(maxsize=1 << 12)
def _name(predicate: str) -> tuple[Name, Time | None]:
    """A predicate without its unit, and the time that it has, as "rainfall in 2023" does."""
    predicate = _SCALED_MONEY.sub("", predicate)
    words = " ".join(re.findall(r"Q\d|[^\W\d_]+|\d[\d:-]*", spell_words(predicate)))
    moments = read_moments(words.title())
    if len(moments) == 1:
        start, end = moments[0].span
        predicate = quantities.without_unit(f"{words[:start]} {words[end:]}".strip())
    elif words:
        predicate = quantities.without_unit(predicate)
    time = moments[0].readings[0] if len(moments) == 1 else None
    return stems_of(_WORD.findall(spell_words(predicate))), time


@functools.lru_cache(maxsize=1 << 14)
def _time_of(cell: str) -> Time | None:
    moments = cell_moments(cell)
    return moments[0].readings[0] if moments and moments[0].span[0] == 0 else None


@functools.lru_cache(maxsize=1 << 14)
def _figures(text: str) -> list[Figure]:
    return read_figures(text, tokenize(text))


def _figure_of(fact: Fact) -> Figure | None:
    """That of a whole cell, with the unit and the scale that its column's name gives it."""
    cell = spelled(quantities.scaled(fact).object)
    if found := _DURATION.fullmatch(cell):
        seconds = sum(
            int(part) * size for part, size in zip(found.groups(), (3600, 60, 1), strict=True)
        )
        return Figure(seconds, (0, 0), (0, 0), units=units.named("s"))
    if (scale := _SCALED_MONEY.search(fact.predicate)) and _BARE.fullmatch(cell):
        cell = f"{scale[1]}{cell}{scale[2]}"
    if (degrees := _IN_DEGREES.search(spell_words(fact.predicate))) and _BARE.fullmatch(cell):
        cell = f"{cell} °{degrees[1].upper()}"
    figure = _whole_figure(cell)
    return figure and dataclasses.replace(figure, units=figure.units or quantities.own_units(fact))


def _whole_figure(cell: str) -> Figure | None:
    """That of a cell such as "9.45", "about 200 EUR" or "1622.2 (kilograms)"."""
    figures = _figures(re.sub(r" ?\(([^\d()]+)\)$", lambda x: f" {spell_words(x[1])}", cell))
    if len(figures) != 1 or figures[0].form == "code" or cell[: figures[0].span[0]].strip("+"):
        return None
    is_date = any(not moment.is_year for moment in read_moments(cell))
    return None if is_date or len(cell) - figures[0].span[1] > _LONGEST_REST else figures[0]
