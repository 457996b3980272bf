"""The guard that delivers a model's text only if it passes, and the built-in wording otherwise."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from d2t_jax.checking.verdicts import combined
from d2t_jax.data.records import Fact, Record
from d2t_jax.guard.checks import Check, in_words, passes
from d2t_jax.guard.guard import VERIFIED_BATCH, Guard, batches, marked
from d2t_jax.guard.nlgi import Nlgi
from d2t_jax.language.detection import UNDETERMINED, Language, base_of
from d2t_jax.language.sentences import ended
from d2t_jax.matching.profile import DataProfile, language_of
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.schema import TableSchema, difference
from d2t_jax.systems.base import METHODS, Output, System
from d2t_jax.systems.patterns.kinds import is_no_value

_logger = logging.getLogger(__name__)
_MOST_QUOTED = 400
_IN_ENGLISH = "the built-in wording stands in for the model's, and is English"
_UNKNOWN_TRAINING = "nothing shows that the model was trained on these predicates"


class _Plan(NamedTuple):
    """Who words which facts of a record."""

    for_model: Record | None
    for_wording: Record | None = None
    reason: str = ""
    """Why the model does not get them all, as `Output.fallback` gives it."""


class Gate(Guard):
    """The guard of the modes `strict` and `verified`, which differ in having a `verifier`."""

    def __init__(
        self,
        system: System,
        checks: Sequence[Check],
        profile: DataProfile,
        wording: System,
        *,
        verifier: Check | None = None,
        nlgi: Nlgi | None = None,
    ) -> None:
        """`verifier` is slow, and sees only the texts that pass all `checks`."""
        super().__init__(system, checks, profile, reranks=True, nlgi=nlgi)
        self._wording, self._verifier = wording, verifier
        self.reviews |= wording.reviews or bool(verifier) or _is_foreign(profile.language)

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        return _counted(super().noted(outputs))

    def _needs_system(self, record: Record) -> bool:
        return not record.facts

    def _delivered(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        plans = list(map(self._plan, records))
        asked = {index: plan.for_model for index, plan in enumerate(plans) if plan.for_model}
        written = self.system.write(list(asked.values()), [places[index] for index in asked])
        drafts = dict(zip(asked, self._revised(list(self._judged(written))), strict=True))
        language = functools.cache(lambda: self._language_of(list(drafts.values())))
        for index, (record, plan) in enumerate(zip(records, plans, strict=True)):
            draft = drafts.get(index)
            if draft is None:
                yield self._worded(record, plan.reason, language())
            elif not passes(draft):
                own = self._worded(record, _failure(draft), language())
                yield own._replace(candidates=[*own.candidates, *draft.candidates[:-1]])
            elif plan.for_wording:
                rest = self._worded(plan.for_wording, plan.reason, language())
                yield _joined(record, self._marked_if_unchecked(draft), rest)
            else:
                yield self._marked_if_unchecked(draft)

    def _judged(self, outputs: Iterator[Output]) -> Iterator[Output]:
        """Only the best candidate is verified: of many alike, a false one would slip through."""
        for some in batches(super()._judged(outputs), VERIFIED_BATCH):
            sound = {index: x for index, x in enumerate(some) if x.record.facts and passes(x)}
            if sound and self._verifier:
                records = [output.record for output in sound.values()]
                verdicts = self._verifier(records, [output.text for output in sound.values()])
                for index, verdict in zip(sound, verdicts, strict=True):
                    some[index] = some[index]._replace(
                        verdict=combined([verdict, sound[index].findings])
                    )
            yield from some

    def _plan(self, record: Record) -> _Plan:
        """Keeps from the model what it could only guess at, and what it cannot take."""
        new = self._new_facts(record)
        known = [fact for fact in record.facts if fact not in new]
        reason = f"not in training: {'; '.join(dict.fromkeys(new.values()))}" if new else ""
        # A table's model writes in its user's own style, which is worth a seam in the text.
        if new and not (self.profile.columns and len(known) >= len(new)):
            return _Plan(None, record, reason)
        part = _with(record, known) if new else record
        # No example of a table need have filled all of its columns.
        most = max(self.profile.most_facts, len(self.profile.columns))
        if self.system.knows_only_training and len(known) > most:
            return _Plan(None, record, f"too many facts: over {most}")
        if not self.system.accepts(part):
            return _Plan(None, record, "too long for the model")
        return _Plan(part, _with(record, new) if new else None, reason)

    def _new_facts(self, record: Record) -> dict[Fact, str]:
        """The facts of a predicate, a unit or a kind that training lacked, with words for that."""
        if not self._verifier or self.profile.predicates is None:
            return {}
        new, columns = {}, self.profile.columns
        language = Language(self.profile.language or "en")
        for fact in record.facts:
            if not self.profile.knows(fact.predicate):
                new[fact] = repr(fact.predicate)
            elif columns and (found := difference(columns, fact)) and found.kind == "unit":
                new[fact] = found.words
            elif is_no_value(spelled(fact.object), language) and not _is_taught(columns, fact):
                new[fact] = f"{fact.predicate!r} holds {fact.object!r}"  # "Born in unknown"
        return new

    def _revised(self, drafts: list[Output]) -> list[Output]:
        """Gives a system that can mend its faults one more try."""
        failed = [index for index, draft in enumerate(drafts) if not passes(draft)]
        found = self.system.revise([drafts[index] for index in failed])
        revisions = {
            index: Output(drafts[index].record, candidates)
            for index, candidates in zip(failed, found, strict=True)
            if candidates
        }
        judged = dict(zip(revisions, self._judged(iter(revisions.values())), strict=True))
        return [judged.get(index, draft) for index, draft in enumerate(drafts)]

    def _worded(self, record: Record, reason: str, language: str | None) -> Output:
        """The built-in wording, which restates each fact by rule and so is not checked."""
        read = record
        if header := record.header:  # Training has settled what these columns' 0 and 1 mean.
            open_flags = tuple(x for x in header.guessed_flags if x not in self.profile.flags)
            read = dataclasses.replace(record, header=header._replace(guessed_flags=open_flags))
        [output] = self._wording.write([read], [0])
        if _is_foreign(record.language or language):
            output = marked(output, _IN_ENGLISH)
        return output._replace(record=record, fallback=reason)

    def _marked_if_unchecked(self, output: Output) -> Output:
        gap = output.findings.unchecked if output.record.facts else "a text pair has no facts"
        if not gap and self.system.knows_only_training and self.profile.predicates is None:
            gap = _UNKNOWN_TRAINING
        if gap and self._verifier:
            return marked(output, f"the text could not be fully checked: {gap}")
        return output

    def _language_of(self, drafts: Sequence[Output]) -> str | None:
        """That of training, or else the one that the texts show, which takes a second."""
        if self.profile.language:
            return self.profile.language
        if self.system.knows_only_training:  # What fails may be gibberish.
            drafts = [x for x in drafts if passes(x) and x.findings.unchecked]
        drafts = [x for x in drafts if not x.findings.words("echo")]
        code = language_of([x.record for x in drafts], [x.text for x in drafts]).code
        return None if code == UNDETERMINED else code


def _is_taught(columns: TableSchema, fact: Fact) -> bool:
    return fact.predicate in columns and fact.object in columns[fact.predicate].values


def _is_foreign(language: str | None) -> bool:
    return base_of(language or "en") != "en"


def _with(record: Record, facts: Iterable[Fact]) -> Record:
    return dataclasses.replace(record, facts=tuple(facts))


def _joined(record: Record, draft: Output, rest: Output) -> Output:
    """The model's text for the facts that it knows, and then the built-in wording of the rest."""
    candidates = [x._replace(text=f"{ended(x.text)} {rest.text}") for x in draft.candidates]
    whole = draft._replace(record=record, candidates=candidates, method="split", spares=())
    return marked(whole._replace(fallback=rest.fallback), rest.review)


def _failure(draft: Output) -> str:
    if draft.review or draft.candidates[0].hit_limit:
        return f"no whole text: {draft.review or 'the model reached its length limit'}"
    text = draft.text[:_MOST_QUOTED] + ("..." if len(draft.text) > _MOST_QUOTED else "")
    return f'failed the check: {in_words(draft.findings)}, in "{text}"'


def _counted(outputs: Iterable[Output]) -> Iterator[Output]:
    """Passes the outputs on, and then logs how many each method wrote, and why."""
    methods, reasons, doubted = collections.Counter[str](), collections.Counter[str](), 0
    for output in outputs:
        methods[output.method] += 1
        reasons.update([output.fallback.partition(":")[0]] if output.fallback else [])
        doubted += bool(output.review)
        yield output
    if methods:
        counts = ", ".join(f"{methods[name]:,} {name}" for name in METHODS)
        _logger.info("Guard: %s. --guard=off gives the model's texts unchecked.", counts)
    if reasons:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        _logger.info("Why the built-in wording stands in: %s.", counts)
    if doubted:
        _logger.warning(
            "%s of %s texts are marked for review. A .jsonl, .csv or .xlsx output says why, under "
            "`review`.",
            *(f"{doubted:,}", f"{methods.total():,}"),
        )
