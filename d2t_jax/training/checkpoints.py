"""Orbax checkpoints: the latest, and the best that it names.

A checkpoint appears by one rename, with the step of the best one inside it, and older ones go
only after that. So whenever a run is killed, its latest and its best are whole and agree.
"""

import dataclasses
import json
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from d2t_jax.errors import UserError
from d2t_jax.files import forget_listings, is_remote, write_whole
from d2t_jax.nn.weights import Weights
from d2t_jax.training import hosts
from d2t_jax.training.progress import Progress
from d2t_jax.training.step import State

_PROGRESS = "progress/metadata"


class Checkpoints:
    def __init__(self, folder: epath.Path) -> None:
        self._folder = folder

    def progress(self) -> Progress | None:
        """That of the latest checkpoint, if there is one."""
        steps = [int(path.name) for path in self._entries() if _is_whole(path)]
        if (
            not steps
            and not is_remote(self._folder)
            and any(x.name.isdigit() for x in self._entries())
        ):
            raise UserError(f"No checkpoint in {self._folder} is whole. Copy the run again.")
        if not steps:
            return None
        path = self._folder / str(max(steps)) / _PROGRESS
        try:
            return Progress(**json.loads(path.read_text()))
        except (OSError, ValueError, TypeError) as error:
            raise _damaged(path, error) from error

    def save(self, state: State, progress: Progress) -> None:
        """Call after `prune`, which clears away what an interrupted save left."""
        path = self._folder / str(progress.step)
        items = ocp.args.Composite(
            weights=ocp.args.PyTreeSave(state.weights),
            optimizer=ocp.args.PyTreeSave(_by_path(state.optimizer)),
            progress=ocp.args.JsonSave(dataclasses.asdict(progress)),
        )
        try:
            if not hosts.gather(path.exists())[0]:
                _checkpointer().save(path, args=items)
            elif hosts.is_first():  # The step was saved before it was evaluated.
                write_whole(path / _PROGRESS, json.dumps(dataclasses.asdict(progress)))
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot write the checkpoint {path}: {str(error)[:300]}\nEarlier checkpoints are "
                "intact. If the disk is full, free some space. The same command resumes."
            ) from error
        self.prune(progress)

    def prune(self, progress: Progress | None) -> None:
        """Deletes all but the latest and the best."""
        keep = {str(progress.step), str(progress.best_step)} if progress else set()

        def delete() -> None:
            for path in self._entries():
                if path.name not in keep and path.name.partition(".")[0].isdigit():
                    path.rmtree()

        hosts.on_first(delete)

    def restore(self, step: int, abstract: State) -> State:
        """Onto the devices that `abstract` names, whichever ones saved it."""
        optimizer = _by_path(abstract.optimizer)
        stored = self._restore(step, weights=abstract.weights, optimizer=optimizer)
        leaves = [stored["optimizer"][path] for path in optimizer]
        return State(
            {name: stored["weights"][name] for name in abstract.trained},
            {name: stored["weights"][name] for name in abstract.frozen},
            jax.tree.unflatten(jax.tree.structure(abstract.optimizer), leaves),
        )

    def best_weights(self, shapes: Weights) -> Weights:
        """The best checkpoint's weights, or the latest one's if none was evaluated yet."""
        if (progress := self.progress()) is None:
            raise UserError(
                f"{self._folder.parent} has no checkpoint yet. Let its training run longer."
            )
        return self.weights(
            progress.step if progress.best_step is None else progress.best_step, shapes
        )

    def weights(self, step: int, shapes: Weights) -> Weights:
        """In host memory."""
        targets = {name: np.empty(x.shape, x.dtype) for name, x in shapes.items()}
        return self._restore(step, weights=targets)["weights"]

    def _restore(self, step: int, **targets: Weights) -> Any:
        items = {
            name: ocp.args.PyTreeRestore(tree, ocp.checkpoint_utils.construct_restore_args(tree))
            for name, tree in targets.items()
        }
        path = self._folder / str(step)
        try:
            return _checkpointer().restore(path, args=ocp.args.Composite(**items))
        except Exception as error:  # Orbax wraps a failed read in a bare Exception.
            raise _damaged(path, error) from error

    def _entries(self) -> list[epath.Path]:
        forget_listings(self._folder)
        return list(self._folder.iterdir()) if self._folder.exists() else []


def _checkpointer() -> ocp.Checkpointer:
    # Weights hardly compress, and trying takes longer than writing them.
    arrays = ocp.PyTreeCheckpointHandler(use_compression=False)
    registry = ocp.DefaultCheckpointHandlerRegistry()
    for name in ("weights", "optimizer"):
        registry.add(name, ocp.args.PyTreeSave, arrays)
        registry.add(name, ocp.args.PyTreeRestore, arrays)
    registry.add("progress", ocp.args.JsonSave, ocp.JsonCheckpointHandler())
    return ocp.Checkpointer(ocp.CompositeCheckpointHandler(handler_registry=registry))


def _by_path(tree: Any) -> Weights:
    """Flat, so that what is stored does not depend on optax's classes."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _is_whole(path: epath.Path) -> bool:
    """Orbax leaves a mark at the end. In a bucket, which has no renames, that is the only sign."""
    return path.name.isdigit() and (path / "commit_success.txt").exists()


def _damaged(path: epath.Path, error: Exception) -> UserError:
    return UserError(f"Cannot read the checkpoint {path}: {str(error)[:300]} Copy the run again.")
