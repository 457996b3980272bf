"""Says which of a file's columns or keys hold a record's subject, its facts and its texts."""

import functools
import logging
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence

from d2t_jax.data import flags
from d2t_jax.data.readers.cells import without_noise
from d2t_jax.data.readers.naming import Sample, find_column, text_column
from d2t_jax.data.readers.reading import FileOptions, Malformed, within_limits
from d2t_jax.data.readers.table import (
    ERROR_VALUE,
    NAMING,
    NUMBER,
    TEXT_COLUMNS,
    are_numbers,
    is_null,
    is_value,
    plain,
)
from d2t_jax.data.records import Fact, Header, Record
from d2t_jax.errors import require
from d2t_jax.language.notation import Notation, notations

GENERATED_COLUMN = "generated_text"
"""What `generate` adds beside a column of texts. It is never read as a fact."""
REVIEW_MARK = "To check: "
"""Begins each note that `generate` adds under `review`, which tells it from a customer's review."""
_VERDICTS = (["ok", "score", "faults"], ["check_ok", "check_score", "check_faults"])
"""What `check` adds. A table that has all three does not state them."""
SAMPLE = 1_000
"""This many first rows decide what kind of values a column holds."""
_MOST_LISTED = 60
_CODE = re.compile("[A-Z][A-Za-z]")
_AREA = re.compile("region|market|continent|territory", re.IGNORECASE)
_READ_AS_FLAGS = (
    "%s: in these columns, 1 or Y is read as yes, and 0 or N as no: %s. If one is a count or a "
    "code, name it 'number of ...' or '... code', or give --verbatim."
)

_logger = logging.getLogger(__name__)
_plain = functools.lru_cache(maxsize=4096)(plain)


