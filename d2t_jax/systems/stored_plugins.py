"""The plugins that a run or an export was made with. Their source is stored, and never run."""

import json
from collections.abc import Iterable
from pathlib import Path

from d2t_jax.config import Config
from d2t_jax.errors import UserError, require
from d2t_jax.plugins import Plugin
from d2t_jax.plugins.source import without_data
from d2t_jax.systems.run_folder import RunFolder

FILE = "plugins.json"


def files(plugins: Iterable[Plugin]) -> dict[str, str]:
    """The file that records these plugins, by its name. With no plugin there is none."""
    stored = {
        str(plugin): {
            "origin": Path(plugin.origin).name,
            "source": without_data(plugin.definitions),
        }
        for plugin in plugins
    }
    return {FILE: json.dumps(stored, indent=2, ensure_ascii=False) + "\n"} if stored else {}


def check(folder: RunFolder, config: Config, keys: Iterable[str]) -> None:
    """Refuses to go on if a plugin that these keys name is missing, or is not what it was."""
    stored = folder.read(FILE, json.loads) if (folder.path / FILE).exists() else {}
    for _, registry, name in config.choices(keys):
        if not (then := stored.get(label := f"{registry.kind} {name!r}")):
            continue
        require(
            name in registry,
            f"{folder.path} needs the {label}, which came from {then['origin']}. Give that as "
            "--plugin, or in Python import it first.",
        )
        now = without_data(plugin.definitions) if (plugin := registry.plugin(name)) else {}
        if changed := [x for x in then["source"] | now if then["source"].get(x) != now.get(x)]:
            raise UserError(
                f"The {label} has changed since {folder.path} was trained with it, in "
                f"`{changed[0]}`. {folder.path / FILE} has the code as it was. Restore that, or "
                "train a new run. If the change has no effect, delete its entry from that file."
            )
