"""Finds the lines that were true of their examples, but may be false of another row.

A slot is true of every row, so the risk lies in a line's own words. A word is safe if it is mere
grammar, if it names a column of its line, or if several examples have it that are otherwise unlike.
A word that goes with some values of a column, as "she" does, confines its line to those values.
"""

import collections
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from d2t_jax.checking import quantities
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.readers.columns import as_predicate
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language.negation import NEGATIONS
from d2t_jax.language.senses import LINKING, sense, senses
from d2t_jax.language.words import FOREIGN_GRAMMAR, GRAMMAR, word_set
from d2t_jax.matching.tokens import STOP, keys, tokenize
from d2t_jax.systems.patterns.drafting.examples import SLOT, DraftLine, MinedLines
from d2t_jax.systems.patterns.filling import Filler
from d2t_jax.systems.patterns.lines import Condition, Patterns, column_key, typed
from d2t_jax.systems.patterns.rows import RowValues

if TYPE_CHECKING:
    from d2t_jax.guard.checks import Check

_LOADED = NEGATIONS | word_set(
    """only just more most much many over under about around still now well same other own all both
    one too up until since before after could should would may will can currently available"""
)
"""Small words that can make a sentence false."""
_GENDERS = [
    word_set(listed)
    for listed in ("he his him himself", "she her hers herself", "er", "sie", "es", "il", "elle")
]
_ARTICLE = re.compile(
    rf"(?:^|(\w+) )(?i:(de[mnr]|die|das|ein\w{{0,2}}|diese\w?|une?|l[ae]|el|una))"
    rf" (?:[^\W\dA-Z]+ |{SLOT}\w+ )?({SLOT})(?!\w)"
)
_SEX = re.compile(r"sex[eo]?|gender|geschlecht|anrede|g[ée]nero")
_MOST_VALUES = 25
_CHANCE = {2: 0.34, 3: 0.12}
"""For a word of so few examples, the likelihood below which their likeness is no accident."""
_USUAL_CHANCE = 0.03
_STRICT_CHANCE = 0.001
_NEARLY_ALL = 0.8
_TRIALS = 3


class _Tie(NamedTuple):
    """A word's examples all have one of these values in this column."""

    chance: float
    key: str
    values: tuple[str, ...]


