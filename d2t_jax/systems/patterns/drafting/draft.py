"""Runs the steps of drafting, and lays the result out as a patterns file."""

import collections
import dataclasses
import itertools
import logging
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from d2t_jax.data.readers.columns import as_predicate
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.language.detection import UNDETERMINED
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.systems.base import System
from d2t_jax.systems.patterns.drafting import deriving
from d2t_jax.systems.patterns.drafting import table as tables
from d2t_jax.systems.patterns.drafting.doubts import WordEvidence, check_lines
from d2t_jax.systems.patterns.drafting.examples import DraftLine, MinedLines
from d2t_jax.systems.patterns.drafting.selection import Selection, kinds_of
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.filling import Filler
from d2t_jax.systems.patterns.lines import Condition, Pattern, Patterns
from d2t_jax.systems.patterns.rows import RowValues
from d2t_jax.systems.patterns.system import labelled
from d2t_jax.templates import Slot, Template
from d2t_jax.templates.wording import template_for

if TYPE_CHECKING:
    from d2t_jax.guard.checks import Check

_logger = logging.getLogger(__name__)
_MOST_CHECKED = 150
_MOST_DOUBTED = 30
_MOST_WORDLESS = 30
_MOST_KINDS = 50
_MOST_CELLS = 200
_MOST_TRIED = 2000
_INTRODUCTION = """\
# Read each sentence, correct it, and then run: d2t generate --model=THIS_FILE --input=TABLE
# A row's text is a set of these lines, in this order, that states each of its values once.
# {column} inserts a value. {column=value} inserts nothing: the line is only for rows with that
# value, and states it. {if column=one|other} is only for such rows too, but states nothing.
# A line marked {if needed} is for the rows that the others cannot cover."""


def model_examples(table: ExampleTable, system: System, count: int) -> list[Record]:
    """A guarded system's texts for some rows, if it wrote them itself and they need no review."""
    outputs = list(system.stream(tables.sample(table, count)))
    kept = [x for x in outputs if not x.review and x.method != "template"]
    _logger.info("The model wrote a verified text for %d of %d rows.", len(kept), len(outputs))
    return [
        dataclasses.replace(output.record, references=(output.text,))
        for output in kept
        if len({fact.subject for fact in output.record.facts}) == 1
    ]


