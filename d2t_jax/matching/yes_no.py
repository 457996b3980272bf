"""Yes/no attributes, which a text states by their wording or by its negation."""

import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from d2t_jax.data.flags import names_a_code
from d2t_jax.language.negation import ANSWERS, ENGLISH, NEAR_NEGATIONS, OTHER_ANSWERS
from d2t_jax.language.stems import stem
from d2t_jax.language.words import FUNCTION_WORDS, fold, spell_words, word_set
from d2t_jax.matching import renderings
from d2t_jax.matching.negation import BREAK, FILLERS, is_free_of
from d2t_jax.matching.renderings import Form
from d2t_jax.matching.tokens import STOP, Token, keys

VALUE = "_"
"""The key that masks each token of a stated value. Only the value's first token has `opens`."""

NEGATIONS = ENGLISH | word_set("fails failed unable unsuitable")
_DOUBTS = NEGATIONS | NEAR_NEGATIONS | word_set("less least anti")
_CONJUNCTIONS = word_set("and but yet though although however while whereas which because")
_COPULAS = word_set("is are was were isn aren wasn weren")
_LIST_ENDS = _CONJUNCTIONS | _COPULAS | word_set("has have it with") | {STOP}
_ABSENT = word_set("not never unavailable absent missing")
_OFFERED = word_set("available included provided offered allowed permitted welcome")
_LINKS = _COPULAS | word_set(
    "has have had hasn haven hadn been be being can could not never yet fully a an the its their "
    "his her for to in of with by no"
)
"""These may stand between the words of a predicate: "its clutch has not been completed"."""
_INTRODUCING = word_set("not never did does no without contain contains")
_OPPOSITE = re.compile(
    r"(?:un|non|in(?=compl|activ|valid|elig|access))(.{4,})|(.{3,})(?:less|free|frei)"
)
_MODALS = {"permit": "allow", "welcom": "allow", "need": "requir"}
"""The stems of words that say the same as "allowed" or "required" in a column's name."""
_BANS = word_set("forbidden prohibited banned")
_HAVING = word_set("has is contains includes offers supports")
_PRESENT = word_set("available provided offered supported")
_LONGEST_COMPOUND = 12
_CAPITAL = re.compile(r"(?<![\w.'’-])[B-HJ-Z](?![\w-])")
_REACH = 12  # Tokens to either side, which keeps the time linear in a text with no punctuation.


class Polarity(NamedTuple):
    """Whether a text affirms or denies an attribute, and the tokens with which it does."""

    answer: bool | None
    """None where a negation is near, and may or may not be this wording's."""
    first: int
    last: int


def answer(predicate: str, value: str) -> bool | None:
    """None unless the spelled value is a yes or a no. A country's NO is Norway."""
    is_code = value == "NO" and re.search("country|nation|lang|code", predicate, re.IGNORECASE)
    return None if is_code else ANSWERS.get(value.lower())


@functools.lru_cache(maxsize=1 << 14)
def other_answer(predicate: str, value: str) -> bool | None:
    """The yes or no that a value such as Y, N, "ja" or "nein" would mean, if it is an answer."""
    said = OTHER_ANSWERS.get(fold(value)) if len(value) < 5 else None
    return None if said is None or names_a_code(predicate) else said


def is_copied(value: str, text: str) -> bool:
    """Whether the text copies such a value, as in "grade N". Any lone capital may be a copy."""
    if len(value) == 1 and _CAPITAL.search(text):
        return True
    return bool(re.search(rf"(?<![\w'’]){re.escape(value)}(?![\w'’-])", text, re.IGNORECASE))


def wordings(predicate: str) -> list[str]:
    """The ways to write a predicate: "has Wi Fi", "hasWiFi", "Wi Fi" and "WiFi" for hasWiFi."""
    parts = spell_words(predicate).split()
    phrases = [parts]
    if len(parts) > 1 and parts[0].lower() in _HAVING:
        phrases.append(parts[1:])
    elif len(parts) > 1 and parts[-1].lower() in _PRESENT:
        phrases.append(parts[:-1])
    return [space.join(phrase) for phrase in phrases for space in (" ", "")]


