"""Runs the commands that the manual shows, in order and in one folder, with tiny models and data.

The tutorial, the launch scripts and `--compile_for` have tests of their own, and so have the
theses' sweeps, which are only checked here.
"""

import csv
import re
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest

from d2t_jax import plugins
from d2t_jax.config import load_config
from tests import tiny

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIRST = ["README", "editing", "sweeps"]  # Other pages use their runs.
ELSEWHERE = ["tutorial", "launch"]
STAND_INS = {f"--split=test_{name}": "--split=test" for name in ("unseen_categories", "sampson")}
STAND_INS["--config.data.train_size=500"] = "--config.data.train_size=20"
STAND_INS["--config.data.extra=data/rel2text/train.json"] = "--config.data.extra=mine.jsonl"
STAND_INS["--steps=30"] = "--steps=2"
STAND_INS["--platform=gpu"] = "--platform=cpu"
STAND_INS["--input=d2t_jax/data/quickstart/test.jsonl"] = "--input=records.jsonl"


def commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)).replace("\\\n", "")
    lines = re.findall(r"^(?:d2t |python -m d2t_jax\.)(.*)", blocks, re.M)
    return [tuple(shlex.split(line, comments=True)) for line in lines]


def toy_keys(config, models, data):
    keys = {"data.path": data, "data.keep_overlap": True, "train.max_steps": 2}
    keys["data.test_split"] = "test"  # The toy data has no other.
    if config.model.kind in ("felix", "templates", "rule"):
        keys["edit.language_model"] = models["gpt2"]
    if config.model.kind == "felix":
        keys |= {"edit.teacher": "runs/b"} if config.edit.teacher else {}
        return keys | {"model.name": models["bert"], "edit.layers": 1, "edit.window": 32}
    if config.model.kind in ("templates", "rule"):
        return keys
    if config.model.kind == "transformer":
        keys |= {"model.layers": 1, "model.width": 16, "model.hidden_width": 16}
    else:
        keys |= {"model.name": models["t5"], "augment.substitute_model": models["bert"]}
    return keys | {"decode.length_factor": 0, "decode.length_margin": 6}


def at_toy_size(verb, flags, models, data):
    given = dict(flag.removeprefix("--").partition("=")[::2] for flag in flags)
    if verb == "sweep" and given["sweep"] == "augmentation" and "dry_run" not in given:
        keys = toy_keys(load_config("quickstart"), models, data)
        keys |= {"augmentation": "none,erase", "train.seed": 0}
        keys |= {"data.train_size": 20, "data.test_size": 4}
    elif verb == "sweep":
        return [*flags, "--dry_run"]
    else:
        keys = toy_keys(load_config(given["config"]), models, data) if "config" in given else {}
    if "config.mix.name" in given:
        keys["mix.path"] = "wikisplit"
    if "config.data.path" in given:
        keys.pop("data.path")
    # Of two flags for one key, the later counts.
    return [*(STAND_INS.get(x, x) for x in flags), *(f"--config.{k}={x}" for k, x in keys.items())]


def write_users_files(folder):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S)
    (folder / "mine.py").write_text("\n".join(examples))
    records = tiny.records(60)
    tiny.write_records(folder / "records.jsonl", records[:4])
    tiny.write_records(folder / "mine.jsonl", records)
    (folder / "texts.txt").write_text("".join(f"{x.references[0]}\n" for x in records[:4]))
    rows = [("name", "likes", "blurb")]
    rows += [(name, x, f"{name} likes {x}.") for name in tiny.NAMES for x in tiny.VALUES]
    (folder / "products.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    book = openpyxl.Workbook()
    for row in rows[:3]:
        book.active.append(row[:2])
    book.save(folder / "products.xlsx")
    (folder / "wikisplit").mkdir()
    row = "Ada likes tea and hates jazz .\tAda likes tea . <::::> Ada hates jazz .\n"
    for split in ("train", "validation"):
        (folder / f"wikisplit/{split}.tsv").write_text(row * 20)


def fill_in(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"disfluent": "no", "hallucinated": "yes"} for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.real_data
def test_the_manuals_commands_run(tiny_inputs, trained_run, data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "_registered", {})
    write_users_files(tmp_path)
    shutil.copytree(trained_run, tmp_path / "runs/b")
    models = {
        "t5": tiny_inputs["model__name"],
        "bert": tiny.write_bert(tmp_path / "bert", ["[unused1]", "[unused2]"]),
        "gpt2": tiny.write_gpt2(tmp_path / "gpt2"),
    }
    pages = sorted(PAGES, key=lambda page: page.stem not in FIRST)
    shown = [each for page in pages if page.stem not in ELSEWHERE for each in commands(page)]
    assert len(shown) > 30
    for verb, *flags in dict.fromkeys(shown):
        if any(flag.startswith("--compile_for") for flag in flags):
            continue
        if "--tally=sheet.csv" in flags:
            fill_in(tmp_path / "sheet.csv")
        shutil.rmtree(tmp_path / "exports", ignore_errors=True)  # Two pages make the same one.
        flags = [x.replace("kasner:webnlg", f"{data_dir}/templates/webnlg.json") for x in flags]
        flags = [x.replace("nlgi:webnlg", f"{data_dir}/templates/webnlg.json") for x in flags]
        tiny.call(verb, *at_toy_size(verb, flags, models, tiny_inputs["data__path"]), cwd=tmp_path)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "WORKSPACE.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