class Draft:
    def __init__(
        self, table: ExampleTable, make_check: Callable[[Knowledge], "Check | None"]
    ) -> None:
        """`make_check` gives the check of `d2t check`, or None if its model cannot be had."""
        self._table = table
        stating = [record for record in map(table.to_state, table.examples) if record.facts]
        self._mined = mined = MinedLines(table, Knowledge.learn(stating))
        found = [*mined.sentences.values(), *deriving.derived(mined)]
        check = make_check(mined.knowledge) if found else None
        evidence = WordEvidence(mined)
        deriving.fit_to_values(found, mined)
        evidence.judge(found, check is not None)
        pool = _in_order(_without_repeats([*found, *self._plain()]), table)

        # Most derived lines are never chosen, so a line is checked only once it is.
        rows = [*table.rows, *self._likely_rows()]
        kinds = kinds_of(rows, pool, table, mined.language)
        unchecked = {sentence for sentence in pool if sentence.origin != "plain"}
        common = sorted(pool, key=lambda x: -len(x.examples))
        due = [x for x in common if x.origin == "example" and not x.is_off][:_MOST_CHECKED]
        while True:
            if check and due:
                check_lines(due, mined, evidence, check)
            unchecked -= set(due)
            chosen = Selection(pool, kinds, table).chosen()
            if not (check and (due := [x for x in chosen if x in unchecked])):
                break
        self._kept = chosen
        self._mark_reserves()
        self._refused = [x for x in common if x.doubt and x.origin == "example" and x not in chosen]
        for sentence in self._refused:
            sentence.is_off = True
        shown = {*self._kept, *self._refused[:_MOST_DOUBTED]}
        self._shown = [sentence for sentence in pool if sentence in shown]
        self._users = self._users_among(table.rows)

    def _users_among(self, rows: Sequence[RowValues]) -> dict[DraftLine, list[RowValues]]:
        filler, users = self._filler_of(self._kept), collections.defaultdict(list)
        for row in rows:
            for place in filler.fill(row).lines:
                users[self._kept[place]].append(row)
        return users

    def _mark_reserves(self) -> None:
        """Adds {if needed} to each line that would otherwise take the place of a better one."""

        def mark(sentences: Iterable[DraftLine], is_reserve: bool) -> None:
            for sentence in sentences:
                sentence.line = dataclasses.replace(sentence.line, is_reserve=is_reserve)

        plain = [x for x in self._kept if x.origin == "plain"]
        better = frozenset().union(*(x.line.stated for x in self._kept if x not in plain))
        mark((x for x in plain if x.line.stated <= better), True)
        # Two marked lines count as equal, so a line that must beat a plain one stays unmarked.
        lacking = {key for x in plain for key in x.line.stated} - {self._table.subject}
        lesser = [x for x in self._kept if x.origin == "derived" or x.doubt]
        lesser = [x for x in lesser if not x.line.stated & lacking]
        rows = spread(self._table.rows, _MOST_TRIED)
        unmarked = self._users_among(rows)
        mark(lesser, True)
        marked = self._users_among(rows)
        mark((x for x in lesser if len(marked[x]) >= len(unmarked[x])), False)

    def _filler_of(self, sentences: Sequence[DraftLine]) -> Filler:
        patterns = Patterns(tuple(x.line for x in sentences), tuple(self._mined.words))
        return Filler(patterns, self._table.subject, self._mined.language, self._table.header)

    def _plain(self) -> Iterator[DraftLine]:
        table = self._table
        subject = table.names[table.subject]
        if self._mined.sentences:
            yield DraftLine(Template(), Pattern(Template.of(Slot(subject), ":")), [], -1, "plain")
        for key in table.columns:
            for said in table.answers(key) or [""]:
                conditions = (Condition(table.names[key], (said,)),) if said else ()
                line = Pattern(self._plain_template(key, said), conditions)
                yield DraftLine(Template(), line, [], 2, "plain")

    def _plain_template(self, key: str, said: str) -> Template:
        """The sentence for a column that no example states. With `said`, it is for that answer."""
        table = self._table
        names = {"subject": table.names[table.subject], "object": table.names[key]}
        if not self._mined.is_english:
            return labelled(*names.values())
        cells = [said] if said else spread(list(table.values[key]), _MOST_CELLS)
        template = template_for(as_predicate(table.names[key]), cells)
        return template.with_slots(Slot(names[x.name], forms=x.forms) for x in template.slots)

    def _likely_rows(self) -> Iterator[RowValues]:
        """Rows that the table may get some day: each mix of empty cells, with each yes and no."""
        table = self._table
        kinds = {tuple(key in row for key in table.columns): row for row in table.rows}
        for key in table.columns:
            answers = table.answers(key)
            for row in itertools.islice(kinds.values(), _MOST_KINDS):
                yield from ({**row, key: answer} for answer in answers if key in row)

    def text(self, settings: Mapping[str, str | None]) -> str:
        table = self._table
        blocks = [_INTRODUCTION]
        # A header alone says too little of the language in which the lines will be reworded.
        if (code := self._mined.knowledge.language or table.options.language) != UNDETERMINED:
            settings = {**settings, "language": code}
        if given := [f"# --{name}={value}" for name, value in settings.items() if value]:
            blocks.append("\n".join(["# These flags apply wherever the file is used:", *given]))
        left_out = [
            x for key, x in table.names.items() if key not in (table.subject, *table.columns)
        ]
        if left_out:
            blocks.append(_comment(f"No line states these columns: {', '.join(left_out)}"))
        filler = self._filler_of(self._shown)
        blocks += [self._block(x, place, filler) for place, x in enumerate(self._shown)]
        if (more := len(self._refused) - _MOST_DOUBTED) > 0:
            blocks.append(f"# {more:,} more sentences were doubted, and are not shown.")
        if words := [*map(str, self._mined.words), *self._wordless()]:
            blocks.append("\n".join(["# How a slot writes a value:", *words]))
        return "\n\n".join(blocks) + "\n"

    def summary(self, path: object) -> str:
        said = f"Covered {_counted(len(self._table.rows), 'row')} with "
        said += f"{_counted(len(self._kept), 'line')}."
        plain = {id(row) for x in self._kept if x.origin == "plain" for row in self._users[x]}
        if self._mined.sentences and plain:
            said += f" You may want to reword the plain lines of {_counted(len(plain), 'row')}."
        if doubted := sum(bool(x.doubt) for x in self._shown) + len(list(self._wordless())):
            said += f" DOUBT marks {_counted(doubted, 'line')}."
        return f"{said} Read {path}, and then give it to generate as --model."

    def _block(self, sentence: DraftLine, place: int, filler: Filler) -> str:
        rows = self._users[sentence]
        own = (self._mined.rows[number] for number in sentence.examples)
        row = next((x for x in (*rows[:1], *own) if filler.usable(x) >> place & 1), None)
        count = "Not in use" if sentence.is_off else _counted(len(rows), "row")
        source = {"example": "", "derived": ", adapted from an example", "plain": ", plain"}
        example = f": {filler.sentence(place, row)}" if row else "."
        lines = [_comment(f"{count}{source[sentence.origin]}{example}")]
        if sentence.is_off:
            doubt = f"DOUBT: {sentence.doubt}. If it is true of all rows, remove the # before it."
            return "\n".join([*lines, _comment(doubt), f"# {sentence.line}"])
        if sentence.doubt:
            lines.append(
                _comment(f"DOUBT: {sentence.doubt}. It is in use, as some rows have no other.")
            )
        return "\n".join([*lines, str(sentence.line)])

    def _wordless(self) -> Iterator[str]:
        """The codes that no example has put into words."""
        for key, style in self._mined.styles.items():
            shown = {row.get(key) for row in self._mined.rows} - style.words.keys()
            counts = self._table.values[key].most_common() if style.is_coded else []
            bare = [x for x in counts if x[0] not in style.words and x[0] not in shown]
            for value, count in bare[:_MOST_WORDLESS]:
                doubt = f"DOUBT: no example has words for this value of {_counted(count, 'row')}."
                yield f"# {doubt}\n# {Condition(self._table.names[key], (value,))} -> "


