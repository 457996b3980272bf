"""Mines templates from the texts that state one fact, or two facts of one subject."""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from d2t_jax.data.english import split_sentences
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.inputs.templates import Templates, answer, slot_name
from d2t_jax.matching import Matcher
from d2t_jax.systems.felix.surface import mentions

# The language model reads each of them for each fact.
_MOST_TEMPLATES = 6

_ARTICLE = re.compile(r"\b[Tt]he (?=<\w+>(?:[.,]|'s| (?:is|was|has|are|in|of|and)\b))")
_PRONOUN = re.compile(r"^It\b|\b(?i:he|she|they|i|we|my|you)\b")

Found = dict[tuple[str, ...], dict[str, set[Fact]]]
"""By key: each template, and the facts that it was seen with."""


def mine(records: Sequence[Record]) -> Templates:
    """A predicate that no text states alone, as in E2E, is mined from single sentences."""
    whole: Found = collections.defaultdict(dict)
    for record in records:
        if len(record.facts) == 1:
            _count(whole, record.facts, record.references)
    # Where facts never come alone, an editor has not seen a text of one fact: start it with two.
    with_doubles = not whole
    parts: Found = collections.defaultdict(dict)
    for record in records:
        if with_doubles and len(record.facts) == 2:
            _count(whole, sorted(record.facts), record.references)
        if any(_key([fact]) not in whole for fact in record.facts):
            for fact, sentence in _lone_sentences(record):
                _count(parts, [fact], [sentence])
    table: dict[str, Any] = {}
    for key, seen in sorted((parts | whole).items()):
        entry = table if len(key) == 1 else table.setdefault(key[0], {})
        if isinstance(entry, dict):  # A predicate may have answers and other values too.
            entry[key[-1]] = _most_general(seen)
    return Templates(table)


def _most_general(seen: dict[str, set[Fact]]) -> list[str]:
    """Wording that one entry alone has may state more than its fact."""
    ranked = sorted(seen, key=lambda template: (-len(seen[template]), len(template), template))
    least = len(seen[ranked[0]]) / 5
    return [template for template in ranked[:_MOST_TEMPLATES] if len(seen[template]) >= least]


def _key(facts: Sequence[Fact]) -> tuple[str, ...]:
    """The path to their templates in the JSON table."""
    if len(facts) == 2:
        return (", ".join(map(slot_name, facts)),)
    said = answer(facts[0])
    return (facts[0].predicate, *(() if said is None else ["yes" if said else "no"]))


def _count(found: Found, facts: Sequence[Fact], texts: Sequence[str]) -> None:
    for text in texts:
        if template := _template(facts, " ".join(text.split())):
            # "The" suits some names only, so the language model gets to choose.
            for form in (template, _ARTICLE.sub("", template)):
                found[_key(facts)].setdefault(form, set()).add(facts[0])


def _template(facts: Sequence[Fact], text: str) -> str | None:
    names = ["<object>"] if len(facts) == 1 else ["<object1>", "<object2>"]
    slots = {fact.object: x for fact, x in zip(facts, names, strict=True) if answer(fact) is None}
    distinct = len({facts[0].subject, *(fact.object for fact in facts)}) == len(facts) + 1
    usable = distinct and "<" not in text and len({fact.subject for fact in facts}) == 1
    if len(facts) == 2:
        usable &= bool(slots) and not any("," in fact.predicate for fact in facts)
    if not usable or Matcher().match(facts, text).missing:
        return None
    slots[facts[0].subject] = "<subject>"
    stated = mentions(facts, text)
    if any(len(stated.get(value, ())) != 1 for value in slots):
        return None
    places = sorted((stated[value][0], slot) for value, slot in slots.items())
    if any(a[1] > b[0] for (a, _), (b, _) in itertools.pairwise(places)):
        return None
    for (start, end), slot in reversed(places):
        text = text[:start] + slot + text[end:]
    text = text.removesuffix(".").rstrip() + "."
    return text if _is_general(text, facts) else None


def _is_general(template: str, facts: Sequence[Fact]) -> bool:
    """One sentence, with no name, number or stray mark that belonged to one entry."""
    own = " ".join(spell_predicate(fact.predicate) for fact in facts).lower()
    specific = re.findall(r"(?<!^)\b[A-Z]\w*|\b\d\w*", template)
    well_formed = re.fullmatch(r"[A-Z<][\w<> ,'-]*[\w>]\.", template)
    flawed = re.search(r"\w<|>\w| ,", template) or _PRONOUN.search(template)
    return bool(well_formed) and not flawed and all(word.lower() in own for word in specific)


def _lone_sentences(record: Record) -> Iterator[tuple[Fact, str]]:
    """Those that state one fact and nothing else, from texts that spell out every value."""
    matcher = Matcher()
    for text in record.references:
        sentences = split_sentences(text)
        if len(sentences) > 1 and not matcher.match(record.facts, text).missing:
            for sentence in sentences:
                stated = matcher.match(record.facts, sentence).stated
                for fact in record.facts if len(stated) == 2 else ():
                    if stated.keys() == matcher.match([fact], sentence).stated.keys():
                        yield fact, sentence
