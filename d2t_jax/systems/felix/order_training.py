"""Trains a run's ordering model, and scores it on dev against the input's and a random order."""

import dataclasses
import json
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from d2t_jax.config import Config, TrainSettings
from d2t_jax.data.corpora.fusion import fusion_steps
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import require
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.metrics.edits import order_scores, random_order_scores
from d2t_jax.nn.compute import product_dtype
from d2t_jax.systems.felix.arranging import (
    MOST_TOKENS,
    Arranger,
    OrderPredictor,
    gold_order,
    joined_groups,
    order_example,
)
from d2t_jax.systems.felix.clauses import Passage
from d2t_jax.systems.felix.columns import ByEpoch
from d2t_jax.systems.felix.editor_training import train_stage
from d2t_jax.systems.felix.lexicalizer import Lexicalizer
from d2t_jax.systems.felix.orderer import (
    ORDERER,
    OrderTask,
    load_predictor,
    orderer_origin,
    stored_orderer,
)
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.training import hosts

_logger = logging.getLogger(__name__)
_ORDERS, _SCORES = f"{ORDERER}/orders.json", f"{ORDERER}/scores.json"


class Ordered(NamedTuple):
    units: Sequence[str]
    order: Sequence[int]
    is_step: bool
    """Whether the units are a human text and one more sentence."""


def train_orderer(
    config: Config,
    budget: TrainSettings,
    run: RunFolder,
    data: Mapping[str, Sequence[Record]],
    lexicalizer: Lexicalizer,
) -> int | None:
    """Returns the step of the best checkpoint."""

    def begin() -> None:
        arranger = Arranger(config.edit.split_clauses, config.edit.mend)
        orders = {split: gold_orders(x, lexicalizer, arranger) for split, x in data.items()}
        files = {_ORDERS: json.dumps(orders, ensure_ascii=False)}
        run.write_files(orderer_origin(config).files() | files)

    if not all(hosts.gather((run.path / _ORDERS).exists())):
        hosts.on_first(begin)
    stored = run.read(_ORDERS, json.loads)
    train, dev = ([Ordered(*each) for each in stored[split]] for split in ("train", "dev"))
    require(bool(train), "order.by=predicted needs training records with several facts and a text.")
    shape, tokenizer, _ = stored_orderer(run)
    settings = config.order
    examples = _examples(train, tokenizer, settings.shuffle, budget.seed)
    checks = _examples(spread(dev, budget.eval_size), tokenizer, settings.shuffle, seed=0)(0)
    _logger.info("Training the ordering model on %s texts.", f"{len(train):,}")
    step = train_stage(
        OrderTask(config, shape, examples, checks),
        dataclasses.replace(budget, epochs=settings.epochs, learning_rate=settings.learning_rate),
        run.path / ORDERER,
        lambda: orderer_origin(config).weights(),
    )
    is_scored = (run.path / _SCORES).exists() and run.read(_SCORES, json.loads)["step"] == step
    if dev and not all(hosts.gather(is_scored)):
        # Orbax restores on all hosts together.
        predictor = load_predictor(run, product_dtype(config.decode.precision))
        hosts.on_first(lambda: _score(run, dev, step, predictor))
    return step


def gold_orders(
    records: Sequence[Record], lexicalizer: Lexicalizer, arranger: Arranger
) -> list[Ordered]:
    """The units of each input and of each step, in the order of each of their references."""
    inputs = [x for x in (*records, *fusion_steps(records)) if len(x.facts) > 1 and x.references]
    said = [
        [Passage(record.text_so_far, record.facts), *(Passage(x.text, x.facts) for x in sentences)]
        for record, sentences in zip(inputs, lexicalizer.sentences(inputs), strict=True)
    ]
    split = iter(arranger.split([passage for some in said for passage in some]))
    parts = iter(arranger.split([Passage(text, x.facts) for x in inputs for text in x.references]))
    found = []
    for record, passages in zip(inputs, said, strict=True):
        units = [unit for _ in passages for unit in next(split)]
        units = joined_groups(units, arranger.groups(units))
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
