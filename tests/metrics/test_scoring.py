import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.metrics.metric import Measurement, Metric
from d2t_jax.metrics.scoring import METRICS, PROTOCOLS, choose_protocol, score

FACT = Fact("Ada", "birthPlace", "London")

words = st.sampled_from(["Ada", "ada", "was", "born", "in", "Łódź", "1,815", "far-off", "."])
texts = st.lists(words, min_size=1, max_size=12).map(" ".join)
records = st.builds(
    Record,
    facts=st.lists(st.just(FACT), min_size=1, max_size=3).map(tuple),
    references=st.lists(texts, min_size=1, max_size=5).map(tuple),
    category=st.sampled_from(["City", "Person"]),
    subset=st.sampled_from(["seen", "unseen"]),
)
corpora = st.lists(st.tuples(texts | st.just(""), records), min_size=1, max_size=6)


def record(*references, **labels):
    return Record((FACT,), references, **labels)


def bleu(prediction, references, protocol="webnlg2020"):
    return score([prediction], [record(*references)], protocol).overall["bleu"]


@given(corpora, st.sampled_from([("webnlg2020", False), ("e2e", True)]))
def test_scores_and_signatures_equal_sacrebleus(corpus, setting):
    protocol, lowercase = setting
    predictions, inputs = zip(*corpus, strict=True)
    streams = [[(r.references + (None,) * 5)[i] for r in inputs] for i in range(5)]
    scores = score(predictions, inputs, protocol)
    for name, scorer in [
        ("bleu", sacrebleu.BLEU(lowercase=lowercase)),
        ("chrf", sacrebleu.CHRF(lowercase=lowercase, word_order=2)),
    ]:
        assert scores.overall[name] == scorer.corpus_score(predictions, streams).score
        assert scores.signatures[name] == str(scorer.get_signature())


# Under `sampson`, the most references that any input has affect the score of all.
@given(corpora, st.sampled_from([name for name in PROTOCOLS if name != "sampson"]))
def test_a_group_scores_as_it_would_alone(corpus, protocol):
    scores = score(*zip(*corpus, strict=True), protocol)
    for field, key in [
        ("subset", lambda r: r.subset),
        ("category", lambda r: r.category),
        ("size", lambda r: str(len(r.facts))),
    ]:
        assert set(scores.breakdowns[field]) == {key(r) for _, r in corpus}
        for name, group in scores.breakdowns[field].items():
            part = [(text, r) for text, r in corpus if key(r) == name]
            alone = score(*zip(*part, strict=True), protocol, breakdowns=False)
            assert (group.inputs, group.scores) == (len(part), alone.overall)


@pytest.mark.parametrize(
    ("prediction", "perfect_under"),
    [
        ("Ada lives in far-off Łódź .", {"webnlg2020", "webnlg2017", "e2e", "sampson"}),
        ("ADA lives in far-off ŁÓDŹ.", {"webnlg2017", "e2e"}),
        ("ada lives in far - off łódź .", {"webnlg2017"}),
    ],
)
def test_what_each_protocol_forgives(prediction, perfect_under):
    references = ["Ada lives in far-off Łódź."]
    assert {p for p in PROTOCOLS if bleu(prediction, references, p) > 99.9} == perfect_under


def test_only_the_2017_protocol_stops_at_three_references():
    references = ["a", "b", "c", "one two three four"]
    assert bleu("one two three four", references, "webnlg2017") == 0
    assert bleu("one two three four", references, "webnlg2020") == pytest.approx(100)


def test_a_blank_reference_does_not_lift_the_brevity_penalty():
    prediction, reference = "a b c d", "a b c d e f g h i j"
    assert bleu(prediction, [reference, " "]) == bleu(prediction, [reference]) < 30


def test_json_and_table():
    inputs = [
        Record((FACT,) * 10, ("a b c d e",), category="City"),
        Record((FACT,) * 2, ("f g h i j",), category="City"),
    ]
    scores = score(["a b c d e", ""], inputs, metrics=["bleu"])
    assert scores.to_json() == {
        "bleu": 36.79,
        "signatures": scores.signatures,
        "protocol": "webnlg2020",
        "inputs": 2,
        "by_subset": {},
        "by_category": {"City": {"bleu": 36.79, "inputs": 2}},
        "by_size": {"2": {"bleu": 0, "inputs": 1}, "10": {"bleu": 100, "inputs": 1}},
    }
    assert scores.table().splitlines()[:6] == [
        "BLEU 36.79",
        "2 inputs, protocol webnlg2020: cased, 13a tokens, all references",
        "",
        "size  inputs    BLEU",
        "2          1    0.00",
        "10         1  100.00",
    ]
    assert score(["", ""], inputs, breakdowns=False).to_json()["by_size"] == {}


