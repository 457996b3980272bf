"""The guard's demands, in a model's own tokens."""

import numpy as np
from jaxtyping import Bool

from d2t_jax.decoding.constraints import Constraints, Goal, holds
from d2t_jax.inputs.examples import Example
from d2t_jax.inputs.stand_ins import hide_alike
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.matching.demands import Demands

_COST_OF_A_SEARCH, _COST_OF_A_GOAL = 10.0, 10.0
"""The log-probability that a text may lose. Past it, a value is forced where it makes no sense."""


def constraints_for(
    demands: Demands, example: Example, tokenizer: Tokenizer, log_probability: float
) -> Constraints | None:
    """`log_probability` is that of the text that failed. None if there is too much to ask."""

    def tokens(phrases: list[str]) -> list[list[int]]:
        return [tokenizer.phrase(hide_alike(phrase, example.originals)) for phrase in phrases]

    goals = [Goal(tokens(x.phrases), x.count, tokens(x.decoys)) for x in demands.wanted]
    # "19" may be the beginning of "19.5", which the input has.
    needed = [tokenizer.phrase(example.source), *(x for goal in goals for x in goal.phrases)]
    forbidden = [x for x in tokens(demands.forbidden) if not any(holds(y, x) for y in needed)]
    floor = log_probability - _COST_OF_A_SEARCH - _COST_OF_A_GOAL * len(goals)
    return Constraints.of(goals, forbidden, floor)


def within_word(tokenizer: Tokenizer) -> Bool[np.ndarray, " pieces"]:
    """Whether each token goes on with the word before it."""
    spaced = any(piece.startswith(" ") for piece in tokenizer.pieces)
    return np.array([spaced and piece[:1].isalnum() for piece in tokenizer.pieces])
