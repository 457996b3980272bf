"""What a model's training data shows: its columns, its language and its words for values.

The guard and the checker align texts with this profile, which a run stores as guard.json.
"""

import collections
import dataclasses
import functools
import hashlib
import json
import logging
import re
from collections.abc import Iterable, Sequence

from d2t_jax.data import flags
from d2t_jax.data.cache import derived_value
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import spread
from d2t_jax.data.stored import content_digest
from d2t_jax.language import Language
from d2t_jax.matching import Alignment, Matcher
from d2t_jax.matching.schema import (
    Column,
    TableSchema,
    foreign_values,
    learn_boilerplate,
    learn_columns,
    usual_words,
)

FILE = "guard.json"

_logger = logging.getLogger(__name__)
_MOST_FOR_ALIASES = 20_000
_SAMPLE = 1000
_SAMPLE_OF_ROWS = 300
_ENOUGH_TO_TELL = 5
_MOST_SHOWN = 5
_MOST_KEPT = 1 << 11
_LEAST_COPIED = 0.8
"""A column is a count if its texts spell out this share of its ones."""
_WORD = re.compile(r"[^\W_]+")
_NUMBER_OR_LETTER = re.compile(r"\d+(?:\.0)?|[A-Za-z]")


@dataclasses.dataclass(frozen=True)
class DataProfile:
    """What was learned from the training records. The defaults suit a model whose data is unknown.

    `Matcher` explains `aliases`, `phrases`, `inflected` and `decimal_comma`.
    """

    most_facts: int = 7
    """The number of facts in the largest training input."""
    aliases: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    phrases: dict[str, dict[str, list[str]]] = dataclasses.field(default_factory=dict)
    inflected: list[str] = dataclasses.field(default_factory=list)
    decimal_comma: bool = False
    flags: dict[str, bool] = dataclasses.field(default_factory=dict)
    """For each column of whole numbers or letters, whether those say yes and no."""
    columns: TableSchema = dataclasses.field(default_factory=dict)
    """Empty unless the training data is a table."""
    refrain: list[str] = dataclasses.field(default_factory=list)
    """Boilerplate: words that most of a table's texts have, which are therefore no added claim."""
    language: str | None = None
    """The code of the texts' language."""
    predicates: list[str] | None = None
    """Digests of those that the model was trained on, so that an export need not name them."""

    @classmethod
    def learn(cls, train: Sequence[Record]) -> "DataProfile":
        sizes = (len(record.facts) for record in train if record.references)
        sample = spread(train, _MOST_FOR_ALIASES)
        known = cls(max(sizes, default=0) or cls.most_facts, flags=_learn_flags(sample))
        matcher = Matcher.learn(
            Record(known.interpret(record).facts_to_state, record.references) for record in sample
        )
        rows = [known.interpret(record) for record in sample if record.references]
        read = spread(rows, _SAMPLE_OF_ROWS)
        columns = learn_columns(rows, read, matcher)
        return dataclasses.replace(
            known,
            predicates=predicate_digests(
                y.predicate for x in train if x.references for y in x.facts
            ),
            columns=columns,
            refrain=learn_boilerplate(columns, read),
            aliases=matcher.aliases,
            phrases=matcher.phrases,
            inflected=sorted(matcher.inflected),
            decimal_comma=matcher.decimal_comma,
            language=language_of(read, [x.references[0] for x in read]).code if read else None,
        )

    @classmethod
    def from_json(cls, text: str) -> "DataProfile":
        stored = json.loads(text)
        stored.pop("knows_parts", None)  # Earlier runs have it.
        columns = {name: Column(**each) for name, each in stored.pop("columns", {}).items()}
        return cls(**stored, columns=columns)

    def knows(self, predicate: str) -> bool:
        """Whether training had the predicate, however it spelled that."""
        return _digest(predicate) in self._known_predicates

    @functools.cached_property
    def _known_predicates(self) -> frozenset[str]:
        return frozenset(self.predicates or ())

    def matcher(self) -> Matcher:
        return Matcher(self.aliases, self.phrases, self.inflected, self.decimal_comma)

    def align(self, record: Record, text: str) -> Alignment:
        """Aligns a text with its record. The result is cached, so all checks of a text share it."""
        facts, (matcher, latest) = self.interpret(record).facts_to_state, self._aligner
        if (alignment := latest.get((facts, text))) is None:
            alignment = matcher.match(facts, text)
            foreign = (words for _, words in foreign_values(self.columns, matcher, alignment))
            alignment = dataclasses.replace(
                alignment,
                foreign_values=tuple(dict.fromkeys(foreign)),
                usual_words={*self.refrain, *usual_words(self.columns, facts)},
            )
            if len(latest) >= _MOST_KEPT:
                latest.clear()
            latest[facts, text] = alignment
        return alignment

    @functools.cached_property
    def _aligner(self) -> tuple[Matcher, dict[tuple[tuple[Fact, ...], str], Alignment]]:
        return self.matcher(), {}

    def interpret(self, record: Record) -> Record:
        """Takes 1 and 0 for yes and no where training did, since a few new rows can mislead."""
        guessed = set(record.flags)
        predicates = (fact.predicate for fact in record.facts)
        found = tuple(x for x in predicates if self.flags.get(x, x in guessed))
        return record if found == record.flags else dataclasses.replace(record, flags=found)

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=1, ensure_ascii=False) + "\n"


