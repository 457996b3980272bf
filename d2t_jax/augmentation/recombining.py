"""Makes inputs without texts from the facts of real ones, for a teacher to write about.

They need not be true of the world. Their new names and predicates show a student what its teacher
does with data that training lacks.
"""

import collections
import random
import re
from collections.abc import Iterator, Sequence

from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record
from d2t_jax.language.negation import is_yes_or_no

_MERGED, _DROPPED = 0.3, 0.15
"""The chances that a record gains the facts of another with its subject, and that a fact goes."""
_SWAPPED, _RENAMED, _NEW_PREDICATE = 0.5, 0.4, 0.15
"""The chances that a value comes from another record, gets a new word, and has a new predicate."""
_NEW_WORDS = 3000
_WORD = re.compile(r"[A-Z][a-z]{2,}")


def recombine(
    records: Sequence[Record], count: int, words: Sequence[str], seed: int
) -> Iterator[Record]:
    """New names and predicates are made of `words`. No record is larger than the largest given."""
    records, draws = [x for x in records if x.facts], random.Random(seed)
    words = draws.sample(words, min(len(words), _NEW_WORDS))
    names, nouns = [x for x in words if x.istitle()], [x for x in words if x.islower()]
    by_subject = collections.defaultdict[str, list[Record]](list)
    by_role = collections.defaultdict[tuple[str, int], list[str]](list)
    for record in records:
        by_subject[record.facts[0].subject].append(record)
        for fact in record.facts:
            by_role[fact.predicate, 0].append(fact.subject)
            by_role[fact.predicate, 2].append(fact.object)
    most = max((len(x.facts) for x in records), default=0)

    def other(value: str, role: tuple[str, int]) -> str:
        value = draws.choice(by_role[role]) if draws.random() < _SWAPPED else value
        is_fixed = role[0] == DIALOGUE_ACT or is_yes_or_no(value)
        if is_fixed or draws.random() > _RENAMED:
            return value
        if names and (found := list(_WORD.finditer(value))):
            start, end = draws.choice(found).span()
            return value[:start] + draws.choice(names) + value[end:]
        return re.sub(r"(?<=\d)\d(?![\d-])", lambda _: draws.choice("123456789"), value, count=1)

    for _ in range(count if records else 0):
        record = draws.choice(records)
        facts = list(record.facts)
        if draws.random() < _MERGED:
            said = {(x.subject, x.predicate) for x in facts}
            more = draws.choice(by_subject[facts[0].subject]).facts
            facts += [x for x in more if (x.subject, x.predicate) not in said]
        facts = [facts[0], *(x for x in facts[1:most] if draws.random() > _DROPPED)]
        # A value that links two facts changes in both.
        roles = {x[side]: (x.predicate, side) for side in (2, 0) for x in facts}
        values = {value: other(value, role) for value, role in roles.items()}
        if len(set(values.values())) < len(values):
            values = {value: value for value in values}
        predicates = {
            name: draws.choice(nouns)
            for name in dict.fromkeys(x.predicate for x in facts)
            if nouns and name not in (DIALOGUE_ACT, *record.flags)
            if draws.random() < _NEW_PREDICATE
        }
        new = (Fact(values[s], predicates.get(p, p), values[o]) for s, p, o in facts)
        yield Record(tuple(new), flags=record.flags)
