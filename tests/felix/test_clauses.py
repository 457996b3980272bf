import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split, spread
from d2t_jax.inputs.templates import Templates
from d2t_jax.matching import Matcher
from d2t_jax.systems.felix.analysis import sentence_shares
from d2t_jax.systems.felix.clauses import Passage, split_into_clauses
from d2t_jax.systems.felix.content_ordering import ContentOrdering
from d2t_jax.systems.felix.lexicalizer import Lexicalizer
from d2t_jax.systems.felix.pairs import text_pairs
from d2t_jax.systems.felix.surface import RELATIVE

pytestmark = pytest.mark.real_data

ALISON = (Fact("Alison_O'Donnell", "genre", "Jazz"),)
SINGER = "Alison O'Donnell is a singer and also plays the bodhran, percussion and autoharp."
MUSICIAN = (
    "Alison O'Donnell is a jazz musician who sings and also plays the bodhran, percussion and "
    "the autoharp."
)


def clauses(text, facts=()):
    return split_into_clauses([Passage(text, facts)])[0]


def test_the_thesiss_example_of_wh_handling():
    text = (
        "The instruments that Alison O'Donnell plays are bodhrán, percussion, autoharp plus she "
        "also sings."
    )
    assert "The instruments are bodhrán, percussion, autoharp." in clauses(text, ALISON)


def test_the_thesiss_example_of_conjunction_handling():
    assert clauses(SINGER, ALISON) == [
        "Alison O'Donnell is a singer.",
        "Alison O'Donnell also plays the bodhran, percussion and autoharp.",
    ]


def test_the_thesiss_example_of_insertion_handling():
    team = "Netherlands national under-17 football team"
    assert clauses(
        f"The first club Adam Maher played for was {team}.", (Fact("Adam_Maher", "club", team),)
    ) == [
        "The first club Adam Maher played for.",
        f"The first club was {team}.",
    ]


def test_the_mapping_of_figure_4_5():
    assert clauses(MUSICIAN, ALISON) == [
        "Alison O'Donnell is a jazz musician.",
        "Alison O'Donnell sings.",
        "Alison O'Donnell also plays the bodhran, percussion and the autoharp.",
    ]
    source = Passage(f"{SINGER} Alison O'Donnell is in the genre of Jazz.", ALISON)
    (arranged,) = ContentOrdering(into_clauses=True, mend=False).arranged([source], [MUSICIAN])
    assert arranged.index("genre of Jazz") < arranged.index("also plays")
    assert arranged.index("a singer") < arranged.index("also plays")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Born in Rome, Ada died in Paris.", "Ada was born in Rome. | Ada died in Paris."),
        ("Ada, a mathematician, lives in Rome.", "Ada is a mathematician. | Ada lives in Rome."),
        (
            "Ada lives in Peru, whose capital is Lima.",
            "Ada lives in Peru. | Peru's capital is Lima.",
        ),
        (
            "Aenir was written by Nix and published in 2001.",
            "Aenir was written by Nix. | Aenir was published in 2001.",
        ),
        ("Ada was born in London and murdered in Paris.", None),
        ("Aromi is not a pub that serves Chinese food.", None),
        ("No player who was born in Rome plays for Ajax.", None),
        ("Ada plays for Ajax, which Bosz manages.", None),
        ("The capital of Spain, which is Madrid, is large.", None),
        ("Bakso is from Java, where the leader is Joko and the capital is Jakarta.", None),
        ("Does Ada live in Rome and work in Paris?", None),
        ("Ada, despite her age, plays for Ajax.", None),
        ("Ada writes and sells books.", None),
        ("Ada lives in Rome but works in Paris.", None),
        ("Bo said that Ada lives in Rome and works in Paris.", None),
        ("Ada lives in London, England.", None),
        ("東京 (?)", None),
    ],
)
def test_a_sentence_that_no_rule_fits_stays_whole(text, expected):
    assert " | ".join(clauses(text)) == (expected or text)


def test_a_yes_is_not_given_to_the_neighbour():
    facts = (Fact("Aromi", "near", "Burger King"), Fact("Aromi", "familyFriendly", "yes"))
    text = "Aromi is a pub near Burger King that is family friendly."
    assert clauses(text, facts) == [text]


VALUES = [
    "Trinidad and Tobago",
    "The Man Who Sold the World",
    "Acme, Inc.",
    "1,500",
    "iPhone",
    "Bo",
]
FRAMES = [
    "{} is located in {} and is owned by {}.",
    "{}, which was made by {}, is part of {}.",
    "{} plays for {}, whose manager is {}.",
    "{}, a friend of {}, lives in {}.",
]


@given(st.sampled_from(FRAMES), st.permutations(VALUES))
def test_a_split_never_loses_or_cuts_a_value(frame, values):
    a, b, c, *_ = values
    found = clauses(frame.format(a, b, c), (Fact(a, "p", b), Fact(a, "q", c), Fact(b, "r", c)))
    assert all(any(value in clause for clause in found) for value in (a, b, c))


def test_webnlgs_texts_keep_their_values(data_dir):
    records = load_split(DataSettings("webnlg_enriched", str(data_dir / "webnlg_enriched")), "dev")
    texts = spread([Passage(text, x.facts) for x in records for text in x.references], 400)
    split = [" ".join(each) for each in split_into_clauses(texts)]
    assert sum(after != x.text for after, x in zip(split, texts, strict=True)) > 80
    assert all(Matcher().keeps(x.facts, x.text, y) for x, y in zip(texts, split, strict=True))


def test_clause_pairs_follow_their_target_and_synthetic_ones_rebuild_a_sentence():
    facts = (Fact("Ada", "home", "Rome"), Fact("Ada", "club", "Ajax"), Fact("Ada", "pet", "Rex"))
    start, target = (
        "Ada was born in Rome and worked for Ajax.",
        "Ada owns Rex, worked for Ajax and was born in Rome.",
    )
    records = [Record(facts[:2], (start,)), Record(facts, (target,))]

    def pairs(**keys):
        settings = EditSettings(pairs="all", **keys)
        lexicalizer = Lexicalizer(Templates({"pet": ["<subject> owns <object>."]}), None, settings)
        return {x.source: x.references[0] for x in text_pairs(records, lexicalizer, settings)}

    assert pairs(clause_pairs=True) == {
        "Ada owns Rex. Ada worked for Ajax. Ada was born in Rome.": target
    }
    assert pairs(synthetic_pairs=True)["Ada was born in Rome. Ada worked for Ajax."] == start


def test_and_counts_only_between_clauses():
    shares = sentence_shares(
        [
            "Ada likes tea and jazz. Ada sings and Bo plays chess.",
            "Bo, who sings, is here. But why?",
        ]
    )
    assert {name: x for name, x in shares.items() if x} == {"and": 25, "but": 25, RELATIVE: 25}
