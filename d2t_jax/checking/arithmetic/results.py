"""Judges the scores of a match, and who is said to have won it."""

import itertools
import re
from collections.abc import Iterator, Sequence

from d2t_jax.checking.arithmetic.amounts import Amount, stems_of
from d2t_jax.checking.arithmetic.figures import Figure
from d2t_jax.checking.arithmetic.pairs import judged, sign_of
from d2t_jax.checking.arithmetic.sentences import Finding, Named, Sentence, proof, within
from d2t_jax.checking.verdicts import Fault
from d2t_jax.language.comparison import RESULTS, SCORES
from d2t_jax.language.words import RELATIVES, word_set
from d2t_jax.matching.alignment import Word

Score = tuple[Figure, Figure]

_SCORES = set(stems_of(SCORES))
_DASHES = word_set("- – :")
_VERB_OF_THE_LEADER = re.compile(r" (?:\w+ly )?(?!hosted|trailed|played)[a-z]{4,} (?:the )?")
_NOUNS = word_set("win victory winner loss defeat draw tie")


def scores(sentence: Sentence) -> Iterator[Score]:
    """The two figures of each "3-1", if the data has scores."""
    if not any(_SCORES.intersection(contest[0].name) for contest in sentence.data.contests):
        return
    for one, other in itertools.pairwise(sentence.amounts):
        is_plain = all(x.form == "number" and not x.units for x in (one, other))
        if is_plain and sentence.text[one.digits[1] : other.digits[0]].strip() in _DASHES:
            yield one, other


def judge_score(sentence: Sentence, score: Score) -> Iterator[Finding]:
    """A score is that of the match, that of a period, or the sum of the periods up to one."""
    start, end = span = score[0].span[0], score[1].span[1]
    written = sorted(figure.value for figure in score)
    matches = _matches(sentence)
    periods = [x for x in matches if x[0].time and x[0].time.turns]
    so_far = [periods[: count + 1] for count in range(len(periods))]
    clause = sentence.clause_at(start)
    turns = [x for x in sentence.moments if x.readings[0].turns]
    is_final = sentence.follows(start, r"\b(?:final (?:score|result)\w* \w+|won) ")
    is_final = is_final or sentence.precedes(end, r" (?:win|victory|loss|defeat)\b")
    ways = [[match] for match in matches if match not in periods]
    if (own := within(turns, clause[0].start, clause[-1].end)) and not is_final:
        so_far = [x for x in so_far if any(turn.covers(x[-1][0].time) for turn in own)]
        ways = ways if periods in so_far else []
    elif is_final and not turns:
        so_far = []
    for way in [*ways, *so_far, *(x[-1:] for x in so_far)]:
        if sorted(_totals(way)) == written:
            yield proof(span, itertools.chain(*way))
            return
    # The data does not say in which order the goals of a period fell.
    is_passing = sentence.precedes(end, r" (?:lead|advantage|deficit|up|ahead)\b")
    is_passing = is_passing and not any(word.key.startswith("end") for word in clause)
    for way in so_far if is_passing else ():
        bounds = list(zip(_totals(way[:-1]) or [0, 0], _totals(way), strict=True))
        for order in (written, written[::-1]):
            if all(low <= x <= high for x, (low, high) in zip(order, bounds, strict=True)):
                return
    yield Fault("number", sentence.text[start:end])


def _matches(sentence: Sentence) -> list[list[Amount]]:
    """The amounts of two sides. Of more, those that are named, or one and the best of the rest."""
    named, found = {each.owner for each in sentence.owners}, []
    for contest in sentence.data.contests:
        sides = [amount for amount in contest if len(contest) == 2 or amount.owner in named]
        if len(sides) == 1:
            sides.append(max((x for x in contest if x not in sides), key=lambda x: x.value))
        found += [sides] if len(sides) == 2 else []
    return found


def _totals(matches: Sequence[Sequence[Amount]]) -> list[float]:
    owners = [amount.owner for amount in matches[0]] if matches else []
    return [sum(x.value for match in matches for x in match if x.owner == y) for y in owners]


