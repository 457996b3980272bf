"""Tests each line on the examples, and confines it to the rows for which they show it to be true.

A slot is true of every row, so the risk lies in a line's own words. The examples that have a word
are compared with those that lack it. If a rule parts them, the line gets that condition. If too few
have the word to tell, or it makes a claim that no rule explains, the line is doubted.
"""

import collections
import functools
import re
from collections.abc import Iterator, Sequence

from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language import parts_of_speech, units
from d2t_jax.language.negation import is_negation
from d2t_jax.language.numbers import AMOUNT_WORDS
from d2t_jax.language.senses import LINKING, sense, senses
from d2t_jax.language.stems import without_agreement
from d2t_jax.language.words import CONJUNCTIONS, fold, gender_of, is_article, is_function_word
from d2t_jax.matching.tokens import STOP, tokenize
from d2t_jax.systems.patterns.drafting.mentions import JinjaSlot
from d2t_jax.systems.patterns.drafting.mining import DraftLine, MinedLines
from d2t_jax.systems.patterns.drafting.rules import Finding, Rule, RuleFinder
from d2t_jax.systems.patterns.lines import Condition, column_key
from d2t_jax.systems.patterns.rows import RowValues
from d2t_jax.templates import Kind, Slot, Template

_SURE = 0.004
"""A rule whose chance is lower is no accident, although dozens are tried."""
_SUSPECT = {2: 0.2, 3: 0.1, 4: 0.06}
"""By the number of examples, the chance below which a rule may be no accident."""
_ELSEWHERE = 0.25
"""A word is less likely to speak of a column that its sentences do not state."""
_UNSTATED = 0.3
"""A word may well be how the texts state a yes or a no for which they have no other words."""
_COMMON = 2 / 3

_Places = list[tuple[DraftLine, int]]
"""Lines with the numbers of their examples."""
_Frame = tuple[str, ...]
"""A column, and for the subject the words around it, which tell "der" from "dem" by their case."""


@functools.lru_cache(maxsize=1 << 12)
def _clauses(template: Template) -> list[list[str | Slot]]:
    """Their slots, and their words in lower case. The ending after a slot is no word."""
    clauses: list[list[str | Slot]] = [[]]
    for place, part in enumerate(template.parts):
        if isinstance(part, Slot):
            clauses[-1].append(part)
            continue
        text = part.replace(", ", " and ").replace("; ", " and ").replace(" – ", " and ")
        for token in tokenize(text):
            word = text[token.start : token.end].lower()
            is_ending = place and not token.start and word.isascii() and word.isalpha()
            if word in CONJUNCTIONS:
                clauses.append([])
            elif token.key != STOP and not (is_ending and len(word) < 3):
                clauses[-1].append(word)
    return clauses


def _words(line: DraftLine) -> list[str]:
    return [part for clause in _clauses(line.template) for part in clause if isinstance(part, str)]


