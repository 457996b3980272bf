"""The filters that an edit has to pass. Each returns the edited text's fault, or None."""

import functools
from collections.abc import Callable, Collection

from d2t_jax.config import EditSettings
from d2t_jax.matching import Matcher
from d2t_jax.systems.felix.phrasings import new_untruth
from d2t_jax.systems.felix.surface import new_fault
from d2t_jax.systems.felix.tagging import EditInput

Filter = Callable[[EditInput, str], str | None]


def filters_for(settings: EditSettings, phrasings: Collection[str]) -> list[Filter]:
    """The filters that the settings switch on, in the order in which they are asked."""
    switches: list[tuple[Filter, bool]] = [
        (_is_empty, True),
        (_changes_a_value, settings.discard or settings.force_keep == "whole"),
        (_leaves_the_seam, True),
        (_breaks_the_text, settings.mend),
        (functools.partial(_is_untrue, phrasings), settings.choose_by == "check"),
    ]
    return [each for each, is_on in switches if is_on]


def _is_empty(source: EditInput, edited: str) -> str | None:
    return None if edited.strip() else "nothing is left"


def _changes_a_value(source: EditInput, edited: str) -> str | None:
    if source.facts and not Matcher().keeps(source.facts, source.text, edited):
        return "a value is lost or a number is new"
    return None


def _leaves_the_seam(source: EditInput, edited: str) -> str | None:
    return None if source.allows(edited) else "the link does not fit"


def _breaks_the_text(source: EditInput, edited: str) -> str | None:
    return new_fault(source.text, edited)


def _is_untrue(phrasings: Collection[str], source: EditInput, edited: str) -> str | None:
    return new_untruth(phrasings, source.facts, source.text, edited) if source.facts else None
