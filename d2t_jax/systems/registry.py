"""What a kind of system provides, and how one is found by `model.kind`.

A system is one folder with a `Recipe` in its __init__.py, and one line in `_BUILT_IN`. Another
package adds a system with an entry point in the group `d2t_jax.systems`:

    [project.entry-points."d2t_jax.systems"]
    retrieval = "my_package.retrieval:RetrievalRecipe"

Commands ask the recipe to check a config before they start JAX, so it imports JAX only in methods.
"""

from __future__ import annotations

import abc
import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from d2t_jax.errors import UserError, blaming, require
from d2t_jax.plugins import Registry

if TYPE_CHECKING:
    from pathlib import Path

    from matplotlib.figure import Figure

    from d2t_jax.config import Config
    from d2t_jax.data.records import Record
    from d2t_jax.decoding.settings import Guard
    from d2t_jax.systems.base import System
    from d2t_jax.systems.run_folder import RunFolder
    from d2t_jax.systems.saved_model import SavedModel
    from d2t_jax.systems.training_run import TrainingRun
    from d2t_jax.training.meter import Decoded, Meter, Stage

_BUILT_IN = {
    "hub": "d2t_jax.systems.seq2seq:PretrainedRecipe",
    "transformer": "d2t_jax.systems.seq2seq:TransformerRecipe",
    "felix": "d2t_jax.systems.felix:FelixRecipe",
    "templates": "d2t_jax.systems.felix:BaselineRecipe",
    "rule": "d2t_jax.systems.felix:BaselineRecipe",
    "patterns": "d2t_jax.systems.patterns:PatternsRecipe",
    "wording": "d2t_jax.systems.wording:WordingRecipe",
    "chat": "d2t_jax.systems.chat:ChatRecipe",
    "copy": "d2t_jax.systems.copy:CopyRecipe",
    "checker": "d2t_jax.systems.checker:CheckerRecipe",
}
RECIPES: Registry[type[Recipe]] = Registry("system", _BUILT_IN, adapt=lambda plugin: plugin.value)
OPT_IN_KEYS = ("train.loss", "train.transforms")
"""A system that reads their section reads these only if it also names them."""
_logger = logging.getLogger(__name__)


