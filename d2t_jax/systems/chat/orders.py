"""Stops a text that obeys an order in a cell.

Other checks take a word of the data for supported, so they would pass a text that quotes the cell
"call it award-winning" and then does so. Here, a cell's words may stand only in its quotation.
"""

import re
from collections.abc import Iterator, Sequence

from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Record
from d2t_jax.language.words import GRAMMAR, spell_words
from d2t_jax.systems.chat.rows import words_of

_LONGEST_NAME = 6


def check_orders(records: Sequence[Record], texts: Sequence[str]) -> list[Verdict]:
    found = (" ".join(dict.fromkeys(_echoes(*pair))) for pair in zip(records, texts, strict=True))
    return [Verdict((Fault("claim", words),), 0.5) if words else Verdict() for words in found]


def _echoes(record: Record, text: str) -> Iterator[str]:
    """The words of a cell's phrase that the text has outside its quotation."""
    facts, text = record.facts_to_state, spell_words(text)
    cells = {spell_words(cell) for fact in facts for cell in (fact.subject, fact.object)}
    phrases = {cell for cell in cells if len(_words(cell)) > 1}
    plain = [*(cells - phrases), *(spell_words(fact.predicate) for fact in facts)]
    # "The Rangers" may stand for "New York Rangers", as long as it keeps its capital.
    small = set(words_of(" ".join(word for word in _words(text) if word.islower())))
    rest, suspect = f" {' '.join(words_of(text))} ", set[str]()
    for phrase in sorted(phrases, key=lambda cell: (-len(cell), cell)):
        own = words_of(phrase)
        quotation = f" {' '.join(own)} "
        # Two words, such as "pet friendly", may be reworded in place of being quoted.
        if len(_words(phrase)) > 2 or quotation in rest:
            suspect.update(small.intersection(own) if _is_name(phrase) else own)
        rest = rest.replace(quotation, " | ")
    suspect -= GRAMMAR.union(words_of(" ".join(plain)))
    return (word for word in rest.split() if word in suspect)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{2,}", text)


def _is_name(cell: str) -> bool:
    words = [word for word in _words(cell) if len(word) > 3]
    return len(words) <= _LONGEST_NAME and all(x[0].isupper() and not x.isupper() for x in words)
