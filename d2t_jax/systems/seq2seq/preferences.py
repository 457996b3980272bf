"""Contrastive preference optimisation (Xu et al. 2024): DPO that needs no second model.

A pair is a record with two references, the chosen text and the rejected one. They are packed as
one target, so that they share a row and a pass of the encoder, and the loss parts them again.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from d2t_jax.checking.registered import Check
from d2t_jax.data.records import Record
from d2t_jax.inputs.batches import Batch
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.tokenized import TokenizedCorpus, tokenize
from d2t_jax.models.registry import TextModel
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.loss import WeightedSum, token_losses
from d2t_jax.templates.wording import describe

BETA = 0.5
"""The higher it is, the sooner a pair in the right order stops counting."""


def contrasted(check: Check, drafts: Sequence[tuple[Record, Sequence[str]]]) -> list[list[str]]:
    """Takes each record's candidates, and gives the text to learn and then any text to avoid.

    The first candidate is to be avoided if it fails. The truest other one that passes is preferred,
    or else the built-in wording. A record with references needs a text only as part of a pair.
    """
    records = [record for record, _ in drafts]
    verdicts = check(records, [texts[0] for _, texts in drafts])
    failed = (at for at, verdict in enumerate(verdicts) if not verdict.ok)
    rivals = [(at, text) for at in failed for text in drafts[at][1][1:]]
    judged = check([records[at] for at, _ in rivals], [text for _, text in rivals])
    truest: dict[int, str] = {}
    for (at, text), verdict in sorted(zip(rivals, judged, strict=True), key=lambda x: -x[1].score):
        if verdict.ok:
            truest.setdefault(at, text)

    def texts_for(at: int) -> list[str]:
        record, (own, *_) = drafts[at]
        if at in truest:
            return [truest[at], own]
        if record.references:
            return []
        chosen = own if verdicts[at].ok else describe(record.facts_to_state)
        return list(dict.fromkeys([chosen, own]))

    return list(map(texts_for, range(len(drafts))))


def tokenize_pairs(pairs: Sequence[Record], codec: TextCodec) -> TokenizedCorpus:
    corpus = tokenize(list(map(codec.example, pairs)), codec)
    return corpus._replace(
        target_lengths=corpus.target_lengths.reshape(-1, 2).sum(axis=1, dtype=np.int32),
        target_counts=corpus.target_counts // 2,
    )


def parted(batch: Batch, eos: int) -> tuple[Batch, Bool[Array, "rows target"]]:
    """Gives each text that follows an end token a segment of its own, and marks it as rejected."""
    segments, opens = batch.target_segments, batch.inputs == eos
    is_rejected = (segments > 0) & (jax.lax.cummax(segments * opens, axis=1) == segments)
    apart = batch._replace(
        inputs=jnp.where(opens, 0, batch.inputs), target_segments=2 * segments + is_rejected
    )
    return apart, is_rejected


def preference_loss(model: TextModel, batch: Batch, dropout: Dropout) -> WeightedSum:
    """The cross-entropy of references and chosen texts, and a logistic loss on each pair's odds."""
    apart, is_rejected = parted(batch, model.config.special_ids.eos)
    is_wanted = (batch.target_segments > 0) & ~is_rejected
    losses = token_losses(model.target_logits(apart, dropout), batch.targets)

    def by_pair(values: Array) -> Float[Array, "rows segments"]:
        rows = jnp.arange(len(values))[:, None]
        sums = jnp.zeros((len(values), values.shape[1] + 1), jnp.float32)
        return sums.at[rows, batch.target_segments].add(values)

    log_odds = by_pair(jnp.where(is_rejected, losses, -losses))
    # Over beta, a pair in the wrong order pulls at a token as hard as cross-entropy does.
    contrasts = jax.nn.softplus(-BETA * log_odds) / BETA
    total = jnp.sum(losses, where=is_wanted) + jnp.sum(contrasts, where=by_pair(is_rejected) > 0)
    return WeightedSum(total, jnp.sum(is_wanted, dtype=jnp.float32))
