"""Makes lines of the examples' clauses: each without what is unproven, and with other subjects."""

import collections
import dataclasses
import functools
import itertools
import statistics
from collections.abc import Iterator

from d2t_jax.language.closed_classes import GENDERS, closed_classes
from d2t_jax.systems.patterns.drafting import rules
from d2t_jax.systems.patterns.drafting.agreement import Agreement
from d2t_jax.systems.patterns.drafting.editing import SUBJECT, Editor, clauses, main_verb
from d2t_jax.systems.patterns.drafting.mentions import Mentions
from d2t_jax.systems.patterns.drafting.proof import Proof
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tagging import Tagger
from d2t_jax.systems.patterns.drafting.tokens import (
    Role,
    Token,
    Tokens,
    at,
    columns_of,
    find,
    rules_of,
    segment,
    sentence_of,
)

_MOST_CLAUSES = 200
_VERB_SECOND = ("de", "nl", "sv")


@dataclasses.dataclass(eq=False)
class DraftLine:
    """A line that may go into the file."""

    tokens: Tokens
    origin: str = "example"
    """example, adapted or plain."""
    cost: int = 0
    """Beside that of its words."""
    needs_review: bool = False
    examples: set[int] = dataclasses.field(default_factory=set)

    @functools.cached_property
    def columns(self) -> frozenset[str]:
        return columns_of(self.tokens)

    @functools.cached_property
    def rules(self) -> tuple[Rule, ...]:
        return rules_of(self.tokens)

    def typed(self, table: ExampleTable) -> str:
        """As the file has it."""
        has_words = any(token.text or token.slot for token in self.tokens)
        sentence = sentence_of(self.tokens, table.language) if has_words else ""
        return sentence + rules.typed(table, self.rules)


