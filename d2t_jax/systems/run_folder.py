"""The folder that a training run leaves. It holds no code, and can be moved."""

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import filelock
from etils import epath

import d2t_jax
from d2t_jax.config import Config, from_sections
from d2t_jax.data.cache import cache_folder
from d2t_jax.errors import UserError, require
from d2t_jax.files import forget_listings, is_remote, write_whole
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.settings import TextSettings
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.models import registry
from d2t_jax.models.felix import FelixConfig
from d2t_jax.nn.weights import Weights
from d2t_jax.training import hosts
from d2t_jax.training.settings import MAY_CHANGE_ON_RESUME

FORMAT_VERSION = 1
SPEED_FILE = "scores/speed.json"
_LIBRARIES = ("jax", "flax", "optax", "orbax-checkpoint", "grain", "tokenizers", "sacrebleu")
# The data is compared by its fingerprint, wherever it lies. The other keys change no result.
_FREE_KEYS = {f"train.{key}" for key in MAY_CHANGE_ON_RESUME} | {
    *("data.path", "data.sheet", "data.encoding", "data.skip_invalid"),
    "mix.path",
    "order.epochs",
    "decode.batch_size",
}

Parsed = TypeVar("Parsed")


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The content of config.json."""

    config: Config
    shape: registry.ModelConfig | FelixConfig | None
    """None for a baseline that has no weights."""
    model_revision: str | None
    data_fingerprints: dict[str, str]
    pinned: dict[str, str] = dataclasses.field(default_factory=dict)
    """The commit of each hub model that the run needs in order to generate."""


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = epath.Path(path if is_remote(path) else Path(path).expanduser().resolve())

    def exists(self) -> bool:
        """Whether a run was started here. An export has a config.json too, with no version."""
        forget_listings(self.path)
        path = self.path / "config.json"
        return path.exists() and b'"format_version"' in path.read_bytes()

    def manifest(self) -> Manifest:
        require(self.exists(), f"{self.path} is not a run folder. Give a --workdir of train.")
        try:
            stored = json.loads((self.path / "config.json").read_bytes())
            require(
                stored["format_version"] <= FORMAT_VERSION,
                f"{self.path} was written by a newer d2t_jax. Upgrade to open it.",
            )
            return Manifest(
                from_sections(stored["config"]),
                stored["shape"] and _shape_from_json(stored["family"], stored["shape"]),
                stored["model_revision"],
                stored["data_fingerprints"],
                stored["pinned"],
            )
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self.path / 'config.json'} is damaged: {error!r}") from error

    def codec(self, text: TextSettings) -> TextCodec:
        source = (
            self.read("source_tokenizer.json", Tokenizer) if text.tokenizer == "words" else None
        )
        return TextCodec(self.read("tokenizer.json", Tokenizer), text, source)

    def read(self, name: str, parse: Callable[[str], Parsed]) -> Parsed:
        path = self.path / name
        try:
            return parse(path.read_text())
        except Exception as error:  # The tokenizers library raises bare Exceptions.
            raise UserError(f"Cannot read {path}: {error}") from error

    def best_weights(self, shapes: Weights, stage: str = "") -> Weights:
        """Those of the best checkpoint, or of the latest if none was evaluated yet."""
        from d2t_jax.training.checkpoints import Checkpoints

        return Checkpoints(self.path / stage / "checkpoints").best_weights(shapes)

    def check_usable(self, config: Config) -> None:
        """Refuses a folder that holds another run, or anything that is not a run."""
        if not self.exists():
            require(not self.path.is_file(), f"{self.path} is a file. Choose another --workdir.")
            names = [path.name for path in self.path.iterdir()] if self.path.exists() else []
            require(
                all(name.startswith(".") for name in names),
                f"{self.path} is not empty and is not a run folder. Choose another --workdir.",
            )
            return
        stored, asked = self.manifest().config.keys(), config.keys()
        changes = [
            f"{key} is {stored[key]!r} there and {value!r} here"
            for key, value in asked.items()
            if value != stored[key] and key not in _FREE_KEYS
        ]
        require(
            not changes,
            f"{self.path} belongs to another config: {'; '.join(changes)}. Choose another "
            "--workdir. Only budgets, logging and parallelism may change on a resume.",
        )

    def check_data(self, asked: Manifest) -> None:
        require(
            self.manifest().data_fingerprints == asked.data_fingerprints,
            f"{self.path} was trained on other data. Give the same data, or another --workdir.",
        )

    def check_shared(self) -> None:
        require(
            all(hosts.gather(self.exists())),
            f"Not all hosts see {self.path}. Give a --workdir on a shared disk or in a bucket.",
        )

    def write(self, manifest: Manifest, files: Mapping[str, str]) -> None:
        shape = manifest.shape
        family = "felix" if isinstance(shape, FelixConfig) else shape and shape.family
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        stored = {
            "format_version": FORMAT_VERSION,
            "system": "editing" if manifest.config.model.edits else "seq2seq" if shape else "copy",
            "family": family,
            **dataclasses.asdict(manifest),
            "libraries": {"d2t_jax": d2t_jax.__version__, **versions},
        }
        self.write_files({"config.json": json.dumps(stored, indent=2) + "\n", **files})

    def write_files(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            write_whole(self.path / name, text)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process ends, in whatever way."""
        if is_remote(self.path):  # A bucket has no locks, so this guards one machine only.
            path = cache_folder("locks") / hashlib.sha256(str(self.path).encode()).hexdigest()
        else:
            path = Path(self.path) / ".lock"
        try:
            held = filelock.FileLock(path).acquire(blocking=False)
        except filelock.Timeout as error:
            raise UserError(
                f"Another process is training in {self.path}. Stop it, or choose another --workdir."
            ) from error
        with held:
            yield


def predictions_file(split: str) -> str:
    return f"predictions/{split}.txt"


def scores_file(split: str) -> str:
    return f"scores/{split}.json"


def _shape_from_json(family: str, fields: dict[str, Any]) -> registry.ModelConfig | FelixConfig:
    if family == "felix":
        return FelixConfig.from_json(fields)
    return registry.config_from_json(family, fields)
