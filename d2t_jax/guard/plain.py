"""Texts that no model has written: plain sentences for a record's facts, and parts put together."""

from collections.abc import Callable, Sequence

from d2t_jax.data.flags import asks
from d2t_jax.data.records import Fact, Record
from d2t_jax.guard.checks import Check, Checker, passes
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.inputs.templates import answer, fallback
from d2t_jax.language.grammar import is_quality
from d2t_jax.language.sentences import ended
from d2t_jax.matching.renderings import spelled
from d2t_jax.systems.base import Candidate, Output


def joined(record: Record, parts: Sequence[Output]) -> Output:
    texts = [ended(part.text) for part in parts]
    return Output(
        record,
        [Candidate(" ".join(texts), sum(part.candidates[0].score for part in parts), False)],
        "template" if all(part.method == "template" for part in parts) else "split",
        steps=[step for part in parts for step in part.steps],
        group_sizes=[n for part in parts for n in part.group_sizes or [len(part.record.facts)]],
    )


def plainly(record: Record, checks: Sequence[Check]) -> Output:
    """One sentence for each fact, or else labels, which the matcher reads more surely."""
    checker = Checker(checks)
    [output] = checker.checked([_plain(record, _sentence)])
    return output if passes(output) else checker.checked([_plain(record, _label)])[0]


def _plain(record: Record, template: Callable[[Fact], str]) -> Output:
    """One sentence for each fact."""
    parts = [
        Output(Record((fact,)), [Candidate(template(fact), 0.0, False)], "template")
        for fact in record.facts_to_state
    ]
    return joined(record, parts)


def _sentence(fact: Fact) -> str:
    """A yes or no needs a verb or an adjective: "The egg is clutch completion" says nothing."""
    if answer(fact) is not None and not (asks(fact.predicate) or is_quality(fact.predicate)):
        return _label(fact)
    return next(iter(fallback(fact, verbs=True)))


def _label(fact: Fact) -> str:
    return f"{spelled(fact.subject)} ({spell_predicate(fact.predicate)}: {spelled(fact.object)})."
