"""Decides for which rows each word of the examples is true.

A slot is true of every row, so the risk lies in the words between the slots. A dozen examples can
show little, and so a word is doubted unless it has a reason to stay: it names a column, it ties a
value into its sentence, nearly every example has it, or one condition clearly explains it.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence

from d2t_jax.language import number_words, parts_of_speech, units
from d2t_jax.language.closed_classes import closed_classes
from d2t_jax.language.comparison import CHANGES
from d2t_jax.language.stems import without_agreement
from d2t_jax.language.words import fold
from d2t_jax.systems.patterns.drafting.rules import Rule, extent_of, order_of, parting, quantity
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

RARE = 90
"""The cost of a word that one example alone vouches for."""
_TELLING = -45
"""That of a word that a condition explains, which makes its line say more than others do."""
_SURE = 0.005
"""A rule whose chance is lower is no accident, although dozens are tried."""
_SUSPECT = 0.05
_USUAL = 0.75


def _stem(token: Token) -> str:
    return without_agreement(fold(token.word.strip("-.")))


class Proof:
    def __init__(self, table: ExampleTable, examples: Sequence[Sequence[Tokens]]) -> None:
        self._table, self._classes = table, closed_classes(table.language.base)
        self._having: dict[str, set[int]] = collections.defaultdict(set)
        """The examples that have each word."""
        self._anchored: dict[tuple[str, str], set[int]] = collections.defaultdict(set)
        """Those that have it beside each column."""
        spelled = (number_words.spellings(n, table.language.base) for n in range(2, 21))
        self._numerals = set(itertools.chain.from_iterable(spelled))
        self._scored: dict[str, set[int]] = collections.defaultdict(set)
        """Those that have it beside a score."""
        self._denied: set[str] = set()
        self.joints: set[tuple[str, ...]] = set()
        """The keys of any two or three tokens that some example has in a row."""
        kinds = collections.defaultdict(set)
        for number, tokens, place in _places(examples):
            self._having[_stem(tokens[place])].add(number)
        examples = [[self._with_answers(x, n) for x in own] for n, own in enumerate(examples)]
        self.stated = [frozenset().union(*map(columns_of, own)) for own in examples]
        """The columns that each example states."""
        for number, tokens, place in _places(examples):
            token, keys = tokens[place], [each.key for each in tokens[place : place + 3]]
            self.joints |= {tuple(keys), tuple(keys[:2])}
            for key in self._anchors(tokens, place):
                self._anchored[_stem(token), key].add(number)
            if any(tokens[x].column in table.scores for x in segment(tokens, place)):
                self._scored[_stem(token)].add(number)
            is_answer = any(tokens[x].rules for x in segment(tokens, place))
            if at(tokens, place - 1).is_negation and not is_answer:
                self._denied.add(_stem(token))
            if token.role is Role.NOUN and self._says_kind(tokens, place):
                kinds[token.word].add(number)
        usual = max(kinds, key=lambda word: len(kinds[word]), default="")
        is_clear = sum(len(own) >= len(kinds[usual]) / 2 for own in list(kinds.values())) == 1
        enough = max(2, len(examples) / (6 if is_clear else 3))
        self._kind = (
            usual
            if usual
            and len(self._having[_stem(Token(usual, Role.NOUN))]) >= enough
            and len(kinds[usual]) > 1
            else ""
        )
        self.examples = [[self._judged(x, n) for x in own] for n, own in enumerate(examples)]
        self.stated = [frozenset().union(*map(columns_of, own)) for own in self.examples]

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
            and not self._anchors(tokens, place, only_named=True)
        )

    def _rows(self, numbers: set[int]) -> list[RowValues]:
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
            value, rows = table.value(key, row), self._rows(self._having[_stem(token)])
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

    def _anchors(self, tokens: Tokens, place: int, only_named: bool = False) -> list[str]:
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
        having = self._having[_stem(word)]
        # Nearly every text gives a price, so there three examples show little.
        is_measure = any(map(self._table.is_unit, self._table.name_words(figure.column)))
        least = min(3, len(stating) / 2) if is_measure else len(stating) / 2
        return having <= stating and len(having) >= max(2, least)

    def _judged(self, tokens: Tokens, number: int) -> Tokens:
        judged = tuple(self._token(tokens, place, number) for place in range(len(tokens)))
        return tuple(
            token.but(rules=(*token.rules, *self._orders(judged, place, number)))
            for place, token in enumerate(judged)
        )

    def _token(self, tokens: Tokens, place: int, number: int) -> Token:
        token = tokens[place]
        if token.column or token.doubt:
            return token
        if token.is_negation:
            own = [tokens[x] for x in segment(tokens, place)]
            denied = [x.column for x in own if any(rule.states for rule in x.rules)]
            doubt = "" if denied else f'no column says for which rows "{token.text}" is true'
            return token.but(anchors=frozenset(denied), doubt=doubt)
        if token.role is Role.SIGN and not token.anchors:
            beside = [x.column for x in (at(tokens, place - 1), at(tokens, place + 1)) if x.column]
            return token.but(anchors=frozenset(beside))
        if token.role not in Role.OPEN or token.text == ",":
            return token
        if token.word in self._classes.connectives:
            return token.but(doubt=f'"{token.text}" leans on another sentence')
        return self._open_word(tokens, place, number)

    def _open_word(self, tokens: Tokens, place: int, number: int) -> Token:
        table, token = self._table, tokens[place]
        stem, anchors = _stem(token), self._anchors(tokens, place)
        key = max(anchors, key=lambda x: len(self._anchored[stem, x]), default="")
        key = next((x for x in anchors if self._is_measured(tokens, place, x)), key)
        tied = token.but(anchors=frozenset([key] if key else ()))
        is_by_score = any(tokens[x].column in table.scores for x in segment(tokens, place))
        if is_by_score and (key in ("", *table.sides, *table.scores) or token.role is Role.VERB):
            is_name = key and token.role is not Role.VERB and table.is_called(key, token.word)
            return tied if is_name else self._of_a_match(token, number)
        if key and self._names(tokens, place, key):
            return tied
        if change := self._of_a_change(tokens, place, number):
            return change
        if explained := self._explained(tokens, place):
            return explained
        if stem in self._denied:
            return token.but(doubt=f'an example denies "{token.text}"')
        if self.is_kind(token) and not self._suspect(stem, table.categories):
            return token
        if self._count(self._having[stem]) >= max(3, _USUAL * len(self._others(set()))):
            return tied
        if key and (linking := self._linking(tokens, place, key, number)):
            return linking
        if self._count(self._having[stem]) == 1:
            return token.but(doubt=f'only one example has "{token.text}"')
        return token.but(doubt=f'no column says for which rows "{token.text}" is true')

    def _count(self, numbers: set[int]) -> int:
        return len(self._rows(numbers))

    def _names(self, tokens: Tokens, place: int, key: str) -> bool:
        """Whether the word only says what the column's value is, or what it counts."""
        token = tokens[place]
        is_counted = token.role is Role.NOUN and at(tokens, place - 1).role is Role.FIGURE
        return (
            self._table.is_called(key, token.word)
            or self._measures(tokens, place, key)
            or self._is_measured(tokens, place, key)
            or (is_counted and len(self._anchored[_stem(token), key]) > 1)
        )

    def _linking(self, tokens: Tokens, place: int, key: str, number: int) -> Token | None:
        """A word that ties a value into its sentence, with any conditions that it may depend on."""
        table, token, stem = self._table, tokens[place], _stem(tokens[place])
        is_number = any(map(str.isdigit, stem)) or token.word in self._numerals
        # The 5 of "4.2 out of 5" is the same for every row.
        stating = sum(key in own for own in self.stated)
        is_scale = key in table.numeric and 2 * len(self._anchored[stem, key]) > max(2, stating)
        is_claim = (is_number and not is_scale) or table.is_a_value(token.word)
        if is_claim or (cost := self._cost(tokens, place, key)) is None:
            return None
        anchors, suspects = {key}, [key]
        if token.role is Role.VERB:
            anchors = {x for x in table.names if self._anchored.get((stem, x))}
        else:
            # It may be how the texts state a yes or a no, if they have no other words for that.
            stated = frozenset().union(*(self.stated[x] for x in self._having[stem]))
            suspects += [
                x for x in table.categories if len(table.values[x]) == 2 and x not in stated
            ]
        rules = [
            *self._suspect(stem, suspects),
            *(() if table.answers(key) else self._implied(stem)),
        ]
        if key in table.signed and token.role in Role.VERB | Role.PARTICIPLE:
            rows = self._rows(self._anchored[stem, key])
            rules += extent_of(table, [key], rows, table.example_rows[number])
        column = next((rule.columns[0] for rule in rules if rule.states), "")
        cost = _TELLING if column else cost
        return token.but(anchors=frozenset(anchors), cost=cost, rules=tuple(rules), column=column)

    def _implied(self, stem: str) -> Iterator[Rule]:
        """A word may stand for a number that its examples alone leave out, as "won" for rank 1."""
        table, having = self._table, self._having[stem]
        for key in table.computable - {*table.scores}:
            values = {table.example_rows[number].get(key, "") for number in having}
            stating = {number for number, own in enumerate(self.stated) if key in own}
            is_left_out = stating.isdisjoint(having) and len(stating) > len(self.stated) / 2
            if is_left_out and values in ({"0"}, {"1"}):
                has_rival = any(row.get(key) in values for row in self._others(having))
                yield Rule((key,), tuple(values), states=len(having) > 1 and not has_rival)

    def _measures(self, tokens: Tokens, place: int, key: str) -> bool:
        """Whether it is a number's unit: "kg", "sq ft", "a month", and "long" after "metres"."""
        token, figure = tokens[place], find(tokens, Role.FIGURE, place, -1)
        if at(tokens, figure).column != key or place - figure > 4:
            return False
        words = [x.word.strip("-.") for x in tokens[figure + 1 : place + 2]]
        pairs = (" ".join(words[-3:-1]), " ".join(words[-2:]), token.word.strip("-."), token.text)
        is_ending = place == figure + 1 and not token.space and len(token.text) < 3
        return is_ending or (token.role is not Role.VERB and any(map(units.named, pairs)))

    def _is_measured(self, tokens: Tokens, place: int, key: str) -> bool:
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

    def _cost(self, tokens: Tokens, place: int, key: str) -> int | None:
        """That of a word that ties a value into its sentence. None if it may say more than that."""
        table, token = self._table, tokens[place]
        stem, before, after = _stem(token), at(tokens, place - 1), at(tokens, place + 1)
        count = len(self._rows(self._anchored[stem, key]))
        total = len(self._rows(self._having[stem]))
        cost = RARE // (total if token.role is Role.VERB else count) ** 2 + 2
        is_answer = key not in table.numeric and bool(table.answers(key))
        is_denied = is_answer and any(tokens[x].is_negation for x in segment(tokens, place))
        if token.role is Role.MODIFIER:
            stating = sum(key in own for own in self.stated)
            is_fixed = not after.column and self._having[stem] == self._having[_stem(after)]
            is_name = (table.is_named(key, token.word) or (is_fixed and count > 2)) and count > 1
            return cost if is_name or count >= max(3, _USUAL * stating) else None
        if token.role is Role.VERB:
            is_past = table.language.is_english and parts_of_speech.is_participle(token.word)
            return None if total == 1 and is_past and not table.is_dated(key) else cost
        if (
            token.role is Role.NOUN
            and after.role is Role.PREPOSITION
            and after.word not in self._classes.genitives
            and before.role not in Role.FIGURE | Role.EDGE
        ):
            # "Room for 4 people" ties the number in, and "a bargain at £4" judges it.
            figure = find(tokens, Role.SLOT, place)
            noun = at(tokens, figure + 1)
            is_count = noun.role is Role.NOUN and not table.is_unit(noun.word)
            if at(tokens, figure).column == key and not (is_count or 2 * count > len(self.stated)):
                return RARE if count > 2 else None
        if token.role is Role.PARTICIPLE and total > 1:  # "grown in Peru", "grown at 900 m"
            tied = (self._anchored.get((stem, x), set()) for x in table.names)
            count = self._count(set().union(*tied))
        if count > 1 and (
            count >= _USUAL * total or token.role is not Role.NOUN or after.role in Role.FINITE
        ):
            return cost
        if token.role is Role.NOUN:
            is_counted = at(tokens, find(tokens, ~Role.MODIFIER, place - 1, -1)).role is Role.FIGURE
            is_subject = after.role in Role.FINITE or after.text == ":"
            is_label = is_subject and key in table.numeric and place < 2
            return cost if is_counted or is_label or table.is_named(key, token.word) else None
        is_extent = (
            before.role is Role.NOUN and table.is_unit(before.word) and after.role in Role.BOUNDARY
        )
        is_closing = before.column == key and after.role in Role.BOUNDARY
        is_event = (token.role is Role.PARTICIPLE or is_closing) and table.is_dated(key)
        return cost if is_denied or is_extent or is_event else None

    def _others(self, having: set[int]) -> list[RowValues]:
        return self._rows(set(range(len(self.stated))) - having)

    def _suspect(self, stem: str, keys: Sequence[str]) -> list[Rule]:
        """The conditions that may have made the writer choose this word."""
        having = self._having[stem]
        found = parting(self._table, keys, self._rows(having), self._others(having))
        return [rule for chance, rule in found if chance <= _SUSPECT and len(having) > 1]

    def _explained(self, tokens: Tokens, place: int) -> Token | None:
        """The word with its condition, if one parts its examples from the others beyond doubt."""
        table, token = self._table, tokens[place]
        having, near = self._having[_stem(token)], columns_of(tokens)
        rows, others = self._rows(having), self._others(having)
        found = []
        for chance, rule in parting(table, table.columns, rows, others):
            key = rule.columns[0]
            is_unstated = all(key not in self.stated[x] for x in having)
            # A yes or a no for which the texts have no other words is a likelier cause.
            is_likely = is_unstated and len(table.values[key]) == 2
            limit = _SURE * (4 if is_likely else 1 if key in near else 0.5)
            if chance <= limit and len(rows) > 2:
                found.append(rule._replace(states=is_unstated and bool(rule.values)))
        if not found:
            return None
        stating = [rule for rule in found if rule.states][:1] if len(found) == 1 else []
        rules = tuple(rule._replace(states=rule in stating) for rule in found)
        column = stating[0].columns[0] if stating else ""
        anchors = frozenset(self._anchors(tokens, place) if not column else ())
        return token.but(rules=rules, column=column, anchors=anchors, cost=_TELLING)

    def _of_a_change(self, tokens: Tokens, place: int, number: int) -> Token | None:
        """ "Surged" may need a large number, but "rose" is true of any that has its sign."""
        table, token, key = self._table, tokens[place], at(tokens, place + 1).column
        direction = CHANGES.get(token.word) if table.language.is_english else None
        if not direction or key not in table.signed:
            return None
        rule = order_of(table, [key], table.example_rows[number])
        if rule.sign != (">" if direction > 0 else "<"):
            return None
        if token.role is Role.VERB and parts_of_speech.is_participle(token.word):
            token = token.but(text="rose" if direction > 0 else "fell")
        elif token.word not in ("up", "down"):
            return None
        return token.but(anchors=frozenset([key]), rules=(rule,))

    def _of_a_match(self, token: Token, number: int) -> Token:
        """A word beside a score may tell how close the match was: "edged", "beat", "thrashed"."""
        table, own = self._table, self._table.example_rows[number]

        def is_draw(row: RowValues) -> bool:
            return not quantity(table, table.scores, row)

        rows = [x for x in self._rows(self._scored[_stem(token)]) if is_draw(x) == is_draw(own)]
        if len(rows) < 2 or token.role is Role.MODIFIER:
            return token.but(doubt=f'too few examples show for which scores "{token.text}" is true')
        rules = list(extent_of(table, table.scores, rows, own))
        if all("0" in map(row.get, table.scores) for row in rows):
            rules += [Rule.among(key, ["0"]) for key in table.scores if own[key] == "0"]
        cost = _TELLING if rules else RARE // len(rows) ** 2
        return token.but(anchors=frozenset(table.scores), rules=tuple(rules), cost=cost)

    def _orders(self, tokens: Tokens, place: int, number: int) -> Iterator[Rule]:
        """Nothing shows that "beat" or "rose by" holds with the numbers the other way round."""
        table, token, row = self._table, tokens[place], self._table.example_rows[number]
        if table.scores and token.column in (*table.sides, *table.scores):
            yield order_of(table, table.scores, row)
        elif token.role is Role.FIGURE and token.column in table.signed:
            is_bare = any("| abs" in x.slot and x.column == token.column for x in tokens)
            if is_bare or self._hides_sign(token.column):
                yield order_of(table, [token.column], row)
        elif token.role in Role.VERB | Role.PARTICIPLE | Role.OTHER and not token.column:
            own = [tokens[x] for x in segment(tokens, place) if tokens[x].role is Role.FIGURE]
            # In "rose from 5 in 2010 to 8 in 2014", the year is not what 5 is compared with.
            pair = [x.column for x in own if len(own) < 3 or not table.is_dated(x.column)][:2]
            rows = [*self._rows(self._having[_stem(token)]), row]
            is_steady = len(pair) == 2 and len({order_of(table, pair, x) for x in rows}) == 1
            if is_steady and table.are_alike(*pair):
                yield order_of(table, pair, row)

    def _hides_sign(self, key: str) -> bool:
        """Whether no example shows that the column is written with its minus sign."""
        cells = zip(self._table.example_rows, self._table.texts, strict=True)
        return not any(
            row.get(key, "")[:1] in ("-", "−") and row[key][1:2] in _after_minus(text)
            for row, text in cells
        )


def _after_minus(text: str) -> set[str]:
    return {word[1:2] for word in text.split() if word[0] in "-−"}


def _places(examples: Sequence[Sequence[Tokens]]) -> Iterator[tuple[int, Tokens, int]]:
    for number, sentences in enumerate(examples):
        for tokens in sentences:
            yield from ((number, tokens, place) for place in range(len(tokens)))
