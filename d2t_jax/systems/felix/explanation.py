"""The steps of an edited text, for people and for programs."""

from collections.abc import Sequence
from typing import Any

from d2t_jax.systems.felix.steps import Step


def as_json(steps: Sequence[Step]) -> list[dict[str, Any]]:
    return [
        {"template": step.template, "sentence": step.sentence, "text": step.text}
        | ({"arranged": step.arranged} if step.arranged else {})
        | (step.changes._asdict() if step.changes else {})
        | ({"refused": step.refused} if step.refused else {})
        for step in steps
    ]


def as_text(number: int, steps: Sequence[Step]) -> str:
    lines = []
    for index, step in enumerate(as_json(steps), 1):
        lines.append(f"Input {number}, step {index}")
        step["text"] = step.pop("text")
        for name, value in step.items():
            if value:
                lines.append(
                    f"  {name:<10}{value if isinstance(value, str) else ' | '.join(value)}"
                )
    return "\n".join(lines)
