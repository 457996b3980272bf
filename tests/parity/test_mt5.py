"""A tiny mT5, stored as its makers stored theirs, against transformers'."""

import io
import json

import jax
import numpy as np
import pytest
import safetensors.numpy
import sentencepiece

from d2t_jax.models import hub, registry
from d2t_jax.runs.lifecycle import export_named
from tests import tiny

pytestmark = pytest.mark.parity

SIZES = {"vocab_size": 384, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 3}


def write_tokenizer(folder):
    """Unlike T5's, this model holds its bytes and its sentinels."""
    stored = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text for record in tiny.records(60) for text in record.references),
        model_writer=stored,
        vocab_size=360,
        hard_vocab_limit=False,
        byte_fallback=True,
        user_defined_symbols=["▁<extra_id_1>", "▁<extra_id_0>"],
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    (folder / "spiece.model").write_bytes(stored.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=stored.getvalue())


@pytest.mark.parametrize("says_tied", [False, True], ids=["as published", "as saved again"])
def test_tokens_logits_and_export(says_tied, tmp_path):
    import torch
    import transformers

    torch.manual_seed(0)
    transformers.MT5ForConditionalGeneration(transformers.MT5Config(**SIZES)).save_pretrained(
        tmp_path
    )
    tensors = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    tensors["lm_head.weight"] = torch.randn(384, 32).numpy()
    hub.save_tensors(tmp_path / "model.safetensors", tensors)
    stored = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(stored | {"tie_word_embeddings": says_tied}))
    pieces = write_tokenizer(tmp_path)

    config, tokenizer, read_weights = registry.read_pretrained(hub.locate(str(tmp_path)))
    text = f"{tiny.records(1)[0].references[0]} 東京"
    assert tokenizer.encode(text) == pieces.encode(text, add_eos=True)
    assert config.vocabulary == 384

    def their_logits(folder):
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
        return model(tokens, decoder_input_ids=tokens).logits.detach().numpy()

    tokens = torch.randint(384, (1, 40))
    ours, ones = config.graphdef().bind(jax.device_put(read_weights())), np.ones((1, 40), int)
    states = ours.decode(tokens.numpy(), ones, ours.encode(tokens.numpy(), ones), ones, ones)
    np.testing.assert_allclose(ours.logits(states), their_logits(tmp_path), atol=1e-4)

    export_named(str(tmp_path), "hf", tmp_path / "export")
    np.testing.assert_allclose(their_logits(tmp_path / "export"), their_logits(tmp_path), atol=1e-5)
