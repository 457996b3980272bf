"""What search asks of the host, and how well it feeds a device. It needs no accelerator.

    python -m benchmarks.search_host --data_path=data/webnlg_2020 [--split=train] [--policy=cpu]

A stand-in model writes a reference of each input, with T5's tokenizer and a shortlist, so the
counts are those of texts of real lengths. The host's time is the CPU time of Python's threads, from
records to outputs, in one pass with no word seen before. The device's work runs in XLA's threads.
"""

import argparse
import dataclasses
import json
import re
import time
from collections.abc import Sequence
from typing import Any, NoReturn

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, UInt32

from d2t_jax import memory
from d2t_jax.data.records import Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split
from d2t_jax.decoding import policy
from d2t_jax.decoding.programs import DecodeState, Program, TurnReport
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.inputs import linearization
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.settings import TextSettings
from d2t_jax.inputs.tokenizer import EOS, PAD, SpecialIds, Tokenizer
from d2t_jax.models import hub
from d2t_jax.models.registry import Lineage, ModelConfig, TextModel
from d2t_jax.nn.compute import Compute
from d2t_jax.systems.seq2seq.system import Seq2Seq, Seq2SeqModel

_POLICIES = {"accelerator": policy.ACCELERATOR, "cpu": policy.CPU}


class RecitingConfig(ModelConfig):
    """A model that knows a text for each source by heart."""

    family, special_ids, takes_shortlist = "reciting", SpecialIds(PAD, EOS), True

    def __init__(self, vocabulary: int, sources: list[list[int]], texts: list[list[int]]) -> None:
        super().__init__(vocabulary)
        self.digests, first = np.unique(_digest(_padded(sources)), return_index=True)
        self.texts = _padded(texts)[first]

    def build(self, compute: Compute, rngs: nnx.Rngs) -> "Reciting":
        return Reciting(self)

    @classmethod
    def from_hub(cls, *_: Any) -> NoReturn:
        raise NotImplementedError


class Reciting(TextModel):
    """Its cache counts the steps."""

    config: RecitingConfig

    def __init__(self, config: RecitingConfig) -> None:
        self.config, self.untied_head = config, nnx.Param(jnp.zeros((config.vocabulary, 1)))

    def prefill(
        self, tokens: Int[Array, "rows source"], mask: Bool[Array, "rows source"]
    ) -> Int[Array, " rows"]:
        return jnp.searchsorted(self.config.digests, _digest(tokens * mask))

    def empty_cache(self, rows: int, entries: int) -> Int[Array, " rows"]:
        return jnp.zeros(rows, jnp.int32)

    def step(
        self,
        source: Int[Array, " rows"],
        cache: Int[Array, " rows"],
        tokens: Int[Array, "rows beams"],
        positions: Int[Array, " rows"],
        lineage: Lineage,
    ) -> tuple[Float[Array, "rows beams columns"], Int[Array, " rows"]]:
        shortlist: Any = self.untied_head.get_value()
        recited = jnp.asarray(self.config.texts)[source, positions, None, None]
        wanted = jnp.searchsorted(shortlist.common, recited)
        columns = jnp.arange(len(shortlist.common))
        # A later slip is likelier, so the other beams differ in their last word and end together.
        may_slip = (wanted != EOS) & (columns > EOS)
        others = jnp.where(may_slip, positions[:, None, None] / 100 - 20, -99.0)
        logits = jnp.where(columns == wanted, 0.0, others)
        return jnp.broadcast_to(logits, (*tokens.shape, len(columns))), cache + 1


def _digest(tokens: Int[Any, "rows length"]) -> UInt32[Any, " rows"]:
    factors = np.random.default_rng(0).integers(2**32, size=tokens.shape[1], dtype=np.uint32)
    return (tokens.astype(np.uint32) * factors).sum(axis=1, dtype=np.uint32)


def _padded(texts: list[list[int]]) -> Int[np.ndarray, "texts length"]:
    longest = max(map(len, texts))
    return np.array([text + [PAD] * (longest - len(text)) for text in texts])


@dataclasses.dataclass
class WatchedProgram:
    """Notes each turn's steps, and the CPU time that its worker's thread spends on it."""

    program: Program
    steps: list[int] = dataclasses.field(default_factory=list)
    seconds: list[float] = dataclasses.field(default_factory=list)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.program, name)

    def turn(self, weights: Any, state: DecodeState, *rest: Any) -> tuple[DecodeState, TurnReport]:
        before, started = int(np.array(state.cache)[0]), time.thread_time()
        state, report = self.program.turn(weights, state, *rest)
        self.seconds.append(time.thread_time() - started)
        self.steps.append(int(np.array(state.cache)[0]) - before)
        return state, report


def measure(
    records: Sequence[Record], tokenizer: Tokenizer, settings: DecodeSettings, rules: policy.Policy
) -> dict[str, float]:
    def new_codec() -> TextCodec:
        return TextCodec(Tokenizer(tokenizer.serialized), TextSettings())

    examples = list(map(new_codec().example, records))
    sources = [tokenizer.encode(example.source) for example in examples]
    references = {x.source: tokenizer.encode(x.targets[0]) for x in examples}
    texts = [references[x.source][: settings.length_limit(x.source_length)] for x in examples]
    config = RecitingConfig(tokenizer.size, sources, texts)
    learned = sorted({token for text in texts for token in text})

    def new_system() -> Seq2Seq:
        weights = config.graphdef().random_weights(0)
        model = Seq2SeqModel(config, weights, new_codec(), settings, learned_tokens=learned)
        return Seq2Seq(model, rules)

    system = new_system()
    engine = system.engine
    system.generate(records)  # This compiles.
    watched = {size: WatchedProgram(program) for size, program in engine.programs.items()}
    engine.programs, engine.encoded_positions = dict[Any, Any](watched), 0
    system = new_system()
    system.engine = engine
    re.purge()
    linearization._value.cache_clear()
    linearization.spell_predicate.cache_clear()
    started = time.thread_time()
    written = system.generate(records)
    seconds = time.thread_time() - started + sum(sum(x.seconds) for x in watched.values())

    steps = [count for program in watched.values() for count in program.steps]
    slot_steps = sum(size.slots * sum(program.steps) for size, program in watched.items())
    assert written == list(map(new_codec().text, texts, examples)), "Search lost or mixed texts."
    return {
        "inputs": len(records),
        "programs": len(watched),
        "tokens_between_returns": float(np.mean(steps)),
        "encoder_padding": 1 - sum(map(len, sources)) / engine.encoded_positions,
        "busy_share_of_slots": sum(map(len, texts)) / slot_steps,
        "host_inputs_per_second": len(records) / seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_path", help="a local copy of WebNLG 2020")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--policy", choices=_POLICIES, default="accelerator")
    parser.add_argument("--slots", type=int, help="of each worker, as if memory allowed no more")
    parser.add_argument("--beam_size", type=int, default=4)
    flags = parser.parse_args()
    memory.collect_garbage_seldom()  # As `d2t generate` does.
    records = list(load_split(DataSettings(path=flags.data_path), flags.split))
    tokenizer = Tokenizer.from_pretrained(hub.locate("google-t5/t5-small", weights=False).folder)
    rules = _POLICIES[flags.policy]
    rules = rules._replace(slots=flags.slots or rules.slots)
    figures = measure(records, tokenizer, DecodeSettings(beam_size=flags.beam_size), rules)
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
