"""Shortens a template by the words that state some of its values, and leaves whole sentences.

Sentences, and what follows a last "and", are cut in any language. The finer cuts know English, and
a little German and French. They are regular expressions over the masked template, in which each
slot is one private character that tells its kind and its place.
"""

import enum
import itertools
import re
from collections.abc import Iterator, Sequence

from d2t_jax.language import Language, parts_of_speech
from d2t_jax.language.grammar import capitalised
from d2t_jax.language.negation import is_negation
from d2t_jax.language.sentences import sentence_starts
from d2t_jax.language.words import is_function_word
from d2t_jax.templates.template import Kind, Template

_MOST_SLOTS = 0x400
_FIRST_MASK = {kind: 0xF0000 + place * _MOST_SLOTS for place, kind in enumerate(Kind)}


def _any(*kinds: Kind) -> str:
    firsts = [_FIRST_MASK[kind] for kind in kinds]
    return f"[{''.join(f'{chr(first)}-{chr(first + _MOST_SLOTS - 1)}' for first in firsts)}]"


_SLOT = re.compile(f"({_any(*Kind)})")
_SUBJECT, _WORD = _any(Kind.SUBJECT), _any(Kind.WORD)
_VALUE = _any(Kind.WORD, Kind.FIGURE, Kind.ANSWER)
_NAME = rf"(?:[Tt]he )?(?:{_WORD} )*{_SUBJECT}(?: \({_WORD}\))?"
_JOINT = re.compile(r"(,? (?:and|but|while) |[,;] )")
_CLAUSE = re.compile(rf"(?:it|he|she|they|its|his|her|their|the|this)\b|{_NAME}", re.IGNORECASE)
_VERB = re.compile(r"(?:[a-z]+(?:s|ed)|can|had|did|are|were|have)\b(?! of )")
_VERB_TAGS = ("VB", "VBZ", "VBP", "VBD", "VBN", "MD")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|has|have|had)\b")
_MODIFIER = re.compile(
    rf"{_WORD} (?={_WORD})|(?:\b[Tt]he )?{_WORD} (?={_SUBJECT})"
    rf"|(?:(?<=is a )|(?<=is an )){_any(Kind.ANSWER)} (?={_WORD}|{_any(Kind.FIGURE)}-)"
)
_DOER = re.compile(rf"(?:(?:[Ii]t|[Hh]e|[Ss]he|[Tt]hey)|{_NAME}) ")
_OWNER = re.compile(r".*\b(?:has|have|had|with) ")
_COMPLEMENT = re.compile(
    rf"(?<={_WORD}) (?:from|in|with|that|which|who|made|by|on|at|near|[a-z]+ing|[a-z]+ed) .*"
)
_ASIDE = re.compile(r"(?:Made|Found|Built|Born|At|On|In|With|[A-Z][a-z]+(?:ed|ing)) ")
"""A sentence stays true without such an opening, but not without "When empty," or "Unlike X,"."""
_PRONOUN = re.compile(r"\b(?:(It|He|She|it(?= [a-z]+s\b))|Its|His|Her)\b")

_FOREIGN_JOINT = re.compile(r",? (?:und|et|y|e|en|och|og) |[,;] ")
_LAST_JOINT = re.compile(r",? (?:und|et|y|e|en|och|og) (?!.*[,;])")
_FOREIGN_DOER = re.compile(rf"(?:Er|Sie|Es|Il|Elle|(?:D(?:er|ie|as) |L[ae] )?{_SUBJECT}) ")
_FOREIGN_VERB = re.compile(
    "(?:ist|hat|wird|wurde|wiegt|kostet|misst|besteht|bietet|verfügt|liegt|fasst|besitzt|leistet"
    "|est|pèse|coûte|mesure) "
)
_GERMAN_MODIFIER = re.compile(
    rf"(?<=\w ){_WORD}e[mnrs]? (?={_WORD})|(?<={_WORD}) (?:in|aus|von) {_WORD}(?=$|,? und | aus )"
)
"""As in "ein {Farbe}er {Art} aus {Material}"."""


class _Rank(enum.IntEnum):
    """What a part of a sentence begins with. A part leans on a higher one before it."""

    VALUE = 0
    NOUN = 1
    VERB = 2
    CLAUSE = 3


