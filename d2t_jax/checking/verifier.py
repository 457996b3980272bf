"""The check behind `d2t check`: rules on a text's alignment, and an entailment model.

Rules decide wherever they can. The model is asked only about what they leave open, mostly one
sentence at a time, which makes it faster and also more often right.
"""

import itertools
import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from d2t_jax.checking import content, entailment, quantities
from d2t_jax.checking.arithmetic import Reckoning, reckon
from d2t_jax.checking.content import attribute
from d2t_jax.checking.entailment import Question, answer_statement, passage, statement
from d2t_jax.checking.relations import Relations, are_alike
from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import require
from d2t_jax.inputs.templates import answer
from d2t_jax.language import Language, markup
from d2t_jax.language.detection import UNDETERMINED
from d2t_jax.language.words import fold
from d2t_jax.matching import schema
from d2t_jax.matching.alignment import Alignment, Mention
from d2t_jax.matching.profile import DataProfile, language_of
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.schema import TableSchema

_logger = logging.getLogger(__name__)

KINDS = ("missing", "number", "unit", "relation", "claim", "repetition")
BATCH = 256
"""The texts whose questions go to the model together."""
_MOST_PAIRS = 10
_MOST_PREMISES = 8
_EXACT = re.compile(r"[+#$€£%<>*]|-$|^(?!.*[^\W\d_]{3})")
"""A value with a sign or without a word, such as B+ or a date, has no other wording."""

# The log-odds that a text needs, chosen on the tuning part of benchmarks/checker.py.
# Stricter ones, or entailment both ways, mark a third more texts and leave 1 in 6 false.
_REWORDED = -2.0
_SHORTENED = 2.0
_NOT_DENIED = -2.0
_NEW_WORDS_FIT = -4.5
_OTHER_RELATION_FITS = 2.0
_NOT_SWAPPED = -2.5
_SUPPORTED = -2.5
_NAME_SUPPORTED = 0.0
_SURE = 3.0

_BEST = 2.32
_PENALTIES = {
    "missing": 0.15,
    "number": 0.3,
    "unit": 1.2,
    "relation": 0.6,
    "claim": 0.25,
    "repetition": 0.3,
    "absent facts": 1.43,
    "absent values": 3.42,
    "new words": 1.36,
    "doubted value": 0.25,
    "doubted relations": 1.72,
}
"""What each figure of `_evidence` takes from the score's log-odds. They were fitted to people's
ratings, with a floor for each kind of fault, since the rated texts seldom have a wrong unit."""


class Query(NamedTuple):
    """A suspected fault, and the questions for the entailment model that could clear it.

    The fault stands unless their log-odds reach `needed`. By default none do, so it is certain.
    """

    fault: Fault
    needed: float = math.inf
    questions: Sequence[Question] = ()
    contrasts: Sequence[Question] = ()
    """The log-odds of these count against the text."""

    def odds(self, answers: Mapping[Question, float]) -> float:
        return sum(answers[x] for x in self.questions) - sum(answers[x] for x in self.contrasts)


def require_facts(record: Record) -> None:
    require(bool(record.facts), "A text pair has no facts to check a text against.")


class Verifier:
    """A check, as `checks.Check` describes one, that finds faults of all six kinds."""

    def __init__(
        self, profile: DataProfile, model: str = entailment.MODEL, allow_missing: bool = False
    ) -> None:
        self._profile, self._judge = profile, entailment.load(model)
        self._language = Language(profile.language) if profile.language else None
        self._allows_missing, self._has_warned = allow_missing, False

    def __call__(self, records: Sequence[Record], texts: Sequence[str]) -> list[Verdict]:
        starts = range(0, len(records), BATCH)
        batches = ((records[at : at + BATCH], texts[at : at + BATCH]) for at in starts)
        return [verdict for batch in batches for verdict in self._verdicts(*batch)]

    def _verdicts(self, records: Sequence[Record], texts: Sequence[str]) -> Iterator[Verdict]:
        reckonings = [_reckoned(self._profile, *x) for x in zip(records, texts, strict=True)]
        alignments = [reckoning.alignment for reckoning in reckonings]
        is_english = self._are_english(records, [alignment.text for alignment in alignments])
        queries = [self._queries(reckoning, is_english) for reckoning in reckonings]
        asked = ((*x.questions, *x.contrasts) for some in queries for x in some)
        questions = list(dict.fromkeys(itertools.chain.from_iterable(asked)))
        answers = dict(zip(questions, self._judge(questions) if questions else (), strict=True))
        for text, alignment, some in zip(texts, alignments, queries, strict=True):
            faults = tuple(dict.fromkeys(x.fault for x in some if x.odds(answers) < x.needed))
            evidence = _evidence(alignment, some, answers, is_english)
            penalty = sum(weight * evidence[name] for name, weight in _PENALTIES.items())
            yield Verdict(
                _as_written(faults, text),
                _sigmoid(_BEST - penalty) if alignment.words else 0.0,
                unchecked="" if is_english else "not English",
                allows_missing=self._allows_missing,
            )

    def _queries(self, reckoning: Reckoning, is_english: bool) -> list[Query]:
        alignment = reckoning.alignment
        inventions = [Query(Fault("claim", words)) for words in alignment.foreign_values]
        return [
            *inventions,
            *map(Query, reckoning.faults),
            *_by_examples(self._profile.columns, alignment, _queries(reckoning, is_english)),
        ]

    def _are_english(self, records: Sequence[Record], texts: Sequence[str]) -> bool:
        """Unless the user or the model names the language, the first texts decide it for all."""
        language = language_of(records, texts)
        if not records[0].language:
            language = self._language or language
            if any(texts) and language.code != UNDETERMINED:
                self._language = language
        if not (language.is_english or self._has_warned):
            _logger.warning(
                "The texts are not in English (their language is %r). Values, numbers, units and "
                "repetitions are checked, but added claims are not, and relations only by the "
                "words of the column names. If they are English, give --language=en.",
                language.code,
            )
        self._has_warned |= not language.is_english
        return language.is_english


