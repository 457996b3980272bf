"""What an editor learned from, how it tags, and what it writes."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.data.corpora.fusion import open_corpus
from d2t_jax.data.records import Record
from d2t_jax.data.settings import FUSION
from d2t_jax.errors import require
from d2t_jax.models.felix import DELETE
from d2t_jax.nn.compute import product_dtype
from d2t_jax.systems.felix.editor import Editor
from d2t_jax.systems.felix.edits import Vocabulary
from d2t_jax.systems.felix.fusing import unedited_share
from d2t_jax.systems.felix.labels import Labeller, align
from d2t_jax.systems.felix.pairs import sampled_pairs, sentence_shares, text_pairs
from d2t_jax.systems.felix.parsing import parser
from d2t_jax.systems.felix.stages import lexicalizer_of, stored_pairs
from d2t_jax.systems.felix.stored import load_editing, load_felix, stored_vocabulary
from d2t_jax.systems.predictions import predict
from d2t_jax.systems.run_folder import RunFolder


@dataclasses.dataclass(frozen=True)
class Analysis:
    split: str
    edits: dict[str, list[int]]
    """For each data set, how many of its pairs need no edit, one edit, and so on."""
    tags: list[str]
    confusion: list[list[int]]
    """The tokens of each gold tag, by their predicted tag."""
    unedited: float | None
    """The percentage of the outputs that had something to fuse."""
    connectives: dict[str, dict[str, float]]
    """For each set of texts, the percentage of its sentences that have each."""


def analyze(run: RunFolder, split: str | None, size: int, paths: Mapping[str, str]) -> Analysis:
    """`size` bounds the pairs of each data set, and the inputs. `paths` are of data that moved."""
    config = run.manifest().config.override(paths)
    require(config.model.kind == "felix", f"{run.path} holds no FELIX. Give a run that does.")
    parser()
    name = split or config.data.test_split
    records = splits.spread(splits.load_test(config.data, split), size)
    vocabulary = stored_vocabulary(run)
    sets = _training_sets(config, run, size)
    edits = {name: _edit_counts(pairs, vocabulary, config) for name, pairs in sets.items()}
    if (least := config.mix.min_edits) and config.mix.is_used:
        counts = edits[config.mix.name]
        edits[f"{config.mix.name}, filtered"] = [0] * least + counts[least:]
    confusion = _confusion(
        config, run, splits.load_test(config.data, name.removesuffix(FUSION)), size
    )
    outputs = predict(load_editing(run, {}), records)
    texts = {name: [pair.references[0] for pair in pairs] for name, pairs in sets.items()}
    texts |= {"references": [x for each in records for x in each.references[:1]]}
    return Analysis(
        name,
        edits,
        ["DELETE", "KEEP", *(f"KEEP+{n}" for n in range(1, len(confusion) - 1))],
        confusion.tolist(),
        unedited_share(records, outputs.methods),
        {name: sentence_shares(x) for name, x in (texts | {"outputs": outputs.texts}).items() if x},
    )


def _training_sets(config: Config, run: RunFolder, size: int) -> dict[str, Sequence[Record]]:
    """Before the filters."""
    sets, mix = {"own pairs": splits.spread(stored_pairs(run)["train"], size)}, config.mix
    if mix.is_used:
        train = open_corpus(mix.name, mix.path).splits["train"]
        sets[mix.name] = list(sampled_pairs(train, size, [config.train.seed], mix.reorder))
    return sets


def _edit_counts(pairs: Sequence[Record], vocabulary: Vocabulary, config: Config) -> list[int]:
    split = [(vocabulary.split(x.source), vocabulary.split(x.references[0])) for x in pairs]
    counts = collections.Counter(
        align(source, target, config.edit.alignment, vocabulary).size
        for source, target in split
        if len(source) <= config.edit.window
    )
    return [counts[size] for size in range(max(counts, default=-1) + 1)]


def _confusion(config: Config, run: RunFolder, records: Sequence[Record], size: int) -> np.ndarray:
    """Over all pairs that can be labelled, and with the tagger under no guard."""
    model = load_felix(run)
    pairs = text_pairs(records, lexicalizer_of(config, run, for_pairs=True), config.edit)
    free = dataclasses.replace(config.edit, max_edits=None, mend=False, keep_words=False)
    labeller = Labeller(model.vocabulary, free, model.shape.bert.max_length)
    gold = labeller.label_all(splits.spread(pairs, size)).of_stage("tagger")
    editor = Editor(model, free, product_dtype(config.decode.precision))
    counts = np.zeros((model.shape.tags, model.shape.tags), int)
    for labels, tags in zip(gold, editor.free_tags([x["tokens"] for x in gold]), strict=True):
        np.add.at(counts, (labels["tags"][1:-1], tags[1:-1]), 1)
    return counts[DELETE:, DELETE:]
