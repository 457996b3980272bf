"""The system that stands in front of another, checks its texts, and has them repaired."""

import collections
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.data.records import Fact, Record
from d2t_jax.guard.checks import Check, Checker, passes
from d2t_jax.guard.nlgi import Nlgi
from d2t_jax.guard.repairs import Failure, Repair
from d2t_jax.language.detection import base_of
from d2t_jax.matching.profile import DataProfile
from d2t_jax.matching.schema import difference
from d2t_jax.systems.base import METHODS, Candidate, Output, Retry, System, windows

_logger = logging.getLogger(__name__)
_MOST_WARNINGS = 10
_BATCH = 32
"""The outputs that are checked together while the system is still writing the others."""


class Guard(System):
    def __init__(
        self,
        system: System,
        checks: Sequence[Check] = (),
        repairs: Sequence[Repair] = (),
        profile: DataProfile | None = None,
        *,
        reranks: bool = False,
        verifier: Check | None = None,
        nlgi: Nlgi | None = None,
    ) -> None:
        """A record whose text fails goes through the `repairs`, of which the last must give one.

        `verifier` is slow, and sees only the texts that pass all `checks`.
        """
        self.system, self.checks, self.profile = system, checks, profile or DataProfile()
        self._repairs, self._reranks, self._verifier, self._nlgi = repairs, reranks, verifier, nlgi
        self.explains, self.window = system.explains, system.window
        self.reviews = system.reviews or bool(verifier or (repairs and self.is_foreign()))
        self.most_facts = self.profile.most_facts if system.learns_sizes else None
        self._warned: set[tuple[str, str]] = set()

    def check(self, record: Record) -> None:
        if self._nlgi:
            self._nlgi.check(record)
        if not (self._repairs and record.facts):  # Any other can be split, or stated plainly.
            self.system.check(record)

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        for record in records if self.profile.columns else ():
            self._warn_if_unusual(record)
        if self.profile.flags:
            records = list(map(self.profile.interpret, records))
        checker = Checker(self.checks, self._verifier)
        outputs: Iterable[Output]
        if self._repairs:
            outputs = self.repaired(records, places, checker)
        else:
            outputs = self._drafts(records, places, checker)
            outputs = map(_with_faults_noted, outputs) if self._verifier else outputs
        return iter(self._nlgi.judged(list(outputs)) if self._nlgi else outputs)

    def repaired(
        self, records: Sequence[Record], places: Sequence[int], checker: Checker
    ) -> list[Output]:
        """Each record's text: the system's own if it passes, or else that of the first repair."""
        fitting = [index for index, record in enumerate(records) if self._fits(record)]
        written = self._drafts([records[i] for i in fitting], [places[i] for i in fitting], checker)
        drafts = dict(zip(fitting, written, strict=True))
        outputs = {index: draft for index, draft in drafts.items() if passes(draft)}
        for repair in self._repairs:
            failed = [index for index in range(len(records)) if index not in outputs]
            failures = [Failure(records[i], places[i], drafts.get(i)) for i in failed]
            # Even with no failures, so that a service's first call compiles all that it can need.
            mended = repair(self, failures, checker)
            for index, failure, output in zip(failed, failures, mended, strict=True):
                if output:
                    others = failure.draft.candidates[:-1] if failure.draft else []
                    outputs[index] = output._replace(candidates=[*output.candidates, *others])
        return [outputs[index] for index in range(len(records))]

    def new_facts(self, record: Record) -> dict[Fact, str]:
        """The facts whose wording a verified model would have to guess, each with the reason."""
        columns = self.profile.columns if self._verifier and self.system.learns_sizes else {}
        found = {fact: difference(columns, fact) for fact in record.facts if columns}
        return {fact: x.words for fact, x in found.items() if x and x.kind in ("header", "unit")}

    def is_foreign(self, named: str | None = None) -> bool:
        """Whether the texts' language, as the user has `named` it or as trained, is not English."""
        return base_of(named or self.profile.language or "en") != "en"

    def rewrite(self, retries: Sequence[Retry]) -> Iterable[list[Candidate]]:
        return self.system.rewrite(retries)

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        outputs = self.system.noted(outputs)
        outputs = _counted(outputs) if self._repairs else outputs
        return self._nlgi.noted(outputs) if self._nlgi else outputs

    def _drafts(
        self, records: Sequence[Record], places: Sequence[int], checker: Checker
    ) -> Iterator[Output]:
        outputs = self.system.write(records, places)
        if not (self.checks or self._verifier):
            return outputs
        judge = checker.reranked if self._reranks else checker.checked
        return itertools.chain.from_iterable(map(judge, windows(outputs, itertools.repeat(_BATCH))))

    def _fits(self, record: Record) -> bool:
        is_small = self.most_facts is None or len(record.facts) <= self.most_facts
        return is_small and not self.new_facts(record) and self.system.accepts(record)

    def _warn_if_unusual(self, record: Record) -> None:
        for fact in record.facts:
            if len(self._warned) == _MOST_WARNINGS:
                return
            found = difference(self.profile.columns, fact)
            if found and (found.kind, fact.predicate) not in self._warned:
                self._warned.add((found.kind, fact.predicate))
                place = f"Row {record.rows[0]}" if record.rows else "A record"
                _logger.warning("%s is unlike those of training: %s. %s", place, *found[1:])


def _with_faults_noted(output: Output) -> Output:
    notes = [output.review, *(f'{x.kind}: "{x.words}"' for x in output.findings.faults)]
    return output._replace(review="; ".join(filter(None, notes)))


def _counted(outputs: Iterable[Output]) -> Iterator[Output]:
    """Passes the outputs on, and then logs how many each method wrote."""
    counts, total, marked = collections.Counter[str](), 0, 0
    for output in outputs:
        counts[output.method if output.record.facts else "unchecked, having no facts"] += 1
        if not passes(output):
            counts["with a value that cannot be verified"] += 1
        total, marked = total + 1, marked + bool(output.review)
        yield output
    if counts:
        said = ", ".join(f"{counts[name]:,} {name}" for name in dict.fromkeys([*METHODS, *counts]))
        _logger.info("Guard: %s. --guard=off gives the texts unchecked.", said)
    if marked:
        _logger.warning(
            "%s of %s texts are marked for review, and have plain sentences. A .jsonl, .csv "
            "or .xlsx output says why, under `review`.",
            *(f"{marked:,}", f"{total:,}"),
        )
