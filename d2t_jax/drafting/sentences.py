"""Turns example texts into lines, by putting a slot in the place of each value that they state.

While it is drafted, a line is a string in which each slot and condition is one character from
Unicode's private planes. Regular expressions can then cut and compare lines.
"""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.data import english
from d2t_jax.data.records import Record
from d2t_jax.drafting.table import Table
from d2t_jax.matching import answer_name
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.matching.mentions import cell_of
from d2t_jax.matching.tokens import keys
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.lines import Condition, Line, Slot, Words, column_key, tidied

SUBJECT = "\U000f0000"
AMOUNT = "[\U000f1000-\U000f7fff]"
NAME = "[\U000f8000-\U000fffff]"
"""A slot for a value that is no amount."""
SLOT = "[\U000f0000-\U000fffff]"
CONDITION = "[\U00100000-\U0010fffd]"
MARK = "[\U000f0000-\U0010fffd]"

_BOUNDARY = re.compile(rf"[.!?][\"”’)]*{CONDITION}*\s+|[。！？]{CONDITION}*|\s*\n\s*")
_MOST_READINGS = 64


class Marks:
    """The characters that stand for slots and conditions."""

    def __init__(self, table: Table) -> None:
        self._numeric = table.numeric
        self._marks: dict[Slot | Condition, str] = {Slot(table.names[table.subject]): SUBJECT}
        self.parts = {SUBJECT: next(iter(self._marks))}

    def of(self, part: Slot | Condition) -> str:
        if part not in self._marks:
            is_amount = column_key(part.column) in self._numeric
            first = 0x100000 if isinstance(part, Condition) else 0xF1000 if is_amount else 0xF8000
            self._marks[part] = chr(first + len(self._marks))
            self.parts[self._marks[part]] = part
        return self._marks[part]

    def line(self, text: str) -> Line:
        return Line(tidied([self.parts.get(x, x) for x in re.split(f"({MARK})", text)]))


@dataclasses.dataclass(eq=False)
class Sentence:
    """A line that may go into the file."""

    text: str
    line: Line
    examples: list[int]
    """The examples that have it, or that have the sentence it was derived from."""
    position: float
    """Where it stands in a text, from 0 for the first sentence to 1."""
    origin: str = "example"
    """example, derived or plain."""
    doubt: str = ""
    is_off: bool = False
    """The file has it as a comment, if at all."""
    is_rare: bool = False
    """Few examples vouch for its words, so it is not added merely for variety."""

    def refuse(self, doubt: str) -> None:
        if not self.is_off:
            self.doubt, self.is_off = doubt, True


class _Mention(NamedTuple):
    start: int
    end: int
    keys: tuple[str, ...]
    """The columns that have this value."""
    written: str
    is_first: bool
    is_worded: bool
    """The matcher has learned these words for the value, or read them as a yes or a no."""


@dataclasses.dataclass
class _Style:
    """How the examples write one column."""

    format: str = ""
    words: dict[str, str] = dataclasses.field(default_factory=dict)
    is_coded: bool = False
    """Its cells are codes, for which the texts have words."""
    is_inflected: bool = False


