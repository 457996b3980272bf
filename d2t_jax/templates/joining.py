"""Joins the clauses of one subject into sentences."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.language import ENGLISH, grammar, parts_of_speech
from d2t_jax.language.sentences import followed_by
from d2t_jax.templates.clauses import Clause, Traits, listed

LAST = 1 << 30
"""The rank of a clause that names another subject, about which the text then goes on."""

_PRONOUNS = {"she": ("She", "Her"), "he": ("He", "His"), "thing": ("It", "Its")}
_MOST_PRONOUNS = 3
"""After so many sentences the subject is named again."""
_MOST_CLAUSES = 3
_MOST_ITEMS = 4
_LONGEST_SENTENCE = 130
_LONGEST_ASIDE = 40
_OF_AN_EVENT = (" in ", " by ", " at ", " from ")


def sentences(name: str, introduced: str, said: Iterable[Clause], traits: Traits) -> list[str]:
    """What the clauses say of `name`, which the first sentence calls `introduced`.

    A pronoun stands only where the subject's traits show which, and it can mean no other subject.
    """
    merged = _merged(said)
    attributes = [clause for clause in merged if clause.attribute]
    predicates = list(_with_shared_verbs([clause for clause in merged if not clause.attribute]))
    personal, possessive = _pronouns(traits)
    names = itertools.chain([introduced], itertools.repeat(name))
    written, pronouns_left = [], 0

    for group in _groups(predicates, _MOST_CLAUSES):
        if personal and pronouns_left:
            subject, pronouns_left = personal, pronouns_left - 1
        else:
            subject, pronouns_left = grammar.opening(next(names), ENGLISH), _MOST_PRONOUNS
        is_simple = len(group) < _MOST_CLAUSES and not group[0].is_kind
        if not personal and is_simple and attributes and _is_short(attributes[0]):
            aside = attributes.pop(0)
            subject += f", whose {aside.attribute} {aside.words},"
        written.append(f"{subject} {_coordinated(group, 'who' if 'person' in traits else 'that')}")
        if group[-1].rank == LAST:
            pronouns_left = 0

    for first, *others in _groups(attributes, 2 if possessive else 1):
        if possessive and pronouns_left:
            start = f"{possessive} {first.attribute}"
        elif "person" in traits or _has_preposition(first.attribute):
            start = f"{grammar.opening(next(names), ENGLISH)}'s {first.attribute}"
        else:
            start = f"The {first.attribute} of {next(names)}"
        rest = "".join(f", and {possessive.lower()} {x.attribute} {x.words}" for x in others)
        written.append(f"{start} {first.words}{rest}")
        pronouns_left = 0  # After "Its capital is Oslo", "it" may be Oslo.
    return [x if x.endswith(('."', '!"', '?"')) else followed_by(x, ".") for x in written]


@functools.cache
def _pronouns(traits: Traits) -> tuple[str, str]:
    """None for what has both a sex and a price, which may be a passenger or a shoe."""
    fitting = traits.intersection(_PRONOUNS)
    return _PRONOUNS[min(fitting)] if len(fitting) == 1 else ("", "")


def _has_preposition(words: str) -> bool:
    return not parts_of_speech.PREPOSITIONS.isdisjoint(words.split())


def _is_short(clause: Clause) -> bool:
    return not clause.is_list and "," not in clause.rest and len(clause.rest) < _LONGEST_ASIDE


def _merged(said: Iterable[Clause]) -> list[Clause]:
    """Puts what the subject is first and the rest by rank, and joins clauses of one verb."""
    merged: list[Clause] = []
    places: dict[tuple[str, str], int] = {}
    for clause in sorted(said, key=lambda clause: (not clause.is_kind, clause.rank)):
        verb = clause.verb.rsplit(" ", 2)[0] if clause.verb.endswith(_OF_AN_EVENT) else clause.verb
        place = places.setdefault((clause.attribute, verb.rstrip()), len(merged))
        if place < len(merged) and (both := _as_one(merged[place], clause)):
            merged[place] = both
        else:
            merged.append(clause)
    return merged


def _as_one(first: Clause, second: Clause) -> Clause | None:
    """One clause for two whose verbs differ at most in a preposition, if there is a safe one."""
    is_same_verb = first.verb == second.verb
    if is_same_verb and first.rest == second.rest:
        return first
    if first.attribute or second.is_list:
        return None
    if first.is_kind and second.slot == "adjective" and is_same_verb:
        article, _, noun = first.rest.partition(" ")  # "is a green mug"
        return first._replace(rest=grammar.leaning_on(f"{article} ", f"{second.rest} {noun}"))
    if first.is_list:
        return None
    if first.slot == second.slot == "place" and is_same_verb:
        wider = second.rest.removeprefix("the ")  # "is in Leeds, England"
        rest = first.rest if first.rest.endswith(f", {wider}") else f"{first.rest}, {wider}"
        return first._replace(rest=rest, rank=second.rank if second.rank == LAST else first.rank)
    if first.slot == second.slot == "when" and is_same_verb:
        year, date = sorted((first, second), key=lambda clause: len(clause.rest))
        return date if date.rest.endswith(year.rest.removeprefix("in")) else None
    event, time = (first, second) if second.slot == "when" else (second, first)
    if time.slot == "when" and not is_same_verb and event.verb.startswith(time.verb):
        # "was born in Leeds on 3 May 1950"
        return event._replace(rest=f"{event.rest} {time.rest}", slot=None)
    return None


def _with_shared_verbs(said: Sequence[Clause]) -> Iterator[Clause]:
    """Makes a list of like clauses that follow each other: "has 3 rooms, a lift and a garden"."""
    for (verb, _), like in itertools.groupby(said, _shared_verb):
        run = list(like)
        if not verb or len(run) == 1:
            yield from run
            continue
        for first, *others in _groups(run, _MOST_ITEMS):
            rest = listed([first.rest, *(clause.words.removeprefix(verb) for clause in others)])
            rank = others[-1].rank if others else first.rank
            yield first._replace(rest=rest, rank=rank, is_list=bool(others))


def _shared_verb(clause: Clause) -> tuple[str, str]:
    """The verb that a like clause need not repeat, and what makes a clause like this one."""
    if clause.is_list or clause.is_kind:
        return "", ""
    verb, likeness = _auxiliary(clause.verb)
    return ("", "") if likeness == "state" and _has_preposition(clause.rest) else (verb, likeness)


@functools.lru_cache(maxsize=1 << 12)
def _auxiliary(words: str) -> tuple[str, str]:
    verb, _, rest = words.partition(" ")
    following = rest.partition(" ")[0]
    if verb not in ("is", "was", "has", "had") or following in ("not", "no", "been"):
        return "", ""
    if verb in ("is", "was") and following not in ("a", "an") and not _has_preposition(words):
        return f"{verb} ", "state"  # "is red, 2 m long and waterproof"
    if following and parts_of_speech.is_participle(following):
        return f"{verb} ", "participle"
    return (f"{verb} ", "noun") if verb in ("has", "had") or following in ("a", "an") else ("", "")


def _groups(said: Sequence[Clause], most: int) -> list[list[Clause]]:
    """The clauses of each sentence, which has at `most` so many."""
    groups: list[list[Clause]] = []
    room = length = 0
    for place, clause in enumerate(said, 1):
        size = len(clause.verb) + len(clause.rest)
        # Four clauses make two sentences of two, and a list follows one other clause at most.
        is_lonely = room == 1 and place == len(said) - 1
        is_crowded = room and len(groups[-1]) > 1 and (clause.is_list or is_lonely)
        if not room or is_crowded or length + size > _LONGEST_SENTENCE:
            groups.append([])
            room, length = 2 if clause.is_kind else most, 0
        groups[-1].append(clause)
        room, length = 0 if _ends_sentence(clause) else room - 1, length + size
    return groups


def _ends_sentence(clause: Clause) -> bool:
    """Whether a further clause could be read as a part of this one's value."""
    if clause.is_kind:
        return _has_preposition(clause.rest) or " and a" in clause.rest
    return clause.is_list or clause.rank == LAST or clause.rest.endswith('."')


def _coordinated(group: Sequence[Clause], relative: str) -> str:
    """As in "is a film directed by Ann", or "weighs 2 kg and costs €5"."""
    first, last = group[0], group[-1]
    if len(group) == 2 and first.is_kind:
        verb, _, rest = last.words.partition(" ")
        following = rest.partition(" ")[0]
        is_phrase = following in ("in", "from", "by", "of") or parts_of_speech.is_participle(
            following
        )
        is_reduced = verb in ("is", "was") and is_phrase
        return f"{first.words} {rest if is_reduced else f'{relative} {last.words}'}"
    if len(group) == 2 and (last.is_list or " and " in first.rest):
        return f"{first.words}, and {last.words}"
    return listed([clause.words for clause in group])