class Recipe(abc.ABC):
    """How one config's system is prepared, trained, loaded and exported.

    Keys are named by how they begin: "train." is a whole section, and "train.seed" is one key.
    """

    reads: tuple[str, ...] = ()
    """The keys that the system reads, besides `data` and `model.kind`. Others are refused."""
    refuses: tuple[str, ...] = ()
    """The exceptions within the sections that it reads."""

    def __init__(self, config: Config) -> None:
        self.config = config

    @property
    def guard(self) -> Guard:
        """The guard of `generate` and the API. Only a model's texts need to be verified."""
        if self.config.decode.guard != "auto":
            return self.config.decode.guard
        return "strict" if self.config.model.kind in ("patterns", "wording", "copy") else "verified"

    def accepts(self, key: str) -> bool:
        if key in OPT_IN_KEYS:
            return key in self.reads
        known = ("data.", "model.kind", *self.reads, *self.idle_keys())
        return key.startswith(known) and not key.startswith(self.refuses)

    def idle_keys(self) -> tuple[str, ...]:
        """The keys that are accepted, but have no effect with this config's other values.

        Setting one gives a warning, and sweep runs that differ only in these keys are one run.
        """
        return ()

    def uses(self, key: str) -> bool:
        """Whether the key has an effect on this config's run."""
        return self.accepts(key) and not key.startswith(self.idle_keys())

    def warn_of_idle(self, given: Iterable[str]) -> None:
        """Names those of the `given` keys that have no effect."""
        changed = self.config.changed_keys()
        if idle := [key for key in given if key in changed and not self.uses(key)]:
            _logger.warning("With this config, %s will have no effect.", ", ".join(idle))

    def exact_search_keys(self) -> dict[str, object]:
        """The overrides with which the system is scored: no shortcut, and float32 for `auto`.

        Its texts then depend neither on the hardware nor on whether an export writes them.
        """
        precision = self.config.decode.precision
        keys = {
            "decode.precision": "float32" if precision == "auto" else precision,
            "decode.exact": precision != "int8",
        }
        return {key: value for key, value in keys.items() if self.uses(key)}

    def search_signature(self) -> str:
        """Says how the texts are searched for, in the form of a metric's signature."""
        decode, parts = self.config.decode, []
        if self.uses("decode.beam_size"):
            sampling = f"t{decode.temperature},k{decode.top_k},p{decode.top_p},seed{decode.seed}"
            parts += [
                f"search:{'shortcuts' if decode.takes_shortcuts else 'exact'}",
                f"sample:{sampling},n{decode.n_best}"
                if decode.samples
                else f"beams:{decode.beams}",
                f"lp:{decode.length_penalty}",
                f"maxlen:{decode.length_factor}n+{decode.length_margin}",
            ]
        if self.uses("order.by"):
            parts += ["search:exact", f"order:{self.config.order.by}"]
        if self.uses("decode.precision"):
            parts.append(f"precision:{decode.precision}")
        return "|".join(parts)

    def check(self) -> None:
        """Raises a UserError if the config's values do not go together."""
        return None

    def completed(self, stored: Config | None) -> Config:
        """Returns the config with any values that it takes from elsewhere, such as another run.

        On a resume, `stored` is what this returned at the first start.
        """
        return self.config

    def prepare(self) -> None:
        """Downloads and checks the models that training needs, before any time is spent."""
        return None

    @abc.abstractmethod
    def train(self, run: TrainingRun) -> Any:
        """Calls `run.begin`, then trains or resumes. The result is the `step` of the scores."""

    @abc.abstractmethod
    def load(self, model: SavedModel) -> System:
        """Reads all that the system needs from the folder, which may be moved afterwards."""

    def export(self, model: SavedModel, file_format: str, folder: Path, with_data: bool) -> None:
        """Fills the empty `folder`. The format is `hf`, `peft` or `stablehlo`.

        Without `with_data`, nothing of the user's data may go in, but for what weights learned.
        """
        raise self._lacks_weights()

    def statistics(self, records: Sequence[Record], methods: Sequence[str]) -> dict[str, Any]:
        """Returns figures to store beside the test scores, given each text's `method`."""
        return {}

    def report_section(self, run: RunFolder) -> tuple[str, dict[str, Figure]] | None:
        """Returns a note and figures, if `d2t report` should show an analysis of the run."""
        return None

    def benchmark_stages(self, model: str | None) -> list[Stage]:
        """Returns what `d2t benchmark` trains, starting from `model` if that is given."""
        raise self._lacks_weights()

    def time_generation(
        self, model: SavedModel | None, records: Sequence[Record], meter: Meter
    ) -> Decoded:
        """Writes the texts that `d2t benchmark` times."""
        if model is None:
            raise UserError("This system's speed depends on its training. Give a run as --model.")
        return meter.time_system(self.load(model).generate, records, model.config.decode.precision)

    def _lacks_weights(self) -> UserError:
        return UserError(
            f"model.kind={self.config.model.kind} has no weights, so there is nothing to export "
            "and no training step to time."
        )


def recipe_for(config: Config) -> Recipe:
    """The recipe that `model.kind` names, once it has checked that the config suits it."""
    recipe = find_recipe(config.model.kind)(config)
    for key in config.changed_keys():
        require(
            recipe.accepts(key),
            f"{key} does not apply to model.kind={config.model.kind}. Leave it out.",
        )
    recipe.check()
    return recipe


def find_recipe(kind: str) -> type[Recipe]:
    with blaming("model.kind"):
        return RECIPES[kind]
