"""Makes one clause of several: "was born in Leeds in 1950", or "has a lift but no garden"."""

import functools
import re
from collections.abc import Iterator, Sequence

from d2t_jax.language import grammar, parts_of_speech
from d2t_jax.templates.clauses import Clause, listed

LAST = 1 << 30
"""The rank of a clause that names another subject, about which the text then goes on."""

_MOST_ITEMS = 4
_OF_AN_EVENT = re.compile(r" (?:in|by|at|from|on|as|for|to)(?: the)? $")
_SHARED = ("allows", "offers", "includes", "requires", "accepts", "supports", "uses")
_OF_A_PERSON = ("work", "play", "donate")
_DENIAL = re.compile(r"(?:has|had) no |(?:is|was) not (?!to )")


def merged(said: Sequence[Clause], ranked: int) -> list[Clause]:
    """Joins the clauses of one verb, and puts them in the order in which they are told.

    What the subject is comes first, then clauses by rank up to that of `ranked`, then the others
    as they were given, and quotations last.
    """
    clauses: dict[int, Clause] = {}
    places: dict[tuple[str, str], int] = {}
    for own, clause in sorted(enumerate(said), key=lambda x: (not x[1].is_kind, x[1].rank)):
        place = places.setdefault((clause.attribute, _without_preposition(clause.verb)), own)
        if place != own and (both := _as_one(clauses[place], clause)):
            clauses[place] = both
        else:
            clauses[own] = clause

    def order(place: int) -> tuple[bool, bool, int, int]:
        clause = clauses[place]
        is_quoted = clause.slot == "quote" and ranked < LAST
        return not clause.is_kind, is_quoted, min(clause.rank, ranked + 1), place

    return [clauses[place] for place in sorted(clauses, key=order)]


@functools.lru_cache(maxsize=1 << 12)
def _without_preposition(verb: str) -> str:
    return _OF_AN_EVENT.sub("", verb).rstrip()


def _as_one(first: Clause, second: Clause) -> Clause | None:
    """One clause for two whose verbs differ at most in a preposition, if there is a safe one."""
    is_same_verb = first.verb == second.verb
    if is_same_verb and first.rest == second.rest:
        return first
    if first.attribute or second.is_list:
        return None
    is_language = second.rest in parts_of_speech.languages()  # "A French teacher" teaches it.
    if first.is_kind and second.slot == "adjective" and is_same_verb and not is_language:
        article, _, noun = first.rest.partition(" ")  # "is a green mug"
        return first._replace(rest=grammar.leaning_on(f"{article} ", f"{second.rest} {noun}"))
    are_places = first.slot == second.slot == "place" and second.verb.endswith((" in ", " from "))
    if first.is_list:
        is_within = are_places and is_same_verb
        return first._replace(rest=f"{first.rest}, in {second.rest}") if is_within else None
    if are_places and (is_same_verb or second.verb.endswith(" in ")):
        wider, rest = second.rest.removeprefix("the "), first.rest  # "is in Leeds, England"
        if rest != wider and not rest.endswith(f", {wider}"):
            is_within = is_same_verb or " in " in rest or "," in rest
            rest += f", {wider}" if is_within else f" in {second.rest}"
        return first._replace(rest=rest, rank=second.rank if second.rank == LAST else first.rank)
    if first.slot == second.slot == "when" and is_same_verb:
        year, date = sorted((first, second), key=lambda clause: len(clause.rest))
        if year.rest.startswith("at ") and date.rest.startswith("on ") and ":" not in date.rest:
            return date._replace(rest=f"{date.rest} {year.rest}")
        return date if date.rest.endswith(year.rest.removeprefix("in")) else None
    is_by = " by " in first.verb + second.verb and "when" not in (first.slot, second.slot)
    is_open = is_by or first.verb.startswith(_OF_A_PERSON)
    if is_open and not is_same_verb and second.slot is not None:
        # "works as a nurse for Acme", or "is made by Acme from oak"
        phrase = second.words.removeprefix(_without_preposition(second.verb))
        return first._replace(rest=first.rest + phrase) if phrase != f" {second.rest}" else None
    event, time = (first, second) if second.slot == "when" else (second, first)
    is_dated = time.slot == "when" and event.verb.startswith(time.verb)
    if is_dated and (event.slot == "amount" or not is_same_verb):
        # "was born in Leeds on 3 May 1950"
        return event._replace(rest=f"{event.rest} {time.rest}", slot=None)
    return None