class Columns:
    def __init__(
        self,
        names: Sequence[str],
        options: FileOptions,
        are_all: bool = True,
        sample: Sample | None = None,
        units: Mapping[str, str] | None = None,
        delimiter: str | None = None,
        nested: Mapping[str, Notation] | None = None,
    ) -> None:
        """`names` are the header's, or those of a first object, which later ones may add to.

        For nested records, they are paths, and `nested` has the notations of those in lists.
        """
        check_distinct(names)
        self._is_nested = nested is not None
        known = [*names, *(x for name in names for x in _parents(name) if self._is_nested)]
        for name in options.columns if options.insists_on("columns") else ():
            find_column(known, name, "--columns", are_all)
        self._sample, self._units = sample or {}, units or {}
        self._ranks = {_plain(name): rank for rank, name in enumerate(options.columns)}
        self._options = options
        self._gaps: dict[tuple[str, str], bool] = {}
        self.text = text_column(names, options, are_all, sample)
        self._unread = verdicts_in(names)
        if output := output_column(names, options):
            self._unread += [self.text] if self.text else []
            self.text = output
        self._texts = {_plain(self.text)} if self.text else set(TEXT_COLUMNS)
        if not self.text:
            self._texts -= {*map(_plain, names), *self._ranks}
        others = [name for name in names if self._is_data(name)]
        if options.subject_column:
            others = [str(find_column(others, options.subject_column, "--subject_column"))]
        if not others:
            raise Malformed("there is no column of data. Add the subject and its attributes.")
        self.subject = others[0]
        data = tuple(filter(self._is_data, names))
        found = notations([set(self._sample.get(name, ())) for name in data], delimiter)
        found = [(nested or {}).get(name, own) for name, own in zip(data, found, strict=True)]
        self.is_attribute = functools.lru_cache(maxsize=4096)(self._is_attribute)
        self._ids = {_plain(x) for x in options.key if not self.is_attribute(x)}
        self._ids -= {_plain(self.subject), *self._texts}
        self.reads = functools.lru_cache(maxsize=4096)(self._reads)
        self._flags = {
            name: flags.is_flag(name, self._values_of(name))
            for name in self._sample
            if self.is_attribute(name) and self._may_be_flag(name)
        }
        guessed = [x for x in self._flags if self._flags[x] and not flags.asks(x)]
        digits = tuple(x for x in guessed if self._values_of(x) <= flags.DIGITS.keys())
        self._header = Header(self.subject, data, are_all, tuple(found), digits)

    def announce(self, source: str, names: Sequence[str]) -> None:
        text = f"the text is {self.text!r}" if self.text else "there is no text"
        stated = list(filter(self.is_attribute, names))
        facts = ", ".join(stated[:_MOST_LISTED])
        if len(stated) > _MOST_LISTED:
            facts += f" and {len(stated) - _MOST_LISTED:,} more"
        _logger.info(
            "%s: the subject is %r, %s, and the facts are: %s.", source, self.subject, text, facts
        )
        self.warn_of_flags(source)
        texts = [cell for cell in self._sample.get(self.text or "", ()) if is_value(cell)]
        if texts and not any(" " in x or not x.isascii() for x in texts):
            _logger.warning(
                "%s: %r is read as the text, but holds single words such as %r. If it is a fact, "
                "name it in --columns.",
                *(source, self.text, texts[0][:30]),
            )

    def warn_of_flags(self, source: str) -> None:
        """Says how each column is read that could hold either flags, or counts or codes."""
        doubtful = [name for name in self._flags if flags.is_doubtful(name, self._values_of(name))]
        if names := [name for name in doubtful if self._flags[name]]:
            _logger.warning(_READ_AS_FLAGS, source, ", ".join(names))
        if names := [name for name in doubtful if not self._flags[name]]:
            _logger.warning(
                "%s: these columns hold only 0 and 1, which are read as numbers: %s. Where they "
                "mean no and yes, write those words, or begin the name with 'is' or 'has'.",
                *(source, ", ".join(names)),
            )

    def _may_be_flag(self, name: str) -> bool:
        # JSON has true and false, so its 0 and 1 are numbers unless their name asks a question.
        # So are those of a group's summary, in an output that is read back.
        is_summary = f"{name.rpartition('.')[0]}.lowest" in self._sample
        if (self._is_nested or is_summary) and not flags.asks(name.rpartition(".")[2]):
            return False
        return not (self._options.verbatim or self._units.get(name))

    def _values_of(self, name: str) -> set[str]:
        cells = {cell.strip() for cell in self._sample[name]}
        return {cell for cell in cells if is_value(cell) and not self._options.is_missing(cell)}

    def _is_flag(self, name: str, value: str) -> bool:
        if value in flags.MEANINGS and name not in self._flags and self._may_be_flag(name):
            # A name that the first JSON object lacks has no sample.
            self._flags[name] = flags.asks(name) and flags.is_flag(name, [value])
            if self._flags[name] and value in flags.DIGITS:
                _logger.warning(_READ_AS_FLAGS, "The data", name)
        if self._flags.get(name) and not flags.is_answer(value):
            found = (
                f"The column {name!r} began with yes and no alone, but then holds {value[:30]!r}"
            )
            # Training reads all rows before it decides. Here, earlier ones have their texts.
            require(
                self._options.merges_rows or flags.asks(name),
                f"{found}, so earlier rows may be misread. Name it 'number of {name}', "
                f"'{name} code' or 'has {name}', or give --verbatim.",
            )
            _logger.warning("%s. From there, it is read as typed.", found)
            self._flags[name] = False
        return self._flags.get(name, False)

    def _is_attribute(self, name: str) -> bool:
        chosen = not self._ranks or self._rank(name) is not None
        return chosen and self._is_data(name) and _plain(name) != _plain(self.subject)

    def _rank(self, name: str) -> int | None:
        """Its place in --columns, where the path of an object or a list stands for all below it."""
        paths = (name, *_parents(name)) if self._is_nested else (name,)
        return next((self._ranks[x] for x in map(_plain, paths) if x in self._ranks), None)

    def is_text(self, name: str) -> bool:
        return _plain(name) in self._texts

    def _reads(self, name: str) -> bool:
        others = (_plain(self.subject), *self._texts, *self._ids)
        return self.is_attribute(name) or _plain(name) in others

    def record(self, cells: Iterable[tuple[str, str]], rows: tuple[int, ...] = ()) -> Record:
        """From names and values. A name may come several times, and an empty value says nothing."""
        subjects, said, texts, category, ids = [], [], [], "", {}
        for name, cell in cells:
            if not (value := cell.strip()) or self._is_gap(name, value):
                continue
            if self.is_attribute(name):
                said.append((name, value))
            elif _plain(name) in self._texts:
                texts.append(value)
            elif _plain(name) == _plain(self.subject):
                subjects.append(value)
            elif _plain(name) in self._ids:
                ids[_plain(name)] = value
            if _plain(name) == "category":
                category = category or value
        if len(subjects) != 1:
            raise Malformed(self._without_subject())
        if self._ranks and self._options.orders_columns:
            said.sort(key=lambda cell: self._rank(cell[0]) or 0)
        facts, flagged, has_noise = [], [], False
        for name, value in said or [(self.subject, subjects[0])]:
            may_be_flag = said and (name in self._flags or value in flags.MEANINGS)
            if may_be_flag and self._is_flag(name, value):
                flagged.append(as_predicate(name))
            value = with_unit(value, self._units[name]) if name in self._units else value
            has_noise = has_noise or without_noise(value) is not value
            facts.append(Fact(subjects[0], as_predicate(name), value))
        as_written = tuple(facts) if has_noise and not self._options.verbatim else ()
        record = Record(
            tuple([x._replace(object=without_noise(x.object)) for x in as_written] or facts),
            tuple(texts),
            ", ".join(map(ids.__getitem__, sorted(ids))),
            category,
            rows=rows,
            as_written=as_written,
            flags=tuple(flagged),
            language=self._options.language or None,
            header=self._header,
        )
        return within_limits(record)

    def _is_data(self, name: str) -> bool:
        is_added = is_generated(name) or name in self._unread
        return bool(name.strip()) and _plain(name) not in self._texts and not is_added

    def _is_gap(self, name: str, value: str) -> bool:
        is_known = is_value(value)
        if (self._options.missing or not is_known) and states_nothing(value, self._options):
            return not (value == "Null" and name == self.subject)  # It is also a surname.
        if value.startswith(REVIEW_MARK) and name.lower().startswith("review"):
            return True
        if is_known or self._options.verbatim:
            return False
        if (name, value) not in self._gaps:
            self._gaps[name, value] = self.reads(name) and self._judge_placeholder(name, value)
        return self._gaps[name, value]

    def _judge_placeholder(self, name: str, value: str) -> bool:
        """Whether it states nothing in this column. The answer is logged."""
        cells, found = self._sample.get(name, ()), f"The column {name!r} holds {value!r}"
        flag = f"--missing={shlex.quote(value)}"
        if self.is_attribute(name) and are_numbers(cells):
            _logger.info("%s among numbers. Such a cell states nothing.", found)
            return True
        if ERROR_VALUE.fullmatch(value) or not self._may_be_value(name, value):
            _logger.warning(
                "%s, which states nothing. Give %s to confirm that, or --verbatim.", found, flag
            )
            return True
        _logger.warning("%s, which is read as typed. If it means no value, give %s.", found, flag)
        return False

    def _may_be_value(self, name: str, placeholder: str) -> bool:
        """NA is also Namibia and North America, and beside a + the - is a sign."""
        others = [cell for cell in self._sample.get(name, ()) if is_value(cell)]
        is_na = placeholder.lower() == "na"
        if name == self.subject:
            return True
        if self._options.keeps_placeholders:
            return is_na or bool(others) or name not in self._sample
        if is_na:
            has_codes = any(_CODE.fullmatch(cell) and not flags.is_answer(cell) for cell in others)
            return has_codes or flags.names_a_code(name) or bool(_AREA.search(name))
        return any(not any(map(str.isalnum, cell)) for cell in others)

    def _without_subject(self) -> str:
        problem = f"the row needs one value under {self.subject!r}, its subject."
        rows = [row for row in zip(*self._sample.values(), strict=True) if any(row)]
        blanks = {
            name: sum(not row[place] or is_null(row[place]) for row in rows)
            for place, name in enumerate(self._sample)
        }
        full = [x for x in blanks if not blanks[x] and self._is_data(x) and x != self.subject]
        full = [x for x in full if NAMING.fullmatch(_plain(x)) or not are_numbers(self._sample[x])]
        if count := blanks.get(self.subject):
            problem += f" It has none in {count:,} of the first {len(rows):,} rows."
        other = f"--subject_column={shlex.quote(full[0])}" if full else "another --subject_column"
        return (
            f"{problem} Fill it in on every row, a product's variants too, or name a column that "
            f"is never blank: give {other}."
        )


