"""Converts an `hf` export for CTranslate2, with our shortlist as its vocabulary map."""

import importlib.util
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from d2t_jax.decoding.shortlist import OwnTokens, common_tokens
from d2t_jax.errors import require
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.seq2seq.initial_checkpoint import learned_tokens

NAMES_FILE = "shared_vocabulary.json"
MAP_FILE = "vmap.txt"


def require_converter() -> None:
    require(
        all(map(importlib.util.find_spec, ("ctranslate2", "torch"))),
        "CTranslate2's converter is not installed. Install d2t_jax[ctranslate2].",
    )


def convert(export: Path, folder: Path, dtype: str = "int8") -> None:
    """`folder` must be new. It gets a vocabulary map if the export has a shortlist."""
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(str(export)).convert(str(folder), quantization=dtype)
    # Our pieces hold spaces, which separate the tokens of a vocabulary map.
    names = [piece.replace(" ", "▁") for piece in json.loads((folder / NAMES_FILE).read_bytes())]
    (folder / NAMES_FILE).write_text(json.dumps(names))
    learned = learned_tokens(RunFolder(export))
    if learned and (common := common_tokens(learned, len(names))) is not None:
        lines = _vocabulary_map(Tokenizer.from_pretrained(export), common.tolist(), names)
        (folder / MAP_FILE).write_text("".join(lines), encoding="utf-8")


def _vocabulary_map(
    tokenizer: Tokenizer, common: Sequence[int], names: Sequence[str]
) -> Iterator[str]:
    """A line for the common tokens, and one for those that each source token adds."""

    def line(source: str, tokens: Sequence[int]) -> str:
        return f"{source}\t{' '.join(names[token] for token in tokens)}\n"

    yield line("", common)
    own_tokens = OwnTokens(tokenizer, common)
    for token, piece in enumerate(tokenizer.pieces):
        if added := own_tokens(piece, [token]):
            yield line(names[token], added)
