import re

import numpy as np
import safetensors.numpy
import tokenizers

from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.substitution import Substituter
from tests import tiny

TEXTS = [record.references[0] for record in tiny.records(12)]


def substituter(model, threshold, **more):
    def every_word(texts):
        return [[word.span() for word in re.finditer(r"\w+", text)] for text in texts]

    keys = {"substitute_model": model, "substitute_threshold": threshold, "precision": "float32"}
    return Substituter(AugmentSettings(**keys, **more), every_word)


def test_a_copy_depends_on_its_seed_and_not_on_its_batch(tiny_bert):
    model, free = substituter(tiny_bert, 0.5), [[]] * len(TEXTS)
    together = model.rewrite(TEXTS, free, range(12))
    assert together == [model.rewrite([text], [[]], [i])[0] for i, text in enumerate(TEXTS)]
    assert together != model.rewrite(TEXTS, free, range(12, 24))


def test_protected_words_stay_and_the_others_keep_their_case(tiny_bert):
    (copy,) = substituter(tiny_bert, 0).rewrite(["Ada  likes Bo and tea."], [[(6, 7)]], [0])
    first, third, fourth, fifth = re.fullmatch(r"(\w+)  likes (\w+) (\w+) (\w+)\.", copy).groups()
    assert [word.istitle() for word in (first, third, fourth, fifth)] == [True, True, False, False]
    assert (first != "Ada", third != "Bo", fourth != "and", fifth != "tea") == (True,) * 4


def test_a_neighbour_is_the_word_of_the_same_form_with_the_nearest_embedding(tiny_bert):
    tensors = safetensors.numpy.load_file(f"{tiny_bert}/model.safetensors")
    [table] = [x for name, x in tensors.items() if name.endswith("word_embeddings.weight")]
    ids = tokenizers.Tokenizer.from_file(f"{tiny_bert}/tokenizer.json").get_vocab()
    unit = {x: table[ids[x]] / np.linalg.norm(table[ids[x]]) for x in tiny.WORDS if x.islower()}
    nearest = [max(unit.keys() - {x}, key=lambda y, x=x: unit[x] @ unit[y]) for x in unit]
    model = substituter(tiny_bert, 0, substitute_by="neighbours", substitute_dropout=0)
    assert model.rewrite([" ".join(unit)], [[]], [0]) == [" ".join(nearest)]


def test_no_candidate_is_as_like_the_original_as_itself(tiny_bert):
    assert substituter(tiny_bert, 1).rewrite(TEXTS, [[]] * 12, range(12)) == TEXTS


def test_a_text_that_is_too_long_stays_whole_and_stops_no_other(tiny_bert):
    long, short = substituter(tiny_bert, 0).rewrite(["tea " * 70, "tea"], [[], []], [0, 0])
    assert (long, short == "tea") == ("tea " * 70, False)
