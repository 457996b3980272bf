from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.inputs.tokenizer import EOS, UNKNOWN, learn_pieces, learn_words
from tests import tiny

TEXTS = [text for record in tiny.records(40) for text in record.references]
PIECES = learn_pieces(TEXTS, 60)


def test_words_split_at_spaces_and_commas_but_not_at_full_stops():
    words = learn_words(["It is 6600.66 kms, a/b."])
    pieces = [words.pieces[token] for token in words.encode("It is 6600.66 kms, a/b.")]
    assert pieces == [" It", " is", " 6600.66", " kms", ",", " a/b.", ""]
    assert words.encode("new") == [UNKNOWN, EOS]


@given(st.lists(st.text() | st.sampled_from([",", " ", "</s>"]), min_size=1).map("".join))
def test_a_training_text_comes_back_from_words_and_any_text_from_pieces(text):
    for tokenizer in (learn_words([text]), PIECES):
        tokens = tokenizer.encode(text)
        assert tokenizer.decode(tokens) == text
        assert (tokenizer.count(text), tokens.count(EOS)) == (len(tokens), 1)
