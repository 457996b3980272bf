import json

import pytest
import sacrebleu

import d2t_jax
from d2t_jax.data.records import Fact, Record
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.systems.mbr import Mbr, utility_of
from d2t_jax.systems.registry import recipe_for
from tests import tiny

RECORD = Record((Fact("Ada", "likes", "tea"),))


class Fixed(System):
    def __init__(self, texts, unfinished=()):
        self._pool = [Candidate(text, 0.0, text in unfinished) for text in texts]

    def write(self, records, places):
        return (Output(record, self._pool[:1], spares=self._pool[1:]) for record in records)


def chosen(metric, *given):
    return Mbr(Fixed(*given), utility_of(metric, DataProfile())).generate([RECORD])[0]


@pytest.mark.parametrize("metric", ["chrf", "bleu", "ter"])
def test_the_text_that_the_others_agree_with_wins(metric):
    texts = ["Bo hates jazz a lot", "Ada likes tea a lot", "Ada likes tea", "Ada likes tea a lot"]
    assert chosen(metric, texts) == "Ada likes tea a lot"
    assert chosen(metric, texts, ["Ada likes tea a lot"]) != "Ada likes tea a lot"


def test_a_metric_without_references_scores_each_text_and_a_tie_keeps_the_likelier():
    assert chosen("stated", ["Ada likes.", "Tea is what Ada likes.", "Ada likes tea."])[:3] == "Tea"


def test_empty_texts_are_no_references():
    assert chosen("chrf", ["", "", "Ada"]) == "Ada"
    assert chosen("chrf", [""]) == ""


def test_a_run_chooses_among_its_samples_as_sacrebleu_would(trained_run, tmp_path):
    keys, records = {"decode.temperature": 2, "decode.n_best": 6}, tiny.records(6, seed=4)
    sampled = d2t_jax.load(trained_run, keys).generate_details(records, guard="off")
    chrf = sacrebleu.CHRF(word_order=2)

    def best(pool):
        texts = [x.text for x in pool if x.text]
        finished = [x.text for x in pool if not x.hit_limit]
        return max(finished, key=lambda x: sum(chrf.sentence_score(x, [y]).score for y in texts))

    flags = [f"--model={trained_run}", "--guard=off", "--mbr=chrf"]
    source = tiny.write_records(tmp_path / "in.jsonl", records)
    out, _ = tiny.call("generate", *flags, f"--input={source}", "--temperature=2", "--n_best=6")
    assert out.splitlines() == [best(x.candidates) for x in sampled] != [x.text for x in sampled]
    scores = json.loads(tiny.call("evaluate", *flags, "--json")[0])
    assert "mbr:chrf" in scores["signatures"]["bleu"]
    assert "Did you mean 'chrf'" in tiny.call("evaluate", *flags, "--mbr=chrff", status=2)[1]


@pytest.mark.parametrize("keys", [{"decode__beam_size": 1}, {"decode__temperature": 1}])
def test_a_single_candidate_leaves_no_choice_and_the_signature_claims_none(keys):
    recipe = recipe_for(tiny.config(decode__mbr="chrf", **keys))
    assert not recipe.uses("decode.mbr")
    assert "mbr" not in recipe.search_signature()
