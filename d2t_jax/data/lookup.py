"""A cache of what a model made of each text, filled chunk by chunk."""

import itertools
import json
import logging
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from etils import epath
from tqdm import tqdm

from d2t_jax.data.cache import cache_folder, digest
from d2t_jax.files import write_whole

_VERSION = 1  # Raise it when a strategy or a search comes to give other results.
_logger = logging.getLogger(__name__)

Answer = Callable[[list[Any]], list[list[str]]]


class Entry(NamedTuple):
    texts: list[str]
    seconds: float
    """This entry's share of the time that its chunk took."""


class LookUp:
    """The model and its settings name a folder, and each question names its own entry.

    So corpora that overlap, as nested subsets do, share their work. A chunk is a file that appears
    whole under a name of its own: a kill loses one chunk at most, and processes need no lock.
    """

    def __init__(self, name: str, identity: Mapping[str, object]) -> None:
        self._name = name
        self.folder = cache_folder("lookups") / f"{name}-{digest([_VERSION, identity])}"

    def get(self, questions: Sequence[Any], answer: Answer, chunk: int) -> list[Entry]:
        """A question is a JSON value. `answer` is asked those that no process has answered yet."""
        keys = [digest(question) for question in questions]
        # Texts of like lengths need little padding, and few compiled shapes for a chunk.
        waiting = dict(sorted(zip(keys, questions, strict=True), key=lambda x: len(str(x[1]))))
        entries: dict[str, Entry] = {}
        read: set[Path] = set()
        unread: list[Path] = []
        with tqdm(desc=self._name, total=len(waiting), leave=False, disable=None) as bar:
            while waiting:
                # Another process may have added chunks meanwhile.
                if unread := unread or sorted(set(self.folder.glob("[!.]*.json")) - read):
                    found = _read(path := unread.pop())
                else:
                    path, found = self._add(dict(itertools.islice(waiting.items(), chunk)), answer)
                read.add(path)
                for key in found.keys() & waiting.keys():
                    entries[key] = found[key]
                    del waiting[key]
                bar.update(len(entries) - bar.n)
        return [entries[key] for key in keys]

    def _add(self, questions: Mapping[str, Any], answer: Answer) -> tuple[Path, dict[str, Entry]]:
        started = time.perf_counter()
        answers = answer(list(questions.values()))
        seconds = (time.perf_counter() - started) / len(questions)
        found = {key: Entry(texts, seconds) for key, texts in zip(questions, answers, strict=True)}
        path = self.folder / f"{uuid.uuid4().hex}.json"
        write_whole(epath.Path(path), json.dumps(found))
        return path, found


def _read(path: Path) -> dict[str, Entry]:
    try:
        return {key: Entry(*entry) for key, entry in json.loads(path.read_bytes()).items()}
    except (ValueError, TypeError, AttributeError):
        _logger.warning("%s is damaged, so its texts are made again. You can delete it.", path)
        return {}
