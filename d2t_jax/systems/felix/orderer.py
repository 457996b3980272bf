"""The ordering model of a run: what it starts from, its task, and its folder."""

import dataclasses
import json
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import optax

from d2t_jax.config import Config, ModelSettings
from d2t_jax.errors import blaming, require
from d2t_jax.inputs.tokenizer import EOS, Tokenizer
from d2t_jax.models import ordering, registry
from d2t_jax.models.ordering import OrdererConfig
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.loss import WeightedSum
from d2t_jax.nn.weights import GraphDef, Weights
from d2t_jax.systems.felix.arranging import MOST_TOKENS, OrderPredictor
from d2t_jax.systems.felix.columns import Columns
from d2t_jax.systems.felix.tasks import ColumnTask, Wrong
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.seq2seq.checkpoints import origin

ORDERER = "orderer"
_SHAPE_FILE, _TOKENIZER_FILE = f"{ORDERER}/shape.json", f"{ORDERER}/tokenizer.json"
_ORDER_PRIOR = 1.0


class OrdererOrigin(NamedTuple):
    shape: OrdererConfig
    tokenizer: Tokenizer
    weights: Callable[[], Weights]

    def files(self) -> dict[str, str]:
        shape = {"family": self.shape.base.family, **dataclasses.asdict(self.shape)}
        return {
            _TOKENIZER_FILE: self.tokenizer.serialized,
            _SHAPE_FILE: json.dumps(shape, indent=2),
        }


def orderer_origin(config: Config) -> OrdererOrigin:
    settings = config.order
    with blaming("order.model"):
        start = origin(
            Config(model=ModelSettings(settings.model, pretrained=config.model.pretrained))
        )
    require(
        (start.shape.max_tokens or MOST_TOKENS) >= MOST_TOKENS,
        f"order.model must read {MOST_TOKENS} tokens. Choose another.",
    )
    encoder, decoder = start.shape.encoder_layers, start.shape.decoder_layers
    base = dataclasses.replace(
        start.shape,
        encoder_layers=min(encoder, settings.layers or encoder),
        decoder_layers=min(decoder, settings.layers or decoder),
    )
    shape = OrdererConfig(
        base, order_prior=0.0 if settings.shuffle else _ORDER_PRIOR, pooled=settings.pooled
    )

    def weights() -> Weights:
        new, stored = ordering.graphdef(shape).random_weights(config.train.seed), start.weights()
        return {name: stored.get(name.removeprefix("base."), x) for name, x in new.items()}

    return OrdererOrigin(shape, start.codec.tokenizer, weights)


def stored_orderer(run: RunFolder) -> OrdererOrigin:
    """Its weights are the best so far."""

    def parse(text: str) -> OrdererConfig:
        stored = json.loads(text)
        base = registry.config_from_json(stored["family"], stored["base"])
        return OrdererConfig(base, stored["order_prior"], stored["pooled"])

    shape = run.read(_SHAPE_FILE, parse)
    return OrdererOrigin(
        shape,
        run.read(_TOKENIZER_FILE, Tokenizer),
        lambda: run.best_weights(ordering.graphdef(shape).shapes, ORDERER),
    )


def load_predictor(run: RunFolder, dtype: str) -> OrderPredictor:
    shape, tokenizer, weights = stored_orderer(run)
    return OrderPredictor(shape, weights(), tokenizer, dtype)


class OrderTask(ColumnTask[OrdererConfig]):
    @staticmethod
    def graphdef(shape: OrdererConfig, compute: Compute | None = None) -> GraphDef:
        return ordering.graphdef(shape, compute)

    def _judge(
        self, weights: Weights, batch: Columns, dropout: Dropout
    ) -> tuple[WeightedSum, Wrong]:
        tokens, segments, turns = batch["tokens"], batch["segments"], batch["turns"]
        logits, asked = self._graphdef.bind(weights)(tokens, segments, turns, dropout)
        alike = segments[:, :, None] == segments[:, None, :]
        is_next = alike & (tokens == EOS)[:, None, :] & (turns[:, None, :] == asked[:, :, None])
        wanted, asks = is_next.argmax(-1), asked > 0
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, wanted)
        loss = WeightedSum(jnp.sum(losses, where=asks), jnp.sum(asks, dtype=jnp.float32))
        return loss, asks & (logits.argmax(-1) != wanted)
