"""A model as a folder that works without this package."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

from d2t_jax.errors import require
from d2t_jax.runs.loading import load_model
from d2t_jax.systems.felix import exporting as felix
from d2t_jax.systems.felix.stored import load_felix
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.seq2seq import exports as hf
from d2t_jax.systems.seq2seq.system import Model


def export_named(name: str, kind: str, output: Path) -> None:
    """Of what --model names."""
    run = RunFolder(name)
    if name and run.exists() and (config := run.manifest().config).model.kind == "felix":
        require(kind == "stablehlo", "transformers has no FELIX. Use --format=stablehlo.")
        _whole(functools.partial(felix.write, load_felix(run), config.edit), output)
    else:
        export(load_model(name), kind, output)


def export(model: Model, kind: str, output: Path) -> None:
    _whole(functools.partial(hf.write, model, kind), output)


def _whole(write: Callable[[Path], None], output: Path) -> None:
    """`output` appears whole or not at all."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        folder = Path(scratch) / "export"
        folder.mkdir()
        write(folder)
        folder.replace(output)
