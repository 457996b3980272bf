"""The built-in wording: what it says of each kind of value, and how it joins facts."""

import pickle
import random
import re
import subprocess
import sys

import pytest

import d2t_jax
from d2t_jax.data.records import Fact, Header
from d2t_jax.language import ENGLISH
from d2t_jax.templates import lexicon
from d2t_jax.templates.wording import describe, template_for


def text_of(subject="Arlo", /, **cells):
    return describe([Fact(subject, name, cell) for name, cell in cells.items()])


@pytest.mark.parametrize(
    ("name", "cell", "text"),
    [
        ("birthPlace", "United_States", "Arlo was born in the United States."),
        ("DATE_OF_BIRTH", "1950-05-03", "Arlo was born on 3 May 1950."),
        ("born", "1950", "Arlo was born in 1950."),
        ("founded", "03/04/1950", "Arlo was founded on 03/04/1950."),
        ("updated", "2025-01-02T09:30", "Arlo was last updated on 2 January 2025 at 09:30."),
        ("weight (kg)", "9.4", "Arlo weighs 9.4 kg."),
        ("weight", "1372", "Arlo has a weight of 1,372."),
        ("price_eur_per_night", "80", "Arlo costs €80 per night."),
        ("revenue (USD millions)", "12", "Arlo has a revenue of $12 million."),
        ("energy_kWh", "12", "Arlo has an energy of 12 kWh."),
        ("dose (µg/dL)", "12", "Arlo has a dose of 12 µg/dL."),
        ("bedrooms", "3.0", "Arlo has 3 bedrooms."),
        ("bedrooms", "1", "Arlo has 1 bedroom."),
        ("children", "1", "Arlo has 1 child."),
        ("sold", "1500", """Arlo's figure for "sold" is 1,500."""),
        ("headquarters", "Waco, Texas, USA", "Arlo is headquartered in Waco, Texas, USA."),
        ("authors", "Lee, Ann", "Arlo was written by Lee, Ann."),
        ("floors", "3", "Arlo has 3 floors."),
        ("floor", "3", "Arlo is on floor 3."),
        ("postcode", "94509", "The postcode of Arlo is 94509."),
        ("occupation", "Engineer", "Arlo is an engineer."),
        ("type", "Furniture", "The type of Arlo is furniture."),
        ("nationality", "Japan", "Arlo is a national of Japan."),
        ("nationality", "American", "Arlo is American."),
        ("vegan", "yes", "Arlo is vegan."),
        ("In stock?", "FALSE", "Arlo is out of stock."),
        ("author", "unknown", "The author of Arlo is unknown."),
        ("ingredients", "Salt, Oil", "Arlo contains salt and oil."),
        # The lexicon has none of these names.
        ("hunt", "yes", "Arlo has a hunt."),
        ("has_lid", "no", "Arlo has no lid."),
        ("frostproof", "no", "Arlo is not frostproof."),
        ("requires glue", "no", "Arlo does not require glue."),
        ("numberOfDrawers", "4", "Arlo has 4 drawers."),
        ("drawer_count", "1", "Arlo has 1 drawer."),
        ("flipper_length_mm", "181", "Arlo has a flipper length of 181 mm."),
        ("guardedBy", "Bo", "Arlo is guarded by Bo."),
        ("inspected_on", "2024-06", "Arlo was inspected in June 2024."),
        ("takes cards", "no", "Arlo does not take cards."),
        ("climbers_per_year", "3000", "Arlo has 3,000 climbers per year."),
        ("inspected", "120", """Arlo's figure for "inspected" is 120."""),
        ("away_goals", "2", "Arlo's number of away goals is 2."),
        ("nook", "12", "The nook of Arlo is 12."),
    ],
)
def test_a_fact_is_worded_by_its_name_and_its_kind_of_value(name, cell, text):
    assert describe([Fact("Arlo", name, cell)]) == text


def test_what_the_thing_is_comes_first():
    text = text_of(price="$5", material="oak", colour="olive green", type="stool", weight="2 kg")
    assert text == "Arlo is an olive green stool made of oak. It costs $5 and weighs 2 kg."


