"""Tunes an entailment model on made-up sentences, which are new in every epoch."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import optax

from d2t_jax.checking.arithmetic import reckon
from d2t_jax.checking.entailment import ADAPTER_FILE
from d2t_jax.checking.model import Adapter, QueryTokenizer, fingerprint, log_odds
from d2t_jax.checking.queries import Query, query_for
from d2t_jax.config import Config
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.matching import Matcher
from d2t_jax.metrics.learned import entailment_class
from d2t_jax.models.classifier import Pretrained
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.lora import Lora, linear_layers
from d2t_jax.nn.loss import WeightedSum
from d2t_jax.nn.weights import GraphDef, Weights
from d2t_jax.systems.checker import topics
from d2t_jax.systems.checker.examples import Example, draw_example
from d2t_jax.systems.felix.tasks import TokenArrays, TokenTask, Wrong
from d2t_jax.systems.training_run import TrainingRun

_SHARES = {"made up": 0.6, "corpus": 0.28, "lexicon": 0.12}
_PAIRS_PER_TEXT = 4
"""An epoch has this many pairs for each text of the corpus."""
_MOST_TOKENS = 128
_STRENGTH = 0.75
"""The share of the learned change that is kept. The whole of it doubts more wordings that the
made-up data lacks (compare Wortsman et al. 2022)."""
_PART_WEIGHT = 0.5
"""Of the facts' labels, of the wrong words' and of the other words', against the sentence's."""


def train_checker(run: TrainingRun) -> None:
    settings = run.config.model
    pretrained = Pretrained.read(settings.name, settings.revision)
    task = CheckerTask(
        run.config, pretrained, Pairs(pretrained, run.config.train.seed), run.train, run.dev
    )
    run.begin()
    start = task.lora.initial_weights(run.config.train.seed)
    run.fit(task, lambda: pretrained.read_weights() | start, saves_frozen=False)

    def write_adapter() -> None:
        weights = run.best_weights(task.lora.shapes)
        scaled = {name: x * (_STRENGTH * task.lora.scale) ** 0.5 for name, x in weights.items()}
        folder = Path(settings.name).expanduser()
        base = str(folder.resolve()) if folder.is_dir() else settings.name
        adapter = Adapter(scaled, base, fingerprint(pretrained))
        (run.path / ADAPTER_FILE).write_bytes(adapter.to_bytes())

    run.once(write_adapter)


class Pairs:
    """Draws examples, and labels the tokens of their queries."""

    def __init__(self, pretrained: Pretrained, seed: int) -> None:
        self._tokenize, self._seed = QueryTokenizer(pretrained), seed
        self._topics, self._matcher = topics.Topics(), Matcher()
        self._lexicon = self._topics.of_lexicon(random.Random(seed))

    def draw(self, records: Sequence[Record], name: str) -> list[TokenArrays]:
        """The pairs of the epoch or split of this name."""
        rng, corpus = random.Random(f"{self._seed} {name}"), topics.of_corpus(records)
        require(
            bool(corpus.columns),
            "The checker learns from texts that each state one fact, and this data has none. "
            "Train on rel2text, and add your own texts with data.extra.",
        )
        made_up = list(self._topics.made_up.values())
        sources = {"made up": made_up, "corpus": [corpus], "lexicon": self._lexicon}
        pairs: list[TokenArrays] = []
        while len(pairs) < _PAIRS_PER_TEXT * len(corpus.columns):
            source = sources[rng.choices(list(_SHARES), list(_SHARES.values()))[0]]
            [topic] = rng.choices(source, [len(each.columns) for each in source])
            pairs += self._labelled(draw_example(self._topics, topic, rng))
        return pairs

    def _labelled(self, example: Example) -> Iterator[TokenArrays]:
        """Yields nothing if the query lacks a part of the sentence, or a fact that it states."""
        reckoning = reckon(self._matcher.match(example.facts, example.text))
        sentence = reckoning.alignment.sentences[-1]
        query, start = query_for(reckoning, sentence), reckoning.alignment.span(sentence)[0]
        is_whole = 0 <= start - example.start <= 1 and example.stated <= dict(query.facts).keys()
        if is_whole and bool(example.fault) == bool(example.wrong):
            arrays = self._arrays(example, query, start)
            if len(arrays["tokens"]) <= _MOST_TOKENS:
                yield arrays

    def _arrays(self, example: Example, query: Query, first: int) -> TokenArrays:
        tokens = self._tokenize(query.pair)
        labels, weights = np.zeros((2, len(tokens.ids)), np.float32)

        def label(places: np.ndarray, is_true: bool, weight: float) -> None:
            labels[places], weights[places] = is_true, weight / max(1, places.sum())

        labels[0], weights[0] = not example.fault, 1
        for fact, span in query.facts:
            label(
                tokens.within(0, span),
                fact in example.stated,
                _PART_WEIGHT / len(query.facts) ** 0.5,
            )
        wrong = np.zeros(len(labels), bool)
        for span in example.wrong:
            wrong |= tokens.within(1, query.moved(span))
        label(wrong, False, _PART_WEIGHT)
        label(
            tokens.within(1, (first + query.shift, len(query.hypothesis))) & ~wrong,
            True,
            _PART_WEIGHT,
        )
        ids, types = np.array([tokens.ids, tokens.types], np.int32)
        return {"tokens": ids, "types": types, "labels": labels, "weights": weights}


class CheckerTask(TokenTask):
    def __init__(
        self,
        config: Config,
        pretrained: Pretrained,
        pairs: Pairs,
        train: Sequence[Record],
        dev: Sequence[Record],
    ) -> None:
        self._label = entailment_class(config.model.name)
        held_out = pairs.draw(dev, "dev")[: config.train.eval_size] if dev else []
        super().__init__(config, pretrained, lambda epoch: pairs.draw(train, str(epoch)), held_out)
        rank = config.model.lora_rank or 1
        self.lora = Lora(linear_layers(self._graphdef), rank, config.model.lora_alpha or rank)
        self.weight_shapes = self.weight_shapes | self.lora.shapes

    @staticmethod
    def graphdef(model_config: Pretrained, compute: Compute | None = None) -> GraphDef:
        return model_config.graphdef(compute or Compute())

    def is_frozen(self, weight: str) -> bool:
        return weight in self._graphdef.shapes

    def _judge(
        self, weights: Weights, batch: TokenArrays, dropout: Dropout
    ) -> tuple[WeightedSum, Wrong]:
        model = self._graphdef.bind(weights)
        model = self.lora.wrap(model, weights, model.bert.compute.dtype)
        logits = model(batch["segments"], batch["tokens"], batch["types"], dropout)
        odds, labels = log_odds(logits, self._label), batch["labels"]
        total = jnp.sum(optax.sigmoid_binary_cross_entropy(odds, labels) * batch["weights"])
        is_wrong = (batch["weights"] > 0) & ((odds > 0) != labels)
        return WeightedSum(total, jnp.sum(batch["weights"])), is_wrong
