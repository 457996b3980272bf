import collections

import numpy as np
import pytest

from d2t_jax.config import EditSettings, MixSettings
from d2t_jax.data.corpora.fusion import open_corpus
from d2t_jax.inputs.batch_plan import Batching
from d2t_jax.inputs.batches import Share
from d2t_jax.systems.felix.labels import Labeller
from d2t_jax.systems.felix.pairs import draw_labelled
from d2t_jax.systems.felix.surface import RELATIVE, added_connective
from d2t_jax.systems.felix.tasks import TokenBatches
from tests import tiny


@pytest.fixture(scope="module")
def draw(vocabulary, tmp_path_factory):
    folder = tiny.write_fusions(tmp_path_factory.mktemp("fusions"), 200)
    split = open_corpus("discofuse", str(folder)).splits["train"]
    labeller = Labeller(vocabulary, EditSettings(mend=False, keep_words=False), 64)

    def draw(count, seed=0, shares=None, **keys):
        settings = MixSettings(**keys)

        def label(pair):
            return labeller.label(pair, settings.min_edits)

        return draw_labelled(split, count, [seed], settings, label, shares)

    return draw


def links(drawn, vocabulary):
    inserted = (each["wanted"][each["wanted"] > 0] for each in drawn.of_stage("inserter"))
    return collections.Counter(vocabulary.tokens[tokens[-1]] for tokens in inserted)


def sources(drawn):
    return [each["tokens"].tolist() for each in drawn.of_stage("tagger")]


def test_a_draw_follows_its_seed(draw):
    assert sources(draw(20)) == sources(draw(20)) != sources(draw(20, seed=1))


def test_easy_pairs_are_filtered_and_the_rest_repeated(draw, vocabulary):
    drawn = draw(120, min_edits=2, reorder=True)
    assert links(drawn, vocabulary) == {"but": 120}
    assert drawn.counts["filtered"] == 150


def test_reversed_pairs_are_put_in_order(draw, vocabulary):
    def second_words(reorder):
        return {vocabulary.tokens[tokens[2]] for tokens in sources(draw(40, reorder=reorder))}

    assert (second_words(False), second_words(True)) == ({"likes", "hates"}, {"likes"})


def test_connectives_come_in_the_wanted_shares(draw, vocabulary):
    shares = {"and": 0.1, "but": 0.4, "because": 0.5}
    assert links(draw(100, shares=shares, reorder=True), vocabulary) == {"and": 20, "but": 80}


@pytest.mark.parametrize(
    ("target", "added"),
    [
        ("Ada and Bo sing and win.", "and"),
        ("Ada and Bo, who sing, win.", RELATIVE),
        ("Ada and Bo sing. They win.", ""),
    ],
)
def test_only_a_connective_that_the_fusion_adds_counts(target, added):
    assert added_connective("Ada and Bo sing. Ada wins.", target) == added


def test_a_later_epoch_keeps_the_first_ones_shapes(draw):
    first = draw(20).of_stage("tagger")
    longer = {name: column.repeat(30) for name, column in first[0].items()}
    batches = TokenBatches(lambda epoch: first + [longer] * epoch, Batching(4), seed=0)
    resumed, start = (list(batches.epoch(epoch, Share())) for epoch in (1, 0))
    assert {x["tokens"].shape for x in resumed} == {x["tokens"].shape for x in start}
    assert sum(x["segments"].max(axis=1).sum() for x in resumed) == 20


def test_packed_rows_fit_the_models_positions_and_lose_no_example():
    examples = [{"tokens": np.full(n, n, np.int32)} for n in range(30, 61)]
    batches = list(TokenBatches(lambda _: examples, Batching(4), 0, 64).epoch(0, Share()))
    assert max(batch["tokens"].shape[1] for batch in batches) == 64
    assert sum(batch["tokens"].sum() for batch in batches) == sum(n * n for n in range(30, 61))
