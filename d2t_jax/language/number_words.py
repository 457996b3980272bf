"""Whole numbers in the words of any language, by CLDR's rules."""

import functools
from typing import Any

LARGEST_SPELLED = 100


@functools.cache
def _engine(code: str) -> Any:
    from unicode_rbnf import RbnfEngine

    is_known = code in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(code) if is_known else None


@functools.lru_cache(maxsize=1 << 10)
def spellings(number: int, code: str, is_ordinal: bool = False) -> tuple[str, ...]:
    """Its forms for every gender and case, the usual one first. None for an unknown language."""
    from unicode_rbnf import FormatPurpose

    if not (_engine(code) and 0 <= number <= LARGEST_SPELLED):
        return ()
    purpose = FormatPurpose.ORDINAL if is_ordinal else FormatPurpose.CARDINAL
    try:
        found = _engine(code).format_number(number, purpose)
    except ValueError:  # CLDR has no ordinals for some languages.
        return ()
    forms = (found.text, *found.text_by_ruleset.values())
    return tuple(dict.fromkeys(form.replace("\N{SOFT HYPHEN}", "") for form in forms))


def is_numeral(word: str, code: str) -> bool:
    """Whether it has a digit, or is a number from 2 to 20. The word for 1 is often an article."""
    return any(map(str.isdigit, word)) or any(word in spellings(n, code) for n in range(2, 21))
