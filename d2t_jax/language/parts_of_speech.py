"""The parts of speech and the inflections of single English words, from TextBlob's dictionary."""

import functools
import importlib.metadata
import re
from pathlib import Path

from d2t_jax.language import grammar
from d2t_jax.language.detection import ENGLISH
from d2t_jax.language.words import word_set

PREPOSITIONS = word_set(
    """about above across after against along among around as at before behind below between by
    during for from in inside into near of on onto outside over per since through to under until
    upon via with within without"""
)
_IRREGULAR_PLURALS = {
    "child": "children",
    "person": "people",
    "man": "men",
    "woman": "women",
    "foot": "feet",
}
_IRREGULAR_PASTS = {
    "is": "was",
    "are": "were",
    "has": "had",
    "does": "did",
    "can": "could",
    "comes": "came",
    "holds": "held",
    "include": "included",
    "knows": "knew",
    "leads": "led",
    "lies": "lay",
    "makes": "made",
    "runs": "ran",
    "speaks": "spoke",
    "teaches": "taught",
    "writes": "wrote",
}
_ABSTRACT = re.compile(r"(?:ware|wear|ing|ment|ure|ry|ness|ity|age|[ae]nce|ion|ism|cy|th)$")
_OF_A_PEOPLE = re.compile(r"[A-Z][a-z]+(?:an|ish|ese|ch)")
_ADJECTIVE = re.compile(r"(?:[ai]ble|less|proof|ous|ful|ic|ive|arian)$")


@functools.cache
def _dictionary() -> dict[str, str]:
    # Importing TextBlob takes seconds, for the sake of NLTK, and this file takes 50 ms.
    path = importlib.metadata.distribution("textblob").locate_file("textblob/en/en-lexicon.txt")
    lines = Path(str(path)).read_text(encoding="utf-8").splitlines()
    return dict(line.split()[:2] for line in lines if " " in line and not line.startswith(";;;"))


def tag(word: str) -> str:
    """The Penn Treebank tag that the word most often has, or one guessed from its ending."""
    if known := _dictionary().get(word):
        return known
    if word.endswith("ed"):
        return "VBN"
    if _ADJECTIVE.search(word) or _is_compound_participle(word):
        return "JJ"
    return "NNS" if re.search("[a-z]{2}[^aisu]s$", word) else "NN"


def _is_compound_participle(word: str) -> bool:
    """As "hardwearing" and "self-cleaning" are, which describe a thing and name none."""
    cuts = range(3, len(word) - 4) if word.endswith("ing") and len(word) < 30 else ()
    pairs = ((word[:cut], word[cut:].removeprefix("-")) for cut in cuts)
    known = _dictionary()
    return any((x == "self" or known.get(x) == "JJ") and y in known for x, y in pairs)


def is_common(word: str) -> bool:
    """Whether a word with a capital is an ordinary one, as "Steel" is and "French" is not."""
    if (small := _dictionary().get(word.lower())) is None:
        return word not in _dictionary() and not _OF_A_PEOPLE.fullmatch(word)
    return small not in ("NNP", "NNPS") and not (tag(word) == "JJ" and _OF_A_PEOPLE.fullmatch(word))


def is_ordinary(word: str) -> bool:
    """Whether a word's capital is only that of a heading, and not of a name or an acronym."""
    return len(word) > 1 and word == word.capitalize() and is_common(word)


def as_common(phrase: str) -> str:
    """In small letters if all its words are known as ordinary ones, and otherwise as it is."""

    def is_known(word: str) -> bool:
        small = _dictionary().get(word.lower())
        is_noun = small in ("NN", "NNS") or (small and word not in _languages())
        return bool(is_noun) and is_ordinary(word)

    words = re.findall(r"[^\W\d_]+", phrase)
    return phrase.lower() if all(x.islower() or is_known(x) for x in words) else phrase


@functools.cache
def _languages() -> frozenset[str]:
    return frozenset(ENGLISH.locale.languages.values() if ENGLISH.locale else ())


def is_adjective(word: str) -> bool:
    """Also true of "refurbished", and of "American", which is more often a part of a name."""
    return tag(word) in ("JJ", "VBN", "VBD") or bool(_OF_A_PEOPLE.fullmatch(word))


