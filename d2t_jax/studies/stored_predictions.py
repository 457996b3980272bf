"""The texts that finished runs wrote for their test inputs."""

import json
from collections.abc import Sequence

from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.systems.run_folder import RunFolder, predictions_file, scores_file


def stored_predictions(
    names: Sequence[str], data_path: str | None
) -> tuple[list[Record], dict[str, list[str]]]:
    """The inputs, which all the runs must share, and each run's texts."""
    records: list[Record] = []
    texts = {}
    for name in names:
        config = (run := RunFolder(name)).manifest().config
        data = config.override({"data.path": data_path or config.data.path}).data
        texts[name] = stored_texts(run, own := splits.load_test(data))
        require(
            not records or splits.fingerprint(own) == splits.fingerprint(records),
            f"{names[0]} and {name} were scored on different inputs. Give runs that share theirs.",
        )
        records = own
    return records, texts


def stored_texts(run: RunFolder, records: Sequence[Record]) -> list[str]:
    split = run.manifest().config.data.test_split
    file = predictions_file(split)
    require(
        (run.path / file).exists(),
        f"{run.path} has no {file}. Run its train command again, without --nofinal_test.",
    )
    texts = run.read(file, lambda text: text.split("\n")[:-1])
    inputs = run.read(scores_file(split), json.loads)["fingerprint"]
    require(
        len(records) == len(texts) and inputs == splits.fingerprint(records),
        f"{run.path} was scored on other inputs than its data has now. Give the data that it was "
        "scored on as --data_path.",
    )
    return texts
