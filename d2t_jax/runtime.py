"""Settings of the whole process, which commands make and library calls leave alone."""

import importlib.util
import logging
import os
import re
import sys
import time
from typing import NamedTuple

from d2t_jax import memory
from d2t_jax.data.cache import cache_folder
from d2t_jax.errors import UserError, require
from d2t_jax.files import is_remote

# JAX needs its CPU backend beside an accelerator's.
_BACKENDS = {"gpu": "cuda,cpu", "tpu": "tpu,cpu", "cpu": "cpu"}
_CURES = {
    "gpu": "Check that nvidia-smi lists one, and install d2t_jax[cuda13], or d2t_jax[cuda12] if "
    "the driver is older than 580",
    "tpu": "Run on a TPU VM, and install d2t_jax[tpu]",
    "cpu": "Check the installation of JAX",
}
_started: float | None = None


class Cluster(NamedTuple):
    """How a host finds the others. With no fields given, JAX asks Slurm or the TPU pod."""

    coordinator: str | None = None
    processes: int | None = None
    process_id: int | None = None


def start(platform: str | None = None, cluster: Cluster | None = None) -> None:
    """Sets up JAX, and refuses a `platform` that is absent. Call before JAX starts a device.

    With a `cluster`, this process joins the other hosts.
    """
    global _started
    _started = time.monotonic()
    # An accelerator's library aborts on a flag that it does not know.
    on_cpu = platform == "cpu" or not any(map(importlib.util.find_spec, ("libtpu", "jax_plugins")))
    if on_cpu:
        memory.keep_freed_memory()
        # Fused with a softmax, products run in float32. The user's flags come last, and win.
        flags = "--xla_cpu_experimental_ynn_fusion_type=individual_dot,reduce"
        os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", not on_cpu)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    if platform:
        jax.config.update("jax_platforms", _BACKENDS[platform])
    if cluster is not None:
        _join_hosts(*cluster)
    if platform:
        _require_platform(platform)
    several = cluster is not None and jax.process_count() > 1
    # On a TPU pod this index follows the chips' topology, and need not be the worker's number.
    if several and jax.process_index():
        logging.getLogger("d2t_jax").setLevel(logging.WARNING)
    # Hosts must compile in step, and only the first writes a cache, so theirs must be a shared one.
    # Whoever can write to a cache can run code here, so only the user may name such a folder.
    if (cache := os.environ.get("JAX_COMPILATION_CACHE_DIR")) is None and not several:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
    if cache and is_remote(cache):
        # JAX would give XLA's autotuner the bucket's address as the path of a local folder.
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")


def take_start_time() -> float | None:
    """When the command started, for the first training in it to count as its start-up."""
    global _started
    started, _started = _started, None
    return started


def _require_platform(platform: str) -> None:
    import jax

    problem = f"--platform={platform}, but JAX finds no {platform.upper()}. {_CURES[platform]}."
    try:
        # When no GPU is visible, JAX skips the CUDA backend without an error.
        require(jax.default_backend() == platform, problem)
    except RuntimeError as error:
        reason = str(error).partition(" (set JAX_PLATFORMS")[0]
        raise UserError(f"{problem} JAX says: {reason}") from error


def _join_hosts(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    import jax

    given = [argument is not None for argument in (coordinator, processes, process_id)]
    require(all(given) or not any(given), "Give --coordinator, --num_processes and --process_id.")
    address = coordinator or ""
    require(
        coordinator is None or bool(re.fullmatch(r".+:\d+", address)),
        f"--coordinator must be HOST:PORT, not {coordinator!r}.",
    )
    # Given an address, listen there alone. A host's name may stand for loopback on that host.
    literal = re.fullmatch(r"([\d.]+|\[.*\]|localhost):\d+", address)
    # Gloo prints its progress to standard output, which is for results alone.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    # The service would take SIGTERM for itself. Training handles that.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            coordinator_bind_address=coordinator if literal else None,
            cluster_detection_method="deactivate" if coordinator else None,
        )
    except ValueError as error:
        raise UserError(
            f"Cannot join the other hosts: {error} Outside Slurm and TPU pods, give "
            "--coordinator, --num_processes and --process_id."
        ) from error
