import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.studies.reports import render
from d2t_jax.studies.stored_runs import find_runs
from d2t_jax.studies.sweeps import plan
from d2t_jax.studies.sweeps.driver import run_sweep
from d2t_jax.sweep import Sweep
from tests import tiny

HOSTILE = "</script><img src=x onerror=document.title='run'>"
BROWSER_FLAGS = """headless disable-gpu disable-quic no-first-run disable-background-networking
    disable-component-update disable-sync disable-dev-shm-usage"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two copy baselines, of which the second has had its texts spoiled."""
    root = tmp_path_factory.mktemp("report")
    odd = Record((Fact("😀 Zoë", "says", HOSTILE),), (f"Zoë says {HOSTILE}",), category="<b>Odd")
    plain = [Record(x.facts, x.references, category="Plain") for x in tiny.records(24)]
    for split in ("train", "test"):
        tiny.write_records(root / f"data/{split}.jsonl", [odd, *plain])
    train_run(tiny.config(model__kind="copy", data__path=root / "data"), root / "copy")
    spoiled = shutil.copytree(root / "copy", root / "<i>spoiled") / "predictions/test.txt"
    spoiled.write_text(spoiled.read_text().replace("jazz", "42"))
    return [str(root / "copy"), str(root / "<i>spoiled")]


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or pytest.fail("Run .ci/chromium first.")
    for flag in BROWSER_FLAGS.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as opened:
        yield opened


def test_the_page_has_the_runs_own_scores_and_curves(trained_run, runs, tmp_path):
    output = tmp_path / "report.html"
    tiny.call("report", trained_run, *runs, f"--output={output}")
    page = output.read_text()
    bleu = json.loads((trained_run / "scores/test.json").read_text())["bleu"]
    assert f"<b>{bleu:.2f}</b>" in page
    assert page.count('class="examples"') == 2
    assert 'alt="Loss "' in page
    assert "://" not in page
    output.write_text("mine")
    assert "--overwrite" in tiny.call("report", trained_run, f"--output={output}", status=2)[1]


def test_a_sweep_is_shown_by_its_labels_and_against_its_training_sizes(tiny_inputs, tmp_path):
    keys = {"data.path": tiny_inputs["data__path"], "model.kind": "copy"}
    sweep = Sweep(config="quickstart", keys=keys, grid={"data.train_size": (5, 50)}, figures=())
    points = plan.plan(sweep, tmp_path)
    run_sweep(sweep, points, plan.distinct_runs(points), tmp_path / "results/sizes")
    for folder in (tmp_path, tmp_path / "results/sizes"):
        runs = find_runs([str(folder)], None)
        assert [each.name for each in runs] == ["data.train_size=5", "data.train_size=50"]
    assert 'alt="Against training size: bleu"' in render(runs, ["bleu"])


def test_texts_are_not_shown_against_other_inputs(runs, tmp_path):
    for split in ("train", "test"):
        tiny.write_records(tmp_path / f"{split}.jsonl", tiny.records(25, seed=1))
    with pytest.raises(UserError, match="scored on other inputs"):
        render(find_runs(runs, str(tmp_path)), None)


@pytest.mark.real_data
def test_examples_can_be_searched_and_stay_text_in_a_browser(runs, browser, tmp_path):
    (tmp_path / "report.html").write_text(render(find_runs(runs, None), None))
    browser.get((tmp_path / "report.html").as_uri())

    def texts(selector):
        return [each.text for each in browser.find_elements(By.CSS_SELECTOR, selector)]

    def control(selector):
        return browser.find_element(By.CSS_SELECTOR, selector)

    assert texts("output") == ["1 to 10 of 25"]
    assert HOSTILE in texts(".text")[0]
    assert texts("mark")[0] == "😀 Zoë"
    assert (browser.title, texts("i, article img")) == ("d2t_jax report", [])
    control(".next").click()
    assert texts("output") == ["11 to 20 of 25"]

    control(".faulty").click()
    with_jazz = sum(any(x.object == "jazz" for x in each.facts) for each in tiny.records(24))
    assert texts("output")[0].endswith(f"of {with_jazz}")
    assert set(texts(".flag")) == {"missing: jazz", "not in the input: 42"}
    control(".faulty").click()
    control("[type=search]").send_keys("ZOE says")
    assert texts("output") == ["1 to 1 of 1"]
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("named", ["own/rows.csv", "../rows.csv", "link.csv", "{tmp}/rows.csv"])
def test_a_patterns_file_brings_only_a_table_of_its_own_folder_into_a_report(tmp_path, named):
    (folder := tmp_path / "received/own").mkdir(parents=True)
    for place in (tmp_path, folder):
        (place / "rows.csv").write_text("item,price,text\nMug,4,Mug costs 4.\n")
    (folder.parent / "link.csv").symlink_to(tmp_path / "rows.csv")
    lines = [f"# --data_path={named.format(tmp=tmp_path)}", "{item} costs {price}."]
    (folder.parent / "a.patterns").write_text("\n".join(lines))
    is_own = named.startswith("own")
    _, err = tiny.call("report", "received/a.patterns", cwd=tmp_path, status=0 if is_own else 2)
    assert (tmp_path / "report.html").exists() == is_own
    assert "--data_path" in err
