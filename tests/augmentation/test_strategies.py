import pytest
from etils import epath

from d2t_jax.augmentation.protection import Protection
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.strategies import Augmentation, Augmenter, paraphrase
from d2t_jax.data.cache import Answer
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from tests import tiny

FACTS = (
    Fact("Nora_Quill", "birthDate", "1930-01-20"),
    Fact("Nora_Quill", "nationality", "United_States"),
    Fact("Nora_Quill", "height", "1.7"),
)
TEXT = "Nora Quill, an American who is 1.7 metres tall, was born on January 20, 1930."
RECORDS = [Record(FACTS, (TEXT,))]
TRUE = "Nora Quill is an American, born 20 January 1930, and stands 1.7 metres."


def made(candidates, strategy="paraphrase", **keys):
    def rewriter(questions):
        return [Answer(candidates, 0.5) for _ in questions]

    augmenter = Augmenter(RECORDS, tiny.CODEC, AugmentSettings(strategy, **keys))
    return augmenter.augment({"paraphrase": rewriter}, batch_size=4)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Quill", "Smith"),
        ("1930", "1931"),
        ("January", "March"),
        ("1.7", "7"),
        ("American", "Australian"),
        ("was born", "was not born"),
        ("was born", "had 3 sons and was born"),
        ("was born", "was born in Paris"),
        ("metres", "feet"),
    ],
)
def test_an_untrue_copy_is_rejected_unless_protection_is_off(old, new):
    copy = TEXT.replace(old, new)
    assert made([copy]).report["paraphrase"].rejected == 1
    assert [each.text for each in made([copy], protect_values=False).copies] == [copy]


def test_the_best_true_candidates_are_kept_and_the_counts_add_up():
    copies, report = made([TEXT, "Nora Quill is tall.", TRUE, TRUE, ""], copies=3)
    assert [copy.text for copy in copies] == [TRUE]
    tally = report["paraphrase"]
    assert (tally.made, tally.rejected, tally.skipped, tally.seconds_per_batch) == (1, 1, 1, 2)


def test_only_ordinary_words_are_free_to_change():
    words = TEXT.split()
    free = Protection(RECORDS).free_words(FACTS, words, in_source=False)
    assert " ".join(words[index] for index in free) == "an who is tall, was born on"


def test_strategies_combine_and_survive_in_a_run_folder(tmp_path):
    found = made([TRUE], "paraphrase, duplicate,erase", copies=2)
    assert [x.strategy for x in found.copies] == [*["duplicate"] * 2, *["erase"] * 2, "paraphrase"]
    found.write(epath.Path(tmp_path))
    stored = Augmentation.read(epath.Path(tmp_path))
    assert stored.report == found.report
    assert [(*x[:4], [*x[4]]) for x in stored.copies] == [(*x[:4], [*x[4]]) for x in found.copies]
    (tmp_path / "copies.jsonl").write_text("")
    with pytest.raises(UserError, match="different numbers"):
        Augmentation.read(epath.Path(tmp_path))


def test_the_paraphrase_furthest_in_words_comes_first():
    candidates = ["a b c d", "a b see d", "d c b a", "a b c e"]
    ranked = paraphrase(lambda texts: [candidates], ["a b c d"])
    assert ranked == [["d c b a", "a b see d", "a b c e", "a b c d"]]


@pytest.mark.parametrize(
    ("strategy", "message"),
    [("erasse", "Did you mean 'erase'"), ("none,erase", "only alone"), ("erase,erase", "once")],
)
def test_a_bad_strategy_is_explained(strategy, message):
    with pytest.raises(UserError, match=message):
        AugmentSettings(strategy)
