"""Adds NLGI's verdict to a system's texts. It can see a value in the wrong relation."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.data.records import Record
from d2t_jax.errors import UserError
from d2t_jax.metrics import nlgi
from d2t_jax.systems.base import Output, System

_logger = logging.getLogger(__name__)
_MOST_NAMED = 50


class Judged(System):
    def __init__(self, system: System, model: str) -> None:
        nlgi.check(model)
        self._system, self.explains, self.matcher = system, system.explains, system.matcher
        self._judge = nlgi.Judge(model)

    def check(self, record: Record) -> None:
        if not record.facts:
            raise UserError("NLGI needs facts, and a text pair has none. Leave out --nlgi.")
        self._system.check(record)

    def write(self, records: Sequence[Record], first: int = 0) -> Iterator[Output]:
        outputs = list(self._system.write(records, first))
        verdicts = self._verdicts(outputs)
        return (x._replace(nlgi=verdict) for x, verdict in zip(outputs, verdicts, strict=True))

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        doubted, count = [], 0
        for count, output in enumerate(self._system.noted(outputs), 1):
            if output.nlgi and output.nlgi["nlgi_class"] != "OK":
                doubted.append(f"row {output.record.rows[0]}" if output.record.rows else str(count))
            yield output
        named = ", ".join(doubted[:_MOST_NAMED]) + ", ..." * (len(doubted) > _MOST_NAMED)
        _logger.info("NLGI doubts %d of %d texts%s.", len(doubted), count, named and f": {named}")

    def _verdicts(self, outputs: Sequence[Output]) -> list[dict[str, object]]:
        """A text that is too long for the model must not cost the others theirs."""
        try:
            return self._judge.verdicts([x.text for x in outputs], [x.record for x in outputs])
        except UserError:
            if half := len(outputs) // 2:
                return self._verdicts(outputs[:half]) + self._verdicts(outputs[half:])
            return [{"nlgi_class": "too long", "omitted": []}]
