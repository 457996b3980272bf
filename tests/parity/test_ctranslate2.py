"""An `hf` export works in CTranslate2 after its stock converter, and its own format as it is."""

import dataclasses
import re
import subprocess
import sys

import pytest
from tokenizers.pre_tokenizers import ByteLevel

from d2t_jax.data.records import Record
from d2t_jax.runs.lifecycle import export_named
from d2t_jax.systems.seq2seq.exports import export
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model

pytestmark = pytest.mark.parity


SOURCE = "translate English to German: The old mill is in London."


def random_bart(folder):
    """Has transformers' own numbering, in which padding is 1 and the end is 2."""
    import torch
    import transformers

    pieces = ["<s>", "<pad>", "</s>", "<unk>", *sorted(ByteLevel.alphabet()), "<mask>"]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    transformers.BartTokenizer(vocabulary, []).save_pretrained(folder)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{side}_{key}": x for side in ("encoder", "decoder") for key, x in sizes.items()}
    torch.manual_seed(0)
    config = transformers.BartConfig(vocab_size=len(pieces), d_model=16, init_std=0.5, **sizes)
    transformers.BartForConditionalGeneration(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("family", ["t5", "bart"])
def test_it_gives_our_text(family, tmp_path):
    import ctranslate2
    import transformers

    name = "google-t5/t5-small" if family == "t5" else random_bart(tmp_path / "bart")
    search = {"precision": "float32", "beam_size": 1, "length_factor": 0, "length_margin": 20}
    model = load_model(name, {f"decode.{key}": value for key, value in search.items()})
    export(model, "hf", folder := tmp_path / "export")
    converter = ctranslate2.converters.TransformersConverter(str(folder))
    translator = ctranslate2.Translator(converter.convert(str(tmp_path / "converted")))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    pieces = tokenizer.convert_ids_to_tokens(tokenizer.encode(SOURCE))
    [found] = translator.translate_batch([pieces], beam_size=1, max_decoding_length=20)
    tokens = tokenizer.convert_tokens_to_ids(found.hypotheses[0])
    text = tokenizer.decode(tokens, skip_special_tokens=True)
    assert len(set(text)) > 1
    assert [" ".join(text.splitlines())] == Seq2Seq(model).generate([Record((), source=SOURCE)])


def test_the_model_cards_code_copies_rare_values_under_the_shortlist(tmp_path):
    model = load_model("google-t5/t5-small", {"text.prefix": "summarize: "})
    export(dataclasses.replace(model, learned_tokens=[100]), "ctranslate2", tmp_path)
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert "use_vmap=True" in card
    code = re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]
    code += "print(*describe_all([[('Narvik', 'bird', 'penguin')]]))\n"
    code += "import sys; assert 'jax' not in sys.modules"
    shown = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, encoding="utf-8")
    assert "Lovelace" in shown.splitlines()[0]
    assert "penguin" in shown.splitlines()[1]


@pytest.mark.parametrize("with_data", [False, True])
def test_a_users_shortlist_is_exported_only_when_asked_for(with_data, tmp_path):
    model = load_model("google-t5/t5-small")
    export(dataclasses.replace(model, learned_tokens=[20_000]), "hf", tmp_path / "own")
    export_named(str(tmp_path / "own"), "ctranslate2", tmp_path / "served", with_data)
    assert (tmp_path / "served/model/vmap.txt").exists() == with_data
    assert not list((tmp_path / "served").glob("tmp*"))
