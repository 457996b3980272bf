"""Opens what --model names: a run, an export, a model on the hub, patterns or a lexicon."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from d2t_jax import __version__
from d2t_jax.config import Config, DataSettings, DecodeSettings, ModelSettings, from_sections
from d2t_jax.data.cache import digest
from d2t_jax.data.readers import read_records
from d2t_jax.data.readers.reading import COLUMN_OPTIONS, FileOptions
from d2t_jax.data.records import Record
from d2t_jax.decoding.settings import Guard
from d2t_jax.errors import UserError, blaming, require
from d2t_jax.files import is_remote
from d2t_jax.matching import profile
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems import chat, migrate
from d2t_jax.systems.base import System
from d2t_jax.systems.patterns import is_patterns_file
from d2t_jax.systems.patterns.lines import Patterns
from d2t_jax.systems.patterns.system import profile_of
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.run_folder import Manifest, RunFolder
from d2t_jax.systems.wording import BUILT_IN, is_wording

if TYPE_CHECKING:
    from d2t_jax.models.hub import ModelFiles
    from d2t_jax.systems.chat.server import ChatServer

EXPORT_SETTINGS = "d2t.json"
EXPORT_VERSION = 2


@dataclasses.dataclass(frozen=True)
class SavedModel:
    """A model's folder and settings, read once. `load` reads its weights."""

    folder: RunFolder
    config: Config
    """The stored config with the overrides applied."""
    overrides: Mapping[str, object]
    manifest: Manifest | None
    """The run's config.json, or None for an export or a hub model."""
    profile: DataProfile
    revision: str | None = None
    """The commit, for a model on the hub. For the built-in wording, the package's version."""
    examples: Sequence[Record] = ()
    """The records of `prompt.examples`, if that is among the overrides."""
    patterns: Patterns | None = None
    server: "ChatServer | None" = None

    @classmethod
    def served(cls, server: "ChatServer", overrides: Mapping[str, object]) -> "SavedModel":
        """A chat server's model. `open` refuses a URL, since its name may come from a file."""
        model = ModelSettings(server.model_name, kind="chat")
        config = Config(model=model, decode=DecodeSettings(length_margin=chat.LENGTH_MARGIN))
        config = recipe_for(config.override(overrides)).config
        examples = read_examples(config)
        known = _profile_of_examples(examples)
        revision = digest([server.url, server.model_name])
        return cls(RunFolder(""), config, overrides, None, known, revision, examples, server=server)

    @classmethod
    def open(
        cls, name: str, overrides: Mapping[str, object] | None = None, revision: str | None = None
    ) -> "SavedModel":
        require(bool(name), "--model is empty. Give a run, an export or a hub id.")
        require(not chat.is_url(name), chat.NOT_FROM_A_FILE)
        folder, manifest, overrides = RunFolder(name), None, overrides or {}
        if is_wording(name) and not folder.exists():
            model = ModelSettings(name, kind="wording")
            config = Config(model=model, decode=DecodeSettings(guard="off")).override(overrides)
            revision = __version__ if name == BUILT_IN else None
            return cls(folder, config, overrides, None, DataProfile(), revision)
        if is_patterns_file(name) and not folder.path.is_dir():
            patterns = Patterns.read(Path(name).expanduser())
            config = _patterns_config(patterns, overrides)
            return cls(folder, config, overrides, None, profile_of(patterns), patterns=patterns)
        if folder.exists() or is_remote(name):
            manifest = folder.manifest()
            config = manifest.config
        else:
            from d2t_jax.models import hub, registry  # They import JAX, which patterns do without.

            files = hub.locate(name, revision, check=registry.check_supported)
            folder, revision = RunFolder(files.folder), files.revision
            config = _exported_config(name, files)
        config = config.override(overrides)
        recipe_for(config).warn_of_idle(overrides)
        examples = read_examples(config) if "prompt.examples" in overrides else []
        if (folder.path / profile.FILE).exists():
            known = folder.read(profile.FILE, DataProfile.from_json)
            known = migrate.with_predicates(known, manifest)
        else:
            known = _profile_of_examples(examples)
        return cls(folder, config, overrides, manifest, known, revision, examples)

    def shown(self, examples: Sequence[Record]) -> "SavedModel":
        """A model that was not trained here learns from these, as it would from --examples."""
        if not examples or self.profile != DataProfile():
            return self
        return dataclasses.replace(self, examples=examples, profile=_profile_of_examples(examples))

    def load(self) -> System:
        return recipe_for(self.config).load(self)

    @property
    def guard(self) -> Guard:
        """The one that it stands behind unless the user chooses another."""
        return recipe_for(self.config).guard

    @property
    def columns(self) -> dict[str, Any]:
        """The keys of `data` that say how the model's tables were read in training."""
        return {option: getattr(self.config.data, option) for option in COLUMN_OPTIONS}

    def file_options(self, given: Mapping[str, object]) -> FileOptions:
        """Reads columns as in training, except where the keys of `data` in `given` differ."""
        kept = {name: x for name, x in self.columns.items() if f"data.{name}" not in given}
        if self.patterns and "data.records" not in given:
            kept["records"] = self.config.data.records
        if self.patterns and given.get("data.verbatim"):
            kept.pop("missing", None)
        options = Config().override(given).data.file_options if given else FileOptions()
        options = dataclasses.replace(options, orders_columns=not self.patterns, **kept)
        return options.for_generating(*kept)


