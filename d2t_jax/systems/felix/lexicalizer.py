"""Says each fact in a sentence of its own, from a template or from the sentence model.

Templates are mined from the texts that state one fact, or two facts of one subject.
"""

import collections
import itertools
import logging
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.inputs.templates import Templates, answer, by_subject, fallback, slot_name
from d2t_jax.language import parts_of_speech
from d2t_jax.language.sentences import split_sentences
from d2t_jax.language.stems import stem
from d2t_jax.matching import align
from d2t_jax.systems.felix.parsing import marked_sentences
from d2t_jax.systems.felix.surface import CLAIMS
from d2t_jax.templates import Slot, mining
from d2t_jax.templates.wording import describe

_logger = logging.getLogger(__name__)

Fluency = Callable[[Sequence[str]], list[float]]
"""A score for each text. Higher is better."""
Writer = Callable[[Sequence[Fact]], list[list[str]]]
"""A model's sentences for each fact, best first."""
Facts = tuple[Fact, ...]

GENERATED, BUILT_IN = "(the sentence model)", "(the built-in wording)"
# The language model reads each of them for each fact.
_MOST_TEMPLATES = 6

_ARTICLE = re.compile(r"\b[Tt]he (?=<\w+>(?:[.,]|'s| (?:is|was|has|are|in|of|and)\b))")
_PRONOUN = re.compile(r"^It\b|\b(?i:he|she|they|i|we|my|you)\b")

Found = dict[tuple[str, ...], dict[str, set[Fact]]]
"""For each key, its templates and the facts that each template was seen with."""


class FactSentence(NamedTuple):
    text: str
    template: str
    facts: Facts


class Lexicalizer:
    def __init__(
        self,
        templates: Templates,
        fluency: Fluency | None,
        settings: EditSettings,
        writer: Writer | None = None,
    ) -> None:
        self._writer, self._groups = writer, settings.group_facts
        self._templates, self._fluency, self._mends = templates, fluency, settings.mend
        # A template then counts only where the matcher finds its values in it.
        self._checked = settings.force_keep == "whole"
        self._has_wording = settings.has_wording
        self._warned: set[str] = set()

    def wording(self, fact: Fact) -> dict[str, str]:
        """As `Templates.of`, from the built-in wording, if the matcher finds the values in it."""
        text = describe([fact]) if self._has_wording else ""
        return {text: BUILT_IN} if text and not align([fact], text).missing else {}

    def options(self, facts: Facts, most: int | None = None) -> list[FactSentence]:
        """Fills the templates. One fact always has a sentence, and two facts may have none."""
        given = self._templates.of(facts)
        whole = (text for text in given if not (self._checked and align(facts, text).missing))
        filled = {text: given[text] for text in itertools.islice(whole, most)}
        if given and not filled and len(facts) == 1 and facts[0].predicate not in self._warned:
            self._warned.add(facts[0].predicate)
            _logger.warning(
                "%r does not spell out its fact, so a plain sentence takes its place. To allow it, "
                "set force_keep to tags or off.",
                next(iter(given)),
            )
        if not filled and len(facts) == 1:
            filled = self.wording(facts[0]) or fallback(facts[0], self._mends)
        return [FactSentence(text, template, facts) for text, template in filled.items()]

    def generated(self, facts: Sequence[Fact]) -> dict[Facts, FactSentence]:
        """Returns those of the sentence model's sentences that pass `is_sound`."""
        facts = list(dict.fromkeys(facts))
        return {
            (fact,): FactSentence(text, GENERATED, (fact,))
            for fact, texts in zip(facts, self._writer(facts) if self._writer else (), strict=False)
            for text in texts[:1]
            if is_sound(fact, text, self._mends)
        }

    def best(self, wanted: Sequence[Facts]) -> dict[Facts, FactSentence]:
        generated = self.generated([facts[0] for facts in wanted if len(facts) == 1])
        most = None if self._fluency else 1
        unsaid = [facts for facts in dict.fromkeys(wanted) if facts not in generated]
        options = [{each.text: each for each in self.options(facts, most)} for facts in unsaid]
        chosen = zip(unsaid, options, most_fluent(options, self._fluency), strict=True)
        return generated | {facts: some[text] for facts, some, text in chosen}

    def sentences(self, records: Sequence[Record]) -> list[list[FactSentence]]:
        """Returns each record's sentences. With a `text_so_far`, only the last fact gets one."""
        plans = [[x.facts[-1:]] if x.text_so_far else self.plan(x.facts) for x in records]
        best = self.best([facts for plan in plans for facts in plan])
        return [[best[facts] for facts in plan] for plan in plans]

    def plan(self, facts: Facts) -> list[Facts]:
        """The facts of each sentence in turn. The first takes two, if a template has them."""
        facts = tuple(dict.fromkeys(by_subject(facts) if self._groups else facts))
        for other in facts[1:]:
            if self.options(opening := (facts[0], other), most=1):
                return [opening, *((fact,) for fact in facts if fact not in opening)]
        return [(fact,) for fact in facts]


def most_fluent(groups: Sequence[Collection[str]], fluency: Fluency | None) -> list[str]:
    """The best text of each group. The first wins ties, and without `fluency`."""
    rivals = [text for texts in groups if len(texts) > 1 for text in texts]
    scores = dict(zip(rivals, fluency(rivals), strict=True)) if fluency and rivals else {}
    return [max(texts, key=lambda text: scores.get(text, 0.0)) for texts in groups]