def shortenings(template: Template, language: Language) -> Iterator[Template]:
    """Each template that one cut gives. It still has a value, and the subject if it had that."""
    whole = _sentences(masked := _masked(template))
    name = re.search(rf"(?:\b[Tt]he )?{_SUBJECT}", masked)
    for place, sentence in enumerate(whole):
        body = sentence.rstrip(".!")
        cuts = _english_cuts(body) if language.is_english else _foreign_cuts(body, language)
        for shorter in ([], *([capitalised(cut) + sentence[len(body) :]] for cut in cuts)):
            text = " ".join([*whole[:place], *shorter, *whole[place + 1 :]])
            if not re.search(_VALUE, text):
                continue
            if name and language.is_english and not re.search(_SUBJECT, text):
                text = _with_name(text, name[0])
            if not name or re.search(_SUBJECT, text):
                yield _unmasked(text, template)


def ends_clause(template: Template, place: int, language: Language) -> bool:
    """Whether the slot is followed by the end of its sentence, or by another verb or subject."""
    rest = _masked(Template(("", *template.texts[place + 1 :]), template.slots[place:]))[1:]
    if joint := (_JOINT if language.is_english else _FOREIGN_JOINT).match(rest):
        rest = rest[joint.end() :]
        return _rank(rest) >= _Rank.VERB if language.is_english else _is_predicate(rest, language)
    return rest[:1] in ("", ".", "!")


def _masked(template: Template) -> str:
    """It is empty if the template has too many slots, or such characters of its own."""
    if len(template.slots) > _MOST_SLOTS or any(map(_SLOT.search, template.texts)):
        return ""
    masks = (chr(_FIRST_MASK[slot.kind] + place) for place, slot in enumerate(template.slots))
    return template.with_slots(masks).texts[0]


def _unmasked(text: str, original: Template) -> Template:
    pieces = _SLOT.split(text)
    slots = (original.slots[ord(mask) % _MOST_SLOTS] for mask in pieces[1::2])
    return Template(tuple(pieces[::2]), tuple(slots))


def _sentences(masked: str) -> list[str]:
    # After a number, "g." is a unit and no initial.
    bounds = [0, *sentence_starts(re.sub(_any(Kind.FIGURE), "0", masked)), len(masked)]
    found = (" ".join(masked[start:end].split()) for start, end in itertools.pairwise(bounds))
    return list(filter(None, found))


def _with_name(text: str, name: str) -> str:
    """Names the subject in place of a pronoun in the first sentence."""
    if not (pronoun := _PRONOUN.search(_sentences(text)[0])):
        return text
    name = name.replace("The ", "the ") + ("" if pronoun[1] else "'s")
    return capitalised(text[: pronoun.start()] + name + text[pronoun.end() :])


def _is_predicate(part: str, language: Language) -> bool:
    """Whether a part outside English begins with a verb, as far as that can be told."""
    word = part.partition(" ")[0]
    is_content = word.isalpha() and word.islower() and not is_function_word(word, language.base)
    return is_content or bool(_FOREIGN_VERB.match(part))


def _foreign_cuts(sentence: str, language: Language) -> Iterator[str]:
    for modifier in _GERMAN_MODIFIER.finditer(sentence):
        yield sentence[: modifier.start()] + sentence[modifier.end() :]
    if not (joint := _LAST_JOINT.search(sentence)):
        return
    last = sentence[joint.end() :]
    # After "Er ist aus Stahl und Glas gefertigt", the verb would go with the glass.
    has_verb = _is_predicate(last, language) or _FOREIGN_VERB.search(sentence, 0, joint.start())
    if has_verb and not re.fullmatch(rf"{_VALUE} \w+", last):
        yield sentence[: joint.start()]
    if (doer := _FOREIGN_DOER.match(sentence)) and _FOREIGN_VERB.match(last):
        yield doer[0] + last


