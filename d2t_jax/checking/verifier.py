"""The check behind `d2t check`. Code judges the numbers, and a trained model each sentence."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.checking import entailment, findings, rules
from d2t_jax.checking.arithmetic import Reckoning, reckon
from d2t_jax.checking.findings import Judged
from d2t_jax.checking.queries import Query, query_for
from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.language import Language, markup
from d2t_jax.language.detection import UNDETERMINED
from d2t_jax.language.sentences import split_sentences
from d2t_jax.matching.profile import DataProfile, language_of
from d2t_jax.templates.wording import describe

_logger = logging.getLogger(__name__)

BATCH = 256
"""The texts whose queries go to the model together."""


def require_facts(record: Record) -> None:
    require(bool(record.facts), "A text pair has no facts to check a text against.")


class Verifier:
    """A check, as `checks.Check` describes one, that finds faults of all six kinds."""

    def __init__(
        self,
        profile: DataProfile,
        model: str = entailment.MODEL,
        allow_missing: bool = False,
        needed: float = findings.SUPPORTED,
    ) -> None:
        """A sentence passes if the model's log-odds for it reach `needed`."""
        self._profile, self._scorer, self._needed = profile, entailment.load(model), needed
        self._language = Language(profile.language) if profile.language else None
        self._allows_missing, self._has_warned = allow_missing, False

    def __call__(self, records: Sequence[Record], texts: Sequence[str]) -> list[Verdict]:
        starts = range(0, len(records), BATCH)
        batches = ((records[at : at + BATCH], texts[at : at + BATCH]) for at in starts)
        return [verdict for batch in batches for verdict in self._verdicts(*batch)]

    def _verdicts(self, records: Sequence[Record], texts: Sequence[str]) -> Iterator[Verdict]:
        reckonings = [_reckoned(self._profile, *x) for x in zip(records, texts, strict=True)]
        is_english = self._are_english(records, [x.alignment.text for x in reckonings])
        all_judged = self._judged(records, reckonings) if is_english else [[] for _ in records]
        for text, reckoning, judged in zip(texts, reckonings, all_judged, strict=True):
            faults = list(dict.fromkeys(self._faults(reckoning, judged, is_english)))
            unchecked = "too long" if any(each.is_cut for each in judged) else ""
            yield Verdict(
                _as_written(faults, text),
                findings.score(reckoning.alignment, judged, faults),
                unchecked=unchecked if is_english else "not English",
                allows_missing=self._allows_missing,
            )

    def _judged(
        self, records: Sequence[Record], reckonings: Sequence[Reckoning]
    ) -> list[list[Judged]]:
        """The sentences of each text. The model gets all their queries at once, and each once."""
        texts = [list(_sentences(*each)) for each in zip(records, reckonings, strict=True)]
        queries = (each for text in texts for each in text if isinstance(each, Query))
        pairs = list(dict.fromkeys(query.pair for query in queries))
        answers = dict(zip(pairs, self._scorer(pairs) if pairs else (), strict=True))
        return [
            [Judged.read(x, answers[x.pair]) if isinstance(x, Query) else x for x in text]
            for text in texts
        ]

    def _faults(
        self, reckoning: Reckoning, judged: Sequence[Judged], is_english: bool
    ) -> Iterator[Fault]:
        alignment, columns = reckoning.alignment, self._profile.columns
        taught = rules.as_taught(columns, alignment)
        certain = [
            *(Fault("claim", words) for words in alignment.foreign_values),
            *reckoning.faults,
            *rules.in_other_frames(columns, alignment),
        ]
        yield from findings.omissions(alignment, judged)
        yield from certain
        doubted = (each for each in judged if each.supported < self._needed)
        doubts = (x for each in doubted for x in findings.falsehoods(alignment, each, taught))
        for fault in (*rules.mislabelled(alignment), *doubts):
            # The model also doubts what code has proved wrong, and names it less exactly.
            is_told = any(x.words in fault.words or fault.words in x.words for x in certain)
            if not is_told and fault.fact not in taught:
                yield fault
        yield from rules.repetitions(alignment)

    def _are_english(self, records: Sequence[Record], texts: Sequence[str]) -> bool:
        """Unless the user or the model names the language, the first texts decide it for all."""
        is_named = bool(records[0].language)
        language = (None if is_named else self._language) or language_of(records, texts)
        if not is_named and any(texts) and language.code != UNDETERMINED:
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
        faults = (
            *(fault for fault in found if fault.kind != "number"),
            *rules.mislabelled(alignment),
            *rules.repetitions(alignment),
        )
        verdicts.append(Verdict(faults, score=1 / (1 + len(faults))))
    return verdicts


def _reckoned(profile: DataProfile, record: Record, text: str) -> Reckoning:
    require_facts(record)
    return reckon(profile.align(record, markup.plain(text)), record.series)


def _sentences(record: Record, reckoning: Reckoning) -> Iterator[Query | Judged]:
    """Each sentence's query, unless the built-in wording has it, which only restates facts."""
    alignment = reckoning.alignment
    described = describe(alignment.facts, record.header)
    known = {sentence.rstrip(".") for sentence in split_sentences(described)}
    if alignment.text == described:
        everything = dict.fromkeys(alignment.facts, math.inf)
        yield Judged(alignment.words, math.inf, everything, [])
        return
    for sentence in alignment.sentences:
        query, said = query_for(reckoning, sentence), alignment.quote(sentence)
        facts = alignment.facts_in(sentence)
        alone = describe(facts, record.header) if 0 < len(facts) < len(alignment.facts) else ""
        if (said in known or said == alone.rstrip(".")) and not query.has_note:
            yield Judged(sentence, math.inf, dict.fromkeys(facts, math.inf), [])
        else:
            yield query


def _as_written(faults: Iterable[Fault], text: str) -> tuple[Fault, ...]:
    """The faults with their words as the text has them, markup included."""
    return tuple(
        x if x.kind == "missing" else x._replace(words=markup.as_written(x.words, text))
        for x in faults
    )
