import csv
import io
import json
import logging
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2t_jax
from d2t_jax.data.readers import FileOptions, InputFile, read_records
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.settings import SettingsWithPlaceholders
from d2t_jax.errors import UserError

LAMP = (Fact("Lamp", "code", "007"), Fact("Lamp", "net price", "1,50"))
MUG = (Fact("Mug", "code", "X1"),)
EXPECTED = [Record(LAMP, ("A lamp; nice.", "Two\nlines.")), Record(MUG)]
ROWS = [
    ["item", "code", "net price", "text"],
    ["Lamp", "007", "1,50", "A lamp; nice."],
    ["Mug", "X1", "", ""],
    ["Lamp", "007", "1,50", "Two\nlines."],
]


def as_csv(rows, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue()


def read(path, **options):
    return list(read_records(path, FileOptions(**options)))


@given(
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    title=st.sampled_from(
        [[], [["Stock"]], [["Stock, 2024", "", "", ""], []], [["By:", "me"], ["On:", "1 May"]]]
    ),
    case=st.sampled_from([str.lower, str.upper, str.title, " {} ".format]),
    gap=st.sampled_from([[], [[]], [["", "", "", ""]], [ROWS[0]]]),
    padding=st.integers(0, 2),
)
def test_a_table_as_people_save_it_gives_the_clean_one(
    tmp_path_factory, delimiter, quoting, encoding, title, case, gap, padding
):
    rows = [*title, ROWS[0], ROWS[1], *gap, *ROWS[2:]]
    rows = [[*(map(case, row) if row == ROWS[0] else row), *[""] * padding] for row in rows]
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    path.write_bytes(as_csv(rows, delimiter=delimiter, quoting=quoting).encode(encoding))
    assert read(path) == EXPECTED


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("item;price\nLamp;1,50\nMug;2,50\n", "1,50"),
        ("Stock, 2024\nitem;price\nLamp;1,50\nMug;2,50\n", "1,50"),
        ("item,price\nLamp,low;fair\nMug,high;dear\n", "low;fair"),
        ("Mugs, cups and pots\nitem,price\nLamp,3\nMug,4\n", "3"),
        ("item,price\n\nLamp,3\nMug,NA\nJug,5\n", "3"),
        ("```csv\nitem,price\n\ufeffitem,price\nLamp,3\n```\n", "3"),
        ("sep=;\nitem;price\nLamp;3\n", "3"),
        (",item,price\n0,Lamp,3\n1,Mug,4\n", "3"),
        ("item,price\nLamp,'=3\n", "=3"),
        ("item,price\nLamp,'-3\n", "-3"),
        ("item,price\nLamp,'+44 20\n", "+44 20"),
        ("item,price\nLamp,'90s\n", "'90s"),
        ('item,price\nLamp,"low\\, fair"\n', "low, fair"),
    ],
)
def test_a_separator_in_a_value_is_not_taken_for_the_tables(write, text, value):
    assert read(write("a.csv", text))[0].facts == (("Lamp", "price", value),)


@pytest.mark.parametrize("header", ["item,code", "item,code,text"])
def test_without_texts_each_row_is_a_record(write, header):
    assert len(read(write("a.csv", f"{header}\nMug,1\nMug,1\n"))) == 2


def test_columns_are_chosen_by_name_in_any_spelling(write):
    path = write("a.csv", "SKU,Item,Size (cm),Colour,Blurb\n1,Mug,9,red,A red mug.\n")
    options = {"subject_column": "item", "text_column": "BLURB", "columns": ("colour", "size_(cm)")}
    facts = (Fact("Mug", "colour", "red"), Fact("Mug", "size (cm)", "9"))
    assert read(path, **options) == [Record(facts, ("A red mug.",))]


