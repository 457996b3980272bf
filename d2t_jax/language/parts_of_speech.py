"""The parts of speech and the inflections of single English words, from TextBlob's dictionary."""

import collections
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
_ASKING = word_set("how what which where when why who do does did would will should")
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
    "have": "had",
    "does": "did",
    "costs": "cost",
    "goes": "went",
    "begins": "began",
    "drives": "drove",
    "gives": "gave",
    "grows": "grew",
    "meets": "met",
    "sleeps": "slept",
    "wears": "wore",
    "rises": "rose",
    "falls": "fell",
    "takes": "took",
    "sells": "sold",
    "pays": "paid",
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
    tags = dict(line.split()[:2] for line in lines if " " in line and not line.startswith(";;;"))
    for own_tag, words in _own_words().items():
        tags |= dict.fromkeys(words, "NN" if own_tag == "MASS" else own_tag)
    return tags


@functools.cache
def _own_words() -> dict[str, set[str]]:
    """By tag, the words that TextBlob's dictionary lacks, or that tables use in another way."""
    words = collections.defaultdict(set)
    for line in (Path(__file__).parent / "english_words.txt").read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            own_tag, *listed = line.split()
            words[own_tag].update(listed)
    return words


def is_word(word: str) -> bool:
    """Whether the dictionary has it as an English word, and not just as a name or a symbol."""
    return _dictionary().get(word, "NNP") not in ("NNP", "NNPS", "FW", "SYM", "LS")


def is_name(word: str) -> bool:
    """Whether the dictionary has it as a name that is no acronym."""
    return len(word) > 3 and word in _dictionary() and word.upper() not in _dictionary()


def tag(word: str) -> str:
    """The Penn Treebank tag that the word most often has, or one guessed from its ending."""
    if word.startswith("self-") and word.endswith("ing"):
        return "JJ"
    if known := _dictionary().get(word):
        return known
    if "-" in word[1:-1]:  # "gluten-free" and "sub-types", but not "check-in"
        last = tag(word.rpartition("-")[2])
        return "JJ" if last in ("JJ", "VBN", "VBD", "VBG") else "NNS" if last == "NNS" else "NN"
    if word.endswith("ed"):
        return "VBN"
    if _ADJECTIVE.search(word) or _is_compound_participle(word):
        return "JJ"
    return "NNS" if re.search("[a-z]{2}[^aisu]s$", word) else "NN"


def _is_compound_participle(word: str) -> bool:
    """As "hardwearing" is, which describes a thing and names none."""
    cuts = range(3, len(word) - 4) if word.endswith("ing") and len(word) < 30 else ()
    known = _dictionary()
    return any(known.get(word[:cut]) == "JJ" and word[cut:] in known for cut in cuts)


def is_common(word: str) -> bool:
    """Whether a word with a capital is an ordinary one, as "Steel" is and "French" is not."""
    if word in _own_words()["NNP"]:
        return False
    if word.lower() in _own_words()["NN"] or word.lower() in _own_words()["JJ"]:
        return True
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
        is_noun = small in ("NN", "NNS") or (small and word not in languages())
        return bool(is_noun) and is_ordinary(word)

    words = re.findall(r"[^\W\d_]+", phrase)
    return phrase.lower() if all(x.islower() or is_known(x) for x in words) else phrase


@functools.cache
def languages() -> frozenset[str]:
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
    if word.startswith(("by-", "sub-", "co-")):
        word = word.partition("-")[2] or word
    if not takes_article(word):
        return False
    has_plural = _dictionary().get(regular_plural(word)) in ("NNS", "VBZ")
    return has_plural or (tag(word) in ("NN", "NNP") and not _ABSTRACT.search(word))


def takes_article(phrase: str) -> bool:
    """False if its head is a plural, or a noun such as "parking" that never follows "a"."""
    words = phrase.split()
    head = words[head_of(words)]
    is_unpaired = regular_plural(head) not in _dictionary() and bool(_ABSTRACT.search(head))
    is_activity = is_unpaired or (len(head) > 5 and head.endswith("ing"))
    is_activity = is_activity and head not in _own_words()["NN"]
    return tag(head) not in ("NNS", "NNPS") and head not in _own_words()["MASS"] and not is_activity


def regular_plural(noun: str) -> str:
    if noun in _IRREGULAR_PLURALS:
        return _IRREGULAR_PLURALS[noun]
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


@functools.lru_cache(maxsize=1 << 12)
def has_preposition(words: str) -> bool:
    return not PREPOSITIONS.isdisjoint(words.split())


def head_of(words: list[str]) -> int:
    """The place of the word that a noun phrase is about: "head" in "former head of state"."""
    after = (place for place, word in enumerate(words) if place and word in PREPOSITIONS)
    return next(after, len(words)) - 1


