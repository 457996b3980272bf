"""The value matcher finds which input values a text states, and which numbers it invents."""

from d2t_jax.matching.alignment import Alignment
from d2t_jax.matching.matcher import Matcher, align
from d2t_jax.matching.mentions import answer_name, object_names

__all__ = ["Alignment", "Matcher", "align", "answer_name", "object_names"]
