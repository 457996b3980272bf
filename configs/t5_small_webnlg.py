"""t5-small on WebNLG 2020, sized for a laptop."""

from d2t_jax.config import Config, DataSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        data=DataSettings("webnlg_2020"),
        model=ModelSettings("google-t5/t5-small"),
        # Shuffling facts, averaging weights and adding rel2text raised no BLEU on new categories.
        train=TrainSettings(
            epochs=5, learning_rate=2e-3, warmup_steps=20, sampled_softmax=True, eval_size=256
        ),
    )
