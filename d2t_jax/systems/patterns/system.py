"""The system that a patterns file is, and what the checks should know of that file."""

import collections
import dataclasses
import difflib
import functools
import logging
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.checking.verdicts import Verdict
from d2t_jax.data import flags
from d2t_jax.data.readers.columns import as_predicate
from d2t_jax.data.readers.reading import error_at
from d2t_jax.data.readers.table import NAMING
from d2t_jax.data.records import Fact, Header, Record
from d2t_jax.errors import UserError, require, unknown
from d2t_jax.language import Language
from d2t_jax.language.negation import ANSWERS
from d2t_jax.language.notation import Notation
from d2t_jax.language.words import FUNCTION_WORDS
from d2t_jax.matching import Matcher, negation
from d2t_jax.matching.phrases import LONGEST
from d2t_jax.matching.profile import DataProfile
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.tokens import keys, tokenize
from d2t_jax.systems.base import Candidate, Output, System, windows
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.filling import Filler
from d2t_jax.systems.patterns.lines import Patterns, column_key, typed
from d2t_jax.systems.patterns.rows import Objects, RowValues, Several, rows_of, with_lists
from d2t_jax.systems.patterns.usage import Usage
from d2t_jax.templates import Slot, Template
from d2t_jax.templates.wording import describe

_logger = logging.getLogger(__name__)
_MOST_REASONS = 5
_STATED = Verdict()
_SUBJECT = "subject"


def labelled(subject: str, column: str) -> Template:
    """The plain sentence of any language but English, which has the built-in wording."""
    return Template.of(Slot(subject), f" – {' '.join(column.split())}: ", Slot(column), ".")


