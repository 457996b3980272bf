"""Our BART against transformers', on the real weights."""

import jax
import numpy as np
import pytest

from d2t_jax.data.records import Record
from d2t_jax.systems.seq2seq.exports import export
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model

pytestmark = pytest.mark.parity

NAME = "facebook/bart-base"
TEXTS = ["Nora Quill was born in Łódź, and lives in 東京.", "The mill is the the oldest of"]
OUR_ORDER = np.array([1, 2, 0, *range(3, 50265)])


@pytest.fixture(scope="module")
def ours():
    return load_model(NAME, {"decode.precision": "float32", "decode.length_margin": 2})


def load(name):
    import transformers

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).eval().requires_grad_(False)
    return model, transformers.AutoTokenizer.from_pretrained(name)


def test_tokens_and_logits_agree(ours):
    model, tokenizer = load(NAME)
    source = tokenizer(TEXTS, padding=True, return_tensors="pt")
    expected = model(**source, labels=source.input_ids).logits.numpy()
    tokens, mask = np.argsort(OUR_ORDER)[source.input_ids.numpy()], source.attention_mask.numpy()
    assert list(map(ours.codec.tokenizer.encode, TEXTS)) == [x[x > 0].tolist() for x in tokens]

    @jax.jit
    def logits(bart):
        inputs = np.pad(tokens, ((0, 0), (1, 0)))[:, :-1]
        return bart.logits(bart.decode(inputs, mask, bart.encode(tokens, mask), mask, mask))

    found = np.asarray(logits(ours.model_config.graphdef().bind(ours.weights)))[mask > 0]
    np.testing.assert_allclose(
        found[:, : len(OUR_ORDER)], expected[mask > 0][:, OUR_ORDER], atol=1e-4, rtol=1e-5
    )


def test_any_text_round_trips(ours):
    text = " São  Paulo , m² </s> <mask> 東京"
    assert ours.codec.tokenizer.decode(ours.codec.tokenizer.encode(text)) == text


def test_an_export_gives_our_text_in_transformers_and_loads_back(ours, tmp_path):
    export(ours, "hf", tmp_path)
    model, tokenizer = load(tmp_path)
    expected = []
    for text in TEXTS:
        source = tokenizer(text, return_tensors="pt")
        limit = ours.decode.length_limit(source.input_ids.shape[1])
        found = model.generate(**source, max_new_tokens=limit)[0]
        expected.append(tokenizer.decode(found, skip_special_tokens=True))
    assert Seq2Seq(ours).generate(Record((), source=text) for text in TEXTS) == expected
    again = load_model(str(tmp_path))
    assert again.model_config == ours.model_config
    assert again.codec.tokenizer.vocabulary == ours.codec.tokenizer.vocabulary
    jax.tree.map(np.testing.assert_array_equal, again.weights, ours.weights)
