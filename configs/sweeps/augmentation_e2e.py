"""Sampson's gain from erasing on 500 pairs of E2E, against duplicates. Sized for a laptop."""

from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    strategies = {name: {"augment.strategy": name} for name in ("duplicate", "erase")}
    fresh = {"augment.strategy": "substitute", "augment.substitute_draws": 3}
    return Sweep(
        title="Sampson's augmentation against duplicates",
        config="sampson_t5_e2e",
        keys={
            "model.name": "google-t5/t5-small",
            "data.train_size": 500,
            "data.test_size": 315,
            "train.pack": True,
            "train.share_inputs": 4,
            "train.eval_size": 64,
        },
        grid={"augmentation": strategies | {"fresh substitution": fresh}},
        metrics=("bleu", "rougeL", "meteor"),
        keep_checkpoints=False,
        small={"data.train_size": 100, "data.test_size": 100},
    )
