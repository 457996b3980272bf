"""The values of an input, and the search for their mentions in a text.

Each stretch of a text goes to one value at most, so "New York" does not also state York.
"""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from d2t_jax.data.records import DIALOGUE_ACT, Fact, Span
from d2t_jax.language.negation import FOREIGN
from d2t_jax.language.words import FUNCTION_WORDS
from d2t_jax.matching import negation, renderings, yes_no
from d2t_jax.matching.renderings import Form
from d2t_jax.matching.tokens import STOP, Token, keys, tokenize

_AFTER_INCHES = re.compile(r"\s*(?:[^\w\s]|$|(?:wide|long|tall|high|deep|thick|screen|and|x)\b)")
"""What tells the unit of "27 in wide" from the preposition of "27 in black"."""


@dataclasses.dataclass(eq=False)
class Value:
    """A subject, an object or a yes/no attribute that a text should state."""

    spelled: str
    """The value, or the predicate of a yes/no attribute."""
    answer: bool | None
    """None unless this is a yes/no attribute."""
    names: dict[str, None] = dataclasses.field(default_factory=dict)
    """How the input spells it, in order: "New_York" and "New York" are one value."""
    roles: set[str] = dataclasses.field(default_factory=set)
    """The predicates whose object it is."""
    mentions_needed: int = 1
    """A box whose width and height are both 5 needs the 5 twice."""
    is_version: bool = False
    """Whether it is a version number, so that 1.10 differs from 1.1."""

    @property
    def alias_key(self) -> str:
        """The key of this value's aliases. The yes and the no of an attribute share one."""
        return self.spelled if self.answer is None else f"{self.spelled}: yes/no"

    def forms(self) -> Iterable[Form]:
        return (renderings.forms if self.answer is None else yes_no.forms)(self.spelled)

    @functools.cached_property
    def own_form(self) -> Form:
        return keys(self.spelled)


def containing(values: Iterable[Value], forms: Collection[Form]) -> list[Value]:
    """The values whose spelling has one of these forms, and more words besides."""
    sizes = {len(form) for form in forms}

    def contains(own: Form) -> bool:
        shorter = (size for size in sizes if size < len(own))
        return any(own[at : at + n] in forms for n in shorter for at in range(len(own) - n + 1))

    return [value for value in values if contains(value.own_form)]


def answer_name(fact: Fact) -> str:
    """The name of a yes/no attribute in an `Alignment`, such as "vegan: yes"."""
    return f"{fact.predicate}: {fact.object}"


def object_names(fact: Fact) -> set[str]:
    """The two names that the fact's object may have in an `Alignment`."""
    return {fact.object, answer_name(fact)}


def cell_of(fact: Fact) -> str:
    """The fact's object, as learned phrases are looked up by it."""
    return renderings.spelled(fact.object).casefold()


def values_of(
    facts: Iterable[Fact], answers: Collection[str] = (), worded: Collection[tuple[str, str]] = ()
) -> list[Value]:
    """The distinct subjects and objects, in the input's order.

    `answers` are the objects such as Y and "nein" that count as a yes or a no. `worded` are the
    predicates and cells that have phrases. Each is a value of its own, named "predicate: object".
    """
    values: dict[tuple[str, bool | None, str], Value] = {}

    def add(name: str, spelled: str, answer: bool | None = None, column: str = "") -> Value:
        value = values.setdefault((spelled, answer, column), Value(spelled, answer))
        value.names[name] = None
        return value

    roles: dict[tuple[str, str], set[str]] = {}
    for fact in facts:
        subject, predicate, obj = fact
        if predicate == DIALOGUE_ACT:
            continue
        if subject.strip():
            value = add(subject, renderings.spelled(subject))
            value.is_version |= renderings.is_version("", value.spelled)
        spelled = renderings.spelled(obj)
        said = (yes_no.other_answer if obj in answers else yes_no.answer)(predicate, spelled)
        if said is not None and obj != subject:
            add(answer_name(fact), predicate, said)
        elif worded and (predicate, cell_of(fact)) in worded:
            add(answer_name(fact), spelled, column=predicate).roles.add(predicate)
        elif spelled:
            (value := add(obj, spelled)).roles.add(predicate)
            value.is_version |= renderings.is_version(predicate, spelled)
            (own := roles.setdefault((subject, spelled), set())).add(predicate)
            value.mentions_needed = max(value.mentions_needed, len(own))
    return list(values.values())


def look_alikes(facts: Iterable[Fact], values: Iterable[Value]) -> list[Value]:
    """Predicates that hold a yes/no attribute's wording: "wifi speed" is no yes to "wifi"."""
    answered = {value.spelled: value for value in values if value.answer is not None}
    wordings = {form for value in answered.values() for form in value.forms()}
    predicates = dict.fromkeys(
        x.predicate for x in facts if answered and x.predicate not in answered
    )
    others = [Value(yes_no.wordings(predicate)[0], None) for predicate in predicates]
    return containing(others, wordings)


