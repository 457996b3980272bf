"""Cuts texts and values into tokens whose keys are equal where only the spelling differs.

A number has one key, whether it is written in digits or in English words.
"""

import dataclasses
import re
from collections.abc import Collection, Sequence

from d2t_jax.language import units
from d2t_jax.language.numbers import NUMBER_WORDS, QUANTITIES, ZEROS, from_words
from d2t_jax.language.sentences import LONGEST_ABBREVIATION
from d2t_jax.language.words import FUNCTION_WORDS, fold

STOP = "."
"""The key of the end of a sentence, which keeps a mention from running into the next."""

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Scripts with no space between words.
_LETTER = rf"[^\W\d_{_UNSPACED}]"
_MARK = r"[\u0300-\u036f\u0900-\u0963]"
_TOKEN = re.compile(
    rf"""(?P<initials>(?:[A-Za-z]\.)+[A-Za-z](?!\w))
    |(?P<word>{_LETTER}+(?:{_MARK}+{_LETTER}*)*)
    |(?P<number>(?:(?<![\w.)%-])[-−–])?
        (?:\d{{1,3}}(?:\.\d{{3}})+,\d+ | \d+(?:\.\d+){{2,}} | 0,\d+
           | \d{{1,3}}(?:,\d{{3}})+(?!\d)(?:\.\d+)? | \d+,\d\d?(?!\d)
           | \d+(?:\.\d+)? | (?<![\w.)])\.\d+)
        (?P<ordinal>(?i:st|nd|rd|th)(?![a-z]))?)
    |(?P<minus>(?<![\w.)%-])[-−–](?=[{units.SIGNS}]\d))
    |(?P<grade>(?:(?<=\b[A-Z])|(?<=\b[A-Z]{{2}}))[-−](?![^\s.,;)]))
    |(?P<negation>(?<=[nN])['’][tT]\b)
    |(?P<stop>[.!?;](?=\s))
    |(?P<mark>(?<=\d)(?:''|["”″]|['’′](?![^\W\d])|\*(?![*\d])))
    |(?P<unspaced>[{_UNSPACED}])
    |(?P<symbol>(?P<sign>[^\s_.,:;!?'"`´‘’“”„«»()\[\]{{}}/\\|*‐‑‒–—―−…·。、，-]\ufe0f?)
        (?P=sign)*)""",
    re.VERBOSE,
)
_GLUED = units.SYMBOLS - {"s"} | {"x", "sq", "+"}
"""A number that has one of these glued to it is still that number. The 1990s are not 1990."""
_MARKS = {"''": '"', "”": '"', "″": '"', "’": "'", "′": "'"}
_QUOTATION = re.compile(r"""(?<!\d)["“„][^"“”„]{1,200}["”]|(?<!\w)['‘][^'‘’]{1,200}['’]""")
_MOST_NUMBER_WORDS = 24
_BEFORE_PRONOUN = frozenset({"the", "no", "this", "that", "any", "which", "another"})

_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,\d\d?|\d{1,3}(?:\.\d{3})+,\d+)")
_DECIMAL = re.compile(r"(-?)(\d{1,3}(?:,\d{3})+|\d*)(?:\.(\d+))?")


@dataclasses.dataclass(slots=True)
class Token:
    key: str
    start: int
    end: int
    is_number: bool = False
    is_vague: bool = False
    """It is more often part of the sentence than a value: "us", "first", the "one" of "one of"."""
    opens: bool = True
    """A word begins here. The 15 of "F15" is a token, so that "F-15" is equal, but opens none."""
    closes: bool = True


