"""Tells FELIX's networks which tokens name the same value, through BERT's token types.

A few layers cannot learn to compare names, and would give facts to the wrong subject. A type's
lowest bit is a flag of each network's own, and its other bits are the value's number.
"""

from collections.abc import Mapping, Sequence

from d2t_jax.data.records import Span
from d2t_jax.language.sentences import sentence_starts
from d2t_jax.systems.felix.token_edits import Pieces

_MOST_ENTITIES = 11
TYPES = 2 * (_MOST_ENTITIES + 1)


def entity_numbers(source: Pieces, mentions: Mapping[str, Sequence[Span]]) -> list[int]:
    """Numbers each token by the value that it names, from the text's end. 0 is no value."""
    numbers = [0] * len(source)
    from_the_end = sorted(filter(None, mentions.values()), key=max, reverse=True)
    for number, spans in enumerate(from_the_end[:_MOST_ENTITIES], 1):
        for place in (place for span in spans for place in source.within(span)):
            numbers[place] = numbers[place] or number
    return numbers


def tagger_types(source: Pieces, entities: Sequence[int]) -> list[int]:
    """Each token's type for the tagger: twice its entity's number, plus 1 in the last sentence."""
    last = max(sentence_starts(source.text), default=0)
    starts = (start for start, _ in source.spans)
    return [2 * number + (start >= last) for number, start in zip(entities, starts, strict=True)]