def test_a_runs_columns_may_be_absent_but_not_its_subject(write):
    trained = FileOptions(text_column="blurb", columns=("code", "size"))
    trained = trained.inheriting("text_column", "columns")
    path = write("a.csv", "item,code,shelf\nMug,X1,4\n")
    assert list(read_records(path, trained)) == [Record(MUG)]
    with pytest.raises(UserError, match="no column 'name'"):
        read_records(path, FileOptions("name").inheriting("subject_column"))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("item,code,Code\nMug,1,2", {}, "line 1: two columns are named 'Code'"),
        ("item,text,ref\nMug,a,b", {}, "line 1: .*--text_column"),
        ("Mug,12,red\nLamp,3,blue", {}, "line 1: .*'12' looks like a value"),
        ("item\nMug\nLamp", {}, "line 1: no row names two columns"),
        ("item,code\nMug,1", {"columns": ("cod",)}, "no column 'cod'.*item, code"),
        ("item,code\nMug,1", {"text_column": "blurb"}, "no column 'blurb'"),
        ("item,code\nMug,1\n,2", {}, "line 3: .*its subject"),
        ("item,,code\nMug,red,1", {}, "line 2: 'red' stands in column 2"),
        ("item,price\nMug,1,50", {}, "line 2: the row has more cells"),
        ("item,text\nMug,Big, red, cheap", {}, "line 2: the row has more cells"),
        (f"item,note\nMug,{'x' * 10_001}", {}, "line 2: .*limit is 10,000"),
        ("subject,predicate,object\na,b,c", {}, "needs a column id"),
        ("mr,ref\nname[a],b", {"columns": ("name",)}, "columns does not apply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_ambiguous_is_refused_with_its_cause(write, text, options, cause):
    with pytest.raises(UserError, match=cause):
        read(write("a.csv", text), **options)


def test_too_many_facts_are_refused(write):
    names = [f"c{number}" for number in range(1002)]
    with pytest.raises(UserError, match=r"line 2: .*more than 1,000 facts"):
        read(write("a.csv", as_csv([names, ["x"] * len(names)])))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_once_it_is_named(write, encoding):
    path = write("a.csv", "item,price\nCafé,3 €\n".encode(encoding))
    with pytest.raises(UserError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding)[0].facts == (("Café", "price", "3 €"),)


def test_a_skipped_row_keeps_its_place_and_an_open_quote_is_never_skipped(write):
    path = write("a.csv", 'item,code\nA,1\nB,1,2\n"C"x,3\nD,4\n')
    entries = list(InputFile(path, FileOptions(skip_invalid=True)).entries())
    assert [isinstance(entry, Record) for entry in entries] == [True, False, False, True]
    with pytest.raises(UserError, match=r"line 3: .*--skip_invalid"):
        read(path)
    with pytest.raises(UserError, match="line 2: the row is not valid CSV"):
        read(write("b.csv", 'item,code\nA,"1\nB,2\n'), skip_invalid=True)


def test_a_long_table_is_grouped_by_id_and_a_bad_row_spoils_its_record(write):
    text = "ID,Subject,Predicate,Object,text\n1,A,p,x,One.\n2,B,p,y,\n1,A,q,z,One.\n2,B,q,,\n"
    expected = Record((Fact("A", "p", "x"), Fact("A", "q", "z")), ("One.",), id="1")
    [record] = read(write("a.csv", text), skip_invalid=True)
    assert (record, record.rows) == (expected, (2, 4))


def test_a_row_whose_id_is_in_doubt_is_never_skipped(write):
    text = "subject,predicate,object,id\nA,b,c,1\nA,d,Paris, France,1\n"
    with pytest.raises(UserError, match="line 3"):
        read(write("a.csv", text), skip_invalid=True)


def test_flat_objects_are_rows(write):
    lines = [
        {"item": "Lamp", "code": "007", "Net Price": "1,50", "text": ["a", "b"]},
        {"code": "X1", "item": "Mug", "net price": None},
    ]
    assert read(write("a.jsonl", lines)) == [Record(LAMP, ("a", "b")), Record(MUG)]
    nested = write("b.jsonl", [{"item": "Mug", "code": "X1", "links": {"self": "x"}}])
    assert read(nested, columns=("code",)) == [Record(MUG)]
    assert read(nested)[0].facts == (*MUG, ("Mug", "links.self", "x"))
    links = write("c.jsonl", [{"item": "Mug", "links": [{"self": "x"}]}])
    assert read(links)[0].facts[0] == ("Mug", "links.self", "x")


@pytest.mark.parametrize(
    "text",
    [
        "item;code\nMug;X1\n",
        '{"item": "Mug", "code": "X1"}',
        '[{"item": "Mug", "code": "X1"}]',
        '# Mugs\n<x:Mug> <x:code> "X1" .',
        "<entry><modifiedtripleset><mtriple>Mug|code|X1</mtriple></modifiedtripleset></entry>",
    ],
)
def test_standard_input_takes_every_format(text, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))
    assert [record.facts for record in read_records("-")] == [MUG]


