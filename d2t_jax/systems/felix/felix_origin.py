"""What FELIX starts from: a BERT, or an earlier run."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from d2t_jax.config import Config
from d2t_jax.errors import require
from d2t_jax.models import hub
from d2t_jax.models.bert import BertConfig, read_config, read_weights
from d2t_jax.models.felix import FelixConfig
from d2t_jax.models.hub import read_tokenizer
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix.stored import load_felix
from d2t_jax.systems.felix.tasks import STAGES
from d2t_jax.systems.felix.token_edits import Vocabulary
from d2t_jax.systems.run_folder import RunFolder


class FelixOrigin(NamedTuple):
    shape: FelixConfig
    vocabulary: Vocabulary
    weights: Callable[[str], Weights]
    """Of a stage, by its name."""
    revision: str | None = None


def felix_origin(config: Config) -> FelixOrigin:
    earlier = RunFolder(config.model.name)
    origin = _from_run(config, earlier) if earlier.exists() else _from_bert(config)
    longest = origin.shape.bert.max_length
    require(
        config.edit.window <= longest,
        f"This model reads at most {longest} tokens. Lower edit.window to that.",
    )
    return origin


def _from_bert(config: Config) -> FelixOrigin:
    model = config.model
    files = hub.locate(model.name, model.revision, model.pretrained)
    bert = read_config(files.json("config.json"), config.edit.layers, with_head=True)
    vocabulary, shape = Vocabulary(read_tokenizer(files, bert.vocabulary)), _shape(config, bert)
    require(
        bert.types >= 2 and bert.block.width % 4 == 0,
        "FELIX needs a BERT with two token types and a width that 4 divides. Choose another.",
    )

    def weights(stage: str) -> Weights:
        new = STAGES[stage].graphdef(shape).random_weights(config.train.seed)
        stored = read_weights(bert, hub.Tensors(files)) if model.pretrained else {}
        return {name: stored.get(name.removeprefix("bert."), x) for name, x in new.items()}

    return FelixOrigin(shape, vocabulary, weights, files.revision)


def _from_run(config: Config, run: RunFolder) -> FelixOrigin:
    earlier = load_felix(run)
    bert = earlier.shape.bert
    asked = _shape(config, dataclasses.replace(bert, layers=config.edit.layers or bert.layers))
    require(
        asked == earlier.shape,
        f"{run.path} has another shape. Give edit.layers, edit.tagger, edit.max_insertion and "
        "edit.order_prior as its config.json has them.",
    )
    return FelixOrigin(asked, earlier.vocabulary, lambda stage: getattr(earlier, stage))


def _shape(config: Config, bert: BertConfig) -> FelixConfig:
    edit = config.edit
    return FelixConfig(bert, edit.max_insertion, edit.tagger == "autoregressive", edit.order_prior)
