"""Beam search and sampling, one token at a time. Greedy search is a beam of one.

Each row of the state is a search of its own, at its own position, so a finished row can take a
new input while the others go on. An exact search finishes and stops as transformers' does.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.models.registry import Lineage

IMPOSSIBLE = -1e9
NO_TOKEN = -1
"""Fills arrays of tokens, since every id from 0 up may be a real token in some vocabulary."""
_TOP_K_BLOCK = 128
_MARGIN = 0.05
"""A search stops early when its running texts score this much below the finished ones."""

StepFunction = Callable[
    [Any, Int[Array, "rows beams"], Int[Array, " rows"], Lineage],
    tuple[Float[Array, "rows beams vocab"], Any],
]
"""(cache, each beam's last token, positions, lineage) -> (logits, cache)."""


class LogitColumns(Protocol):
    """Says which token each column of the logits stands for."""

    def tokens(self, columns: Int[Array, "rows beams picks"]) -> Int[Array, "rows beams picks"]: ...


class Hypotheses(NamedTuple):
    """Best first, filled up with `NO_TOKEN`."""

    tokens: Int[Array, "rows beams length"]
    scores: Float[Array, "rows beams"]


class Search(NamedTuple):
    running: Hypotheses
    past: Bool[Array, "rows beams entries"]
    """The entries of the cache that hold each running text. Any other entry is free."""
    entry_positions: Int[Array, "rows entries"]
    finished: Hypotheses
    positions: Int[Array, " rows"]
    limits: Int[Array, " rows"]
    draws: Int[Array, " rows"]
    """Each row's number among the random streams, which sets its samples apart from others."""
    done: Bool[Array, " rows"]
    overflowed: Bool[Array, " rows"]
    """Stopped for want of room in the arrays, short of its limit: search again with more."""


Extend = Callable[[Search, Float[Array, "rows beams vocab"]], Search]


def start(
    limits: Int[Array, " rows"], draws: Int[Array, " rows"], beams: int, length: int, entries: int
) -> Search:
    """New searches. A row with a limit of 0 is idle. `beams * length` entries always suffice."""
    tokens = jnp.full((limits.shape[0], beams, length), NO_TOKEN, jnp.int32)
    nothing = Hypotheses(tokens, jnp.full(tokens.shape[:2], IMPOSSIBLE, jnp.float32))
    running = Hypotheses(tokens, nothing.scores.at[:, 0].set(0))
    zeros = jnp.zeros_like(limits)
    past = jnp.zeros((limits.shape[0], beams, entries), bool)
    in_entries = jnp.zeros((limits.shape[0], entries), jnp.int32)
    return Search(running, past, in_entries, nothing, zeros, limits, draws, limits == 0, zeros > 0)


def run(
    step: StepFunction,
    cache: Any,
    search: Search,
    extend: Extend,
    until_done: int | Array | None,
    steps: int = 1,
) -> tuple[Any, Search]:
    """Advances all rows `steps` tokens at a time until `until_done` are done, or else just once.

    A GPU runs a loop of a fixed length by itself, but waits for its host to test a condition.
    """

    def advance(state: tuple[Any, Search]) -> tuple[Any, Search]:
        cache, search = state
        _, beams, length = search.running.tokens.shape
        is_last = jnp.arange(length) == search.positions[:, None, None] - 1
        last, lineage = jnp.sum(jnp.where(is_last, search.running.tokens, 0), -1), _lineage(search)
        logits, cache = step(cache, last, search.positions, lineage)
        seated = search._replace(past=lineage.visible, entry_positions=lineage.positions)
        advanced = extend(seated, logits)
        crowded = ~advanced.done & (_is_free(advanced).sum(axis=-1) < beams)
        advanced = advanced._replace(
            done=advanced.done | crowded, overflowed=advanced.overflowed | crowded
        )
        keep = jax.vmap(jnp.where)
        return cache, jax.tree.map(lambda old, new: keep(search.done, old, new), search, advanced)

    def stride(state: tuple[Any, Search]) -> tuple[Any, Search]:
        return jax.lax.fori_loop(0, steps, lambda _, state: advance(state), state)

    if until_done is None:
        return stride((cache, search))
    return jax.lax.while_loop(
        lambda state: state[1].done.sum() < until_done,
        advance if steps == 1 else stride,
        (cache, search),
    )


def _is_free(search: Search) -> Bool[Array, "rows entries"]:
    return ~search.past.any(axis=1)


def _lineage(search: Search) -> Lineage:
    """Gives each beam the next free entry. Most beams die young, so entries soon come free."""
    is_free, beams = _is_free(search), search.past.shape[1]
    turn = jnp.where(is_free, jnp.cumsum(is_free, axis=-1) - 1, beams)
    is_new = turn[:, None] == jnp.arange(beams)[:, None]
    positions = jnp.where(turn < beams, search.positions[:, None], search.entry_positions)
    return Lineage(is_new.argmax(axis=-1), search.past | is_new, positions)


def extend(
    settings: DecodeSettings,
    eos: int,
    search: Search,
    logits: Float[Array, "rows beams vocab"],
    vocabulary: LogitColumns | None = None,
) -> Search:
    rows, beams, length = search.running.tokens.shape
    # Twice the beams, so that enough go on however many end here.
    chosen, tokens = (
        _sample(search, logits, settings) if settings.samples else top_k(logits, 2 * beams)
    )
    tokens = vocabulary.tokens(tokens) if vocabulary else tokens
    totals = search.running.scores[..., None] + chosen - jax.nn.logsumexp(logits, -1, keepdims=True)
    totals, picks = jax.lax.top_k(
        totals.reshape(rows, -1), min(2 * beams, beams * tokens.shape[-1])
    )
    parents = picks // tokens.shape[-1]
    tokens = take(tokens.reshape(rows, -1), picks)
    here = jnp.arange(length) == search.positions[:, None, None]
    texts = jnp.where(here, tokens[..., None], take(search.running.tokens, parents))

    lengths = search.positions + 1
    ends = (tokens == eos) | (lengths >= search.limits)[:, None]
    scores, kept = jax.lax.top_k(jnp.where(ends, IMPOSSIBLE, totals), beams)

    penalty = lengths[:, None].astype(jnp.float32) ** settings.length_penalty
    finishes = ends & (jnp.arange(ends.shape[1]) < beams) & (totals > IMPOSSIBLE)
    pool = jax.tree.map(
        lambda *parts: jnp.concatenate(parts, axis=1),
        search.finished,
        Hypotheses(texts, jnp.where(finishes, totals / penalty, IMPOSSIBLE)),
    )
    finished_scores, best = jax.lax.top_k(pool.scores, beams)

    # Dropping single beams that lag gained no speed on a CPU, since their rows cost the same.
    alive = scores[:, 0] > IMPOSSIBLE
    to_beat = finished_scores[:, -1]
    if settings.takes_shortcuts:  # The texts past `n_best` are only spares for the guard.
        to_beat = jnp.maximum(
            to_beat, finished_scores[:, min(settings.n_best, beams) - 1] - _MARGIN
        )
    promising = alive & (scores[:, 0] / penalty[:, 0] > to_beat)
    overflowed = promising & (lengths == length)
    return search._replace(
        running=Hypotheses(take(texts, kept), scores),
        past=take(search.past, take(parents, kept)),
        finished=Hypotheses(take(pool.tokens, best), finished_scores),
        positions=jnp.minimum(lengths, length - 1),
        done=~promising | overflowed,
        overflowed=overflowed,
    )


def top_k(
    logits: Float[Array, "*batch vocab"], k: int
) -> tuple[Float[Array, "*batch k"], Int[Array, "*batch k"]]:
    """`lax.top_k`, but faster: the best k lie in the k blocks with the highest maxima."""
    *batch, vocabulary = logits.shape
    if vocabulary % _TOP_K_BLOCK or vocabulary <= k * _TOP_K_BLOCK:
        return jax.lax.top_k(logits, min(k, vocabulary))
    blocks = logits.reshape(*batch, -1, _TOP_K_BLOCK)
    _, best = jax.lax.top_k(blocks.max(axis=-1), k)
    shortlist = jnp.take_along_axis(blocks, best[..., None], axis=-2)
    values, places = jax.lax.top_k(shortlist.reshape(*batch, -1), k)
    block = jnp.take_along_axis(best, places // _TOP_K_BLOCK, axis=-1)
    return values, block * _TOP_K_BLOCK + places % _TOP_K_BLOCK


def nucleus(shares: Float[Array, "*batch vocab"], top_p: float) -> Bool[Array, "*batch vocab"]:
    """Marks the likeliest tokens that together have `top_p`, and their ties, without a sort.

    Floats from 0 to 1 are ordered as their 30 bits are. So the largest share that has `top_p` at
    or above it can be found exactly, two bits in each pass over the vocabulary.
    """
    bits = jax.lax.bitcast_convert_type(shares.astype(jnp.float32), jnp.int32)

    def refine(index: Array, least: Int[Array, "*batch 1"]) -> Int[Array, "*batch 1"]:
        unit = 1 << (28 - 2 * index)
        masses = [
            jnp.sum(shares, axis=-1, keepdims=True, where=bits >= least + digit * unit)
            for digit in (1, 2, 3)
        ]
        return least + unit * sum(mass >= top_p for mass in masses)

    return bits >= jax.lax.fori_loop(0, 15, refine, jnp.zeros_like(bits[..., :1]))


def _sample(
    search: Search, logits: Float[Array, "rows 1 vocab"], settings: DecodeSettings
) -> tuple[Float[Array, "rows 1 1"], Int[Array, "rows 1 1"]]:
    tempered = logits / settings.temperature
    if settings.top_k or settings.top_p < 1:
        allowed = top_k(tempered, settings.top_k)[0] if settings.top_k else tempered
        needed = nucleus(jax.nn.softmax(allowed), settings.top_p) if settings.top_p < 1 else None
        least = jnp.min(allowed, axis=-1, keepdims=True, where=needed, initial=jnp.inf)
        tempered = jnp.where(tempered >= least, tempered, -jnp.inf)

    def draw(logits: Array, draw: Array, position: Array) -> Array:
        key = jax.random.fold_in(jax.random.key(settings.seed), draw)
        return jax.random.categorical(jax.random.fold_in(key, position), logits)

    tokens = jax.vmap(draw)(tempered, search.draws, search.positions)[..., None]
    return jnp.take_along_axis(logits, tokens, axis=-1), tokens


def take(x: Array, indices: Int[Array, "rows picks"]) -> Array:
    return jax.vmap(lambda row, picks: row[picks])(x, indices)
