"""The part of a check that code can decide: rounding, units, bounds, dates, changes and scores."""

from d2t_jax.checking.arithmetic.reckoning import Reckoning, reckon
from d2t_jax.checking.arithmetic.sentences import Proof

__all__ = ["Proof", "Reckoning", "reckon"]
