"""The Python interface, which `d2t_jax` hands on. JAX is imported when it is first needed."""

import dataclasses
import functools
import os
import pathlib
import pickle
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from d2t_jax import plugins
from d2t_jax.checking.registered import with_registered
from d2t_jax.config import Config, load_config
from d2t_jax.data.datasets import GivenData
from d2t_jax.data.objects import as_records
from d2t_jax.data.readers import FileOptions, InputFile, is_record_file
from d2t_jax.data.records import BareRow, Record
from d2t_jax.decoding.settings import Guard
from d2t_jax.errors import require
from d2t_jax.metrics import scoring, significance
from d2t_jax.metrics.catalog import by_reported_name
from d2t_jax.metrics.predictions import References, read_references
from d2t_jax.systems import chat
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.wording import BUILT_IN

if TYPE_CHECKING:
    from d2t_jax.checking.verdicts import Verdict
    from d2t_jax.systems.base import Candidate, Output, System
    from d2t_jax.systems.seq2seq.likelihood import Likelihood


class DataFrame(Protocol):
    def itertuples(self) -> Iterable[Any]: ...


Path = str | os.PathLike[str]
Item = Record | Mapping[str, Any]
Data = os.PathLike[str] | DataFrame | Item | Iterable[Item]
"""A file's Path, a DataFrame, an Arrow table, or dicts and records. A dict is a row, a record as in
JSON, or a batch with a list or an array for each column."""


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


