"""Cuts texts and values into tokens whose keys are equal where only the spelling differs.

A number has one key, whether it is written in digits or in English words.
"""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Collection, Sequence

STOP = "."
"""The key of the end of a sentence, which keeps a mention from running into the next."""

FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a all also am an and are as at be been but by can do does for from had has have he her
        his i if in is it its may me my no not of on or s she so than that the their there they
        this to us was we were where which who whose will with you""",
    )
)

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
    |(?P<minus>(?<![\w.)%-])[-−–](?=[$€£¥₹]\d))
    |(?P<grade>(?:(?<=\b[A-Z])|(?<=\b[A-Z]{{2}}))[-−](?![^\s.,;)]))
    |(?P<negation>(?<=[nN])['’][tT]\b)
    |(?P<stop>[.!?;](?=\s))
    |(?P<mark>(?<=\d)(?:''|["”″]|['’′](?![^\W\d])|\*(?![*\d])))
    |(?P<unspaced>[{_UNSPACED}])
    |(?P<symbol>(?P<sign>[^\s_.,:;!?'"`´‘’“”„«»()\[\]{{}}/\\|*‐‑‒–—―−…·。、，-]\ufe0f?)
        (?P=sign)*)""",
    re.VERBOSE,
)
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "−": "-", "–": "-", "&": "and"}
    | dict.fromkeys(map(chr, range(0x300, 0x370)), "")
)
_UNITS = frozenset(
    re.findall(
        r"\w+",
        """mm cm m km in inch ft yd mi sq sqm sqft mg g kg t oz lb lbs ml cl l cc gal hp v mv kv w
        kw mw wh kwh ma mah ah hz khz mhz ghz db rpm psi bar nm lm mph kph kmh cal kcal kj kb mb gb
        tb mbps gbps mp px dpi fps ms sec min mins h hr hrs pcs x metres meters eur usd gbp chf
        m2 m3 cm2 cm3 km2 ft2 μm μg μl ω kω ohm va kva pa hpa kpa mpa ps pk dl yr yrs kr""",
    )
)
"""A number that has one of these glued to it is still that number."""
_CURRENCY_CODES = frozenset({"eur", "usd", "gbp", "chf"})
_MARKS = {"''": '"', "”": '"', "″": '"', "’": "'", "′": "'"}
_QUOTATION = re.compile(r"""(?<!\d)["“„][^"“”„]{1,200}["”]|(?<!\w)['‘][^'‘’]{1,200}['’]""")
_QUANTITIES = frozenset(
    re.findall(r"\w+", "half twice thrice dozen dozens hundreds thousands millions billions")
)
_LONGEST_ABBREVIATION = 4
_MOST_NUMBER_WORDS = 24
_BEFORE_PRONOUN = frozenset({"the", "no", "this", "that", "any", "which", "another"})


def _counted(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + i * step for i, word in enumerate(words.split())}


_ORDINALS = (
    _counted("first second third fourth fifth sixth seventh eighth ninth tenth eleventh", 1)
    | _counted("twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth", 12)
    | {"nineteenth": 19, "twentieth": 20, "thirtieth": 30}
)
_TENS = _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, step=10)
_BELOW_HUNDRED = (
    _counted("zero one two three four five six seven eight nine ten eleven twelve thirteen", 0)
    | _counted("fourteen fifteen sixteen seventeen eighteen nineteen", 14)
    | _TENS
    | _ORDINALS
)
_ZEROS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_NUMBER_WORDS = frozenset(_BELOW_HUNDRED | _ZEROS)
AMOUNT_WORDS = _NUMBER_WORDS | {"half", "twice", "dozen"}
"""Words that give an amount or a rank, even where the matcher reads no number in them."""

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


@functools.lru_cache(maxsize=1 << 16)
def fold(word: str) -> str:
    """Without case and accents."""
    return unicodedata.normalize("NFKD", word).casefold().translate(_PLAIN_LETTERS)


def tokenize(text: str, units: Collection[str] = ()) -> list[Token]:
    """Words, numbers, symbols and ends of sentences. Other punctuation is left out.

    A run of one symbol, such as "$$", is one token. `units` adds to those that a number may touch.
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
        elif key in _QUANTITIES:
            token = Token(key, start, end, is_number=True)
        elif kind == "word":
            token = Token(key, start, end, is_vague=key in FUNCTION_WORDS or len(key) == 1)
        else:
            token = Token("not" if kind == "negation" else key.replace(".", ""), start, end)
        if kind in ("word", "number") or key[:1] in ("+", "#", "-"):
            if start == word_end:
                token.opens = tokens[-1].key[:1] in ("+", "#") or _is_prefix(tokens, token)
                is_unit = key in _UNITS or key in units or key == "+"
                tokens[-1].closes = tokens[-1].is_number and is_unit
            word_end = end
        tokens.append(token)
    words = {token.key for token in tokens}
    if not _NUMBER_WORDS.isdisjoint(words):
        tokens = _with_words_as_numbers(tokens, text)
    return _with_signs(tokens) if "minus" in words else tokens


def keys(text: str) -> tuple[str, ...]:
    return tuple([token.key for token in tokenize(text)])


def _is_prefix(before: Sequence[Token], token: Token) -> bool:
    """Whether the last word leaves the number after it whole: "EUR12", "v1.2", "10x20"."""
    key = before[-1].key if token.is_number else ""
    is_product = key == "x" and not before[-1].opens
    return key in _CURRENCY_CODES or is_product or (key == "v" and "." in token.key)


def _may_be_abbreviation(token: Token, full_stop: int) -> bool:
    short = len(token.key) <= _LONGEST_ABBREVIATION
    return short and token.end == full_stop and not token.is_number


def _with_words_as_numbers(tokens: list[Token], text: str) -> list[Token]:
    merged: list[Token] = []
    position = 0
    while position < len(tokens):
        token, taken = tokens[position], 1
        last = merged[-1] if merged else Token("", 0, 0)
        if token.key in _ZEROS and last.is_number and _adjacent(last, token, text):
            last.key, last.end = _from_digits(last.key, _ZEROS[token.key]), token.end
        elif token.key in _NUMBER_WORDS:
            words = _unbroken_words(tokens[position : position + _MOST_NUMBER_WORDS], text)
            number, taken = _from_words(words)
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
        number = ahead[1:] if ahead and ahead[0].key in "$€£¥₹" else ahead[:1]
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


def _from_words(words: Sequence[str]) -> tuple[str, int]:
    """The number that `words` begin with, and how many of them it takes."""
    total = group = taken = 0
    room = 100  # The next part has to be smaller: "twenty two" is one number, "two twenty" two.
    largest = max(_ZEROS.values()) + 1
    for position, word in enumerate(words):
        if word == "and" and position and words[position - 1] in _ZEROS:
            continue
        if word in _BELOW_HUNDRED and _BELOW_HUNDRED[word] < room:
            group += _BELOW_HUNDRED[word]
            room = 10 if word in _TENS else 0
        elif word == "hundred" and (0 < group < 100 or not position):
            group, room = (group or 1) * 100, 100
        elif 2 < _ZEROS.get(word, 0) < largest and (group or not position):
            largest = _ZEROS[word]
            total, group, room = total + (group or 1) * 10**largest, 0, 100
        else:
            break
        taken = position + 1
        if word in _ORDINALS:
            break
    return str(total + group), taken
