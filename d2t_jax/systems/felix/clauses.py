"""Splits texts into clauses, each of which is a sentence of its own.

The rules are the three of Zhang et al. (2020), over a dependency parse alone. Each rule looks at
one word below a clause's verb, and says whether a new clause starts there.
"""

import itertools
import re
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from d2t_jax.data.records import Fact
from d2t_jax.inputs.templates import answer
from d2t_jax.matching import Matcher, align, answer_name
from d2t_jax.systems.felix.parsing import (
    NOUNS,
    Parse,
    Word,
    marked_sentences,
    parse,
    reattach,
    subject_of,
)
from d2t_jax.systems.felix.surface import new_fault

_LONGEST_SENTENCE = 1000
"""A sentence with more characters than this is not split."""
_MARKS = (",", ";", ".")
_BROKEN = re.compile(
    r"^(?:Wh(?:o|ich|ere|ose)|That) [^A-Z]*$|^Where |\bwh(?:o|ich|ere|ose)(?:'s)?\.$|\.,"
)

ClauseWord = Word | str
"""A word of the sentence, or one that a rule supplies."""

# A phrase that opens with one of these says where or what its noun is.
_STATES = ("in", "at", "on", "near", "from", "of", "by", "under", "within", "beside", "next")
_QUANTIFIERS = ("no", "only", "every", "any", "each", "all")
# After "was born in Rome and", these are past tenses. Others in -ed may be that, or passives.
_INTRANSITIVES = (
    *("died", "retired", "graduated", "worked", "played", "served", "lived", "studied"),
    *("resided", "competed", "performed", "passed", "ceased", "ended", "started", "moved"),
)
_TRANSITIVES = ("published", "named", "renamed", "added", "educated", "killed", "selected", "hired")
_PAST_EVENTS = ("born", "founded", "established", "built", "created", "written", "completed")


class Passage(NamedTuple):
    text: str
    facts: tuple[Fact, ...] = ()


class Cut(NamedTuple):
    head: Word
    """This word and the words below it make the new clause."""
    about: Word | None
    """The noun whose phrase opens that clause. None if it has its own subject."""
    link: Sequence[ClauseWord] = ()
    """The words that follow the noun's phrase."""
    dropped: Sequence[Word] = ()
    preposition: str = ""
    """The word that precedes the noun's phrase."""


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
    is_true = all(_are_related(align(facts, x).stated.keys(), facts) for x in clauses)
    return clauses if is_true else [sentence]


def _are_related(values: Set[str], facts: Sequence[Fact]) -> bool:
    """Whether each of the values shares a fact with another of them."""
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
    if any(_has_a_stray_verb(clause, head) for head, clause in clauses):
        return []
    return [_spelled(clause, parsed) for _, clause in clauses]


def _has_a_stray_verb(clause: Sequence[ClauseWord], head: int) -> bool:
    """Whether a verb continues a clause that was cut out, but the parser tied it to another."""
    words = [item for item in clause if not isinstance(item, str)]
    return any(
        word.dep_ in ("conj", "dep", "ccomp", "advcl", "cc")
        and word.head.i < word.i - 1 != before.i
        for before, word in itertools.pairwise(words)
        if word.i != head and (word.pos_ in ("VERB", "AUX") or word.dep_ == "cc")
    )


def _clauses(cut: Cut, phrase: Sequence[ClauseWord]) -> Iterator[tuple[int, list[ClauseWord]]]:
    """Yields each clause with the place of its head. `phrase` names what the cut is about."""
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


def _trimmed(words: Sequence[Word]) -> list[ClauseWord]:
    inner = [at for at, word in enumerate(words) if word.text not in _MARKS]
    return list(words[inner[0] : inner[-1] + 1]) if inner else []


