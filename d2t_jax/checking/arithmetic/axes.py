"""Finds the columns that hold one amount for two sides, for several periods, or at two stages."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

from d2t_jax.checking.arithmetic.amounts import (
    Amount,
    Name,
    figures_in,
    name_and_time,
    stems_of,
)
from d2t_jax.checking.arithmetic.times import Time, only
from d2t_jax.data.records import Fact
from d2t_jax.language.stems import stem
from d2t_jax.language.words import word_set

_HOME_AND_AWAY = "home", "away"
_OPPONENT = stem("opponent")
_OF_THE_OPPONENT = stems_of(["opponent", "against", "conceded"])
_PARTIES = word_set("team club side player name")
_SCORE = re.compile(r"(\d{1,3}) ?[-–:] ?(\d{1,3})")
_EARLIER = set(stems_of(word_set("previous prev prior old former last original initial opening")))
_LATER = set(stems_of(word_set("current new final closing")))
_PERIODS = set(stems_of(word_set("year quarter month week season")))


def with_sides(
    facts: Sequence[Fact], amounts: Sequence[Amount]
) -> tuple[list[Amount], dict[str, set[str]]]:
    """Gives `home goals` to the `home team`, and `goals against` to the `opponent`.

    The facts have one subject. Also returns the names of each owner.
    """
    subject = facts[0].subject
    named = {name_and_time(x.predicate)[0]: x.object for x in facts if x.object[:1].isupper()}
    names = {subject: {subject}}
    owners: dict[str, str] = {}
    if opponents := {x for name, x in named.items() if set(name) - _PARTIES == {_OPPONENT}}:
        names[_OPPONENT], owners = opponents, dict.fromkeys(_OF_THE_OPPONENT, _OPPONENT)
    elif _has_home_and_away(named, amounts):
        sides = itertools.permutations(_HOME_AND_AWAY)
        names = {side: _names_of(side, other, named, subject) for side, other in sides}
        owners = {side: side for side in _HOME_AND_AWAY}

    def owned(amount: Amount) -> Amount:
        if len(marks := [word for word in amount.name if word in owners]) != 1:
            return amount
        name = tuple(word for word in amount.name if word not in owners) or ("",)
        return dataclasses.replace(amount, name=name, owner=owners[marks[0]])

    found = list(map(owned, amounts))
    for fact in facts if tuple(owners) == _HOME_AND_AWAY else ():
        if score := _SCORE.fullmatch(fact.object):
            parts = zip(_HOME_AND_AWAY, score.groups(), strict=True)
            found += [Amount(fact, figures_in(x)[0], ("score",), side) for side, x in parts]
    return found, names


def _has_home_and_away(named: Iterable[Name], amounts: Sequence[Amount]) -> bool:
    """Whether both sides have amounts, or a column such as `away team` names one of them."""
    roles = [set(name) - _PARTIES for name in named]
    have_amounts = all(any(side in x.name for x in amounts) for side in _HOME_AND_AWAY)
    return have_amounts or any({side} in roles for side in _HOME_AND_AWAY)


def _names_of(side: str, other: str, named: Mapping[Name, str], subject: str) -> set[str]:
    """The subject's column is no fact, and so the subject is the side that lacks such a column."""

    def columns_of(mark: str) -> dict[frozenset[str], str]:
        return {frozenset(name) - {mark}: value for name, value in named.items() if mark in name}

    own, others = columns_of(side), columns_of(other)
    names = set(own.values())
    if any(column <= _PARTIES for column in others.keys() - own.keys()):
        names.add(subject)
    return names - set(others.values())


def with_turns(amounts: Sequence[Amount]) -> list[Amount]:
    """Takes the numbers of `period1` and `period2` for times."""

    def unnumbered(amount: Amount) -> Name:
        is_numbered = len(amount.name) > 1 and re.fullmatch(r"\d\d?", amount.name[-1])
        return amount.name[:-1] if is_numbered and not (amount.time or amount.is_rank) else ()

    counts = collections.Counter(map(unnumbered, amounts))
    return [
        dataclasses.replace(x, name=name, time=Time(turns=only(int(x.name[-1]))))
        if (name := unnumbered(x)) and counts[name] > 1
        else x
        for x in amounts
    ]


def with_stages(amounts: Sequence[Amount]) -> list[Amount]:
    """Takes `previous price` and `price` for one amount at two times."""
    twins = collections.defaultdict(list)
    for amount in amounts:
        is_marked = not (_EARLIER | _LATER).isdisjoint(amount.name)
        marks = _EARLIER | _LATER | _PERIODS if is_marked else set()
        if amount.name and not (amount.time or amount.is_year):
            name = tuple(word for word in amount.name if word not in marks) or ("",)
            twins[name, amount.owner].append(amount)
    staged: dict[Amount, Amount] = {}
    for (name, _), found in twins.items():
        stages = {x: int(_EARLIER.isdisjoint(x.name)) for x in found}
        if sorted(stages.values()) == [0, 1]:
            staged |= {x: dataclasses.replace(x, name=name, stage=y) for x, y in stages.items()}
    return [staged.get(amount, amount) for amount in amounts]
