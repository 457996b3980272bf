"""Says each fact in a sentence of its own, from a template or from the sentence model."""

import logging
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.templates import Templates, by_subject, fallback
from d2t_jax.matching import Matcher
from d2t_jax.systems.felix.parsing import marked_sentences
from d2t_jax.systems.felix.settings import EditSettings
from d2t_jax.systems.felix.surface import CLAIMS

_logger = logging.getLogger(__name__)

Fluency = Callable[[Sequence[str]], list[float]]
"""A score for each text. Higher is better."""
Writer = Callable[[Sequence[Fact]], list[list[str]]]
"""A model's sentences for each fact, best first."""
Facts = tuple[Fact, ...]

GENERATED = "(the sentence model)"


class Sentence(NamedTuple):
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
        self._warned: set[str] = set()

    def options(self, facts: Facts) -> list[Sentence]:
        """Fills the templates. One fact always has a sentence, and two facts may have none."""
        given = self._templates.of(facts)
        filled = {
            text: template
            for text, template in given.items()
            if not (self._checked and Matcher().match(facts, text).missing)
        }
        if given and not filled and len(facts) == 1 and facts[0].predicate not in self._warned:
            self._warned.add(facts[0].predicate)
            _logger.warning(
                "%r does not spell out its fact, so a plain sentence takes its place. To allow it, "
                "set force_keep to tags or off.",
                next(iter(given)),
            )
        filled = filled or (fallback(facts[0], self._mends) if len(facts) == 1 else {})
        return [Sentence(text, template, facts) for text, template in filled.items()]

    def generated(self, facts: Sequence[Fact]) -> dict[Facts, Sentence]:
        """Returns those of the sentence model's sentences that pass `is_sound`."""
        facts = list(dict.fromkeys(facts))
        return {
            (fact,): Sentence(text, GENERATED, (fact,))
            for fact, texts in zip(facts, self._writer(facts) if self._writer else (), strict=False)
            for text in texts[:1]
            if is_sound(fact, text, self._mends)
        }

    def best(self, wanted: Sequence[Facts]) -> dict[Facts, Sentence]:
        generated = self.generated([facts[0] for facts in wanted if len(facts) == 1])
        options = {x: self.options(x) for x in dict.fromkeys(wanted) if x not in generated}
        rivals = [each.text for some in options.values() if len(some) > 1 for each in some]
        scores = {}
        if self._fluency and rivals:
            scores = dict(zip(rivals, self._fluency(rivals), strict=True))
        return generated | {
            facts: max(some, key=lambda each: scores.get(each.text, 0.0))
            for facts, some in options.items()
        }

    def sentences(self, records: Sequence[Record]) -> list[list[Sentence]]:
        """Returns each record's sentences. With a `text_so_far`, only the last fact gets one."""
        plans = [[x.facts[-1:]] if x.text_so_far else self.plan(x.facts) for x in records]
        best = self.best([facts for plan in plans for facts in plan])
        return [[best[facts] for facts in plan] for plan in plans]

    def plan(self, facts: Facts) -> list[Facts]:
        """The facts of each sentence in turn. The first takes two, if a template has them."""
        facts = tuple(dict.fromkeys(by_subject(facts) if self._groups else facts))
        for other in facts[1:]:
            if self.options(opening := (facts[0], other)):
                return [opening, *((fact,) for fact in facts if fact not in opening)]
        return [(fact,) for fact in facts]


def is_sound(fact: Fact, text: str, mend: bool) -> bool:
    """Whether a generated text states both values and no other number.

    With `mend` it must also be one sentence that adds no name and no claim.
    """
    match = Matcher().match([fact], text)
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
