"""Runs the steps of drafting, and lays the result out as a patterns file."""

import collections
import dataclasses
import itertools
import logging
import textwrap
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from d2t_jax.data.readers.columns import as_predicate
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.language import dates
from d2t_jax.language.detection import UNDETERMINED
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.base import System
from d2t_jax.systems.patterns.covering import Covering, bits
from d2t_jax.systems.patterns.drafting import table as tables
from d2t_jax.systems.patterns.drafting.mining import DraftLine, MinedLines
from d2t_jax.systems.patterns.drafting.proof import Proof
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.lines import RESERVE, Condition, column_key
from d2t_jax.systems.patterns.rows import RowValues
from d2t_jax.systems.patterns.system import labelled
from d2t_jax.templates import Slot, Template
from d2t_jax.templates.wording import template_for

if TYPE_CHECKING:
    from d2t_jax.guard.checks import Check

_logger = logging.getLogger(__name__)
_MOST_LINES = 200
_FEWEST_STATED = 0.25
"""Texts that state a column less often than this have its value by chance."""
_DRAWBACKS = {"example": 0, "derived": 100, "plain": 10_000}
"""A row gets the best lines that it can have, however many the file then needs."""
_RARE_WORD = 400
_WORDINGS = 3
_RESERVE = f"{{{RESERVE}}}"
_MOST_DOUBTED = 30
_MOST_KINDS = 50
_MOST_CELLS = 200
_INTRODUCTION = """\
# Read each sentence, correct it, and then run: d2t generate --model=THIS_FILE --input=TABLE
# A row's text is a set of these lines, in this order, that states each of its values once.
# {column} inserts a value. {column=value} inserts nothing: the line is only for rows with that
# value, and states it. {if column=one|other} and {if price > 9} do the same, but state nothing.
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
        self, table: ExampleTable, make_check: Callable[[DataProfile], "Check | None"]
    ) -> None:
        """`make_check` gives the check of `d2t check`, or None if it is not wanted."""
        self._table, self._mined = table, MinedLines(table)
        found = self._proved()
        pool = sorted([*(line for line in found if not line.doubt), *self._plain()], key=self._rank)
        self._typed = {line: self._mined.typed(line) for line in (*found, *pool)}
        self._kept = self._chosen(pool)
        has_rare_words = any(line.rare_words for line in self._kept)
        if has_rare_words and (check := make_check(self._mined.profile)):
            self._check([line for line in pool if line.rare_words], check)
            self._kept = self._chosen([line for line in pool if not line.doubt])
        self._refused = [line for line in found if line.doubt and line.origin == "example"]
        self._mark_reserves()
        self._users = self._users_among(table.rows)

    def _users_among(self, rows: Sequence[RowValues]) -> dict[DraftLine, list[RowValues]]:
        filler = self._mined.filler(map(self._typed.__getitem__, self._kept))
        users = collections.defaultdict(list)
        for row in rows:
            for place in filler.fill(row).lines:
                users[self._kept[place]].append(row)
        return users

    def _proved(self) -> list[DraftLine]:
        """The examples' lines and those derived from them, with their conditions and doubts."""
        table, mined = self._table, self._mined
        own = sorted(mined.lines.values(), key=lambda line: -len(line.examples))[:_MOST_LINES]
        proof, lines = Proof(mined), [*own, *mined.derived(own)]
        for line in lines:
            proof.judge(line)
        for line in (line for line in own if not line.doubt):
            for number in line.examples:
                mined.stated[number] |= line.columns
        if table.examples and not table.options.insists_on("columns"):
            if not (stated := list(filter(self._is_stated, table.columns))):
                _logger.warning("The example texts state no column, so all get plain lines.")
            table.columns = stated or table.columns
        # A later sentence that has only the subject would be taken for an opener.
        lines = [x for x in lines if x.doubt or x.columns != {table.subject} or not x.position]
        return [line for line in lines if line.columns <= {table.subject, *table.columns}]

    def _shares(self, key: str) -> dict[str | None, float]:
        """How often the examples state a column, for its yes and its no, or else for any value."""
        found = collections.defaultdict(list)
        for row, stated in zip(self._table.example_rows, self._mined.stated, strict=True):
            if key in row:
                found[self._table.answer(key, row[key])].append(key in stated)
        return {answer: sum(own) / len(own) for answer, own in found.items()}

    def _is_stated(self, key: str) -> bool:
        """A column that is empty in every example was not left out on purpose, if they have it."""
        header = self._table.examples[0].header
        is_offered = not header or key in map(column_key, header.names)
        return max(self._shares(key).values(), default=is_offered) >= _FEWEST_STATED

    def _rank(self, line: DraftLine) -> tuple[float, list[int]]:
        """As the examples have them, with the lines that begin a text first."""
        opens = self._table.subject in line.columns and line.position < 0.25
        return -1 if opens else round(line.position, 1), list(bits(self._bits(line.columns)))

    def _bits(self, keys: Container[str]) -> int:
        return sum(1 << place for place, key in enumerate(self._table.columns) if key in keys)

    def _chosen(self, pool: Sequence[DraftLine]) -> list[DraftLine]:
        """The few lines that give every row its best text, and other wordings for common rows."""
        table, filler = self._table, self._mined.filler(map(self._typed.__getitem__, pool))
        rows = (*table.sample, *self._likely_rows())
        kinds = collections.Counter((self._bits(row), filler.applying(row)) for row in rows)
        stated = [self._bits(line.columns) for line in pool]
        openers = sum((table.subject in line.columns) << place for place, line in enumerate(pool))
        drawbacks = [_DRAWBACKS[line.origin] + _RARE_WORD * len(line.rare_words) for line in pool]
        # Among equals, a line is best that many examples have, and that many rows can use.
        prices = [
            20 - min(len(x.examples), 9) + 3 * len(x.tests) + 3 * len(x.conditions) for x in pool
        ]
        chosen: set[int] = set()

        def cover(kind: tuple[int, int], known: int) -> set[int]:
            """`known` is what a line costs that the file has already."""
            costs = [x + (known if n in chosen else prices[n]) for n, x in enumerate(drawbacks)]
            opener, others, _ = Covering(stated, costs, openers).choose(*kind, 0)
            return {*bits(others), *([] if opener is None else [opener])}

        for kind, _ in kinds.most_common():
            chosen |= cover(kind, 0)
        for kind, _ in kinds.most_common(1) * (_WORDINGS - 1):
            other = cover(kind, 60)
            if not any(drawbacks[place] for place in other):
                chosen |= other
        for place, line in enumerate(pool):
            # "Swept" says more than its rivals, and most examples may end in the same sentence.
            has_rival = any(stated[place] == stated[other] for other in chosen)
            is_special = has_rival and len(line.examples) > 2 and line.tests
            is_usual = not line.columns and 3 * len(line.examples) >= 2 * len(table.examples)
            chosen |= {place} if (is_special or is_usual) and not drawbacks[place] else set()
        return [pool[place] for place in sorted(chosen)]

    def _check(self, lines: Sequence[DraftLine], check: "Check") -> None:
        """Doubts a line if `check` takes one of its rare words for a claim."""
        examples = [self._table.examples[line.examples[0]] for line in lines]
        texts = list(map(self._mined.filled, lines, map(self._table.row_of, examples)))
        for line, verdict in zip(lines, check(examples, texts), strict=True):
            for claim in verdict.words("claim"):
                if not line.rare_words.isdisjoint(claim.lower().split()):
                    line.doubt = f'check finds the claim "{claim}"'

    def _mark_reserves(self) -> None:
        """Adds {if needed} to each line that would otherwise take the place of a better one."""
        plain = [line for line in self._kept if line.origin == "plain"]
        better = set().union(*(line.columns for line in self._kept if line not in plain))
        self._typed |= {x: self._typed[x] + _RESERVE for x in plain if x.columns <= better}
        unmarked, before = self._typed, self._users_among(self._table.sample)
        lesser = [line for line in self._kept if line.origin == "derived" or line.rare_words]
        self._typed = unmarked | {line: unmarked[line] + _RESERVE for line in lesser}
        # Two marked lines count as equal, and the lesser ones must still beat the plain ones.
        after = self._users_among(self._table.sample)
        if any(len(after[line]) > len(before[line]) for line in plain):
            self._typed = unmarked

    def _plain(self) -> Iterator[DraftLine]:
        table = self._table
        if self._mined.lines:
            yield DraftLine(Template.of(Slot(table.names[table.subject]), ":"), [], -1, "plain")
        for key in table.columns:
            for said in table.answers(key) or [""]:
                conditions = [Condition(table.names[key], (said,))] if said else []
                # Examples often pass over a no, and the line for it then has no words.
                if self._shares(key).get(said, 1) < 0.5 and max(self._shares(key).values()):
                    yield DraftLine(Template(), [], 2, conditions=conditions)
                yield DraftLine(self._plain_template(key, said), [], 2, "plain", conditions)

    def _plain_template(self, key: str, said: str) -> Template:
        """The sentence for a column that no example states. With `said`, it is for that answer."""
        table = self._table
        names = {"subject": table.names[table.subject], "object": table.names[key]}
        if not self._mined.language.is_english:
            return labelled(*names.values())
        cells = [said] if said else spread(list(table.values[key]), _MOST_CELLS)
        is_dated = all(map(dates.readings, table.values[table.subject]))
        template = template_for(as_predicate(table.names[key]), cells, is_dated)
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
        if (code := self._mined.profile.language or table.options.language) != UNDETERMINED:
            settings = {**settings, "language": code}
        if given := [f"# --{name}={value}" for name, value in settings.items() if value]:
            blocks.append("\n".join(["# These flags apply wherever the file is used:", *given]))
        left_out = [
            x for key, x in table.names.items() if key not in (table.subject, *table.columns)
        ]
        if left_out:
            blocks.append(_comment(f"No line states these columns: {', '.join(left_out)}"))
        blocks += map(self._block, self._kept)
        blocks += map(self._block, self._refused[:_MOST_DOUBTED])
        if (more := len(self._refused) - _MOST_DOUBTED) > 0:
            blocks.append(f"# {more:,} more sentences were doubted, and are not shown.")
        if words := [*map(str, self._mined.value_words), *self._wordless()]:
            blocks.append("\n".join(["# How a slot writes a value:", *words]))
        return "\n\n".join(blocks) + "\n"

    def summary(self, path: object) -> str:
        said = f"Covered {_counted(len(self._table.rows), 'row')} with "
        said += f"{_counted(len(self._kept), 'line')}."
        plain = {id(row) for x in self._kept if x.origin == "plain" for row in self._users[x]}
        if self._mined.lines and plain:
            said += f" You may want to reword the plain lines of {_counted(len(plain), 'row')}."
        if doubted := len(self._refused) + len(list(self._wordless())):
            said += f" DOUBT marks {_counted(doubted, 'line')}."
        return f"{said} Read {path}, and then give it to generate as --model."

    def _block(self, line: DraftLine) -> str:
        if line.doubt:
            doubt = f"DOUBT: {line.doubt}. If the line is true, remove its #."
            return f"{_comment(doubt)}\n# {self._typed[line]}"
        rows = self._users[line]
        source = {"example": "", "derived": ", adapted from an example", "plain": ", plain"}
        said = self._mined.filled(line, rows[0]) if rows else ""
        about = _counted(len(rows), "row") + source[line.origin] + (f": {said}" if said else ".")
        return f"{_comment(about)}\n{self._typed[line]}"

    def _wordless(self) -> Iterator[str]:
        """The codes that no example has put into words."""
        for name, words in self._mined.words.items():
            counts = self._table.values[column_key(name)].most_common(_MOST_DOUBTED)
            for value, count in (each for each in counts if each[0] not in words):
                doubt = f"DOUBT: no example has words for this value of {_counted(count, 'row')}."
                yield f"# {doubt}\n# {Condition(name, (value,))} -> "


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _comment(text: str) -> str:
    wrapped = textwrap.wrap(text, 116, break_long_words=False, break_on_hyphens=False)
    # A line that began with "# --" would be read as a flag.
    return "\n".join(f"# {line}".replace("# --", "# - -") for line in wrapped)
