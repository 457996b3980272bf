import datetime
import itertools

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from d2t_jax.data.records import Fact
from d2t_jax.matching import Matcher

MATCHER = Matcher()


def about(*objects, predicate="has"):
    return [Fact("Zorbo", predicate, each) for each in objects]


def mentions(facts, text):
    stated = MATCHER.match(facts, text).stated
    return {value: [text[a:b] for a, b in spans] for value, spans in stated.items()}


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("1930-01-20", "January 20, 1930"),
        ("1930-01-20", "20th of January 1930"),
        ("1930-01-20", "Jan. 20th,1930"),
        ("1930-01-20", "01/20/1930"),
        ("1930-01-20", "20.01.1930"),
        ('"1930-09-01"', "first of Sept 1930"),
        ("20 January 1930", "January 20, 1930"),
        ("31/12/2026", "Thursday, 31 December 2026"),
        ("2026-12-31 09:30:00", "31 dicembre 2026"),
        ("2025-01", "January 2025"),
        ("1 1/2 kg", "1.5 kilos"),
        ("2.50", "two and a half"),
        ("0.75 l", "¾ litre"),
        ("½", "1/2"),
        ("5 GB", "5 gigabytes"),
        ("300 g", "300 grammes"),
        ("20 m²", "20 square metres"),
        ("red, white", "red and white"),
        ("1500000", "1,500,000"),
        ("1500000", "1.5 million"),
        ("1500000", "one million five hundred thousand"),
        ("5.0", "5"),
        ("5", "five"),
        ("121", "one hundred and twenty-one"),
        ("0.5", ".50"),
        ("-3.5", "minus 3.5"),
        ("-3.5", "−3.5"),
        ("007", "007"),
        ("1,50", "1,50"),
        ("12%", "12 percent"),
        ("£20-25", "£20 to £25"),
        ("less than £20", "less than twenty pounds"),
        ("3 out of 5", "three out of five"),
        ("The Mill", "Mill"),
        ("Mermaid_(Train_song)", "Mermaid"),
        ("Mermaid_(Train_song)", "Mermaid (Train song)"),
        ('"52.0"(minutes)', "52"),
        ("Chișinău", "CHISINAU"),
        ("Café", "Cafe\u0301"),
        ("Chelsea_F.C.", "Chelsea FC"),
        ("J. R. R. Tolkien", "JRR Tolkien"),
        ("F-15", "F15"),
        ("P&O", "P and O"),
        ("1st_Regiment", "First Regiment"),
        ("jam, butter, eggs", "jam, butter and eggs"),
        ("US", "US"),
        ("A", "A"),
        ("C++", "C++"),
        ("?", "?"),
    ],
)
def test_ordinary_renderings_are_stated(value, written):
    text = f"Zorbo has {written} today."
    assert mentions(about(value), text) == {"Zorbo": ["Zorbo"], value: [written]}
    assert MATCHER.match(about(value), text).invented_numbers == []


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("19", "in 1930"),
        ("5", "5.5"),
        ("5", "0.5"),
        ("5", "-5"),
        ("-5", "5"),
        ("500", "1,500"),
        ("50", "1,50"),
        ("1.2", "version 1.2.3"),
        ("007", "7"),
        ("15", "the F15"),
        ("1930", "the 1930s"),
        ("20", "twenty-two"),
        ("2", "2 million"),
        ("2", "per second"),
        ("1", "one of them"),
        ("12345678901234567890123456789012", "12345678901234567890123456789013"),
        ("1930-01-20", "January 2, 1930"),
        ("1930-01-02", "February 1, 1930"),
        ("1930-01-20", "January 1930"),
        ("£20", "$20"),
        ("India", "Indiana"),
        ("C", "C++"),
        ("A+", "grade A"),
        ("US", "with us"),
        ("A", "A pupil has a grade."),
        ("May", "It may rain."),
        ("Austin,_Texas", "Austin"),
        ("Paris, Texas", "in Paris. Texas is far."),
        ("-", "well-known"),
    ],
)
def test_near_misses_are_not(value, text):
    assert value in MATCHER.match(about(value), text).missing


def test_units_and_unspaced_scripts_need_no_space():
    assert MATCHER.match(about("30.0", "東京"), "Zorbo: 30kg, 私は東京に住む").missing == []


