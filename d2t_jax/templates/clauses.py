"""Words the facts of one predicate as a clause, by the first entry that fits their values."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.language import grammar, parts_of_speech
from d2t_jax.templates import names, traits, values
from d2t_jax.templates.lexicon import ATTRIBUTE, Entry, Lexicon
from d2t_jax.templates.traits import Traits

SETTINGS = ("in ", "on ", "at ", "for ")
"""A clause that begins so has no verb, but says when or where all the rest holds: "in 2019"."""

_YEARS = range(1600, 2050)
_ARTICLE = re.compile(r"(?<= )an? $")
_COUNTED = re.compile(r"(?<![\d.,])([01]) ([a-z]+s)\b")
_OF_NAMES = ("naming", "identifier", "person", "place", "group", "work")
_PERFECT = re.compile(r"(not )?(been )?(\S+)(.*)", re.DOTALL)
_HAS_AMOUNT = re.compile(r"has (?:an? )?(.+) of $")
_SPELLED_MEASURE = re.compile(r"([\d.,]+) ([a-z]{4,})")
_AS_ATTRIBUTE = {"when": "date", "kind": "noun", "item": "noun", "ordinal": "any", "quote": "quote"}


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


class Column(NamedTuple):
    """A predicate, with what its table tells of it."""

    spelling: str
    noun: str | None = None
    """What the table calls its subjects, which may be "". Triples have no table."""
    day_first: bool | None = None


Choice = tuple[Entry, tuple[str, ...]]
"""An entry, and the words for its slot: none, those of one value, or those of a list's items."""


class Reading(NamedTuple):
    """A fact with the entries that fit it, the best first."""

    name: str
    slots: dict[str, str]
    choices: tuple[Choice, ...]
    shows: Traits
    """What the fact hints that its subject is."""
    states: Traits
    """What it says that its subject is."""

    def chosen(self, known: Traits) -> Choice:
        if not self.choices[0][0].needs:
            return self.choices[0]
        return next(choice for choice in self.choices if choice[0].needs <= known)


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    """As in British English, no comma comes before the conjunction."""
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if items[1:] else "".join(items)


@functools.lru_cache(maxsize=1 << 12)
def _entries(lexicon: Lexicon, name: str, is_number: bool, is_moment: bool) -> list[Entry]:
    entries = lexicon.entries(name, is_number)
    return [_impersonal(entry, name) for entry in entries] if is_moment else entries


def _impersonal(entry: Entry, name: str) -> Entry:
    """A day does not weigh 80 kg: "the weight was 80 kg". It may still have 12 visitors."""
    if entry.slot is None or "moment" in entry.needs or entry.before.startswith("its "):
        return entry
    if amount := _HAS_AMOUNT.fullmatch(entry.before):
        return entry._replace(before=f"its {amount[1]} is ")
    if entry.before == "has " and entry.slot in ("count", "number", "measure"):
        return entry
    if entry.slot == "count" and "plural" in parts_of_speech.phrase_types(name):
        return entry._replace(before="has ", after=f" {name}")
    slot = _AS_ATTRIBUTE.get(entry.slot, entry.slot)
    return entry._replace(before=f"its {name} is ", slot=slot, after="")


def _is_share(spelling: str, cell: str) -> bool:
    """Whether a figure under "win %" may be a share of 1, to which a % would be false."""
    is_below_one = re.fullmatch(r"0?\.0*[1-9]\d*", cell)
    return bool(is_below_one) and ("(" not in spelling or len(cell) > len("0.12"))


def _may_be_year(lexicon: Lexicon, name: str, number: str) -> bool:
    """A "last score" of 1450 is no year, and nor is 1990 under "sold"."""
    is_dated = lexicon.is_dated(name) or name.startswith(("year ", "date "))
    return not lexicon.lists("counted", name) and (is_dated or int(number) in _YEARS)


def _is_past_tense(entry: Entry) -> bool:
    verb = entry.before.removeprefix("first ").removeprefix("last ").partition(" ")[0]
    return parts_of_speech.is_participle(verb)


def _in_year(entry: Entry, year: str) -> Entry:
    """For a column such as "visitors 2023": "had 800 visitors in 2023"."""
    shows = frozenset({"past"} if values.is_past(year) else ())
    return entry._replace(after=f"{entry.after} in {year}", shows=shows)


