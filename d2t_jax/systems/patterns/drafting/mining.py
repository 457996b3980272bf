"""Makes lines of the examples' clauses: each without what is unproven, and with other subjects."""

import collections
import dataclasses
import functools
import itertools
import statistics
from collections.abc import Iterator

from d2t_jax.systems.patterns.drafting import matches, rules
from d2t_jax.systems.patterns.drafting.agreement import Agreement
from d2t_jax.systems.patterns.drafting.editing import Editor, clauses, main_verb
from d2t_jax.systems.patterns.drafting.evidence import Evidence
from d2t_jax.systems.patterns.drafting.mentions import Mentions
from d2t_jax.systems.patterns.drafting.proof import Proof
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.drafting.subjects import SUBJECT, Subjects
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

_MOST_SENTENCES = 200
_VERB_SECOND = ("de", "nl", "sv")
# What a line costs for each edit, for lacking a verb, for naming the row where its example does so
# late, and for saying what the row is a second time, or not at first.
_EDIT, _VERBLESS, _LATE_NAME, _KIND_AGAIN, _NO_KIND = 3, 130, 40, 90, 60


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
        self._table, self._classes = table, table.classes
        self.mentions = Mentions(table)
        self.slots = {key: self.mentions.slot(key) for key in table.names}
        evidence = Evidence(table, Tagger(table, self.mentions).examples)
        proof = Proof(table, evidence)
        agreement = Agreement(table, proof.examples)
        self.examples, self._joints = agreement.examples, evidence.joints
        self.stated = [frozenset().union(*map(columns_of, own)) for own in self.examples]
        """The columns that each example states."""
        self.sentences = list(itertools.chain.from_iterable(self.examples))
        self.subjects = Subjects(table, agreement, self.slots[table.subject], evidence.is_kind)
        self.kind_column = agreement.kind_column
        self._editor = Editor(self._classes, evidence.joints, table.subject)
        self._frames = self._usual_frames()
        self._lines: dict[str, DraftLine] = {}
        self.doubted: list[tuple[Tokens, str]] = []
        """The sentences of which no clause could be kept, with the reason."""
        having = collections.defaultdict(set)
        for number, own in enumerate(self.examples):
            for place, sentence in enumerate(own):
                bare = tuple(token.but(text="") if token.slot else token for token in sentence)
                having[bare, place == 0].add(number)
        ranked = sorted(having.items(), key=lambda each: -len(each[1]))
        for (sentence, is_first), numbers in ranked[:_MOST_SENTENCES]:
            self._mine(sentence, is_first, numbers)
        self.lines = list(self._lines.values())

    @functools.cached_property
    def positions(self) -> dict[str, float]:
        """Where the examples state each column, from 0 at their start to 1."""
        places = collections.defaultdict(list)
        for sentences in self.examples:
            keys = [token.column for tokens in sentences for token in tokens if token.column]
            for place, key in enumerate(keys):
                places[key].append(place / len(keys))
        unstated = {key: 1.0 + place for place, key in enumerate(self._table.columns)}
        return unstated | {key: statistics.fmean(own) for key, own in places.items()}

    def is_worded(self, key: str, value: str) -> bool:
        """Whether the examples with this value all have a doubted predicate, which may state it."""
        pairs = zip(self._table.example_rows, self.examples, strict=True)
        return all(
            any(x[-1].doubt and x[-1].role in Role.OTHER | Role.PARTICIPLE for x in own)
            for row, own in pairs
            if row.get(key) == value
        )

    def _mine(self, sentence: Tokens, is_first: bool, numbers: set[int]) -> None:
        is_used = False
        for clause in self._clauses(sentence):
            for source in self._readings(clause):
                for tokens, cuts in self._editor.versions(source):
                    is_used = True
                    for version in self._versions(tokens):
                        origin = "example" if version == sentence else "adapted"
                        cost = _EDIT * cuts + self._cost(version, is_first)
                        self._add(DraftLine(version, origin, cost), numbers)
                        if guess := self._guessed(version):
                            self._add(DraftLine(guess, "adapted", cost, needs_review=True), numbers)
        doubt = next((token.doubt for token in sentence if token.doubt), "")
        if doubt and not is_used:
            self.doubted.append((sentence, doubt))

    def _clauses(self, sentence: Tokens) -> Iterator[Tokens]:
        """Each with the subject that it may share with the one before."""
        subject: Tokens = (SUBJECT,)
        for place, clause in enumerate(clauses(sentence)):
            verb, second = main_verb(clause), at(clause, 1)
            # A first clause that begins with its verb may be an order, such as "Meet Ada".
            is_third_person = self._table.language.is_english and clause[0].word.endswith("s")
            has_own = second.role is Role.PRONOUN and second.word not in self._classes.reflexives
            if verb == 0 and (place or is_third_person) and not has_own:
                yield (*subject, *clause)
            elif verb is not None:
                subject = self.subjects.shared(clause, verb)
                yield clause
            elif (
                clause == sentence
                or clause[0].role in Role.NOMINAL | Role.DETERMINER | Role.NEGATION
            ):
                yield clause

    def _readings(self, clause: Tokens) -> Iterator[Tokens]:
        """The clause, and the clauses that its parts could be."""
        yield clause
        if (start := self.subjects.predicate(clause)) and clause[:start] != (SUBJECT,):
            yield (SUBJECT, *clause[start:])
        if self._table.language.base in _VERB_SECOND:
            yield from self._uninverted(clause)
        elif self._table.language.is_english:
            yield from self._of_participles(clause)

    def _uninverted(self, clause: Tokens) -> Iterator[Tokens]:
        """Without its first words, "Dafür braucht man" is "Man braucht"."""
        verb = main_verb(clause) or len(clause)
        pronoun, front = at(clause, verb + 1), clause[:verb]
        is_inverted = pronoun.role is Role.PRONOUN and pronoun.word not in self._classes.reflexives
        is_fronted = clause[0].role in Role.PREPOSITION | Role.MODIFIER
        if is_fronted and is_inverted and self._table.subject not in columns_of(front):
            yield from self._readings((pronoun, clause[verb], *clause[verb + 2 :]))

    def _of_participles(self, clause: Tokens) -> Iterator[Tokens]:
        """The clauses in "Built in 1998, ..." and in "..., priced at £5"."""
        for place, token in enumerate(clause):
            is_apart = at(clause, place - 1).role in Role.EDGE | Role.BREAK
            if token.role is Role.PARTICIPLE and is_apart and not token.word.endswith("ing"):
                own = clause[place : segment(clause, place).stop]
                is_past = any(map(self._table.is_dated, columns_of(own)))
                yield (SUBJECT, Token("was" if is_past else "is", Role.AUXILIARY), *own)

    def _versions(self, tokens: Tokens) -> Iterator[Tokens]:
        """With each subject, for each side of a match, and for the values of another gender."""
        for version in self.subjects.filled(tokens):
            yield version
            if self._table.scores:
                yield from matches.mirrored(self._table, version, self._joints, self.slots)
            for start, end in _frames(version):
                own = version[start:end]
                for other in self._frames.get(self._frame_key(own), {}).values():
                    if other[-1].rules != own[-1].rules:
                        yield (*version[:start], *other, *version[end:])

    def _usual_frames(self) -> dict[tuple[str, str], dict[tuple[Rule, ...], Tokens]]:
        """By column and preposition, its form for each gender: "im Harz" and "in der Eifel"."""
        counts = collections.Counter(
            (*tokens[start : end - 1], tokens[end - 1].but(text=""))
            for tokens in self.sentences
            for start, end in _frames(tokens)
        )
        found: dict[tuple[str, str], dict[tuple[Rule, ...], Tokens]] = collections.defaultdict(dict)
        for frame, _ in counts.most_common():
            found[self._frame_key(frame)].setdefault(frame[-1].rules, frame)
        return found

    def _frame_key(self, frame: Tokens) -> tuple[str, str]:
        word = frame[0].word
        return frame[-1].column, self._classes.contractions.get(word, word)

    def _cost(self, tokens: Tokens, is_first: bool) -> int:
        verb = main_verb(tokens)
        cost = _VERBLESS if verb is None else 0
        if self._table.subject not in columns_of(tokens):
            return cost + _KIND_AGAIN * any(map(self.subjects.is_kind, tokens[verb or 0 :]))
        is_bare = at(tokens, len(tokens) - 2).role is Role.DETERMINER and not tokens[-1].column
        is_unsaid = is_bare or not any(map(self.subjects.is_kind, tokens))  # "... is a van."
        return cost + _NO_KIND * is_unsaid + _LATE_NAME * (not is_first)

    def _guessed(self, tokens: Tokens) -> Tokens:
        """With the commonest article also for the values whose gender no example shows."""
        table = self._table

        def is_common(rule: Rule) -> bool:
            return 2 * sum(rule.holds(table, row) for row in table.example_rows) >= len(table.texts)

        guessed = tuple(
            x.but(rules=())
            if x.role is Role.NAME and all(y.values and is_common(y) for y in x.rules)
            else x
            for x in tokens
        )
        return () if guessed == tokens or table.language.is_english else guessed

    def _for_known_values(self, token: Token, numbers: set[int]) -> Token:
        """A slot takes "unknown" and the like only if one of these examples has that in it."""
        table, key = self._table, token.column
        if token.role not in Role.SLOT or not table.odd_cells.get(key):
            return token
        barred = table.odd_cells[key] - {table.example_rows[x].get(key) for x in numbers}
        return token.but(rules=(*token.rules, Rule.unless(key, barred))) if barred else token

    def _add(self, new: DraftLine, numbers: set[int]) -> None:
        slots = [token.column for token in new.tokens if token.role in Role.SLOT]
        if len(slots) == len(set(slots)) and not new.columns <= {self._table.subject}:
            new.tokens = tuple(self._for_known_values(token, numbers) for token in new.tokens)
            line = self._lines.setdefault(new.typed(self._table), new)
            line.examples |= numbers
            line.cost = min(line.cost, new.cost)
            line.origin = "example" if new.origin == "example" else line.origin


def _frames(tokens: Tokens) -> Iterator[tuple[int, int]]:
    """The span of each preposition with its article and a slot that is for some values only."""
    for place, token in enumerate(tokens):
        start = find(tokens, ~Role.DETERMINER, place - 1, -1)
        is_last = at(tokens, place + 1).role not in Role.NOMINAL | Role.MODIFIER
        is_confined = token.role is Role.NAME and any(rule.values for rule in token.rules)
        if is_confined and is_last and at(tokens, start).role is Role.PREPOSITION:
            yield start, place + 1
