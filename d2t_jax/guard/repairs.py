"""What the guard does with the checks' verdicts: it reports, reranks or repairs."""

import collections
import dataclasses
import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

from d2t_jax.checking.verdicts import Verdict
from d2t_jax.checking.verifier import check_rules
from d2t_jax.data.flags import asks
from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record
from d2t_jax.guard.checks import Check, Checker, Wrapper
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.inputs.templates import answer, by_subject, fallback
from d2t_jax.language.grammar import is_quality
from d2t_jax.language.sentences import ended
from d2t_jax.matching import demands
from d2t_jax.matching.knowledge import FEW_FACTS, Knowledge
from d2t_jax.matching.phrases import Phrases
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.schema import neighbours
from d2t_jax.systems.base import METHODS, Candidate, Output, Retry, System

_logger = logging.getLogger(__name__)

_BATCH = 32
"""The outputs that are checked together while the system is still writing the others."""
_SEARCHES = 2
"""A search for one value can push another out. The next search asks for both."""


class Checked(Wrapper):
    """Adds a verdict to each of a system's outputs, and changes no text."""

    def __init__(self, system: System, checks: Sequence[Check]) -> None:
        super().__init__(system)
        self._checks = checks

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        for batch in _batches(self._system.write(records, places)):
            yield from Checker(self._checks).checked(batch)


class Reranked(Checked):
    """Puts the candidate with the fewest faults first."""

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        return _reranked(self._system.write(records, places), Checker(self._checks))


class Strict(Checked):
    """Reranks, then searches under constraints, then splits the facts, then uses a template."""

    def __init__(self, system: System, checks: Sequence[Check], knowledge: Knowledge) -> None:
        """A record with more facts than any of training is split before the system sees it."""
        super().__init__(system, checks)
        self._knowledge = knowledge
        self._most_facts = knowledge.most_facts if system.learns_sizes else None
        self._rules = functools.partial(check_rules, knowledge)

    def check(self, record: Record) -> None:
        if not record.facts:  # Any other record can be split, or be given a template.
            self._system.check(record)

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        return iter(self._repaired(records, places, Checker(self._checks)))

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        counts = collections.Counter[str]()
        for output in self._system.noted(outputs):
            counts[output.method if output.record.facts else "unchecked, having no facts"] += 1
            if not passes(output):
                counts["with a value that cannot be verified"] += 1
            yield output
        if counts:
            names = dict.fromkeys([*METHODS, *counts])
            said = ", ".join(f"{counts[name]:,} {name}" for name in names)
            _logger.info("Guard: %s. --guard=off gives the texts unchecked.", said)

    def _repaired(
        self, records: Sequence[Record], places: Sequence[int], checker: Checker
    ) -> list[Output]:
        fitting = [index for index, record in enumerate(records) if self._fits(record)]
        drafts = self._system.write([records[i] for i in fitting], [places[i] for i in fitting])
        outputs = dict(zip(fitting, _reranked(drafts, checker), strict=True))

        failed = [index for index in fitting if not passes(outputs[index])]
        tried = [index for index in failed if not self._splits_at_once(records[index])]
        outputs |= zip(tried, self._searched([outputs[i] for i in tried], checker), strict=True)

        left = [index for index in range(len(records)) if index not in outputs]
        left += [index for index in failed if not passes(outputs[index])]
        unwritten, failures = [records[i] for i in left], [outputs.get(i) for i in left]
        fallbacks = self._fallbacks(unwritten, failures, [places[i] for i in left], checker)
        for index, output in zip(left, fallbacks, strict=True):
            others = outputs[index].candidates[:-1] if index in outputs else []
            outputs[index] = output._replace(candidates=[*output.candidates, *others])
        return [outputs[index] for index in range(len(records))]

    def _fits(self, record: Record) -> bool:
        is_small = self._most_facts is None or len(record.facts) <= self._most_facts
        return is_small and self._system.accepts(record)

    def _splits_at_once(self, record: Record) -> bool:
        """The texts of a large record's halves are truer than a forced one, and cost less."""
        knows_parts = self._system.learns_sizes and self._knowledge.knows_parts
        return knows_parts and len(record.facts_to_state) > FEW_FACTS

    def _searched(self, drafts: Sequence[Output], checker: Checker) -> list[Output]:
        """For each draft, a text from a constrained search that passes, or else the draft."""
        # A value that is forced in is the likeliest to be in the wrong place.
        checker = checker.with_final(self._rules)
        outputs, phrases = list(drafts), self._knowledge.phrases
        failures = [[draft] for draft in drafts]
        retries = {i: x for i, each in enumerate(failures) if (x := _retry(each, phrases))}
        for _ in range(_SEARCHES):
            rewritten = self._system.rewrite(list(retries.values()))
            found = {
                index: Output(drafts[index].record, texts[:1], spares=texts[1:])
                for index, some in zip(retries, rewritten, strict=True)
                if (texts := [x for x in some if not self._displaces(drafts[index], x.text)])
            }
            earlier, retries = retries, {}
            for index, best in zip(found, _reranked(found.values(), checker), strict=True):
                if passes(best):
                    candidates = [*best.candidates, *drafts[index].candidates[:-1]]
                    outputs[index] = best._replace(candidates=candidates, method="constrained")
                    continue
                failures[index].append(best)
                if (retry := _retry(failures[index], phrases)) and retry != earlier[index]:
                    retries[index] = retry
        return outputs

    def _fallbacks(
        self,
        records: Sequence[Record],
        drafts: Sequence[Output | None],
        places: Sequence[int],
        checker: Checker,
    ) -> list[Output]:
        """Each record's text, joined from the texts of groups of its facts, or plain sentences."""
        plans = [split(record, self._most_facts) for record in records]
        # The model may never have seen such a part of a record, so its texts get the rules too.
        parts = self._of_groups(plans, places, checker.with_final(self._rules))
        texts = [joined(whole, some) for whole, some in zip(records, parts, strict=True) if some]
        checked = iter(Checker(self._checks).checked(texts))
        outputs = [next(checked) if some else None for some in parts]
        # Texts that pass alone may fail side by side, as "no" does before "smoking".
        return [
            output if output and passes(output) else plainly(record, self._checks)
            for record, output in zip(records, outputs, strict=True)
        ]

    def _of_groups(
        self, plans: Sequence[Sequence[Record]], places: Sequence[int], checker: Checker
    ) -> list[list[Output]]:
        groups = [group for plan in plans for group in plan]
        # A group has its record's place, so that its sample depends on no other record.
        shared = [place for place, plan in zip(places, plans, strict=True) for _ in plan]
        written = iter(self._repaired(groups, shared, checker) if groups else ())
        return [[next(written) for _ in plan] for plan in plans]

    def _displaces(self, draft: Output, text: str) -> bool:
        """Whether a value has taken the place that another had in the draft, and moved it away.

        Asked for Bo, a search may turn "Ada is the mother of B." into "Bo is the mother of Ada."
        """
        alignments = (self._knowledge.align(draft.record, each) for each in (draft.text, text))
        before, after = map(neighbours, alignments)
        return any(before[words].isdisjoint(after[words]) for words in before.keys() & after.keys())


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
    return [dataclasses.replace(bare, facts=acts + facts[a:b]) for a, b in itertools.pairwise(cuts)]


