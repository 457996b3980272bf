"""The input values that the texts state, and the numbers that they invent."""

from collections.abc import Mapping, Sequence

import numpy as np

from d2t_jax.data.records import Record
from d2t_jax.matching import Matcher
from d2t_jax.metrics.metric import Measurement
from d2t_jax.metrics.protocols import Protocol

Aliases = Mapping[str, Sequence[str]]


def stated(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: Protocol,
    aliases: Aliases | None = None,
) -> Measurement:
    """Without `aliases`, the figure depends on no training set."""
    matcher = Matcher(aliases)
    matches = [matcher.match(r.facts, text) for text, r in zip(predictions, records, strict=True)]
    return percentage(
        counts=[len(match.stated) for match in matches],
        totals=[len(match.stated) + len(match.missing) for match in matches],
        signature=f"values:subjects+objects|aliases:{'yes' if aliases else 'no'}|version:1",
    )


def invented(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: Protocol,
    aliases: Aliases | None = None,
) -> Measurement:
    """The percentage of texts with a number that their input does not have."""
    matcher = Matcher(aliases)
    matches = [matcher.match(r.facts, text) for text, r in zip(predictions, records, strict=True)]
    counts = [bool(match.invented_numbers) for match in matches]
    return percentage(counts, [1] * len(counts), "numbers:digits+words|version:1")


def percentage(counts: Sequence[int], totals: Sequence[int], signature: str) -> Measurement:
    """One sum over another, so that an input weighs as much as it has values."""
    above, below = np.asarray(counts), np.asarray(totals)
    return Measurement(
        signature, lambda at: 100 * int(above.take(at).sum()) / max(int(below.take(at).sum()), 1)
    )
