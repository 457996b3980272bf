"""The parts of a patterns file that its model does not write."""

import textwrap
from collections.abc import Mapping, Sequence

from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.lines import Pattern
from d2t_jax.systems.patterns.system import labelled


def comment(text: str) -> str:
    wrapped = textwrap.wrap(text, 116, break_long_words=False, break_on_hyphens=False)
    # A line that began with "# --" would be read as a flag.
    return "\n".join(f"# {line}".replace("# --", "# - -") for line in wrapped)


def file_head(settings: Mapping[str, str | None], left_out: Sequence[str]) -> list[str]:
    flags = "\n".join(f"# --{name}={value}" for name, value in settings.items() if value)
    unstated = left_out and comment(f"No line states these columns: {', '.join(left_out)}")
    return [block for block in (flags, unstated) if block]


def plain_lines(table: ExampleTable, key: str) -> list[str]:
    return [str(Pattern(labelled(table.names[table.subject], table.names[key])))]
