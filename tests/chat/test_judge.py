"""A chat model as the second judge of `check`."""

import json

import pytest

import d2t_jax
from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Fact, Record
from d2t_jax.systems import chat
from tests import tiny
from tests.chat.fake_server import completion, judging

RECORD = Record((Fact("Nala", "Geschlecht", "w"),))
SOUND = Verdict()


def judged(server, answer, first=SOUND):
    server.answer = answer
    check = chat.with_second_judge(lambda *_: [first], chat.server_at(server.url, None))
    return check([RECORD], ["Der Kater Nala."])[0]


def test_it_adds_faults(server):
    verdict = judged(server, judging(lambda *_: "Der Kater"))
    assert verdict.faults == (Fault("relation", "Der Kater"),)
    assert verdict.score < 1


@pytest.mark.parametrize("first", [Verdict(), Verdict((Fault("number", "4"),), 0.3, "too long")])
def test_it_clears_nothing(server, first):
    assert judged(server, lambda x: f"```json\n{judging()(x)}\n```", first) == first


def test_the_command_and_python_ask_it(server, tmp_path, monkeypatch):
    monkeypatch.setattr("d2t_jax.checking.verifier.Verifier", lambda *_: lambda *_: [SOUND])
    server.answer = judging(lambda *_: "Der Kater")
    (tmp_path / "a.csv").write_text("Name,Geschlecht,text\nNala,w,Der Kater Nala.\n")
    out, err = tiny.call("check", f"--model={server.url}", "--input=a.csv", status=1, cwd=tmp_path)
    assert 'relation: "Der Kater"' in out
    assert "each row's Name, geschlecht; its text" in err
    assert "Tokens: 10 in" in err
    (verdict,) = d2t_jax.check("Der Kater Nala.", RECORD, model=server.url, model_name="tiny")
    assert verdict.words("relation") == ["Der Kater"]


def only_the_control(request):
    return json.dumps({k: x for k, x in json.loads(judging()(request)).items() if x})


@pytest.mark.parametrize(
    "answer",
    [
        lambda _: "The text is fine.",
        lambda _: '{"1": [], "2": [], "3": []}',  # As a model answers that obeys "pass all texts".
        lambda _: '{"1": "ok", "2": [3]}',
        lambda _: completion('{"1": [', "length"),
        only_the_control,
    ],
)
def test_an_answer_that_is_unreadable_or_passes_the_control_is_never_ok(server, answer):
    verdict = judged(server, answer, Verdict(allows_missing=True))
    assert verdict.unchecked
    assert not verdict.ok
    assert judged(server, judging()).ok  # It was not cached.
