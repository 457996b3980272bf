"""The system that stands in front of another, and checks its texts."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.checking.verdicts import combined
from d2t_jax.data.records import Record
from d2t_jax.guard.checks import Check, checked, reranked
from d2t_jax.guard.nlgi import Nlgi
from d2t_jax.matching.profile import DataProfile
from d2t_jax.matching.schema import difference
from d2t_jax.systems.base import Output, System, windows

_logger = logging.getLogger(__name__)
_MOST_WARNINGS = 10
_BATCH = 32
"""The outputs that are checked together while the system is still writing the others."""
VERIFIED_BATCH = 256
"""Enough to keep the entailment model busy, and few enough that their alignments stay cached."""


class Guard(System):
    """Gives each text a verdict, and delivers it whatever that is. `Gate` does not."""

    def __init__(
        self,
        system: System,
        checks: Sequence[Check] = (),
        profile: DataProfile | None = None,
        *,
        reranks: bool = False,
        nlgi: Nlgi | None = None,
    ) -> None:
        self.system, self.checks, self.profile = system, checks, profile or DataProfile()
        self._reranks, self._nlgi = reranks, nlgi
        self.explains, self.reviews, self.window = system.explains, system.reviews, system.window
        self._warned: set[tuple[str, str]] = set()

    def check(self, record: Record) -> None:
        if self._nlgi:
            self._nlgi.check(record)
        if self._needs_system(record):
            self.system.check(record)

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        for record in records if self.profile.columns else ():
            self._warn_if_unusual(record)
        if self.profile.flags:
            records = list(map(self.profile.interpret, records))
        outputs = self._delivered(records, places)
        return iter(self._nlgi.judged(list(outputs))) if self._nlgi else outputs

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        outputs = self.system.noted(outputs)
        return self._nlgi.noted(outputs) if self._nlgi else outputs

    def _needs_system(self, record: Record) -> bool:
        return True

    def _delivered(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        return self._judged(self.system.write(records, places))

    def _judged(self, outputs: Iterator[Output]) -> Iterator[Output]:
        if not self.checks:
            return outputs
        judge = reranked if self._reranks else checked
        return (x for some in batches(outputs, _BATCH) for x in judge(self.checks, some))

    def _warn_if_unusual(self, record: Record) -> None:
        for fact in record.facts:
            if len(self._warned) == _MOST_WARNINGS:
                return
            found = difference(self.profile.columns, fact)
            if found and (found.kind, fact.predicate) not in self._warned:
                self._warned.add((found.kind, fact.predicate))
                place = f"Row {record.rows[0]}" if record.rows else "A record"
                _logger.warning("%s is unlike those of training: %s. %s", place, *found[1:])


class Reviewer(Guard):
    """Marks the texts that fail, and changes none. It is for wording that a person has read."""

    def __init__(self, system: System, checks: Sequence[Check], nlgi: Nlgi | None = None) -> None:
        super().__init__(system, checks, nlgi=nlgi)
        self.reviews = self.reviews or bool(checks)

    def _judged(self, outputs: Iterator[Output]) -> Iterator[Output]:
        for some in batches(outputs, VERIFIED_BATCH):
            for own, judged in zip(some, checked(self.checks, some), strict=True):
                notes = "; ".join(f'{x.kind}: "{x.words}"' for x in judged.findings.faults)
                verdict = combined([own.findings, judged.findings])
                yield marked(own._replace(verdict=verdict), notes)


def batches(outputs: Iterator[Output], size: int) -> Iterator[list[Output]]:
    return windows(outputs, itertools.repeat(size))


def marked(output: Output, reason: str) -> Output:
    return output._replace(review="; ".join(filter(None, [output.review, reason])))
