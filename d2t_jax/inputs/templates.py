"""Sentences with slots, which state one fact or two, and the order in which facts are told."""

import collections
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from d2t_jax.data.corpora.download import published_templates
from d2t_jax.data.readers.reading import read_lines
from d2t_jax.data.readers.table import plain
from d2t_jax.data.records import Fact
from d2t_jax.errors import UserError, require, unknown
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language.negation import ANSWERS
from d2t_jax.language.sentences import ended
from d2t_jax.matching import yes_no
from d2t_jax.matching.renderings import spelled
from d2t_jax.templates import Template

PUBLISHED = {
    "kasner:webnlg": ["webnlg/templates.json"],
    "kasner:e2e": ["e2e/templates.json", "e2e/templates_double.json"],
    "nlgi:webnlg": ["webnlg_templates.json"],
    "nlgi:e2e": ["e2e_templates.json"],
}
_EXAMPLE = '{"birthPlace": ["<subject> was born in <object>."]}'

Key = tuple[tuple[str, bool | None], ...]
"""For each fact, its predicate, and its answer if the template's wording gives that."""


class Templates:
    """Predicates are looked up without regard to case, spaces and underscores."""

    def __init__(self, table: Mapping[str, Any] | None = None) -> None:
        self.table = dict(table or {})
        """The templates in the form of their JSON file."""
        self._by_key: dict[Key, list[Template]] = {}
        for name, entry in self.table.items():
            for key, template in _entries(name, entry):
                self._by_key.setdefault(key, []).append(Template.parse(_tidied(template)))

    @classmethod
    def read(cls, names: Sequence[str]) -> "Templates":
        """Files or published sets. Where two have a predicate, the later one counts."""
        table: dict[str, Any] = {}
        for path in (path for name in names for path in _paths(name)):
            try:
                stored = json.loads("".join(read_lines(path)), object_pairs_hook=_without_repeats)
                require(isinstance(stored, dict), f"Write templates as {_EXAMPLE}.")
                replaced = set(map(plain, cls(stored).table))
                table = {x: table[x] for x in table if plain(x) not in replaced} | stored
            except ValueError as error:
                raise UserError(f"{path} is not JSON ({error}). Write it as {_EXAMPLE}.") from None
            except UserError as error:
                raise UserError(f"{path}: {error}") from None
        return cls(table)

    def of(self, facts: Sequence[Fact]) -> dict[str, str]:
        """Each sentence that states one fact, or two of one subject, with its template."""
        sentences: dict[str, str] = {}
        if len({fact.subject for fact in facts}) == 1:
            for ordered in dict.fromkeys([tuple(facts), tuple(facts[::-1])]):
                # A yes or a no has wording of its own, or fills a slot as any value does.
                kinds = [
                    [(plain(x.predicate), said) for said in (answer(x), None)] for x in ordered
                ]
                for key in itertools.product(*kinds):
                    for template in self._by_key.get(key, ()):
                        sentences.setdefault(template.fill(_values(ordered)), str(template))
        return sentences

    def first(self, fact: Fact) -> str:
        return next(iter(self.of([fact]) or fallback(fact)))


def answer(fact: Fact) -> bool | None:
    """Returns the answer of a yes/no attribute, and None for any other fact."""
    return (
        None if fact.object == fact.subject else yes_no.answer(fact.predicate, spelled(fact.object))
    )


def slot_name(fact: Fact) -> str:
    """A yes/no attribute has one for each answer: isFamilyFriendly and notFamilyFriendly."""
    said = answer(fact)
    if said is None:
        return fact.predicate
    return ("is" if said else "not") + fact.predicate[:1].upper() + fact.predicate[1:]


def fallback(fact: Fact, verbs: bool = False) -> dict[str, str]:
    """As `Templates.of`, where there is none. With `verbs`, isPartOf is the sentence's verb."""
    predicate = spell_predicate(fact.predicate)
    verb, _, rest = predicate.partition(" ")
    if (said := answer(fact)) is None:
        template = "The <predicate> of <subject> is <object>."
        if verbs and rest and verb in ("is", "was", "has"):
            template = "<subject> <predicate> <object>."
    elif verb == "has" and rest:
        template, predicate = f"<subject> has {'' if said else 'no '}<predicate>.", rest
    else:
        template = f"<subject> is {'' if said else 'not '}<predicate>."
        predicate = rest if verb == "is" and rest else predicate
    return {Template.parse(template).fill(_values([fact]) | {"predicate": predicate}): template}


