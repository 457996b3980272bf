"""A pretrained BERT or RoBERTa with its tokenizer. It reads packed texts on all local devices."""

import functools
from collections.abc import Sequence

import jax
import numpy as np
import tokenizers
from jaxtyping import Array, Float, Int

from d2t_jax.errors import UserError, require
from d2t_jax.models import bert_hub, hub
from d2t_jax.models.bert import Bert, graphdef
from d2t_jax.models.packed import Packed
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.precision import product_dtype


class Encoder(Packed):
    def __init__(
        self,
        name: str,
        layers: int | None = None,
        with_head: bool = False,
        precision: str = "float32",
    ) -> None:
        self.files = hub.locate(name)
        self.shape = bert_hub.read_shape(self.files.json("config.json"), layers, with_head)
        super().__init__(self.shape.max_length)
        self.tokenizer = read_tokenizer(self.files, self.shape.vocabulary)
        dtype = product_dtype(precision)
        weights = bert_hub.read_weights(self.shape, hub.Tensors(self.files))
        self.bert = graphdef(self.shape, Compute(dtype)).bind(self.place(weights, dtype))

    def tokenize(self, texts: Sequence[str]) -> list[tokenizers.Encoding]:
        encodings = self.tokenizer.encode_batch(list(texts))
        for text, encoding in zip(texts, encodings, strict=True):
            self.check_length(text, encoding)
        return encodings

    def states(self, sequences: Sequence[Sequence[int]]) -> list[Float[np.ndarray, "_ width"]]:
        """The last layer's, for each token of each sequence."""
        return self.map(functools.partial(_last_states, self.bert), sequences)


def read_tokenizer(files: hub.ModelFiles, vocabulary: int) -> tokenizers.Tokenizer:
    """The model's own, which here neither cuts nor pads."""
    require(
        any((files.folder / n).exists() for n in ("tokenizer.json", "vocab.txt", "vocab.json")),
        f"{files.folder} has no tokenizer. Add the model's tokenizer.json.",
    )
    try:
        if (path := files.folder / "tokenizer.json").exists():
            tokenizer = tokenizers.Tokenizer.from_file(str(path))
        else:
            import transformers

            tokenizer = transformers.AutoTokenizer.from_pretrained(
                files.folder, trust_remote_code=False
            ).backend_tokenizer
    except Exception as error:  # The library raises nothing narrower.
        raise UserError(f"Cannot read the tokenizer in {files.folder}: {error}") from error
    require(
        tokenizer.get_vocab_size() <= vocabulary,
        f"The tokenizer in {files.folder} has more tokens than the weights. Add the model's own.",
    )
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


@jax.jit
def _last_states(
    bert: Bert, segments: Int[Array, "rows length"], tokens: Int[Array, "rows length"]
) -> Float[Array, "rows length width"]:
    return bert(tokens, segments).states[-1]
