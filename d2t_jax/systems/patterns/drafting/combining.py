"""Joins short lines, so that a text does not read as a list."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.systems.patterns.drafting.editing import main_verb
from d2t_jax.systems.patterns.drafting.mining import DraftLine, MinedLines
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokens import Role, Token, Tokens, at, find

_JOINING = 40
"""What it adds to the cost of the two lines."""
_TO_OPENER = 15
_MOST_JOINED = 3


def joined(
    table: ExampleTable, mined: MinedLines, texts: Iterable[Sequence[DraftLine]]
) -> Iterator[DraftLine]:
    """Two simple sentences of a text become one: "It weighs 2 kg and costs £9"."""
    classes = table.classes
    pairs = dict.fromkeys(pair for lines in texts for pair in itertools.combinations(lines, 2))
    for first, second in pairs if mined.lines and classes.coordinators else ():
        ours, theirs = _after_subject(first, mined), _after_subject(second, mined)
        verb = main_verb(ours)
        if verb is None or main_verb(theirs) != 0 or first.needs_review or second.needs_review:
            continue
        # With no pronoun, a longer sentence is better than the name again.
        most = _MOST_JOINED + (not mined.subjects.pronouns)
        is_open_ended = any(token.is_negation or "list_of" in token.slot for token in ours)
        if is_open_ended or len((first.columns | second.columns) - {table.subject}) > most:
            continue
        has_same_verb = ours[verb].word == theirs[0].word not in classes.copulas
        is_shared = has_same_verb and _has_object(ours[verb:]) and _has_object(theirs)
        joint = Token(classes.coordinators[0], Role.COORDINATOR, rules=second.rules)
        origin = "plain" if "plain" in (first.origin, second.origin) else "adapted"
        cost = first.cost + second.cost + _JOINING + _TO_OPENER * (table.subject in first.columns)
        yield DraftLine((*first.tokens, joint, *theirs[is_shared:]), origin, cost)


def _after_subject(line: DraftLine, mined: MinedLines) -> Tokens:
    """Empty unless the line is one clause that begins with the row's name or its pronoun."""
    keys = [token.key for token in line.tokens]
    if find(line.tokens, Role.BOUNDARY) == len(line.tokens):
        for subject in (*mined.subjects.names, *mined.subjects.pronouns):
            if keys[: len(subject)] == [token.key for token in subject]:
                return line.tokens[len(subject) :]
    return ()


def _has_object(predicate: Tokens) -> bool:
    """True of "has a lid", and not of "has been sold" or "has no lid"."""
    is_direct = at(predicate, 1).role in Role.DETERMINER | Role.NOMINAL | Role.MODIFIER
    return is_direct and predicate[-1].role in Role.NOMINAL | Role.SIGN