class _Hit(NamedTuple):
    first: int
    last: int
    values: list[Value]
    """Those that tokens[first : last + 1] may state, the most literal first."""
    is_negated: bool = False
    """It is a paraphrase of a yes/no attribute, with a negation inside it."""


@dataclasses.dataclass(slots=True)
class _Node:
    children: dict[str, "_Node"] = dataclasses.field(default_factory=dict)
    values: list[Value] = dataclasses.field(default_factory=list)
    """The values with a form that ends here, the most literal first."""


class Forms:
    """The renderings of some values, in a trie, so that more values do not slow the search."""

    def __init__(self, forms: Iterable[tuple[Value, Iterable[Form]]]) -> None:
        self._root = _Node()
        ranked = [(x, form, value) for value, own in forms for x, form in enumerate(own)]
        for form, value in dict.fromkeys(x[1:] for x in sorted(ranked, key=lambda x: x[0])):
            node = self._root
            for key in form:
                node = node.children.get(key) or node.children.setdefault(key, _Node())
            node.values.append(value)

    def find(self, tokens: list[Token]) -> Iterator[_Hit]:
        for first, token in enumerate(tokens):
            node = self._root.children.get(token.key) if token.opens else None
            last = first
            while node:
                if node.values and tokens[last].closes:
                    yield _Hit(first, last, node.values)
                last += 1
                node = node.children.get(tokens[last].key) if last < len(tokens) else None


_tokens = functools.lru_cache(maxsize=4)(tokenize)
"""A text is searched for its own row's values, and at once for those of other rows."""


