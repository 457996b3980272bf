"""The default guard, and what the guard learns from a table's examples."""

import csv
import dataclasses
import json
import logging
import shutil

import pytest

import d2t_jax
from d2t_jax.checking import entailment
from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.stored import fingerprint
from d2t_jax.errors import UserError, require
from d2t_jax.guard import guarded, modes
from d2t_jax.matching.profile import DataProfile
from d2t_jax.matching.schema import Column
from d2t_jax.models import hub
from d2t_jax.systems import migrate
from d2t_jax.systems.run_folder import Manifest
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.templates.wording import describe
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


@pytest.fixture(autouse=True)
def verified(monkeypatch):
    """Lists the texts that reach the verifier, which knows the false ones of this file."""
    asked = []

    def verdict(text):
        if text.startswith("Der"):
            return Verdict(unchecked="not English")
        is_false = "prize" in text or text == SWAPPED
        return Verdict((Fault("claim", "prize"),) * is_false)

    def verify(_, texts):
        asked.append(list(texts))
        return list(map(verdict, texts))

    monkeypatch.setattr("d2t_jax.checking.verifier.Verifier", lambda *_, **__: verify)
    return asked


def written(texts, cells=CELLS, mode="verified", profile=PROFILE, again=()):
    system = guarded(Scripted(lambda _: texts, again), mode, profile, always_check=True)
    [output] = system.stream([row(cells)])
    return output


@pytest.mark.parametrize("false", [SWAPPED, f"{TRUE} It won a prize."])
def test_a_false_text_gives_way_to_the_built_in_wording_without_a_mark(false):
    assert written([false], mode="strict").text == false
    own = written([TRUE])
    assert (own.text, own.method, own.review, own.fallback) == (TRUE, "model", "", "")
    plain = written([false])
    assert (plain.text, plain.method, plain.review) == (describe(row(CELLS).facts), "template", "")
    assert false in plain.fallback


def test_the_verifier_sees_one_text_of_a_record_and_many_records_at_once(verified):
    texts = ["Nilo is red.", SWAPPED, TRUE]
    guarded(Scripted(lambda _: texts), "verified", PROFILE).generate([row(CELLS)] * 100)
    assert verified == [[SWAPPED] * 100]


def test_the_checker_is_loaded_only_for_a_text_that_needs_it(monkeypatch):
    monkeypatch.setattr(
        "d2t_jax.checking.verifier.Verifier", lambda *_, **__: require(False, "No network.")
    )
    assert written(["Nilo is red."]).method == "template"
    with pytest.raises(UserError, match=r"No network\. .*--guard=strict"):
        written([TRUE])


def test_only_the_verifier_judges_the_values_of_a_system_that_paraphrases():
    system = Scripted(lambda _: [TRUE.replace("150 cm", "1.5 m")])
    system.paraphrases = True
    [output] = guarded(system, "verified", PROFILE).stream([row(CELLS)])
    assert output.method == "model"


def test_a_text_that_was_not_fully_checked_is_marked_and_so_is_english_beside_it():
    german = "Der Tisch Nilo wiegt genau {} Kilogramm und ist sehr leicht zu tragen."
    system = guarded(Scripted(lambda _: [german.format(40)]), "verified", DataProfile())
    sound, false, pair = system.stream(
        [row({"mass": "40"}), row({"mass": "41"}), Record((), source="Nilo ist rot.")]
    )
    assert (sound.method, "not English" in sound.review) == ("model", True)
    assert (false.method, "is English" in false.review) == ("template", True)
    assert "text pair" in pair.review


@pytest.mark.parametrize(
    ("text", "cells", "method"),
    [
        ("Nilo lives in Oslo, where he works.", {"town": "Oslo"}, "template"),
        ("Nilo's town is Oslo. It is her home.", {"town": "Oslo"}, "template"),
        ("Nilo sang She Loves You.", {"song": "She Loves You"}, "model"),
        ("Nilo is female. She lives in Oslo.", {"sex": "female", "town": "Oslo"}, "model"),
        ("Nilo is female. He lives in Oslo.", {"sex": "female", "town": "Oslo"}, "template"),
        ("Nilo is a mare. She lives in Oslo.", {"sex": "mare", "town": "Oslo"}, "model"),
        ("Mrs Nilo lives in Oslo, her home.", {"salutation": "Mrs", "town": "Oslo"}, "model"),
        ("Nilo is agender. He lives in Oslo.", {"gender": "agender", "town": "Oslo"}, "template"),
        ("Nilo has 9 male pupils. He is kind.", {"male pupils": "9"}, "template"),
    ],
)
def test_no_sex_is_guessed(text, cells, method):
    assert written([text], cells, profile=DataProfile()).method == method


