"""Cuts a record into groups of facts that a model can say at once."""

import dataclasses
import itertools

from d2t_jax.data.records import Record
from d2t_jax.inputs.templates import by_subject


def groups(record: Record, most_facts: int) -> list[Record]:
    """As few as will do, of nearly equal sizes, with each subject's facts in a row."""
    facts = by_subject(record.facts)
    count = -(-len(facts) // most_facts)
    cuts = [-(-index * len(facts) // count) for index in range(count + 1)]
    bare = dataclasses.replace(record, text_so_far="")
    return [dataclasses.replace(bare, facts=facts[a:b]) for a, b in itertools.pairwise(cuts)]
