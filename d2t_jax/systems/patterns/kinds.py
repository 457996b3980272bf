"""The kinds of value, by which a cell such as "unknown" is kept from passing for a town.

A line is proven only for values like those that it was drafted from. So a draft notes each column's
kind, as in `# {town} holds names`, and a later value of a looser kind has its row marked. A cell
that denies having a value is of no kind.
"""

import enum
import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence

from d2t_jax.data.readers.table import NO_VALUE
from d2t_jax.language import ENGLISH, Language, parts_of_speech
from d2t_jax.language.closed_classes import closed_classes
from d2t_jax.language.negation import is_negation
from d2t_jax.language.stems import without_agreement
from d2t_jax.language.words import fold
from d2t_jax.systems.patterns.lines import COMPUTED, Patterns, column_key
from d2t_jax.systems.patterns.rows import RowValues
from d2t_jax.templates import Template
from d2t_jax.templates.values import UNKNOWN


class ValueKind(enum.IntEnum):
    """A sentence that suits one kind also suits those before it."""

    NUMBERS = enum.auto()
    """Any cell with a digit."""
    NAMES = enum.auto()
    WORDS = enum.auto()
    PHRASES = enum.auto()
    """These tell a state, and name no thing: "pending", "withheld", "on request"."""
    ANYTHING = enum.auto()


_NOTE = re.compile(rf"# \{{(.+)\}} holds ({'|'.join(ValueKind.__members__)})(?:\|(.*))?", re.I)
_PHRASE_END = re.compile(r"$|[.,;!)]| and ")
_PARTICIPLE = re.compile(r"...(?:ed|ing)$")
_OF_A_STATE = ("VBN", "VBD", "VBG", "VBZ", "RB")


def kind_of(cell: str, language: Language) -> ValueKind:
    if any(map(str.isdigit, cell)):
        return ValueKind.NUMBERS
    if is_no_value(cell, language):
        return ValueKind.ANYTHING
    if language.is_english and _is_state(cell):
        return ValueKind.PHRASES
    return ValueKind.WORDS if cell.islower() else ValueKind.NAMES


def is_no_value(cell: str, language: Language) -> bool:
    """True of "TBD", "not stated", "sin datos" and "Inconnue", but not of "No Frills" or "$$"."""
    if cell and unicodedata.category(cell[0]) in ("Sc", "So"):  # A currency sign or a picture.
        return False
    first, _, rest = cell.partition(" ")
    if rest and not rest.islower() and not NO_VALUE.fullmatch(cell):
        return False
    is_prefix = language.is_english and first.lower() == "non"  # "non smoking"
    is_denial = bool(rest) and is_negation(first) and not is_prefix
    is_listed = bool(NO_VALUE.fullmatch(cell) or UNKNOWN.fullmatch(cell))
    return is_denial or is_listed or _root(cell) in _words_for_unknown(language.base)


def _root(word: str) -> str:
    return without_agreement(fold(word))


@functools.cache
def _words_for_unknown(code: str) -> set[str]:
    """The words that recur in CLDR's names for an unknown region, language, script and currency."""
    if not (locale := code != "en" and Language(code).locale):
        return set()
    names = (locale.territories, locale.languages, locale.scripts, locale.currencies)
    said = (x.get(key, "") for x, key in zip(names, ("ZZ", "und", "Zzzz", "XXX"), strict=True))
    roots = list(map(_root, " ".join(said).split()))
    return {root for root in roots if roots.count(root) > 1}


def _is_state(cell: str) -> bool:
    first, *rest = cell.lower().split()
    if rest:
        return first in parts_of_speech.PREPOSITIONS or is_negation(first)
    is_denied = first.startswith("un") and parts_of_speech.is_word(first[2:])  # "unclear"
    tag = parts_of_speech.tag(first) if parts_of_speech.is_word(first) else ""
    return tag in _OF_A_STATE or (tag == "JJ" and (is_denied or bool(_PARTICIPLE.search(first))))


def note(column: str, kind: ValueKind, others: Iterable[str]) -> str:
    """The line for a column that has values of this kind, and these `others`."""
    return "|".join([f"# {{{column}}} holds {kind.name.lower()}", *others])


class ColumnKinds:
    """What a file's notes say of its columns. One without a note may hold phrases."""

    def __init__(self, patterns: Patterns) -> None:
        # Detecting a language would take a second, and a draft names any but English.
        code = patterns.settings.get("language")
        self._language = Language(code) if code else ENGLISH
        self._notes = {
            column_key(found[1]): (ValueKind[found[2].upper()], (found[3] or "").lower().split("|"))
            for line in patterns.source
            if (found := _NOTE.fullmatch(line.strip()))
        }

    def is_odd(self, key: str, cell: str) -> bool:
        if key not in self._notes:
            return not any(map(str.isdigit, cell)) and is_no_value(cell, self._language)
        kind, others = self._notes[key]
        return kind_of(cell, self._language) > kind and cell.lower() not in others

    def is_labelled(self, template: Template, place: int, key: str = "") -> bool:
        """Whether this slot only follows its column's name, as in "The cause is {cause}."."""
        key = key or column_key(template.slots[place].name)
        before, after = " ".join(template.texts[: place + 1]).lower(), template.texts[place + 1]
        words = re.findall(r"[^\W\d_]+|:", before)
        classes = closed_classes(self._language.base)
        is_named = any(x in key for x in words if len(x) > 2 and x not in classes.words)
        is_linked = bool(words) and words[-1] in classes.copulas | {":", "are", "were"}
        return is_named and is_linked and bool(_PHRASE_END.match(after))

    def misplaced(self, template: Template, computed: Sequence[str], row: RowValues) -> list[str]:
        """The keys of the odd cells that a line's expressions have written as they are."""
        places = (place for place, slot in enumerate(template.slots) if slot == COMPUTED)
        return [
            key
            for place, words in zip(places, computed, strict=True)
            if words[:1].isalpha()
            for key, cell in row.items()
            if cell.lower() == words.lower()
            and self.is_odd(key, cell)
            and not self.is_labelled(template, place, key)
        ]
