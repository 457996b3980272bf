"""Words without their case and accents, and the closed classes of words."""

import functools
import re
import unicodedata

_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "−": "-", "–": "-", "&": "and"}
    | dict.fromkeys(map(chr, range(0x300, 0x370)), "")
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|_")


@functools.lru_cache(maxsize=1 << 16)
def fold(word: str) -> str:
    """Without case and accents. The package's lists of words are spelled so."""
    return unicodedata.normalize("NFKD", word).casefold().translate(_PLAIN_LETTERS)


def spell_words(name: str) -> str:
    """The words of a name: "birth Place" for "birthPlace", and "birth place" for "birth_place"."""
    return _WORD_START.sub(" ", name)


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
FOREIGN_GRAMMAR = word_set(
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
