"""Lexical substitution with BERT (Zhou et al. 2019): propose by dropout, validate in context.

Scoring candidates takes three quarters of the time. On a CPU, PyTorch in bfloat16 is faster.
"""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import tokenizers
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.data.records import Span
from d2t_jax.language.stems import stem
from d2t_jax.language.tagger import english
from d2t_jax.models.bert import Bert, Encoder

Tagger = Callable[[Sequence[str]], Iterable[Iterable[Span]]]
"""Gives each text's nouns, adjectives, adverbs and numerals."""

NO_WORD = -1
_CANDIDATES = 5
_COMPARED_LAYERS = 4
_TARGETS_AT_ONCE = 128
_PARTS_OF_SPEECH = {"NOUN", "PROPN", "ADJ", "ADV", "NUM"}
_FORMS = (str.isdecimal, str.islower, str.isupper, str.istitle)


def spacy_tagger() -> Tagger:
    pipeline = english(with_parser=False, needed_for="Lexical substitution")
    return lambda texts: (
        [(word.idx, word.idx + len(word)) for word in text if word.pos_ in _PARTS_OF_SPEECH]
        for text in pipeline.pipe(texts)
    )


class TaggedText(NamedTuple):
    """A text, ready for the model."""

    text: str
    tokens: list[int]
    targets: dict[int, Span]
    """The words that may be replaced, by their position in `tokens`."""
    seed: int

    def kept(self, position: int, width: int, dropout: float) -> Bool[np.ndarray, " width"]:
        """What dropout leaves of a target's embedding."""
        return np.random.default_rng([self.seed % 2**64, position]).random(width) >= dropout


class WholeWords:
    """The pieces that are whole words. One may replace another of its form but not of its stem.

    So a number stays a number, a capital stays a capital, and "city" never becomes "cities".
    """

    def __init__(self, tokenizer: tokenizers.Tokenizer, size: int) -> None:
        pieces = tokenizer.decode_batch([[piece] for piece in range(size)])
        self._words = [piece.strip() for piece in pieces]
        spaced = tokenizer.encode_batch([f" {w}" for w in self._words], add_special_tokens=False)
        self.forms = np.array(
            [
                _form(word) if alone.ids == [piece] else NO_WORD
                for piece, (word, alone) in enumerate(zip(self._words, spaced, strict=True))
            ]
        )
        stems = [stem(word.lower()) for word in self._words]
        self.stems = np.unique(stems, return_inverse=True)[1]

    def draft(
        self,
        text: str,
        encoding: tokenizers.Encoding,
        tagged: Iterable[Span],
        protected: Sequence[Span],
        seed: int,
    ) -> TaggedText:
        """A word of several pieces is no target: a candidate is compared token by token."""
        wanted = set(tagged) & {word.span() for word in re.finditer(r"\w+", text)}
        targets = {
            position: (start, end)
            for position, (start, end) in enumerate(encoding.offsets)
            if (start, end) in wanted
            and not any(start < last and first < end for first, last in protected)
        }
        tokens = encoding.ids
        whole = {at: span for at, span in targets.items() if self.forms[tokens[at]] != NO_WORD}
        return TaggedText(text, tokens, whole, seed)

    def write(self, draft: TaggedText, chosen: Mapping[int, int]) -> str:
        """The text with the chosen piece at each position, and all else as it was."""
        text = draft.text
        for position in sorted(chosen, reverse=True):
            start, end = draft.targets[position]
            word = _cased_like(text[start:end], self._words[chosen[position]])
            text = text[:start] + word + text[end:]
        return text


def _form(word: str) -> int:
    if not (word.isdecimal() or (word.isalpha() and len(word) > 1)):
        return NO_WORD
    return next((form for form, holds in enumerate(_FORMS) if holds(word)), NO_WORD)


def _cased_like(original: str, word: str) -> str:
    """For a model that knows lower case alone."""
    if original.isupper():
        return word.upper()
    return word.capitalize() if original[0].isupper() else word


