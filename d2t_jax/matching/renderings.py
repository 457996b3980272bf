"""The ordinary ways to write a value."""

import functools
import itertools
import re
from collections.abc import Iterator

from d2t_jax.language import dates, numbers
from d2t_jax.language.words import spell_words
from d2t_jax.matching import units
from d2t_jax.matching.tokens import STOP, keys

Form = tuple[str, ...]
"""The keys of the tokens of one rendering."""

_AMOUNT = r"(?<![\d.,])(\d+(?:[.,]\d+)*)"
_RANGE = re.compile(rf"([£$€]?){_AMOUNT} ?[-–] ?[£$€]?{_AMOUNT}")
_QUALIFIER = re.compile(r"\((?!\d+\) ?\d)[^()]*\)")
_CODE = re.compile(r"@\w|://|^(?=.*\d)[A-Z\d_]+$")
_DECIMALS = re.compile(r"\d[.,](\d+)")
_NAME_AND_NUMBER = re.compile(r"(?:v|version |[a-z]?[A-Z][A-Za-z ]*)\d+\.\d+$")
_VERSION = re.compile(
    r"version|firmware|\b(?:ver|release|build|revision|edition|i?os|android|api|sdk|software|chapter|section"
    r"|clause|article|code|id|sku|model)(?: no| number)?\W*$",
    re.IGNORECASE,
)
_LANGUAGE_OR_TYPE = re.compile(r'(?<=")(?:@[a-z]{2}|\^\^\S+)$')


@functools.lru_cache(maxsize=1 << 14)
def spelled(value: str) -> str:
    """Without what only the file's format needs: underscores, and an RDF literal's quotes."""
    if '"' not in value and "_" not in value:
        return " ".join(value.split())
    bare = _LANGUAGE_OR_TYPE.sub("", value)
    if bare.count('"') != len(re.findall(r'\d"', bare)):  # Otherwise they are inches.
        bare = bare.replace('"', " ")
    bare = bare if _CODE.search(bare) else bare.replace("_", " ")
    return " ".join(bare.split()) or value.strip()


@functools.lru_cache(maxsize=1 << 14)
def forms(value: str) -> tuple[Form, ...]:
    """Every rendering of a spelled value, the most literal first."""
    texts = [value]
    amounts = (_ranges, units.with_other_names, numbers.fraction_spellings)
    for vary in (_unqualified, _without_article, _dates, *amounts, _as_list):
        texts += [variant for text in texts for variant in vary(text)]
    found = (variant for text in texts for variant in _respaced(keys(text)))
    return tuple(dict.fromkeys(filter(None, found)))


def is_version(predicate: str, value: str) -> bool:
    """Whether the value's decimals count as they are written, so that 1.10 is not 1.1."""
    if not _DECIMALS.search(value):
        return False
    is_named = _NAME_AND_NUMBER.match(value) and not units.is_price(value)
    return bool(is_named or _VERSION.search(spell_words(predicate)))


def decimals(text: str) -> set[str]:
    """The digits after each decimal point, unless they are all zeros."""
    return {digits for digits in _DECIMALS.findall(text) if digits.strip("0")}


def _unqualified(value: str) -> Iterator[str]:
    # Brackets beside nothing but digits are part of a code, as in "(020) 7946".
    if "(" in value and not value.startswith("("):
        yield _QUALIFIER.sub(" ", value).strip()


def _without_article(value: str) -> Iterator[str]:
    if value[:4].lower() == "the ":
        yield value[4:]


def _dates(value: str) -> Iterator[str]:
    """A timestamp may lose its time, and 03/04/2025 may be either day."""
    for day in dates.readings(value):
        yield from dates.spellings(day)
    # 2010-11 is a season.
    if (first := dates.month_of(value)) and first.month != (first.year + 1) % 100:
        yield from dates.month_spellings(first)


def _ranges(value: str) -> Iterator[str]:
    if found := _RANGE.fullmatch(value):
        sign, low, high = found.groups()
        for layout in ("{}-{}", "{} to {}", "between {} and {}"):
            yield layout.format(sign + low, high)
            yield layout.format(sign + low, sign + high)
            if sign:
                yield layout.format(low, sign + high)


def _as_list(value: str) -> Iterator[str]:
    head, _, last = value.rpartition(", ")
    # Two names are more often a place and its region, as in "Austin, Texas".
    if ", " in head or (head and last[:1].islower()):
        yield f"{head} and {last}"


def _respaced(form: Form) -> Iterator[Form]:
    """As it is, without its stops, and with "J. R. R." as "JRR"."""
    yield form[:-1] if form[-1:] == (STOP,) else form
    form = tuple([key for key in form if key != STOP])
    yield form
    runs = itertools.groupby(form, lambda key: len(key) == 1 and key.isalpha())
    yield tuple([key for initials, run in runs for key in (["".join(run)] if initials else run)])
