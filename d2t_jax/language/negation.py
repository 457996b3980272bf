"""The words that deny, and those that answer yes or no. They are spelled as `fold` gives them."""

import re

from d2t_jax.language.words import fold, word_set

ENGLISH = word_set("not no non never neither nor without cannot lack lacks lacking isnt doesnt")
FOREIGN = word_set(
    """nicht nein kein keine keinen keinem keiner keines ohne weder nie pas sans aucun aucune ni sin
    nunca tampoco senza nessun nessuna nao sem nem niet nee geen zonder ikke inte nej ingen uden
    uten utan neni nejsou nema bez не нет без ни 不 非 没 无"""
)
NEGATIONS = ENGLISH | FOREIGN
NEAR_NEGATIONS = word_set("hardly barely nothing none")
"""These cast doubt on what follows them, and may or may not deny it."""
DENIALS = ENGLISH | NEAR_NEGATIONS

ANSWERS = {"yes": True, "true": True, "no": False, "false": False}
ENGLISH_ANSWERS = (("yes", "no"), ("true", "false"), ("y", "n"))
ANSWER_PAIRS = (
    *ENGLISH_ANSWERS,
    *(("ja", "nein"), ("ja", "nee"), ("ja", "nej"), ("oui", "non"), ("si", "no"), ("sim", "nao")),
)
"""Each yes with the no that goes with it."""
OTHER_ANSWERS = {
    word: word == pair[0] for pair in ANSWER_PAIRS for word in pair if word not in ANSWERS
}
"""These may also be plain values, as N is for north."""

_CONTRACTION = re.compile(r"\w*n['’]t")


def is_negation(word: str) -> bool:
    """Whether a word, as a text spells it, turns its sentence round: "Not", "isn't", "kein"."""
    key = fold(word)
    return key in NEGATIONS or key in NEAR_NEGATIONS or bool(_CONTRACTION.fullmatch(key))


def is_yes_or_no(value: str) -> bool:
    return fold(value) in ANSWERS or fold(value) in OTHER_ANSWERS
