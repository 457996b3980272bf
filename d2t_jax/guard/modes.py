"""The guard's modes."""

import functools
from collections.abc import Sequence

from d2t_jax.checking.registered import CHECKS, Check
from d2t_jax.checking.verdicts import Verdict
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, unknown
from d2t_jax.guard.checks import check_echo, check_hidden, check_sex, default_checks
from d2t_jax.guard.gate import Gate
from d2t_jax.guard.guard import Guard, Reviewer
from d2t_jax.guard.nlgi import Nlgi
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.base import GUARDS, System
from d2t_jax.systems.wording import WordingSystem
from d2t_jax.templates import lexicon

_NEEDED = 2.0
"""The log-odds that each sentence must reach. `d2t check` asks less, but falling back is cheap."""


def guarded(
    system: System,
    mode: str,
    profile: DataProfile,
    nlgi: str | None = None,
    *,
    always_check: bool = False,
) -> System:
    """`system` behind the guard in one of the modes of `GUARDS`. `nlgi` names an entailment model.

    Each output has a `verdict`. The mode `off` saves that work unless `always_check` is set.
    """
    if mode not in GUARDS:
        raise unknown("guard", mode, GUARDS)
    verifier = _lazy_verifier(profile) if mode == "verified" else None
    opinion = Nlgi(nlgi) if nlgi else None
    if system.is_approved:  # A person has read its wording, so a text may be doubted but stays.
        return _reviewed(system, [verifier] if verifier else [], opinion)
    checks = _checks(system, mode, profile) if mode != "off" or always_check else []
    if mode in ("strict", "verified"):
        wording = _reviewed(WordingSystem(lexicon.built_in()))
        return Gate(system, checks, profile, wording, verifier=verifier, nlgi=opinion)
    if not (checks or opinion or profile.flags or profile.columns):
        return system
    return Guard(system, checks, profile, reranks=mode == "rerank", nlgi=opinion)


def _reviewed(system: System, checks: Sequence[Check] = (), nlgi: Nlgi | None = None) -> System:
    checks = [*checks, *CHECKS.values()]
    return Reviewer(system, checks, nlgi) if checks or nlgi else system


def _checks(system: System, mode: str, profile: DataProfile) -> list[Check]:
    """The checks that need no model."""
    checks = default_checks(profile)
    if mode == "verified":
        if system.paraphrases:  # The verifier checks values too, and can tell a fair rounding.
            checks = [functools.partial(check_echo, profile)]
        checks += [functools.partial(check_sex, profile), check_hidden]
    return [*checks, *system.own_checks, *CHECKS.values()]


def _lazy_verifier(profile: DataProfile) -> Check:
    """The check of `d2t check`, whose model is loaded when the first text needs it."""
    from d2t_jax.checking.verifier import Verifier  # It is a sixth of a command's start.

    load = functools.cache(lambda: Verifier(profile, needed=_NEEDED))

    def verify(records: Sequence[Record], texts: Sequence[str]) -> Sequence[Verdict]:
        try:
            return load()(records, texts)
        except UserError as error:
            raise UserError(
                f"The guard cannot verify texts without its entailment model. {error} Or choose "
                "--guard=strict, which checks only values and needs no such model."
            ) from error

    return verify
