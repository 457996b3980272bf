"""The `Generator`, and the three ways to get one: `load`, `fit` and `draft`."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from d2t_jax.api.arguments import Data, Path, data_keys, one_for_each, records_of, rows_of
from d2t_jax.api.loaded import Address, Loaded, reopened
from d2t_jax.config import Config, load_config
from d2t_jax.data.datasets import GivenData
from d2t_jax.data.records import Record
from d2t_jax.decoding.settings import Guard
from d2t_jax.errors import require
from d2t_jax.systems import chat
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.wording import BUILT_IN

if TYPE_CHECKING:
    from d2t_jax.systems.base import Candidate, Output


@dataclasses.dataclass(frozen=True)
class Text:
    """A text and what is known of it."""

    text: str
    method: str
    """model, split, template or pattern, or none for a row of one cell."""
    missing: list[str]
    """The values that it does not state."""
    invented: list[str]
    """Its numbers that the input does not have, and the values of other rows."""
    review: str = ""
    """Why a person should read the text. It is empty for a good one."""
    candidates: Sequence["Candidate"] = dataclasses.field(default=(), compare=False, repr=False)
    """The `decode.n_best` texts, this one first. Each has a `text` and a `score`."""
    fallback: str = ""
    """Why the built-in wording stands in for the model's text, if it does."""


class Generator:
    """A model that is ready to write. `load` and `fit` make one.

    Several threads may share it. It is pickled as the model's name, without the weights.
    """

    def __init__(self, address: Address, loaded: Loaded | None = None) -> None:
        self._address, self._loaded = address, loaded

    def __reduce__(self) -> tuple[type["Generator"], tuple[Address]]:
        return Generator, (self._address,)

    def generate(self, data: Data, *, guard: Guard | None = None, **reading: Any) -> list[str]:
        """One text for each row or record, in order.

        `guard` is by default the run's own, or else `verified`. `reading` is as for `read`.
        """
        return [each.text for each in self.generate_details(data, guard=guard, **reading)]

    def generate_details(
        self, data: Data, *, guard: Guard | None = None, **reading: Any
    ) -> list[Text]:
        """As `generate`, with how each text came about and what it lacks."""
        model = self._opened().model
        rows = rows_of(data, model.file_options(data_keys(reading)))
        records = [row for row in rows if isinstance(row, Record)]
        texts = map(_as_text, self._opened().outputs(records, guard or model.guard))
        return [
            next(texts) if isinstance(x, Record) else Text("", "none", [], [], str(x)) for x in rows
        ]

    def log_probability(self, texts: Iterable[str], data: Data, **reading: Any) -> list[float]:
        """The natural logarithm of each text's probability, given its row or record of `data`.

        It is the sum over the text's tokens and its end, with no length penalty.
        """
        model = self._opened().model
        records = records_of(data, model.file_options(data_keys(reading)))
        given = one_for_each(texts, records)
        return self._opened().likelihood(list(map(model.profile.interpret, records)), given)

    def update(
        self,
        data: Path,
        output: Path,
        *,
        key: str | Sequence[str] = (),
        guard: Guard | None = None,
        **reading: Any,
    ) -> dict[str, int]:
        """Brings the file `output` up to date with the file `data`, as `generate --update` does.

        Returns how many texts are new, changed, kept and removed.
        """
        model = self._opened().model
        columns = [key] if isinstance(key, str) else list(key)
        options, guard = model.file_options(data_keys(reading)), guard or model.guard
        return self._opened().update(os.fspath(data), os.fspath(output), columns, guard, options)

    def _opened(self) -> Loaded:
        if self._loaded is None:
            self._loaded = reopened(self._address)
        return self._loaded


def _as_text(output: "Output") -> Text:
    found = output.findings
    missing, candidates = found.words("missing"), tuple(output.candidates)
    return Text(
        output.text,
        output.method,
        missing,
        found.invented,
        output.review,
        candidates,
        output.fallback,
    )


def load(
    model: Path = BUILT_IN,
    overrides: Mapping[str, object] | None = None,
    *,
    model_name: str | None = None,
    instruction: str | None = None,
) -> Generator:
    """Opens a run, export, hub id, patterns file, lexicon or URL, or else the built-in wording.

    `overrides` are keys of its config, and `instruction` stands for `prompt.instruction`.
    `model_name` chooses among the models of the chat server at a URL.
    """
    chat.check_model_name(os.fspath(model), model_name)
    prompt = {"prompt.instruction": instruction} if instruction else {}
    loaded = Loaded(os.fspath(model), {**(overrides or {}), **prompt}, model_name)
    return Generator(loaded.address, loaded)


def fit(
    config: Path | Config,
    workdir: Path,
    overrides: Mapping[str, object] | None = None,
    *,
    train: Any = None,
    dev: Any = None,
    test: Any = None,
) -> Generator:
    """Trains or resumes as the command `train` does, and opens the run.

    `train`, `dev` and `test` replace the config's data. Each is a grain source or data set of
    records or dicts, or any other data but a file.
    """
    from d2t_jax.runs.lifecycle import train_run

    if isinstance(config, Config):
        config = config.override(overrides or {})
    else:
        config = load_config(os.fspath(config), overrides)
    splits = {"train": train, "dev": dev, "test": test}
    if given := {name: data for name, data in splits.items() if data is not None}:
        require("train" in given, "Give `train` too, as `dev` and `test` replace all of the data.")
        folder = GivenData.store(given, config.data.file_options).folder
        config = config.override({"data.path": folder})
    recipe_for(config).warn_of_idle(overrides or {})
    train_run(config, os.fspath(workdir))
    return load(workdir)


def draft(
    data: Path,
    output: Path,
    *,
    examples: Path | None = None,
    model: Path | None = None,
    model_name: str | None = None,
    instruction: str | None = None,
    nli_model: Path | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> Generator:
    """Drafts patterns for the file `data` as the command `patterns` does, and opens them."""
    from d2t_jax.checking import entailment
    from d2t_jax.runs.drafting import DraftJob

    job = DraftJob(
        input=os.fspath(data),
        output=os.fspath(output),
        overwrite=overwrite,
        examples=None if examples is None else os.fspath(examples),
        model=None if model is None else os.fspath(model),
        model_name=model_name,
        instruction=instruction,
        nli_model=os.fspath(nli_model or entailment.MODEL),
    )
    return load(job.run(data_keys(reading)))