@pytest.fixture
def said(write, caplog):
    """Reads lines parted by slashes. Returns "subject: name=value" and the warnings."""
    logger = logging.getLogger("d2t_jax")
    logger.addHandler(caplog.handler)

    def said(text, **options):
        caplog.clear()
        records = read(write("a.csv", text.replace(" / ", "\n")), **options)
        facts = [
            f"{x.facts[0].subject}: " + ", ".join(f"{y.predicate}={y.object}" for y in x.facts)
            for x in records
        ]
        warnings = {x.getMessage() for x in caplog.records if x.levelno == logging.WARNING}
        return "; ".join(facts), " ".join(sorted(warnings))

    yield said
    logger.removeHandler(caplog.handler)


@pytest.mark.parametrize(
    "title",
    [
        "Stock",
        "Stock,, / ,Spring,",
        "Report,Spring list, / Author,Sales team, / ,,",
        "Author,Sales team",
        "Printed,2024-05-01 /  / Mugs",
        "Stock,,Draft",
        "Mugs, cups, and pots",
        "# Exported on 1 May, by Orsa, for the shop, in euros / #version 2",
        "# Mugs, cups, pots",
    ],
)
def test_a_title_is_skipped_with_a_warning(said, title):
    facts, warnings = said(f"{title} / product,colour,weight / Mug,red,300")
    assert facts == "Mug: colour=red, weight=300"
    assert f"line {title.count(' / ') + 2}: this is read as the header" in warnings


WORDS = st.sampled_from(["red", "on request", "made to order", "n.a", "Note:", "50", "1,5", "2020"])


@given(
    names=st.lists(
        st.sampled_from(["kind", "price in euros", "size of the box", "colour:", "2024", "g"]),
        min_size=1,
        unique=True,
    ),
    first=st.sampled_from(["product", "what we sell", "#", "Name:"]),
    data=st.data(),
)
def test_a_first_row_that_names_every_column_is_never_lost(tmp_path_factory, names, first, data):
    cells = st.lists(WORDS, min_size=len(names), max_size=len(names))
    rows = data.draw(st.lists(cells, min_size=1, max_size=4))
    path = tmp_path_factory.getbasetemp() / "plain.csv"
    path.write_text(as_csv([[first, *names], *([f"Mug {n}", *x] for n, x in enumerate(rows))]))
    expected = [[(f"Mug {n}", *y) for y in zip(names, x, strict=True)] for n, x in enumerate(rows)]
    assert [list(record.facts) for record in read(path)] == expected


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("item,size,,mass / ,wide,high, / Mug,8,10,3", "size wide=8, size high=10, mass=3"),
        ("item,size, / ,wide,high / Mug,8,10", "size wide=8, size high=10"),
        ("item,size,size / item,wide,high / Mug,8,10", "size wide=8, size high=10"),
        (",in,,out, / item,a,b,a,b / Mug,w,x,y,z", "in a=w, in b=x, out a=y, out b=z"),
        ("item,sold, / ,2023,2024 / Mug,8,10", "sold 2023=8, sold 2024=10"),
        ("item,mass,size / ,g,cm / Mug,300,9", "mass=300 g, size=9 cm"),
        ("item,mass,tone / unit,[g],- / Mug,300,red", "mass=300 g, tone=red"),
        ("thing,mass,size / name,g,cm / Mug,300,9", "mass=300 g, size=9 cm"),
        ("item,box,,mass / name,wide,high, / Mug,8,10,3", "box wide=8, box high=10, mass=3"),
        ("item,price,tax / ,$,% / Mug,3,19", "price=$3, tax=19%"),
        ("item,size,,mass / ,s,m,kg / Mug,8,10,3", "size s=8, size m=10, mass=3 kg"),
        ("Stock /  / item,net / ,weight / Mug,300", "net weight=300"),
    ],
)
def test_a_second_row_of_names_or_units_joins_the_header(said, text, facts):
    found, warnings = said(text)
    assert found == f"Mug: {facts}"
    assert "this is joined to the header" in warnings


