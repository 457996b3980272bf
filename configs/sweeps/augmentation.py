"""Does augmentation help? For your own data, add --config.data.path=FILE."""

from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    strategies = ("none", "duplicate", "erase", "substitute", "paraphrase")
    as_published = {"augment.strategy": "substitute", "augment.protect_values": False}
    return Sweep(
        title="Does augmentation help?",
        config="t5_small_webnlg",
        keys={
            "data.train_size": 500,
            "data.test_size": 400,
            "train.epochs": 3,
            "train.batch_size": 16,
            "train.learning_rate": 1e-3,
            "train.warmup_steps": 10,
            "train.eval_size": 64,
            "train.sampled_softmax": False,
        },
        grid={
            "augmentation": {name: {"augment.strategy": name} for name in strategies}
            | {"substitute as published": as_published}
        },
        # Copies double the steps. Plain duplicates show what the steps alone are worth.
        baselines=("none", "duplicate"),
        metrics=("bleu", "chrf", "stated"),
        figures=("category", "dev_loss"),
        keep_checkpoints=False,
        small={"data.train_size": 100, "data.test_size": 100},
    )
