"""The sequence-to-sequence system: records in, texts out."""

import copy
import dataclasses
import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from d2t_jax.data.records import Record
from d2t_jax.decoding.engine import Engine, OnlineEngine
from d2t_jax.decoding.policy import Policy
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.decoding.shortlist import OwnTokens
from d2t_jax.decoding.workers import Hypothesis, Request
from d2t_jax.errors import UserError
from d2t_jax.files import is_remote
from d2t_jax.inputs.chat import ChatCodec
from d2t_jax.inputs.examples import Example, TextCodec
from d2t_jax.matching.profile import DataProfile
from d2t_jax.models.registry import ModelConfig
from d2t_jax.nn.weights import Weights
from d2t_jax.systems import stored_plugins
from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.seq2seq import seq2seq_recipe
from d2t_jax.systems.seq2seq.initial_checkpoint import (
    from_hub,
    learned_tokens,
    stored_codec,
    stored_model_config,
    stored_weights,
)
from d2t_jax.systems.seq2seq.prompts import prompted
from d2t_jax.systems.seq2seq.shortcuts import Shortcuts

if TYPE_CHECKING:
    from d2t_jax.training.meter import Decoded, Meter

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Seq2SeqModel:
    """A model with its tokenizers and settings, loaded from a run, an export or the hub."""

    model_config: ModelConfig
    weights: Weights
    codec: TextCodec
    decode: DecodeSettings
    base: str = ""
    """The pretrained model that it started from, if any."""
    profile: DataProfile = dataclasses.field(default_factory=DataProfile)
    columns: Mapping[str, object] = dataclasses.field(default_factory=dict)
    """The keys of `data` that say how its tables are read."""
    learned_tokens: Sequence[int] = ()
    """The tokens of the texts that it was trained on, if they are known."""

    def __post_init__(self) -> None:
        check_length(self.model_config, self.codec)

    @classmethod
    def load(cls, saved: SavedModel) -> "Seq2SeqModel":
        model, read = cls.open(saved)
        return dataclasses.replace(model, weights=read())

    @classmethod
    def open(cls, saved: SavedModel) -> tuple["Seq2SeqModel", Callable[[], Weights]]:
        """The model without its weights, and the function that reads them."""
        config, folder = saved.config, saved.folder
        seq2seq_recipe(config)
        stored_plugins.check(folder, config, ["text.linearization"])
        if saved.manifest is None:
            model_config, codec, read, _ = from_hub(config.override({"model.name": folder.path}))
        else:
            model_config = stored_model_config(saved.manifest)
            codec = stored_codec(folder, config.text)
            read = functools.partial(stored_weights, folder, saved.manifest)
        model_config, codec = prompted(model_config, codec, config, saved.examples)
        base = config.model.label
        learned = learned_tokens(folder)
        model = cls(
            model_config, {}, codec, config.decode, base, saved.profile, saved.columns, learned
        )
        return model, read


def load_model(name: str, overrides: Mapping[str, object] | None = None) -> Seq2SeqModel:
    """`overrides` are config keys of the `text` and `decode` sections."""
    return Seq2SeqModel.load(SavedModel.open(name, overrides))


def check_length(model_config: ModelConfig, codec: TextCodec) -> None:
    """JAX would not raise on a position past the end of a table."""
    longest = model_config.max_tokens
    if longest and codec.settings.max_tokens > longest:
        raise UserError(f"This model reads at most {longest} tokens. Lower max_tokens to that.")


