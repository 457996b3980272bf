"""Decides where an example has a cell's value, and which slot writes it so for any row."""

import collections
import re
from collections.abc import Iterator, Sequence

from d2t_jax.language import units
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.drafting.candidates import WORD, Candidates, Mention, occurrences
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokens import Role, Token
from d2t_jax.systems.patterns.lines import ValueWords, typed
from d2t_jax.templates import Slot

_UNGROUPED = re.compile(r"-?\d{5}")
_LARGEST_BY_CHANCE = 31
"""Texts have many small numbers, so such a one needs a word beside it that shows whose it is."""


class Mentions:
    """Those of all the examples, since each is read in the light of the others."""

    def __init__(self, table: ExampleTable) -> None:
        self._table, self._language = table, table.language
        self.value_words: list[ValueWords] = []
        found = list(map(Candidates(table).of, range(len(table.texts))))
        self._beside = collections.defaultdict(list)
        """The values with which a word stands on one side of a column."""
        for number, own in enumerate(found):
            for mention in own:
                key = mention.token.column
                for word in self._neighbours(number, mention):
                    self._beside[key, word].append(table.example_rows[number][key])
        self.of = [self._settled(number, own) for number, own in enumerate(found)]
        self.formats = {key: self._usual_format(key) for key in table.names}
        self._spelled = set(filter(self._is_spelled, table.computable - {*table.scores}))
        self.of = [list(map(self._formatted, own)) for own in self.of]
        for key in table.categories:
            self._learn_words(key)
            self.value_words += self._own_capitals(key)

    def slot(self, key: str) -> str:
        return typed(Slot(self._table.names[key], self.formats[key]))

    def _neighbours(self, number: int, mention: Mention) -> list[str]:
        """The word before it, marked with <, and the word or sign after it."""
        text = self._table.texts[number].lower()
        before = re.search(rf"({WORD}|[{units.SIGNS}]):? ?$", text[: mention.start][-40:])
        after = re.match(rf"[ -]?({WORD}|[%°{units.SIGNS}])", text[mention.end :])
        if text[: mention.start].endswith(", ") and text[mention.end :].startswith(","):
            return [","]  # "Ada, 29, scored"
        return [*([f"<{before[1]}"] if before else []), *([after[1]] if after else [])]

    def _support(self, number: int, mention: Mention) -> int:
        """How well the words beside a number show that it is this column's."""
        table, key, support = self._table, mention.token.column, 0
        classes = self._table.classes
        small = classes.determiners | classes.prepositions | set(classes.coordinators)
        for word in self._neighbours(number, mention):
            bare, values = word.removeprefix("<"), self._beside[key, word]
            others = len(set(values)) - 1
            if table.is_named(key, bare):
                support += 4 if bare == word else 3
            elif bare != word and bare in classes.prepositions:
                support += min(len(values) - 1, 2) if others else 0
            elif bare in small | classes.auxiliaries | classes.limiters | classes.approximators:
                support += others > 1
            elif others:
                support += 2
            elif bare == word and any(table.is_named(x, bare) for x in table.numeric):
                support -= 3
        return support

    def _settled(self, number: int, found: Sequence[Mention]) -> list[Mention]:
        """A stretch of the text goes to the longest mention, and a number is stated only once."""
        table, ranked = self._table, []
        for mention in found:
            token, support = mention.token, self._support(number, mention)
            value = table.number(token.column, table.example_rows[number][token.column])
            is_figure = token.role is Role.FIGURE and not token.anchors
            is_small = value is not None and value % 1 == 0 and abs(value) <= _LARGEST_BY_CHANCE
            if is_figure and support < (
                2 if token.text.isalpha() else is_small or mention.is_inexact
            ):
                continue
            length = mention.end - mention.start
            ranked.append(((bool(token.anchors), length, support, not mention.is_inexact), mention))
        kept: list[Mention] = []
        for rank, new in sorted(ranked, key=lambda each: each[0], reverse=True):
            is_tied = any(
                x == rank and old.start == new.start and old.token.column != new.token.column
                for x, old in ranked
            )
            is_repeated = new.token.role is Role.FIGURE and any(
                old.token.column == new.token.column for old in kept
            )
            if (
                all(new.end <= old.start or old.end <= new.start for old in kept)
                and not is_repeated
            ):
                doubt = f'the example does not show whose value "{new.token.text}" is' * is_tied
                kept.append(new._replace(token=new.token.but(doubt=doubt)))
        return sorted(kept, key=lambda mention: mention.start)

    def _is_spelled(self, key: str) -> bool:
        """Whether the examples mostly write its small numbers as words."""
        own = [x.token.text for mentions in self.of for x in mentions if x.token.column == key]
        return sum(map(str.isalpha, own)) > sum(len(text) == 1 for text in own)

    def _usual_format(self, key: str) -> str:
        """950 fits any format, and a sentence's first word has a capital, so the others decide."""
        table, votes = self._table, collections.Counter[str]()
        for row, text, own in zip(table.example_rows, table.texts, self.of, strict=True):
            for start, _, token, is_inexact, _ in own:
                is_first = not re.search(r"[\w,] $", text[:start]) and token.role is Role.NAME
                if token.column != key or token.slot or token.rules or is_first:
                    continue
                cell = token.text if is_inexact else row[key]
                if key in table.lists:
                    votes["common" if token.text.islower() and not cell.islower() else ""] += 1
                elif is_inexact:
                    votes.update(self._formats_of_rounded(token.text))
                else:
                    votes.update(
                        formats.fitting(cell, token.text, self._language, table.notation(key))
                    )
        shown = [x.token.text for own in self.of for x in own if x.token.column == key]
        is_large = key in table.computable and any(map(_UNGROUPED.match, table.values[key]))
        is_unshown = shown and not any(re.search(r"\d\D?\d{3}", text) for text in shown)
        if is_large and is_unshown and (locale := self._language.locale):
            from babel.numbers import format_decimal

            # Examples that count in millions do not show how thousands are parted.
            grouped = format_decimal(12345, locale=locale).replace("\u202f", " ")
            votes = collections.Counter(self._formats_of_rounded(grouped))
        return max(votes, key=votes.__getitem__, default="")

    def _formats_of_rounded(self, written: str) -> list[str]:
        """A rounded number still shows how thousands are parted."""
        if not re.fullmatch(r"\D*\d{1,3}(\D\d{3})+", written):
            return []
        bare = re.sub(r"(?<=\d)\D", "", written)
        return formats.fitting(bare, written, self._language, self._table.notation(""))

    def _formatted(self, mention: Mention) -> Mention:
        table, token = self._table, mention.token
        alike = (
            [x.is_inexact for own in self.of for x in own if x.token.column == token.column]
            if mention.rounded
            else []
        )
        if 2 * sum(alike) < len(alike):
            mention = mention._replace(rounded=None)
        if token.slot or token.rules:
            return mention
        slot = self.slot(token.column)
        if token.column in self._spelled and token.role is Role.FIGURE:
            slot = f"{{{{ {table.variable(token.column)} | spelled }}}}"
        if token.column in table.lists:
            separator = table.lists[token.column]
            steps = [
                table.variable(token.column),
                f'split("{separator}")' if separator else "split",
            ]
            steps += [*filter(None, [self.formats[token.column]]), "list_of"]
            slot = f"{{{{ {' | '.join(steps)} }}}}"
        return mention._replace(token=token.but(slot=slot))

    def _own_capitals(self, key: str) -> Iterator[ValueWords]:
        """The values that keep the capitals that others lose: "the league", but "the FA Cup"."""
        table, written = self._table, collections.defaultdict(set)
        for row, text, own in zip(table.example_rows, table.texts, self.of, strict=True):
            for mention in (x for x in own if x.token.column == key):
                if re.search(r"[\w,] $", text[: mention.start]):
                    written[row[key]].add(mention.token.text)
        for value, spellings in written.items() if self.formats[key] in ("lower", "common") else ():
            if spellings == {value} and not value.islower() and " " in value:
                yield ValueWords(table.names[key], value, value)

    def _learn_words(self, key: str) -> None:
        """If the cells are codes, finds the word that the examples of each have and others lack."""
        table = self._table
        having = [number for number, row in enumerate(table.example_rows) if key in row]
        literal = sum(any(x.token.column == key for x in self.of[n]) for n in having)
        if 4 * literal > len(having) or table.answers(key):
            return
        examples = collections.defaultdict(set)
        for number in having:
            taken = " ".join(x.token.word for x in self.of[number] if x.token.column != key)
            used = set(re.findall(WORD, table.texts[number].lower()))
            for word in used.difference(re.findall(WORD, taken)):
                examples[word].add(number)
        words = {}
        for value in table.values[key]:
            own = {number for number in having if table.example_rows[number][key] == value}
            fitting = [x for x, some in examples.items() if some == own and len(own) > 1]
            fitting = [x for x in fitting if len(x) > 2 and not table.is_closed_class(x)]
            if len(fitting) == 1:
                words[value] = fitting[0]
        worded = [n for n in having if table.example_rows[n][key] in words]
        if len(words) < 2 or 3 * len(worded) < 2 * len(having):
            return
        token = Token("", Role.NAME, column=key, slot=typed(Slot(table.names[key])))
        token = token.but(rules=(Rule.among(key, words),))
        for number in worded:
            value = table.example_rows[number][key]
            found = occurrences(words[value], table.texts[number])[-1]
            words[value] = found[0] if found.start() else words[value]
            if all(found.end() <= x.start or x.end <= found.start() for x in self.of[number]):
                mention = Mention(*found.span(), token.but(text=found[0]))
                self.of[number] = sorted([*self.of[number], mention], key=lambda x: x.start)
        self.value_words += [ValueWords(table.names[key], *each) for each in words.items()]
