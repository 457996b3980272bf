"""Judges a free edit by the ways in which the training texts word each relation.

A broken edit keeps all its values, so only the words between them can give it away. "It serves the
city of Abilene is part of Texas" has "Abilene" between words that no writer put around a city.
"""

import collections
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from d2t_jax.checking.verifier import check_rules
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language.senses import LINKING, senses
from d2t_jax.language.words import RELATIVES
from d2t_jax.matching import align
from d2t_jax.matching.profile import DataProfile
from d2t_jax.templates import Template
from d2t_jax.templates.mining import mine

_CONNECTOR = re.compile(r"[.,;]|\b(?:and|which|who|whose|where|that)\b")
_PHRASE_END = re.compile(rf"$| ?(?:{_CONNECTOR.pattern}|(?:in|is|are)\b)")
_OPENING = re.compile(r"\.\s*(?:the)?$")
_MUTE = re.compile(r"(?:[,\s()_]|\b(?:and|the|in|at|of|from|by|an?)\b)*")
"""These words name no relation."""
_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had)\b")
_NO_SUBJECT = "(?!(?:the|its?|his|her?|she|they|their|_) )"
_OF_AN_ATTRIBUTE = re.compile(
    r"(?:\b(?:the|its|his|her|their|whose)|'s) [\w ]+ (?:is|are|was|were) (?:the |in )?_[\w ]*$"
)
"""The clause's subject is an attribute, as in "The height of Ada is 170"."""
_SLIPS = re.compile(
    r"^,? ?and (?:<predicate> (?:is|are|was)|(?:the )?<predicate> _.*after (?:is|are|was|were)"
    rf"|{_NO_SUBJECT}.*an attribute)"
)
"""Faulty phrasings that are common in training texts: no article, verb or subject after "and"."""
_FAULTS_OF_A_SENTENCE = {
    "a comma between two verbs": re.compile(rf"\. [^.,]*{_VERB.pattern}[^.]*, {_VERB.pattern}"),
    "a verb for the wrong subject": re.compile(
        rf"\. the [\w ]+ (?:of|at) (?:the )?_ [^.]* and {_NO_SUBJECT}"
    ),
    # "Where _" is a known phrasing, since a later value may bring its words: "and _ are leaders".
    "a clause without a relation": re.compile(
        rf"\b(?:{'|'.join(sorted(RELATIVES))}) (?:the )?_{_MUTE.pattern}"
        rf"(?:\.(?! {_VERB.pattern})|\band (?!(?:the )?_))"
    ),
}
"""These span more words than a phrasing does. They are sought in a text with _ for each value."""
_FEWEST_TEXTS = 3
"""What fewer texts have may be a slip of their writers, or of the matcher."""


def learn_phrasings(records: Iterable[Record]) -> set[str]:
    """The phrasings that several training texts share.

    A text in which the matcher misses a value is skipped, since its words for that value would
    count as a neighbour's phrasing.
    """
    texts = dict.fromkeys((x.facts, text) for x in records for text in x.references)
    whole = (each for each in texts if not align(*each).missing)
    found = ({*phrasings(*each), *_with_article(mine(align(*each)))} for each in whole)
    counts = collections.Counter(itertools.chain.from_iterable(found))
    return {x for x, count in counts.items() if count >= _FEWEST_TEXTS and not _SLIPS.match(x)}


def unheard(known: Collection[str], facts: Sequence[Fact], source: str, edited: str) -> str | None:
    """Describes the first new word or phrasing in `edited`, or returns None.

    A word is new if the source and the predicates lack it, and a phrasing if the source and `known`
    do.
    """
    # "Is a dish from" is a common phrasing of `country`, and false of a book.
    said = senses(" ".join([source, *LINKING, *(spell_predicate(x.predicate) for x in facts)]))
    if facts and (added := [word for word in edited.split() if not senses(word) <= said]):
        return f'a word that no fact has: "{added[0]}"'
    own = set(phrasings(facts, source))
    new = (x for x in phrasings(facts, edited) if x not in known and x not in own)
    return next((f'an unknown phrasing: "{x.partition(" | ")[0]}"' for x in new), None)