@functools.lru_cache(maxsize=1 << 14)
def read(lexicon: Lexicon, column: Column, cell: str, is_moment: bool = False) -> Reading:
    is_number = values.is_number(cell)
    answer = values.answer_of(column.spelling, cell)
    kind: names.Kind = "answer" if answer else "figure" if values.is_figure(cell) else "words"
    name, unit, year = names.read(lexicon, column.spelling, kind, column.noun or "")
    if unit == "%" and _is_share(column.spelling, cell):
        name, unit = f"{name} percentage", ""
    entries = _entries(lexicon, name, is_number, is_moment)
    if year:
        entries = [_in_year(entry, year) for entry in entries]
    whole = {"any": answer} if answer else values.slot_words(cell, unit, column.day_first)
    if is_number and "when" in whole and not _may_be_year(lexicon, name, whole["date"]):
        whole = {slot: words for slot, words in whole.items() if slot not in ("when", "date")}
    if name == "state" and whole.get("adjective", "").islower():  # "Open" is no place.
        whole = {slot: words for slot, words in whole.items() if slot != "place"}
    # A "release date" does not say that it has passed, as "released" does.
    is_to_come = "date" in whole and lexicon.is_in("time", name) and values.is_to_come(cell)
    items = [whole]
    if "" in whole and "measure" not in whole:
        is_expected = "plural" in parts_of_speech.phrase_types(name) or lexicon.is_in("list", name)
        if (cells := values.items_of(cell, is_expected)) != [cell]:
            items = list(map(values.slot_words, cells))
    literal = answer or (cell.removesuffix(".0") if is_number else cell.casefold())
    if literal in ("yes", "no", "none"):
        entries = sorted(entries, key=lambda entry: not entry.cells)
    choices = []
    for entry in entries:
        if entry.slot is None:
            words: tuple[str, ...] = ()
        elif entry.slot == "any" and _says_any(entry):
            slot = "label" if _has_labels(lexicon, column, name) else ""
            words = tuple([item.get(slot) or item["any"] for item in items])
        elif (entry.slot == "quote" and not lexicon.is_in("list", grammar.singular(name))) or (
            entry.slot == "place" and not name.endswith("s")
        ):
            words = (whole.get(entry.slot, ""),)
        else:
            words = tuple([item.get(entry.slot, "") for item in items])
        # "Is in room 12" takes no "unknown".
        is_blank = len(whole) == 1 and entry.slot == "any" and not _says_any(entry)
        is_untimely = is_to_come and entry.slot == "when" and _is_past_tense(entry)
        if all(words) and not (is_blank or is_untimely) and entry.is_for(literal):
            choices.append((entry, words))
            if not entry.needs:
                break
    entry, words = choices[-1]
    states = Traits().union(*map(lexicon.traits_of, words if entry.is_kind else ()))
    if entry.is_kind and "person" in entry.shows:  # A model by occupation is no product,
        states &= {"person", "player"}
    elif column.noun is not None and words != ("human",):  # and a speaker by type no person.
        states -= {"person", "player"}
    shows = Traits() if year else entry.shows or traits.of_any_value(entries[0].shows)
    return Reading(f"{name} {year}".strip(), whole, tuple(choices), shows, states)


@functools.lru_cache(maxsize=1 << 12)
def _has_labels(lexicon: Lexicon, column: Column, name: str) -> bool:
    """Whether a first capital means nothing, as in a table's "Wheat". Triples mark names so."""
    forms = (name, parts_of_speech.singular(name))
    is_of_names = any(lexicon.is_in(x, form) for x in _OF_NAMES for form in forms)
    return column.noun is not None and not is_of_names


def _says_any(entry: Entry) -> bool:
    return entry.before.startswith("its ") and entry.before.endswith((" is ", " are ", " was "))


def paired(
    entries: Sequence[Entry], first: Reading, second: Reading, known: Traits
) -> Choice | None:
    """The first of the entries that states both facts, if any fits their values."""
    for entry in entries:
        one, other = first.slots.get(entry.slot or ""), second.slots.get(entry.second_slot or "")
        if one and other and entry.needs <= known and min(len(first.slots), len(second.slots)) > 1:
            if "moment" in known and not (entry.needs or entry.before.startswith("its ")):
                continue
            both = f"{one}{entry.between}{other}{entry.after}"
            both = _COUNTED.sub(_agreeing, both) if entry.slot == "count" else both
            return entry._replace(after=""), (both,)
    return None


def _agreeing(counted: re.Match[str]) -> str:
    count, noun = counted.groups()
    return f"no {noun}" if count == "0" else f"1 {parts_of_speech.singular(noun)}"


