"""The least time that a program's kernels take on a machine."""

import collections
from collections.abc import Sequence

from d2t_jax.studies.estimates.gpus import Machine
from d2t_jax.studies.estimates.hlo import Kernel

# The shares of the data sheet's figures that the best kernels reach.
_OF_BANDWIDTH, _OF_FLOPS = 0.895, 0.8
_LAUNCH_SECONDS = 2e-6


def least_seconds(kernels: Sequence[Kernel], machine: Machine) -> float:
    """Each kernel waits for its bytes, its products or its launch. Collectives run beside them."""
    computing = sum(_seconds(kernel, machine) for kernel in kernels if not kernel.collective)
    return max(computing, _sent_bytes(kernels, machine) / machine.link_bytes_per_second)


def figures(kernels: Sequence[Kernel], machine: Machine) -> dict[str, object]:
    """Each is for one device."""
    seconds, flops = least_seconds(kernels, machine), sum(kernel.flops for kernel in kernels)
    local = [kernel for kernel in kernels if not kernel.collective]
    collectives = collections.Counter(kernel.collective for kernel in kernels if kernel.collective)
    return {
        "kernels": len(local),
        "gigabytes_moved": round(sum(kernel.bytes for kernel in local) / 1e9, 2),
        "teraflops": round(flops / 1e12, 3),
        "collectives": dict(collectives),
        "gigabytes_sent": round(_sent_bytes(kernels, machine) / 1e9, 2),
        "least_milliseconds": round(seconds * 1e3, 2),
        "best_share_of_peak": round(flops / seconds / machine.peak_flops, 3),
    }


def _seconds(kernel: Kernel, machine: Machine) -> float:
    peak = machine.peak_float32_flops if kernel.in_float32 else machine.peak_flops
    moving = kernel.bytes / (machine.bytes_per_second * _OF_BANDWIDTH)
    return max(moving, kernel.flops / (peak * _OF_FLOPS), _LAUNCH_SECONDS)


def _sent_bytes(kernels: Sequence[Kernel], machine: Machine) -> float:
    """In a ring, a device sends all but its own part of an array, and for a sum does so twice."""
    rounds = {None: 0, "all-reduce": 2}
    whole = sum(kernel.bytes * rounds.get(kernel.collective, 1) for kernel in kernels)
    return whole * (machine.count - 1) / machine.count