def test_several_values_make_a_list():
    facts = [Fact("Arlo", "official language", each) for each in ("Erse", "Manx", "Scots")]
    assert describe(facts) == "The official languages of Arlo are Erse, Manx and Scots."


def test_no_sex_is_guessed_and_no_person_is_an_it():
    cells = {"occupation": "poet", "born": "1950", "employer": "Acme", "father": "Bo", "price": "5"}
    assert not re.search(r"\b(?:he|his|she|her|its?)\b", text_of("Mary", **cells), re.IGNORECASE)
    assert "Her father is Bo" in text_of("Mary", sex="female", **cells)
    assert "She" not in (text_of(type="boot", gender="female", price="$5", size="9"))


def test_two_names_keep_the_brackets_that_tell_them_apart():
    assert describe([Fact("Dune_(film)", "based on", "Saga_(book)")]) == "Dune is based on Saga."
    assert describe([Fact("Dune_(film)", "based on", "Dune")]) == "Dune (film) is based on Dune."


def test_the_dead_are_told_of_in_the_past():
    text = text_of(occupation="poet", employer="Acme", died="1950", buried_in="Leeds")
    assert (
        text == "Arlo was a poet who worked for Acme. They died in 1950 and were buried in Leeds."
    )


def test_a_sentence_has_one_subject_and_no_pronoun_follows_another():
    facts = [("Oslo", "population", "9"), ("Arlo", "location", "Oslo"), ("Arlo", "SKU", "A1")]
    assert describe([Fact(*fact) for fact in facts]) == (
        "Arlo is located in Oslo. The SKU of Arlo is A1. Oslo has a population of 9."
    )


def test_a_row_whose_subject_is_a_code_is_called_by_its_name():
    row = {"employee_id": "E17", "name": "Ada Byron", "age": 36}
    [text] = d2t_jax.load().generate([row], subject_column="employee_id")
    assert text == "Ada Byron (employee E17) is 36 years old."


def test_any_mix_of_names_states_each_value_and_leaves_no_mark_of_the_lexicon():
    names = lexicon.built_in().names()
    assert len(names) >= 1500
    names += [
        "its",
        "is",
        "has",
        "%",
        "a.b",
        "x per",
        "(kg)",
        "number of",
        "日本",
        "?",
        "was by",
        " ",
    ]
    shuffler = random.Random(0)
    for subject in (None, "name", "order_id", "date", "employee", "product", "rank"):
        shuffler.shuffle(names)
        for start in range(0, 350 if subject else len(names), 7):
            layouts = ("{}", "{} kg", "Zq{}", "1{}", "{}.5", "a zq{} of note.", "{} May 1{}")
            cells = [shuffler.choice(layouts).format(n, n) for n in range(211, 218)]
            header = subject and Header(subject, (subject, *names[start : start + 7]), True)
            key = "2001-02-03" if subject == "date" else "Arlo"
            text = describe(list(map(Fact, [key] * 7, names[start : start + 7], cells)), header)
            assert all(str(211 + n) in text for n in range(len(names[start : start + 7]))), text
            assert not re.search(r"[{}~*]|  | [,.]|\.\.|Arlo its", text), text


@pytest.mark.parametrize(
    ("column", "cells", "text"),
    [
        ("weight in grams", ["300", "20"], "Arlo weighs 300 grams."),
        ("berths", ["1", "4"], "Arlo has 1 berth."),
        ("type", ["oven", "mug"], "Arlo is an oven."),
        ("built", ["1998", "2001"], "Arlo was built in 1998."),
        ("built", ["1998", "2001-02-03"], "Arlo was built 1998."),
        ("vegan", ["no"], "Arlo is not vegan."),
    ],
)
def test_a_column_has_the_template_that_fits_all_its_cells(column, cells, text):
    template = template_for(column, cells)
    plain = template.with_slots(x.forms[cells[0] != "1"] if x.forms else x for x in template.slots)
    assert plain.fill({"subject": "Arlo", "object": cells[0]}, ENGLISH) == text


