"""Words the facts of one predicate as a clause, by the first entry that fits their values."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.language import Language, column_names, grammar, parts_of_speech
from d2t_jax.templates import values
from d2t_jax.templates.lexicon import ATTRIBUTE, Entry, Lexicon

Traits = frozenset[str]

_BRITISH = Language("en-GB")  # Its lists have no comma before "and".
_ARTICLE = re.compile(r"(?<= )an? $")


class Clause(NamedTuple):
    """What is said of a subject: "was born in" and "Leeds", or "capital", "is" and "Oslo"."""

    attribute: str
    """The noun, if the clause is about something that the subject has."""
    verb: str
    """All the words up to the value."""
    rest: str
    slot: str | None
    rank: int
    is_list: bool
    is_kind: bool
    """Whether it says what the subject is."""

    @property
    def words(self) -> str:
        return self.verb + self.rest


class FactWordings(NamedTuple):
    """A fact with the entries that fit it, the best first, and its value's words in each."""

    choices: tuple[tuple[Entry, tuple[str, ...]], ...]
    shows: Traits
    """What the fact shows its subject to be."""

    def chosen(self, traits: Traits) -> tuple[Entry, tuple[str, ...]]:
        return next(choice for choice in self.choices if choice[0].needs <= traits)


def listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else _separated(len(items)).format(*items)


@functools.lru_cache(maxsize=256)
def _separated(count: int) -> str:
    return grammar.listed(["{}"] * count, _BRITISH)


@functools.lru_cache(maxsize=1 << 12)
def _entries(lexicon: Lexicon, predicate: str, is_number: bool) -> tuple[list[Entry], str, bool]:
    """A predicate's entries, the unit that it names, and whether a cell of it may be a list."""
    name, unit = column_names.name_words(predicate), ""
    if is_number and not lexicon.knows(name):
        name, unit = column_names.name_and_unit(name)
    return lexicon.entries(name, is_number), unit, parts_of_speech.phrase_type(name) == "plural"


@functools.lru_cache(maxsize=1 << 14)
def read(
    lexicon: Lexicon, predicate: str, cell: str, day_first: bool | None = None
) -> FactWordings:
    entries, unit, is_plural = _entries(lexicon, predicate, values.is_number(cell))
    answer = values.answer_of(predicate, cell)
    whole = items = [{"any": answer} if answer else values.slot_words(cell, unit, day_first)]
    if is_plural and "" in whole[0]:
        items = list(map(values.slot_words, values.items_of(cell)))
    literal = answer or cell.casefold()
    choices = []
    for entry in entries:
        if entry.is_for(literal):
            parts = whole if entry.slot in ("place", "quote") else items
            words = () if entry.slot is None else tuple(x.get(entry.slot, "") for x in parts)
            if all(words):
                choices.append((entry, words))
                if not entry.needs:
                    break
    entry, words = choices[-1]
    shows = entry.shows or entries[0].shows - {"past", "she", "he", "timeless"}
    for noun in words if entry.is_kind else ():
        head = noun.split()[parts_of_speech.head_of(noun.split())]
        shows |= lexicon.traits_of(head) | lexicon.traits_of(noun)
    return FactWordings(tuple(choices), shows)


@functools.lru_cache(maxsize=1 << 14)
def clause(entry: Entry, words: tuple[str, ...], is_past: bool) -> Clause:
    """The entry with the words of one value, or of several."""
    is_past = is_past and "timeless" not in entry.shows
    attribute, verb, article = _opening(entry.before, len(words) > 1, is_past)
    if verb in ("are ", "were ") and len(words) == 1 and _is_one_name(words[0]):
        one = parts_of_speech.singular(attribute)
        if parts_of_speech.is_common_noun(one):  # "Its language is Manx"
            attribute, verb = one, "is " if verb == "are " else "was "
    after = entry.after
    if article or verb.endswith(" the "):
        words = tuple(each.removeprefix("the ").removeprefix("The ") for each in words)
    if article and entry.is_kind and not any(" " in each for each in words):
        words = (grammar.leaning_on(article, words[0]), *words[1:])  # "a poet and painter"
    elif article:
        if after and entry.slot == "measure":
            words = tuple(map(parts_of_speech.singular, words))  # "a 14 inch screen"
        words = tuple(grammar.leaning_on(article, _followed(each, after)) for each in words)
        after = ""
    elif verb.endswith(" the ") and after and len(words) > 1:
        words = tuple(each.removesuffix(after) for each in words)
        after = f" {parts_of_speech.plural(after) or after.strip()}"
    elif words == ("1",):
        after = parts_of_speech.singular(after)
    rest = _followed(listed(words), after) if words else ""
    return Clause(attribute, verb, rest, entry.slot, entry.rank, len(words) > 1, entry.is_kind)


def _is_one_name(words: str) -> bool:
    return words.istitle() and words.replace(" ", "").isalpha() and not words.endswith("s")


def for_column(lexicon: Lexicon, column: str, cells: Sequence[str], mark: str) -> Clause:
    """The best clause that fits each of the cells, with `mark` in the place of the value."""
    entries, unit, _ = _entries(lexicon, column, all(map(values.is_number, cells)))
    fitted = [values.slot_words(cell, unit) for cell in cells]
    prepositions = {words.get("when", "").partition(" ")[0] for words in fitted}
    slots = {slot for slot in values.SLOTS if all(slot in words for words in fitted)}
    slots -= {"when"} if len(prepositions) != 1 else set()
    entry = next(x for x in entries if x.slot in slots and not (x.cell or x.needs))
    if entry.slot == "when":
        mark = f"{min(prepositions)} {mark}"
    elif entry.slot == "quote":
        mark = f'"{mark}"'
    return clause(entry, (values.with_unit(mark, unit) if unit else mark,), False)


@functools.lru_cache(maxsize=1 << 12)
def _opening(before: str, is_list: bool, is_past: bool) -> tuple[str, str, str]:
    """Parts what precedes a slot into its attribute, its verb and its indefinite article."""
    attribute, article = "", ""
    if found := _ARTICLE.search(before):
        before, article = before[: found.start()], found[0]
    verb, space, rest = before.partition(" ")
    if found := ATTRIBUTE.fullmatch(before):
        attribute, verb, rest = found.groups()
        several = parts_of_speech.plural(attribute)
        is_value = verb in ("is", "was") and rest in ("", "the ")
        if several and ((is_list and is_value) or several == attribute):
            attribute, verb = several, {"is": "are", "was": "were"}.get(verb, verb)
    if is_past and verb == "has" and rest.startswith("been "):
        verb, rest = "was", rest.removeprefix("been ")
    elif is_past and verb == "has" and rest and parts_of_speech.is_participle(rest.split()[0]):
        verb = space = ""
    elif is_past:
        verb = parts_of_speech.past(verb)
    return attribute, verb + space + rest, article


def _followed(words: str, after: str) -> str:
    """A "V8 engine" needs no second "engine"."""
    return words if words.lower().endswith(after) else words + after
