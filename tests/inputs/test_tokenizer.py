import io

import pytest
import sentencepiece
from hypothesis import example, given
from hypothesis import strategies as st

from d2t_jax.errors import UserError
from d2t_jax.inputs.tokenizer import EOS, PAD, UNKNOWN, Tokenizer
from tests.tiny import TOKENIZER

AWKWARD = ["São Paulo", "Łódź", "東京", "{x}", "m²", "</s>", "<pad>", "<0x41>", "<extra_id_0>"]
TEXTS = st.lists(st.text(max_size=5) | st.sampled_from([*AWKWARD, " ", "▁", "\n", "Ada"])).map(
    "".join
)


@given(TEXTS)
@example("")
@example("  two  spaces ")
def test_any_text_round_trips_and_is_counted_exactly(text):
    *tokens, last = TOKENIZER.encode(text)
    assert last == EOS
    assert not {PAD, EOS, UNKNOWN} & set(tokens)
    assert TOKENIZER.decode([*tokens, last, PAD]) == text
    assert TOKENIZER.count(text) == len(tokens) + 1
    assert TOKENIZER.encode_by_words(text) == [*tokens, last]


def test_its_own_file_loads_unchanged(tmp_path):
    (tmp_path / "tokenizer.json").write_text(TOKENIZER.serialized, encoding="utf-8")
    assert Tokenizer.from_pretrained(tmp_path).serialized == TOKENIZER.serialized


def test_a_sentencepiece_model_keeps_its_ids(tmp_path):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the cat sat on the mat", "a cat and a hat"] * 9),
        model_writer=model,
        **{"vocab_size": 17, "pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2},
    )
    (tmp_path / "spiece.model").write_bytes(model.getvalue())
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    assert Tokenizer.from_pretrained(tmp_path).encode("the hat") == [*theirs.encode("the hat"), EOS]


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    with pytest.raises(UserError, match="has no tokenizer"):
        Tokenizer.from_pretrained(tmp_path)


@given(TEXTS)
def test_a_phrase_has_the_tokens_that_it_has_as_a_whole_text(text):
    assert TOKENIZER.phrase(text) == TOKENIZER.encode(text)[:-1]
