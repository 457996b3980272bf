"""Beam search by transformers and by CTranslate2, from batches of token ids to token ids."""

import copy
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch

from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.errors import require
from d2t_jax.inputs.chat import ChatTokenizer
from d2t_jax.inputs.tokenizer import PAD
from d2t_jax.systems.seq2seq import for_ctranslate2

Tokens = list[int]


class SourceBatch(NamedTuple):
    sources: list[Tokens]
    limit: int
    """The most tokens of an output. Neither engine takes a limit for each input."""


class Engine(Protocol):
    def search(self, batches: Sequence[SourceBatch]) -> Iterator[Tokens]:
        """The best output for each source, in order."""


class Transformers:
    def __init__(self, model: Any, settings: DecodeSettings) -> None:
        self._model, self._settings = model, settings

    def search(self, batches: Sequence[SourceBatch]) -> Iterator[Tokens]:
        for sources, limit in batches:
            rows = [torch.tensor(source) for source in sources]
            padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD)
            padded = padded.to(self._model.device)
            with torch.inference_mode():
                outputs = self._model.generate(
                    input_ids=padded,
                    attention_mask=(padded != PAD).long(),
                    num_beams=self._settings.beam_size,
                    length_penalty=self._settings.length_penalty,
                    max_new_tokens=limit,
                )
            yield from outputs[:, 1:].tolist()


class PromptedTransformers:
    """A language model that reads its prompt once, and gives each beam a copy of that cache."""

    def __init__(self, model: Any, settings: DecodeSettings, tokenizer: ChatTokenizer) -> None:
        self._model, self._settings, self._tokenizer = model, settings, tokenizer
        with torch.inference_mode():
            prompt = torch.tensor([tokenizer.prompt], device=model.device)
            self._cache = self._model(prompt, use_cache=True).past_key_values

    def search(self, batches: Sequence[SourceBatch]) -> Iterator[Tokens]:
        prompt, start = self._tokenizer.prompt, self._tokenizer.reply[-1]
        for sources, limit in batches:
            # The padding lies between the prompt and the source, so that the cache fits each row.
            width = max(map(len, sources))
            rows = [[*prompt, *[-1] * (width - len(x)), *x, start] for x in sources]
            padded = torch.tensor(rows, device=self._model.device)
            with torch.inference_mode():
                cache = copy.deepcopy(self._cache)
                cache.batch_repeat_interleave(len(rows) * self._settings.beam_size)
                outputs = self._model.generate(
                    input_ids=padded.clamp(min=0),
                    attention_mask=(padded >= 0).long(),
                    past_key_values=cache,
                    num_beams=self._settings.beam_size,
                    do_sample=False,
                    max_new_tokens=limit,
                    eos_token_id=self._tokenizer.eos_id,
                    pad_token_id=self._tokenizer.eos_id,
                )
            yield from outputs[:, padded.shape[1] :].tolist()


class CTranslate2:
    def __init__(
        self,
        folder: Path,
        settings: DecodeSettings,
        dtype: str,
        workers: int,
        threads: int,
        shortlist: bool,
    ) -> None:
        import ctranslate2  # The other engine runs without it.

        with tempfile.TemporaryDirectory() as scratch:
            for_ctranslate2.convert(folder, converted := Path(scratch) / "model", dtype)
            require(
                not shortlist or (converted / for_ctranslate2.MAP_FILE).exists(),
                "--shortlist needs the tokens that `d2t export --with_data` writes.",
            )
            self._names = json.loads((converted / for_ctranslate2.NAMES_FILE).read_bytes())
            self._translator = ctranslate2.Translator(
                str(converted), compute_type=dtype, inter_threads=workers, intra_threads=threads
            )
        self._ids = {name: token for token, name in enumerate(self._names)}
        self._settings, self._shortlist = settings, shortlist

    def search(self, batches: Sequence[SourceBatch]) -> Iterator[Tokens]:
        # All are queued before any is awaited, so that no worker is idle.
        pending = [
            self._translator.translate_batch(
                [[self._names[token] for token in source] for source in sources],
                beam_size=self._settings.beam_size,
                length_penalty=self._settings.length_penalty,
                max_decoding_length=limit,
                use_vmap=self._shortlist,
                asynchronous=True,
            )
            for sources, limit in batches
        ]
        for batch in pending:
            for output in batch:
                yield [self._ids[name] for name in output.result().hypotheses[0]]
