"""Analyses a FELIX run: the edits in its data, the tags that it predicts, and its connectives."""

import collections
import dataclasses
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.data.corpora.fusion import open_corpus
from d2t_jax.data.records import Record
from d2t_jax.data.settings import FUSION
from d2t_jax.data.spreadsheets import as_csv
from d2t_jax.errors import UserError, require
from d2t_jax.language.words import RELATIVES
from d2t_jax.metrics.scoring import aligned
from d2t_jax.models.felix import DELETE
from d2t_jax.systems.base import predict
from d2t_jax.systems.felix.editor import Editor
from d2t_jax.systems.felix.fusing import unedited_share
from d2t_jax.systems.felix.labels import Labeller, align
from d2t_jax.systems.felix.pairs import sampled_pairs, text_pairs
from d2t_jax.systems.felix.parsing import Parse, Word, marked_sentences, parse, parser
from d2t_jax.systems.felix.stages import lexicalizer_of, stored_pairs
from d2t_jax.systems.felix.stored import load_felix, stored_vocabulary
from d2t_jax.systems.felix.surface import CONNECTIVE, CONNECTIVES, RELATIVE
from d2t_jax.systems.felix.token_edits import Vocabulary
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.saved_model import SavedModel

_logger = logging.getLogger(__name__)

_FILE = "analysis.json"
_TEXTS_FOR_A_REPORT = 200


@dataclasses.dataclass(frozen=True)
class Analysis:
    split: str
    edits: dict[str, list[int]]
    """For each data set, how many of its pairs need no edit, one edit, and so on."""
    tags: list[str]
    confusion: list[list[int]]
    """The number of tokens for each gold tag and each predicted tag."""
    unedited: float | None
    """The percentage of unedited outputs among those that had something to fuse."""
    connectives: dict[str, dict[str, float]]
    """For each set of texts, the percentage of its sentences that have each connective."""


def analyze(run: RunFolder, split: str | None, size: int, paths: Mapping[str, str]) -> Analysis:
    """Analyses a run on at most `size` pairs and inputs. `paths` say where its data is now."""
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
    confusion = _tag_confusion(
        config, run, splits.load_test(config.data, name.removesuffix(FUSION)), size
    )
    outputs, methods = predict(SavedModel.open(str(run.path)).load(), records)
    texts = {name: [pair.references[0] for pair in pairs] for name, pairs in sets.items()}
    texts |= {"references": [x for each in records for x in each.references[:1]]}
    return Analysis(
        name,
        edits,
        ["DELETE", "KEEP", *(f"KEEP+{n}" for n in range(1, len(confusion) - 1))],
        confusion.tolist(),
        unedited_share(records, methods),
        {name: sentence_shares(x) for name, x in (texts | {"outputs": outputs}).items() if x},
    )


def report_section(run: RunFolder, data_path: str | None) -> tuple[str, dict[str, Figure]]:
    """Shows the analysis that `analyze` has stored, or else makes one on a small sample."""
    stored = f"analysis/{_FILE}"
    try:
        if (run.path / stored).exists():
            analysis = run.read(stored, lambda text: Analysis(**json.loads(text)))
        else:
            _logger.info("Analysing %s. The command analyze would store this.", run.path.name)
            moved = {"data.path": data_path} if data_path else {}
            analysis = analyze(run, None, _TEXTS_FOR_A_REPORT, moved)
    except UserError as error:
        return f"Not analysed: {error}", {}
    share = analysis.unedited
    note = "" if share is None else f"{share:.1f}% of its texts on {analysis.split} are unedited."
    return note, _figures(analysis)


def _training_sets(config: Config, run: RunFolder, size: int) -> dict[str, Sequence[Record]]:
    """Samples the pairs of each training set as they are before the filters."""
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


def _tag_confusion(
    config: Config, run: RunFolder, records: Sequence[Record], size: int
) -> np.ndarray:
    """Counts the tags of all pairs that can be labelled. The tagger runs under no guard."""
    model = load_felix(run)
    pairs = text_pairs(records, lexicalizer_of(config, run, for_pairs=True), config.edit)
    free = dataclasses.replace(config.edit, max_edits=None, mend=False, keep_words=False)
    labeller = Labeller(model.vocabulary, free, model.config.max_length)
    gold = labeller.label_all(splits.spread(pairs, size)).of_stage("tagger")
    editor = Editor(model, free, config.decode.precision)
    counts = np.zeros((model.config.tags, model.config.tags), int)
    for labels, tags in zip(gold, editor.free_tags(gold), strict=True):
        np.add.at(counts, (labels["tags"][1:-1], tags[1:-1]), 1)
    return counts[DELETE:, DELETE:]


def sentence_shares(texts: Sequence[str]) -> dict[str, float]:
    """The percentage of sentences that have each connective, and that have a relative clause."""
    sentences = [sentence for text in texts for sentence in marked_sentences(text, ())]
    counts = collections.Counter(
        name for each in parse(sentences) for name in _connectives_of(each)
    )
    return {name: 100 * counts[name] / max(1, len(sentences)) for name in (*CONNECTIVES, RELATIVE)}