class Substituter:
    def __init__(self, settings: AugmentSettings, tagger: Tagger | None = None) -> None:
        self._settings = settings
        self._tagger = tagger or spacy_tagger()
        self.encoder = Encoder(
            settings.substitute_model, with_head=True, precision=settings.precision
        )
        self.lexicon = WholeWords(self.encoder.tokenizer, self.encoder.config.vocabulary)

    def rewrite(
        self, texts: Sequence[str], protected: Sequence[Sequence[Span]], seeds: Sequence[int]
    ) -> list[str]:
        """A copy of each text, which is the text itself if no candidate passed.

        A word that overlaps one of its text's protected spans stays, as does all of a text that is
        too long for the model.
        """
        copies = list(texts)
        drafts = self.drafts(texts, protected, seeds)
        longest = self.encoder.config.max_length
        wanted = [
            i for i, each in enumerate(drafts) if each.targets and len(each.tokens) <= longest
        ]
        for group in self.encoder.groups([drafts[index].tokens for index in wanted]):
            indexes = [wanted[member] for member in group]
            chosen = self._choose([drafts[index] for index in indexes])
            for index, pieces in zip(indexes, chosen, strict=True):
                copies[index] = self.lexicon.write(drafts[index], pieces)
        return copies

    def drafts(
        self, texts: Sequence[str], protected: Sequence[Sequence[Span]], seeds: Sequence[int]
    ) -> list[TaggedText]:
        encodings, tagged = self.encoder.tokenizer.encode_batch(list(texts)), self._tagger(texts)
        each = zip(texts, encodings, tagged, protected, seeds, strict=True)
        return [self.lexicon.draft(*parts) for parts in each]

    def _passes(self, drafts: Sequence[TaggedText]) -> "Passes":
        return Passes(self.encoder, drafts)

    def _choose(self, drafts: Sequence[TaggedText]) -> list[dict[int, int]]:
        """For each target its likeliest candidate that passes, so the others need no score."""
        passes = self._passes(drafts)
        chosen: list[dict[int, int]] = [{} for _ in drafts]
        by_head = self._settings.substitute_by == "head"
        propose = passes.propose if by_head else passes.neighbours
        proposed = propose(self.lexicon, self._settings.substitute_dropout, _CANDIDATES)
        for pieces in proposed.T.tolist():
            trials = [
                Trial(index, position, piece)
                for (index, position), piece in zip(passes.targets, pieces, strict=True)
                if position not in chosen[index] and piece != NO_WORD
            ]
            if not trials:
                break
            for trial, score in zip(trials, passes.score(trials), strict=True):
                if score >= self._settings.substitute_threshold:
                    chosen[trial.draft][trial.position] = trial.piece
        return chosen


class Trial(NamedTuple):
    """One of the drafts, with one token changed."""

    draft: int
    position: int
    piece: int


class Passes:
    """Reads one of the encoder's groups of drafts, and keeps their states on the devices."""

    def __init__(self, encoder: Encoder, drafts: Sequence[TaggedText]) -> None:
        self._encoder, self._drafts = encoder, drafts
        self.targets = [(index, at) for index, draft in enumerate(drafts) for at in draft.targets]
        sequences = [draft.tokens for draft in drafts]
        self._layout = encoder.lay_out(sequences)
        self._tokens = self._layout.spread(sequences)
        batches = encoder.batches(self._tokens, self._layout.segments)
        states, attention = zip(*(_read(encoder.bert, *batch) for batch in batches), strict=True)
        self._states = encoder.copy(_flat(states))
        self._attention = np.concatenate(attention).reshape(self._tokens.size, -1)

    def propose(
        self, lexicon: WholeWords, dropout: float, count: int
    ) -> Int[np.ndarray, "targets count"]:
        """Each target's likeliest substitutes, best first. One pass serves all of a text's."""
        encoder, width = self._encoder, self._encoder.config.block.width
        places = np.array([self._layout.places[index].start + at for index, at in self.targets])
        kept = np.ones((*self._tokens.shape, width), bool)
        kept.reshape(-1, width)[places] = [
            self._drafts[index].kept(at, width, dropout) for index, at in self.targets
        ]
        batches = encoder.batches(self._tokens, self._layout.segments, kept)
        states = encoder.copy(_flat([_read_blurred(encoder.bert, *batch) for batch in batches]))
        rules = encoder.copy((lexicon.forms, lexicon.stems))
        found = [
            _likeliest(encoder.bert, _take(states, some), self._tokens.flat[some], *rules, count)
            for some in _in_rows(places)
        ]
        return np.concatenate(found)[: len(places)]

    def neighbours(
        self, lexicon: WholeWords, dropout: float, count: int
    ) -> Int[np.ndarray, "targets count"]:
        """Sampson's substitutes: the words nearest to what dropout leaves of a word's embedding."""
        encoder, drafts = self._encoder, self._drafts
        width = encoder.config.block.width
        tokens = np.array([drafts[index].tokens[at] for index, at in self.targets])
        kept = np.array([drafts[index].kept(at, width, dropout) for index, at in self.targets])
        rules = encoder.copy((lexicon.forms, lexicon.stems))
        found = [
            _nearest(encoder.bert, kept[some], tokens[some], *rules, count)
            for some in _in_rows(np.arange(len(tokens)))
        ]
        return np.concatenate(found)[: len(tokens)]

    def score(self, trials: Sequence[Trial]) -> list[float]:
        """The mean cosine of each token's states before and after, by its attention to the word."""
        encoder = self._encoder
        origins = [self._layout.places[trial.draft] for trial in trials]
        sequences = [self._drafts[trial.draft].tokens for trial in trials]
        layout = encoder.lay_out(sequences)
        tokens = layout.spread(sequences)
        for trial, places in zip(trials, layout.places, strict=True):
            tokens.flat[places.start + trial.position] = trial.piece
        before = layout.spread([range(origin.start, origin.stop) for origin in origins])
        cosines = np.ravel(
            [
                _cosines(encoder.bert, tokens, segments, _take(self._states, before))
                for tokens, segments, before in encoder.batches(tokens, layout.segments, before)
            ]
        )
        scores = []
        for trial, origin, places in zip(trials, origins, layout.places, strict=True):
            weights = self._attention[origin, origin.start % layout.shape[-1] + trial.position]
            scores.append(float(weights @ cosines[places] / weights.sum()))
        return scores