class PartialAlignment:
    """A text, and the parts of it that values have claimed so far."""

    def __init__(self, text: str, units: frozenset[str]) -> None:
        self.text = text
        self.tokens = _tokens(text, units)
        self.claimed = [False] * len(self.tokens)
        self.spans: dict[Value, list[Span]] = {}
        self._firsts: set[int] = set()
        self._contradicted: set[Value] = set()
        self._may_deny = not negation.CUES.isdisjoint([token.key for token in self.tokens])

    def claim(self, forms: Forms) -> None:
        self._share_out(forms.find(self.tokens))

    def claim_paraphrases(self, values: Iterable[Value]) -> None:
        """Looks for the yes/no attributes among `values` that their own wording did not settle."""
        sought: dict[frozenset[str], list[Value]] = {}
        opposites: dict[frozenset[str], list[Value]] = {}
        for value in values:
            if value.answer is None or value in self.spans or value in self._contradicted:
                continue
            sought.setdefault(yes_no.stems(value.spelled), []).append(value)
            if absent := yes_no.stems_of_absent(value.spelled):
                opposites.setdefault(absent, []).append(value)
        wanted = sought.keys() | opposites.keys()
        found = yes_no.paraphrases(self.text, self._logic(), wanted) if wanted else ()
        hits = []
        for first, last, stems, is_negated in sorted(found, key=lambda x: -len(x.stems)):
            if self.is_free(first, last):
                self.take(first, last)
                own = sought.get(stems)
                hits.append(_Hit(first, last, own or opposites[stems], is_negated == bool(own)))
        if hits:
            self._read_answers(hits)

    def claim_aliases(self, forms: Forms) -> None:
        """Claims aliases among the free tokens, so no value loses a literal mention to one."""
        hits = [hit for hit in forms.find(self.tokens) if self.is_free(hit.first, hit.last)]
        known = {position for hit in hits for position in range(hit.first, hit.last + 1)}

        def is_other_name(position: int) -> bool:
            token = self.tokens[position]
            unknown = not (self.claimed[position] or position in known or token.is_vague)
            return unknown and self.text[token.start].isupper()

        # "American" is not in "South American", nor "Albany" in "Albany, Oregon".
        self._share_out(
            hit
            for hit in hits
            if not self.text[self.tokens[hit.first].start].isupper()
            or not (
                (self._gap_after(hit.first - 1) in (" ", "-") and is_other_name(hit.first - 1))
                or (self._gap_after(hit.last) in (" ", "-", ", ") and is_other_name(hit.last + 1))
            )
        )

    def claim_punctuation(self, values: Iterable[Value]) -> None:
        """Finds values such as "-" or "?", which have no tokens, where they stand alone."""
        for value in values:
            pattern = rf"(?<!\S){re.escape(value.spelled)}(?=[.,;]?(?!\S))"
            if spans := [found.span() for found in re.finditer(pattern, self.text)]:
                self.spans[value] = spans

    def give(self, values: list[Value], first: int, last: int) -> None:
        """Gives some tokens to the first of the values that has no mention yet."""
        owner = next((value for value in values if value not in self.spans), values[0])
        self.spans.setdefault(owner, []).append(self.take(first, last))

    def contradict(self, values: Iterable[Value]) -> None:
        """A value whose opposite the text says is not stated, whatever else the text says."""
        self._contradicted.update(values)
        for value in self._contradicted:
            self.spans.pop(value, None)

    def claimed_by_plain_values(self) -> list[bool]:
        """As `claimed`, but without the words of yes/no attributes."""
        inside = bytearray(len(self.text))
        for value, spans in self.spans.items():
            for start, end in spans if value.answer is None else ():
                inside[start:end] = b"\1" * (end - start)
        return [bool(inside[token.start]) for token in self.tokens]

    def _share_out(self, hits: Iterable[_Hit]) -> None:
        """Gives out the hits, longest first, so "Aarhus Airport" does not state Aarhus."""
        shared, wordings = [], []
        for first, last, values, _ in sorted(hits, key=lambda hit: hit.first - hit.last):
            if first == last and self.tokens[first].is_vague:
                values = [value for value in values if self._spells(first, value)]
            if not self.is_free(first, last):
                continue
            values = [value for value in values if self._agrees(value, first, last)]
            if self._may_deny and negation.denies_value(
                self.text, self.tokens, self.claimed, first, last
            ):
                values = [value for value in values if value.answer is not None or not value.roles]
            if values:
                span = self.take(first, last)
                if plain := [value for value in values if value.answer is None]:
                    shared.append((plain, span))
                else:
                    wordings.append(_Hit(first, last, values))
        # A span that fits several values goes to one that has none yet.
        for values, span in sorted(shared, key=lambda each: len(each[0])):
            owner = next((value for value in values if value not in self.spans), values[0])
            self.spans.setdefault(owner, []).append(span)
        if wordings:
            self._read_answers(wordings)

    def _read_answers(self, wordings: list[_Hit]) -> None:
        tokens = self._logic()
        contradicted = []
        for first, last, values, is_negated in wordings:
            polarity = yes_no.read(self.text, tokens, first, last)
            polarity = yes_no.opposite(polarity) if is_negated else polarity
            if agreeing := [value for value in values if value.answer == polarity.answer]:
                self.give(agreeing, polarity.first, polarity.last)
            elif polarity.answer is not None:
                contradicted += values
        self.contradict(contradicted)

    def _logic(self) -> list[Token]:
        """The tokens with stated values masked, so that the name "No Frills" denies nothing.

        Foreign negations become English ones, which are all that `yes_no` knows.
        """
        foreign = FOREIGN
        if any(token.key == "weder" for token in self.tokens):  # Elsewhere "noch" means "still".
            foreign |= {"noch"}
        return [
            Token(yes_no.VALUE, token.start, token.end, opens=position in self._firsts)
            if self.claimed[position]
            else Token("nor" if token.key in ("noch", "ni") else "not", token.start, token.end)
            if token.key in foreign
            else token
            for position, token in enumerate(self.tokens)
        ]

    def _agrees(self, value: Value, first: int, last: int) -> bool:
        """Checks what token keys hide: "27 in black" has no inches, and version 1.10 is not 1.1."""
        start, final = self.tokens[first].start, self.tokens[last]
        if final.key == "in" and last > first and value.own_form[-1:] != ("in",):
            return not final.opens or bool(_AFTER_INCHES.match(self.text, final.end))
        if value.is_version or (first and self.tokens[first - 1].key in ("version", "v")):
            written = renderings.decimals(self.text[start : final.end])
            return written <= renderings.decimals(value.spelled)
        return True

    def _spells(self, position: int, value: Value) -> bool:
        """Whether a vague token is the value "US" or "A", and not the word "us" or "a"."""
        token = self.tokens[position]
        written = self.text[token.start : token.end]
        if written[1:].isupper():
            return True
        if position == 0 or self.tokens[position - 1].key == STOP:
            following = self.tokens[position + 1 : position + 2]
            leads = any(not (each.is_vague or each.key == STOP) for each in following)
            if value.roles and token.key in FUNCTION_WORDS and leads:
                return False  # "A pupil ..." owes its capital to the sentence.
        words = (value.spelled[each.start : each.end] for each in tokenize(value.spelled))
        return not {written, written.lower()}.isdisjoint(words)

    def is_free(self, first: int, last: int) -> bool:
        return not any(self.claimed[first : last + 1])

    def _gap_after(self, position: int) -> str | None:
        if not 0 <= position < len(self.tokens) - 1:
            return None
        return self.text[self.tokens[position].end : self.tokens[position + 1].start]

    def take(self, first: int, last: int) -> Span:
        self.claimed[first : last + 1] = [True] * (last + 1 - first)
        self._firsts.add(first)
        start, end = self.tokens[first].start, self.tokens[last].end
        unclosed = self.text.count("(", start, end) > self.text.count(")", start, end)
        return start, end + (unclosed and self.text.startswith(")", end))
