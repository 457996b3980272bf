"""Reading a text through Markdown and HTML."""

import pytest

from d2t_jax.language.markup import as_written, plain


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("It is **140** mm _wide_.", "It is 140 mm wide."),
        ("# Arlo\n1. It is oak.\n2) It is red.", "Arlo\nIt is oak.\nIt is red."),
        ("<h2>Arlo</h2>\n    <ul><li>140&nbsp;cm</li><li>oak</li></ul>", "Arlo\n140 cm\noak"),
        ("See [Arlo](https://example.com/12).", "See Arlo."),
        ("| width | 140 |\n|---|---|\n| depth | 75 |", "width 140\ndepth 75"),
        ("<style>p {width: 5px}</style><p>Arlo</p><!-- 7 -->", "Arlo"),
    ],
)
def test_only_what_a_reader_sees_is_left(text, seen):
    assert plain(text) == seen


@pytest.mark.parametrize(
    "text",
    [
        "It weighs <5 kg, and >2 kg.",
        "R&D got 4* and 5* at AT&T.",
        "The code is AB_12_C, at ~165 ppi or ~3 in.",
        "-5 °C is cold [1].",
        "1998. That is when it was built.",
        "It is 2*3*4 cm.",
        "Write to <ada@example.com> about List<Item>.",
        "1. FC Köln has <unk> fans.",
    ],
)
def test_what_only_looks_like_markup_is_kept(text):
    assert plain(text) == text


@pytest.mark.parametrize(
    ("words", "text", "quoted"),
    [
        ("140 mm", "It is **140** mm wide.", "**140** mm"),
        ("140 mm", "It is <b>140</b>&nbsp;mm wide.", "140</b>&nbsp;mm"),
        ("R&D lab", "Its R&amp;D *lab*", "R&amp;D *lab*"),
        ("oak", "It is oak.", "oak"),
    ],
)
def test_words_are_quoted_as_the_text_has_them(words, text, quoted):
    assert as_written(words, text) == quoted