class MinedLines:
    def __init__(self, table: ExampleTable) -> None:
        self._table, self._classes = table, closed_classes(table.language.base)
        self.mentions = Mentions(table)
        self._proof = Proof(table, Tagger(table, self.mentions).examples)
        self._agreement = Agreement(table, self._proof.examples)
        self.examples, self.stated = self._agreement.examples, self._proof.stated
        self.positions = self._positions()
        """Where the examples state each column, from 0 at their start to 1."""
        self.name = self._name()
        """How the examples begin a sentence with the subject."""
        self.pronouns = self._pronouns()
        """The ways to refer to the subject later, each with its conditions."""
        self._editor = Editor(self._classes, self._proof.joints)
        self._lines: dict[str, DraftLine] = {}
        self.doubted: list[tuple[Tokens, str]] = []
        """The sentences of which no clause could be kept, with the reason."""
        sentences = collections.defaultdict(set)
        for number, own in enumerate(self.examples):
            for place, sentence in enumerate(own):
                bare = tuple(x.but(text="") if x.slot else x for x in sentence)
                sentences[bare, place == 0].add(number)
        ranked = sorted(sentences.items(), key=lambda each: -len(each[1]))
        for (sentence, is_first), numbers in ranked[:_MOST_CLAUSES]:
            self._mine(sentence, is_first, numbers)
        self.lines = list(self._lines.values())

    def _positions(self) -> dict[str, float]:
        places = collections.defaultdict(list)
        for sentences in self.examples:
            keys = [token.column for tokens in sentences for token in tokens if token.column]
            for place, key in enumerate(keys):
                places[key].append(place / len(keys))
        unstated = {key: 1.0 + place for place, key in enumerate(self._table.columns)}
        return unstated | {key: statistics.fmean(own) for key, own in places.items()}

    def _name(self) -> list[Tokens]:
        table, found = self._table, collections.Counter[Tokens]()
        slot = self.mentions.slot(table.subject)
        for tokens in itertools.chain.from_iterable(self.examples):
            place = next((n for n, x in enumerate(tokens) if x.slot == slot), len(tokens))
            start = find(tokens, ~(Role.MODIFIER | Role.NOMINAL), place - 1, -1)
            article = at(tokens, start)
            if place < len(tokens) and at(tokens, start - 1).role in Role.EDGE | Role.BREAK:
                is_own = table.language.is_english or not any(
                    x.role in Role.NOMINAL for x in tokens[start + 1 : place]
                )
                is_article = article.word in self._classes.articles and is_own
                if is_article or article.role in Role.EDGE | Role.BREAK:
                    name = tokens[place].but(
                        text="", space=article.space if not is_article else tokens[start + 1].space
                    )
                    found[(article.but(space=" "), name) if is_article else (name,)] += 1
        usual = {rules_of(name): name for name, _ in reversed(found.most_common())}
        return list(usual.values()) or [(Token("", Role.NAME, column=table.subject, slot=slot),)]

    def _pronouns(self) -> list[Tokens]:
        table, classes, genders = self._table, self._classes, self._agreement.row_rules
        tokens = [token for own in self.examples for sentence in own for token in sentence]
        if table.sides or not tokens:
            return []
        if classes.is_romance and not classes.pronouns:
            return [()]
        if table.language.is_english and not genders:
            is_thing = any(len(name) > 1 for name in self.name) or self._agreement.kind_column
            is_person = any(token.word in ("he", "she", "his", "her", "who") for token in tokens)
            genders = {"n": ()} if is_thing and not is_person else {}
        words = dict(zip(GENDERS, classes.pronouns, strict=False))
        if table.language.base == "sv" and not any(x.word in ("han", "hon") for x in tokens):
            words |= {"m": "den"}
        found = [
            (Token(words[x], Role.PRONOUN, rules=y),) for x, y in genders.items() if x in words
        ]
        short = collections.Counter(
            x.slot for x in tokens if x.column == table.subject and "{{" in x.slot
        )
        return found or [
            (Token("", Role.NAME, column=table.subject, slot=x),) for x, _ in short.most_common(1)
        ]

    def _mine(self, sentence: Tokens, is_first: bool, numbers: set[int]) -> None:
        is_used, subject = False, (SUBJECT,) if not is_first else None
        for clause in clauses(sentence):
            verb = main_verb(clause)
            if verb == 0 and self._may_share(clause, is_used or clause[0] != sentence[0]):
                clause = (*(subject or (SUBJECT,)), *clause)
            elif (
                verb is None
                and clause != sentence
                and clause[0].role not in Role.NOMINAL | Role.DETERMINER | Role.NEGATION
            ):
                continue
            elif verb is not None:
                subject = self._subject_of(clause, verb)
            for source, cost in self._readings(clause):
                for tokens, cuts in self._editor.versions(source):
                    is_used = True
                    for version in self._with_subjects(tokens):
                        is_same = version == sentence
                        late = 40 * (not is_first and self._table.subject in columns_of(version))
                        total = cost + 3 * cuts + late + self._repetition(version)
                        self._add(version, "example" if is_same else "adapted", total, numbers)
                        if bare := self._without_article(version):
                            self._add(bare, "plain", total, numbers)
        doubt = next((token.doubt for token in sentence if token.doubt), "")
        if doubt and not is_used:
            self.doubted.append((sentence, doubt))

    def _repetition(self, tokens: Tokens) -> int:
        """The cost of saying again what the row is: "It is a green tent"."""
        is_later = self._table.subject not in columns_of(tokens)
        return 90 * (
            is_later and any(map(self._proof.is_kind, tokens[main_verb(tokens) or len(tokens) :]))
        )

    def _without_article(self, tokens: Tokens) -> Tokens:
        """For the names whose gender no example shows."""
        name = at(tokens, 1)
        is_gendered = name.column == self._table.subject and name.rules
        return (
            (name.but(rules=()), *tokens[2:])
            if is_gendered and tokens[0].role is Role.DETERMINER
            else ()
        )

    def _may_share(self, clause: Tokens, is_later: bool) -> bool:
        """A clause that begins with its verb may also be an order: "Meet Ada"."""
        is_third_person = self._table.language.is_english and clause[0].word.endswith("s")
        has_own = (
            at(clause, 1).role is Role.PRONOUN
            and at(clause, 1).word not in self._classes.reflexives
        )
        return (is_later or is_third_person) and not has_own

    def _subject_of(self, clause: Tokens, verb: int) -> Tokens:
        """What a later clause of its sentence shares."""
        if self._predicate(clause) is not None:
            return (SUBJECT,)
        if at(clause, verb + 1).role is Role.PRONOUN:  # "Hier wandert man"
            return (clause[verb + 1],)
        own = clause[segment(clause, verb).start : verb]
        is_plain = at(own, 0).role in Role.DETERMINER | Role.NOMINAL | Role.PRONOUN
        return own if is_plain else (SUBJECT.but(text="?", doubt="its subject is unclear"),)

    def _predicate(self, clause: Tokens) -> int | None:
        """Where the clause's predicate begins, if the row is its subject."""
        if (verb := main_verb(clause)) is None:
            return None
        start = verb
        while (
            at(clause, start - 1).role in Role.NEGATION
            or at(clause, start - 1).word in self._classes.reflexives
        ):
            start -= 1
        is_lead = clause[0].role not in Role.DETERMINER | Role.NOMINAL | Role.PRONOUN
        first = find(clause, Role.BREAK) + 1 if is_lead else 0
        if (
            not self._classes.pronouns
            and self._classes.is_romance
            and first >= start
            and (is_lead and at(clause, start - 1).role in Role.BREAK | Role.EDGE)
        ):
            return start
        if first >= start:
            return None
        phrase = clause[first : find(clause, Role.BOUNDARY | Role.PREPOSITION | Role.FINITE, first)]
        nouns = [x for x in phrase if x.role in Role.NOMINAL | Role.PRONOUN]
        head = at(nouns, 0 if self._classes.is_romance else len(nouns) - 1)
        is_row = head.column in (self._table.subject, self._agreement.kind_column or None)
        is_pronoun = head == SUBJECT or head.word in self._classes.pronouns
        if is_pronoun and not (head.rules or head.doubt or self._table.language.is_english):
            is_pronoun = head == SUBJECT or any(head.word == x[0].word for x in self.pronouns if x)
        return (
            start
            if (is_row or is_pronoun or self._proof.is_kind(head)) and not self._table.sides
            else None
        )

    def _readings(self, clause: Tokens) -> Iterator[tuple[Tokens, int]]:
        """The clause, and the clauses that its parts could be, each with its cost."""
        yield clause, 130 * (main_verb(clause) is None)
        if (start := self._predicate(clause)) is not None and clause[:start] != (SUBJECT,):
            yield (SUBJECT, *clause[start:]), 0
            if clause[start - 1].doubt and clause[start - 1].role is Role.PRONOUN:
                yield (*clause[: start - 1], SUBJECT, *clause[start:]), 0
        verb = main_verb(clause) or len(clause)
        pronoun, is_fronted = (
            at(clause, verb + 1),
            clause[0].role in Role.PREPOSITION | Role.MODIFIER,
        )
        is_inverted = pronoun.role is Role.PRONOUN and pronoun.word not in self._classes.reflexives
        if is_fronted and is_inverted and self._table.language.base in _VERB_SECOND:
            # "Dafür braucht man" can do without its first words as "Man braucht".
            turned = (pronoun, clause[verb], *clause[verb + 2 :])
            if self._table.subject not in columns_of(clause[:verb]):
                yield from self._readings(turned)
        if not self._table.language.is_english or self._table.sides:
            return
        for place, token in enumerate(clause):  # "Built in 1998, ..." and "..., priced at £5"
            own = clause[place : segment(clause, place).stop]
            is_apart = at(clause, place - 1).role in Role.EDGE | Role.BREAK
            if token.role is Role.PARTICIPLE and is_apart and not token.word.endswith("ing"):
                is_past = any(map(self._table.is_dated, columns_of(own[:3])))
                yield (SUBJECT, Token("was" if is_past else "is", Role.AUXILIARY), *own), 10

    def _with_subjects(self, tokens: Tokens) -> Iterator[Tokens]:
        if SUBJECT not in tokens:
            yield tokens
            if mirrored := self._mirrored(tokens):
                yield mirrored
            return
        place = tokens.index(SUBJECT)
        for subject in () if self._table.sides else (*self.pronouns, *self.name):
            is_name = subject in self.name and bool(subject)
            own = (subject[0].but(cost=60), *subject[1:]) if is_name else subject
            yield (*tokens[:place], *own, *tokens[place + 1 :])

    def _mirrored(self, tokens: Tokens) -> Tokens:
        """A match's line for the other side, if the examples use its words for either."""
        table = self._table
        if not (table.sides and table.scores) or not columns_of(tokens) >= {*table.sides}:
            return ()
        twins = {x: y for pair in (table.sides, table.scores) for x, y in (pair, pair[::-1])}
        if any(table.takes_a_side(key) for key in columns_of(tokens) - twins.keys()):
            return ()
        if any(x.role in Role.OPEN and table.names_a_side(x.word) for x in tokens):
            return ()

        def turned(token: Token) -> Token:
            own = tuple(
                x._replace(columns=tuple(twins.get(y, y) for y in x.columns)) for x in token.rules
            )
            key = twins.get(token.column, token.column)
            slot = self.mentions.slot(key) if token.column in twins else token.slot
            return token.but(
                column=key,
                slot=slot,
                rules=own,
                anchors=frozenset(twins.get(x, x) for x in token.anchors),
            )

        mirrored = tuple(map(turned, tokens))
        # "Won at" is said of visitors alone, and "beat" of anyone.
        is_draw = any(rule.sign == "==" for rule in rules_of(tokens))
        for place, token in enumerate(mirrored):
            before = at(mirrored, place - 1)
            is_side_word = before.role in Role.PREPOSITION | Role.NOUN | Role.MODIFIER | Role.OTHER
            if (
                token.column in table.sides
                and is_side_word
                and (before.key, token.key) not in self._proof.joints
            ):
                return ()
            if (
                token.role in Role.OPEN & ~Role.VERB
                and token.anchors >= {*table.scores}
                and not self._is_of_both(token)
            ):
                return ()
        return () if is_draw else mirrored

    def _is_of_both(self, token: Token) -> bool:
        table = self._table
        pairs = zip(table.example_rows, table.texts, strict=True)
        signs = {
            rules.order_of(table, table.scores, x).sign for x, y in pairs if token.word in y.lower()
        }
        return signs >= {"<", ">"}

    def _add(self, tokens: Tokens, origin: str, cost: int, numbers: set[int]) -> None:
        slots = [x.column for x in tokens if x.role in Role.SLOT]
        if len(slots) > len(set(slots)) or columns_of(tokens) <= {self._table.subject}:
            return
        new = DraftLine(tokens, origin, cost, needs_review=origin == "plain")
        line = self._lines.setdefault(new.typed(self._table), new)
        line.examples |= numbers
        line.cost, line.origin = (
            min(line.cost, cost),
            "example" if origin == "example" else line.origin,
        )
