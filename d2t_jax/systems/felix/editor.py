"""One editing step over many texts: tag, point, insert, spell."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.decoding.pointers import best_path
from d2t_jax.decoding.tags import tag_and_point
from d2t_jax.models import bert, felix
from d2t_jax.models.packed import Packed
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix.filling import Choices, Edited, Gapped
from d2t_jax.systems.felix.labels import Edit, Gaps
from d2t_jax.systems.felix.pieces import Vocabulary
from d2t_jax.systems.felix.rules import Request, end_rules, kept_runs, rules_for
from d2t_jax.systems.felix.settings import EditSettings

_MASKS_AT_ONCE = 128
_CHOICES = 6


@dataclasses.dataclass(frozen=True)
class Felix:
    """A trained editor, as it is stored."""

    shape: felix.FelixConfig
    vocabulary: Vocabulary
    tagger: Weights
    inserter: Weights


class Editor(Packed):
    def __init__(self, model: Felix, settings: EditSettings, dtype: str) -> None:
        super().__init__(model.shape.bert.max_length)
        self.vocabulary, self._settings, compute = model.vocabulary, settings, Compute(dtype)
        tagger, inserter = (self.place(dict(x), dtype) for x in (model.tagger, model.inserter))
        self._tagger = felix.graphdef(model.shape, compute).bind(tagger)
        self._inserter = bert.graphdef(model.shape.bert, compute).bind(inserter)
        allowed = self.vocabulary.insertable(settings)
        self._allowed = self.copy(np.pad(allowed, (0, model.shape.bert.vocabulary - len(allowed))))
        # The given boldness, then bolder and more timid ones in turn.
        offsets = [-(-n // 2) * (1.5 if n % 2 else -1.5) for n in range(settings.candidates)]
        self._boldness = self.copy(settings.boldness + np.array(offsets, np.float32))

    def edit(self, requests: Sequence[Request]) -> list[list[Edited]]:
        """Up to `candidates` different edits of each text. Each must fit the window."""
        sources = [self.vocabulary.split(request.text) for request in requests]
        rules = [rules_for(*each, self._settings) for each in zip(sources, requests, strict=True)]
        run = functools.partial(tag_and_point, self._tagger, self._boldness)
        tagged = self.map(run, [source.ids for source in sources], rules)
        drafts = [
            Gapped(index, sources[index], edit, requests[index].seam)
            for index, each in enumerate(tagged)
            for edit in self._ordered(each, rules[index], requests[index].seam is None)
        ]
        filled = self._fill(drafts)
        # The tagger counts a link's tokens before it has seen which words go, and may count short.
        misfits = [i for i, x in enumerate(filled) if x and not drafts[i].fits(x.text)]
        again = self._fill([drafts[i].widened(self.vocabulary.mask) for i in misfits])
        for i, edited in zip(misfits, again, strict=True):
            filled[i] = edited if edited and drafts[i].fits(edited.text) else filled[i]
        found: list[list[Edited]] = [[] for _ in requests]
        for draft, edited in zip(drafts, filled, strict=True):
            found[draft.request].extend([edited] if edited else [])
        return found

    def free_tags(self, texts: Sequence[Sequence[int]]) -> list[Int[np.ndarray, " length"]]:
        """The tagger's own choice for each token, under no guard."""
        run = functools.partial(tag_and_point, self._tagger, self._boldness[:1])
        rules = [end_rules(len(tokens)) for tokens in texts]
        return [tagged[:, 0, 0].astype(int) for tagged in self.map(run, texts, rules)]

    def _ordered(
        self, tagged: Float[np.ndarray, "length edits 1+row"], rules: Sequence[int], moves: bool
    ) -> list[Edit]:
        edits = {}
        for candidate in tagged.swapaxes(0, 1):
            tags, scores = tuple(candidate[:, 0].astype(int).tolist()), candidate[:, 1:]
            if tags not in edits:
                runs = kept_runs([tag >= felix.KEEP for tag in tags], rules)
                if moves:
                    between = scores[np.ix_([run[-1] for run in runs], [run[0] for run in runs])]
                    runs = [runs[stop] for stop in best_path(between, self._settings.pointer_beam)]
                order = [place for run in runs for place in run]
                edits[tags] = Edit.from_labels(tags, order, self.vocabulary.mask)
        return list(edits.values())

    def _fill(self, drafts: Sequence[Gapped]) -> list[Edited | None]:
        """None for an edit whose gaps are too long for BERT."""
        every = [Gaps.of(x.source.ids, x.edit, self.vocabulary) for x in drafts]
        gaps = [x for x in every if x.masks and len(x.tokens) <= self.max_length]
        run = functools.partial(_states, self._inserter)
        states = self.map(run, [x.tokens for x in gaps], [x.types for x in gaps])
        at_masks = [each[x.masks] for each, x in zip(states, gaps, strict=True)]
        choices = iter(self._likeliest(np.concatenate(at_masks)) if gaps else ())
        return [
            None
            if x.masks and len(x.tokens) > self.max_length
            else draft.filled([next(choices) for _ in x.masks], self.vocabulary)
            for draft, x in zip(drafts, every, strict=True)
        ]

    def _likeliest(self, states: Float[np.ndarray, "masks width"]) -> list[Choices]:
        padded = np.pad(states, ((0, -len(states) % _MASKS_AT_ONCE), (0, 0)))
        chunks = padded.reshape(-1, _MASKS_AT_ONCE, states.shape[-1])
        found = [_best_tokens(self._inserter, chunk, self._allowed) for chunk in chunks]
        logits, tokens = (np.concatenate(x).tolist() for x in zip(*found, strict=True))
        return [
            [choice for choice in zip(*each, strict=True) if choice[0] > -np.inf]
            for each in zip(logits, tokens, strict=True)
        ]


@jax.jit
def _states(
    inserter: bert.Bert, segments: felix.Ids, tokens: felix.Ids, types: felix.Ids
) -> felix.States:
    return inserter(tokens, segments, types).states[-1]


@jax.jit
def _best_tokens(
    inserter: bert.Bert, states: Float[Array, "masks width"], allowed: Bool[Array, " vocab"]
) -> tuple[Float[Array, "masks choices"], Int[Array, "masks choices"]]:
    logits, tokens = jax.lax.top_k(jnp.where(allowed, inserter.logits(states), -jnp.inf), _CHOICES)
    return logits, tokens
