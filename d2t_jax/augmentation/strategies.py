"""Makes the augmented copies of a corpus, counts them, and keeps them in a run folder."""

import dataclasses
import itertools
import json
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from etils import epath

from d2t_jax.augmentation.protection import Protection
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.swapping import SwapAugmenter
from d2t_jax.augmentation.variants import VariantAugmenter
from d2t_jax.data.cache import Answer
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import UserError
from d2t_jax.files import write_whole
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.stand_ins import restore

_COPIES, _REPORT = "copies.jsonl", "augmentation.json"
TextToTexts = Callable[[Sequence[str]], Iterable[Sequence[str]]]
"""For each text, the finished outputs of a model, likeliest first."""
Rewriter = Callable[[Sequence[Any]], list[Answer]]
"""For each question, its candidates, best first. A question to `paraphrase` is a text, and one to
`substitute` is a text, its protected spans and a seed."""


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
    """The copy's own input, if values were swapped or left out."""
    draws: Sequence[str] = ()
    """What the training step chooses among: substitutions word by word, and paraphrases whole."""

    def as_record(self, records: Sequence[Record]) -> Record:
        original = records[self.record]
        facts = tuple(Fact(*fact) for fact in self.facts) or original.facts
        return dataclasses.replace(original, facts=facts, references=(self.text,))


@dataclasses.dataclass
class Tally:
    """The three counts add up to the texts times `augment.copies`, or to `augment.variants`."""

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


class _Original(NamedTuple):
    record: int
    reference: int
    text: str


