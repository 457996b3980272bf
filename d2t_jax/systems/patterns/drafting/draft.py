"""Keeps the few lines that give each row its best text, and lays them out as a patterns file."""

import collections
import dataclasses
import functools
import itertools
import logging
import statistics
import textwrap
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from d2t_jax.checking.registered import Check
from d2t_jax.data.records import Record
from d2t_jax.language.detection import UNDETERMINED
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.base import System
from d2t_jax.systems.patterns.covering import Covering, bits
from d2t_jax.systems.patterns.drafting import combining, matches, reading
from d2t_jax.systems.patterns.drafting.mining import DraftLine, MinedLines
from d2t_jax.systems.patterns.drafting.plain import PlainLines
from d2t_jax.systems.patterns.drafting.proof import RARE
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokens import Role, Token, columns_of
from d2t_jax.systems.patterns.filling import Filler
from d2t_jax.systems.patterns.kinds import note
from d2t_jax.systems.patterns.lines import RESERVE, REVIEW, Patterns, column_key
from d2t_jax.systems.patterns.rows import RowValues

_logger = logging.getLogger(__name__)
_FEWEST_STATED = 0.25
"""Texts that state a column less often than this have its value by chance."""
# What a text pays for a line. It pays more if the line names the subject, if that opener lacks a
# column which the examples begin with, if the file does not have the line yet, and for a review.
_SENTENCE, _NAMING, _LATE, _NEW_LINE, _MARKED = 100, 150, 120, 30, 3000
_OTHER_WORDINGS = 2
_MOST_DOUBTED = 30
_MOST_KINDS = 50
_INTRODUCTION = """\
# Read each sentence, correct it, and then run: d2t generate --model=THIS_FILE --input=TABLE
# A row's text is a set of these lines, in this order, that states each of its values once.
# {column} inserts a value. {column=value} inserts nothing: the line is only for rows with that
# value, and states it. {if column=one|other} and {if price > 9} do the same, but state nothing.
# A line marked {if needed} is for the rows that the others cannot cover."""

_Plans = dict[tuple[DraftLine, ...], int]
"""The lines of each text, with one bit for each row that gets it."""


def model_examples(table: ExampleTable, system: System, count: int) -> list[Record]:
    """A guarded system's texts for some rows, if it wrote them itself."""
    outputs = list(system.stream(reading.sample(table, count)))
    kept = [x for x in outputs if x.method != "template"]
    _logger.info("The model wrote a verified text for %d of %d rows.", len(kept), len(outputs))
    return [
        dataclasses.replace(output.record, references=(output.text,))
        for output in kept
        if len({fact.subject for fact in output.record.facts}) == 1
    ]