@functools.lru_cache(maxsize=1 << 14)
def clause(entry: Entry, words: tuple[str, ...], is_past: bool) -> Clause:
    """The entry with the words of one value, or of several."""
    is_past = (is_past or "past" in entry.shows) and "timeless" not in entry.shows
    attribute, verb, article = _opening(entry.before, len(words) > 1, is_past)
    if verb in ("are ", "were ") and len(words) == 1 and _is_one_name(words[0]):
        one = parts_of_speech.singular(attribute)
        if parts_of_speech.is_common_noun(one):  # "Its language is Manx"
            attribute, verb = one, "is " if verb == "are " else "was "
    if verb in ("are ", "were ") and len(words) == 1 and _is_one_thing(words[0]):
        verb = "include " if verb == "are " else "included "
    after, is_list, is_had = entry.after, len(words) > 1, verb.startswith(("ha", "ma"))
    if article or verb.endswith(" the "):
        words = tuple(each.removeprefix("the ").removeprefix("The ") for each in words)
    if article and entry.is_kind:
        words, is_list = (_kinds(words, article),), False
    elif article:
        words = tuple(_modifier(each) if after else each for each in words)
        words = tuple(grammar.leaning_on(article, _followed(each, after)) for each in words)
        after = ""
    elif verb.endswith(" the ") and after and is_list:
        words = tuple(each.removesuffix(after) for each in words)
        after = f" {parts_of_speech.plural(after) or after.strip()}"
    elif words == ("0",) and is_had and parts_of_speech.singular(after) != after:
        verb, words, after = f"{verb}no ", (), after.strip()
    elif words == ("1",):
        after = parts_of_speech.singular(after)
    rest = _followed(listed(words), after) if words else after
    is_list = is_list or " and " in entry.between
    return Clause(attribute, verb, rest, entry.slot, entry.rank, is_list, entry.is_kind)


def _kinds(kinds: Sequence[str], article: str) -> str:
    """As "a poet and painter", "a silent crime and drama film", or "a city and a trading post"."""
    starts, _, heads = zip(*(kind.rpartition(" ") for kind in kinds), strict=True)
    if not any(starts):
        return grammar.leaning_on(article, listed(kinds))
    if all(starts) and len(set(heads)) == 1:
        adjectives = [start for start in starts if parts_of_speech.tag(start) == "JJ"]
        nouns = [start for start in starts if start not in adjectives]
        modifiers = [*adjectives, listed(nouns)] if nouns else adjectives
        return grammar.leaning_on(article, " ".join([*modifiers, heads[0]]))
    return listed([grammar.leaning_on(article, kind) for kind in kinds])


def _modifier(words: str) -> str:
    """A measure as it stands before a noun: "a 14-inch screen"."""
    found = _SPELLED_MEASURE.fullmatch(words)
    return f"{found[1]}-{parts_of_speech.singular(found[2])}" if found else words


def _is_one_name(words: str) -> bool:
    return words.istitle() and words.replace(" ", "").isalpha() and not words.endswith("s")


def _is_one_thing(words: str) -> bool:
    """Attachments are not "mower", though they may be "forks", "optional" or "in stock"."""
    is_plain = words.replace(" ", "").isalpha() and words.islower() and " and " not in words
    return is_plain and parts_of_speech.phrase_types(words) <= {"noun", "mass", "gerund"}


def for_column(
    lexicon: Lexicon, column: str, cells: Sequence[str], mark: str, is_moment: bool
) -> Clause:
    """The best clause that fits each of the cells, with `mark` in the place of the value."""
    is_number = all(map(values.is_number, cells))
    name, unit, year = names.read(lexicon, column, "figure" if is_number else "words")
    fitted = [values.slot_words(cell, unit) for cell in cells]
    prepositions = {words.get("when", "").partition(" ")[0] for words in fitted}
    slots = {slot for slot in values.SLOTS if all(slot in words for words in fitted)}
    slots -= {"ordinal", "item"} | ({"when"} if len(prepositions) != 1 else set())
    entries = _entries(lexicon, name, is_number, is_moment)
    entry = next(x for x in entries if x.slot in slots and not (x.cells or x.needs))
    entry = _in_year(entry, year) if year else entry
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
            attribute, verb = several, parts_of_speech.plural_verb(verb)
    if is_past and verb in ("has", "have") and (perfect := _PERFECT.fullmatch(rest)):
        denial, been, participle, others = perfect.groups("")
        if been:
            verb, rest = "was" if verb == "has" else "were", denial + participle + others
        elif parts_of_speech.is_participle(participle) and not denial:
            verb = space = ""
        else:
            verb = "had"
    elif is_past:
        verb = parts_of_speech.past(verb)
    return attribute, verb + space + rest, article


def _followed(words: str, after: str) -> str:
    """A "V8 engine" needs no second "engine"."""
    return words if words.lower().endswith(after) else words + after
