"""The order in which a text says what some sentences say, by the cosine of their bags of words."""

import collections
import math
import statistics
from collections.abc import Sequence

from d2t_jax.systems.felix.words import content_words


def gold_order(units: Sequence[str], parts: Sequence[str]) -> list[int]:
    """The indexes of `units`, in the order of the clauses or sentences `parts` that are likest.

    Units that meet in one part go by where their own words stand in it. One that meets no part
    stays behind the unit before it.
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
