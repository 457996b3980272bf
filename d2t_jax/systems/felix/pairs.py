"""The pairs of texts that an editor learns from: the run's own, and those of another corpus."""

import collections
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from d2t_jax.checking.verifier import check_rules
from d2t_jax.config import EditSettings, MixSettings
from d2t_jax.data.corpora.fusion import Fusion, FusionSplit, entry_pairs
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import spread
from d2t_jax.inputs.templates import fallback
from d2t_jax.matching import align, object_names
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.felix.clauses import Passage, split_into_clauses, split_into_sentences
from d2t_jax.systems.felix.content_ordering import ContentOrdering, gold_order
from d2t_jax.systems.felix.labels import Labelled, Labels
from d2t_jax.systems.felix.lexicalizer import Facts, Lexicalizer
from d2t_jax.systems.felix.surface import added_connective, content_words, mentions

_CLAUSE_END = re.compile(r"[.,;](?: |$)| (?:and|which|who|whose|where|with|that)\b")
_ROWS_AT_ONCE = 1024
_ROWS_FOR_A_PAIR = 20
"""A draw gives up after this many rows, since the filters may pass few of millions."""
_ANY = "any"


Teacher = Callable[[Sequence[Record]], Sequence[str]]
"""Writes a text for each record, or an empty one."""


class _Pair(NamedTuple):
    source: Passage
    target: str


def text_pairs(
    records: Sequence[Record],
    lexicalizer: Lexicalizer,
    settings: EditSettings,
    teacher: Teacher | None = None,
) -> list[Record]:
    """Makes records with a source and one reference. A record with a source is used as it is."""
    fusible = spread([x for x in records if len(x.facts) > 1], settings.teacher_records)
    taught = _taught(fusible, lexicalizer, teacher) if teacher else ()
    mined = (_all if settings.pairs == "all" else _closest)(records, lexicalizer)
    made = list(dict.fromkeys(itertools.chain(taught, mined)))
    sources, targets = [pair.source for pair in made], [pair.target for pair in made]
    texts = [source.text for source in sources]
    if settings.clause_pairs:
        texts = ContentOrdering(into_clauses=True, mend=settings.mend).arranged(sources, targets)
    pairs = itertools.chain(
        ((x.source, text) for x in records if x.source for text in x.references),
        zip(texts, targets, strict=True),
        _synthetic(records) if settings.synthetic_pairs else (),
    )
    needs_facts = settings.mark_entities or settings.choose_by == "check"
    stated = {x.target: tuple(x.source.facts) for x in made} if needs_facts else {}
    return [Record(stated.get(y, ()), (y,), source=x) for x, y in dict.fromkeys(pairs)]


def _taught(
    records: Sequence[Record], lexicalizer: Lexicalizer, teacher: Teacher
) -> Iterator[_Pair]:
    """Makes a pair for each fact that is added, with the teacher's text as its target.

    One model words two such texts almost alike, where two people would not.
    """
    plans = [lexicalizer.plan(record.facts) for record in records]
    steps = {(_joined(x[:n]), x[n]): n for x in plans for n in range(1, len(x))}
    texts = _true_texts(teacher, [earlier + added for earlier, added in steps])
    lone = [(fact,) for plan in plans for fact in _joined(plan)]
    sentences = lexicalizer.best([*lone, *(plan[0] for plan in plans if plan)])
    for (earlier, added), count in steps.items():
        if target := texts.get(facts := earlier + added):
            # The editor leaves a text's first sentence as its template has it.
            start = sentences[earlier].text if count == 1 else texts.get(earlier)
            if start:
                yield _Pair(Passage(f"{start} {sentences[added].text}", facts), target)
            for start, fact, whole in itertools.islice(_last_steps(facts, target), 1):
                yield _Pair(Passage(f"{start} {sentences[fact,].text}", facts), whole)


def _joined(groups: Iterable[Facts]) -> Facts:
    return tuple(itertools.chain.from_iterable(groups))


def _true_texts(teacher: Teacher, inputs: Sequence[Facts]) -> dict[Facts, str]:
    """Leaves out the texts in which the matcher or the rules of `check` find a fault."""
    records = list(map(Record, dict.fromkeys(inputs)))
    texts = teacher(records)
    verdicts = check_rules(DataProfile(), records, texts)
    matches = map(align, (record.facts for record in records), texts)
    return {
        record.facts: text
        for record, text, verdict, match in zip(records, texts, verdicts, matches, strict=True)
        if verdict.ok and not (match.missing or match.invented_numbers)
    }


def _all(records: Sequence[Record], lexicalizer: Lexicalizer) -> Iterator[_Pair]:
    """Pairs each text of the smaller entry with each of the larger, as Kasner and Dušek do."""
    pairs = list(entry_pairs(records))
    sentences = lexicalizer.best([(pair.added,) for pair in pairs])
    for smaller, added, larger in pairs:
        for start, target in itertools.product(smaller.references, larger.references):
            yield _Pair(Passage(f"{start} {sentences[added,].text}", larger.facts), target)


def _closest(records: Sequence[Record], lexicalizer: Lexicalizer) -> Iterator[_Pair]:
    """Gives each target its closest source, since two writers differ in more than a fusion."""
    steps = list(_steps(records))
    generated = lexicalizer.generated([added for _, added, _ in steps])
    for starts, added, (target, facts) in steps:
        # The first wins ties, and the fallback is all that a new predicate has.
        written = [generated[added,].text] if (added,) in generated else []
        filled = [each.text for each in lexicalizer.options((added,))]
        plain = lexicalizer.wording(added) or fallback(added)
        sources = [f"{x} {y}" for x in starts for y in (*written, *plain, *filled)]
        yield _Pair(Passage(min(sources, key=_distance_to(target)), facts), target)


