"""Attribute-value data as facts: slots, and the E2E challenge's strings of them."""

import re
from collections.abc import Sequence

from d2t_jax.data.readers.lines import Malformed
from d2t_jax.data.records import Fact


def facts_from_slots(slots: Sequence[tuple[str, str]]) -> tuple[Fact, ...]:
    """Facts about the value of `name`, or else of the first slot. A blank value states nothing."""
    filled = [(name, value) for name, value in slots if value.strip()]
    if not filled:
        return ()
    names = [name.strip().lower() for name, _ in filled]
    if "name" not in names and any(name.strip().lower() == "name" for name, _ in slots):
        raise Malformed("the slot 'name' is empty. Fill it in, or remove it to use the first slot.")
    if "" in names:
        raise Malformed(f"the value {filled[names.index('')][1]!r} has no slot name. Give it one.")
    subject_slot = filled.pop(names.index("name") if "name" in names else 0)
    return tuple([Fact(subject_slot[1], name, value) for name, value in filled or [subject_slot]])


_SLOT = re.compile(r"([^\[\],;]*)\[((?:[^\[\]]|\[[^\[\]]*\])*)\][\s,;]*")
_EXAMPLE = "name[The Mill], food[Thai]"


def parse_mr(mr: str) -> tuple[Fact, ...]:
    """The facts of a meaning representation such as "name[The Mill], food[Thai]"."""
    slots, position = [], 0
    while position < len(mr):
        if not (slot := _SLOT.match(mr, position)):
            raise Malformed(f"{mr[position:][:60]!r} is not a slot. Write an MR as {_EXAMPLE}.")
        slots.append((slot[1].strip(), slot[2].strip()))
        position = slot.end()
    if not (facts := facts_from_slots(slots)):
        raise Malformed(f"the row has no facts. Give it an MR such as {_EXAMPLE}.")
    return facts
