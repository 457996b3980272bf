"""Hand-written patterns files, through the public interface."""

import csv
import itertools
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2t_jax
from d2t_jax.language import ENGLISH
from d2t_jax.language.notation import Notation
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.covering import Covering, bits
from d2t_jax.systems.patterns.lines import Condition, Pattern, Patterns, ValueWords
from d2t_jax.templates import Slot, Template
from tests import tiny

SHOP = """\
The {product} is a {colour} {type} made of {material}.
The {product} is a {type} made of {material}.
It weighs {weight in grams:,} grams and costs {price in euros} euros.
It is waterproof.{waterproof=yes}
Keep it out of the rain.{waterproof=no}
{colour=GRY} -> grey
"""
MUG = {"product": "Vela", "type": "mug", "material": "oak", "colour": "GRY", "shelf": "C-53"}
MUG |= {"weight in grams": "1200", "price in euros": "9.50", "waterproof": "no"}
PRODUCTS = Path(__file__).parents[2] / "examples/products.csv"


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "a.patterns").write_bytes(text if isinstance(text, bytes) else text.encode())
        return d2t_jax.load(tmp_path / "a.patterns")

    return loaded


def table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.mark.parametrize("guard", [None, "off", "rerank", "strict"])
def test_a_row_gets_the_lines_that_hold_for_it_and_no_guard_changes_them(load, guard):
    rows = [MUG, MUG | {"colour": "", "type": "urn", "waterproof": "Yes"}, MUG | {"waterproof": ""}]
    found = load(SHOP + "It has a warranty of 2 years.").generate_details(rows, guard=guard)
    sold, end = "It weighs 1,200 grams and costs 9.50 euros.", "It has a warranty of 2 years."
    assert [x.text for x in found] == [
        f"The Vela is a grey mug made of oak. {sold} Keep it out of the rain. {end}",
        f"The Vela is an urn made of oak. {sold} It is waterproof. {end}",
        f"The Vela is a grey mug made of oak. {sold} {end}",
    ]
    assert {(x.method, x.review, *x.missing, *x.invented) for x in found} == {("pattern", "")}


def test_what_no_line_covers_gets_plain_sentences_and_a_note(load):
    rows = [MUG | {"price in euros": ""}, MUG | {"material": ""}, MUG | {"waterproof": "partly"}]
    no_price, no_opener, other_answer = load(SHOP).generate_details(rows)
    assert no_price.text.endswith("rain. Vela weighs 1,200 grams.")
    assert "weight in grams=1200 in a row without price in euros" in no_price.review
    assert no_opener.text.startswith("Vela is a grey mug. It w")
    assert other_answer.text.endswith("euros. The waterproof of Vela is partly.")
    assert {x.method for x in (no_price, no_opener, other_answer)} == {"template"}


def test_every_fitting_set_is_used_in_the_files_order_and_begins_with_the_subject(load):
    model = load("{x} is {a}.\nIt is {a}.\n{x} has {b}.\nIt has {b}.\n{x} is {a} with {b}.")
    rows = [{"x": f"N{number}", "a": "red", "b": "fur"} for number in range(200)]
    texts = model.generate(rows)
    assert {text.replace(row["x"], "X") for row, text in zip(rows, texts, strict=True)} == {
        "X is red. X has fur.",
        "X is red. It has fur.",
        "X is red with fur.",
    }
    assert pickle.loads(pickle.dumps(model)).generate(rows[::-1]) == texts[::-1]


