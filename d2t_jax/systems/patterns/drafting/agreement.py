"""Decides for which rows each word of the examples has the right form: its gender and its number.

No form is made up, apart from regular plurals. A word keeps to rows that are like its example's.
"""

import collections
import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from d2t_jax.language import parts_of_speech, units
from d2t_jax.language.closed_classes import GENDERS
from d2t_jax.language.numbers import is_one
from d2t_jax.language.words import fold
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.drafting.table import ExampleTable, shared_start
from d2t_jax.systems.patterns.drafting.tokens import Role, Token, Tokens, at, find
from d2t_jax.systems.patterns.lines import typed
from d2t_jax.templates import Slot

if TYPE_CHECKING:
    from babel import Locale

_Genders = frozenset[str]
"""The genders that a word may have. In English, "the" and "a" stand in for them."""
_BARE = frozenset(["no article"])
_NAMED = frozenset(["before the name"])
_ENDING = 3


class Agreement:
    def __init__(self, table: ExampleTable, examples: Sequence[Sequence[Tokens]]) -> None:
        self._table, self._code, self._classes = table, table.language.base, table.classes
        self._seen: dict[str, dict[str, _Genders]] = collections.defaultdict(dict)
        """What the articles of the examples show of each column's values."""
        self._free: set[str] = set()
        """The columns whose articles do not go by the value."""
        self._after_one: dict[tuple[str, bool], set[str]] = collections.defaultdict(set)
        self._predicates: dict[str, set[str]] = collections.defaultdict(set)
        """The values of each column that an example has right after "is"."""
        self._words = {x.word for own in examples for tokens in own for x in tokens if not x.slot}
        heads = collections.Counter[str]()
        for row, sentences in zip(table.example_rows, examples, strict=True):
            for tokens, place in ((x, n) for x in sentences for n in range(len(x))):
                key = tokens[place].column
                if genders := self._shown(tokens, place):
                    known = self._seen[key].get(row[key], genders) & genders
                    both = self._seen[key].get(row[key], genders) | genders
                    self._free |= set() if known or both <= set(GENDERS) else {key}
                    self._seen[key][row[key]] = known or both
                    heads[key] += key in table.categories and self._is_nominative(tokens, place)
                if key and at(tokens, place - 1).word in self._classes.copulas:
                    self._predicates[key].add(row[key])
                if tokens[place].role is Role.FIGURE:
                    self._after_one[key, is_one(row[key])].add(at(tokens, place + 1).text)
        plurals = sum(self._is_plural(x, n) for own in examples for x in own for n in range(len(x)))
        self._are_names_plural = bool(table.sides) or 2 * plurals > len(examples)
        kind, count = (*heads.most_common(1), ("", 0))[0]
        self.kind_column = kind if count >= max(2, len(examples) / 4) else ""
        """The one that says what a row is: a house or a flat."""
        self._genders = {key: self._generalised(key) for key in list(self._seen)}
        self._own = [self._gender_of(own) for own in examples]
        self.row_rules = self._row_rules()
        """The rows of each gender, as far as that is known. A gender of all rows needs no rule."""
        self.examples = [
            [tuple(self._token(x, place, n) for place in range(len(x))) for x in own]
            for n, own in enumerate(examples)
        ]

    def _is_plural(self, tokens: Tokens, place: int) -> bool:
        """True of the verb in "Tacos are", where the row's name is the subject."""
        token, is_named = tokens[place], at(tokens, place - 1).column == self._table.subject
        is_verb = token.role in Role.FINITE
        return is_named and is_verb and token.word.endswith(self._classes.plural_endings)

    def _article(self, tokens: Tokens, place: int) -> int:
        return find(tokens, ~(Role.MODIFIER | Role.NOMINAL | Role.SIGN), place - 1, -1)

    def _shown(self, tokens: Tokens, place: int) -> _Genders:
        """What its article shows of a value that is the head of its phrase."""
        token, start = tokens[place], self._article(tokens, place)
        article, before = at(tokens, start), at(tokens, start - 1)
        if token.role is not Role.NAME or "date(" in token.slot:
            return frozenset()
        if not self._is_head(tokens, place):
            # One value may need the column's name after it, and another not.
            is_named = self._table.is_called(token.column, at(tokens, place + 1).word)
            return _NAMED if is_named and self._code != "en" else frozenset()
        if self._code == "en":
            if article.word in ("a", "an", "the") and start == place - 1:
                return frozenset([article.word.removesuffix("n")])
        elif self._code == "de" and article.word in ("der", "dieser"):
            return frozenset("f" if before.role is Role.PREPOSITION else "m")
        elif genders := self._classes.genders_of(article.word):
            return genders
        is_bare = article.role is Role.PREPOSITION and token.column != self._table.subject
        return _BARE if is_bare and start == place - 1 else frozenset()

    def _is_head(self, tokens: Tokens, place: int) -> bool:
        """Whether the article is this slot's. In "der Tisch Lund", it is not the name's."""
        earlier = tokens[self._article(tokens, place) + 1 : place]
        after, subject = at(tokens, place + 1), self._table.subject
        if self._classes.is_romance or (tokens[place].column == subject and self._code != "en"):
            return not any(x.role in Role.NOMINAL or x.text.istitle() for x in earlier)
        is_last = after.role not in Role.NOMINAL | Role.MODIFIER
        is_apposed = after.role is Role.NAME and self._code != "en"
        return (is_last or is_apposed) and not any(x.role is Role.NOUN and x.space for x in earlier)

    def _is_nominative(self, tokens: Tokens, place: int) -> bool:
        start = self._article(tokens, place)
        before = at(tokens, start - 1)
        is_article = at(tokens, start).role is Role.DETERMINER
        return is_article and (before.role in Role.BREAK | Role.EDGE | Role.FINITE)

    def _generalised(self, key: str) -> dict[str, _Genders]:
        """Also for the values of no example, where their first word or their ending tells."""
        seen, found = self._seen[key], {}
        shared = frozenset.intersection(*seen.values())
        endings = collections.Counter(map(_ending, seen))
        # Names such as Kuppenweg and Hexenpfad are compound nouns, each with a gender of its own.
        are_nouns = 2 < len(seen) >= 2 * len(endings) or (
            key in self._table.categories and len(seen) < 5
        )
        is_uniform = shared and (shared == _BARE or self._code == "en" or not are_nouns)
        for value in self._table.values[key]:
            alike = [x for other, x in seen.items() if _share_a_noun(value, other)]
            genders = frozenset.intersection(*alike) if alike else frozenset()
            if genders := seen.get(value) or genders or (shared if is_uniform else frozenset()):
                found[value] = genders
        return found

    def _gender_of(self, sentences: Sequence[Tokens]) -> str:
        """That of the example's subject, by its pronoun. Empty if it has none."""
        found = (self._pronoun_gender(x) for tokens in sentences for x in tokens)
        counts = collections.Counter(filter(None, found))
        if self._code != "en" or counts.keys() & {"m", "f"}:  # "It" may be anything else.
            del counts["n"]
        return max(counts, key=counts.__getitem__, default="")

    def _pronoun_gender(self, token: Token) -> str:
        classes = self._classes
        if token.role is Role.PRONOUN and token.word in classes.pronouns:
            return GENDERS[classes.pronouns.index(token.word)]
        own = zip(GENDERS, classes.possessives, strict=False)
        return next((gender for gender, words in own if token.word in words), "")

    def _row_rules(self) -> dict[str, tuple[Rule, ...]]:
        table = self._table
        for key in (table.subject, self.kind_column) if self._code != "en" else ():
            known = {x: y for x, y in self._genders.get(key, {}).items() if y <= set(GENDERS)}
            if known and key not in self._free:
                # Where de-words are masculine or feminine, the first stands for both.
                first = {x: min(y, key=GENDERS.index) for x, y in known.items() if y != {"m", "n"}}
                rules = {x: self._rule(key, [y for y in first if first[y] == x]) for x in GENDERS}
                return {gender: own for gender, own in rules.items() if gender in first.values()}
        known_rows = [(x, y) for x, y in zip(table.example_rows, self._own, strict=True) if y]
        if 3 * self._own.count("n") <= len(known_rows):  # "It took an hour" beside "She won"
            known_rows = [(row, gender) for row, gender in known_rows if gender != "n"]
        genders = sorted({gender for _, gender in known_rows})
        for key in sorted(table.categories, key=lambda x: len(table.values[x])):
            pairs = {(table.value(key, row), gender) for row, gender in known_rows}
            is_parting = len(pairs) == len(dict(pairs)) <= len(known_rows) / 2
            # With one gender, the examples may be the first rows of a sorted table.
            is_sorted = len(table.values[key]) == 2 and len(pairs) == 1 and genders != ["n"]
            if is_parting and (len(genders) > 1 or (is_sorted and not table.answers(key))):
                return {x: (Rule.among(key, (y for y, z in pairs if z == x)),) for x in genders}
        if 3 * self._own.count("n") >= 2 * len(known_rows) > 0:  # One writer calls a van "she".
            return {"n": ()}
        return {genders[0]: ()} if len(genders) == 1 else {}

    def _rule(self, key: str, values: Sequence[str]) -> tuple[Rule, ...]:
        """None if all the table's values are among these."""
        if not (others := self._table.values[key].keys() - set(values)):
            return ()
        is_open = key not in self._table.categories and len(others) < len(values)
        return (Rule.unless(key, others) if is_open else Rule.among(key, values),)

    def _token(self, tokens: Tokens, place: int, number: int) -> Token:
        table, token, row = self._table, tokens[place], self._table.example_rows[number]
        key, before = token.column, at(tokens, place - 1)
        if (genders := self._shown(tokens, place)) and key not in self._free:
            fitting = [value for value, own in self._genders[key].items() if own <= genders]
            token = token.but(rules=(*token.rules, *self._rule(key, fitting)))
        elif genders and genders <= set(GENDERS) and key in table.categories:
            token = token.but(rules=(*token.rules, *self._rule(key, [row[key]])))  # "un chèvre"
        if token.role is Role.NAME and self._code == "fr":
            token = token.but(
                rules=(*token.rules, *self._vowel_rule(token, tokens[self._article(tokens, place)]))
            )
        if token.role is Role.NAME and self._code == "en":
            token = token.but(rules=(*token.rules, *self._word_class_rule(tokens, place, row[key])))
        if token.role is Role.FIGURE:
            return token.but(rules=(*token.rules, *self._number_rules(tokens, place, row[key])))
        if before.role is Role.FIGURE and (
            forms := self._forms(before.column, token, row[before.column])
        ):
            return token.but(slot=typed(Slot(table.names[before.column], forms=forms)))
        if self._is_plural(tokens, place) and not self._are_names_plural:
            return token.but(doubt=f'few names take a plural such as "{token.text}"')
        noun = at(tokens, find(tokens, Role.NOMINAL | Role.PRONOUN, place - 1, -1))
        is_of_noun = (
            noun.role is Role.NOUN
            and token.role in Role.OPEN
            and at(tokens, 0).role is not Role.PARTICIPLE
        )
        return token if is_of_noun else self._gendered(token, number, not place)

    def _word_class_rule(self, tokens: Tokens, place: int, cell: str) -> tuple[Rule, ...]:
        """Bars "all levels" before a noun, and "preorder" where examples have "is sold out"."""
        table, key = self._table, tokens[place].column
        values = [x for x in table.values[key] if x.islower() and key in table.categories]
        barred, shown = [], self._predicates[key]
        before = at(tokens, find(tokens, ~Role.MODIFIER, place - 1, -1))
        after = at(tokens, place + 1)
        is_passive = before.role is Role.AUXILIARY and after.role is Role.PREPOSITION
        is_verb = is_passive or (place == 1 and before.role is Role.NAME)
        if is_verb and any(map(parts_of_speech.is_participle, values)):
            barred = [x for x in values if x != cell]  # "Delivered by" is not "returned by".
        elif after.role in Role.NOMINAL:
            seen = {row.get(key) for row in table.example_rows}
            barred = [x for x in values if x not in seen and _is_phrase(x)]
        elif before.word in self._classes.copulas and not any(map(_is_noun, shown)):
            barred = list(filter(_is_noun, values))
        return (Rule.unless(key, barred),) if barred else ()

    def _vowel_rule(self, token: Token, article: Token) -> tuple[Rule, ...]:
        if article.word not in ("l'", "ce", "cet"):
            return ()
        values = self._table.values[token.column]
        fitting = [x for x in values if (fold(x[0]) in "aeiouh") == (article.word != "ce")]
        return self._rule(token.column, fitting)

    def _gendered(self, token: Token, number: int, is_first: bool) -> Token:
        row = self._table.example_rows[number]
        own = [x for x, y in self.row_rules.items() if all(z.holds(self._table, row) for z in y)]
        gender = self._pronoun_gender(token)
        if (
            gender == "n"
            and self._code != "en"
            and gender not in own
            and (own or not is_first or not self.row_rules)
        ):
            return token  # "Es gibt"
        if not gender and not self._agrees(token):
            return token
        if own and gender in ("", *own):
            return token.but(rules=(*token.rules, *self.row_rules[gender or own[0]]))
        return token.but(
            doubt=token.doubt or f'no column says for which rows "{token.text}" is right'
        )

    def _agrees(self, token: Token) -> bool:
        """Whether it may have another form for a row of another gender: "située", "Lehrerin"."""
        if self._code == "en" or token.slot or token.role not in Role.OPEN & ~Role.VERB:
            return False
        is_participle = token.role is Role.PARTICIPLE and self._classes.is_romance
        return (
            is_participle
            or (not token.anchors and not token.column and self._has_rival(token))
            or (token.role is Role.OTHER and self._has_rival(token))
        )

    def _has_rival(self, token: Token) -> bool:
        return any(_are_forms(token.word, other) for other in self._words - {token.word})

    def _forms(self, key: str, token: Token, cell: str) -> tuple[str, ...]:
        """The singular and the plural of the word after a count, if both are known."""
        word = token.text
        if token.role is not Role.NOUN or not token.space or "1" not in self._table.values[key]:
            return ()
        others = [x for x in sorted(self._after_one[key, not is_one(cell)]) if _are_forms(word, x)]
        if is_one(cell) and word in self._after_one[key, False]:
            return ()
        others += self._unit_forms(word)[is_one(cell) :][:1]
        if is_one(cell):
            others += (
                [parts_of_speech.plural(word) or word]
                if self._code == "en" and not self._is_symbol(word)
                else []
            )
            return (word, others[0]) if others and others[0] != word else ()
        if self._code == "en" and parts_of_speech.tag(word) in ("NNS", "VBZ"):
            others.append(parts_of_speech.singular(word))
        elif self._code in ("fr", "nl") or (self._code == "es" and not word.endswith("es")):
            others.append(word.removesuffix("s") if word != "mois" else word)
        elif self._code == "es" and word.endswith("ones"):
            others.append(f"{word[:-4]}ón")
        return (others[0], word) if others and others[0] != word else ()

    def _unit_forms(self, word: str) -> Sequence[str]:
        """The singular and the plural of the unit that the word names, in any case."""
        known = () if self._is_symbol(word) else _unit_names(self._table.language.locale)
        return next((x for x in known if word in x or word.removesuffix("n") == x[1]), ())

    def _is_symbol(self, word: str) -> bool:
        return len(word.strip(".")) < 4 and self._table.is_unit(word)

    def _number_rules(self, tokens: Tokens, place: int, cell: str) -> Iterator[Rule]:
        """A figure's slot is not for "on request", and may not be for 0 or 1."""
        table, token, after = self._table, tokens[place], at(tokens, place + 1)
        key, values = token.column, self._table.values[token.column]
        barred = [value for value in values if table.number(key, value) is None]
        is_attached = not after.space and after.role not in Role.BOUNDARY | Role.SIGN
        rows = zip(table.example_rows, table.texts, strict=True)
        zeros = [" 0" in text for row, text in rows if row.get(key) == "0"]
        is_worded = is_attached or "{{" in token.slot or (zeros and not any(zeros))
        if "0" in values and is_worded and key not in (*table.scores, *table.signed):
            barred.append("0")
        has_noun = (
            after.role in Role.NOUN | Role.MODIFIER
            and after.space
            and not self._is_symbol(after.word)
        )
        is_ordinal = is_attached and after.word.isalpha() and self._code == "fr"
        is_fixed = after.text in self._after_one[key, True] & self._after_one[key, False]
        if self._code == "en":
            is_plural = (
                parts_of_speech.tag(at(tokens, find(tokens, ~Role.MODIFIER, place + 1)).word)
                == "NNS"
            )
            is_fixed |= not (is_plural or is_one(cell))
        is_counting = (
            (has_noun and not is_fixed)
            or is_ordinal
            or (after.role in Role.FINITE and not token.anchors)
        )
        # In "the 2 rooms cost", the article and the verb are plural too.
        verb = at(tokens, find(tokens, Role.FINITE | Role.BOUNDARY, place))
        before = at(tokens, place - 1)
        is_subject = verb.role in Role.FINITE and before.role in Role.BOUNDARY
        is_bound = has_noun and (is_subject or before.role is Role.DETERMINER)
        if "1" in values and (is_bound or (is_counting and not self._forms(key, after, cell))):
            if is_one(cell):
                yield Rule.among(key, ["1"])
            else:
                barred.append("1")
        if barred:
            yield Rule.unless(key, barred)


