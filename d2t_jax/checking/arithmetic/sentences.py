"""A sentence as arithmetic reads it: its figures, times and owners, and which belong together."""

import bisect
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from d2t_jax.checking.arithmetic.amounts import Amount, Name, stems_of
from d2t_jax.checking.arithmetic.data import Data
from d2t_jax.checking.arithmetic.figures import Figure, in_units, read_figures
from d2t_jax.checking.arithmetic.times import Moment, Time, only, read_moments
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.records import Fact, Span
from d2t_jax.language.negation import DENIALS
from d2t_jax.language.stems import stem
from d2t_jax.matching.alignment import Alignment, Word
from d2t_jax.matching.tokens import keys

_REACH = 60
_ORDINAL = ("st", "nd", "rd", "th")
_SIDES = {"hosts": "home", "visitors": "away", "guests": "away"}
_ATTACHED = re.compile(
    r"(?: (?!(?:and|than|but|to) )[\w-]+){0,2}? "
    r"(?:\(|\(?(?:in|on|for|during|by|at) (?:the |period )?)"
)
_LISTED = re.compile(r",? (?:and |or |to )?(?:the |in )?|[-–]")
_SET_APART = (
    r"\b(?:than|as|unlike|against|over|versus|vs\.?|compared (?:to|with)"
    r"|from|since|after|before|until|between|to) (?:(?:in|on|the|that of|it was) )*"
)
_TURNS_AWAY = re.compile(r"\b(?:while|whereas|but|other|than|from|compared|later|earlier|then)\b|;")


class Proof(NamedTuple):
    """Words that are true by arithmetic, and the facts that they follow from."""

    span: Span
    facts: tuple[Fact, ...]


def proof(span: Span, amounts: Iterable[Amount]) -> Proof:
    return Proof(span, tuple(dict.fromkeys(x.fact for x in amounts if x.fact.object)))


class Statement(NamedTuple):
    """Words that state a fact's whole value, though not as the data spells it."""

    span: Span
    fact: Fact


Finding = Proof | Statement | Fault


class Named(NamedTuple):
    """Words that name an owner."""

    span: Span
    owner: str


Key = TypeVar("Key", bound=Named | Moment)
Spanned = TypeVar("Spanned", bound=Named | Moment | Figure)


def within(things: Iterable[Spanned], start: int, end: int) -> list[Spanned]:
    return [each for each in things if start <= each.span[0] < end]