def test_a_new_metric_gets_the_facts_and_every_breakdown(monkeypatch):
    def names_subject(predictions, records, protocol):
        hits = [r.facts[0].subject in text for text, r in zip(predictions, records, strict=True)]
        return Measurement("v1", lambda at: 100 * sum(hits[i] for i in at) / len(at))

    monkeypatch.setitem(METRICS.built_in, "named", Metric("Named", names_subject))
    inputs = [record("x", subset="seen"), record("x", subset="unseen")]
    result = score(["Ada", "She"], inputs, metrics=["named"]).to_json()
    assert (result["named"], result["by_subset"]["seen"]["named"]) == (50, 100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a"] * 3, [record("a")] * 2), "3 predictions, 2 inputs"),
        ((["a"] * 2, [record("a"), record(" ", id="Id7")]), r"1 of 2 inputs.*input 2 \(id Id7\)"),
        (([], []), "no inputs"),
        ((["a"], [record("a")], "webnlg202"), "Did you mean 'webnlg2020'"),
        ((["a"], [record("a")], "e2e", ["blue"]), "Did you mean 'bleu'"),
        ((["a"], [record("a")], "e2e", []), "No metric"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        score(*arguments)


def test_tokenised_text_draws_no_warning(caplog):
    score(["a b ."] * 100, [record("a b.")] * 100, metrics=["bleu"])
    assert not caplog.records


def test_the_tables_load_without_sacrebleu():
    program = "import sys, d2t_jax.metrics.scoring; sys.exit('sacrebleu' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_e2e_rouge_l_takes_its_best_precision_and_its_best_recall_apart():
    inputs = [record("A b.", "a b c x y z, u v")]
    found = score(["a b c d"], inputs, "e2e", ["rougeL_precision", "rougeL_recall", "rougeL"])
    f_score = (1 + 1.44) * 0.75 / (1 + 1.44 * 0.75)
    assert list(found.overall.values()) == pytest.approx([75, 100, 100 * f_score])


def test_only_webnlg_2020_averages_each_texts_best_ter():
    texts, inputs = ["a x", "c d e f"], [record("a b", "a x y z v w"), record("c d e f")]
    assert score(texts, inputs, "webnlg2020", ["ter"]).overall["ter"] == (50 + 0) / 2
    assert score(texts, inputs, "e2e", ["ter"]).overall["ter"] == 100 * 1 / (4 + 4)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("reference", "tokenizer"),
    [
        ("这个杯子是红色的而且很小", "zh"),
        ("แก้วใบนี้สีแดงและเล็ก", "char"),
        ("このカップは赤くて小さい", "char"),
    ],
)
def test_a_script_without_spaces_is_split(protocol, reference, tokenizer):
    text = reference[:-1] + reference[0]
    scores = score([text], [record(reference)], protocol, ["bleu", "rougeL", "ter"])
    assert scores.overall == pytest.approx(
        {
            "bleu": sacrebleu.corpus_bleu([text], [[reference]], tokenize=tokenizer).score,
            "rougeL": 100 - 100 / len(reference),
            "ter": 100 / len(reference),
        }
    )
    assert f"{tokenizer} tokens" in scores.table()


def test_a_name_in_such_a_script_changes_no_tokenizer():
    assert "tok:13a" in score(["東京"], [record("Ada lives in 東京.")]).signatures["bleu"]


def test_memory_does_not_hold_the_ngrams_of_every_reference():
    texts = [f"Mug {n} is a red mug of stoneware that holds {n} drops." for n in range(300)]
    inputs = list(map(record, texts))
    score(texts[:1], inputs[:1])
    tracemalloc.start()
    score(texts, inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000 * len(texts)


def test_a_challenges_references_get_its_protocol(caplog):
    e2e = [record("a")] * 629 + [record(*"a" * (4_693 - 629))]
    assert choose_protocol(None, e2e) == "e2e"
    assert choose_protocol(None, e2e[:1]) == "webnlg2020"
    assert choose_protocol(None, e2e[:1], [Path("testdata_with_lex.xml")]) == "webnlg2017"
    assert choose_protocol(None, [Record((), ("a", "b"))] * 1_862) == "webnlg2017"
    assert choose_protocol(None, [Record((Fact("Fig", "eatType", "pub"),), ("a",))]) == "e2e"
    assert choose_protocol(None, [Record((Fact("Peru", "area", "large"),), ("a",))]) == "webnlg2020"
    assert choose_protocol("e2e", e2e) == "e2e"
    assert not caplog.messages
    assert choose_protocol("webnlg2020", e2e) == "webnlg2020"
    assert "follow the protocol e2e" in caplog.text


def test_a_metric_that_differs_from_the_challenges_is_named_after_its_maker():
    inputs = [Record((Fact("Fig", "eatType", "pub"),), ("Fig is a pub.",))]
    scores = score(["Fig is a pub."], inputs, "e2e", ["ter", "slot_error_rate"])
    stored, names = scores.to_json(), {"ter_sacrebleu", "slot_error_rate_d2t"}
    assert stored["signatures"].keys() == scores.per_example()[0].keys() == names
    assert stored.keys() > names
    assert stored.keys().isdisjoint(METRICS)
    assert scores.table().startswith("TER (sacrebleu) 0.00  Slot error rate (d2t) 0.00")


def test_a_short_perfect_text_has_a_perfect_score_of_its_own():
    assert score(["Fig rocks."], [record("Fig rocks.")]).per_example()[0]["bleu"] == 100