class Proof:
    def __init__(self, mined: MinedLines) -> None:
        self._mined, self._table, self._code = mined, mined.table, mined.language.base
        self._rules = RuleFinder(mined.table, (line.columns for line in mined.lines.values()))
        self._places: dict[str, _Places] = collections.defaultdict(list)
        self._rivals: dict[_Frame, dict[str, _Places]] = collections.defaultdict(dict)
        """Where each article stands before each column. The pronouns are under the column ""."""
        self._alike: dict[tuple[str, ...], list[DraftLine]] = collections.defaultdict(list)
        self._views = list(self._table.example_rows)
        """Each example's row, as seen from the side that its text names first."""
        for line in sorted(mined.lines.values(), key=lambda line: -line.position):
            own = [(line, number) for number in line.examples]
            for word in set(_words(line)):
                self._places[word] += own
            for frame, word in self._gendered(line):
                self._rivals[frame].setdefault(word, []).extend(own)
            for number in line.examples if line.columns & self._rules.twins.keys() else ():
                self._views[number] = self._rows([(line, number)])[0]
            self._alike[tuple(x for x in _words(line) if not is_negation(x))].append(line)
        self._irregular = functools.cache(self._lengthened)
        self._evidence = functools.cache(self._compared)

    def _rows(self, places: _Places) -> list[RowValues]:
        """Each is seen from the side that its line names first. Two texts of a row count once."""
        found = {}
        for line, number in places:
            row, mirror = self._table.example_rows[number], self._rules.mirror(line.template)
            found[tuple(row.items())] = {mirror.get(key, key): cell for key, cell in row.items()}
        return list(found.values())

    def _compared(self, word: str) -> tuple[int, int, list[Finding]]:
        """How many examples have the word, how many others could have, and what parts them."""
        if not (places := self._places[word]):
            return 0, 0, []
        having = {number for _, number in places}
        needed = set.intersection(*(line.columns for line, _ in places))
        is_sided = any(line.columns & self._rules.twins.keys() for line, _ in places)
        views = enumerate(self._views if is_sided else self._table.example_rows)
        others = [row for number, row in views if number not in having and needed <= row.keys()]
        # A line keeps the orders of its own numbers anyway, so "fell" is compared with other falls.
        for _, rule, _ in self._rules.findings(rows := self._rows(places), []):
            if rule.is_order and all(self._keeps(rule, word, line) for line, _ in places):
                others = [row for row in others if self._rules.holds(rule, row)]
        return len(rows), len(others), self._rules.findings(rows, others)

    def _keeps(self, order: Rule, word: str, line: DraftLine) -> bool:
        """Nothing shows that "beat" or "rose by" holds with the numbers the other way round."""
        if order.compares and self._rules.twins.get(order.columns[0]) == order.columns[1]:
            has_side = self._rules.sides and line.columns & self._rules.twins.keys()
            return bool(has_side) or self._is_about(order, line)
        beside = (part for clause in _clauses(line.template) if word in clause for part in clause)
        keys = {column_key(part.name) for part in beside if isinstance(part, Slot)}
        return keys.issuperset(order.mirrored(self._rules.mirror(line.template)).columns)

    def judge(self, line: DraftLine) -> None:
        """Gives the line its conditions, or its doubt."""
        own, rules, is_plain = [(line, number) for number in line.examples], [], True
        for frame, word in self._gendered(line):
            rules += self._gender_rules(frame, word, line)
        for clause in _clauses(line.template):
            for word in (x for x in clause if isinstance(x, str) and not gender_of(x, self._code)):
                if self._is_known(word, clause, line):
                    best = self._evidence(word)[2][:1]
                    rules += [x.rule for x in best if x.chance <= _SURE and not x.exceptions]
                else:
                    rules, is_plain = rules + self._word_rules(word, clause, line), False
        if not is_plain and line.columns & self._rules.sides:  # "A win for X", "X leave the win to"
            found = self._rules.findings(self._rows(own), [])
            orders = (x.rule for x in found if x.rule.compares and self._is_about(x.rule, line))
            rules += [rule for rule in orders if rule.columns[0] in self._rules.twins]
        for slot in line.template.slots:
            ties = slot.ties if isinstance(slot, JinjaSlot) else ()
            if not line.columns.issuperset(map(column_key, ties)):  # "Drew 2-2" has both.
                line.refuse(f"its example does not tell {' from '.join(ties)}")
            if slot.words and column_key(slot.name) == self._table.subject:
                line.refuse(f'no format writes "{slot.words}" for other rows')
        self._confine(line, rules)
        self._refute(line)

    def _is_known(self, word: str, clause: Sequence[str | Slot], line: DraftLine) -> bool:
        """Whether it is mere grammar, a unit, or a part of the name of a column of the line."""
        key, place = fold(word), clause.index(word)
        names = fold(spell_predicate(" ".join(slot.name for slot in line.template.slots)))
        before = [x for x in clause[max(0, place - 2) : place] if isinstance(x, Slot)]
        is_measure = any(slot.kind == Kind.FIGURE for slot in before)
        if is_negation(key):
            return any(isinstance(x, Slot) and x.kind == Kind.ANSWER for x in clause)
        if is_function_word(word, self._code) or key in units.SIGNS or key in names.split():
            return True
        if self._code == "en" and (key in LINKING or sense(key) in senses(names)):
            # "9 metres long" names the length, and "a long boat" judges it.
            return is_measure or parts_of_speech.tag(key) != "JJ"
        is_part = len(key) > 3 and without_agreement(key) in names
        return is_part or (is_measure and bool(units.named(word)))

    def _is_about(self, rule: Rule, line: DraftLine) -> bool:
        return line.columns.issuperset(rule.mirrored(self._rules.mirror(line.template)).columns)

    def _word_rules(self, word: str, clause: Sequence[str | Slot], line: DraftLine) -> list[Rule]:
        count, others, found = self._evidence(word)
        if count < 2:
            line.refuse(f'only one example has "{word}"')
            return []
        orders = [x.rule for x in found if x.rule.is_order and self._keeps(x.rule, word, line)]
        suspects = [each for each in found if each.chance <= self._limit(each, word)]
        if suspects and (not suspects[0].exceptions or (suspects[0].chance <= _SURE and count > 2)):
            # With few examples, the rule that fits best need not be the word's true cause.
            limit = max(2 * suspects[0].chance, 1.5 * _SUSPECT.get(count, 0))
            best = [each.rule for each in found if each.chance <= limit]
            return orders + sorted(best, key=lambda rule: not self._is_about(rule, line))
        rules = [each.rule for each in suspects if each.rule not in orders]
        is_common = count >= _COMMON * (count + others) and (count > 2 or not orders)
        if rules and count == 2:
            column = self._table.names[rules[0].columns[0]]
            line.refuse(f'two examples are too few to tell if "{word}" goes with {column}')
        elif not is_common and self._is_claim(word, clause, line):
            line.refuse(f'no column says for which rows "{word}" is true')
        elif rules or not (is_common or count >= max(4, others / 10)):
            line.rare_words.add(word)
        return orders + rules

    def _limit(self, finding: Finding, word: str) -> float:
        places, rule, key = self._places[word], finding.rule, finding.rule.columns[0]
        is_unstated = all(key not in self._mined.stated[number] for _, number in places)
        if is_unstated and len(rule.values) == 1 and len(self._table.values[key]) == 2:
            return _UNSTATED
        limit = _SUSPECT.get(self._evidence(word)[0], 4 * _SURE)
        is_near = not finding.exceptions or all(self._is_about(rule, line) for line, _ in places)
        return limit if is_near else limit * _ELSEWHERE

    def _is_claim(self, word: str, clause: Sequence[str | Slot], line: DraftLine) -> bool:
        """Whether the word does more than tie a value into its clause, as "costs" does."""
        has_value = any(isinstance(part, Slot) and part.kind != Kind.SUBJECT for part in clause)
        is_amount = any(map(str.isdigit, word)) or word in AMOUNT_WORDS
        is_quality = self._code == "en" and parts_of_speech.tag(word).startswith("JJ")
        cells = " ".join(self._table.example_rows[line.examples[0]].values())
        is_copied = word in cells.lower().replace(",", " ").split()
        return (
            is_amount
            or is_quality
            or is_negation(word)
            or (len(word) > 3 and (is_copied or not has_value))
        )

    def _gendered(self, line: DraftLine) -> Iterator[tuple[_Frame, str]]:
        """Each pronoun, and each article with the column of its noun: "eine {Farbe}e {Art}"."""
        for clause in _clauses(line.template):
            for place, word in enumerate(clause):
                if isinstance(word, str) and (gender := gender_of(word, self._code)):
                    yield ("",), gender
                elif isinstance(word, str) and self._code != "en" and is_article(word, self._code):
                    slots = [x for x in clause[place + 1 : place + 3] if isinstance(x, Slot)]
                    nouns = [x for x in slots if x.kind == Kind.WORD and not x.words][-1:]
                    nouns = nouns or [x for x in clause[place + 1 : place + 2] if x in slots]
                    around = (*clause[:place][-1:], *clause[place + 2 : place + 3])
                    for noun in (x for x in nouns if x.kind != Kind.FIGURE):
                        words = (
                            x for x in around if isinstance(x, str) and noun.kind == Kind.SUBJECT
                        )
                        yield (column_key(noun.name), *words), word

    def _gender_rules(self, frame: _Frame, word: str, line: DraftLine) -> list[Rule]:
        key, seen = frame[0], self._rivals[frame]
        own = self._rows(seen.get(word) or [(line, x) for x in line.examples])
        rivals = self._rows([x for each, some in seen.items() if each != word for x in some])
        if key and not rivals:
            return []
        if key not in ("", self._table.subject):
            return [self._rules.among(key, own)]
        # With no rival, the examples may all be of one sex, as a sorted table's first rows are.
        for chance, rule, exceptions in self._rules.findings(own, rivals or self._table.sample):
            is_parting = not exceptions if rivals else len(self._table.values[rule.columns[0]]) == 2
            if rule.values and is_parting and chance <= _SUSPECT[2]:
                return [rule]
        if rivals:
            line.refuse(f'no column says for which rows "{word}" is right')
        return []

    def _confine(self, line: DraftLine, rules: Sequence[Rule]) -> None:
        table, mirror = self._table, self._rules.mirror(line.template)
        # A figure's slot is not for a cell such as "on request".
        figures = [column_key(x.name) for x in line.template.slots if x.kind == Kind.FIGURE]
        for key in figures:
            if odd := tuple(x for x in table.values[key] if not any(map(str.isdigit, x))):
                line.conditions.append(Condition(table.names[key], odd, False, is_negated=True))
        for slot, after in zip(line.template.slots, line.template.texts[1:], strict=True):
            if after[:1].isalpha() and (odd := self._irregular(column_key(slot.name))):
                line.conditions.append(Condition(slot.name, odd, False, is_negated=True))
        for rule in self._rules.simplest([rule.mirrored(mirror) for rule in rules]):
            key = rule.columns[0]
            if rule.values:
                # "Dogs are welcome" states its condition, and so does "no rain" for 0 mm.
                is_new = key not in self._mined.stated[line.examples[0]] and not line.rare_words
                is_due = line.columns <= {table.subject} or any(
                    key in x for x in self._mined.stated
                )
                states = len(rule.values) == 1 and is_new and is_due
                line.conditions.append(Condition(table.names[key], rule.values, states))
            elif table.computable.issuperset(rule.columns):
                line.tests.append(self._rules.as_jinja(rule))
            else:
                line.refuse(f"it may hold only where {self._rules.as_jinja(rule)}")

    def _lengthened(self, key: str) -> tuple[str, ...]:
        """The values that take no ending, since the examples make a longer word of them."""
        table = self._table
        found = {
            row[key]
            for row, text in zip(table.example_rows, table.texts, strict=True)
            if row.get(key, "").isalpha() and re.search(rf"\b{row[key]}\w{{3}}", text)
        }
        return tuple(sorted(found))

    def _refute(self, line: DraftLine) -> None:
        """Looks for an example that the line applies to, and that denies it or swaps its values."""
        order, words = [slot.name for slot in line.template.slots], _words(line)
        for other in self._alike.get(tuple(x for x in words if not is_negation(x)), ()):
            names = [slot.name for slot in other.template.slots]
            is_rival = sorted(names) == sorted(order) and (names, _words(other)) != (order, words)
            for row in (self._table.example_rows[x] for x in other.examples[:10] if is_rival):
                said, own = self._mined.filled(line, row), self._mined.filled(other, row)
                if said and said != own:
                    line.refuse(f'it gives "{said}" where an example has "{own}"')