@functools.cache
def _unit_names(locale: "Locale | None") -> list[tuple[str, ...]]:
    """The singular and the plural of each unit that CLDR has."""
    from babel.units import UnknownUnitError, format_unit

    found = []
    for unit in units.UNITS if locale else ():
        with contextlib.suppress(UnknownUnitError):
            written = (format_unit(count, unit.name, "long", locale=locale) for count in (1, 2))
            found.append(tuple(words.split(maxsplit=1)[-1] for words in written))
    return found


def _is_phrase(value: str) -> bool:
    tags = list(map(parts_of_speech.tag, value.split()))
    return len(tags) > 1 and not {"DT", "IN", "TO"}.isdisjoint(tags)


def _is_noun(value: str) -> bool:
    return " " not in value and parts_of_speech.tag(value) in ("NN", "VB")


def _are_forms(one: str, other: str) -> bool:
    """Whether two words differ in their endings alone."""
    one, other = fold(one), fold(other)
    shared = shared_start(one, other)
    return (
        one != other
        and shared >= max(2, min(len(one), len(other)) - 1)
        and max(len(one), len(other)) - shared <= 2 + (shared > 5)
    )


def _share_a_noun(one: str, other: str) -> bool:
    """As "Gasthof Post" and "Gasthof Linde" do, or "Almweg" and "Seeweg"."""
    if " " in one.rstrip(" 0123456789") or " " in other.rstrip(" 0123456789"):
        return one.split()[0] == other.split()[0]
    return _ending(one) == _ending(other)


def _ending(name: str) -> str:
    return name.rstrip(" 0123456789")[-_ENDING:]