def _spelled(clause: Sequence[ClauseWord], parsed: Parse) -> str:
    """Joins the words into a text, each with its own characters and the space before it."""
    text, parts = parsed.sentence.text, []
    for number, item in enumerate(clause):
        if isinstance(item, str):
            word, is_value, clings = item, False, item in (",", "'s")
        else:
            start, end = parsed.spans[item.i]
            word, clings = text[start:end], start > 0 and text[start - 1] != " "
            is_value = any(start == at for at, _ in parsed.sentence.values)
            clings &= item.is_punct or item.tag_ == "POS" or _follows(item, clause[number - 1])
            if number and not start and not is_value and item.pos_ != "PROPN":
                word = word[0].lower() + word[1:]
        # A capital would change a value such as "iPhone".
        if not number and (word.islower() or not is_value):
            word = word[0].upper() + word[1:]
        parts += [" " * (number > 0 and not clings), word]
    return "".join(parts).removesuffix(".") + "."


def _follows(word: Word, item: ClauseWord) -> bool:
    return not isinstance(item, str) and item.i == word.i - 1


def cut_at(word: Word, verb: Word, subject: Word | None) -> Cut | None:
    """`verb` heads the clause that `word` is in, and `subject` is what that clause is about."""
    if word.dep_ != "conj" and _is_restrictive(word, verb):
        return None
    return (
        _wh(word, verb, subject)
        or _conjunction(word, verb, subject)
        or _insertion(word, verb, subject)
    )


def _is_restrictive(word: Word, verb: Word) -> bool:
    """Whether a cut would assert what is denied, as in "is not a pub that serves tea"."""
    is_denied = _has(verb, "neg") and word.head.i > verb.i
    return is_denied or any(x.lower_ in _QUANTIFIERS for x in word.head.lefts)


def _wh(word: Word, verb: Word, subject: Word | None) -> Cut | None:
    """Cuts at a relative pronoun, and replaces it with the noun that it stands for."""
    first = next((x for x in word.subtree if not x.is_punct), word)
    if word.dep_ != "relcl" or first.tag_ not in ("WDT", "WP", "WP$", "WRB"):
        return None
    # A head that is no noun shows a misreading, or a remark on the whole sentence.
    if word.head.pos_ not in (*NOUNS, "NUM") or first.lower_ in ("when", "why", "what", "how"):
        return None
    if first.doc[first.i + 1 : first.i + 2].text in ("'s", "’s"):  # Often a slip for "whose".
        return None
    about = _referent(word.head, verb, subject)
    if first.lower_ == "where":
        is_whole = word.pos_ in ("VERB", "AUX") and (subject_of(word) or _has(word, "expl"))
        # What follows an "and" there may be in that place too, or may not.
        is_alone = not any(x.lower_ == "and" for x in word.doc[word.i :])
        return Cut(word, word.head, [","], [first], "in") if is_whole and is_alone else None
    # "Ajax, which Bosz manages" would give "Ajax Bosz manages".
    is_object = first.lower_ != "whose" and subject_of(word) not in (None, first)
    if is_object and (about != word.head or about.pos_ != "NOUN"):
        return None
    # In "the capital of Spain, which is Madrid", the clause may be about either.
    owner = word.head.head.head if word.head.head.lower_ == "of" else None
    if owner is not None and owner == subject and first.lower_ != "whose":
        return None
    return Cut(word, about, ["'s"] * (first.lower_ == "whose"), [first])


def _conjunction(word: Word, verb: Word, subject: Word | None) -> Cut | None:
    """Cuts at an "and", and repeats the subject if the second clause has none."""
    if word.dep_ != "conj" or word.head != verb or word.pos_ not in ("VERB", "AUX"):
        return None
    joined = [x for each in (word, *word.conjuncts) for x in each.children if x.dep_ == "cc"]
    if not joined or any(x.lower_ not in ("and", "plus") for x in joined):
        return None
    dropped = [x for x in verb.children if x.dep_ == "cc"]
    if own := subject_of(word):
        return None if own.left_edge.tag_.startswith("W") else Cut(word, None, (), dropped)
    if _has(word, "expl"):
        return Cut(word, None, (), dropped)
    # After "whose leader is Lee and is made", the parser's subject is seldom the one that is meant.
    if any(x.lower_ == "whose" for x in verb.subtree if x.i < verb.i):
        return None
    if (borrowed := _shared_auxiliaries(word, verb)) is None:
        return None
    # In "is not sold and used" or "writes and sells books", the second verb is not on its own.
    is_bare = not any(x.dep_ not in ("cc", "conj", "punct") for x in verb.rights)
    if (
        subject is None
        or (borrowed and _has(verb, "neg"))
        or (is_bare and not _has(word, "advmod"))
    ):
        return None
    return Cut(word, subject, borrowed, dropped)


