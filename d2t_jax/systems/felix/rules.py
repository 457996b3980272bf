"""What the tagger may do to each token: force-keep, and whole words."""

from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact
from d2t_jax.decoding.tags import Rule
from d2t_jax.systems.felix.mentions import mentions
from d2t_jax.systems.felix.pieces import Pieces
from d2t_jax.systems.felix.seams import Seam
from d2t_jax.systems.felix.settings import EditSettings
from d2t_jax.systems.felix.words import content_words

# Plain numbers, since arithmetic on flags is slow.
_KEPT, _CLOSED, _TIED = int(Rule.KEPT), int(Rule.CLOSED), int(Rule.TIED)


class Request(NamedTuple):
    text: str
    facts: Sequence[Fact] = ()
    seam: Seam | None = None
    """If it is given, edits stay there."""


def end_rules(length: int) -> list[int]:
    """Only those that keep [CLS] and [SEP] at the ends."""
    return [_KEPT, *[0] * (length - 2), _KEPT | _CLOSED]


def rules_for(source: Pieces, request: Request, settings: EditSettings) -> list[int]:
    _, facts, seam = request
    ends = zip(end_rules(len(source)), source.continues, strict=True)
    rules = [rule or _TIED * (settings.mend and continues) for rule, continues in ends]
    stated = mentions(facts, source.text) if facts and settings.force_keep != "off" else {}
    for name, spans in stated.items():
        # A repeated subject may go, as that is what fusing does. Each fact keeps its object.
        needed = max(1, sum(fact.object == name for fact in facts))
        for number, span in enumerate(spans):
            for rank, place in enumerate(source.within(span)):
                if settings.force_keep == "tags":
                    rules[place] |= _KEPT | _CLOSED
                else:
                    rules[place] |= _KEPT * (number < needed) | _TIED * (rank > 0)
    if seam:
        _confine(rules, source, seam)
    elif settings.keep_words:
        for span in content_words(source.text).values():
            for place in source.within(span):
                rules[place] |= _KEPT
    for place in range(len(rules) - 1, 0, -1):
        if rules[place] & _TIED:
            rules[place - 1] |= _CLOSED | rules[place] & _KEPT
    return rules


def _confine(rules: list[int], source: Pieces, seam: Seam) -> None:
    added = [_KEPT | _CLOSED] * len(rules)
    for place in source.within((0, seam.joint))[-1:]:
        added[place] = _KEPT
    for span in seam.optional:
        for rank, place in enumerate(source.within(span)):
            added[place] = _CLOSED | _TIED * (rank > 0)
    rules[:] = [old | new for old, new in zip(rules, added, strict=True)]


def kept_runs(tags_kept: Sequence[bool], rules: Sequence[int]) -> list[list[int]]:
    """The places of the kept tokens, in the runs that the pointer must not break."""
    runs: list[list[int]] = []
    for place, (kept, rule) in enumerate(zip(tags_kept, rules, strict=True)):
        if kept and rule & _TIED:
            runs[-1].append(place)
        elif kept:
            runs.append([place])
    return runs
