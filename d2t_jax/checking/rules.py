"""The faults that need no model, and so are found in any language."""

import itertools
from collections.abc import Iterator, Sequence

from d2t_jax.checking import quantities
from d2t_jax.checking.queries import attribute
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.records import Fact
from d2t_jax.language.senses import senses
from d2t_jax.matching import schema
from d2t_jax.matching.alignment import Alignment, Word
from d2t_jax.matching.schema import TableSchema

_DOUBLES = ("had", "that", "of", "die", "sie")
"""These may follow themselves, as in "the part of of Arlo", which a template writes."""
_LONGEST_ECHO = 12


def as_taught(columns: TableSchema, alignment: Alignment) -> set[Fact]:
    """The facts that the text words as a table's examples do."""
    frames = schema.frames_of(alignment) if columns else {}
    return {fact for fact, found in frames.items() if schema.is_as_taught(columns, fact, found)}


def in_other_frames(columns: TableSchema, alignment: Alignment) -> Iterator[Fault]:
    """The numbers that stand where a table's examples put those of another column."""
    for fact, found in (schema.frames_of(alignment) if columns else {}).items():
        strays = [schema.is_other_frame(columns, fact, frame) for frame in found]
        is_shared = sum(other.object == fact.object for other in alignment.facts) > 1
        if any(strays) and (all(strays) or not is_shared):
            mention = alignment.mentions[fact][: strays.index(True) + 1][-1]
            yield Fault("relation", alignment.quote(alignment.clause_of(mention)), fact)


def mislabelled(alignment: Alignment) -> Iterator[Fault]:
    """The numbers whose clause names another column of numbers, and not their own."""
    names = {
        fact: senses(attribute(quantities.without_unit(fact.predicate)))
        for fact in alignment.facts
        if quantities.is_number(fact.object)
    }
    for clause in alignment.clauses:
        said = senses(" ".join(word.key for word in clause if not word.value))
        present = [fact for fact in alignment.facts_in(clause) if fact in names]
        is_other = any(name and name <= said for name in names.values())
        if present and is_other and not any(names[fact] & said for fact in present):
            yield Fault("relation", alignment.quote(clause), present[0])


def repetitions(alignment: Alignment) -> Iterator[Fault]:
    """Words that follow themselves, and sentences or values that are stated again."""
    found = itertools.chain(_echoes(alignment), _same_sentences(alignment), _restated(alignment))
    return (Fault("repetition", alignment.quote(words)) for words in found)


def _same_sentences(alignment: Alignment) -> Iterator[Sequence[Word]]:
    seen: set[tuple[str, ...]] = set()
    for sentence in alignment.sentences:
        if (keys := tuple(word.key for word in sentence)) in seen and len(keys) > 2:
            yield sentence
        seen.add(keys)


def _restated(alignment: Alignment) -> Iterator[Sequence[Word]]:
    """The clauses that have a value between the same words as an earlier one."""
    for fact, mentions in alignment.mentions.items():
        seen: set[tuple[str, ...]] = set()
        for mention in () if fact.object in alignment.subjects else mentions:
            clause = alignment.clause_of(mention)
            before = [word for word in clause if word.start < mention.span[0]]
            after = [word for word in clause if word.start >= mention.span[1]]
            frame = tuple(word.key for word in [*before[-1:], *after[:2]])
            is_telling = before and any(word.is_content for word in [*before[-2:], *after[:2]])
            if frame in seen and is_telling and len(alignment.facts_at(mention.span)) == 1:
                yield clause
            seen.add(frame if is_telling else ())


def _echoes(alignment: Alignment) -> Iterator[Sequence[Word]]:
    for sentence in alignment.sentences:
        words = [word for word in sentence if word.value or word.key != "and"]
        keys = [word.key for word in words]
        for start, size in itertools.product(range(len(keys)), range(1, _LONGEST_ECHO)):
            middle, end = start + size, start + 2 * size
            is_echo = keys[start:middle] == keys[middle:end]
            if is_echo and not _is_called_for(alignment, words[start:middle], words[middle:end]):
                yield words[start:end]


def _is_called_for(alignment: Alignment, first: Sequence[Word], second: Sequence[Word]) -> bool:
    """Whether the data or the grammar has the words twice, as with "Bora Bora" or "5 by 5"."""
    spans = ((one.value, other.value) for one, other in zip(first, second, strict=True))
    pairs = [pair for pair in spans if any(pair)]
    if not pairs:
        is_apart = first[0].clause != second[0].clause or not first[0].key.isalpha()
        return len(first) == 1 and (is_apart or first[0].key in _DOUBLES)
    at = alignment.facts_at
    return any(x == y or not (x and y) or at(x) != at(y) or len(at(x)) > 1 for x, y in pairs)
