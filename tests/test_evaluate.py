import json
import subprocess
import sys
import types

import pytest

import d2t_jax
from d2t_jax import evaluate
from d2t_jax.data.records import Record
from d2t_jax.matching.profile import DataProfile
from d2t_jax.metrics.scoring import score
from d2t_jax.runs import lifecycle

FILES = {
    "references.txt": "The Mill serves Thai food.\nFig is a Greek pub.\n",
    "references.csv": "mr,ref\n"
    '"name[The Mill], food[Thai]",The Mill serves Thai food.\n'
    '"name[Fig], food[Greek]",Fig is a Greek pub.\n',
    "inputs.jsonl": '{"slots": {"name": "Fig", "food": "Greek"}}\n',
    "lower.txt": "the mill serves thai food.\nfig is a greek pub.\n",
    "short.txt": "One line.\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, and gives its exit status and both its streams."""
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    # The command's own logging would outlive the test.
    monkeypatch.setattr("d2t_jax.command._log_to_stderr", lambda: None)

    def run(flags):
        monkeypatch.setattr(sys, "argv", ["evaluate", *flags.split()])
        with pytest.raises(SystemExit) as stop:
            evaluate.main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("flags", "protocol", "perfect"),
    [
        ("--references=references.txt", "webnlg2020", False),
        ("--references=references.csv", "e2e", True),
        ("--references=references.csv --protocol=webnlg2020", "webnlg2020", False),
    ],
)
def test_the_protocol_follows_the_references_and_is_printed(run, flags, protocol, perfect):
    status, out, _ = run(f"--predictions=lower.txt {flags}")
    assert status == 0
    assert f"protocol {protocol}:" in out
    assert out.startswith("BLEU 100.00  chrF++ 100.00") == perfect


def test_several_systems_are_keyed_by_file(run):
    flags = "--references=references.txt --metrics=chrf --json"
    alone = json.loads(run(f"--predictions=lower.txt {flags}")[1])
    both = json.loads(run(f"--predictions=lower.txt,references.txt {flags}")[1])
    assert "bleu" not in alone
    assert both["lower.txt"].pop("bootstrap")["chrf"]["p_value"] is None
    assert both["lower.txt"] == alone
    tested = both["references.txt"]["bootstrap"]["chrf"]
    assert tested["difference"] == pytest.approx(100 - alone["chrf"], abs=0.01)
    assert tested["p_value"] >= 0.5, "Two inputs prove nothing."
    twice = json.loads(run(f"--predictions=lower.txt,references.txt {flags} --metrics=chrf,ter")[1])
    assert twice["references.txt"]["bootstrap"]["chrf"]["p_value"] == 1
    assert alone["chrf"] < both["references.txt"]["chrf"] == 100


def test_each_input_has_its_own_scores_on_request(run, tmp_path):
    (tmp_path / "half.txt").write_text("The Mill serves Thai food.\nFig is nice.\n")
    flags = "--predictions=half.txt --references=references.csv --metrics=stated --per_example"
    assert json.loads(run(f"{flags} --json")[1])["per_example"] == [{"stated": 100}, {"stated": 50}]
    assert run(flags)[1].splitlines()[-1].split() == ["2", "50.00"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", (None, None, ["bleu", "chrf"], {}, None, "off")),
        (
            "--split=dev --protocol=e2e --metrics=bleu --length_penalty=0 --data_path=moved "
            "--guard=rerank",
            ("dev", "e2e", ["bleu"], {"decode.length_penalty": 0}, "moved", "rerank"),
        ),
    ],
)
def test_a_run_gets_only_the_flags_that_were_given(run, monkeypatch, flags, expected):
    calls, scores = [], score(["a b"], [Record((), ("a c",))])

    def evaluate_run(*arguments, aliases=None):
        calls.append(arguments)
        return scores

    monkeypatch.setattr(lifecycle, "evaluate_run", evaluate_run)
    monkeypatch.setattr("d2t_jax.runtime.start", lambda _: None)
    saved = types.SimpleNamespace(profile=DataProfile())
    monkeypatch.setattr(lifecycle.SavedModel, "open", lambda _: saved)
    _, out, _ = run(f"--model=runs/a --json {flags}")
    assert calls == [("runs/a", *expected)]
    assert json.loads(out) == scores.to_json()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--predictions=lower.txt", "Give both"),
        ("--model=runs/a --references=references.txt", "takes no --predictions or --references"),
        ("--model=runs/a --metrics=blue", "Did you mean 'bleu'"),
        ("--predictions=lower.txt --references=references.txt --beam_size=2", "--beam_size"),
        ("--predictions=lower.txt --references=references.txt --metrics=parent", "needs each"),
        ("--predictions=lower.txt --references=references.txt --bertscore_model=x", "no effect"),
        ("--predictions=absent.txt --references=references.txt", "absent.txt does not exist"),
        ("--predictions=lower.txt --references=.", "is a folder"),
        ("--predictions=lower.txt,short.txt --references=references.csv", "short.txt, 2 inputs"),
        ("--predictions=short.txt --references=inputs.jsonl", "References are missing"),
    ],
)
def test_a_mistake_gives_one_message_and_no_result(run, flags, message):
    status, out, err = run(flags)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_predictions_can_be_piped_and_need_no_jax(tmp_path):
    references = tmp_path / "references.txt"
    references.write_text(FILES["references.txt"])
    program = [sys.executable, "-X", "importtime", "-m", "d2t_jax.evaluate"]
    result = subprocess.run(
        [*program, "--predictions=-", f"--references={references}"],
        input=FILES["references.txt"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.startswith("BLEU 100.00")
    assert "jax" not in result.stderr.split()


def test_references_need_no_facts_unless_a_metric_does(run, tmp_path):
    values = [{"target": [text]} for text in FILES["references.txt"].splitlines()]
    (tmp_path / "bare.json").write_text(json.dumps({"language": "en", "values": values}))
    flags = "--predictions=references.txt --references=bare.json"
    assert run(flags)[1].startswith("BLEU 100.00")
    assert "needs each input's facts" in run(f"{flags} --metrics=stated")[2]
    assert d2t_jax.score([x["target"][0] for x in values], "bare.json")["chrf"] == 100


def test_python_scores_a_table_of_mrs_under_the_commands_protocol(tmp_path):
    (path := tmp_path / "mine.csv").write_text(
        'mr,ref\n"name[Alto], food[Thai]",Alto has Thai food.'
    )
    assert d2t_jax.score(["alto has thai food."], path)["bleu"] == pytest.approx(100)
