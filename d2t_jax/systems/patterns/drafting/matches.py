"""What is special to a table of matches, whose words depend on who won and by how much."""

import collections
import itertools
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from d2t_jax.systems.patterns.drafting.rules import order_of
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokens import (
    Role,
    Token,
    Tokens,
    at,
    columns_of,
    find,
    rules_of,
)

_MOST_PHRASES = 5
_MOST_WORDINGS = 3


def mirrored(
    table: ExampleTable,
    tokens: Tokens,
    joints: Container[tuple[str, ...]],
    slots: Mapping[str, str],
) -> Iterator[Tokens]:
    """The line for the other side's win, if its words are true of either side.

    "Beat" is said of anyone, but "won at" of visitors alone.
    """
    twins = {x: y for pair in (table.sides, table.scores) for x, y in (pair, pair[::-1])}
    keys = columns_of(tokens)
    is_win = keys >= twins.keys() and all(rule.sign != "==" for rule in rules_of(tokens))
    if not is_win or any(map(table.takes_a_side, keys - twins.keys())):
        return

    def turned(token: Token) -> Token:
        rules = (x._replace(columns=tuple(twins.get(y, y) for y in x.columns)) for x in token.rules)
        key = twins.get(token.column, token.column)
        slot = slots[key] if token.column in twins else token.slot
        anchors = frozenset(twins.get(anchor, anchor) for anchor in token.anchors)
        return token.but(column=key, slot=slot, rules=tuple(rules), anchors=anchors)

    other = tuple(map(turned, tokens))
    for place, token in enumerate(other):
        before = at(other, find(other, ~Role.DETERMINER, place - 1, -1))
        is_placed = token.column in table.sides and before.role is Role.PREPOSITION
        frame = tuple(x.key for x in other[find(other, Role.PREPOSITION, place, -1) : place + 1])
        if is_placed and frame not in joints:
            return
        is_about_result = token.role in Role.OPEN & ~Role.VERB and not token.anchors - twins.keys()
        if is_about_result and not token.column and not _is_of_both(table, token.word):
            return
    yield other


def _is_of_both(table: ExampleTable, word: str) -> bool:
    pairs = zip(table.example_rows, table.texts, strict=True)
    rows = (row for row, text in pairs if word in text.lower())
    return {order_of(table, table.scores, row).sign for row in rows} >= {"<", ">"}


def endings(table: ExampleTable, sentences: Iterable[Tokens], keys: Sequence[str]) -> list[Tokens]:
    """Each series of phrases that may follow a result: "at Mill Lane on 8 August"."""
    phrases = collections.defaultdict[str, collections.Counter[Tokens]](collections.Counter)
    for tokens in (tokens for tokens in sentences if columns_of(tokens) >= {*table.sides}):
        for phrase in _phrases(table, tokens):
            phrases[min(columns_of(phrase))][phrase] += 1
    found: list[Tokens] = [()]
    keys = [key for key in keys if key in phrases and key not in (*table.sides, *table.scores)]
    for key in keys[:_MOST_PHRASES]:
        # A phrase of one example may depend on its verb, unless it is the words for a yes or no.
        least = 1 if table.answers(key) or phrases[key].total() > 1 else 2
        ranked = [x for x, count in phrases[key].most_common(_MOST_WORDINGS) if count >= least]
        usual = {rules_of(phrase): phrase for phrase in reversed(ranked)}
        found += [(*ending, *phrase) for ending in found for phrase in usual.values()]
    return found[1:]


def _phrases(table: ExampleTable, tokens: Tokens) -> Iterator[Tokens]:
    """Those of a preposition and one value that belong to no word before them."""
    genitives = table.classes.genitives
    starts = [n for n, token in enumerate(tokens) if token.role is Role.PREPOSITION]
    ends = [n for n in range(len(tokens) + 1) if at(tokens, n).role in Role.BOUNDARY]
    for start, end in itertools.product(starts, (*starts, *ends)):
        phrase, before = tokens[start:end], at(tokens, start - 1)
        keys = columns_of(phrase)
        is_safe = all(not x.doubt and (x.anchors & keys or not x.anchors) for x in phrase)
        is_single = len(keys) == 1 and find(phrase, Role.FINITE | Role.BOUNDARY) == len(phrase)
        is_free = genitives.isdisjoint((tokens[start].word, at(tokens, end).word))
        is_apart = before.role in Role.SLOT | Role.BREAK or any(map(table.is_dated, keys))
        if is_safe and is_single and is_free and is_apart:
            yield tuple(token.but(text="") if token.slot else token for token in phrase)