@pytest.mark.parametrize(
    ("lines", "row", "text"),
    [
        ("{a} suits {x}.", {"a": "oak"}, "Oak suits Vela."),
        ("{a} suits {x}.", {"a": "iPhone"}, "iPhone suits Vela."),
        ("{x} is new. A {a} is in. {b} too.", {"a": "owl", "b": "ink"}, None),
        ("{x} is an {a} lamp.", {"a": "USB"}, "Vela is a USB lamp."),
        ("{x} is the class A {a}.", {"a": "oven"}, "Vela is the class A oven."),
        ("{x} liegt an {a} und ist neu.", {"a": "Gleis 2"}, "Vela liegt an Gleis 2 und ist neu."),
        ("Le {x} a {a} portes.", {"a": "8"}, "Le Vela a 8 portes."),
        ("{x} is by {a}.", {"a": "Acme Inc."}, "Vela is by Acme Inc."),
        ("{x} has {a}.", {"a": "{b} #1\n{x}", "b": "no"}, "Vela has {b} #1 {x}."),
        (r"{x} is #1 in C#, \# \{#{a}\}. # a note", {"a": "7"}, "Vela is #1 in C#, # {#7}."),
        ("{x} has {a} {a|door|doors}.", {"a": "1"}, "Vela has 1 door."),
        ("{x} has {a} {a|door|doors}.", {"a": "11"}, "Vela has 11 doors."),
        ("{x}: {a:1.234,50} €.", {"a": "12000.5"}, "Vela: 12.000,50 €."),
        ("{x}: {a:1234.50}.", {"a": "0.125"}, "Vela: 0.125."),
        ("{x}: {a:February 3rd, 2001}.", {"a": "1999-12-22"}, "Vela: December 22nd, 1999."),
        ("{x}: {a:3. Februar 2001}.", {"a": "1999-03-01"}, "Vela: 1. März 1999."),
        ("{x} is {A:lower}.", {"a": "MALE"}, "Vela is male."),
        ("{x}: {a:b}, {c=d:,}.", {"a:b": "1", "c=d": "5000", "c": "d"}, "Vela: 1, 5,000."),
        ("{x} fits.{a=b=c}\n{x} fails.{a=b=d}", {"a=b": "c"}, "Vela fits."),
        ("{x} fits.{a=b=c}\n{x} fails.{a=b=d}", {"a": "b=c"}, "Vela fits."),
        ("{x} is dry {a=yes}.\n{x} is wet.{a=no}", {"a": "0"}, "Vela is wet."),
        ("{x} is milli.{a=m}\n{x} is mega.{a=M}", {"a": "M"}, "Vela is mega."),
        ("{x} is {a}.\nIts size is open.{b=}\nIt is {b}.", {"a": "red", "b": ""}, None),
        ("Meet {x}.\nHe is {a}.{if b=m}\nShe is {a}.{if b!=m}", {"a": "4", "b": "f"}, None),
        ("{x} is {a}.{if needed}\n{x} is {a} and {b}.\nIt is {b}.", {"a": "1", "b": "2"}, None),
        ("It is {a}.\n{x} has {b}.", {"a": "red", "b": "fur"}, "Vela has fur. It is red."),
        ("{x}は{a}です。\n重さは{b}です。", {"a": "赤", "b": "5"}, "Velaは赤です。重さは5です。"),
    ],
)
def test_the_syntax(load, lines, row, text):
    longer = {
        "owl": "Vela is new. An owl is in. Ink too.",
        "red": "Vela is red. Its size is open.",
        "4": "Meet Vela. She is 4.",
        "1": "Vela is 1 and 2.",
    }
    [found] = load(lines).generate_details({"x": "Vela"} | row)
    assert (found.text, found.review) == (text or longer[row["a"]], "")


@pytest.mark.parametrize("cell", ["NA", "on request"])
def test_a_value_that_may_not_fit_its_sentence_is_noted(load, cell):
    [found] = load(SHOP).generate_details(MUG | {"weight in grams": cell}, verbatim=True)
    assert f"weight in grams is {cell!r}" in found.review


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("It is {color}.", "line 2: Unknown column 'color'. Did you mean 'colour'?"),
        ("It is dry.{watreproof=no}", "line 2: Unknown column 'watreproof'. Did you mean 'waterp"),
        ("{color=GRY} -> grey", "line 2: Unknown column 'color'"),
        ("It is {colour.", "line 2: the braces do not pair up at '{colour.'"),
        ("It is {{colour}.", "line 2: the braces do not pair up"),
        ("It is {}.", "line 2: {} names no column"),
        ("It costs {price in euros:.2f}.", "line 2: {price in euros:.2f} has an unknown format"),
        ("{colour} -> grey", "line 2: words for a value are written as"),
        ("{colour=GRY} => grey", "line 2: words for a value are written as"),
        ("{colour=a} -> b\n{colour=a} -> c", "line 3: line 2 has other words"),
        ("Its shelf # is {shelf}.", "line 2: # begins a comment in the middle of a sentence"),
        ("Dark.{colour=black}{colour=navy}", "line 2: no row has both"),
        ("# --mising=NA", "line 2: Unknown setting 'mising'. Did you mean 'missing'?"),
        ("# --subject_column=shelf", "names the subject. Put {shelf} into"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, line, message):
    with pytest.raises(d2t_jax.UserError) as caught:
        load(f"The {{product}} is a {{type}}.\n{line}").generate(PRODUCTS)
    assert message in str(caught.value)


def test_a_file_as_editors_save_it(load):
    typed = "\ufeff" + SHOP.replace("{type}", "{ Type }").replace("\n", "  \r\n\r\n")
    assert load(typed).generate(MUG) == load(SHOP).generate(MUG)
    with pytest.raises(d2t_jax.UserError, match=r"line 1: .* Save the file as UTF-8\.$"):
        load(SHOP.encode("utf-16"))


def test_the_file_says_how_its_tables_are_read(load, tmp_path):
    rows = [["study", "id", "sex", "note"], ["S1", "N1", "male", "x"], ["S1", "N2", "NA", "y"]]
    model = load("# --subject_column=id\n# --missing=NA\n{id} is a {sex} bird.\n{id} is a bird.")
    assert model.generate(table(tmp_path / "t.csv", rows)) == [
        "N1 is a male bird.",
        "N2 is a bird.",
    ]


