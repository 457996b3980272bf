"""Tells FELIX's networks which tokens name the same value, through BERT's token types.

A few layers cannot learn to compare names, and would give facts to the wrong subject. A type's
lowest bit is a flag of each network's own, and its other bits are the value's number.
"""

from collections.abc import Sequence

from d2t_jax.data.records import Fact
from d2t_jax.language.sentences import sentence_starts
from d2t_jax.systems.felix.surface import mentions
from d2t_jax.systems.felix.token_edits import Pieces

_MOST_ENTITIES = 11
TYPES = 2 * (_MOST_ENTITIES + 1)


def marks(source: Pieces, facts: Sequence[Fact], is_on: bool = True) -> tuple[list[int], list[int]]:
    """Numbers each token by the value that it names, from the text's end. 0 is no value.

    Also returns the tagger's types: twice that number, plus 1 in the last sentence.
    """
    numbers = [0] * len(source)
    if not is_on:
        return numbers, numbers
    stated = filter(None, mentions(facts, source.text).values())
    for number, spans in enumerate(sorted(stated, key=max, reverse=True)[:_MOST_ENTITIES], 1):
        for place in (place for span in spans for place in source.within(span)):
            numbers[place] = numbers[place] or number
    last = max(sentence_starts(source.text), default=0)
    in_last = (start >= last for start, _ in source.spans)
    return numbers, [2 * number + flag for number, flag in zip(numbers, in_last, strict=True)]
