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

    def __post_init__(self) -> None:
        require(self.teacher != "", "distill.teacher is empty. Name a run, or leave it out.")
        require(
            self.decoder_layers is None or self.decoder_layers >= 1,
            "distill.decoder_layers must be at least 1.",
        )
        require(self.real >= 0, "distill.real must be at least 0.")
        require(self.recombined >= 0, "distill.recombined must be at least 0.")
        require(
            self.references or self.real + self.recombined > 0,
            "The student has nothing to train on. Raise distill.real, or set distill.references.",
        )
