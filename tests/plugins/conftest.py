import re
import sys
from pathlib import Path

import pytest

from d2t_jax import plugins


@pytest.fixture(autouse=True)
def _own_plugins(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "_registered", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def manual():
    """Writes the examples of docs/plugins.md as mine.py."""
    page = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
    (path := Path("mine.py")).write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    return path
