"""The three commands with a real llama-server. Its model is so small that it errs at every turn."""

import json

import pytest

from d2t_jax.models import hub
from tests import tiny

pytestmark = pytest.mark.real_data

TABLE = "desk,material,text\nArlo,oak,Arlo is made of oak.\nBree,pine,Bree is made of 7 planks.\n"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    from benchmarks import llama_cpp  # It needs PyTorch, which the quick tests lack.

    model = tmp_path_factory.mktemp("gguf") / "smol.gguf"
    llama_cpp.write_gguf(hub.locate("HuggingFaceTB/SmolLM2-135M-Instruct").folder, model)
    flags = {"threads": 1, "parallel": 1, "ctx-size": 4096, "n-predict": 40}
    with llama_cpp.serving(model, flags) as port:
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture
def call(url, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    (tmp_path / "desks.csv").write_text(TABLE)
    own = f"--model={url}", "--input=desks.csv"
    return lambda verb, *flags, status=0: tiny.call(verb, *own, *flags, status=status, cwd=tmp_path)


def test_its_texts_state_their_rows(call):
    out, err = call("generate", "--guard=strict")
    for text, words in zip(
        out.lower().splitlines(), [("arlo", "oak"), ("bree", "pine")], strict=True
    ):
        assert all(word in text for word in words)
    assert "Sending to smol.gguf" in err
    assert "Tokens: 0 in" not in err
    assert "did not count" not in err


def test_a_reply_that_reaches_the_limit_is_marked(call, tmp_path):
    flags = "--guard=off", "--length_margin=1", "--instruction=Write a long story."
    call("generate", *flags, "--output=texts.jsonl")
    assert "cut short" in (tmp_path / "texts.jsonl").read_text()


def test_it_is_not_believed_as_a_judge(call):
    out, _ = call("check", "--json", status=1)
    true, false = map(json.loads, out.splitlines())
    assert true["not_fully_checked"]
    assert not true["ok"]
    assert "number" in [fault["kind"] for fault in false["faults"]]


def test_no_patterns_of_its_are_accepted_unjudged(call, tmp_path):
    _, err = call("patterns", "--output=a.patterns", "--nli_model=none", status=2)
    assert "no lines that pass" in err
    assert not (tmp_path / "a.patterns").exists()