def check_rules(
    profile: DataProfile, records: Sequence[Record], texts: Sequence[str]
) -> list[Verdict]:
    """The wrong relations, wrong units and repetitions that can be found without the model."""
    verdicts = []
    for record, text in zip(records, texts, strict=True):
        alignment, found, _ = _reckoned(profile, record, text)
        relations = Relations(alignment)
        faults = [*(x for x in found if x.kind != "number"), *relations.misplaced()]
        queries = map(Query, [*faults, *relations.repetitions()])
        standing = tuple(x.fault for x in _by_examples(profile.columns, alignment, queries))
        verdicts.append(Verdict(standing, score=1 / (1 + len(standing))))
    return verdicts


def _by_examples(
    columns: TableSchema, alignment: Alignment, queries: Iterable[Query]
) -> Iterator[Query]:
    """Revises the queries by how a table's examples word its columns, in any language.

    A fact that is worded as in the examples is cleared. A number in the wording of another column
    is a fault.
    """
    frames = schema.frames_of(alignment) if columns else {}
    taught = {fact for fact, found in frames.items() if schema.is_as_taught(columns, fact, found)}
    yield from (x for x in queries if x.fault.kind == "missing" or x.fault.fact not in taught)
    for fact, found in frames.items():
        strays = [schema.is_other_frame(columns, fact, frame) for frame in found]
        is_shared = sum(x.object == fact.object for x in alignment.facts) > 1
        if any(strays) and (all(strays) or not is_shared):
            mention = alignment.mentions[fact][: strays.index(True) + 1][-1]
            yield Query(Fault("relation", alignment.quote(alignment.clause_of(mention)), fact))


def _reckoned(profile: DataProfile, record: Record, text: str) -> Reckoning:
    require_facts(record)
    return reckon(profile.align(record, markup.plain(text)), record.series)


def _as_written(faults: Iterable[Fault], text: str) -> tuple[Fault, ...]:
    """The faults with their words as the text has them, markup included."""
    return tuple(
        x if x.kind == "missing" else x._replace(words=markup.as_written(x.words, text))
        for x in faults
    )


def _queries(reckoning: Reckoning, is_english: bool) -> Iterator[Query]:
    alignment = reckoning.alignment
    relations = Relations(alignment)
    yield from (_omission(alignment, name, is_english) for name in alignment.lacking)
    misplaced = list(relations.misplaced())
    yield from map(Query, misplaced)
    if is_english:
        settled = {fault.fact for fault in misplaced}
        mentions = [x for x in relations.clearest() if x.fact not in settled]
        yield from _unlabelled(alignment, relations, mentions)
        yield from _swaps(alignment, [x for x in mentions if not relations.is_certain(x)])
        yield from _claims(reckoning)
    yield from map(Query, relations.repetitions())


def _omission(alignment: Alignment, name: str, is_english: bool) -> Query:
    """The query for a value that the matcher missed, which the text may have in other words."""
    facts = [fact for fact in alignment.facts if alignment.name_of(fact) == name]
    fault = Fault("missing", name, facts[0] if facts else None)
    facts = facts or [fact for fact in alignment.facts if fact.subject == name][:1]
    if not (facts and alignment.words and is_english):
        return Query(fault)
    if fault.fact and (said := answer(fault.fact)) is not None:
        return _unread_answer(alignment, fault, fault.fact, said)
    if fault.fact and alignment.is_worded(fault.fact):
        return Query(fault)
    overlap = content.overlap(alignment, name)
    if name in alignment.stated:  # One mention may serve twice: "born and buried in Oslo".
        needed = _SHORTENED * len(facts)
    elif not overlap or quantities.is_number(name) or _EXACT.search(name):
        needed = math.inf
    elif overlap == 1:
        needed = _REWORDED * len(facts)
    else:
        needed = math.inf if re.search(r"\d", name) else _SHORTENED * len(facts)
    text = alignment.quote(content.nearest(alignment, name))
    return Query(fault, needed, [(text, statement(alignment, fact)) for fact in facts])