@pytest.mark.parametrize(
    ("text", "rows", "cause", "facts"),
    [
        ("By,Orsa /  / item,price / Mug,3", (3,), None, "Mug: price=3"),
        (
            "By,Orsa /  / thing,price / Mug,3",
            (3,),
            "--header_row=1 or --header_row=3",
            "Mug: price=3",
        ),
        ("thing,price /  / A,ask / B,3", (1,), "--header_row=1 or", "A: price=ask; B: price=3"),
        ("thing,n /  / A,unknown / B,3", (1,), None, "A: n=unknown; B: n=3"),
        ("# thing,tone / Mug,red", (1,), "--header_row=1 or --header_row=2", "Mug: tone=red"),
        ("By,Orsa / thing,a,b / Mug,x,y", (2,), "line 2: .*--header_row", "Mug: a=x, b=y"),
        ("item,1,2 / Mug,x,y", (1,), "'1' looks like a value.*--header_row", "Mug: 1=x, 2=y"),
        ("item,box, / name,a,b / Mug,x,y", (1, 2), "--header_row", "Mug: box a=x, box b=y"),
    ],
)
def test_a_header_in_doubt_is_asked_for_and_the_flag_settles_it(said, text, rows, cause, facts):
    if cause:
        with pytest.raises(UserError, match=cause):
            said(text)
    assert said(text, header_row=rows) == (facts, "")


@pytest.mark.parametrize(
    "text",
    [
        "town,people,region /  / Alsby,unknown,North / Borum,7000,South",
        "Town,People,Region / ,, / Alsby,a few,North / Borum,7000,South",
        "town,people,region /  / alsby,many,north / borum,7000,north",
        "# from the list, as of May, not final / town,kind,region / Alsby,a,b / Borum,c,d",
        "# list, May, draft / town,kind,region / Alsby,a,b / Borum,c,d",
        "# from the old stock list, May / town, kind / Alsby, a / Borum, c",
    ],
)
def test_neither_a_record_nor_a_sentence_rivals_the_header(said, text):
    assert re.findall(r"(\w+): ", said(text)[0].title()) == ["Alsby", "Borum"]


def test_a_header_row_that_is_none_is_refused(said, write):
    for row in (1, 2, 9):
        with pytest.raises(UserError, match=f"line {row}: .*--header_row"):
            said("Stock / ,, / item,a,b / Mug,1,2", header_row=(row,))
    with pytest.raises(UserError, match="header_row does not apply"):
        read(write("a.jsonl", [{"item": "Mug", "a": 1}]), header_row=(1,))
    for wrong in ("0", "x", "2,1", "1,1", "1,2,3"):
        with pytest.raises(UserError, match="header_row must be"):
            d2t_jax.read("-", header_row=wrong)
    path = write("b.csv", "x\n" * 150 + "item;a\nMug;0\nJug;1\n")
    records = d2t_jax.read(path, header_row=151, missing="0,(blank)")
    assert [x.facts for x in records] == [(("Mug", "item", "Mug"),), (("Jug", "a", "1"),)]


@pytest.mark.parametrize(
    ("text", "options", "facts"),
    [
        (",tone / 1001,red / 1002,blue", {}, "1001: tone=red; 1002: tone=blue"),
        (",tone,n / Mug,red,3", {}, "Mug: tone=red, n=3"),
        (",,tone,n / ,Mug,red,3", {}, "Mug: tone=red, n=3"),
        (",thing,n / 0,Mug,3 / 7,Jug,4", {}, "Mug: n=3; Jug: n=4"),
        ("Unnamed: 0,thing,n / 1,Mug,3 / 2,Jug,4", {}, "Mug: n=3; Jug: n=4"),
        (",name,n / 17,Mug,3", {}, "Mug: n=3"),
        (",thing,n / 17,Mug,3", {"subject_column": "thing"}, "Mug: n=3"),
        (",tone,n / 1,red,3", {"subject_column": "id"}, "1: tone=red, n=3"),
    ],
)
def test_a_first_column_without_a_name_holds_ids_or_row_numbers(said, text, options, facts):
    found, warnings = said(text, **options)
    assert found == facts
    assert "the first column has no name" in warnings