@functools.lru_cache(maxsize=1 << 12)
def plural(phrase: str) -> str | None:
    """That of a noun phrase, as "heads of state". None if it has none, as "equipment" has not."""
    words = phrase.split()
    noun = words[head := head_of(words)]
    if tag(noun) in ("NNS", "VBZ") or (
        head and is_participle(noun) and tag(words[head - 1]) == "NNS"
    ):
        return phrase
    if not (noun.isalpha() and is_countable(noun)) or noun.endswith("ies"):  # "species"
        return None
    words[head] = regular_plural(noun)
    return " ".join(words)


def plural_verb(verb: str) -> str:
    """What "is" or "plays" is after "they". Any other word stays as it is."""
    irregular = {"is": "are", "was": "were", "has": "have", "does": "do", "goes": "go"}
    return irregular.get(verb) or ("lie" if verb == "lies" else grammar.singular(verb))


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
    regular = (f"{verb[:-1]}d", f"{verb[:-1]}ed", f"{verb[:-2]}ed", f"{verb[:-1]}{verb[-2:-1]}ed")
    return next((form for form in regular if _dictionary().get(form) in ("VBD", "VBN")), verb)


@functools.lru_cache(maxsize=1 << 14)
def phrase_types(phrase: str) -> frozenset[str]:
    """Those of PHRASE_TYPES that it may be. "rebounds per game" may be a verb or a plural."""
    words, likeliest = phrase.split(), _phrase_type(phrase)
    is_counted = len(words) == 1 or words[1] == "per" or is_participle(words[1])
    if likeliest == "verb" and is_common_noun(grammar.singular(phrase)) and " " not in phrase:
        return frozenset(("verb", "plural") if phrase in _own_words()["VBZ"] else ("plural",))
    if likeliest == "verb" and is_counted:
        return frozenset(("verb", "plural"))
    if likeliest == "adjective" and len(words) == 1 and phrase.endswith("ed"):
        return frozenset(("adjective", "participial"))
    is_noun = _dictionary().get(regular_plural(words[-1])) in ("NNS", "VBZ")
    is_noun = is_noun or (words[-1].isalpha() and words[-1] not in _dictionary())
    if likeliest == "adjective" and is_noun and words[0] not in PREPOSITIONS:  # "alert"
        return frozenset(("adjective", "noun"))
    return frozenset((likeliest,))


def _phrase_type(phrase: str) -> str:
    words = phrase.split()
    first, head = words[0], words[head_of(words)]
    if len(words) > 2 and (first in _ASKING or words[1] in ("you", "your")):
        return "question"
    if words[-1] in PREPOSITIONS:
        if first in PREPOSITIONS:  # "on loan to", and "since"
            return "passive" if len(words) > 2 else "stranded"
        if is_participle(head) and len(words) > 2 and tag(first).startswith("NN"):
            return "stranded"
        if is_participle(first) or is_participle(head) or tag(head).startswith("JJ"):
            return "passive"
        if tag(first) in ("VBZ", "NNS"):
            return "verb"
        return (
            "role" if is_countable(head) and words[-1] in ("of", "for", "in", "to") else "stranded"
        )
    if tag(first) == "VBZ" or (tag(first) == "NNS" and words[1:] and tag(words[1]) == "RB"):
        return "verb"
    if first in PREPOSITIONS and len(words) > 1:
        return "adjective"
    if is_participle(first) and len(words) > 1 and words[1] in PREPOSITIONS:
        return "passive"
    if is_participle(head):
        if head == first or (len(words) == 2 and tag(first) in ("RB", "JJ")):
            return "participle"
        return "plural" if tag(words[words.index(head) - 1]) == "NNS" else "outcome"
    if tag(head) == "JJ":  # Nothing "is keep warm" or "is door open".
        is_modified = is_participle(first) or tag(first).startswith(("JJ", "RB", "CD"))
        return "adjective" if is_modified else "other"
    if tag(head) in ("NNS", "VBZ"):
        return "plural"
    if tag(head) == "VBG":
        return "gerund"
    if not head.replace("-", "").isalpha() or not tag(head).startswith(("NN", "VB")):
        return "other"
    return "noun" if is_countable(head) else "mass"


PHRASE_TYPES = {
    "noun": "sun roof",
    "plural": "games played",
    "mass": "parking",
    "adjective": "in stock",
    "participle": "last updated",
    "participial": "ringed",
    "passive": "owned by",
    "verb": "requires assembly",
    "role": "member of",
    "outcome": "breakfast included",
    "gerund": "teaching",
    "question": "how did you travel",
    "stranded": "office held by",
    "other": "shelf 2",
}
