"""Patterns: a table's few sentences in a file that a person reads, filled in for every row.

`lines` is the file's syntax, `formats` writes values, `covering` chooses a row's lines, `filling`
fills them, and `system` puts them together. `jinja_lines` runs those that have Jinja, with
`expressions`, `filters` and `values`. `drafting` writes such files. Nothing here needs JAX.
"""

from typing import TYPE_CHECKING

from d2t_jax.errors import UserError
from d2t_jax.systems.base import System
from d2t_jax.systems.registry import Recipe

if TYPE_CHECKING:
    from d2t_jax.systems.saved_model import SavedModel
    from d2t_jax.systems.training_run import TrainingRun

SUFFIX = ".patterns"
_NOT_TRAINED = "Patterns are not trained. Draft them with d2t patterns, or write them by hand."


def is_patterns_file(name: str) -> bool:
    return name.lower().endswith(SUFFIX)


class PatternsRecipe(Recipe):
    reads = ("model.name", "decode.guard")

    def prepare(self) -> None:
        raise UserError(_NOT_TRAINED)

    def train(self, run: "TrainingRun") -> None:
        raise UserError(_NOT_TRAINED)

    def load(self, model: "SavedModel") -> System:
        from d2t_jax.systems.patterns.system import PatternSystem

        if model.patterns is None:
            raise UserError(_NOT_TRAINED)
        return PatternSystem(model.patterns)
