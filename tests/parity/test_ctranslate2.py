"""An export works in CTranslate2 after its stock converter."""

import pytest

from d2t_jax.data.records import Record
from d2t_jax.systems.seq2seq.exports import export
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model

pytestmark = pytest.mark.parity


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("google-t5/t5-small", "translate English to German: The old mill is in London."),
        ("facebook/bart-base", "Nora Quill was born in Łódź, and lives in London."),
    ],
)
def test_it_gives_our_text(name, source, tmp_path):
    import ctranslate2
    import transformers

    model = load_model(name, {"decode.precision": "float32", "decode.beam_size": 1})
    export(model, "hf", folder := tmp_path / "export")
    converter = ctranslate2.converters.TransformersConverter(str(folder))
    translator = ctranslate2.Translator(converter.convert(str(tmp_path / "converted")))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    pieces = tokenizer.convert_ids_to_tokens(tokenizer.encode(source))
    [found] = translator.translate_batch([pieces], beam_size=1)
    tokens = tokenizer.convert_tokens_to_ids(found.hypotheses[0])
    text = tokenizer.decode(tokens, skip_special_tokens=True)
    assert [text] == Seq2Seq(model).generate([Record((), source=source)])
