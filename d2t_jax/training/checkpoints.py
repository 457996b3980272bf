"""A run's checkpoints, which Orbax writes in the background.

A folder keeps the latest checkpoint, the one before it, and the best ones that those two name.
Orbax deletes older ones only once the new one is complete, so a kill at any moment loses no
checkpoint. Each checkpoint holds checksums of its arrays, which every read checks.
"""

import concurrent.futures
import dataclasses
import json
import logging
import zlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from jaxtyping import Array, Bool, UInt32

from d2t_jax.errors import UserError, require
from d2t_jax.files import is_remote, list_folder, write_whole
from d2t_jax.nn.weights import Weights
from d2t_jax.training import hosts
from d2t_jax.training.progress import Progress
from d2t_jax.training.step import State

_PROGRESS = "progress/metadata"
_COMPLETE = "commit_success.txt"
_SPREAD, _MIX = 0x9E3779B1, np.uint32(0x85EBCA6B)
_logger = logging.getLogger(__name__)


class Checkpoints:
    """Reads the checkpoints in a folder, and changes nothing there."""

    def __init__(self, folder: epath.Path) -> None:
        self._folder = folder

    def steps(self) -> list[int]:
        """The saved steps, latest first."""
        paths = [path for path in list_folder(self._folder) if path.name.isdigit()]
        if is_remote(self._folder):  # A bucket has no renames, so a save in progress shows too.
            paths = [path for path in paths if (path / _COMPLETE).exists()]
        return sorted((int(path.name) for path in paths), reverse=True)

    def progress(self) -> Progress | None:
        """The progress of the latest checkpoint that has a readable one, or None in a new run."""
        errors = []
        for step in self.steps():
            try:
                return self._progress(step)
            except UserError as error:
                errors.append(error)
        if errors:
            raise UserError(f"{errors[0]} Copy the run again.")
        return None

    def best_weights(self, shapes: Weights) -> Weights:
        """The best checkpoint's weights, or the latest one's if none was evaluated yet."""
        progress, steps = self.progress(), self.steps()
        if progress is None:
            raise UserError(
                f"{self._folder.parent} has no checkpoint yet. Let its training run longer."
            )
        if progress.step != steps[0]:
            _logger.warning(
                "The checkpoint %s is damaged. Using the best one up to step %d.",
                *(self._folder / str(steps[0]), progress.step),
            )
        self._forget_lost_best(progress)
        step = progress.step if progress.best_step is None else progress.best_step
        try:
            return self.weights(step, shapes)
        except UserError as error:
            other = ", or delete that folder to use another checkpoint" if len(steps) > 1 else ""
            raise UserError(f"{error} Copy the run again{other}.") from error

    def weights(self, step: int, shapes: Weights) -> Weights:
        """One checkpoint's weights, in host memory."""
        targets = {name: np.empty(x.shape, x.dtype) for name, x in shapes.items()}
        weights = self._read(step, "weights", targets)
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            hashes = dict(zip(weights, threads.map(_hash, weights.values()), strict=True))
        self._verify(step, {"weights": _checksum(hashes)})
        return weights

    def resume(self, abstract: State) -> tuple[State, Progress] | None:
        """Restores the latest intact checkpoint onto the devices that `abstract` names.

        All hosts must call this together. In a new run it returns None.
        """
        errors = []
        for step in hosts.gather(self.steps())[0]:
            try:
                state, progress = self._restore(step, abstract), self._progress(step)
            except UserError as error:
                errors.append(error)
                continue
            for damage in errors:
                _logger.warning("%s Going on from the checkpoint of step %d.", damage, step)
            self._forget_lost_best(progress)
            return state, progress
        if errors:
            raise UserError(f"{errors[0]} Copy the run again, or train in another --workdir.")
        return None

    def _restore(self, step: int, abstract: State) -> State:
        targets, items = _items(abstract), {}
        # Each host reads its own shards, so damage may show on one host alone.
        hosts.from_each(
            lambda: items.update({name: self._read(step, name, x) for name, x in targets.items()})
        )
        self._verify(step, _inspect(items)[0])
        optimizer = [items["optimizer"][path] for path in targets.get("optimizer", ())]
        return State(
            {name: items["weights"][name] for name in abstract.trained},
            {name: items["weights"][name] for name in abstract.frozen},
            jax.tree.unflatten(jax.tree.structure(abstract.optimizer), optimizer),
        )

    def _progress(self, step: int) -> Progress:
        path = self._folder / str(step)
        try:
            require((path / _COMPLETE).exists(), self._unreadable(step, "it is incomplete"))
            return Progress(**json.loads((path / _PROGRESS).read_text()))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(self._unreadable(step, error)) from error

    def _read(self, step: int, item: str, targets: Weights) -> Weights:
        args = ocp.args.PyTreeRestore(targets, ocp.checkpoint_utils.construct_restore_args(targets))
        try:
            return ocp.PyTreeCheckpointHandler().restore(self._folder / str(step) / item, args=args)
        except (MemoryError, jax.errors.JaxRuntimeError):
            raise  # The device is at fault, and not the checkpoint.
        except Exception as error:  # Orbax wraps a failed read in a bare Exception.
            raise UserError(self._unreadable(step, error)) from error

    def _verify(self, step: int, checksums: dict[str, int]) -> None:
        stored = self._progress(step).checksums  # Checkpoints of version 0.1 have none.
        for item in stored.keys() & checksums.keys():
            cause = f"the checksum of its {item} is wrong, so its files are damaged"
            require(stored[item] == checksums[item], self._unreadable(step, cause))

    def _forget_lost_best(self, progress: Progress) -> None:
        if progress.best_step not in (None, *self.steps()):
            _logger.warning(
                "The best checkpoint, %s, is gone. That of step %d takes its place.",
                *(self._folder / str(progress.best_step), progress.step),
            )
            progress.best_step, progress.best_value, progress.evaluation_due = None, None, True

    def _unreadable(self, step: int, cause: object) -> str:
        return f"Cannot read the checkpoint {self._folder / str(step)}: {str(cause)[:300]}."


