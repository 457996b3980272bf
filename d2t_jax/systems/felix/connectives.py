"""The words that join clauses, as Grajcar counts them in his Table 5.6."""

import collections
import re
from collections.abc import Sequence

from d2t_jax.systems.felix.parsing import Parse, Word, marked_sentences, parse
from d2t_jax.systems.felix.words import RELATIVES

CONNECTIVES = (
    *("and", "but", "although", "however", "because"),
    *("so that", "while", "or", "so", "for example"),
)
RELATIVE = "relative clause"
_OTHERS = (
    "though",
    "yet",
    "since",
    "whereas",
    "unless",
    "until",
    "when",
    "after",
    "before",
    "thus",
)
_ANY = re.compile(rf"\b(?:{'|'.join([*CONNECTIVES, *_OTHERS, *sorted(RELATIVES)])})\b")


def added_connective(source: str, target: str) -> str:
    """The one that a fusion brings, or "". Others count before "and", which joins lists too."""
    before, after = (collections.Counter(_ANY.findall(text.lower())) for text in (source, target))
    added = [RELATIVE if word in RELATIVES else word for word in after - before]
    return min(added, key=lambda name: name == "and", default="")


def sentence_shares(texts: Sequence[str]) -> dict[str, float]:
    """The percentage of sentences that have each connective, and that have a relative clause."""
    sentences = [sentence for text in texts for sentence in marked_sentences(text, ())]
    counts = collections.Counter(name for each in parse(sentences) for name in _found(each))
    return {name: 100 * counts[name] / max(1, len(sentences)) for name in (*CONNECTIVES, RELATIVE)}


def _found(parsed: Parse) -> set[str]:
    spelled = set(_ANY.findall(parsed.sentence.text.lower())) - {"and", "or", *RELATIVES}
    joining = {word.lower_ for word in parsed.words if _joins_clauses(word)} & {"and", "or"}
    return spelled | joining | {RELATIVE for word in parsed.words if word.dep_ == "relcl"}


def _joins_clauses(word: Word) -> bool:
    verbs = [x for x in word.head.conjuncts if x.i > word.i and x.pos_ in ("VERB", "AUX")]
    return word.dep_ == "cc" and (bool(verbs) or word.i == 0)
