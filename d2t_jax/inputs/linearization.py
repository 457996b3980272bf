"""Facts as one line of text. Exports carry this file, so it needs the standard library alone."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence

# Over letter cases: a capital after a small letter, or before one other than the s of "URLs".
_WORD_START = re.compile(r"(?<=[as])A|A(?=a|s[as])")
# In an address or a code such as AB_12, an underscore is part of the value.
_CODE = re.compile(r"@\w|://|^(?=.*\d)[A-Z\d_]+$")
_LANGUAGE_OR_TYPE = re.compile(r'(?<=")(?:@[a-z]{2}|\^\^\S+)$')


def linearize(facts: Iterable[Sequence[str]], style: str = "grouped") -> str:
    """(subject, predicate, object) triples as a model's input.

    grouped: Ada Lovelace | birth place: London; field: mathematics. London | country: England.
    triples: Ada Lovelace | birth place | London; Ada Lovelace | field | mathematics; ...
    sentences: The birth place of Ada Lovelace is London. The field of Ada Lovelace is ...
    """
    spelled = [(_value(s), spell_predicate(p), _value(o)) for s, p, o in facts]
    if style == "triples":
        return "; ".join(" | ".join(fact) for fact in spelled)
    if style == "sentences":
        return " ".join(f"The {p} of {s} is {o}." for s, p, o in spelled)
    by_subject: dict[str, list[str]] = {}
    for subject, predicate, value in spelled:
        by_subject.setdefault(subject, []).append(f"{predicate}: {value}")
    return " ".join(f"{subject} | {'; '.join(said)}." for subject, said in by_subject.items())


@functools.lru_cache(maxsize=4096)
def _value(value: str) -> str:
    """Underscores become spaces and an RDF literal loses its quotes. "McCoy" stays whole."""
    value = _LANGUAGE_OR_TYPE.sub("", value)
    if value.startswith('"') and value.endswith('"') and value.count('"') == 2:
        value = value[1:-1]
    return " ".join((value if _CODE.search(value) else value.replace("_", " ")).split())


@functools.lru_cache(maxsize=4096)
def spell_predicate(predicate: str) -> str:
    """Splits camelCase and keeps acronyms: "hasISBNNumber" is "has ISBN number"."""
    cases = "".join(
        "A" if x.isupper() else "s" if x == "s" else "a" if x.islower() else " " for x in predicate
    )
    cuts = [0, *(match.start() for match in _WORD_START.finditer(cases)), len(predicate)]
    spaced = _value(" ".join(predicate[a:b].replace("_", " ") for a, b in itertools.pairwise(cuts)))
    return " ".join(word.lower() if word.istitle() else word for word in spaced.split())
