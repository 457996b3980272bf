"""Lexical substitution with its passes through BERT in PyTorch, as an oracle for ours."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from jaxtyping import Int

from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.substitution import NO_WORD, Substituter, TaggedText, Trial, WholeWords


class TorchSubstituter(Substituter):
    def __init__(self, settings: AugmentSettings, batch_size: int) -> None:
        super().__init__(settings)
        self._batch_size = batch_size
        self._model = transformers.AutoModelForMaskedLM.from_pretrained(
            settings.substitute_model, dtype=settings.precision
        ).requires_grad_(False)

    def _passes(self, drafts: Sequence[TaggedText]) -> Any:
        return _TorchPasses(self._model, drafts, self._batch_size)


class _TorchPasses:
    """As `Passes`, in batches that are sorted by length."""

    def __init__(self, model: Any, drafts: Sequence[TaggedText], batch_size: int) -> None:
        self._model, self._drafts, self._batch_size = model, drafts, batch_size
        self.targets = [(index, at) for index, draft in enumerate(drafts) for at in draft.targets]
        self._states, self._attention = {}, {}
        model.set_attn_implementation("eager")  # The fused kernel gives no attention weights.
        for members, tokens, mask in self._batches([draft.tokens for draft in drafts]):
            read = model.bert(tokens, mask, output_hidden_states=True, output_attentions=True)
            states, attention = _compared(read), torch.stack(read.attentions).float().mean((0, 2))
            for row, index in enumerate(members):
                length = len(drafts[index].tokens)
                self._states[index] = states[row, :length]
                self._attention[index] = attention[row, :length]
        model.set_attn_implementation("sdpa")

    def propose(
        self, lexicon: WholeWords, dropout: float, count: int
    ) -> Int[np.ndarray, "targets count"]:
        forms, stems = torch.tensor(lexicon.forms), torch.tensor(lexicon.stems)
        found: dict[tuple[int, int], list[int]] = {}
        for members, tokens, mask in self._batches([draft.tokens for draft in self._drafts]):
            embedded = self._model.get_input_embeddings()(tokens)
            places = [(row, at) for row, i in enumerate(members) for at in self._drafts[i].targets]
            for row, at in places:
                kept = self._drafts[members[row]].kept(at, embedded.shape[-1], dropout)
                embedded[row, at] *= torch.tensor(kept)
            states = self._model.bert(inputs_embeds=embedded, attention_mask=mask).last_hidden_state
            rows, columns = torch.tensor(places).T
            originals = tokens[rows, columns, None]
            allowed = (forms == forms[originals]) & (stems != stems[originals])
            logits = self._model.cls(states[rows, columns]).masked_fill(~allowed, -torch.inf)
            best, pieces = logits.topk(count)
            pieces = pieces.masked_fill(best.isinf(), NO_WORD).tolist()
            found |= {(members[row], at): x for (row, at), x in zip(places, pieces, strict=True)}
        return np.array([found[target] for target in self.targets])

    def score(self, trials: Sequence[Trial]) -> list[float]:
        changed = [list(self._drafts[trial.draft].tokens) for trial in trials]
        for tokens, trial in zip(changed, trials, strict=True):
            tokens[trial.position] = trial.piece
        scores = [0.0] * len(trials)
        for members, tokens, mask in self._batches(changed):
            states = _compared(self._model.bert(tokens, mask, output_hidden_states=True))
            for row, index in enumerate(members):
                draft, position, _ = trials[index]
                before, weights = self._states[draft], self._attention[draft][:, position]
                cosines = (states[row, : len(before)] * before).sum(-1)
                scores[index] = float(weights @ cosines / weights.sum())
        return scores

    def _batches(self, sequences: Sequence[list[int]]) -> Iterator[tuple[list[int], Any, Any]]:
        order = sorted(range(len(sequences)), key=lambda index: len(sequences[index]))
        for start in range(0, len(order), self._batch_size):
            members = order[start : start + self._batch_size]
            rows = [torch.tensor(sequences[index]) for index in members]
            tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
            yield members, tokens, tokens != 0


def _compared(read: Any) -> Any:
    return torch.nn.functional.normalize(torch.cat(read.hidden_states[-4:], -1).float(), dim=-1)
