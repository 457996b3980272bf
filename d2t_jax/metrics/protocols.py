"""Scoring protocols: how each benchmark prepares texts before it compares them."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable
from typing import Literal

from d2t_jax.data.records import Record

_CHINESE = "\u3400-\u9fff\uf900-\ufaff"
# Thai, Lao, Burmese, Khmer and the Japanese syllabaries.
_OTHER_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
_CHINESE_CHARACTER = re.compile(f"[{_CHINESE}]")
_OTHER_CHARACTER = re.compile(f"[{_OTHER_UNSPACED}]")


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
