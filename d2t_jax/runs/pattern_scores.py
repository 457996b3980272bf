"""The rows that a patterns file is scored on, and its texts for them. It has no test split."""

import logging
from collections.abc import Mapping, Sequence

from d2t_jax.data.readers import read_records
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.guard import guarded
from d2t_jax.systems.saved_model import SavedModel

_logger = logging.getLogger(__name__)


def scored_rows(model: SavedModel, path: str | None, keys: Mapping[str, object]) -> list[Record]:
    """The rows of `path` that have a text, or all if none has. `keys` are those of `data`."""
    name, examples = model.config.model.name, model.config.data.path
    require(bool(path or examples), f"Give the table to score {name} on as --data_path.")
    if not path:
        _logger.warning(
            "%s is scored on the examples that it was drafted from, which flatters it. For other "
            "rows, give --data_path.",
            name,
        )
    records = list(read_records(str(path or examples), model.file_options(keys)))
    return [record for record in records if record.references] or records


def texts_for(model: SavedModel, records: Sequence[Record], guard: str = "off") -> list[str]:
    return guarded(model.load(), guard, model.profile).generate(records)