def is_common_noun(phrase: str) -> bool:
    """Whether the dictionary has its head as a singular noun."""
    words = phrase.split()
    return _dictionary().get(words[head_of(words)]) == "NN"


def is_participle(word: str) -> bool:
    return tag(word) in ("VBN", "VBD")


def is_countable(word: str) -> bool:
    """Whether it takes "a": true of "mug", and not of "mugs", "furniture" or "organic"."""
    if tag(word) in ("NNS", "NNPS"):
        return False
    has_plural = _dictionary().get(_regular_plural(word)) in ("NNS", "VBZ")
    return has_plural or (tag(word) in ("NN", "NNP") and not _ABSTRACT.search(word))


def _regular_plural(noun: str) -> str:
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def head_of(words: list[str]) -> int:
    """The place of the word that a noun phrase is about: "head" in "former head of state"."""
    after = (place for place, word in enumerate(words) if place and word in PREPOSITIONS)
    return next(after, len(words)) - 1


@functools.lru_cache(maxsize=1 << 12)
def plural(phrase: str) -> str | None:
    """That of a noun phrase, as "heads of state". None if it has none, as "equipment" has not."""
    words = phrase.split()
    noun = words[head := head_of(words)]
    if tag(noun) == "NNS":
        return phrase
    if not (noun.isalpha() and is_countable(noun)):
        return None
    words[head] = _IRREGULAR_PLURALS.get(noun) or _regular_plural(noun)
    return " ".join(words)


def singular(phrase: str) -> str:
    """With its first plural noun in the singular: "game played", "child"."""
    words = phrase.split(" ")
    irregular = {several: one for one, several in _IRREGULAR_PLURALS.items()}
    for place, word in enumerate(words):
        if tag(word) in ("NNS", "VBZ"):  # "assists" is more often a verb.
            words[place] = irregular.get(word) or grammar.singular(word)
            break
    return " ".join(words)


def past(verb: str) -> str:
    """The past tense of "is" or "plays". Any other word stays as it is."""
    if verb in _IRREGULAR_PASTS or verb == "was" or not verb.endswith("s"):
        return _IRREGULAR_PASTS.get(verb, verb)
    regular = (f"{verb[:-1]}d", f"{verb[:-1]}ed", f"{verb[:-2]}ed")
    return next((form for form in regular if _dictionary().get(form) in ("VBD", "VBN")), verb)


@functools.lru_cache(maxsize=1 << 12)
def phrase_type(phrase: str) -> str:
    """One of PHRASE_TYPES, which has an example of each."""
    words = phrase.split()
    first, head = words[0], words[head_of(words)]
    if len(words) > 1 and words[-1] in PREPOSITIONS:
        if is_participle(head) and len(words) > 2 and tag(first).startswith("NN"):
            return "other"  # "office held by"
        if is_participle(first) or is_participle(head) or tag(head) == "JJ":
            return "passive"
        if tag(first) in ("VBZ", "NNS"):
            return "verb"
        return "role" if is_countable(head) and words[-1] in ("of", "for", "in", "to") else "other"
    if tag(first) == "VBZ" and (len(words) == 1 or tag(words[1]) != "VBN"):
        return "verb"
    if first in PREPOSITIONS and len(words) > 1:
        return "adjective"
    if is_participle(first) and len(words) > 1 and words[1] in PREPOSITIONS:
        return "passive"
    if is_participle(head):
        if head == first or (len(words) == 2 and tag(first) in ("RB", "JJ")):
            return "participle"
        return "plural" if tag(words[words.index(head) - 1]) == "NNS" else "outcome"
    if tag(head) == "JJ":
        return "adjective"
    if tag(head) == "NNS":
        return "plural"
    if not head.isalpha() or not tag(head).startswith(("NN", "VB")):
        return "other"
    return "noun" if is_countable(head) else "mass"


PHRASE_TYPES = {
    "noun": "sun roof",
    "plural": "games played",
    "mass": "parking",
    "adjective": "in stock",
    "participle": "last updated",
    "passive": "owned by",
    "verb": "requires assembly",
    "role": "member of",
    "outcome": "breakfast included",
    "other": "shelf 2",
}
