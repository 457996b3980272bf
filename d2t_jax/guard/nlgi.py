"""NLGI's opinion of final texts. It errs too often to change any of them."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, require
from d2t_jax.metrics import learned
from d2t_jax.systems.base import Output

_logger = logging.getLogger(__name__)
_MOST_NAMED = 50


class Nlgi:
    def __init__(self, model: str) -> None:
        learned.check_nlgi(model)
        self._judge = learned.NlgiClassifier(model)

    def check(self, record: Record) -> None:
        require(bool(record.facts), "NLGI needs facts, and a text pair has none. Leave out --nlgi.")

    def judged(self, outputs: Sequence[Output]) -> list[Output]:
        """Halves a batch that the model refuses, so that only a text that is too long has none."""
        try:
            found = self._judge.verdicts([x.text for x in outputs], [x.record for x in outputs])
        except UserError:
            if half := len(outputs) // 2:
                return self.judged(outputs[:half]) + self.judged(outputs[half:])
            found = [{"nlgi_class": "too long", "omitted": []}]
        return [x._replace(nlgi=opinion) for x, opinion in zip(outputs, found, strict=True)]

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        doubted, count = [], 0
        for count, output in enumerate(outputs, 1):
            if output.nlgi and output.nlgi["nlgi_class"] != "OK":
                doubted.append(f"row {output.record.rows[0]}" if output.record.rows else str(count))
            yield output
        named = ", ".join(doubted[:_MOST_NAMED]) + (", ..." if len(doubted) > _MOST_NAMED else "")
        _logger.info("NLGI doubts %d of %d texts%s.", len(doubted), count, named and f": {named}")
