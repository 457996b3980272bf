"""The machines that a config can be compiled for. The figures are from NVIDIA's data sheets."""

import dataclasses

from d2t_jax.training.peaks import data_sheet_tflops

_JAX_SHARE = 0.75
"""Of a GPU's memory, unless XLA_PYTHON_CLIENT_MEM_FRACTION says otherwise."""


@dataclasses.dataclass(frozen=True)
class Machine:
    gpu: str
    capability: int
    """The major number of the compute capability."""
    cores: int
    lanes_per_core: int
    gigahertz: float
    shared_memory_per_core: int
    l2_cache: int
    memory: int
    bytes_per_second: float
    link_bytes_per_second: float
    """What one GPU can send to the others."""
    peak_float32_flops: float
    count: int = 1

    @property
    def peak_flops(self) -> float:
        return data_sheet_tflops(self.gpu) * 1e12

    @property
    def usable_memory(self) -> int:
        return int(self.memory * _JAX_SHARE)

    def target_config(self) -> str:
        """One GPU, in the text form of XLA's `GpuTargetConfigProto`."""
        return f"""
            platform_name: "CUDA"
            device_description_str: "{self.gpu}"
            dnn_version_info {{ major: 9 minor: 10 }}
            gpu_device_info {{
                cuda_compute_capability {{ major: {self.capability} }}
                core_count: {self.cores}
                fpus_per_core: {self.lanes_per_core}
                clock_rate_ghz: {self.gigahertz}
                device_memory_size: {self.memory}
                memory_bandwidth: {int(self.bytes_per_second)}
                l2_cache_size: {self.l2_cache}
                shared_memory_per_core: {self.shared_memory_per_core}
                shared_memory_per_block_optin: {self.shared_memory_per_core - 1024}
                shared_memory_per_block: 49152
                registers_per_core_limit: 65536
                registers_per_block_limit: 65536
                threads_per_core_limit: 2048
                threads_per_block_limit: 1024
                threads_per_warp: 32
                block_dim_limit_x: 2147483647
                block_dim_limit_y: 65535
                block_dim_limit_z: 65535
            }}
        """


_H100 = Machine(
    gpu="NVIDIA H100 80GB HBM3",
    capability=9,
    cores=132,
    lanes_per_core=128,
    gigahertz=1.98,
    shared_memory_per_core=228 * 2**10,
    l2_cache=50 * 2**20,
    memory=79 * 2**30,
    bytes_per_second=3.35e12,
    link_bytes_per_second=450e9,
    peak_float32_flops=67e12,
)
_A100 = Machine(
    gpu="NVIDIA A100-SXM4-80GB",
    capability=8,
    cores=108,
    lanes_per_core=64,
    gigahertz=1.41,
    shared_memory_per_core=164 * 2**10,
    l2_cache=40 * 2**20,
    memory=79 * 2**30,
    bytes_per_second=2.039e12,
    link_bytes_per_second=300e9,
    peak_float32_flops=19.5e12,
)
MACHINES = {"h100": _H100, "h100x8": dataclasses.replace(_H100, count=8), "a100": _A100}