def tokenize(text: str, more_units: Collection[str] = ()) -> list[Token]:
    """Words, numbers, symbols and ends of sentences. Other punctuation is left out.

    A run of one symbol, such as "$$", is one token. A number may also touch `more_units`.
    """
    tokens: list[Token] = []
    word_end = -1
    quotation_ends: set[int] | None = None
    for found in _TOKEN.finditer(text):
        kind, (start, end), key = found.lastgroup, found.span(), fold(found[0])
        if kind == "stop":
            if tokens and not (key == "." and _may_be_abbreviation(tokens[-1], start)):
                tokens.append(Token(STOP, start, end))
            continue
        if kind == "mark":  # That of 27" is a unit, and that of "Apollo 12" is not.
            if quotation_ends is None:
                quotation_ends = {quotation.end() for quotation in _QUOTATION.finditer(text)}
            if start + 1 not in quotation_ends:
                tokens.append(Token(_MARKS.get(found[0], found[0]), start, end))
            continue
        if kind == "number":
            digits = key[:-2] if found["ordinal"] else key
            token = Token(_from_digits(digits), start, end, is_number=True)
        elif kind == "minus":
            token = Token("minus", start, end)
        elif key in QUANTITIES:
            token = Token(key, start, end, is_number=True)
        elif kind == "word":
            token = Token(key, start, end, is_vague=key in FUNCTION_WORDS or len(key) == 1)
        else:
            token = Token("not" if kind == "negation" else key.replace(".", ""), start, end)
        if kind in ("word", "number") or key[:1] in ("+", "#", "-"):
            if start == word_end:
                token.opens = tokens[-1].key[:1] in ("+", "#") or _is_prefix(tokens, token)
                tokens[-1].closes = tokens[-1].is_number and (key in more_units or _is_unit(key))
            word_end = end
        tokens.append(token)
    words = {token.key for token in tokens}
    if not NUMBER_WORDS.isdisjoint(words):
        tokens = _with_words_as_numbers(tokens, text)
    return _with_signs(tokens) if "minus" in words else tokens


def keys(text: str) -> tuple[str, ...]:
    return tuple([token.key for token in tokenize(text)])


def is_unspaced(token: str) -> bool:
    """Whether it is a character of a script that has no space between words."""
    return bool(re.fullmatch(f"[{_UNSPACED}]", token))


def _is_unit(key: str) -> bool:
    return key in _GLUED or (len(key) > 3 and bool(units.named(key)))


def _is_prefix(before: Sequence[Token], token: Token) -> bool:
    """Whether the last word leaves the number after it whole: "EUR12", "v1.2", "10x20"."""
    key = before[-1].key if token.is_number else ""
    is_product = key == "x" and not before[-1].opens
    return key in units.CURRENCY_CODES or is_product or (key == "v" and "." in token.key)


def _may_be_abbreviation(token: Token, full_stop: int) -> bool:
    short = len(token.key) <= LONGEST_ABBREVIATION
    return short and token.end == full_stop and not token.is_number


def _with_words_as_numbers(tokens: list[Token], text: str) -> list[Token]:
    merged: list[Token] = []
    position = 0
    while position < len(tokens):
        token, taken = tokens[position], 1
        last = merged[-1] if merged else Token("", 0, 0)
        if token.key in ZEROS and last.is_number and _adjacent(last, token, text):
            last.key, last.end = _from_digits(last.key, ZEROS[token.key]), token.end
        elif token.key in NUMBER_WORDS:
            words = _unbroken_words(tokens[position : position + _MOST_NUMBER_WORDS], text)
            number, taken = from_words(words)
            pronoun = token.key == "one" and (last.key in _BEFORE_PRONOUN or words[1:2] == ["of"])
            vague = taken == 1 and (pronoun or token.key in ("first", "second"))
            final = tokens[position + taken - 1]
            merged.append(
                Token(number, token.start, final.end, True, vague, token.opens, final.closes)
            )
        else:
            merged.append(token)
        position += taken
    return merged


def _with_signs(tokens: list[Token]) -> list[Token]:
    """Reads "minus 5" as -5, and "-$5" as a dollar sign and -5."""
    kept = []
    for position, token in enumerate(tokens):
        ahead = tokens[position + 1 : position + 3] if token.key == "minus" else []
        number = ahead[1:] if ahead and ahead[0].key in units.SIGNS else ahead[:1]
        if number and number[0].is_number:
            number[0].key, ahead[0].start = f"-{number[0].key}", token.start
        else:
            kept.append(token)
    return kept


def _unbroken_words(tokens: list[Token], text: str) -> list[str]:
    count = 1
    while count < len(tokens) and _adjacent(tokens[count - 1], tokens[count], text):
        count += 1
    return [token.key for token in tokens[:count]]


def _adjacent(left: Token, right: Token, text: str) -> bool:
    return text[left.end : right.start].strip() in ("", "-")


def _from_digits(digits: str, zeros: int = 0) -> str:
    """The key of `digits` times 10 ** zeros. That of "1,500.0" is "1500".

    A code such as "007" or "1.2.3" stays as it is. No digit is lost to rounding.
    """
    if "," in digits and _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".")
    parts = _DECIMAL.fullmatch(digits)
    if not parts:
        return digits + "0" * zeros
    sign, whole, fraction = parts.groups("")
    whole = whole.replace(",", "") or "0"
    if zeros:
        whole = (whole + fraction[:zeros].ljust(zeros, "0")).lstrip("0") or "0"
    return f"{sign}{whole}.{fraction[zeros:].rstrip('0')}".rstrip(".")
