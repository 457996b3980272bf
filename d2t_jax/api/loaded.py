"""The model behind a `Generator`, and the address by which another process opens it again."""

import functools
import pickle
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from d2t_jax import plugins
from d2t_jax.data.readers import FileOptions
from d2t_jax.data.records import Record
from d2t_jax.decoding.settings import Guard
from d2t_jax.errors import require
from d2t_jax.systems import chat

if TYPE_CHECKING:
    from d2t_jax.systems.base import Output, System
    from d2t_jax.systems.seq2seq.likelihood import Likelihood


class Address(NamedTuple):
    """What another process needs to open the same model."""

    name: str
    revision: str | None
    """A hub model's commit, or the name of a chat server's model."""
    overrides: bytes
    """They are pickled, so that an address can be a key."""
    digest: str
    plugins: frozenset[str]
    """The files and modules of the plugins that may bear on its texts."""


class Loaded:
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
        self.address = Address(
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


def reopened(address: Address) -> Loaded:
    with _reopening:
        return _open_once(address)


@functools.lru_cache(maxsize=2)
def _open_once(address: Address) -> Loaded:
    """A worker may be sent the same generator with each batch, and loads its model once."""
    for origin in sorted(address.plugins - plugins.origins()):
        plugins.load(origin)
    loaded = Loaded(address.name, pickle.loads(address.overrides), address.revision)
    require(
        loaded.address.digest == address.digest,
        f"{address.name} is not the model that this Generator was loaded from. Load it again.",
    )
    return loaded
