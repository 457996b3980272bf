"""The built-in wording: a true English text for any facts, with no model and no examples.

Each fact becomes a clause of the lexicon. A sentence joins clauses of one subject only, so that
joining cannot make a false claim.
"""

import collections
import functools
import itertools
import operator
import re
from collections.abc import Iterator, Mapping, Sequence

from d2t_jax.data.records import Fact, Header
from d2t_jax.language import ENGLISH, grammar, parts_of_speech
from d2t_jax.language.sentences import followed_by
from d2t_jax.templates import clauses, values
from d2t_jax.templates.clauses import Clause, Traits
from d2t_jax.templates.lexicon import Entry, Lexicon, built_in

Stated = tuple[Fact, clauses.Reading]

_PRONOUNS = {"she": ("She", "Her"), "he": ("He", "His"), "it": ("It", "Its")}
_MOST_PRONOUNS = 3
"""After so many sentences the subject is named again."""
_MOST_CLAUSES = 3
_LONGEST_SENTENCE = 130
"""A further clause starts a new sentence if the clauses would have more characters than this."""
_MOST_ITEMS = 4
_KIND = "is ", "was "
_KINDS = object()
_NAMING = ("name", "full name", "title")
_NAMED_BY_SLOT: dict[str | None, Traits] = {
    "person": frozenset({"person"}),
    "place": frozenset({"place", "thing"}),
    "noun": frozenset({"thing"}),
}
_LAST = 1 << 30
_IDENTIFYING = re.compile(r" (?:name|title|id|no\.?|number|code)$", re.IGNORECASE)


def describe(
    facts: Sequence[Fact], header: Header | None = None, lexicon: Lexicon | None = None
) -> str:
    """A text that states each fact. `header` is that of the table whose row they are."""
    lexicon = lexicon or built_in()
    noun, day_orders = _of_table(header)
    readings: dict[str, list[Stated]] = collections.defaultdict(list)
    traits: dict[str, Traits] = collections.defaultdict(lambda: lexicon.traits_of(noun))
    for fact in dict.fromkeys(facts):
        cell, day_first = values.bare(fact.object), day_orders.get(fact.predicate.casefold())
        reading = clauses.read(lexicon, fact.predicate, cell, day_first)
        readings[fact.subject].append((fact, reading))
        traits[fact.subject] |= reading.shows

    sentences: list[str] = []
    for subject in _in_order(readings):
        known = _resolved(traits[subject])
        name, introduced, others = _names(subject, readings[subject], noun, lexicon)
        chosen = []
        for fact, reading in others:
            entry, words = reading.chosen(known)
            if fact.object in readings:
                # The text goes on with that subject, of which this slot may tell something.
                traits[fact.object] |= _NAMED_BY_SLOT.get(entry.slot, frozenset())
                entry = entry if entry.slot == "kind" else entry._replace(rank=_LAST)
            chosen.append((entry, fact.predicate, words))
        said = _merged(_clauses(chosen, "past" in known))
        sentences += _paragraph(name, introduced, said, known)
    return " ".join(sentences)


def _names(
    subject: str, own: list[Stated], noun: str, lexicon: Lexicon
) -> tuple[str, str, list[Stated]]:
    """What the text calls a subject, how it first does, and the facts that are then left to state.

    A subject that is only a code is "order 1042", or with a name "Ada Byron (employee E17)".
    """
    name = values.bare(subject)
    if " " in name or not any(map(str.isdigit, name)):
        return values.with_article(name), values.with_article(name), own
    code = f"{noun} {name}" if lexicon.traits_of(noun) else name
    for place, (fact, _) in enumerate(own):
        if len(own) > 1 and values.name_words(fact.predicate) in (*_NAMING, f"{noun} name"):
            name = values.bare(fact.object)
            return name, f"{name} ({code})", own[:place] + own[place + 1 :]
    return code, code, own


def _clauses(chosen: Sequence[tuple[Entry, str, Sequence[str]]], is_past: bool) -> Iterator[Clause]:
    """One clause for all the values of a predicate, and one for all that the subject is."""
    grouped: dict[object, tuple[Entry, dict[str, None]]] = {}
    for entry, predicate, words in chosen:
        key = _KINDS if entry.is_kind else (entry.before, entry.after, predicate)
        earlier, found = grouped.get(key, (entry, {}))
        grouped[key] = entry if entry.rank > earlier.rank else earlier, found
        found.update(dict.fromkeys(words))
    for key, (entry, found) in grouped.items():
        if key is _KINDS and len(found) > 1:
            # A "drama film" is a film, and a "dentist" a human.
            implied = {"human", *(kind.rpartition(" ")[2] for kind in found if " " in kind)}
            found = {kind: None for kind in found if kind not in implied}
        yield clauses.clause(entry._replace(rank=0) if key is _KINDS else entry, (*found,), is_past)


