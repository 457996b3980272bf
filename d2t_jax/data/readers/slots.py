"""The field's notations for facts: slots, dialogue acts, and triples in one string."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

from d2t_jax.data.readers.reading import Malformed
from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record

Slots = Sequence[tuple[str, str]]

MR_NAMES = ("mr", "meaning_representation")
ACT_NAMES = ("da", "dialog_act", "dialogue_act")
"""These name a meaning representation too, but other data may use them for something else."""
TRIPLE_NAMES = (Fact._fields, ("head", "relation", "tail"), ("subject", "property", "object"))

_EXAMPLE = "name[The Mill], food[Thai]"
_BRACKETED = r"\[(?P<value>(?:[^\[\]]|\[[^\[\]]*\])*)\]"
_SLOT = re.compile(rf"([^\[\],;]*){_BRACKETED}[\s,;]*")
_ACT = re.compile(r"[\s&@,;]*\??([\w-]+)\s*\(")
_ARGUMENT = re.compile(
    rf"""(?P<slot>[^=\[\](),;]*)
    (?: {_BRACKETED}
      | =\s*(?P<quote>['"])(?P<quoted>.*?)(?P=quote)(?=\s*[,;)])
      # A bare value may hold commas and parentheses. It ends where a slot or an act does.
      | =(?P<bare>.*?)(?=;|,[\w ]+=|\)\s*$|\)\s*[&@,;]\s*\??[\w-]+\s*\()
    )?\s*(?:[,;]|(?P<end>\)))""",
    re.VERBOSE | re.DOTALL,
)
_SPACED_BAR = re.compile(r"\s\|\s")
_HEAD_TAG = re.compile(r"<(?:head|h)>", re.IGNORECASE)
_OTHER_TAG = re.compile(r"<(rel|r|tail|t)>", re.IGNORECASE)
_TABLE, _TITLE = "[TABLECONTEXT]", "[TITLE]"


def facts_from_slots(slots: Slots) -> tuple[Fact, ...]:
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


def is_mr(text: str) -> bool:
    """Whether the text has the form of slots or of a dialogue act."""
    return is_act(text) or bool(_SLOT.match(text) and text.rstrip().endswith("]"))


def is_act(text: str) -> bool:
    return bool(_ACT.match(text)) and text.rstrip().endswith(")")


def parse_mr(mr: str) -> tuple[Fact, ...]:
    """The facts of "name[The Mill], food[Thai]", or of the act "inform(name=Mill;food=Thai)"."""
    if is_act(mr):
        return _parse_acts(mr.strip())
    slots, position = [], 0
    while position < len(mr):
        if not (slot := _SLOT.match(mr, position)):
            raise Malformed(f"{mr[position:][:60]!r} is not a slot. Write an MR as {_EXAMPLE}.")
        slots.append((slot[1].strip(), slot[2].strip()))
        position = slot.end()
    if not (facts := facts_from_slots(slots)):
        raise Malformed(f"the row has no facts. Give it an MR such as {_EXAMPLE}.")
    return facts


def _parse_acts(mr: str) -> tuple[Fact, ...]:
    facts: list[Fact] = []
    position = 0
    while act := _ACT.match(mr, position):
        slots, position, is_closed = [], act.end(), False
        while not is_closed and (found := _ARGUMENT.match(mr, position)):
            value = found["value"] or found["quoted"] or found["bare"] or ""
            slots.append((found["slot"].strip(), value.strip()))
            position, is_closed = found.end(), bool(found["end"])
        facts += _act_facts(act[1], slots)
    if position < len(mr) or not is_closed:
        raise Malformed(
            f"{(mr[position:] or mr)[:60]!r} is not part of a dialogue act. Write one as "
            f"inform({_EXAMPLE}) or inform(name=The Mill;food=Thai)."
        )
    return tuple(facts)


def _act_facts(act: str, slots: Slots) -> list[Fact]:
    """The act is the first fact. It takes in the slots without a value: "request area"."""
    act = " ".join([act, *(name for name, value in slots if name and value in ("", "?"))])
    filled = [(name, value) for name, value in slots if value not in ("", "?")]
    if not filled:
        return [Fact(act, DIALOGUE_ACT, act)]
    # A comparison has several names, and the slots after each are about it.
    names = [place for place, (name, _) in enumerate(filled) if name.lower() == "name"]
    bounds = itertools.pairwise([0, *names[1:], len(filled)])
    facts = [fact for start, end in bounds for fact in facts_from_slots(filled[start:end])]
    if not names and len(filled) > 1:  # The subject's slot says what it is: count=40.
        facts.insert(0, Fact(filled[0][1], *filled[0]))
    return [Fact(facts[0].subject, DIALOGUE_ACT, act), *facts]


def parse_triple(triple: str) -> Fact:
    """WebNLG's "Ada | birthPlace | London"."""
    # Bars between spaces go first, so that a value may hold a bar of its own.
    for parts in (_SPACED_BAR.split(triple), triple.split("|")):
        if len(parts) == 3 and all(map(str.strip, parts)):
            return Fact._make(map(str.strip, parts))
    raise Malformed(f"{triple[:80]!r} is not a triple. Write subject | predicate | object.")


def is_tagged(text: str) -> bool:
    return bool(_HEAD_TAG.match(text.lstrip()))


def parse_tagged(text: str) -> tuple[Fact, ...]:
    """Triples as "<head> Ada <rel> birth place <tail> London", or with <H>, <R> and <T>."""
    facts = []
    for triple in _HEAD_TAG.split(text)[1:]:
        parts = [part.strip() for part in _OTHER_TAG.split(triple)]
        if [tag[0].lower() for tag in parts[1::2]] != ["r", "t"] or not all(parts):
            shape = "<head> subject <rel> predicate <tail> object"
            raise Malformed(f"{triple.strip()[:80]!r} is not a triple. Write {shape}.")
        facts.append(Fact._make(parts[::2]))
    return tuple(facts)


def without_placeholders(record: Record) -> Record:
    """DART's [TABLECONTEXT] stands for the table, and its [TITLE] says what that is called."""
    if not any(part.upper() in (_TABLE, _TITLE) for fact in record.facts for part in fact):
        return record
    titles = [x for x in record.facts if (x[0].upper(), x[1].upper()) == (_TABLE, _TITLE)]
    others = [fact for fact in record.facts if fact not in titles[:1]]
    title = titles[0].object if titles else None
    # A title is dropped only where it becomes part of another fact.
    is_used = any(_TABLE in (fact.subject.upper(), fact.object.upper()) for fact in others)
    facts = [
        Fact(
            (title or value) if subject.upper() == _TABLE else subject,
            "title" if predicate.upper() == _TITLE else predicate,
            (title or subject) if value.upper() == _TABLE else value,
        )
        for subject, predicate, value in (others if is_used else record.facts)
    ]
    return dataclasses.replace(record, facts=tuple(facts), as_written=record.facts)
