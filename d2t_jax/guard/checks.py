"""The checks that judge a text against its record.

A check is a function from a batch of records and texts to a verdict for each text. To add one,
write such a function and list it in `default_checks`. The guard's modes never ask which check
found a fault.
"""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError, require
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.metrics import learned
from d2t_jax.systems.base import Candidate, Output, Retry, System

_logger = logging.getLogger(__name__)
_MOST_NAMED = 50

Check = Callable[[Sequence[Record], Sequence[str]], Sequence[Verdict]]


def default_checks(knowledge: Knowledge) -> list[Check]:
    return [functools.partial(check_values, knowledge)]


def check_values(
    knowledge: Knowledge, records: Sequence[Record], texts: Sequence[str]
) -> list[Verdict]:
    """Finds the values that each text lacks, and the numbers and other rows' values that it has."""
    verdicts = []
    for alignment in map(knowledge.align, records, texts):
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


class Wrapper(System):
    """A system that hands on to another whatever it does not change."""

    def __init__(self, system: System) -> None:
        self._system, self.explains, self.reviews = system, system.explains, system.reviews
        self.window = system.window

    def check(self, record: Record) -> None:
        self._system.check(record)

    def rewrite(self, retries: Sequence[Retry]) -> Iterable[list[Candidate]]:
        return self._system.rewrite(retries)

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        return self._system.noted(outputs)


class WithNlgi(Wrapper):
    """Adds NLGI's opinion to a system's final texts. It errs too often to change any of them."""

    def __init__(self, system: System, model: str) -> None:
        learned.check_nlgi(model)
        super().__init__(system)
        self._judge = learned.Judge(model)

    def check(self, record: Record) -> None:
        require(bool(record.facts), "NLGI needs facts, and a text pair has none. Leave out --nlgi.")
        self._system.check(record)

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        outputs = list(self._system.write(records, places))
        opinions = self._opinions(outputs)
        return (x._replace(nlgi=opinion) for x, opinion in zip(outputs, opinions, strict=True))

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        doubted, count = [], 0
        for count, output in enumerate(self._system.noted(outputs), 1):
            if output.nlgi and output.nlgi["nlgi_class"] != "OK":
                doubted.append(f"row {output.record.rows[0]}" if output.record.rows else str(count))
            yield output
        named = ", ".join(doubted[:_MOST_NAMED]) + ", ..." * (len(doubted) > _MOST_NAMED)
        _logger.info("NLGI doubts %d of %d texts%s.", len(doubted), count, named and f": {named}")

    def _opinions(self, outputs: Sequence[Output]) -> list[dict[str, object]]:
        """Halves a batch that the model refuses, so that only a text that is too long has none."""
        try:
            return self._judge.verdicts([x.text for x in outputs], [x.record for x in outputs])
        except UserError:
            if half := len(outputs) // 2:
                return self._opinions(outputs[:half]) + self._opinions(outputs[half:])
            return [{"nlgi_class": "too long", "omitted": []}]
