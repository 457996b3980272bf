"""Compiles the programs of `train` or `generate` for a machine, with no GPU and no weights."""

import collections
import logging
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.decoding.policy import ACCELERATOR
from d2t_jax.decoding.programs import size_in_bytes
from d2t_jax.errors import UserError, require
from d2t_jax.nn import target
from d2t_jax.studies.estimates import hlo, roofline
from d2t_jax.studies.estimates.gpus import Machine
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.seq2seq import Seq2SeqRecipe, seq2seq_recipe
from d2t_jax.systems.seq2seq.finetuning import Seq2SeqTask
from d2t_jax.systems.seq2seq.initial_checkpoint import InitialCheckpoint
from d2t_jax.systems.seq2seq.shortcuts import lower_search
from d2t_jax.training.meter import Stage, Work
from d2t_jax.training.parallelism import Parallelism, device_bytes

# Tuning would time kernels on a device.
_WITHOUT_A_DEVICE = {**target.GPU_OPTIONS, "xla_gpu_autotune_level": 0}
_WEIGHTLESS = {
    "model.pretrained": False,
    "model.lora_rank": None,
    "model.lora_alpha": None,
    "model.lora_targets": (),
    "edit.language_model": None,
}
_SAMPLED_RECORDS = 1000
_logger = logging.getLogger(__name__)


class Estimate(NamedTuple):
    figures: dict[str, Any]
    program: str
    """The compiled program in which most of the time is spent."""


class _Step(NamedTuple):
    """One network's training step, on its usual batch."""

    program: str
    kernels: list[hlo.Kernel]
    examples: float
    memory: int
    """For the batch that needs the most."""


def training(config: Config, machine: Machine) -> Estimate:
    """A system of several networks takes one step of each."""
    require(
        not config.model.fused_attention,
        "cuDNN's kernels cannot be compiled without a GPU. Turn model.fused_attention off.",
    )
    with target.compiling_for(absent_devices(machine)):
        steps = [_step(stage, config) for stage in weightless_stages(config)]
    seconds = [roofline.least_seconds(step.kernels, machine) for step in steps]
    per_example = sum(time / step.examples for time, step in zip(seconds, steps, strict=True))
    figures = {
        **_fit(max(step.memory for step in steps), machine),
        "examples_per_step": round(statistics.mean(step.examples for step in steps), 1),
        **roofline.figures([kernel for step in steps for kernel in step.kernels], machine),
        "best_examples_per_second": round(1 / per_example),
    }
    return Estimate(figures, steps[seconds.index(max(seconds))].program)


def generation(config: Config, machine: Machine) -> Estimate:
    """The kernels are those of one turn. The training texts say how long inputs and texts are."""
    seq2seq_recipe(config)
    records = splits.open_training_data(config.data, with_test=False).train
    model_config, codec, *_ = _start(config, records)
    examples = [codec.example(record) for record in splits.spread(records, _SAMPLED_RECORDS)]
    sources = [example.source_length for example in examples]
    texts = [length for example in examples for length in example.target_lengths]
    require(len(texts) > 0, "The training data has no texts, which would say how long one is.")
    devices = absent_devices(machine)
    with target.compiling_for(devices):
        # Longer inputs get fewer slots, and no more memory.
        usual = statistics.median_high(sources)
        search = lower_search(model_config, config.decode, usual, devices, machine.usable_memory)
    admit, advance = (compile_without_device(each) for each in (search.admit, search.advance))
    program, capacity = advance.as_text() or "", search.capacity
    kernels, intake = hlo.kernels(program), capacity.intake

    tokens_per_turn = capacity.slots * search.turn.steps
    per_token = roofline.least_seconds(kernels, machine) / tokens_per_turn
    per_intake = roofline.least_seconds(hlo.kernels(admit.as_text() or ""), machine)
    taken = min(intake.inputs, intake.rows * intake.width / statistics.mean(sources))
    # A text holds its slot to the end of its last turn.
    turns = statistics.mean(math.ceil(length / search.turn.steps) for length in texts)
    per_input = per_intake / taken + per_token * turns * search.turn.steps
    other_workers = (ACCELERATOR.workers - 1) * size_in_bytes(search.state) // machine.count
    figures = {
        **_fit(max(map(device_bytes, (admit, advance))) + other_workers, machine),
        "slots": capacity.slots,
        "tokens_per_turn": tokens_per_turn,
        **roofline.figures(kernels, machine),
        "best_inputs_per_second": round(machine.count / per_input),
    }
    return Estimate(figures, program)


def absent_devices(machine: Machine) -> Sequence[jax.Device]:
    """Devices that programs can be compiled for, and not run on."""
    try:
        return topologies.get_topology_desc(
            machine.gpu,
            "cuda",
            target_config=machine.target_config(),
            topology=f"1x1x{machine.count}",
        ).devices
    except (NotImplementedError, RuntimeError) as error:
        raise UserError(
            "Compiling for a GPU takes NVIDIA's compiler, though no GPU. On Linux, install "
            f"d2t_jax[cuda13]. JAX says: {error}"
        ) from error


def compile_without_device(
    lowered: jax.stages.Lowered, options: Mapping[str, Any] | None = None
) -> jax.stages.Compiled:
    return lowered.compile({**(options or {}), **_WITHOUT_A_DEVICE})


def _fit(memory: int, machine: Machine) -> dict[str, Any]:
    return {
        "devices": f"{machine.count} x {machine.gpu}",
        "fits": memory <= machine.usable_memory,
        "memory_gib": round(memory / 2**30, 1),
        "usable_memory_gib": round(machine.usable_memory / 2**30, 1),
    }


def _step(stage: Stage, config: Config) -> _Step:
    devices = Parallelism(stage.task, config.train)
    epoch = stage.task.batches(0, devices.share)
    require(len(epoch) > 0, "The training data has no texts, so there is no step to compile.")
    by_shape, works = {}, collections.defaultdict(list)
    for batch in epoch:
        shape = tuple(array.shape for array in jax.tree.leaves(batch))
        by_shape[shape] = batch
        works[shape].append(stage.work(batch))
    _logger.info("Compiling the %s step for %d shape(s).", stage.name or "training", len(works))
    # Deterministic kernels cannot be chosen without a device.
    options = {**devices.options, "xla_gpu_deterministic_ops": False}
    compiled = {
        shape: compile_without_device(devices.lower(batch), options)
        for shape, batch in by_shape.items()
    }
    usual = max(works, key=lambda shape: len(works[shape]))
    program = compiled[usual].as_text() or ""
    examples = Work.total(works[usual]).examples / len(works[usual])
    return _Step(program, hlo.kernels(program), examples, max(map(device_bytes, compiled.values())))


def weightless_stages(config: Config) -> list[Stage]:
    """Augmentation is left out, since making its copies can take a model's weights."""
    if not isinstance(recipe_for(config), Seq2SeqRecipe):
        return recipe_for(_weightless(config)).benchmark_stages(None)
    records = splits.open_training_data(config.data, with_test=False).train
    model_config, codec, weights, _ = _start(config, records)
    task = Seq2SeqTask(config, model_config, codec, records)
    return [Stage("", task, weights, task.work)]


def _start(config: Config, records: Sequence[Record]) -> InitialCheckpoint:
    return seq2seq_recipe(_weightless(config)).initial_checkpoint(records)


def _weightless(config: Config) -> Config:
    """The same model with random weights, which are neither downloaded nor drawn."""
    accepts = recipe_for(config).accepts
    return config.override({key: value for key, value in _WEIGHTLESS.items() if accepts(key)})
