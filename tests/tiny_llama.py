"""Language models small enough for a test, in the hub's layout."""

import dataclasses
import json

import numpy as np
import safetensors.numpy
import tokenizers

from d2t_jax.models.gemma import GemmaConfig
from d2t_jax.models.llama import LlamaConfig
from d2t_jax.nn.block import BlockConfig
from tests import tiny

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
UNMARKED = ["<think>", "</think>"]
TEMPLATE = """\
{%- for message in messages %}
    {{- '<|im_start|>' + message.role + '\\n' + message.content | trim + '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\\n' }}
{%- endif %}"""
_BLOCK = BlockConfig(32, 4, 8, 64, "silu", gated=True, scaled_scores=True, key_heads=2)
LLAMA = LlamaConfig(512, _BLOCK, layers=2, rope_scaling=(8.0, 1.0, 4.0, 16))
QWEN2 = LlamaConfig(512, dataclasses.replace(_BLOCK, biased_inputs=True), 1, "qwen2", False)
QWEN3 = LlamaConfig(512, dataclasses.replace(_BLOCK, head_width=16, normed_heads=True), 1, "qwen3")
# The window is shorter than a prompt, a source or a text, so that it cuts through each.
GEMMA = GemmaConfig(
    512,
    dataclasses.replace(_BLOCK, activation="gelu_tanh", normed_heads=True, normed_outputs=True),
    layers=2,
    rope_base=1e6,
    layer_types=("sliding_attention", "full_attention"),
    window=3,
    local_rope_base=100.0,
)


def write_tokenizer(folder, template=TEMPLATE):
    """As in Qwen's, the tokens of thinking are added but not marked as special."""
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    texts = [text for record in tiny.records(60) for text in record.references]
    words = "system\nuser\nassistant Write a fluent text that states every fact of the data."
    tokenizer.train_from_iterator([*texts, words], 450, min_frequency=1, show_progress=False)
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.add_tokens(UNMARKED)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    stored = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": SPECIAL[0]}
    stored |= {"bos_token": {"__type": "AddedToken", "content": SPECIAL[1]}}
    (folder / "tokenizer_config.json").write_text(json.dumps(stored | {"chat_template": template}))
    ends = {"eos_token_id": [tokenizer.token_to_id(SPECIAL[0])]}
    (folder / "generation_config.json").write_text(json.dumps(ends))
    return folder


def random_weights(config):
    """Biases and norms differ from their initial values too, so that a test can miss them."""
    random = np.random.default_rng(0)
    return {
        name: random.normal(name.endswith("scale"), 0.2, x.shape).astype(np.float32)
        for name, x in config.graphdef().shapes.items()
    }


def write_model(folder, config=LLAMA, template=TEMPLATE):
    write_tokenizer(folder, template)
    stored, tensors, _ = config.to_hub(random_weights(config))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(stored | {"eos_token_id": None}))
    return folder
