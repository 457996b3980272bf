"""Takes each figure, date and comparison of a text, and proves it true or false if it can."""

import dataclasses
import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.checking import quantities
from d2t_jax.checking.arithmetic import claims, derived, results
from d2t_jax.checking.arithmetic.amounts import Amount, Data, Dated, stems_of
from d2t_jax.checking.arithmetic.figures import Figure
from d2t_jax.checking.arithmetic.sentences import Proof, Sentence, proof, read_sentences, within
from d2t_jax.checking.arithmetic.sources import is_exact, is_true_of, placed, sources
from d2t_jax.checking.arithmetic.times import Moment, Time
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.records import Fact, Span
from d2t_jax.data.series import Series
from d2t_jax.language.words import spell_words
from d2t_jax.matching.alignment import Alignment, Word

_SCALES_OF_RATINGS = (5, 10, 100)
_DONT_CARE = re.compile(r"dont_?care", re.IGNORECASE)
_INDIFFERENT = re.compile(
    r"\b(?:any|whatever|whichever|regardless|no (?:matter|preference)"
    r"|do(?:es)?(?: not|n['’]t) (?:matter|mind|care))\b",
    re.IGNORECASE,
)


class Reckoning(NamedTuple):
    """What arithmetic has found in a text."""

    alignment: Alignment
    """In this one, a rounded or converted number states its value, and none is invented."""
    faults: tuple[Fault, ...]
    proofs: tuple[Proof, ...]

    def is_settled(self, word: Word) -> bool:
        return any(start <= word.start < end for (start, end), _ in self.proofs)


class _Statement(NamedTuple):
    """Words that state a fact's whole value."""

    span: Span
    fact: Fact


_Finding = Proof | Fault | _Statement


def reckon(alignment: Alignment, series: Sequence[Series] = ()) -> Reckoning:
    """`series` are the record's. A text may state any of their points, and need state none."""
    data = _data(alignment.facts, tuple(series))
    found = [x for sentence in read_sentences(alignment, data) for x in _findings(sentence)]
    proofs = tuple(x for x in found if isinstance(x, Proof))
    revised = _revised(alignment, [x for x in found if isinstance(x, _Statement)])
    faults = tuple(dict.fromkeys(x for x in found if isinstance(x, Fault)))
    return Reckoning(_without_summaries(revised, series), faults, proofs)


_data = functools.lru_cache(maxsize=4)(Data)


def _findings(sentence: Sentence) -> Iterator[_Finding]:
    scores = [x for x in results.scores(sentence) if not _is_copied(sentence, x[0].span)]
    for score in scores:
        yield from results.judge_score(sentence, score)
    figures = [x for x in sentence.figures if not any(x in pair for pair in scores)]
    figures = [x for x in figures if not _is_copied(sentence, x.digits, x.span)]
    candidates = {figure: sources(sentence, figure) for figure in figures}
    for figure in sentence.amounts:
        if figure in candidates and not derived.is_margin(sentence, figure):
            sentence.sources[figure] = placed(sentence, figure, candidates[figure])
    for figure, found in candidates.items():
        yield from _figure(sentence, figure, found)
    for moment in sentence.moments:
        yield from _date(sentence, moment)
    yield from claims.claims(sentence)
    yield from results.results(sentence)
    yield from _indifference(sentence)


def _is_copied(sentence: Sentence, digits: Span, whole: Span | None = None) -> bool:
    """Whether a number is part of a longer value that the text states, as in "Apollo 12"."""
    start, end = whole or digits
    values = (x.value for x in sentence.words if x.value and x.start <= digits[0] < x.end)
    return any(first < start or last > end for first, last in values)


def _figure(sentence: Sentence, figure: Figure, found: list[Amount]) -> Iterator[_Finding]:
    text, is_amount = sentence.text, figure in sentence.amounts
    is_margin = is_amount and derived.is_margin(sentence, figure)
    if compared := derived.compared(sentence, figure) if is_margin else []:
        if right := derived.margin(sentence, figure, compared):
            yield right
            return
        # The 3 of a 3-1 is not what it was won by.
        names = {amount.name for pair in compared for amount in pair}
        if sentence.follows(figure.span[0], r"\bby ") or figure.form == "multiple":
            found = [x for x in found if x.name and x.name not in names]
    own = placed(sentence, figure, found) if is_amount else found
    if own:
        unstated = [x for x in own if x.name and x.fact.object in sentence.alignment.lacking]
        best = own[0] if is_exact(figure, own[0]) else (unstated or own)[0]
        if best.name:
            yield _Statement(figure.span, best.fact)
        if figure.bound not in ("least", "most") or not is_exact(figure, best):
            yield proof(figure.span, [best])
    elif right := derived.worked_out(sentence, figure) or _part_of_date(sentence, figure):
        yield right
    elif found:
        clause = sentence.alignment.quote(sentence.clause_at(figure.digits[0]))
        yield Fault("relation", clause, found[0].fact)
    elif math.isnan(figure.value):  # Such as version 4.4.2, which the matcher has judged.
        words = text[slice(*figure.span)]
        yield from [Fault("number", words)] * (words in sentence.alignment.invented_numbers)
    elif not _is_scale(sentence, figure):
        yield _wrong(sentence, figure, text[slice(*figure.span)])


