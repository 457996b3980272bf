"""Finds where an example has a cell's value, and the slot that writes it so for any row."""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from d2t_jax.language import dates, number_words, numbers, parts_of_speech, units
from d2t_jax.language.closed_classes import closed_classes
from d2t_jax.language.stems import without_agreement
from d2t_jax.language.words import fold
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.drafting.table import SCORE, ExampleTable, shared_start
from d2t_jax.systems.patterns.drafting.tokens import Role, Token
from d2t_jax.systems.patterns.filters import CLOCK, Filters
from d2t_jax.systems.patterns.lines import ValueWords, typed
from d2t_jax.templates import Slot

WORD = r"[^\W\d_]+"
_DAYS = ("d MMMM", "d. MMMM", "d 'de' MMMM", "MMMM d", "d MMM", "MMM d")
_DATE_PATTERNS = (
    *(
        f"{weekday}{day}{year}"
        for weekday in ("EEEE, ", "EEEE ", "")
        for day in _DAYS
        for year in (" y", ", y", " 'de' y", "")
    ),
    *("dd.MM.y", "d.M.y", "dd/MM/y", "MM/dd/y", "MMMM y", "MMMM 'de' y", "EEEE", "MMMM", "y"),
)
_NUMBER = re.compile(
    rf"(?<![\w.,:])(?:(?<!\w)[-−+])?(?:[{units.SIGNS}] ?)?"
    r"(?:\d{1,3}(?:[ '’\u00a0\u202f]\d{3})+(?!\d)|\d+)(?:[.,]\d+)*(?!:?\d)"
)
_LONGEST_JOINT = len(", and the ")
_LONGEST_ENDING = 2
_UNGROUPED = re.compile(r"-?\d{5}")
_ONE_ITEM = 100
"""The cost of a list of one, since the words around it may not suit a longer one."""
_LARGEST_BY_CHANCE = 31
"""Texts have many small numbers, so such a one needs a word beside it that shows whose it is."""


class Mention(NamedTuple):
    start: int
    end: int
    token: Token
    is_inexact: bool = False
    """The text rounds the number, so that an "about" or an "over" before it may have to go."""
    rounded: Token | None = None
    """The slot that rounds as the text does."""


