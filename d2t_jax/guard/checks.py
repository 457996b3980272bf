"""The checks that judge a text against its record.

A check is a function from a batch of records and texts to a verdict for each text. To add one,
write such a function and list it in `default_checks`. The guard's modes never ask which check
found a fault.
"""

import functools
from collections.abc import Callable, Iterable, Sequence

from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Fact, Record
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.base import Candidate, Output

Check = Callable[[Sequence[Record], Sequence[str]], Sequence[Verdict]]


def default_checks(profile: DataProfile) -> list[Check]:
    return [functools.partial(check_values, profile)]


def check_values(
    profile: DataProfile, records: Sequence[Record], texts: Sequence[str]
) -> list[Verdict]:
    """Finds the values that each text lacks, and the numbers and other rows' values that it has."""
    verdicts = []
    for alignment in map(profile.align, records, texts):
        faults = (
            *(Fault("missing", name) for name in alignment.lacking),
            *(Fault("number", number) for number in alignment.invented_numbers),
            *(Fault("claim", words) for words in alignment.foreign_values),
        )
        wrong = len(faults) / (len(faults) + len(alignment.stated)) if faults else 0
        verdicts.append(Verdict(faults, score=1 - wrong))
    return verdicts


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """All of their faults, each once, and the lowest score."""
    faults = {(x.kind, x.words): x for verdict in verdicts for x in verdict.faults}
    return Verdict(tuple(faults.values()), min((x.score for x in verdicts), default=1.0))


def in_words(verdict: Verdict) -> str:
    def described(fault: Fault) -> str:
        fact = f" ({fault.fact.predicate}: {fault.fact.object})" if fault.fact else ""
        return " ".join(f'{fault.kind}: "{fault.words}"{fact}'.split())

    return "; ".join(map(described, verdict.faults))


class Checker:
    """Runs a list of checks, and remembers the verdicts so that no text is checked twice."""

    def __init__(self, checks: Sequence[Check], final: Check | None = None) -> None:
        """`final` is slower, and sees only the texts that pass all `checks`."""
        self._checks, self._final = checks, final
        self._known: dict[tuple[tuple[Fact, ...], str], Verdict] = {}

    def with_final(self, final: Check) -> "Checker":
        """This checker, if it has a final check already."""
        return self if self._final else Checker(self._checks, final)

    def verdicts(self, pairs: Iterable[tuple[Record, str]]) -> list[Verdict]:
        """The faults of all checks together. A record without facts has nothing to check."""
        keyed = [((record.facts_to_state, text), record) for record, text in pairs]
        if new := {key: record for key, record in keyed if record.facts and key not in self._known}:
            records, texts = list(new.values()), [text for _, text in new]
            found = [check(records, texts) for check in self._checks]
            for key, *verdicts in zip(new, *found, strict=True):
                self._known[key] = combined(verdicts)
            if self._final and (sound := [key for key in new if self._known[key].ok]):
                last = self._final([new[key] for key in sound], [text for _, text in sound])
                self._known.update(zip(sound, last, strict=True))
        return [self._known.get(key, Verdict()) for key, _ in keyed]

    def checked(self, outputs: Sequence[Output]) -> list[Output]:
        """The outputs, each with the verdict on its text."""
        verdicts = self.verdicts((output.record, output.text) for output in outputs)
        return [x._replace(verdict=verdict) for x, verdict in zip(outputs, verdicts, strict=True)]

    def reranked(self, outputs: Sequence[Output]) -> list[Output]:
        """The outputs, each with the best of its candidates and spares first."""
        outputs = self.checked(outputs)
        pools = list(map(_contenders, outputs))
        pairs = [(x.record, y.text) for x, pool in zip(outputs, pools, strict=True) for y in pool]
        verdicts = iter(self.verdicts(pairs))
        for index, pool in enumerate(pools):
            if ranked := sorted([(x, next(verdicts)) for x in pool], key=lambda x: _severity(*x)):
                output = outputs[index]
                best = [candidate for candidate, _ in ranked[: len(output.candidates)]]
                outputs[index] = output._replace(candidates=best, spares=(), verdict=ranked[0][1])
        return outputs


def passes(output: Output) -> bool:
    return not output.record.facts or (not output.candidates[0].hit_limit and output.findings.ok)


def _contenders(output: Output) -> list[Candidate]:
    """The candidates to rank. No spare can beat a text that passes, so it needs no ranking."""
    if not output.record.facts or (len(output.candidates) == 1 and passes(output)):
        return []
    return [*output.candidates, *output.spares]


def _severity(candidate: Candidate, verdict: Verdict) -> tuple[bool, bool, int]:
    """An unfinished text is the worst. A text that says something false comes next."""
    omissions = len(verdict.words("missing"))
    return candidate.hit_limit, len(verdict.faults) > omissions, omissions