def predicate_digests(predicates: Iterable[str]) -> list[str]:
    return sorted(set(map(_digest, predicates)))


@functools.lru_cache(maxsize=4096)
def _digest(predicate: str) -> str:
    """Runs store it. A model reads birthPlace as it does "Birth place", but not BIRTH_PLACE."""
    letters = re.sub(r"[\s_]", "", predicate if predicate.isupper() else predicate.casefold())
    return hashlib.sha256(letters.encode()).hexdigest()[:12]


def language_of(records: Sequence[Record], texts: Sequence[str]) -> Language:
    """The language that the user named, or else that of the texts' words outside values."""

    def around(record: Record, text: str) -> str:
        cells = " ".join(f"{fact.subject} {fact.object}" for fact in record.facts)
        names = set(_WORD.findall(cells))
        return _WORD.sub(lambda word: "" if word[0] in names else word[0], text)

    named = records[0].language if records else None
    return Language(named, map(around, records, texts))


def _learn_flags(records: Sequence[Record]) -> dict[str, bool]:
    """Whether each column of numbers or letters means yes and no, as the reader guessed.

    The guess is overruled if the column has other values, or if the texts copy its "1".
    """
    cells = collections.defaultdict(set)
    guessed: set[str] = set()
    ones, copied = collections.Counter[str](), collections.Counter[str]()
    for record in records:
        for fact in record.facts:
            cells[fact.predicate].add(fact.object)
        guessed.update(own := set(record.flags))
        said = [
            x for x in record.facts if x.predicate in own and flags.DIGITS.get(x.object) == "yes"
        ]
        for text in record.references if said else ():
            match = Matcher().match(record.facts, text)
            for fact in said:
                # A 1 that the text has too seldom may be that of another column.
                if fact.object in match.missing or fact.object not in match.lacking:
                    ones[fact.predicate] += 1
                    copied[fact.predicate] += fact.object in match.stated
    return {
        predicate: predicate in guessed
        and all(map(flags.is_answer, found))
        and copied[predicate] < _LEAST_COPIED * max(ones[predicate], 1)
        for predicate, found in sorted(cells.items())
        if any(map(_NUMBER_OR_LETTER.fullmatch, found))
    }


def warn_of_unstated(train: Sequence[Record]) -> None:
    """Shows where the guard would reject the training texts, and so the texts of their model."""
    for warning in derived_value("unstated", content_digest(train), lambda: _warnings(train)):
        _logger.warning("%s", warning)


def _warnings(train: Sequence[Record]) -> list[str]:
    with_texts = [index for index, record in enumerate(train) if record.references and record.facts]
    sample = [train[index] for index in spread(with_texts, _SAMPLE)]
    known = DataProfile.learn(sample)
    given, stated, judged = collections.Counter[str](), set(), []
    for record in sample:
        given.update(fact.predicate for fact in record.facts_to_state)
        for text in record.references:
            alignment = known.align(record, text)
            stated |= {fact.predicate for fact in alignment.facts if alignment.states(fact)}
            judged.append((record, alignment))
    enough = min(_ENOUGH_TO_TELL, len(sample))
    never = {name: None for name, count in given.items() if count >= enough and name not in stated}

    rejected = []
    for record, alignment in judged:
        excused = {alignment.name_of(fact) for fact in alignment.facts if fact.predicate in never}
        faults = [f"does not state {x!r}" for x in alignment.lacking if x not in excused]
        faults += [f"has {x!r}, which is not in its data" for x in alignment.invented_numbers]
        if faults:
            place = f"Row {record.rows[0]}" if record.rows else "This text"
            rejected.append(f"  {place} {' and '.join(faults[:3])}: {alignment.text[:300]!r}")

    warnings = []
    if never:
        warnings.append(
            f"The training texts never state {', '.join(map(repr, never))}, so generate will "
            "replace the model's texts by the built-in wording. To leave that out, name the other "
            "columns with --columns."
        )
    if rejected:
        heading = (
            f"The guard rejects {len(rejected):,} of the {len(judged):,} training texts that it "
            "read, and will replace generated texts like them. Correct those that are wrong. If "
            "one is right, add examples that say the value in the same way, or add its words to "
            f"`aliases` or `phrases` in the run's {FILE}."
        )
        warnings.append("\n".join([heading, *rejected[:_MOST_SHOWN]]))
    return warnings
