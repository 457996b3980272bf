"""Puts facts into sentences, and asks a small pretrained model whether one text entails another."""

import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from d2t_jax.checking import quantities
from d2t_jax.checking.content import attribute
from d2t_jax.checking.relations import is_phrase
from d2t_jax.data.records import Fact
from d2t_jax.inputs.templates import answer
from d2t_jax.language.words import POSSESSIVES, PRONOUNS
from d2t_jax.matching.alignment import Alignment, Mention, Word
from d2t_jax.metrics.learned import entailment_class

MODEL = "cross-encoder/nli-MiniLM2-L6-H768"

Question = tuple[str, str]
"""A premise, and a hypothesis."""
EntailmentScorer = Callable[[Sequence[Question]], Sequence[float]]
"""Gives the log-odds that each premise entails its hypothesis."""

_PRONOUN = re.compile(rf"(?:({'|'.join(PRONOUNS)})|{'|'.join(POSSESSIVES)})\b", re.IGNORECASE)


@functools.lru_cache(maxsize=1)
def load(model: str) -> EntailmentScorer:
    from d2t_jax.models.classifier import PairClassifier

    label = entailment_class(model)
    classifier = PairClassifier(model, precision="auto")

    def shortened(question: Question) -> Question:
        while not classifier.fits(question):
            longer = max(map(len, question)) * 3 // 4
            question = question[0][:longer], question[1][:longer]
        return question

    def log_odds(questions: Sequence[Question]) -> list[float]:
        logits = classifier.logits(list(map(shortened, questions)))
        others = np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
        return (logits[:, label] - others).tolist()

    return log_odds


def statement(alignment: Alignment, fact: Fact, source: Fact | None = None) -> str:
    """The fact as a sentence, or what it would say with the value of `source`.

    Values are spelled as in the text, so that the model has only the relation to judge.
    """
    subject, name = alignment.spelling(fact.subject), attribute(fact.predicate)
    source = source or fact
    verb, _, rest = name.partition(" ")
    has_verb = bool(rest) and verb in ("is", "was", "has")
    if (said := answer(source)) is not None:
        return answer_statement(alignment, fact, said)
    value = f"{alignment.spelling(source.object)} {quantities.unit_of(source)}".strip()
    if has_verb or is_phrase(fact.predicate):
        return f"{subject} {'' if has_verb else 'is '}{name} {value}."
    return f"The {name} of {subject} is {value}."


def answer_statement(alignment: Alignment, fact: Fact, said: bool) -> str:
    name = re.sub(r"^(?:is|has) ", "", attribute(fact.predicate))
    return f"{alignment.spelling(fact.subject)} has {'' if said else 'no '}{name}."


def passage(alignment: Alignment, mention: Mention) -> str:
    """A mention's sentence, with enough added to show that it is about the fact's subject."""
    sentence = alignment.sentence_of(mention)
    text, subject = f"{alignment.quote(sentence)}.", alignment.spelling(mention.fact.subject)
    if subject in text:
        return text
    if len(alignment.subjects) > 1:
        before = alignment.sentences[max(0, sentence[0].sentence - 1)]
        return f"{alignment.quote([*before, *sentence])}."
    if pronoun := _PRONOUN.match(text):
        return subject + ("" if pronoun[1] else "'s") + text[pronoun.end() :]
    return text


def without(alignment: Alignment, sentence: Sequence[Word], words: Sequence[Word]) -> str:
    """The sentence with these words of it left out."""
    start, end = alignment.span(sentence)
    parts = []
    for word in words:
        parts.append(alignment.text[start : word.start])
        start = word.end + alignment.text.startswith((" ", "-"), word.end)
    return "".join([*parts, alignment.text[start:end], "."])
