"""The pairs of texts that an editor learns from."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from d2t_jax.data.fusion import entry_pairs
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.templates import fallback
from d2t_jax.matching import Matcher, object_names
from d2t_jax.systems.felix.arranging import Arranger
from d2t_jax.systems.felix.clauses import Passage, split_into_clauses, split_into_sentences
from d2t_jax.systems.felix.mentions import mentions
from d2t_jax.systems.felix.sentences import Lexicalizer
from d2t_jax.systems.felix.settings import EditSettings
from d2t_jax.systems.felix.words import content_words

_CLAUSE_END = re.compile(r"[.,;](?: |$)| (?:and|which|who|whose|where|with|that)\b")


class _Pair(NamedTuple):
    source: Passage
    target: str


def text_pairs(
    records: Sequence[Record], lexicalizer: Lexicalizer, settings: EditSettings
) -> list[Record]:
    """Each has a source and one reference. Records that are text pairs stay as they are."""
    make = _all if settings.pairs == "all" else _closest
    made = list(dict.fromkeys(make(records, lexicalizer)))
    sources, targets = [pair.source for pair in made], [pair.target for pair in made]
    texts = [source.text for source in sources]
    if settings.clause_pairs:
        texts = Arranger(into_clauses=True, mend=settings.mend).arranged(sources, targets)
    pairs = itertools.chain(
        ((x.source, text) for x in records if x.source for text in x.references),
        zip(texts, targets, strict=True),
        _synthetic(records) if settings.synthetic_pairs else (),
    )
    return [Record((), (target,), source=source) for source, target in dict.fromkeys(pairs)]


def _all(records: Sequence[Record], lexicalizer: Lexicalizer) -> Iterator[_Pair]:
    """As Kasner and Dušek: each text of the smaller entry, to each text of the larger."""
    pairs = list(entry_pairs(records))
    sentences = lexicalizer.best([(pair.added,) for pair in pairs])
    for smaller, added, larger in pairs:
        for start, target in itertools.product(smaller.references, larger.references):
            yield _Pair(Passage(f"{start} {sentences[added,].text}", larger.facts), target)


def _closest(records: Sequence[Record], lexicalizer: Lexicalizer) -> Iterator[_Pair]:
    """Texts by two writers differ in more than a fusion, and that difference cannot be learned."""
    steps = list(_steps(records))
    generated = lexicalizer.generated([added for _, added, _ in steps])
    for starts, added, (target, facts) in steps:
        # The first wins ties, and the fallback is all that a new predicate has.
        written = [generated[added,].text] if (added,) in generated else []
        filled = [each.text for each in lexicalizer.options((added,))]
        sources = [f"{x} {y}" for x in starts for y in (*written, *fallback(added), *filled)]
        yield _Pair(Passage(min(sources, key=_distance_to(target)), facts), target)


def _steps(records: Sequence[Record]) -> Iterator[tuple[Sequence[str], Fact, Passage]]:
    """Some texts, one more fact, and a text that states it all."""
    matcher = Matcher()
    for smaller, added, larger in entry_pairs(records):
        for target in larger.references:
            if not matcher.match(larger.facts, target).missing:
                yield smaller.references, added, Passage(target, larger.facts)
    for record in records:
        for text in record.references if len(record.facts) > 1 else ():
            if not matcher.match(record.facts, text).missing:
                for start, added, target in _last_steps(record.facts, text):
                    yield [start], added, Passage(target, record.facts)


def _distance_to(target: str) -> Callable[[str], tuple[int, int]]:
    words, bigrams = content_words(target).keys(), _bigrams(target)
    return lambda x: (len(words ^ content_words(x).keys()), len(bigrams - _bigrams(x)))


def _synthetic(records: Sequence[Record]) -> Iterator[tuple[str, str]]:
    """The clauses of a sentence, to that sentence. Both follow the sentence before, if any."""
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
    """A text's beginning, the fact that it lacks, and the text. Then again, for whole sentences."""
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
