"""Published systems' outputs score what their papers report."""

import pytest

from d2t_jax.config import load_config
from d2t_jax.metrics.predictions import read_predictions, read_references
from d2t_jax.metrics.scoring import score
from d2t_jax.runs.lifecycle import evaluate_run, train_run

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize(
    ("outputs", "references", "protocol", "published"),
    [
        (
            "webnlg_2020.amazon.txt",
            "webnlg_2020/test/rdf-to-text-generation-test-data-with-refs-en.xml",
            "webnlg2020",
            {"bleu": 53.98, "chrf": 68.96},
        ),
        (
            "webnlg_2017.t5-small.txt",
            "webnlg_2017/test/testdata_with_lex.xml",
            "webnlg2017",
            {"bleu": 56.34},
        ),
        (
            "e2e.tgen.tsv",
            "e2e/testset_w_refs.csv",
            "e2e",
            {"bleu": 65.93, "rougeL": 68.50, "nist": 8.6094, "cider": 2.2338},
        ),
    ],
)
def test_published_figures(data_dir, outputs, references, protocol, published):
    records = read_references([data_dir / references]).records
    predictions = read_predictions(data_dir / "outputs" / outputs, records)
    scores = score(predictions, records, protocol, list(published))
    assert scores.overall == pytest.approx(published, abs=0.005)


@pytest.mark.parametrize(
    ("config", "folder", "published", "on_dev"),
    [("sampson_copy_webnlg", "webnlg_2020", 4.54, 7.43), ("sampson_copy_e2e", "e2e", 24.49, 5.06)],
)
def test_the_copy_baseline_equals_sampsons(data_dir, config, folder, published, on_dev, tmp_path):
    scores = train_run(load_config(config, {"data.path": data_dir / folder}), tmp_path)
    assert scores.overall["bleu"] == pytest.approx(published, abs=0.005)
    scores = evaluate_run(str(tmp_path), "dev_pairs", None, ["bleu"], {}, None)
    assert scores.overall["bleu"] == pytest.approx(on_dev, abs=0.005)
