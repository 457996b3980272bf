"""Sampson's T5 on WebNLG, as published. His other configs state only how they differ from it.

docs/sampson.md says which values are his, and which we chose because he gives none.
"""

from d2t_jax.config import (
    AugmentSettings,
    Config,
    DataSettings,
    DecodeSettings,
    ModelSettings,
    TextSettings,
    TrainSettings,
)


def get_config() -> Config:
    return Config(
        data=DataSettings("webnlg_2020", test_split="test_sampson", protocol="sampson"),
        text=TextSettings(linearization="triples", stand_ins=False),
        model=ModelSettings("google-t5/t5-base", freeze_encoder=True),
        train=TrainSettings(
            epochs=3,
            batch_size=16,
            pack=False,
            share_inputs=1,
            learning_rate=3e-4,
            # With 1 or 5 pairs a run has 3 steps, which a warm-up would all but cancel.
            warmup_steps=0,
            best_by="loss",
        ),
        decode=DecodeSettings(exact=True),
        augment=AugmentSettings(
            protect_values=False,
            erase_form="letters",
            paraphrase_draws=1,
            substitute_by="neighbours",
        ),
    )
