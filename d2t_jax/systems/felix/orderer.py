"""Trains a run's ordering model, scores it on dev, and loads it from the run's folder."""

import dataclasses
import json
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import optax

from d2t_jax.config import Config, ModelSettings, TrainSettings
from d2t_jax.data.corpora.fusion import fusion_steps
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import UserError, blaming, require
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.metrics.edits import order_scores, random_order_scores
from d2t_jax.models import ordering, registry
from d2t_jax.models.encoder_decoder import EncoderDecoderConfig
from d2t_jax.models.ordering import OrdererConfig
from d2t_jax.nn.compute import Compute, product_dtype
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.loss import WeightedSum
from d2t_jax.nn.weights import GraphDef, Weights
from d2t_jax.systems import migrate
from d2t_jax.systems.felix.clauses import Passage
from d2t_jax.systems.felix.content_ordering import (
    MOST_TOKENS,
    ContentOrdering,
    OrderPredictor,
    gold_order,
    joined_groups,
    order_example,
)
from d2t_jax.systems.felix.lexicalizer import Lexicalizer
from d2t_jax.systems.felix.tasks import ByEpoch, TokenArrays, TokenTask, Wrong
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.seq2seq.initial_checkpoint import from_hub
from d2t_jax.systems.training_run import TrainingRun

ORDERER = "orderer"
_CONFIG_FILE, _TOKENIZER_FILE = f"{ORDERER}/shape.json", f"{ORDERER}/tokenizer.json"
_ORDER_PRIOR = 1.0
_logger = logging.getLogger(__name__)
_ORDERS, _SCORES = f"{ORDERER}/orders.json", f"{ORDERER}/scores.json"


class OrdererCheckpoint(NamedTuple):
    model_config: OrdererConfig
    tokenizer: Tokenizer
    weights: Callable[[], Weights]
    revision: str | None = None

    def files(self) -> dict[str, str]:
        stored = {"family": self.model_config.base.family, **dataclasses.asdict(self.model_config)}
        return {
            _TOKENIZER_FILE: self.tokenizer.serialized,
            _CONFIG_FILE: json.dumps(stored, indent=2),
        }


def initial_orderer(config: Config, revision: str | None = None) -> OrdererCheckpoint:
    settings = config.order
    with blaming("order.model"):
        start = from_hub(
            Config(model=ModelSettings(settings.model, revision, config.model.pretrained))
        )
    if not isinstance(whole := start.model_config, EncoderDecoderConfig):
        raise UserError("order.model must have an encoder and a decoder. Choose a BART or a T5.")
    require(
        (whole.max_tokens or MOST_TOKENS) >= MOST_TOKENS,
        f"order.model must read {MOST_TOKENS} tokens. Choose another.",
    )
    encoder, decoder = whole.encoder_layers, whole.decoder_layers
    base = dataclasses.replace(
        whole,
        encoder_layers=min(encoder, settings.layers or encoder),
        decoder_layers=min(decoder, settings.layers or decoder),
    )
    model_config = OrdererConfig(
        base, order_prior=0.0 if settings.shuffle else _ORDER_PRIOR, pooled=settings.pooled
    )

    def weights() -> Weights:
        new = ordering.graphdef(model_config).random_weights(config.train.seed)
        stored = start.weights()
        return {name: stored.get(name.removeprefix("base."), x) for name, x in new.items()}

    return OrdererCheckpoint(model_config, start.codec.tokenizer, weights, start.revision)


def stored_orderer(run: RunFolder) -> OrdererCheckpoint:
    """Reads a run's ordering model, with the weights of its best checkpoint so far."""

    def parse(text: str) -> OrdererConfig:
        stored = json.loads(text)
        base = registry.find_family(stored["family"]).from_json(stored["base"])
        assert isinstance(base, EncoderDecoderConfig)
        return OrdererConfig(base, stored["order_prior"], stored["pooled"])

    model_config = run.read(_CONFIG_FILE, parse)
    return OrdererCheckpoint(
        model_config,
        run.read(_TOKENIZER_FILE, Tokenizer),
        lambda: run.best_weights(ordering.graphdef(model_config).shapes, ORDERER),
    )


def load_predictor(run: RunFolder, dtype: str) -> OrderPredictor:
    model_config, tokenizer, weights, *_ = stored_orderer(run)
    return OrderPredictor(model_config, weights(), tokenizer, dtype)


class OrderTask(TokenTask[OrdererConfig]):
    freezes_embedding = False

    def is_frozen(self, weight: str) -> bool:
        return self.freezes_embedding and weight == "base.embedding"

    @staticmethod
    def graphdef(model_config: OrdererConfig, compute: Compute | None = None) -> GraphDef:
        return ordering.graphdef(model_config, compute)

    def _judge(
        self, weights: Weights, batch: TokenArrays, dropout: Dropout
    ) -> tuple[WeightedSum, Wrong]:
        tokens, segments, turns = batch["tokens"], batch["segments"], batch["turns"]
        model = self._graphdef.bind(weights)
        logits, asked = model(tokens, segments, turns, dropout)
        alike = segments[:, :, None] == segments[:, None, :]
        is_next = (
            alike & (tokens == model.eos)[:, None, :] & (turns[:, None, :] == asked[:, :, None])
        )
        wanted, asks = is_next.argmax(-1), asked > 0
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, wanted)
        loss = WeightedSum(jnp.sum(losses, where=asks), jnp.sum(asks, dtype=jnp.float32))
        return loss, asks & (logits.argmax(-1) != wanted)


