"""The guard's strictest mode: a text passes `d2t check`, or it is plain and marked for review."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.data.records import Fact, Record
from d2t_jax.guard.checks import Check, Checker, in_words
from d2t_jax.guard.repairs import Strict, joined, passes, plainly, split
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.matching.schema import difference
from d2t_jax.systems.base import Output, System

_logger = logging.getLogger(__name__)
_MOST_QUOTED = 400


class Verified(Strict):
    """As `Strict`, with `verifier` on each text that passes the other checks.

    A record that the model fails on is not split, since a model that is unsure of the whole is the
    likeliest to write a false part that passes. It gets plain sentences.
    """

    def __init__(
        self, system: System, checks: Sequence[Check], knowledge: Knowledge, verifier: Check
    ) -> None:
        super().__init__(system, checks, knowledge)
        self._verifier, self.reviews = verifier, True

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        new = [self._new_facts(record) for record in records]
        parts = {
            index: _with(record, [fact for fact in record.facts if fact not in new[index]])
            for index, record in enumerate(records)
            if not new[index] or len(new[index]) < len(set(record.facts))
        }
        checker = Checker(self._checks, self._verifier)
        written = self._repaired(list(parts.values()), [places[i] for i in parts], checker)
        outputs = dict(zip(parts, written, strict=True))
        for index, record in enumerate(records):
            if not new[index]:
                yield outputs[index]._replace(record=record)
                continue
            plain = self._marked(_with(record, new[index]), "; ".join(new[index].values()))
            yield self._joined(record, [outputs[index], plain] if index in outputs else [plain])

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        count = marked = 0
        for output in super().noted(outputs):
            count, marked = count + 1, marked + bool(output.review)
            yield output
        if marked:
            _logger.warning(
                "%s of %s texts are marked for review, and have plain sentences. A .jsonl, .csv "
                "or .xlsx output says why, under `review`.",
                *(f"{marked:,}", f"{count:,}"),
            )

    def _new_facts(self, record: Record) -> dict[Fact, str]:
        """The facts that the model would have to guess the wording of, each with the reason."""
        columns = self._knowledge.columns if self._system.learns_sizes else {}
        found = {fact: difference(columns, fact) for fact in record.facts if columns}
        return {fact: x.words for fact, x in found.items() if x and x.kind in ("header", "unit")}

    def _splits_at_once(self, record: Record) -> bool:
        return False

    def _fallbacks(
        self,
        records: Sequence[Record],
        drafts: Sequence[Output | None],
        places: Sequence[int],
        checker: Checker,
    ) -> list[Output]:
        pairs = list(zip(records, drafts, strict=True))
        plans = [[] if draft else split(record, self._most_facts) for record, draft in pairs]
        parts = self._of_groups(plans, places, checker)
        return [
            self._joined(record, written) if written else self._marked(record, _reason(draft))
            for (record, draft), written in zip(pairs, parts, strict=True)
        ]

    def _joined(self, record: Record, parts: Sequence[Output]) -> Output:
        reasons = "; ".join(dict.fromkeys(part.review for part in parts if part.review))
        [output] = Checker(self._checks).checked([joined(record, parts)])
        if passes(output):
            return output._replace(review=reasons)
        return self._marked(record, reasons or _reason(output))

    def _marked(self, record: Record, reason: str) -> Output:
        """Plain sentences are true by construction, so the verifier's model is not asked."""
        return plainly(record, self._checks)._replace(review=reason)


def _with(record: Record, facts: Iterable[Fact]) -> Record:
    return dataclasses.replace(record, facts=tuple(facts))


def _reason(draft: Output | None) -> str:
    if draft is None:
        return "a value is too long for the model"
    if draft.candidates[0].hit_limit:
        return "the model did not finish its text"
    text = draft.text[:_MOST_QUOTED] + "..." * (len(draft.text) > _MOST_QUOTED)
    return f'the model\'s text failed the check ({in_words(draft.findings)}): "{text}"'
