"""The checks of plugins. All that are registered or installed apply, so no config names them."""

import functools
from collections.abc import Callable, Sequence

from d2t_jax.checking.verdicts import Verdict, combined
from d2t_jax.data.records import Record
from d2t_jax.plugins import Plugin, Registry

Check = Callable[[Sequence[Record], Sequence[str]], Sequence[Verdict]]


def _verdicts(plugin: Plugin, records: Sequence[Record], texts: Sequence[str]) -> list[Verdict]:
    verdicts = plugin.run(lambda: list(plugin.value(records, texts)))
    plugin.require(
        len(verdicts) == len(texts) and all(isinstance(x, Verdict) for x in verdicts),
        "return a Verdict for each text",
    )
    return verdicts


CHECKS: Registry[Check] = Registry("check", adapt=lambda x: functools.partial(_verdicts, x))


def with_registered(check: Check) -> Check:
    """`check`, with the faults that the plugins' checks find added to its own."""

    def all_checks(records: Sequence[Record], texts: Sequence[str]) -> list[Verdict]:
        own, *others = (each(records, texts) for each in (check, *CHECKS.values()))
        return list(map(combined, zip(own, *others, strict=True)) if others else own)

    return all_checks


def registered_digests() -> list[str]:
    """These change with the source of any check, and so with what a guard lets pass."""
    return [plugin.digest for plugin in map(CHECKS.plugin, CHECKS) if plugin]
