"""The memory that a large model's training step needs on each device, by compiling ahead of time.

    python -m benchmarks.device_memory --size=3b --devices=8 --data_path=data/webnlg_2020
    python -m benchmarks.device_memory --size=llama-8b --batch_size=64 --lora_rank=16

No weight is loaded or allocated. The step is that of the config t5_3b_webnlg, compiled for
simulated CPU devices: an accelerator's compiler will choose somewhat other scratch space.
"""

import argparse
import json

import jax
import numpy as np

from d2t_jax.config import load_config
from d2t_jax.data.splits import load_split
from d2t_jax.inputs.chat import ChatCodec, ChatTokenizer
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.models import hub
from d2t_jax.models.llama import LlamaConfig
from d2t_jax.models.t5 import T5Config
from d2t_jax.nn.block import BlockConfig
from d2t_jax.systems.seq2seq.finetuning import Seq2SeqTask
from d2t_jax.training.parallelism import Parallelism, device_bytes
from d2t_jax.training.step import Clock

_LLAMA = BlockConfig(4096, 32, 128, 14336, "silu", gated=True, scaled_scores=True, key_heads=8)
SHAPES = {
    "llama-8b": LlamaConfig(128256, _LLAMA, 32, tied_head=False),
    "large": T5Config(32384, BlockConfig(1024, 16, 64, 4096), 24, 24),
    "3b": T5Config(32384, BlockConfig(1024, 32, 128, 16384), 24, 24),
    "11b": T5Config(32384, BlockConfig(1024, 128, 128, 65536), 24, 24),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SHAPES, default="3b")
    parser.add_argument("--devices", type=int, default=8)
    parser.add_argument("--data_path")
    parser.add_argument("--batch_size", type=int, default=512)
    parser.add_argument("--lora_rank", type=int)
    parser.add_argument("--remat", action=argparse.BooleanOptionalAction, default=True)
    flags = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", flags.devices)

    keys = {"data.path": flags.data_path, "train.remat": flags.remat, "train.precision": "bfloat16"}
    keys |= {"train.batch_size": flags.batch_size, "model.lora_rank": flags.lora_rank}
    config, shape = load_config("t5_3b_webnlg", keys), SHAPES[flags.size]
    if isinstance(shape, LlamaConfig):
        folder = hub.locate("HuggingFaceTB/SmolLM2-135M-Instruct", weights=False).folder
        codec: TextCodec = ChatCodec(ChatTokenizer.from_pretrained(folder), config.text)
        shape = shape.prompted_by(codec.tokenizer)
    else:
        folder = hub.locate("google-t5/t5-small", weights=False).folder
        codec = TextCodec(Tokenizer.from_pretrained(folder), config.text)
    task = Seq2SeqTask(config, shape, codec, load_split(config.data, "train"))
    devices = Parallelism(task, config.train)
    rows = devices.rows(task.batches(0, devices.share)[0])
    compiled = devices.compiled(devices.abstract_state, rows, Clock.at(0, 0))
    state = sum(
        np.prod(x.sharding.shard_shape(x.shape)) * x.dtype.itemsize
        for x in jax.tree.leaves(devices.abstract_state)
    )
    figures = {
        "parameters": sum(x.size for x in task.weight_shapes.values()),
        "state_gib": round(state / 2**30, 1),
        "total_gib": round(device_bytes(compiled) / 2**30, 1),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
