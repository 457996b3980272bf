"""The checks that judge a text against its record, and the ranking of candidates by them.

A check is a function from a batch of records and texts to a verdict for each text. The guard never
asks which check found a fault.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence

from d2t_jax.checking.registered import Check
from d2t_jax.checking.verdicts import Fault, Verdict, combined
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language import markup
from d2t_jax.language.negation import is_yes_or_no
from d2t_jax.language.words import gender_of, lower_words, speaks_of_sex
from d2t_jax.matching import Alignment
from d2t_jax.matching.profile import DataProfile
from d2t_jax.matching.renderings import spelled
from d2t_jax.systems.base import Candidate, Output
from d2t_jax.templates import lexicon

_TITLES = {"mr": "he", "mrs": "she", "ms": "she", "miss": "she"}
_PLAIN_TAG = re.compile(r"""</?\w+(?: (?:class|style)=["'][^"']*["'])*\s*/?>|&#?\w+;""")


def default_checks(profile: DataProfile) -> list[Check]:
    return [functools.partial(check, profile) for check in (check_values, check_echo)]


def check_values(
    profile: DataProfile, records: Sequence[Record], texts: Sequence[str]
) -> list[Verdict]:
    """Finds the values that each text lacks, and the numbers and other rows' values that it has."""
    verdicts = []
    for alignment in map(profile.align, records, texts):
        faults = (
            *(Fault("missing", name) for name in alignment.lacking),
            *(Fault("number", number) for number in alignment.invented_numbers),
            *(Fault("claim", words) for words in alignment.foreign_values),
        )
        wrong = len(faults) / (len(faults) + len(alignment.stated)) if faults else 0
        verdicts.append(Verdict(faults, score=1 - wrong))
    return verdicts


def check_echo(
    profile: DataProfile, records: Sequence[Record], texts: Sequence[str]
) -> list[Verdict]:
    """Finds a text that copies its input, as "Mug | colour: red; height: 9" does."""
    # A table's examples may themselves have labels, as in "Colour: red."
    allows_labels = bool(profile.columns)
    return [_verdict("echo", _echo(x, allows_labels)) for x in map(profile.align, records, texts)]


def _echo(alignment: Alignment, allows_labels: bool) -> str:
    """The first name of a predicate that the text has as markup, and not as words."""
    text = _without_values(alignment)
    if not re.search(r"[|:=]", text):
        return ""
    predicates = dict.fromkeys(fact.predicate for fact in alignment.facts)
    labels = []
    for predicate in predicates:
        name = f"(?:{re.escape(predicate)}|{re.escape(spell_predicate(predicate))})"
        if markup := re.search(rf"""[|;"']\s*{name}["']?\s*[:|=]""", text, re.IGNORECASE):
            return markup[0]
        labels += re.findall(rf"(?<!\w){name}[*\s]*[:|=]", text, re.IGNORECASE)[:1]
    return labels[0] if 2 * len(labels) > len(predicates) and not allows_labels else ""


def _without_values(alignment: Alignment) -> str:
    """The text with a blank for each value that has markup of its own, such as "size: 9"."""
    text = alignment.text
    for start, end in alignment.spans:
        if re.search(r"[|:=]", text[start:end]):
            text = text[:start] + "_" * (end - start) + text[end:]
    return text


def check_sex(
    profile: DataProfile, records: Sequence[Record], texts: Sequence[str]
) -> list[Verdict]:
    """Finds a "he" or a "she" that the facts do not call for."""
    return [_verdict("claim", _guessed_pronoun(x)) for x in map(profile.align, records, texts)]


def _guessed_pronoun(alignment: Alignment) -> str:
    pronouns = [word for word in alignment.words if not word.value and gender_of(word.key, "en")]
    if not pronouns:
        return ""
    # A table's examples may call each of its boats "she".
    usual = {gender_of(word, "en") for word in alignment.usual_words} - {None}
    given = set().union(*map(_pronouns_given, alignment.facts))
    allowed = given or (usual if len(usual) == 1 else set())
    guessed = (word for word in pronouns if gender_of(word.key, "en") not in allowed)
    return next((alignment.quote([word]) for word in guessed), "")


