"""Mends three ways in which the parser often misreads a modifier."""

from d2t_jax.systems.felix.parsing import Word

NOUNS = ("NOUN", "PROPN")


def subject_of(verb: Word) -> Word | None:
    return next((x for x in verb.children if x.dep_ in ("nsubj", "nsubjpass")), None)


def reattach(root: Word) -> None:
    """Changes the parse in place, and may give it another root."""
    for word in root.doc:
        if word.dep_ == "relcl":
            _to_the_nearest_noun(word)
    if subject := subject_of(root):
        _asides_to_the_subject(root, subject)
        _unmarked_relative(root, subject)


def _to_the_nearest_noun(relative: Word) -> None:
    """In "the leader of Spain, whose currency is", the currency is Spain's."""
    first = relative.left_edge
    before = [x for x in first.doc[max(0, first.i - 2) : first.i] if x.text != ","][-1:]
    for noun in before if first.tag_.startswith("W") else ():
        if noun.pos_ in NOUNS and noun.dep_ in ("pobj", "dobj", "attr"):
            relative.head = noun


def _asides_to_the_subject(verb: Word, subject: Word) -> None:
    """As in "Ada, born in London, is"."""
    for word in list(verb.lefts):
        is_aside = word.i > subject.i and word.left_edge.nbor(-1).text == ","
        relation = {"VBN": "acl", "JJ": "amod", "IN": "prep"}.get(word.tag_)
        if is_aside and relation and word.dep_ in ("advcl", "prep") and not subject_of(word):
            word.head, word.dep_ = subject, relation


def _unmarked_relative(verb: Word, noun: Word) -> None:
    """In "The club Ada played for was Ajax", the main verb is the second."""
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