@functools.lru_cache(maxsize=16)
def _of_table(header: Header | None) -> tuple[str, dict[str, bool | None]]:
    """What the table calls its subjects, and whether each column's dates begin with the day."""
    if header is None:
        return "", {}
    noun = _IDENTIFYING.sub("", values.name_words(header.subject)).lower()
    columns = zip(header.names, header.notations, strict=False)
    return noun, {name.casefold(): notation.day_first for name, notation in columns}


def _in_order(readings: Mapping[str, Sequence[Stated]]) -> Iterator[str]:
    """The subjects, each after the one that mentions it."""
    objects = {fact.object for own in readings.values() for fact, _ in own}
    waiting, told = sorted(readings, key=objects.__contains__)[::-1], set()
    while waiting:
        if (subject := waiting.pop()) not in told:
            told.add(subject)
            yield subject
            waiting += [x.object for x, _ in reversed(readings[subject]) if x.object in readings]


@functools.cache
def _resolved(traits: Traits) -> Traits:
    """A person may have a price or an owner, so any sign of a person outweighs those of a thing."""
    if "person" in traits:
        return traits & {"person", "player", "past", "she", "he"}
    # The gender of a shoe is its wearer's.
    return traits - {"she", "he"} if "thing" in traits else traits


def _merged(said: Sequence[Clause]) -> list[Clause]:
    """Puts the clauses in order, and makes one of two that have the same verb."""
    merged: list[Clause] = []
    for clause in sorted(dict.fromkeys(said), key=operator.attrgetter("rank")):
        for place, earlier in enumerate(merged):
            if earlier.attribute == clause.attribute and (both := _as_one(earlier, clause)):
                merged[place] = both
                break
        else:
            merged.append(clause)
    return merged


def _as_one(first: Clause, second: Clause) -> Clause | None:
    if first.verb == second.verb and first.rest == second.rest:
        return first
    if first.slot == second.slot == "place" and first.verb == second.verb and not first.is_list:
        rest = f"{first.rest}, {second.rest.removeprefix('the ')}"  # "is in Leeds, England"
        return first if first.rest.endswith(f" {second.rest}") else first._replace(rest=rest)
    if (
        _is_kind(first)
        and second.slot == "adjective"
        and second.verb in _KIND
        and not second.is_list
    ):
        article, _, noun = first.rest.partition(" ")  # "is a green mug"
        rest = grammar.leaning_on(f"{article} ", f"{second.rest} {noun}")
        return first._replace(rest=rest)
    if first.is_list or second.is_list or first.attribute:
        return None
    if first.slot == second.slot == "when" and first.verb == second.verb:
        year, date = sorted((first, second), key=lambda clause: len(clause.rest))
        return date if date.rest.endswith(year.rest.removeprefix("in")) else None
    event, time = (first, second) if second.slot == "when" else (second, first)
    if time.slot == "when" != event.slot and event.verb.startswith(time.verb):
        is_same_event = event.verb.removeprefix(time.verb) in ("in ", "by ", "at ", "from ")
        rest = f"{event.rest} {time.rest}"  # "was born in Leeds on 3 May 1950"
        return event._replace(rest=rest, slot=None, rank=first.rank) if is_same_event else None
    return None


def _is_kind(clause: Clause) -> bool:
    return clause.slot == "kind" and clause.verb in _KIND and not clause.attribute


