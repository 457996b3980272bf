"""Where sentences end, and how a value that has its own end mark goes into one."""

import itertools
import re
from collections.abc import Iterator

from d2t_jax.language.words import OPENERS, word_set

_BOUNDARY = re.compile(r"(?P<mark>[.!?])[\"'”’)]*\s+|[。！？][\"”’）」]*\s*|\n\s*")
_LAST_WORD = re.compile(r"(?P<number>\d[ -]?)?(?<![^\W\d])(?P<word>[^\W\d_]+)$")
_NEXT_WORD = re.compile(r"[^\W\d_]+(?![\w.])")
_ABBREVIATIONS = word_set(
    "approx ca incl inkl excl zzgl bzw vs max Nr No Dr Mr Mrs Ms St Mt Jr Sr Prof Inc Ltd Co sq"
)
LONGEST_ABBREVIATION = 4
"""Any word of so few letters may be one."""
_REACH = 20
_END = re.compile(r"[.!?。！？]\W*$")
_OWN_END = ("!", "?", "…", "。", "！", "？")


def sentence_starts(text: str) -> list[int]:
    """Where each sentence but the first begins."""
    return list(_starts(text))


def split_sentences(text: str) -> list[str]:
    bounds = [0, *_starts(text), len(text)]
    return [text[start:end].rstrip() for start, end in itertools.pairwise(bounds)]


def begins_sentence(before: str) -> bool:
    """Whether a word that follows these characters is the first of its sentence."""
    before = before.rstrip('"“„«¿¡')
    return not before or len(before) in _starts(f"{before}X")


def _starts(text: str) -> Iterator[int]:
    has_capitals = not text.islower()
    for found in _BOUNDARY.finditer(text):
        is_inside = found["mark"] and "\n" not in found[0] and _goes_on(text, found, has_capitals)
        if found.start() > 0 and found.end() < len(text) and not is_inside:
            yield found.end()


def _goes_on(text: str, mark: re.Match[str], has_capitals: bool) -> bool:
    """True for "Dr. Ada", "Alan B. Miller" and "Yahoo! is", and false for "9 g. Ada"."""
    is_small = has_capitals and text[mark.end() : mark.end() + 1].islower()
    if mark[0].rstrip() != ".":
        return is_small
    last = _LAST_WORD.search(text, max(0, mark.start() - _REACH), mark.start())
    word = last["word"] if last else ""
    is_initial = bool(last and len(word) == 1 and not last["number"])
    if not (is_initial or word in _ABBREVIATIONS or word.lower() in _ABBREVIATIONS):
        return is_small and 0 < len(word) <= LONGEST_ABBREVIATION
    following = _NEXT_WORD.match(text, mark.end())  # A sentence may end so: "in D.C. It is".
    return not (following and following[0].istitle() and following[0].lower() in OPENERS)


def is_ended(text: str) -> bool:
    return bool(_END.search(text))


def ended(text: str) -> str:
    """With a full stop, unless it has an end mark."""
    return text if is_ended(text) else f"{text}."


def followed_by(value: str, rest: str) -> str:
    """A value and the rest of its sentence. "Acme Inc." and "Hurra!" get no second end mark."""
    if rest[:1] == "." and value.endswith("."):
        return value + rest[1:]
    is_last = rest[:1] in (".", "。", "!") and not rest[1:2].strip()
    if is_last and value.endswith(_OWN_END):
        return value + rest[1:]
    return value + rest
