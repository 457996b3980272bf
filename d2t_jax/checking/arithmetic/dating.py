"""Judges the dates and times of a sentence against those of its record."""

from collections.abc import Iterator, Sequence

from d2t_jax.checking.arithmetic.amounts import Dated
from d2t_jax.checking.arithmetic.figures import Figure
from d2t_jax.checking.arithmetic.sentences import Finding, Proof, Sentence, Statement
from d2t_jax.checking.arithmetic.times import Moment, Time
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.records import Span

_AROUND = {
    "(?:just|shortly|a little) before": (-30, -1),
    "(?:just|shortly|soon|a little) after": (1, 30),
    "(?:about|around|roughly|approximately)": (-20, 20),
    "(?:before|by)": (-4 * 60, 0),
    "after": (0, 4 * 60),
}
"""The minutes that these words allow, from the time that follows them."""


def judge_date(sentence: Sentence, moment: Moment) -> Iterator[Finding]:
    """A date may be less exact than the data's: "March 1987" states 1987-03-14."""
    (start, end), time = moment.span, moment.readings[0]
    if time.turns or all(word.value for word in sentence.words if start <= word.start < end):
        return
    found = sentence.data.times_within(moment)
    if time.minutes and not found and not sentence.precedes(end, r" ?\(?(?:UTC|GMT|Z)\b"):
        found = [dated for dated in sentence.data.times if _is_in_some_zone(time, dated)]
    if time.minutes and not found:
        found = sentence.data.times_within(_hedged(sentence, moment))
    written = sentence.text[start:end]
    if found:
        lacking = [x for x in found if x.is_whole and x.fact.object in sentence.alignment.lacking]
        if lacking and (time.years or time.days or not lacking[0].time.years):
            yield Statement(moment.span, lacking[0].fact)
        yield _proof(moment.span, lacking or found)
    elif not moment.is_year and (time.minutes or time.years or time.days):
        yield Fault("number", written)
    elif not moment.is_year and _is_other_day(sentence, moment):
        yield Fault("claim", written)


def part_of_date(sentence: Sentence, figure: Figure) -> Proof | None:
    """That of a year, of "the late 90s", of "at nine", and of the 8 of "January 3-8"."""
    times, (start, end) = sentence.data.times, figure.span
    if figure not in sentence.amounts:
        found = [x for x in times if figure.value in x.time.years] or _beyond(sentence, figure)
    elif figure.form == "band":
        found = [x for x in times if x.time.years and figure.admits(x.time.years[0] % 100)]
    elif figure.units:
        found = []
    else:
        is_listed = sentence.follows(start, r"\b(?:and|to|the|from|at|until|till) |[-–]")
        is_listed = is_listed or sentence.precedes(end, r"[-–]| (?:and|to)\b")
        is_by_month = any(x.span[1] + 1 == start and x.readings[0].months for x in sentence.moments)
        is_day = figure.form == "ordinal" or any(x.readings[0].days for x in sentence.moments)
        if is_day and (is_listed or is_by_month):
            found = [x for x in times if figure.value in x.time.days]
        else:
            hours = (60 * figure.value, 60 * (figure.value + 12)) if is_listed else ()
            found = [
                x for x in times if not x.time.days and any(y in x.time.minutes for y in hours)
            ]
    return _proof(figure.span, found) if found else None


def _hedged(sentence: Sentence, clock: Moment) -> Moment:
    """The times that are "shortly before 7 am" or "around 6 pm"."""
    fitting = (x for words, x in _AROUND.items() if sentence.follows(clock.span[0], rf"\b{words} "))
    first, last = next(fitting, (0, 0))
    spans = ((x, range(x.minutes[0] + first, x.minutes[0] + last + 1)) for x in clock.readings)
    return clock._replace(readings=tuple(x._replace(minutes=minutes) for x, minutes in spans))


def _beyond(sentence: Sentence, year: Figure) -> list[Dated]:
    """The record's dates, if all are "before 2000" or all "after 1990"."""
    dated = [x for x in sentence.data.times if x.time.years and x.fact.object]
    for words, sign in (("before|prior to", -1), ("after", 1)):
        is_true = all(sign * (x.time.years[0] - year.value) > 0 for x in dated)
        if is_true and sentence.follows(year.span[0], rf"\b(?:{words}) "):
            return dated
    return []


def _proof(span: Span, found: Sequence[Dated]) -> Proof:
    return Proof(span, tuple(dated.fact for dated in found[:1] if dated.fact.object))


def _is_other_day(sentence: Sentence, moment: Moment) -> bool:
    """Whether "on Friday" or "in May" fits none of the data's dates, and no other cell either."""
    name, data = sentence.text[slice(*moment.span)][:3].lower(), sentence.data
    is_dated = any(moment.readings[0].is_like(dated.time) for dated in data.times)
    is_given = any(name in " ".join(fact).lower() for fact in data.facts)
    return is_dated and not is_given and sentence.follows(moment.span[0], r"\b(?:in|on) ")


def _is_in_some_zone(written: Time, dated: Dated) -> bool:
    """A Unix timestamp is any hour somewhere, and the data does not say where."""
    if not (dated.fact.object.isdecimal() and dated.time.minutes):
        return False
    is_same_day = written._replace(minutes=range(0)).covers(dated.time)
    return is_same_day and (written.minutes[0] - dated.time.minutes[0]) % 60 == 0
