"""Parts of speech and grammar for English, from the optional spaCy."""

import functools
from typing import Any

from d2t_jax.errors import UserError

_MODEL = "en_core_web_sm"


@functools.cache
def english(with_parser: bool, needed_for: str) -> Any:
    """It tags parts of speech. `needed_for` opens the message if it is not installed."""
    download = f"python -m spacy download {_MODEL}"
    try:
        import spacy
    except ImportError as error:
        raise UserError(
            f"{needed_for} needs spaCy and its English model. Install them with: "
            f"pip install 'd2t_jax[spacy]' && {download}"
        ) from error
    idle = ["senter", "ner", "lemmatizer", *([] if with_parser else ["parser"])]
    try:
        return spacy.load(_MODEL, exclude=idle)
    except OSError as error:
        raise UserError(
            f"{needed_for} needs spaCy's English model. Install it with: {download}"
        ) from error