def test_each_value_needs_a_span_of_its_own():
    airport = [Fact("Aarhus_Airport", "cityServed", "Aarhus")]
    assert MATCHER.match(airport, "Aarhus Airport is Aarhus Airport.").missing == ["Aarhus"]
    assert MATCHER.match(airport, "Aarhus Airport serves Aarhus.").missing == []
    twins = about("Paris_(band)", "Paris")
    assert MATCHER.match(twins, "Zorbo is in Paris.").missing == ["Paris_(band)"]
    assert MATCHER.match(twins, "Zorbo is in Paris with Paris.").missing == []
    born = about("1930-01-20", "1930")
    assert MATCHER.match(born, "Zorbo, 20 January 1930.").missing == ["1930"]


def test_every_mention_is_given_and_spellings_of_one_value_share_them():
    found = mentions(about("New_York", '"New York"'), "New York, new york.")
    assert found["New_York"] == found['"New York"'] == ["New York", "new york"]


@pytest.mark.parametrize(
    ("text", "answer", "written"),
    [
        ("It is family-friendly.", "yes", "family-friendly"),
        ("It is not cheap but family friendly.", "yes", "family friendly"),
        ("It is not only family friendly.", "yes", "family friendly"),
        ("No Frills is a family friendly pub.", "yes", "family friendly"),
        ("It is family friendly not far away.", "yes", "family friendly"),
        ("family friendly: yes", "yes", "family friendly: yes"),
        ("It is not family friendly.", "no", "not family friendly"),
        ("It is not a very family friendly pub.", "no", "not a very family friendly"),
        ("It isn't family friendly.", "no", "'t family friendly"),
        ("A non-family-friendly pub.", "no", "non-family-friendly"),
        ("familyFriendly[no] area[river]", "no", "familyFriendly[no"),
        ("The family friendly of No Frills is no.", "no", "family friendly"),
        ("It is not what anyone would call family friendly.", None, None),
        ("It is hardly family friendly.", None, None),
        ("It is family friendly. It is not family friendly.", None, None),
        ("Yes, it is no pub.", None, None),
    ],
)
def test_yes_and_no_are_told_by_negation(text, answer, written):
    for value in ("yes", "no"):
        found = mentions([Fact("No Frills", "familyFriendly", value)], text)
        assert found.get(f"familyFriendly: {value}") == ([written] if value == answer else None)


def test_a_negation_reaches_its_own_attributes_only():
    facts = [Fact("Inn", "hasWifi", "false"), Fact("Inn", "parking", "No")]
    for text in ["Inn has no wifi or parking.", "Inn has neither wifi nor parking."]:
        assert MATCHER.match(facts, text).missing == []
    assert MATCHER.match(facts, "Inn has parking and no wifi.").missing == ["parking: No"]
    assert MATCHER.match(facts, "Inn: wifi not included, parking is not offered.").missing == []


@pytest.mark.parametrize(
    "predicate", ["ratingOutOfFive", "rating_out_of_5", "Rating (out of five)"]
)
@pytest.mark.parametrize("words", ["five", "5"])
def test_a_number_in_the_predicate_is_no_invention(predicate, words):
    assert MATCHER.match([Fact("Inn", predicate, "3.8")], f"Inn has 3.8 out of {words}.").is_whole


def test_invented_numbers():
    facts = [Fact("Apollo_12", "3rdRunwayLength", "2776.0"), Fact("A320", "built", "1987-02-04")]
    text = "One of Apollo 12's third runways is 2,776 m. The A320 was first built February 4."
    assert MATCHER.match(facts, text).invented_numbers == []
    text = "Apollo 13 has seven A380s, 2,776.5 m and 13 more."
    assert MATCHER.match(facts, text).invented_numbers == ["13", "seven", "380", "2,776.5"]


def test_keeps():
    facts = [Fact("Mill", "price", "high"), Fact("Mill", "rating", "high"), *about("1930")]
    original = "Mill has high prices, a high rating and 2 doors."
    assert MATCHER.keeps(facts, original, "With two doors since 1930, Mill rates high, costs high.")
    assert not MATCHER.keeps(facts, original, original.replace("Mill", "Hill"))
    assert not MATCHER.keeps(facts, original, original.replace("high", "low", 1))
    assert not MATCHER.keeps(facts, original, original.replace("2", "3"))


