"""Texts that no model has written: the built-in wording of a record, and parts put together."""

from collections.abc import Sequence

from d2t_jax.checking.verdicts import Verdict
from d2t_jax.data.records import Record
from d2t_jax.language.sentences import ended
from d2t_jax.systems.base import Candidate, Output
from d2t_jax.templates.wording import describe


def joined(record: Record, parts: Sequence[Output]) -> Output:
    texts = [ended(part.text) for part in parts]
    return Output(
        record,
        [Candidate(" ".join(texts), sum(part.candidates[0].score for part in parts), False)],
        "template" if all(part.method == "template" for part in parts) else "split",
        steps=[step for part in parts for step in part.steps],
        group_sizes=[n for part in parts for n in part.group_sizes or [len(part.record.facts)]],
        review="; ".join(dict.fromkeys(part.review for part in parts if part.review)),
    )


def plainly(record: Record) -> Output:
    """The built-in wording, which is true by construction and so is not checked."""
    facts = record.facts_to_state
    candidate = Candidate(describe(facts, record.header), 0.0, False)
    return Output(record, [candidate], "template", group_sizes=[1] * len(facts), verdict=Verdict())
