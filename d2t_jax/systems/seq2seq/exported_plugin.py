"""Writes a plugin's linearisation as the linearization.py that an export carries."""

import ast
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from d2t_jax.data.records import Fact
from d2t_jax.errors import UserError
from d2t_jax.plugins import Plugin

_HEAD = '''"""Facts as one line of text, as the model was trained to read them."""

from __future__ import annotations
'''
_TAIL = '''
def linearize(facts, style=None):
    """Takes (subject, predicate, object) triples."""
    from collections import namedtuple

    fact = namedtuple("Fact", "subject predicate object")
    return plugin(tuple(fact(*triple) for triple in facts))
'''
_TRIAL = """
import json, sys
sys.path.insert(0, "")
from linearization import linearize
print(json.dumps(linearize(json.load(sys.stdin))))
"""


def write_linearization(plugin: Plugin, folder: Path, example: Sequence[Fact]) -> None:
    """Refuses one that does not give its own text for `example` with the standard library alone."""
    statements = []
    for name, statement in plugin.definitions.items():
        if not (plain := _without_registering(statement)):
            raise _refusal(plugin, f"`{name.rstrip('*')}` is no plain function or constant")
        statements.append(plain)
    source = "\n\n".join([_HEAD, *statements, _TAIL])
    (folder / "linearization.py").write_text(source, encoding="utf-8")
    command = [sys.executable, "-I", "-S", "-B", "-c", _TRIAL]
    trial = subprocess.run(
        command, input=json.dumps(example), cwd=folder, capture_output=True, text=True
    )
    if trial.returncode:
        raise _refusal(plugin, trial.stderr.strip().rpartition("\n")[2])
    if trial.stdout.splitlines()[-1:] != [json.dumps(plugin(example))]:
        raise _refusal(plugin, "it gives another text there")


def _without_registering(statement: str) -> str | None:
    """Other decorators stay, so one that the export lacks fails the trial."""
    try:
        tree = ast.parse(statement)
    except SyntaxError:
        return None
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            decorators = node.decorator_list
            node.decorator_list = [x for x in decorators if "register(" not in ast.unparse(x)]
        elif not isinstance(node, ast.Import | ast.Assign) or "register(" in statement:
            return None
    return ast.unparse(tree) + "\n"


def _refusal(plugin: Plugin, cause: str) -> UserError:
    return UserError(
        f"The {plugin} cannot go into an export, which runs without your plugin: {cause}. Only "
        "functions made with `def`, constants and the standard library can. The run itself still "
        "generates."
    )
