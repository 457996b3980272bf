"""All that the package knows of a language: its words, sentences, numbers, units, dates and lists.

Babel's copy of CLDR gives the names of months, weekdays and units. The libraries are imported when
they are first needed, so that a command which needs none starts quickly.
"""

from d2t_jax.language.detection import ENGLISH, Language

__all__ = ["ENGLISH", "Language"]
