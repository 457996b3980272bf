"""Turns the model's answers about a text's sentences into faults and a score."""

import itertools
import math
import re
import statistics
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from d2t_jax.checking.entailment import Answer
from d2t_jax.checking.queries import Query, attribute, terms
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.records import Fact
from d2t_jax.language.negation import DENIALS
from d2t_jax.language.words import fold
from d2t_jax.matching.alignment import Alignment, Word
from d2t_jax.matching.renderings import spelled

# Log-odds, chosen on the tuning part of benchmarks/checker.py.
SUPPORTED = -1.0
"""What a sentence needs."""
_REWORDED = 1.0
"""What a fact needs if the matcher did not find its value."""
_UNSTATED = -2.5
"""Below this, a fact is missing although its value is there as another fact's subject."""
_UNSHOWN = -4.0
"""What the score takes for a fact that bears on no sentence."""
_EXACT = re.compile(r"[+#$€£%<>*]|-$|^(?!.*[^\W\d_]{3})")
"""A value with a sign or without a word, such as B+ or a date, has no other wording."""

_BEST = 2.61
_PENALTIES = {
    "missing": 0.1,
    "number": 0.3,
    "unit": 1.2,
    "relation": 0.1,
    "claim": 0.1,
    "repetition": 0.3,
    "absent letters": 1.88,
    "absent values": 2.61,
    "doubted facts": 0.25,
    "doubted words": 3.26,
}
"""What each figure of `evidence` takes from the score's log-odds. They were fitted to people's
ratings, with a floor for each kind of fault, since the rated texts seldom have a wrong unit."""


class Judged(NamedTuple):
    """A sentence with the model's log-odds."""

    sentence: Sequence[Word]
    supported: float
    stated: dict[Fact, float]
    """That the sentence states each fact of its query."""
    words: list[float]
    """That each word is supported."""
    is_cut: bool = False

    @classmethod
    def read(cls, query: Query, answer: Answer | float) -> "Judged":
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        stated = {
            fact: statistics.fmean(answer.stated[start:end])
            for fact, (start, end) in (query.facts if answer.stated else ())
        }
        spans = (query.moved((word.start, word.end)) for word in query.sentence)
        words = [min(answer.words[start:end], default=answer.supported) for start, end in spans]
        return cls(query.sentence, answer.supported, stated, words, answer.is_cut)


def falsehoods(alignment: Alignment, judged: Judged, taught: Collection[Fact]) -> list[Fault]:
    """The faults of a sentence that the facts do not support.

    A clause with doubted words misstates a fact if it has that fact's value, and else adds a claim.
    """
    limit, stated = max(0.0, min(judged.words)), judged.stated
    odds = zip(judged.sentence, judged.words, strict=True)
    doubted = [
        word for word, own in odds if own <= limit and not _is_usual(alignment, word, taught)
    ]
    doubted = [word for word in doubted if word.place not in alignment.settled]
    known = terms(" ".join(attribute(x.predicate) for x in alignment.facts_in(judged.sentence)))
    faults: list[Fault] = []
    for place, words in itertools.groupby(doubted, lambda word: word.clause):
        clause = alignment.clauses[place]
        # Of several facts with one value, the clause means the one that it comes nearest to.
        candidates = filter(None, (alignment.facts_at(word.value) for word in clause))
        meant = (max(facts, key=lambda x: stated.get(x, -math.inf)) for facts in candidates)
        if wrong := [fact for fact in meant if stated.get(fact, 0) < 0]:
            faults += (Fault("relation", alignment.quote(clause), fact) for fact in wrong)
        elif new := [word for word in words if word.is_content and not terms(word.key) <= known]:
            faults.append(Fault("claim", alignment.quote(new)))
    if doubted and not faults:  # Every word is the data's own, so their order is wrong.
        fact = min(alignment.facts_in(doubted), key=lambda x: stated.get(x, 0), default=None)
        return [Fault("relation", alignment.quote(judged.sentence), fact)]
    return faults