def _insertion(word: Word, verb: Word, subject: Word | None) -> Cut | None:
    """Cuts out a modifier: "Ada, a writer, sings" gives "Ada is a writer"."""
    noun = word.head
    if word.dep_ == "advcl" and noun == verb and word.tag_ == "VBN" and word.left_edge.i == 0:
        opens = subject and word == word.left_edge and not subject_of(word)
        return Cut(word, subject, [_copula(subject, word)]) if opens else None
    if noun.pos_ not in NOUNS:
        return None
    about = _referent(noun, verb, subject)
    if word.dep_ == "relcl":
        return Cut(word, noun) if subject_of(word) and word.left_edge.tag_[0] not in "IW" else None
    set_off = word.i > noun.i and word.left_edge.nbor(-1).text in (",", "(")
    is_participle = word.dep_ == "acl" and word.tag_ == "VBN" and not subject_of(word)
    # "London, England" does not say that London is England.
    is_apposition = word.dep_ == "appos" and (
        word.left_edge.lower_ in ("a", "an") or (word.pos_ == "NOUN" and _has(word, "det"))
    )
    # A description of the subject needs no comma: "Bakso is a dish made with beef".
    is_said = set_off or (is_participle and about != noun)
    is_modifier = word.n_rights and (
        word.dep_ == "amod" or (word.dep_ == "prep" and word.lower_ in _STATES)
    )
    if set_off and word.dep_ == "prep" and word.lower_ == "with":
        return Cut(word, about, ["have" if _is_plural(about) else "has"], [word])
    if is_said and (is_participle or is_apposition or is_modifier):
        return Cut(word, about, [_copula(about, word)])
    return None


def _referent(noun: Word, verb: Word, subject: Word | None) -> Word:
    """The word that a relative clause on `noun` is about: Ada, in "Ada is a writer who sings"."""
    is_description = noun.dep_ == "attr" and noun.head == verb and noun.pos_ == "NOUN"
    return subject if subject and is_description and not noun.conjuncts else noun


def _shared_auxiliaries(word: Word, verb: Word) -> list[ClauseWord] | None:
    """Returns the auxiliaries that `word` leaves out, or None if that is unsure.

    In "is located in Rome and owned by Ada", "owned" leaves out "is".
    """
    if _has(word, "aux", "auxpass"):
        return []
    before = [x for x in verb.lefts if x.dep_ in ("aux", "auxpass")]
    before = before or [verb] * (verb.pos_ == "AUX")
    if word.tag_ in ("VB", "VBG"):
        is_modal = any(x.tag_ == "MD" or x.lower_ in ("do", "does", "did") for x in before)
        return before if is_modal == (word.tag_ == "VB") else []
    if word.tag_ not in ("VBN", "VBD") or _has(word, "dobj") or not before:
        return []
    is_passive = _has(word, "agent") or (word.tag_ == "VBN" and not word.lower_.endswith("ed"))
    is_present = before[-1].lower_ in ("is", "are", "been", "be")
    if word.lower_ in _INTRANSITIVES and not (is_present or is_passive):
        return []
    if is_passive or word.lower_ in _TRANSITIVES or (is_present and word.tag_ == "VBN"):
        return before
    return None if word.lower_.endswith("ed") else []


def _copula(noun: Word, modifier: Word) -> str:
    is_past = modifier.lower_ in _PAST_EVENTS
    return (("is", "are"), ("was", "were"))[is_past][_is_plural(noun)]


def _is_plural(noun: Word) -> bool:
    return noun.tag_ == "NNS" or noun.lower_ == "they"


def _has(word: Word, *relations: str) -> bool:
    return any(child.dep_ in relations for child in word.children)
