"""SmolLM2-135M on WebNLG 2020, for an hour."""

from d2t_jax.config import Config, DataSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        data=DataSettings("webnlg_2020"),
        model=ModelSettings("HuggingFaceTB/SmolLM2-135M-Instruct", dropout=0.0),
        train=TrainSettings(
            epochs=3,
            max_minutes=60,
            batch_size=16,
            learning_rate=3e-4,
            warmup_steps=20,
            eval_size=128,
        ),
    )
