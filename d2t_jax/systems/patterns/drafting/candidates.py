"""Finds each stretch of an example that may be a cell's value, in whatever form."""

import itertools
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from d2t_jax.language import dates, number_words, numbers, parts_of_speech, units
from d2t_jax.language.stems import without_agreement
from d2t_jax.language.words import fold
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.drafting.table import SCORE, ExampleTable, shared_start
from d2t_jax.systems.patterns.drafting.tokens import Role, Token
from d2t_jax.systems.patterns.filters import CLOCK, Filters
from d2t_jax.systems.patterns.lines import typed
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
_ONE_ITEM = 100
"""The cost of a list of one, since the words around it may not suit a longer one."""


class Mention(NamedTuple):
    start: int
    end: int
    token: Token
    is_inexact: bool = False
    """The text rounds the number, so that an "about" or an "over" before it may have to go."""
    rounded: Token | None = None
    """The slot that rounds as the text does."""


class Candidates:
    def __init__(self, table: ExampleTable) -> None:
        self._table, self._language = table, table.language
        self._filters = Filters(self._language, splits_cells=True).by_name()

    def of(self, number: int) -> list[Mention]:
        """Those of one example. They may overlap."""
        row, text = self._table.example_rows[number], self._table.texts[number]
        found = [x for key in row for x in self._of_cell(key, row[key], text)]
        return found + self._scores(number)

    def _of_cell(self, key: str, cell: str, text: str) -> Iterator[Mention]:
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
            for found in occurrences(spelling, text):
                if len(cell) > 2 or found[0] == cell:
                    yield Mention(*found.span(), Token(found[0], Role.NAME, column=key))
        if key in table.categories and cell.isalpha() and len(cell) > 2:
            if self._language.is_english:
                yield from self._plurals(key, cell, text)
                yield from self._pasts(key, cell, text)
            else:
                yield from self._inflected(key, cell, text)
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
        for found in occurrences(f"{cell}s", text) if cell in nouns else ():
            case = "lower" if found[0].islower() and not cell.islower() else ""
            slot = typed(Slot(self._table.names[key], case)) + "s"
            token = Token(found[0], Role.NAME, column=key, slot=slot, rules=rules)
            yield Mention(*found.span(), token)

    def _pasts(self, key: str, cell: str, text: str) -> Iterator[Mention]:
        """The verb "held" states the value "hold", and is right for no other."""
        past = parts_of_speech.past(f"{cell.lower()}s")
        for found in occurrences(past, text) if parts_of_speech.is_participle(past) else ():
            token = Token(found[0], Role.VERB, column=key, rules=(Rule.stating(key, cell),))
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
        spans = sorted(x.span() for item in items for x in occurrences(item, text)[-1:])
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
                    for found in occurrences(word, text):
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


def occurrences(words: str, text: str) -> list[re.Match[str]]:
    """Where the words stand, in any letter case, and not within a longer word or number."""
    pattern = rf"(?<!\w)(?<!\d[.,:-]){re.escape(words)}(?!\w|[.,:-]\d)"
    return list(re.finditer(pattern, text, re.IGNORECASE))
