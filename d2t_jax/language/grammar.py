"""How words change beside each other: "a" or "an", elision, capitals, lists and singulars."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from d2t_jax.language.detection import ENGLISH, Language
from d2t_jax.language.words import fold

_ARTICLE = re.compile(r"(?:(?:^|(?<=[.!?:] ))A|(?<![\w'’-])a)n? [\"“'‘(]?$")
_ELIDABLE = re.compile(r"(?<![\w'’-])(d(?=e)|l|(?:jus|lors|puis)?qu(?=e))[ae] $", re.IGNORECASE)
# An h may or may not allow elision, and a lone letter does not.
_FRENCH_VOWEL = re.compile(r"(?!onz|oui\b)[aeiou][^\W\d_]")
_SMALL_WORD = re.compile(r"[^\W\d_]+(?![\w@]|[.:/]\S)")
_DOTTED_I = ("tr", "az")
_NUMBER = re.compile(r"\W{0,2}(\d[\d,]*)")
_VOWEL_SOUND = re.compile(
    r"(?!eu|ewe|once\b|one(?!r)|ouij|ukr|uni(?![nmd]|ro)|unid(?:i|o)|unanim|ubi|u[fgkrstv][aeiou])"
    r"(?:[aeiou]|h(?:our|onest|onou?r|eir)|x(?![aeiouy]))"
)
_SPELLED_OUT = re.compile(
    r"LED|SUV|FAQ|HIV|MOT|SOS|MOQ|UEFI|USA|[AEIOU][A-Z]|U[A-Z]{2}|[^AEIOUY]{2}[A-Z]"
)


@functools.lru_cache(maxsize=4096)
def takes_an(words: str) -> bool:
    """Whether they begin with a vowel when spoken: "hour", "8 kg" and "LED", but not "unit"."""
    if number := _NUMBER.match(words):
        digits = number[1].replace(",", "")
        is_year = len(number[1]) == 4 and digits.isdigit() and len(digits) == 4
        return digits[0] == "8" or (
            digits[:2] in ("11", "18") and (len(digits) % 3 == 2 or is_year)
        )
    bare = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode()
    if not (found := re.search(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", bare)):
        return False
    word = found[0]
    has_no_vowel = not re.search("[aeiouy]", word.lower())
    if len(word) == 1 or has_no_vowel or (word.isupper() and _SPELLED_OUT.fullmatch(word[:4])):
        return word[0].upper() in "AEFHILMNORSX"
    return bool(_VOWEL_SOUND.match(word.lower())) or word[:3] in ("HDM", "NVM")


def leaning_start(text: str) -> int:
    """Where the last word begins, if its form may depend on the next word. Otherwise the end."""
    found = _ARTICLE.search(text) or _ELIDABLE.search(text)
    return found.start() if found else len(text)


def leaning_on(leaning: str, words: str, language: Language = ENGLISH) -> str:
    """Joins what `leaning_start` found to the next words: "an owl", "d'Orléans" and "de Lyon".

    The language is asked for last, since it may still have to be detected.
    """
    if leaning[0] in "Aa":
        article = f"{leaning[0]}{'n' if takes_an(words) else ''}{leaning[1:].lstrip('n')}"
        return (article if article == leaning or language.is_english else leaning) + words
    if _FRENCH_VOWEL.match(fold(words)) and language.base == "fr":
        return f"{leaning[:-2]}'{words}"
    return leaning + words


def unleaned(text: str, language: Language) -> str:
    """Undoes `leaning_on` for the text's last word: "an " gives "a ", and "d'" gives "de "."""
    if language.is_english and f" {text}".lower().endswith(" an "):
        return f"{text[:-2]} "
    is_elided = text.lower().replace("’", "'").endswith(("d'", "qu'"))
    return f"{text[:-1]}e " if is_elided and language.base == "fr" else text


def upper(text: str, language: Language) -> str:
    return (text.replace("i", "İ") if "i" in text and language.base in _DOTTED_I else text).upper()


def lower(text: str, language: Language) -> str:
    is_dotless = "I" in text and language.base in _DOTTED_I
    return (text.replace("I", "ı") if is_dotless else text).replace("İ", "i").lower()


def capitalised(text: str, language: Language = ENGLISH) -> str:
    """With a capital first letter. In Dutch, ij is one letter."""
    if text.startswith("ij") and language.base == "nl":
        return f"IJ{text[2:]}"
    return upper(text[:1], language) + text[1:]


def opening(value: str, language: Language) -> str:
    """A value as the first words of a sentence. "iPhone" and "www.example.org" keep their case."""
    word = _SMALL_WORD.match(value)
    return capitalised(value, language) if word and word[0].islower() else value


def listed(items: Sequence[str], language: Language) -> str:
    """As in "red and white". In a language that is not known, commas part all the items."""
    if len(items) < 2 or language.locale is None:
        return ", ".join(items)
    from babel.lists import format_list

    return format_list(items, locale=language.locale)


def singular(plural: str) -> str:
    """That of a regular English noun."""
    for ending, replacement in ((r"(?<=[^aeiou]{2})ies|(?<=[rtl])ies", "y"), (r"(?<=l)ves", "f")):
        if re.search(f"(?:{ending})$", plural) and plural not in ("calories", "valves"):
            return re.sub(f"(?:{ending})$", replacement, plural)
    return re.sub(r"(?<=ch|sh|ss)es$|(?<=x)es$|s$", "", plural)
