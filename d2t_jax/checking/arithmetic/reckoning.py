"""Takes each figure, date and comparison of a text, and proves it true or false if it can."""

import dataclasses
import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.checking.arithmetic import dating, derived, margins, results
from d2t_jax.checking.arithmetic.amounts import Amount, stems_of
from d2t_jax.checking.arithmetic.changes import changes
from d2t_jax.checking.arithmetic.comparisons import comparisons
from d2t_jax.checking.arithmetic.data import Data
from d2t_jax.checking.arithmetic.figures import Figure
from d2t_jax.checking.arithmetic.sentences import (
    Finding,
    Proof,
    Sentence,
    Statement,
    proof,
    read_sentences,
    within,
)
from d2t_jax.checking.arithmetic.settling import settled_words
from d2t_jax.checking.arithmetic.sources import is_exact, is_true_of, placed, sources
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.series import Series
from d2t_jax.language.negation import DENIALS
from d2t_jax.language.units import Unit
from d2t_jax.language.words import spell_words
from d2t_jax.matching.alignment import Alignment

_SCALES_OF_RATINGS = (5, 10, 100)
_LONGEST_CODE = 20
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


def reckon(alignment: Alignment, series: Sequence[Series] = ()) -> Reckoning:
    """`series` are the record's. A text may state any of their points, and need state none."""
    found: list[Finding] = []
    settled: set[int] = set()
    for sentence in read_sentences(alignment, _data(alignment.facts, tuple(series))):
        own = list(_findings(sentence))
        words = settled_words(sentence, [x for x in own if isinstance(x, Proof)])
        settled.update(word.place for word in words)
        found += own
    proofs = tuple(x for x in found if isinstance(x, Proof))
    revised = _revised(alignment, [x for x in found if isinstance(x, Statement)])
    faults = tuple(dict.fromkeys(x for x in found if isinstance(x, Fault)))
    revised = dataclasses.replace(_without_summaries(revised, series), settled=frozenset(settled))
    return Reckoning(revised, faults, proofs)


_data = functools.lru_cache(maxsize=4)(Data)


def _findings(sentence: Sentence) -> Iterator[Finding]:
    scores = [x for x in results.scores(sentence) if not _is_copied(sentence, x[0])]
    figures = [x for x in sentence.figures if not any(x in score for score in scores)]
    candidates = {x: sources(sentence, x) for x in figures if not _is_copied(sentence, x)}
    for figure, found in candidates.items():
        if figure in sentence.amounts and not margins.may_be_margin(sentence, figure):
            sentence.sources[figure] = placed(sentence, figure, found)
    for figure, found in candidates.items():
        yield from _judge_figure(sentence, figure, found)
    for score in scores:
        yield from results.judge_score(sentence, score)
        yield from results.leaders(sentence, score)
    for moment in sentence.moments:
        yield from dating.judge_date(sentence, moment)
    for judge in (changes, comparisons, results.results, _indifference):
        yield from judge(sentence)


def _is_copied(sentence: Sentence, figure: Figure) -> bool:
    """Whether a number is part of a longer value that the text states, as in "Apollo 12"."""
    values = (x.value for x in sentence.words if x.value and x.start <= figure.digits[0] < x.end)
    return any(start < figure.span[0] or end > figure.span[1] for start, end in values)


def _judge_figure(sentence: Sentence, figure: Figure, found: list[Amount]) -> Iterator[Finding]:
    if margins.may_be_margin(sentence, figure):
        compared = margins.compared(sentence, figure)
        if pair := margins.right_pair(sentence, figure, compared):
            sentence.margins[sentence.clause_span(figure.digits[0])] = pair[0].name
            yield proof(figure.span, pair)
            return
        if compared and margins.must_be_margin(sentence, figure):  # A 3-1 is not won by 3.
            names = {amount.name for pair in compared for amount in pair}
            found = [x for x in found if x.name and x.name not in names]
    if figure.form == "code" and found:  # The 4 of IPX4 is no proof of a cell with another 4.
        word = re.split(r"[^\w-]", sentence.text[: figure.span[1]][-_LONGEST_CODE:])[-1].lower()
        yield from [proof(figure.span, [x]) for x in found if word in x.fact.object.lower()][:1]
    elif own := placed(sentence, figure, found) if figure in sentence.amounts else found:
        lacking = [x for x in own if x.name and x.fact.object in sentence.alignment.lacking]
        best = own[0] if is_exact(figure, own[0]) else (lacking or own)[0]
        if best.name:
            yield Statement(figure.span, best.fact)
        yield proof(figure.span, [best])
    elif worked_out := derived.prove(sentence, figure) or dating.part_of_date(sentence, figure):
        yield worked_out
    elif found:
        yield sentence.fault(figure.digits[0], found[0])
    elif _is_scale(sentence, figure):
        yield Proof(figure.span, ())
    elif not _is_undecided(sentence, figure):
        yield _wrong(sentence, figure)