def read_examples(config: Config) -> list[Record]:
    """The records of `prompt.examples` that have a text. Its columns are read as the data's are."""
    if (path := config.prompt.examples) is None:
        return []
    with blaming("--examples"):
        require(path != "-", "Standard input is for --input. Name a file.")
        options = FileOptions(**{name: getattr(config.data, name) for name in COLUMN_OPTIONS})
        records = read_records(path, options.inheriting(*COLUMN_OPTIONS))
        examples = [record for record in records if record.references]
        require(
            bool(examples),
            f"{path} has no texts. Add a column named text, or name yours with --text_column.",
        )
    return examples


def _profile_of_examples(examples: Sequence[Record]) -> DataProfile:
    """A prompted model was not trained on these, and knows other predicates just as well."""
    if not examples:
        return DataProfile()
    return dataclasses.replace(DataProfile.learn(examples), predicates=None)


def _patterns_config(patterns: Patterns, overrides: Mapping[str, object]) -> Config:
    for key in overrides.keys() - {"decode.guard"}:
        raise UserError(f"{key} does not apply to a patterns file. Leave it out.")
    settings = patterns.settings

    def listed(name: str) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, settings.get(name, "").split(","))))

    data = DataSettings(
        path=_examples_beside(patterns),
        subject_column=settings.get("subject_column"),
        text_column=settings.get("text_column"),
        columns=patterns.columns_to_read(),
        missing=listed("missing"),
        group_by=listed("group_by"),
        records=settings.get("records"),
    )
    model = ModelSettings(str(patterns.path), kind="patterns")
    return Config(data=data, model=model, decode=DecodeSettings(guard="off")).override(overrides)


def _examples_beside(patterns: Patterns) -> str | None:
    """Whoever wrote the file chose its --data_path, so it counts only in the file's folder."""
    if not (named := patterns.settings.get("data_path")) or Path(named).is_absolute():
        return None
    path = patterns.path.parent / named
    return str(path) if path.resolve().is_relative_to(patterns.path.parent.resolve()) else None


def _exported_config(name: str, files: "ModelFiles") -> Config:
    if not (files.folder / EXPORT_SETTINGS).exists():
        return Config(model=ModelSettings(name))
    stored = files.json(EXPORT_SETTINGS)
    version = stored.pop("format_version", 1)
    require(
        version <= EXPORT_VERSION, f"{name} was written by a newer d2t_jax. Upgrade to open it."
    )
    config = from_sections(stored)
    return migrate.with_todays_guard(config) if version == 1 else config
