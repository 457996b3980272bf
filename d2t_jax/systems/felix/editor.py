"""One editing step over many texts: tag, point, insert, spell."""

import copy
import dataclasses
import functools
import heapq
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Span
from d2t_jax.models import bert, felix
from d2t_jax.models.packed import LEAST_INT8_WIDTH, Packed
from d2t_jax.nn.compute import Compute, product_dtype
from d2t_jax.nn.int8 import Int8Matrix, has_int8_products
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix import tagging
from d2t_jax.systems.felix.entities import marks
from d2t_jax.systems.felix.seams import LONGEST_LINK
from d2t_jax.systems.felix.tagging import EditInput, Tagging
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
_CHOICES = 6
_LEAST_TO_SHARE = 16


class Edited(NamedTuple):
    text: str
    changes: Changes


Judge = Callable[[int, Edited], bool]
"""Takes a text's position and an edit of it. Returns whether the text needs no further edit."""


class _Source:
    """A text that is being edited, and what the networks have made of it so far."""

    states: Float[np.ndarray, "length width"]
    edit: Edit
    """The latest edit, with masks for its insertions."""

    def __init__(
        self, request: EditInput, pieces: Pieces, settings: EditSettings, tags: int
    ) -> None:
        self.request, self.pieces, self._beam_size = request, pieces, settings.pointer_beam
        self.rules = tagging.rules_for(pieces, request, settings)
        self.entities, self.types = marks(pieces, request.facts, settings.mark_entities)
        self.tagged = Tagging.blank((len(pieces),), tags)
        # The given bias, then ones for more edits and for fewer, in turn.
        offsets = [-(-n // 2) * (1.5 if n % 2 else -1.5) for n in range(settings.candidates)]
        self.keep_biases = [-settings.boldness - offset for offset in offsets]

    def advance(self, tagged: Tagging, scores: Float[np.ndarray, "length row"], mask: int) -> None:
        """Makes the edit of the first keep bias, and drops each bias that gives the same tags."""
        own = tagged.likeliest(self.keep_biases[0])
        free = own == tagged.tags  # The others are deleted with the token before them.
        self.keep_biases = [x for x in self.keep_biases if any(free & (tagged.likeliest(x) != own))]
        self.tagged, tags = tagged, tagged.tags.tolist()
        runs = tagging.kept_runs([tag >= felix.KEEP for tag in tags], self.rules)
        if self.request.seam is None:
            between = scores[np.ix_([run[-1] for run in runs], [run[0] for run in runs])]
            runs = [runs[stop] for stop in tagging.best_path(between, self._beam_size)]
        self.edit = Edit.from_labels(tags, [place for run in runs for place in run], mask)

    def widen(self, mask: int) -> None:
        """Gives the edit one more mask where the new sentence joins the text."""
        inserted = [list(tokens) for tokens in self.edit.inserted]
        for place in self.request.seam.joint_tokens(self.pieces) if self.request.seam else ():
            inserted[place].append(mask)
        self.edit = self.edit._replace(inserted=inserted)

    def filled(self, choices: Sequence[Choices], vocabulary: Vocabulary) -> Edited:
        """Inserts the likeliest tokens that the seam allows, or else the likeliest of all."""
        fillings = [tuple(each[0] for each in choices)]
        if self.request.seam and len(choices) <= LONGEST_LINK:
            every = itertools.product(*choices)
            fillings = heapq.nlargest(_FILLINGS, every, lambda x: sum(logit for logit, _ in x))
        edits = [self.edit.filled(token for _, token in each) for each in fillings]
        spelled = ((spell(self.pieces, edit, vocabulary), edit) for edit in edits)
        likeliest = next(spelled)
        allowed = (x for x in itertools.chain([likeliest], spelled) if self.request.allows(x[0]))
        text, edit = next(allowed, likeliest)
        return Edited(text, changes(self.pieces, edit, vocabulary))


@dataclasses.dataclass(frozen=True)
class Felix:
    """A trained editor, as it is stored."""

    config: felix.FelixConfig
    vocabulary: Vocabulary
    tagger: Weights
    inserter: Weights


class Editor(Packed):
    def __init__(self, model: Felix, settings: EditSettings, precision: str) -> None:
        # Few texts need a late edit or a late mask, and would leave a large batch mostly empty.
        super().__init__(model.config.max_length, cpu_tokens=256)
        self.vocabulary, self._settings, self._tags = model.vocabulary, settings, model.config.tags
        compute, shape = Compute.for_search(product_dtype(precision)), model.config.bert
        pays = precision == "auto" and has_int8_products()
        int8 = (precision == "int8" or pays) and shape.block.width >= LEAST_INT8_WIDTH
        tagger, inserter = (
            self.place(dict(x), compute.dtype, int8) for x in (model.tagger, model.inserter)
        )
        self._tagger = felix.graphdef(model.config, compute).bind(tagger)
        # The inserter's head scores only the tokens that may be inserted.
        self._insertable = some = np.flatnonzero(self.vocabulary.insertable(settings))
        table, bias = (np.asarray(model.inserter[x])[some] for x in ("embedding", "head.bias"))
        narrow = Int8Matrix.round_evenly(table.T) if int8 else table.astype(compute.dtype)
        head = inserter | self.copy({"embedding": narrow, "head.bias": bias})
        bind = bert.graphdef(shape, compute).bind
        self._insert = functools.partial(_best_tokens, bind(inserter), bind(head))
        self._stopped = threading.Event()

    def token_spans(self, text: str) -> list[Span]:
        return self.vocabulary.split(text).spans

    def edit(self, requests: Sequence[EditInput], judge: Judge) -> None:
        """Makes each text's distinct edits one after another, until `judge` has enough."""
        split = self.vocabulary.split
        sources = [_Source(x, split(x.text), self._settings, self._tags) for x in requests]
        numbered = list(enumerate(sources))
        # Several devices wait for each other within a step, so all must get steps in one order.
        if len(sources) < _LEAST_TO_SHARE or self._mesh.size > 1:
            self._edit(dict(numbered), judge)
        else:
            self._edit_at_once([dict(numbered[::2]), dict(numbered[1::2])], judge)

    def batches(self, *arrays: np.ndarray) -> Iterator[tuple[Array, ...]]:
        for batch in super().batches(*arrays):
            if self._stopped.is_set():
                raise futures.CancelledError
            yield batch

    def _edit_at_once(self, parts: Sequence[dict[int, _Source]], judge: Judge) -> None:
        """Python's work on one part overlaps the networks' work on another."""
        editor, judging = copy.copy(self), threading.Lock()
        editor._stopped = threading.Event()

        def judge_alone(position: int, edited: Edited) -> bool:
            with judging:
                return judge(position, edited)

        with futures.ThreadPoolExecutor(len(parts)) as threads:
            try:
                started = [threads.submit(editor._edit, part, judge_alone) for part in parts]
                for ended in futures.as_completed(started):
                    ended.result()
            finally:  # After an error or Ctrl-C, no part runs to its end.
                editor._stopped.set()

    def _edit(self, waiting: dict[int, _Source], judge: Judge) -> None:
        """Empties `waiting`, which has the sources by their positions."""
        sources, run = list(waiting.values()), functools.partial(tagging.encode, self._tagger)
        encoded = self.map(run, [x.pieces.ids for x in sources], [x.types for x in sources])
        for source, states in zip(sources, encoded, strict=True):
            source.states = states
        while sources := list(waiting.values()):
            self._tag(sources)
            for position, edited in zip(list(waiting), self._fitted(sources), strict=True):
                if (edited and judge(position, edited)) or not waiting[position].keep_biases:
                    del waiting[position]

    def free_tags(self, examples: Sequence[TokenArrays]) -> list[Int[np.ndarray, " length"]]:
        """The tag that the tagger gives each token when no rule restricts it."""
        run = functools.partial(tagging.tag_and_point, self._tagger, -self._settings.boldness)
        texts = [example["tokens"] for example in examples]
        rules = [tagging.end_rules(len(tokens)) for tokens in texts]
        types = [example["types"] for example in examples]
        return [tags for tags, _ in self.map(run, texts, rules, types)]

    def _tag(self, sources: Sequence[_Source]) -> None:
        rows = [
            (x.states, x.rules, np.full((len(x.pieces), 1), x.keep_biases[0], "f4"), *x.tagged)
            for x in sources
        ]
        found = self.map(functools.partial(tagging.retag, self._tagger), *zip(*rows, strict=True))
        for source, (tagged, pointers) in zip(sources, found, strict=True):
            source.advance(tagged, pointers, self.vocabulary.mask)

    def _fitted(self, sources: Sequence[_Source]) -> list[Edited | None]:
        filled = self._fill(sources)
        # The tagger counts a link's tokens before it has seen which words go, and may count short.
        misfits = [i for i, x in enumerate(filled) if x and not sources[i].request.allows(x.text)]
        for i in misfits:
            sources[i].widen(self.vocabulary.mask)
        for i, edited in zip(misfits, self._fill([sources[i] for i in misfits]), strict=True):
            filled[i] = edited if edited and sources[i].request.allows(edited.text) else filled[i]
        return filled

    def _fill(self, sources: Sequence[_Source]) -> list[Edited | None]:
        """Runs the inserter. An edit that is too long for BERT gives None."""
        inputs = [
            InserterInput.of(x.pieces.ids, x.edit, self.vocabulary, x.entities) for x in sources
        ]
        found: list[list[Choices]] = [[] for _ in inputs]
        while waiting := [
            (x, made, places)
            for x, made in zip(inputs, found, strict=True)
            if (places := x.masks[len(made) :][: 1 if self._settings.fill_in_turn else None])
            and len(x.tokens) <= self.max_length
        ]:
            rows = [
                (x.tokens, x.types, np.bincount(at, None, len(x.tokens))) for x, _, at in waiting
            ]
            best = self.map(self._insert, *zip(*rows, strict=True))
            for (x, made, places), (logits, columns) in zip(waiting, best, strict=True):
                for place in places:
                    tokens = self._insertable[columns[place]].tolist()
                    made.append(list(zip(logits[place].tolist(), tokens, strict=True)))
                    x.tokens[place] = tokens[0]
        return [
            source.filled(made, self.vocabulary) if len(made) == len(x.masks) else None
            for source, x, made in zip(sources, inputs, found, strict=True)
        ]


_Best = tuple[Float[Array, "rows length choices"], Int[Array, "rows length choices"]]


@jax.jit
def _best_tokens(
    inserter: bert.Bert,
    head: bert.Bert,
    segments: felix.Ids,
    tokens: felix.Ids,
    types: felix.Ids,
    wanted: felix.Ids,
) -> _Best:
    """The best logits of `head` and their columns. The last layer runs only where `wanted`."""
    states, last = inserter(tokens, segments, types).states[-2], inserter.blocks[-1]
    seen, visible = last.self_attention.key_values(states), segments[..., None] == segments[:, None]
    shape = (*tokens.shape, min(_CHOICES, len(head.head.bias[...])))

    def step(carried: tuple[felix.Marked, _Best]) -> tuple[felix.Marked, _Best]:
        waiting, best = carried
        some = (~waiting).argsort()[:, : felix.PLACES_AT_ONCE]
        x = felix.attend(last, felix.take(states, some), seen, felix.take(visible, some))
        logits, columns = jax.lax.top_k(head.logits(x), shape[-1])
        best = felix.put(best[0], some, logits), felix.put(best[1], some, columns)
        return felix.put(waiting, some, False), best

    first = wanted > 0, (jnp.zeros(shape), jnp.zeros(shape, jnp.int32))
    return jax.lax.while_loop(lambda x: x[0].any(), step, first)[1]
