"""A run while it is trained: what a recipe gets in order to fill the run's folder.

On several hosts every host makes the same calls, and this class keeps them in step.
"""

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

import d2t_jax
from d2t_jax import memory
from d2t_jax.config import DECISIVE_CHOICES, Config, TrainSettings
from d2t_jax.data.cache import cache_folder
from d2t_jax.data.corpora import CORPORA
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, require
from d2t_jax.files import is_remote, list_folder
from d2t_jax.metrics.scoring import check_references
from d2t_jax.nn.compute import product_dtype
from d2t_jax.nn.weights import Weights
from d2t_jax.systems import leakage, migrate, stored_plugins
from d2t_jax.systems.base import System
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.run_folder import Manifest, RunFolder
from d2t_jax.training import hosts, loop
from d2t_jax.training.callbacks import Audience
from d2t_jax.training.checkpoints import Checkpoints
from d2t_jax.training.progress import Progress
from d2t_jax.training.settings import MAY_CHANGE_ON_RESUME
from d2t_jax.training.step import Task

_logger = logging.getLogger(__name__)
_LIBRARIES = ("jax", "flax", "optax", "orbax-checkpoint", "grain", "tokenizers", "sacrebleu")
# The data is compared by its fingerprint, wherever it lies and however it is read.
_FREE_KEYS = {f"train.{key}" for key in MAY_CHANGE_ON_RESUME} | {
    *("data.path", "data.sheet", "data.encoding", "data.skip_invalid", "mix.path"),
    *("data.header_row", "data.verbatim", "data.extra"),
    *("train.precision", "order.epochs", "decode.batch_size", "decode.guard"),
}


