"""The folder that a training run leaves. It holds no code, and can be moved."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from etils import epath

from d2t_jax.config import Config
from d2t_jax.errors import UserError, require
from d2t_jax.files import forget_listings, is_remote, write_whole
from d2t_jax.systems import migrate

if TYPE_CHECKING:
    from d2t_jax.nn.weights import Weights

SPEED_FILE = "scores/speed.json"

Parsed = TypeVar("Parsed")


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The content of config.json. Its fields are part of the stored format."""

    config: Config
    data_fingerprints: dict[str, str]
    family: str | None = None
    shape: dict[str, Any] | None = None
    """The fields of the model's config, or None for a system without weights."""
    model_revision: str | None = None
    pinned: dict[str, str] = dataclasses.field(default_factory=dict)
    """The commit of each other hub model that the run uses."""
    libraries: dict[str, str] = dataclasses.field(default_factory=dict)
    precision: str | None = None
    """What `train.precision` came to. This and `libraries` are those of the first start."""
    resumes: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    """The `libraries` and `precision` of each later start at which they changed."""
    base: dict[str, str] | None = None
    """For a LoRA run, the `name` of the model that it adapts and the `sha256` of its weights."""

    def model_config(self, parse: Callable[[dict[str, Any]], Parsed]) -> Parsed:
        try:
            return parse(self.shape or {})
        except (KeyError, TypeError) as error:
            raise UserError(f"The shape in the run's config.json is damaged: {error!r}") from error

    def to_json(self) -> str:
        stored = {"format_version": migrate.FORMAT_VERSION, **dataclasses.asdict(self)}
        return json.dumps(stored, indent=2) + "\n"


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
            config = migrate.stored_config(stored, self.path)
            names = {field.name for field in dataclasses.fields(Manifest)} - {"config"}
            fields = {name: stored[name] for name in names & stored.keys()}
            return Manifest(config, **fields)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self.path / 'config.json'} is damaged: {error!r}") from error

    def read(self, name: str, parse: Callable[[str], Parsed]) -> Parsed:
        path = self.path / name
        try:
            return parse(path.read_text())
        except Exception as error:  # The tokenizers library raises bare Exceptions.
            raise UserError(f"Cannot read {path}: {error}") from error

    def best_weights(self, shapes: "Weights", stage: str = "") -> "Weights":
        """Reads the best checkpoint, or the latest if none has been evaluated yet."""
        from d2t_jax.training.checkpoints import Checkpoints

        return Checkpoints(self.path / stage / "checkpoints").best_weights(shapes)

    def write_files(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            write_whole(self.path / name, text)


def predictions_file(split: str) -> str:
    return f"predictions/{split}.txt"


def scores_file(split: str) -> str:
    return f"scores/{split}.json"
