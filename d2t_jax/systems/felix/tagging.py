"""Decodes FELIX's tagger: which tags each token may take, the tags, and the kept tokens' order."""

import dataclasses
import enum
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy.special import log_softmax

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Fact, Span
from d2t_jax.models.felix import DELETE, KEEP, PAD, Ids, States, Tagger
from d2t_jax.nn.positions import within_segments
from d2t_jax.systems.felix.seams import Seam
from d2t_jax.systems.felix.surface import content_words, mentions
from d2t_jax.systems.felix.token_edits import Pieces


class TokenRule(enum.IntFlag):
    KEPT = 1
    """The token is not deleted."""
    CLOSED = 2
    """Nothing is inserted after it."""
    TIED = 4
    """It is deleted if and only if the token before it is."""


# Plain numbers, since arithmetic on flags is slow.
_KEPT, _CLOSED, _TIED = int(TokenRule.KEPT), int(TokenRule.CLOSED), int(TokenRule.TIED)


@jax.jit
def tag_and_point(
    tagger: Tagger,
    keep_bias: Float[Array, " edits"],
    segments: Ids,
    tokens: Ids,
    rules: Ids,
    types: Ids | int = 0,
) -> Float[Array, "rows length edits 1+length"]:
    """Returns for each token and keep bias its tag, then its pointer scores within its segment."""
    states = tagger.bert(tokens, segments, types).states[-1]
    places = jnp.arange(segments.shape[1])
    columns = ((places - within_segments(segments))[..., None] + places) % len(places)

    def edit(keep_bias: Float[Array, ""]) -> Float[Array, "rows length 1+length"]:
        tags = _choose_tags(tagger, states, segments, rules, keep_bias)
        scores = jnp.take_along_axis(tagger.pointer(states, segments, tags), columns, axis=-1)
        return jnp.concatenate([tags[..., None], scores], axis=-1)

    return jnp.moveaxis(jax.lax.map(edit, keep_bias), 0, 2)


def _choose_tags(
    tagger: Tagger, states: States, segments: Ids, rules: Ids, keep_bias: Float[Array, ""]
) -> Ids:
    """Tags the tokens greedily under their rules. `keep_bias` is added to the logit of KEEP."""
    decoder, starts = tagger.decoder, within_segments(segments) == 0

    def step(carried: tuple[Array, Any], place: Array) -> tuple[tuple[Array, Any], Array]:
        previous, cache = carried
        previous, x = jnp.where(starts[:, place], PAD, previous), states[:, place]
        if decoder:
            x, cache = decoder.step(states, segments, previous, place, cache)
        logits = tagger.output(x).at[:, KEEP].add(keep_bias)
        allowed = _allowed(rules[:, place], previous, logits.shape[-1])
        tags = jnp.where(allowed, logits, -jnp.inf).argmax(axis=-1)
        return (tags, cache), tags

    first = jnp.full_like(segments[:, 0], PAD), decoder and decoder.empty_cache(*segments.shape)
    return jax.lax.scan(step, first, jnp.arange(segments.shape[1]))[1].T


def _allowed(
    rules: Int[Array, " rows"], previous: Int[Array, " rows"], count: int
) -> Bool[Array, "rows tags"]:
    tags = jnp.arange(count)
    kept, closed, tied = ((rules[:, None] & int(rule)) > 0 for rule in TokenRule)
    gone = tied & (previous[:, None] == DELETE)
    deleting = (tags == DELETE) & (gone | ~(kept | tied))
    return deleting | (~gone & ((tags == KEEP) | ((tags > KEEP) & ~closed)))


@dataclasses.dataclass(frozen=True)
class EditInput:
    """A text to edit, and the facts that it must go on stating."""

    text: str
    facts: Sequence[Fact] = ()
    sentence_start: int | None = None
    """Where the new sentence begins. If it is given, edits stay at the seam before it."""

    @functools.cached_property
    def mentions(self) -> dict[str, list[Span]]:
        return mentions(self.facts, self.text)

    @functools.cached_property
    def seam(self) -> Seam | None:
        if self.sentence_start is None:
            return None
        return Seam.of(self.text, self.sentence_start, self.facts, self.mentions)

    def allows(self, edited: str) -> bool:
        return self.seam is None or edited in self.seam.texts


def end_rules(length: int) -> list[int]:
    """The rules of an unguarded text, which only keep its [CLS] and [SEP]."""
    return [_KEPT, *[0] * (length - 2), _KEPT | _CLOSED]


def rules_for(source: Pieces, request: EditInput, settings: EditSettings) -> list[int]:
    """Gives each token its `TokenRule` flags, which enforce the guards in `settings`."""
    facts = request.facts
    ends = zip(end_rules(len(source)), source.continues, strict=True)
    rules = [rule or _TIED * (settings.mend and continues) for rule, continues in ends]
    stated = request.mentions if facts and settings.force_keep != "off" else {}
    for name, spans in stated.items():
        # A repeated subject may go, as that is what fusing does. Each fact keeps its object.
        needed = max(1, sum(fact.object == name for fact in facts))
        for number, span in enumerate(spans):
            for rank, place in enumerate(source.within(span)):
                if settings.force_keep == "tags":
                    rules[place] |= _KEPT | _CLOSED
                else:
                    rules[place] |= _KEPT * (number < needed) | _TIED * (rank > 0)
    if request.seam:
        _confine(rules, source, request.seam)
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
    for place in seam.joint_tokens(source):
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


def best_path(scores: Float[np.ndarray, "stops stops"], beam_size: int) -> list[int]:
    """Finds a path from the first stop to the last that visits each stop once.

    `scores[a, b]` is the logit of going from a to b.
    """
    last = len(scores) - 1
    if last < 3:
        return list(range(last + 1))
    # No path stays in place or returns to the start.
    barred = np.eye(last, last + 1, dtype=bool) | (np.arange(last + 1) == 0)
    steps = log_softmax(np.where(barred, -np.inf, scores[:last]), axis=1)
    return _greedy(steps) or _beam(steps, beam_size)


def _greedy(steps: Float[np.ndarray, "stops-1 stops"]) -> list[int] | None:
    """If each stop's best step makes a whole path, no other is better."""
    following, path = steps.argmax(axis=1).tolist(), [0]
    while path[-1] != len(steps) and len(path) <= len(steps):
        path.append(following[path[-1]])
    return path if path[-1] == len(steps) == len(path) - 1 else None


def _beam(steps: Float[np.ndarray, "stops-1 stops"], beam_size: int) -> list[int]:
    last = len(steps)
    paths, totals = np.zeros((1, 1), int), np.zeros(1)
    for _ in range(last - 1):
        extended = totals[:, None] + steps[paths[:, -1], :last]
        open_ = np.ones(extended.shape, bool)
        np.put_along_axis(open_, paths, False, axis=1)
        beams, stops = np.nonzero(open_)
        best = np.argsort(-extended[beams, stops], kind="stable")[:beam_size]
        beams, stops = beams[best], stops[best]
        paths, totals = np.column_stack([paths[beams], stops]), extended[beams, stops]
    return [*paths[np.argmax(totals + steps[paths[:, -1], last])].tolist(), last]
