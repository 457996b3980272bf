"""t5-small on the small bundled data set: a first run in a few minutes."""

from d2t_jax.config import Config, DataSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        data=DataSettings("quickstart"),
        model=ModelSettings("google-t5/t5-small", dropout=0.0),
        train=TrainSettings(epochs=5, max_steps=145, batch_size=16, warmup_steps=5),
    )
