"""The checker's training data, its run, and the adapter that the package ships."""

import json
import random
import re
from pathlib import Path

import pytest

import d2t_jax
from d2t_jax.checking import entailment
from d2t_jax.checking.model import Adapter
from d2t_jax.errors import UserError
from d2t_jax.systems.checker.examples import draw_example
from d2t_jax.systems.checker.topics import Topics
from tests import tiny


def examples(seed, count=1500):
    topics, rng = Topics(), random.Random(seed)
    every = [*topics.made_up.values(), *topics.of_lexicon(rng)]
    return [draw_example(topics, rng.choice(every), rng) for _ in range(count)]


def test_examples_follow_from_the_seed_and_have_no_slot_left():
    drawn = examples(0)
    assert drawn == examples(0)
    assert 0.4 < sum(bool(x.fault) for x in drawn) / len(drawn) < 0.6
    for example in drawn:
        assert not re.search(r"[{}<>|\[\]\ue000-\ue002]|(?<!\w)@", example.text)
        assert example.fault or not example.wrong


def test_a_run_writes_an_adapter_that_check_reads(tmp_path):
    model, data, run = tiny.write_doubter(tmp_path / "model"), tmp_path / "data", tmp_path / "run"
    data.mkdir()
    rows = [{"triples": [[x, "friend", "Zed"]], "text": f"{x} hates Zed."} for x in tiny.NAMES]
    (data / "train.jsonl").write_text("\n".join(map(json.dumps, rows[:-2])))
    (data / "dev.jsonl").write_text("\n".join(map(json.dumps, rows[-2:])))
    keys = {"model.name": model, "model.lora_rank": 2, "data.path": data, "train.max_steps": 3}
    flags = (f"--config.{key}={value}" for key, value in keys.items())
    tiny.call("train", "--config=checker", *flags, f"--workdir={run}")

    pair = ("Ada | friend: Zed", "Ada likes Zed.")
    [tuned], [plain] = (entailment.load(str(name))([pair]) for name in (run, model))
    assert (len(tuned.stated), len(tuned.words)) == tuple(map(len, pair))
    assert isinstance(plain, float)
    assert Adapter.read(run / entailment.ADAPTER_FILE).weights["classes.lora_b"].any()
    with pytest.raises(UserError, match="--nli_model"):
        d2t_jax.load(run)
    (run / entailment.ADAPTER_FILE).write_text("cut short")
    with pytest.raises(UserError, match="damaged"):
        entailment.load.__wrapped__(str(run))


def test_the_shipped_adapter_is_small():
    assert Path(entailment.__file__).with_name(entailment.ADAPTER_FILE).stat().st_size < 5e6


@pytest.mark.parity
@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("Ida Roon, who comes from Leeds, directed Kestrel.", set()),
        ("Kestrel is a film by Ida Roon. She was born in Leeds.", set()),
        ("Kestrel directed Ida Roon, who was born in Leeds.", {"relation"}),
        ("Kestrel was directed by Ida Roon. Kestrel was born in Leeds.", {"relation"}),
        ("The award-winning Kestrel was directed by Ida Roon, a native of Leeds.", {"claim"}),
    ],
)
def test_the_shipped_checker_tells_true_from_false(text, kinds):
    facts = [("Kestrel", "director", "Ida Roon"), ("Ida Roon", "birthPlace", "Leeds")]
    [verdict] = d2t_jax.check([text], [{"triples": facts}])
    assert kinds <= {fault.kind for fault in verdict.faults}
    assert verdict.ok == (not kinds)
