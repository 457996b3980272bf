"""Makes longer lines of short ones, so that a text does not read as a list."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.language.closed_classes import closed_classes
from d2t_jax.systems.patterns.drafting.editing import main_verb
from d2t_jax.systems.patterns.drafting.mining import DraftLine, MinedLines
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokens import Role, Token, Tokens, at, columns_of, find

_JOINING, _EXTENDING = 40, 20
"""What each adds to a line's cost."""
_MOST_JOINED = 3
_MOST_PHRASES = 5


def joined(
    table: ExampleTable, mined: MinedLines, texts: Iterable[Sequence[DraftLine]]
) -> Iterator[DraftLine]:
    """Two simple sentences of a text become one: "It weighs 2 kg and costs £9"."""
    classes = closed_classes(table.language.base)
    pairs = dict.fromkeys(pair for lines in texts for pair in itertools.combinations(lines, 2))
    for first, second in pairs if mined.lines and classes.coordinators else ():
        ours, theirs = _after_subject(first, mined), _after_subject(second, mined)
        verb = main_verb(ours)
        if verb is None or main_verb(theirs) != 0 or first.needs_review or second.needs_review:
            continue
        # With no pronoun, a longer sentence is better than the name again.
        most = _MOST_JOINED + (not mined.pronouns)
        is_open_ended = any(token.is_negation or "list_of" in token.slot for token in ours)
        if is_open_ended or len((first.columns | second.columns) - {table.subject}) > most:
            continue
        has_same_verb = ours[verb].word == theirs[0].word not in classes.copulas
        is_shared = has_same_verb and _has_object(ours[verb:]) and _has_object(theirs)
        joint = Token(classes.coordinators[0], Role.COORDINATOR, rules=second.rules)
        origin = "plain" if "plain" in (first.origin, second.origin) else "adapted"
        cost = first.cost + second.cost + _JOINING
        yield DraftLine((*first.tokens, joint, *theirs[is_shared:]), origin, cost)


def _after_subject(line: DraftLine, mined: MinedLines) -> Tokens:
    """Empty unless the line is one clause that begins with the row's name or its pronoun."""
    keys = [token.key for token in line.tokens]
    if find(line.tokens, Role.BOUNDARY) == len(line.tokens):
        for subject in (*mined.name, *mined.pronouns):
            if keys[: len(subject)] == [token.key for token in subject]:
                return line.tokens[len(subject) :]
    return ()


def _has_object(predicate: Tokens) -> bool:
    """True of "has a lid", and not of "has been sold" or "has no lid"."""
    is_direct = at(predicate, 1).role in Role.DETERMINER | Role.NOMINAL | Role.MODIFIER
    return is_direct and predicate[-1].role in Role.NOMINAL | Role.SIGN


def extended(
    table: ExampleTable, mined: MinedLines, results: Iterable[DraftLine]
) -> Iterator[DraftLine]:
    """Each result of a match with the phrases of other examples: "at Mill Lane on 8 August"."""
    phrases = collections.defaultdict[str, collections.Counter[Tokens]](collections.Counter)
    for tokens in itertools.chain.from_iterable(mined.examples):
        for phrase in _phrases(tokens, table) if columns_of(tokens) >= {*table.sides} else ():
            phrases[min(columns_of(phrase))][phrase] += 1
    keys = [x for x in table.columns if x in phrases and x not in (*table.sides, *table.scores)]
    endings: list[Tokens] = [()]
    for key in sorted(keys, key=mined.positions.__getitem__)[:_MOST_PHRASES]:
        ranked = [phrase for phrase, _ in phrases[key].most_common(3)]
        usual = {DraftLine(phrase).rules: phrase for phrase in reversed(ranked)}
        endings += [(*ending, *phrase) for ending in endings for phrase in usual.values()]
    for line, ending in itertools.product(results, endings[1:]):
        origin = "plain" if line.origin == "plain" else "adapted"
        yield DraftLine((*line.tokens, *ending), origin, line.cost + _EXTENDING, line.needs_review)


def _phrases(tokens: Tokens, table: ExampleTable) -> Iterator[Tokens]:
    """Those of a preposition and one value that belong to no word before them."""
    genitives = closed_classes(table.language.base).genitives
    starts = [n for n, x in enumerate(tokens) if x.role is Role.PREPOSITION]
    ends = [n for n in range(len(tokens) + 1) if at(tokens, n).role in Role.BOUNDARY]
    for start, end in itertools.product(starts, (*starts, *ends)):
        phrase, before = tokens[start:end], at(tokens, start - 1)
        keys = columns_of(phrase)
        is_safe = all(not x.doubt and (x.anchors & keys or not x.anchors) for x in phrase)
        is_single = len(keys) == 1 and find(phrase, Role.FINITE | Role.BOUNDARY) == len(phrase)
        is_free = genitives.isdisjoint((tokens[start].word, at(tokens, end).word))
        if is_safe and is_single and is_free and before.role in Role.NOMINAL | Role.BREAK:
            yield tuple(token.but(text="") if token.slot else token for token in phrase)