def _connectives_of(parsed: Parse) -> set[str]:
    spelled = set(CONNECTIVE.findall(parsed.sentence.text.lower())) - {"and", "or", *RELATIVES}
    joining = {word.lower_ for word in parsed.words if _joins_clauses(word)} & {"and", "or"}
    return spelled | joining | {RELATIVE for word in parsed.words if word.dep_ == "relcl"}


def _joins_clauses(word: Word) -> bool:
    verbs = [x for x in word.head.conjuncts if x.i > word.i and x.pos_ in ("VERB", "AUX")]
    return word.dep_ == "cc" and (bool(verbs) or word.i == 0)


def save(analysis: Analysis, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _FILE).write_text(json.dumps(dataclasses.asdict(analysis)) + "\n", encoding="utf-8")
    for name, rows in _tables(analysis).items():
        (folder / f"{name}.csv").write_bytes(as_csv(rows).encode())
    for name, figure in _figures(analysis).items():
        figure.savefig(folder / f"{name}.png", dpi=150)


def summary(analysis: Analysis) -> str:
    means = [
        [name, f"{sum(counts):,}", f"{np.average(range(len(counts)), weights=counts):.1f}"]
        for name, counts in analysis.edits.items()
        if any(counts)
    ]
    tables = _tables(analysis)
    blocks = [
        aligned([["data", "pairs", "mean edits"], *means]),
        aligned([[str(cell) for cell in row] for row in tables["tags"]]),
        aligned(
            [
                [x if isinstance(x, str) else f"{x:.2f}" for x in row]
                for row in tables["connectives"]
            ]
        ),
    ]
    if analysis.unedited is not None:
        blocks.append(f"Unedited outputs on {analysis.split}: {analysis.unedited:.2f}%")
    return "\n\n".join(blocks)


def _tables(analysis: Analysis) -> dict[str, list[list[object]]]:
    shares, totals = analysis.connectives, _tag_totals(analysis)
    return {
        "edits": [
            ["data", "edits", "pairs"],
            *(
                [name, *each]
                for name, counts in analysis.edits.items()
                for each in enumerate(counts)
            ),
        ],
        "tags": [["tag", *totals], *map(list, zip(analysis.tags, *totals.values(), strict=True))],
        "confusion": [
            ["gold \\ predicted", *analysis.tags],
            *([tag, *row] for tag, row in zip(analysis.tags, analysis.confusion, strict=True)),
        ],
        "connectives": [
            ["% of sentences", *shares],
            *([word, *(each[word] for each in shares.values())] for word in shares["outputs"]),
        ],
    }


def _tag_totals(analysis: Analysis) -> dict[str, list[int]]:
    confusion = np.array(analysis.confusion)
    return {"predicted": confusion.sum(axis=0).tolist(), "gold": confusion.sum(axis=1).tolist()}


def _figures(analysis: Analysis) -> dict[str, Figure]:
    drawn = {}
    for draw in (_edits, _tags, _confusion, _connectives):
        drawn[draw.__name__.lstrip("_")] = figure = Figure((7, 4.4), layout="constrained")
        draw(analysis, figure.add_subplot())
    return drawn


def _edits(analysis: Analysis, panel: Axes) -> None:
    for name, counts in analysis.edits.items():
        if any(counts):
            shares = 100 * np.array(counts) / sum(counts)
            panel.stairs(shares, np.arange(len(counts) + 1) - 0.5, label=name, linewidth=1.5)
    panel.set(xlabel="Edits: inserted tokens and moved runs", ylabel="% of pairs")
    panel.legend(frameon=False)


def _tags(analysis: Analysis, panel: Axes) -> None:
    _bars(panel, analysis.tags, _tag_totals(analysis))
    panel.set_yscale("symlog", linthresh=1)
    panel.set_ylabel("Tokens")


def _confusion(analysis: Analysis, panel: Axes) -> None:
    counts = np.array(analysis.confusion)
    scale = LogNorm(1, max(2, counts.max()))
    panel.imshow(np.ma.masked_equal(counts, 0), cmap="Blues", norm=scale, aspect="auto")
    for row, column in np.argwhere(counts):
        colour = "white" if scale(counts[row, column]) > 0.6 else "black"
        panel.text(column, row, counts[row, column], ha="center", va="center", size=7, c=colour)
    panel.set_xticks(range(len(counts)), analysis.tags, rotation=45, ha="right")
    panel.set_yticks(range(len(counts)), analysis.tags)
    panel.set(xlabel="Predicted", ylabel="Gold")
    panel.grid(False)


def _connectives(analysis: Analysis, panel: Axes) -> None:
    series = {name: list(shares.values()) for name, shares in analysis.connectives.items()}
    _bars(panel, list(analysis.connectives["outputs"]), series)
    panel.set_ylabel("% of sentences")


def _bars(panel: Axes, labels: Sequence[str], series: Mapping[str, Sequence[float]]) -> None:
    width, places = 0.8 / len(series), np.arange(len(labels))
    for number, (name, values) in enumerate(series.items()):
        panel.bar(places - 0.4 + (number + 0.5) * width, values, width, label=name)
    panel.set_xticks(places, labels, rotation=45, ha="right")
    panel.grid(False, axis="x")
    panel.legend(frameon=False)
