"""Turns example texts into lines, by putting a slot in the place of each value that they state.

While it is drafted, a line is a string in which each slot and condition is one character from
Unicode's private planes. Regular expressions can then cut and compare lines.
"""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.data.records import Record, Span
from d2t_jax.language import Language
from d2t_jax.language.notation import Notation
from d2t_jax.language.sentences import begins_sentence, sentence_starts
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.matching.mentions import cell_of
from d2t_jax.matching.tokens import keys
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.drafting.table import Table
from d2t_jax.systems.patterns.lines import Condition, Line, Slot, Words, column_key, tidied

SUBJECT = "\U000f0000"
AMOUNT = "[\U000f1000-\U000f7fff]"
NAME = "[\U000f8000-\U000fffff]"
"""A slot for a value that is no amount."""
SLOT = "[\U000f0000-\U000fffff]"
CONDITION = "[\U00100000-\U0010fffd]"
MARK = "[\U000f0000-\U0010fffd]"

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
        self.language = Language(knowledge.language) if knowledge.language else table.language
        self.is_english = self.language.is_english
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
        alignment = self.knowledge.align(self.table.to_state(example), text)
        if not alignment.facts or re.search(MARK, text):
            return []
        naming = alignment.stated.get(alignment.facts[0].subject, ())
        owners = {span: [self.table.subject] for span in naming}
        worded: set[Span] = set()
        for fact in alignment.facts:
            worded.update(alignment.spans_of(fact) if alignment.is_worded(fact) else ())
            for span in alignment.spans_of(fact):
                owners.setdefault(span, []).append(column_key(fact.predicate))
        mentions: list[_Mention] = []
        for (start, end), own_keys in sorted(owners.items()):
            is_first = begins_sentence(text[:start])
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
        fitting = functools.partial(self._fitting, key)
        found = [
            (row[key], mention)
            for row, mentions in zip(self.rows, self._found, strict=True)
            for mention in mentions
            if key in mention.keys and not self.table.answer(key, row[key])
        ]
        votes = collections.Counter(name for each in found for name in fitting(*each))
        style = _Style(max(votes, key=lambda name: (votes[name], not name), default=""))
        if key in self.table.numeric:
            return style
        style.is_inflected = any(_ending(value, mention) for value, mention in found)
        others = [x for x in found if not (fitting(*x) or _is_shortened(*x) or _ending(*x))]
        are_words = len(self.table.values[key]) > 2 or all(" " not in x.written for _, x in others)
        style.is_coded = are_words and 2 * len(others) > len(found) > 5 * votes[""]
        spellings = collections.defaultdict(list)
        for value, mention in sorted(found, key=lambda each: each[1].is_first):
            if style.is_coded or fitting(value, mention) or _is_shortened(value, mention):
                fits = style.format in fitting(value, mention)
                spellings[value].append(None if fits else mention.written)
        for value, written in spellings.items():
            if usual := collections.Counter(written).most_common(1)[0][0]:
                style.words[value] = usual
        return style

    def _fitting(self, key: str, value: str, mention: _Mention) -> list[str]:
        """The formats in which the value gives the mention's words."""
        written, notation = mention.written, self.table.notations.get(key, Notation())
        spellings = [written, written[:1].lower() + written[1:]] if mention.is_first else [written]
        wanted = value if written.endswith(".") else value.removesuffix(".")
        names = (formats.fitting(wanted, each, self.language, notation) for each in spellings)
        return list(dict.fromkeys(itertools.chain(*names)))

    def _read(self) -> None:
        self.sentences, self.own_words = {}, collections.defaultdict(set)
        texts = [example.references[0] for example in self.table.examples]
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
            is_copied = self._fitting(key, value, mention) or _is_shortened(value, mention)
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


def _is_shortened(value: str, mention: _Mention) -> bool:
    """As "Adelie penguin" is, for "Adelie Penguin (Pygoscelis adeliae)"."""
    return not mention.is_worded and set(keys(mention.written)) <= set(keys(value))


def _ending(value: str, mention: _Mention) -> str:
    ending = mention.written[len(value) :]
    is_regular = mention.written.lower().startswith(value.lower()) and takes_endings(value)
    is_word = len(value) > 2 and value[-1].islower() and ending.isalpha()
    is_ending = ending in ("s", "es", "e", "er", "en", "em")
    return ending if is_regular and is_word and is_ending else ""


def _split(text: str) -> Iterator[str]:
    # A condition stands where the words that state it end, which may be after their end mark.
    shown = re.sub(CONDITION, '"', re.sub(AMOUNT, "0", text))
    for start, end in itertools.pairwise([0, *sentence_starts(shown), len(text)]):
        if sentence := re.sub(r"(?<!\.)\.\.$", ".", " ".join(text[start:end].split())):
            yield sentence + "." * bool(re.search(rf"(?:\w|{SLOT}){CONDITION}*$", sentence))
