"""Judges the dates and times of a sentence against those of its record."""

from collections.abc import Iterator, Sequence

from d2t_jax.checking.arithmetic.amounts import Dated
from d2t_jax.checking.arithmetic.figures import Figure
from d2t_jax.checking.arithmetic.sentences import Finding, Proof, Sentence, Statement
from d2t_jax.checking.arithmetic.times import Moment, Time
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.records import Span


def judge_date(sentence: Sentence, moment: Moment) -> Iterator[Finding]:
    """A date may be less exact than the data's: "March 1987" states 1987-03-14."""
    (start, end), time = moment.span, moment.readings[0]
    if time.turns or all(word.value for word in sentence.words if start <= word.start < end):
        return
    found = sentence.data.times_within(moment)
    if time.minutes and not found and not sentence.precedes(end, r" ?\(?(?:UTC|GMT|Z)\b"):
        found = [dated for dated in sentence.data.times if _is_in_some_zone(time, dated)]
    if found:
        lacking = [x for x in found if x.is_whole and x.fact.object in sentence.alignment.lacking]
        if lacking and (time.years or time.days or not lacking[0].time.years):
            yield Statement(moment.span, lacking[0].fact)
        yield _proof(moment.span, lacking or found)
    elif not moment.is_year and (time.minutes or time.years or time.days):
        yield Fault("number", sentence.text[start:end])


def part_of_date(sentence: Sentence, figure: Figure) -> Proof | None:
    """That of a year, or of a day without its month: "on the 6th", and the 8 of "January 3-8"."""
    times, (start, end) = sentence.data.times, figure.span
    is_day = figure.form == "ordinal" or any(x.readings[0].days for x in sentence.moments)
    is_listed = sentence.follows(start, r"\b(?:and|to|the|from) |[-–]")
    is_listed = is_listed or sentence.precedes(end, r"[-–]| (?:and|to)\b")
    if figure not in sentence.amounts:
        found = [dated for dated in times if figure.value in dated.time.years]
    elif is_day and is_listed and not figure.units:
        found = [dated for dated in times if figure.value in dated.time.days]
    else:
        return None
    return _proof(figure.span, found) if found else None


def _proof(span: Span, found: Sequence[Dated]) -> Proof:
    return Proof(span, tuple(dated.fact for dated in found[:1] if dated.fact.object))


def _is_in_some_zone(written: Time, dated: Dated) -> bool:
    """A Unix timestamp is any hour somewhere, and the data does not say where."""
    if not (dated.fact.object.isdecimal() and dated.time.minutes):
        return False
    is_same_day = written._replace(minutes=range(0)).covers(dated.time)
    return is_same_day and (written.minutes[0] - dated.time.minutes[0]) % 60 == 0
