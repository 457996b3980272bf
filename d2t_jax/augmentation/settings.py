"""Which copies of the training texts are added to them."""

import dataclasses
from typing import Literal

from d2t_jax.errors import require, unknown

STRATEGIES = ("duplicate", "erase", "substitute", "paraphrase", "swap")
_MOST_COPIES = 64  # The widest beam.
_MOST_VARIANTS = 1_000_000


@dataclasses.dataclass(frozen=True)
class AugmentSettings:
    strategy: str = "none"
    """`none`, `duplicate`, `erase`, `substitute`, `paraphrase`, `swap`, or several with commas."""
    copies: int = 1
    """The most copies that each strategy makes of each text. The original always stays."""
    variants: int = 0
    """Further examples in all, made from a table's by leaving out facts and swapping values."""
    protect_values: bool = True
    """No copy may lose or change a value, a name or a number, except by `swap`."""
    seed: int = 0
    """The seed of look-ups, which runs of all training seeds share. Erasing follows both seeds."""
    erase_side: Literal["target", "source"] = "target"
    """Whether a copy's text is erased, or its input."""
    erase_form: Literal["pieces", "letters"] = "pieces"
    """Whether an erased word keeps its number of tokens, or becomes as many random letters."""
    erase_rate: float = 0.15
    """The chance that a word is erased, unless it is protected."""
    substitute_model: str = "google-bert/bert-base-cased"
    """The masked language model that proposes and scores substitutes: a hub id or a folder."""
    substitute_by: Literal["head", "neighbours"] = "head"
    """Whether the model's head proposes substitutes in context, or they are nearest embeddings."""
    substitute_draws: int = 3
    """Substitute each copy this often. Above 1, each step takes each word from a random draw."""
    substitute_dropout: float = 0.2
    """The share of a word's embedding that is hidden when substitutes are proposed."""
    substitute_threshold: float = 0.9
    """The least similarity to the original sentence at which a substitute is accepted."""
    paraphrase_model: str = "eugenesiow/bart-paraphrase"
    """The text-to-text model that paraphrases: a run, an export or a hub id."""
    paraphrase_candidates: int = 3
    """The beams that paraphrases are chosen from. At least `copies` are used."""
    paraphrase_draws: int = 3
    """Each step takes a copy from among this many of the most different true paraphrases."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the models that substitute and paraphrase. `auto` is bfloat16 where that is faster."""

    def __post_init__(self) -> None:
        for name in self._names():
            if name not in ("none", *STRATEGIES):
                raise unknown("augment.strategy", name, ("none", *STRATEGIES))
        require(
            len(self._names()) in (1, len(set(self._names()) - {"none"})),
            "augment.strategy must name each strategy once, and `none` only alone. "
            "For more copies, raise augment.copies.",
        )
        for name in ("copies", "substitute_draws", "paraphrase_candidates", "paraphrase_draws"):
            within = 1 <= getattr(self, name) <= _MOST_COPIES
            require(within, f"augment.{name} must be from 1 to {_MOST_COPIES}.")
        for name in ("erase_rate", "substitute_dropout", "substitute_threshold"):
            require(0 <= getattr(self, name) <= 1, f"augment.{name} must be from 0 to 1.")
        for name in ("substitute_model", "paraphrase_model"):
            require(bool(getattr(self, name)), f"augment.{name} is empty. Name a model.")
        require(
            0 <= self.variants <= _MOST_VARIANTS,
            f"augment.variants must be from 0 to {_MOST_VARIANTS:,}.",
        )
        require(0 <= self.seed < 2**31, "augment.seed must be from 0 to 2**31 - 1.")

    @property
    def strategies(self) -> tuple[str, ...]:
        """In one order, however they are written. `vary` makes the variants."""
        named = [name for name in STRATEGIES if name in self._names()]
        return (*named, "vary") if self.variants else tuple(named)

    def _names(self) -> list[str]:
        return [name.strip() for name in self.strategy.split(",")]
