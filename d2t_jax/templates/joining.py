"""Joins the clauses of one subject into sentences."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.language import ENGLISH, grammar, parts_of_speech
from d2t_jax.language.sentences import followed_by
from d2t_jax.templates import merging
from d2t_jax.templates.clauses import SETTINGS, Clause, listed
from d2t_jax.templates.merging import LAST
from d2t_jax.templates.traits import Traits

_PRONOUNS = {"she": ("she", "her"), "he": ("he", "his"), "thing": ("it", "its")}
_THEY = ("they", "their")
_MOST_PRONOUNS = 2
"""After so many sentences a thing is named again."""
_MOST_CLAUSES = 3
_LONGEST_SENTENCE = 130


class Subject(NamedTuple):
    """What a text calls its subject."""

    first: str
    again: str
    """Where a pronoun will not do: "the order" for order 1042."""
    is_plural: bool = False
    is_alone: bool = True
    """The text has no other subject, so "the carrier" can only be this one's."""
    setting: str = ""
    """When or where all that is said holds: "on 1 May 2024"."""
    mark: str = ""
    """A code that may be that of something which the subject bears: "ring ID AX1"."""


def sentences(subject: Subject, said: Sequence[Clause], traits: Traits) -> list[str]:
    """What the clauses say of the subject."""
    settings = [clause for clause in said if clause.verb.startswith(SETTINGS)]
    stated = [x for x in said if x not in settings] if settings else said
    others = list(merging.with_shared_verbs(stated))
    if "moment" in traits:
        written = _impersonal(subject, others)
    else:
        written = _personal(subject, others, traits)
    if settings or subject.setting:
        setting = " ".join([*(clause.words for clause in settings), subject.setting]).strip()
        written[:1] = [f"{setting}, {first}" for first in written[:1]]
    return list(map(as_sentence, written))


def as_sentence(words: str) -> str:
    words = grammar.opening(words, ENGLISH)
    return words if words.endswith(('."', '!"', '?"')) else followed_by(words, ".")


def _personal(subject: Subject, said: list[Clause], traits: Traits) -> list[str]:
    """A pronoun stands only where the subject's traits show which, and it can mean no other."""
    personal, possessive = _THEY if subject.is_plural else _pronouns(traits)
    written: list[str] = []
    name, pronouns_left, is_clear = subject.first, 0, False
    attributes = [clause for clause in said if clause.attribute]
    # With no pronoun, each further sentence has to name the subject again.
    groups = _groups([x for x in said if not x.attribute], _MOST_CLAUSES + (not personal))
    for group in groups:
        if personal and is_clear and (pronouns_left or group is groups[-1] or "person" in traits):
            start, pronouns_left = personal, pronouns_left - 1
        else:
            start, name, pronouns_left = name, subject.again, _MOST_PRONOUNS
        if start == "they" or subject.is_plural:
            group = [clause._replace(verb=_after_they(clause.verb)) for clause in group]
        written.append(f"{start} {_coordinated(group, 'who' if 'person' in traits else 'that')}")
        # After "is a parent of Bo and Cy", "they" may be those two.
        is_unclear = personal == "they" and group[-1].is_list and group[-1].slot == "person"
        is_clear = not is_unclear and all(clause.rank != LAST for clause in group)

    for group in _groups(attributes, _MOST_CLAUSES if possessive or subject.is_alone else 1):
        noun, owner = group[0].attribute, possessive or "the"
        if possessive and is_clear:
            start = f"{possessive} {noun}"
        elif written and subject.is_alone and "person" not in traits:
            start, owner = f"the {noun}", "the"
        elif "person" in traits or (parts_of_speech.has_preposition(noun) and name[-1] != "s"):
            start, name = f"{name}'s {noun}", subject.again
        else:
            start, name = f"the {noun} of {name}", subject.again
        others = [f"{owner} {clause.attribute} {clause.words}" for clause in group[1:]]
        written.append(_in_turn([f"{start} {group[0].words}", *others]))
        # A thing's sentences that begin with "its" take turns with others.
        is_clear = ("person" in traits or not is_clear) and all(x.rank != LAST for x in group)
    return written


