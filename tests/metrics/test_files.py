import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.readers import record_to_json
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.metrics.predictions import read_predictions, read_references, read_texts

MILL = Record((Fact("Mill", "food", "Thai"), Fact("Mill", "area", "docks")), ("At the docks.",))
FIG = Record((Fact("Fig", "food", "Greek"),), ("Fig is Greek.",))
MILL_MR, FIG_MR = "name[Mill], food[Thai], area[docks]", "name[Fig], food[Greek]"


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def generated(*pairs):
    return "".join(json.dumps({**record_to_json(r), "text": text}) + "\n" for r, text in pairs)


@given(
    texts=st.lists(st.text('aé" \t\r\f\v\x1c\x85\u2028\u2029').map(str.strip)),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_texts_keep_their_lines(tmp_path_factory, texts, ending, encoding):
    path = tmp_path_factory.getbasetemp() / "lines.txt"
    path.write_bytes("".join(text + ending for text in texts).encode(encoding))
    assert read_texts(path) == texts


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("out.txt", "\nGreek, cheap."),
        ("out.tsv", f'MR\toutput\n"{FIG_MR}"\tGreek, cheap.\n"{MILL_MR}"\t\n'),
        ("out.TSV", f"area[docks], name[Mill], food[Thai]\r\n\r\n{FIG_MR}\tGreek, cheap.\r\n"),
        ("out.tsv", f"id\tOutput\tMR\n1\tGreek, cheap.\t{FIG_MR}\n2\t\t{MILL_MR}\n"),
        ("out.csv", f'mr,output\n"{FIG_MR}","Greek, cheap."\n"{MILL_MR}",\n'),
        ("out.jsonl", '{"text": ""}\n\n{"text": "Greek, cheap."}\n'),
        ("out.jsonl", generated((FIG, "Greek, cheap."), (MILL, ""))),
    ],
)
def test_every_format_lines_up_with_the_records(write, name, content):
    assert read_predictions(write(name, content), [MILL, FIG]) == ["", "Greek, cheap."]


def test_repeated_inputs_take_their_outputs_in_order(write):
    path = write("out.jsonl", generated((FIG, "first"), (FIG, "second"), (MILL, "other")))
    assert read_predictions(path, [FIG, MILL, FIG]) == ["first", "other", "second"]


def test_references_without_facts_are_matched_in_order(write):
    path = write("out.tsv", f"{FIG_MR}\tone\n{MILL_MR}\ttwo\n")
    assert read_predictions(path, [Record((), ("text",))] * 2) == ["one", "two"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("out.txt", "a\nb\n\n", r"3 predictions in .*out.txt, 2 inputs"),
        ("out.txt", "", "0 predictions"),
        ("out.txt", "a\rb\r", r"bare \\r"),
        ("out.txt", "a\ncafé\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("out.txt", "a\nb".encode("utf-16"), "line 1: this is not UTF-8"),
        ("out.txt", "a\nb".encode("utf-16-le"), "line 1: this is not UTF-8"),
        ("out.tsv", f"{FIG_MR}\ta\n{FIG_MR}\tb\n", "line 2: this input already has"),
        ("out.tsv", f"{FIG_MR}\ta\nname[Inn], food[Thai]\tb\n", "line 2: no input"),
        ("out.tsv", f"{FIG_MR}\ta\tb\n", "line 1: the row has more than 2 cells"),
        ("out.csv", f'mr,ref\n"{FIG_MR}",a\n', "line 1: .* one column named output"),
        ("out.tsv", f'{FIG_MR}\t"Fig" is Greek.\n', "line 1: the row cannot be split"),
        ("out.tsv", "Just a text.\nAnother.\n", "line 1: .* is not a slot"),
        ("out.jsonl", json.dumps(record_to_json(FIG)), 'line 1: .* no string named "text"'),
        ("out.jsonl", '{"text": "a"}\n{"text": null}\n', 'line 2: .* no string named "text"'),
        ("out.jsonl", '{"text": "a"}\n{"text"\n', "line 2: this is not valid JSON"),
        ("out.json", '["a",\n"b"]\n', "cannot be read from"),
    ],
)
def test_faults_in_predictions_are_named(write, name, content, message):
    with pytest.raises(UserError, match=message):
        read_predictions(write(name, content), [MILL, FIG])


def test_a_blank_line_in_parallel_references_is_no_reference(write):
    paths = [write("reference0", "a\n\nc\n"), write("reference1", "A\nB\n \n")]
    assert [r.references for r in read_references(paths).records] == [("a", "A"), ("B",), ("c",)]


def test_record_files_follow_one_another(write):
    paths = [
        write("b.jsonl", json.dumps(record_to_json(MILL))),
        write("a.csv", f'mr,ref\n"{FIG_MR}",Fig is Greek.\n'),
    ]
    assert read_references(paths).records == [MILL, FIG]


def test_faults_in_references_are_named(write):
    two, three = write("two.txt", "a\nb\n"), write("three.txt", "a\nb\nc\n")
    with pytest.raises(UserError, match=r"2 in .*two.txt, 3 in .*three.txt"):
        read_references([two, three])
    with pytest.raises(UserError, match="of one kind"):
        read_references([two, write("more.jsonl", "")])
