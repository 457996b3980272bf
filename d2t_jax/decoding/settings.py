"""How texts are searched for."""

import dataclasses
from typing import Any, Literal

from d2t_jax.errors import require

Guard = Literal["off", "rerank", "strict", "verified"]


@dataclasses.dataclass(frozen=True)
class DecodeSettings:
    beam_size: int = 4
    """1 is greedy search."""
    length_penalty: float = 1.0
    """A finished text's log-probability is divided by its length to this power.

    0.5 gains BLEU on new categories, but lowers chrF++ and the share of values stated.
    """
    n_best: int = 1
    """The texts kept for each input: the best beams, or that many samples."""
    temperature: float = 0.0
    """Above 0, texts are sampled and `beam_size` has no effect."""
    top_k: int = 0
    """Sample among this many likeliest tokens. 0 is all."""
    top_p: float = 1.0
    """Sample among the likeliest tokens that together have this probability."""
    seed: int = 0
    """The seed of sampling."""
    mbr: str | None = None
    """Choose among the beams or samples by their expected score on this metric, or `checker`."""
    length_factor: int = 2
    """An output may have this many tokens for each token of its input, plus `length_margin`."""
    length_margin: int = 32
    """See `length_factor`."""
    batch_size: int | None = None
    """Inputs searched together on each device. By default the device's memory decides."""
    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto"
    """Of the weights. `auto` is the one that the hardware multiplies fastest."""
    exact: bool = False
    """Take no shortcut: no int8, no shortlist and no early stop. `float32` implies this."""
    guard: Literal["auto", Guard] = "auto"
    """The guard of `generate` and the API. `auto` is `verified` for any system with a model."""

    def __post_init__(self) -> None:
        require(1 <= self.beam_size <= 64, "beam_size must be from 1 to 64.")
        require(self.temperature >= 0, "temperature must be at least 0.")
        require(self.n_best >= 1, "n_best must be at least 1.")
        require(self.samples or self.n_best <= self.beam_size, "n_best must not exceed beam_size.")
        require(self.top_k >= 0, "top_k must be at least 0.")
        require(0 < self.top_p <= 1, "top_p must be above 0 and at most 1.")
        require(
            self.samples or (self.top_k, self.top_p) == (0, 1),
            "top_k and top_p apply to sampling. Set temperature above 0 as well.",
        )
        require(0 <= self.seed < 2**31, "The sampling seed must be from 0 to 2**31 - 1.")
        require(self.length_factor >= 0, "length_factor must be at least 0.")
        require(self.length_margin >= 1, "length_margin must be at least 1.")
        require(self.batch_size is None or self.batch_size >= 1, "batch_size must be at least 1.")
        require(
            not (self.exact and self.precision == "int8"),
            "int8 is not exact. Leave out one of exact and precision=int8.",
        )

    @property
    def takes_shortcuts(self) -> bool:
        return not self.exact and self.precision != "float32"

    @property
    def samples(self) -> bool:
        return self.temperature > 0

    @property
    def beams(self) -> int:
        return 1 if self.samples else self.beam_size

    def searching(self, **changes: Any) -> "DecodeSettings":
        """The same, but for one text and without sampling."""
        return dataclasses.replace(
            self, n_best=1, temperature=0.0, top_k=0, top_p=1.0, mbr=None, **changes
        )

    def length_limit(self, source_length: Any) -> Any:
        """The most tokens of an output with its end token, for one length or an array of them."""
        return self.length_factor * source_length + self.length_margin