def new_untruth(
    known: Collection[str], facts: Sequence[Fact], source: str, edited: str
) -> str | None:
    """Describes a fault that the edit added, or returns None.

    That is an unknown word, phrasing or article, a broken sentence, or a fault by the rules of `d2t
    check`.
    """
    if wording := unheard(known, facts, source, edited):
        return wording
    old, new = mine(align(facts, source)), mine(align(facts, edited))
    for name in sorted(_with_article(new) - _with_article(old)):
        if name not in known:
            return f'an unknown article: "{name}"'
    blanked = [" _ ".join(_gaps(template)) for template in (old, new)]
    for name, pattern in _FAULTS_OF_A_SENTENCE.items():
        if len(pattern.findall(blanked[1])) > len(pattern.findall(blanked[0])):
            return name
    verdicts = check_rules(DataProfile(), [Record(tuple(facts))] * 2, [source, edited])
    before, after = (collections.Counter(x.kind for x in each.faults) for each in verdicts)
    added = (fault for fault in verdicts[1].faults if after[fault.kind] > before[fault.kind])
    return next((f'{fault.kind}: "{fault.words}"' for fault in added), None)


def phrasings(facts: Sequence[Fact], text: str) -> Iterator[str]:
    """Describes each mention of a value: its words, its relation, and where its subject stands.

    "… and has a runway length of 3500." gives "and has a <predicate> of _ | topic, sibling".
    Wording that names its predicate holds for any predicate, and so for one that training lacked.
    """
    template = mine(align(facts, text))
    named, gaps = template.slots, _gaps(template)
    unsaid = list(facts)
    topic, verb, is_bare, earlier = "", "", False, None
    for index, mention in enumerate(named):
        before, after = gaps[index : index + 2]
        # The words up to a connector belong to the value before it, and the rest to the next one.
        lead = before[found.start() :] if (found := _CONNECTOR.search(before)) else before
        trail = _CONNECTOR.split(after)[0] if index + 1 < len(named) else after.removesuffix(".")
        words, opens = f"{lead} _ {trail}".strip(), bool(_OPENING.search(lead))
        was_bare = is_bare and not lead.startswith(".")
        is_bare = opens or (was_bare and bool(_MUTE.fullmatch(before)))
        places = {"no verb yet": was_bare, "cut short": is_bare and after.startswith(".")}
        # "And the code X" borrows a verb, and "and X" borrows a whole relation.
        verb = "".join(_VERB.findall(before)[-1:]) or ("" if lead.startswith(".") else verb)
        places[f"after {verb}"] = bool(verb) and not _VERB.search(words)
        said = " _ ".join(gaps[max(0, index - 2) : index]) + f" _ {before.removesuffix(lead)}"
        places["after an attribute"] = "." not in before and bool(_OF_AN_ATTRIBUTE.search(said))
        if earlier and _MUTE.fullmatch(words):
            places[f"after {earlier.predicate}"] = True
        if fact := next((x for x in unsaid if x.object == mention.name), None):
            unsaid.remove(fact)
            predicate = spell_predicate(fact.predicate).lower()
            words, count = re.subn(rf"\b{re.escape(predicate)}\b", "<predicate>", words)
            words += "" if count else f" | {predicate}"
            following = [x.name for x in named[index + 1 : index + 2] if "." not in after]
            subjects = {
                "topic": fact.subject == topic,
                "last": index > 0 and fact.subject == named[index - 1].name,
                "sibling": earlier is not None and earlier.subject == fact.subject,
                "listed": earlier is not None and earlier[:2] == fact[:2],
            }
            places |= {"next": True} if fact.subject in following else subjects
        yield f"{words} | {', '.join(place for place, holds in places.items() if holds)}"
        if opens or not topic or (lead.startswith(".") and not fact):
            topic = mention.name
        earlier = fact


def _with_article(template: Template) -> set[str]:
    """The values that are a whole phrase after "the", which suits "the Alps" and not "India"."""
    texts = template.texts
    return {
        f"the {slot.name}"
        for before, slot, after in zip(texts, template.slots, texts[1:], strict=False)
        if before.endswith(" the ") and _PHRASE_END.match(after)
    }


def _gaps(template: Template) -> list[str]:
    """The words before, between and after the slots. A full stop precedes each sentence."""
    first, *others = (text.lower().strip() for text in template.texts)
    return [f". {first}".strip(), *others]