class Draft:
    def __init__(
        self, table: ExampleTable, make_check: Callable[[DataProfile], Check | None]
    ) -> None:
        """`make_check` gives the check of `d2t check`, or None if it is not wanted."""
        self._table, self._mined = table, MinedLines(table)
        self._doubted = {DraftLine(x).typed(table): doubt for x, doubt in self._mined.doubted}
        firsts = [columns_of(own[0]) for own in self._mined.examples if own] or [frozenset()]
        self._leading = {
            x: statistics.fmean(x in own for own in firsts) ** 2 for x in table.columns
        }
        """How much each column belongs in the first sentence."""
        self._is_free = not table.options.insists_on("columns") and bool(table.examples)
        if self._is_free:
            if not (stated := [x for x in table.columns if self._share(x) >= _FEWEST_STATED]):
                _logger.warning("The example texts state no column, so all get plain lines.")
            table.columns = stated or table.columns
        self._rows = [*table.sample, *self._likely_rows()]
        self._meeting = functools.cache(self._rows_meeting)
        pool = [*self._mined.lines, *PlainLines(table, self._mined)]
        pool += self._extended_results(pool) if table.scores else ()
        plans = self._planned(pool)
        rare = [x for x in _lines_of(plans) if any(y.cost >= RARE for y in x.tokens)]
        if (
            rare
            and table.language.is_english
            and (check := make_check(DataProfile.learn(table.examples)))
        ):
            refused = set(self._refused(rare, check))
            pool = [x for x in pool if refused.isdisjoint(y.word for y in x.tokens)]
            plans = self._planned(pool)
        plans = self._planned([*_lines_of(plans), *combining.joined(table, self._mined, plans)])
        self._typed = self._with_marks(plans, pool)
        self._users = collections.defaultdict(list)
        filler, kept = self._filler(self._typed.values()), list(self._typed)
        for row in table.rows:
            for place in filler.fill(row).lines:
                self._users[kept[place]].append(row)

    def _share(self, key: str) -> float:
        """How often the examples state a column, or the one of its answers that they state most."""
        table, found = self._table, collections.defaultdict(list)
        for row, sentences in zip(table.example_rows, self._mined.examples, strict=True):
            if key in row:
                # A doubted word of the column's name shows that the writer did speak of it.
                is_stated = any(
                    x.column == key or (x.doubt and table.is_named(key, x.word))
                    for x in itertools.chain.from_iterable(sentences)
                )
                found[table.answer(key, row[key])].append(is_stated)
        # A column that is empty in every example was not left out on purpose, if they have it.
        header = table.examples[0].header
        is_offered = not header or key in map(column_key, header.names)
        return max(map(statistics.fmean, found.values()), default=is_offered)

    def _likely_rows(self) -> Iterator[RowValues]:
        """Rows that the table may get some day: each mix of empty cells, with each yes and no."""
        table = self._table
        kinds = {tuple(key in row for key in table.columns): row for row in table.rows}
        for key in table.columns:
            answers = table.answers(key)
            for row in itertools.islice(kinds.values(), _MOST_KINDS):
                yield from ({**row, key: answer} for answer in answers if key in row)

    def _rows_meeting(self, rule: Rule) -> int:
        return sum(rule.holds(self._table, row) << n for n, row in enumerate(self._rows))

    def _rows_for(self, line: DraftLine) -> int:
        """Those that it applies to, as one bit for each."""
        rules = [*line.rules, *(Rule.unless(key, [""]) for key in line.columns)]
        return functools.reduce(int.__and__, map(self._meeting, rules))

    def _opens(self, line: DraftLine) -> bool:
        slot = self._mined.slots[self._table.subject]
        return any(token.slot == slot for token in line.tokens)

    def _cost(self, line: DraftLine) -> int:
        cost = _SENTENCE + line.cost + sum(token.cost for token in line.tokens)
        cost += _MARKED * line.needs_review - 2 * min(len(line.examples), 5)
        if self._opens(line):
            late = (share for key, share in self._leading.items() if key not in line.columns)
            cost += _NAMING + int(_LATE * sum(late))
        return cost

    def _rank(self, line: DraftLine) -> tuple[int, float, int]:
        """Openers come first, and then the pronouns, while nothing else can be meant by them."""
        mined, keys = self._mined, line.columns - {self._table.subject}
        if self._opens(line) and (mined.subjects.pronouns or line.origin != "plain"):
            return 0, -sum(self._leading[key] for key in keys), self._cost(line)
        has_pronoun = line.tokens[0].role in Role.PRONOUN | Role.FINITE or keys != line.columns
        group = 3 if line.needs_review else 1 if has_pronoun else 2
        return group, statistics.fmean([mined.positions[x] for x in keys] or [0]), self._cost(line)

    def _bits(self, keys: Container[str]) -> int:
        return sum(1 << place for place, key in enumerate(self._table.columns) if key in keys)

    def _planned(self, lines: Iterable[DraftLine]) -> _Plans:
        """The cheapest text for each row, with few lines in all. Common kinds of row go first."""
        table = self._table
        pool = [line for line in lines if line.columns <= {table.subject, *table.columns}]
        rows_for = {line: self._rows_for(line) for line in pool}
        kinds = collections.defaultdict[tuple[int, tuple[DraftLine, ...]], int](int)
        for place, row in enumerate(self._rows):
            usable = tuple(line for line in pool if rows_for[line] >> place & 1)
            kinds[self._bits(row), usable] |= 1 << place
        costs = {line: self._cost(line) for line in pool}
        # A new line is dearer if few rows can use it, so that most come to share the same lines.
        shares = {line: rows.bit_count() / len(self._rows) for line, rows in rows_for.items()}
        prices = {x: costs[x] + int(_NEW_LINE * (1 - shares[x] / 2)) for x in pool}
        plans: _Plans = collections.defaultdict(int)
        for (wanted, usable), rows in sorted(kinds.items(), key=lambda x: -x[1].bit_count()):
            chosen = self._cheapest(wanted, {line: prices[line] for line in usable})
            prices |= {line: costs[line] for line in chosen}
            plans[tuple(sorted(chosen, key=self._rank))] |= rows
        return plans

    def _cheapest(self, wanted: int, prices: Mapping[DraftLine, int]) -> list[DraftLine]:
        """The lines that state each of the `wanted` columns once, and name the subject."""
        # The subject counts as a last column, which a line with its name may state or not.
        subject, best = 1 << len(self._table.columns), dict[int, DraftLine]()
        for line in sorted(prices, key=prices.__getitem__):
            best.setdefault(stated := self._bits(line.columns), line)
            if self._opens(line):
                best.setdefault(stated | subject, line)
        lines, offered = list(best.values()), functools.reduce(int.__or__, best, 0)
        covering = Covering(list(best), [max(1, prices[line]) for line in lines], 0)
        cover = covering.choose((wanted | subject) & offered, (1 << len(lines)) - 1, 0)
        return [lines[place] for place in bits(cover.others)]

    def _extended_results(self, pool: Iterable[DraftLine]) -> list[DraftLine]:
        """The best bare result of a match for each condition, with other examples' phrases."""
        table, mined = self._table, self._mined
        best: dict[tuple[Rule, ...], DraftLine] = {}
        for line in sorted(pool, key=self._cost):
            is_bare = line.columns == {*table.sides, *table.scores}
            if is_bare and line.tokens[-1].role in Role.NOMINAL:
                best.setdefault(line.rules, line)
        keys = sorted(table.columns, key=mined.positions.__getitem__)
        return [
            DraftLine(
                (*x.tokens, *ending),
                x.origin.replace("example", "adapted"),
                x.cost + _NEW_LINE,
                x.needs_review,
            )
            for ending in matches.endings(table, mined.sentences, keys)
            for x in best.values()
        ]

    def _with_marks(self, plans: _Plans, pool: Sequence[DraftLine]) -> dict[DraftLine, str]:
        """The file's lines in their order, with the marks that make each row choose as planned."""
        table, typed = self._table, {}
        planned = collections.defaultdict[DraftLine, int](int)
        for lines, rows in plans.items():
            for line in lines:
                planned[line] |= rows
        for line in sorted(planned, key=self._rank):
            spare, confined = self._rows_for(line) & ~planned[line], line
            for rule in self._partings(line, planned[line]):
                if spare & ~self._meeting(rule) and not (
                    rule.is_negated and spare & self._meeting(rule)
                ):
                    spare &= self._meeting(rule)
                    confined = DraftLine(
                        (*confined.tokens, Token("", Role.SIGN, "", rules=(rule,)))
                    )
            # Where a line for most rows has a rival, either will do.
            is_usual = line.origin != "plain" and planned[line].bit_count() > 3 * spare.bit_count()
            mark = REVIEW if line.needs_review else RESERVE if spare and not is_usual else ""
            typed[line] = confined.typed(table) + (mark and f"{{{mark}}}")
            if confined is line and not mark:
                others = (x for x in self._other_wordings(line, pool) if x not in planned)
                typed |= {other: other.typed(table) for other in others}
        return typed

    def _partings(self, line: DraftLine, planned: int) -> Iterator[Rule]:
        """Conditions that all the line's rows meet: an empty cell, or for a name its gender."""
        table = self._table
        rules = [Rule.among(key, [""]) for key in table.columns]
        if (key := self._mined.kind_column) and self._opens(line) and key not in line.columns:
            used = {table.value(key, self._rows[place]) for place in bits(planned)}
            rules.append(Rule.unless(key, table.values[key].keys() - used))
        return (rule for rule in rules if not planned & ~self._meeting(rule))

    def _other_wordings(self, line: DraftLine, pool: Sequence[DraftLine]) -> list[DraftLine]:
        """For variety: lines for the same rows and columns, which several examples have."""
        alike = [
            x
            for x in pool
            if x.columns == line.columns and x.origin == "example" and len(x.examples) > 2
        ]
        alike = [
            x
            for x in alike
            if self._opens(x) == self._opens(line) and self._rows_for(x) == self._rows_for(line)
        ]
        alike = [x for x in alike if all(token.cost < RARE for token in x.tokens)]
        return sorted(alike, key=self._cost)[: _OTHER_WORDINGS + 1]

    def _refused(self, lines: Sequence[DraftLine], check: Check) -> Iterator[str]:
        """The rare words that `check` takes for claims."""
        table = self._table
        numbers = [min(line.examples) for line in lines if line.examples]
        lines = [line for line in lines if line.examples]
        texts = [
            self._filled(x.typed(table), table.example_rows[n])
            for x, n in zip(lines, numbers, strict=True)
        ]
        verdicts = check([table.examples[number] for number in numbers], texts)
        for line, verdict in zip(lines, verdicts, strict=True):
            claimed = " ".join(verdict.words("claim")).lower().split()
            for word in {x.word for x in line.tokens if x.cost >= RARE}.intersection(claimed):
                self._doubted[line.typed(table)] = f'check takes "{word}" for a claim'
                yield word

    def _filler(self, lines: Iterable[str]) -> Filler:
        table = self._table
        parsed = Patterns.parse(tuple(lines), Path("The draft"), table.names.values())
        patterns = Patterns(parsed.lines, tuple(self._mined.mentions.value_words))
        return Filler(patterns, table.subject, table.language, table.header)

    def _filled(self, line: str, row: RowValues) -> str:
        return " ".join(self._filler([line]).fill(row).sentences)

    def _left_out(self) -> list[str]:
        table = self._table
        # A list, and each of its columns, is stated by its summary.
        parents = {key[:at] for key in table.columns for at, sign in enumerate(key) if sign == "."}
        stated = {table.subject, *table.columns, *parents}
        return [name for key, name in table.names.items() if key not in stated]

    def text(self, settings: Mapping[str, str | None]) -> str:
        table, left_out = self._table, self._left_out()
        # A header alone says too little of the language in which the lines will be reworded.
        if (code := table.language.code if table.texts else table.options.language) != UNDETERMINED:
            settings = {**settings, "language": code}
        blocks = [_INTRODUCTION, *file_head(settings, left_out), *map(self._block, self._typed)]
        if not any(map(self._opens, self._typed)):
            blocks.insert(-len(self._typed), f"{self._mined.slots[table.subject]}:{{{REVIEW}}}")
        for line, doubt in itertools.islice(self._doubted.items(), _MOST_DOUBTED):
            advice = comment(f"DOUBT: {doubt}. If the line is true, remove its #.")
            blocks.append(f"{advice}\n# {line}")
        if (more := len(self._doubted) - _MOST_DOUBTED) > 0:
            blocks.append(f"# {more:,} more sentences were doubted, and are not shown.")
        if words := self._mined.mentions.value_words:
            blocks.append("\n".join(["# How a slot writes a value:", *map(str, words)]))
        blocks += kind_notes(table, table.columns)
        return "\n\n".join(blocks) + "\n"

    def summary(self, path: object) -> str:
        said = f"Covered {_counted(len(self._table.rows), 'row')} with "
        said += f"{_counted(len(self._typed), 'line')}."
        plain = {id(row) for x in self._typed if x.origin == "plain" for row in self._users[x]}
        if self._mined.lines and plain:
            said += f" You may want to reword the plain lines of {_counted(len(plain), 'row')}."
        if self._is_free and (left_out := self._left_out()):
            said += f" Few examples state {', '.join(left_out)}, so no line does: see --columns."
        if self._doubted:
            said += f" DOUBT marks {_counted(len(self._doubted), 'line')}."
        return f"{said} Read {path}, and then give it to generate as --model."

    def _block(self, line: DraftLine) -> str:
        rows = self._users[line]
        source = {"example": "", "adapted": ", adapted from an example", "plain": ", plain"}
        said = self._filled(self._typed[line], rows[0]) if rows else ""
        about = _counted(len(rows), "row") + source[line.origin] + (f": {said}" if said else ".")
        return f"{comment(about)}\n{self._typed[line]}"