class Seq2Seq(System):
    def __init__(self, model: Seq2SeqModel, policy: Policy | None = None) -> None:
        """The `policy` of search is by default the one for this machine's devices."""
        self._codec, self.settings, self._policy = model.codec, model.decode, policy
        self.knows_only_training = not isinstance(model.codec, ChatCodec)
        self.shortcuts = Shortcuts(model.model_config, model.decode, model.learned_tokens)
        self._is_online = False
        common = self.shortcuts.common
        self._own_tokens = None if common is None else OwnTokens(self._codec.tokenizer, common)
        self.engine = self._new_engine(model.decode)
        self.window = self.engine.window
        # A record is checked, perhaps more than once, a window's length before it is written.
        encoded = functools.partial(self._codec.encoded, with_targets=False)
        self._encoded = functools.lru_cache(maxsize=self.window)(encoded)
        if model.weights:
            self.load_weights(model.weights)

    @classmethod
    def load(cls, saved: SavedModel) -> "Seq2Seq":
        model, read = Seq2SeqModel.open(saved)
        system, folder = cls(model), saved.folder.path
        if system.shortcuts.int8 and not is_remote(folder):
            system._place(system.shortcuts.rounded_once(Path(folder), read))
        else:
            system.load_weights(read())
        return system

    def load_weights(self, weights: Weights) -> None:
        """Takes other weights of the same shapes, and keeps what is compiled."""
        self._place(self.shortcuts.rounded(weights))

    def _place(self, rounded: Iterable[tuple[str, Any]]) -> None:
        placed = {name: self.engine.place(x) for name, x in rounded}
        self._weights = self.engine.with_prompt(placed)

    def online(self) -> "Seq2Seq":
        system = copy.copy(self)
        system._is_online = True
        system.engine = system._new_engine(self.settings)
        return system

    def check(self, record: Record) -> None:
        self._encoded(record)

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        encoded = list(map(self._encoded, records))
        draws = self.settings.n_best if self.settings.samples else 1
        requests = (
            self._request(example, tokens, place * draws + draw)
            for place, (example, tokens) in zip(places, encoded, strict=True)
            for draw in range(draws)
        )
        results = self.engine.decode(self._weights, requests)
        for record, (example, _) in zip(records, encoded, strict=True):
            found = [each for result in itertools.islice(results, draws) for each in result]
            if not found:
                raise UserError("The model gives no finite scores. Its weights are damaged.")
            found.sort(key=lambda each: -each.score)
            best, spares = found[: self.settings.n_best], found[self.settings.n_best :]
            candidates = list(_Candidates(self._codec, example, best))
            yield Output(record, candidates, spares=_Candidates(self._codec, example, spares))

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        cut = []
        try:
            for number, output in enumerate(outputs, 1):
                if output.candidates[0].hit_limit:
                    cut.append(number)
                yield output
        finally:
            if cut:
                _logger.warning(
                    "%d of the outputs hit the length limit and may be unfinished (input %s%s). "
                    "length_margin raises the limit.",
                    *(len(cut), ", ".join(map(str, cut[:10])), ", ..." * (len(cut) > 10)),
                )

    def finished_texts(self, records: Sequence[Record]) -> list[list[str]]:
        """The candidates that were not cut. A record that is too long for the model has none."""
        accepted = list(filter(self.accepts, records))
        found = {x.record: x.candidates for x in self.stream(accepted)}
        return [[x.text for x in found.get(record, ()) if not x.hit_limit] for record in records]

    def _new_engine(self, search: DecodeSettings) -> Engine:
        bind, name = self.shortcuts.graphdef.bind, self.shortcuts.name
        if not self._is_online:
            return Engine(bind, search, name=name, policy=self._policy)
        engine = OnlineEngine(bind, search, name=name, policy=self._policy)
        engine.compile(self._weights, self._codec.settings.max_tokens)
        return engine

    def _request(self, example: Example, tokens: list[int], draw: int) -> Request:
        if self._own_tokens is None:
            return Request(tokens, draw)
        return Request(tokens, draw, own_tokens=self._own_tokens(example.source, tokens))


@dataclasses.dataclass
class _Candidates:
    """Hypotheses that become texts when they are read, which most spares never are."""

    codec: TextCodec = dataclasses.field(compare=False)
    example: Example
    found: list[Hypothesis]

    def __iter__(self) -> Iterator[Candidate]:
        end = [self.codec.tokenizer.eos_id]
        for tokens, score in self.found:
            yield Candidate(self.codec.text(tokens, self.example), score, tokens[-1:] != end)


def time_generation(model: Seq2SeqModel, records: Sequence[Record], meter: "Meter") -> "Decoded":
    from d2t_jax.training.meter import Decoded

    system = Seq2Seq(model)
    system.engine.pauses_to_compile = True  # So that `compile_seconds` hides no search.
    with meter.timing():
        texts = system.generate(records)
        meter.compile_seconds += system.engine.compile_seconds
    read = sum(model.codec.example(x, with_targets=False).source_length for x in records)
    written = sum(map(model.codec.tokenizer.count, texts))
    tokens = {"source_tokens": read, "target_tokens": written * model.decode.beams}
    tokens["all_tokens"] = sum(tokens.values())
    sides = model.model_config.matrix_sides()
    flops = sum(2 * model.weights[name].size * tokens[side] for name, side in sides.items())
    figures: dict[str, object] = {
        "tokens_per_second": round(written / meter.seconds, 1),
        "padding_share": round(1 - read / system.engine.encoded_positions, 3),
    }
    figures |= meter.figures(flops, model.decode.precision)
    return Decoded(texts, figures | ({"precision": "int8"} if system.shortcuts.int8 else {}))
