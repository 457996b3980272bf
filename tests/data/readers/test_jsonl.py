import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.readers import FileOptions, read_records, record_to_json
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError

TRIPLES = {"triples": [["Ada", "born", "London"]]}

filled = st.text().filter(str.strip)
optional = st.text().map(str.strip)
records = st.builds(
    Record,
    facts=st.lists(st.builds(Fact, filled, filled, filled), min_size=1, max_size=3).map(tuple),
    references=st.lists(filled, max_size=3).map(tuple),
    id=optional,
    category=optional,
    subset=optional,
)


@given(st.lists(records, min_size=1, max_size=3), st.booleans())
def test_records_read_back_as_written(tmp_path_factory, written, ensure_ascii):
    path = tmp_path_factory.getbasetemp() / "round_trip.jsonl"
    lines = [json.dumps(record_to_json(record), ensure_ascii=ensure_ascii) for record in written]
    path.write_text("\n".join(lines), encoding="utf-8")
    assert list(read_records(path, FileOptions(verbatim=True))) == written


def test_equal_lines_stay_apart(write):
    assert len(list(read_records(write("a.jsonl", [TRIPLES, TRIPLES])))) == 2


def test_records_come_before_later_lines_are_parsed(write):
    stream = read_records(write("a.jsonl", json.dumps(TRIPLES) + "\nnot JSON\n"))
    assert next(stream).facts == (("Ada", "born", "London"),)
    with pytest.raises(UserError, match="line 2"):
        next(stream)


def test_numbers_and_booleans_stay_as_typed(write):
    line = '{"id": 7, "triples": [["A", "p", 1.50], ["A", "q", 1e3], [-0, "r", false]]}'
    [record] = read_records(write("a.jsonl", line))
    assert record == Record((("A", "p", "1.50"), ("A", "q", "1e3"), ("-0", "r", "false")), id="7")


@pytest.mark.parametrize(
    ("slots", "facts"),
    [
        ({"food": "Thai", "Name": "Mill"}, [("Mill", "food", "Thai")]),
        ({"kind": "pub", "open": True}, [("pub", "open", "true")]),
        ({"name": "Mill"}, [("Mill", "name", "Mill")]),
        ({"name": "Mill", "food": ["a", "b"]}, [("Mill", "food", "a"), ("Mill", "food", "b")]),
        ({"name": ["Mill", "Mühle"]}, [("Mill", "name", "Mühle")]),
        ({"name": "Mill", "a": None, "b": " ", "c": float("nan"), "d": 0}, [("Mill", "d", "0")]),
    ],
)
def test_slots_become_facts(write, slots, facts):
    [record] = read_records(write("a.jsonl", [{"slots": slots}]))
    assert list(record.facts) == facts


@pytest.mark.parametrize("key", ["references", "Reference", "text", "target", " refs"])
@pytest.mark.parametrize("value", ["Ada is from London.", ["Ada is from London.", ""]])
def test_texts_are_found_under_their_usual_names(write, key, value):
    [record] = read_records(write("a.jsonl", [{**TRIPLES, key: value}]))
    assert record.references == ("Ada is from London.",)


def test_generated_text_does_not_come_back_as_a_reference(write, caplog):
    record = Record((Fact("Ada", "born", "London"),))
    line = {**record_to_json(record), "text": "Ada was born.", "missing": [], "method": "model"}
    assert list(read_records(write("a.jsonl", [line]))) == [record]
    assert not caplog.messages


def test_an_unknown_key_is_reported_once(write, caplog):
    list(read_records(write("a.jsonl", [{**TRIPLES, "uid": "1"}] * 3)))
    [message] = caplog.messages
    assert "'uid'" in message


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"triples": [["a", "b", "c"]]', "not valid JSON"),
        ('["a", "b", "c"]', "is not a record"),
        ('{"triples": [], "slots": {}}', "has no facts"),
        ('{"triples": ["abc", "def", "ghi"]}', "is not a triple"),
        ('{"triples": [["a", "b"]]}', "is not a triple"),
        ('{"triples": [["a", "b", null]]}', "has an empty part"),
        ('{"triples": [["a", "b", ["c"]]]}', "must be a string"),
        ('{"slots": ["a"]}', '"slots" must be'),
        ('{"slots": {"name": "a", "b": {"c": 1}}}', "the slot 'b' must be"),
        ('{"slots": {"name": "", "b": 1}}', "'name' is empty"),
        ('{"slots": {"name": "a", "": 1}}', "has no slot name"),
        ('{"slots": {"a": 1, "b": 2, "b": 3, "c": 4}}', "'b' appears twice"),
        ('{"slots": {"a": 1}, "refrences": ["b"]}', "misspelling of 'references'"),
        ('{"slots": {"a": 1}, "ref": "b", "target": "c"}', "'ref' and 'target' both"),
        (r'{"slots": {"a": "\ud83d"}}', "lone surrogate"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(write, line, cause):
    with pytest.raises(UserError, match=rf"a\.jsonl, line 3: .*{cause}"):
        list(read_records(write("a.jsonl", f"{json.dumps(TRIPLES)}\n\n{line}\n")))


def test_references_alone_are_a_record_only_for_scoring(write):
    path = write("a.json", '{"language": "en", "values": [{"target": ["A.", "B."]}]}')
    [record] = read_records(path, FileOptions().for_scoring())
    assert (record.facts, record.references) == ((), ("A.", "B."))
    with pytest.raises(UserError, match="no facts"):
        list(read_records(path))


@pytest.mark.parametrize("gap", ["N/A", "null", " NaN"])
def test_a_null_states_nothing_in_triples_and_slots_but_stays_in_a_corpus(write, gap):
    triples = [["Lamp", "tone", gap], ["Lamp", "size", "3"]]
    slots = {"name": "Lamp", "tone": gap, "size": 3}
    path = write("a.jsonl", [{"triples": triples}, {"slots": slots}, {"tripleset": triples}])
    assert [len(record.facts) for record in read_records(path)] == [1, 1, 2]
    for options in (FileOptions(verbatim=True), FileOptions(keeps_placeholders=True)):
        assert [len(record.facts) for record in read_records(path, options)] == [2, 2, 2]
    with pytest.raises(UserError, match=r"states nothing.*--verbatim"):
        list(read_records(write("b.jsonl", [{"triples": triples[:1]}])))


def test_a_placeholder_states_nothing_under_a_key_that_comes_late(write):
    rows = [{"item": "Mug", "tone": "red"}, {"item": "Jug", "tone": "tan", "weight": "-"}]
    assert [len(record.facts) for record in read_records(write("a.jsonl", rows))] == [1, 1]


def test_flat_objects_may_stand_among_other_records(write):
    rows = [
        TRIPLES,
        TRIPLES,
        {"source": "a", "target": "b c."},
        {"item": "Mug", "n": 3, "text": "A."},
    ]
    assert list(read_records(write("a.jsonl", rows)))[-1] == Record(
        (Fact("Mug", "n", "3"),), ("A.",)
    )