class Sentence:
    def __init__(
        self,
        alignment: Alignment,
        data: Data,
        words: list[Word],
        figures: list[Figure],
        moments: list[Moment],
    ) -> None:
        self.alignment, self.text, self.data, self.words = alignment, alignment.text, data, words
        self.start, self.end = words[0].start, words[-1].end
        turns = list(self._turns())
        self.moments = sorted([*moments, *turns], key=lambda moment: moment.span)
        self.figures = _outside(figures, turns)
        years = {moment.span for moment in moments if moment.is_year}
        self.amounts = [x for x in self.figures if x.digits not in years or x.units]
        """The figures that are no years."""
        self.sources: dict[Figure, list[Amount]] = {}
        """The amounts of the data that each figure is true of."""
        self.margins: dict[Span, Name] = {}
        """The column that a clause is about, if a difference such as "65 fewer" has shown it."""

    def follows(self, at: int, pattern: str) -> bool:
        """Whether the words just before a place fit the pattern."""
        before = self.text[max(self.start, at - _REACH) : at]
        return bool(re.search(f"(?:{pattern})$", before, re.IGNORECASE))

    def precedes(self, at: int, pattern: str) -> bool:
        return bool(re.match(pattern, self.text[at : min(self.end, at + _REACH)], re.IGNORECASE))

    def clause_at(self, at: int) -> list[Word]:
        place = max(0, bisect.bisect(self.words, at, key=lambda word: word.start) - 1)
        return self.alignment.clauses[self.words[place].clause]

    def clause_span(self, at: int) -> Span:
        clause = self.clause_at(at)
        return clause[0].start, clause[-1].end

    def cues_at(self, at: int) -> set[str]:
        """The stems of a clause, which tell what columns it is about."""
        return self.stems(*self.clause_span(at))

    def stems(self, start: int, end: int) -> set[str]:
        words = (x.key for x in self.words if start <= x.start < end and not x.key.isdecimal())
        return set(stems_of(words)) - {"a"}

    def is_denied(self, at: int) -> bool:
        return any(word.key in DENIALS and word.start < at for word in self.clause_at(at))

    def asserts(self, word: Word) -> bool:
        """Under `largest city` or `growth`, such a word only names its column."""
        return stem(word.key) not in self.data.stems and not self.is_denied(word.start)

    def fault(self, at: int, amount: Amount | None) -> Fault:
        """That of a clause whose numbers are the data's, but do not stand as it says."""
        words = self.alignment.quote(self.clause_at(at))
        return Fault("relation", words, amount.fact if amount else None)

    def periods(
        self, series: Sequence[Amount], dates: Iterable[Moment]
    ) -> dict[Moment, list[Amount]]:
        """The points of a series at each date that has any."""
        covered = {date: self.data.amounts_within(date) for date in dates}
        found = {date: [x for x in series if x in amounts] for date, amounts in covered.items()}
        return {date: points for date, points in found.items() if points}

    @property
    def stated(self) -> list[Amount]:
        """The whole cell that each figure is likeliest to state."""
        return [x for sources in self.sources.values() for x in sources[:1] if x.name]

    @functools.cached_property
    def cues(self) -> set[str]:
        return self.stems(self.start, self.end)

    @functools.cached_property
    def dated(self) -> set[Amount]:
        """The amounts of the times that it names."""
        return set().union(*map(self.data.amounts_within, self.moments))

    @functools.cached_property
    def contests(self) -> list[list[Amount]]:
        """Those that have no time, or one that it names."""
        return [x for x in self.data.contests if not x[0].time or x[0] in self.dated]

    @functools.cached_property
    def free_words(self) -> list[Word]:
        """Those outside values and figures. The "more" of "more than 5" compares nothing."""
        spans = [figure.span for figure in self.figures]
        outside = (x for x in self.words if not any(a <= x.start < b for a, b in spans))
        return [word for word in outside if not word.value]

    @functools.cached_property
    def owners(self) -> list[Named]:
        """A part of a name is enough, if no other owner has it."""
        stated = self.alignment.stated
        whole = {span: name for name in self.data.rivals for span in stated.get(name, ())}

        def owner(word: Word) -> str | None:
            if word.value in whole:  # "Kite" has no word of its own beside "Kite Pro".
                return whole[word.value]
            if word.key in self.data.names and self.precedes(word.end, r" (?:team|side)\b"):
                return word.key  # "the home team"
            if _SIDES.get(word.key) in self.data.names:
                return _SIDES[word.key]
            is_name = word.value or self.text[word.start].isupper()
            is_part = not word.key.isdecimal() or self.alignment.names_subject(word.value)
            return self.data.owner_of_word.get(word.key) if is_name and is_part else None

        runs = ((name, list(run)) for name, run in itertools.groupby(self.words, owner) if name)
        return [Named(self.alignment.span(run), name) for name, run in runs]

    def said_of(self, span: Span, named: Sequence[Key]) -> list[Key]:
        """Those of the owners or times that some words are said of. Empty if that is unclear."""
        start, end = span
        lists = list(self._lists(named))
        if any(word.key == "respectively" for word in self.words):
            spans = [figure.span for figure in self.amounts]
            return [x[spans.index(span)] for x in lists if len(x) == len(spans) and span in spans]
        after: list[Key] = next((x for x in lists if self._is_attached(end, x[0].span[0])), [])
        # An owner may have a figure for each time: "one in the first, and two in the second".
        is_timed = any(self._is_attached(end, moment.span[0]) for moment in self.moments)
        taken = 0 if is_timed and not after else self._end_of_previous(span)
        before = [x for x in lists if taken <= x[0].span[0] and x[-1].span[1] <= start]
        before = [x for x in before if not (taken and self._is_attached(taken, x[0].span[0]))]
        near = [x for x in before if x[-1].span[0] >= self.clause_span(start)[0]]
        if not near and (after or taken or not before):
            return after
        is_apart = all(self.follows(x[0].span[0], _SET_APART) for x in near or before)
        if is_apart or _TURNS_AWAY.search(self.text, before[-1][-1].span[1], start):
            return after
        return [*itertools.chain(*(near or before)), *after]

    def _end_of_previous(self, span: Span) -> int:
        """That of the last figure of the same measure, which has taken what stands before it."""
        own = next((x.units for x in self.amounts if x.span == span), frozenset())
        alike = (x for x in self.amounts if in_units(1, x.units, own))
        return max((figure.span[1] for figure in alike if figure.span[1] <= span[0]), default=0)

    def _is_attached(self, end: int, start: int) -> bool:
        """As the year is to the amount in "812 mm of rain in 2023"."""
        is_linked = end < start and _ATTACHED.fullmatch(self.text, end, start)
        return bool(is_linked) and not within(self.amounts, end, start)

    def _lists(self, named: Sequence[Key]) -> Iterator[list[Key]]:
        """Joins "Kite and Sled", and "2020 to 2023"."""
        run: list[Key] = []
        for key in named:
            if run and not self._goes_on(run, key):
                yield run
                run = []
            run.append(key)
        if run:
            yield run

    def _goes_on(self, run: Sequence[Key], key: Key) -> bool:
        gap, end = self.text[run[-1].span[1] : key.span[0]], key.span[1]
        if re.fullmatch(", (?:the )?", gap):  # Not so in "Unlike Kite, Sled is heavy".
            return self.precedes(end, r",| (?:and|or)\b")
        # In "31 for Kite and Sled costs 54", the first has its figure already.
        is_taken = any(self._is_attached(x.span[1], run[0].span[0]) for x in self.amounts)
        return bool(_LISTED.fullmatch(gap)) and (not is_taken or self.precedes(end, "$|[,)]"))

    def _turns(self) -> Iterator[Moment]:
        """Finds "second period", "periods 1 and 2" and "in the third", if the data has periods."""
        numbers = sorted({x.time.turns[0] for x in self.data.turns if x.time})
        if not numbers:
            return
        nouns = rf"(?:{'|'.join(sorted({re.escape(x.name[-1]) for x in self.data.turns}))})\w*"
        named = {str(x): x for x in numbers} | {"opening": numbers[0], "final": numbers[-1]}
        for word in self.words:
            if (number := named.get("".join(keys(word.key)))) is None:
                continue
            noun = re.match(f"[ -]{nouns}", self.text[word.end : self.end])
            if word.key.isdecimal():
                is_turn = self.follows(word.start, rf"\b{nouns} (?:\d,? (?:and )?)*")
            elif word.key.endswith(_ORDINAL):
                is_turn = bool(noun) or self.precedes(word.end, r"$|,| (?:and|to|with)\b")
            else:
                is_turn = bool(noun) and word.key in named
            if is_turn:
                end = word.end + (noun.end() if noun else 0)
                yield Moment((word.start, end), (Time(turns=only(number)),))


def _outside(figures: Iterable[Figure], moments: Iterable[Moment]) -> list[Figure]:
    taken = {place for moment in moments for place in range(*moment.span)}
    return [figure for figure in figures if figure.digits[0] not in taken]


def read_sentences(alignment: Alignment, data: Data) -> Iterator[Sentence]:
    figures, moments = read_figures(alignment.text, alignment.tokens), read_moments(alignment.text)
    figures = _outside(figures, [moment for moment in moments if not moment.is_year])
    starts = [0, *(words[0].start for words in alignment.sentences[1:]), len(alignment.text)]
    for words, (start, end) in zip(alignment.sentences, itertools.pairwise(starts), strict=False):
        own = [figure for figure in figures if start <= figure.digits[0] < end]
        yield Sentence(alignment, data, words, own, within(moments, start, end))
