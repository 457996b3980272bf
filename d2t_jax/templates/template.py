"""A text with slots, and the one way in which words go into it."""

import dataclasses
import enum
import functools
import itertools
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from d2t_jax.data.records import Fact
from d2t_jax.language import Language, grammar
from d2t_jax.language.sentences import begins_sentence, followed_by

_NAMED = re.compile(r"<(\w+)>")


class Kind(enum.Enum):
    """What a slot holds, which decides how its sentence can do without it."""

    SUBJECT = enum.auto()
    WORD = enum.auto()
    FIGURE = enum.auto()
    ANSWER = enum.auto()
    """The words for a yes or a no, such as "not waterproof"."""


@dataclasses.dataclass(frozen=True)
class Slot:
    name: str
    format: str = ""
    """How a patterns file writes the value, as in {weight:1,234.5}."""
    forms: tuple[str, ...] = ()
    """A singular and a plural. The slot then holds the one that agrees with the value."""
    words: str = ""
    """In a mined template, what the example has in this place."""
    facts: tuple[Fact, ...] = ()
    """In a mined template, the facts whose object those words state."""
    kind: Kind = dataclasses.field(default=Kind.WORD, compare=False)


class Gap(NamedTuple):
    """A slot with the text around it, as far as that depends on the slot's words."""

    slot: Slot
    leaning: str
    """The word before the slot, if it changes with the next word, as "a" does."""
    opens_sentence: bool
    after: str
    """The text up to the next gap."""

    def filled(self, words: str, language: Language | None) -> str:
        if self.leaning and language:
            words = grammar.leaning_on(self.leaning, words, language)
        elif self.opens_sentence and language:
            words = grammar.opening(words, language)
        return followed_by(words, self.after)


@dataclasses.dataclass(frozen=True)
class Template:
    """There is a text, perhaps an empty one, before, between and after the slots."""

    texts: tuple[str, ...] = ("",)
    slots: tuple[Slot, ...] = ()

    @classmethod
    def of(cls, *parts: "str | Slot") -> "Template":
        """No string is searched for slots, so a user's text can be a part."""
        texts, slots = [""], []
        for part in parts:
            if isinstance(part, Slot):
                slots.append(part)
                texts.append("")
            else:
                texts[-1] += part
        return cls(tuple(texts), tuple(slots))

    @classmethod
    def parse(cls, text: str) -> "Template":
        """Reads a template such as "<subject> was born in <object>.", which `str` gives back."""
        pieces = _NAMED.split(text)
        return cls(tuple(pieces[::2]), tuple(Slot(name.lower()) for name in pieces[1::2]))

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else f"<{part.name}>" for part in self.parts)

    @functools.cached_property
    def parts(self) -> "tuple[str | Slot, ...]":
        """The slots and the texts that are not empty, in their order."""
        pairs = itertools.zip_longest(self.texts, self.slots)
        return tuple(part for pair in pairs for part in pair if part)

    def with_slots(self, parts: Iterable["str | Slot"]) -> "Template":
        """The same texts, with a part in the place of each slot."""
        pairs = zip(parts, self.texts[1:], strict=True)
        return Template.of(self.texts[0], *itertools.chain.from_iterable(pairs))

    def stripped(self) -> "Template":
        """Without spaces at its ends."""
        texts = list(self.texts)
        texts[0] = texts[0].lstrip(" \t")
        texts[-1] = texts[-1].rstrip(" \t")
        return Template(tuple(texts), self.slots)

    def fill(self, values: Mapping[str, str], language: Language | None = None) -> str:
        """Puts the words of `values` into the slots. A mined slot that has none keeps its own.

        With a language, the words and their neighbours agree: "an owl", "d'Orléans", and a capital
        at the start of a sentence. Without one, they stay as they are.
        """
        start, gaps = self.gaps(language)
        return start + "".join(
            gap.filled(values.get(gap.slot.name, gap.slot.words), language) for gap in gaps
        )

    def gaps(self, language: Language | None) -> tuple[str, tuple[Gap, ...]]:
        """The text before the first gap, and the gaps, for a caller that fills them one by one."""
        return _gaps(self, language)


@functools.lru_cache(maxsize=1 << 12)
def _gaps(template: Template, language: Language | None) -> tuple[str, tuple[Gap, ...]]:
    texts, leanings, openings = list(template.texts), [], []
    for place, text in enumerate(template.texts[:-1]):
        before = f"Slot{text}" if place else text  # Only the first text begins the template.
        leanings.append(before[grammar.leaning_start(before) :] if language else "")
        openings.append(begins_sentence(before))
        texts[place] = text.removesuffix(leanings[-1])
    return texts[0], tuple(map(Gap, template.slots, leanings, openings, texts[1:]))
