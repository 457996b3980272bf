"""The interface of a system, and the output that it gives for each record."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar, get_args

from tqdm import tqdm

from d2t_jax import memory
from d2t_jax.checking.registered import Check
from d2t_jax.checking.verdicts import Verdict
from d2t_jax.data.records import Record
from d2t_jax.decoding.settings import Guard
from d2t_jax.errors import UserError

_WINDOW_SECONDS = 20.0
"""A guard finishes a window's texts together, so a kill loses the time that one takes."""
_MOST_GROWTH = 16
GUARDS = get_args(Guard)
METHODS = ("model", "split", "template")

Item = TypeVar("Item")


class Candidate(NamedTuple):
    text: str
    score: float
    """The log-probability, after the length penalty."""
    hit_limit: bool
    """The text was stopped by the length limit, and is probably unfinished."""


class Output(NamedTuple):
    record: Record
    candidates: list[Candidate]
    """The `n_best` texts, best first."""
    method: str = "model"
    """One of METHODS, or `pattern`. An editor gives `template` for a text that it left alone."""
    steps: Sequence[Mapping[str, str | list[str]]] = ()
    """How the text came about, as `--explain` shows it. Each step has the `text` after it."""
    spares: Iterable[Candidate] = ()
    """The other texts that the search has found."""
    verdict: Verdict | None = None
    """The guard's verdict on `text`, or None if the text has not been checked."""
    nlgi: Mapping[str, object] | None = None
    """NLGI's class of the text and the facts that it omits, if they were asked for."""
    review: str = ""
    """Why a person should read the text. It is empty for a good one."""
    fallback: str = ""
    """Why the guard has put the built-in wording in the place of the system's text, or a part."""

    @property
    def text(self) -> str:
        return self.candidates[0].text

    @property
    def findings(self) -> Verdict:
        """The verdict, for a caller that needs one. An unchecked text must not pass for sound."""
        assert self.verdict is not None, "Only a guarded system's outputs have a verdict."
        return self.verdict


class System(Protocol):
    """Anything that turns records into text. A subclass has to implement only `write`."""

    explains: bool = False
    """Whether its outputs have `steps`."""
    reviews: bool = False
    """Whether it marks doubtful outputs, in `review`."""
    is_approved: bool = False
    """Whether a person has read its wording. Its outputs have a verdict, and are never replaced."""
    knows_only_training: bool = False
    """Whether all that it can word comes from its training pairs, unlike a prompted model."""
    paraphrases: bool = False
    """Whether it rounds and rewords values, which only the check of `d2t check` can follow."""
    own_checks: Sequence[Check] = ()
    """The guard runs these too, for faults that only this system makes."""
    window: int = 2048
    """The most records that `outputs` hands to `write` at once."""

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        """One output for each record, in order.

        `places` are the records' positions in the whole input. A system that samples takes a
        record's random numbers from its place, and from nothing else in the batch.
        """

    def check(self, record: Record) -> None:
        """Raises a UserError for a record that `write` cannot take."""
        return None

    def accepts(self, record: Record) -> bool:
        try:
            self.check(record)
        except UserError:
            return False
        return True

    def revise(self, drafts: Sequence[Output]) -> Iterable[list[Candidate]]:
        """Returns for each draft that has failed the guard a text without its faults, or none."""
        return [[] for _ in drafts]

    def online(self) -> "System":
        """Returns the system for one record at a time, which compiles only in its first call."""
        return self

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        """Passes the outputs on, and then logs a summary of them."""
        return iter(outputs)

    def stream(
        self, records: Iterable[Record], places: Iterable[int] | None = None
    ) -> Iterator[Output]:
        """Yields outputs in the records' order. A bad record raises once those before it are out.

        If the records are a part of the input, `places` gives their positions in the whole.
        """
        return self.noted(self.outputs(records, places))

    def outputs(
        self, records: Iterable[Record], places: Iterable[int] | None = None
    ) -> Iterator[Output]:
        """As `stream`, without the summary.

        From an iterator, the first record goes alone, so that its text comes at once, and later
        windows are sized by time. A sequence is cut into the same windows in every run.
        """

        def checked() -> Iterator[Record]:
            for record in records:
                self.check(record)
                yield record

        pace, unused = _Pace(self.window), iter(itertools.count() if places is None else places)
        sizes = itertools.repeat(self.window) if isinstance(records, Sequence) else pace
        for window in windows(checked(), sizes):
            started = time.monotonic()
            yield from self.write(window, list(itertools.islice(unused, len(window))))
            pace.took(time.monotonic() - started)

    def generate(self, records: Iterable[Record]) -> list[str]:
        return [output.text for output in self.stream(records)]


class _Pace:
    """The sizes of windows, each from the time that the one before it took."""

    def __init__(self, largest: int) -> None:
        self._size, self._largest, self._shortest = 1, largest, math.inf

    def __iter__(self) -> Iterator[int]:
        while True:
            yield self._size

    def took(self, seconds: float) -> None:
        # Where even the quickest window is slow, a small one would leave the devices idle.
        self._shortest = min(self._shortest, seconds)
        allowed = max(_WINDOW_SECONDS, 2 * self._shortest)
        growth = allowed / max(seconds, allowed / _MOST_GROWTH)
        self._size = max(1, min(round(self._size * growth), self._largest))


def windows(records: Iterator[Item], sizes: Iterable[int]) -> Iterator[list[Item]]:
    """Reads some records at a time, so that memory does not grow with the input."""
    for size in sizes:
        window: list[Item] = []
        error = None
        try:
            for record in itertools.islice(records, size):
                window.append(record)
        except UserError as raised:
            error = raised
        if window:
            yield window
        if error:
            raise error
        if len(window) < size:
            return


def predict(system: System, records: Sequence[Record]) -> tuple[list[str], list[str]]:
    """Returns the text and the method of each record. The hosts of a run share the work."""
    from d2t_jax.training import hosts

    def write(places: Sequence[int]) -> list[tuple[str, str]]:
        outputs = system.stream([records[place] for place in places], places)
        disable = None if hosts.is_first() else True
        shown = tqdm(outputs, "decoding", len(places), leave=False, disable=disable)
        return [(output.text, output.method) for output in shown]

    with memory.explain_out_of_memory(memory.DECODING_CURE):
        found = hosts.dealt(range(len(records)), write)
    return [text for text, _ in found], [method for _, method in found]
