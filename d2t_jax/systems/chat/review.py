"""Judges the sentences that a model's lines give for some rows.

What code proves false is false, and so is what `check` doubts in most of a line's sentences. It may
have failed to follow a comparison or a computation, so such a line stays, and is marked for review.
The chat model reads every sentence beside its row. It can add a fault, and never clears one.
"""

import collections
import dataclasses
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from d2t_jax.checking.arithmetic import reckon
from d2t_jax.checking.registered import Check
from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Record
from d2t_jax.language.column_names import name_words
from d2t_jax.language.parts_of_speech import phrase_types, tag
from d2t_jax.language.words import GRAMMAR, spell_words
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.chat.contradictions import turns_answer
from d2t_jax.systems.chat.judge import Case, Inquiry, Objection, Ruling
from d2t_jax.systems.chat.rows import as_json, words_of
from d2t_jax.systems.chat.sampling import TableTraits, items_of
from d2t_jax.systems.chat.server import ChatServer
from d2t_jax.systems.patterns.lines import Pattern, Patterns, column_key
from d2t_jax.systems.patterns.rows import RowValues
from d2t_jax.systems.patterns.system import profile_of

_ROWS_A_REQUEST = 30
_MOST_CONTEXT = 12
"""The columns that the judges see beside those that the lines read."""
_MOST_ITEMS = 60
_USUAL = 0.8
_BEFORE_NOUN = re.compile(r"\b(an?|the) ([a-z][a-z-]+)(?= ([a-z]+))", re.IGNORECASE)
_COMPARISON = re.compile(r"[<>]|[=!]= *[^\s\"']|\bround\b")


class Sentence(NamedTuple):
    line: Pattern
    source: str
    """The line as it was typed."""
    text: str
    wording: Hashable
    """It is the same for the sentences that take the same branches of a line."""


class FilledRow(NamedTuple):
    record: Record
    row: RowValues
    sentences: list[Sentence]


