import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests import tiny

ROOT = Path(__file__).parents[1]


def test_a_wheel_holds_every_file_and_works_outside_the_checkout(tmp_path, tiny_inputs):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("d2t_jax", "configs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {
        str(path.relative_to(source)).replace("configs/", "d2t_jax/configs/")
        for path in source.rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("d2t_jax/")} == expected
        wheel.extractall(site)

    model = f"--config.model.name={tiny_inputs['model__name']}"
    environment = os.environ | {"PYTHONPATH": str(site)}
    flags = "--config=quickstart", model, "--json"
    out, _ = tiny.run("prepare", *flags, cwd=site, env=environment)
    assert json.loads(out)["test"]["inputs"] == 50
    out, _ = tiny.run("sweep", "--sweep=sampson_table_4_3", "--dry_run", cwd=site, env=environment)
    assert out.endswith("18 runs: 0 finished, 18 to do.\n")