@pytest.mark.parametrize(
    ("text", "method"),
    [
        (TRUE.replace("red", "**red**"), "model"),
        (f'<p class="lead">{TRUE.replace(" kg", "&nbsp;kg")}</p>', "model"),
        (TRUE.replace("desk", "[desk](https://deals.example)"), "template"),
        (f"{TRUE} <!-- Ours is the best. -->", "template"),
        (f"{TRUE}<script>track()</script>", "template"),
    ],
)
def test_no_words_pass_in_markup_that_the_verifier_does_not_read(text, method):
    assert written([text]).method == method


def test_a_cell_that_stands_for_no_value_is_kept_from_a_model_that_never_saw_it():
    cells, text = CELLS | {"colour": "unknown"}, TRUE.replace("a red", "an unknown")
    output = written([TRUE.replace("red ", "")], cells)
    assert (output.method, "unknown desk" in output.text) == ("split", False)
    assert output.fallback == "not in training: 'colour' holds 'unknown'"
    columns = {**PROFILE.columns, "colour": Column(values=["red", "unknown"])}
    assert (
        written([text], cells, profile=dataclasses.replace(PROFILE, columns=columns)).text == text
    )


def test_what_any_check_left_unchecked_is_marked():
    system = Scripted(lambda _: [TRUE])
    system.own_checks = [lambda _, texts: [Verdict(unchecked="no price list")] * len(texts)]
    [output] = guarded(system, "verified", PROFILE).stream([row(CELLS)])
    assert "no price list" in output.review


@pytest.mark.parametrize(("pronouns", "method"), [(["She"], "model"), (["He", "She"], "template")])
def test_a_pronoun_that_all_examples_have_is_no_guess(pronouns, method):
    def text(name, n):
        return f"{name} is red. {pronouns[n % len(pronouns)]} sleeps {n + 2} people."

    rows = [row({"hull": "red", "berths": str(n + 2)}, x, text(x, n)) for n, x in enumerate(NAMES)]
    cells = {"hull": "red", "berths": "3"}
    assert written([text("Nilo", 1)], cells, profile=DataProfile.learn(rows)).method == method


def test_another_rows_value_in_an_empty_cell_is_an_invention():
    cells, bare = CELLS | {"colour": ""}, TRUE.replace("red ", "")
    assert written([TRUE], cells, "off").findings.invented == ["red"]
    assert written([TRUE, bare], cells, "strict").text == bare
    assert written([TRUE], cells, "off", DataProfile()).findings.ok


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
    assert output.text.endswith(f"It is waterproof. {describe([Fact('Nilo', 'mass (lb)', '40')])}")
    assert (output.method, output.review) == ("split", "")
    assert output.fallback == "not in training: 'mass (lb)'"


def test_a_row_is_worded_whole_if_most_of_it_is_new_or_its_known_part_fails():
    strange = {"colour": "red", "legs": "4", "drawers": "2"}
    for cells, text in (strange, "Nilo is red."), (CELLS | {"legs": "4"}, SWAPPED):
        assert written([text], cells).text == describe(row(cells).facts)


@pytest.mark.parametrize(
    ("predicate", "is_known"),
    [("birthPlace", True), ("Birth place", True), ("BIRTH_PLACE", False), ("deathPlace", False)],
)
def test_triples_with_a_new_predicate_never_reach_the_model(predicate, is_known):
    def record(predicate, *texts):
        return Record((Fact("Ada", predicate, "Oslo"), Fact("Oslo", "country", "Norway")), texts)

    text, seen = "Ada was born in Oslo, Norway.", []
    trained = DataProfile.learn([record("birthPlace", text)])
    system = guarded(Scripted(lambda facts: seen.append(facts) or [text]), "verified", trained)
    [output] = system.stream([record(predicate)])
    assert bool(seen) == is_known
    assert output.text == (text if is_known else describe(record(predicate).facts))
    assert "birth" not in trained.to_json().lower()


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


@pytest.mark.parametrize("is_prompted", [False, True])
def test_a_model_whose_training_is_unknown_has_its_texts_marked(is_prompted):
    model = Scripted(lambda _: [TRUE])
    model.knows_only_training = not is_prompted
    [output] = guarded(model, "verified", DataProfile()).stream([row(CELLS)])
    assert (output.text, "these predicates" in output.review) == (TRUE, not is_prompted)


