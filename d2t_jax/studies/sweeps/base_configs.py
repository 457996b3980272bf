"""The configs that a sweep's runs start from, which its workdir keeps in their resolved form.

After an upgrade a sweep goes on with those, whatever has become of defaults and bundled configs.
"""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Collection, Iterator
from pathlib import Path

from etils import epath

import d2t_jax
from d2t_jax.config import Config, load_config
from d2t_jax.data.cache import digest_files
from d2t_jax.errors import UserError
from d2t_jax.files import write_whole
from d2t_jax.systems import migrate
from d2t_jax.systems.run_folder import Manifest, RunFolder

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class BaseConfig:
    config: Config
    path: Path
    is_current: bool
    """Whether it is what its name gives in this version, and not what it gave in an earlier one."""

    def store(self) -> None:
        stored = {
            "format_version": migrate.FORMAT_VERSION,
            "current_in": d2t_jax.__version__ if self.is_current else None,
            "config": dataclasses.asdict(self.config),
        }
        write_whole(epath.Path(self.path), json.dumps(stored, indent=2) + "\n")


def resolve(name: str, workdir: Path, varied: Collection[str]) -> BaseConfig:
    """The config `name` as this workdir uses it. Its runs may differ from it in `varied`."""
    config = today = load_config(name)
    path = workdir / "configs" / f"{_file_stem(name)}.json"
    if not path.exists():
        config = migrate.swept_config(today, _manifests(workdir), varied)
    else:
        try:
            stored = json.loads(path.read_bytes())
            # Within a version, a difference comes from the user, as by a module that the file uses.
            if stored["current_in"] != d2t_jax.__version__:
                config = migrate.stored_config(stored, path)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged: {error!r}") from error
    if kept := [f"{key}={x}" for key, x in config.keys().items() if x != today.keys()[key]]:
        _logger.warning(
            "%s has runs of %s from an earlier version, so the sweep keeps %s. For today's "
            "settings, choose another --workdir.",
            *(workdir, name, ", ".join(kept)),
        )
    return BaseConfig(config, path, is_current=not kept)


def _file_stem(name: str) -> str:
    """A user's file counts by its content, so that an edit to it takes effect."""
    path = Path(name).expanduser()
    return f"{path.stem}-{digest_files(path.parent, [path])[:10]}" if path.suffix == ".py" else name


def _manifests(workdir: Path) -> Iterator[Manifest]:
    for folder in sorted(workdir.glob("runs/*")):
        with contextlib.suppress(UserError):  # A damaged run fails alone, when its turn comes.
            yield RunFolder(folder).manifest()
