"""Joins claims into a sentence in one of the many ways that writers and chat models do."""

import dataclasses
import random
import re
from collections.abc import Sequence

from d2t_jax.data.records import Fact
from d2t_jax.language import grammar
from d2t_jax.systems.checker.topics import SUBJECT, Topic, Topics
from d2t_jax.templates.clauses import listed

WRONG_START, WRONG_END = "\ue000", "\ue001"
"""These enclose the words that make a sentence false."""
CLAUSE = "\ue002"
"""This starts a clause that begins with a value, lest a small letter make it a verb phrase."""
_AUXILIARY = re.compile(r"(is|was|has been|has|had) (?!not?\b)")
_THIRD_PERSON = re.compile(r"([a-z]{2,}?)(ies|(?<=[xo])es|(?<=[cs]h)es|(?<=ss)es|s)\b")


@dataclasses.dataclass(eq=False)
class Entity:
    name: str
    topic: Topic
    pronouns: tuple[str, str]


@dataclasses.dataclass(eq=False)
class Claim:
    subject: Entity
    words: str
    """A wording whose slots are filled, all but the subject's."""
    facts: list[Fact]
    """What it states, or would state if it were true."""
    is_false: bool = False
    aside: "Claim | None" = None
    """A claim about the entity with whose name the words end."""

    @property
    def is_modifier(self) -> bool:
        return self.words.startswith("+")

    @property
    def is_predicate(self) -> bool:
        return SUBJECT not in self.words and self.words[0].islower()

    @property
    def may_be_aside(self) -> bool:
        """Whether it can follow its subject's name: ", which", ", whose", ", where" or a comma."""
        return self.is_predicate or bool(re.match(r",|@'s |[^@]* in @$", self.words))

    def marked(self, words: str) -> str:
        return wrong(words) if self.is_false and WRONG_START not in words else words


def wrong(words: str) -> str:
    return f"{WRONG_START}{words}{WRONG_END}"


def denied(words: str) -> str | None:
    """The opposite of a verb phrase or a clause, if a rule can make it."""
    if re.match(r"has an? ", words):
        return re.sub(r"has an? ", "has no ", words, count=1)
    if found := re.search(r"\b(is|was|are|were|will|can|has(?= been))\b(?! not?\b)", words):
        return f"{words[: found.end()]} not{words[found.end() :]}"
    if words.startswith("has "):
        return None if words.startswith("has no") else f"does not have {words[4:]}"
    if found := _THIRD_PERSON.match(words):
        return f"does not {_base(found)}{words[found.end() :]}"
    return f"never {words}" if re.match(r"[a-z]+ed\b", words) else None


