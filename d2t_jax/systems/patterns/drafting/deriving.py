"""Derives the lines that no example has: one without an empty column, or with the rare "no".

Each rule only leaves words out, or turns an answer round. The rules know English, and a little
German and French. Elsewhere they find nothing, and plain lines fill the gaps.
"""

import collections
import dataclasses
import re
from collections.abc import Iterator

from d2t_jax.data.readers.columns import as_predicate
from d2t_jax.data.readers.table import NO_VALUE
from d2t_jax.data.records import Fact
from d2t_jax.language import parts_of_speech
from d2t_jax.language.grammar import singular
from d2t_jax.language.numbers import is_one
from d2t_jax.language.words import fold
from d2t_jax.systems.patterns.drafting.examples import (
    DraftLine,
    MinedLines,
    condition_of,
    takes_endings,
)
from d2t_jax.systems.patterns.lines import Condition, Pattern, column_key
from d2t_jax.templates import Kind, Slot, Template
from d2t_jax.templates.mining import other_answer
from d2t_jax.templates.shortening import shortenings

_MOST_SOURCES = 150
_MOST_EACH = 40
_MOST_EXCLUDED = 12
_PRONOUN = re.compile(r"(?:(He|She|Er|Sie|Es|Il|Elle)|His|Her) ")
_ARTICLES = ("Der ", "Die ", "Das ", "Le ", "La ", "El ")
_COUNTED = re.compile(r" (?:(?!and )[a-z]+ )??([^\W\d_]{3,}s)\b| ([^\W\d_]{3,})")


def derived(mined: MinedLines) -> list[DraftLine]:
    found = dict(mined.sentences)
    # A refusal at this stage means that the slots may be in the wrong places.
    sources = [sentence for sentence in found.values() if not sentence.is_off]
    for source in sorted(sources, key=lambda x: -len(x.examples))[:_MOST_SOURCES]:
        waiting, seen = collections.deque([source.template]), {source.template}
        while waiting and len(seen) <= _MOST_EACH:
            template = waiting.popleft()
            shorter = shortenings(template, mined.language)
            for new in (*_turned(template, mined), *_named(template, mined.subject), *shorter):
                if new in seen or set(new.slots) <= {mined.subject}:
                    continue
                seen.add(new)
                waiting.append(new)
                line, examples = mined.line_of(new), list(source.examples)
                found.setdefault(new, DraftLine(new, line, examples, source.position, "derived"))
    return [sentence for sentence in found.values() if sentence.origin == "derived"]


def _turned(template: Template, mined: MinedLines) -> Iterator[Template]:
    """The line for the other answer, if the matcher agrees that it gives that answer."""
    for place, slot in enumerate(template.slots):
        answers = mined.table.answers(column_key(slot.name)) if slot.kind == Kind.ANSWER else []
        turned = other_answer(template.texts[place], slot.words, mined.language)
        if len(answers) != 2 or not turned:
            continue
        (before, words), answer = turned, answers[answers[0] == slot.facts[0].object]
        fact = Fact("", as_predicate(slot.name), answer)
        clause = re.split("[,;]| and ", before)[-1] + words
        if mined.knowledge.matcher().match([fact], clause).missing:
            continue
        other = dataclasses.replace(slot, words=words, facts=(Fact("", slot.name, answer),))
        own_words = mined.own_words[condition_of(slot)] | {"not", "no", "nicht"}
        mined.own_words[condition_of(other)] |= own_words
        texts, slots = list(template.texts), list(template.slots)
        texts[place], slots[place] = before, other
        yield Template(tuple(texts), tuple(slots))


def _named(template: Template, subject: Slot) -> Iterator[Template]:
    """With the subject's name in the place of a word that gives its gender."""
    first, rest = template.texts[0], template.parts[1:]
    if pronoun := _PRONOUN.match(first):
        yield Template.of(subject, " " if pronoun[1] else "'s ", first[pronoun.end() :], *rest)
    if first in _ARTICLES and template.slots[:1] == (subject,):
        yield Template.of(*rest)


def fit_to_values(sentences: list[DraftLine], mined: MinedLines) -> None:
    """Makes a noun agree with its number, and keeps a line from values that would garble it."""
    table = mined.table
    nouns = _nouns(mined)
    excluded = {key: _odd_values(mined, key) for key in table.columns}
    for sentence in sentences:
        template, guards = sentence.line.template, []
        parts: list[str | Slot] = [template.texts[0]]
        for slot, after in zip(template.slots, template.texts[1:], strict=True):
            key = column_key(slot.name)
            odd = list(excluded.get(key, ()))
            if after[:1].isalpha() and after[:1].isascii() and key not in table.numeric:
                odd += [value for value in table.values[key] if not takes_endings(value)]
            if odd:
                guards.append(Condition(slot.name, tuple(odd), states=False, is_negated=True))
            found = _COUNTED.match(after) if key in nouns else None
            if found and (forms := nouns[key].get(word := found[1] or found[2])):
                if verb := re.search(r"(?<=[Tt]here )(is|are) $", str(parts[-1])):
                    agreeing = Slot(slot.name, forms=("is", "are"))
                    parts[-1:] = [verb.string[: verb.start()], agreeing, " "]
                noun, end = Slot(slot.name, forms=forms), found.end()
                parts += [slot, after[: end - len(word)], noun, after[end:]]
                continue
            if found and all(is_one(mined.rows[x].get(key, "")) for x in sentence.examples):
                guards.append(Condition(slot.name, ("1",), states=False))
            parts += [slot, after]
        sentence.line = Pattern(Template.of(*parts), (*sentence.line.conditions, *guards))


def _odd_values(mined: MinedLines, key: str) -> list[str]:
    """Such as "on request" among prices, unless an example has it in a slot's place."""
    table = mined.table
    shown = {row.get(key) for row in mined.rows} if key not in table.numeric else ()
    odd = [
        value
        for value, _ in table.values[key].most_common()
        if value not in shown
        and (NO_VALUE.fullmatch(value) or (key in table.numeric and not re.search(r"\d", value)))
    ]
    return odd[:_MOST_EXCLUDED]


def _nouns(mined: MinedLines) -> dict[str, dict[str, tuple[str, str]]]:
    """For each column of small counts, the singular and plural of the words that follow it."""
    table = mined.table
    counts = [x for x in table.numeric if {"0", "1", "2", "3"} & table.values[x].keys()]
    seen = {key: (collections.Counter[str](), collections.Counter[str]()) for key in counts}
    for sentence in mined.sentences.values():
        template = sentence.line.template
        for slot, after in zip(template.slots, template.texts[1:], strict=True):
            if (key := column_key(slot.name)) in seen and (found := _COUNTED.match(after)):
                for number in sentence.examples:
                    seen[key][not is_one(mined.rows[number][key])][found[1] or found[2]] += 1
    nouns: dict[str, dict[str, tuple[str, str]]] = {}
    for key, (singulars, plurals) in seen.items():
        pairs = []
        for plural in plurals.keys() - singulars.keys():
            alike = [x for x in singulars if x not in plurals and fold(x)[:3] == fold(plural)[:3]]
            if alike:
                pairs.append((alike[0], plural))
            elif mined.is_english and parts_of_speech.tag(plural) == "NNS" and "bps" not in plural:
                pairs.append((singular(plural), plural))
        nouns[key] = {word: pair for pair in pairs for word in pair}
    return nouns
