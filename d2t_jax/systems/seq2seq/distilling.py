"""Sequence-level distillation (Kim and Rush 2016): a shallow decoder learns a teacher's texts.

A teacher words a fact in fewer ways than people do, so its student needs less depth and no beam.
A student of the references alone was 5 BLEU behind its teacher. With `distill.contrast`, a student
also learns to avoid those of its teacher's texts that the checker fails.
"""

import dataclasses
import functools
import itertools
import json
import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from d2t_jax.augmentation.recombining import recombine
from d2t_jax.checking.registered import registered_digests, with_registered
from d2t_jax.checking.verifier import Verifier
from d2t_jax.data.cache import LookUp, code_digest
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import UserError, blaming, require
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.models.encoder_decoder import EncoderDecoderConfig
from d2t_jax.nn.weights import Weights
from d2t_jax.systems import mbr
from d2t_jax.systems.checker.drafts import made_up_records
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.seq2seq.augmenting import content_of, shared_look_up
from d2t_jax.systems.seq2seq.initial_checkpoint import InitialCheckpoint
from d2t_jax.systems.seq2seq.preferences import contrasted
from d2t_jax.systems.seq2seq.system import load_model
from d2t_jax.systems.training_run import TrainingRun
from d2t_jax.training import hosts

FILE = "distilled.jsonl"
_ONE_BEST = {"decode.n_best": 1, "decode.temperature": 0, "decode.top_k": 0, "decode.top_p": 1}
_ALL_BEAMS = _ONE_BEST | {"decode.beam_size": 4, "decode.n_best": 4, "decode.mbr": None}
_TEXT_KEYS = ("text", "rejected")
_logger = logging.getLogger(__name__)


def shallow(teacher: InitialCheckpoint, layers: int | None) -> InitialCheckpoint:
    """Keeps the decoder's first and last layers, and evenly spread ones between them."""
    config = teacher.model_config
    if not isinstance(config, EncoderDecoderConfig):
        raise UserError("Only a T5 or a BART can be distilled. Choose another distill.teacher.")
    layers = layers or config.decoder_layers
    require(
        layers <= config.decoder_layers,
        f"The teacher has {config.decoder_layers} decoder layers. Lower distill.decoder_layers.",
    )
    student = dataclasses.replace(config, decoder_layers=layers)
    kept = np.linspace(0, config.decoder_layers - 1, layers).round().astype(int)

    def weights() -> Weights:
        whole, layer = teacher.weights(), re.compile(r"(?<=^decoder\.blocks\.)\d+")
        names = student.graphdef().shapes
        return {x: whole[layer.sub(lambda index: str(kept[int(index[0])]), x)] for x in names}

    return teacher._replace(model_config=student, weights=weights)


def students_records(run: TrainingRun, codec: TextCodec) -> tuple[list[Record], list[Record]]:
    """Those with texts to learn, and the pairs, which have a chosen and a rejected text."""
    settings = run.config.distill
    taught = _teachers_records(run, codec) if settings.inputs else []
    singles, pairs = ([x for x in taught if len(x.references) == count] for count in (1, 2))
    own = spread(run.train, settings.real) if settings.contrast else run.train
    return [*(own if settings.references else ()), *singles], pairs


def _teachers_records(run: TrainingRun, codec: TextCodec) -> list[Record]:
    """The run keeps them, so that a resume needs no teacher."""
    if not run.has(FILE):
        inputs, name = _inputs(run, codec), str(run.config.distill.teacher)
        with blaming("distill.teacher"):
            if run.config.distill.contrast:
                texts = _contrasted_texts(run, name, inputs)
            else:
                texts = _candidates(run, name, inputs, "strict", _ONE_BEST)
        made = [Record(x.facts, tuple(some)) for x, some in zip(inputs, texts, strict=True)]
        taught = [x for x in made if x.references and all(x.references) and _fits(x, codec)]
        require(
            bool(taught),
            "The checker finds no text of distill.teacher to improve on. Raise distill.made_up."
            if run.config.distill.contrast
            else "No text of distill.teacher passes the guard. Give a run trained on such data.",
        )
        _logger.info("%d of the %d inputs have a text to learn from.", len(taught), len(made))
        run.write_once(FILE, lambda: "".join(map(_line, taught)))
    return run.read(FILE, lambda text: list(map(_record, text.splitlines())))


