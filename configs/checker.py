"""The model behind `d2t check`. The package ships the adapter that this run writes."""

from d2t_jax.config import Config, DataSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        data=DataSettings("rel2text"),
        # No sentence is seen twice, so dropout would only cost time.
        model=ModelSettings(
            "cross-encoder/nli-MiniLM2-L6-H768",
            kind="checker",
            dropout=0.0,
            lora_rank=24,
            lora_alpha=48,
        ),
        train=TrainSettings(
            epochs=None,
            max_steps=3900,
            batch_size=16,
            learning_rate=6e-4,
            warmup_steps=40,
            eval_size=320,
        ),
    )
