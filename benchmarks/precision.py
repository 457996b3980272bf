"""Runs `d2t train` on the CPU with a GPU's step, to show what its precision does to a result.

    python -m benchmarks.precision --config=t5_small_webnlg --workdir=runs/narrow \\
        --config.train.precision=bfloat16

Activations are stored in bfloat16 and interleaved, as on a GPU. Compare the run with one that
`d2t train` makes from the same flags. This one is slower.
"""

import os
from unittest import mock


def main() -> None:
    # XLA would skip a rounding whose result is widened again, and so hide its effect.
    os.environ["XLA_FLAGS"] = f"--xla_allow_excess_precision=false {os.getenv('XLA_FLAGS', '')}"
    from d2t_jax import train
    from d2t_jax.nn import target
    from d2t_jax.nn.compute import Compute

    for_training = Compute.for_training

    def as_on_a_gpu(precision: str, remat: bool, fused_attention: bool) -> Compute:
        with mock.patch.object(target, "platform", return_value="gpu"):
            return for_training(precision, remat, fused_attention)

    with mock.patch.object(Compute, "for_training", as_on_a_gpu):
        train.main()


if __name__ == "__main__":
    main()