class TrainingRun(RunFolder):
    config: Config
    """The config to train with, in which `train.precision` is resolved."""
    train: Sequence[Record]
    """These records are read from the cache on each access, and only then."""
    dev: Sequence[Record]
    test: Sequence[Record]
    """The inputs that the run will be scored on. This and `dev` may be empty."""
    left_out: int
    """How many training records were left out because dev or test has their input."""
    seen: leakage.Seen

    audience: Audience
    """Who is told what the run logs. Whoever trains may set it."""
    load_system: Callable[[str, Mapping[str, object], str], System]
    """Opens a teacher with these overrides, behind this guard. Whoever trains sets it."""

    def __init__(self, config: Config, workdir: str | Path, final_test: bool = True) -> None:
        """Reads the data and checks the folder, but writes nothing."""
        super().__init__(workdir)
        manifest = self.manifest() if self.exists() else None
        config = recipe_for(config).completed(manifest.config if manifest else None)
        self._asked = config = migrate.resumed_config(config, manifest) if manifest else config
        self._check_config()
        self._check_plugins()
        self.audience = Audience()
        settings, data = migrate.open_data(config.data, manifest, final_test)
        self.config = self._asked = config = dataclasses.replace(config, data=settings)
        if recipe_for(config).accepts("train.precision"):
            self.config = config.override({"train.precision": self._precision()})
        self.train, self.dev, self.test, self.left_out = data
        if self.test:
            check_references(self.test)
        self._fingerprints = data.fingerprints
        is_listed = (self.path / leakage.FILE).exists()
        self.seen = leakage.of_run(self) if is_listed else leakage.gather(config, self.train)
        leakage.check(config, self.seen, self.test)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes out. The system frees the lock however this process ends."""
        if is_remote(self.path):  # A bucket has no locks, so this guards one machine only.
            path = cache_folder("locks") / hashlib.sha256(str(self.path).encode()).hexdigest()
        else:
            path = Path(self.path) / ".lock"
        lock = filelock.FileLock(path, blocking=False)

        def acquire() -> None:
            try:
                lock.acquire()
            except filelock.Timeout as error:
                raise UserError(
                    f"Another process is training in {self.path}. Stop it, or choose another "
                    "--workdir."
                ) from error

        try:
            self.once(acquire)
            self._check_config()  # Again, now that no other process can start a run here.
            self._check_data()
            yield
        finally:
            lock.release()

    def add_data(self, name: str, fingerprint: str) -> None:
        """Declares further training data, which a resume must then match. Call before `begin`."""
        self._fingerprints[name] = fingerprint
        self._check_data()

    def begin(self, files: Mapping[str, str] | None = None, **fields: Any) -> None:
        """Writes config.json and `files`. From then on, the folder belongs to this config.

        `fields` are those of `Manifest` that describe the model. A resume keeps the stored ones.
        """
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        now: dict[str, Any] = {
            "libraries": {"d2t_jax": d2t_jax.__version__, **versions},
            "precision": self.config.train.precision,
        }
        config = _with_absolute_paths(self._asked)
        manifest = self.manifest() if self.exists() else Manifest(config, self._fingerprints, **now)
        resumes = manifest.resumes + ([] if now == _last_start(manifest) else [now])
        manifest = dataclasses.replace(manifest, config=config, resumes=resumes, **fields)
        files = {"config.json": manifest.to_json(), **self._plugins_file, **(files or {})}
        self.once(lambda: self.write_files(files))
        require(
            all(hosts.gather(self.exists())),
            f"Not all hosts see {self.path}. Give a --workdir on a shared disk or in a bucket.",
        )
        self.write_once(leakage.FILE, lambda: json.dumps(self.seen))

    def once(self, action: Callable[[], object]) -> None:
        """Runs `action` on the first host only. The others wait for it, and fail if it fails."""
        hosts.gather(None)  # A slow host must not read what the action is about to write.
        hosts.on_first(action)

    def has(self, name: str) -> bool:
        """Whether the folder holds this file. All hosts get the same answer."""
        return all(hosts.gather((self.path / name).exists()))

    def write_once(self, name: str, make: Callable[[], str]) -> None:
        """Writes a file unless an earlier start has, so that a resume sees the same content."""
        if not self.has(name):
            self.once(lambda: self.write_files({name: make()}))

    def has_checkpoint(self, stage: str = "") -> bool:
        return Checkpoints(self.path / stage / "checkpoints").progress() is not None

    def fit(
        self,
        task: Task,
        initial_weights: Callable[[], Weights],
        stage: str = "",
        settings: TrainSettings | None = None,
        saves_frozen: bool = True,
    ) -> Progress:
        """Trains one network to the end of its budget, in the subfolder `stage`."""
        with memory.explain_out_of_memory(memory.TRAINING_CURE):
            settings, audience = settings or self.config.train, self.audience._replace(stage=stage)
            folder = self.path / stage
            return loop.train(task, settings, folder, initial_weights, saves_frozen, audience)

    def _precision(self) -> str:
        """With `auto`, a resume keeps its precision, so that a run does not change unnoticed."""
        asked = self._asked.train.precision
        here = product_dtype(asked)
        before = _last_start(self.manifest())["precision"] if self.exists() else None
        if asked != "auto" or before in (None, here):
            return here
        _logger.warning(
            "This run goes on in %s, though %s is faster on this hardware. To change that, pass "
            "--config.train.precision=%s.",
            *(before, here, here),
        )
        return before

    def _check_config(self) -> None:
        """Refuses a folder that holds another run, or anything that is not a run."""
        if not self.exists():
            require(not self.path.is_file(), f"{self.path} is a file. Choose another --workdir.")
            names = [path.name for path in list_folder(self.path)]
            require(
                all(name.startswith(".") for name in names),
                f"{self.path} is not empty and is not a run folder. Choose another --workdir.",
            )
            return
        before = self.manifest().config
        stored, recipes = before.keys(), [recipe_for(before), recipe_for(self._asked)]
        changes = [
            f"{key} is {stored[key]!r} there and {value!r} here"
            for key, value in self._asked.keys().items()
            if value != stored[key] and key not in _FREE_KEYS and any(x.uses(key) for x in recipes)
        ]
        require(
            not changes,
            f"{self.path} belongs to another config: {'; '.join(changes)}. Choose another "
            "--workdir. Only budgets, logging, precision and parallelism may change on a resume.",
        )

    def _check_plugins(self) -> None:
        # A plugin that failed before anything was saved may be mended. A stage has a subfolder.
        folders = {path.name for path in list_folder(self.path) if path.is_dir()}
        if folders - {"checkpoints", "tensorboard"} or self.has_checkpoint():
            stored_plugins.check(self, self._asked, DECISIVE_CHOICES)
        hosts.from_each(lambda: len(self._asked.plugins()))  # No host may fail alone.
        self._plugins_file = stored_plugins.files(self._asked.plugins(DECISIVE_CHOICES))
        require(
            all(other == self._plugins_file for other in hosts.gather(self._plugins_file)),
            "The hosts have different versions of a plugin. Give them all the same file.",
        )

    def _check_data(self) -> None:
        require(
            not self.exists()
            or self._fingerprints.items() <= self.manifest().data_fingerprints.items(),
            f"{self.path} was trained on other data. Give the same data, or another --workdir. "
            + migrate.OTHER_READING,
        )


def _last_start(manifest: Manifest) -> dict[str, Any]:
    first = {"libraries": manifest.libraries, "precision": manifest.precision}
    return manifest.resumes[-1] if manifest.resumes else first


def _with_absolute_paths(config: Config) -> Config:
    paths = {key: path for key, path in config.keys().items() if key.endswith(".path") and path}
    changes: dict[str, object] = {key: Path(x).expanduser().resolve() for key, x in paths.items()}
    extra = [x if x in CORPORA else Path(x).expanduser().resolve() for x in config.data.extra]
    return config.override(changes | {"data.extra": extra})
