"""Counts which examples have each word, and finds the columns that it may belong to."""

import collections
from collections.abc import Iterator, Sequence

from d2t_jax.language import units
from d2t_jax.language.stems import without_agreement
from d2t_jax.language.words import fold
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokens import (
    Role,
    Token,
    Tokens,
    at,
    columns_of,
    find,
    segment,
)
from d2t_jax.systems.patterns.rows import RowValues


def stem_of(token: Token) -> str:
    return without_agreement(fold(token.word.strip("-.")))


class Evidence:
    def __init__(self, table: ExampleTable, examples: Sequence[Sequence[Tokens]]) -> None:
        self._table, self._classes = table, table.classes
        self.having: dict[str, set[int]] = collections.defaultdict(set)
        """The examples that have each word."""
        self.anchored: dict[tuple[str, str], set[int]] = collections.defaultdict(set)
        """Those that have it beside each column."""
        self.scored: dict[str, set[int]] = collections.defaultdict(set)
        """Those that have it beside a score."""
        self.denied: set[str] = set()
        self.joints: set[tuple[str, ...]] = set()
        """The keys of any two or three tokens that some example has in a row."""
        kinds = collections.defaultdict(set)
        for number, tokens, place in _places(examples):
            self.having[stem_of(tokens[place])].add(number)
        examples = [[self._with_answers(x, n) for x in own] for n, own in enumerate(examples)]
        self.stated = [frozenset().union(*map(columns_of, own)) for own in examples]
        """The columns that each example states."""
        for number, tokens, place in _places(examples):
            token, keys = tokens[place], [each.key for each in tokens[place : place + 3]]
            self.joints |= {tuple(keys), tuple(keys[:2])}
            for key in self.anchors(tokens, place):
                self.anchored[stem_of(token), key].add(number)
            if any(tokens[x].column in table.scores for x in segment(tokens, place)):
                self.scored[stem_of(token)].add(number)
            is_answer = any(tokens[x].rules for x in segment(tokens, place))
            if at(tokens, place - 1).is_negation and not is_answer:
                self.denied.add(stem_of(token))
            if token.role is Role.NOUN and self._says_kind(tokens, place):
                kinds[token.word].add(number)
        usual = max(kinds, key=lambda word: len(kinds[word]), default="")
        is_clear = sum(len(own) >= len(kinds[usual]) / 2 for own in list(kinds.values())) == 1
        enough = max(2, len(examples) / (6 if is_clear else 3))
        is_usual = len(self.having[stem_of(Token(usual, Role.NOUN))]) >= enough
        self._kind = usual if usual and is_usual and len(kinds[usual]) > 1 else ""
        self.examples = examples

    def is_kind(self, token: Token) -> bool:
        """Whether the word says what every row is, as "tent" may."""
        is_named = self._table.is_called(self._table.subject, token.word)
        return token.role is Role.NOUN and (token.word == self._kind or is_named)

    def _says_kind(self, tokens: Tokens, place: int) -> bool:
        """True of "tent" in "This tent costs" and in "is a light tent"."""
        start = find(tokens, ~(Role.MODIFIER | Role.NOMINAL | Role.SIGN), place - 1, -1)
        before = at(tokens, start - 1)
        is_copula = before.word in self._classes.copulas
        is_article = at(tokens, start).word in self._classes.articles
        return (
            is_article
            and (is_copula or before.role in Role.EDGE | Role.BREAK)
            and not self.anchors(tokens, place, only_named=True)
        )

    def rows(self, numbers: set[int]) -> list[RowValues]:
        """Two texts of one row count once."""
        rows = (self._table.example_rows[number] for number in sorted(numbers))
        return list({tuple(row.items()): row for row in rows}.values())

    def _with_answers(self, tokens: Tokens, number: int) -> Tokens:
        """Gives its column to each word for a yes, a no or a zero: "balcony", "no pets"."""
        table, row, found = self._table, self._table.example_rows[number], list(tokens)
        for place, token in enumerate(tokens):
            keys = [key for key in table.names if table.is_named(key, token.word)]
            keys = [key for key in keys if table.is_called(key, token.word)] or keys
            if token.role not in Role.OPEN or token.column or len(keys) != 1:
                continue
            key, own = keys[0], segment(tokens, place)
            value, rows = table.value(key, row), self.rows(self.having[stem_of(token)])
            is_zero = key in table.numeric and value == "0" and key not in columns_of(tokens)
            is_verb = token.role in Role.VERB | Role.PARTICIPLE and len(table.name_words(key)) > 1
            if not (table.answers(key) or is_zero) or is_verb:
                continue
            is_denied = any(tokens[x].is_negation for x in own)
            is_denied |= token.word.startswith("non-") or token.word.endswith("-free")
            is_steady = len(rows) > 1 and all(table.value(key, x) == value for x in rows)
            is_plain = table.is_called(key, token.word) or len(rows) > 1
            if value and (is_steady or (is_plain and is_denied == table.is_no(key, value))):
                found[place] = token.but(column=key, rules=(Rule.stating(key, value),))
            else:
                found[place] = token.but(doubt=f'"{token.text}" may not follow {table.names[key]}')
        return tuple(found)

    def anchors(self, tokens: Tokens, place: int, only_named: bool = False) -> list[str]:
        """The columns whose values the word may tie into the sentence, the likeliest first."""
        token, own, table = tokens[place], segment(tokens, place), self._table
        if at(tokens, own.stop).text == ":":  # A label belongs to what follows it.
            own = range(own.start, segment(tokens, own.stop + 1).stop)
        near = sorted(own, key=lambda x: (abs(x - place), x < place))
        near = [x for x in near if tokens[x].column and x != place]
        named = [tokens[x].column for x in near if table.is_named(tokens[x].column, token.word)]
        if named or only_named:
            return named
        near = [x for x in near if tokens[x].column != table.subject]
        if token.role is Role.VERB:
            return [tokens[x].column for x in sorted(near, key=lambda x: x < place)[:1]]
        return [tokens[x].column for x in near if self._is_tied(tokens, place, x)]

    def _is_tied(self, tokens: Tokens, place: int, value: int) -> bool:
        """Whether nothing but grammar parts a word from a value. "A garden in Leeds" is no tie."""
        between = tokens[min(place, value) + 1 : max(place, value)]
        role, is_figure = tokens[place].role, tokens[value].role is Role.FIGURE
        free = [x for x in between if x.role is Role.PREPOSITION]
        free = [x for x in free if x.word not in self._classes.genitives]
        nouns = [x for x in between if x.role in Role.NOMINAL]
        if role in Role.PARTICIPLE | Role.OTHER:
            is_closing = at(tokens, place + 1).role in Role.BOUNDARY
            return not any(x.column for x in between) and (
                not nouns if place < value else is_closing or not (nouns[1:] or free)
            )
        if place < value:
            is_label = not place or any(x.role in Role.FINITE for x in between)
            return len(nouns) <= (role is Role.MODIFIER) and (is_figure or is_label or not free)
        if not is_figure or any(x.column or x.role in Role.FINITE for x in between):
            return not between
        # "From the beach" is a part of a distance, and "with parking" no part of a price.
        return not free or (len(free) == 1 and self._is_usual_after(tokens[place], tokens[value]))

    def _is_usual_after(self, word: Token, figure: Token) -> bool:
        """Whether many of the examples that give this number have the word, and no others."""
        stating = {number for number, own in enumerate(self.stated) if figure.column in own}
        having = self.having[stem_of(word)]
        # Nearly every text gives a price, so there three examples show little.
        is_measure = any(map(self._table.is_unit, self._table.name_words(figure.column)))
        least = min(3, len(stating) / 2) if is_measure else len(stating) / 2
        return having <= stating and len(having) >= max(2, least)

    def count(self, numbers: set[int]) -> int:
        return len(self.rows(numbers))

    def others(self, having: set[int]) -> list[RowValues]:
        return self.rows(set(range(len(self.stated))) - having)

    def names(self, tokens: Tokens, place: int, key: str) -> bool:
        """Whether the word only says what the column's value is, or what it counts."""
        token = tokens[place]
        is_counted = token.role is Role.NOUN and at(tokens, place - 1).role is Role.FIGURE
        return (
            self._table.is_called(key, token.word)
            or self._measures(tokens, place, key)
            or self.is_measured(tokens, place, key)
            or (is_counted and len(self.anchored[stem_of(token), key]) > 1)
        )

    def _measures(self, tokens: Tokens, place: int, key: str) -> bool:
        """Whether it is a number's unit: "kg", "sq ft", "a month", and "long" after "metres"."""
        token, figure = tokens[place], find(tokens, Role.FIGURE, place, -1)
        if at(tokens, figure).column != key or place - figure > 4:
            return False
        words = [x.word.strip("-.") for x in tokens[figure + 1 : place + 2]]
        pairs = (" ".join(words[-3:-1]), " ".join(words[-2:]), token.word.strip("-."), token.text)
        is_ending = place == figure + 1 and not token.space and len(token.text) < 3
        return is_ending or (token.role is not Role.VERB and any(map(units.named, pairs)))

    def is_measured(self, tokens: Tokens, place: int, key: str) -> bool:
        """True of "rain" in "5 mm of rain", without which the number would say nothing."""
        link = find(tokens, ~Role.MODIFIER, place - 1, -1)
        unit, figure = (
            at(tokens, link - 1),
            find(tokens, ~(Role.NOUN | Role.MODIFIER | Role.SIGN), link - 1, -1),
        )
        is_linked = at(tokens, link).word in self._classes.genitives and self._table.is_unit(
            unit.word
        )
        return tokens[place].role is Role.NOUN and is_linked and at(tokens, figure).column == key


def _places(examples: Sequence[Sequence[Tokens]]) -> Iterator[tuple[int, Tokens, int]]:
    for number, sentences in enumerate(examples):
        for tokens in sentences:
            yield from ((number, tokens, place) for place in range(len(tokens)))