def with_shared_verbs(said: Sequence[Clause]) -> Iterator[Clause]:
    """Makes a list of like clauses, where the first stands: "has 3 rooms, a lift and a garden"."""
    like: dict[object, list[Clause]] = {}
    for place, clause in enumerate(said):
        is_alone = clause.attribute or clause.is_list or clause.is_kind or clause.rank == LAST
        likeness = "" if is_alone else _likeness(clause.verb, clause.slot)
        if likeness.endswith("state") and clause.rest.startswith(("a ", "an ")):
            likeness = ""
        if likeness.endswith("state") and parts_of_speech.has_preposition(clause.rest):
            likeness = ""
        like.setdefault(likeness or place, []).append(clause)
    for run in like.values():
        if len(run) == 1:
            yield run[0]
            continue
        denied = [clause for clause in run if _DENIAL.match(clause.verb)]
        others = sorted([clause for clause in run if clause not in denied], key=_place_in_list)
        is_contrast = bool(others) and others[-1].slot is None and run[0].verb.startswith("ha")
        if others and len(denied) == 1 and not is_contrast and denied[0].verb.startswith("ha"):
            others.append(denied.pop())
        lists = [_listed(part) for part in evenly(others, _MOST_ITEMS)]
        if denied and is_contrast:  # "has a lift but no garden"
            but = ", but" if lists[-1].is_list else " but"
            rest = f"{lists[-1].rest}{but} {_denied(denied).words.partition(' ')[2]}"
            lists[-1] = lists[-1]._replace(rest=rest, is_list=True)
        elif denied:
            lists.append(_denied(denied))
        yield lists[0]
        for further in lists[1:]:
            is_had = _likeness(further.verb, further.slot) in ("has noun", "had noun")
            is_more = is_had and not _DENIAL.match(further.verb)
            yield further._replace(verb=f"also {further.verb}") if is_more else further


def _place_in_list(clause: Clause) -> tuple[bool, bool]:
    """Features come first and amounts last: "9 forks and tests" and "of 3 and 2 rooms" mislead."""
    is_counted = clause.slot is not None and clause.verb.startswith("ha")
    return is_counted, clause.verb.endswith(" of ")


def with_one_verb(first: Clause, second: Clause) -> str | None:
    """As in "is 24 years old and 193 cm tall", for the only two clauses of a sentence."""
    verb, _, rest = second.words.partition(" ")
    if verb not in ("is", "are", "was", "were") or not first.verb.startswith(f"{verb} "):
        return None
    one, other = (x.words.partition(" ")[2].partition(" ")[0] for x in (first, second))
    is_ambiguous = first.slot is None and second.slot is not None  # "is staffed and run by Ann"
    is_alike = parts_of_speech.is_participle(one) == parts_of_speech.is_participle(other)
    return f"{first.words} and {rest}" if is_alike and one != "not" and not is_ambiguous else None


def evenly(said: Sequence[Clause], most: int) -> list[Sequence[Clause]]:
    """In as few parts as hold at `most` so many, and of like size."""
    parts = -(-len(said) // most)
    cuts = [-(-len(said) * part // parts) for part in range(parts)]
    return [said[start:end] for start, end in zip(cuts, [*cuts[1:], len(said)], strict=False)]


def _listed(run: Sequence[Clause]) -> Clause:
    agents: dict[object, list[Clause]] = {}
    for clause in run:
        agent = clause.rest if clause.verb.endswith(" by ") else clause
        agents.setdefault(agent, []).append(clause)
    first, *others = map(_by_one_agent, agents.values())
    rest = listed([first.rest, *(clause.words.partition(" ")[2] for clause in others)])
    return first._replace(rest=rest, is_list=bool(others))


def _by_one_agent(run: Sequence[Clause]) -> Clause:
    """As in "was directed and edited by Ann"."""
    if len(run) == 1:
        return run[0]
    participles = [clause.verb.partition(" ")[2].removesuffix(" by ") for clause in run]
    participles.sort(key=lambda participle: participle != "written")
    return run[0]._replace(verb=f"{run[0].verb.split()[0]} {listed(participles)} by ")


def _denied(run: Sequence[Clause]) -> Clause:
    """As in "has no lift or garden"."""
    rest = listed([run[0].rest, *(clause.words.split(" ", 2)[2] for clause in run[1:])], "or")
    return run[0]._replace(rest=rest, is_list=len(run) > 1)


@functools.lru_cache(maxsize=1 << 12)
def _likeness(words: str, slot: str | None) -> str:
    """What a clause has in common with those that need not repeat its verb, if any."""
    verb, _, rest = words.partition(" ")
    following = rest.removeprefix("not ").partition(" ")[0]
    if following == "been" or verb in ("does", "did", "can", "cannot"):
        return ""
    if verb not in ("is", "was", "has", "had"):  # "contains 2 g of fat and 1 g of salt"
        is_object = slot in ("measure", "count", "number") and not rest
        return verb if is_object or (slot is None and verb in _SHARED) else ""
    if verb in ("has", "had"):
        is_perfect = bool(following) and parts_of_speech.is_participle(following)
        if is_perfect and slot in ("count", "number") and rest == f"{following} ":
            return f"{verb} done"  # "has won 3 and lost 2"
        is_open = slot in ("quote", "person")  # "has music by Ann and 3 movements"
        return "" if is_perfect or rest.startswith("not ") or is_open else f"{verb} noun"
    if following in ("a", "an"):
        return "" if parts_of_speech.has_preposition(words) else f"{verb} noun"
    is_state = slot in (None, "adjective", "measure", "count")
    if is_state and not parts_of_speech.has_preposition(words):
        return f"{verb} {'measure' if slot in ('measure', 'count') else ''} state"
    if slot == "when" and verb == "was":
        return "was when"
    if rest in ("based in ", "headquartered in "):
        return f"{verb} seated"
    return f"{verb} by" if words.endswith(" by ") and "not" not in words.split() else ""
