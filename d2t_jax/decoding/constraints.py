"""Beam search for a text that holds some phrases and lacks others.

A goal is met by any of its phrases, and only a text that meets all goals may end. The beams trade
likelihood for progress at different rates: the first is the model's own choice, and the last takes
almost any chance to reach a goal. So a value goes where the model finds it likeliest.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.decoding.search import (
    IMPOSSIBLE,
    NO_TOKEN,
    Hypotheses,
    LogitColumns,
    Search,
    take,
    top_k,
)
from d2t_jax.inputs.tokenizer import SpecialIds

MOST_GOALS, MOST_PHRASES, LONGEST_PHRASE = 8, 48, 63
_HIGHEST_RATE = 16.0
"""The log-probability that the last beam pays for a goal."""
_MARGIN = 3.0
"""A search ends when its running texts are this much less likely than the best finished one."""


class Goal(NamedTuple):
    phrases: Sequence[Sequence[int]]
    times: int = 1
    """How often the text must have one of them."""
    not_within: Sequence[Sequence[int]] = ()
    """Longer phrases, inside which they do not count."""


class Constraints(NamedTuple):
    phrases: Int[Any, "*rows phrases length"]
    effects: Int[Any, "*rows phrases goals"]
    """What each phrase adds to each goal's count."""
    forbidden: Bool[Any, "*rows phrases"]
    needed: Int[Any, "*rows goals"]
    floor: Float[Any, "*rows"]
    """A text is given up when its log-probability falls below this."""

    @classmethod
    def none(cls, *rows: int) -> "Constraints":
        return cls(
            np.full((*rows, MOST_PHRASES, LONGEST_PHRASE + 1), NO_TOKEN, np.int32),
            np.zeros((*rows, MOST_PHRASES, MOST_GOALS), np.int32),
            np.zeros((*rows, MOST_PHRASES), bool),
            np.zeros((*rows, MOST_GOALS), np.int32),
            np.zeros(rows, np.float32),
        )

    @classmethod
    def of(
        cls, goals: Sequence[Goal], forbidden: Sequence[Sequence[int]], floor: float
    ) -> "Constraints | None":
        """Returns None if the phrases do not fit the arrays."""
        ways = [_shortest(goal.phrases) for goal in goals]
        others = [*(longer for goal in goals for longer in goal.not_within), *forbidden]
        phrases = list(dict.fromkeys(map(tuple, [*(x for some in ways for x in some), *others])))
        fit = len(goals) <= MOST_GOALS and len(phrases) <= MOST_PHRASES and all(ways)
        if not fit or any(len(phrase) > LONGEST_PHRASE for phrase in phrases):
            return None
        made = cls.none()._replace(floor=np.float32(floor))
        made.needed[: len(goals)] = [goal.times for goal in goals]
        for row, phrase in enumerate(phrases):
            made.phrases[row, : len(phrase)] = phrase
            made.forbidden[row] = phrase in map(tuple, forbidden)
            for column, (goal, own) in enumerate(zip(goals, ways, strict=True)):
                if phrase in own:
                    made.effects[row, column] = 1
                elif phrase in map(tuple, goal.not_within):
                    made.effects[row, column] = -sum(holds(phrase, way) for way in own)
        return made


class Guide(NamedTuple):
    """The constraints of each search, and how far each of its beams has come."""

    constraints: Constraints
    matched: Int[Array, "*rows beams phrases"]
    """The tokens of each phrase that the text ends with."""
    counts: Int[Array, "*rows beams goals"]

    @classmethod
    def start(cls, constraints: Constraints, beams: int) -> "Guide":
        rows, phrases, goals = constraints.effects.shape
        matched, counts = (jnp.zeros((rows, beams, n), jnp.int32) for n in (phrases, goals))
        return cls(constraints, matched, counts)


def holds(tokens: Sequence[int], part: Sequence[int]) -> bool:
    return any(tuple(tokens[at : at + len(part)]) == tuple(part) for at in range(len(tokens)))


def _shortest(phrases: Sequence[Sequence[int]]) -> list[tuple[int, ...]]:
    """A phrase that holds another would count twice."""
    distinct = list(dict.fromkeys(map(tuple, filter(None, phrases))))
    return [x for x in distinct if not any(y != x and holds(x, y) for y in distinct)]


