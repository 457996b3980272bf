"""What arithmetic can use of a record: its amounts and times, and which can be compared."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Sequence

from d2t_jax.checking.arithmetic import axes
from d2t_jax.checking.arithmetic.amounts import (
    Amount,
    Dated,
    Name,
    figure_of,
    figures_in,
    name_and_time,
    time_of,
)
from d2t_jax.checking.arithmetic.figures import Figure
from d2t_jax.checking.arithmetic.times import Moment, Time, cell_moments
from d2t_jax.data.records import Fact
from d2t_jax.data.series import Series
from d2t_jax.language import units
from d2t_jax.language.units import Unit
from d2t_jax.language.words import GRAMMAR, fold, spell_words
from d2t_jax.matching.renderings import spelled


class Data:
    def __init__(self, facts: Sequence[Fact], series: Sequence[Series]) -> None:
        self.facts = facts
        self.amounts: list[Amount] = []
        self.times: list[Dated] = []
        self.names: dict[str, set[str]] = {fact.subject: {fact.subject} for fact in facts}
        """What a text may call each owner."""
        self._covered: dict[tuple[Time, ...], list[Dated]] = {}
        self._dated: dict[tuple[Time, ...], set[Amount]] = {}
        given = (units.named(x.object) for x in facts if x.predicate.lower() == "unit")
        self._unit = next(given, frozenset())
        """That of a series, if a fact gives it."""
        summaries = {predicate for each in series for predicate in each.summary}
        own = [fact for fact in facts if fact.predicate not in summaries]
        self.stems = {word for fact in own for word in name_and_time(fact.predicate)[0]}
        """Those of all predicates."""
        for fact in own:
            self._add_fact(fact)
        for subject in dict.fromkeys(fact.subject for fact in facts):
            self._add_inner(Fact(subject, "", ""), spelled(subject))
        if len(self.names) == 1:
            self.amounts, self.names = axes.with_sides(facts, self.amounts)
        self.amounts = axes.with_stages(axes.with_turns(self.amounts))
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
        return [(name_and_time(predicate)[0], facts) for (_, predicate), facts in found.items()]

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
    def rivals(self) -> list[str]:
        """The owners that take part in a contest."""
        return sorted({amount.owner for contest in self.contests for amount in contest})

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
        for owner in self.rivals:
            names = " ".join(map(spelled, self.names.get(owner, ())))
            for word in re.findall(r"[^\W\d_]+|\d+", names):
                found[fold(word)].add(owner)
        return {word: min(x) for word, x in found.items() if len(x) == 1 and word not in GRAMMAR}

    def _add_fact(self, fact: Fact) -> None:
        name, time = name_and_time(fact.predicate)
        time = time or time_of(fact.subject)
        if figure := figure_of(fact):
            if time and not figure.units:
                figure = dataclasses.replace(figure, units=self._unit)
            owner = "" if time_of(fact.subject) else fact.subject
            self.amounts.append(Amount(fact, figure, name or ("",), owner, time))
        self._add_inner(fact, spelled(fact.object), has_figures=not figure)
        self._add_inner(fact._replace(object=""), spell_words(fact.predicate))

    def _add_inner(self, fact: Fact, text: str, has_figures: bool = True) -> None:
        if not any(map(str.isdigit, text)) and not figures_in(text):
            return
        moments = cell_moments(text)
        for moment in moments:
            is_whole = bool(fact.object) and moment.span == (0, len(text))
            self.times += [Dated(fact, time, is_whole) for time in moment.readings]
        # The 20 of a date excuses no "20 awards".
        days = [x.span for x in moments if x.readings[0].date or x.readings[0].minutes]
        for figure in figures_in(text) if has_figures else ():
            if not any(start <= figure.digits[0] < end for start, end in days):
                self.amounts.append(Amount(fact, figure))

    def _add_series(self, series: Series) -> None:
        subject, name = self.facts[0].subject, name_and_time(series.name)[0] or ("",)
        first = figure_of(Fact(subject, series.name, series.points[0].value))
        named = (first.units if first else None) or self._unit
        self.stems.update(name)
        self._add_inner(Fact(subject, series.name, ""), spell_words(series.name))
        size = figure_of(Fact(subject, series.name, "1"))
        for point in series.points:
            predicate = f"{series.name} in {point.at}" if point.at else series.name
            fact, time = Fact(subject, predicate, point.value), time_of(point.at)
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
