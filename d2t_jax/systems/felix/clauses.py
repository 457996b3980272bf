"""Splits texts into clauses, each of which is a sentence of its own."""

import itertools
import re
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from d2t_jax.data.records import Fact
from d2t_jax.inputs.templates import answer
from d2t_jax.matching import Matcher, answer_name
from d2t_jax.systems.felix.clause_rules import Cut, Piece, cut_at
from d2t_jax.systems.felix.faults import new_fault
from d2t_jax.systems.felix.parsing import Parse, Word, marked_sentences, parse
from d2t_jax.systems.felix.reattachment import reattach, subject_of

_LONGEST_SENTENCE = 1000
"""In characters. A longer one stays whole."""
_MARKS = (",", ";", ".")
_BROKEN = re.compile(
    r"^(?:Wh(?:o|ich|ere|ose)|That) [^A-Z]*$|^Where |\bwh(?:o|ich|ere|ose)(?:'s)?\.$|\.,"
)


class Passage(NamedTuple):
    text: str
    facts: tuple[Fact, ...] = ()


def split_into_sentences(passages: Sequence[Passage]) -> list[list[str]]:
    return [[sentence.text for sentence in marked_sentences(*each)] for each in passages]


def split_into_clauses(passages: Sequence[Passage]) -> list[list[str]]:
    """A sentence stays whole if no rule fits it, or if its clauses fail a check."""
    texts = [marked_sentences(*each) for each in passages]
    distinct = dict.fromkeys(itertools.chain.from_iterable(texts))
    parses = parse([x for x in distinct if len(x.text) <= _LONGEST_SENTENCE])
    found = {each.sentence: _sentences(each) for each in parses}

    return [
        [clause for x in text for clause in _checked(x.text, found.get(x, []), passage.facts)]
        for passage, text in zip(passages, texts, strict=True)
    ]


def _checked(sentence: str, clauses: list[str], facts: Sequence[Fact]) -> list[str]:
    joined = " ".join(clauses)
    if (
        len(clauses) < 2
        or not sentence.endswith(".")
        or any(map(_BROKEN.search, clauses))
        or new_fault(sentence, joined)
        or not Matcher().keeps(facts, sentence, joined)
    ):
        return [sentence]
    # A clause that was given to the wrong noun names values that no fact relates.
    is_true = all(_are_related(Matcher().match(facts, x).stated.keys(), facts) for x in clauses)
    return clauses if is_true else [sentence]


def _are_related(values: Set[str], facts: Sequence[Fact]) -> bool:
    """Whether each has a fact with another of them."""
    # The matcher names a yes/no attribute so.
    links = [{x.subject, x.object if answer(x) is None else answer_name(x)} for x in facts]
    named = {value for link in links for value in link & values}
    return len(named) < 2 or all(any(link <= named for link in links if x in link) for x in named)


def _sentences(parsed: Parse) -> list[str]:
    reattach(parsed.words[:].root)
    root = parsed.words[:].root
    if root.pos_ not in ("VERB", "AUX") or not subject_of(root):
        return []
    clauses = sorted(_clauses(Cut(root, None), []), key=lambda clause: clause[0])
    if any(_has_a_stray_verb(pieces, head) for head, pieces in clauses):
        return []
    return [_spelled(pieces, parsed) for _, pieces in clauses]


def _has_a_stray_verb(pieces: Sequence[Piece], head: int) -> bool:
    """One that goes on from a clause that was cut out, where the parser tied it to another."""
    words = [piece for piece in pieces if not isinstance(piece, str)]
    return any(
        word.dep_ in ("conj", "dep", "ccomp", "advcl", "cc")
        and word.head.i < word.i - 1 != before.i
        for before, word in itertools.pairwise(words)
        if word.i != head and (word.pos_ in ("VERB", "AUX") or word.dep_ == "cc")
    )


def _clauses(cut: Cut, phrase: Sequence[Piece]) -> Iterator[tuple[int, list[Piece]]]:
    """Each with the place of its head. `phrase` names what the cut is about."""
    own_subject = subject_of(cut.head)
    subject = cut.about if own_subject is None or own_subject in cut.dropped else own_subject
    inner = list(_cuts(cut.head, cut, subject))
    gone = {word for each in inner for word in (*_with_its_marks(each.head), *each.dropped)}
    words = [word for word in cut.head.subtree if word not in gone and word not in cut.dropped]
    opening = [*filter(None, [cut.preposition]), *phrase, *cut.link]
    yield cut.head.i, [*opening, *_trimmed(words)]
    for each in inner:
        if each.about is None:
            yield from _clauses(each, [])
        elif each.about == cut.about:
            # A second verb goes on from the first: "Ada is known for X and admired for Y".
            supplied = cut.link if each.head.tag_ == cut.head.tag_ == "VBN" else ()
            yield from _clauses(each._replace(link=each.link or supplied), phrase)
        else:
            named = _trimmed([word for word in words if word in set(each.about.subtree)])
            if named and str(named[0]).lower() in ("a", "an") and each.head.dep_ != "conj":
                named[0] = "the"
            lead = opening if each.about == own_subject and named[:1] == words[:1] else []
            yield from _clauses(each, [*lead, *named])


def _cuts(word: Word, within: Cut, subject: Word | None) -> Iterator[Cut]:
    for child in word.children:
        if cut := cut_at(child, within.head, subject):
            yield cut
        # What is reported, or depends on a condition, is not said outright.
        elif child.dep_ not in ("ccomp", "advcl"):
            yield from _cuts(child, within, subject)


def _with_its_marks(head: Word) -> Sequence[Word]:
    words, start, end = head.doc, head.left_edge.i, head.right_edge.i + 1
    before, after = words[max(0, start - 1) : start].text, words[end : end + 1].text
    # A comma that follows closes the aside only if the sentence's verb is still to come.
    closes = after == ")" if before == "(" else after == "," and end < head.sent.root.i
    return words[start - (before in (",", "(")) : end + closes]


def _trimmed(words: Sequence[Word]) -> list[Piece]:
    inner = [at for at, word in enumerate(words) if word.text not in _MARKS]
    return list(words[inner[0] : inner[-1] + 1]) if inner else []


def _spelled(pieces: Sequence[Piece], parsed: Parse) -> str:
    """Words keep their own characters, and the space before them."""
    text, parts = parsed.sentence.text, []
    for number, piece in enumerate(pieces):
        if isinstance(piece, str):
            word, is_value, clings = piece, False, piece in (",", "'s")
        else:
            start, end = parsed.spans[piece.i]
            word, clings = text[start:end], start > 0 and text[start - 1] != " "
            is_value = any(start == at for at, _ in parsed.sentence.values)
            clings &= piece.is_punct or piece.tag_ == "POS" or _follows(piece, pieces[number - 1])
            if number and not start and not is_value and piece.pos_ != "PROPN":
                word = word[0].lower() + word[1:]
        # A capital would change a value such as "iPhone".
        if not number and (word.islower() or not is_value):
            word = word[0].upper() + word[1:]
        parts += [" " * (number > 0 and not clings), word]
    return "".join(parts).removesuffix(".") + "."


def _follows(word: Word, piece: Piece) -> bool:
    return not isinstance(piece, str) and piece.i == word.i - 1
