"""A corpus as flat arrays of token ids, in memory or memory-mapped from the cache on disk."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import tokenizers
from jaxtyping import Int

from d2t_jax.data.cache import derived_folder
from d2t_jax.inputs.batch_plan import Lengths
from d2t_jax.inputs.examples import Example, TextCodec
from d2t_jax.inputs.tokenizer import Tokenizer

_EXAMPLES_AT_ONCE = 1024
_TOKENS_AT_ONCE = 2**20


class ErasableWords(NamedTuple):
    """The words that the training step may change."""

    side: Literal["source", "target"]
    indices: Mapping[tuple[int, int], Sequence[int]]
    """The indices of a text's words, by example and target. A source counts as target 0."""


class TokenizedCorpus(NamedTuple):
    """All sources' tokens lie end to end in one array, and all targets' tokens in another."""

    sources: Int[np.ndarray, " source_tokens"]
    targets: Int[np.ndarray, " target_tokens"]
    source_lengths: Int[np.ndarray, " examples"]
    target_lengths: Int[np.ndarray, " texts"]
    target_counts: Int[np.ndarray, " examples"]
    fact_counts: Int[np.ndarray, " examples"]
    source_words: Int[np.ndarray, " source_tokens"] | None = None
    """The result of `number_words` for each text, if this side has erasable words."""
    target_words: Int[np.ndarray, " target_tokens"] | None = None
    source_pools: Int[np.ndarray, " source_tokens"] | None = None
    """Marks the words that the training step may replace, as a `Splicer` describes."""
    target_pools: Int[np.ndarray, " target_tokens"] | None = None

    @property
    def lengths(self) -> Lengths:
        return Lengths(
            self.source_lengths, self.target_lengths, self.target_counts, self.fact_counts
        )

    def followed_by(self, plain: "TokenizedCorpus") -> "TokenizedCorpus":
        """Both corpora in one. No word of `plain` is marked for the training step to change."""
        joined = {}
        for name, own in self._asdict().items():
            if own is not None and (more := getattr(plain, name)) is None:
                more = np.zeros_like(plain.sources if "source" in name else plain.targets)
            joined[name] = None if own is None else np.concatenate([own, more])
        return TokenizedCorpus(**joined)  # type: ignore[arg-type]


def count_each(tokens: Int[np.ndarray, " tokens"], vocabulary: int) -> Int[np.ndarray, " vocab"]:
    """Reads a part at a time, since the tokens may be mapped from a large file."""
    parts = (tokens[at : at + _TOKENS_AT_ONCE] for at in range(0, len(tokens), _TOKENS_AT_ONCE))
    return sum((np.bincount(x, minlength=vocabulary) for x in parts), np.zeros(vocabulary, int))


def tokenize(
    examples: Sequence[Example],
    codec: TextCodec,
    erasable: ErasableWords | None = None,
    first: int = 0,
) -> TokenizedCorpus:
    """`first` is the number that `erasable` has for the first of these examples."""
    texts = {
        "source": {(at, 0): x.source for at, x in enumerate(examples, first)},
        "target": {
            (at, index): text
            for at, x in enumerate(examples, first)
            for index, text in enumerate(x.targets)
        },
    }
    arrays = {}
    for side, tokenizer in (("source", codec.source_tokenizer), ("target", codec.tokenizer)):
        encoded = list(map(tokenizer.encode_by_words, texts[side].values()))
        arrays[f"{side}s"] = _joined(encoded, tokenizer.size)
        arrays[f"{side}_lengths"] = np.fromiter(map(len, encoded), np.int32)
        if erasable and erasable.side == side:
            numbers = (
                number_words(tokenizer, text, chosen).tolist()
                if (chosen := erasable.indices.get(place))
                else [0] * len(tokens)
                for (place, text), tokens in zip(texts[side].items(), encoded, strict=True)
            )
            arrays[f"{side}_words"] = _joined(numbers, codec.settings.max_tokens)
    return TokenizedCorpus(
        target_counts=np.array([len(x.targets) for x in examples], np.int32),
        fact_counts=np.array([x.facts for x in examples], np.int32),
        **arrays,
    )


def tokenize_once(
    content: object,
    examples: Callable[[], tuple[Iterable[Example], ErasableWords | None]],
    codec: TextCodec,
) -> TokenizedCorpus:
    """As `tokenize`, through the cache. `content` is a JSON value that identifies the records.

    `examples` is called only if the cache lacks them, and they are never all held in memory.
    """

    def fill(folder: Path) -> None:
        made, erasable = examples()
        waiting = iter(made)
        for first in itertools.count(0, _EXAMPLES_AT_ONCE):
            some = list(itertools.islice(waiting, _EXAMPLES_AT_ONCE))
            for name, array in tokenize(some, codec, erasable, first)._asdict().items():
                if array is not None:
                    with (folder / f"{name}.{array.dtype}").open("ab") as file:
                        file.write(array.data)
            if not some:
                return

    key = [content, codec.files(), dataclasses.asdict(codec.settings), tokenizers.__version__]
    folder = derived_folder("tokens", key, fill)
    return TokenizedCorpus(**{path.stem: _mapped(path) for path in folder.glob("[!.]*.*int*")})


def number_words(
    tokenizer: Tokenizer, text: str, chosen: Iterable[int]
) -> Int[np.ndarray, " tokens"]:
    """Gives each token of a chosen word 1 + the place of the word's first token, and others 0."""
    numbers, bounds = np.zeros(tokenizer.count(text), np.int32), word_bounds(tokenizer, text)
    for word in chosen:
        numbers[bounds[word] : bounds[word + 1]] = bounds[word] + 1
    return numbers


def word_bounds(tokenizer: Tokenizer, text: str) -> list[int]:
    """Where each word's tokens start, and where the last end. Spaces alone part the words."""
    # A first word may be spelled otherwise or follow a start token, so we count from the end.
    widths = [_width(tokenizer, word) for word in reversed(text.split(" ")[1:])]
    last = tokenizer.count(text) - tokenizer.end_length
    ends = list(itertools.accumulate(widths, operator.sub, initial=last))
    return [tokenizer.count("") - tokenizer.end_length, *reversed(ends)]


@functools.lru_cache(maxsize=2**16)
def _width(tokenizer: Tokenizer, word: str) -> int:
    """The number of tokens of a word that follows another. No piece spans two words."""
    return tokenizer.count(f"a {word}") - tokenizer.count("a")


def _joined(sequences: Iterable[Sequence[int]], largest: int) -> np.ndarray:
    return np.fromiter(itertools.chain.from_iterable(sequences), np.min_scalar_type(largest))


def _mapped(path: Path) -> np.ndarray:
    """A file's suffix is the type of its numbers. An empty file cannot be mapped."""
    dtype = np.dtype(path.suffix[1:])
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)
