"""SmolLM2-135M on a table with a few dozen texts. Name the table with --config.data.path."""

from d2t_jax.config import Config, DataSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        data=DataSettings("quickstart"),
        model=ModelSettings("HuggingFaceTB/SmolLM2-135M-Instruct", dropout=0.0),
        train=TrainSettings(
            epochs=6, max_minutes=10, batch_size=4, learning_rate=2e-4, warmup_steps=3
        ),
    )