@pytest.mark.parametrize(
    "row", ["Kitchen,,", "Prices exclude VAT", "TOTAL (1 item),,300", "Subtotal:,-,$3", "# Jug,a,9"]
)
def test_a_row_that_is_no_record_is_skipped_with_a_warning(said, row):
    facts, warnings = said(f"item,tone,n / Mug,red,3 / {row} / Total,blue,4 / Total Recall,,5")
    assert facts == "Mug: tone=red, n=3; Total: tone=blue, n=4; Total Recall: n=5"
    assert re.search("line 3: [^:]*(:')?[^:]* skipped as", warnings)
    assert "line 4: 'Total' is read as a record" in warnings


@pytest.mark.parametrize(
    ("rows", "subjects"),
    [
        ("Shell,300 / Total,400 / BP,250", "Shell Total BP"),
        ("Sum,1996 / Blur,1988", "Sum Blur"),
        ("A,1.5 / B,2 / Total,3.5 / C,4 / D,5 / Total,9 / E,1", "A B C D E"),
        ("Total,9 / C,4 / D,5", "C D"),
        ("C,4 / D,5 / Total,10", "C D"),
        ("Mug, / Lamp,3 / Desk,", "Mug Lamp Desk"),
        ("Lamp,3 / , / Prices exclude VAT,", "Lamp"),
    ],
)
def test_a_record_is_told_from_totals_and_notes_and_verbatim_keeps_all(said, rows, subjects):
    facts, warnings = said(f"thing,n / {rows}")
    assert re.findall(r"(\w+): ", facts) == subjects.split()
    assert "is read as a record" in warnings or "--verbatim" in warnings
    every = [row.split(",")[0] for row in rows.split(" / ") if row != ","]
    assert re.findall(r"(\w[\w ]*): ", said(f"thing,n / {rows}", verbatim=True)[0]) == every


@pytest.mark.parametrize("kind", [".jsonl", ".json", "dicts"])
def test_later_objects_tell_what_a_column_holds(write, kind):
    rows = [
        {"item": "A", "n": "NA", "sign": "-"},
        {"item": "B", "n": 3, "sign": "+", "target": "B has 3."},
    ]
    content = rows if kind == ".jsonl" else json.dumps(rows)
    assert d2t_jax.read(rows if kind == "dicts" else write(f"a{kind}", content)) == [
        Record((Fact("A", "sign", "-"),)),
        Record((Fact("B", "n", "3"), Fact("B", "sign", "+")), ("B has 3.",)),
    ]


@pytest.mark.parametrize("gap", ["NA", "N/A", "-", "#N/A", "nan"])
def test_a_placeholder_states_nothing_among_numbers(said, gap):
    table = f"item,tone,n / A,red,{gap} / B,red,3 kg"
    assert said(table) == ("A: tone=red; B: tone=red, n=3 kg", "")
    frame = pd.DataFrame({"item": ["A", "B"], "tone": "red", "n": [gap, 3]})
    assert d2t_jax.read(frame)[0].facts == (("A", "tone", "red"),)


@pytest.mark.parametrize(
    ("cells", "is_stated"),
    [
        (("NA", "DE"), True),
        (("-", "DE"), False),
        (("-", "+"), True),
        (("NA", "MALE"), False),
        (("-", ""), False),
        (("#REF!", "DE"), False),
    ],
)
def test_a_placeholder_elsewhere_gets_a_warning_whose_cure_works(said, cells, is_stated):
    table = "item,n,land / A,1,{} / B,2,{}".format(*cells)
    facts, warnings = said(table)
    assert facts.startswith(f"A: n=1, land={cells[0]};" if is_stated else "A: n=1;")
    assert "--missing=" in warnings
    facts, warnings = said(table, missing=cells[:1])
    assert facts.startswith("A: n=1;")
    assert not warnings


@pytest.mark.parametrize("gap", ["N/A", "n/a", "null", "NULL", "Null", "NaN", "nan", "<NA>"])
def test_a_null_states_nothing_in_any_column(said, gap):
    wide = f"item,tone,kind,text / A,{gap},mug,{gap} / B,red,jug,"
    assert said(wide) == ("A: kind=mug; B: tone=red, kind=jug", "")
    assert said(wide, verbatim=True)[0].startswith(f"A: tone={gap}")
    assert said(f"id,subject,predicate,object / 1,A,tone,{gap} / 1,A,kind,mug")[0] == "A: kind=mug"
    row = {"name": "A", "tone": gap, "kind": "mug"}
    for data in (row, {"slots": row}, pd.DataFrame([row])):
        assert d2t_jax.read(data) == [Record((Fact("A", "kind", "mug"),))]


