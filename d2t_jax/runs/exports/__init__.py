"""A model as a folder that works without this package."""

import dataclasses
import functools
import inspect
import tempfile
from collections.abc import Callable
from pathlib import Path

import jinja2

from d2t_jax.data.records import Fact
from d2t_jax.errors import require
from d2t_jax.inputs import linearization, stand_ins
from d2t_jax.models.families import family
from d2t_jax.runs.exports import felix, hf, stablehlo
from d2t_jax.runs.loading import load_model
from d2t_jax.systems.felix.editing_folder import load_felix
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.seq2seq.system import Model

FORMATS = {"hf": hf.write, "stablehlo": stablehlo.write}

_EXAMPLE = (
    Fact("Ada_Lovelace", "birthPlace", "London"),
    Fact("Ada_Lovelace", "field", "Mathematics"),
    Fact("London", "country", "England"),
)


def export_named(name: str, kind: str, output: Path) -> None:
    """Of what --model names."""
    run = RunFolder(name)
    if name and run.exists() and (config := run.manifest().config).model.kind == "felix":
        require(kind == "stablehlo", "transformers has no FELIX. Use --format=stablehlo.")
        _whole(functools.partial(felix.write, load_felix(run), config.edit), output)
    else:
        export(load_model(name), kind, output)


def export(model: Model, kind: str, output: Path) -> None:
    _whole(functools.partial(_write_seq2seq, model, kind), output)


def _whole(write: Callable[[Path], None], output: Path) -> None:
    """`output` appears whole or not at all."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        folder = Path(scratch) / "export"
        folder.mkdir()
        write(folder)
        folder.replace(output)


def _write_seq2seq(model: Model, kind: str, folder: Path) -> None:
    """An export searches, and never samples."""
    model = dataclasses.replace(model, decode=model.decode.searching())
    FORMATS[kind](model, folder)
    texts = {
        **model.codec.files(),
        "linearization.py": inspect.getsource(linearization),
        "stand_ins.py": inspect.getsource(stand_ins),
        "README.md": _model_card(model, kind),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def _model_card(model: Model, kind: str) -> str:
    text = model.codec.settings
    template = Path(__file__).with_name("model_card.md.jinja").read_text(encoding="utf-8")
    return jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True).render(
        kind=kind,
        family=family(model.shape),
        base=None if Path(model.base).exists() or model.base == "transformer" else model.base,
        facts=[list(fact) for fact in _EXAMPLE],
        source=text.prefix + linearization.linearize(_EXAMPLE, text.linearization),
        text=text,
        decode=model.decode,
    )
