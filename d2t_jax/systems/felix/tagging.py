"""Decodes FELIX's tagger: which tags each token may take, the tags, and the kept tokens' order."""

import dataclasses
import enum
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.special import log_softmax

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Fact, Span
from d2t_jax.models import felix
from d2t_jax.models.felix import DELETE, KEEP, PAD, Ids, Marked, States, Tagger, put, take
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


class Tagging(NamedTuple):
    """The tags that one keep bias gives, for a text or for packed rows."""

    tags: Int[Any, "*rows length"]
    logits: Float[Any, "*rows length tags"]
    """Given the tags before, and without the bias. A tag that the rules forbid has -inf."""

    @classmethod
    def blank(cls, shape: tuple[int, ...], tags: int, xp: Any = np) -> "Tagging":
        """No token has a tag yet, and the guess for each is KEEP."""
        guess = np.where(np.arange(tags) == KEEP, np.inf, -np.inf).astype(np.float32)
        return cls(xp.full(shape, PAD, np.int32), xp.broadcast_to(guess, (*shape, tags)))

    def likeliest(self, keep_bias: Any) -> Int[Any, "*rows length"]:
        return (self.logits + keep_bias * (np.arange(self.logits.shape[-1]) == KEEP)).argmax(-1)


@jax.jit
def encode(tagger: Tagger, segments: Ids, tokens: Ids, types: Ids | int = 0) -> States:
    return tagger.bert(tokens, segments, types).states[-1]


@jax.jit
def retag(
    tagger: Tagger,
    segments: Ids,
    states: States,
    rules: Ids,
    keep_bias: Float[Array, "rows length 1"],
    *earlier: Array,
) -> tuple[Tagging, Float[Array, "rows length length"]]:
    """Returns the tags, and each token's pointer scores within its segment.

    `earlier` has the fields of the `Tagging` under another keep bias, or of a blank one.
    """
    tagging = _choose_tags(tagger, segments, states, rules, keep_bias, Tagging(*earlier))
    places = jnp.arange(segments.shape[1])
    columns = ((places - within_segments(segments))[..., None] + places) % len(places)
    return tagging, jnp.take_along_axis(tagger.pointer(states, segments, tagging.tags), columns, -1)


@jax.jit
def tag_and_point(
    tagger: Tagger, keep_bias: float, segments: Ids, tokens: Ids, rules: Ids, types: Ids | int = 0
) -> tuple[Ids, Float[Array, "rows length length"]]:
    """As `retag`, from the tokens alone."""
    states = encode(tagger, segments, tokens, types)
    blank = Tagging.blank(tokens.shape, len(tagger.pointer.tags[...]), jnp)
    tagging, pointers = retag(tagger, segments, states, rules, keep_bias, *blank)
    return tagging.tags, pointers


def _choose_tags(
    tagger: Tagger, segments: Ids, states: States, rules: Ids, keep_bias: Array, earlier: Tagging
) -> Tagging:
    """Tags the tokens greedily under their rules. `keep_bias` is added to the logit of KEEP.

    This is a Jacobi iteration. Each token has a guess, and is scored again only if it has a choice
    and a tag before it has changed. The tags are those of decoding one token at a time.
    """
    places, ranks = jnp.arange(segments.shape[1]), within_segments(segments)
    kept, closed, tied = ((rules & int(rule)) > 0 for rule in TokenRule)
    tied &= ranks > 0
    leaders = jax.lax.cummax(jnp.where(tied, 0, places), axis=1)
    kinds = np.arange(earlier.logits.shape[-1])
    allowed = (kinds == KEEP) | (kinds == DELETE) & ~(kept | tied)[..., None]
    allowed |= (kinds > KEEP) & ~closed[..., None]
    has_choice = (segments > 0) & (allowed.sum(axis=-1) > 1)

    def chosen(logits: Array) -> Tagging:
        tags = Tagging(earlier.tags, logits).likeliest(keep_bias)
        return Tagging(jnp.where(take(tags, leaders) == DELETE, DELETE, tags), logits)

    if not tagger.decoder:
        return chosen(jnp.where(allowed, tagger.output(states), -jnp.inf))
    read = tagger.decoder.at_places(states, segments)

    def count_before(marked: Marked) -> Ids:
        counts = marked.cumsum(axis=1) - marked
        return counts - take(counts, places - ranks)

    def updated(tags: Ids, logits: Array, stale: Marked) -> tuple[Tagging, Marked]:
        new = chosen(logits)
        return new, has_choice & (stale | (count_before(new.tags != tags) > 0))

    def step(carried: tuple[Tagging, Marked]) -> tuple[Tagging, Marked]:
        (tags, logits), stale = carried
        # The texts of a row share the step, each from its first stale token on.
        turns = jnp.where(stale, count_before(stale), len(places))
        some = turns.argsort()[:, : felix.PLACES_AT_ONCE]
        previous = jnp.where(ranks > 0, jnp.roll(tags, 1, axis=1), PAD)
        scored = put(logits, some, tagger.output(read(previous, some)))
        logits = jnp.where(stale[..., None] & allowed, scored, logits)
        return updated(tags, logits, put(stale, some, False))

    first = updated(*earlier, stale=earlier.tags == PAD)
    return jax.lax.while_loop(lambda carried: carried[1].any(), step, first)[0]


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
