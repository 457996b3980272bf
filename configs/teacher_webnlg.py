"""A briefly trained t5-small with greedy search, as an `edit.teacher`."""

from d2t_jax.config import Config, DataSettings, DecodeSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        data=DataSettings("webnlg_enriched"),
        model=ModelSettings("google-t5/t5-small", dropout=0.0),
        train=TrainSettings(
            max_steps=300, learning_rate=2e-3, warmup_steps=20, sampled_softmax=True, eval_size=32
        ),
        decode=DecodeSettings(beam_size=1),
    )