class Review:
    def __init__(
        self,
        traits: TableTraits,
        server: ChatServer,
        instruction: str,
        make_check: Callable[[DataProfile], Check | None],
    ) -> None:
        self._traits, self._server, self._make_check = traits, server, make_check
        self._table = table = traits.table
        counts = collections.Counter(word for text in table.texts for word in set(words_of(text)))
        usual = {x for x, count in counts.items() if count > max(2, _USUAL * len(table.texts))}
        self._vouched = usual.union(words_of(instruction))
        """The words that the user has asked for, or that nearly all examples have."""
        self._exemplified = self._vouched.union(counts)
        self._named = set(words_of(spell_words(" ".join(table.names.values()))))
        self.doubted: dict[str, str] = {}
        """By its text, why a line that may be true is marked for review."""
        self.is_whole = True
        """False once the model has failed to judge some sentences."""

    def fault_of_words(self, line: Pattern, tested: str) -> str:
        """What is wrong with a line whatever its row. `tested` holds its conditions."""
        words = set(words_of(line.literal))
        if not line.columns and not (words and words <= self._vouched):
            return "it names no column, and nothing shows that it is true of every row"
        numbers = {word for word in words if word.isdigit()}
        if strange := numbers.difference(words_of(tested), self._named, self._vouched):
            return f"it has the number {min(strange)}, which comes from no column"
        return ""

    def faults(self, patterns: Patterns, rows: Sequence[FilledRow]) -> Iterator[tuple[int, str]]:
        """The number of each line that is at fault, with a sentence that shows it."""
        keys = self._keys(patterns.lines)
        others = dict.fromkeys([*self._traits.kinds, *self._table.columns])
        keys += [key for key in others if key not in keys][:_MOST_CONTEXT]
        rows = [each._replace(record=_narrowed(each.record, set(keys))) for each in rows]
        said = [(each, sentence) for each in rows for sentence in each.sentences]
        profile = profile_of(patterns)
        reckoned = [
            reckon(profile.align(x.record, y.text), x.record.series).faults for x, y in said
        ]
        verdicts = [Verdict(faults, unchecked="no entailment model") for faults in reckoned]
        if check := self._make_check(profile):
            verdicts = list(check([x.record for x, _ in said], [x.text for _, x in said]))
        doubts = self._usual_doubts(said, verdicts)
        rulings = list(self._rulings(rows, keys, iter(doubts)))
        self.is_whole &= None not in rulings
        judged = zip(said, reckoned, verdicts, doubts, rulings, strict=True)
        for (filled, sentence), miscalculations, verdict, doubted, ruling in judged:
            line, source = sentence.line, sentence.source
            computes = _computes(filled.row, sentence)
            # A number that the line has computed may equal any cell, and be taken for that one.
            unsure = ("number", "relation") if computes else ("number",)
            found = [Objection(x, "by arithmetic") for x in miscalculations if x.kind not in unsure]
            found += self._turned(filled, sentence)
            found += self._epithets(filled, sentence) if patterns.language.is_english else ()
            found += (x for x in ruling or () if not self._is_known(x.fault, self._vouched))
            if ruling is None:
                found += (Objection(x, "says check") for x in self._new(verdict, self._vouched))
            elif not (computes or _COMPARISON.search(source)):
                found += (Objection(fault, "says check") for fault in doubted)
            if found:
                fault, why = found[0]
                problem = f'"{fault.words}" is a fault of {fault.kind} ({why.rstrip(".")})'
                yield _blamed(patterns, line, fault), self._told(filled, sentence, problem)
            elif ruling is None and verdict.unchecked:
                problem = "that is not fully checked, since the model failed to judge it"
                yield line.number, self._told(filled, sentence, problem)
            elif words := doubted[0].words if doubted else self._miscounted(filled, sentence):
                problem = f'code cannot confirm "{words}"'
                self.doubted.setdefault(source, self._told(filled, sentence, problem))

    def _miscounted(self, each: FilledRow, sentence: Sentence) -> str:
        """As "2 bathrooms" under `bedrooms`: a count of other things than its column names."""
        table = self._table
        for key in sorted(sentence.line.inserted & table.computable & each.row.keys()):
            name = name_words(table.names[key])
            if not (table.language.is_english and "plural" in phrase_types(name)):
                continue
            counted = re.findall(rf"\b{re.escape(each.row[key])} ([a-z]+)", sentence.text)
            if counted and not any(
                tag(x) != "NNS" or x in self._exemplified or table.is_named(key, x) for x in counted
            ):
                return f"{each.row[key]} {counted[0]}"
        return ""

    def _turned(self, each: FilledRow, sentence: Sentence) -> Iterator[Objection]:
        for key in set(self._keys([sentence.line])) - sentence.line.inserted:
            if turns_answer(self._table, key, each.row, sentence.text):
                yield Objection(Fault("relation", self._table.names[key]), "yes and no are swapped")

    def _epithets(self, each: FilledRow, sentence: Sentence) -> Iterator[Objection]:
        """The adjectives that a line gives every row, although nothing in the table has them.

        "A stunning flat" and "the sold-out hall" claim something. "The main hall" only points.
        """
        if sentence.line.conditions or "if" in words_of(sentence.source):
            return
        known = self._exemplified.union(self._named, words_of(" ".join(each.row.values())))
        for article, word, noun in _BEFORE_NOUN.findall(sentence.text):
            is_claim = tag(word.lower()) in ("JJ", "VBG", "VBN") and noun.lower() not in GRAMMAR
            is_new = word in sentence.source and known.isdisjoint(words_of(word))
            if is_claim and is_new and (article.lower() != "the" or "-" in word):
                yield Objection(Fault("claim", word), "no column or example has this word")

    def _usual_doubts(
        self, said: Sequence[tuple[FilledRow, Sentence]], verdicts: Sequence[Verdict]
    ) -> list[list[Fault]]:
        """The faults of each sentence, if most of its wording have some and no example has it."""
        found = []
        for (filled, sentence), verdict in zip(said, verdicts, strict=True):
            # `fault_of_words` has judged the numbers that a line does not compute.
            faults = self._new(verdict, self._exemplified)
            found.append(
                [x for x in faults if x.kind != "number" or _computes(filled.row, sentence)]
            )
        balance, approved = collections.Counter[Hashable](), set()
        for (filled, sentence), faults in zip(said, found, strict=True):
            balance[sentence.wording] += 1 if faults else -1
            if sentence.text in " ".join(filled.record.references):
                approved.add(sentence.wording)
        usual = set(+balance) - approved
        return [
            faults if x.wording in usual else [] for (_, x), faults in zip(said, found, strict=True)
        ]

    def _new(self, verdict: Verdict, known: set[str]) -> list[Fault]:
        """Its faults, but for omissions and for claims in `known` words."""
        return [x for x in verdict.faults if x.kind != "missing" and not self._is_known(x, known)]

    def _is_known(self, fault: Fault, known: set[str]) -> bool:
        words = set(words_of(fault.words)) - GRAMMAR
        return fault.kind == "claim" and bool(words) and words <= known

    def _rulings(
        self, rows: Sequence[FilledRow], keys: Sequence[str], doubts: Iterator[list[Fault]]
    ) -> Iterator[Ruling]:
        cases = []
        for each in rows:
            texts = [self._abridged(each.row, sentence) for sentence in each.sentences]
            doubted = [x.words for text in texts for x in next(doubts) if x.words in text]
            data = self._traits.shown(each.row, keys) | self._lists(each)
            cases.append(Case(data, texts, "".join(each.record.references[:1]), doubted))
        starts = range(0, len(cases), _ROWS_A_REQUEST)
        inquiries = [Inquiry(cases[start : start + _ROWS_A_REQUEST]) for start in starts]
        replies = self._server.ask_all([inquiry.request for inquiry in inquiries])
        for inquiry, reply in zip(inquiries, replies, strict=True):
            yield from inquiry.rulings(reply.text)

    def _lists(self, each: FilledRow) -> dict[str, object]:
        """The lists that the row's lines loop over, with the members that those may name."""
        found = {}
        for path, items in each.record.lists.items():
            lines = [line for line, *_ in each.sentences if column_key(path) in self._keys([line])]
            if named := set(words_of(" ".join(line.jinja.source for line in lines if line.jinja))):
                members = tuple(
                    {name: value for name, value in item.items() if named >= set(words_of(name))}
                    for item in items
                )
                found[path] = self._traits.cut(members, _MOST_ITEMS)
        return found

    def _keys(self, lines: Sequence[Pattern]) -> list[str]:
        read = (column_key(name) for line in lines for name in line.columns)
        return list(dict.fromkeys([self._table.subject, *read]))

    def _told(self, each: FilledRow, sentence: Sentence, problem: str) -> str:
        row = as_json(self._traits.shown(each.row, self._keys([sentence.line])))
        return f'it gives "{self._abridged(each.row, sentence)}" for {row}, where {problem}'

    def _abridged(self, row: RowValues, sentence: Sentence) -> str:
        text = sentence.text
        for key in sentence.line.inserted & row.keys():
            for cell in items_of(row[key]):
                text = text.replace(cell, self._traits.abridged(key, cell))
        return text


def _computes(row: RowValues, sentence: Sentence) -> bool:
    cells = (row.get(column_key(name), "") for name in sentence.line.columns)
    return not _numbers(sentence.text) <= _numbers(" , ".join([*cells, sentence.line.literal]))


def _numbers(text: str) -> set[str]:
    """Its runs of digits, without separators or leading zeros."""
    ungrouped = re.sub(r"(?<=\d)[.,\s](?=\d{3}\b)", "", text)
    return {digits.lstrip("0") for digits in re.findall(r"\d+", ungrouped)}


def _narrowed(record: Record, keys: set[str]) -> Record:
    """The record with these columns alone. A loop over a list may state any of its facts."""
    if not keys.isdisjoint(map(column_key, record.lists)):
        return record
    facts = tuple(fact for fact in record.facts if column_key(fact.predicate) in keys)
    return dataclasses.replace(record, facts=facts or record.facts)


def _blamed(patterns: Patterns, line: Pattern, fault: Fault) -> int:
    """The sentence's line, or else the one that gave a value the words that are at fault."""
    for given in patterns.words:
        if column_key(given.column) in line.inserted and given.words.lower() == fault.words.lower():
            return given.number
    return line.number
