"""Draws a made-up record and a sentence about it, which is true or has one fault."""

import random
import re
from typing import NamedTuple

from d2t_jax.data.records import Fact, Span
from d2t_jax.systems.checker.corruptions import corrupt
from d2t_jax.systems.checker.drafts import Draft
from d2t_jax.systems.checker.sentences import CLAUSE, WRONG_END, WRONG_START, Claim, Writer, wrong
from d2t_jax.systems.checker.topics import SUBJECT, Topic, Topics

_FALSE_SHARE = 0.53


class Example(NamedTuple):
    facts: tuple[Fact, ...]
    text: str
    start: int
    """Where the labelled sentence starts. One before it names what its pronouns mean."""
    wrong: list[Span]
    """The words that make it false."""
    stated: set[Fact]
    fault: str
    """How it was made false, or "" if it is true."""


def draw_example(topics: Topics, topic: Topic, rng: random.Random) -> Example:
    draft, is_false = Draft(topics, topic, rng), rng.random() < _FALSE_SHARE
    may_refer = draft.chance(0.35)
    if draft.noun and not topic.is_person and draft.chance(0.04):
        fault = "invention" if is_false else ""
        said = _listing(draft, is_false) if draft.chance(0.5) else _aside(draft, is_false)
        subject = draft.main
    else:
        fault = corrupt(draft) if is_false else ""
        subject = draft.claims[0].subject
        noun = draft.noun if subject is draft.main else ""
        said = Writer(topics, rng).sentence(draft.claims, may_refer, noun)

    last = subject if may_refer else rng.choice(list(draft.cells.values())).entity
    before = f"Take {last.name}. " if may_refer or draft.chance(0.3) else ""
    text = before + said
    text, spans = _without_marks(text.lower() if text.isascii() and draft.chance(0.06) else text)
    facts = list(dict.fromkeys(fact for cell in draft.cells.values() for fact in cell.facts))
    rng.shuffle(facts)
    made = [*draft.claims, *(claim.aside for claim in draft.claims if claim.aside)]
    stated = {fact for claim in made if not claim.is_false for fact in claim.facts}
    return Example(tuple(facts), text, len(before), spans, stated, fault)


def _listing(draft: Draft, is_false: bool) -> str:
    """A sentence without a verb, as in a catalogue: "Mug: red, 9 euros"."""
    cells = [x for x in draft.cells.values() if x.entity is draft.main and x.kind != "answer"]
    draft.claims = [Claim(draft.main, draft.said(x.values[0]), x.facts[:1]) for x in cells]
    added = [wrong(draft.draw("<epithet>|<perk>"))] if is_false else []
    return f"{draft.main.name}: {', '.join([*(x.words for x in draft.claims), *added])}."


def _aside(draft: Draft, is_false: bool) -> str:
    """A sentence that states no fact."""
    draft.claims = []
    said = draft.draw("<perk>" if is_false else "<filler>").replace(SUBJECT, draft.main.name)
    said = said[0].upper() + said[1:]
    return f"{wrong(said) if is_false else said}."


def _without_marks(marked: str) -> tuple[str, list[Span]]:
    text, starts, spans = "", [], []
    for piece in re.split(f"([{WRONG_START}{WRONG_END}])", marked.replace(CLAUSE, "")):
        if piece == WRONG_START:
            starts.append(len(text))
        elif piece == WRONG_END:
            spans.append((starts.pop(), len(text)))
        else:
            text += piece
    return text, spans
