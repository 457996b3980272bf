"""Mines a template from an example, by putting a slot wherever its text states a value."""

import collections
import re

from d2t_jax.data.records import Fact, Span
from d2t_jax.language import Language
from d2t_jax.language.negation import is_yes_or_no
from d2t_jax.matching import Alignment
from d2t_jax.matching.renderings import spelled
from d2t_jax.templates.shortening import ends_clause
from d2t_jax.templates.template import Kind, Slot, Template

_ANSWER = re.compile(r"\b(is|are|was|were|ist|sind)( not| nicht)?((?: [\w-]+){1,3})$")
_HAVING = re.compile(r"\bhas an?((?: [\w-]+){1,3})$")
_CONJUNCTION = re.compile(r"\b(?:and|und|but)\b")


def mine(alignment: Alignment) -> Template:
    """Each slot is named for its value, as the alignment is. With no values, it fills to the text.

    A mention within a longer one gets no slot.
    """
    text, subjects = alignment.text, {fact.subject for fact in alignment.facts}
    stating: dict[Span, list[Fact]] = collections.defaultdict(list)
    for fact in alignment.facts:
        for span in alignment.spans_of(fact):
            stating[span].append(fact)
    names = {span: name for name, spans in alignment.stated.items() for span in spans}
    names |= {span: name for name in sorted(subjects) for span in alignment.stated.get(name, ())}
    parts: list[str | Slot] = []
    done = 0
    for span in sorted(names, key=lambda span: (span[0], -span[1])):
        name, facts = names[span], tuple(stating[span])
        start, end = _with_signs(span, name, text)
        if start < done:
            continue
        if name in subjects:
            kind = Kind.SUBJECT
        elif any(alignment.is_worded(fact) and is_yes_or_no(fact.object) for fact in facts):
            kind = Kind.ANSWER
        else:
            kind = Kind.FIGURE if re.match(r"\W*\d", name) else Kind.WORD
        parts += [text[done:start], Slot(name, words=text[start:end], facts=facts, kind=kind)]
        done = end
    return Template.of(*parts, text[done:])


def _with_signs(span: Span, value: str, text: str) -> Span:
    """The matcher's span leaves out signs such as the stop of "Acme Inc. makes".

    Where that stop also ends the sentence, it stays with the text.
    """
    for words in (spelled(value), value):
        start = text.find(words, max(0, span[1] - len(words)), span[0] + len(words))
        if start >= 0:
            end = start + len(words)
            following = text[end:].lstrip()[:1]
            ends_sentence = words.endswith(".") and (following.isupper() or not following)
            return start, max(span[1], end - ends_sentence)
    return span


def other_answer(template: Template, place: int, language: Language) -> tuple[str, str] | None:
    """Turns the words of a slot from a yes into a no, or back, with the text before them.

    "It is ", "foldable" gives "It is ", "not foldable". "It has a ", "lid" gives "It ",
    "has no lid". Only English and German are known. The words must end their clause, since the
    "not" of "is not a foldable chair for two" would deny all that follows.
    """
    if not ends_clause(template, place, language):
        return None
    before, words = template.texts[place], template.slots[place].words
    text, denial = before + words, " not" if language.is_english else " nicht"
    if found := _ANSWER.search(text):
        turned = f"{found[1]}{'' if found[2] else denial}{found[3]}"
    elif found := _HAVING.search(text):
        turned = f"has no{found[1]}"
    if not found or _CONJUNCTION.search(turned):
        return None
    text = text[: found.start()] + turned
    end = len(before) if text.startswith(before) else found.start()
    return text[:end], text[end:]
