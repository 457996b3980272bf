"""Learns what else the training texts call a value: "American" for United States.

An alias turns up where its value is not stated literally, and seldom where it is. Counts alone
would also learn "wine" for French and "beds" for Sri Lanka, so it must have one of three shapes:

- a variant, made of the value's own words: "Austin", "Tomatoes", "Catalonian";
- a name: "American", "USAF";
- a rewording, in which one new word leads to the value's end: "kid friendly", "under £20".
"""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from d2t_jax.language import dates
from d2t_jax.language.negation import is_yes_or_no
from d2t_jax.language.stems import PREFIX, are_akin
from d2t_jax.language.words import FUNCTION_WORDS
from d2t_jax.matching import yes_no
from d2t_jax.matching.mentions import PartialAlignment, Value
from d2t_jax.matching.renderings import Form
from d2t_jax.matching.tokens import STOP, Token, keys, tokenize

_LEAST_TEXTS = 3
_LEAST_SHARE = 0.05
"""Of the texts that miss the value, the share that has the alias."""
_LEAST_LIFT = 4
"""How many times more common the alias is where the value is missing than where it is stated."""
_LEAST_PRECISION = 0.8
"""Of all texts with an alias that is not plain, the share whose input has the value."""
_KINDS = {"music", "language", "people", "cuisine", "industry"}

_Place = tuple[int, int]
"""The first and the last token of a phrase."""


@dataclasses.dataclass
class _Candidate:
    is_plain: bool
    """Whether the alias clearly is the value, even if common elsewhere: "Albany", not "city"."""
    spellings: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)


@dataclasses.dataclass
class _Evidence:
    """The numbers of the texts that state or miss one value, and what the latter have instead."""

    stated: set[int] = dataclasses.field(default_factory=set)
    missing: set[int] = dataclasses.field(default_factory=set)
    candidates: dict[Form, _Candidate] = dataclasses.field(default_factory=dict)


def learn_aliases(
    searched: Iterable[tuple[Sequence[Value], PartialAlignment]],
) -> dict[str, list[str]]:
    evidence: dict[str, _Evidence] = collections.defaultdict(_Evidence)
    leftovers: list[Form] = []
    for number, (values, mentions) in enumerate(searched):
        pairs = zip(mentions.tokens, mentions.claimed, strict=True)
        leftovers.append(tuple([STOP if claimed else token.key for token, claimed in pairs]))
        names = functools.cache(functools.partial(_names, mentions, values))
        for value in values:
            own = evidence[value.alias_key]
            (own.stated if value in mentions.spans else own.missing).add(number)
            if value not in mentions.spans:
                _collect(own.candidates, value, mentions, names)

    for own in evidence.values():
        least = max(_LEAST_TEXTS, _LEAST_SHARE * len(own.missing))
        own.candidates = {f: c for f, c in own.candidates.items() if c.spellings.total() >= least}
    texts = _texts_with({form for own in evidence.values() for form in own.candidates}, leftovers)
    # Where "American" stands for the value Americans, it says nothing against United States.
    explained: dict[Form, set[int]] = collections.defaultdict(set)
    for own in evidence.values():
        for form in (form for form, candidate in own.candidates.items() if candidate.is_plain):
            explained[form] |= texts[form] & own.missing
    learned = {key: _choose(own, texts, explained) for key, own in sorted(evidence.items())}
    return {key: aliases for key, aliases in learned.items() if aliases}


def _collect(
    candidates: dict[Form, _Candidate],
    value: Value,
    mentions: PartialAlignment,
    names: Callable[[], list[_Place]],
) -> None:
    wording = value.spelled if value.answer is None else yes_no.wordings(value.spelled)[0]
    words = _words_of(wording)
    if not any(map(str.isalpha, words)) or dates.readings(wording):
        return  # A number or a date that is written otherwise is another one.
    if is_yes_or_no(wording):
        return  # "Nein" is said in other words in each column.
    tokens = mentions.tokens
    variants = list(_variants(mentions, wording, whole=value.answer is not None))
    is_name = value.answer is None and _is_name(wording)
    others = [] if variants else names() if is_name else _rewordings(mentions, wording)
    for first, last in [*variants, *others]:
        form = tuple([token.key for token in tokens[first : last + 1]])
        agrees = value.answer in (None, yes_no.read(mentions.text, tokens, first, last).answer)
        if agrees and _numbers(form) == _numbers(words):
            written = mentions.text[tokens[first].start : tokens[last].end]
            is_plain = bool(variants) and (written != written.lower() or len(form) >= len(words))
            candidates.setdefault(form, _Candidate(is_plain)).spellings[written] += 1


