"""The wrappers of a step: `pmap` with copied weights, or `jit` over a mesh that shards them."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from d2t_jax import memory
from d2t_jax.inputs.batches import Share
from d2t_jax.nn import target
from d2t_jax.nn.compute import ROWS_AXIS
from d2t_jax.nn.loss import WeightedSum
from d2t_jax.nn.weights import Weights
from d2t_jax.training import hosts
from d2t_jax.training.batch_advice import better_batch
from d2t_jax.training.optimizers import optimizer
from d2t_jax.training.settings import TrainSettings
from d2t_jax.training.step import (
    Clock,
    Report,
    Rows,
    State,
    Task,
    abstract_state,
    eval_step,
    train_step,
)

_SMALLEST_SHARDED = 2**14
_OPTIONS: dict[str, dict[str, Any]] = {
    # The default schedule keeps a quarter more memory alive, and is no faster.
    "cpu": {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"},
    # One product for queries, keys and values would have to be copied apart again.
    "gpu": {**target.GPU_OPTIONS, "xla_gpu_dot_merger_threshold_mb": 0},
}
# A GPU's scatters add in any order, and autotuning chooses kernels by their measured speed.
_DETERMINISTIC_OPTIONS = {"xla_gpu_deterministic_ops": True, "xla_gpu_autotune_level": 0}


class Parallelism:
    """A task's compiled steps, and the placement of their inputs on the devices."""

    def __init__(self, task: Task, settings: TrainSettings) -> None:
        self._task, self._settings = task, settings
        self.mesh = jax.sharding.Mesh(np.array(target.devices()), ROWS_AXIS)
        self._by_rows = jax.NamedSharding(self.mesh, jax.P(ROWS_AXIS))
        host_count = jax.process_count()
        multiple = self.mesh.size // host_count * settings.accumulation
        self.share = Share(jax.process_index(), host_count, multiple)
        self.abstract_state: State = jax.tree.map(self._sharded, abstract_state(task, settings))
        self._shardings = jax.tree.map(lambda x: x.sharding, self.abstract_state)
        # Across hosts pmap would give each host arrays of its own, which cannot be saved as one.
        self._pmapped = settings.parallelism == "pmap" and host_count == 1
        self.train_step, self.eval_step = self._pmap() if self._pmapped else self._jit()
        self._steps: dict[tuple, tuple[jax.stages.Compiled, int]] = {}
        self._eval_steps: dict[tuple, jax.stages.Compiled] = {}
        self._on_cpu = target.platform() == "cpu"
        self.options = dict(_OPTIONS.get(target.platform(), {}))
        """For the compiler."""
        self.options |= _DETERMINISTIC_OPTIONS if settings.deterministic else {}
        self.saves_in_background = True
        """False on a CPU with too little memory for the second state that a save holds on to."""

    def initial_state(self, weights: Weights) -> State:
        """Empties `weights` as it goes, so that no weight is held twice."""
        trained = _place(weights, self.abstract_state.trained)
        init = optimizer(self._settings, self._settings.learning_rate).init
        start = jax.jit(init, out_shardings=self._shardings.optimizer)
        return State(trained, self.frozen(weights), start(trained))

    def frozen(self, weights: Weights) -> Weights:
        """Takes the frozen weights out of `weights`, and puts them on the devices."""
        return _place(weights, self.abstract_state.frozen)

    def rows(self, batch: Any) -> Rows:
        """This host's share of a batch, as the steps take it."""
        rows = self._numbered(batch)
        if self._pmapped:
            return jax.tree.map(lambda x: x.reshape(self.mesh.size, -1, *x.shape[1:]), rows)
        return jax.make_array_from_process_local_data(self._by_rows, rows)

    def is_prepared(self, rows: Rows) -> bool:
        return _shapes(rows) in self._steps

    def lower(self, batch: Any) -> jax.stages.Lowered:
        """The training step for batches of this shape. It puts nothing on a device."""

        def abstract(x: np.ndarray) -> jax.ShapeDtypeStruct:
            shape = (self.mesh.size, len(x) // self.mesh.size) if self._pmapped else x.shape[:1]
            return jax.ShapeDtypeStruct((*shape, *x.shape[1:]), x.dtype, sharding=self._by_rows)

        rows = jax.tree.map(abstract, self._numbered(batch))
        return self.train_step.lower(self.abstract_state, rows, Clock.at(0, 0))

    def prepare(self, state: State, rows: Rows, clock: Clock) -> None:
        """Call ahead of `step` for rows of a new shape, so that compiling is not timed with it."""
        compiled: Any = self.train_step.lower(state, rows, clock).compile(self.options)
        scratch = 0
        if self._on_cpu:
            sizes, devices = compiled.memory_analysis(), jax.local_device_count()
            spare = memory.physical_memory() - device_bytes(compiled) * devices
            # Linux grants any allocation, and kills the process without a word once it is used.
            if spare < 0:
                raise MemoryError
            self.saves_in_background &= spare > 4 * sizes.output_size_in_bytes * devices
            scratch = sizes.temp_size_in_bytes
        self._steps[_shapes(rows)] = compiled, scratch
        hosts.gather(None)  # A step's first collective times out if a host is still compiling.

    def batch_advice(self, rows: Rows, batches: int) -> str | None:
        """For rows that were prepared, in an epoch of `batches`. A CPU is busy with any batch."""
        if self._on_cpu:
            return None
        compiled: Any = self._steps[_shapes(rows)][0]
        scratch = compiled.memory_analysis().temp_size_in_bytes
        free = memory.device_stat(jax.local_devices()[0]) - (device_bytes(compiled) - scratch)
        parts = self.mesh.size * self._settings.accumulation
        tokens = max(x.size for x in jax.tree.leaves(rows)) // parts
        return better_batch(self._settings, tokens, batches, scratch, free)

    def step(self, state: State, rows: Rows, clock: Clock) -> tuple[State, Report]:
        """Donates `state`. On an accelerator it returns before the step has run."""
        compiled, scratch = self._steps[_shapes(rows)]
        if not self._on_cpu:
            return compiled(state, rows, clock)
        memory.expect_scratch(scratch)
        # The CPU gains nothing from a step queued ahead, and would allocate its scratch space too.
        return jax.block_until_ready(compiled(state, rows, clock))

    def evaluate(self, weights: Weights, rows: Rows) -> WeightedSum:
        if (shapes := _shapes(rows)) not in self._eval_steps:
            self._eval_steps[shapes] = self.eval_step.lower(weights, rows).compile(self.options)
            hosts.gather(None)
        return self._eval_steps[shapes](weights, rows)

    def _numbered(self, batch: Any) -> Rows:
        count = len(jax.tree.leaves(batch)[0])
        places: Any = np.arange(count, dtype=np.int32) + self.share.host * count
        return Rows(batch, places)

    def _pmap(self) -> tuple[Any, Any]:
        def total(sums: Any) -> Any:
            return jax.lax.psum(sums, ROWS_AXIS) if self.mesh.size > 1 else sums

        pmap = functools.partial(
            jax.pmap, axis_name=ROWS_AXIS, out_axes=None, devices=list(self.mesh.devices)
        )
        given = (self._task, self._settings, total)
        return (
            pmap(functools.partial(train_step, *given), in_axes=(None, 0, None), donate_argnums=0),
            pmap(functools.partial(eval_step, *given), in_axes=(None, 0)),
        )

    def _jit(self) -> tuple[Any, Any]:
        def on_mesh(step: Callable) -> Callable:
            def sharded_step(*arguments: Any) -> Any:
                with jax.sharding.use_abstract_mesh(self.mesh.abstract_mesh):
                    # Sums over global arrays are already sums over the devices.
                    return step(self._task, self._settings, lambda sums: sums, *arguments)

            return sharded_step

        whole = jax.NamedSharding(self.mesh, jax.P())
        return (
            jax.jit(on_mesh(train_step), out_shardings=(self._shardings, whole), donate_argnums=0),
            jax.jit(on_mesh(eval_step), out_shardings=whole),
        )

    def _sharded(self, array: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
        """Under `fsdp`, splits a large array along its longest axis that divides evenly."""
        axes: list[str | None] = []
        even = [axis for axis, size in enumerate(array.shape) if size % self.mesh.size == 0]
        if self._settings.parallelism == "fsdp" and even and array.size >= _SMALLEST_SHARDED:
            axes = [*[None] * max(even, key=array.shape.__getitem__), ROWS_AXIS]
        sharding = jax.NamedSharding(self.mesh, jax.P(*axes))
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding)


def device_bytes(compiled: jax.stages.Compiled) -> int:
    """The memory that a step needs on each device: its state, its batch and its scratch space."""
    sizes: Any = compiled.memory_analysis()
    kept = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return kept + sizes.temp_size_in_bytes


def _shapes(rows: Rows) -> tuple:
    return tuple(x.shape for x in jax.tree.leaves(rows))


def _place(weights: Weights, abstract: Weights) -> Weights:
    """Every host has the whole of each array, and copies its own devices' parts of it."""
    return {
        name: jax.make_array_from_callback(
            x.shape, x.sharding, np.asarray(weights.pop(name), x.dtype).__getitem__
        )
        for name, x in abstract.items()
    }