def _wrong(sentence: Sentence, figure: Figure, words: str) -> Fault:
    """The fault of a figure that is true of nothing. It is of the unit if the digits are right."""
    hedged = dataclasses.replace(figure, bound="about")
    for amount in () if derived.is_margin(sentence, figure) else sentence.data.amounts:
        written = re.sub(r"[^\d.]", "", sentence.text[slice(*figure.digits)])
        is_scaled = quantities.scaled(amount.fact) != amount.fact and written == amount.fact.object
        is_same = is_exact(figure, amount) and (amount.name or amount.units or figure.bound)
        is_near = figure.bound and amount.name and is_true_of(hedged, amount)
        if amount.fact.object and (is_same or is_scaled or is_near):
            return Fault("unit", words, amount.fact)
    return Fault("number", words)


def _is_scale(sentence: Sentence, figure: Figure) -> bool:
    """The data seldom says what a rating is out of, and so code cannot tell."""
    before = within(sentence.amounts, sentence.start, figure.span[0])[-1:]
    is_out_of = sentence.follows(figure.span[0], "out of (?:a possible )?|/")
    is_rating = (
        bool(before) and before[0].value <= figure.value and figure.value in _SCALES_OF_RATINGS
    )
    return is_out_of and is_rating


def _part_of_date(sentence: Sentence, figure: Figure) -> Proof | None:
    """That of a year, of "before 2000", and of the 8 of "January 3-8"."""
    times = sentence.data.times
    if any(moment.span == figure.digits for moment in sentence.moments):
        years = [x for x in times if x.time.years and x.fact.object]
        found = [x for x in times if figure.value in x.time.years]
        for word, sign in (("before|prior to", -1), ("after", 1)):
            if not found and sentence.follows(figure.span[0], rf"\b(?:{word}) "):
                is_true = all(sign * (x.time.years[0] - figure.value) > 0 for x in years)
                found = years if is_true else []
    elif figure.form == "band":  # "the late 90s"
        found = [x for x in times if x.time.years and figure.admits(x.time.years[0] % 100)]
    else:
        is_day = figure.form == "ordinal" or any(x.readings[0].days for x in sentence.moments)
        is_listed = sentence.follows(figure.span[0], r"(?:\b(?:and|to|the|from) |[-–])")
        is_listed = is_listed or sentence.precedes(figure.span[1], r"[-–]| (?:and|to)\b")
        found = [x for x in times if is_day and is_listed and figure.value in x.time.days]
    return Proof(figure.span, tuple(x.fact for x in found[:1] if x.fact.object)) if found else None


def _date(sentence: Sentence, moment: Moment) -> Iterator[_Finding]:
    (start, end), first = moment.span, moment.readings[0]
    words = [word for word in sentence.words if start <= word.start < end]
    found = [dated for dated in sentence.data.times if moment.covers(dated.time)]
    if first.minutes and not found and not sentence.precedes(end, r" ?\(?(?:UTC|GMT|Z)\b"):
        found = [x for x in sentence.data.times if _is_in_some_zone(first, x)]
    is_copied = all(word.value for word in words)
    if first.turns or is_copied or (moment.is_year and not found):
        return
    if found:
        whole = [x for x in found if x.is_whole and x.fact.object in sentence.alignment.lacking]
        yield from [_Statement(moment.span, whole[0].fact)] if whole and first.years else ()
        yield Proof(moment.span, tuple(x.fact for x in (whole or found)[:1] if x.fact.object))
    elif any(map(str.isdigit, written := sentence.text[start:end])) or _is_other_day(
        sentence, moment
    ):
        yield Fault("number", written)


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


def _indifference(sentence: Sentence) -> Iterator[_Finding]:
    """A dialogue act's `colour=dontcare` is stated by "in any colour", and not by its own word."""
    for fact in sentence.data.facts:
        if _DONT_CARE.fullmatch(fact.object):
            for found in _INDIFFERENT.finditer(sentence.text, sentence.start, sentence.end):
                clause = sentence.clause_at(found.start())
                cues = sentence.stems(clause[0].start, clause[-1].end)
                if cues.intersection(stems_of(spell_words(fact.predicate).split())):
                    yield from (_Statement(found.span(), fact), Proof(found.span(), (fact,)))


def _revised(alignment: Alignment, statements: Sequence[_Statement]) -> Alignment:
    """A statement takes its words from any value that the matcher gave a part of them."""
    stated, facts = (
        {name: list(spans) for name, spans in alignment.stated.items()},
        set(alignment.facts),
    )
    gained = set()
    for (start, end), fact in statements:
        name = alignment.name_of(fact)
        inside = {
            x: [y for y in spans if y[0] < end and start < y[1]] for x, spans in stated.items()
        }
        if fact not in facts or inside.get(name):
            continue
        for other, spans in inside.items():
            stated[other] = [span for span in stated[other] if span not in spans]
        stated[name] = sorted([*stated.get(name, ()), (start, end)])
        gained.add(name)
    lost = [name for name, spans in stated.items() if not spans]
    return dataclasses.replace(
        alignment,
        stated={name: spans for name, spans in stated.items() if spans},
        missing=[name for name in alignment.missing if name not in gained] + lost,
        lacking=[name for name in alignment.lacking if name not in gained] + lost,
        invented_numbers=[],
    )


def _without_summaries(alignment: Alignment, series: Sequence[Series]) -> Alignment:
    """What the reader has worked out of a series or a list is no omission."""
    summaries = {predicate for each in series for predicate in each.summary}
    optional = [
        x for x in alignment.facts if x.predicate in summaries or x.predicate.endswith(".count")
    ]
    needed = {alignment.name_of(fact) for fact in alignment.facts if fact not in optional}
    excused = {fact.object for fact in optional} - needed - alignment.subjects
    return dataclasses.replace(
        alignment, lacking=[x for x in alignment.lacking if x not in excused]
    )