def _choose(
    evidence: _Evidence, texts: dict[Form, set[int]], explained: dict[Form, set[int]]
) -> list[str]:
    aliases = []
    for form, candidate in sorted(evidence.candidates.items()):
        instead, beside = len(texts[form] & evidence.missing), len(texts[form] & evidence.stated)
        replaces = instead * len(evidence.stated) >= _LEAST_LIFT * beside * len(evidence.missing)
        strays = texts[form] - evidence.missing - evidence.stated - explained[form]
        belongs = instead + beside >= _LEAST_PRECISION * (instead + beside + len(strays))
        if replaces and (candidate.is_plain or belongs):
            aliases.append(candidate.spellings.most_common(1)[0][0])
    return aliases


def _variants(mentions: PartialAlignment, value: str, whole: bool) -> Iterator[_Place]:
    """Finds shortened forms of a value in the text, such as "Austin" for "Austin, Texas".

    A form has the first of the value's words and half of them all. That of a list has every word.
    """
    words = _words_of(value)
    places = "" if _is_list(value) else r"|(?:, [A-Z][^,]*)+$"
    needed = _words_of(re.sub(rf"\([^()]*\){places}", "", value)) or words
    whole = whole or _is_list(value)

    def is_own(token: Token) -> bool:
        return token.key in FUNCTION_WORDS or any(are_akin(token.key, word) for word in words)

    for first, last in _runs(mentions, is_own, keep=lambda t: t.key not in FUNCTION_WORDS):
        run = mentions.tokens[first : last + 1]
        present = [any(are_akin(token.key, word) for token in run) for word in needed]
        # A name may lose a part. "light" is not light blue, though "pop" is pop music.
        is_common = mentions.text[run[0].start].islower()
        left_out = {word for word, found in zip(needed, present, strict=True) if not found}
        if is_common and not left_out <= _KINDS:
            continue
        if all(present) if whole else present[0] and 2 * sum(present) >= len(needed):
            yield first, last


def _names(mentions: PartialAlignment, values: Sequence[Value]) -> list[_Place]:
    """Runs of capitalised words, but for those that are likely to be part of a longer name."""
    tokens = mentions.tokens
    stems = {word[:PREFIX] for value in values for word in _words_of(value.spelled)}

    def is_capitalised(token: Token) -> bool:
        written = mentions.text[token.start : token.end]
        return written[0].isupper() and (not token.is_vague or written[1:].isupper())

    return [
        (first, last)
        for first, last in _runs(mentions, is_capitalised, keep=is_capitalised)
        if first > 0
        and tokens[first - 1].key != STOP
        and stems.isdisjoint(token.key[:PREFIX] for token in tokens[first : last + 1])
    ]


def _rewordings(mentions: PartialAlignment, value: str) -> Iterator[_Place]:
    form = keys(value)
    tokens, ending = mentions.tokens, form[1:]
    while ending and ending[0] in FUNCTION_WORDS:
        ending = ending[1:]
    for first in range(len(tokens) - len(ending) if ending else 0):
        last = first + len(ending)
        if (
            tokens[first + 1].key == ending[0]
            and tuple([token.key for token in tokens[first + 1 : last + 1]]) == ending
            and tokens[first].key.isalpha()
            and tokens[first].key not in FUNCTION_WORDS | yes_no.NEGATIONS
            and not any(mentions.claimed[first : last + 1])
        ):
            yield first, last


def _runs(
    mentions: PartialAlignment, within: Callable[[Token], bool], keep: Callable[[Token], bool]
) -> Iterator[_Place]:
    """Yields each longest run of unclaimed tokens that pass `within`.

    Tokens that fail `keep` are trimmed from both of its ends.
    """
    tokens = mentions.tokens
    for inside, run in itertools.groupby(
        range(len(tokens)), lambda i: not mentions.claimed[i] and within(tokens[i])
    ):
        ends = [i for i in run if keep(tokens[i])] if inside else []
        if ends and tokens[ends[0]].opens and tokens[ends[-1]].closes:
            yield ends[0], ends[-1]


def _texts_with(forms: set[Form], texts: Sequence[Form]) -> dict[Form, set[int]]:
    lengths = collections.defaultdict(set)
    for form in forms:
        lengths[form[0]].add(len(form))
    found: dict[Form, set[int]] = {form: set() for form in forms}
    for number, text in enumerate(texts):
        for first, key in enumerate(text):
            for length in lengths.get(key, ()):
                if (phrase := text[first : first + length]) in found:
                    found[phrase].add(number)
    return found


def _numbers(form: Form) -> list[str]:
    """The numbers in a form, Roman ones too, since "World War" is not World War II."""
    return [key for key in form if re.search(r"\d$|^(?:ii|iii|iv)$", key)]


@functools.lru_cache(maxsize=1 << 14)
def _words_of(value: str) -> Form:
    return tuple([key for key in keys(value) if key not in FUNCTION_WORDS and key != STOP])


def _is_list(value: str) -> bool:
    return value.count(",") > 2 or bool(re.search(r",(?! [A-Z])| (?:and|or|&) ", value))


@functools.lru_cache(maxsize=1 << 14)
def _is_name(value: str) -> bool:
    words = [token for token in tokenize(value) if token.key.isalpha() and not token.is_vague]
    return not _is_list(value) and all(value[word.start].isupper() for word in words)
