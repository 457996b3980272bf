"""The one value matcher: which input values a text states, and which numbers it invents."""

from d2t_jax.matching.inputs import answer_name, object_names
from d2t_jax.matching.matcher import Match, Matcher
from d2t_jax.matching.numbers import AMOUNT_WORDS

__all__ = ["AMOUNT_WORDS", "Match", "Matcher", "answer_name", "object_names"]