def _in_rows(places: Int[np.ndarray, " targets"]) -> Int[np.ndarray, "rows at_once"]:
    """Rows of one length, so that one program serves all. The last is filled up with repeats."""
    return np.resize(places, (-(-len(places) // _TARGETS_AT_ONCE), _TARGETS_AT_ONCE))


@jax.jit
def _read(
    bert: Bert, tokens: Int[Array, "rows length"], segments: Int[Array, "rows length"]
) -> tuple[Float[Array, "rows length compared"], Float[Array, "rows length length"]]:
    """Each token's last states as one unit vector, and its attention."""
    encoded = bert(tokens, segments)
    states = jnp.concatenate(encoded.states[-_COMPARED_LAYERS:], axis=-1)
    return states / jnp.linalg.norm(states, axis=-1, keepdims=True), encoded.attention


@jax.jit
def _read_blurred(
    bert: Bert,
    tokens: Int[Array, "rows length"],
    segments: Int[Array, "rows length"],
    kept: Bool[Array, "rows length width"],
) -> Float[Array, "rows length width"]:
    return bert(tokens, segments, kept=kept).states[-1]


@functools.partial(jax.jit, static_argnames="count")
def _likeliest(
    bert: Bert,
    states: Float[Array, "targets width"],
    originals: Int[Array, " targets"],
    forms: Int[Array, " vocab"],
    stems: Int[Array, " vocab"],
    count: int,
) -> Int[Array, "targets count"]:
    return _best_allowed(bert.logits(states), originals, forms, stems, count)


@functools.partial(jax.jit, static_argnames="count")
def _nearest(
    bert: Bert,
    kept: Bool[Array, "targets width"],
    originals: Int[Array, " targets"],
    forms: Int[Array, " vocab"],
    stems: Int[Array, " vocab"],
    count: int,
) -> Int[Array, "targets count"]:
    table = bert.embedding[...].astype(jnp.float32)
    # In the order of the cosines, as a target's own length is the same for all words.
    nearness = (table[originals] * kept) @ table.T / jnp.linalg.norm(table, axis=1)
    return _best_allowed(nearness, originals, forms, stems, count)


def _best_allowed(
    scores: Float[Array, "targets vocab"],
    originals: Int[Array, " targets"],
    forms: Int[Array, " vocab"],
    stems: Int[Array, " vocab"],
    count: int,
) -> Int[Array, "targets count"]:
    allowed = (forms == forms[originals, None]) & (stems != stems[originals, None])
    best, pieces = jax.lax.top_k(jnp.where(allowed, scores, -jnp.inf), count)
    return jnp.where(best > -jnp.inf, pieces, NO_WORD)


@jax.jit
def _cosines(
    bert: Bert,
    tokens: Int[Array, "rows length"],
    segments: Int[Array, "rows length"],
    before: Float[Array, "rows length compared"],
) -> Float[Array, "rows length"]:
    return jnp.sum(_read(bert, tokens, segments)[0] * before, axis=-1)


# The number of batches varies, so these two stand apart from the model, which compiles once.
@jax.jit
def _flat(batches: Sequence[Float[Array, "rows length width"]]) -> Float[Array, "places width"]:
    return jnp.concatenate(batches).reshape(-1, batches[0].shape[-1])


@jax.jit
def _take(
    states: Float[Array, "places width"], places: Int[Array, "*batch"]
) -> Float[Array, "*batch width"]:
    return states[places]
