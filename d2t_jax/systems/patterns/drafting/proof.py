"""Decides for which rows each word of the examples is true.

A slot is true of every row, so the risk lies in the words between the slots. A dozen examples can
show little, and so a word is doubted unless it has a reason to stay: it names a column, it ties a
value into its sentence, nearly every example has it, or one condition clearly explains it.
"""

from collections.abc import Iterator, Sequence

from d2t_jax.language import number_words, parts_of_speech
from d2t_jax.language.comparison import CHANGES
from d2t_jax.systems.patterns.drafting.evidence import Evidence, stem_of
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


class Proof:
    def __init__(self, table: ExampleTable, evidence: Evidence) -> None:
        self._table, self._classes = table, table.classes
        self._seen = evidence
        self.examples = [
            [self._judged(tokens, number) for tokens in own]
            for number, own in enumerate(evidence.examples)
        ]
        """Their sentences, with each word's conditions, cost or doubt."""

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
        stem, anchors = stem_of(token), self._seen.anchors(tokens, place)
        key = max(anchors, key=lambda x: len(self._seen.anchored[stem, x]), default="")
        key = next((x for x in anchors if self._seen.is_measured(tokens, place, x)), key)
        tied = token.but(anchors=frozenset([key] if key else ()))
        is_by_score = any(tokens[x].column in table.scores for x in segment(tokens, place))
        if is_by_score and (key in ("", *table.sides, *table.scores) or token.role is Role.VERB):
            is_name = key and token.role is not Role.VERB and table.is_called(key, token.word)
            return tied if is_name else self._of_a_match(token, number)
        if key and self._seen.names(tokens, place, key):
            return tied
        if change := self._of_a_change(tokens, place, number):
            return change
        if explained := self._explained(tokens, place):
            return explained
        if stem in self._seen.denied:
            return token.but(doubt=f'an example denies "{token.text}"')
        if self._seen.is_kind(token) and not self._suspect(stem, table.categories):
            return token
        if self._seen.count(self._seen.having[stem]) >= max(
            3, _USUAL * len(self._seen.others(set()))
        ):
            return tied
        if key and (linking := self._linking(tokens, place, key, number)):
            return linking
        if self._seen.count(self._seen.having[stem]) == 1:
            return token.but(doubt=f'only one example has "{token.text}"')
        return token.but(doubt=f'no column says for which rows "{token.text}" is true')

    def _linking(self, tokens: Tokens, place: int, key: str, number: int) -> Token | None:
        """A word that ties a value into its sentence, with any conditions that it may depend on."""
        table, token, stem = self._table, tokens[place], stem_of(tokens[place])
        is_number = number_words.is_numeral(token.word, table.language.base)
        # The 5 of "4.2 out of 5" is the same for every row.
        stating = sum(key in own for own in self._seen.stated)
        is_scale = key in table.numeric and 2 * len(self._seen.anchored[stem, key]) > max(
            2, stating
        )
        is_claim = (is_number and not is_scale) or table.is_a_value(token.word)
        if is_claim or (cost := self._cost(tokens, place, key)) is None:
            return None
        anchors = {key}
        if token.role is Role.VERB:
            anchors = {x for x in table.names if self._seen.anchored.get((stem, x))}
        # It may be how the texts state one of two values, if they have no other words for that.
        stated = frozenset().union(*(self._seen.stated[x] for x in self._seen.having[stem]))
        pairs = (x for x in table.categories if len(table.values[x]) == 2)
        is_usual = 2 * len(self._seen.having[stem]) > len(self._seen.stated)
        is_free = is_usual and token.role is Role.VERB
        suspects = [key, *(x for x in pairs if x not in stated and not is_free)]
        rules = [
            *self._suspect(stem, suspects),
            *(() if table.answers(key) else self._implied(stem)),
        ]
        if key in table.signed and token.role in Role.VERB | Role.PARTICIPLE:
            rows = self._seen.rows(self._seen.anchored[stem, key])
            rules += extent_of(table, [key], rows, table.example_rows[number])
        column = next((rule.columns[0] for rule in rules if rule.states), "")
        cost = _TELLING if column else cost
        return token.but(anchors=frozenset(anchors), cost=cost, rules=tuple(rules), column=column)

    def _implied(self, stem: str) -> Iterator[Rule]:
        """A word may stand for a number that its examples alone leave out, as "won" for rank 1."""
        table, having = self._table, self._seen.having[stem]
        for key in table.computable - {*table.scores}:
            values = {table.example_rows[number].get(key, "") for number in having}
            stating = {number for number, own in enumerate(self._seen.stated) if key in own}
            is_left_out = stating.isdisjoint(having) and len(stating) > len(self._seen.stated) / 2
            if is_left_out and values in ({"0"}, {"1"}):
                has_rival = any(row.get(key) in values for row in self._seen.others(having))
                yield Rule((key,), tuple(values), states=len(having) > 1 and not has_rival)

    def _cost(self, tokens: Tokens, place: int, key: str) -> int | None:
        """That of a word that ties a value into its sentence. None if it may say more than that."""
        table, token = self._table, tokens[place]
        stem, before, after = stem_of(token), at(tokens, place - 1), at(tokens, place + 1)
        count = len(self._seen.rows(self._seen.anchored[stem, key]))
        total = len(self._seen.rows(self._seen.having[stem]))
        cost = RARE // (total if token.role is Role.VERB else count) ** 2 + 2
        is_answer = key not in table.numeric and bool(table.answers(key))
        is_denied = is_answer and any(tokens[x].is_negation for x in segment(tokens, place))
        if token.role is Role.MODIFIER:
            stating = sum(key in own for own in self._seen.stated)
            is_fixed = (
                not after.column and self._seen.having[stem] == self._seen.having[stem_of(after)]
            )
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
            if at(tokens, figure).column == key and not (
                is_count or 2 * count > len(self._seen.stated)
            ):
                return RARE if count > 2 else None
        if token.role is Role.PARTICIPLE and total > 1:  # "grown in Peru", "grown at 900 m"
            tied = (self._seen.anchored.get((stem, x), set()) for x in table.names)
            count = self._seen.count(set().union(*tied))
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

    def _suspect(self, stem: str, keys: Sequence[str]) -> list[Rule]:
        """The conditions that may have made the writer choose this word."""
        having = self._seen.having[stem]
        found = parting(self._table, keys, self._seen.rows(having), self._seen.others(having))
        return [rule for chance, rule in found if chance <= _SUSPECT and len(having) > 1]

    def _explained(self, tokens: Tokens, place: int) -> Token | None:
        """The word with its condition, if one parts its examples from the others beyond doubt."""
        table, token = self._table, tokens[place]
        having, near = self._seen.having[stem_of(token)], columns_of(tokens)
        rows, others = self._seen.rows(having), self._seen.others(having)
        found = []
        for chance, rule in parting(table, table.columns, rows, others):
            key = rule.columns[0]
            is_unstated = all(key not in self._seen.stated[x] for x in having)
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
        anchors = frozenset(self._seen.anchors(tokens, place) if not column else ())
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

        rows = [
            x
            for x in self._seen.rows(self._seen.scored[stem_of(token)])
            if is_draw(x) == is_draw(own)
        ]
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
        elif not token.column and (pair := self._compared(tokens, place)):
            rows = [*self._seen.rows(self._seen.having[stem_of(token)]), row]
            if len({order_of(table, pair, x) for x in rows}) == 1:
                yield order_of(table, pair, row)

    def _compared(self, tokens: Tokens, place: int) -> list[str]:
        """The two columns that the word may compare, as "up" does in "82, up from 74"."""
        table, token, own = self._table, tokens[place], segment(tokens, place)
        is_change = token.word in CHANGES and any(tokens[x].word == "from" for x in own)
        if token.role not in Role.VERB | Role.PARTICIPLE | Role.OTHER and not is_change:
            return []
        keys = [tokens[x].column for x in own if tokens[x].role is Role.FIGURE]
        # In "rose from 5 in 2010 to 8 in 2014", the year is not what 5 is compared with.
        keys = [key for key in keys if len(keys) < 3 or not table.is_dated(key)]
        if is_change or token.role is not Role.VERB:
            keys += [x.column for x in reversed(tokens[: own.start]) if x.role is Role.FIGURE]
        if len(pair := keys[:2]) < 2 or not table.computable >= {*pair}:
            return []
        is_compared = (is_change and table.signed.isdisjoint(pair)) or table.are_alike(*pair)
        return pair if is_compared else []

    def _hides_sign(self, key: str) -> bool:
        """Whether no example shows that the column is written with its minus sign."""
        cells = zip(self._table.example_rows, self._table.texts, strict=True)
        return not any(
            row.get(key, "")[:1] in ("-", "−") and row[key][1:2] in _after_minus(text)
            for row, text in cells
        )


def _after_minus(text: str) -> set[str]:
    return {word[1:2] for word in text.split() if word[0] in "-−"}
