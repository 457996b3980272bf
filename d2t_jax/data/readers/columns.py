"""One record a row: a subject, an attribute in each other column, and perhaps a text."""

import difflib
import functools
import logging
import re
from collections.abc import Iterable, Sequence

from d2t_jax.data.readers.lines import Malformed, within_limits
from d2t_jax.data.readers.options import FileOptions
from d2t_jax.data.readers.table import TEXT_COLUMNS, plain
from d2t_jax.data.records import Fact, Record

GENERATED_COLUMN = "generated_text"
"""What `generate` adds beside a column of texts. It is never read as a fact."""

_logger = logging.getLogger(__name__)
_plain = functools.lru_cache(maxsize=4096)(plain)


class Columns:
    def __init__(self, names: Sequence[str], options: FileOptions, are_all: bool = True) -> None:
        """`names` are the header's, or those of a first object, which later ones may add to."""
        check_distinct(names)
        for name in options.columns if options.insists_on("columns") else ():
            find_column(names, name, "--columns", are_all)
        self.text = text_column(names, options, are_all)
        self._texts = {_plain(self.text)} if self.text else set(TEXT_COLUMNS)
        self._ranks = {_plain(name): rank for rank, name in enumerate(options.columns)}
        others = [name for name in names if self._is_data(name)]
        if options.subject_column:
            others = [str(find_column(others, options.subject_column, "--subject_column"))]
        if not others:
            raise Malformed("there is no column of data. Add the subject and its attributes.")
        self.subject = others[0]

    def announce(self, source: str, names: Sequence[str]) -> None:
        text = f"the text is {self.text!r}" if self.text else "there is no text"
        facts = ", ".join(filter(self.is_attribute, names))
        _logger.info(
            "%s: the subject is %r, %s, and the facts are: %s.", source, self.subject, text, facts
        )

    def is_attribute(self, name: str) -> bool:
        chosen = not self._ranks or _plain(name) in self._ranks
        return chosen and self._is_data(name) and _plain(name) != _plain(self.subject)

    def reads(self, name: str) -> bool:
        return self.is_attribute(name) or _plain(name) in (_plain(self.subject), *self._texts)

    def record(self, cells: Iterable[tuple[str, str]]) -> Record:
        """From names and values. A name may come several times, and an empty value says nothing."""
        filled = [(name, text) for name, value in cells if (text := value.strip())]
        subjects = [value for name, value in filled if _plain(name) == _plain(self.subject)]
        if len(subjects) != 1:
            raise Malformed(
                f"the row needs one value under {self.subject!r}, its subject. Fill it in, or "
                "name another --subject_column."
            )
        said = [(name, value) for name, value in filled if self.is_attribute(name)]
        said.sort(key=lambda cell: self._ranks.get(_plain(cell[0]), 0))
        facts = tuple(
            Fact(subjects[0], as_predicate(name), value)
            for name, value in said or [(self.subject, subjects[0])]
        )
        texts = tuple(value for name, value in filled if _plain(name) in self._texts)
        category = next((value for name, value in filled if _plain(name) == "category"), "")
        return within_limits(Record(facts, texts, category=category))

    def _is_data(self, name: str) -> bool:
        return bool(name.strip()) and _plain(name) not in self._texts and not is_generated(name)


@functools.lru_cache(maxsize=4096)
def as_predicate(name: str) -> str:
    """ "Price" and "PRICE" are "price". "birthPlace" keeps the capital that parts its words."""
    return re.sub(
        r"[^\W\d_]+",
        lambda word: word[0].lower() if word[0].istitle() or word[0].isupper() else word[0],
        " ".join(name.split()),
    )


def is_generated(name: str) -> bool:
    return _plain(name).rstrip("0123456789") == _plain(GENERATED_COLUMN)


def check_distinct(names: Sequence[str]) -> None:
    seen = set()
    for name in filter(None, names):
        if _plain(name) in seen:
            raise Malformed(f"two columns are named {name!r}. Keep one, or rename the other.")
        seen.add(_plain(name))


def text_column(names: Sequence[str], options: FileOptions, are_all: bool = True) -> str | None:
    if wanted := options.text_column:
        if options.insists_on("text_column"):
            return find_column(names, wanted, "--text_column", are_all) or wanted
        if _plain(wanted) in map(_plain, names) or not are_all:
            return find_column([*names, wanted], wanted, "--text_column")
    usual = [name for name in names if _plain(name) in TEXT_COLUMNS]
    if len(usual) > 1:
        raise Malformed(
            f"{usual[0]!r} and {usual[1]!r} could both hold the text. Keep one, or name one with "
            "--text_column."
        )
    return usual[0] if usual else None


def find_column(names: Sequence[str], wanted: str, flag: str, are_all: bool = True) -> str | None:
    """Unless the names `are_all`, only a near miss is an error."""
    for name in names:
        if _plain(name) == _plain(wanted):
            return name
    if are_all or difflib.get_close_matches(_plain(wanted), map(_plain, names), cutoff=0.8):
        listed = ", ".join([name for name in names if name][:30])
        raise Malformed(f"there is no column {wanted!r}. Set {flag} from these: {listed}.")
    return None
