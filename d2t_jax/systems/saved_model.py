"""Opens what --model names: a run, an export, or a model on the hub."""

import dataclasses
from collections.abc import Mapping

from d2t_jax.config import Config, ModelSettings, from_sections
from d2t_jax.data.readers.reading import COLUMN_OPTIONS, FileOptions
from d2t_jax.errors import require
from d2t_jax.files import is_remote
from d2t_jax.matching import knowledge
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.models import hub
from d2t_jax.systems.base import System
from d2t_jax.systems.run_folder import Manifest, RunFolder

EXPORT_SETTINGS = "d2t.json"
EXPORT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class SavedModel:
    """A model's folder and settings, read once. `load` reads its weights."""

    folder: RunFolder
    config: Config
    """The stored config with the overrides applied."""
    overrides: Mapping[str, object]
    manifest: Manifest | None
    """The run's config.json, or None for an export or a hub model."""
    knowledge: Knowledge
    revision: str | None = None
    """The commit, for a model on the hub."""

    @classmethod
    def open(
        cls, name: str, overrides: Mapping[str, object] | None = None, revision: str | None = None
    ) -> "SavedModel":
        require(bool(name), "--model is empty. Give a run, an export or a hub id.")
        folder, manifest, overrides = RunFolder(name), None, overrides or {}
        if folder.exists() or is_remote(name):
            manifest = folder.manifest()
            config = manifest.config
        else:
            files = hub.locate(name, revision)
            folder, revision = RunFolder(files.folder), files.revision
            config = _exported_config(name, files)
        known = Knowledge()
        if (folder.path / knowledge.FILE).exists():
            known = folder.read(knowledge.FILE, Knowledge.from_json)
        config = config.override(overrides)
        config.warn_of_idle(overrides)
        return cls(folder, config, overrides, manifest, known, revision)

    def load(self) -> System:
        return self.config.recipe().load(self)

    @property
    def columns(self) -> dict[str, object]:
        """The keys of `data` that say how the model's tables were read in training."""
        return {option: getattr(self.config.data, option) for option in COLUMN_OPTIONS}

    def file_options(self, given: Mapping[str, object]) -> FileOptions:
        """Reads columns as in training, except where the keys of `data` in `given` differ."""
        kept = {name: x for name, x in self.columns.items() if f"data.{name}" not in given}
        keys = {f"data.{name}": value for name, value in kept.items()}
        return Config().override({**keys, **given}).data.file_options.for_generating(*kept)


def _exported_config(name: str, files: hub.ModelFiles) -> Config:
    require(
        (files.folder / "config.json").exists()
        or not (files.folder / "adapter_config.json").exists(),
        f"{name} holds a PEFT adapter, and no whole model. Give the run that it came from, or that "
        "run's export with --format=hf.",
    )
    if not (files.folder / EXPORT_SETTINGS).exists():
        return Config(model=ModelSettings(name))
    stored = files.json(EXPORT_SETTINGS)
    require(
        stored.pop("format_version", EXPORT_VERSION) <= EXPORT_VERSION,
        f"{name} was written by a newer d2t_jax. Upgrade to open it.",
    )
    return from_sections(stored)
