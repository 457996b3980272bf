"""Shortens a text by the words that state some of its values, and leaves whole sentences.

The text comes as a skeleton, in which each mention of a value is one private character. Whole
sentences, and what follows a last "and", are cut in any language. The finer cuts need English.
"""

import enum
import re
from collections.abc import Iterator, Sequence

from d2t_jax.language.grammar import capitalised
from d2t_jax.language.sentences import split_sentences

MOST_MENTIONS = 0x400


class Kind(enum.IntEnum):
    """The first of the characters that stand for each kind of mention."""

    SUBJECT = 0xE000
    WORD = SUBJECT + MOST_MENTIONS
    FIGURE = WORD + MOST_MENTIONS
    ANSWER = FIGURE + MOST_MENTIONS


def _any(first: Kind, last: Kind | None = None) -> str:
    return f"[{chr(first)}-{chr((last or first) + MOST_MENTIONS - 1)}]"


MENTION = re.compile(_any(Kind.SUBJECT, Kind.ANSWER))
_SUBJECT, _WORD, _VALUE = _any(Kind.SUBJECT), _any(Kind.WORD), _any(Kind.WORD, Kind.ANSWER)
_NAME = rf"(?:[Tt]he )?(?:{_WORD} )*{_SUBJECT}"
_JOINT = re.compile(r"(,? (?:and|but|while) |[,;] )")
_LAST_JOINT = re.compile(r",? (?:und|et|y|e|en|och|og) (?!.*[,;])")
_CLAUSE = re.compile(rf"(?:it|he|she|they|its|his|her|their|the|this)\b|{_NAME}", re.IGNORECASE)
_VERB = re.compile(r"(?:[a-z]+(?:s|ed)|can|had|did|are|were|have)\b(?! of )")
_DOER = re.compile(rf"(?:(?:[Ii]t|[Hh]e|[Ss]he|[Tt]hey)|{_NAME}) ")
_OWNER = re.compile(r".*\b(?:has|have|had|with) ")
_COMPLEMENT = re.compile(
    rf"(?<={_WORD}) (?:from|in|with|that|which|who|made|by|on|at|near|[a-z]+ing|[a-z]+ed) .*"
)
_PRONOUN = re.compile(r"\b(?:(It|He|She|it(?= [a-z]+s\b))|Its|His|Her)\b")


class _Rank(enum.IntEnum):
    """What a part of a sentence begins with. A part leans on a higher one before it."""

    VALUE = 0
    NOUN = 1
    VERB = 2
    CLAUSE = 3


def shortenings(skeleton: str, is_english: bool) -> Iterator[str]:
    """Each text that one cut gives. It still names the subject."""
    sentences = split_sentences(skeleton)
    name = re.search(rf"(?:\b[Tt]he )?{_SUBJECT}", skeleton)
    for place, sentence in enumerate(sentences):
        body = sentence.rstrip(".!")
        cuts = _english_cuts(body) if is_english else _foreign_cuts(body)
        for shorter in ([], *([capitalised(cut) + sentence[len(body) :]] for cut in cuts)):
            text = " ".join([*sentences[:place], *shorter, *sentences[place + 1 :]])
            if name and is_english and not re.search(_SUBJECT, text):
                text = _with_name(text, name[0])
            if re.search(_SUBJECT, text) and re.search(_VALUE, text):
                yield text


def _with_name(text: str, name: str) -> str:
    """Names the subject in place of a pronoun in the first sentence."""
    if not (pronoun := _PRONOUN.search(split_sentences(text)[0])):
        return text
    name = name.replace("The ", "the ") + ("" if pronoun[1] else "'s")
    return capitalised(text[: pronoun.start()] + name + text[pronoun.end() :])


def _foreign_cuts(sentence: str) -> Iterator[str]:
    joint = _LAST_JOINT.search(sentence)
    # After "Er ist aus Stahl und Glas gefertigt", the verb would go with the glass.
    if joint and not re.fullmatch(rf"{_VALUE} \w+", sentence[joint.end() :]):
        yield sentence[: joint.start()]


def _english_cuts(sentence: str) -> Iterator[str]:
    for modifier in re.finditer(rf"{_WORD} (?={_WORD}|{_SUBJECT})", sentence):
        yield sentence[: modifier.start()] + sentence[modifier.end() :]
    pieces = _JOINT.split(sentence)
    parts, joints = pieces[::2], [*pieces[1::2], ""]

    def joined(start: int, end: int) -> str:
        return "".join(x + y for x, y in zip(parts[start:end], joints[start:end], strict=True))

    main = 0
    if joints[0] == ", " and _rank(parts[0]) != _Rank.CLAUSE and not re.search(_SUBJECT, parts[0]):
        main = 1  # "At 300 grams, it is ..."
        if _rank(parts[1]) == _Rank.CLAUSE or re.search(_SUBJECT, parts[1]):
            yield joined(1, len(parts))
    if re.fullmatch(_NAME, parts[main]) and len(parts) > main + 2:
        yield f"{joined(0, main)}{parts[main]} {joined(main + 2, len(parts))}"
        main += 2  # "Ada, a writer, lives in ..."
    for place in range(main, len(parts)):
        before, after = joined(0, place), joined(place + 1, len(parts))
        if place > main:
            yield _ended(parts[:place], joints[:place], main)
        if after and (stub := _stub(parts[place], parts[place + 1], place == main)) is not None:
            if place > main and not stub and joints[place] != ", ":
                before = _ended(parts[:place], joints[:place], main, goes_on=True) + joints[place]
            yield before + stub + after
        copula = re.search(r"\b(?:is|was) an? ", parts[place])
        if copula and (not after or _rank(after) >= _Rank.VERB):
            for start in range(copula.end(), len(parts[place])):
                if _COMPLEMENT.match(parts[place], start):
                    yield joined(0, place) + parts[place][:start] + joints[place] + after


def _rank(part: str) -> _Rank:
    if _CLAUSE.match(part):
        return _Rank.CLAUSE
    if MENTION.match(part):
        return _Rank.VALUE
    return _Rank.VERB if _VERB.match(part) else _Rank.NOUN


def _ended(parts: Sequence[str], joints: Sequence[str], main: int, goes_on: bool = False) -> str:
    """The parts as a sentence. A list that has lost its end gets its "and" back."""
    joints, had_end = [*joints[:-1], ""], not goes_on or joints[-1] != ", "
    is_listed = len(parts) > main + 1 and not re.match(r"wh|an? " + _WORD, parts[-1])
    if is_listed and joints[-2] == ", " and had_end:
        joints[-2] = " and "
    return "".join(x + y for x, y in zip(parts, joints, strict=True))


def _stub(part: str, following: str, is_main: bool) -> str | None:
    """What must stay of a part for the following one to take its place, if it can."""
    rank = _rank(following)
    if rank == _Rank.CLAUSE or (not is_main and _Rank.VALUE < _rank(part) <= rank):
        return ""
    if following.startswith("wh") or re.match(rf"an? {_WORD}", following):
        return None
    if rank == _Rank.VALUE:  # "Its blade is 9 cm long and 2 cm wide"
        mentions = list(re.finditer(_VALUE, part))
        is_alike = len(mentions) == 1 and _kind(mentions[0][0]) == _kind(following[0])
        return part[: mentions[0].start()] if is_alike else None
    shared = (_DOER if rank == _Rank.VERB else _OWNER).match(part)
    return shared[0] if shared else None


def _kind(mention: str) -> int:
    return ord(mention) // MOST_MENTIONS