def _parents(path: str) -> list[str]:
    """The nearest first: a.b and a for a.b.c."""
    return [path[: dot.start()] for dot in re.finditer(r"\.", path)][::-1]


def states_nothing(value: str, options: FileOptions) -> bool:
    """Whether the value is a gap wherever it stands."""
    is_kept = options.verbatim or options.keeps_placeholders
    return options.is_missing(value) or (is_null(value) and not is_kept)


def only_gaps(value: str) -> str:
    problem = f"{value!r} states nothing, and the record has no other fact."
    return f"{problem} Give it one, or give --verbatim."


def with_unit(value: str, unit: str | None) -> str:
    if not unit or not NUMBER.fullmatch(value) or unit in value:
        return value
    return unit + value if unit in "$£¥" else value + unit if unit in "%°" else f"{value} {unit}"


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


def output_column(names: Sequence[str], options: FileOptions) -> str | None:
    """The texts that `generate` added last, if they are to be checked."""
    if not options.reads_outputs:
        return None
    wanted = _plain(options.text_column or "") if options.insists_on("text_column") else ""
    found = [x for x in names if is_generated(x) and wanted in ("", _plain(x))]
    return found[-1] if found else None


def verdicts_in(names: Collection[str]) -> list[str]:
    """The columns that an earlier `check` added."""
    found = [name for three in _VERDICTS if set(three).issubset(names) for name in three]
    return found + [name for name in names if found and name == "not_fully_checked"]


def names_for_verdicts(names: Collection[str]) -> list[str]:
    """What to call ok, score and faults beside these columns, of which one may be a `score`."""
    own = set(map(_plain, names)).difference(verdicts_in(names))
    return _VERDICTS[not own.isdisjoint(_VERDICTS[0])]


def check_distinct(names: Sequence[str]) -> None:
    seen = set()
    for name in filter(None, names):
        if _plain(name) in seen:
            raise Malformed(f"two columns are named {name!r}. Keep one, or rename the other.")
        seen.add(_plain(name))
