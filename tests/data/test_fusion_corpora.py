import dataclasses
import functools
import http.server
import io
import threading
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.corpora import builder
from d2t_jax.data.corpora.fusion import (
    FUSION_CORPORA,
    Fusion,
    detokenized,
    open_corpus,
    read_discofuse,
    read_wikisplit,
)
from d2t_jax.errors import UserError
from tests import tiny

HEADER = (
    "coherent_first_sentence\tcoherent_second_sentence\t"
    "incoherent_first_sentence\tincoherent_second_sentence\tdiscourse_type\n"
)
ROWS = (
    '" Go " , he said , and left .\t\t" Go " , he said .\tHe left .\tSINGLE_VP_COORD\n'
    "Ada sang .\tShe won .\tAda sang .\tAda won .\tPAIR_ANAPHORA\n"
)
FUSIONS = [
    Fusion('" Go " , he said .', "He left .", '" Go " , he said , and left .'),
    Fusion("Ada sang .", "Ada won .", "Ada sang . She won ."),
]
SPLIT = "Ada sang and won .\tAda sang . <::::> She won .\n"


def resaved(text, delimiter):
    quoted = [
        ['"' + x.replace('"', '""') + '"' if "," in x else x for x in line.split("\t")]
        for line in text.splitlines()
    ]
    return "".join(delimiter.join(line) + "\r\n" for line in quoted)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS,
        "\ufeffDiscoFuse\n\n" + HEADER.upper() + "\t\t\n" + ROWS,
        *(resaved(HEADER + ROWS, delimiter) for delimiter in "\t,;"),
    ],
)
def test_discofuse_reads_the_same_however_it_was_saved(write, text):
    assert list(read_discofuse(write("train.tsv", text))) == FUSIONS


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_discofuse, ROWS, "line 1: no header"),
        (read_discofuse, HEADER + ROWS + "Ada sang .\t\tAda\n", "line 4: the row lacks"),
        (read_wikisplit, SPLIT + "\nAda sang .\tAda sang .\n", "line 3: this is no row"),
        (read_wikisplit, SPLIT.replace("\t", ","), "a tab"),
    ],
)
def test_a_bad_row_is_named(write, read, text, message):
    with pytest.raises(UserError, match=message):
        list(read(write("train.tsv", text)))


@pytest.mark.parametrize(
    ("tokenized", "plain"),
    [
        ("`` Go , '' he said ; it is n't Ada 's .", "\"Go,\" he said; it isn't Ada's."),
        ("A well - known film ( 1951 -- 52 ) cost $ 7.5 million , or 3 % .", None),
        (
            "The boys ' team won '' Twenty One '' in the U.S. .",
            'The boys\' team won "Twenty One" in the U.S.',
        ),
        ("It ran on .NET at .5 speed .", "It ran on .NET at .5 speed."),
    ],
)
def test_tokenisation_is_undone(tokenized, plain):
    assert detokenized(tokenized) == (
        plain or "A well-known film (1951–52) cost $7.5 million, or 3%."
    )


@given(
    st.lists(st.sampled_from(["Ada", "12", "'s", "''", "'", "-", "--", ".", ",", "(", ")", "s"]))
)
def test_detokenising_loses_no_letter_or_digit(tokens):
    text = " ".join(tokens)
    assert [*filter(str.isalnum, detokenized(text))] == [*filter(str.isalnum, text)]


def test_rows_keep_their_places_across_shards(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "_SHARD_ROWS", 7)
    folder = tiny.write_fusions(tmp_path / "wikipedia", 30)
    rows = [Fusion(*map(detokenized, row)) for row in read_discofuse(folder / "train.tsv")]
    corpus = open_corpus("discofuse", str(tmp_path))
    assert len(list(cache.glob("*/*/*/*train.array_record*"))) == 5
    assert corpus.splits["train"].take(range(30)[::-1]) == rows[::-1]
    tiny.write_fusions(folder, 31)
    assert len(open_corpus("discofuse", str(folder)).splits["train"]) == 31


def test_a_packed_training_split_is_not_passed_over(cache, write):
    for name in ("tune.tsv", "validation.tsv", "train.tsv.zip"):
        path = write(name, SPLIT)
    with pytest.raises(UserError, match="still packed"):
        open_corpus("wikisplit", str(path.parent))


def test_wikisplit_is_downloaded_and_unpacked(cache, tmp_path, monkeypatch):
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as packed:
        packed.writestr("train.tsv", SPLIT * 3)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("top/train.tsv.zip", inner.getvalue())
        for name in ("tune.tsv", "validation.tsv"):
            archive.writestr(f"top/{name}", SPLIT)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/all.zip"
        local = dataclasses.replace(FUSION_CORPORA["wikisplit"], url=url)
        monkeypatch.setitem(FUSION_CORPORA, "wikisplit", local)
        threading.Thread(target=server.handle_request).start()
        train = open_corpus("wikisplit", None).splits["train"]
    assert train.take([2]) == [Fusion("Ada sang.", "She won.", "Ada sang and won.")]
