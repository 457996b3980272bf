"""The ways to get a text for a record on which a system has failed.

A repair takes some failures, and returns for each a text, or None to leave it to the next repair.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from d2t_jax.checking.verifier import check_rules
from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record
from d2t_jax.guard.checks import Checker, in_words, passes
from d2t_jax.guard.plain import joined, plainly
from d2t_jax.inputs.templates import by_subject
from d2t_jax.matching import lexical_constraints
from d2t_jax.matching.profile import FEW_FACTS, DataProfile
from d2t_jax.matching.schema import neighbours
from d2t_jax.systems.base import Output, Retry

if TYPE_CHECKING:
    from d2t_jax.guard.guard import Guard

_SEARCHES = 2
"""A search for one value can push another out. The next search asks for both."""
_MOST_QUOTED = 400
_IN_ENGLISH = "the model's text failed the check, and the wording in its place is English"


class Failure(NamedTuple):
    record: Record
    place: int
    draft: Output | None
    """The system's best text, or None if the record was not given to it."""


Repair = Callable[["Guard", Sequence[Failure], Checker], Sequence[Output | None]]


def search(guard: "Guard", failures: Sequence[Failure], checker: Checker) -> list[Output | None]:
    """Searches again, under constraints that add the missing values and forbid invented ones."""
    # A value that is forced in is the likeliest to be in the wrong place.
    checker, profile = _with_rules(guard, checker), guard.profile
    outputs: list[Output | None] = [None] * len(failures)
    attempts = {index: [each.draft] for index, each in enumerate(failures) if each.draft}
    retries = {i: x for i, each in attempts.items() if (x := _retry(each, profile))}
    for _ in range(_SEARCHES):
        rewritten = guard.system.rewrite(list(retries.values()))
        found = {
            index: Output(draft.record, texts[:1], "constrained", spares=texts[1:])
            for (index, (draft, _)), some in zip(retries.items(), rewritten, strict=True)
            if (texts := [x for x in some if not _displaces(profile, draft, x.text)])
        }
        earlier, retries = retries, {}
        for index, best in zip(found, checker.reranked(list(found.values())), strict=True):
            attempts[index].append(best)
            if passes(best):
                outputs[index] = best
            elif (retry := _retry(attempts[index], profile)) and retry != earlier[index]:
                retries[index] = retry
    return outputs


def search_if_small(
    guard: "Guard", failures: Sequence[Failure], checker: Checker
) -> list[Output | None]:
    """A model that knows small records writes truer texts for a large one's halves, and sooner."""
    if guard.system.learns_sizes and guard.profile.knows_parts:
        failures = [
            each._replace(draft=None) if len(each.record.facts_to_state) > FEW_FACTS else each
            for each in failures
        ]
    return search(guard, failures, checker)


def halve(guard: "Guard", failures: Sequence[Failure], checker: Checker) -> list[Output | None]:
    """Joins the texts of two or more groups of each record's facts."""
    plans = [split(failure.record, guard.most_facts) for failure in failures]
    # The model may never have seen such a part of a record, so its texts get the rules too.
    parts = _texts_of_groups(guard, failures, plans, _with_rules(guard, checker))
    texts = _joined(guard, failures, parts)
    return [text if text and passes(text) else None for text in texts]


def divide(guard: "Guard", failures: Sequence[Failure], checker: Checker) -> list[Output | None]:
    """Gives the system the parts that it can take of a record that it could not take whole."""

    def plan(failure: Failure) -> list[Record]:
        if new := guard.new_facts(failure.record):
            known = [fact for fact in failure.record.facts if fact not in new]
            return [_with(failure.record, known)] if known else []
        return [] if failure.draft else split(failure.record, guard.most_facts)

    def reviewed(whole: Output) -> Output:
        return whole if passes(whole) else _marked(whole.record, whole.review or _reason(whole))

    parts = _texts_of_groups(guard, failures, list(map(plan, failures)), checker)
    for failure, some in zip(failures, parts, strict=True):
        if new := guard.new_facts(failure.record):
            some.append(_marked(_with(failure.record, new), "; ".join(new.values())))
    return [reviewed(whole) if whole else None for whole in _joined(guard, failures, parts)]