def _impersonal(subject: Subject, said: list[Clause]) -> list[str]:
    """As in "there were 12 visitors, and the humidity was 62%"."""
    written = []
    for group in _groups(said):
        parts = []
        for clause in group:
            clause = clause._replace(verb=clause.verb.removeprefix("also "))
            verb, _, rest = clause.words.partition(" ")
            if clause.attribute:
                parts.append(f"the {clause.attribute} {clause.words}")
            elif verb in ("has", "had") and not rest.startswith(("been ", "not ")):
                parts.append(f"there {_there(verb, clause)} {rest}")
            else:
                parts.append(f"{subject.again} {clause.words}")
        written.append(_in_turn(parts))
    return written


def _there(verb: str, clause: Clause) -> str:
    """The form of "be" that suits the first of the things that a clause has."""
    words = clause.words.replace(", ", " ").partition(" and ")[0].split()[1:4]
    is_plural = words[0] not in ("a", "an", "1") and "of" not in words
    is_plural = is_plural and any(parts_of_speech.tag(word) in ("NNS", "VBZ") for word in words)
    one = "is" if verb == "has" else "was"
    return parts_of_speech.plural_verb(one) if is_plural else one


@functools.cache
def _pronouns(traits: Traits) -> tuple[str, str]:
    """None for what has both a sex and a price, which may be a passenger or a shoe."""
    fitting = traits.intersection(_PRONOUNS)
    if not fitting and "person" in traits:
        return _THEY
    return _PRONOUNS[min(fitting)] if len(fitting) == 1 else ("", "")


@functools.lru_cache(maxsize=1 << 12)
def _after_they(words: str) -> str:
    verb, space, rest = words.partition(" ")
    if verb == "also":
        return f"also {_after_they(rest)}"
    return parts_of_speech.plural_verb(verb) + space + rest


def _groups(said: Sequence[Clause], most: int = _MOST_CLAUSES) -> list[list[Clause]]:
    """The clauses of each sentence, which has at `most` so many."""
    groups: list[list[Clause]] = []
    room = length = 0
    for place, clause in enumerate(said, 1):
        size = len(clause.attribute) + len(clause.verb) + len(clause.rest)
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
        return parts_of_speech.has_preposition(clause.rest) or " and " in clause.rest
    return clause.is_list or clause.rest.endswith('"')


def _coordinated(group: Sequence[Clause], relative: str) -> str:
    """As in "is a film directed by Ann", or "weighs 2 kg and costs €5"."""
    first, last = group[0], group[-1]
    if len(group) == 2 and first.is_kind:
        verb, _, rest = last.words.partition(" ")
        following = rest.partition(" ")[0]
        is_phrase = following in ("in", "from", "by", "of", "at")
        is_phrase |= parts_of_speech.is_participle(following) and parts_of_speech.has_preposition(
            rest
        )
        if verb in ("is", "was") and (is_phrase or following == "born"):
            return f"{first.words} {rest}"
        if verb in ("has", "had") and (following in ("a", "an", "no") or following[:1].isdigit()):
            return f"{first.words} with {rest}"
        if following not in ("a", "an", "not"):
            return f"{first.words} {relative} {last.words}"
    if len(group) == 2 and (last.is_list or " and " in first.rest or ", " in first.rest):
        return f"{first.words}, and {last.words}"
    if len(group) == 2 and (both := merging.with_one_verb(first, last)):
        return both
    words = [clause.words for clause in group]
    return _in_turn(words) if len(group) > 2 else listed(words)


def _in_turn(clauses: Sequence[str]) -> str:
    """Whole clauses in a row. A comma comes before "and" where they have commas or "and"s too."""
    if len(clauses) > 1 and any(", " in each or " and " in each for each in clauses):
        return f"{', '.join(clauses[:-1])}, and {clauses[-1]}"
    return listed(clauses)
