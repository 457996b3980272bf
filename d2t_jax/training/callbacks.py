"""Tells plugins' callbacks what a run logs. On all hosts but the first, nothing is called."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from d2t_jax.plugins import Plugin
from d2t_jax.training import hosts
from d2t_jax.training.settings import CALLBACKS

Log = Callable[[int, dict[str, float]], object]
"""Takes a step and some of its values by name."""


class Audience(NamedTuple):
    """Who follows a run besides its own files."""

    config: Mapping[str, Any] | None = None
    """The run's keys, which TensorBoard shows."""
    logs: Sequence[Log] = ()
    stage: str = ""
    """In a run that trains several networks, this goes before the name of each value."""

    def tell(self, step: int, values: Mapping[str, float]) -> None:
        prefix = f"{self.stage}/" if self.stage else ""
        for log in self.logs if values else ():
            log(step, {prefix + name: value for name, value in values.items()})


@contextlib.contextmanager
def started(names: Sequence[str], workdir: str, config: Mapping[str, Any]) -> Iterator[Audience]:
    """A callback returns its `Log`, or yields it if it has something to close afterwards."""
    with contextlib.ExitStack() as stack:
        plugins = [CALLBACKS[name] for name in names if hosts.is_first()]
        yield Audience(config, [_start(plugin, workdir, config, stack) for plugin in plugins])


def _start(
    plugin: Plugin, workdir: str, config: Mapping[str, Any], stack: contextlib.ExitStack
) -> Log:
    if inspect.isgeneratorfunction(plugin.value):
        manager = functools.partial(contextlib.contextmanager(plugin.value), workdir, dict(config))
        log = plugin.run(lambda: stack.enter_context(manager()))
    else:
        log = plugin(workdir, dict(config))
    plugin.require(callable(log), "return or yield a function of a step and its values")
    return lambda step, values: plugin.run(lambda: log(step, values))
