"""One editing step over many texts: tag, point, insert, spell."""

import dataclasses
import functools
import heapq
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Span
from d2t_jax.models import bert, felix
from d2t_jax.models.packed import Packed
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix.entities import entity_numbers, tagger_types
from d2t_jax.systems.felix.seams import LONGEST_LINK
from d2t_jax.systems.felix.tagging import (
    EditInput,
    best_path,
    end_rules,
    kept_runs,
    rules_for,
    tag_and_point,
)
from d2t_jax.systems.felix.tasks import TokenArrays
from d2t_jax.systems.felix.token_edits import (
    Changes,
    Edit,
    InserterInput,
    Pieces,
    Vocabulary,
    changes,
    spell,
)

Choices = Sequence[tuple[float, int]]
"""The likeliest tokens for one mask, as (logit, token) pairs."""

_FILLINGS = 16
"""How many ways to fill all the masks of a seam are tried."""

_MASKS_AT_ONCE = 128
_CHOICES = 6


class Edited(NamedTuple):
    text: str
    changes: Changes


class _MaskedEdit(NamedTuple):
    """An edit that has masks for its insertions."""

    position: int
    """The place of its input in the batch."""
    request: EditInput
    source: Pieces
    entities: Sequence[int]
    edit: Edit

    def widened(self, mask: int) -> "_MaskedEdit":
        """This edit with one more mask where the new sentence joins the text."""
        inserted = [list(tokens) for tokens in self.edit.inserted]
        for place in self.request.seam.joint_tokens(self.source) if self.request.seam else ():
            inserted[place].append(mask)
        return self._replace(edit=self.edit._replace(inserted=inserted))

    def filled(self, choices: Sequence[Choices], vocabulary: Vocabulary) -> Edited:
        """Inserts the likeliest tokens that the seam allows, or else the likeliest of all."""
        fillings = [tuple(each[0] for each in choices)]
        if self.request.seam and len(choices) <= LONGEST_LINK:
            every = itertools.product(*choices)
            fillings = heapq.nlargest(_FILLINGS, every, lambda x: sum(logit for logit, _ in x))
        edits = [self.edit.filled(token for _, token in each) for each in fillings]
        spelled = ((spell(self.source, edit, vocabulary), edit) for edit in edits)
        likeliest = next(spelled)
        allowed = (x for x in itertools.chain([likeliest], spelled) if self.request.allows(x[0]))
        text, edit = next(allowed, likeliest)
        return Edited(text, changes(self.source, edit, vocabulary))


@dataclasses.dataclass(frozen=True)
class Felix:
    """A trained editor, as it is stored."""

    config: felix.FelixConfig
    vocabulary: Vocabulary
    tagger: Weights
    inserter: Weights


class Editor(Packed):
    def __init__(self, model: Felix, settings: EditSettings, dtype: str) -> None:
        super().__init__(model.config.max_length)
        self.vocabulary, self._settings, compute = model.vocabulary, settings, Compute(dtype)
        tagger, inserter = (self.place(dict(x), dtype) for x in (model.tagger, model.inserter))
        self._tagger = felix.graphdef(model.config, compute).bind(tagger)
        self._inserter = bert.graphdef(model.config.bert, compute).bind(inserter)
        allowed = self.vocabulary.insertable(settings)
        self._allowed = self.copy(np.pad(allowed, (0, model.config.bert.vocabulary - len(allowed))))
        self._masks_a_pass = 1 if settings.fill_in_turn else None
        # The given bias, then ones for more edits and for fewer, in turn.
        offsets = [-(-n // 2) * (1.5 if n % 2 else -1.5) for n in range(settings.candidates)]
        self._keep_biases = -settings.boldness - np.array(offsets, np.float32)

    def token_spans(self, text: str) -> list[Span]:
        return self.vocabulary.split(text).spans

    def edit(self, requests: Sequence[EditInput], some: slice = slice(None)) -> list[list[Edited]]:
        """Each text's distinct edits, under the keep biases that the slice `some` selects."""
        sources = [self.vocabulary.split(request.text) for request in requests]
        rules = [rules_for(*each, self._settings) for each in zip(sources, requests, strict=True)]
        entities: list[Sequence[int]] = [()] * len(sources)
        types = [[0] * len(source) for source in sources]
        if self._settings.mark_entities:
            entities = list(map(entity_numbers, sources, (x.mentions for x in requests)))
            types = list(map(tagger_types, sources, entities))
        run = functools.partial(tag_and_point, self._tagger, self._keep_biases[some])
        tagged = self.map(run, [source.ids for source in sources], rules, types)
        masked = [
            _MaskedEdit(index, requests[index], sources[index], entities[index], edit)
            for index, each in enumerate(tagged)
            for edit in self._ordered(each, rules[index], requests[index].seam is None)
        ]
        filled = self._fill(masked)
        # The tagger counts a link's tokens before it has seen which words go, and may count short.
        misfits = [i for i, x in enumerate(filled) if x and not masked[i].request.allows(x.text)]
        again = self._fill([masked[i].widened(self.vocabulary.mask) for i in misfits])
        for i, edited in zip(misfits, again, strict=True):
            filled[i] = edited if edited and masked[i].request.allows(edited.text) else filled[i]
        found: list[list[Edited]] = [[] for _ in requests]
        for each, edited in zip(masked, filled, strict=True):
            found[each.position].extend([edited] if edited else [])
        return found

    def free_tags(self, examples: Sequence[TokenArrays]) -> list[Int[np.ndarray, " length"]]:
        """The tag that the tagger gives each token when no rule restricts it."""
        run = functools.partial(tag_and_point, self._tagger, self._keep_biases[:1])
        texts = [example["tokens"] for example in examples]
        rules = [end_rules(len(tokens)) for tokens in texts]
        types = [example["types"] for example in examples]
        return [tagged[:, 0, 0].astype(int) for tagged in self.map(run, texts, rules, types)]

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

    def _fill(self, masked: Sequence[_MaskedEdit]) -> list[Edited | None]:
        """Runs the inserter. An edit that is too long for BERT gives None."""
        every = [
            InserterInput.of(x.source.ids, x.edit, self.vocabulary, x.entities) for x in masked
        ]
        readable = [not x.masks or len(x.tokens) <= self.max_length for x in every]
        choices = iter(self._choices(list(itertools.compress(every, readable))))
        return [
            each.filled(next(choices), self.vocabulary) if fits else None
            for each, fits in zip(masked, readable, strict=True)
        ]

    def _choices(self, inputs: Sequence[InserterInput]) -> list[list[Choices]]:
        """Fills the masks of `inputs` in place, and returns the choices that each one had."""
        run, at_once = functools.partial(_states, self._inserter), self._masks_a_pass
        found: list[list[Choices]] = [[] for _ in inputs]
        while waiting := [
            (x, made, places)
            for x, made in zip(inputs, found, strict=True)
            if (places := x.masks[len(made) :][:at_once])
        ]:
            states = self.map(run, [x.tokens for x, *_ in waiting], [x.types for x, *_ in waiting])
            at_masks = [each[places] for each, (*_, places) in zip(states, waiting, strict=True)]
            choices = iter(self._likeliest(np.concatenate(at_masks)))
            for x, made, places in waiting:
                for place in places:
                    made.append(next(choices))
                    _, x.tokens[place] = made[-1][0]
        return found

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
