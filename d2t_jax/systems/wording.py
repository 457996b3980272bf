"""The system that needs no model: the built-in wording, with any lexicon of the user's."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from d2t_jax.checking.verdicts import Verdict
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.language import Language
from d2t_jax.language.parts_of_speech import phrase_types
from d2t_jax.language.words import spell_words
from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.systems.registry import Recipe
from d2t_jax.templates import lexicon
from d2t_jax.templates.wording import describe

if TYPE_CHECKING:
    from d2t_jax.systems.saved_model import SavedModel
    from d2t_jax.systems.training_run import TrainingRun

BUILT_IN = "built-in"
"""The name of the model that `generate` has when it is given none."""


def is_wording(name: str) -> bool:
    return name == BUILT_IN or name.lower().endswith(".lexicon")


class WordingRecipe(Recipe):
    reads = ("model.name", "decode.guard")

    def train(self, run: "TrainingRun") -> None:
        run.begin()

    def load(self, model: "SavedModel") -> System:
        name = model.config.model.name or BUILT_IN
        if name == BUILT_IN or not is_wording(name):
            return WordingSystem(lexicon.built_in())
        return WordingSystem(lexicon.Lexicon([Path(name).expanduser()]))


class WordingSystem(System):
    """Each of its clauses states one fact, so its texts need no check."""

    is_approved = True

    def __init__(self, known: lexicon.Lexicon) -> None:
        self._lexicon = known

    def check(self, record: Record) -> None:
        require(bool(record.facts), "The built-in wording states facts, and a text pair has none.")
        require(
            not record.language or Language(record.language).is_english,
            f"The built-in wording is English. For --language={record.language}, draft patterns "
            "with d2t patterns, and give them as --model.",
        )

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        texts = [describe(x.facts_to_state, x.header, self._lexicon, x.series) for x in records]
        for record, text in zip(records, texts, strict=True):
            candidate = Candidate(text, score=0.0, hit_limit=False)
            review = _doubt(record.header.guessed_flags) if record.header else ""
            yield Output(record, [candidate], "template", verdict=Verdict(), review=review)


@functools.lru_cache(maxsize=16)
def _doubt(guessed: tuple[str, ...]) -> str:
    """No example text shows what a column of 0 and 1 means. Only some names suit a count."""
    return "; ".join(
        f"{name!r} is read as no and yes (name it 'has {name}' or 'number of {name}')"
        for name in guessed
        if phrase_types(spell_words(name).lower().strip() or name) <= {"noun", "other"}
    )
