"""Mines lines from example texts, and learns how those write each column."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact, Record
from d2t_jax.language import Language
from d2t_jax.language.notation import Notation
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.matching.mentions import cell_of
from d2t_jax.matching.tokens import keys
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.lines import Condition, Pattern, ValueWords, column_key, typed
from d2t_jax.templates import Kind, Slot, Template, shortening
from d2t_jax.templates.mining import mine

SLOT = r"(?<!\\)\{(?:\\.|[^{}\\])*\}"
"""Finds a slot in the text of a `DraftLine`."""
_MOST_READINGS = 64


@dataclasses.dataclass(eq=False)
class DraftLine:
    """A line that may go into the file."""

    template: Template
    """A slot with words stands for a condition and the words that state it, as "not foldable"."""
    line: Pattern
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

    def __post_init__(self) -> None:
        self.text = str(Pattern(self.line.template))
        """As the file has it, before any word is made to agree with a number."""

    def refuse(self, doubt: str) -> None:
        if not self.is_off:
            self.doubt, self.is_off = doubt, True


class _Mention(NamedTuple):
    keys: tuple[str, ...]
    """The columns that have this value."""
    written: str
    is_first: bool
    is_worded: bool
    """The matcher has learned these words for the value, or read them as a yes or a no."""
    is_before_value: bool


@dataclasses.dataclass
class _Style:
    """How the examples write one column."""

    format: str = ""
    words: dict[str, str] = dataclasses.field(default_factory=dict)
    is_coded: bool = False
    """Its cells are codes, for which the texts have words."""
    is_inflected: bool = False


class MinedLines:
    """The lines of a table's examples, and the words that they have for its values."""

    def __init__(self, table: ExampleTable, knowledge: Knowledge) -> None:
        self.table, self.knowledge = table, knowledge
        self.subject = Slot(table.names[table.subject], kind=Kind.SUBJECT)
        self.rows = [table.row_of(example) for example in table.examples]
        self.language = Language(knowledge.language) if knowledge.language else table.language
        self.is_english = self.language.is_english
        self._read()
        if aligned := self._aligned_words():
            self.knowledge = dataclasses.replace(knowledge, phrases=aligned)
            self._read()

    @property
    def words(self) -> list[ValueWords]:
        return [
            ValueWords(self.table.names[key], value, words)
            for key, style in self.styles.items()
            for value, words in sorted(style.words.items())
        ]

    def line_of(self, template: Template) -> Pattern:
        """Each slot with words of its own gives way to those words and a condition."""
        start, gaps = template.gaps(self.language)
        parts: list[str | Slot] = [start]
        for gap in gaps:
            if gap.slot.words:
                parts.append(gap.filled(gap.slot.words, self.language))
            else:
                parts += [gap.leaning, gap.slot, gap.after]
        conditions = (condition_of(slot) for slot in template.slots if slot.words)
        return Pattern(Template.of(*parts), tuple(dict.fromkeys(conditions)))

    def _mined(self, example: Record) -> tuple[Template, list[_Mention]]:
        alignment = self.knowledge.align(self.table.to_state(example), example.references[0])
        template, mentions = mine(alignment), []
        for place, (slot, _, is_first, after) in enumerate(template.gaps(None)[1], 1):
            own = [self.table.subject] if slot.kind == Kind.SUBJECT else []
            columns = tuple(dict.fromkeys([*own, *(column_key(x.predicate) for x in slot.facts)]))
            is_worded = any(map(alignment.is_worded, slot.facts))
            is_before_value = len(after) == 1 and place < len(template.slots)
            mentions.append(_Mention(columns, slot.words, is_first, is_worded, is_before_value))
        return template, mentions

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
        mined = list(map(self._mined, self.table.examples))
        self._found = [mentions for _, mentions in mined]
        self.styles = {key: self._style(key) for key in self.table.columns}
        self.sentences: dict[Template, DraftLine] = {}
        self.own_words: dict[Condition, set[str]] = collections.defaultdict(set)
        """The words by which the examples state the value of each condition."""
        unclear: list[tuple[int, float, list[Template]]] = []
        twice = set()
        for number, (template, mentions) in enumerate(mined):
            if not mentions:
                continue
            choices = itertools.islice(self._assignments(mentions), _MOST_READINGS)
            readings = [self._sentences(number, template, choice) for choice in choices]
            counts = collections.Counter(mention.keys for mention in mentions)
            counts.pop((self.table.subject,), None)
            repeated = {key for own, n in counts.items() if n > len(own) for key in own}
            for place, alike in enumerate(zip(*readings, strict=False)):
                position = place / max(1, len(readings[0]) - 1)
                if len(options := list(dict.fromkeys(alike))) > 1:
                    unclear.append((number, position, options))
                elif repeated & self._add(options[0], number, position).line.stated:
                    twice.add(options[0])
        for sentence in map(self.sentences.__getitem__, twice):
            if len(sentence.examples) == 1:
                sentence.refuse("its example has a value twice, perhaps by chance")
        for number, position, options in unclear:
            known = [option for option in options if option in self.sentences]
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

    def _sentences(self, number: int, mined: Template, columns: Sequence[str]) -> list[Template]:
        """The example's sentences, if its mentions belong to these columns."""
        row, mentions = self.rows[number], zip(self._found[number], columns, strict=True)
        parts = (self._parts(key, row[key], mention) for mention, key in mentions)
        slots, endings = zip(*parts, strict=True)
        texts = [*map(str.__add__, ("", *endings), mined.texts)]
        if self.is_english:  # "A {type}" and "an {type}" are one line.
            texts[:-1] = [re.sub(r"\b([Aa])n $", r"\1 ", text) for text in texts[:-1]]
        return list(map(_ended, shortening.sentences(Template(tuple(texts), slots))))

    def _parts(self, key: str, value: str, mention: _Mention) -> tuple[Slot, str]:
        """The slot that takes the place of a mention, and any ending that follows it."""
        if key == self.table.subject:
            return self.subject, ""
        name, style = self.table.names[key], self.styles[key]
        slot = Slot(
            name, style.format, kind=Kind.FIGURE if key in self.table.numeric else Kind.WORD
        )
        if not (said := self.table.answer(key, value)):
            if ending := _ending(value, mention):
                return slot, ending
            # German "lila" takes no ending in a place where "rot" needs one.
            is_odd = style.is_inflected and mention.is_before_value and not takes_endings(value)
            is_copied = self._fitting(key, value, mention) or _is_shortened(value, mention)
            is_usual = style.words.get(value, "").casefold() == mention.written.casefold()
            is_amount = key in self.table.numeric and not mention.is_worded
            if (is_copied or is_usual or is_amount) and not is_odd:
                return slot, ""
        fact, kind = Fact("", name, said or value), Kind.ANSWER if said else slot.kind
        slot = Slot(name, words=mention.written, facts=(fact,), kind=kind)
        self.own_words[condition_of(slot)].update(keys(mention.written))
        return slot, ""

    def _add(self, template: Template, number: int, position: float) -> DraftLine:
        if template not in self.sentences:
            self.sentences[template] = DraftLine(template, self.line_of(template), [], position)
        sentence = self.sentences[template]
        sentence.examples.append(number)
        sentence.position += (position - sentence.position) / len(sentence.examples)
        return sentence

    def _aligned_words(self) -> dict[str, dict[str, list[str]]] | None:
        """The matcher's phrases, with those of rare codes: they stand where others have a slot."""
        phrases = {name: dict(cells) for name, cells in self.knowledge.phrases.items()}
        for key, style in self.styles.items():
            slot = typed(Slot(self.table.names[key], style.format))
            texts = [x.text for x in self.sentences.values() if len(x.line.template.slots) > 1]
            around = [text.partition(slot) for text in texts if style.is_coded and slot in text]
            for sentence in self.sentences.values() if around else ():
                number = sentence.examples[0]
                facts = self.table.examples[number].facts
                fact = next((x for x in facts if column_key(x.predicate) == key), None)
                if not fact or any(key in x.keys for x in self._found[number]):
                    continue
                for before, _, after in around:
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


def condition_of(slot: Slot) -> Condition:
    return Condition(slot.name, (slot.facts[0].object,))


def _ended(sentence: Template) -> Template:
    """With one full stop, if it ends in a word or in two stops."""
    end = re.sub(r"(?<!\.)\.\.$", ".", sentence.texts[-1])
    end += "." if re.search(r"^$|\w$", end) else ""
    return Template((*sentence.texts[:-1], end), sentence.slots)
