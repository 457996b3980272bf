"""Logits, chat templates, search and exports of decoder-only models, against transformers'."""

import json
import re
import string
import sys

import jax
import numpy as np
import pytest

from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.examples import source_text
from d2t_jax.models import hub, registry
from d2t_jax.nn.lora import Lora
from d2t_jax.runs.lifecycle import export_named, train_run
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model
from tests import tiny, tiny_llama
from tests.parity.test_peft import as_if_trained

pytestmark = pytest.mark.parity

SIZES = {"vocab_size": 512, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 2048}
# So short a context leaves one wave as it is, slows two down, and puts one in between.
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
LLAMA3 |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 500.0}
GEMMA3 = {"head_dim": 16, "query_pre_attn_scalar": 16, "sliding_window": 7}
GEMMA3 |= {"layer_types": ["sliding_attention", "full_attention"]}
TINY = {
    "llama 3.1": ("Llama", {"rope_parameters": LLAMA3}),
    "llama 3.2": ("Llama", {"rope_parameters": LLAMA3, "tie_word_embeddings": True}),
    "qwen2.5": ("Qwen2", {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}}),
    "qwen3": ("Qwen3", {"head_dim": 16, "tie_word_embeddings": True, "num_key_value_heads": 1}),
    "gemma 3": ("Gemma3Text", GEMMA3),
}
# In the manner of Llama 3's and Qwen3's: a first token, a dated header, and a turn of thinking.
TEMPLATE = """\
{{- bos_token }}
{%- set date = date_string | default('26 Jul 2024') %}
{%- for message in messages %}
    {{- '<|im_start|>' + message['role'] + '\\n\\n' }}
    {%- if message.role == 'system' %}
        {{- 'Today: ' + date + '\\n\\n' }}
    {%- elif message.role == 'assistant' and loop.last %}
        {{- '<think>\\n\\n</think>\\n\\n' }}
    {%- endif %}
    {{- message.content.split('</think>')[-1] | trim + '<|im_end|>' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\\n' }}
    {%- if enable_thinking is defined and enable_thinking is false %}
        {{- '<think>\\n\\n</think>\\n\\n' }}
    {%- endif %}
{%- endif %}
"""
RECORD = Record((Fact("Łódź", "country", "Poland"), Fact("Łódź", "population", "655279")))


@pytest.fixture(scope="module")
def transformers():
    import torch
    import transformers

    with torch.no_grad():
        yield transformers


def our_logits(name, tokens):
    config, _, read_weights = registry.read_pretrained(hub.locate(str(name)))
    model = config.graphdef().bind(jax.device_put(read_weights()))
    places = np.arange(tokens.shape[1])[None]
    # Outside jit, one block is compiled and not all of them.
    return model.logits(model(tokens, places, places[:, :, None] >= places[:, None]))


def their_inputs(tokenizer, ours, record):
    message = {"role": "user", "content": source_text(record, ours.codec.settings)}
    return tokenizer.apply_chat_template(
        [*ours.codec.tokenizer.chat.messages(), message],
        add_generation_prompt=True,
        enable_thinking=False,
        return_tensors="pt",
    ).input_ids


def our_inputs(ours, record):
    source = ours.codec.source_tokenizer.encode(ours.codec.example(record).source)
    return [*ours.model_config.prompt, *source, ours.model_config.start]


def run_card(folder, monkeypatch):
    """Returns the names that the model card's code defines."""
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(".")
    card = (folder / "README.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], names := {})
    del sys.modules["linearization"]
    return names


@pytest.mark.parametrize("name", TINY)
def test_logits_of_tiny_models(name, transformers, tmp_path):
    import torch

    prefix, options = TINY[name]
    torch.manual_seed(0)
    config = getattr(transformers, f"{prefix}Config")(**SIZES | options)
    theirs = transformers.AutoModelForCausalLM.from_config(config).eval()
    for weight in theirs.parameters():
        weight += 0.2 * torch.randn_like(weight)
    theirs.save_pretrained(tmp_path, max_shard_size="40KB")
    assert (tmp_path / "model.safetensors.index.json").exists()
    tiny_llama.write_tokenizer(tmp_path)
    tokens = torch.randint(512, (1, 100))
    expected = theirs(tokens).logits.numpy()
    np.testing.assert_allclose(our_logits(tmp_path, tokens.numpy()), expected, atol=1e-4)

    stored = json.loads((tmp_path / "config.json").read_text())
    rope, current = stored.pop("rope_parameters"), load_model(str(tmp_path)).model_config
    if "sliding_attention" in rope:
        stored["rope_local_base_freq"] = rope["sliding_attention"]["rope_theta"]
        rope = rope["full_attention"]
    stored |= {
        "rope_theta": rope.pop("rope_theta"),
        "rope_scaling": rope if len(rope) > 1 else None,
    }
    (tmp_path / "config.json").write_text(json.dumps(stored))
    assert load_model(str(tmp_path)).model_config == current

    export_named(str(tmp_path), "hf", tmp_path / "export")
    exported = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "export")
    np.testing.assert_allclose(exported(tokens).logits.numpy(), expected, atol=1e-6)