def is_sound(fact: Fact, text: str, mend: bool) -> bool:
    """Whether a generated text states both values and no other number.

    With `mend` it must also be one sentence that adds no name and no claim.
    """
    match = align([fact], text)
    if match.missing or match.invented_numbers:
        return False
    if not mend:
        return True
    sentence, *others = marked_sentences(text, [fact])
    wording = sentence.text
    for start, end in reversed(sentence.values):
        wording = f"{wording[:start]}_{wording[end:]}"
    given = set(re.findall(r"\w+", " ".join(fallback(fact)).lower()))
    added = [x for x in re.finditer(r"[^\W_]+", wording) if x[0].lower() not in given]
    has_name = any(word[0][0].isupper() and word.start() for word in added)
    claims = any(word[0].lower() in CLAIMS for word in added)
    return text.endswith(".") and not (others or has_name or claims)


def mine(records: Sequence[Record], cautious: bool = False) -> Templates:
    """A predicate that no text states alone, as in E2E, is mined from single sentences.

    With `cautious`, a template that says more than its fact is dropped.
    """
    whole: Found = collections.defaultdict(dict)
    for record in records:
        if len(record.facts) == 1:
            _count(whole, record.facts, record.references)
    # Where facts never come alone, an editor has not seen a text of one fact: start it with two.
    with_doubles = not whole
    parts: Found = collections.defaultdict(dict)
    for record in records:
        if with_doubles and len(record.facts) == 2:
            _count(whole, sorted(record.facts), record.references)
        if any(_key([fact]) not in whole for fact in record.facts):
            for fact, sentence in _lone_sentences(record):
                _count(parts, [fact], [sentence])
    table: dict[str, Any] = {}
    for key, seen in sorted((parts | whole).items()):
        seen = {
            x: facts for x, facts in seen.items() if not (cautious and _says_more(x, key, facts))
        }
        if not seen:
            continue
        entry = table if len(key) == 1 else table.setdefault(key[0], {})
        if isinstance(entry, dict):  # A predicate may have answers and other values too.
            entry[key[-1]] = _most_general(seen)
    return Templates(table)


def _says_more(template: str, key: tuple[str, ...], facts: set[Fact]) -> bool:
    """Whether a template has a noun or an adjective that its fact lacks: "the comic character"."""
    given = f"{spell_predicate(key[0])} {describe([min(facts)._replace(subject='_')])}"
    own = {stem(word) for word in re.findall("[a-z]+", given.lower())}
    words = re.findall("[a-z]+", re.sub(r"<\w+>|'s", " ", template.lower()))
    return any(
        parts_of_speech.tag(word) in ("NN", "NNS", "JJ") and stem(word) not in own for word in words
    )


def _most_general(seen: dict[str, set[Fact]]) -> list[str]:
    """The templates that the most facts share. A rare one may state more than its fact."""
    ranked = sorted(seen, key=lambda template: (-len(seen[template]), len(template), template))
    least = len(seen[ranked[0]]) / 5
    return [template for template in ranked[:_MOST_TEMPLATES] if len(seen[template]) >= least]


def _key(facts: Sequence[Fact]) -> tuple[str, ...]:
    """The keys that lead to these facts' templates in templates.json."""
    if len(facts) == 2:
        return (", ".join(map(slot_name, facts)),)
    said = answer(facts[0])
    return (facts[0].predicate, *(() if said is None else ["yes" if said else "no"]))


def _count(found: Found, facts: Sequence[Fact], texts: Sequence[str]) -> None:
    for text in texts:
        if template := _template(facts, " ".join(text.split())):
            # "The" suits some names only, so the language model gets to choose.
            for form in (template, _ARTICLE.sub("", template)):
                found[_key(facts)].setdefault(form, set()).add(facts[0])


def _template(facts: Sequence[Fact], text: str) -> str | None:
    """The text with a slot for each value. The words for a yes or a no stay as they are."""
    names = ["object"] if len(facts) == 1 else ["object1", "object2"]
    slots = {
        x.object: Slot(name) for x, name in zip(facts, names, strict=True) if answer(x) is None
    }
    distinct = len({facts[0].subject, *(fact.object for fact in facts)}) == len(facts) + 1
    usable = distinct and "<" not in text and len({fact.subject for fact in facts}) == 1
    if len(facts) == 2:
        usable &= bool(slots) and not any("," in fact.predicate for fact in facts)
    if not usable or (alignment := align(facts, text)).missing:
        return None
    slots[facts[0].subject] = Slot("subject")
    mined = mining.mine(alignment)
    template = mined.with_slots(slots.get(slot.name, slot.words) for slot in mined.slots)
    text = str(template).removesuffix(".").rstrip() + "."
    has_each_once = len(template.slots) == len(set(template.slots)) == len(slots)
    return text if has_each_once and _is_general(text, facts) else None


def _is_general(template: str, facts: Sequence[Fact]) -> bool:
    """Whether a template is one sentence, with no name, number or mark left from its example."""
    own = " ".join(spell_predicate(fact.predicate) for fact in facts).lower()
    specific = re.findall(r"(?<!^)\b[A-Z]\w*|\b\d\w*", template)
    well_formed = re.fullmatch(r"[A-Z<][\w<> ,'-]*[\w>]\.", template)
    flawed = re.search(r"\w<|>\w| ,", template) or _PRONOUN.search(template)
    return bool(well_formed) and not flawed and all(word.lower() in own for word in specific)


def _lone_sentences(record: Record) -> Iterator[tuple[Fact, str]]:
    """Yields the sentences that state just one fact, from texts that spell out every value."""
    for text in record.references:
        sentences = split_sentences(text)
        if len(sentences) > 1 and not align(record.facts, text).missing:
            for sentence in sentences:
                stated = align(record.facts, sentence).stated
                for fact in record.facts if len(stated) == 2 else ():
                    if stated.keys() == align([fact], sentence).stated.keys():
                        yield fact, sentence