def _is_undecided(sentence: Sentence, figure: Figure) -> bool:
    """Whether code cannot call a figure false, though it is true of no amount."""
    (start, end), data = figure.span, sentence.data
    written = sentence.text[start:end]
    if math.isnan(figure.value):  # Such as version 4.4.2, which the matcher has judged.
        return written not in sentence.alignment.invented_numbers
    if figure.form == "code":  # "It has no 3G."
        return any(word.key in DENIALS for word in sentence.words if word.start < start)
    if written.lower() == "one" or (figure.form == "ordinal" and written.isalpha()):
        # It is often no number: "all-in-one", "third-party".
        clause = sentence.clause_at(start)
        is_compound = "-" in (sentence.text[start - 1 : start], sentence.text[end : end + 1])
        is_idle = is_compound or (figure.value == 1 and clause[-1].end == end)
        return is_idle and sentence.stems(end, end + 2).isdisjoint(data.stems)
    if figure.units and re.match(r"an? ", written, re.IGNORECASE):
        return not sentence.stems(start, end).isdisjoint(data.stems)  # That of `price per kilo`.
    if data.series and _are_durations(figure.units) and not _are_durations(data.units):
        return sentence.follows(start, r"\b(?:for|next|past|last|first|every) ")  # A part of it.
    return False


def _is_scale(sentence: Sentence, figure: Figure) -> bool:
    """The data seldom says what a rating is out of, and any usual scale that holds it will do."""
    start = figure.span[0]
    ratings = within(sentence.amounts, 0, start)[-1:]
    is_usual = figure.value in _SCALES_OF_RATINGS and sentence.follows(start, "out of |/")
    return is_usual and any(rating.value <= figure.value for rating in ratings)


def _are_durations(named: frozenset[Unit]) -> bool:
    return any(unit.measure == "duration" for unit in named)


def _wrong(sentence: Sentence, figure: Figure) -> Fault:
    """The fault of a figure that is true of nothing. It is of the unit if the digits are right."""
    words, hedged = sentence.text[slice(*figure.span)], dataclasses.replace(figure, bound="about")
    digits = re.sub(r"[^\d.]", "", sentence.text[slice(*figure.digits)])
    for amount in () if margins.may_be_margin(sentence, figure) else sentence.data.amounts:
        is_same = is_exact(figure, amount) or digits == amount.fact.object
        is_near = figure.bound and is_true_of(hedged, amount)
        if amount.fact.object and (amount.name or amount.units) and (is_same or is_near):
            return Fault("unit", words, amount.fact)
    return Fault("number", words)


def _indifference(sentence: Sentence) -> Iterator[Finding]:
    """A dialogue act's `colour=dontcare` is stated by "in any colour", and not by its own word."""
    for fact in sentence.data.facts:
        if _DONT_CARE.fullmatch(fact.object):
            for found in _INDIFFERENT.finditer(sentence.text, sentence.start, sentence.end):
                cues = sentence.cues_at(found.start())
                if cues.intersection(stems_of(spell_words(fact.predicate).split())):
                    yield from (Statement(found.span(), fact), Proof(found.span(), (fact,)))


def _revised(alignment: Alignment, statements: Sequence[Statement]) -> Alignment:
    """A statement takes its words from any value that the matcher gave a part of them."""
    stated, facts, gained = dict(alignment.stated), set(alignment.facts), set()
    mentions = alignment.spans
    for (start, end), fact in statements:
        name = alignment.name_of(fact)
        overlapping = {span for span in mentions if span[0] < end and start < span[1]}
        if fact not in facts or overlapping.intersection(stated.get(name, ())):
            continue
        for other, spans in stated.items() if overlapping else ():
            stated[other] = [span for span in spans if span not in overlapping]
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