def file_head(settings: Mapping[str, str | None], left_out: Sequence[str]) -> list[str]:
    """The comments that begin a file: its flags, and the columns that it omits."""
    blocks = []
    if given := [f"# --{name}={value}" for name, value in settings.items() if value]:
        blocks.append("\n".join(["# These flags apply wherever the file is used:", *given]))
    if left_out:
        blocks.append(comment(f"No line states these columns: {', '.join(left_out)}"))
    return blocks


def kind_notes(table: ExampleTable, keys: Iterable[str]) -> list[str]:
    """The comment that says what the lines were drafted for. An example vouches for its cells."""
    notes = []
    for key in (key for key in keys if key in table.odd_cells and not table.answers(key)):
        shown = table.odd_cells[key] & {row.get(key) for row in table.example_rows}
        notes.append(note(table.names[key], table.kinds[key], sorted(shown)))
    heading = "# A row is marked for review if a slot gets another kind of value:"
    return ["\n".join([heading, *notes])] if notes else []


def comment(text: str) -> str:
    wrapped = textwrap.wrap(text, 116, break_long_words=False, break_on_hyphens=False)
    # A line that began with "# --" would be read as a flag.
    return "\n".join(f"# {line}".replace("# --", "# - -") for line in wrapped)


def _lines_of(plans: _Plans) -> list[DraftLine]:
    return list(dict.fromkeys(itertools.chain.from_iterable(plans)))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else f'{noun}s'}"