class Score(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """The 95% bootstrap interval, or None for one input or a count of distinct words."""
    signature: str
    """What another paper needs to know to get the same figure."""


class _Address(NamedTuple):
    """What another process needs to open the same model."""

    name: str
    revision: str | None
    """A hub model's commit, or the name of a chat server's model."""
    overrides: bytes
    """They are pickled, so that an address can be a key."""
    digest: str
    plugins: frozenset[str]
    """The files and modules of the plugins that may bear on its texts."""


class _Loaded:
    def __init__(self, name: str, overrides: Mapping[str, object], revision: str | None) -> None:
        from d2t_jax.outputs.resuming import model_digest
        from d2t_jax.systems.saved_model import SavedModel

        if chat.is_url(name):
            server = chat.open_server(name, revision)
            model = SavedModel.served(server, overrides)
            name, revision = server.url, server.model_name
        else:
            model = SavedModel.open(name, overrides, revision)
            name, revision = name if model.revision else str(model.folder.path), model.revision
        self.model = model
        self._system, self._guarded = model.load(), dict[tuple[str, bool], "System"]()
        self._online = functools.cache(self._system.online)
        config, family = model.config, model.manifest and model.manifest.family
        chosen = {config.text.linearization, config.decode.mbr, config.model.kind, family}
        origins = frozenset(plugins.origins(chosen))
        self.address = _Address(
            name, revision, pickle.dumps(overrides), model_digest(model), origins
        )
        # One call keeps every device busy, so threads lose little by taking turns.
        self._lock = threading.Lock()

    def outputs(self, records: Sequence[Record], guard: Guard) -> list["Output"]:
        from d2t_jax.guard import guarded

        with self._lock:
            if (key := (guard, len(records) == 1)) not in self._guarded:
                system = self._online() if len(records) == 1 else self._system
                self._guarded[key] = guarded(system, guard, self.model.profile, always_check=True)
            return list(self._guarded[key].stream(records))

    @functools.cached_property
    def likelihood(self) -> "Likelihood":
        """It reads the weights again, since search may have rounded its own."""
        from d2t_jax.systems.seq2seq.likelihood import Likelihood
        from d2t_jax.systems.seq2seq.system import Seq2SeqModel

        return Likelihood(Seq2SeqModel.load(self.model))

    def update(
        self, data: str, path: str, key: Sequence[str], guard: Guard, options: FileOptions
    ) -> dict[str, int]:
        from d2t_jax.guard import guarded
        from d2t_jax.outputs import texts, updating
        from d2t_jax.outputs.output_file import open_output

        with self._lock, open_output(path, data, overwrite=False, update=True) as output:
            updating.check_output(output)
            system = guarded(self._system, guard, self.model.profile, always_check=True)
            author = texts.Author(system, self.address.digest, guard)
            return updating.update(author, updating.open_input(data, options), output, key)


_reopening = threading.Lock()


@functools.lru_cache(maxsize=2)
def _reopened(address: _Address) -> _Loaded:
    """A worker may be sent the same generator with each batch, and loads its model once."""
    for origin in sorted(address.plugins - plugins.origins()):
        plugins.load(origin)
    loaded = _Loaded(address.name, pickle.loads(address.overrides), address.revision)
    require(
        loaded.address.digest == address.digest,
        f"{address.name} is not the model that this Generator was loaded from. Load it again.",
    )
    return loaded


class Generator:
    """A model that is ready to write. `load` and `fit` make one.

    Several threads may share it. It is pickled as the model's name, without the weights.
    """

    def __init__(self, address: _Address, loaded: _Loaded | None = None) -> None:
        self._address, self._loaded = address, loaded

    def __reduce__(self) -> tuple[type["Generator"], tuple[_Address]]:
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
        rows = _rows(data, model.file_options(_data_keys(reading)))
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
        records = _read(data, model.file_options(_data_keys(reading)))
        given = _one_for_each(texts, records)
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
        options, guard = model.file_options(_data_keys(reading)), guard or model.guard
        return self._opened().update(os.fspath(data), os.fspath(output), columns, guard, options)

    def _opened(self) -> _Loaded:
        if self._loaded is None:
            with _reopening:
                self._loaded = _reopened(self._address)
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
    loaded = _Loaded(os.fspath(model), {**(overrides or {}), **prompt}, model_name)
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
    return load(job.run(_data_keys(reading)))


def read(data: Data | str, **reading: Any) -> list[Record]:
    """The records of `data`.

    `reading` takes subject_column, text_column, columns, missing, group_by, records and verbatim,
    and for a file also header_row, sheet, encoding, language and skip_invalid.
    """
    data = pathlib.Path(data) if isinstance(data, str) else data
    return _read(data, Config().override(_data_keys(reading)).data.file_options)


def score(
    texts: Iterable[str],
    data: Data | str,
    metrics: Sequence[str] = scoring.DEFAULT_METRICS,
    *,
    protocol: str | None = None,
    **reading: Any,
) -> dict[str, float]:
    """Each metric's score for one text for each record of `data`, which holds the references.

    The protocol is by default that of the challenge whose references these are.
    """
    return by_reported_name(_scores(texts, data, metrics, protocol, reading).overall)


def score_details(
    texts: Iterable[str],
    data: Data | str,
    metrics: Sequence[str] = scoring.DEFAULT_METRICS,
    *,
    protocol: str | None = None,
    **reading: Any,
) -> dict[str, Score]:
    """As `score`, with each figure's interval and signature."""
    scores, details = _scores(texts, data, metrics, protocol, reading), {}
    for name, measured in scores.measurements.items():
        found = significance.compare({name: [measured]}, scores.inputs)[name]
        details[name] = Score(found.score, found.interval, measured.signature)
    return by_reported_name(details)


def _scores(
    texts: Iterable[str],
    data: Data | str,
    metrics: Sequence[str],
    protocol: str | None,
    reading: Mapping[str, object],
) -> scoring.Scores:
    names, given = metrics.split(",") if isinstance(metrics, str) else metrics, _strings(texts)
    data = pathlib.Path(data) if isinstance(data, str) else data
    options = Config().override(_data_keys(reading)).data.file_options.for_scoring()
    if isinstance(data, os.PathLike) and is_record_file(os.fspath(data)):
        paths = [pathlib.Path(data).expanduser()]
        references = read_references(paths, options)
    else:
        paths, references = [], References(_read(data, options))
    records = references.records
    protocol = scoring.choose_protocol(protocol, records, paths, references.protocol)
    return scoring.score(given, records, protocol, names, breakdowns=False)


def check(
    texts: Iterable[str],
    data: Data,
    *,
    model: Path | None = None,
    model_name: str | None = None,
    nli_model: Path | None = None,
    allow_missing: bool = False,
    **reading: Any,
) -> list["Verdict"]:
    """Whether each text is true to its row or record of `data`. `reading` is as for `read`.

    `model` is a run whose wordings are also accepted, or the URL of a chat server that is asked as
    a second judge. `nli_model` is another entailment model. With `allow_missing`, a text that only
    leaves values out is ok.
    """
    from d2t_jax.checking import entailment, verifier
    from d2t_jax.outputs.checked_files import settings

    name = None if model is None else os.fspath(model)
    server = chat.server_at(name, model_name)
    profile, options = settings(None if server else name, _data_keys(reading))
    records = _read(data, options.for_checking())
    given = _one_for_each(texts, records)
    checker = verifier.Verifier(profile, os.fspath(nli_model or entailment.MODEL), allow_missing)
    verdicts = list(with_registered(chat.with_second_judge(checker, server))(records, given))
    if server:
        server.log_usage()
    return verdicts


def _strings(texts: Iterable[str]) -> list[str]:
    given = [texts] if isinstance(texts, str) else list(texts)
    require(all(isinstance(text, str) for text in given), "Each text must be a string.")
    return given


def _one_for_each(texts: Iterable[str], records: Sequence[Record]) -> list[str]:
    given = _strings(texts)
    require(
        len(given) == len(records),
        f"There are {len(given):,} texts for {len(records):,} records. Give one text for each.",
    )
    return given


def _data_keys(reading: Mapping[str, object]) -> dict[str, object]:
    if strangers := reading.keys() - set(FileOptions.names()):
        raise TypeError(f"Unknown keyword {min(strangers)!r}. Choose from {FileOptions.names()}.")
    return {f"data.{name}": value for name, value in reading.items()}


def _read(data: Data, options: FileOptions) -> list[Record]:
    return [row for row in _rows(data, options) if isinstance(row, Record)]


def _rows(data: Data, options: FileOptions) -> list[Record | BareRow]:
    # A service that passes on what a request holds must not hand out the files of its machine.
    require(
        not isinstance(data, str),
        "A string is no data. Give rows or records, or give a file as a pathlib.Path.",
    )
    if not isinstance(data, os.PathLike):
        return list(as_records(data, options))
    entries = InputFile(os.fspath(data), options).entries()
    return [entry for entry in entries if isinstance(entry, Record | BareRow)]