class Reading:
    """The lines of a table's examples, and the words that they have for its values."""

    def __init__(self, table: Table, knowledge: Knowledge) -> None:
        self.table, self.knowledge, self.marks = table, knowledge, Marks(table)
        self.rows = [table.row_of(example) for example in table.examples]
        self.is_english = True
        self.own_words: dict[Condition, set[str]] = collections.defaultdict(set)
        """The words by which the examples state the value of each condition."""
        self.sentences: dict[str, Sentence] = {}
        self._found = [self._mentions(example) for example in table.examples]
        self.styles = {key: self._style(key) for key in table.columns}
        self._read()
        if aligned := self._aligned_words():
            self.knowledge = dataclasses.replace(knowledge, phrases=aligned)
            self._found = [self._mentions(example) for example in table.examples]
            self.styles = {key: self._style(key) for key in table.columns}
            self._read()

    @property
    def words(self) -> list[Words]:
        return [
            Words(self.table.names[key], value, words)
            for key, style in self.styles.items()
            for value, words in sorted(style.words.items())
        ]

    def _mentions(self, example: Record) -> list[_Mention]:
        text = example.references[0]
        facts = self.knowledge.interpret(self.table.to_state(example)).facts_to_state
        if not facts or re.search(MARK, text):
            return []
        stated = self.knowledge.matcher().match(facts, text).stated
        owners = {span: [self.table.subject] for span in stated.get(facts[0].subject, ())}
        worded = set()
        for fact in facts:
            own = stated.get(answer_name(fact), [])
            worded.update(own)
            for span in own or stated.get(fact.object, []):
                owners.setdefault(span, []).append(column_key(fact.predicate))
        mentions: list[_Mention] = []
        for (start, end), own_keys in sorted(owners.items()):
            is_first = bool(re.search(r"(?:^|[.!?]\s|\n)\W*$", text[max(0, start - 4) : start]))
            is_worded = (start, end) in worded
            # The matcher's span leaves out signs such as the stop of "Acme Inc. makes".
            value = self.table.row_of(example)[own_keys[0]]
            if (at := text.find(value, max(0, end - len(value)), start + len(value))) >= 0:
                ends_sentence = value.endswith(".") and not re.match(
                    r",| [a-z]", text[at:][len(value) :]
                )
                start, end = at, max(end, at + len(value) - ends_sentence)
            if not mentions or start >= mentions[-1].end:
                unique = tuple(dict.fromkeys(own_keys))
                mentions.append(_Mention(start, end, unique, text[start:end], is_first, is_worded))
        return mentions

    def _style(self, key: str) -> _Style:
        found = [
            (row[key], mention)
            for row, mentions in zip(self.rows, self._found, strict=True)
            for mention in mentions
            if key in mention.keys and not self.table.answer(key, row[key])
        ]
        votes = collections.Counter(name for each in found for name in _fitting(*each))
        style = _Style(max(votes, key=lambda name: (votes[name], not name), default=""))
        if key in self.table.numeric:
            return style
        style.is_inflected = any(_ending(value, mention) for value, mention in found)
        others = [x for x in found if not (_fitting(*x) or _is_shortened(*x) or _ending(*x))]
        are_words = len(self.table.values[key]) > 2 or all(" " not in x.written for _, x in others)
        style.is_coded = are_words and 2 * len(others) > len(found) > 5 * votes[""]
        spellings = collections.defaultdict(list)
        for value, mention in sorted(found, key=lambda each: each[1].is_first):
            if style.is_coded or _fitting(value, mention) or _is_shortened(value, mention):
                fits = style.format in _fitting(value, mention)
                spellings[value].append(None if fits else mention.written)
        for value, written in spellings.items():
            if usual := collections.Counter(written).most_common(1)[0][0]:
                style.words[value] = usual
        return style

    def _read(self) -> None:
        self.sentences, self.own_words = {}, collections.defaultdict(set)
        texts = [example.references[0] for example in self.table.examples]
        outside = (_without(text, found) for text, found in zip(texts, self._found, strict=True))
        self.is_english = english.is_english(" ".join(outside)) if texts else self.table.is_english
        unclear: list[tuple[int, float, list[str]]] = []
        twice = set()
        for number, (text, mentions) in enumerate(zip(texts, self._found, strict=True)):
            if not mentions:
                continue
            choices = itertools.islice(self._assignments(mentions), _MOST_READINGS)
            readings = [self._sentences(number, text, choice) for choice in choices]
            counts = collections.Counter(mention.keys for mention in mentions)
            counts.pop((self.table.subject,), None)
            repeated = {key for own, n in counts.items() if n > len(own) for key in own}
            for place, alike in enumerate(zip(*readings, strict=False)):
                position = place / max(1, len(readings[0]) - 1)
                if len(options := list(dict.fromkeys(alike))) > 1:
                    unclear.append((number, position, options))
                elif repeated & self._add(options[0], number, position).line.stated:
                    twice.add(options[0])
        for text in twice:
            if len(self.sentences[text].examples) == 1:
                self.sentences[text].refuse("its example has a value twice, perhaps by chance")
        for number, position, options in unclear:
            known = [text for text in options if text in self.sentences]
            sentence = self._add((known or options)[0], number, position)
            if not known:
                sentence.refuse("two columns have the same value in its example")

    def _assignments(self, mentions: Sequence[_Mention]) -> Iterator[tuple[str, ...]]:
        """Each way to give the mentions to columns, so that as many as can be are stated."""
        by_keys = collections.defaultdict(list)
        for place, mention in enumerate(mentions):
            by_keys[mention.keys].append(place)

        def shares(own: tuple[str, ...], count: int) -> list[tuple[str, ...]]:
            if len(own) == 1 or all(len({row.get(x) for x in own}) == 1 for row in self.table.rows):
                return [tuple(itertools.islice(itertools.cycle(own), count))]
            pool = own * -(-count // len(own))
            return list(itertools.islice(itertools.permutations(pool, count), _MOST_READINGS))

        places = list(itertools.chain(*by_keys.values()))
        for choice in itertools.product(*(shares(own, len(x)) for own, x in by_keys.items())):
            yield tuple(
                key for _, key in sorted(zip(places, itertools.chain(*choice), strict=True))
            )

    def _sentences(self, number: int, text: str, columns: Sequence[str]) -> list[str]:
        parts, done = [], 0
        for mention, key in zip(self._found[number], columns, strict=True):
            is_before_name = any(x.start == mention.end + 1 for x in self._found[number])
            marked = self._marked(key, self.rows[number][key], mention, is_before_name)
            parts += [text[done : mention.start], marked]
            done = mention.end
        marked = "".join([*parts, text[done:]])
        if self.is_english:
            marked = re.sub(rf"\b([Aa])n(?= {SLOT})", r"\1", marked)
        return list(_split(marked))

    def _marked(self, key: str, value: str, mention: _Mention, is_before_name: bool) -> str:
        """What stands in the place of a mention: a slot, or its own words with a condition."""
        if key == self.table.subject:
            return SUBJECT
        name, style = self.table.names[key], self.styles[key]
        slot = self.marks.of(Slot(name, style.format))
        if not (said := self.table.answer(key, value)):
            if ending := _ending(value, mention):
                return slot + ending
            # German "lila" takes no ending in a place where "rot" needs one.
            is_odd = style.is_inflected and is_before_name and not takes_endings(value)
            is_copied = _fitting(value, mention) or _is_shortened(value, mention)
            is_usual = style.words.get(value, "").casefold() == mention.written.casefold()
            is_amount = key in self.table.numeric and not mention.is_worded
            if (is_copied or is_usual or is_amount) and not is_odd:
                return slot
        condition = Condition(name, (said or value,))
        self.own_words[condition].update(keys(mention.written))
        return mention.written + self.marks.of(condition)

    def _add(self, text: str, number: int, position: float) -> Sentence:
        if text not in self.sentences:
            self.sentences[text] = Sentence(text, self.marks.line(text), [], position)
        sentence = self.sentences[text]
        sentence.examples.append(number)
        sentence.position += (position - sentence.position) / len(sentence.examples)
        return sentence

    def _aligned_words(self) -> dict[str, dict[str, list[str]]] | None:
        """The matcher's phrases, with those of rare codes: they stand where others have a slot."""
        phrases = {name: dict(cells) for name, cells in self.knowledge.phrases.items()}
        for key, style in self.styles.items():
            slot = self.marks.of(Slot(self.table.names[key], style.format))
            frames = [x.partition(slot) for x in self.sentences if style.is_coded and slot in x]
            frames = [x for x in frames if re.search(SLOT, x[0] + x[2])]
            for sentence in self.sentences.values() if frames else ():
                number = sentence.examples[0]
                facts = self.table.examples[number].facts
                fact = next((x for x in facts if column_key(x.predicate) == key), None)
                if not fact or any(key in x.keys for x in self._found[number]):
                    continue
                for before, _, after in frames:
                    start = re.sub(r"\ba\\ $", "an? ", re.escape(before))
                    found = re.fullmatch(
                        rf"{start}([\w-]+(?: [\w-]+)?){re.escape(after)}", sentence.text
                    )
                    if found and found[1] not in style.words.values():
                        phrases.setdefault(fact.predicate, {}).setdefault(cell_of(fact), [found[1]])
        return phrases if phrases != self.knowledge.phrases else None


def takes_endings(value: str) -> bool:
    """Whether an ending can simply be added, as to "rot" and "blau", but not "lila" or "dunkel"."""
    return not re.search(r"(?:[aeioy]|e[lr]|[^ae]u)$", value.lower())


def _fitting(value: str, mention: _Mention) -> list[str]:
    small = mention.written[:1].lower() + mention.written[1:]
    spellings = dict.fromkeys([mention.written, small] if mention.is_first else [mention.written])
    wanted = value.removesuffix(".") if not mention.written.endswith(".") else value
    return list(dict.fromkeys(x for written in spellings for x in formats.fitting(wanted, written)))


def _is_shortened(value: str, mention: _Mention) -> bool:
    """As "Adelie penguin" is, for "Adelie Penguin (Pygoscelis adeliae)"."""
    return not mention.is_worded and set(keys(mention.written)) <= set(keys(value))


def _ending(value: str, mention: _Mention) -> str:
    ending = mention.written[len(value) :]
    is_regular = mention.written.lower().startswith(value.lower()) and takes_endings(value)
    is_word = len(value) > 2 and value[-1].islower() and ending.isalpha()
    is_ending = ending in ("s", "es", "e", "er", "en", "em")
    return ending if is_regular and is_word and is_ending else ""


def _without(text: str, mentions: Sequence[_Mention]) -> str:
    ends = [0, *(x for each in mentions if not each.is_worded for x in each[:2]), len(text)]
    return " ".join(text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))


def _split(text: str) -> Iterator[str]:
    start = 0
    for found in [*_BOUNDARY.finditer(text), None]:
        end = found.end() if found else len(text)
        if found and found[0].startswith(".") and "\n" not in found[0]:
            before = text[start : found.start() + 1]
            is_initial = re.search(rf"(?<!{AMOUNT}) [A-Z]\.$", before)
            if text[end : end + 1].islower() or is_initial or english.ABBREVIATED.search(before):
                continue
        if sentence := re.sub(r"(?<!\.)\.\.$", ".", " ".join(text[start:end].split())):
            yield sentence + "." * bool(re.search(rf"(?:\w|{SLOT}){CONDITION}*$", sentence))
        start = end
