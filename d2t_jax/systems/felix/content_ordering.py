"""Takes texts apart into sentences or clauses, and puts those in a gold or a predicted order."""

import collections
import functools
import itertools
import math
import re
import statistics
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.language.words import POSSESSIVES, PRONOUNS
from d2t_jax.models import ordering
from d2t_jax.models.packed import Packed
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix.clauses import Passage, split_into_clauses, split_into_sentences
from d2t_jax.systems.felix.surface import content_words
from d2t_jax.systems.felix.tasks import TokenArrays

Units = Sequence[str]
"""The sentences or clauses of one text."""
Predictor = Callable[[Sequence[Units]], list[list[int]]]
"""Returns the indexes of each text's units in a better order."""

_REFERS_BACK = re.compile(
    rf"(?i)\b(?:{'|'.join(sorted(PRONOUNS | POSSESSIVES))}|him|them|this|these|there|also)\b"
)

MOST_TOKENS = 256
"""The model orders this many tokens at once, and a longer text in stretches."""

Encoded = Sequence[Sequence[int]]
"""The tokens of each unit."""


class ContentOrdering:
    def __init__(self, into_clauses: bool, mend: bool, predictor: Predictor | None = None) -> None:
        """With `mend`, a unit that refers back stays behind the one before it."""
        self.split = split_into_clauses if into_clauses else split_into_sentences
        self._mend, self._predictor = mend, predictor

    def arranged(self, passages: Sequence[Passage], references: Sequence[str]) -> list[str]:
        units = self.split(passages)
        targets = [Passage(text, x.facts) for text, x in zip(references, passages, strict=True)]
        return [
            " ".join(some[index] for index in order)
            for some, order in zip(units, self.orders(units, targets), strict=True)
        ]

    def orders(self, units: Sequence[Units], references: Sequence[Passage]) -> list[list[int]]:
        """The order of each text's units: the predicted one, or else that of its reference."""
        groups = [self.groups(some) for some in units]
        joined = [joined_groups(*each) for each in zip(units, groups, strict=True)]
        if self._predictor:
            orders = self._predictor(joined)
        else:
            orders = list(map(gold_order, joined, self.split(references)))
        return [
            [index for place in order for index in some[place]]
            for some, order in zip(groups, orders, strict=True)
        ]

    def groups(self, units: Units) -> list[range]:
        """The runs of units that move as one."""
        starts = [
            index
            for index, unit in enumerate(units)
            if not (index and self._mend and _REFERS_BACK.search(unit))
        ]
        return list(itertools.starmap(range, itertools.pairwise([*starts, len(units)])))


def joined_groups(units: Units, groups: Sequence[range]) -> list[str]:
    return [" ".join(units[group.start : group.stop]) for group in groups]


def gold_order(units: Sequence[str], parts: Sequence[str]) -> list[int]:
    """Orders the indexes of `units` by the most similar of a reference's `parts`.

    Similarity is the cosine of their bags of words. Units that match the same part go by where
    their own words stand in it. A unit that matches no part stays behind the unit before it.
    """
    bags, others = [*map(content_words, units)], [*map(content_words, parts)]
    # The subject that all units share says little about which is which.
    uses = collections.Counter(word for bag in bags for word in bag)
    places: list[tuple[float, float]] = []
    for bag in bags:
        likeness = [
            sum(1 / uses[word] ** 2 for word in bag if word in other) / math.sqrt(len(other) or 1)
            for other in others
        ]
        if not any(likeness):
            places.append(places[-1] if places else (0, 0))
            continue
        best = likeness.index(max(likeness))
        shared = [word for word in bag if word in others[best]]
        rarest = min(uses[word] for word in shared)
        starts = [others[best][word][0] for word in shared if uses[word] == rarest]
        places.append((best, statistics.median(starts)))
    return sorted(range(len(units)), key=places.__getitem__)


def order_example(units: Encoded, order: Sequence[int]) -> TokenArrays:
    turns = np.repeat(np.argsort(order) + 1, [len(unit) for unit in units])
    return {"tokens": np.concatenate(units, dtype=np.int32), "turns": turns.astype(np.int32)}


class OrderPredictor(Packed):
    def __init__(
        self,
        model_config: ordering.OrdererConfig,
        weights: Weights,
        tokenizer: Tokenizer,
        dtype: str,
    ) -> None:
        super().__init__(MOST_TOKENS)
        placed = self.place(dict(weights), dtype)
        self._model = ordering.graphdef(model_config, Compute(dtype)).bind(placed)
        self._tokenizer = tokenizer

    def __call__(self, texts: Sequence[Units]) -> list[list[int]]:
        orders = [list(range(len(units))) for units in texts]
        stretches = [
            (orders[number], start, some)
            for number, units in enumerate(texts)
            for start, some in _stretches([self._tokenizer.encode(unit) for unit in units])
            if len(some) > 1
        ]
        tokens = [np.concatenate(some) for _, _, some in stretches]
        counts = [np.full(len(x), np.count_nonzero(x == self._tokenizer.eos_id)) for x in tokens]
        turns = self.map(functools.partial(_turns, self._model), tokens, counts)
        for (order, start, some), read, found in zip(stretches, tokens, turns, strict=True):
            order[start : start + len(some)] = (
                start + np.argsort(found[read == self._tokenizer.eos_id])
            ).tolist()
        return orders


def _stretches(units: Encoded) -> Iterator[tuple[int, Encoded]]:
    start = length = 0
    for index, unit in enumerate(units):
        if length + len(unit) > MOST_TOKENS:
            yield start, units[start:index]
            start, length = index, 0
        length += len(unit)
    yield start, units[start:]


@jax.jit
def _turns(
    model: ordering.Orderer, segments: ordering.Ids, tokens: ordering.Ids, counts: ordering.Ids
) -> ordering.Ids:
    return model.predict(tokens, segments, counts)
