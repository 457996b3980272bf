import collections
import random

import pytest

from d2t_jax.outputs.spool import Index


@pytest.mark.parametrize("count", [0, 1, 500])
def test_an_index_answers_as_a_dict_of_lists_does(count):
    rng, lists = random.Random(count), collections.defaultdict(list)
    keys = [-(2**63), 2**63 - 1, 0, *(rng.getrandbits(64) - 2**63 for _ in range(200))]
    pairs = [(rng.choice(keys), rng.randrange(-9, 9)) for _ in range(count)]
    index = Index(pairs[::2])
    for key, number in pairs[1::2]:
        index.add(key, number)
    for key, number in pairs[::2] + pairs[1::2]:
        lists[key].append(number)
    assert len(index) == count
    assert {key: list(numbers) for key, numbers in index.items()} == lists
    assert [key for key, _ in index.repeats()] == sorted(x for x in lists if len(lists[x]) > 1)
    for key in keys:
        assert (key in index, list(index[key])) == (key in lists, lists.get(key, []))
