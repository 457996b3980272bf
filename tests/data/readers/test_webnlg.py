import pytest

from d2t_jax.data.readers import FileOptions, read_records
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError

FACTS = "<modifiedtripleset><mtriple>Ada_K | born | London</mtriple></modifiedtripleset>"


def entry(body=FACTS, eid="Id1", category="Artist"):
    return f'<entry category="{category}" eid="{eid}">{body}</entry>'


def benchmark(*entries):
    return "\n".join(["<benchmark><entries>", *entries, "</entries></benchmark>"])


def test_reads_modified_triples_and_both_kinds_of_text(write):
    body = f"""<originaltripleset><otriple>Ada | old | form</otriple></originaltripleset>{FACTS}
        <lex>Ada &amp; London,
             wrapped.</lex>
        <lex><references><reference>Ada</reference></references><text>Enriched.</text></lex>
        <lex><text/><template>AGENT-1</template></lex>"""
    assert list(read_records(write("a.xml", benchmark(entry(body))))) == [
        Record(
            (Fact("Ada_K", "born", "London"),),
            ("Ada & London, wrapped.", "Enriched."),
            id="Id1",
            category="Artist",
        )
    ]


@pytest.mark.parametrize(("triple", "value"), [("A|p|B", "B"), ("A | p | B|C", "B|C")])
def test_bars_need_no_spaces_unless_a_value_holds_one(write, triple, value):
    body = f"<modifiedtripleset><mtriple>{triple}</mtriple></modifiedtripleset>"
    [record] = read_records(write("a.xml", benchmark(entry(body))))
    assert record.facts == (("A", "p", value),)


def test_a_long_file_keeps_every_entry_in_order(write):
    ids = [f"Id{number}" for number in range(1500)]
    path = write("a.xml", benchmark(*(entry(eid=eid) for eid in ids)))
    assert [record.id for record in read_records(path)] == ids


def test_a_2020_test_file_takes_subsets_from_its_own_types_file(write):
    text = benchmark(entry(eid="Id1"), entry(eid="Id2"))
    path = write("generation-test-data-with-refs-en.xml", text)
    write("parsing-test-instance-types.json", '{"Id1": "type1", "Id2": "type1"}')
    assert [record.subset for record in read_records(path)] == ["", ""]
    write("generation-test-instance-types.json", '{"Id2": "type2", "Id1": "type3"}')
    assert [r.subset for r in read_records(path)] == ["unseen_categories", "unseen_entities"]
    write("generation-test-instance-types.json", '{"Id1": "type9"}')
    with pytest.raises(UserError, match=r"instance-types\.json must map"):
        list(read_records(path))


def test_the_2017_test_file_takes_subsets_from_categories(write):
    path = write("testdata_with_lex.xml", benchmark(entry(category="Food"), entry()))
    assert [record.subset for record in read_records(path)] == ["seen", "unseen"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<lex>A text alone.</lex>", "has no facts"),
        ("<modifiedtripleset><mtriple>A | B</mtriple></modifiedtripleset>", "is not a triple"),
        (f"{FACTS}<text>Astray.</text>", "<text> is not part"),
        (f"{FACTS}<lex>Ada & London</lex>", "not well-formed"),
    ],
)
def test_a_bad_entry_is_named_by_its_line(write, body, cause):
    with pytest.raises(UserError, match=rf"a\.xml, line 3: .*{cause}"):
        list(read_records(write("a.xml", benchmark(entry(), entry(body)))))


def test_a_file_that_was_cut_short_is_refused(write):
    with pytest.raises(UserError, match="not well-formed"):
        list(read_records(write("a.xml", benchmark(entry()).removesuffix("</benchmark>"))))


@pytest.mark.parametrize("doctype", ['[<!ENTITY city "London">]', 'SYSTEM "absent.dtd"'])
def test_entities_are_neither_expanded_nor_dropped(write, doctype):
    text = f"<!DOCTYPE benchmark {doctype}>" + benchmark(entry(f"{FACTS}<lex>In &city;.</lex>"))
    with pytest.raises(UserError, match="entity 'city'"):
        list(read_records(write("a.xml", text)))


@pytest.mark.parametrize(
    ("tags", "language", "kept"),
    [
        (["ru", "en", ""], None, ["en", ""]),
        (["ru", "en-GB"], "RU", ["ru"]),
        (["", "de"], "de", ["de"]),
        (["de", ""], None, [""]),
        (["", ""], "de", ["", ""]),
        (["ru", "ru"], None, ["ru", "ru"]),
        (["ga", "cy"], None, ["ga"]),
    ],
)
def test_references_are_of_one_language(write, caplog, tags, language, kept):
    body = FACTS + "".join(f'<lex lang="{tag}">In {tag}.</lex>' for tag in tags)
    path = write("a.xml", benchmark(entry(body), entry(body)))
    for record in read_records(path, FileOptions(language=language)):
        assert list(record.references) == [f"In {tag}." for tag in kept]
    assert caplog.text.count("--language") == len(tags) - len(kept)


def test_an_entry_with_only_unlabelled_english_has_no_text_in_another_language(write):
    bodies = [FACTS + '<lex lang="">Yes.</lex>', FACTS + '<lex lang="de">Ja.</lex>']
    path = write("a.xml", benchmark(*map(entry, bodies)))
    records = read_records(path, FileOptions(language="de"))
    assert [record.references for record in records] == [(), ("Ja.",)]


@pytest.mark.parametrize("item", ["item", "entry"])
def test_a_feed_is_told_that_only_webnlg_is_read(write, item):
    path = write("a.xml", f"<feed><{item}><title>Mug</title></{item}></feed>")
    with pytest.raises(UserError, match="Only WebNLG's XML is read"):
        list(read_records(path, FileOptions(skip_invalid=True)))
