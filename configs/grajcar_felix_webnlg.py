"""Grajcar's basic setup on WebNLG, as published. docs/grajcar.md lists the others."""

from d2t_jax.config import Config, DataSettings, EditSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        data=DataSettings("webnlg_enriched", test_split="test_fusion"),
        model=ModelSettings("google-bert/bert-base-cased", kind="felix"),
        train=TrainSettings(
            epochs=None,
            max_steps=4_000_000,
            batch_size=4,
            pack=False,
            learning_rate=5e-5,
            warmup_steps=10_000,
            weight_decay=0.01,
            best_by="exact_match",
            checkpoint_every=10_000,
            log_every=1000,
        ),
        edit=EditSettings(
            templates=("kasner:webnlg",),
            start="fluent",
            pairs="all",
            alignment="nearest",
            tagger="feed_forward",
            balance_tags=True,
            order_prior=0.0,
            force_keep="off",
            mend=False,
            keep_words=False,
            group_facts=False,
        ),
    )
