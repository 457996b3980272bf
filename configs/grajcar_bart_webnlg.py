"""Grajcar's end-to-end baseline (section 4.4.1): BART, reading one plain sentence for each fact."""

from d2t_jax.config import (
    Config,
    DataSettings,
    DecodeSettings,
    ModelSettings,
    TextSettings,
    TrainSettings,
)


def get_config() -> Config:
    return Config(
        data=DataSettings("webnlg_enriched", test_split="test_fusion"),
        text=TextSettings(linearization="sentences"),
        model=ModelSettings("facebook/bart-base"),
        train=TrainSettings(
            epochs=10,
            batch_size=8,
            pack=False,
            share_inputs=1,
            learning_rate=1e-4,
            weight_decay=0.01,
            warmup_steps=200,
        ),
        decode=DecodeSettings(exact=True),
    )
