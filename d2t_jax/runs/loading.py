"""Opens what --model names: a run, an export, or a model on the hub."""

from collections.abc import Mapping

from d2t_jax.config import Config, ModelSettings, from_sections
from d2t_jax.data.readers.options import COLUMN_OPTIONS, FileOptions
from d2t_jax.errors import UserError, require
from d2t_jax.files import is_remote
from d2t_jax.guard import guarded
from d2t_jax.matching import knowledge
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.models import hub
from d2t_jax.models.felix import FelixConfig
from d2t_jax.systems.base import System
from d2t_jax.systems.copy import Copy
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.seq2seq.checkpoints import origin
from d2t_jax.systems.seq2seq.system import Model, Seq2Seq

EXPORT_SETTINGS = "d2t.json"
EXPORT_VERSION = 1


def load_system(
    name: str, overrides: Mapping[str, object] | None = None, guard: str = "off"
) -> System:
    folder, config = _open(name)
    system: System
    if config.model.edits:
        from d2t_jax.systems.felix.stored import load_editing

        system = load_editing(folder, overrides or {})
    elif config.model.kind == "copy":
        config.override(overrides or {})  # Refuses the keys of another system.
        system = Copy()
    else:
        system = Seq2Seq(load_model(name, overrides))
    return guarded(system, guard, load_knowledge(name))


def load_knowledge(name: str) -> Knowledge:
    folder, _ = _open(name)
    has_it = (folder.path / knowledge.FILE).exists()
    return folder.read(knowledge.FILE, Knowledge.from_json) if has_it else Knowledge()


def file_options(name: str, given: Mapping[str, object]) -> FileOptions:
    """`given` are keys of `data`. Where they are silent, columns are read as in training."""
    kept = {x: value for x, value in _columns(_open(name)[1]).items() if f"data.{x}" not in given}
    keys = {f"data.{option}": value for option, value in kept.items()}
    return Config().override({**keys, **given}).data.file_options.inheriting(*kept)


def load_model(name: str, overrides: Mapping[str, object] | None = None) -> Model:
    """`overrides` are config keys of the `text` and `decode` sections."""
    folder, stored = _open(name)
    config = stored.override(overrides or {})
    learned = load_knowledge(name), _columns(config)
    if not folder.exists():
        start = origin(config.override({"model.name": hub.locate(name).folder}))
        return Model(
            start.shape, start.weights(), start.codec, config.decode, config.model.name, *learned
        )
    shape = folder.manifest().shape
    if shape is None:
        raise UserError(f"{folder.path} is the {config.model.kind} baseline, which has no weights.")
    if isinstance(shape, FelixConfig):
        raise UserError(f"{folder.path} is an editor, and this needs a sequence-to-sequence model.")
    weights = folder.best_weights(shape.graphdef().shapes)
    return Model(
        shape, weights, folder.codec(config.text), config.decode, config.model.label, *learned
    )


def _columns(config: Config) -> dict[str, object]:
    return {option: getattr(config.data, option) for option in COLUMN_OPTIONS}


def _open(name: str) -> tuple[RunFolder, Config]:
    """The folder with the model's files, and the settings that it has."""
    require(bool(name), "--model is empty. Give a run, an export or a hub id.")
    if (run := RunFolder(name)).exists() or is_remote(name):
        return run, run.manifest().config
    files = hub.locate(name)
    if not (files.folder / EXPORT_SETTINGS).exists():
        return RunFolder(files.folder), Config(model=ModelSettings(name))
    stored = files.json(EXPORT_SETTINGS)
    require(
        stored.pop("format_version", EXPORT_VERSION) <= EXPORT_VERSION,
        f"{name} was written by a newer d2t_jax. Upgrade to open it.",
    )
    return RunFolder(files.folder), from_sections(stored)
