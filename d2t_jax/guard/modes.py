"""The guard's modes."""

from typing import NamedTuple

from d2t_jax.checking.verifier import Verifier
from d2t_jax.errors import UserError, unknown
from d2t_jax.guard import repairs
from d2t_jax.guard.checks import default_checks
from d2t_jax.guard.guard import Guard
from d2t_jax.guard.nlgi import Nlgi
from d2t_jax.guard.repairs import Repair
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.base import System


class Mode(NamedTuple):
    reranks: bool = False
    repairs: tuple[Repair, ...] = ()
    verifies: bool = False


MODES = {
    "off": Mode(),
    "rerank": Mode(reranks=True),
    "strict": Mode(reranks=True, repairs=(repairs.search_if_small, repairs.halve, repairs.plain)),
    # A model that is unsure of a whole record is the likeliest to write a false half that passes.
    "verified": Mode(
        reranks=True, repairs=(repairs.search, repairs.divide, repairs.mark), verifies=True
    ),
}


def guarded(
    system: System,
    mode: str,
    profile: DataProfile,
    nlgi: str | None = None,
    *,
    always_check: bool = False,
) -> System:
    """`system` behind the guard in one of the `MODES`. `nlgi` names an entailment model.

    Each output has a `verdict`. The mode `off` saves that work unless `always_check` is set.
    """
    if mode not in MODES:
        raise unknown("guard", mode, MODES)
    reranks, steps, verifies = MODES[mode]
    try:
        verifier = Verifier(profile) if verifies else None
    except UserError as error:
        raise UserError(f"{error} --guard=strict needs no such model.") from error
    opinion = Nlgi(nlgi) if nlgi else None
    if system.is_approved:  # A person has read its wording, so a text may be doubted but stays.
        return Guard(system, verifier=verifier, nlgi=opinion) if verifier or opinion else system
    checks = default_checks(profile) if reranks or always_check else []
    if not (checks or opinion or profile.flags or profile.columns):
        return system
    return Guard(system, checks, steps, profile, reranks=reranks, verifier=verifier, nlgi=opinion)
