"""t5-small on a table with a few dozen texts. Name the table with --config.data.path."""

from d2t_jax.config import (
    AugmentSettings,
    Config,
    DataSettings,
    ModelSettings,
    TrainSettings,
)


def get_config() -> Config:
    return Config(
        data=DataSettings("quickstart"),
        model=ModelSettings("google-t5/t5-small"),
        train=TrainSettings(epochs=2, max_minutes=15, batch_size=8, warmup_steps=5),
        augment=AugmentSettings(variants=600),
    )
