"""Tokenizers that round-trip any text, from a pretrained vocabulary or from the training texts.

Nothing is normalised, a character with no piece is spelled in byte tokens, and "</s>" in a text
is only text.
"""

import functools
import io
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

from d2t_jax.errors import UserError

PAD, EOS, UNKNOWN = 0, 1, 2
"""The ids in the vocabularies that this package builds. Other code asks the model for its own."""
_BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
_SENTINELS = 100
_SPECIAL = ["<pad>", "</s>", "<unk>"]


class SpecialIds(NamedTuple):
    """The padding token and the token that ends a text. They may be the same."""

    pad: int
    eos: int


class Tokenizer:
    end_length = 1
    """The number of tokens that `encode` puts after a text."""

    def __init__(self, serialized: str) -> None:
        self.serialized = serialized
        self._backend = tokenizers.Tokenizer.from_str(serialized)
        self._backend.encode_special_tokens = True
        self.word = functools.lru_cache(maxsize=2**18)(self.phrase)
        """`phrase` for a word, which is likely to come again. Callers share the list."""

    @classmethod
    def from_pieces(cls, pieces: Sequence[tuple[str, float]]) -> "Tokenizer":
        """From a unigram model's pieces and scores, which start with padding, end and unknown."""
        # Real spaces in the pieces leave SentencePiece's own space sign free to be a character.
        vocabulary = [(piece.replace("▁", " "), score) for piece, score in pieces]
        known = {piece for piece, _ in vocabulary}
        special = [p for p, _ in vocabulary if p[:1] + p[-1:] == "<>" and p not in _BYTES]
        vocabulary += [(byte, 0.0) for byte in _BYTES if byte not in known]
        backend = tokenizers.Tokenizer(models.Unigram(vocabulary, UNKNOWN, byte_fallback=True))
        backend.normalizer = normalizers.Prepend(" ")
        # With "<" apart, no text can match a special piece or the name of a byte.
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Split(" ", "merged_with_next"), pre_tokenizers.Split("<", "isolated")]
        )
        end = vocabulary[EOS][0]
        backend.post_processor = processors.TemplateProcessing(
            single=f"$A {end}", special_tokens=[(end, EOS)]
        )
        backend.decoder = decoders.Sequence(
            [decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
        )
        backend.add_special_tokens(special)
        return cls(backend.to_str())

    @classmethod
    def from_merges(cls, ids: Mapping[str, int], merges: list[tuple[str, str]]) -> "Tokenizer":
        """From BART's byte-level pairs, renumbered."""
        stored = {index: piece for piece, index in ids.items()}
        order = renumbered(len(ids), ids["<pad>"], ids["</s>"])
        vocabulary = {stored[old]: new for new, old in enumerate(order)}
        backend = tokenizers.Tokenizer(models.BPE(vocabulary, merges))
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.post_processor = processors.TemplateProcessing(
            single="<s> $A </s>", special_tokens=[("<s>", vocabulary["<s>"]), ("</s>", EOS)]
        )
        backend.decoder = decoders.ByteLevel()
        backend.add_special_tokens(
            [x for x in ("<pad>", "</s>", "<s>", "<unk>", "<mask>") if x in ids]
        )
        return cls(backend.to_str())

    @classmethod
    def from_pretrained(cls, folder: Path) -> "Tokenizer":
        """From a hub model's tokenizer.json, or else its spiece.model or merges.txt."""
        if (path := folder / "tokenizer.json").exists():
            try:
                return cls._from_json(json.loads(path.read_bytes()))
            except (ValueError, KeyError, TypeError) as error:
                raise UserError(f"{path} is not a tokenizer of T5 or BART: {error}") from error
        if (folder / "merges.txt").exists() and (folder / "vocab.json").exists():
            files = (str(folder / name) for name in ("vocab.json", "merges.txt"))
            return cls.from_merges(*models.BPE.read_file(*files))
        if (folder / "spiece.model").exists():
            return cls.from_pieces(_sentencepiece_pieces(folder / "spiece.model"))
        raise UserError(f"{folder} has no tokenizer. Add its tokenizer.json or spiece.model.")

    @classmethod
    def _from_json(cls, stored: dict) -> "Tokenizer":
        model = stored["model"]
        if "merges" in model:
            merges = [x.split(" ") if isinstance(x, str) else x for x in model["merges"]]
            return cls.from_merges(model["vocab"], [(left, right) for left, right in merges])
        pieces = [(piece, float(score)) for piece, score in model["vocab"]]
        added = sorted((token["id"], token["content"]) for token in stored["added_tokens"])
        return cls.from_pieces(pieces + [(x, 0.0) for index, x in added if index >= len(pieces)])

    @functools.cached_property
    def is_unigram(self) -> bool:
        return isinstance(self._backend.model, models.Unigram)

    @property
    def size(self) -> int:
        return self._backend.get_vocab_size()

    @functools.cached_property
    def eos_id(self) -> int:
        """The token that `encode` ends every text with."""
        return self.encode("")[-1]

    @functools.cached_property
    def vocabulary(self) -> dict[str, int]:
        return self._backend.get_vocab()

    @functools.cached_property
    def pieces(self) -> list[str]:
        """Each id's text, with a space if it starts a word. Special and byte tokens have none."""
        pieces = [self._backend.id_to_token(index) or "" for index in range(self.size)]
        if isinstance(self._backend.model, models.BPE):
            pieces = [self._backend.decoder.decode([piece]) for piece in pieces]
        special, bytes_ = self._backend.get_added_tokens_decoder(), set(_BYTES)
        return [
            "" if index in special or piece in bytes_ or "\ufffd" in piece else piece
            for index, piece in enumerate(pieces)
        ]

    def encode(self, text: str) -> list[int]:
        """The text's tokens and the end token."""
        return self._backend.encode(text).ids

    def phrase(self, text: str) -> list[int]:
        """The tokens that `text` has after a space, in the middle of a longer text."""
        # For one word, the steps around the model would only add the space, and take most time.
        if self._pieces_model and text and " " not in text and "<" not in text:
            return [piece.id for piece in self._pieces_model.tokenize(f" {text}")]
        spaced = f" {text}" if isinstance(self._backend.model, models.BPE) else text
        return self._backend.encode(spaced, add_special_tokens=False).ids

    def encode_by_words(self, text: str) -> list[int]:
        """Equals `encode`, and is many times faster over a corpus, as no piece spans two words."""
        words = text.split(" ")
        if "" in words or not self.is_unigram:
            return self.encode(text)
        return [*itertools.chain.from_iterable(map(self.word, words)), self.eos_id]

    def count(self, text: str) -> int:
        return len(self.encode_by_words(text))

    def decode(self, tokens: Sequence[int]) -> str:
        return self._backend.decode(tokens, skip_special_tokens=True)

    @functools.cached_property
    def _pieces_model(self) -> models.Unigram | None:
        """The model of a tokenizer that `from_pieces` made."""
        adds_space = getattr(self._backend.normalizer, "prepend", None) == " "
        return self._backend.model if self.is_unigram and adds_space else None


def renumbered(size: int, pad: int, end: int) -> list[int]:
    """A stored vocabulary's ids in our order."""
    return [pad, end, *(index for index in range(size) if index not in (pad, end))]


def _sentencepiece_pieces(path: Path) -> list[tuple[str, float]]:
    import sentencepiece

    try:
        model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    except RuntimeError as error:
        raise UserError(f"{path} is not a SentencePiece model: {error}") from error
    pieces = [(model.id_to_piece(i), model.get_score(i)) for i in range(len(model))]
    if any(piece.endswith("<extra_id_0>") for piece, _ in pieces):  # mT5's model has its own.
        return pieces
    return pieces + [(f"<extra_id_{i}>", 0.0) for i in reversed(range(_SENTINELS))]


def learn_words(texts: Sequence[str]) -> Tokenizer:
    """Every word of `texts`, split at spaces and commas but not at full stops.

    A word keeps the space before it, so "1,500" and "1, 500" both come back as they were.
    """
    backend = tokenizers.Tokenizer(models.WordLevel(unk_token=_SPECIAL[UNKNOWN]))
    backend.normalizer = normalizers.Prepend(" ")
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(" ", "merged_with_next"),
            # With "<" apart, no text can match a special token.
            pre_tokenizers.Split(tokenizers.Regex("[,<]"), "isolated"),
        ]
    )
    backend.post_processor = processors.TemplateProcessing(
        single=f"$A {_SPECIAL[EOS]}", special_tokens=[(_SPECIAL[EOS], EOS)]
    )
    backend.decoder = decoders.Sequence([decoders.Fuse(), decoders.Strip(" ", left=1)])
    trainer = trainers.WordLevelTrainer(
        vocab_size=2**31, special_tokens=_SPECIAL, show_progress=False
    )
    backend.train_from_iterator(texts, trainer)
    return Tokenizer(backend.to_str())


def learn_pieces(texts: Sequence[str], size: int) -> Tokenizer:
    """A unigram model of at most `size` pieces, besides the byte tokens."""
    import sentencepiece

    stored = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=stored,
            vocab_size=size,
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            pad_id=PAD,
            eos_id=EOS,
            unk_id=UNKNOWN,
            bos_id=-1,
            num_threads=1,  # Its result depends on their number.
            minloglevel=2,
        )
    except RuntimeError as error:
        raise UserError(
            f"Cannot learn {size} pieces from these texts. Raise text.vocabulary_size. ({error})"
        ) from error
    model = sentencepiece.SentencePieceProcessor(model_proto=stored.getvalue())
    return Tokenizer.from_pieces(
        [(model.id_to_piece(i), model.get_score(i)) for i in range(len(model))]
    )