@functools.lru_cache(maxsize=1 << 14)
def forms(predicate: str) -> tuple[Form, ...]:
    """The forms of the predicate's wordings, also in the plural, and joined or split: "Wi-Fi"."""
    found = [form for text in wordings(predicate) for form in renderings.forms(text)]
    if (own := keys(wordings(predicate)[-2])) and all(map(str.isalpha, own)):
        whole, last = "".join(own), own[-1]
        plural = f"{last[:-1]}ies" if re.search("[^aeiou]y$", last) else f"{last}s"
        cuts = range(2, len(whole) - 1) if len(whole) <= _LONGEST_COMPOUND else ()
        halves = ((whole[:cut], whole[cut:]) for cut in cuts)
        found += [(whole,), (*own[:-1], plural), *filter(FUNCTION_WORDS.isdisjoint, halves)]
    return tuple(dict.fromkeys(found))


def _stem(key: str) -> str:
    return _MODALS.get(stem(key), stem(key))


@functools.lru_cache(maxsize=1 << 14)
def stems(predicate: str) -> frozenset[str]:
    """What "clutch completion" has in common with "completed its clutch"."""
    own = keys(wordings(predicate)[-2])
    return frozenset(_stem(key) for key in own if key not in FUNCTION_WORDS or key in NEGATIONS)


def stems_of_absent(predicate: str) -> frozenset[str]:
    """The stems of "gluten" for "gluten free", which "contains gluten" answers with no."""
    own = stems(predicate)
    return own - stems("free") if predicate.lower().endswith("free") else frozenset()


@functools.lru_cache(maxsize=1 << 16)
def _opposite(key: str) -> str | None:
    """The stem that "unvaccinated", "cordless" or "forbidden" denies."""
    found = _OPPOSITE.fullmatch(key)
    return _stem(found[1] or found[2]) if found else "allow" if key in _BANS else None


class Paraphrase(NamedTuple):
    first: int
    last: int
    stems: frozenset[str]
    is_negated: bool
    """It has a negation inside it."""


def paraphrases(
    text: str, tokens: Sequence[Token], sought: Collection[frozenset[str]]
) -> Iterator[Paraphrase]:
    """Finds a predicate's words in other forms or another order. Claimed tokens are VALUEs."""
    known = frozenset().union(*sought)
    for first, token in enumerate(tokens):
        if _stem(token.key) not in known and _opposite(token.key) not in known:
            continue
        found, is_negated, start = set(), False, first
        for last in range(first, min(first + _REACH, len(tokens))):
            key = tokens[last].key
            if last > first and BREAK.search(text, tokens[last - 1].end, tokens[last].start):
                break
            if _stem(key) in known:
                found.add(_stem(key))
            elif (denied := _opposite(key)) and denied in known:
                found.add(denied)
                is_negated = not is_negated
            elif key == VALUE and (tokens[last - 1].key == "of" or not tokens[last].opens):
                start = last + 1  # In "the clutch of X was completed", X has its own span.
                continue
            elif key in _LINKS:
                is_negated ^= key in NEGATIONS
                continue
            else:
                break
            # One word needs a sign that it is meant, or "near the park" would state parking.
            is_marked = is_negated or key.endswith("ed") or is_free_of(text, tokens, last)
            is_marked |= first > 0 and tokens[first - 1].key in _INTRODUCING
            is_marked |= _is_out_of(tokens, first)
            is_clear = len(found) > 1 or (last == first and is_marked)
            if is_clear and frozenset(found) in sought:
                yield Paraphrase(start, last, frozenset(found), is_negated)