def test_na_is_a_value_under_the_name_of_a_code(said):
    assert (
        said("item,region,lid / A,NA,NA / B,EMEA,No")[0] == "A: region=NA; B: region=EMEA, lid=No"
    )


def test_a_stored_run_can_have_its_table_as_it_was_read(write):
    path = write("a.csv", "item,tone,n,gap\nA,N/A,N/A,-\nB,red,'-3,\nC,NA,4,\nD,red,5,\n")
    records = read_records(path, SettingsWithPlaceholders().file_options)
    values = [[fact.object for fact in record.facts] for record in records]
    assert values == [["N/A"], ["red", "'-3"], ["NA", "4"], ["red", "5"]]


def test_a_first_object_without_a_subject_does_not_make_another_key_the_subject():
    rows = [{"tone": "red", "n": 2}, *({"item": x, "tone": "red", "n": 3} for x in "AB")]
    with pytest.raises(UserError, match=r"Item 0 .* under 'item'"):
        d2t_jax.read(rows)


def test_nan_and_null_are_also_names(said):
    assert said("name,town / Null,Nan") == ("Null: town=Nan", "")


def test_missing_also_holds_where_a_row_is_a_fact(said):
    table = "id,subject,predicate,object / 1,A,p,x / 1,A,q,#N/A"
    with pytest.raises(UserError, match=r"#N/A.*--missing"):
        said(table)
    assert said(table, missing=("#N/A",)) == ("A: p=x", "")


def test_blank_subjects_get_a_cure_that_keeps_every_row(said):
    table = "Handle,Title,Size / mug,Clay Mug,S / mug,,L"
    with pytest.raises(UserError, match=r"'Title'.*1 of the first 2.*--subject_column=Handle"):
        said(table, subject_column="Title")
    assert said(table, subject_column="Handle")[0] == "mug: title=Clay Mug, size=S; mug: size=L"
    with pytest.raises(UserError, match=r"Row 1 .*another --subject_column"):
        d2t_jax.read(pd.DataFrame({"item": ["Mug", None], "n": [3, None]}))


@pytest.mark.parametrize(
    ("name", "value", "options", "is_text"),
    [
        ("target", "The Mug is red.", FileOptions(), True),
        ("target", "1200", FileOptions(), False),
        ("target", "the mug is red", FileOptions(), True),
        ("target", "Sell ten more by May", FileOptions(), False),
        ("target", "The Mug is red.", FileOptions(columns=("target",)), False),
        ("reference", "A-100", FileOptions(columns=("reference",)), False),
        ("reference", "A-100", FileOptions(text_column="blurb").inheriting("text_column"), False),
        ("ref", "It is red.", FileOptions(text_column="blurb").inheriting("text_column"), True),
        (
            "blurb",
            "It is red.",
            FileOptions(None, "blurb", ("blurb",)).inheriting("text_column"),
            False,
        ),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_column_is_the_text_or_a_fact(write, name, value, options, is_text, suffix):
    row = {"item": "Mug", "tone": "red", name: value}
    path = write(f"a{suffix}", [row] if suffix == ".jsonl" else as_csv([row, row.values()]))
    [record] = read_records(path, options)
    assert record.references == (value,) * is_text
    assert (value in [fact.object for fact in record.facts]) != is_text


@pytest.mark.parametrize("name", ["MR", "meaning_representation", "da"])
def test_a_lone_column_of_slots_is_no_title(said, name):
    assert said(f"{name} / inform(name[Mug], tone[red])")[0].startswith("Mug: ")


def test_a_quote_in_tsv_needs_no_quoting(write):
    path = write("a.tsv", 'item\tnote\tsize\nMug\t"Big" one\t"27"""\nJug\t3" high\t"a\tb"\n')
    values = [[fact.object for fact in record.facts] for record in read(path)]
    assert values == [['"Big" one', '27"'], ['3" high', "a\tb"]]


def test_a_file_marked_as_utf_8_is_not_read_as_another_encoding(write):
    with pytest.raises(UserError, match="marked as UTF-8"):
        read(write("a.csv", "item,tone\nCafé,grün\n".encode("utf-8-sig")), encoding="cp1252")
