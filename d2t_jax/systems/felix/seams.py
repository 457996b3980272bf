"""Lists the true and grammatical ways in which a new sentence can join a text. FELIX picks one.

After "Ada was born in London.", a sentence about Ada may go on with "and" or "she", and one about
London with "which". With the links swapped, the text would state every value and still be false.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact, Span
from d2t_jax.language.sentences import is_ended
from d2t_jax.language.words import POSSESSIVES, PRONOUNS, RELATIVES
from d2t_jax.matching import object_names
from d2t_jax.systems.felix.token_edits import Pieces

LONGEST_LINK = 3
"""The most tokens in a link, such as ", and the"."""
_PREPOSITION = re.compile(" (?:of|in|for|at)(?: the)? $")
# What a sentence can end in once its last phrase is gone: "is the leader", but not "is part".
_STANDS_ALONE = re.compile(r"\b(?:(?:an?|the)(?: \w+){1,2}|located|spoken|found)$")
_COPULA = re.compile(" (is|are) (?=located |in |part |an? |the )(located )?(in (?:the )?)?")

StatedValues = Sequence[tuple[Span, str]]
"""The span and the name of each value that a text states, from the left."""

_STOP = re.compile(r"""[.!?]["')]? +""")
# These read a sentence whose values are underscores.
_JOINED = re.compile(rf"\b(?:and|{'|'.join(sorted(RELATIVES))})\b")
_SUBJECT = re.compile(rf"(?i:(?:the )?_+|{'|'.join(sorted(PRONOUNS))}) (?=[a-z])")
_PLACE = re.compile(r"\b(?:in|at|from|(?:city|region|state) of) (?:the )?_+\.?$")


class Seam(NamedTuple):
    """Where a text meets its new sentence, and the edits that are allowed there."""

    joint: int
    """The only place where words are inserted."""
    optional: Sequence[Span]
    """Each of these spans is kept or deleted whole. The rest of the text is kept."""
    texts: frozenset[str]
    """The texts that an edit may give."""

    @classmethod
    def of(
        cls, text: str, at: int, facts: Sequence[Fact], mentions: Mapping[str, list[Span]]
    ) -> "Seam":
        """`at` is the new sentence's first character, and `mentions` are those of the facts."""
        values = sorted((x, name) for name, spans in mentions.items() for x in spans)
        old, sentence = text[:at].rstrip(), text[at:]
        earlier = [(span, name) for span, name in values if span[1] <= len(old)]
        later = [((a - at, b - at), name) for (a, b), name in values if a >= at]
        if not is_ended(old):
            return cls(len(old), (), frozenset([text]))
        known = Antecedents.of(old, earlier, facts)
        ways = _without_subject(sentence, later, known) or _with_subject(sentence, later, known)
        joint, texts = len(old), [f"{old} {each}" for each in ways.sentences]
        if ways.clauses and not known.is_full:
            # A value or an initial may end in the full stop of its sentence.
            in_value = earlier and earlier[-1][0][1] == len(old)
            stem = old if in_value or re.search(r"\.[A-Z]\.$", old) else old[:-1]
            joint = len(stem)
            texts += [stem + clause for clause in ways.clauses]
        inner = [(at + a, at + b) for a, b in ways.optional]
        return cls(joint, [(joint, at + ways.opening), *inner], frozenset([text, *texts]))

    def joint_tokens(self, source: Pieces) -> list[int]:
        """The place of the token after which words are inserted. An empty text has none."""
        return source.within((0, self.joint))[-1:]


class Antecedents(NamedTuple):
    """What a new clause can refer to without naming it."""

    topic: str | None
    """The value that the text's last sentence is about."""
    said: str
    """The words after the topic, if that is the subject. Empty for "The capital of Peru is"."""
    last: str | None
    """The value that the sentence ends in."""
    is_place: bool
    """Whether the wording shows that value to be a place."""
    is_full: bool
    """Whether the sentence can take no further clause."""

    @classmethod
    def of(cls, text: str, values: StatedValues, facts: Sequence[Fact]) -> "Antecedents":
        letters = list(text)
        for (start, end), _ in values:
            letters[start:end] = "_" * (end - start)
        wording = "".join(letters)
        # Unlike in `language.sentences`, an initial ends a sentence. That only costs a join.
        stops = (x.end() for x in _STOP.finditer(text) if wording[x.end() - 1] == " ")
        starts = [0, *(x for x in stops if not wording[x : x + 1].islower())]
        sentence = wording[starts[-1] :]
        subject = _SUBJECT.match(sentence)
        return cls(
            _topic(wording, starts, values, facts),
            said=sentence[subject.end() :] if subject else "",
            last=values[-1][1] if values and sentence.endswith(("_", "_.")) else None,
            is_place=bool(_PLACE.search(sentence)),
            is_full=not text.endswith(".") or bool(_JOINED.search(sentence)),
        )


class _Ways(NamedTuple):
    opening: int
    """How much of the sentence's beginning gives way to a link."""
    optional: list[Span]
    clauses: list[str]
    """These continue the last sentence."""
    sentences: list[str]
    """These follow the last sentence."""


