"""A FELIX that joins WebNLG's clauses only in the ways that a seam allows. It needs spaCy."""

from d2t_jax.config import Config, DataSettings, EditSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        data=DataSettings("webnlg_enriched"),
        model=ModelSettings("google-bert/bert-base-cased", kind="felix"),
        train=TrainSettings(
            epochs=2,
            max_steps=150,
            batch_size=16,
            learning_rate=1.5e-4,
            warmup_steps=10,
            eval_size=64,
        ),
        edit=EditSettings(
            layers=2, freeze_vocabulary=True, max_edits=5, split_clauses=True, clause_pairs=True
        ),
    )
