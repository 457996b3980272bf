"""The rows of DART, GEM, ViGGO, RNNLG and rel2text."""

import json

import pytest

from d2t_jax.data.readers import FileOptions, read_records
from d2t_jax.data.readers.slots import parse_mr
from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record
from d2t_jax.data.splits import fingerprint
from d2t_jax.errors import UserError
from d2t_jax.inputs.linearization import linearize
from d2t_jax.matching import Matcher

TRIPLES = [["Mill", "OPENED", 1930]]
FACTS = (Fact("Mill", "OPENED", "1930"),)
ACT = Fact("Mill", DIALOGUE_ACT, "inform")
TITLE = ["[TABLECONTEXT]", "[TITLE]", "Mill"]


def test_a_list_may_hold_dart_entries_and_plain_records(write):
    annotations = [{"source": "tables", "text": "A"}, {"source": "tables", "text": "B"}]
    entries = [
        {"tripleset": TRIPLES, "subtree_was_extended": False, "annotations": annotations},
        {"tripleset": TRIPLES},
        {"triples": TRIPLES, "references": ["C"]},
    ]
    assert list(read_records(write("a.json", json.dumps(entries)))) == [
        Record(FACTS, ("A", "B"), category="tables"),
        Record(FACTS),
        Record(FACTS, ("C",)),
    ]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"tripleset": []}, "has no facts"),
        ({"tripleset": TRIPLES, "annotation": [{"text": "A"}]}, "misspelling"),
        ({"tripleset": TRIPLES, "annotations": [{"txt": "A"}]}, "needs the form"),
    ],
)
def test_a_bad_entry_is_named_by_its_number(write, entry, cause):
    with pytest.raises(UserError, match=rf"a\.json, entry 2: .*{cause}"):
        list(read_records(write("a.json", json.dumps([{"tripleset": TRIPLES}, entry]))))


def test_json_lines_under_the_wrong_suffix_gets_the_cure(write):
    with pytest.raises(UserError, match=r"line 2: .*name the file \.jsonl"):
        list(read_records(write("a.json", [{"triples": TRIPLES}] * 2)))


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
@pytest.mark.parametrize(
    "row",
    [
        {"gem_id": "0", "input": ["Mill | OPENED | 1930"], "target": "A", "references": []},
        {"gem_id": "0", "input": ["Mill | OPENED | 1930"], "target": "A", "references": ["A"]},
        {"gem_id": "0", "dart_id": 1, "tripleset": TRIPLES, "target_sources": [], "target": "A"},
        {"gem_id": "0", "meaning_representation": "name[Mill], OPENED[1930]", "target": "A"},
        {"meaning_representation": "name[Mill], OPENED[1930]", "human_reference": "A"},
        {"tripleset": TRIPLES, "annotations": [{"source": "tables", "text": "A"}]},
        {"tripleset": TRIPLES, "annotations": {"source": ["tables"], "text": ["A"]}},
        {"in": "<head> Mill <rel> OPENED <tail> 1930", "out": "A"},
        {"input": "<H> Mill <R> OPENED <T> 1930", "output": "A"},
        {"head": "Mill", "relation": "OPENED", "tail": 1930, "text": "A"},
        {"triples": [{"subject": "Mill", "property": "OPENED", "object": 1930}], "text": "A"},
    ],
)
def test_each_corpus_row_gives_its_facts_and_keeps_its_text_apart(write, caplog, suffix, row):
    content = json.dumps({"data": [row]} if suffix == "json" else row)
    [record] = read_records(write(f"a.{suffix}", content))
    assert (record.facts, record.references) == (FACTS, ("A",))
    assert not caplog.messages


@pytest.mark.parametrize(
    "row",
    [
        {"gem_id": "0", "gem_parent_id": "0", "source": "S", "target": "A", "references": ["B"]},
        {"input": "S", "output": ["A", "B"]},
    ],
)
def test_a_row_with_a_text_for_its_input_is_a_pair(write, row):
    [record] = read_records(write("a.jsonl", [row]))
    assert (record.facts, record.source, record.references) == ((), "S", ("A", "B"))


@pytest.mark.parametrize("sockets", [["HDMI", "USB"], "jack [3.5 mm]"])
def test_an_input_among_other_data_is_an_attribute(write, sockets):
    [record] = read_records(write("a.jsonl", [{"name": "Amp", "input": sockets, "output": "RCA"}]))
    assert {fact[:2] for fact in record.facts} == {("Amp", "input"), ("Amp", "output")}


