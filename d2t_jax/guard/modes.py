"""Puts a system behind the guard, in one of its modes."""

import logging
from collections.abc import Iterator, Sequence

from d2t_jax.checking.verifier import Verifier
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, unknown
from d2t_jax.guard.approved import Audited
from d2t_jax.guard.checks import WithNlgi, Wrapper, default_checks
from d2t_jax.guard.repairs import Checked, Reranked, Strict
from d2t_jax.guard.verified import Verified
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.matching.schema import difference
from d2t_jax.systems.base import GUARDS, Output, System

_logger = logging.getLogger(__name__)
_MOST_WARNINGS = 10


def guarded(
    system: System,
    mode: str,
    knowledge: Knowledge,
    nlgi: str | None = None,
    *,
    always_check: bool = False,
) -> System:
    """`system` behind the guard. `mode` is one of GUARDS, and `nlgi` names an entailment model.

    Each output has a `verdict`. The mode `off` saves that work unless `always_check` is set.
    """
    if mode not in GUARDS:
        raise unknown("guard", mode, GUARDS)
    if system.is_approved:
        system = Audited(system, knowledge) if mode == "verified" else system
        return WithNlgi(system, nlgi) if nlgi else system
    checks = default_checks(knowledge)
    if mode == "verified":
        try:
            system = Verified(system, checks, knowledge, Verifier(knowledge))
        except UserError as error:
            raise UserError(f"{error} --guard=strict needs no such model.") from error
    elif mode == "strict":
        system = Strict(system, checks, knowledge)
    elif mode == "rerank":
        system = Reranked(system, checks)
    elif always_check:
        system = Checked(system, checks)
    system = WithNlgi(system, nlgi) if nlgi else system
    return AsInTraining(system, knowledge) if knowledge.flags or knowledge.columns else system


class AsInTraining(Wrapper):
    """Reads 0 and 1 as the model's training did, and warns of rows that are unlike its rows."""

    def __init__(self, system: System, knowledge: Knowledge) -> None:
        super().__init__(system)
        self._knowledge = knowledge
        self._warned: set[tuple[str, str]] = set()

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        for record in records if self._knowledge.columns else ():
            self._warn_of(record)
        return self._system.write(list(map(self._knowledge.interpret, records)), places)

    def _warn_of(self, record: Record) -> None:
        for fact in record.facts:
            if len(self._warned) == _MOST_WARNINGS:
                return
            found = difference(self._knowledge.columns, fact)
            if found and (found.kind, fact.predicate) not in self._warned:
                self._warned.add((found.kind, fact.predicate))
                place = f"Row {record.rows[0]}" if record.rows else "A record"
                _logger.warning("%s is unlike those of training: %s. %s", place, *found[1:])
