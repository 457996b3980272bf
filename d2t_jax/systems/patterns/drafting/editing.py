"""Cuts a sentence into its clauses, and finds what each of them can do without."""

import itertools
from collections.abc import Container, Iterator

from d2t_jax.language.closed_classes import ClosedClasses
from d2t_jax.systems.patterns.drafting.tokens import (
    Role,
    Token,
    Tokens,
    at,
    columns_of,
    find,
    segment,
)

_PHRASE = Role.NOMINAL | Role.MODIFIER | Role.DETERMINER | Role.SIGN
_UNFINISHED = Role.DETERMINER | Role.PREPOSITION | Role.COORDINATOR | Role.RELATIVE | Role.BREAK
_MOST_STEPS = 150
_Span = tuple[int, int]


def main_verb(tokens: Tokens) -> int | None:
    """The place of the first verb that is not in a relative clause."""
    is_relative = False
    for place, token in enumerate(tokens):
        if token.role in Role.RELATIVE | Role.BREAK:
            is_relative = token.role is Role.RELATIVE
        elif token.role in Role.FINITE and not is_relative:
            return place
    return None


def clauses(sentence: Tokens) -> list[Tokens]:
    """Those with a verb of their own, and whatever a colon or a dash sets apart."""
    found, start = [], 0
    for place, token in enumerate(sentence):
        if token.role not in Role.BREAK | Role.COORDINATOR or token.text in "()" or place < start:
            continue
        begin = find(sentence, ~(Role.BREAK | Role.COORDINATOR), place)
        left, right = sentence[start:place], sentence[begin : segment(sentence, begin).stop]
        last = at(left, find(left, Role.RELATIVE | Role.BREAK, len(left) - 1, -1))
        is_label = token.text == ":" and not columns_of(left) and main_verb(right) is None
        are_clauses = main_verb(left) is not None and main_verb(right) is not None
        is_relative = last.role is Role.RELATIVE or at(sentence, begin).role is Role.RELATIVE
        is_apart = token.text in ";:–—-" and not is_label
        if left and (is_apart or (are_clauses and not is_relative)):
            found.append(left)
            start = begin
    return [clause for clause in (*found, sentence[start:]) if clause]


