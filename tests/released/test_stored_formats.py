"""What a release stored must open in every later one. Add folders here, and never change one.

A folder is named after the commit that made it. `format_1` is of ee9c9fb too.
"""

import json
import shutil
from pathlib import Path

import pytest

import d2t_jax
from d2t_jax.studies.stored_runs import find_runs
from d2t_jax.systems.saved_model import SavedModel
from tests import tiny
from tests.released import record

HERE = Path(__file__).parent


def folders_with(name):
    found = [path.parent.name for path in sorted(HERE.glob(f"*/{name}"))]
    return pytest.mark.parametrize("expected", found, indirect=True)


@pytest.fixture
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / request.param, tmp_path / "moved"))
    return json.loads(Path("expected.json").read_text())


def content():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@folders_with("data")
def test_runs_and_exports_generate_what_they_did_and_stay_as_they_are(expected):
    before = content()
    for name, outputs in expected["outputs"].items():
        assert record.generated(name) == [(x, pytest.approx(y, rel=1e-3)) for x, y in outputs]
    assert content() == before


@folders_with("data")
def test_runs_resume_as_they_did(expected):
    for name, losses in expected["losses"].items():
        assert record.resumed(name) == pytest.approx(losses, rel=1e-3)
        assert record.resumed(name) == pytest.approx(losses, rel=1e-3), "Now in today's format."


@folders_with("sweep")
def test_a_half_done_sweep_ends_as_it_did(expected):
    assert "1 finished, 1 to do" in tiny.call("sweep", *record.SWEEP_FLAGS, "--dry_run")[0]
    assert record.swept() == {
        name: pytest.approx(losses, rel=1e-3) for name, losses in expected["sweep"].items()
    }
    assert "2 finished, 0 to do" in tiny.call("sweep", *record.SWEEP_FLAGS, "--dry_run")[0]
    assert [run.is_scored for run in find_runs(["sweep"], None)] == [True, True]


@folders_with("shop.patterns")
def test_patterns_fill_as_they_did(expected):
    assert d2t_jax.load("shop.patterns").generate(Path("shop.csv")) == expected["patterns"]


@folders_with("data")
def test_runs_and_exports_get_todays_guard_and_runs_know_their_predicates(expected):
    for name in expected["outputs"]:
        model = SavedModel.open(name)
        assert model.guard == "verified"
        if Path(name, "guard.json").exists() and model.manifest:
            assert (model.profile.knows("likes"), model.profile.knows("owns")) == (True, False)
