"""The guard of a system whose wording a person has read: it may doubt a text, but changes none."""

from collections.abc import Iterator, Sequence

from d2t_jax.checking.verifier import Verifier
from d2t_jax.data.records import Record
from d2t_jax.guard.checks import Wrapper
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.systems.base import Output, System


class Audited(Wrapper):
    """Gives each text the verdict of `d2t check`, and adds its faults to the text's `review`."""

    def __init__(self, system: System, knowledge: Knowledge) -> None:
        super().__init__(system)
        self._check = Verifier(knowledge)

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        outputs = list(self._system.write(records, places))
        verdicts = self._check(records, [output.text for output in outputs])
        for output, verdict in zip(outputs, verdicts, strict=True):
            notes = [output.review, *(f'{x.kind}: "{x.words}"' for x in verdict.faults)]
            yield output._replace(verdict=verdict, review="; ".join(filter(None, notes)))
