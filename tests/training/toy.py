"""A noisy linear regression. It compiles at once, which suits tests of the loop itself."""

import grain
import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from d2t_jax.nn.loss import WeightedSum
from d2t_jax.training import loop
from d2t_jax.training.checkpoints import Checkpoints
from d2t_jax.training.settings import TrainSettings

SHAPES = {
    "kernel": jax.ShapeDtypeStruct((256, 256), np.float32),
    "scale": jax.ShapeDtypeStruct((256,), np.float32),
}


def _batch(*seed):
    return np.random.default_rng(seed).standard_normal((4, 256), np.float32)


class Regression:
    weight_shapes, higher_is_better = SHAPES, True

    def __init__(self, epoch_batches=10, scores=None):
        """`scores` maps each evaluation's turn to its BLEU."""
        self._epoch_batches, self._scores = epoch_batches, scores and iter(scores)

    def is_frozen(self, weight):
        return False

    def batches(self, epoch, share):
        return grain.MapDataset.range(self._epoch_batches).map(lambda i: _batch(epoch, i))

    def dev_batches(self, share):
        return [_batch(0), _batch(1)]

    def loss(self, weights, batch, keys):
        noise = 0 if keys is None else jax.vmap(jax.random.uniform)(keys)[:, None]
        errors = (batch + noise) @ weights["kernel"] * weights["scale"] - batch
        return WeightedSum(jnp.sum(errors**2), jnp.float32(errors.size))

    def dev_metrics(self, weights):
        return {"bleu": next(self._scores)} if self._scores else {}


def initial():
    kernel = np.random.default_rng(0).standard_normal((256, 256), np.float32) / 16
    return {"kernel": kernel, "scale": np.ones(256, np.float32)}


def train(folder, task=None, **keys):
    settings = TrainSettings(**{"epochs": None, "log_every": 1, "warmup_steps": 2} | keys)
    return loop.train(task or Regression(), settings, epath.Path(folder), initial)


def checkpoints(folder):
    return Checkpoints(epath.Path(folder) / "checkpoints")