class Editor:
    def __init__(
        self, classes: ClosedClasses, joints: Container[tuple[str, ...]], subject: str
    ) -> None:
        self._classes, self._joints, self._subject = classes, joints, subject

    def versions(self, clause: Tokens) -> Iterator[tuple[Tokens, int]]:
        """The clause without its doubted words and any of its values, with the number of cuts."""
        family = {self._with_lists(clause): 0}
        waiting = list(family)
        for tokens in itertools.islice(waiting, _MOST_STEPS):
            doubted = next(
                (x for x, token in enumerate(tokens) if self._is_stray(token, tokens)), None
            )
            if doubted is None and self._is_whole(tokens, clause):
                yield self._listed(tokens), family[tokens]
            spans = sorted(set(self._spans(tokens)), key=lambda span: span[1] - span[0])
            if doubted is not None:
                spans = [span for span in spans if span[0] <= doubted < span[1]]
            for start, end in spans:
                cut = tokens[start:end]
                is_useful = doubted is not None or any(
                    x.column or x.rules or (x.cost and x.role is not Role.MODIFIER) for x in cut
                )
                if is_useful and (shorter := _without(tokens, start, end)) not in family:
                    family[shorter] = family[tokens] + 1
                    waiting.append(shorter)

    def _is_stray(self, token: Token, tokens: Tokens) -> bool:
        return bool(token.doubt or (token.anchors and token.anchors.isdisjoint(columns_of(tokens))))

    def _is_whole(self, tokens: Tokens, source: Tokens) -> bool:
        if not columns_of(tokens) or tokens[0].role in Role.BOUNDARY:
            return False
        if sum(x.text == "(" for x in tokens) != sum(x.text == ")" for x in tokens):
            return False
        if any(self._is_stranded(tokens, place, source) for place in range(len(tokens))):
            return False
        last = tokens[-1]
        is_unfinished = last.role in _UNFINISHED | Role.FINITE and not last.column
        if is_unfinished and last != source[-1] and last.text != ")":
            return False
        return main_verb(tokens) is not None or (main_verb(source) is None and len(tokens) > 1)

    def _is_stranded(self, tokens: Tokens, place: int, source: Tokens) -> bool:
        """Whether it heads an English phrase that has lost the words which it was there for."""
        token, before, after = tokens[place], at(tokens, place - 1), at(tokens, place + 1)
        start = find(tokens, ~(Role.NOMINAL | Role.MODIFIER), place, -1)
        article = at(tokens, start).word if at(tokens, start).role is Role.DETERMINER else ""
        is_head = after.role not in Role.NOMINAL | Role.MODIFIER
        is_predicate = at(tokens, start - 1).word in self._classes.copulas
        if article not in ("a", "an", "the") or is_predicate or not is_head:
            return False
        if token.role is Role.NAME:  # "A hot Monday awaits" is not "A Monday awaits".
            lefts = ("a", "an") if before.key in ("a", "an") else (before.key,)
            is_shown = any((left, token.key) in self._joints for left in lefts)
            return not is_shown and token.column != self._subject
        if token.role is not Role.NOUN or article == "the" or self._subject in columns_of(tokens):
            return False
        # Without "on Oak Street", "a fire" is taken for a second one.
        runs = itertools.groupby(source, lambda x: x.role in _PHRASE | Role.PREPOSITION)
        named = (run for _, own in runs if self._subject in columns_of(run := tuple(own)))
        return after.word not in self._classes.genitives and any(token in run for run in named)

    def _with_lists(self, tokens: Tokens) -> Tokens:
        """The commas of "a loft, a shed and a yard" become coordinators."""
        found, joint = list(tokens), None
        for place in range(len(tokens) - 1, main_verb(tokens) or 0, -1):
            token, after = tokens[place], at(tokens, place + 1)
            is_comma = token.role is Role.BREAK and token.text == ","
            if token.role is Role.COORDINATOR:
                joint = token
            elif is_comma and after.role is Role.COORDINATOR:
                del found[place]
            elif is_comma and joint and after.role in _PHRASE:
                found[place] = joint
            elif token.role in Role.FINITE | Role.RELATIVE | Role.BREAK | Role.PREPOSITION:
                joint = joint if token.word in self._classes.genitives else None
        return tuple(found)

    def _listed(self, tokens: Tokens) -> Tokens:
        """With commas between a list's items, and none beside an adjective that has gone."""
        tokens = tuple(
            token
            for place, token in enumerate(tokens)
            if (token.text, token.role) != (",", Role.MODIFIER)
            or (at(tokens, place - 1).role, at(tokens, place + 1).role)
            == (Role.MODIFIER, Role.FIGURE)
        )
        found = list(tokens)
        for place, token in enumerate(tokens):
            following = at(tokens, find(tokens, Role.BOUNDARY | Role.FINITE, place + 1))
            if token.role is Role.COORDINATOR and following.word == token.word:
                found[place] = Token(",", Role.BREAK, "")
        return tuple(found)

    def _spans(self, tokens: Tokens) -> Iterator[_Span]:
        """The stretches that can go, each by itself, and leave a sentence."""
        verb = main_verb(tokens)
        for place, token in enumerate(tokens):
            is_leading = token.role is Role.PARTICIPLE and at(tokens, place + 1).role in _PHRASE
            if token.role is Role.PREPOSITION or is_leading:
                spans = self._phrases(tokens, place)
            elif token.role in Role.BOUNDARY:
                spans = self._asides(tokens, place, verb)
            else:
                spans = self._modifiers(tokens, place)
            spans = (x for x in spans if _leaves_no_orphan(tokens, *x))
            spans = itertools.chain(spans, self._shortcuts(tokens, place))
            yield from (x for x in spans if verb is None or not x[0] <= verb < x[1])

    def _modifiers(self, tokens: Tokens, place: int) -> Iterator[_Span]:
        token, before, after = tokens[place], at(tokens, place - 1), at(tokens, place + 1)
        if token.role is Role.MODIFIER and token.space:  # "-person" goes only with its "two".
            # In German, some word has to stand before the verb.
            may_be_verb = before.role is Role.NAME and not self._classes.is_romance
            if (place or after.role not in Role.FINITE) and not (
                may_be_verb and main_verb(tokens) is None
            ):
                yield place, place + 1
        elif token.role in Role.SLOT and not self._classes.is_romance:
            end = place + 1 + (not after.space and after.role in Role.OPEN)
            # In "der Tisch Lund", the article would be left to a name that has none.
            is_head = (
                self._classes.agreeing
                and before.role is Role.DETERMINER
                and after.role is Role.NAME
            )
            is_compound = (token.role is Role.NAME and not is_head) or end > place + 1
            following = at(tokens, end + (at(tokens, end).text == ","))
            is_before_noun = at(tokens, end).role in Role.NOMINAL | Role.MODIFIER
            if is_compound and token.space and following.space and is_before_noun:
                yield place, end

    def _phrases(self, tokens: Tokens, place: int) -> Iterator[_Span]:
        """A preposition with its noun, and with the participle that it belongs to."""
        before, end = at(tokens, place - 1), place + 1
        while at(tokens, end).role in _PHRASE | Role.PREPOSITION | Role.NEGATION:
            token, last = tokens[end], tokens[end - 1]
            is_next = token.role is Role.PREPOSITION and token.word not in self._classes.genitives
            is_object = token.role is Role.FIGURE and last.role in Role.NOUN | Role.NAME
            if last.role is not Role.PREPOSITION and (is_next or is_object):
                break
            if (
                token.role is Role.PREPOSITION
                and at(tokens, end + 1).column
                and last.role in Role.NOMINAL
            ):
                yield from [(place, end)] if before.role in Role.NOMINAL and last.column else ()
            end += 1
        after = at(tokens, end)
        is_measured = at(tokens, place - 2).role is Role.FIGURE and before.role is Role.NOUN
        is_measured &= tokens[place].word in self._classes.genitives and not columns_of(
            tokens[place:end]
        )
        if end == place + 1 or is_measured:  # "5 years of practice" is not "5 years".
            return
        joint = find(tokens, Role.BOUNDARY | Role.FINITE, end)
        is_listed = (
            at(tokens, joint).role is Role.COORDINATOR and at(tokens, joint + 1).role in _PHRASE
        )
        if is_listed and joint > end and not columns_of(tokens[place:end]):
            return  # The "and" of "with room for six and a toilet" may go back to "with".
        if is_listed and joint == end:
            end = find(tokens, ~(_PHRASE | Role.COORDINATOR), end)  # "with a loft and a yard"
            after = at(tokens, end)
        if before.role in Role.NOMINAL | Role.MODIFIER | Role.SIGN or before.column:
            yield place, end
        elif before.role is Role.PARTICIPLE and at(tokens, place - 2).role in Role.NOMINAL:
            yield place - 1, end
        if before.role not in Role.NOMINAL | Role.EDGE and (before.key, after.key) in self._joints:
            yield from [(place, end)] if after.role not in Role.BOUNDARY else ()

    def _asides(self, tokens: Tokens, place: int, verb: int | None) -> Iterator[_Span]:
        """What stands after a comma, an "and" or a "which", and what stands before them."""
        token, after = tokens[place], at(tokens, place + 1)
        if token.role is Role.COORDINATOR and after.word in self._classes.limiters:
            return  # "$5 or more" is not "$5".
        if token.role is Role.COORDINATOR:
            end = find(tokens, Role.BOUNDARY | Role.FINITE, place + 2)
            if verb is None or place > verb or at(tokens, end).role is Role.BREAK:
                yield place, end
                start = find(tokens, ~_PHRASE, place - 1, -1)
                has_lead = at(tokens, start).role in Role.FINITE | Role.PREPOSITION
                is_copula = at(tokens, start).word in self._classes.copulas
                is_denied = any(tokens[x].is_negation for x in segment(tokens, place - 1))
                if has_lead and after.role in _PHRASE and not (is_denied or is_copula):
                    yield start + 1, place + 1
            return
        end = find(tokens, Role.BREAK, place + 1)
        if token.role is Role.RELATIVE:
            yield from [(place, end)] if at(tokens, place - 1).role is not Role.BREAK else ()
        elif token.text == "(" or (
            verb is not None and end < verb and at(tokens, end + 1).role in Role.FINITE
        ):
            yield place, end + 1
        elif token.text != ")":
            yield place, end
        is_first = token.text in ",:" and place == find(tokens, Role.BREAK)
        if is_first and verb is not None and place < verb:
            is_lead = tokens[0].role not in Role.DETERMINER | Role.NOMINAL
            has_subject = at(tokens, verb - 1).role is not Role.BREAK
            if has_subject or (is_lead and (place + 1 < verb or not self._classes.pronouns)):
                yield 0, place + 1

    def _shortcuts(self, tokens: Tokens, place: int) -> Iterator[_Span]:
        """Words that another example does without: "in the heart of Leeds" and "in York"."""
        token, value = (
            tokens[place],
            find(tokens, Role.SLOT | Role.BOUNDARY | Role.FINITE, place + 1),
        )
        slot, between = at(tokens, value), tokens[place + 1 : value]
        if (
            slot.role not in Role.SLOT
            or not between
            or any(x.is_negation or x.column for x in between)
        ):
            return
        if token.role is between[-1].role is Role.PREPOSITION:
            if slot.role is Role.NAME and (token.key, slot.key) in self._joints:
                yield place + 1, value
        elif token.role in Role.PARTICIPLE | Role.OTHER and between[0].role is Role.PREPOSITION:
            is_shown = (at(tokens, place - 1).key, between[0].key, slot.key) in self._joints
            if is_shown and all(x.role is Role.DETERMINER for x in between[1:]):
                yield place, place + 1


def _leaves_no_orphan(tokens: Tokens, start: int, end: int) -> bool:
    """What follows a verb may depend on it, and a later verb on the noun before it."""
    last, after = tokens[min(end, len(tokens)) - 1], at(tokens, end)
    if last.role in Role.BOUNDARY or after.role in Role.BOUNDARY or end == main_verb(tokens):
        return True
    has_verb = find(tokens, Role.PARTICIPLE | Role.FINITE, start) < end
    is_subject = after.role in Role.FINITE | Role.PARTICIPLE and last.role in Role.NOMINAL
    return not (has_verb or is_subject)


def _without(tokens: Tokens, start: int, end: int) -> Tokens:
    before, after = at(tokens, start - 1), at(tokens, end)
    head, rest = tokens[:start], tokens[end:]
    if before.word in ("d'", "qu'") and rest:  # The next word may not begin with a vowel.
        return (
            *head[:-1],
            before.but(text=f"{before.text[:-1]}e"),
            after.but(space=" "),
            *rest[1:],
        )
    if after.role in Role.OPEN | Role.SLOT and not (after.space and tokens[start].space):
        rest = (after.but(space=tokens[start].space), *rest[1:])
    return (*head, *rest)
