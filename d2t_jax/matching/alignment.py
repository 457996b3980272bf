"""The alignment of a text with its facts, which every check reads."""

import dataclasses

from d2t_jax.data.records import Fact, Span
from d2t_jax.matching.mentions import answer_name


@dataclasses.dataclass(frozen=True)
class Alignment:
    """Values are named as the input spells them, and a yes/no attribute as "predicate: value".

    So is a value that the matcher has learned phrases for.
    """

    facts: tuple[Fact, ...]
    text: str
    stated: dict[str, list[Span]]
    """The character spans of all mentions of each subject and object that the text states."""
    missing: list[str]
    invented_numbers: list[str]
    """The numbers that the input does not have, as the text spells them."""
    lacking: list[str]
    """The missing values, and those with fewer mentions than one subject has facts with them."""
    foreign_values: tuple[str, ...] = ()
    """The text's words for values that only other rows of the table have."""

    @property
    def is_whole(self) -> bool:
        return not (self.lacking or self.invented_numbers)

    @property
    def spans(self) -> list[Span]:
        """Those of all mentions, from the left."""
        return sorted({span for spans in self.stated.values() for span in spans})

    def name_of(self, fact: Fact) -> str:
        """What `stated` and `missing` call the fact's object."""
        name = answer_name(fact)
        return name if name in self.stated or name in self.missing else fact.object

    def is_worded(self, fact: Fact) -> bool:
        """Whether a text says the fact in words of its own, as it does a yes or a no."""
        return self.name_of(fact) != fact.object

    def spans_of(self, fact: Fact) -> list[Span]:
        """Where the text has the fact's object."""
        return self.stated.get(self.name_of(fact), [])

    def states(self, fact: Fact) -> bool:
        return self.name_of(fact) not in self.missing