def plain(guard: "Guard", failures: Sequence[Failure], _: Checker) -> list[Output]:
    """The built-in wording, which is marked among the texts of another language."""
    return [
        _marked(record, _IN_ENGLISH if guard.is_foreign(record.language) else "")
        for record, _, _ in failures
    ]


def mark(guard: "Guard", failures: Sequence[Failure], _: Checker) -> list[Output]:
    """As `plain`, with a `review` that says what was wrong with the system's text."""
    return [_marked(failure.record, _reason(failure.draft)) for failure in failures]


def split(record: Record, most_facts: int | None) -> list[Record]:
    """Two or more even groups of at most `most_facts`, with each subject's facts in a row.

    A single fact cannot be split, and gives no groups. Every group keeps the dialogue act.
    """
    facts = by_subject([fact for fact in record.facts if fact.predicate != DIALOGUE_ACT])
    if len(facts) < 2:
        return []
    count = max(2, -(-len(facts) // (most_facts or len(facts))))
    cuts = [-(-index * len(facts) // count) for index in range(count + 1)]
    bare = dataclasses.replace(record, text_so_far="")
    acts = tuple(fact for fact in record.facts if fact.predicate == DIALOGUE_ACT)
    return [_with(bare, acts + facts[start:end]) for start, end in itertools.pairwise(cuts)]


def _with(record: Record, facts: Iterable[Fact]) -> Record:
    return dataclasses.replace(record, facts=tuple(facts))


def _with_rules(guard: "Guard", checker: Checker) -> Checker:
    return checker.with_final(functools.partial(check_rules, guard.profile))


def _retry(attempts: Sequence[Output], profile: DataProfile) -> Retry | None:
    """Asks for all that a draft, which comes first, and the later attempts got wrong."""
    draft = attempts[0]
    missing = {name for each in attempts for name in each.findings.words("missing")}
    added = (words for each in attempts for words in each.findings.invented)
    invented = dict.fromkeys(part for words in added for part in words.split(", "))
    # Demanding the draft's own values too saves steps, but texts then end in a heap of words.
    asked = lexical_constraints(draft.record.facts_to_state, missing, invented, profile.phrases)
    return Retry(draft, asked) if asked and (asked.required or asked.forbidden) else None


def _displaces(profile: DataProfile, draft: Output, text: str) -> bool:
    """Whether a value has taken the place that another had in the draft, and moved it away.

    Asked for Bo, a search may turn "Ada is the mother of B." into "Bo is the mother of Ada."
    """
    before, after = (neighbours(profile.align(draft.record, x)) for x in (draft.text, text))
    return any(before[words].isdisjoint(after[words]) for words in before.keys() & after.keys())


def _texts_of_groups(
    guard: "Guard", failures: Sequence[Failure], plans: Sequence[list[Record]], checker: Checker
) -> list[list[Output]]:
    groups = [group for plan in plans for group in plan]
    # A group has its record's place, so that its sample depends on no other record.
    places = [failure.place for failure, plan in zip(failures, plans, strict=True) for _ in plan]
    written = iter(guard.repaired(groups, places, checker) if groups else ())
    return [[next(written) for _ in plan] for plan in plans]


def _joined(
    guard: "Guard", failures: Sequence[Failure], parts: Sequence[Sequence[Output]]
) -> list[Output | None]:
    """With a new verdict: texts that pass alone may fail together, as "no" before "smoking"."""
    pairs = zip(failures, parts, strict=True)
    wholes = [joined(failure.record, some) for failure, some in pairs if some]
    checked = iter(Checker(guard.checks).checked(wholes))
    return [next(checked) if some else None for some in parts]


def _marked(record: Record, reason: str) -> Output:
    """The built-in wording, with a reason to review it."""
    return plainly(record)._replace(review=reason)


def _reason(draft: Output | None) -> str:
    if draft is None:
        return "a value is too long for the model"
    if draft.candidates[0].hit_limit:
        return "the model did not finish its text"
    text = draft.text[:_MOST_QUOTED] + ("..." if len(draft.text) > _MOST_QUOTED else "")
    return f'the model\'s text failed the check ({in_words(draft.findings)}): "{text}"'
