"""Words without their case and accents, and the closed classes of words."""

import functools
import re
import unicodedata

_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "−": "-", "–": "-", "&": "and"}
    | dict.fromkeys(map(chr, range(0x300, 0x370)), "")
)
_SEX = re.compile(r"\b(?:sex|gender|pronouns?|salutation|(?:fe)?male|(?:wo)?man)\b", re.IGNORECASE)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|_")


@functools.lru_cache(maxsize=1 << 16)
def fold(word: str) -> str:
    """Without case and accents. The package's lists of words are spelled so."""
    return unicodedata.normalize("NFKD", word).casefold().translate(_PLAIN_LETTERS)


def spell_words(name: str) -> str:
    """The words of a name: "birth Place" for "birthPlace", and "birth place" for "birth_place"."""
    return _WORD_START.sub(" ", name)


def lower_words(text: str) -> list[str]:
    """Its runs of letters, in lower case."""
    return re.findall(r"[^\W\d_]+", text.lower())


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


ARTICLES = word_set("a an the")
FUNCTION_WORDS = ARTICLES | word_set(
    """all also am and are as at be been but by can do does for from had has have he her his i if in
    is it its may me my no not of on or s she so than that their there they this to us was we were
    where which who whose will with you"""
)
"""The commonest small words. One of them is seldom a value."""
GRAMMAR = FUNCTION_WORDS | word_set(
    """about after although among another any around because before being between both could did
    during each either him however include included includes including into itself just like
    many more most much neither nor now one only onto other our out over own per same should
    since some still such t them then these those though through thus too under until up upon
    using via well what when whereas while whilst whom within without would yet your having
    additionally furthermore moreover meanwhile along alongside plus isn doesn wasn don"""
)
"""All the English words that have no content of their own."""
_FOREIGN_GRAMMAR = word_set(
    """der die das den dem des ein eine einen einem einer und ist sind hat mit von aus im in bei fur
    wird zu an auf le la les un une et est du de avec en el los las una y es con il di e het een
    van"""
)
PRONOUNS = word_set("it he she they")
POSSESSIVES = word_set("its his her their")
RELATIVES = word_set("which who whose where that")
CONJUNCTIONS = RELATIVES | word_set("and but while whereas whilst with und et y")
"""These may begin a clause."""
OPENERS = ARTICLES | PRONOUNS | POSSESSIVES | word_set("this there in at for with")
"""With a capital, these begin a sentence and are no name."""
_GENDERS = {
    code: tuple(tuple(forms.split()) for forms in listed.split(","))
    for code, listed in {
        "en": "he his him himself, she her hers herself",
        "de": "er, sie, es",
        "fr": "il, elle",
        "es": "él, ella",
        "it": "lui, lei",
        "pt": "ele, ela",
        "nl": "hij, zij ze",
        "sv": "han hans, hon hennes",
        "da": "han hans, hun hendes",
        "ru": "он его, она её",
    }.items()
}
"""By language, the forms for each gender. These and the articles keep their accents."""
_ARTICLES_OF = {
    "en": ARTICLES,
    "de": word_set(
        "der die das den dem ein eine einen einem einer dieser diese dieses am beim im vom zum zur"
    ),
    "fr": word_set("le la un une ce cet cette du au"),
    "es": word_set("el la un una este esta del al"),
    "it": word_set("il lo la un uno una questo questa"),
    "pt": word_set("o a um uma este esta do da no na"),
    "nl": word_set("de het deze dit"),
    "sv": word_set("en ett den det denna detta"),
    "da": word_set("en et den det denne dette"),
}


def gender_of(word: str, code: str) -> str | None:
    """The basic form of a pronoun that has a gender: "she" for "her"."""
    return next((forms[0] for forms in _GENDERS.get(code, ()) if word in forms), None)


def speaks_of_sex(words: str) -> bool:
    """Whether a column of this name may say which pronoun its subject takes."""
    return bool(_SEX.search(spell_words(words)))


def is_article(word: str, code: str) -> bool:
    return word in _ARTICLES_OF.get(code, ())


def is_function_word(word: str, code: str) -> bool:
    """Outside English, few are listed, and any word of two small letters is taken for one."""
    if code == "en":
        return word in FUNCTION_WORDS
    is_short = len(word) < 3 and word.isalpha() and word.islower()
    return is_short or fold(word) in _FOREIGN_GRAMMAR or is_article(word, code)