names = st.lists(st.from_regex(r"[B-H][aeiou][kqxz]{2,4}", fullmatch=True), min_size=1, max_size=3)
values = st.one_of(
    names.map(" ".join),
    st.integers(-(10**9), 10**9).map(str),
    st.decimals(0, 1000, places=2).map(str),
    st.dates(datetime.date(1000, 1, 1)).map(str),
)


def listing(objects):
    return "Zorbo has " + ", then ".join(objects) + "."


@given(st.lists(values, min_size=1, max_size=6, unique=True), st.data())
def test_a_deleted_or_altered_value_is_missed(objects, data):
    facts, text = about(*objects), listing(objects)
    assume(len({each.removesuffix(".00") for each in objects}) == len(objects))
    assert MATCHER.match(facts, text).missing == []
    victim = data.draw(st.sampled_from(objects))
    at = data.draw(st.sampled_from([i for i, x in enumerate(victim) if x.isalnum()]))
    new = str((int(victim[at]) + 1) % 10) if victim[at].isdigit() else "w"
    for change in ("", victim[:at] + new + victim[at + 1 :]):
        copy = listing(change if each == victim else each for each in objects)
        assert victim in MATCHER.match(facts, copy).missing
        assert not MATCHER.keeps(facts, text, copy)


awkward = st.text() | st.lists(
    st.sampled_from([*"aA1 0.,-+(£'\u0301", "one ", "no ", "million ", "the ", "wifi", "n't"])
).map("".join)


@given(st.lists(awkward, max_size=4), awkward)
def test_any_text_gives_spans_that_are_apart(objects, text):
    facts = [*about(*objects), Fact("Zorbo", "wifi", "no")]
    text = " ".join([text, *objects])
    match = MATCHER.match(facts, text)
    assert not match.stated.keys() & set(match.missing)
    spans = sorted({span for spans in match.stated.values() for span in spans})
    assert all(0 <= start < end <= len(text) for start, end in spans)
    assert all(one[1] <= other[0] for one, other in itertools.pairwise(spans))
    assert MATCHER.keeps(facts, text, text)


@given(awkward.filter(str.strip))
@example("A\u0300")
def test_a_value_copied_as_it_is_spelled_is_stated(value):
    assume(value.strip(' "_').lower() not in ("", "yes", "no") and not set(value) & set('"_'))
    match = MATCHER.match(about(value), f"Zorbo has {' '.join(value.split())}")
    assert (match.missing, match.invented_numbers) == ([], [])


@pytest.mark.parametrize(
    ("predicate", "said", "text"),
    [
        ("in stock", "no", "Arlo is out of stock."),
        ("in stock", "yes", "Arlo is not out of stock."),
        ("wood", "yes", "Arlo is made out of wood."),
        ("pets allowed", "yes", "Pets are welcome at Arlo."),
        ("smoking permitted", "no", "Smoking is forbidden at Arlo."),
        ("assembly required", "no", "Arlo needs no assembly."),
        ("vegan", "no", "Arlo is unsuitable for vegans."),
        ("balcony", "yes", "Arlo has balconies."),
        ("wifi available", "no", "Arlo has no Wi-Fi."),
        ("wheelchair accessible", "no", "Arlo is inaccessible to wheelchairs."),
    ],
)
def test_a_yes_or_no_in_other_words_is_that_answer_and_not_the_other(predicate, said, text):
    stated = [
        x for x in ("yes", "no") if MATCHER.match([Fact("Arlo", predicate, x)], text).is_whole
    ]
    assert stated == [said]


def test_a_wide_record_and_a_long_text():
    objects = [f"Item {n}" for n in range(5000)]
    assert MATCHER.match(about(*objects), listing(objects[1:])).missing == ["Item 0"]


@pytest.mark.parametrize(
    ("other", "text"),
    [
        (("open", "yes"), "The Mug has no wifi. Mug is open."),
        (("wifi speed", "low"), "The wifi speed of Mug is low. It has no wifi."),
    ],
)
def test_a_no_is_not_blurred_by_the_sentence_beside_it(other, text):
    assert MATCHER.match([Fact("Mug", "wifi", "no"), Fact("Mug", *other)], text).is_whole