class Mentions:
    """Those of all the examples, since each is read in the light of the others."""

    def __init__(self, table: ExampleTable) -> None:
        self._table, self._language = table, table.language
        self._filters = Filters(self._language, splits_cells=True).by_name()
        self.value_words: list[ValueWords] = []
        found = [
            [x for key in row for x in self._candidates(key, row[key], text)] + self._scores(n)
            for n, (row, text) in enumerate(zip(table.example_rows, table.texts, strict=True))
        ]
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
        classes = closed_classes(self._language.base)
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

    def _candidates(self, key: str, cell: str, text: str) -> Iterator[Mention]:
        table = self._table
        if table.answer(key, cell):
            return
        if key in table.numeric and table.number(key, cell) is not None:
            yield from self._figures(key, cell, text)
            return
        yield from self._dates(key, cell, text)
        yield from self._times(key, cell, text)
        if key in table.lists:
            yield from self._list(key, cell, text)
            return
        for spelling in dict.fromkeys([cell, cell.replace("_", " "), cell.removesuffix(".")]):
            for found in _occurrences(spelling, text):
                if len(cell) > 2 or found[0] == cell:
                    yield Mention(*found.span(), Token(found[0], Role.NAME, column=key))
        if key in table.categories and cell.isalpha() and len(cell) > 2:
            forms = self._plurals if self._language.is_english else self._inflected
            yield from forms(key, cell, text)
        elif key == table.subject and len(words := cell.split()) in (2, 3):
            for word, step in ((words[0], "first"), (words[-1], "last")):
                slot = f'{{{{ {table.variable(key)} | split(" ") | {step} }}}}'
                for found in (
                    re.finditer(rf"\b{re.escape(word)}\b", text)
                    if word.istitle() and not table.is_closed_class(word.lower())
                    else ()
                ):
                    yield Mention(*found.span(), Token(word, Role.NAME, column=key, slot=slot))

    def _plurals(self, key: str, cell: str, text: str) -> Iterator[Mention]:
        """ "On Mondays" shows a slot for all the values that are nouns with such a plural."""
        values = self._table.values[key]
        nouns = [x for x in values if parts_of_speech.tag(x) in ("NN", "NNP") and x.isalpha()]
        nouns = [x for x in nouns if parts_of_speech.plural(x.lower()) in (None, f"{x.lower()}s")]
        rules = (Rule.among(key, nouns),) if len(nouns) < len(values) else ()
        for found in _occurrences(f"{cell}s", text) if cell in nouns else ():
            case = "lower" if found[0].islower() and not cell.islower() else ""
            slot = typed(Slot(self._table.names[key], case)) + "s"
            token = Token(found[0], Role.NAME, column=key, slot=slot, rules=rules)
            yield Mention(*found.span(), token)

    def _times(self, key: str, cell: str, text: str) -> Iterator[Mention]:
        """19:30 may be written as "7.30pm", "19.30" or "19h30"."""
        if not (time := CLOCK.fullmatch(cell)):
            return
        hour, minute = int(time[1]), time[2]
        minutes = f"(?:[.:h]{minute})" + "?" * (minute == "00")
        half = rf"{(hour - 1) % 12 + 1}{minutes} ?{'ap'[hour >= 12]}(?:m\b|\.m\b\.?)"
        for found in re.finditer(rf"(?<![\w.:]){half}", text, re.IGNORECASE):
            mark = "." if re.search(r"(?i)\d\.\d\d ?[ap]", " ".join(self._table.texts)) else ":"
            ending = re.sub(r"^[\d.:]+", "", found[0]).replace("a", "p").replace("A", "P")
            slot = f'{{{{ {self._table.variable(key)} | clock("6{mark}30{ending}") }}}}'
            yield Mention(*found.span(), Token(found[0], Role.NAME, column=key, slot=slot))
        whole = rf"0?{hour}(?:(?:[.:]| ?h ?){minute}" + r"| ?h|(?= Uhr| uur)" * (minute == "00")
        for found in re.finditer(rf"(?<![\w.:]){whole})(?!\w| ?(?i:[ap]\.?m)\b)", text):
            yield Mention(*found.span(), Token(found[0], Role.NAME, column=key))

    def _inflected(self, key: str, cell: str, text: str) -> Iterator[Mention]:
        """A form such as "roja" or "leichte" is right for this value alone."""
        stem = without_agreement(fold(cell))
        for found in re.finditer(WORD, text):
            word = fold(found[0])
            is_akin = word.startswith(stem) and -1 <= len(word) - len(cell) <= _LONGEST_ENDING
            if word != fold(cell) and (is_akin or (word.startswith(fold(cell)) and len(cell) > 3)):
                rules = (Rule.stating(key, cell),)
                yield Mention(*found.span(), Token(found[0], Role.OTHER, column=key, rules=rules))

    def _dates(self, key: str, cell: str, text: str) -> Iterator[Mention]:
        from babel.dates import format_date

        table, locale = self._table, self._language.locale
        day = dates.date_of(cell, table.notation(key).day_first)
        if not (locale and (first := day or dates.month_of(cell))):
            return
        for pattern in (x for x in _DATE_PATTERNS if day or not re.search(r"E|\bd+\b", x)):
            written = re.escape(format_date(first, pattern, locale))
            # An ordinal's ending and its "of" are dropped, since few days would have the same.
            written = re.sub(rf"\b{first.day}(?=\\ |,|$)", r"\g<0>(?:[a-z]{2}(?: of)?)?", written)
            slot = f'{{{{ {table.variable(key)} | date("{pattern}") }}}}'
            start = "(?:the )?" * pattern.startswith("d")
            for found in re.finditer(rf"(?i)(?<!\w){start}{written}(?!\w)", text):
                if found[0] != "may":
                    yield Mention(*found.span(), Token(found[0], Role.NAME, column=key, slot=slot))

    def _list(self, key: str, cell: str, text: str) -> Iterator[Mention]:
        """The cell's items in any order, if the text has all of them close together."""
        separator = self._table.lists[key]
        items = self._filters["split"](cell, separator)
        spans = sorted(x.span() for item in items for x in _occurrences(item, text)[-1:])
        gaps = (after[0] - before[1] for before, after in itertools.pairwise(spans))
        if items and len(spans) == len(items) and all(gap <= _LONGEST_JOINT for gap in gaps):
            start, end = spans[0][0], spans[-1][1]
            written = text[start:end]
            cost = _ONE_ITEM * (len(items) == 1)
            yield Mention(start, end, Token(written, Role.NAME, column=key, cost=cost))

    def _scores(self, number: int) -> list[Mention]:
        table, mentions = self._table, []
        row = table.example_rows[number]
        for found in SCORE.finditer(table.texts[number]) if table.scores else ():
            for keys in (table.scores, table.scores[::-1]):
                if found.groups() == tuple(map(row.get, keys)):
                    for group, key in enumerate(keys, 1):
                        token = Token(found[group], Role.FIGURE, column=key)
                        token = token.but(anchors=frozenset(keys) - {key})
                        mentions.append(Mention(*found.span(group), token))
                    break
        return mentions

    def _figures(self, key: str, cell: str, text: str) -> Iterator[Mention]:
        table, code = self._table, self._language.base
        amount, variable = table.amount(key, cell), table.variable(key)
        assert amount
        value, figure = amount.number, Token("", Role.FIGURE, column=key)
        if value < 0 and key in table.computable:
            unsigned = figure.but(slot=f"{{{{ {variable} | abs | number }}}}")
        else:
            unsigned = figure
        for found in _NUMBER.finditer(text):
            start, end = found.span()
            if not amount.before.lstrip("+-−"):  # The currency is then a part of the line.
                start = end - len(found[0].lstrip(f"{units.SIGNS} "))
            readings = {x.number for x in numbers.readings(found[0]).values()}
            token = (figure if min(readings, default=0) < 0 else unsigned).but(text=text[start:end])
            if value in readings or (-value in readings and token.slot):
                if code == "en" and (ending := re.match(r"(st|nd|rd|th)\b", text[end:])):
                    end += ending.end()
                    token = token.but(slot=f"{{{{ {variable} | ordinal }}}}")
                elif amount.after and text[end:].lstrip().startswith(unit := amount.after.strip()):
                    after = text.index(unit, end) + len(unit)
                    end = end if text[after : after + 1].isalpha() else after
                yield Mention(start, end, token)
            else:
                for reading in filter(None, readings):
                    yield from self._rounded(Mention(start, end, token, True), reading, value, text)
        if value % 1 == 0 and key in table.computable:
            for is_ordinal in (False, True) if code == "en" else (False,):
                step = "ordinal" if is_ordinal else "spelled"
                for word in number_words.spellings(int(value), code, is_ordinal):
                    for found in _occurrences(word, text):
                        token = figure.but(text=found[0], slot=f"{{{{ {variable} | {step} }}}}")
                        yield Mention(*found.span(), token)

    def _rounded(
        self, mention: Mention, written: Decimal, value: Decimal, text: str
    ) -> Iterator[Mention]:
        """If the text has the value with fewer digits, or in millions."""
        table, key = self._table, mention.token.column
        scale, scale_word = self._scale(text[mention.end :])
        exact, short = abs(value) / scale, abs(written).normalize()
        places = -int(short.as_tuple().exponent)
        step = Decimal(10) ** -places
        if abs(exact - short) >= step or abs(exact - short) > exact / 10:
            return
        rounded, least = None, step * scale * 10
        if key in table.computable and value >= least:
            source = table.variable(key) if scale == 1 else f"({table.variable(key)} / {scale})"
            slot = f"{{{{ {source} | round({places}) | number }}}}{scale_word}"
            rules = (Rule((key,), sign=">=", bound=least.quantize(step if step < 1 else 1)),)
            rounded = mention.token.but(slot=slot, rules=rules)
        yield mention._replace(end=mention.end + len(scale_word), rounded=rounded)

    def _scale(self, after: str) -> tuple[int, str]:
        """What "million" or "k" at the start of this text multiplies by, and those letters."""
        from babel.numbers import format_compact_decimal

        word = re.match(rf" ?{WORD}", after)
        for scale in (10**3, 10**6, 10**9) if word and self._language.locale else ():
            for style in ("long", "short"):
                name = format_compact_decimal(
                    2 * scale, format_type=style, locale=self._language.locale
                )
                name, own = fold(name[1:].strip(" .\u00a0")), fold(word[0].strip()) if word else ""
                is_akin = shared_start(name, own) > 5
                if word and (is_akin or name == own) and not (own == "m" and word[0][0] == " "):
                    return scale, word[0]
        return 1, ""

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
            for word in re.findall(WORD, table.texts[number].lower()):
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
            found = _occurrences(words[value], table.texts[number])[-1]
            words[value] = found[0] if found.start() else words[value]
            if all(found.end() <= x.start or x.end <= found.start() for x in self.of[number]):
                mention = Mention(*found.span(), token.but(text=found[0]))
                self.of[number] = sorted([*self.of[number], mention], key=lambda x: x.start)
        self.value_words += [ValueWords(table.names[key], *each) for each in words.items()]


def _occurrences(words: str, text: str) -> list[re.Match[str]]:
    """Where the words stand, in any letter case, and not within a longer word or number."""
    pattern = rf"(?<!\w)(?<!\d[.,:-]){re.escape(words)}(?!\w|[.,:-]\d)"
    return list(re.finditer(pattern, text, re.IGNORECASE))