def _without_subject(sentence: str, values: StatedValues, known: Antecedents) -> _Ways | None:
    """Lists the joins of a sentence that opens with a name that the reader can supply."""
    (start, end), name = values[0] if values else ((0, 0), "")
    gap = re.match("(['’]s)? (?=[a-z])", sentence[end:])
    if not (gap and values) or sentence[:start] not in ("", "The "):
        return None
    owns, rest = bool(gap[1]), sentence[end + gap.end() :]
    verb, _, complement = rest.partition(" ")
    ways = _Ways(end + gap.end() - 1, [], [], [])
    if name == known.topic and known.said:
        _add_pronouns(ways, POSSESSIVES if owns else _agreeing(verb), rest)
        ways.clauses.extend([] if owns else _linked(["and"], rest))
        if all(re.match("ha(s|ve) an? ", each) for each in (known.said, rest)):
            ways.optional.append((ways.opening, ways.opening + 1 + len(verb)))
            ways.clauses.extend(_linked(["and"], complement))
    if name == known.last and not known.is_full:
        ways.clauses.extend(_linked(["whose"] if owns else ["which", "who"], rest))
        if copula := _COPULA.match(sentence, end):
            is_place = known.is_place and any(at == copula.end() for (at, _), _ in values)
            _add_reduced(ways, copula, is_place)
    return ways if ways.clauses or ways.sentences else None


def _with_subject(sentence: str, values: StatedValues, known: Antecedents) -> _Ways:
    """Lists the joins of a sentence that keeps its subject.

    It may still lose a phrase, as "of Peru" in "The capital of Peru is Lima".
    """
    opens_with_value = bool(values) and values[0][0][0] == 0
    article = None if opens_with_value else re.match("(The|An?) ", sentence)
    opening = article.end() if article else 0

    def clauses(link: str, whole: str) -> list[str]:
        lowered = whole[:opening].lower() + whole[opening:]
        return _linked([link], lowered) if article or opens_with_value else []

    repeats_topic = any(start <= opening and name == known.topic for (start, _), name in values)
    ways = _Ways(opening, [], [] if repeats_topic else clauses("and", sentence), [])
    last = None if known.is_full else known.last
    for (start, end), name in _phrases(sentence, values):
        # Without "where", "Bob is a student of Ada" would come to say less.
        is_topic = name == known.topic and sentence[end:] != "."
        if not (is_topic or name == last):
            continue
        shorter = sentence[:start] + sentence[end:]
        is_owner = article and re.fullmatch("The [a-zA-Z ]+ of ", sentence[: start + 4])
        if is_topic:
            ways.clauses.extend(clauses("and", shorter))
            ways.sentences.append(shorter)
            if is_owner and known.said:
                _add_pronouns(ways, POSSESSIVES, shorter[opening:])
        if name == last:
            ways.clauses.extend(clauses("where", shorter))
            if is_owner:
                ways.clauses.extend(_linked(["whose"], shorter[opening:]))
        ways.optional.append((start, end))
        break
    return ways


def _phrases(sentence: str, values: StatedValues) -> Iterator[tuple[Span, str]]:
    """Yields each name with its preposition, if the sentence is complete without them."""
    for (start, end), name in values:
        if preposition := _PREPOSITION.search(sentence, 0, start):
            before, after = sentence[: preposition.start()], sentence[end:]
            is_last = after == "." and _STANDS_ALONE.search(before)
            if is_last or re.match(" (is|are|was|were) ", after):
                yield (len(before), end), name


def _add_reduced(ways: _Ways, copula: re.Match[str], is_place: bool) -> None:
    """Adds reduced clauses: ", located in Peru", and after a place ", in Peru" and ", Peru"."""
    for group in filter(copula.group, (1, 2, 3)):
        shorter = copula.string[copula.end(group) :].lstrip()
        is_bare = group > 1 or shorter.startswith("in ")
        if is_bare and not (is_place and copula[3]):
            return
        ways.optional.append(copula.span(group))
        ways.clauses.append(f", {shorter}")
        if shorter.startswith("in "):
            ways.clauses.extend([f" {shorter}", *_linked([f"which {copula[1]}"], shorter)])


def _add_pronouns(ways: _Ways, pronouns: Iterable[str], rest: str) -> None:
    for pronoun in pronouns:
        ways.clauses.extend(_linked([f"and {pronoun}"], rest))
        ways.sentences.append(f"{pronoun.capitalize()} {rest}")


def _agreeing(verb: str) -> list[str]:
    singular = verb.endswith(("s", "ed")) or verb in ("can", "will")
    return ["it", "he", "she"] * singular + ["they"] * (not verb.endswith("s"))


def _linked(links: Iterable[str], clause: str) -> list[str]:
    return [f"{comma} {link} {clause}" for link in links for comma in ("", ",")]


def _topic(
    wording: str, starts: Sequence[int], values: StatedValues, facts: Sequence[Fact]
) -> str | None:
    """A sentence's first value, or what its opening pronoun stands for."""
    said_of_it: set[str | None] = set()
    for start in reversed(starts):
        first = next((name for (at, _), name in values if at >= start), None)
        if wording[start:].partition(" ")[0].lower() not in PRONOUNS | POSSESSIVES:
            own = {x for f in facts if f.subject == first for x in object_names(f)}
            return first if said_of_it <= own else None
        said_of_it.add(first)
    return None
