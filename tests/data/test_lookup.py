import pytest

from d2t_jax.data.cache import LookUp


class Model:
    def __init__(self, chunks=100):
        self.asked, self._chunks = [], chunks

    def __call__(self, questions):
        if not self._chunks:
            raise KeyboardInterrupt
        self._chunks -= 1
        self.asked += questions
        return [[question.upper()] for question in questions]


def answers(identity, questions, model):
    return [entry.texts[0] for entry in LookUp("test", identity).get(questions, model, chunk=2)]


def test_a_stopped_look_up_goes_on_and_answers_nothing_twice():
    first, second = Model(chunks=1), Model()
    with pytest.raises(KeyboardInterrupt):
        answers({"model": "resumed"}, list("abcdea"), first)
    assert answers({"model": "resumed"}, list("abcdea"), second) == list("ABCDEA")
    assert (len(first.asked), sorted(first.asked + second.asked)) == (2, list("abcde"))


def test_other_data_adds_to_a_look_up_and_other_settings_get_their_own():
    answers({"model": "a", "rate": 1}, ["x"], Model())
    more, other = Model(), Model()
    answers({"rate": 1, "model": "a"}, ["x", "y"], more)
    answers({"model": "a", "rate": 2}, ["x"], other)
    assert (more.asked, other.asked) == (["y"], ["x"])


def test_a_damaged_chunk_is_made_again():
    answers({"model": "damaged"}, ["x"], Model())
    (chunk,) = LookUp("test", {"model": "damaged"}).folder.iterdir()
    chunk.write_text(chunk.read_text()[:-3])
    assert answers({"model": "damaged"}, ["x"], Model()) == ["X"]
