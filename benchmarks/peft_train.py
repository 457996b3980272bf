"""Trains LoRA adapters of a language model on WebNLG 2020 with PEFT, and reports its speed.

    python -m benchmarks.peft_train --batch_size=16 --steps=6 --no-bfloat16
    python -m benchmarks.peft_train --device=cuda --batch_size=256 --pad_to=8 --compile

It has what `benchmarks.torch_train` has, and more than transformers' Trainer would give it: no
attention mask, which padding on the right makes needless, and logits only where there is a label.
"""

import argparse
import functools
from collections.abc import Sequence
from pathlib import Path

import peft
import torch
import transformers

from benchmarks import harness, torch_train
from benchmarks.torch_train import NO_LABEL, Batch, Pair
from d2t_jax.inputs.chat import ChatCodec, ChatTokenizer
from d2t_jax.inputs.settings import TextSettings


class TextLoss(torch.nn.Module):
    def __init__(self, model: peft.PeftModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """`labels` has a row of places among all the batch's tokens, and a row of their labels."""
        base = self.model.get_base_model()
        states = base.model(input_ids=tokens, use_cache=False).last_hidden_state
        logits = base.lm_head(states.flatten(0, 1)[labels[0]])
        return torch.nn.functional.cross_entropy(logits.float(), labels[1])


class LoraTrainer(torch_train.Trainer):
    """A pair is a whole conversation and its labels, so batches are grouped by its whole length."""

    tokenizer: ChatTokenizer

    def load(self, folder: Path) -> torch.nn.Module:
        flags = self.flags
        self.tokenizer = ChatTokenizer.from_pretrained(folder)
        base = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=torch.bfloat16 if flags.bfloat16 else torch.float32,
            attn_implementation=flags.attention,
        )
        rank = flags.lora_rank
        adapters = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear")
        return TextLoss(peft.get_peft_model(base, adapters))

    def pairs(self) -> list[Pair]:
        codec = ChatCodec(self.tokenizer, TextSettings())
        prompt, found = self.tokenizer.prompt if self.flags.prompt else [], []
        for example in map(codec.example, self.records()):
            read = [*prompt, *codec.source_tokenizer.encode(example.source)]
            for text in map(self.tokenizer.encode, example.targets):
                tokens = [*read, self.tokenizer.reply[-1], *text[:-1]]
                found.append(Pair(tokens, [NO_LABEL] * len(read) + text))
        return found

    def collate(self, pairs: Sequence[Pair]) -> Batch:
        rows, labelled = zip(*pairs, strict=True)
        tokens, labels = self.padded(rows, 0), self.padded(labelled, NO_LABEL).flatten()
        places = torch.nonzero(labels != NO_LABEL)[:, 0]
        counts = sum(map(len, rows)) - len(places), len(places), tokens.numel()
        return Batch(tokens, torch.stack([places, labels[places]]), *counts)

    def loss(self, batch: Batch) -> torch.Tensor:
        return self.forward(batch.sources, batch.labels)

    def flops(self, source_tokens: int, target_tokens: int) -> int:
        """A frozen matrix has two products, and an adapter has three."""
        return sum(
            2
            * (3 if layer.weight.requires_grad else 2)
            * layer.weight.numel()
            * (target_tokens + (0 if name.endswith("lm_head") else source_tokens))
            for name, layer in self.model.named_modules()
            if isinstance(layer, torch.nn.Linear)
        )


if __name__ == "__main__":
    parser = torch_train.parser("peft_train", __doc__, "HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--lora_rank", type=int, default=16)
    parser.add_argument(
        "--prompt",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="begin each example with the system message, as d2t_jax does",
    )
    parser.set_defaults(**torch_train.VARIANTS["best"], minutes=None, save=None)
    harness.run_peer(parser, functools.partial(torch_train.measure, kind=LoraTrainer))