class Augmenter:
    """Makes the copies of each strategy that the settings name."""

    def __init__(
        self, records: Sequence[Record], codec: TextCodec, settings: AugmentSettings
    ) -> None:
        self._records, self._codec, self._settings = records, codec, settings
        self._originals = [
            _Original(index, reference, " ".join(text.split()))
            for index, record in enumerate(records)
            for reference, text in enumerate(record.references)
        ]
        changes = not set(settings.strategies) <= {"duplicate", "swap", "vary"}
        self._protection = Protection(records) if settings.protect_values and changes else None

    def augment(self, rewriters: Mapping[str, Rewriter], batch_size: int) -> Augmentation:
        copies, report = [], {}
        for strategy in self._settings.strategies:
            wanted = len(self._originals) * self._settings.copies
            wanted = self._settings.variants if strategy == "vary" else wanted
            if strategy in ("duplicate", "erase"):
                made, rejected, seconds = self._repeated(strategy)
            elif strategy in ("swap", "vary"):
                made, rejected, seconds = self._refilled(strategy)
            else:
                made, rejected, seconds = self._rewritten(strategy, rewriters[strategy])
            skipped = wanted - len(made) - rejected
            per_batch = seconds * batch_size / max(1, len(self._originals))
            report[strategy] = Tally(len(made), skipped, rejected, per_batch)
            copies += made
        return Augmentation(copies, report)

    def _repeated(self, strategy: str) -> tuple[list[AugmentedExample], int, float]:
        started = time.perf_counter()
        copies = []
        for original in self._originals:
            erasable = self._erasable(original) if strategy == "erase" else []
            if erasable or strategy == "duplicate":
                copy = AugmentedExample(
                    original.record, original.reference, strategy, original.text, erasable
                )
                copies += [copy] * self._settings.copies
        return copies, 0, time.perf_counter() - started

    def _erasable(self, original: _Original) -> list[int]:
        record = self._with_text(original, original.text)
        example, in_source = self._codec.example(record), self._settings.erase_side == "source"
        words = (example.source if in_source else example.targets[0]).split(" ")
        free: Iterable[int] = range(len(words))
        if self._protection:
            # Values are looked for as they are written, and not as their stand-ins.
            written = [restore(word, example.originals) for word in words]
            free = self._protection.free_words(record.facts, written, in_source)
        after_prefix = self._codec.settings.prefix.count(" ") if in_source else 0
        return [index for index in free if index >= after_prefix]

    def _refilled(self, strategy: str) -> tuple[list[AugmentedExample], int, float]:
        """Copies with facts of their own. A text that cannot be varied is repeated as it is."""
        started, settings = time.perf_counter(), self._settings
        numbered: Iterable[tuple[_Original, int]]
        if strategy == "swap":
            refill = SwapAugmenter(self._records).swap
            numbered = itertools.product(self._originals, range(settings.copies))
        else:
            originals = spread(self._originals, settings.variants)
            refill = VariantAugmenter([self._with_text(x, x.text) for x in originals]).vary
            numbered = zip(itertools.cycle(originals), range(settings.variants))
        copies, rejected = [], 0
        for (index, reference, text), number in numbered:
            facts = self._records[index].facts
            new = refill(facts, text, f"{settings.seed} {number}")
            if new and new[0] == facts and strategy == "swap":
                continue
            copy = new and AugmentedExample(index, reference, strategy, new[1], facts=new[0])
            if copy and self._fits(copy.as_record(self._records)):
                copies.append(copy)
            else:
                rejected += 1
        return copies, rejected, time.perf_counter() - started

    def _rewritten(
        self, strategy: str, rewriter: Rewriter
    ) -> tuple[list[AugmentedExample], int, float]:
        asked = [list(self._questions(strategy, original)) for original in self._originals]
        entries = iter(rewriter([question for questions in asked for question in questions]))
        copies, rejected, seconds, wanted = [], 0, 0.0, self._settings.copies
        for original, questions in zip(self._originals, asked, strict=True):
            answers = [next(entries) for _ in questions]
            seconds += sum(answer.seconds for answer in answers)
            found = [" ".join(x.split()) for answer in answers for x in answer.texts]
            different = [text for text in dict.fromkeys(found) if text not in ("", original.text)]
            accepted = [text for text in different if self._accepts(original, text)]
            kept, draws = accepted[:wanted], []
            if strategy == "substitute" and self._settings.substitute_draws > 1:
                draws = [text for text in found if text in (original.text, *accepted)]
            elif strategy == "paraphrase" and accepted[wanted : self._settings.paraphrase_draws]:
                draws = accepted[: self._settings.paraphrase_draws]
            rejected += min(wanted, len(different)) - len(kept)
            copies += [
                AugmentedExample(original.record, original.reference, strategy, text, draws=draws)
                for text in kept
            ]
        return copies, rejected, seconds

    def _questions(self, strategy: str, original: _Original) -> Iterator[Any]:
        if strategy == "paraphrase":
            yield original.text
            return
        facts = self._records[original.record].facts
        spans = self._protection.spans(facts, original.text) if self._protection else []
        for number in range(self._settings.copies * self._settings.substitute_draws):
            # The seed follows the text and not its place, so a subset draws alike.
            named = f"{self._settings.seed} {number} {original.text}"
            yield original.text, spans, zlib.crc32(named.encode()) >> 1

    def _accepts(self, original: _Original, text: str) -> bool:
        record = self._with_text(original, text)
        return self._fits(record) and (
            not self._protection or self._protection.keeps(record.facts, original.text, text)
        )

    def _fits(self, record: Record) -> bool:
        try:
            self._codec.example(record)
        except UserError:  # It is too long.
            return False
        return True

    def _with_text(self, original: _Original, text: str) -> Record:
        return dataclasses.replace(self._records[original.record], references=(text,))


def paraphrase(model: TextToTexts, texts: Sequence[str]) -> list[list[str]]:
    """Each text's candidates, by falling word edit distance. In a tie the likelier comes first."""
    return [_ranked(text, found) for text, found in zip(texts, model(texts), strict=True)]


def _ranked(text: str, candidates: Sequence[str]) -> list[str]:
    from nltk.metrics.distance import edit_distance

    return sorted(candidates, key=lambda each: -edit_distance(text.split(), each.split()))