class _TableWriter:
    """Writes the texts of one table, whose names it has checked against the patterns."""

    def __init__(
        self, patterns: Patterns, usage: Usage, header: Header | None, code: str | None
    ) -> None:
        """`code` is a language that the user has named, which outweighs the file's own."""
        language = Language(code) if code else patterns.language
        if header and any(re.search("[=:|]", name) for name in header.names):
            patterns = Patterns.parse(patterns.source, patterns.path, header.names)
        self.names = {column_key(name): name for name, _ in patterns.mentions()}
        self.subject = column_key(header.subject if header else self._subject_of(patterns))
        if header:
            self._check_names(patterns, header)
            self.names |= {column_key(name): name for name in header.names}
        self._check_subject(patterns, header)
        self._check_dates(patterns, language)
        self.filler = Filler(patterns, self.subject, language, header, usage)
        self._header, self._usage = header, usage
        self._unseen = collections.defaultdict(list)
        """The columns that no row has had yet, which for JSON is the only sign of a wrong name."""
        for name, number in patterns.mentions() if not (header and header.is_whole) else ():
            usage.expect(*(expected := (number, f"has a value for {name}")))
            self._unseen[column_key(name)].append(expected)

    def _subject_of(self, patterns: Patterns) -> str:
        """Triples have no column for their subject."""
        usual = [_SUBJECT, "name", *filter(NAMING.fullmatch, self.names)]
        named = (key for key in usual if key in self.names)
        return patterns.settings.get("subject_column") or next(named, _SUBJECT)

    def _check_names(self, patterns: Patterns, header: Header) -> None:
        """A row of JSON may lack any column, so there only a near miss is an error."""
        known = set(map(column_key, header.names))
        spare = {key: name for name in header.names if (key := column_key(name)) not in self.names}
        for name, number in patterns.mentions():
            if column_key(name) in known:
                continue
            if column_key(name.partition(":")[0]) in known:
                problem = f"{{{name}}} has an unknown format. Use {formats.EXAMPLES}."
                raise error_at(patterns.path, number, problem)
            near = _near_misses(column_key(name), spare)
            if near or header.is_whole:
                names = [spare[near[0]]] if near else header.names
                raise error_at(patterns.path, number, str(unknown("column", name, names)))

    def _check_dates(self, patterns: Patterns, language: Language) -> None:
        for number, slot in (
            (line.number, x) for line in patterns.lines for x in line.template.slots
        ):
            if not formats.writer(slot.format, language, Notation()):
                problem = (
                    f"{typed(slot)} has no month that is known. Write February, or in another "
                    "language name that with a line such as: # --language=cy"
                )
                raise error_at(patterns.path, number, problem)

    def _check_subject(self, patterns: Patterns, header: Header | None) -> None:
        if not any(self.subject in line.inserted for line in patterns.lines):
            name = self.names.get(self.subject, self.subject)
            first = next((x.name for line in patterns.lines for x in line.template.slots), "NAME")
            flag = f"--subject_column={shlex.quote(first)}"
            raise UserError(
                f"No line of {patterns.path} names the subject. Put {{{name}}} into the sentences "
                f"that begin a text. If the rows are about another column, "
                + f"give a flag such as {flag}, or " * bool(header)
                + f"add a line such as: # {flag}"
            )

    def text(self, row: RowValues, flagged: Sequence[str]) -> tuple[str, bool, list[str]]:
        """Returns the row's text, whether the file alone gave it, and what to review in it."""
        for key in self._unseen.keys() & row.keys() if self._unseen else ():
            for expected in self._unseen.pop(key, ()):
                self._usage.see(*expected)
        sentences, _, has_opener, uncovered, doubts, notes = self.filler.fill(row, flagged)
        for key, why in reversed(doubts.items()):
            notes.insert(0, f"{self.names[key]} is {row[key][:40]!r}, which {why}")
        # A loop that finds nothing to say leaves nothing out.
        uncovered = uncovered and [x for x in uncovered if not isinstance(row[x], Objects)]
        if uncovered:
            plain = self._plain(uncovered, row, flagged)
            sentences = sentences + plain if has_opener else plain + sentences
            empty = ", ".join(self.names[x] for x in self.filler.columns if x not in row)
            listed = ", ".join(f"{self.names[x]}={row[x][:40]}" for x in uncovered)
            notes.append(f"no line states {listed}{empty and f' in a row without {empty}'}")
        elif not has_opener:
            sentences = [row[self.subject] + (":" if any(sentences) else "."), *sentences]
            notes.append("no line that names the subject fits this row")
        text = " ".join(filter(None, sentences))
        text = re.sub(" *\n *", "\n", text).strip() if "\n" in text else text
        text = text if text.isascii() else re.sub("(?<=[。！？]) ", "", text)
        return text, has_opener and not uncovered, notes

    def _plain(self, keys: Sequence[str], row: RowValues, flagged: Sequence[str]) -> list[str]:
        """The sentences for the columns that no line states."""
        subject, language = self.names[self.subject], self.filler.language
        cells = {self.names[key]: self.filler.words_for(key, row[key]) for key in keys}
        if not language.is_english:
            values = cells | {subject: row[self.subject]}
            return [labelled(subject, name).fill(values, language) for name in cells]
        facts = tuple(
            Fact(row[self.subject], as_predicate(name), item)
            for name, cell in cells.items()
            for item in (cell.items if isinstance(cell, Several) else [cell])
        )
        return [describe(Record(facts, flags=tuple(flagged)).facts_to_state, self._header)]


def _near_misses(key: str, others: Iterable[str]) -> list[str]:
    """Only a path's last name counts: awayScore.overtime is no slip for awayScore.normaltime."""
    parent, _, last = key.rpartition(".")
    beside = {x.rpartition(".")[2]: x for x in others if x.rpartition(".")[0] == parent}
    return [beside[name] for name in difflib.get_close_matches(last, beside, n=1, cutoff=0.8)]


