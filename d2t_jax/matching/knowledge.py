"""What the guard knows of a model's training data."""

import dataclasses
import json
from collections.abc import Sequence

from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.matching import Matcher

FILE = "guard.json"

_MOST_FOR_ALIASES = 20_000


@dataclasses.dataclass(frozen=True)
class Knowledge:
    """The defaults are for a model whose training is unknown."""

    most_facts: int = 7
    """The largest input that it has seen."""
    aliases: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    @classmethod
    def learn(cls, train: Sequence[Record]) -> "Knowledge":
        sizes = (len(record.facts) for record in train if record.references)
        aliases = Matcher.learn(spread(train, _MOST_FOR_ALIASES)).aliases
        return cls(max(sizes, default=0) or cls.most_facts, aliases)

    @classmethod
    def from_json(cls, text: str) -> "Knowledge":
        return cls(**json.loads(text))

    def matcher(self) -> Matcher:
        return Matcher(self.aliases)

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=1, ensure_ascii=False) + "\n"