def results(sentence: Sentence) -> Iterator[Finding]:
    written = [sorted(figure.value for figure in score) for score in scores(sentence)]
    for word in sentence.free_words:
        if word.key not in RESULTS or not _is_of_match(sentence, word, bool(written)):
            continue
        actor, sign = _actor(sentence, word)
        found = [
            (one, other)
            for match in _matches(sentence)
            for one, other in (match, match[::-1])
            if actor and one.owner == actor.owner
            if _SCORES.intersection(one.name) and not (one.time and one.time.turns)
        ]
        quoted = [pair for pair in found if sorted(amount.value for amount in pair) in written]
        # A draw after normal time is no result.
        decided = [pair for pair in found if sign_of(*pair)]
        pairs = [pair for pair in quoted if pair in decided or not sign] or decided or found
        yield from judged(sentence, (word.start, word.end), sign, pairs)


def leaders(sentence: Sentence, score: Score) -> Iterator[Finding]:
    """Whatever the verb, Sund has the 3 in "Sund edged Velde 3-1" and "3-1 in favour of Sund"."""
    (start, _), (_, end) = score[0].span, score[1].span
    written, text = sorted(figure.value for figure in score), sentence.text
    before = within(sentence.owners, 0, start)[-2:]
    after = within(sentence.owners, end, sentence.end)
    if after and re.fullmatch(r"(?: \w+)? in favou?r of (?:the )?", text[end : after[0].span[0]]):
        leader, span = after[0], (end, after[0].span[0])
    elif len(before) == 2 and score[0].value > score[1].value and start - before[1].span[1] <= 2:
        leader, span = before[0], (before[0].span[1], before[1].span[0])
        if not _VERB_OF_THE_LEADER.fullmatch(text, *span):
            return
    elif len(before) == 2 and score[0].value < score[1].value and _is_bare(sentence):
        leader, span = before[1], (start, end)
    else:
        return
    matches = [x for x in _matches(sentence) if sorted(y.value for y in x) == written]
    found = [
        (x, y) for match in matches for x, y in (match, match[::-1]) if x.owner == leader.owner
    ]
    if not any(moment.readings[0].turns for moment in sentence.moments):
        findings = judged(sentence, (span[0] + 1, span[1]), 1, found)
        yield from (finding for finding in findings if isinstance(finding, Fault))


def _is_bare(sentence: Sentence) -> bool:
    """True of "Sund hosted Velde, and it ended 1-3", where only its order says whose the 1 is.

    A writer may put the hosts first, the side that is named first, or the winner. Here all agree.
    """
    is_told = any(word.key in RESULTS or word.key in RELATIVES for word in sentence.free_words)
    return not is_told and [x.owner for x in sentence.owners] == ["home", "away"]


def _is_of_match(sentence: Sentence, word: Word, has_score: bool) -> bool:
    """Not so in "won the second period", "failed to win" and "tied the game"."""
    clause = sentence.clause_at(word.start)
    start, end = clause[0].start, clause[-1].end
    if any(moment.readings[0].turns for moment in within(sentence.moments, start, end)):
        return False
    if sentence.is_denied(word.start) or sentence.follows(word.start, r"\b(?:unable|failed).*|-"):
        return False
    if not RESULTS[word.key]:
        return word.key == "drew" or sentence.follows(word.start, r"\bended (?:in an? )?(?:\S+ )?")
    is_last = sentence.precedes(word.end, r" the (?:game|match)\b|$|,| (?:by|in|on|at|with)\b")
    return has_score or is_last or bool(within(sentence.owners, word.end, end))


def _actor(sentence: Sentence, word: Word) -> tuple[Named | None, int]:
    """Who is said to have won or lost, and which of the two."""
    clause, sign = sentence.clause_at(word.start), RESULTS[word.key]
    start = clause[0].start
    if not sign:
        contests = sentence.data.contests
        return (Named((0, 0), contests[0][0].owner) if contests else None), 0
    for named in within(sentence.owners, word.end, clause[-1].end)[:1]:
        if sentence.follows(named.span[0], rf"{word.key} (?:for|of|was|is|by|went to) (?:the )?"):
            return named, sign  # "a win for Sund", "was beaten by Sund"
    if sentence.follows(word.start, r"\b(?:was|were|been|got) (?:\w+ly )?") and sign > 0:
        sign = -1 if word.key in ("beaten", "defeated") else 1
    if near := within(sentence.owners, start, word.start):
        return (near[0] if len(near) == 1 or word.key not in _NOUNS else None), sign
    earlier = within(sentence.owners, 0, start)
    goes_on = clause[0].key in ("and", "but", word.key) or clause[0].key.endswith("ing")
    is_clear = len({named.owner for named in earlier}) == 1 or clause[0].key == "and"
    is_verb = word.key not in _NOUNS and word in clause[:3]
    return (earlier[0] if earlier and goes_on and is_clear and is_verb else None), sign