class CheckpointWriter:
    """Saves in the background, one checkpoint at a time. All hosts must call it together."""

    def __init__(self, folder: epath.Path, resumed_step: int | None) -> None:
        """Deletes what an interrupted save left, and the damaged checkpoints that were skipped."""
        self._folder, self._best = folder, _KeepStep()
        hosts.on_first(lambda: self._delete_after(resumed_step))
        policies = ocp.checkpoint_managers
        options = ocp.CheckpointManagerOptions(
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(2), self._best]),
            lightweight_initialize=True,
        )
        # Weights hardly compress, and trying takes longer than writing them.
        arrays = ocp.PyTreeCheckpointHandler(use_compression=False)
        handlers = {"weights": arrays, "optimizer": arrays, "progress": ocp.JsonCheckpointHandler()}
        self._manager = ocp.CheckpointManager(folder, options=options, item_handlers=handlers)
        self._background = concurrent.futures.ThreadPoolExecutor(1)
        self._pending: list[concurrent.futures.Future] = []

    def save(self, state: State, progress: Progress) -> None:
        """Returns once Orbax has the arrays in host memory, so the next step may donate them.

        For a step that is saved already, only the progress is written again. Weights that are not
        finite raise FloatingPointError, and are not saved.
        """
        if progress.step == self._manager.latest_step():
            text = json.dumps(dataclasses.asdict(progress))
            self._pending.append(self._background.submit(self._amend, progress.step, text))
            return
        self.wait()
        items = _items(state)
        progress.checksums, finite = _inspect(items)
        if not finite:
            raise FloatingPointError
        # The step's evaluation may choose a new best. The checkpoint before still names this one.
        self._best.step = progress.best_step
        args = ocp.args.Composite(
            **{item: ocp.args.PyTreeSave(arrays) for item, arrays in items.items()},
            progress=ocp.args.JsonSave(dataclasses.asdict(progress)),
        )
        try:
            self._manager.save(progress.step, args=args, force=True)
        except (OSError, ValueError) as error:
            raise self._unwritable(error) from error
        self._pending.append(self._background.submit(self._manager.wait_until_finished))

    def wait(self) -> None:
        """Returns once all that was saved is stored. If that failed on any host, all raise."""
        pending, self._pending = self._pending, []

        def finish() -> None:
            for job in pending:
                if error := job.exception():
                    raise self._unwritable(error) from error

        hosts.from_each(finish)

    def close(self) -> None:
        """Lets a save in progress finish, so that an error in training does not lose it."""
        self._background.shutdown()

    def _amend(self, step: int, progress: str) -> None:
        path = self._folder / str(step)
        if hosts.is_first() and (path / _COMPLETE).exists():  # Its save may have failed.
            write_whole(path / _PROGRESS, progress)

    def _delete_after(self, last: int | None) -> None:
        for path in list_folder(self._folder):
            step, _, temporary = path.name.partition(".")
            if step.isdigit() and (
                temporary or last is None or int(step) > last or not (path / _COMPLETE).exists()
            ):
                path.rmtree()

    def _unwritable(self, error: BaseException) -> UserError:
        return UserError(
            f"Cannot write a checkpoint in {self._folder}: {str(error)[:300]}\nEarlier checkpoints "
            "are intact. If the disk is full, free some space. The same command resumes."
        )


