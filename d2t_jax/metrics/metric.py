"""What a metric is, and the protocols by which each benchmark prepares texts for it.

A metric reads each input once, and can then score any selection of them.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
from jaxtyping import Float

from d2t_jax.data.records import Record

_CHINESE = "\u3400-\u9fff\uf900-\ufaff"
# Thai, Lao, Burmese, Khmer and the Japanese syllabaries.
_OTHER_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
_CHINESE_CHARACTER = re.compile(f"[{_CHINESE}]")
_OTHER_CHARACTER = re.compile(f"[{_OTHER_UNSPACED}]")


@dataclasses.dataclass(frozen=True)
class Measurement:
    signature: str
    """The settings and library version that another paper needs to get the same figure."""
    over: Callable[[Sequence[int]], float]
    """The score of the inputs at these positions, taken as one corpus. Positions may repeat."""
    resamplable: bool = True
    """False if repeated inputs bias the score, as they do a count of distinct words."""
    details: Sequence[Mapping[str, object]] = ()
    """What else there is to say about each input."""
    sentence_score: Callable[[int], float] | None = None
    """The score of one input, if the metric has a form for that, as BLEU has."""

    def of_input(self, position: int) -> float:
        return self.sentence_score(position) if self.sentence_score else self.over([position])


@dataclasses.dataclass(frozen=True)
class Metric:
    label: str
    measure: Callable[..., Measurement | Mapping[str, Measurement]]
    """Takes predictions, records and the protocol. Metrics that come from one pass share one
    function, which returns them all by name."""
    higher_is_better: bool = True
    variant: str = ""
    """Whose implementation this is, if it does not equal the challenges' metric of that name."""
    prepared: bool = True
    """Whether texts arrive as the protocol prepares them. Facts always arrive as written."""
    needs_references: bool = True
    needs_facts: bool = False
    options: tuple[str, ...] = ()
    """The keywords that `measure` and `check_installed` take, such as the name of a model."""
    brings: tuple[str, ...] = ()
    """Other metrics that are always shown with this one."""
    check_installed: Callable[..., object] | None = None
    """Raises a UserError if something that the metric needs is not on this machine."""
    check_record: Callable[[Record], object] | None = None
    """Raises a UserError if the metric cannot score this input."""


def mean_of(
    values: Sequence[float] | Float[np.ndarray, " inputs"],
    signature: str,
    details: Sequence[Mapping[str, object]] = (),
) -> Measurement:
    """The measurement of a metric that gives each input a score, and averages them."""
    array = np.asarray(values, dtype=float)
    return Measurement(
        signature, lambda positions: float(array.take(positions).mean()), details=details
    )


@dataclasses.dataclass(frozen=True)
class Protocol:
    tokenizer: Literal["13a", "none", "zh", "char"] = "13a"
    """sacrebleu's name for what splits a prepared text into tokens."""
    lowercase: bool = False
    split_symbols: bool = False
    """Whether preparing a text puts spaces around every non-word character."""
    max_references: int | None = None
    pad_references: bool = False
    """Gives every input as many BLEU references, by adding empty ones. A short text is then closest
    in length to one of those, and escapes the brevity penalty."""
    rouge_l: Literal["sentence", "summary", "coco"] = "sentence"
    """With "summary" it is ROUGE-Lsum, and all of ROUGE takes the reference with the best ROUGE-1.
    With "coco" it is that of the MS-COCO scripts."""
    ter_by_text: bool = False
    """Whether TER is the mean of each text's best score, and not all edits over all words."""

    @property
    def description(self) -> str:
        tokens = f"{self.tokenizer} tokens"
        references = f"first {self.max_references}" if self.max_references else "all"
        parts = [
            "lower case" if self.lowercase else "cased",
            "split at every non-word character" if self.tokenizer == "none" else tokens,
            "references padded with empty ones"
            if self.pad_references
            else f"{references} references",
        ]
        return ", ".join(parts + ["ROUGE-Lsum"] * (self.rouge_l == "summary"))

    @property
    def signature(self) -> str:
        return f"case:{'lc' if self.lowercase else 'mixed'}|tok:{self.tokenizer}"

    @property
    def splits_characters(self) -> bool:
        return self.tokenizer in ("zh", "char")

    def for_script_of(self, texts: Iterable[str]) -> "Protocol":
        """This protocol, with another tokenizer if the texts are written without spaces."""
        words = chinese = other = 0
        for text in texts:
            words += len(text.split())
            if not text.isascii():
                chinese += len(_CHINESE_CHARACTER.findall(text))
                other += len(_OTHER_CHARACTER.findall(text))
        # A few names in such a script, within a language that has spaces, change nothing.
        if chinese + other <= words:
            return self
        return dataclasses.replace(self, tokenizer="char" if 10 * other > chinese else "zh")

    def prepare(self, text: str) -> str:
        if self.lowercase:
            text = text.lower()
        if self.split_symbols:
            text = " ".join(re.findall(r"\w+|\S", text))
        return text

    def tokens(self, text: str) -> list[str]:
        """BLEU's tokens of a prepared text."""
        return _tokenizer(self.tokenizer)(text).split()

    def spaced(self, text: str) -> str:
        """A prepared text for a metric whose own tokenizer needs spaces between words."""
        return " ".join(self.tokens(text)) if self.splits_characters else text

    def spaced_signature(self, signature: str) -> str:
        """The signature of a metric that reads `spaced` texts."""
        return f"{signature}|split:{self.tokenizer}" if self.splits_characters else signature

    def select_references(self, record: Record) -> Record:
        """The record with the references that count. A blank one would count as a short one."""
        stated = [text for text in record.references if text.strip()]
        return dataclasses.replace(record, references=tuple(stated[: self.max_references]))

    def prepare_references(self, record: Record) -> Record:
        references = self.select_references(record).references
        return dataclasses.replace(record, references=tuple(map(self.prepare, references)))


@functools.cache
def _tokenizer(name: str) -> Callable[[str], str]:
    from sacrebleu import BLEU

    return BLEU(tokenize=name).tokenizer


PROTOCOLS = {
    "webnlg2020": Protocol(ter_by_text=True),
    "webnlg2017": Protocol("none", lowercase=True, split_symbols=True, max_references=3),
    "e2e": Protocol(lowercase=True, rouge_l="coco"),
    "sampson": Protocol(pad_references=True, rouge_l="summary"),
}
