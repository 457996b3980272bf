"""A record as a chat model sees it: JSON, in which a cell cannot pass for a part of the prompt."""

import json
import re
from collections.abc import Callable, Iterable, Sequence

from d2t_jax.data.records import Record
from d2t_jax.language.words import fold
from d2t_jax.matching.renderings import spelled

SERIES = """\
Code has summed up each series of numbers under names that end in .first, .last, .lowest, .highest \
and .change, which is the last less the first and says nothing of what lies between. .at says \
when. .times says how often, if the value was reached more than once, and .at is then the first."""
_MOST_NAMED = 30


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()


def data_of(record: Record) -> dict[str, dict[str, str | list[str]]]:
    """Each subject's values by their names, as in {"Arlo": {"extras": ["lid", "tap"]}}."""
    spell = str if record.header else spelled
    found: dict[str, dict[str, list[str]]] = {}
    for subject, predicate, value in record.facts_to_state:
        found.setdefault(spell(subject), {}).setdefault(predicate, []).append(spell(value))
    return {
        subject: {name: some[0] if len(some) == 1 else some for name, some in values.items()}
        for subject, values in found.items()
    }


class Disclosure:
    """Tells the user of each column before any value of it is sent."""

    def __init__(self, announce: Callable[[str], None], *besides: str) -> None:
        """`besides` is what else each request holds."""
        self._announce, self._besides, self._told = announce, besides, set[str]()

    def __call__(self, records: Sequence[Record]) -> None:
        names = [record.header.subject if record.header else "subject" for record in records]
        names += (fact.predicate for record in records for fact in record.facts)
        new = [name for name in dict.fromkeys(names) if name not in self._told]
        if new and not self._told:
            self._announce("; ".join(filter(None, [f"each row's {listed(new)}", *self._besides])))
        elif new:
            self._announce(f"also {listed(new)}")
        self._told.update(new)


def listed(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def one_line(text: str, most: int | None = None) -> str:
    """A server's words, without anything that a terminal would obey."""
    shown = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(shown.split())[:most]


def words_of(text: str) -> list[str]:
    """Its runs of letters and of digits, without case and accents."""
    return re.findall(r"[^\W\d_]+|\d+", fold(text))
