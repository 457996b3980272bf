"""Our T5 against transformers', on the real weights."""

import copy
import re
import subprocess
import sys

import jax
import numpy as np
import pytest

from d2t_jax.config import DataSettings, DecodeSettings
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import load_split
from d2t_jax.decoding.engine import Engine, Request
from d2t_jax.models import hub, t5
from d2t_jax.systems.seq2seq.exports import export
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model
from tests.parity.rounding import assert_equal_but_for_rounding

pytestmark = pytest.mark.parity

SENTENCES = [
    text for record in load_split(DataSettings("quickstart"), "dev") for text in record.references
    if text.isascii()
]  # fmt: skip


@pytest.fixture(scope="module", params=["google-t5/t5-small", "google/flan-t5-small"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def theirs(name):
    import transformers

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).eval().requires_grad_(False)
    return model, transformers.AutoTokenizer.from_pretrained(name)


@pytest.fixture(scope="module")
def ours(name):
    files = hub.locate(name)
    tensors = hub.Tensors(files)
    config = t5.read_config(files.json("config.json"), tensors)
    return config.graphdef(), jax.device_put(t5.read_weights(config, tensors))


def test_plain_text_gets_the_same_tokens(name, theirs):
    tokenizer = load_model(name).codec.tokenizer
    assert [tokenizer.encode(text) for text in SENTENCES] == theirs[1](SENTENCES).input_ids
    awkward = "São Paulo, Łódź, Ş, 東京, {x}, 3 m², ½ </s>  <extra_id_0>▁"
    assert tokenizer.decode(tokenizer.encode(awkward)) == awkward


def test_logits_agree(ours, theirs):
    model, tokenizer = theirs
    # The long text reaches past the last bucket of distances.
    texts = [" ".join(SENTENCES[:9]), SENTENCES[9]]
    source = tokenizer([f"summarize: {text}" for text in texts], padding=True, return_tensors="pt")
    inputs = model._shift_right(tokenizer(texts, padding=True, return_tensors="pt").input_ids)
    expected = [
        each(**source, decoder_input_ids=inputs).logits.numpy()
        for each in (model, copy.deepcopy(model).double())
    ]

    @jax.jit
    def logits(t5, tokens, mask, inputs):
        ones = np.ones(inputs.shape, int)
        return t5.logits(t5.decode(inputs, ones, t5.encode(tokens, mask), mask, ones))

    arrays = (x.numpy() for x in (source.input_ids, source.attention_mask, inputs))
    assert inputs.shape[1] > 140
    assert_equal_but_for_rounding(logits(ours[0].bind(ours[1]), *arrays), *expected)


@pytest.mark.parametrize(("beams", "penalty"), [(1, 1.0), (4, 1.0), (3, 0.6)])
def test_search_finds_the_same_texts(ours, theirs, beams, penalty):
    model, tokenizer = theirs
    settings = DecodeSettings(beams, penalty, length_factor=1, length_margin=2, exact=True)
    sources = [
        tokenizer(f"translate English to German: {x}", return_tensors="pt")
        for x in SENTENCES[:16:2]
    ]
    requests = [Request(source.input_ids[0].tolist()) for source in sources]
    for source, found in zip(
        sources, Engine(ours[0].bind, settings).decode(ours[1], requests), strict=True
    ):
        expected = model.generate(
            **source,
            max_new_tokens=settings.length_limit(source.input_ids.shape[1]),
            num_beams=beams,
            num_return_sequences=beams,
            length_penalty=penalty,
        )
        texts = [row[1 : row.index(1) + 1] if 1 in row else row[1:] for row in expected.tolist()]
        assert [each.tokens for each in found] == texts


def test_the_model_cards_code_gives_our_text(name, tmp_path):
    model = load_model(name, {"decode.precision": "float32", "text.prefix": "summarize: "})
    export(model, "hf", tmp_path)
    facts = [
        ("Ada", "birthPlace", "Łódź"),
        ("Łódź", "twinCity", "東京"),
        ("Ada", "motto", "</s> {x}"),
    ]
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", card, re.DOTALL)[1] + (
        f"print(describe({facts!r}))\n"
        "text = 'São  Paulo , m² </s> 東京'\n"
        "assert tokenizer.decode(tokenizer(text).input_ids, skip_special_tokens=True) == text\n"
    )
    ran = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.splitlines()[-1:] == Seq2Seq(model).generate(
        [Record(tuple(Fact(*x) for x in facts))]
    )


def test_a_model_saved_by_transformers_loads_alike(name, theirs, ours, tmp_path):
    theirs[0].save_pretrained(tmp_path, max_shard_size="100MB")
    theirs[1].save_pretrained(tmp_path)
    saved, original = (load_model(str(each)) for each in (tmp_path, name))
    assert saved.model_config == original.model_config
    assert saved.codec.tokenizer.vocabulary == original.codec.tokenizer.vocabulary
    jax.tree.map(np.testing.assert_array_equal, saved.weights, original.weights)