class WordEvidence:
    """Which examples have each word, outside the mentions of their values."""

    def __init__(self, mined: MinedLines) -> None:
        self._mined, self._table, self._rows = mined, mined.table, mined.rows
        self._having: dict[str, set[int]] = collections.defaultdict(set)
        self._columns: dict[str, frozenset[str]] = {}
        self._articles: dict[tuple[str, str], dict[str, set[int]]] = collections.defaultdict(dict)
        for sentence in mined.sentences.values():
            for word in self._words(sentence):
                self._having[word].update(sentence.examples)
                stated = sentence.line.stated
                self._columns[word] = self._columns.get(word, stated) & stated
            for place, article in self._gendered(sentence):
                self._articles[place].setdefault(article, set()).update(sentence.examples)
        self._of_answers = {
            word: condition.column
            for condition, words in mined.own_words.items()
            for word in words
            if self._table.answers(column_key(condition.column)) and not self._is_grammar(word)
        } | {
            word: self._table.names[key]
            for key in self._table.names
            if self._table.values[key] and self._table.answers(key)
            for word in keys(spell_predicate(self._table.names[key]))
            if not self._is_grammar(word)
        }
        self._categories = [
            key
            for key, own in list(self._table.values.items())
            if key != self._table.subject and 0 < len(own) <= _MOST_VALUES
        ]
        self._ties: dict[tuple[str, bool], _Tie | None] = {}

    def is_everywhere(self, words: Iterable[str]) -> bool:
        """Whether nearly all the examples that could have these words do."""
        return all(
            len(self._having[word]) >= max(3, _NEARLY_ALL * len(self._peers(word)))
            for word in words
            if not self._is_grammar(word)
        )

    def judge(self, sentences: Sequence[DraftLine], has_check: bool) -> None:
        """Refuses sentences, or adds conditions to their lines."""
        for sentence in sentences:
            words = self._words(sentence)
            unknown = {x: shown for x, shown in words.items() if not self._is_known(x, sentence)}
            guards = list(self._genders(sentence))
            agreeing = {form for slot in sentence.line.template.slots for form in slot.forms}
            if lone := [shown for x, shown in unknown.items() if self._count(x) < 2]:
                sentence.refuse(f"only one example has {_quoted(lone)}")
            for word, shown in words.items():
                if word in unknown and word in self._of_answers:
                    sentence.refuse(f"{_quoted([shown])} belongs to {self._of_answers[word]}")
                if word in unknown and (end := self._extreme(word)):
                    sentence.refuse(f"{_quoted([shown])} goes with {end}")
                if not self._is_grammar(word) and shown not in agreeing:
                    guards += self._guards(sentence, word, shown, word in unknown)
            if sentence.line.stated <= {self._table.subject} and (unknown or sentence.position):
                sentence.refuse("it states no column, so the table cannot show that it is true")
            # Outside English, too few words are known for this to mean anything.
            if self._mined.is_english and not self.is_everywhere(unknown):
                doubt = f"no column accounts for {_quoted(unknown.values())}"
                sentence.doubt = sentence.doubt or doubt
                sentence.is_off |= not has_check
            few = max(3, len(self._rows) / 10)
            sentence.is_rare = any(self._count(word) < few for word in unknown)
            sentence.line = sentence.line.with_conditions(_merged(guards))
        self._refuse_additions(sentences)

    def _words(self, sentence: DraftLine) -> dict[str, str]:
        """Each word's key and spelling. The words that state a condition's value are left out."""
        text = re.sub(rf"{SLOT}[a-z]{{0,2}}\b|{SLOT}", " , ", sentence.text)
        own = [self._mined.own_words.get(each, ()) for each in sentence.line.conditions]
        found = {x.key: text[x.start : x.end] for x in tokenize(text) if x.key != STOP}
        return {key: shown for key, shown in found.items() if not any(key in x for x in own)}

    def _count(self, word: str) -> int:
        """Two texts of one row are one witness."""
        return len({tuple(self._rows[number].items()) for number in self._having[word]})

    def _is_grammar(self, word: str) -> bool:
        small = GRAMMAR if self._mined.is_english else FOREIGN_GRAMMAR
        return (word in small and word not in _LOADED) or any(word in own for own in _GENDERS)

    def _is_known(self, word: str, sentence: DraftLine) -> bool:
        if self._is_grammar(word) or (self._mined.is_english and word in LINKING - _LOADED):
            return True
        for name in (self._table.names[key] for key in sentence.line.stated):
            unit = quantities.own_units(Fact("", as_predicate(name), "1"))
            if sense(word) in senses(spell_predicate(name)) or word in keys(name):
                return True
            if unit & quantities.written_unit(f"1 {word}", (0, 1))[0]:
                return True
        return False

    def _peers(self, word: str) -> list[RowValues]:
        """The examples that could have had the word, since they have the columns it stands by."""
        return [row for row in self._rows if self._columns.get(word, frozenset()) <= row.keys()]

    def _guards(self, sentence: DraftLine, word: str, shown: str, is_new: bool) -> list[Condition]:
        if (word, is_new) not in self._ties:
            self._ties[word, is_new] = self._tie(word, is_new)
        tie = self._ties[word, is_new]
        if not tie:
            return []
        name = self._table.names[tie.key]
        if any(
            x.states and x.column == name and x.values[0] in tie.values
            for x in sentence.line.conditions
        ):
            return []
        if self._count(word) < 3 or tie.key not in self._table.columns:
            sentence.refuse(
                f"{_quoted([shown])} may hold only where {name} is {_either(tie.values)}"
            )
        return [Condition(name, tie.values, states=False)]

    def _tie(self, word: str, is_new: bool) -> _Tie | None:
        own = [self._rows[number] for number in sorted(self._having[word])]
        limit = _CHANCE.get(len(own), _USUAL_CHANCE) if is_new else _STRICT_CHANCE
        ties = [self._shared(own, key, self._peers(word)) for key in self._categories]
        if is_new and self._mined.is_english:
            # The examples may all be of one kind, as the first rows of a sorted table are.
            rows = self._table.rows[:: len(self._table.rows) // 1000 + 1]
            alike = (x for x in self._categories if len({row.get(x) for row in self._rows}) == 1)
            stated = [key for key in alike if key in self._table.columns and key in self._rows[0]]
            ties += [self._shared(own, key, rows) for key in stated]
        best = min(ties, default=None)
        return best if best and best.chance <= limit else None

    def _shared(self, own: Sequence[RowValues], key: str, peers: Sequence[RowValues]) -> _Tie:
        """The first example with each value proves nothing, and each later one is a coincidence."""
        values = dict.fromkeys(self._value(row, key) for row in own)
        share = sum(self._value(row, key) in values for row in peers) / max(1, len(peers))
        return _Tie(share ** (len(own) - len(values)), key, tuple(sorted(values)))

    def _value(self, row: RowValues, key: str) -> str:
        return self._table.answer(key, row[key]) or row[key] if key in row else ""

    def _extreme(self, word: str) -> str | None:
        """Finds a word such as "light", whose examples have the lowest values of a column."""
        own = [self._rows[number] for number in self._having[word]]
        for key in sorted(self._table.numeric) if len(own) > 1 else ():
            amounts = [x for row in self._peers(word) if (x := _amount(row.get(key))) is not None]
            found = [x for row in own if (x := _amount(row.get(key))) is not None]
            if len(found) < len(own) or len(amounts) <= len(own):
                continue
            low, high = sum(x <= max(found) for x in amounts), sum(x >= min(found) for x in amounts)
            chance = math.comb(min(low, high), len(own)) / math.comb(len(amounts), len(own))
            if chance <= _CHANCE.get(len(own), _USUAL_CHANCE) / 6:
                return f"a {'low' if low < high else 'high'} {self._table.names[key]}"
        return None

    def _gendered(self, sentence: DraftLine) -> Iterator[tuple[tuple[str, str], str]]:
        """Each word that may depend on a gender, with the place where its rivals would stand."""
        words = set(self._words(sentence))
        if not self._mined.is_english:  # Further on, "Sie" may be the reader, and "es" a verb.
            words = set(keys(re.split("[ {]", sentence.text)[0])) | (words & {"er", "elle"})
            words |= set(re.findall(r"(?<=\w[tn] )(?:sie|es)\b", sentence.text))
            for before, article, slot in _ARTICLE.findall(sentence.text):
                yield (before, slot), article.lower()
        genders = _GENDERS[:2] if self._mined.is_english else _GENDERS[2:]
        yield from ((("", ""), min(own)) for own in genders if own & words)

    def _genders(self, sentence: DraftLine) -> Iterator[Condition]:
        sexes = [key for key in self._categories if _SEX.fullmatch(key)]
        for place, word in self._gendered(sentence):
            rivals = self._articles.get(place, {})
            own = [self._rows[number] for number in sorted(rivals.get(word, sentence.examples))]
            others = [self._rows[x] for each, some in rivals.items() if each != word for x in some]
            is_pronoun = place == ("", "")
            if not others and not (is_pronoun and (sexes or len(own) < 5)):
                continue
            slot = next((x for x in sentence.template.slots if typed(x) == place[1]), None)
            candidates = (sexes if is_pronoun else []) + (self._categories if others else [])
            if slot and slot != self._mined.subject:
                candidates = [column_key(slot.name)]
            ties = [self._shared(own, key, own + others) for key in candidates]
            parting = [
                tie._replace(chance=0.0 if tie.key in sexes else tie.chance)
                for tie in ties
                if not any(self._value(row, tie.key) in tie.values for row in others)
            ]
            best = min(parting, default=None)
            if best and (len(candidates) == 1 or best.chance <= _CHANCE[2]):
                yield Condition(self._table.names[best.key], best.values, states=False)
            elif is_pronoun and not others and not self._mined.is_english:
                continue
            else:
                sentence.refuse("no column says for which rows its pronoun or article is right")

    def _refuse_additions(self, sentences: Sequence[DraftLine]) -> None:
        """A line that is another line with rare words added says more than the same values."""
        alike = collections.defaultdict(list)
        for sentence in sentences:
            if not sentence.is_off:
                stated = {x for x in sentence.line.conditions if x.states}
                alike[sentence.line.stated, frozenset(stated)].append(sentence)
        for group in alike.values():
            words = [self._words(sentence) for sentence in group]
            for sentence, own in zip(group, words, strict=True):
                rare = {
                    word
                    for word in own
                    if not self._is_known(word, sentence)
                    and 2 * len(self._having[word]) < len(self._peers(word))
                }
                for other, fewer in zip(group, words, strict=True) if rare else ():
                    added = [own[word] for word in own if word in rare and word not in fewer]
                    if added and _is_within(other.text, sentence.text):
                        sentence.refuse(f"no column accounts for {_quoted(added)}")


def check_lines(
    sentences: Sequence[DraftLine], mined: MinedLines, evidence: WordEvidence, check: "Check"
) -> None:
    """Fills each line for a few rows, and doubts it if `check` fails most of those texts."""
    table = mined.table
    patterns = Patterns(tuple(sentence.line for sentence in sentences), tuple(mined.words))
    filler = Filler(patterns, table.subject, mined.language, table.header)
    rows = [*table.rows[:: -(len(table.rows) // 500 + 1)], *mined.rows]
    usable = [filler.usable(row) for row in rows]
    trials = []
    for place, sentence in enumerate(sentences):
        fitting = [row for row, lines in zip(rows, usable, strict=True) if lines >> place & 1]
        stated = [key for key in table.columns if key in sentence.line.stated]
        # Equal values would leave the check unsure which mention is whose.
        fitting.sort(key=lambda row: -len({row[key] for key in stated}))
        for row in fitting[:_TRIALS] if stated else ():
            cells = ((key, table.answer(key, row[key]) or row[key]) for key in stated)
            facts = tuple(
                Fact(row[table.subject], as_predicate(table.names[k]), x) for k, x in cells
            )
            trials.append((place, Record(facts), filler.sentence(place, row)))
    verdicts = check([record for _, record, _ in trials], [text for _, _, text in trials])
    found = collections.defaultdict(list)
    for (place, _, _), verdict in zip(trials, verdicts, strict=True):
        found[place].append([x for x in verdict.faults if x.fact or x.kind != "missing"])
    for place, results in found.items():
        failed = [faults for faults in results if faults]
        if 2 * len(failed) > len(results):
            sentence, faults = sentences[place], failed[0]
            doubt = "check finds " + "; ".join(f'{x.kind}: "{x.words}"' for x in faults)
            if all(_is_vouched_for(x, sentence, mined, evidence) for x in faults):
                sentence.doubt = sentence.doubt or doubt
            else:
                sentence.refuse(doubt)


def _is_vouched_for(
    fault: Fault, sentence: DraftLine, mined: MinedLines, known: WordEvidence
) -> bool:
    """The check errs too. Where the examples outvote it, the line stays on and is only marked."""
    if fault.kind in ("claim", "number"):
        words = set(keys(fault.words))
        own = (mined.own_words.get(condition, ()) for condition in sentence.line.conditions)
        spelled = (keys(each.words) for each in mined.words)
        return known.is_everywhere(words.difference(*own, *spelled))
    return len(set(sentence.examples)) >= 3


def _merged(guards: Iterable[Condition]) -> list[Condition]:
    allowed: dict[str, tuple[str, ...]] = {}
    for guard in guards:
        earlier = allowed.get(guard.column, guard.values)
        allowed[guard.column] = tuple(x for x in earlier if x in guard.values) or earlier
    return [Condition(column, values, states=False) for column, values in allowed.items()]


def _is_within(shorter: str, longer: str) -> bool:
    def words(text: str) -> Iterator[str]:
        return iter(re.findall(rf"{SLOT}|\w+", re.sub(r"\ban\b", "a", text.lower())))

    rest = words(longer)
    return all(word in rest for word in words(shorter))


def _amount(cell: str | None) -> float | None:
    found = re.fullmatch(r"\D?(-?\d+(?:\.\d+)?)(?:\D*|-\d\d-\d\d)", cell or "")
    return float(found[1]) if found else None


def _quoted(words: Iterable[str]) -> str:
    return ", ".join(f'"{word}"' for word in words)


def _either(values: Iterable[str]) -> str:
    return " or ".join(value or "empty" for value in values)
