"""Augmented copies of training texts, their counts, and their files in a run folder."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from etils import epath

from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.files import write_whole

_COPIES, _REPORT = "copies.jsonl", "augmentation.json"


class AugmentedExample(NamedTuple):
    record: int
    reference: int
    """The original is `records[record].references[reference]`."""
    strategy: str
    text: str
    """For an erased copy, this is the text before erasing, which happens anew each epoch."""
    erasable: Sequence[int] = ()
    """The words that erasing may take, by their index in the model's form of the text or input."""
    facts: Sequence[Sequence[str]] = ()
    """The copy's own input, if values were swapped."""

    def as_record(self, records: Sequence[Record]) -> Record:
        original = records[self.record]
        facts = tuple(Fact(*fact) for fact in self.facts) or original.facts
        return dataclasses.replace(original, facts=facts, references=(self.text,))


@dataclasses.dataclass
class Tally:
    """The three counts add up to the texts times `augment.copies`."""

    made: int = 0
    skipped: int = 0
    """The strategy found nothing to change."""
    rejected: int = 0
    """The copy was untrue or too long."""
    seconds_per_batch: float = 0.0
    """The time to make the copies of `train.batch_size` texts, even if they came from the cache."""


class Augmentation(NamedTuple):
    copies: Sequence[AugmentedExample]
    report: Mapping[str, Tally]
    """The counts of each strategy."""

    def write(self, folder: epath.Path) -> None:
        lines = (json.dumps(copy._asdict(), ensure_ascii=False) + "\n" for copy in self.copies)
        write_whole(folder / _COPIES, "".join(lines))
        report = {name: dataclasses.asdict(tally) for name, tally in self.report.items()}
        write_whole(folder / _REPORT, json.dumps(report, indent=2) + "\n")

    @classmethod
    def read(cls, folder: epath.Path) -> "Augmentation":
        try:
            lines = (folder / _COPIES).read_bytes().splitlines()
            copies = [AugmentedExample(**json.loads(line)) for line in lines]
            stored = json.loads((folder / _REPORT).read_bytes())
            report = {name: Tally(**tally) for name, tally in stored.items()}
            if len(copies) != sum(tally.made for tally in report.values()):
                raise ValueError("they count different numbers of copies")
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise UserError(
                f"Cannot read {_COPIES} and {_REPORT} in {folder}: {error}. The run needs them to "
                "resume. Restore them, or start again in another --workdir."
            ) from error
        return cls(copies, report)