def read(text: str, tokens: Sequence[Token], first: int, last: int) -> Polarity:
    """What the text says of the wording in tokens[first : last + 1], and in which tokens."""
    before = _clause(text, tokens, first, -1)
    after = _clause(text, tokens, last, +1)
    if after and after[0] in ANSWERS:
        # "wifi: no", but in "wifi no smoking" it is anyone's guess.
        labelled = len(after) == 1 or text[tokens[last].end : tokens[last + 1].start].strip()
        return Polarity(ANSWERS[after[0]] if labelled else None, first, last + 1)
    if after and after[-1] in ANSWERS and after[-2] in _COPULAS:
        # In "The wifi of X is no", the span stops short of X, which has its own.
        return Polarity(ANSWERS[after[-1]], first, last + 2 if len(after) == 2 else last)
    if after and after[0] in _COPULAS and not _ABSENT.isdisjoint(after[1:2]):
        return Polarity(False, first, last + 2)
    if after and after[0] in _ABSENT and not _is_idiom(tokens, last + 1):
        # "wifi not included", but "wifi not far away".
        plain = after[0] != "not" or _OFFERED.issuperset(after[1:2])
        return Polarity(False if plain else None, first, last + 1)
    if after[-1:] == ["not"] and len(after) < _REACH:  # As German has it.
        return Polarity(None, first, last)
    if is_free_of(text, tokens, last):
        if after[1:2] in (["for"], ["to"]) and text[tokens[last].end] != "-":
            return Polarity(None, first, last)  # "parking free for guests"
        return opposite(_read_before(tokens, first, last + 1, before))
    if before[:2] in (["of", "free"], ["from", "free"]) or _is_out_of(tokens, first):
        return opposite(_read_before(tokens, first - 2, last, before[2:]))
    return _read_before(tokens, first, last, before)


def opposite(polarity: Polarity) -> Polarity:
    return polarity._replace(answer=None if polarity.answer is None else not polarity.answer)


def _read_before(tokens: Sequence[Token], first: int, last: int, before: list[str]) -> Polarity:
    """Looks for a negation among the keys `before` the wording."""
    for distance, key in enumerate(before):
        if key in _DOUBTS and not _is_idiom(tokens, first - distance - 1):
            between = set(before[:distance])
            if before[0] == "or":  # "no wifi or parking"
                between -= {"or", VALUE}
            doubled = not NEGATIONS.isdisjoint(before[distance + 1 : distance + 3])
            if key in NEGATIONS and between <= FILLERS and (key == "nor" or not doubled):
                return Polarity(
                    False, first if VALUE in before[:distance] else first - distance - 1, last
                )
            return Polarity(None, first, last)
    return Polarity(
        None if before[:2] == ["from", "far"] else _in_list(tokens, first, last), first, last
    )


def _in_list(tokens: Sequence[Token], first: int, last: int) -> bool | None:
    """Reads a wording in a list, where the "no" of "no pool, wifi or gym" denies each item."""

    def items(some: Iterable[Token]) -> list[str]:
        return list(itertools.takewhile(lambda key: key not in _LIST_ENDS, (t.key for t in some)))

    before = items(reversed(tokens[max(0, first - _REACH) : first]))
    between = list(itertools.takewhile(lambda key: key not in NEGATIONS, before))
    joined = not {"or", "nor"}.isdisjoint([*between, *items(tokens[last + 1 : last + _REACH])])
    if len(between) == len(before) or not joined:
        return True
    return False if {VALUE, "or"}.issuperset(between) else None


def _is_out_of(tokens: Sequence[Token], first: int) -> bool:
    """As in "is out of stock", and not as in "is made out of wood"."""
    verb, *rest = [token.key for token in tokens[max(0, first - 3) : first]] or [""]
    return rest == ["out", "of"] and (
        verb in _COPULAS or verb in ("currently", "now", "not", "but")
    )


def _is_idiom(tokens: Sequence[Token], negation: int) -> bool:
    """As in "not only", "not far" and "less than", which deny nothing that follows."""
    return any(
        t.key in ("only", "just", "far", "than") for t in tokens[negation + 1 : negation + 2]
    )


def _clause(text: str, tokens: Sequence[Token], edge: int, step: int) -> list[str]:
    """The keys from beside `edge` to the end of its clause, the nearest first."""
    found: list[str] = []
    while len(found) < _REACH and 0 <= edge + step < len(tokens):
        left, right = tokens[min(edge, edge + step)], tokens[max(edge, edge + step)]
        edge += step
        key = tokens[edge].key
        in_value = bool(found) and right.key == VALUE and not right.opens
        broken = not in_value and BREAK.search(text, left.end, right.start)
        if broken or key == STOP or key in _CONJUNCTIONS:
            break
        found.append(key)
    return found
