"""`--guard=verified`, and what the guard learns from a table's examples."""

import csv
import json
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2t_jax
from d2t_jax.checking import entailment
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import require
from d2t_jax.guard import guarded
from d2t_jax.matching.profile import DataProfile
from d2t_jax.models import hub
from tests import tiny
from tests.systems.test_guard import Scripted

NAMES = [a + b for a in ("Ar", "Bri", "Ca", "Du") for b in ("lo", "ne", "to")]
TRUE = "Nilo is a red desk. It weighs 40 kg and is 150 cm wide. It is waterproof."
SWAPPED = "Nilo is a red desk. It weighs 150 kg and is 40 cm wide. It is waterproof."
CELLS = {"colour": "red", "mass (kg)": "40", "width (cm)": "150", "waterproof": "yes"}


def row(cells, name="Nilo", *texts):
    return Record(tuple(Fact(name, *cell) for cell in cells.items() if cell[1]), texts)


def example(n):
    values = [["red", "blue", "green"][n % 3], str(21 + n), str(110 + 7 * n), ["yes", "no"][n % 2]]
    text = "{} is a {} desk. It weighs {} kg and is {} cm wide. It is {}waterproof."
    text = text.format(NAMES[n], *values[:3], "not " * (n % 2))
    return row(dict(zip(CELLS, values, strict=True)), NAMES[n], text)


PROFILE = DataProfile.learn([example(n) for n in range(len(NAMES))])


@pytest.fixture(autouse=True, scope="module")
def _judge():
    """An entailment model that doubts only prizes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            entailment,
            "load",
            lambda _: lambda asked: [-9 if "prize" in x else 9 for _, x in asked],
        )
        yield


def written(texts, cells=CELLS, mode="verified", profile=PROFILE, again=()):
    system = guarded(Scripted(lambda _: texts, again), mode, profile, always_check=True)
    [output] = system.stream([row(cells)])
    return output


@pytest.mark.parametrize(
    "false",
    [SWAPPED, TRUE.replace("kg", "pounds"), f"{TRUE} It won a prize.", f"{TRUE} It weighs 40 kg."],
    ids=["relation", "unit", "claim", "repetition"],
)
def test_a_false_text_gives_way_to_a_true_one_or_to_plain_sentences(false):
    assert written([false], mode="strict").text == false
    best = written([false, TRUE])
    assert (best.text, best.method, best.review) == (TRUE, "model", "")
    plain = written([false])
    assert plain.method == "template"
    assert "Nilo is red" in plain.text
    assert false in plain.review


@given(st.permutations(["red", "40", "150"]), st.sampled_from(["", "not "]))
def test_only_the_true_arrangement_of_the_values_is_unmarked(values, denial):
    text = "Nilo is a {} desk. It weighs {} kg and is {} cm wide. It is {}waterproof."
    output = written([text := text.format(*values, denial)])
    assert (output.text == text) == (not output.review) == (text == TRUE)


def test_another_rows_value_in_an_empty_cell_is_an_invention():
    cells, bare = CELLS | {"colour": ""}, TRUE.replace("red ", "")
    assert written([TRUE], cells, "off").findings.invented == ["red"]
    assert written([TRUE, bare], cells, "strict").text == bare
    assert written([TRUE], cells, "off", DataProfile()).findings.ok


@pytest.mark.parametrize("mode", ["verified", "strict"])
def test_an_empty_cell_is_not_filled_with_the_number_of_another(mode):
    cells = CELLS | {"mass (kg)": ""}
    bare = "Nilo is a red desk. It is 150 cm wide. It is waterproof."
    false = bare.replace("wide.", "wide, and weighs 150 cm.")
    assert written(["Nilo."], cells, mode, again=[false, bare]).text == bare
    assert "weighs 150 cm" in written([false], cells).review


def test_two_columns_may_hold_one_number():
    text = TRUE.replace("40 kg", "150 kg")
    assert written([text], CELLS | {"mass (kg)": "150"}).text == text


def test_a_column_that_training_lacked_is_kept_from_the_model():
    cells = {name.replace("(kg)", "(lb)"): value for name, value in CELLS.items()}
    seen = []

    def script(facts):
        seen.extend(fact.predicate for fact in facts)
        return ["Nilo is a red desk. It is 150 cm wide. It is waterproof."]

    [output] = guarded(Scripted(script), "verified", PROFILE).stream([row(cells)])
    assert "mass (lb)" not in seen
    assert output.text.endswith("It is waterproof. Nilo has a mass of 40 lb.")
    assert "no column 'mass (lb)', but 'mass (kg)'" in output.review


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({}, ""),
        ({"colour": "pink", "mass (kg)": "99"}, ""),
        ({"color": "red"}, "no column 'color', but 'colour'"),
        ({"waterproof": "true"}, "where the training rows have 'no' and 'yes'"),
        ({"mass (kg)": "88 lb"}, "where the training rows have bare numbers"),
        ({"mass (kg)": "40000"}, "where the training rows have 21 to 32"),
    ],
)
def test_a_row_unlike_those_of_training_gets_one_warning(change, warning, caplog):
    with caplog.at_level(logging.WARNING):
        guarded(Scripted(lambda _: [TRUE]), "off", PROFILE).generate([row(CELLS | change)] * 3)
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)


def test_a_constrained_search_may_not_reverse_a_relation():
    draft, right = "Nilo is the mother of B.", "Nilo is the mother of Bodo."
    reversed_ = "Bodo is the mother of Nilo."
    outputs = [
        written([draft], {"child": "Bodo"}, "strict", DataProfile(), again)
        for again in ([reversed_], [reversed_, right])
    ]
    assert [(x.method, x.text) for x in outputs] == [
        ("template", "Nilo is a parent of Bodo."),
        ("constrained", right),
    ]


def test_what_was_learned_is_stored_whole():
    assert PROFILE.columns["colour"].values == ["red", "blue", "green"]
    assert DataProfile.from_json(PROFILE.to_json()) == PROFILE


def test_the_reason_reaches_json_lines_a_spreadsheet_and_the_api(trained_run, tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("name,likes,shoe\nAda,tea,\nBo,jazz,41\n")
    for output in ("out.jsonl", "out.csv"):
        flags = f"--model={trained_run}", f"--input={source}", f"--output={tmp_path / output}"
        tiny.call("generate", *flags, "--guard=verified")
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    details = d2t_jax.load(trained_run).generate_details(source, guard="verified")
    for reviews in ([x["review"] for x in each] for each in (lines, rows, map(vars, details))):
        assert "no column 'shoe'" in reviews[1]
        assert "shoe" not in reviews[0]
    again = d2t_jax.read(tmp_path / "out.csv")
    assert [x.facts for x in again] == [x.facts for x in d2t_jax.read(source)]


def test_prepare_fetches_the_entailment_model_or_warns(tiny_flags, monkeypatch):
    locate = hub.locate

    def offline(name, *rest, **keywords):
        require(name != entailment.MODEL, "No network.")
        return locate(name, *rest, **keywords)

    monkeypatch.setattr(hub, "locate", offline)
    assert entailment.MODEL not in tiny.call("prepare", *tiny_flags)[1]
    assert (
        entailment.MODEL in tiny.call("prepare", *tiny_flags, "--config.decode.guard=verified")[1]
    )
