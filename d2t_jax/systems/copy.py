"""The copy baseline (Sampson 2023, section 4.2.2): the input itself, without its markup."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from d2t_jax.data.corpora import E2E_SLOTS
from d2t_jax.data.records import Fact, Record
from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.systems.registry import Recipe

if TYPE_CHECKING:
    from d2t_jax.systems.saved_model import SavedModel
    from d2t_jax.systems.training_run import TrainingRun


class CopyRecipe(Recipe):
    def idle_keys(self) -> tuple[str, ...]:
        """The baseline takes the config of a model, so that the two are compared on equal data."""
        model = (f"model.{key}" for key in vars(self.config.model) if key != "kind")
        return ("text.", "train.", "decode.", "augment.", *model)

    def train(self, run: "TrainingRun") -> None:
        run.begin()

    def load(self, model: "SavedModel") -> System:
        return CopySystem()


class CopySystem(System):
    """Needs no model and no training. Its scores show how far copying gets on a data set.

    Values keep their underscores and predicates their camel case. The thesis says that it split
    them, but its Table 4.1 comes out only if they stay whole.
    """

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        for record in records:
            one_line = " ".join((record.source or " ".join(_parts(record.facts))).split())
            yield Output(record, [Candidate(one_line, score=0.0, hit_limit=False)])


def _parts(facts: Sequence[Fact]) -> list[str]:
    """Triples are copied whole. E2E's slot names count as markup, so only its values are."""
    subjects = {fact.subject for fact in facts}
    if len(subjects) == 1 and all(fact.predicate in E2E_SLOTS for fact in facts):
        return [*subjects, *(fact.object for fact in facts)]
    return [part for fact in facts for part in fact]