def test_the_text_of_a_triple_may_be_named(write):
    path = write("a.jsonl", [{"head": "Mill", "relation": "OPENED", "tail": 1930, "said": "A"}])
    assert list(read_records(path, FileOptions(text_column="said"))) == [Record(FACTS, ("A",))]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"train": [{"triples": TRIPLES}], "test": [{"triples": TRIPLES}]}, "--records=train"),
        ([{"gem_id": "0", "concepts": ["dog"], "target": "A dog."}], "row of GEM"),
        ([{"in": "<head> Mill <tail> 1930", "out": "A"}], "is not a triple"),
        ([{"da": "inform(name[Mill] food)", "text": "A"}], "not part of a dialogue act"),
    ],
)
def test_what_cannot_be_read_is_refused(write, content, cause):
    with pytest.raises(UserError, match=cause):
        list(read_records(write("a.json", json.dumps(content))))


@pytest.mark.parametrize(
    ("mr", "facts"),
    [
        ("inform(name[Mill (old)], near[A, B])", "Mill (old)|@|inform/Mill (old)|near|A, B"),
        ("inform(name=Mill (old);near=A, B)", "Mill (old)|@|inform/Mill (old)|near|A, B"),
        ("inform(name=Mill,phone=555)", "Mill|@|inform/Mill|phone|555"),
        ("inform(name='Al's; B';kids='no')", "Al's; B|@|inform/Al's; B|kids|no"),
        ("request_attribute(rating[])", "request_attribute rating|@|request_attribute rating"),
        ("?request(area)", "request area|@|request area"),
        ("goodbye()", "goodbye|@|goodbye"),
        ("?compare(name=A;kg=1;name=B;kg=2)", "A|@|compare/A|kg|1/B|kg|2"),
        ("inform_count(count=4;type=pub)", "4|@|inform_count/4|count|4/4|type|pub"),
        ("inform ( name = A ) @ bye ( )", "A|@|inform/A|name|A/bye|@|bye"),
        ("price (eur)[5], name[Mill]", "Mill|price (eur)|5"),
    ],
)
def test_a_dialogue_act_is_kept_beside_its_slots(mr, facts):
    expected = facts.replace("@", DIALOGUE_ACT).split("/")
    assert list(map("|".join, parse_mr(mr))) == expected


@pytest.mark.parametrize(
    ("table", "records"),
    [
        ('da,text\n"inform(name=Mill,OPENED=1930)",A\n', [(ACT, *FACTS)]),
        ("id,text,Dialogue Act\n7,A,inform(name=Mill;OPENED=1930)\n", [(ACT, *FACTS)]),
        ('meaning_representation,human_reference\n"name[Mill], OPENED[1930]",A\n', [FACTS]),
        ("county,da,text\nKent,Ada,A\n", [(("Kent", "da", "Ada"),)]),
        (
            "head_id,Head,Relation,Tail,response\n7,Mill,OPENED,1930,A\n7,Mill,a,b,A\n",
            [FACTS, (("Mill", "a", "b"),)],
        ),
        (
            "id,head,relation,tail,text\n7,Mill,OPENED,1930,A\n7,Mill,a,b,A\n",
            [(*FACTS, ("Mill", "a", "b"))],
        ),
    ],
)
def test_a_table_may_hold_acts_or_heads_and_tails(write, table, records):
    found = [(x.facts, x.references) for x in read_records(write("a.csv", table))]
    assert found == [(facts, ("A",)) for facts in records]


def test_an_act_is_no_fact_to_state():
    other = Fact("Mill", "area", "docks")
    assert Record((ACT, other)).facts_to_state == (other,)


def test_rnnlg_has_comments_and_a_baseline_that_is_no_reference(write):
    content = '# A notice\n#\n[["inform(name=Mill;area=docks)", "The Mill is at the docks.", "x"]]'
    [record] = read_records(write("a.json", content))
    assert record.references == ("The Mill is at the docks.",)
    assert Matcher().match(record.facts, record.references[0]).is_whole
    assert "inform" in linearize(record.facts)


@pytest.mark.parametrize(
    ("triples", "facts"),
    [
        ([TITLE, ["[TABLECONTEXT]", "OPENED", "1930"]], [("Mill", "OPENED", "1930")]),
        ([["[TABLECONTEXT]", "NAME", "Ada"]], [("Ada", "NAME", "Ada")]),
        ([TITLE, ["Ada", "AGE", "9"]], [("Mill", "title", "Mill"), ("Ada", "AGE", "9")]),
        ([["Ada", "[TITLE]", "Mill"]], [("Ada", "title", "Mill")]),
    ],
)
def test_a_placeholder_is_no_value_and_the_data_keeps_its_fingerprint(write, triples, facts):
    [record] = read_records(write("a.jsonl", [{"tripleset": triples}]))
    assert list(record.facts) == facts
    assert fingerprint([record]) == fingerprint([Record(tuple(map(Fact._make, triples)))])