def test_each_subject_of_some_triples_gets_its_sentences(load):
    triples = [["Ada_King", "birthPlace", "London"], ["London", "country", "England"]]
    model = load("{subject} was born in {birth place}.\n{subject} is in {country}.")
    assert model.generate({"triples": triples}) == [
        "Ada King was born in London. London is in England."
    ]


SIGNS = st.text("ab {}#=:|!\\,", min_size=1, max_size=8).map(lambda x: " ".join(x.split()))


@given(name=SIGNS.filter(bool), value=SIGNS.filter(bool), words=SIGNS.filter(bool))
def test_any_name_value_and_words_are_read_back_as_written(name, value, words):
    guard = Condition(name, (value, "c"), states=False, is_negated=True)
    parts = f"x{words}x", Slot(name), Slot(name, ","), Slot(name, forms=(value, words))
    line = Pattern(Template.of(*parts), (Condition(name, (value,)), guard), is_reserve=True)
    read = Patterns.parse((str(line), str(ValueWords(name, value, words))), Path("a"))
    assert (read.lines, read.words) == ((line,), (ValueWords(name, value, words, 2),))


@given(st.decimals(0, 10**9, places=2), st.dates())
def test_formats_agree_with_pythons(number, date):
    def written(name, value):
        return formats.writer(name, ENGLISH, Notation())(str(value)).words

    assert written(",", number) == f"{number:,}"
    assert written("03/02/2001", date) == f"{date:%d/%m/}{date.year:04}"
    assert written("Saturday 3 Feb 2001", date) == f"{date:%A} {date.day} {date:%b} {date.year:04}"


@given(
    st.lists(st.tuples(st.integers(1, 31), st.booleans()), min_size=1, max_size=7), st.integers()
)
def test_a_cover_is_found_wherever_trying_every_set_finds_one(lines, seed):
    stated = [columns for columns, _ in lines]
    openers = sum(opens << place for place, (_, opens) in enumerate(lines))
    wanted = sum(1 << column for column in range(5) if any(x >> column & 1 for x in stated))
    every = (x for n in range(1, 6) for x in itertools.combinations(range(len(lines)), n))
    valid = [
        some
        for some in every
        if lines[some[0]][1] and sorted(c for x in some for c in bits(stated[x])) == [*bits(wanted)]
    ]
    covering = Covering(stated, [0] * len(lines), openers)
    opener, others, uncovered = covering.choose(wanted, (1 << len(lines)) - 1, seed)
    chosen = [*([] if opener is None else [opener]), *bits(others)]
    told = [*(column for line in chosen for column in bits(stated[line])), *bits(uncovered)]
    assert sorted(told) == [*bits(wanted)]
    assert not valid or tuple(chosen) in valid


def test_a_wide_table_with_tangled_lines_and_no_cover_still_gets_its_text(load):
    names = [f"c{number}" for number in range(41)]  # No set of pairs makes an odd number.
    pairs = "\n".join(f"It has {{{a}}} and {{{b}}}." for a, b in itertools.combinations(names, 2))
    row = {"x": "Vela"} | {name: f"v{name}" for name in names}
    [found] = load(f"Meet {{x}}.\n{pairs}").generate_details(row)
    assert sorted(x.strip(".") for x in found.text.split() if x[:2] == "vc") == sorted(
        f"v{name}" for name in names
    )
    assert found.review.count("=") == 1


def test_generating_imports_no_jax(tmp_path):
    (tmp_path / "a.patterns").write_text(SHOP)
    program = f"""
import pathlib, sys, d2t_jax, d2t_jax.generate
assert len(d2t_jax.load("a.patterns").generate(pathlib.Path({str(PRODUCTS)!r}))) == 80
sys.argv[1:] = ["--model=a.patterns", "--input={PRODUCTS}", "--output=out.jsonl"]
try:
    d2t_jax.generate.main()
finally:
    assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    written = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert {(x["method"], x["review"]) for x in written} == {("pattern", "")}


def test_evaluate_and_report_take_a_patterns_file(tmp_path):
    (tmp_path / "a.patterns").write_text(SHOP)
    flags = ["--model=a.patterns", f"--references={PRODUCTS}", "--metrics=stated", "--json"]
    scores = json.loads(tiny.call("evaluate", *flags, cwd=tmp_path)[0])
    assert (scores["stated"], scores["inputs"]) == (100, 50)
    tiny.call("report", "a.patterns", f"--data_path={PRODUCTS}", cwd=tmp_path)
    assert "Keep it out of the" in (tmp_path / "report.html").read_text()
