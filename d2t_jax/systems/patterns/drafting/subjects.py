"""How the examples refer to their row: by its name, by a pronoun, or as "this tent"."""

import collections
import itertools
from collections.abc import Callable, Iterator

from d2t_jax.language.closed_classes import GENDERS
from d2t_jax.systems.patterns.drafting.agreement import Agreement
from d2t_jax.systems.patterns.drafting.editing import main_verb
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokens import (
    Role,
    Token,
    Tokens,
    at,
    find,
    rules_of,
    segment,
)

SUBJECT = Token("", Role.PRONOUN)
"""It holds the place of the row in a clause, until a name or a pronoun takes it."""
_UNCLEAR = Token("", Role.PRONOUN, doubt="its subject is unclear")
_NAMED_AGAIN = 60
"""The cost of the name where an example has another subject."""


class Subjects:
    def __init__(
        self, table: ExampleTable, agreement: Agreement, slot: str, is_kind: Callable[[Token], bool]
    ) -> None:
        """`slot` is that of the subject's column. `is_kind` knows the nouns for any row."""
        self._table, self._agreement, self._slot = table, agreement, slot
        self._classes, self._is_kind_noun = table.classes, is_kind
        self._sentences = list(itertools.chain.from_iterable(agreement.examples))
        self._is_implied = self._classes.is_romance and not self._classes.pronouns
        self._predicated = {
            token.word
            for tokens in self._sentences
            for place, token in enumerate(tokens)
            if is_kind(token) and not _is_definite(tokens, place)
        }
        """The nouns that an example calls the row by: "is a tent". "The match" may be its event."""
        self.names = self._names()
        """The name, with each article that the examples give it."""
        leading = sum(map(self._has_name_as_subject, self._sentences))
        self._is_named = 4 * leading >= len(agreement.examples)
        """Whether a pronoun can be taken for the name, and not for another column's value."""
        self.is_owner = not self._sentences or any(map(self._acts, self._sentences))
        """Whether the row's values are the name's own. Those of a fire are not its street's."""
        self.pronouns = self._pronouns() if self._sentences and not table.sides else []
        """The ways to refer to the row later, each with its conditions."""

    def _has_name_as_subject(self, tokens: Tokens) -> bool:
        place = next((n for n, x in enumerate(tokens) if x.column == self._table.subject), None)
        lead = find(tokens, Role.BOUNDARY | Role.PREPOSITION | Role.FINITE, (place or 0) - 1, -1)
        return place is not None and at(tokens, lead).role in Role.BOUNDARY

    def _acts(self, tokens: Tokens) -> bool:
        """Whether the name is the subject itself, which it is not in "An Oak Street shed"."""
        pairs = itertools.pairwise(tokens)
        following = (y for x, y in pairs if x.column == self._table.subject)
        is_head = any(token.role not in Role.NOMINAL for token in following)
        return is_head and self._has_name_as_subject(tokens)

    def _names(self) -> list[Tokens]:
        found = collections.Counter[Tokens]()
        for tokens in self._sentences:
            for place in (n for n, token in enumerate(tokens) if token.slot == self._slot):
                start = find(tokens, ~(Role.MODIFIER | Role.NOMINAL), place - 1, -1)
                article, name = at(tokens, start), tokens[place].but(text="", space=" ")
                # In "der Kurs Yoga", the article is not the name's.
                has_noun = find(tokens, Role.NOMINAL, start + 1) < place
                is_own = self._table.language.is_english or not has_noun
                if article.role in Role.EDGE | Role.BREAK:
                    found[name,] += 1
                elif article.word in self._classes.articles and is_own:
                    is_subject = at(tokens, start - 1).role in Role.EDGE | Role.BREAK
                    found[article, name.but(space=tokens[start + 1].space)] += is_subject
        usual = {rules_of(name): name for name, count in reversed(found.most_common()) if count}
        bare = (Token("", Role.NAME, column=self._table.subject, slot=self._slot),)
        return list(usual.values()) or [bare]

    def _pronouns(self) -> list[Tokens]:
        table, genders = self._table, self._agreement.row_rules
        tokens = list(itertools.chain.from_iterable(self._sentences))
        words = dict(zip(GENDERS, self._classes.pronouns, strict=False))
        is_person = any(x.word in ("who", words.get("m"), words.get("f")) for x in tokens)
        if self._is_implied:
            return [()]
        if table.language.base == "sv" and not is_person:
            words["m"] = "den"
        if known := [gender for gender in genders if gender in words]:
            return [(Token(words[x], Role.PRONOUN, rules=genders[x]),) for x in known]
        short = collections.Counter(
            x.slot for x in tokens if x.column == table.subject and x.slot not in ("", self._slot)
        )
        name = Token("", Role.NAME, column=table.subject)
        return [(name.but(slot=slot),) for slot, _ in short.most_common(1)]

    def is_kind(self, token: Token) -> bool:
        """Whether it says what the row is."""
        is_slot = bool(token.column) and token.column == self._agreement.kind_column
        return is_slot or self._is_kind_noun(token)

    def predicate(self, clause: Tokens) -> int | None:
        """Where the clause's predicate begins, if the row is its subject."""
        if (start := main_verb(clause)) is None or self._table.sides:
            return None
        while start and (
            clause[start - 1].role is Role.NEGATION
            or clause[start - 1].word in self._classes.reflexives
        ):
            start -= 1
        has_lead = clause[0].role not in Role.DETERMINER | Role.NOMINAL | Role.PRONOUN
        first = find(clause, Role.BREAK) + 1 if has_lead and start else 0
        if first >= start:
            return start if self._is_implied and first == start else None
        phrase = clause[first : find(clause, Role.BOUNDARY | Role.PREPOSITION | Role.FINITE, first)]
        nouns = [token for token in phrase if token.role in Role.NOMINAL | Role.PRONOUN]
        head = at(nouns, 0 if self._classes.is_romance else len(nouns) - 1)
        is_called = (
            head.column or head.word in self._predicated or not self._table.language.is_english
        )
        is_row = head == SUBJECT or head.column == self._table.subject
        is_row |= self.is_kind(head) and bool(is_called)
        return start if is_row or self._is_pronoun(head) else None

    def _is_pronoun(self, token: Token) -> bool:
        """Whether it stands for the row, which the "es" of "es gibt" does not."""
        is_usual = any(token.word == own[0].word for own in self.pronouns if own)
        is_gendered = bool(token.rules or token.doubt) or self._table.language.is_english
        return is_usual or (token.word in self._classes.pronouns and is_gendered)

    def shared(self, clause: Tokens, verb: int) -> Tokens:
        """The subject that this clause leaves to a later one of its sentence."""
        if self.predicate(clause) is not None:
            return (SUBJECT,)
        if at(clause, verb + 1).role is Role.PRONOUN:  # "Hier wandert man"
            return (clause[verb + 1],)
        own = clause[segment(clause, verb).start : verb]
        is_plain = at(own, 0).role in Role.DETERMINER | Role.NOMINAL | Role.PRONOUN
        return own if is_plain else (_UNCLEAR,)

    def filled(self, tokens: Tokens) -> Iterator[Tokens]:
        """With each pronoun and each name in the place of SUBJECT, if it has that."""
        if SUBJECT not in tokens:
            yield tokens
        elif not self._table.sides:
            place = tokens.index(SUBJECT)
            names = ((name[0].but(cost=_NAMED_AGAIN), *name[1:]) for name in self.names)
            for subject in (*self.pronouns, *(names if self._is_named else ())):
                yield (*tokens[:place], *subject, *tokens[place + 1 :])


def _is_definite(tokens: Tokens, place: int) -> bool:
    return at(tokens, find(tokens, Role.DETERMINER, place, -1)).word == "the"
