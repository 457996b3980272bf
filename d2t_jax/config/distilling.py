"""The `distill` section of a config."""

import dataclasses

from d2t_jax.errors import require


@dataclasses.dataclass(frozen=True)
class DistillSettings:
    teacher: str | None = None
    """The run or export that the student starts from, and whose guarded texts it is trained on."""
    decoder_layers: int | None = None
    """The student starts as the teacher with only this many of its decoder's layers."""
    references: bool = True
    """Train on the references too. A teacher's text costs ten times what training on it does."""
    real: int = 8000
    """The most training inputs that the teacher writes a text for, evenly spread."""
    recombined: int = 8000
    """Further inputs, which are put together from the facts and values of those."""
    made_up: int = 0
    """Further inputs about made-up subjects, most of whose predicates training lacks."""
    contrast: bool = False
    """Prefer a true text to each that the checker fails. Only `real` inputs give references."""

    def __post_init__(self) -> None:
        require(self.teacher != "", "distill.teacher is empty. Name a run, or leave it out.")
        require(
            self.decoder_layers is None or self.decoder_layers >= 1,
            "distill.decoder_layers must be at least 1.",
        )
        for name in ("real", "recombined", "made_up"):
            require(getattr(self, name) >= 0, f"distill.{name} must be at least 0.")
        require(
            self.inputs > 0 or (self.references and not self.contrast),
            "The student has nothing to train on. Raise distill.real.",
        )

    @property
    def inputs(self) -> int:
        """The most that the teacher writes for."""
        return self.real + self.recombined + self.made_up
