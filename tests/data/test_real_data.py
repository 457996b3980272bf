import pytest

from d2t_jax.data.readers import read_records
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split, statistics
from d2t_jax.errors import UserError

pytestmark = pytest.mark.real_data

COUNTS = {
    "webnlg_2020": {
        "train": (13_211, 35_426),
        "dev": (1_667, 4_464),
        "test": (1_779, 5_150),
        "test_sampson": (3_934, 7_305),
        "test_seen": (490, 1_420),
        "test_unseen_entities": (393, 1_134),
        "test_unseen_categories": (896, 2_596),
    },
    "webnlg_2017": {
        "train": (6_940, 18_102),
        "dev": (872, 2_268),
        "test": (1_862, 4_928),
        "test_seen": (971, 2_495),
        "test_unseen": (891, 2_433),
    },
    "e2e": {"train": (4_862, 42_061), "dev": (547, 4_672), "test": (630, 4_693)},
    "dart": {"dev": (2_768, 6_980)},
    "rel2text": {"train": (3_155, 3_155), "dev": (326, 326), "test": (616, 616)},
}


@pytest.mark.parametrize("name", COUNTS)
def test_counts_are_the_published_ones(data_dir, name):
    counts = statistics(DataSettings(name, str(data_dir / name)))
    assert {split: (n["inputs"], n["references"]) for split, n in counts.items()} == COUNTS[name]


@pytest.mark.parametrize(
    ("name", "split", "file"),
    [
        ("webnlg_2020", "test", "test/rdf-to-text-generation-test-data-without-refs-en.xml"),
        ("webnlg_2017", "test", "test/testdata_no_lex.xml"),
        ("webnlg_2017", "test_unseen", "test/testdata_unseen_with_lex.xml"),
        ("e2e", "test", "testset.csv"),
    ],
)
def test_test_inputs_are_in_the_order_that_the_challenge_handed_out(data_dir, name, split, file):
    loaded = load_split(DataSettings(name, str(data_dir / name)), split)
    handed_out = read_records(data_dir / name / file)
    assert [r.facts[0].subject for r in loaded] == [r.facts[0].subject for r in handed_out]


def test_the_enriched_release_is_read_but_never_taken_for_another(data_dir):
    folder = data_dir / "webnlg_enriched"
    records = [record for path in folder.glob("train/*/*.xml") for record in read_records(path)]
    assert (len(records), sum(len(record.references) for record in records)) == (6_940, 18_102)
    for name in ("webnlg_2017", "webnlg_2020"):
        with pytest.raises(UserError, match="holds webnlg_enriched, but"):
            load_split(DataSettings(name, str(folder)), "train")
