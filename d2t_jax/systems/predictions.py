"""A system's texts for a whole split, shared out among the hosts."""

from collections.abc import Sequence
from typing import NamedTuple

from tqdm import tqdm

from d2t_jax.data.records import Record
from d2t_jax.systems.base import System
from d2t_jax.training import hosts


class Predictions(NamedTuple):
    texts: list[str]
    methods: list[str]


def predict(system: System, records: Sequence[Record]) -> Predictions:
    """Every host gets all texts, in the records' order."""

    def write(mine: Sequence[Record]) -> list[tuple[str, str]]:
        disable = None if hosts.is_first() else True
        outputs = tqdm(system.stream(mine), "decoding", len(mine), leave=False, disable=disable)
        return [(output.text, output.method) for output in outputs]

    found = hosts.dealt(records, write)
    return Predictions([text for text, _ in found], [method for _, method in found])
