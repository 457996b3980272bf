"""Dependency parses in which each name and number of the input is one word."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from d2t_jax.data.records import Fact, Span
from d2t_jax.language.sentences import sentence_starts
from d2t_jax.language.tagger import english
from d2t_jax.systems.felix.surface import mentions

Word = Any
"""A spaCy token."""

# The parser reads these in the place of a long value, whose "and" or "of" would mislead it.
_NAME, _NUMBER = "Jordan", "1990"

NOUNS = ("NOUN", "PROPN")


class Marked(NamedTuple):
    text: str
    values: tuple[Span, ...]
    """The spans of the values, from left to right. They do not overlap."""


class Parse(NamedTuple):
    sentence: Marked
    words: Any
    """The spaCy document."""
    spans: Sequence[Span]
    """The span of each word in the sentence's own text."""


def marked_sentences(text: str, facts: Sequence[Fact]) -> list[Marked]:
    """Splits the text into sentences, but never within a value."""
    text, values = " ".join(text.split()), [(0, 0)]
    for span in sorted(x for spans in mentions(facts, text).values() for x in spans):
        if span[0] >= values[-1][1]:
            values.append(span)

    def first_from(place: int) -> int:
        return bisect.bisect_left(values, (place, 0))

    starts = [x for x in sentence_starts(text) if values[first_from(x) - 1][1] <= x]
    return [
        Marked(
            text[start:end].rstrip(),
            tuple(
                (a - start, b - start) for a, b in values[first_from(start) : first_from(end)] if b
            ),
        )
        for start, end in itertools.pairwise([0, *starts, len(text)])
        if start < end
    ]


def parser() -> Any:
    return english(with_parser=True, needed_for="Parsing sentences into clauses")


def parse(sentences: Sequence[Marked]) -> Iterator[Parse]:
    from spacy.tokens import Doc

    pipeline = parser()

    def unparsed(sentence: Marked) -> tuple[Doc, list[Span]]:
        words, spans = zip(*_words(sentence, pipeline.tokenizer), strict=True)
        starts = [True, *[False] * (len(words) - 1)]
        return Doc(pipeline.vocab, list(words), sent_starts=starts), list(spans)

    parsed = pipeline.pipe(map(unparsed, sentences), as_tuples=True)
    for sentence, (words, spans) in zip(sentences, parsed, strict=True):
        yield Parse(sentence, words, spans)


def _words(sentence: Marked, tokenize: Any) -> Iterator[tuple[str, Span]]:
    text, at = sentence.text, 0
    # A value in lower case, such as "coffee shop", is ordinary words.
    names = [span for span in sentence.values if not text[span[0]].islower()]
    for start, end in [*names, (len(text), len(text))]:
        for word in tokenize(text[at:start]):
            if not word.is_space:
                yield word.text, (at + word.idx, at + word.idx + len(word))
        if value := text[start:end]:
            is_number = value[0].isdigit() and value[-1].isdigit()
            yield value if value.isalnum() else _NUMBER if is_number else _NAME, (start, end)
        at = end


def subject_of(verb: Word) -> Word | None:
    return next((x for x in verb.children if x.dep_ in ("nsubj", "nsubjpass")), None)


def reattach(root: Word) -> None:
    """Mends three common misreadings of a modifier, in place. The parse may get another root."""
    for word in root.doc:
        if word.dep_ == "relcl":
            _to_the_nearest_noun(word)
    if subject := subject_of(root):
        _asides_to_the_subject(root, subject)
        _unmarked_relative(root, subject)


def _to_the_nearest_noun(relative: Word) -> None:
    """Attaches a relative clause to the noun before it: "the leader of Spain, whose currency"."""
    first = relative.left_edge
    before = [x for x in first.doc[max(0, first.i - 2) : first.i] if x.text != ","][-1:]
    for noun in before if first.tag_.startswith("W") else ():
        if noun.pos_ in NOUNS and noun.dep_ in ("pobj", "dobj", "attr"):
            relative.head = noun


def _asides_to_the_subject(verb: Word, subject: Word) -> None:
    """Attaches an aside to the subject, as in "Ada, born in London, is"."""
    for word in list(verb.lefts):
        is_aside = word.i > subject.i and word.left_edge.nbor(-1).text == ","
        relation = {"VBN": "acl", "JJ": "amod", "IN": "prep"}.get(word.tag_)
        if is_aside and relation and word.dep_ in ("advcl", "prep") and not subject_of(word):
            word.head, word.dep_ = subject, relation


def _unmarked_relative(verb: Word, noun: Word) -> None:
    """Makes "was" the main verb of a sentence such as "The club Ada played for was Ajax"."""
    names = [x for x in noun.rights if x.dep_ == "appos" and x.left_edge.i == noun.i + 1]
    copulas = [x for x in verb.rights if x.pos_ == "AUX" and x.i - verb.i <= 2 and x.n_rights]
    if names and copulas and not any(x.dep_ == "cc" for x in verb.children):
        main = copulas[0]
        main.head, main.dep_ = main, "ROOT"
        for word in main.rights:
            word.dep_ = "attr" if word.dep_ == "nsubj" else word.dep_
        for word in [x for x in verb.rights if x.i > main.i]:
            word.head = main
        noun.head = main
        names[0].head, names[0].dep_ = verb, "nsubj"
        verb.head, verb.dep_ = noun, "relcl"