def _english_cuts(sentence: str) -> Iterator[str]:
    for modifier in _MODIFIER.finditer(sentence):
        yield sentence[: modifier.start()] + sentence[modifier.end() :]
    pieces = _JOINT.split(sentence)
    parts, joints = pieces[::2], [*pieces[1::2], ""]

    def joined(start: int, end: int) -> str:
        return "".join(x + y for x, y in zip(parts[start:end], joints[start:end], strict=True))

    main = 0
    if joints[0] == ", " and _rank(parts[0]) != _Rank.CLAUSE and not re.search(_SUBJECT, parts[0]):
        main = 1  # "At 300 grams, it is ..."
        is_whole = _rank(parts[1]) == _Rank.CLAUSE or re.search(_SUBJECT, parts[1])
        if is_whole and _ASIDE.match(parts[0]):
            yield joined(1, len(parts))
    if re.fullmatch(_NAME, parts[main]) and joints[main : main + 2] == [", ", ", "]:
        yield f"{joined(0, main)}{parts[main]} {joined(main + 2, len(parts))}"
        main += 2  # "Ada, a writer, lives in ..."
    if not _has_verb(parts[main]):  # "Ada and Bo drew" has no part that can stand alone.
        return
    for place in range(main, len(parts)):
        before, after = joined(0, place), joined(place + 1, len(parts))
        # An end without a value may restrict what went before: "but only in summer".
        is_free = _SLOT.search(parts[place] + after) or " and " in joints[place - 1]
        if place > main and is_free and not _is_one_phrase(parts[place - 1], parts[place]):
            yield _ended(parts, joints, main, place)
        stub = (
            _stub(parts[place], joints[place], parts[place + 1], place == main) if after else None
        )
        if stub is not None:
            if place > main and not stub and joints[place] != ", ":
                before = _ended(parts, joints, main, place, goes_on=True) + joints[place]
            yield before + stub + after
        copula = re.search(r"\b(?:is|was) an? ", parts[place])
        if copula and (not after or _rank(after) >= _Rank.VERB):
            for start in range(copula.end(), len(parts[place])):
                if _COMPLEMENT.match(parts[place], start):
                    yield joined(0, place) + parts[place][:start] + joints[place] + after


def _rank(part: str) -> _Rank:
    if _CLAUSE.match(part):
        return _Rank.CLAUSE
    if _SLOT.match(part):
        return _Rank.VALUE
    return _Rank.VERB if _VERB.match(part) else _Rank.NOUN


def _has_verb(part: str) -> bool:
    words = re.finditer(r"(?<= )[a-z]+\b", f" {part}")
    return any(
        parts_of_speech.tag(x[0]) in _VERB_TAGS or _VERB.match(x.string, x.start()) for x in words
    )


def _is_one_phrase(part: str, following: str) -> bool:
    """As "is a small" and "red car" are, which a comma or an "and" parts."""
    first = following.partition(" ")[0]
    is_new = _rank(following) >= _Rank.VERB or is_function_word(first, "en")
    return not is_new and " " in following and bool(re.search(r"\ban? \S+$", part))


def _ended(
    parts: Sequence[str], joints: Sequence[str], main: int, end: int, goes_on: bool = False
) -> str:
    """The parts before `end` as a sentence. A list that has lost its "and" gets it back."""
    had_end = any("and" in x for x in joints[end - 1 : end if goes_on else None])
    parts, joints = parts[:end], [*joints[: end - 1], ""]
    if had_end and end > main + 1 and joints[-2] == ", ":
        is_owned = _OWNER.match("".join(parts[:-1])) and not re.match(f"an? {_WORD}", parts[-1])
        # In "Visit Oslo, a port", the last part is no item.
        if not re.match("wh" if is_owned else "wh|an? ", parts[-1]):
            joints[-2] = " and "
    return "".join(x + y for x, y in zip(parts, joints, strict=True))


def _stub(part: str, joint: str, following: str, is_main: bool) -> str | None:
    """What must stay of a part for the following one to take its place, if it can."""
    rank = _rank(following)
    if re.match(r"[a-z]+ed\b", following) and (joint == ", " or _AUXILIARY.search(part)):
        # "Priced at" may be a participle, which needs the verb before it.
        return "" if not is_main and joint == ", " else None
    if rank == _Rank.CLAUSE or (not is_main and _Rank.VALUE < _rank(part) <= rank):
        return ""
    if following.startswith("wh") or re.match(rf"an? {_WORD}", following):
        return None
    if rank == _Rank.VALUE:  # "Its blade is 9 cm long and 2 cm wide"
        mentions = list(re.finditer(_VALUE, part))
        is_alike = len(mentions) == 1 and _kind(mentions[0][0]) == _kind(following[0])
        return part[: mentions[0].start()] if is_alike else None
    if rank == _Rank.NOUN and any(map(is_negation, part.split())):  # "It has no lid and straps"
        return None
    shared = (_DOER if rank == _Rank.VERB else _OWNER).match(part)
    return shared[0] if shared else None


def _kind(mask: str) -> int:
    return ord(mask) // _MOST_SLOTS
