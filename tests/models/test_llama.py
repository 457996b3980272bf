"""Packed rows, shared prompts and caches all give what one plain sequence gives."""

import dataclasses
import json

import jax
import numpy as np
import pytest
import safetensors.numpy

from d2t_jax.decoding.engine import Engine, Request
from d2t_jax.decoding.programs import decode_batch
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.errors import UserError
from d2t_jax.inputs.batches import Share
from d2t_jax.inputs.chat import ChatCodec
from d2t_jax.inputs.settings import TextSettings
from d2t_jax.models import hub, registry
from d2t_jax.systems.seq2seq.finetuning import Seq2SeqTask
from tests import tiny, tiny_llama

LONGEST = 128


def read(folder):
    return registry.read_pretrained(hub.locate(str(folder)))


@jax.jit
def plain_pass(model, tokens):
    visible = np.tril(np.ones((1, LONGEST, LONGEST), bool))
    return jax.nn.log_softmax(model.logits(model(tokens[None], np.arange(LONGEST)[None], visible)))


def log_probabilities(model, before, text):
    """For each token of `text`, the whole distribution from which it is drawn."""
    tokens = np.array([*before, *text])
    found = np.asarray(plain_pass(model, np.pad(tokens, (0, LONGEST - len(tokens)))))[0]
    return found[len(before) - 1 : len(tokens) - 1].copy()


@pytest.mark.parametrize(
    ("shape", "keys"),
    [
        (tiny_llama.LLAMA, {}),
        (tiny_llama.QWEN2, {"train__pack": False, "train__remat": True}),
        (tiny_llama.QWEN3, {"model__fused_attention": True}),
        (tiny_llama.GEMMA, {}),
    ],
    ids=["packed", "padded", "fused", "windows"],
)
def test_the_loss_is_that_of_each_text_alone_after_its_input(shape, keys, tmp_path):
    config, tokenizer, read_weights = read(tiny_llama.write_model(tmp_path, shape))
    weights, records = jax.device_put(read_weights()), tiny.records(9)
    codec = ChatCodec(tokenizer, TextSettings())
    task = Seq2SeqTask(tiny.config(**keys), config, codec, records)
    loss = jax.jit(lambda batch: task.loss(weights, batch, None))
    found = np.sum([loss(batch) for batch in task.batches(0, Share())], axis=0)

    model, expected = config.graphdef().bind(weights), []
    for example in map(codec.example, records):
        before = [*tokenizer.prompt, *tokenizer.encode(example.source)[:-1], *tokenizer.reply]
        for text in map(tokenizer.encode, example.targets):
            expected += list(-log_probabilities(model, before, text)[np.arange(len(text)), text])
    np.testing.assert_allclose(found, [sum(expected), len(expected)], rtol=1e-5)


@pytest.mark.parametrize(
    "shape", [tiny_llama.LLAMA, tiny_llama.QWEN3, tiny_llama.GEMMA], ids=lambda shape: shape.family
)
def test_cached_beams_have_the_scores_of_a_plain_pass(shape):
    config = dataclasses.replace(shape, prompt=(7, 0, 9, 4, 4), start=3, ends=(1, 2))
    graphdef, weights = config.graphdef(), tiny_llama.random_weights(config)
    settings = DecodeSettings(beam_size=3, length_penalty=0, length_factor=0, length_margin=12)
    sources = [[5, 9, 1, 0], [8], [0, 6, 6, 6, 3, 2, 11], [4, 4], [30, 31, 32]]
    engine, model = Engine(graphdef.bind, settings), graphdef.bind(weights)
    placed = engine.with_prompt(jax.tree.map(engine.place, weights))
    results = list(engine.decode(placed, map(Request, sources)))
    for source, hypotheses in zip(sources, results, strict=True):
        assert len(hypotheses) == 3
        for text, score in hypotheses:
            each = log_probabilities(model, [*config.prompt, *source, config.start], text)
            each[:, 1] = np.logaddexp(each[:, 1], each[:, 2])
            np.testing.assert_allclose(score, each[np.arange(len(text)), text].sum(), rtol=1e-4)

    if shape is tiny_llama.QWEN3:
        padded = np.array([[*sources[0], -1, -1]])
        whole = jax.jit(decode_batch, static_argnums=2)(model, padded, settings)
        assert [x for x in whole.tokens[0, 0].tolist() if x >= 0] == results[0][0].tokens


def test_any_of_the_models_end_tokens_ends_a_text():
    config = dataclasses.replace(tiny_llama.QWEN2, ends=(1, 2))
    weights = tiny_llama.random_weights(config)
    # Every state then has a large first feature, which only the second end token reads.
    weights["embedding"][:, 0], weights["untied_head"][2, 0] = 100, 100
    search = jax.jit(decode_batch, static_argnums=2)
    found = search(config.graphdef().bind(weights), np.array([[5, 6]]), DecodeSettings(beam_size=1))
    assert found.tokens[0, 0, :2].tolist() == [1, -1]


def test_sharded_weights_equal_whole_ones(tmp_path):
    whole = read(tiny_llama.write_model(tmp_path, tiny_llama.QWEN2)).read_weights()
    tensors = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    (tmp_path / "model.safetensors").unlink()
    shards = {name: f"model-0000{i % 2 + 1}-of-00002.safetensors" for i, name in enumerate(tensors)}
    for shard in set(shards.values()):
        own = {name: x for name, x in tensors.items() if shards[name] == shard}
        safetensors.numpy.save_file(own, tmp_path / shard)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    jax.tree.map(np.testing.assert_array_equal, read(tmp_path).read_weights(), whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gemma3"}, "of type 'gemma3'. Choose"),
        ({"model_type": "qwen3_moe"}, "of type 'qwen3_moe'"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"rope_scaling": {"type": "yarn", "factor": 4}}, "rope_type='yarn'"),
        ({"rope_scaling": None, "rope_parameters": {"rope_type": "linear"}}, "rope_type='linear'"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling needs"),
        ({"use_sliding_window": True}, "use_sliding_window=True"),
        ({"attention_bias": True}, "attention_bias=True"),
        ({"hidden_act": "gelu"}, "hidden_act='gelu'"),
        ({"quantization_config": {"quant_method": "fp8"}}, "quantization_config"),
        ({"vocab_size": 100}, "more tokens than the weights"),
        ({"tie_word_embeddings": False}, "lack lm_head.weight"),
        ({"num_key_value_heads": 4}, "k_proj.weight does not have the size"),
        ({"max_position_embeddings": 16}, "more than half of the 16"),
    ],
)
def test_a_model_that_would_be_misread_is_refused_by_name(change, message, tmp_path):
    path = tiny_llama.write_model(tmp_path) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=message):
        read(tmp_path).read_weights()


@pytest.mark.parametrize(
    "change",
    [
        {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        {"final_logit_softcapping": 30.0},
        {"query_pre_attn_scalar": 168},
    ],
)
def test_a_gemma_that_would_be_misread_is_refused(change, tmp_path):
    path = tiny_llama.write_model(tmp_path, tiny_llama.GEMMA) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match="A Gemma 3 with"):
        read(tmp_path)


@pytest.mark.parametrize("shape", [tiny_llama.LLAMA, tiny_llama.GEMMA], ids=["llama", "gemma"])
def test_a_config_comes_back_from_its_json(shape, tmp_path):
    config = read(tiny_llama.write_model(tmp_path, shape)).config
    stored = json.loads(json.dumps(dataclasses.asdict(config)))
    assert registry.find_family(config.family).from_json(stored) == config
