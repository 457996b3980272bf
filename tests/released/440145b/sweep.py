from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    keys = {"model.name": "./model", "data.path": "data", "train.max_steps": 2}
    keys |= {"train.batch_size": 4, "train.log_every": 1, "train.precision": "float32"}
    keys |= {"decode.precision": "float32", "decode.length_factor": 0, "decode.length_margin": 6}
    grid = {"train.learning_rate": (0.1, 0.01)}
    return Sweep(config="t5_small_webnlg", keys=keys, grid=grid, seeds=(0,), keep_checkpoints=False)