@dataclasses.dataclass
class _KeepStep:
    """A preservation policy for Orbax, whose own `BestN` needs a step's score before its save."""

    step: int | None = None

    def should_preserve(self, checkpoints: Sequence[Any], **_: object) -> list[bool]:
        return [checkpoint.step == self.step for checkpoint in checkpoints]


def _items(state: State) -> dict[str, Weights]:
    """The optimiser's state is stored flat, so that it does not depend on optax's classes."""
    optimizer = {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(state.optimizer)
    }
    # Plain SGD has no state, and Orbax refuses an empty item.
    return {"weights": state.weights} | ({"optimizer": optimizer} if optimizer else {})


def _inspect(items: dict[str, Weights]) -> tuple[dict[str, int], bool]:
    """The checksum of each item, and whether all weights are finite."""
    found = jax.device_get(jax.tree.map(_inspect_array, items))
    checksums = {
        item: _checksum({name: hashed for name, (hashed, _) in arrays.items()})
        for item, arrays in found.items()
    }
    return checksums, all(finite for _, finite in found["weights"].values())


# A model has few shapes. One program for all its arrays would take seconds longer to compile.
@jax.jit
def _inspect_array(array: Array) -> tuple[UInt32[Array, ""], Bool[Array, ""]]:
    if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):  # An optimiser may add noise.
        array = jax.random.key_data(array)
    return _hash(array), jnp.isfinite(array).all()


def _hash(array: Any) -> UInt32[Array, ""]:
    """Mixes each element's bits with its position, and adds up the results modulo 2**32.

    A sum of integers is exact in any order. So NumPy and any number of devices agree on it, and
    no array has to leave its devices. Stored checksums depend on every detail of this function.
    """
    xp = array.__array_namespace__()
    bits = xp.atleast_1d(array).view(f"uint{8 * array.dtype.itemsize}").astype(np.uint32)
    for axis, index in enumerate(xp.indices(bits.shape, np.uint32, sparse=True)):
        bits += index * np.uint32(pow(_SPREAD, axis + 1, 2**32))
    bits ^= bits >> 16
    bits *= _MIX
    bits ^= bits >> 13
    return bits.sum(dtype=np.uint32)


def _checksum(hashes: dict[str, Any]) -> int:
    return zlib.crc32(np.array([hashes[name] for name in sorted(hashes)], "<u4").tobytes())
