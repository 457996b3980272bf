"""The filters that an edit has to pass."""

from collections.abc import Collection

from d2t_jax.config import EditSettings
from d2t_jax.matching import Matcher
from d2t_jax.systems.felix.phrasings import new_untruth
from d2t_jax.systems.felix.surface import new_fault
from d2t_jax.systems.felix.tagging import EditInput


def first_fault(
    settings: EditSettings, phrasings: Collection[str], source: EditInput, edited: str
) -> str | None:
    """Asks the filters that the settings switch on, and says why the first one refuses the edit."""
    if not edited.strip():
        return "nothing is left"
    if edited == source.text:  # The filters seek only what an edit has made worse.
        return None
    keeps_values = source.facts and (settings.discard or settings.force_keep == "whole")
    if keeps_values and not Matcher().keeps(source.facts, source.text, edited):
        return "a value is lost or a number is new"
    if not source.allows(edited):
        return "the link does not fit"
    if settings.mend and (fault := new_fault(source.text, edited)):
        return fault
    if settings.choose_by == "check" and source.facts:
        return new_untruth(phrasings, source.facts, source.text, edited)
    return None