def _line(record: Record) -> str:
    texts = dict(zip(_TEXT_KEYS, record.references, strict=False))
    return json.dumps({"triples": record.facts, **texts}) + "\n"


def _record(line: str) -> Record:
    row = json.loads(line)
    texts = tuple(row[key] for key in _TEXT_KEYS if key in row)
    return Record(tuple(Fact(*fact) for fact in row["triples"]), texts)


def _inputs(run: TrainingRun, codec: TextCodec) -> list[Record]:
    settings, data = run.config.distill, run.config.data
    records = list({x.facts: x for x in run.train if x.facts}.values())
    require(bool(records), "Distilling needs training inputs with facts, and the data has none.")
    words = [x[1:] for x in codec.tokenizer.pieces if re.fullmatch(" [A-Za-z][a-z]{3,}", x)]
    most = max(len(record.facts) for record in records)
    made_up = made_up_records(data.seed, without=data.held_out_categories)
    return [
        *spread(records, settings.real),
        *recombine(records, settings.recombined, words, data.seed),
        *(Record(x.facts[:most]) for x in itertools.islice(made_up, settings.made_up)),
    ]


def _contrasted_texts(run: TrainingRun, name: str, inputs: Sequence[Record]) -> list[list[str]]:
    check = with_registered(Verifier(SavedModel.open(name).profile))
    candidates = _candidates(run, name, inputs, "off", _ALL_BEAMS)
    _logger.info("The checker ranks the teacher's texts.")
    drafts = list(zip(inputs, candidates, strict=True))
    return hosts.dealt(drafts, functools.partial(contrasted, check))


def teachers_texts(run: TrainingRun, name: str, inputs: Sequence[Record], guard: str) -> list[str]:
    """A text is empty if the model cannot take its input, or if the guard has replaced it."""
    return [texts[0] for texts in _candidates(run, name, inputs, guard, _ONE_BEST)]


def _candidates(
    run: TrainingRun, name: str, inputs: Sequence[Record], guard: str, keys: Mapping[str, object]
) -> list[list[str]]:
    """The texts that a search with these `keys` finds for each input, the best first."""
    model = load_model(name, keys)
    search = dataclasses.replace(model.decode, batch_size=None)
    identity: dict[str, Any] = {
        "model": content_of(model),
        "settings": repr((model.codec.settings, search)),
        "guard": guard,
    }
    if guard != "off" or search.mbr:  # Then more than the model decides which text is kept.
        utility = search.mbr and mbr.signature(search.mbr)
        identity["choice"] = [model.profile.to_json(), code_digest(), utility, registered_digests()]
    del model
    teacher = functools.cache(lambda: run.load_system(name, keys, guard))

    def answer(questions: list[Any]) -> list[list[str]]:
        records = [Record(facts, flags=flags) for facts, flags in questions]
        outputs = teacher().outputs(list(filter(teacher().accepts, records)))
        whole = {x.record.facts: x.candidates for x in outputs if x.method == "model"}
        return [[x.text for x in whole.get(record.facts, ())] or [""] for record in records]

    _logger.info("The teacher writes texts for %s inputs.", f"{len(inputs):,}")
    ask = shared_look_up(LookUp("distill", identity), answer, cpu_chunk=2048)
    return [list(found.texts) for found in ask([(x.facts, x.flags) for x in inputs])]


def _fits(record: Record, codec: TextCodec) -> bool:
    try:
        codec.example(record)
    except UserError:
        return False
    return True