def _paragraph(name: str, introduced: str, said: Sequence[Clause], traits: Traits) -> Iterator[str]:
    """The sentences about one subject. It gets a pronoun only where its facts show which."""
    sexes = traits & {"she", "he"}
    pronouns = _PRONOUNS.get(min(sexes) if len(sexes) == 1 else "it" if "thing" in traits else "")
    relative = "who" if "person" in traits else "that"
    names = itertools.chain([introduced], itertools.repeat(name))
    attributes = [clause for clause in said if clause.attribute]
    unnamed = _MOST_PRONOUNS
    for group in _groups(list(_with_shared_verbs([x for x in said if not x.attribute]))):
        if pronouns and unnamed < _MOST_PRONOUNS:
            subject, unnamed = pronouns[0], unnamed + 1
        else:
            subject, unnamed = grammar.opening(next(names), ENGLISH), 0
        is_simple = len(group) < _MOST_CLAUSES and not _is_kind(group[0])
        if not pronouns and attributes and is_simple and _is_short(attributes[0]):
            aside = attributes.pop(0)
            subject = f"{subject}, whose {aside.attribute} {aside.words},"
        yield _ended(f"{subject} {_coordinated(group, relative)}")
        # The last clause has named another subject, which a pronoun could mean as well.
        unnamed = _MOST_PRONOUNS if group[-1].rank == _LAST else unnamed

    for first, *others in _groups(attributes, most=2 if pronouns else 1):
        if pronouns and unnamed < _MOST_PRONOUNS:
            start = f"{pronouns[1]} {first.attribute}"
        elif "person" in traits or not parts_of_speech.PREPOSITIONS.isdisjoint(
            first.attribute.split()
        ):
            start = f"{grammar.opening(next(names), ENGLISH)}'s {first.attribute}"
        else:
            start = f"The {first.attribute} of {next(names)}"
        possessive = pronouns[1].lower() if pronouns else ""
        rest = "".join(f", and {possessive} {x.attribute} {x.words}" for x in others)
        yield _ended(f"{start} {first.words}{rest}")
        # After "Its capital is Oslo", "it" may be Oslo. "Her" may be "her mother".
        unnamed = _MOST_PRONOUNS


def _is_short(clause: Clause) -> bool:
    return not clause.is_list and "," not in clause.rest and len(clause.rest) < 40


def _groups(said: Sequence[Clause], most: int = _MOST_CLAUSES) -> Iterator[list[Clause]]:
    """The clauses of each sentence. A list ends its sentence, so that no "and" is ambiguous."""
    group: list[Clause] = []
    for place, clause in enumerate(said):
        length = sum(len(each.verb) + len(each.rest) for each in (*group, clause))
        leaves_one = len(group) == most - 1 > 1 and place == len(said) - 2
        is_full = len(group) >= (
            2 if clause.is_list or (group[:1] and _is_kind(group[0])) else most
        )
        if group and (is_full or leaves_one or length > _LONGEST_SENTENCE or _is_closed(group[-1])):
            yield group
            group = []
        group.append(clause)
    if group:
        yield group


def _is_closed(clause: Clause) -> bool:
    """Whether another clause could be read as a part of this one's value."""
    if _is_kind(clause) and not parts_of_speech.PREPOSITIONS.isdisjoint(clause.rest.split()):
        return True
    return clause.is_list or clause.rank == _LAST or clause.rest.endswith('."')


def _coordinated(group: Sequence[Clause], relative: str) -> str:
    """As in "is a film directed by Ann", or "weighs 2 kg and costs €5"."""
    first, last = group[0], group[-1]
    if len(group) == 2 and _is_kind(first):
        verb, _, rest = last.words.partition(" ")
        is_reduced = verb in ("is", "was") and _follows_noun(rest.partition(" ")[0])
        return f"{first.words} {rest if is_reduced else f'{relative} {last.words}'}"
    if len(group) == 2 and last.is_list:
        return f"{first.words}, and {last.words}"
    return clauses.listed([clause.words for clause in group])


def _with_shared_verbs(said: Sequence[Clause]) -> Iterator[Clause]:
    """Makes a list of like clauses that follow each other: "has 3 rooms, a lift and a garden"."""
    for (verb, _), like in itertools.groupby(said, _shared_verb):
        run = list(like)
        if not verb or len(run) == 1:
            yield from run
            continue
        for first, *others in _groups(run, _MOST_ITEMS):
            rest = clauses.listed([first.rest, *(x.words.removeprefix(verb) for x in others)])
            rank = others[-1].rank if others else first.rank
            yield first._replace(rest=rest, rank=rank, is_list=bool(others))


def _follows_noun(word: str) -> bool:
    return word in ("in", "from", "by", "on", "at") or parts_of_speech.is_participle(word)


def _shared_verb(clause: Clause) -> tuple[str, str]:
    """The verb that a like clause need not repeat, and what makes a clause like this one."""
    verb, _, rest = clause.words.partition(" ")
    following = rest.partition(" ")[0]
    is_alone = clause.is_list or _is_kind(clause) or following in ("not", "no", "been")
    if is_alone or verb not in ("is", "was", "has", "had"):
        return "", ""
    if parts_of_speech.is_participle(following):
        return f"{verb} ", "participle"
    is_noun = verb in ("has", "had") or following in ("a", "an")
    return (f"{verb} ", "noun") if is_noun else ("", "")


def _ended(sentence: str) -> str:
    return sentence if sentence.endswith(('."', '!"', '?"')) else followed_by(sentence, ".")
