"""The ways in which a true draft is made false.

Each function changes the draft at one of its claims and returns True, or finds that it does not
apply and returns False.
"""

import re
from collections.abc import Callable

from d2t_jax.checking.queries import attribute
from d2t_jax.language.stems import stem
from d2t_jax.systems.checker.drafts import SLOT, Cell, Draft, kind_of, reversed_wording, whole
from d2t_jax.systems.checker.sentences import Claim, denied, wrong
from d2t_jax.systems.checker.topics import SUBJECT

_PLACES = ("<city>", "<region>", "<country>")
_TRIES = 20


def reversal(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """As in "Kestrel directed Ida"."""
    wording = draft.wording(cell)
    has_both = SLOT.findall(wording) == [""] and (SUBJECT in wording or wording[0].islower())
    is_entity = cell.linked or cell.entity.topic.is_borrowed
    is_name = cell.kind == "name" or (cell.kind == "word" and is_entity)
    if not (has_both and is_name) or cell.column.is_mutual:
        return False
    return _reword(draft, cell, claim, reversed_wording(wording))


def exchanged_roles(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """The subject is called by its column's name: "Ada is a genre of jazz"."""
    name = attribute(cell.name)
    is_class = _stems(name) & _stems(draft.topics.pool("class"))
    if is_class or cell.column.is_mutual or not (cell.is_noun and cell.kind in ("name", "word")):
        return False
    return _reword(draft, cell, claim, f"is {draft.draw('a|the')} {name} of {{}}")


def guess(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """The words that a small model falls back on for a predicate that it does not know."""
    wording, own = draft.draw("<guess>"), cell.column.wordings
    is_class = any(" a {}" in each for each in own) and " a " in wording
    may_hold = is_class or cell.column.pattern in _PLACES or _stems(wording) & _stems_of(cell)
    if may_hold or cell.kind not in ("name", "word") or not cell.entity.topic.nouns:
        return False
    return _reword(draft, cell, claim, wording)


def near_miss(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """One of the false wordings that the column lists."""
    listed = cell.column.false_wordings
    return bool(listed) and _reword(draft, cell, claim, draft.rng.choice(listed))


def other_predicate(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """The value in the words of another column, of this topic or of any."""
    topic = cell.entity.topic
    if draft.chance(0.2):
        topic = draft.rng.choice([each for each in draft.topics.made_up.values() if each.nouns])
    for column in draft.rng.sample(topic.columns, min(8, len(topic.columns))):
        wording = draft.rng.choice(column.wordings)
        is_apart = _stems(wording) and not _stems_of(cell) & _stems(*column.names, wording)
        is_alike = kind_of(draft.draw(column.pattern)) == cell.kind
        if is_apart and is_alike and wording[0] not in "+," and SLOT.findall(wording) == [""]:
            return _reword(draft, cell, claim, wording)
    return False


def other_subject(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """The record has the fact of one entity, and the sentence gives it to another."""
    entities = (each for x in draft.cells.values() for each in (x.entity, x.linked) if each)
    others = [x for x in dict.fromkeys(entities) if x.name not in (cell.entity.name, cell.value)]
    # What lies in a town also lies in its country.
    may_hold = cell.column.pattern == "<country>" or claim.words.startswith(",")
    if may_hold or not (others and draft.noun) or len(claim.facts) > len(cell.facts):
        return False
    other, claim.is_false = draft.rng.choice(others), True
    if other.topic is cell.entity.topic and draft.chance(0.5):
        cell.facts = [fact._replace(subject=other.name) for fact in cell.facts]
        return True
    _withdraw(draft, claim)
    claim.subject = other
    hosts = [x for x in draft.claims if x.words.endswith(other.name) and _is_open(x)]
    if hosts and claim.may_be_aside and not claim.aside:
        hosts[0].aside = claim
    else:
        draft.claims.append(claim)
    return True


def run_on(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """A claim about the main subject runs on from a clause that has another.

    In "The owner of Kestrel is Ida and is in Oslo", it is the owner who is in Oslo.
    """
    if claim.subject is not draft.main or claim.aside or not claim.is_predicate:
        return False
    hosts = [x.aside for x in draft.claims if x.aside and x.aside.is_predicate]
    hosts += [x for x in draft.claims if x.words.startswith(f"{SUBJECT}'s ") and not x.aside]
    if not hosts or cell.column.pattern == "<country>":
        return False
    _withdraw(draft, claim)
    hosts[0].words += f" and {wrong(claim.words)}"
    return True


def swapped_value(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """The claim has another cell's value, and that cell's claim, if there is one, has this."""
    if not (alike := _alike(draft, cell)):
        return False
    other = draft.rng.choice(alike)
    is_swapped = _put(draft, cell, claim, other.values[0])
    if is_swapped and other in draft.told:
        _put(draft, other, draft.told[other], cell.values[0])
    return is_swapped


def other_value(draft: Draft, cell: Cell, claim: Claim) -> bool:
    return _put(draft, cell, claim, draft.draw(cell.column.pattern))


def other_answer(draft: Draft, cell: Cell, claim: Claim) -> bool:
    if cell.kind != "answer":
        return False
    return _reword(draft, cell, claim, draft.answer(cell.column, cell.value != "yes"))


def denial(draft: Draft, cell: Cell, claim: Claim) -> bool:
    if cell.kind == "answer" or not (words := denied(claim.words)):
        return False
    claim.words, claim.is_false = words, True
    return True


def wrong_merge(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """Another column's value joins a list: "was made by Ada and Oslo"."""
    if cell.kind == "number" or not _ends_in_value(cell, claim):
        return False
    others = [other for other in _alike(draft, cell) if other.column is not cell.column]
    return _append(draft, claim, " and ", others)


def wrong_apposition(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """A place is put in one that the record has for another reason: "Busan, Seoul"."""
    if cell.column.pattern not in _PLACES or not _ends_in_value(cell, claim):
        return False
    entity = draft.rng.choice([each.linked or each.entity for each in draft.cells.values()])
    if places := [column for column in entity.topic.columns if column.pattern in _PLACES]:
        draft.cell(entity, draft.rng.choice(places))

    def is_elsewhere(other: Cell) -> bool:
        is_wider = other.column.pattern not in ("<city>", cell.column.pattern)
        may_hold = is_wider and other.entity in (cell.entity, cell.linked)
        return other.column.pattern in _PLACES and other.value != cell.value and not may_hold

    return _append(draft, claim, ", ", list(filter(is_elsewhere, draft.cells.values())))


def unknown_fact(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """The record loses the fact that the claim states."""
    if len(draft.cells) == 1 or not cell.entity.topic.has_subject:
        return False
    cell.facts, claim.is_false = [], True
    return True


def invention(draft: Draft, cell: Cell, claim: Claim) -> bool:
    words = draft.draw("+<epithet>" if draft.noun and draft.chance(0.3) else "<invention>")
    if draft.chance(0.3):
        draft.claims.clear()
    place = draft.rng.randint(0, len(draft.claims))
    draft.claims.insert(place, Claim(draft.main, words, [], is_false=True))
    return True


def added_detail(draft: Draft, cell: Cell, claim: Claim) -> bool:
    link, pattern = " ", "<aside>"
    if _ends_in_value(cell, claim) and draft.chance(0.6):
        if cell.column.pattern == "<city>":
            link, pattern = ", ", "<province>|<land>"
        elif cell.kind in ("name", "word"):
            link, pattern = " and ", cell.column.pattern
    detail = whole(draft.draw(pattern))
    is_known = any(whole(x) in detail for other in draft.cells.values() for x in other.values)
    if is_known or not _is_open(claim):
        return False
    claim.words += link + wrong(detail)
    return True


def other_noun(draft: Draft, cell: Cell, claim: Claim) -> bool:
    """A football club is called an airport."""
    own = draft.main.topic
    other = draft.rng.choice([each for each in draft.topics.made_up.values() if each.nouns])
    is_vague = {"product", "entity", *own.nouns}.intersection(other.nouns)
    if is_vague or not draft.noun or (own.is_person and other.is_person):
        return False
    draft.noun = wrong(other.nouns[0])
    return True


_WEIGHTS: dict[Callable[[Draft, Cell, Claim], bool], float] = {
    reversal: 4,
    exchanged_roles: 2.5,
    guess: 2.5,
    near_miss: 3,
    other_predicate: 2,
    other_subject: 7,
    run_on: 8,
    swapped_value: 3,
    other_value: 0.7,
    other_answer: 10,
    denial: 0.35,
    wrong_merge: 2,
    wrong_apposition: 10,
    unknown_fact: 0.8,
    invention: 1.5,
    added_detail: 1,
    other_noun: 0.4,
}
"""How often each is tried. One that seldom applies is tried more."""


def corrupt(draft: Draft) -> str:
    """Returns the name of the corruption, or "" if none applied."""
    for corruption in draft.rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=_TRIES):
        if corruption(draft, *draft.rng.choice(list(draft.told.items()))):
            return corruption.__name__
    return ""


def _reword(draft: Draft, cell: Cell, claim: Claim, wording: str, value: str | None = None) -> bool:
    false = draft.claim(cell, wording, value)
    if false.words == claim.words or not (claim in draft.claims or false.may_be_aside):
        return False
    claim.words, claim.is_false = false.words, True
    if claim.aside and (false.is_modifier or not false.words.endswith(claim.aside.subject.name)):
        claim.aside = None
    return True


def _put(draft: Draft, cell: Cell, claim: Claim, value: str) -> bool:
    """Words the claim anew, with `value` in the place of the cell's."""
    wording = draft.wording(cell)
    slots = [slot for slot in SLOT.findall(wording) if len(slot) <= 1]
    if len(slots) != 1 or whole(value) in map(whole, cell.values):
        return False
    said = draft.said(value, slots[0])
    is_own = any(said in each for each in cell.values)
    return not is_own and _reword(draft, cell, claim, wording, wrong(said))


def _append(draft: Draft, claim: Claim, link: str, others: list[Cell]) -> bool:
    """Adds another cell's value to the claim, in place of that cell's own claim."""
    if others:
        other = draft.rng.choice(others)
        if (own := draft.told.get(other)) and own.aside is not claim:
            _withdraw(draft, own)
        claim.words += link + wrong(other.value)
    return bool(others)


def _withdraw(draft: Draft, claim: Claim) -> None:
    draft.claims = [each for each in draft.claims if each is not claim]
    for host in draft.claims:
        host.aside = None if host.aside is claim else host.aside


def _alike(draft: Draft, cell: Cell) -> list[Cell]:
    draft.add_sibling(cell)
    of_kind = (x for x in draft.cells.values() if x.kind == cell.kind != "answer")
    return [other for other in of_kind if set(other.values).isdisjoint(cell.values)]


def _is_open(claim: Claim) -> bool:
    """Whether words can be added at its end."""
    return not (claim.aside or claim.words[0] in "+,")


def _ends_in_value(cell: Cell, claim: Claim) -> bool:
    return _is_open(claim) and claim.words.endswith(whole(cell.values[-1]))


def _stems_of(cell: Cell) -> set[str]:
    return _stems(*cell.column.names, *cell.column.wordings)


def _stems(*phrases: str) -> set[str]:
    return {stem(word.lower()) for word in re.findall(r"[A-Za-z][a-z]{3,}", " ".join(phrases))}
