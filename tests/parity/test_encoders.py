"""BERT, RoBERTa and GPT-2, and what is built on them, against PyTorch on the real weights."""

import jax
import numpy as np
import pytest

from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.substitution import Substituter
from d2t_jax.data.records import Record
from d2t_jax.metrics.scoring import score
from d2t_jax.models import gpt2, hub
from d2t_jax.models.bert import Encoder
from d2t_jax.models.hub import read_tokenizer
from tests.parity.rounding import assert_equal_but_for_rounding

pytestmark = pytest.mark.parity

TEXTS = ["Nora Quill was born in Łódź in 1930, and wrote three long books.", "The mill is old."]


def theirs(kind, name):
    import transformers

    model = getattr(transformers, kind).from_pretrained(name).eval().requires_grad_(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = [tokenizer(text, return_tensors="pt") for text in TEXTS]
    single = np.concatenate([model(**x).logits[0].numpy() for x in inputs])
    double = np.concatenate([model.double()(**x).logits[0].numpy() for x in inputs])
    return [x.input_ids[0].tolist() for x in inputs], (single, double)


def packed(sequences):
    segments = np.repeat(np.arange(1, len(sequences) + 1), list(map(len, sequences)))
    return np.concatenate(sequences)[None], segments[None]


@pytest.mark.parametrize("name", ["google-bert/bert-base-cased", "FacebookAI/roberta-base"])
def test_masked_lm_logits_agree_in_a_packed_row(name):
    tokens, expected = theirs("AutoModelForMaskedLM", name)
    encoder = Encoder(name, with_head=True)
    assert [encoding.ids for encoding in encoder.tokenize(TEXTS)] == tokens
    found = jax.jit(lambda bert: bert.logits(bert(*packed(tokens)).states[-1]))(encoder.bert)
    assert_equal_but_for_rounding(found[0], *expected)


def test_gpt2_logits_agree_in_a_packed_row():
    tokens, expected = theirs("AutoModelForCausalLM", "openai-community/gpt2")
    files = hub.locate("openai-community/gpt2")
    config = gpt2.read_config(files.json("config.json"))
    assert [read_tokenizer(files, config.vocabulary).encode(text).ids for text in TEXTS] == tokens
    model = gpt2.graphdef(config).bind(gpt2.read_weights(config, hub.Tensors(files)))
    found = jax.jit(lambda model: model.logits(model(*packed(tokens))))(model)
    assert_equal_but_for_rounding(found[0], *expected)


def test_bertscore_agrees_with_the_package():
    import bert_score

    name = "FacebookAI/roberta-base"
    references = [("Born in Łódź, Nora Quill is a writer.", "She wrote."), (" An ancient mill.",)]
    expected = bert_score.score(TEXTS, list(map(list, references)), name, num_layers=10)[2]
    records = [Record((), each) for each in references]
    found = score(TEXTS, records, metrics=["bertscore"], bertscore_model=name).measurements
    assert [found["bertscore"].over([i]) / 100 for i in range(2)] == pytest.approx(
        expected.tolist(), abs=1e-4
    )


def test_substitution_gives_the_copies_of_the_pytorch_version():
    from tests.parity.torch_substitution import TorchSubstituter

    settings, asked = AugmentSettings(precision="float32"), (TEXTS, [[(0, 10)], []], [0, 1])
    copies = Substituter(settings).rewrite(*asked)
    assert copies == TorchSubstituter(settings, batch_size=4).rewrite(*asked)
    assert copies[0].startswith("Nora Quill")
    assert copies[0] != TEXTS[0]
