"""Loads the model that answers a check's queries. Importing this starts no JAX."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
ADAPTER_FILE = "checker.safetensors"
"""In this folder, and in a run of `d2t train --config=checker`."""


class Answer(NamedTuple):
    """The model's log-odds for a premise and a hypothesis. A character has those of its token."""

    supported: float
    """That the premise supports the hypothesis."""
    stated: Sequence[float] = ()
    """For each character of the premise, that the hypothesis states its fact."""
    words: Sequence[float] = ()
    """For each character of the hypothesis, that its word is supported."""
    is_cut: bool = False
    """Whether the pair was too long to be read whole."""


Scorer = Callable[[Sequence[tuple[str, str]]], Sequence[Answer | float]]
"""A model that was not tuned gives only the log-odds of entailment."""


@functools.lru_cache(maxsize=1)
def load(model: str) -> Scorer:
    """`model` is a run of the checker, or an entailment model, such as a copy of `MODEL`."""
    from d2t_jax.checking.model import Adapter, Checker

    if (own := Path(model).expanduser() / ADAPTER_FILE).exists():
        adapter = Adapter.read(own)
        return Checker(adapter.base, adapter, needs_adapter=True)
    return Checker(model, Adapter.read(Path(__file__).with_name(ADAPTER_FILE)))
