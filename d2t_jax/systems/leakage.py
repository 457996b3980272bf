"""Which inputs a run has learned from, through its own data or through the models that it uses.

A run stores the digests of those inputs, so that a later run which starts from it, or which has it
for a teacher, can tell whether its own test inputs are among them.
"""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Iterable, Mapping, Sequence

from d2t_jax.config import Config, DataSettings
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError
from d2t_jax.systems import migrate
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.saved_model import EXPORT_SETTINGS, read_examples

FILE = "seen_inputs.json"
MODEL_KEYS = (
    "model.name",
    "augment.substitute_model",
    "augment.paraphrase_model",
    "order.model",
    "edit.sentence_model",
    "edit.teacher",
    "distill.teacher",
)
_PARAPHRASER = "augment.paraphrase_model"
_CURE = (
    "Give one that was trained on other data, or accept it with --config.data.keep_overlap=true."
)
_logger = logging.getLogger(__name__)

Seen = Mapping[str, Sequence[str] | None]
"""The digests of inputs under `data` and under each key that names a model. None is unknown."""


def gather(config: Config, train: splits.StoredRecords) -> Seen:
    """What a new run will have seen. What a hub model saw in pretraining is not covered."""
    seen: dict[str, Sequence[str] | None] = {"data": _own_inputs(config.data, train)}
    if config.prompt.examples:
        with contextlib.suppress(UserError):  # Only a first start needs the file, and says so.
            seen["prompt.examples"] = _digests(read_examples(config))
    for key in filter(recipe_for(config).uses, MODEL_KEYS):
        name = config.keys()[key]
        if not name or (key == "model.name" and not config.model.pretrained):
            continue
        if (folder := RunFolder(name)).exists():
            theirs = of_run(folder)
            known = [inputs for inputs in theirs.values() if inputs is not None]
            seen[key] = sorted(set().union(*known)) if known else None
            if known:  # What that run could not know of its own models stays unknown.
                seen |= {f"{source} of {key}": None for source in theirs if theirs[source] is None}
        elif (folder.path / EXPORT_SETTINGS).exists():
            seen[key] = None
    return seen


def of_run(run: RunFolder, data: DataSettings | None = None) -> Seen:
    """What a stored run has seen. If it has no list, its `data` is read again."""
    if (run.path / FILE).exists():
        return run.read(FILE, json.loads)
    manifest = run.manifest()
    with contextlib.suppress(UserError):
        settings, found = migrate.open_data(data or manifest.config.data, manifest, with_test=False)
        if found.fingerprints["train"] == manifest.data_fingerprints["train"]:
            return {"data": _own_inputs(settings, found.train)}
    return {"data": None}


def count(seen: Seen, records: Iterable[Record]) -> dict[str, int | None]:
    """How many of the records each source has seen."""
    digests = list(map(splits.input_digest, records))
    return {
        key: None if inputs is None else sum(map(set(inputs).__contains__, digests))
        for key, inputs in seen.items()
    }


def check(config: Config, seen: Seen, test: Sequence[Record]) -> None:
    """Refuses a model that has learned from inputs which this run must not know."""
    data, keys = config.data, config.keys()
    if data.keep_overlap:
        return
    own, tested = set(seen["data"] or ()), set(_digests(test))
    for key, inputs in seen.items():
        if inputs is None and test:
            _logger.warning(
                "%s: it is not known what %s was trained on. If it has seen the test inputs, the "
                "scores will be too high. A run folder is checked, unlike an export.",
                *(key, keys.get(key, "this run" if key == "data" else "that model")),
            )
        others = set(inputs or ()) - own
        if others and key == _PARAPHRASER and (leaked := others & _whole_split(data)):
            raise UserError(
                f"{key}: {keys[key]} has learned the texts of {len(leaked):,} training inputs that "
                f"this run leaves out, and its paraphrases would bring them back in. {_CURE}"
            )
        # An official split's own overlap with its test set is part of the benchmark.
        if others & tested and (leaked := (others & tested) - _whole_split(data)):
            raise UserError(
                f"{key}: {keys[key]} has learned from {len(leaked):,} of the {len(tested):,} "
                f"inputs of {data.test_split}, so scores on them would be too high. {_CURE}"
            )


def _own_inputs(settings: DataSettings, train: splits.StoredRecords) -> Sequence[str]:
    if not settings.paraphrases:
        return train.input_digests()
    # A pair of texts has lost its facts, but it teaches how they are said.
    sources = {pair.source for pair in train}
    whole = dataclasses.replace(settings, paraphrases=False, train_size=None)
    taught = (x for x in splits.load_split(whole, "train") if sources.intersection(x.references))
    return [*train.input_digests(), *_digests(taught)]


def _whole_split(settings: DataSettings) -> set[str]:
    """The training split's inputs, of which the run may take only a part."""
    whole = dataclasses.replace(settings, train_size=None, held_out_categories=())
    if whole == settings:  # The caller has these already.
        return set()
    return set(splits.open_training_data(whole, with_test=False).train.input_digests())


def _digests(records: Iterable[Record]) -> list[str]:
    return sorted(set(map(splits.input_digest, records)))