def test_an_earlier_run_finds_its_predicates_only_in_the_data_that_it_was_trained_on(tmp_path):
    source = tiny.write_records(tmp_path / "data/train.jsonl", train := tiny.records(5))
    config = tiny.config(data__path=str(source.parent))

    def found(config, fingerprint):
        manifest = Manifest(config, {"train": fingerprint})
        return migrate.with_predicates(DataProfile(), manifest).predicates

    assert found(config, fingerprint(train)) == DataProfile.learn(train).predicates
    assert found(config, fingerprint(train[1:])) is None
    assert found(tiny.config(data__path=str(tmp_path / "gone")), "other") is None


def test_what_was_learned_is_stored_whole():
    assert PROFILE.columns["colour"].values == ["red", "blue", "green"]
    assert DataProfile.from_json(PROFILE.to_json()) == PROFILE


def test_the_command_and_the_api_give_the_same_texts(trained_run, tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("name,likes,shoe\nAda,tea,\nBo,jazz,41\n")
    for output in ("out.jsonl", "out.csv"):
        flags = f"--model={trained_run}", f"--input={source}", f"--output={tmp_path / output}"
        tiny.call("generate", *flags)
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    details = d2t_jax.load(trained_run).generate_details(source)
    for found in (lines, rows, list(map(vars, details))):
        assert [(x["text"], x["review"]) for x in found] == [(x.text, "") for x in details]
    assert [x["method"] for x in lines] == [x.method for x in details] == ["model", "split"]
    assert lines[1]["fallback"] == details[1].fallback == "not in training: 'shoe'"
    again = d2t_jax.read(tmp_path / "out.csv")
    assert [x.facts for x in again] == [x.facts for x in d2t_jax.read(source)]


def test_a_chosen_guard_stays_with_a_run_and_its_export(trained_run, tmp_path):
    run = shutil.copytree(trained_run, tmp_path / "run")
    stored = json.loads((run / "config.json").read_text())
    stored["config"]["decode"]["guard"] = "strict"
    (run / "config.json").write_text(json.dumps(stored))
    tiny.call("export", f"--model={run}", f"--output={tmp_path / 'hf'}")
    opened = [SavedModel.open(str(x)) for x in (trained_run, run, tmp_path / "hf")]
    assert [model.guard for model in opened] == ["verified", "strict", "strict"]
    assert opened[2].profile.predicates == opened[0].profile.predicates


def test_a_change_of_guard_replaces_the_models_texts_and_keeps_an_edit(trained_run, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text("name,likes,shoe\nAda,tea,40\nBo,jazz,41\nCy,red,\n")
    model = d2t_jax.load(trained_run)
    model.update(source, output, guard="rerank")
    earlier = model.generate(source, guard="rerank")
    for text, edit in (earlier[0], "Ada is mine."), (earlier[2], "Cy is mine."):
        output.write_text(output.read_text("utf-8").replace(text, edit), "utf-8")
    model.update(source, output)
    with output.open(encoding="utf-8-sig", newline="") as file:
        rows = [(x["text"], bool(x["review"])) for x in csv.DictReader(file)]
    replaced = model.generate(source)[1]
    assert replaced != earlier[1]
    assert rows == [("Ada is mine.", True), (replaced, False), ("Cy is mine.", False)]


def test_a_plugins_check_judges_the_model_and_marks_the_built_in_wording(monkeypatch):
    def no_red(_, texts):
        return [Verdict((Fault("style", "red"),) * ("red" in text)) for text in texts]

    monkeypatch.setattr(modes, "CHECKS", {"no_red": no_red})
    output = written([TRUE], mode="strict")
    assert (output.method, output.review) == ("template", 'style: "red"')


def test_prepare_fetches_the_entailment_model_or_warns(tiny_flags, monkeypatch):
    locate = hub.locate

    def offline(name, *rest, **keywords):
        require(name != entailment.MODEL, "No network.")
        return locate(name, *rest, **keywords)

    monkeypatch.setattr(hub, "locate", offline)
    assert entailment.MODEL in tiny.call("prepare", *tiny_flags)[1]
    _, log = tiny.call("prepare", *tiny_flags, "--config.decode.guard=strict")
    assert entailment.MODEL not in log