def test_a_users_lexicon_outweighs_the_built_in_one(tmp_path):
    own = tmp_path / "shop.lexicon"
    own.write_text("[product]\nshelf, bay = lies on shelf {any}\nprice = sells for {amount}\n")
    row = {"name": "Arlo", "bay": "C5", "price": "$5", "weight": "2 kg"}
    assert d2t_jax.load(own).generate([row]) == [
        "Arlo lies on shelf C5, sells for $5 and weighs 2 kg."
    ]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("shelf = lies on {shelf}", "no slot"),
        ("shelf = lies low", "one slot"),
        ("shelf: lies on {}", "no clause"),
        ("[furniture]", "no heading"),
        ("shelf = its shelf holds {}", "needs the verb"),
        ("<gadget> id = has {}", "no part of speech"),
    ],
)
def test_a_fault_in_a_lexicon_is_named_with_its_line(tmp_path, line, problem):
    (tmp_path / "shop.lexicon").write_text(f"# Ours\n{line}\n")
    with pytest.raises(d2t_jax.UserError, match=f"line 2: .*{problem}"):
        d2t_jax.load(tmp_path / "shop.lexicon")


def test_a_generator_with_no_model_can_be_pickled():
    generator = pickle.loads(pickle.dumps(d2t_jax.load()))
    [text] = generator.generate_details([{"name": "Arlo", "vegan": True}])
    assert (text.text, text.method, text.review) == ("Arlo is vegan.", "template", "")