def test_the_prompt_under_gemmas_kind_of_tokenizer(transformers, tmp_path):
    """It spells unknown characters in bytes, and puts the system's message in the user's turn."""
    model = tiny_llama.write_model(tmp_path, tiny_llama.GEMMA)
    (model / "generation_config.json").unlink()
    pieces = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *string.ascii_letters, "▁a", "er"]
    pieces += [f"<0x{byte:02X}>" for byte in range(256)]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    theirs = transformers.GemmaTokenizer(vocabulary, [("▁", "a"), ("e", "r")])
    theirs.add_tokens(["<start_of_turn>", "<end_of_turn>"], special_tokens=True)
    theirs.chat_template = (
        "{{ bos_token }}{% for message in messages[1:] %}"
        "<start_of_turn>{{ 'model' if message.role == 'assistant' else 'user' }}{{ '\\n' }}"
        "{{ messages[0].content + '\\n\\n' if loop.first else '' }}{{ message.content | trim }}"
        "<end_of_turn>{{ '\\n' }}{% endfor %}"
        "{{ '<start_of_turn>model\\n' if add_generation_prompt else '' }}"
    )
    theirs.save_pretrained(model)

    ours = load_model(str(model))
    assert our_inputs(ours, RECORD) == their_inputs(theirs, ours, RECORD)[0].tolist()
    tokenizer, text = ours.codec.tokenizer, "Łódź has a <end_of_turn> river."
    assert tokenizer.eos_id == theirs.convert_tokens_to_ids("<end_of_turn>")
    assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize("size", ["135M", "360M"])
def test_the_prompt_and_the_logits_of_smollm2(size, transformers, tmp_path):
    import torch

    name = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    examples = tiny.write_records(tmp_path / "examples.jsonl", tiny.records(1))
    ours = load_model(name, {"prompt.examples": examples, "prompt.instruction": "Be brief."})
    folder = hub.locate(name).folder
    tokens = their_inputs(transformers.AutoTokenizer.from_pretrained(folder), ours, RECORD)
    assert our_inputs(ours, RECORD) == tokens[0].tolist()
    del ours
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = theirs(tokens).logits.numpy()
    del theirs
    np.testing.assert_allclose(our_logits(name, tokens.numpy()), expected, atol=2e-3)


@pytest.mark.parametrize("beams", [1, 3])
def test_the_model_cards_code_writes_our_texts(beams, transformers, tmp_path, monkeypatch):
    model = tiny_llama.write_model(tmp_path / "model", template=TEMPLATE)
    (model / "generation_config.json").unlink()  # transformers keeps several end tokens apart.
    chat = load_model(str(model)).codec.tokenizer.chat
    stored = json.loads(chat.to_json()) | {"examples": [["Bo | likes: `tea`.", 'Bo likes "tea".']]}
    (model / "prompt.json").write_text(json.dumps(stored))
    decode = {"beam_size": beams, "length_factor": 1, "length_margin": 2, "precision": "float32"}
    (model / "d2t.json").write_text(json.dumps({"decode": decode}))
    export_named(str(model), "hf", tmp_path / "export", with_data=True)

    card = run_card(tmp_path / "export", monkeypatch)
    ours, records = load_model(str(model)), tiny.records(3)
    assert our_inputs(ours, RECORD) == their_inputs(card["tokenizer"], ours, RECORD)[0].tolist()
    assert Seq2Seq(ours).generate(records) == [card["describe"](x.facts) for x in records]


def test_peft_gives_the_logits_and_the_texts_of_a_lora_run(transformers, tmp_path, monkeypatch):
    base = tiny_llama.write_model(tmp_path / "base", tiny_llama.QWEN2)
    (base / "generation_config.json").unlink()
    keys = {"model__name": base, "model__lora_rank": 4, "model__lora_alpha": 6}
    keys |= {
        "data__path": tiny.write_records(tmp_path / "data/train.jsonl", tiny.records(8)).parent
    }
    keys |= {"train__max_steps": 0, "decode__length_factor": 0, "decode__length_margin": 6}
    monkeypatch.setattr(Lora, "initial_weights", as_if_trained)
    train_run(tiny.config(**keys, prompt__instruction="Rhyme."), tmp_path / "run", final_test=False)
    for kind in ("peft", "hf"):
        export_named(str(tmp_path / "run"), kind, tmp_path / kind)

    card, ours = run_card(tmp_path / "peft", monkeypatch), load_model(str(tmp_path / "run"))
    tokens = their_inputs(card["tokenizer"], ours, RECORD)
    assert our_inputs(ours, RECORD) == tokens[0].tolist()
    expected = card["model"](tokens).logits.numpy()
    np.testing.assert_allclose(our_logits(tmp_path / "hf", tokens.numpy()), expected, atol=1e-4)
    assert np.abs(our_logits(base, tokens.numpy()) - expected).max() > 0.1
    assert Seq2Seq(ours).generate([RECORD]) == [card["describe"](RECORD.facts)]
