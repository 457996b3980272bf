"""The pieces of an example's sentence, and the line of a patterns file that some of them make."""

import dataclasses
import enum
from collections.abc import Iterable, Sequence
from typing import Any

from d2t_jax.language import Language, grammar
from d2t_jax.language.negation import is_negation
from d2t_jax.language.sentences import ended
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.lines import escaped


class Role(enum.Flag):
    NAME = enum.auto()
    """The slot for a word, a list or a date."""
    FIGURE = enum.auto()
    """The slot for a number."""
    NOUN = enum.auto()
    MODIFIER = enum.auto()
    """An adjective or an adverb that its sentence can do without."""
    VERB = enum.auto()
    PARTICIPLE = enum.auto()
    OTHER = enum.auto()
    """Any other word with a content of its own."""
    AUXILIARY = enum.auto()
    DETERMINER = enum.auto()
    PREPOSITION = enum.auto()
    PRONOUN = enum.auto()
    NEGATION = enum.auto()
    COORDINATOR = enum.auto()
    RELATIVE = enum.auto()
    BREAK = enum.auto()
    """A comma, a dash or the like."""
    SIGN = enum.auto()
    EDGE = enum.auto()
    """What lies beyond either end of a sentence."""

    SLOT = NAME | FIGURE
    NOMINAL = SLOT | NOUN
    FINITE = VERB | AUXILIARY
    OPEN = NOUN | MODIFIER | VERB | PARTICIPLE | OTHER
    BOUNDARY = COORDINATOR | RELATIVE | BREAK | EDGE


@dataclasses.dataclass(frozen=True)
class Token:
    text: str
    """As the example has it."""
    role: Role
    space: str = " "
    """What parts it from the token before."""
    column: str = ""
    """The key of the column that it states."""
    slot: str = ""
    """What the line has in its place, if that depends on the row."""
    rules: tuple[Rule, ...] = ()
    """The rows for which it is right."""
    anchors: frozenset[str] = frozenset()
    """It makes sense only in a line that states one of these columns."""
    doubt: str = ""
    """Why no line may have it."""
    cost: int = 0
    """The less the examples vouch for it, the higher."""

    @property
    def word(self) -> str:
        return self.text.lower().replace("’", "'")

    @property
    def key(self) -> str:
        """The same for all the slots of a column."""
        return f"{{{self.column}}}" if self.role in Role.SLOT else self.word

    @property
    def is_negation(self) -> bool:
        return self.role not in Role.SLOT and is_negation(self.word.removesuffix("-"))

    def but(self, **changes: Any) -> "Token":
        return dataclasses.replace(self, **changes)


Tokens = tuple[Token, ...]
EDGE = Token("", Role.EDGE)


def at(tokens: Sequence[Token], place: int) -> Token:
    return tokens[place] if 0 <= place < len(tokens) else EDGE


def find(tokens: Sequence[Token], roles: Role, start: int = 0, step: int = 1) -> int:
    """The place of the next token with one of the roles, or else the place beyond the end."""
    while at(tokens, start).role not in roles | Role.EDGE:
        start += step
    return start


def segment(tokens: Sequence[Token], place: int) -> range:
    """The places around this one, up to a comma, an "and" or a "which" on either side."""
    start = find(tokens, Role.BOUNDARY, place - 1, -1) + 1
    return range(start, find(tokens, Role.BOUNDARY, place + 1))


def columns_of(tokens: Iterable[Token]) -> frozenset[str]:
    return frozenset(token.column for token in tokens if token.column)


def rules_of(tokens: Iterable[Token]) -> tuple[Rule, ...]:
    return tuple(dict.fromkeys(rule for token in tokens for rule in token.rules))


def sentence_of(tokens: Sequence[Token], language: Language) -> str:
    """As a line has it, without conditions. "a" and "le" agree with whatever now follows them."""
    text = ""
    for token in tokens:
        text += token.space if text and not text.endswith(("d'", "d’")) else ""
        start = grammar.leaning_start(text)
        if token.slot:
            text = grammar.unleaned(text, language) + token.slot
        elif start < len(text) and token.text[:1].isalnum():
            text = text[:start] + grammar.leaning_on(text[start:], escaped(token.text), language)
        else:
            text += escaped(token.text)
    return ended(grammar.capitalised(text, language))
