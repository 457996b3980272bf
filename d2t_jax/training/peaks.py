"""The most that each accelerator can compute. It needs no JAX."""

_TFLOPS = {
    "A100": 312,
    "H100 PCIe": 756,
    "H100 80GB HBM3": 989,
    "H200 NVL": 835,
    "H200": 989,
    "TPU v4": 275,
    "TPU v5 lite": 197,
    "TPU v6 lite": 918,
}


def data_sheet_tflops(device_kind: str) -> int:
    """Of dense products in bfloat16, by JAX's name for the device. It is 0 for an unlisted one."""
    return next((tflops for kind, tflops in _TFLOPS.items() if kind in device_kind), 0)
