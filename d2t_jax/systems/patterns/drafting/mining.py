"""Makes lines of the examples' sentences, and derives others from those."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from d2t_jax.data.records import Fact
from d2t_jax.language import Language, grammar, parts_of_speech
from d2t_jax.language.negation import is_negation
from d2t_jax.language.numbers import is_one
from d2t_jax.language.sentences import ended
from d2t_jax.language.words import fold, gender_of, is_article, is_function_word
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.patterns.drafting.mentions import JinjaSlot, MentionFinder, SlotMention
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.filling import Filler
from d2t_jax.systems.patterns.lines import (
    Condition,
    Patterns,
    ValueWords,
    column_key,
    escaped,
    typed,
)
from d2t_jax.systems.patterns.rows import RowValues
from d2t_jax.templates import Kind, Slot, Template, shortening
from d2t_jax.templates.mining import other_answer

_MOST_EACH = 30


@dataclasses.dataclass(eq=False)
class DraftLine:
    """A line that may go into the file."""

    template: Template
    examples: list[int]
    """The examples that have it, or that have the sentence it was derived from."""
    position: float
    """Where it stands in a text, from 0 for the first sentence to 1."""
    origin: str = "example"
    """example, derived or plain."""
    conditions: list[Condition] = dataclasses.field(default_factory=list)
    tests: list[str] = dataclasses.field(default_factory=list)
    """Conditions in Jinja."""
    doubt: str = ""
    """Why it is not used."""
    rare_words: set[str] = dataclasses.field(default_factory=set)
    """Neither a column nor many examples vouch for these, so it is used only where it is needed."""

    @property
    def columns(self) -> set[str]:
        """The keys of those that it states."""
        stating = [each.column for each in self.conditions if each.states]
        return set(map(column_key, [*(slot.name for slot in self.template.slots), *stating]))

    def refuse(self, doubt: str) -> None:
        self.doubt = self.doubt or doubt


def _next_word(text: str) -> str:
    return "".join(itertools.takewhile(str.isalpha, text[1:])) if text[:1] == " " else ""


def _pieces(template: Template) -> Iterator[str]:
    """Its words, and the names of its slots."""
    for part in template.parts:
        yield from part.lower().split() if isinstance(part, str) else [part.name]


class MinedLines:
    """The lines of a table's examples, and the words that they have for its values."""

    def __init__(self, table: ExampleTable) -> None:
        self.table, known = table, DataProfile.learn(table.examples)
        self.language = Language(known.language) if known.language else table.language
        # Words that go with one value alone are no code's words, and are left to the rules.
        phrases = {name: own for name, own in known.phrases.items() if len(own) > 1}
        self.profile = dataclasses.replace(known, phrases=phrases)
        self._mentions = list(
            map(MentionFinder(table, self.profile, self.language), table.examples)
        )
        self._uses: dict[str, list[tuple[int, SlotMention]]] = collections.defaultdict(list)
        """For each column, the mentions that can be no other column's, with their examples."""
        for number, mentions in enumerate(self._mentions):
            for mention in (mention for mention in mentions if len(mention.slots) == 1):
                self._uses[mention.slots[0].name].append((number, mention))
        self.words = {name: found for name in self._uses if (found := self._code_words(name))}
        self._formats = {name: self._usual_format(name) for name in self._uses}
        self._nouns = {name: self._counted_nouns(name) for name in self._uses}

        self.lines: dict[Template, DraftLine] = {}
        self.stated = [{column_key(x.slots[0].name) for x in own} for own in self._mentions]
        """The columns that each example states."""
        for number in (number for number, mentions in enumerate(self._mentions) if mentions):
            sentences = shortening.sentences(self._template(number))
            for place, cut in enumerate(sentences):
                sentence = Template((*cut.texts[:-1], ended(cut.texts[-1])), cut.slots)
                new = DraftLine(sentence, [], place / max(1, len(sentences) - 1))
                self.lines.setdefault(sentence, new).examples.append(number)

    def _code_words(self, name: str) -> dict[str, str]:
        """The words for each value, if the cells are codes that always get the same words."""
        slots = [mention.slots[0] for _, mention in self._uses[name]]
        worded = [slot for slot in slots if slot.words and slot.kind == Kind.WORD]
        words = dict(sorted((slot.facts[0].object, slot.words) for slot in worded))
        is_steady = all(fold(words[slot.facts[0].object]) == fold(slot.words) for slot in worded)
        return words if is_steady and 2 * len(worded) > len(slots) > len(words) else {}

    def _usual_format(self, name: str) -> str:
        """950 fits any format, and a sentence's first word has a capital, so the others decide."""
        uses = [(x.slots[0], self._beside(number, x)[0]) for number, x in self._uses[name]]
        telling = (x for x, word in uses if (x.format if x.kind == Kind.FIGURE else word.isalpha()))
        votes = collections.Counter(slot.format for slot in telling if not slot.words)
        return max(votes, key=votes.__getitem__, default="")

    def _beside(self, number: int, mention: SlotMention) -> tuple[str, str]:
        text, (start, end) = self.table.texts[number], mention.span
        return "".join(text[:start].split()[-1:]), _next_word(text[end:])

    def _counted_nouns(self, name: str) -> dict[str, tuple[str, str]]:
        """The singular and the plural of each word that follows a count, under both."""
        key, after = column_key(name), (set[str](), set[str]())
        for number, mention in self._uses[name] if "1" in self.table.values[key] else ():
            after[not is_one(self.table.example_rows[number][key])].add(
                self._beside(number, mention)[1]
            )
        ones, others = sorted(after[0] - after[1] - {""}), sorted(after[1] - after[0])
        pairs = [
            (x, y)
            for x in ones
            for y in others
            if fold(y).startswith(fold(x)[: max(2, len(x) - 1)])
        ]
        if self.language.is_english:
            pairs += [(grammar.singular(x), x) for x in others if parts_of_speech.tag(x) == "NNS"]
            pairs += [(x, plural) for x in ones if (plural := parts_of_speech.plural(x))]
        return {word: pair for pair in reversed(pairs) for word in pair}

    def _template(self, number: int) -> Template:
        text, slots = self.table.texts[number], list[Slot]()
        for mention in self._mentions[number]:
            slots.append(self._settled(number, mention, slots))
        bounds = [0, *itertools.chain(*(each.span for each in self._mentions[number])), len(text)]
        texts = [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
        # "A {type}" and "an {type}" are one line, and so are "{doors} door" and "{doors} doors".
        for place, slot in enumerate(slots):
            if not slot.words:
                texts[place] = grammar.unleaned(texts[place], self.language)
            if forms := self._nouns.get(slot.name, {}).get(noun := _next_word(texts[place + 1])):
                texts[place + 1] = texts[place + 1].replace(noun, forms[1], 1)
        return Template(tuple(texts), tuple(slots))

    def _settled(self, number: int, mention: SlotMention, earlier: Sequence[Slot]) -> Slot:
        """The mention's slot, in the light of all the examples."""
        (before, after), tests = self._beside(number, mention), []

        def is_shown(slot: Slot) -> bool:
            """A noun after a value tells whose it is, but "and" does not by itself."""
            seen = (self._beside(*use) for use in self._uses[slot.name])
            is_telling = after and not is_function_word(after, self.language.base)
            return any(y == after and (is_telling or x == before) for x, y in seen)

        likely = [slot for slot in mention.slots if len(mention.slots) == 1 or is_shown(slot)]
        taken = [slot.name for slot in earlier]
        slot = min(likely or mention.slots, key=lambda each: taken.count(each.name))
        if len(likely) != 1:  # Where the cells are equal, it does not matter whose the value is.
            tests = [" == ".join(self.table.variable(column_key(x.name)) for x in mention.slots)]
        if isinstance(slot, JinjaSlot):
            # After "under", another number must be rounded up too. After "about", it need not.
            alike = [x for n, x in self._uses[slot.name] if self._beside(n, x)[0] == before]
            is_steady = len({(bool(x.rounding), " > " in x.rounding) for x in alike}) == 1
            tests = [mention.rounding] if mention.rounding and is_steady else []
            return dataclasses.replace(slot, tests=(*slot.tests, *tests))
        if slot.words:
            return Slot(slot.name, self._formats[slot.name]) if slot.name in self.words else slot
        form = (slot.kind == Kind.FIGURE and slot.format) or self._formats.get(slot.name, "")
        if tests:
            ties = tuple(each.name for each in mention.slots)
            return JinjaSlot(slot.name, form, kind=slot.kind, tests=tuple(tests), ties=ties)
        return dataclasses.replace(slot, format=form)

    def derived(self, sources: Iterable[DraftLine]) -> list[DraftLine]:
        """Lines for a row with an empty cell or the other answer, and lines with fewer words."""
        found: dict[Template, DraftLine] = {}
        joints = {x for own in self.lines for x in itertools.pairwise(_pieces(own))}
        for source in sources:
            family = [source.template]
            for template in itertools.islice(family, _MOST_EACH):
                shorter = shortening.shortenings(template, self.language)
                family += [
                    x for x in (*self._changed(template, joints), *shorter) if x not in family
                ]
            for template in (each for each in family[:_MOST_EACH] if each not in self.lines):
                new = DraftLine(template, [], source.position, "derived")
                found.setdefault(template, new).examples += source.examples
        return list(found.values())

    def _changed(self, template: Template, joints: set[tuple[str, str]]) -> Iterator[Template]:
        """With the name for "she", the other answer, or no word where other examples have none."""
        subject = Slot(self.table.names[self.table.subject], kind=Kind.SUBJECT)
        pronoun, verb, *_ = (*template.texts[0].lower().split(), "", "")
        # "Il y a" and "Es gibt" take no other subject.
        is_free = self.language.is_english or any(y == verb and x != pronoun for x, y in joints)
        if is_free and pronoun == gender_of(pronoun, self.language.base):
            yield Template.of(subject, template.texts[0][len(pronoun) :], *template.parts[1:])
        for place, slot in enumerate(template.slots):
            texts, slots = list(template.texts), list(template.slots)
            *start, last, word, end = ("", "", *texts[place].split(" "))
            article = grammar.unleaned(f"{last.lower()} ", self.language).strip()
            is_bare_elsewhere = (article, slot.name) in joints
            is_modifier = is_article(article, self.language.base) and word.islower() and not end
            if (
                is_modifier
                and is_bare_elsewhere
                and slot.kind == Kind.WORD
                and not is_negation(word)
            ):
                texts[place] = grammar.unleaned(" ".join([*start[2:], last, ""]), self.language)
                yield Template(tuple(texts), template.slots)
            answers = self.table.answers(column_key(slot.name)) if slot.kind == Kind.ANSWER else []
            turned = other_answer(template, place, self.language)
            if turned and len(answers) == 2:
                fact = Fact("", slot.name, answers[answers[0] == slot.facts[0].object])
                if not self.profile.matcher().match([fact], "".join(turned)).missing:
                    texts[place] = turned[0]
                    slots[place] = dataclasses.replace(slot, words=turned[1], facts=(fact,))
                    yield Template(tuple(texts), tuple(slots))

    def typed(self, line: DraftLine) -> str:
        """The line as the file has it."""
        parts, conditions, tests = [escaped(line.template.texts[0])], {}, list(line.tests)
        for slot, after in zip(line.template.slots, line.template.texts[1:], strict=True):
            written, rest = escaped(slot.words) or typed(slot), escaped(after)
            if forms := self._nouns.get(slot.name, {}).get(noun := _next_word(after)):
                rest = rest.replace(noun, typed(Slot(slot.name, forms=forms)), 1)
            if slot.words:
                conditions[slot.name] = Condition(slot.name, (slot.facts[0].object,))
            if isinstance(slot, JinjaSlot):
                written = f"{{{{ {slot.expression} }}}}" if slot.expression else written
                tests += slot.tests
            parts += [written, rest]
        parts += map(str, ({each.column: each for each in line.conditions} | conditions).values())
        test = escaped(" and ".join(dict.fromkeys(tests)))
        return "".join(parts) + (test and f"{{if {test}}}")

    @property
    def value_words(self) -> list[ValueWords]:
        return [ValueWords(name, *each) for name, own in self.words.items() for each in own.items()]

    def filler(self, lines: Iterable[str]) -> Filler:
        parsed = Patterns.parse(tuple(lines), Path("The draft"), self.table.names.values())
        patterns = Patterns(parsed.lines, tuple(self.value_words))
        return Filler(patterns, self.table.subject, self.language, self.table.header)

    def filled(self, line: DraftLine, row: RowValues) -> str:
        """The line's sentence for the row, or "" if it does not apply."""
        if not line.columns:
            return line.template.texts[0]
        return " ".join(self.filler([self.typed(line)]).fill(row).sentences)
