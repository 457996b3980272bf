"""Our LoRA adapters in PEFT, on tiny random models that transformers made, with real tokenizers."""

import re
import sys

import jax
import numpy as np
import pytest

from d2t_jax.data.records import Fact, Record
from d2t_jax.nn.lora import Lora
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model
from tests import tiny

pytestmark = pytest.mark.parity

_T5 = {"d_model": 16, "d_kv": 8, "num_heads": 2, "d_ff": 24, "num_layers": 2}
_BART = {"d_model": 16, "init_std": 0.3} | {
    f"{side}_{key}": size
    for side in ("encoder", "decoder")
    for key, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 24}.items()
}
# The model whose config is shrunk, its new sizes, and the run's keys.
BASES = {
    "t5": (
        "google-t5/t5-small",
        _T5 | {"num_decoder_layers": 1, "feed_forward_proj": "relu"},
        {"model__lora_alpha": 6},
    ),
    "bart": ("facebook/bart-base", _BART, {"model__lora_targets": "query,output,down"}),
}
FACTS = [("Ada", "birthPlace", "Łódź"), ("Łódź", "twinCity", "東京")]


def as_if_trained(lora, seed):
    draw = np.random.default_rng(seed).standard_normal
    return {name: draw(x.shape, np.float32) / 5 for name, x in lora.shapes.items()}


@pytest.fixture(scope="module", params=BASES)
def folder(request, tmp_path_factory):
    """Holds a `base`, a `run` that has adapted it, and that run's `adapter`."""
    import transformers

    name, sizes, keys = BASES[request.param]
    folder = tmp_path_factory.mktemp(request.param)
    config = transformers.AutoConfig.from_pretrained(name, **sizes)
    transformers.set_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder / "base")
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder / "base")
    keys = keys | {"model__name": folder / "base", "model__lora_rank": 4}
    keys |= {"data__path": tiny.write_records(folder / "data/train.jsonl", tiny.records(8)).parent}
    keys |= {"train__max_steps": 0, "decode__length_factor": 0, "decode__length_margin": 6}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lora, "initial_weights", as_if_trained)
        train_run(tiny.config(**keys), folder / "run", final_test=False)
    tiny.call("export", f"--model={folder}/run", "--format=peft", f"--output={folder}/adapter")
    return folder


def test_peft_gives_our_logits(folder):
    import peft
    import transformers

    theirs = peft.AutoPeftModelForSeq2SeqLM.from_pretrained(folder / "adapter").eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "base")
    source = tokenizer("Ada | likes: tea", return_tensors="pt").input_ids
    target = tokenizer("Ada likes tea.", return_tensors="pt").input_ids
    expected = theirs(input_ids=source, labels=target).logits.detach().numpy()
    with theirs.disable_adapter():
        unadapted = theirs(input_ids=source, labels=target).logits.detach().numpy()

    ours = load_model(str(folder / "run"))
    vocabulary, pieces = ours.codec.tokenizer.vocabulary, range(len(tokenizer))
    # BART's tokens have other numbers here, and T5's word starts are spaces.
    our_ids = np.array(
        [vocabulary[x.replace("▁", " ")] for x in tokenizer.convert_ids_to_tokens(pieces)]
    )

    @jax.jit
    def logits(model, source, target):
        read, written = np.ones(source.shape, int), np.ones(target.shape, int)
        inputs = jax.numpy.pad(target, ((0, 0), (1, 0)))[:, :-1]
        return model.logits(
            model.decode(inputs, written, model.encode(source, read), read, written)
        )

    model = ours.model_config.graphdef().bind(ours.weights)
    found = logits(model, our_ids[source.numpy()], our_ids[target.numpy()])
    np.testing.assert_allclose(found[..., our_ids], expected[..., pieces], atol=1e-4)
    assert np.abs(expected - unadapted).max() > 0.1


def test_the_adapters_card_gives_our_text(folder, monkeypatch):
    card = (folder / "adapter/README.md").read_text(encoding="utf-8")
    monkeypatch.chdir(folder / "adapter")
    monkeypatch.syspath_prepend(".")
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], names := {})
    for carried in ("linearization", "stand_ins"):
        del sys.modules[carried]
    record = Record(tuple(Fact(*x) for x in FACTS))
    [text] = Seq2Seq(load_model(str(folder / "run"))).generate([record])
    assert names["describe"](FACTS) == text != ""
