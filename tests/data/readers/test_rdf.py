import itertools

import pytest

from d2t_jax.data.readers import FileOptions, read_records
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError

PREFIXES = """@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""


def test_each_subject_is_a_record_in_the_files_order(write):
    text = (
        "<http://example.org/Zo%C3%AB> <http://example.org/p#born> <http://example.org/Oslo> .\n"
        '<http://example.org/Ada> <http://example.org/code> "007"^^'
        "<http://www.w3.org/2001/XMLSchema#integer> .\n"
        '<http://example.org/Zo%C3%AB> <http://example.org/text> "Zoë is from Oslo." .\n'
    )
    assert list(read_records(write("a.nt", text))) == [
        Record((Fact("Zoë", "born", "Oslo"),), ("Zoë is from Oslo.",)),
        Record((Fact("Ada", "code", "007"),)),
    ]


def test_labels_name_nodes_and_blank_nodes_join_their_owner(write):
    text = """:Q1 rdfs:label "Becher"@de, "Mug"@en-GB ; :maker :Q2 ; :price 1.50 ;
        :size [ :height 9 ] ; :colour ("red" "blue") ; :self _:a .
    :Q2 rdfs:label "Orsa" . _:a :next _:a .
    """
    path = write("a.ttl", PREFIXES + text)
    [record] = read_records(path)
    said = [("maker", "Orsa"), ("price", "1.50"), ("size height", "9")]
    said += [("colour", "red"), ("colour", "blue")]
    assert record.facts == tuple(("Mug", *each) for each in said)
    [chosen] = read_records(path, FileOptions(columns=("price",)))
    assert chosen.facts == (("Mug", "price", "1.50"),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (":a :b :c .\nx:a :b :c .", "line 5: .*not bound"),
        (':a :b "open', "line 4: .*not valid Turtle"),
        (":a :b " + "[ :c " * 5000, "nested too deeply"),
        ("[] :b :c .", "has no name"),
    ],
    ids=["prefix", "quote", "deep", "nameless"],
)
def test_a_fault_is_named(write, text, cause):
    with pytest.raises(UserError, match=cause):
        list(read_records(write("a.ttl", PREFIXES + text)))


WIKIDATA = """@prefix wd: <http://www.wikidata.org/entity/> .
@prefix wdt: <http://www.wikidata.org/prop/direct/> .
@prefix p: <http://www.wikidata.org/prop/> .
@prefix wikibase: <http://wikiba.se/ontology#> .
wd:Q9 a wikibase:Item ; rdfs:label "Tor"@en ; wdt:P17 wd:Q20 ; wikibase:sitelinks 3 .
wd:Q20 rdfs:label "Norway"@en .
"""


def facts_of(write, text, **options):
    records = read_records(write("a.ttl", PREFIXES + text), FileOptions(**options))
    return [record.facts for record in records]


@pytest.mark.parametrize(
    "more",
    [
        "",
        "wd:P17 wikibase:directClaim wdt:P17 ; a wikibase:Property ; :description 'a state' .",
        "wdt:P17 a :ObjectProperty .",
        "wd:Q9 p:P17 wd:statement\\/Q9-1 . wd:statement\\/Q9-1 p:statement\\/P17 wd:Q20 .",
    ],
)
def test_a_wikidata_predicate_has_its_entitys_label_and_is_no_record(write, more):
    text = f'{WIKIDATA} wd:P17 rdfs:label "Staat"@de, "country"@en . {more}'
    assert facts_of(write, text) == [(("Tor", "country", "Norway"),)]


def test_a_wikidata_id_without_a_label_draws_a_warning(write, caplog):
    assert facts_of(write, WIKIDATA) == [(("Tor", "P17", "Norway"),)]
    assert "(P17)" in caplog.text


@pytest.mark.parametrize(
    ("names", "language", "chosen"),
    [
        (['rdfs:label "Becher"@de', 's:name "Mug"@en', 'rdfs:label "M1"'], None, "Mug"),
        (['rdfs:label "Becher"@de', 'rdfs:label "Mug"@mul', 'rdfs:label "Tasse"@fr'], None, "Mug"),
        (['rdfs:label "Mug"@mul', 's:alternateName "Cup"@en'], None, "Mug"),
        (['rdfs:label "Beaker"@en-GB', 'rdfs:label "Mug"@en', 's:name "Cup"@en'], None, "Mug"),
        (['rdfs:label "Becher"@de', 'rdfs:label "Mug"@en'], "de", "Becher"),
    ],
)
def test_a_name_is_chosen_by_language_in_any_order_and_is_no_fact(write, names, language, chosen):
    for order in itertools.permutations(names):
        text = f"@prefix s: <https://schema.org/> . :a {' ; '.join(order)} ; :grams 3 ."
        assert facts_of(write, text, language=language) == [((chosen, "grams", "3"),)]


@pytest.mark.parametrize(
    ("said", "value"),
    [
        (":url <http://example.org/shop/red-mug>", "http://example.org/shop/red-mug"),
        (":terms <https://example.com/by/4.0/>", "https://example.com/by/4.0/"),
        (":soldAt <https://shop.example.com/red-mug>", "https://shop.example.com/red-mug"),
        (":manual <http://example.org/get?id=1>", "http://example.org/get?id=1"),
        (":likes <http://dbpedia.org/resource/AC/DC>", "AC/DC"),
        (":language :Norwegian", "Norwegian"),
        ("a <http://xmlns.com/foaf/0.1/Person>", "Person"),
        (":code 01234", "01234"),
        (":mass # in grams\n0.00000010", "0.00000010"),
        (":change +5", "+5"),
        (":size 1.0E3", "1.0E3"),
        (":sold true", "true"),
        (':made "1874-1-1"^^xsd:date', "1874-1-1"),
        (':height "31.0"^^<http://dbpedia.org/datatype/metre>', "31.0 metre"),
        (':area "5"^^<http://dbpedia.org/datatype/squareKilometre>', "5 square kilometre"),
        (':fuel "petrol"^^<http://dbpedia.org/datatype/fuelType>', "petrol"),
        (':motto "Oui"@fr, "Ja"@de', "Oui"),
        (':motto "Oui"@fr, "Yes"@en', "Yes"),
    ],
)
def test_a_value_loses_nothing(write, said, value):
    [[fact]] = facts_of(write, f":a {said} .")
    assert fact.object == value


def test_the_wiki_pages_of_an_entity_are_no_records_but_an_article_is(write):
    text = """@prefix s: <http://schema.org/> . @prefix x: <http://example.org/> .
    <https://en.wikipedia.org/wiki/Tor> a s:Article ; s:about x:Tor ; s:inLanguage "en" .
    x:dump a s:Dataset ; s:about x:Tor ; s:version 7 .
    x:Essay s:about x:Tor ; s:author "Ada" .
    x:Tor x:country "Norway" ."""
    records = read_records(write("a.ttl", text))
    assert [record.facts[0].subject for record in records] == ["Essay", "Tor"]
