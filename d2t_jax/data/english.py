"""English sentences: where they end, "a" or "an", and their grammar from the optional spaCy."""

import functools
import re
import unicodedata
from typing import Any

from d2t_jax.errors import UserError

# A full stop after a lone letter marks an initial, as in "Alan B. Miller" or "A.C. Milan".
_BOUNDARY = re.compile(r"(?<=[.!?])(?<!\b[^\W\d]\.)\s+")


def split_sentences(text: str) -> list[str]:
    return _BOUNDARY.split(text)


def sentence_starts(text: str) -> list[int]:
    """Where each sentence but the first begins."""
    return [boundary.end() for boundary in _BOUNDARY.finditer(text)]


ABBREVIATED = re.compile(
    r"\b(?:approx|ca|in[ck]l|excl|zzgl|bzw|vs|max|N[or]|Dr|Mrs?|Ms|St|Prof|e\.g|i\.e|z|z\. ?B)\. ?$"
)
"""The end of a text whose last full stop ends no sentence."""
_ENGLISH = re.compile(
    r"\b(?:the|it|its|this|and|with|has|have|from|for|to|are|not|by|at|she|he|they|made|weighs|costs"
    r"|(?<!\bhet )is(?! een\b)|of)\b"
)
_FOREIGN = re.compile(
    r"\b(?:der|die|das|und|ist|ein\w{0,2}|mit|von|hat|nicht|er|sie|es|aus|im|für|le|la|les|et|est|une?"
    r"|des|du|il|elle|avec|de|el|los|las|y|una|con|por|tiene|está|di|che|è|ha|het|een|van|heeft|uma?"
    r"|com|não|é|tem|och|är|ett|har|og|jest|się|je|ve|bir|dan|yang)\b|\w*[^\W\x00-\x7f]\w*"
)
_NUMBER = re.compile(r"\W{0,2}(\d[\d,]*)")
_VOWEL_SOUND = re.compile(
    r"(?!eu|ewe|once\b|one(?!r)|ouij|ukr|uni(?![nmd]|ro)|unid(?:i|o)|unanim|ubi|u[fgkrstv][aeiou])"
    r"(?:[aeiou]|h(?:our|onest|onou?r|eir)|x(?![aeiouy]))"
)
_SPELLED_OUT = re.compile(
    r"LED|SUV|FAQ|HIV|MOT|SOS|MOQ|UEFI|USA|[AEIOU][A-Z]|U[A-Z]{2}|[^AEIOUY]{2}[A-Z]"
)


def is_english(text: str) -> bool:
    """Judged by its small words. A text that has none of any language counts as English."""
    return len(_ENGLISH.findall(text.lower())) >= len(_FOREIGN.findall(text.lower()))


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


_MODEL = "en_core_web_sm"


@functools.cache
def english(with_parser: bool, needed_for: str) -> Any:
    """It tags parts of speech. `needed_for` opens the message if it is not installed."""
    download = f"python -m spacy download {_MODEL}"
    try:
        import spacy
    except ImportError as error:
        raise UserError(
            f"{needed_for} needs spaCy and its English model. Install them with: "
            f"pip install 'd2t_jax[spacy]' && {download}"
        ) from error
    idle = ["senter", "ner", "lemmatizer", *([] if with_parser else ["parser"])]
    try:
        return spacy.load(_MODEL, exclude=idle)
    except OSError as error:
        raise UserError(
            f"{needed_for} needs spaCy's English model. Install it with: {download}"
        ) from error