def test_generate_needs_no_model_and_starts_no_jax(tmp_path):
    (tmp_path / "shop.csv").write_text("name,price\nArlo,$5\n")
    script = "import sys; from d2t_jax import generate; generate.main()"
    script = f"import atexit, sys; atexit.register(lambda: print('jax' in sys.modules)); {script}"
    command = [sys.executable, "-c", script, f"--input={tmp_path / 'shop.csv'}"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == "Arlo costs $5.\nFalse\n"


def test_an_update_keeps_an_edit_and_follows_a_changed_cell(tmp_path):
    shop, output = tmp_path / "shop.csv", tmp_path / "texts.csv"
    shop.write_text("name,price\nArlo,$5\nBo,$6\n")
    generator = d2t_jax.load()
    generator.update(shop, output)
    output.write_text(output.read_text().replace("Arlo costs $5.", "Arlo is just $5."))
    shop.write_text("name,price\nArlo,$5\nBo,$7\n")
    generator.update(shop, output)
    assert "Arlo is just $5." in output.read_text()
    assert "Bo costs $7." in output.read_text()


def test_another_language_is_refused_with_a_cure(tmp_path):
    (tmp_path / "shop.csv").write_text("name,preis\nArlo,5\n")
    with pytest.raises(d2t_jax.UserError, match="d2t patterns"):
        d2t_jax.load().generate(tmp_path / "shop.csv", language="de")


@pytest.mark.parametrize(
    ("name", "cell", "text"),
    [
        ("dialects", "Urdu; Arabic", "The dialects of Arlo are Urdu and Arabic."),
        ("dialects", "Manx", "The dialect of Arlo is Manx."),
        ("hardwearing", "no", "Arlo is not hardwearing."),
        ("self-cleaning", "yes", "Arlo is self-cleaning."),
        ("catering", "no", "Arlo has no catering."),
    ],
)
def test_an_unlisted_name_is_worded_by_its_grammar(name, cell, text):
    assert describe([Fact("Arlo", name, cell)]) == text


@pytest.mark.parametrize(
    ("table", "text"),
    [
        # Names as exports spell them.
        ("name,avg_wait_min,temp_min_c\nArlo,4,2", "an average wait of 4 minutes"),
        ("name,zone_min,zone_max\nArlo,5,9", "ranges from 5 to 9"),
        ("name,resting_hr\nArlo,58", "has a resting heart rate of 58."),
        ("name,soil humidity %\nArlo,40", "has a soil humidity of 40%."),
        ("name,Market Cap ($B)\nArlo,4.5", "has a market cap of $4.5 billion."),
        ("name,study hours\nArlo,3", "has 3 study hours."),
        ("name,monthly charges\nArlo,30", "has monthly charges of 30."),
        ("name,fee,currency\nArlo,6.5,EUR", "Arlo has a fee of €6.50."),
        ("name,fee_usd,currency\nArlo,6,EUR", "a fee of $6."),
        ("name,homes within 30 km\nArlo,5", "Arlo has 5 homes within 30 km."),
        ("name,win %\nArlo,0.646", "a win percentage of 0.646."),
        ("name,forks,has tests\nArlo,9,yes", "Arlo has tests and 9 forks."),
        ("name,season,episode\nArlo,2,7", "Arlo is episode 7 of season 2."),
        ("name,study hours per week\nArlo,3", "Arlo has 3 study hours per week."),
        ("name,accession no\nArlo,1956.12", "is 1956.12."),
        ("name,ratio\nArlo,1.3800000000000001", "has a ratio of 1.38."),
        ("order_id,status\n17,IN_TRANSIT", "Order 17 is in transit."),
        ("name,Visitors 2001,revenue_2002_usd\nArlo,1200,5", "had 1,200 visitors in 2001 and a"),
        ("name,growth since 2001\nArlo,4", "growth since 2001 of 4"),
        ("flight,departs\nX1,08:25", "Flight X1 departs at 08:25."),
        ("flight,departs\nX1,2001-02-03", "Flight X1 departed on 3 February 2001."),
        # Flags.
        ("tent,lid,peg,mat\nArlo,yes,no,no", "Arlo has a lid but no peg or mat."),
        ("paper,peer reviewed,fee paid\nArlo,yes,no", "peer-reviewed. Its fee has not been paid."),
        ("beach,Blue Flag,open_flag\nArlo,yes,no", "has a blue flag and is not open."),
        ("house,finished basement\nArlo,yes", "Arlo has a finished basement."),
        ("member,points deducted\nArlo,3", "Arlo has 3 points deducted."),
        ("member,personal trainer\nArlo,yes", "Arlo has a personal trainer."),
        ("station,staffed,operator\nArlo,yes,Bo", "is staffed and is operated by Bo."),
        # Subjects.
        ("rank,country,population\n2,Peru,9", "Peru has a population of 9 and is ranked 2nd."),
        ("make,model,price\nOrr,Vim,$5", "The Orr Vim costs $5."),
        ("id,city,bedrooms\n7,Leeds,3", "Entry 7 is located in Leeds and has 3 bedrooms."),
        ("name,type,price,weight,lid\nArlo,speaker,$5,2 kg,no", ". It "),
        ("station,date,rain_mm\nArlo,2001-02-03,4", "On 3 February 2001, Arlo had 4 mm of rain."),
        ("employee,job,department\nArlo,cook,Sales", "works as a cook in the Sales department."),
        ("match_id,home,away\n7,Sund,Lomma", "In match 7, Sund is at home to Lomma."),
        ("bridge,type\nArlo,Arch", "Arlo is an arch bridge."),
        ("product,price,brand\nWool Socks,$5,Orr", "The Wool Socks cost $5 and are made by Orr."),
        ("year,driver,wins\n2001,Ada Orr,2", "In 2001, Ada Orr had 2 wins."),
        ("Ring ID,species,weight\nAX1,robin,18 g", "The robin with ring ID AX1 weighs 18 g."),
        ("Tag No.,breed\n17,collie", "The individual with tag number 17 is a collie."),
        ("Badge ID,sex,age\nB7,F,31", "The individual with badge ID B7 is female"),
        ("Licence,occupation,born\nL7,nurse,1980", "The nurse with licence L7 was born in 1980."),
        ("Ring ID,species,date\nAX1,robin,2001-02-03", "robin"),
        ("Ring ID,type,price\nR1,signet,$5", "Ring R1 is a signet ring"),
        ("name,attachments\nArlo,mower", "attachments of Arlo include mower."),
        ("name,attachments\nArlo,optional", "are optional."),
        ("name,doors\nArlo,blue", "are blue."),
        ("name,committees\nArlo,Planning; Audit", "are Planning and Audit."),
        (
            "name,breed,sex,weight,nook\nArlo,collie,M,9 kg,2",
            "Arlo is a collie that weighs 9 kg. His nook",
        ),
        ("flight,from,to\nX1,Oslo,Rome", "Flight X1 goes from Oslo to Rome."),
    ],
)
def test_a_table_is_read_as_its_maker_meant_it(tmp_path, table, text):
    (tmp_path / "table.csv").write_text(table)
    [written] = d2t_jax.load().generate(tmp_path / "table.csv")
    assert text in written


@pytest.mark.parametrize(("own", "other"), [(2, 1), (0, 3), (10, 9), (1, 1)])
def test_the_result_of_a_match_follows_its_score_once_it_is_over(own, other):
    row = {"home": "Sund", "away": "Lomma", "home goals": own, "away goals": other}
    verb = {1: "won", 0: "drew", -1: "lost"}[(own > other) - (own < other)]
    assert d2t_jax.load().generate([row]) == [f"Sund hosted Lomma and {verb} {own}–{other}."]
    [live] = d2t_jax.load().generate([row | {"status": "In progress"}])
    assert verb not in live
    assert f"home goals is {own}" in live or f"{own} home goal" in live or "no home goals" in live


def test_a_series_is_told_with_its_true_direction_and_extremes():
    shuffler = random.Random(0)
    for _ in range(30):
        points = shuffler.sample(range(10, 99), 5)
        history = [{"year": 2001 + place, "level": x} for place, x in enumerate(points)]
        [text] = d2t_jax.load().generate([{"name": "Arlo", "list": history}])
        change = points[-1] - points[0]
        verb = "rose" if change > 0 else "fell"
        assert f"{verb} by {abs(change)}, from {points[0]} in 2001 to {points[-1]} in 2005" in text
        for noun, extreme in (("low", min(points)), ("peak", max(points))):
            is_told = f"a {noun} of {extreme} in {2001 + points.index(extreme)}" in text
            assert is_told == (extreme in points[1:-1])


def test_the_points_of_a_series_are_named_by_their_axis():
    weeks = [{"week": 1, "level": 5}, {"week": 2, "level": 7}]
    [text] = d2t_jax.load().generate([{"name": "Arlo", "list": weeks}])
    assert "from 5 in week 1 to 7 in week 2" in text


def test_a_blank_name_is_still_worded():
    assert describe([Fact("\n", "nook", "7")]) == 'The nook of "" is 7.'


def test_a_nested_object_is_a_subject_of_its_own():
    row = {"name": "Arlo", "price": "$5", "lid": {"weight": "2 g", "colour": "red"}}
    assert d2t_jax.load().generate([row]) == ["Arlo costs $5. The lid weighs 2 g and is red."]


def test_they_never_follows_a_list_of_people():
    facts = [("occupation", "poet"), ("born", "1950"), ("child", "Bo"), ("child", "Cy")]
    text = describe([Fact("Arlo", *fact) for fact in [*facts, ("phone", "123")]])
    assert text.endswith("Bo and Cy. Arlo's phone number is 123.")


def test_a_users_lexicon_has_abbreviations_and_pairs(tmp_path):
    own = tmp_path / "shop.lexicon"
    own.write_text("wd -> width\nbay + tier = lies in bay {any}, on tier {count}\n")
    row = {"name": "Arlo", "wd_cm": 4, "tier": 2, "bay": "C"}
    assert d2t_jax.load(own).generate([row]) == ["Arlo lies in bay C, on tier 2, and is 4 cm wide."]


def test_a_row_that_begins_with_a_day_is_told_of_that_day_in_its_tense():
    rows = [{"day": f"{year}-06-02", "umpire": "Ada Orr", "fouls": 3} for year in (2001, 2099)]
    assert d2t_jax.load().generate(rows) == [
        "On 2 June 2001, the umpire was Ada Orr and there were 3 fouls.",
        "On 2 June 2099, the umpire is Ada Orr and there are 3 fouls.",
    ]