def _values(facts: Sequence[Fact]) -> dict[str, str]:
    objects = {f"object{number}": spelled(fact.object) for number, fact in enumerate(facts, 1)}
    return {"subject": spelled(facts[0].subject), "object": objects["object1"], **objects}


def _entries(name: str, entry: Any) -> Iterator[tuple[Key, str]]:
    if isinstance(entry, dict):
        for said, templates in entry.items():
            if said.lower() not in ANSWERS:
                raise UserError(f"{name!r} has the key {said!r}. Only yes and no can stand there.")
            for template in _listed(name, templates):
                _check(name, template, {"subject"}, {"object"})
                yield ((plain(name), ANSWERS[said.lower()]),), template
        return
    for template in _listed(name, entry):
        if re.search(r"<object[12]>", template, re.IGNORECASE):
            yield _key_of_two(name, template), template
        else:
            _check(name, template, {"subject", "object"}, set())
            yield ((plain(name), None),), template


def _key_of_two(name: str, template: str) -> Key:
    parts = plain(name).split(",")
    require(
        len(parts) == 2,
        f"{name!r} has numbered objects, so it must name two predicates, as in 'area, food'.",
    )
    key: list[tuple[str, bool | None]] = []
    needed = {"subject"}
    for slot, part in zip(("object1", "object2"), parts, strict=True):
        answered = re.fullmatch("(is|not)(.+)", part)
        if answered and f"<{slot}>" not in template.lower():
            key.append((answered[2], answered[1] == "is"))
        else:
            key.append((part, None))
            needed.add(slot)
    _check(name, template, needed, set())
    return tuple(key)


def _listed(name: str, entry: Any) -> list[str]:
    templates = [entry] if isinstance(entry, str) else entry
    require(
        isinstance(templates, list) and all(isinstance(each, str) for each in templates),
        f"{name!r} must have a list of sentences, as in {_EXAMPLE}.",
    )
    return templates


def _check(name: str, template: str, needed: set[str], optional: set[str]) -> None:
    slots = {slot.name for slot in Template.parse(template).slots}
    require(
        needed <= slots <= needed | optional,
        f"The template {template!r} of {name!r} must have the slots "
        f"{' and '.join(f'<{slot}>' for slot in sorted(needed))}, and no others.",
    )


def _tidied(template: str) -> str:
    """Undoes the tokenisation that published templates have."""
    template = " ".join(template.split()).replace("`` ", '"').replace(" ''", '"')
    template = re.sub(r" (?=[.,;:](?: |$)|'s\b)", "", template)
    return ended(template)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would quietly keep the last of two equal keys."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        require(key not in found, f"{key!r} is given twice. Put its templates in one list.")
        found[key] = value
    return found


def _paths(name: str) -> list[Path]:
    if name.startswith(("kasner:", "nlgi:")):
        if name not in PUBLISHED:
            raise unknown("set of templates", name, PUBLISHED)
        return published_templates(name.partition(":")[0], PUBLISHED[name])
    path = Path(name).expanduser()
    require(path.is_file(), f"There is no file of templates at {path}. Check the path.")
    return [path]


def by_subject(facts: Sequence[Fact]) -> tuple[Fact, ...]:
    """Groups facts by subject, in an order in which each sentence follows from the one before.

    A fact whose object has facts of its own comes last in its group, and those facts follow it.
    """
    groups = collections.defaultdict(list)
    for fact in facts:
        groups[fact.subject].append(fact)
    objects = {fact.object for fact in facts}
    waiting = sorted(groups, key=objects.__contains__)[::-1]
    ordered: list[Fact] = []
    while waiting:
        group = sorted(groups.pop(waiting.pop(), ()), key=lambda fact: fact.object in groups)
        ordered += group
        waiting += [fact.object for fact in group if fact.object in groups]
    return tuple(ordered)
