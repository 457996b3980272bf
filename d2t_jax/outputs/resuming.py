"""Keeps each output of `generate` in NAME.progress, so that a stopped command loses none.

A line holds the digest of the model and the settings, that of the record and its place, and the
output. An output is used again only if both digests fit. Lines are only ever added, so a command
with a mistyped flag spoils nothing, and the file goes once the output is whole.
"""

import contextlib
import hashlib
import json
import logging
import os
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from etils import epath

from d2t_jax.checking.registered import registered_digests
from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.cache import code_digest, digest
from d2t_jax.data.records import Fact, Record
from d2t_jax.files import list_folder
from d2t_jax.outputs.ledger import beyond_facts, dumps
from d2t_jax.outputs.output_file import OutputFile
from d2t_jax.systems.base import Candidate, Output

if TYPE_CHECKING:
    from d2t_jax.systems.saved_model import SavedModel

_logger = logging.getLogger(__name__)
_MODEL_FILES = (".json", ".safetensors", ".bin", ".model", "vocab.txt", "merges.txt")


class SavedOutputs:
    """`saved_outputs` makes one."""

    def __init__(self, file: IO[bytes], settings: str) -> None:
        self._file, self._settings = file, settings.encode()
        self._offsets: dict[bytes, int] = {}
        self.others = 0
        """How many outputs it holds of another model or other settings."""
        file.seek(end := 0)
        for line in file:
            if not line.endswith(b"\n"):  # The kill came in the middle of it.
                break
            if line.startswith(self._settings):
                self._offsets[line.split(b" ", 1)[0]] = end
            else:
                self.others += 1
            end += len(line)
        file.truncate(end)

    @property
    def unused(self) -> int:
        return len(self._offsets)

    def find(self, record: Record, place: int) -> Output | None:
        if not self._offsets or (offset := self._offsets.pop(self._key(record, place), -1)) < 0:
            return None
        self._file.seek(offset)
        try:
            return _restored(record, json.loads(self._file.readline().partition(b" ")[2]))
        except (ValueError, TypeError):  # After a power cut, a disk may hold anything.
            return None

    def add(self, record: Record, place: int, output: Output) -> None:
        stored = dumps((output if output.spares == () else output._replace(spares=()))[1:]).encode()
        self._file.write(b"%s %s\n" % (self._key(record, place), stored))

    def flush(self) -> None:
        self._file.flush()

    def _key(self, x: Record, place: int) -> bytes:
        read = [place, x.facts, x.flags, x.source, x.text_so_far, x.references, x.id, x.category]
        found = hashlib.blake2b(dumps(read + beyond_facts(x)).encode(), digest_size=12)
        return self._settings + found.hexdigest().encode()


def _restored(record: Record, fields: list) -> Output:
    output = Output(record, *fields)
    output = output._replace(candidates=[Candidate(*each) for each in output.candidates])
    if output.verdict is None:
        return output
    stored, *rest = typing.cast(list, output.verdict)
    faults = tuple(Fault(*each)._replace(fact=each[2] and Fact(*each[2])) for each in stored)
    return output._replace(verdict=Verdict(faults, *rest))


@contextlib.contextmanager
def saved_outputs(output: OutputFile, settings: object) -> Iterator[SavedOutputs | None]:
    """None for a pipe. `settings` is a JSON value with the model and all else that texts need."""
    if not (output.path and output.final):
        yield None
        return
    path = output.final.with_name(f"{output.final.name}.progress")
    file = output.open_beside(path, "a+b")
    try:
        with file:
            saved = SavedOutputs(file, digest([code_digest(), settings]))
            if saved.unused:
                _logger.info("Going on from the %s texts in %s.", f"{saved.unused:,}", path)
            elif saved.others:
                _logger.warning(
                    "The %s texts in %s are of another model, other settings or another version "
                    "of d2t_jax, so this command starts anew. They stay there until it finishes.",
                    *(f"{saved.others:,}", path),
                )
            yield saved
    finally:
        if path.exists() and not path.stat().st_size:
            path.unlink()
    if saved.unused:
        _logger.info("%s of the saved texts no longer fitted the input.", f"{saved.unused:,}")
    output.afterwards.append(lambda: path.unlink(missing_ok=True))


def model_digest(model: "SavedModel") -> str:
    """Changes with the model's files, its overrides and their files. A copy has the same."""
    keys = model.config.keys()
    # The cure for too little memory is a smaller batch, which must not cost the work so far.
    given = {key: keys[key] for key in model.overrides if key != "decode.batch_size"}
    named = [x for each in given.values() for x in (each if isinstance(each, tuple) else [each])]
    paths = [os.path.expanduser(x) for x in named if isinstance(x, str)]
    paths = [x for x in paths if os.path.isfile(x) or os.path.isfile(Path(x, "config.json"))]
    own = model.revision or _contents(model.folder.path)
    files = [_contents(epath.Path(path)) for path in paths]
    choosing = [plugin.digest for plugin in model.config.plugins(["decode.mbr"])]
    return digest([own, given, files, *registered_digests(), *choosing])


def _contents(path: epath.Path) -> object:
    """A run's scores, logs and reports may change while its model stays the same."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    entries = sorted(list_folder(path))
    files = {x.name: _contents(x) for x in entries if x.name.endswith(_MODEL_FILES)}
    stages = [path, *(x for x in entries if x.is_dir())]
    return files, [names for stage in stages if (names := _names(stage / "checkpoints"))]


def _names(folder: epath.Path) -> dict[str, object]:
    """Orbax gives the files of each checkpoint new random names, so they need not be read."""
    return {x.name: _names(x) if x.is_dir() else None for x in list_folder(folder)}
