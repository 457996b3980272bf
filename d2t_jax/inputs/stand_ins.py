"""Reversible stand-ins for words that a vocabulary cannot spell.

Byte tokens can write any word, but a pretrained model has never copied one. So the model reads
a word that it can copy, "Lodz" for "Łódź" or a surname for "東京", and the original is put back
in what it writes. Exports carry this file, so it needs the standard library alone.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

# Each is one token of T5's, and suggests no particular place or thing.
_NAMES = (
    *("Harper", "Parker", "Morgan", "Bailey", "Turner", "Murphy", "Foster", "Palmer", "Spencer"),
    *("Griffin", "Bennett", "Coleman", "Porter", "Hoffman", "Wagner", "Barnes", "Hughes", "Harvey"),
)
_NAME = re.compile(f"(?:{'|'.join(_NAMES)})+")
_EDGE_PUNCTUATION = ".,;:!?()\"'"
# Letters and signs that Unicode does not decompose.
_PLAIN = str.maketrans("ŁłØøĐđıħðþæÆœŒ−", "LlOoDdihdtaAoO-")


class StandIns:
    def __init__(self, vocabulary: Collection[str]) -> None:
        """`vocabulary` holds the tokenizer's pieces, with a space before one that starts a word."""
        self._vocabulary = vocabulary
        self._can_spell = {piece for piece in vocabulary if len(piece) == 1}.issuperset

    def hide(
        self, source: str, facts: Iterable[Iterable[str]] | None = None
    ) -> tuple[str, dict[str, str]]:
        """The text for the model, and the original of each stand-in in it.

        With `facts`, only their words are swapped, so a format keeps marks of its own such as <H>.
        """
        if self._can_spell(source):
            return source, {}
        words = "[^ ]+" if facts is None else self._any_word_of(facts)
        stand_ins: dict[str, str] = {}
        names = _unused_names(f"{source} {_fold(source)}")
        parts, done = [], 0
        for start, end, plain in self._spans(source, words):
            original = source[start:end]
            if original not in stand_ins:
                free = plain and plain not in stand_ins.values()
                stand_ins[original] = plain if free else next(names)
            parts += [source[done:start], stand_ins[original]]
            done = end
        return "".join(parts) + source[done:], {new: old for old, new in stand_ins.items()}

    def _any_word_of(self, facts: Iterable[Iterable[str]]) -> str:
        """A pattern that finds their words between any marks, as in "<H>Łódź_Voivodeship"."""
        text = " ".join(map(" ".join, facts)).replace("_", " ")
        words = {word.strip(_EDGE_PUNCTUATION) for word in text.split()} - {""}
        longest_first = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        return rf"(?i)(?<![^\W_])(?:{longest_first})(?![^\W_])"

    def _spans(self, source: str, words: str) -> list[tuple[int, int, str]]:
        """What to swap, each with its plain spelling or with none. Those with none merge."""
        spans: list[tuple[int, int, str]] = []
        for start, end in self._unspellable(source, words, 0, len(source)):
            if plain := self._plain(source[start:end], source):
                spans.append((start, end, plain))
                continue
            # Digits stay in sight: the model has to read the 500 of "¥500".
            for first, last in self._unspellable(source, "[^0-9]+", start, end):
                if spans and spans[-1][1:] == (first - 1, "") and source[first - 1] == " ":
                    first = spans.pop()[0]
                spans.append((first, last, ""))
        return spans

    def _unspellable(
        self, source: str, pattern: str, start: int, end: int
    ) -> Iterator[tuple[int, int]]:
        for match in re.compile(pattern).finditer(source, start, end):
            word = match[0].strip(_EDGE_PUNCTUATION)
            if not self._can_spell(word):
                first = match.start() + match[0].index(word)
                yield first, first + len(word)

    def _plain(self, word: str, source: str) -> str:
        """The word without its accents, unless the model might write that for another reason."""
        plain = _fold(word)
        usable = (
            re.fullmatch(r"[-\w](\S*\w)", plain)
            and self._can_spell(plain)
            and not (plain.isalpha() and f" {plain}" in self._vocabulary)
            and not _NAME.fullmatch(plain)
            and _numbers(word) <= _numbers(plain)  # "10²" is not 102.
            and not (plain in source and re.search(_as_word(plain), source))
        )
        return plain if usable else ""


def restore(text: str, originals: Mapping[str, str]) -> str:
    """Puts the originals back in a model's output. A surname is found within a word too."""
    return _replace(text, originals, lambda new: new if _NAME.fullmatch(new) else _as_word(new))


def hide_alike(text: str, originals: Mapping[str, str]) -> str:
    """Gives a reference the stand-ins of its input."""
    stand_ins = {old: new for new, old in originals.items()}
    return _replace(text, stand_ins, lambda old: _as_word(old, bounds=r"[^\W0-9]"))


def _replace(text: str, swaps: Mapping[str, str], pattern: Callable[[str], str]) -> str:
    if not swaps:
        return text
    longest_first = sorted(swaps, key=len, reverse=True)
    return re.sub("|".join(map(pattern, longest_first)), lambda match: swaps[match[0]], text)


def _as_word(text: str, bounds: str = r"\w") -> str:
    return f"(?<!{bounds}){re.escape(text)}(?!{bounds})"


def _numbers(text: str) -> set[str]:
    return set(re.findall("[0-9]+", text))


def _fold(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).translate(_PLAIN)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _unused_names(text: str) -> Iterator[str]:
    text = text.lower()
    for parts in itertools.count(1):
        for name in map("".join, itertools.product(_NAMES, repeat=parts)):
            if name.lower() not in text:
                yield name