def extend(
    within_word: Bool[np.ndarray, " pieces"],
    ids: SpecialIds,
    search: Search,
    logits: Float[Array, "rows beams vocab"],
    vocabulary: LogitColumns | None = None,
) -> Search:
    """One step. A finished text's score is its log-probability, since all state the same."""
    _, beams, length = search.running.tokens.shape
    guide: Guide = search.guide
    likeliest = top_k(logits, beams)[1]
    likeliest = vocabulary.tokens(likeliest) if vocabulary else likeliest
    tokens = jax.vmap(functools.partial(_candidates, ids))(guide, likeliest)
    columns = vocabulary.columns(tokens) if vocabulary else tokens
    tokens = jnp.where(columns == NO_TOKEN, NO_TOKEN, tokens)
    totals = jnp.take_along_axis(logits, columns, -1) - jax.nn.logsumexp(logits, -1, keepdims=True)
    totals += search.running.scores[..., None]
    joins = jnp.asarray(within_word).at[tokens].get(mode="fill", fill_value=False)
    after, progress, allowed = jax.vmap(_follow)(guide, tokens, joins)
    allowed &= totals > guide.constraints.floor[:, None, None]
    is_met = (after.counts >= guide.constraints.needed[:, None, None]).all(-1)

    here = jnp.arange(length) == search.positions[:, None, None]
    # An end that the model does not propose itself would break a sentence off.
    may_end = (allowed & is_met)[..., 0] & (likeliest == ids.eos).any(-1)
    ending = jnp.where(may_end, totals[..., 0], IMPOSSIBLE)
    pool = jax.tree.map(
        lambda *parts: jnp.concatenate(parts, axis=1),
        search.finished,
        Hypotheses(jnp.where(here, ids.eos, search.running.tokens), ending),
    )
    finished_scores, best = jax.lax.top_k(pool.scores, beams)

    def flat(x: Array) -> Array:
        return x.reshape(x.shape[0], -1, *x.shape[3:])

    going_on = flat(jnp.where(allowed & (tokens != ids.eos), totals, IMPOSSIBLE))
    scores, picks = jax.vmap(_allocate, (0, 0, None))(going_on, flat(progress), beams)
    parents = picks // tokens.shape[-1]
    texts = jnp.where(
        here, take(flat(tokens), picks)[..., None], take(search.running.tokens, parents)
    )
    lengths = search.positions + 1
    to_beat = jnp.maximum(finished_scores[:, 0] - _MARGIN, finished_scores[:, -1])
    promising = (scores.max(-1) > to_beat) & (lengths < search.limits)
    overflowed = promising & (lengths == length)
    return search._replace(
        running=Hypotheses(texts, scores),
        past=take(search.past, parents),
        finished=Hypotheses(take(pool.tokens, best), finished_scores),
        positions=jnp.minimum(lengths, length - 1),
        done=~promising | overflowed,
        overflowed=overflowed,
        guide=guide._replace(
            matched=take(flat(after.matched), picks), counts=take(flat(after.counts), picks)
        ),
    )


def _expected(guide: Guide) -> Int[Array, "beams phrases"]:
    """The token that goes on with each phrase, or `NO_TOKEN` after its last."""
    return guide.constraints.phrases[jnp.arange(guide.matched.shape[-1]), guide.matched]


def _candidates(
    ids: SpecialIds, guide: Guide, likeliest: Int[Array, "beams k"]
) -> Int[Array, "beams candidates"]:
    """The end token comes first. Padding and repeated tokens become `NO_TOKEN`."""
    likeliest = jnp.where(likeliest == ids.pad, NO_TOKEN, likeliest)
    end = jnp.full_like(likeliest[:, :1], ids.eos)
    tokens = jnp.concatenate([end, likeliest, _expected(guide)], axis=1)
    repeated = jnp.tril(tokens[:, :, None] == tokens[:, None], -1).any(-1)
    return jnp.where(repeated, NO_TOKEN, tokens)


def _follow(
    guide: Guide, tokens: Int[Array, "beams candidates"], joins: Bool[Array, "beams candidates"]
) -> tuple[Guide, Float[Array, "beams candidates"], Bool[Array, "beams candidates"]]:
    """After each candidate: the state, the goals met with fractions, and whether it is allowed."""
    rules, before, token = guide.constraints, guide.matched[:, None], tokens[..., None]
    lengths = jnp.sum(rules.phrases != NO_TOKEN, axis=-1)
    # A phrase counts once its last word has ended: "India" is not in "Indian".
    complete = (before == lengths) & (lengths > 0) & ~joins[..., None]
    matched = jnp.where(
        token == _expected(guide)[:, None], before + 1, token == rules.phrases[:, 0]
    )
    matched = jnp.where(token == NO_TOKEN, 0, matched)
    counts = guide.counts[:, None] + complete.astype(jnp.int32) @ rules.effects
    begun = ((matched / (lengths + 0.5))[..., None] * (rules.effects > 0)).max(-2)
    progress = jnp.minimum(counts + begun, rules.needed).sum(-1)
    allowed = (tokens != NO_TOKEN) & ~(complete & rules.forbidden).any(-1)
    return Guide(rules, matched, counts), progress, allowed


def _allocate(
    totals: Float[Array, " candidates"], progress: Float[Array, " candidates"], beams: int
) -> tuple[Float[Array, " beams"], Int[Array, " beams"]]:
    """Each beam takes the best candidate that is left, at its own rate."""
    scores, picks = [], []
    for rate in np.linspace(1, 0, beams) ** 2 * _HIGHEST_RATE:
        picks.append(pick := jnp.argmax(totals + rate * progress))
        scores.append(totals[pick])
        totals = totals.at[pick].set(IMPOSSIBLE)
    return jnp.stack(scores[::-1]), jnp.stack(picks[::-1])