def _is_usual(alignment: Alignment, word: Word, taught: Collection[Fact]) -> bool:
    """Whether the table's own examples have the word in such a clause, and so vouch for it."""
    if not (alignment.usual_words or taught):
        return False
    is_known = word.key in alignment.usual_words or not (word.is_content or word.key in DENIALS)
    return is_known and all(x in taught for x in alignment.facts_in(alignment.clauses[word.clause]))


def coverage(judged: Sequence[Judged]) -> dict[Fact, float]:
    """For each fact that the model was shown, the best log-odds that a sentence states it."""
    best: dict[Fact, float] = {}
    for fact, odds in itertools.chain.from_iterable(x.stated.items() for x in judged):
        best[fact] = max(odds, best.get(fact, odds))
    return best


def omissions(alignment: Alignment, judged: Sequence[Judged]) -> Iterator[Fault]:
    """The values that the matcher did not find, unless the model finds them in other words."""
    stated, written = coverage(judged), terms(alignment.text)
    by_name: dict[str, list[Fact]] = {}
    for fact in alignment.facts:
        by_name.setdefault(alignment.name_of(fact), []).append(fact)
    for name in alignment.lacking:
        facts, own = by_name.get(name, []), terms(spelled(name))
        odds = [stated.get(fact, -math.inf) for fact in facts]
        if not facts:  # A subject, which a text may call by a part of its name.
            odds = [max((x for fact, x in stated.items() if fact.subject == name), default=0.0)]
            may_be_there = bool(own & written)
        elif name in alignment.stated or alignment.is_worded(facts[0]):
            may_be_there = True  # One mention may serve twice: "born and buried in Oslo".
        else:
            numbers = {term for term in own if term[0].isdigit()}
            may_be_there = numbers <= written and not _EXACT.search(name)
        if not (may_be_there and min(odds) >= _REWORDED):
            yield Fault("missing", name, facts[odds.index(min(odds))] if facts else None)
    # "Paris is the capital of France" has the value, but does not say that Ada is French.
    for fact, best in stated.items():
        if fact.object in alignment.subjects and alignment.states(fact) and best < _UNSTATED:
            yield Fault("missing", fact.object, fact)


def score(alignment: Alignment, judged: Sequence[Judged], faults: Sequence[Fault]) -> float:
    found = evidence(alignment, judged, faults)
    penalty = sum(weight * found.get(name, 0.0) for name, weight in _PENALTIES.items())
    return _sigmoid(_BEST - penalty) if alignment.words else 0.0


def evidence(
    alignment: Alignment, judged: Sequence[Judged], faults: Sequence[Fault]
) -> dict[str, float]:
    """The figures that the score weighs. Each is from 0 to 1, and higher is worse."""
    written, stated = _trigrams(alignment.text), coverage(judged)

    def absent(words: str) -> float:
        own = _trigrams(words)
        return len(own - written) / max(1, len(own))

    def doubt(odds: Collection[float]) -> float:
        return sum(_sigmoid(-each / 2) for each in odds) / max(1, len(odds))

    lost = [absent(alignment.spelling(value)) for value in alignment.missing]
    return dict.fromkeys((fault.kind for fault in faults), 1.0) | {
        "absent letters": absent(" ".join(map(spelled, itertools.chain(*alignment.facts)))),
        "absent values": sum(lost) / max(1, len(alignment.stated) + len(lost)),
        "doubted facts": doubt(
            [stated.get(x, _UNSHOWN) for x in alignment.facts] if judged else []
        ),
        "doubted words": doubt([odds for x in judged for odds in x.words]),
    }


def _trigrams(text: str) -> set[str]:
    plain = " ".join(["", *re.findall(r"\w+", fold(text)), ""])
    return {plain[start : start + 3] for start in range(len(plain) - 2)}


def _sigmoid(x: float) -> float:
    return (1 + math.tanh(x / 2)) / 2