class PatternSystem(System):
    """A person has read its sentences, and each states its columns by definition."""

    reviews = True
    is_approved = True

    def __init__(self, patterns: Patterns) -> None:
        self._patterns, self._usage = patterns, Usage()
        self._fitted = functools.lru_cache(maxsize=8)(
            functools.partial(_TableWriter, patterns, self._usage)
        )

    def __reduce__(self) -> tuple[type, tuple[Patterns]]:
        return PatternSystem, (self._patterns,)

    def check(self, record: Record) -> None:
        require(bool(record.facts), "Patterns state a row's values, and a text pair has none.")

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        # One step for many rows is quicker than many steps for each row.
        for outputs in windows(map(self._output, records), [len(records)]):
            yield from outputs

    def _output(self, record: Record) -> Output:
        table = self._fitted(record.header, record.language)
        texts, notes, method = [], [], "pattern"
        for row in rows_of(record, table.subject):
            text, is_whole, own_notes = table.text(with_lists(row, record), record.flags)
            texts.append(text)
            notes += own_notes
            method = method if is_whole else "template"
        candidate = Candidate(" ".join(texts), score=0.0, hit_limit=False)
        review = "; ".join(dict.fromkeys(notes))
        return Output(record, [candidate], method, verdict=_STATED, review=review)

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        count = plain = 0
        doubted: list[str] = []
        for output in outputs:
            count, plain = count + 1, plain + (output.method != "pattern")
            if output.review and len(doubted) < _MOST_REASONS:
                place = f"Row {output.record.rows[0]}" if output.record.rows else f"Text {count}"
                doubted.append(f"  {place}: {output.review}.")
            yield output
        _logger.info(
            "Patterns: %s texts, of which %s need plain sentences.", f"{count:,}", f"{plain:,}"
        )
        # One row alone would leave most conditions unmet.
        if remarks := list(self._usage.new_remarks()) if count > 1 else []:
            listed = "".join(f"\n  {remark}." for remark in remarks)
            _logger.warning("%s, after %s texts:%s", self._patterns.path, f"{count:,}", listed)
        if doubted:
            _logger.warning("The first texts to review:\n%s", "\n".join(doubted))


def profile_of(patterns: Patterns) -> DataProfile:
    """The file's wordings, so that the matcher finds each value where a line states it."""
    phrases: dict[str, dict[str, list[str]]] = collections.defaultdict(dict)

    def add(column: str, value: str, said: Iterable[str]) -> None:
        answer = ANSWERS.get(flags.LETTERS.get(value, value).lower())
        alike = [word for word, meaning in ANSWERS.items() if meaning == answer]
        for cell in dict.fromkeys([spelled(value).casefold(), *alike]):
            known = phrases[as_predicate(column)].get(cell, [])
            phrases[as_predicate(column)][cell] = list(dict.fromkeys([*known, *said]))

    for each in patterns.words:
        if not _is_found(each.column, each.value, each.words):
            add(each.column, each.value, list(_phrases(each.words)))
    words = {line: set(keys(line.literal)) for line in patterns.lines}
    counts = collections.Counter(word for own in words.values() for word in own)
    stating = collections.defaultdict(list)
    for line in words:
        for condition in line.conditions:
            if condition.states and column_key(condition.column) not in line.inserted:
                stating[condition].append(line)
    for (column, (value,), *_), lines in stating.items():
        own = collections.Counter(word for line in lines for word in words[line])
        telling = {word for word in own if own[word] == counts[word]} - FUNCTION_WORDS
        for line in lines if value else ():
            if not _is_found(column, value, line.literal):
                said = list(_phrases(line.literal))
                if chosen := [x for x in said if telling.intersection(keys(x))] or said:
                    add(column, value, chosen)

    slots = [slot for line in words for slot in line.template.slots]
    answered = [x.column for x in stating if x.values[0].lower() in ANSWERS]
    answered += [x.column for x in patterns.words if x.value.lower() in ANSWERS]
    inflected = {
        as_predicate(slot.name)
        for line in words
        for slot, after in zip(line.template.slots, line.template.texts[1:], strict=True)
        if after[:1].isalpha()
    }
    return dataclasses.replace(
        DataProfile(),
        phrases=dict(phrases),
        inflected=sorted(inflected),
        language=patterns.settings.get("language"),
        decimal_comma=any(formats.has_decimal_comma(slot.format) for slot in slots),
        flags={as_predicate(slot.name): False for slot in slots}
        | dict.fromkeys(map(as_predicate, answered), True),
    )


def _is_found(column: str, value: str, text: str) -> bool:
    return not Matcher().match([Fact("", as_predicate(column), value)], text).missing


def _phrases(text: str) -> Iterator[str]:
    """The text in pieces that the matcher can look for: a few words of one clause."""
    for clause in re.split(rf"{negation.BREAK.pattern}|[!?;]|\d+", text):
        tokens = tokenize(clause)
        for first in range(0, len(tokens), LONGEST):
            yield clause[tokens[first].start : tokens[first : first + LONGEST][-1].end]
