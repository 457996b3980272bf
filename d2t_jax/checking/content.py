"""Compares the words that a text has outside its values with those of its facts."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence

from d2t_jax.checking import quantities
from d2t_jax.data.records import Fact
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language import negation
from d2t_jax.language.senses import LINKING, THINGS, content_words, sense, senses
from d2t_jax.language.stems import bases
from d2t_jax.matching.alignment import LONGEST_SENTENCE, Alignment, Word
from d2t_jax.matching.renderings import spelled

_DENIALS = negation.DENIALS | {"free"}
_INITIALS = re.compile(r"\b(?:[A-Z]\.?){2,5}(?!\w)")


@functools.lru_cache(maxsize=1 << 12)
def attribute(predicate: str) -> str:
    """The predicate in words, without its unit: "Body Mass (g)" is "body mass"."""
    return spell_predicate(quantities.without_unit(predicate))


def new_words(alignment: Alignment, words: Iterable[Word], with_things: bool = False) -> list[Word]:
    """The words with a meaning of their own that no fact accounts for."""
    known = _senses_of(alignment.facts)

    def is_new(key: str) -> bool:
        is_light = key in LINKING or (not with_things and key.removesuffix("s") in THINGS)
        is_known = sense(key) in known or key in alignment.usual_words or quantities.is_unit(key)
        return len(key) > 1 and key.isalpha() and not (is_light or is_known)

    return [word for word in words if word.is_content and is_new(word.key)]


def denies(alignment: Alignment, words: Iterable[Word]) -> bool:
    """Whether the words have a negation that is no part of the facts."""
    keys = (word.key for word in words if not word.value and word.key in _DENIALS)
    return any(sense(key) not in _senses_of(alignment.facts) for key in keys)


def overlap(alignment: Alignment, value: str) -> float:
    """The share of a value's words that the text has outside the mentions of other values.

    It is 0 if the text lacks the first word: "penguin" is no short form of "Adelie penguin".
    """
    own = content_words(alignment.spelling(value))
    forms, initials = _short_forms(alignment)
    if len(own) > 1 and "".join(word[0] for word in own) in initials:
        return 1.0
    found = [x in forms or (len(x) > 4 and x.isalpha() and x[:-1] in forms) for x in own]
    return sum(found) / len(found) if found and found[0] else 0.0


def nearest(alignment: Alignment, value: str) -> list[Word]:
    """The whole text, or of a long one the sentence that has the most of a value's words."""
    if len(alignment.words) <= LONGEST_SENTENCE:
        return alignment.words
    own = senses(alignment.spelling(value))
    return max(alignment.sentences, key=lambda words: len(own & {sense(x.key) for x in words}))


def clause_about(alignment: Alignment, fact: Fact) -> list[Word]:
    """The clause that has all the words of a fact's predicate, if there is just one."""
    own = senses(attribute(fact.predicate))
    found = [x for x in alignment.clauses if own <= {sense(y.key) for y in x if not y.value}]
    return found[0] if own and len(found) == 1 else []


def is_name(alignment: Alignment, word: Word) -> bool:
    opens = alignment.sentences[word.sentence][0] is word
    return not opens and alignment.text[word.start].isupper()


def phrases(alignment: Alignment, words: Sequence[Word]) -> str:
    """The words as the text has them, with commas between those that stand apart."""
    runs = itertools.groupby(enumerate(words), lambda pair: pair[1].place - pair[0])
    return ", ".join(alignment.quote([word for _, word in run]) for _, run in runs)


@functools.lru_cache(maxsize=16)
def _senses_of(facts: tuple[Fact, ...]) -> frozenset[str]:
    parts = ((spelled(s), spell_predicate(p), spelled(o)) for s, p, o in facts)
    return frozenset().union(*(senses(part) for three in parts for part in three))


@functools.lru_cache(maxsize=1)
def _short_forms(alignment: Alignment) -> tuple[set[str], set[str]]:
    """What may be a value's short form: the words outside values, and initials such as "US".

    Each word also counts without its ending, so that "Japanese" gives "japan".
    """
    outside = " ".join(word.key for word in alignment.words if not word.value)
    forms = {base for word in content_words(outside) for base in bases(word)}
    initials = (found.replace(".", "").lower() for found in _INITIALS.findall(alignment.text))
    return forms, {"us" if each == "usa" else each for each in initials}