@pytest.mark.parametrize(
    ("said", "true", "false"),
    [
        ({"debt": "-$5.00"}, "Mug owes minus $5.", "Mug owes $5.00."),
        ({"heat": "5"}, "Mug is at five.", "Mug is at minus 5."),
        ({"heat": "–5"}, "Mug is at -5.", "Mug is at 5."),
        ({"blood": "AB-"}, "Mug is AB-.", "Mug is AB."),
        ({"colour": "red"}, "Mug is red.", "Mug is not red."),
        ({"colour": "red"}, "Mug is red.", "Mug is red, as dozens are."),
        ({"born": "1930-01-20"}, "Mug: 20 Jan 1930.", "Mug: 20 Jan 1930, 20 awards."),
        ({"phone": "+1 (555) 123"}, "Mug: +1 555 123.", "Mug: +1 123."),
        ({"country": "NO"}, "Mug is from NO.", "Mug is not country."),
        (
            {"wifi": "yes", "pool": "no"},
            "Mug has no pool, just wifi.",
            "Mug has no pool, wifi or gym.",
        ),
        (
            {"wifi": "no", "pool": "no"},
            "Mug has no pool, wifi or gym.",
            "Mug has no pool, just wifi.",
        ),
    ],
)
def test_a_changed_sign_negation_or_quantity_does_not_pass(said, true, false):
    facts = [Fact("Mug", *each) for each in said.items()]
    assert [MATCHER.match(facts, text).is_whole for text in (true, false)] == [True, False]


def test_two_facts_of_a_subject_with_one_value_need_it_twice():
    facts = [Fact("Box", "width", "5"), Fact("Box", "height", "5.0"), Fact("Box", "depth", "5")]
    assert MATCHER.match(facts, "The Box is 5 by 5.").lacking
    assert MATCHER.match(facts, "The Box is 5 by 5 by 5.").is_whole