def _steps(records: Sequence[Record]) -> Iterator[tuple[Sequence[str], Fact, Passage]]:
    """Yields the possible starts of a fusion, the fact that it adds, and its target."""
    for smaller, added, larger in entry_pairs(records):
        for target in larger.references:
            if not align(larger.facts, target).missing:
                yield smaller.references, added, Passage(target, larger.facts)
    for record in records:
        for text in record.references if len(record.facts) > 1 else ():
            if not align(record.facts, text).missing:
                for start, added, target in _last_steps(record.facts, text):
                    yield [start], added, Passage(target, record.facts)


def _distance_to(target: str) -> Callable[[str], tuple[int, int]]:
    words, bigrams = content_words(target).keys(), _bigrams(target)
    return lambda x: (len(words ^ content_words(x).keys()), len(bigrams - _bigrams(x)))


def _synthetic(records: Sequence[Record]) -> Iterator[tuple[str, str]]:
    """Pairs a sentence's clauses with the sentence. Both follow the sentence before, if any."""
    texts = [Passage(text, record.facts) for record in records for text in record.references]
    sentences = [
        (before, Passage(sentence, text.facts))
        for text, some in zip(texts, split_into_sentences(texts), strict=True)
        for before, sentence in itertools.pairwise(["", *some])
    ]
    split = split_into_clauses([sentence for _, sentence in sentences])
    for (before, sentence), clauses in zip(sentences, split, strict=True):
        if len(clauses) > 1:
            yield " ".join([before, *clauses]).lstrip(), f"{before} {sentence.text}".lstrip()


def _last_steps(facts: Sequence[Fact], text: str) -> Iterator[tuple[str, Fact, str]]:
    """Yields a text without its last fact, that fact, and the text.

    If the fact had a sentence of its own, the shorter text is taken apart in the same way.
    """
    while len(facts) > 1:
        firsts = sorted((spans[0], name) for name, spans in mentions(facts, text).items())
        if len(firsts) < 3:
            return
        ((_, before), _), ((last, _), value) = firsts[-2:]
        added = [x for x in facts if value in (x.subject, *object_names(x))]
        if len(added) != 1:
            return
        # A value may end in the full stop of its sentence.
        boundary = _CLAUSE_END.search(text, before - (text[before - 1] == "."), last)
        start = text[: boundary.start() if boundary else before].removesuffix(".") + "."
        yield start, added[0], text
        if not (boundary and boundary[0].startswith(".")):
            return
        facts, text = [fact for fact in facts if fact != added[0]], start


def _bigrams(text: str) -> set[tuple[str, str]]:
    return set(itertools.pairwise(re.findall(r"\w+|\S", text)))


def sampled_pairs(
    split: FusionSplit, count: int, seed: Sequence[int], reorder: bool
) -> Iterator[Record]:
    """Yields up to `count` different pairs, and reads them as they are needed."""
    random = np.random.default_rng(seed)
    if 4 * count > len(split):
        places = random.choice(len(split), min(count, len(split)), replace=False)
    else:  # That would shuffle an index of the whole corpus.
        places = random.permutation(np.unique(random.integers(len(split), size=2 * count)))[:count]
    for start in range(0, len(places), _ROWS_AT_ONCE):
        for row in split.take(places[start : start + _ROWS_AT_ONCE].tolist()):
            yield _as_pair(row, reorder)


def _as_pair(row: Fusion, reorder: bool) -> Record:
    sentences = row[:2]
    order = gold_order(sentences, [row.target]) if reorder else (0, 1)
    return Record((), (row.target,), source=" ".join(sentences[index] for index in order))


def connective_shares(pairs: Iterable[Record]) -> dict[str, float]:
    counts = collections.Counter(added_connective(x.source, x.references[0]) for x in pairs)
    return {name: count / counts.total() for name, count in counts.items()}


def draw_labelled(
    split: FusionSplit,
    count: int,
    seed: Sequence[int],
    settings: MixSettings,
    label: Callable[[Record], Labels | str],
    shares: Mapping[str, float] | None = None,
) -> Labelled:
    """About `count` pairs that pass the filters, with each connective's share if those are given.

    Where the corpus has too few, those that it has are repeated.
    """
    quotas = {name: count * share for name, share in (shares or {_ANY: 1.0}).items()}
    found: dict[str, list[Labels]] = {name: [] for name in quotas}
    drawn = Labelled()
    for pair in sampled_pairs(split, count * _ROWS_FOR_A_PAIR, seed, settings.reorder):
        kind = added_connective(pair.source, pair.references[0]) if shares else _ANY
        if len(found.get(kind, ())) < quotas.get(kind, 0):
            if labels := drawn.counted(label(pair)):
                found[kind].append(labels)
            if all(len(found[name]) >= quota for name, quota in quotas.items()):
                break
    present = sum(quota for name, quota in quotas.items() if found[name])
    for name, some in found.items():
        wanted = round(count * quotas[name] / present) if some else 0
        drawn.examples.extend(itertools.islice(itertools.cycle(some), wanted))
    return drawn
