"""Random erasing in the compiled step, which turns a word into other tokens or other letters."""

import collections
import functools
import random
import string
from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Key

from d2t_jax.augmentation.protection import counts_or_negates
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.splicing import Pool
from d2t_jax.inputs.batches import Batch

_POOL_LETTERS = 2**15


class PieceEraser:
    """Swaps each piece of an erased word for a lower-case one of its kind, so no shape changes.

    A kind is a length, and whether the piece starts a word. Special tokens, byte tokens and
    pieces of a kind with no lower-case member stay.
    """

    def __init__(self, pieces: Sequence[str], settings: AugmentSettings) -> None:
        self._rate, self._seed = settings.erase_rate, settings.seed
        kinds = [(len(piece), piece.startswith(" ")) for piece in pieces]
        members = collections.defaultdict(list)
        for token, piece in enumerate(pieces):
            word = piece.removeprefix(" ")
            untrue = settings.protect_values and counts_or_negates(word)
            if word.isalpha() and word.islower() and not untrue:
                members[kinds[token]].append(token)
        # The swaps of each kind are a stretch of one table, and a token that stays is its own swap.
        swaps, stretches = list(range(len(pieces))), {}
        for kind, tokens in members.items():
            stretches[kind] = (len(swaps), len(tokens))
            swaps += tokens
        self._swaps = np.array(swaps, np.int32)
        self._stretches = np.array(
            [stretches.get(kind, (token, 1)) for token, kind in enumerate(kinds)], np.uint32
        )

    def __call__(self, batch: Batch, keys: Key[Array, " rows"]) -> Batch:
        """Erases some of the words that the batch marks as erasable."""
        if batch.source_words is not None:
            batch = batch._replace(source=self.erase(batch.source, batch.source_words, keys))
        if batch.target_words is not None:
            targets = self.erase(batch.targets, batch.target_words, keys)
            # An end token is in no word, so no change is shifted into the next segment.
            changed, shifted = (jnp.roll(x, 1, axis=1) for x in (targets != batch.targets, targets))
            batch = batch._replace(
                targets=targets, inputs=jnp.where(changed, shifted, batch.inputs)
            )
        return batch

    def erase(
        self,
        tokens: Int[Array, "rows length"],
        words: Int[Array, "rows length"],
        keys: Key[Array, " rows"],
    ) -> Int[Array, "rows length"]:
        """`words` is as `number_words` gives it."""

        def draw(key: Key[Array, ""]) -> Array:
            return jax.random.bits(jax.random.fold_in(key, self._seed), (2, tokens.shape[1]))

        for_words, for_pieces = jnp.unstack(jax.vmap(draw)(keys), axis=1)
        # All pieces of a word share the draw of its first.
        chance = jnp.take_along_axis(for_words >> 8, jnp.maximum(words - 1, 0), axis=1) / 2**24
        start, count = jnp.unstack(jnp.asarray(self._stretches)[tokens], axis=2)
        swapped = jnp.asarray(self._swaps)[start + for_pieces % count]
        return jnp.where((words > 0) & (chance < self._rate), swapped, tokens)


@functools.lru_cache(maxsize=256)
def letter_pool(length: int, rate: float, seed: int) -> Pool:
    """What `erase_letters` may make of a word of this length."""
    draws = random.Random(f"{seed} {length}")
    words = (
        erase_letters("x" * length, [0], 1, draws)
        for _ in range(1 + _POOL_LETTERS // max(8, length))
    )
    return Pool(tuple(words), rate)


def erase_letters(text: str, erasable: Iterable[int], rate: float, draws: random.Random) -> str:
    """Sampson's form: an erased word becomes as many random letters, its punctuation included."""
    words = text.split(" ")
    for index in erasable:
        if draws.random() < rate:
            words[index] = "".join(draws.choices(string.ascii_lowercase, k=len(words[index])))
    return " ".join(words)