@pytest.mark.parametrize(
    ("predicate", "value", "true", "false"),
    [
        ("gluten", "yes", "has gluten", "is gluten free|is free of gluten|is glutenfree"),
        ("gluten", "no", "is gluten free|is free from gluten", "is not gluten free|has gluten"),
        ("contains nuts", "no", "is nut-free|contains no nuts", "contains nuts"),
        ("gluten free", "yes", "is gluten-free|contains no gluten", "contains gluten"),
        ("gluten free", "no", "is not gluten free|contains gluten", "is free of gluten"),
        ("colour", "red", "is red, not blue", "is no longer red|is blue rather than red"),
        ("lid", "Oak", "has no frills, Oak aside", "is Oak free|is anything but Oak"),
        ("lid", "oak", "has a large oak lid", "has no large oak lid|has no cap or oak lid"),
        ("inspection passed", "no", "did not pass the inspection", "passed its inspection"),
        ("survived", "no", "did not survive", "did survive|survived"),
        ("area", "80", "has 80m²", "has 80th2"),
        ("price", "US$5", "costs 5 dollars|costs $5", "costs 5 won"),
        ("wifi", "yes", "has wifi free of charge|has free wifi", "is wifi-free"),
        ("cord", "no", "is cordless", "is not cordless|is corded"),
        (
            "handle",
            "oak",
            "has an oak handle|is not only oak|is not big but oak|has no lid, oak only",
            "has no oak handle|comes without an oak handle|doesn't have any oak|is oak-free|"
            "is not made of oak|does not use oak|is neither steel nor oak|ist nicht aus oak",
        ),
        ("town", "Oslo", "is not far from Oslo|is in Oslo free of charge", "was not born in Oslo"),
        ("rank", "5", "is No 5|is no. 5", "is not 5"),
        ("version", "1.10", "is version 1.10|is v1.10", "is version 1.1|is at 1.100"),
        ("firmwareVersion", "2.1", "runs 2.1", "runs 2.10"),
        ("app", "1.10", "is version 1.10", "is version 1.1"),
        ("needs", "Python 3.10", "needs Python 3.10", "needs Python 3.1"),
        ("price", "CHF 1.10", "costs 1.1 francs", "costs 1.10"),
        (
            "size",
            '27"',
            'is 27"|is 27”|is 27 inches|is a 27-inch mug|is 27in|is 27 in wide',
            'has a size of 27|is 27 cm|is 27\'|is 27 in black|is called "Big 27"',
        ),
        ("size", '8" x 10"', 'is 8" x 10"|is 8 inches x 10 inches', "is 8 x 10"),
        ("height", "6'", "is 6 feet|is 6' tall", 'is 6 tall|is 6"'),
        ("rating", "4*", "has 4 stars|is 4*", "has 4"),
        ("heat", "20 °C", "is at 20°C|is at 20 degrees Celsius", "is at 20|is at 20 °F"),
        ("mass", "300 g", "weighs 300g|weighs 300 grams", "weighs 300|weighs 300 kg"),
        ("price", "$$", "costs $$", "costs $$$|costs $"),
        ("stars", "★★★", "has ★★★", "has ★★★★|has ★★"),
        ("grade", "A+", "is A+", "is A++|is A"),
        ("volts", "12", "runs on 12V|runs on 12 V", "runs on 112V|runs on V12"),
        ("battery", "5000", "has 5000mAh|has 5,000mAh", "has 500mAh"),
        ("current (A)", "12", "draws 12A", "draws 12B"),
        ("seat", "12", "has seat 12", "has seat 12A"),
        ("depth", "20", "is 10x20x30cm", "is 10x200"),
        ("supply", "12V", "runs on 12 volts|runs on 12 V", "runs on 12W"),
        (
            "price",
            "12.50 €",
            "costs 12.50 euros|costs €12.50|costs EUR 12.5|kostet 12,50 Euro",
            "costs 12.50 dollars|costs $12.50|costs 12.50",
        ),
        ("price", "USD 2 million", "costs $2 million|costs 2,000,000 dollars", "costs $2"),
        ("price", "£20-25", "costs 20-25 pounds", "costs 20-25 euros"),
        ("preis", "12.5", "kostet 12,5 Euro|kostet 12,50", "kostet 125|kostet 12,05|hat 12, 5"),
        ("preis", "1234.5", "kostet 1.234,50|coûte 1 234,5|kostet 1'234.50", "kostet 1.234"),
        ("preis", "0,125", "costs 0.125", "costs 125"),
        ("mass", "1500", "weighs 1 500 g", "weighs 1.500 g"),
        ("seit", "2021-05-03", "gibt es seit 3. Mai 2021", "gibt es seit 3. März 2021"),
        ("waterproof", "Y", "is waterproof|has a Y", "is not waterproof|has waterproof N|is red"),
        ("waterproof", "N", "is not waterproof", "is waterproof"),
        ("direction", "N", "faces N", "has no direction"),
        ("dicht", "nein", "ist nicht dicht|ist weder rot noch dicht", "ist dicht|ist noch dicht"),
        ("dicht", "ja", "ist dicht", "ist nicht dicht|ist nicht ganz dicht|ist dicht leider nicht"),
        (
            "Clutch Completion",
            "No",
            "says its clutch was not completed|did not complete its clutch|"
            "says the clutch of Mug hasn't been completed|has an incomplete clutch",
            "says its clutch was completed|completed its clutch|has a clutch. Not completed",
        ),
        (
            "Clutch Completion",
            "Yes",
            "says its clutch was completed|completed the clutch",
            "says its clutch was never completed|failed to complete its clutch|completed school",
        ),
        ("vaccination", "no", "is unvaccinated|has not been vaccinated", "is vaccinated"),
        ("parking", "yes", "has parking", "is near the park"),
    ],
)
def test_a_value_is_told_from_what_only_looks_like_it(predicate, value, true, false):
    facts = [Fact("Mug", predicate, value)]
    texts = f"{true}|{false}".split("|")
    stated = [text for text in texts if not MATCHER.match(facts, f"The Mug {text}.").missing]
    assert stated == true.split("|")


def test_a_quotation_mark_after_a_number_is_no_unit():
    assert MATCHER.match(about("Apollo 12 crew"), 'Zorbo has the "Apollo 12" crew.').is_whole