def _unread_answer(alignment: Alignment, fault: Fault, fact: Fact, said: bool) -> Query:
    if not (clause := content.clause_about(alignment, fact)):
        return Query(fault)
    if content.denies(alignment, clause) == said:
        return Query(Fault("relation", alignment.quote(clause), fact))
    text = f"{alignment.quote(clause)}."
    right, wrong = ((text, answer_statement(alignment, fact, x)) for x in (said, not said))
    return Query(fault, 0.0, [right], [wrong])


def _unlabelled(
    alignment: Alignment, relations: Relations, mentions: Sequence[Mention]
) -> Iterator[Query]:
    """Asks whether the text states a fact whose predicate it does not name, or seems to deny."""
    for mention in mentions:
        fact, clause = mention.fact, alignment.clause_of(mention)
        is_denied = content.denies(
            alignment, [word for word in clause if word.place < mention.first.place]
        )
        if is_denied:
            needed = _NOT_DENIED
        elif relations.is_certain(mention):
            continue
        elif relations.is_cued(mention) or alignment.names_subject(mention.span):
            needed = -math.inf  # The answer counts only towards the score.
        elif relations.has_other_label(mention):
            needed = _OTHER_RELATION_FITS
        else:
            needed = _NEW_WORDS_FIT if content.new_words(alignment, clause) else -math.inf
        question = passage(alignment, mention), statement(alignment, fact)
        yield Query(Fault("relation", alignment.quote(clause), fact), needed, [question])


def _swaps(alignment: Alignment, mentions: Sequence[Mention]) -> Iterator[Query]:
    """Asks whether two values fit each other's facts better than their own.

    The model's liking for a predicate or for a value cancels out of this difference.
    """

    def could_swap(one: Fact, other: Fact) -> bool:
        is_chain = one.object in (other.object, other.subject) or other.object == one.subject
        return are_alike(one, other) and one.predicate != other.predicate and not is_chain

    pairs = (x for x in itertools.combinations(mentions, 2) if could_swap(x[0].fact, x[1].fact))
    for pair in itertools.islice(pairs, _MOST_PAIRS):
        crossed = pair, pair[::-1]
        yield Query(
            Fault("relation", alignment.quote(alignment.clause_of(pair[0])), pair[0].fact),
            _NOT_SWAPPED,
            [(passage(alignment, x), statement(alignment, x.fact)) for x in pair],
            [(passage(alignment, x), statement(alignment, y.fact, x.fact)) for x, y in crossed],
        )


def _claims(reckoning: Reckoning) -> Iterator[Query]:
    """Asks whether the words that no fact accounts for add anything.

    The premise has the facts and the sentence without those words, so that nothing else is new.
    """
    alignment = reckoning.alignment
    unplaced = [fact for fact, mentions in alignment.mentions.items() if not mentions]
    for sentence in alignment.sentences:
        if new := content.new_words(
            alignment, itertools.filterfalse(reckoning.is_settled, sentence)
        ):
            facts = [*alignment.facts_in(sentence), *unplaced] or alignment.facts
            known = [statement(alignment, fact) for fact in facts[:_MOST_PREMISES]]
            premise = " ".join([*known, entailment.without(alignment, sentence, new)])
            yield Query(
                Fault("claim", content.phrases(alignment, new)),
                _NAME_SUPPORTED
                if any(content.is_name(alignment, word) for word in new)
                else _SUPPORTED,
                [(premise, f"{alignment.quote(sentence)}.")],
            )


def _evidence(
    alignment: Alignment,
    queries: Sequence[Query],
    answers: Mapping[Question, float],
    is_english: bool,
) -> dict[str, float]:
    """The figures that the score weighs. Each is from 0 to 1, and higher is worse."""

    def doubted(kind: str) -> list[float]:
        asked = (x for x in queries if x.fault.kind == kind and x.questions and not x.contrasts)
        return [_sigmoid((_SURE - x.odds(answers)) / 2) for x in asked]

    kinds = {query.fault.kind for query in queries if query.odds(answers) < query.needed}
    written = _trigrams(alignment.text)

    def absent(words: str) -> float:
        own = _trigrams(words)
        return len(own - written) / max(1, len(own))

    facts = (f"{spelled(s)} {attribute(p)} {spelled(o)}" for s, p, o in alignment.facts)
    lost = [absent(alignment.spelling(value)) for value in alignment.missing]
    new = content.new_words(alignment, alignment.words, with_things=True) if is_english else []
    return {kind: float(kind in kinds) for kind in KINDS} | {
        "absent facts": absent(" ".join(facts)),
        "absent values": sum(lost) / max(1, len(alignment.stated) + len(lost)),
        "new words": math.sqrt(len(new) / max(1, len(alignment.words))),
        "doubted value": max(doubted("missing"), default=0.0),
        "doubted relations": sum(doubted("relation")) / len(alignment.facts),
    }


def _trigrams(text: str) -> set[str]:
    plain = " ".join(["", *re.findall(r"\w+", fold(text)), ""])
    return {plain[start : start + 3] for start in range(len(plain) - 2)}


def _sigmoid(x: float) -> float:
    return (1 + math.tanh(x / 2)) / 2