def _without_repeats(sentences: Sequence[DraftLine]) -> list[DraftLine]:
    """Two sentences may give one line, as "1 door" and "2 doors" do."""
    found: dict[Pattern, DraftLine] = {}
    for sentence in sentences:
        first = found.setdefault(sentence.line, sentence)
        if first.is_off and not sentence.is_off and first.origin == sentence.origin:
            found[sentence.line] = sentence
        elif first is not sentence and first.origin == sentence.origin:
            first.examples = first.examples + sentence.examples
    return list(found.values())


def _in_order(sentences: Sequence[DraftLine], table: ExampleTable) -> list[DraftLine]:
    """As the examples have them, with the lines that begin a text first."""

    def rank(sentence: DraftLine) -> tuple[bool, float, list[int], int]:
        opens = table.subject in sentence.line.inserted and sentence.position < 0.25
        stated = [place for place, key in enumerate(table.columns) if key in sentence.line.stated]
        return (
            not opens,
            0 if opens else round(sentence.position, 1),
            stated,
            -len(sentence.examples),
        )

    return sorted(sentences, key=rank)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _comment(text: str) -> str:
    wrapped = textwrap.wrap(text, 116, break_long_words=False, break_on_hyphens=False)
    # A line that began with "# --" would be read as a flag.
    return "\n".join(f"# {line}".replace("# --", "# - -") for line in wrapped)