def _pronouns_given(fact: Fact) -> set[str | None]:
    """Those that the fact calls for. A sex of "unknown" calls for none."""
    value = spelled(fact.object).lower()
    if not (speaks_of_sex(fact.predicate) or (value.isalpha() and speaks_of_sex(value))):
        return set()
    if is_yes_or_no(value):  # The entailment model judges "is female: no".
        return {"he", "she"}
    entries = lexicon.built_in().entries("sex", is_number=False)
    shown = {trait for entry in entries if entry.is_for(value) for trait in entry.shows}
    named = {_TITLES.get(word) or gender_of(word, "en") for word in lower_words(value)}
    return (named | shown) & {"he", "she"}


def check_hidden(records: Sequence[Record], texts: Sequence[str]) -> list[Verdict]:
    """Finds the words of a link, a comment or a script, which `d2t check` does not read."""
    verdicts = []
    for record, text in zip(records, texts, strict=True):
        hidden = []
        if (seen := markup.plain(text)) != text:
            known = set(lower_words(" ".join([seen, *itertools.chain(*record.facts)])))
            hidden = [word for word in lower_words(_PLAIN_TAG.sub(" ", text)) if word not in known]
        verdicts.append(_verdict("claim", " ".join(hidden)))
    return verdicts


def _verdict(kind: str, words: str) -> Verdict:
    return Verdict((Fault(kind, words),), score=0.0) if words else Verdict()


def in_words(verdict: Verdict) -> str:
    def described(fault: Fault) -> str:
        fact = f" ({fault.fact.predicate}: {fault.fact.object})" if fault.fact else ""
        return " ".join(f'{fault.kind}: "{fault.words}"{fact}'.split())

    return "; ".join(map(described, verdict.faults))


def passes(output: Output) -> bool:
    return not output.record.facts or (not output.candidates[0].hit_limit and output.findings.ok)


def checked(checks: Sequence[Check], outputs: Sequence[Output]) -> list[Output]:
    """The outputs, each with the verdict of all checks on its text."""
    verdicts = _verdicts(checks, [(output.record, output.text) for output in outputs])
    return [x._replace(verdict=verdict) for x, verdict in zip(outputs, verdicts, strict=True)]


def reranked(checks: Sequence[Check], outputs: Sequence[Output]) -> list[Output]:
    """As `checked`, with the best of each output's candidates and spares first."""
    outputs = checked(checks, outputs)
    rivals = list(map(_rivals, outputs))
    pairs = [(x.record, y.text) for x, some in zip(outputs, rivals, strict=True) for y in some]
    verdicts = iter(_verdicts(checks, pairs))
    for index, (output, some) in enumerate(zip(outputs, rivals, strict=True)):
        if some:
            judged = [(output.candidates[0], output.findings), *((x, next(verdicts)) for x in some)]
            judged.sort(key=lambda pair: _severity(*pair))
            best = [candidate for candidate, _ in judged[: len(output.candidates)]]
            outputs[index] = output._replace(candidates=best, spares=(), verdict=judged[0][1])
    return outputs


def _verdicts(checks: Sequence[Check], pairs: Iterable[tuple[Record, str]]) -> list[Verdict]:
    """A record without facts has nothing to check."""
    pairs = list(pairs)
    records = [record for record, _ in pairs if record.facts]
    texts = [text for record, text in pairs if record.facts]
    found = [iter(check(records, texts)) for check in checks if records]
    return [combined([next(x) for x in found if record.facts]) for record, _ in pairs]


def _rivals(output: Output) -> list[Candidate]:
    """The other texts to rank. No spare can beat a text that passes."""
    if not output.record.facts or (len(output.candidates) == 1 and passes(output)):
        return []
    return [*output.candidates[1:], *output.spares]


def _severity(candidate: Candidate, verdict: Verdict) -> tuple[bool, bool, int]:
    """An unfinished text is the worst. A text that says something false comes next."""
    omissions = len(verdict.words("missing"))
    return candidate.hit_limit, len(verdict.faults) > omissions, omissions
