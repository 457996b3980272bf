"""A system whose texts are checked by the value matcher, and mended until they pass."""

import collections
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.data.records import Fact, Record
from d2t_jax.guard.planning import groups
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.inputs.templates import fallback
from d2t_jax.matching import Match
from d2t_jax.matching.demands import demands
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.matching.renderings import spelled
from d2t_jax.systems.base import METHODS, Candidate, Output, Retry, System

_logger = logging.getLogger(__name__)

_SEARCHES = 2
"""A search for one value can push another out. The next search asks for both."""


class Reranked(System):
    """Of the system's candidates, the one with the fewest faults comes first."""

    def __init__(self, system: System, knowledge: Knowledge) -> None:
        self.system, self.explains = system, system.explains
        self.matcher = knowledge.matcher()

    def check(self, record: Record) -> None:
        self.system.check(record)

    def write(self, records: Sequence[Record], first: int = 0) -> Iterator[Output]:
        for output in self.system.write(records, first):
            if output.record.facts:
                ranked = self._ranked(output.record, [*output.candidates, *output.spares])
                output = output._replace(candidates=ranked[: len(output.candidates)], spares=())
            yield output

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        return self.system.noted(outputs)

    def _ranked(self, record: Record, candidates: Sequence[Candidate]) -> list[Candidate]:
        def faults(candidate: Candidate) -> tuple[bool, bool, int]:
            match = self.matcher.match(record.facts, candidate.text)
            return candidate.hit_limit, bool(match.invented_numbers), len(match.lacking)

        return sorted(candidates, key=faults) if len(candidates) > 1 else list(candidates)


class Strict(Reranked):
    """Then it searches under constraints, then says fewer facts at a time, then uses a template."""

    def __init__(self, system: System, knowledge: Knowledge) -> None:
        super().__init__(system, knowledge)
        self._most_facts = knowledge.most_facts if system.learns_sizes else None

    def check(self, record: Record) -> None:
        if not record.facts:
            self.system.check(record)

    def write(self, records: Sequence[Record], first: int = 0) -> Iterator[Output]:
        fitting = [index for index, record in enumerate(records) if self._fits(record)]
        drafts = super().write([records[index] for index in fitting], first)
        outputs = dict(zip(fitting, drafts, strict=True))
        failed = [index for index in fitting if not self._passes(outputs[index])]
        outputs |= zip(failed, self._search([outputs[index] for index in failed]), strict=True)

        left = [index for index in range(len(records)) if index not in outputs]
        left += [index for index in failed if not self._passes(outputs[index])]
        for index, parted in zip(left, self._in_parts([records[i] for i in left]), strict=True):
            others = outputs[index].candidates[:-1] if index in outputs else []
            outputs[index] = parted._replace(candidates=[*parted.candidates, *others])
        return (outputs[index] for index in range(len(records)))

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        counts = collections.Counter[str]()
        for output in self.system.noted(outputs):
            counts[output.method if output.record.facts else "unchecked, having no facts"] += 1
            if not self._passes(output):
                counts["with a value that cannot be verified"] += 1
            yield output
        if counts:
            said = ", ".join(
                f"{counts[name]:,} {name}" for name in dict.fromkeys([*METHODS, *counts])
            )
            _logger.info("Guard: %s. --guard=off gives the texts unchecked.", said)

    def _fits(self, record: Record) -> bool:
        is_small = self._most_facts is None or len(record.facts) <= self._most_facts
        return is_small and self.system.accepts(record)

    def _passes(self, output: Output) -> bool:
        if not output.record.facts:
            return True
        return not output.candidates[0].hit_limit and self._match(output).is_whole

    def _match(self, output: Output) -> Match:
        return self.matcher.match(output.record.facts, output.text)

    def _search(self, drafts: Sequence[Output]) -> list[Output]:
        """In the place of each draft, a text that passes, or else the draft."""
        outputs = list(drafts)
        faults = {index: [self._match(draft)] for index, draft in enumerate(drafts)}
        for _ in range(_SEARCHES):
            retries = {index: _retry(drafts[index], some) for index, some in faults.items()}
            for index, found in zip(retries, self.system.rewrite([*retries.values()]), strict=True):
                draft, earlier = drafts[index], faults.pop(index)
                if not found:
                    continue
                candidates = [self._ranked(draft.record, found)[0], *draft.candidates[:-1]]
                output = Output(draft.record, candidates, "constrained")
                if self._passes(output):
                    outputs[index] = output
                elif _retry(draft, more := [*earlier, self._match(output)]) != retries[index]:
                    faults[index] = more
        return outputs

    def _in_parts(self, records: Sequence[Record]) -> Iterator[Output]:
        plans = [
            groups(record, min(len(record.facts) - 1, self._most_facts or len(record.facts)))
            if len(record.facts) > 1
            else []
            for record in records
        ]
        written = (
            self.write([group for plan in plans for group in plan]) if any(plans) else iter(())
        )
        for record, plan in zip(records, plans, strict=True):
            parts = list(itertools.islice(written, len(plan)))
            yield self._first_sound(record, parts)

    def _first_sound(self, record: Record, parts: Sequence[Output]) -> Output:
        """Side by side, sound texts may still blur one another, as "no" does in "no smoking"."""
        if parts and self._passes(output := _joined(record, parts)):
            return output
        for say in (_sentence, _label):
            texts = [(Record((fact,)), [Candidate(say(fact), 0.0, False)]) for fact in record.facts]
            output = _joined(record, [Output(*each, "template") for each in texts])
            if self._passes(output):
                break
        return output


def _sentence(fact: Fact) -> str:
    return next(iter(fallback(fact, verbs=True)))


def _label(fact: Fact) -> str:
    return f"{spelled(fact.subject)} ({spell_predicate(fact.predicate)}: {spelled(fact.object)})."


def _retry(draft: Output, faults: Sequence[Match]) -> Retry:
    lacking = {name for match in faults for name in match.lacking}
    invented = dict.fromkeys(number for match in faults for number in match.invented_numbers)
    return Retry(draft, demands(draft.record.facts, lacking, invented))


def _joined(record: Record, parts: Sequence[Output]) -> Output:
    texts = [x.text if re.search(r"[.!?。]\W*$", x.text) else f"{x.text}." for x in parts]
    return Output(
        record,
        [Candidate(" ".join(texts), sum(part.candidates[0].score for part in parts), False)],
        "template" if any(part.method == "template" for part in parts) else "split",
        steps=[step for part in parts for step in part.steps],
        group_sizes=[n for part in parts for n in part.group_sizes or [len(part.record.facts)]],
    )
