"""Flags: the columns that say yes and no with Y and N, or with 1 and 0."""

import functools
import re
from collections.abc import Collection, Iterable

from d2t_jax.language.negation import ANSWERS
from d2t_jax.language.words import spell_words

LETTERS = {"Y": "yes", "y": "yes", "N": "no", "n": "no"}
DIGITS = {"1": "yes", "1.0": "yes", "0": "no", "0.0": "no"}
MEANINGS = LETTERS | DIGITS

_QUESTION = re.compile(
    r"^(?:is|has|can|contains|includes|allows|needs|requires) |\?$"
    r"|(?:proof|safe|free|friendly|resistant|\w{3}[ai]ble|less| flag)$"
)
_AMOUNT = re.compile(
    r"\b(?:number|num|no|nr|n|count|total|sum|quantity|qty|amount|anzahl|stock|floor|level|rank"
    r"|rating|score|age|year|price|cost|fee|weight|size|length|width|height|depth|index|id|class"
    r"|version|children|people|rate|percent)\b|[#%(]|[^su]s$|^\w{3,}[^su]s \w+ed$"
)
_CODE = re.compile(
    r"\b(?:country|nation|lang\w*|sprache|code|direction|hemisphere|orientation|facing|axis|symbol"
    r"|element|letter|initial|grade|class|zone|block|row|series|type|size|chromosome)$"
)


def is_flag(predicate: str, cells: Iterable[str]) -> bool:
    """Whether a column with these cells, none of them empty, says yes and no in short."""
    cells = set(cells)
    found = {cell for cell in cells if cell.lower() not in ANSWERS}
    if not found or not found <= MEANINGS.keys():
        return False
    if found <= LETTERS.keys():
        is_variable = cells in ({"y"}, {"n"}) and not asks(predicate)
        return not (is_variable or names_a_code(predicate))
    name = _words(predicate)
    if re.match(r"(?:is|has|can) |in stock\??$", name):
        return True
    # A column of ones alone is more often a count.
    has_zero = any(MEANINGS[cell] == "no" for cell in found)
    return (asks(predicate) or has_zero) and not (_AMOUNT.search(name) or names_a_code(predicate))


def is_answer(cell: str) -> bool:
    return cell in MEANINGS or cell.lower() in ANSWERS


def is_doubtful(predicate: str, cells: Collection[str]) -> bool:
    """Whether these distinct cells could as well be counts or codes, so that the name decides."""
    if set(cells) <= DIGITS.keys():
        return "no" in map(DIGITS.get, cells) or is_flag(predicate, cells)
    return len(cells) == 1 and is_flag(predicate, cells) and not asks(predicate)


def names_a_code(predicate: str) -> bool:
    """Under such a name, N is more likely north than no."""
    return bool(_CODE.search(_words(predicate)))


def asks(predicate: str) -> bool:
    """Whether the name is that of a yes/no attribute, as "has lid" and "waterproof" are."""
    return bool(_QUESTION.search(_words(predicate)))


@functools.lru_cache(maxsize=4096)
def _words(predicate: str) -> str:
    return spell_words(predicate).lower().strip()
