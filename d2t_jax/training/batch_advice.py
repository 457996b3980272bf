"""Says when a batch is too small to fill an accelerator, and which would fill it."""

import math

from d2t_jax.training.settings import TrainSettings

_ENOUGH_TOKENS = 8192
"""For one device. With half as many, launching kernels and updating weights take over the step."""


def better_batch(
    settings: TrainSettings, tokens: int, batches: int, scratch: int, free: int
) -> str | None:
    """The advice, or None if the batch is large enough or cannot grow.

    A device gets `tokens` at once, and needs `scratch` of its `free` bytes for them. An epoch
    has `batches`.
    """
    if 2 * tokens >= _ENOUGH_TOKENS:
        return None
    # The scratch space grows with the batch at most, and an epoch should keep several steps.
    room = min(free / max(scratch, 1), batches / 8)
    wanted = 2 ** round(math.log2(_ENOUGH_TOKENS / tokens))
    factor = min(wanted, 2 ** math.floor(math.log2(room))) if room >= 2 else 1
    if factor == 1:
        return None
    small = f"Each device gets {tokens:,} tokens at once, which is too few to keep it busy."
    if settings.accumulation % factor == 0:
        return f"{small} Set train.accumulation={settings.accumulation // factor}: it is faster."
    return (
        f"{small} A new run with train.batch_size={settings.batch_size * factor} would train on "
        "more texts a second. It takes fewer steps, and may need a higher train.learning_rate."
    )
