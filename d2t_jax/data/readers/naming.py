"""Finds columns and keys by their names: one that a flag names, the texts', or a record's parts."""

import difflib
import logging
import re
from collections.abc import Iterable, Mapping, Sequence

from d2t_jax.data.readers.reading import FileOptions, Malformed
from d2t_jax.data.readers.table import TEXT_COLUMNS, is_value, plain

_logger = logging.getLogger(__name__)

TARGETS = ("target", "targets")
TEXT_NAMES = (*TEXT_COLUMNS, *TARGETS)
Sample = Mapping[str, Sequence[str]]
"""The first cells of each column, by its name."""


def text_column(
    names: Sequence[str], options: FileOptions, are_all: bool = True, sample: Sample | None = None
) -> str | None:
    """A column that the options name as the subject or as a fact is never taken by default."""
    facts = set(map(plain, [options.subject_column or "", *options.columns]))
    wanted = options.text_column
    if wanted and options.insists_on("text_column"):
        return find_column(names, wanted, "--text_column", are_all) or wanted
    if options.insists_on("columns") and plain(wanted or "") in facts:
        wanted = None
    if wanted and plain(wanted) in map(plain, names):
        return find_column(names, wanted, "--text_column")

    targets = () if options.verbatim else TARGETS

    def holds_texts(name: str) -> bool:
        # A target may be a sales figure. A reference may be a code, if the run's text was another.
        if plain(name) in facts or plain(name) not in (*TEXT_COLUMNS, *targets):
            return False
        is_doubtful = plain(name) in targets or bool(wanted)
        return not is_doubtful or _are_sentences(name, sample or {})

    usual = list(filter(holds_texts, names))
    if len(usual) > 1:
        raise Malformed(
            f"{usual[0]!r} and {usual[1]!r} could both hold the text. Keep one, or name one with "
            "--text_column."
        )
    return usual[0] if usual else None if are_all else wanted


def _are_sentences(name: str, sample: Sample) -> bool:
    """Whether half of a column's values end as a sentence does, or repeat a value of their row."""
    others = [cells for other, cells in sample.items() if other != name]

    def is_sentence(text: str, *row: str) -> bool:
        words = f" {_words(text)} "
        is_about_row = len(text.split()) > 2 and any(x and f" {_words(x)} " in words for x in row)
        return is_about_row or text.endswith((".", "!", "?", "。"))

    rows = [row for row in zip(sample.get(name, ()), *others, strict=False) if is_value(row[0])]
    return 2 * sum(is_sentence(*row) for row in rows) >= len(rows)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def find_column(names: Sequence[str], wanted: str, flag: str, are_all: bool = True) -> str | None:
    """Unless the names `are_all`, only a near miss is an error."""
    for name in names:
        if plain(name) == plain(wanted):
            return name
    if are_all or difflib.get_close_matches(plain(wanted), map(plain, names), cutoff=0.8):
        listed = ", ".join([name for name in names if name][:30])
        raise Malformed(f"there is no column {wanted!r}. Set {flag} from these: {listed}.")
    return None


class Fields:
    """The names in one file. `spellings` maps each accepted name, in lower case, to its field."""

    def __init__(self, source: str, spellings: Mapping[str, str]) -> None:
        self._source = source
        self._spellings = spellings
        self._seen: dict[str, str | None] = dict(spellings)

    def find(self, names: Iterable[str]) -> dict[str, str]:
        """For each field that is present, the name that it has among `names`."""
        found: dict[str, str] = {}
        for name in names:
            if name not in self._seen:
                self._seen[name] = self._match(name)
            if (field := self._seen[name]) in found:
                raise Malformed(f"{found[field]!r} and {name!r} both give the {field}. Keep one.")
            if field:
                found[field] = name
        return found

    def _match(self, name: str) -> str | None:
        plain = name.strip().lower()
        if plain in self._spellings:
            return self._spellings[plain]
        # Too much resembles a name of two letters: "uid" and "idx" are no slips for "id".
        candidates = [spelling for spelling in self._spellings if len(spelling) > 2]
        if nearest := difflib.get_close_matches(plain, candidates, n=1, cutoff=0.8):
            raise Malformed(
                f"{name!r} looks like a misspelling of {nearest[0]!r}. Rename or remove it."
            )
        _logger.warning("%s: %r is not part of a record and is left out.", self._source, name)
        return None