class Ordered(NamedTuple):
    units: Sequence[str]
    order: Sequence[int]
    is_step: bool
    """Whether the units are a human text and one more sentence."""


def train_orderer(run: TrainingRun, budget: TrainSettings, lexicalizer: Lexicalizer) -> int | None:
    """Returns the step of the best checkpoint."""
    config, revision = run.config, run.manifest().pinned.get("order.model")

    def begin() -> str:
        run.write_files(initial_orderer(config, revision).files())
        content_ordering = ContentOrdering(config.edit.split_clauses, config.edit.mend)
        data = {"train": run.train, "dev": run.dev}
        orders = {split: gold_orders(x, lexicalizer, content_ordering) for split, x in data.items()}
        return json.dumps(orders, ensure_ascii=False)

    run.write_once(_ORDERS, begin)
    stored = run.read(_ORDERS, json.loads)
    train, dev = ([Ordered(*each) for each in stored[split]] for split in ("train", "dev"))
    require(bool(train), "order.by=predicted needs training records with several facts and a text.")
    model_config, tokenizer, *_ = stored_orderer(run)
    settings = config.order
    examples = _examples(train, tokenizer, settings.shuffle, budget.seed)
    checks = _examples(spread(dev, budget.eval_size), tokenizer, settings.shuffle, seed=0)(0)
    _logger.info("Training the ordering model on %s texts.", f"{len(train):,}")
    task = OrderTask(config, model_config, examples, checks)
    # A stored optimiser's state must fit the weights that are trained.
    shape = run.read(_CONFIG_FILE, json.loads)
    task.freezes_embedding = migrate.freezes_orderers_embedding(run.manifest(), shape)
    own = dataclasses.replace(budget, epochs=settings.epochs, learning_rate=settings.learning_rate)
    step = run.fit(
        task, lambda: initial_orderer(config, revision).weights(), ORDERER, own
    ).best_step
    if dev and not (run.has(_SCORES) and run.read(_SCORES, json.loads)["step"] == step):
        # Orbax restores on all hosts together.
        predictor = load_predictor(run, product_dtype(config.decode.precision))
        run.once(lambda: _score(run, dev, step, predictor))
    return step


def gold_orders(
    records: Sequence[Record], lexicalizer: Lexicalizer, content_ordering: ContentOrdering
) -> list[Ordered]:
    """The units of each input and of each step, in the order of each of their references."""
    inputs = [x for x in (*records, *fusion_steps(records)) if len(x.facts) > 1 and x.references]
    said = [
        [Passage(record.text_so_far, record.facts), *(Passage(x.text, x.facts) for x in sentences)]
        for record, sentences in zip(inputs, lexicalizer.sentences(inputs), strict=True)
    ]
    split = iter(content_ordering.split([passage for some in said for passage in some]))
    parts = iter(
        content_ordering.split([Passage(text, x.facts) for x in inputs for text in x.references])
    )
    found = []
    for record, passages in zip(inputs, said, strict=True):
        units = [unit for _ in passages for unit in next(split)]
        units = joined_groups(units, content_ordering.groups(units))
        orders = [gold_order(units, next(parts)) for _ in record.references]
        found += [Ordered(units, x, bool(record.text_so_far)) for x in orders if len(x) > 1]
    return found


def _examples(texts: Sequence[Ordered], tokenizer: Tokenizer, shuffle: bool, seed: int) -> ByEpoch:
    encoded = [([tokenizer.encode(unit) for unit in text.units], text.order) for text in texts]
    encoded = [(units, order) for units, order in encoded if sum(map(len, units)) <= MOST_TOKENS]

    def of_epoch(epoch: int) -> list[dict[str, np.ndarray]]:
        random, examples = np.random.default_rng([seed, epoch]), []
        for units, order in encoded:
            shown = random.permutation(len(units)) if shuffle else np.arange(len(units))
            examples.append(
                order_example([units[i] for i in shown], np.argsort(shown)[order].tolist())
            )
        return examples

    return of_epoch


def _score(
    run: RunFolder, dev: Sequence[Ordered], step: int | None, predictor: OrderPredictor
) -> None:
    distinct = list(dict.fromkeys(tuple(text.units) for text in dev))
    predicted = dict(zip(distinct, predictor(distinct), strict=True))
    scores: dict[str, object] = {"step": step}
    for task, is_step in (("whole", False), ("steps", True)):
        if texts := [text for text in dev if text.is_step == is_step]:
            gold = [text.order for text in texts]
            rivals = {
                "predicted": order_scores([predicted[tuple(x.units)] for x in texts], gold),
                "input": order_scores([range(len(order)) for order in gold], gold),
                "random": random_order_scores(gold),
            }
            scores[task] = {"texts": len(texts), **rivals}
            shown = (
                f"{x} {y['accuracy']:.3f} and {y['kendall_tau']:.3f}" for x, y in rivals.items()
            )
            _logger.info("Accuracy and tau of orders on dev (%s): %s.", task, ", ".join(shown))
    run.write_files({_SCORES: json.dumps(scores, indent=2) + "\n"})