def _batches(outputs: Iterable[Output]) -> Iterator[list[Output]]:
    remaining = iter(outputs)
    while batch := list(itertools.islice(remaining, _BATCH)):
        yield batch


def passes(output: Output) -> bool:
    return not output.record.facts or (not output.candidates[0].hit_limit and output.findings.ok)


def _reranked(outputs: Iterable[Output], checker: Checker) -> Iterator[Output]:
    """Each output with the best of its candidates and spares, and the verdict on the first."""
    for batch in map(checker.checked, _batches(outputs)):
        pools = [_contenders(output) for output in batch]
        pairs = [(x.record, y.text) for x, pool in zip(batch, pools, strict=True) for y in pool]
        verdicts = iter(checker.verdicts(pairs))
        for output, pool in zip(batch, pools, strict=True):
            if ranked := sorted([(x, next(verdicts)) for x in pool], key=lambda x: _severity(*x)):
                best = [candidate for candidate, _ in ranked[: len(output.candidates)]]
                output = output._replace(candidates=best, spares=(), verdict=ranked[0][1])
            yield output


def _contenders(output: Output) -> list[Candidate]:
    """The candidates to rank. No spare can beat a text that passes, so it needs no ranking."""
    if not output.record.facts or (len(output.candidates) == 1 and passes(output)):
        return []
    return [*output.candidates, *output.spares]


def _severity(candidate: Candidate, verdict: Verdict) -> tuple[bool, bool, int]:
    """An unfinished text is the worst. A text that says something false comes next."""
    omissions = len(verdict.words("missing"))
    return candidate.hit_limit, len(verdict.faults) > omissions, omissions


def _retry(failures: Sequence[Output], phrases: Phrases | None) -> Retry | None:
    """Asks for all that a draft, which comes first, and its later attempts got wrong."""
    draft = failures[0]
    missing = {name for each in failures for name in each.findings.words("missing")}
    added = (x for each in failures for x in each.findings.invented)
    invented = dict.fromkeys(words for x in added for words in x.split(", "))
    asked = demands(draft.record.facts_to_state, missing, invented, phrases)
    return Retry(draft, asked) if asked and (asked.wanted or asked.forbidden) else None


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