class Writer:
    def __init__(self, topics: Topics, rng: random.Random) -> None:
        self._topics, self._rng = topics, rng

    def sentence(self, claims: Sequence[Claim], may_refer: bool, noun: str) -> str:
        """With `may_refer`, a pronoun or "the `noun`" may stand for the first claim's subject."""
        main, parts = claims[0].subject, []
        for subject in dict.fromkeys(claim.subject for claim in claims):
            own = [claim for claim in claims if claim.subject is subject]
            is_main = subject is main
            parts += self._clauses(own, may_refer and is_main, noun if is_main else "")
        words = parts[0]
        for part in parts[1:]:
            words += self._rng.choice([", and ", " and ", ", while ", "; "]) + part
        if self._chance(0.08):
            words = f"{self._draw('<opener>')} {words}"
        if self._chance(0.06) and not main.topic.is_person:
            words += f", {self._draw('<flourish>')}"
        words = re.sub(r"\b([Aa])n? (?=\ue000?([^\s\ue000]+))", _article, words)
        return re.sub(r"^\W*\w", lambda start: start[0].upper(), words).rstrip(".") + "."

    def _clauses(self, claims: Sequence[Claim], may_refer: bool, noun: str) -> list[str]:
        """The main clauses that make these claims about one subject."""
        entity = claims[0].subject
        modifiers = [claim.marked(claim.words[1:]) for claim in claims if claim.is_modifier]
        predicates = sorted((x for x in claims if x.is_predicate), key=lambda x: bool(x.aside))
        others = [claim for claim in claims if not (claim.is_modifier or claim.is_predicate)]
        if noun and self._chance(0.06) and not entity.topic.is_person:
            modifiers.insert(0, self._draw("<praise>"))
        kind = " ".join([*modifiers, noun or (entity.topic.nouns or ["one"])[0]])
        clauses = []
        if modifiers or predicates or WRONG_START in noun:
            is_due = bool(modifiers) or WRONG_START in noun or bool(noun and self._chance(0.2))
            clauses.append(self._main(entity, predicates, kind if is_due else "", may_refer, noun))
        for claim in others:
            words = self._with_subject(claim, may_refer or bool(clauses), noun)
            clauses.append(claim.marked(words) + self._aside(claim))
        return clauses

    def _main(
        self, entity: Entity, predicates: list[Claim], kind: str, may_refer: bool, noun: str
    ) -> str:
        subject, before, after = self._called(entity, may_refer, noun), "", ""
        relative = "who" if entity.topic.is_person else "which"
        if len(predicates) > 1 and (phrase := self._phrase(predicates[0])) and self._chance(0.3):
            before, predicates = f"{phrase}, ", predicates[1:]
        is_open = len(predicates) > 1 and not predicates[-2].aside
        if is_open and (phrase := self._phrase(predicates[-1])) and self._chance(0.3):
            after, predicates = self._rng.choice([", ", ", ", " "]) + phrase, predicates[:-1]
        if kind and (not predicates or self._chance(0.5)):
            said = f"is a {kind}"
            is_open = len(predicates) == 1 or bool(predicates and not predicates[0].aside)
            if is_open and (phrase := self._phrase(predicates[0])) and self._chance(0.7):
                said, predicates = f"{said} {phrase}", predicates[1:]
            if predicates:
                link = self._rng.choice(["and", relative, "that"])
                said += f" {link} {self._coordinated(predicates)}"
            return f"{before}{subject} {said}{after}"
        if kind:
            named = [f"{entity.name}, a {kind},", f"the {kind} {entity.name}"]
            subject = self._rng.choice([f"this {kind}", f"the {kind}"] if may_refer else named)
        elif len(predicates) > 1 and subject not in entity.pronouns and self._chance(0.25):
            first, *predicates = predicates
            inserted = self._phrase(first) if self._chance(0.4) else None
            subject += f", {inserted or f'{relative} {self._coordinated([first])}'},"
        return f"{before}{subject} {self._coordinated(predicates)}{after}"

    def _coordinated(self, predicates: Sequence[Claim]) -> str:
        """A list of verb phrases, in which "has a lift and has a garden" may lose a verb."""
        items, last = [], ""
        for claim in predicates:
            found = _AUXILIARY.match(claim.words)
            verb, words = found[0] if found else "", claim.words
            if verb and verb == last and " the " not in words[:9] and self._chance(0.7):
                words = words.removeprefix(verb)
            elif verb == "has " and re.match(r"has (?:an? |\d)", words) and self._chance(0.25):
                words = self._draw("features|boasts|offers|also has|comes with") + words[3:]
            items.append(claim.marked(words) + self._aside(claim))
            last = "" if claim.aside else verb
        if len(items) > 1 and (predicates[-2].aside or self._chance(0.3)):
            return f"{', '.join(items[:-1])}, and {items[-1]}"
        return listed(items)

    def _phrase(self, claim: Claim) -> str | None:
        """A verb phrase without a finite verb: "born in Oslo", "with a lift", "weighing 2 kg"."""
        if found := re.match(r"(?:is|was) (?=\w+(?:ed|en|orn|ade|ilt)\b|in |from )", claim.words):
            words = claim.words[found.end() :]
        elif re.match(r"has (?:an? |\d|no )", claim.words):
            words = self._draw("with|with|featuring|having") + claim.words[3:]
        elif (found := _THIRD_PERSON.match(claim.words)) and found[0] not in ("was", "has", "does"):
            words = _present_participle(_base(found)) + claim.words[found.end() :]
        else:
            return None
        return claim.marked(words) + self._aside(claim)

    def _aside(self, claim: Claim) -> str:
        if not (aside := claim.aside):
            return ""
        if aside.words.startswith(","):
            return aside.marked(aside.words)
        if aside.is_predicate:
            relative = "who" if aside.subject.topic.is_person else "which"
            phrase = self._phrase(aside) if self._chance(0.2) else None
            return f", {phrase or f'{relative} {aside.marked(aside.words)}'}"
        if aside.words.startswith(f"{SUBJECT}'s "):
            link = "whose" if aside.subject.topic.is_person else self._draw("whose|where the")
            return f", {link} {aside.marked(aside.words[4:])}"
        return f", where {aside.marked(aside.words.replace(' in @', ''))}"

    def _with_subject(self, claim: Claim, may_refer: bool, noun: str) -> str:
        entity, words = claim.subject, claim.words
        if re.match(r"(?:The|An?|In|It|There|This|On|For|By|Expect|People) ", words):
            words = words[0].lower() + words[1:]
        if may_refer and self._chance(0.7):
            owner = entity.pronouns[1] if entity.topic.is_person else self._draw("its|its|the")
            words = words.replace(f"{SUBJECT}'s", owner)
        elif self._chance(0.5):
            words = re.sub(r"^@'s ([\w ]+?) (is|was) ", r"the \1 of @ \2 ", words)
        is_first = words.startswith(f"{SUBJECT} ")
        name = self._called(entity, may_refer, noun)
        if name in entity.pronouns and not is_first:
            is_object = re.search(r"(?<![Tt]he)(?<! of) @$", words)
            name = {"he": "him", "she": "her"}.get(name, name) if is_object else entity.name
        return words.replace(SUBJECT, name)

    def _called(self, entity: Entity, may_refer: bool, noun: str) -> str:
        if not may_refer or not entity.topic.has_subject:
            return entity.name
        if entity.topic.is_person and self._chance(0.25):
            return entity.name.split()[-1]
        if noun and WRONG_START not in noun and self._chance(0.35):
            return f"{self._draw('the|the|this')} {noun}"
        return entity.pronouns[0]

    def _draw(self, pattern: str) -> str:
        return self._topics.draw(pattern, self._rng)

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability


def _base(verb: re.Match[str]) -> str:
    return verb[1] + ("y" if verb[2] == "ies" else "")


def _present_participle(base: str) -> str:
    if re.fullmatch(r"[^aeiou]+[aeiou][nprt]", base):
        return f"{base}{base[-1]}ing"
    return re.sub(r"(?<!e)e$", "", re.sub(r"ie$", "y", base)) + "ing"


def _article(found: re.Match[str]) -> str:
    return f"{found[1]}n " if grammar.takes_an(found[2]) else f"{found[1]} "
