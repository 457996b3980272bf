"""Records in JSON and JSON Lines. Values stay as they were typed: 1.50 is "1.50"."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from d2t_jax.data.readers.columns import Columns
from d2t_jax.data.readers.fields import TEXT_NAMES, Fields
from d2t_jax.data.readers.lines import Malformed, describe, error_at, read_lines, within_limits
from d2t_jax.data.readers.options import COLUMN_OPTIONS, FileOptions
from d2t_jax.data.readers.slots import facts_from_slots, parse_mr
from d2t_jax.data.records import Entry, Fact, Record
from d2t_jax.errors import UserError


def read_json_lines(path: Path, options: FileOptions) -> Iterator[Entry]:
    objects = Objects(describe(path), options)
    for number, line in enumerate(read_lines(path, options.encoding), 1):
        if not (line := line.rstrip()):
            continue
        try:
            yield objects.record(parse(line))
        except json.JSONDecodeError as error:
            problem = f"this is not valid JSON ({error.msg}: column {error.colno})."
            cure = "Write one whole object on each line, or name the file .json if it is a list."
            yield error_at(path, number, f"{problem} {cure}")
        except Malformed as problem:
            yield error_at(path, number, problem)


_DART_SPELLINGS = {key: key for key in ("tripleset", "annotations", "subtree_was_extended")}


def read_json(path: Path, options: FileOptions) -> Iterator[Entry]:
    dart_fields, objects = Fields(describe(path), _DART_SPELLINGS), Objects(describe(path), options)
    for number, entry in enumerate(_entries(path, options.encoding), 1):
        try:
            if isinstance(entry, dict) and "tripleset" in entry:
                options.refuse(describe(path), *COLUMN_OPTIONS)
                yield within_limits(_dart_record(entry, dart_fields))
            else:
                yield objects.record(entry)
        except Malformed as problem:
            yield error_at(path, number, problem, "entry")


def _entries(path: Path, encoding: str | None) -> list[Any]:
    try:
        return as_list(parse("".join(read_lines(path, encoding))))
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON ({error.msg}: column {error.colno})."
        cure = "Write one list of entries, or name the file .jsonl if it has one on each line."
        raise error_at(path, error.lineno, f"{problem} {cure}") from None
    except Malformed as problem:
        raise UserError(f"{describe(path)}: {problem}") from None


def _dart_record(entry: dict[str, Any], fields: Fields) -> Record:
    given = {field: entry[key] for field, key in fields.find(entry).items()}
    facts = tuple(fact_from_json(triple) for triple in as_list(given["tripleset"]))
    if not facts:
        raise Malformed('the entry has no facts. Add a triple to its "tripleset".')
    annotations = as_list(given.get("annotations"))
    for annotation in annotations:
        if not isinstance(annotation, dict) or "text" not in annotation:
            raise Malformed(
                f'the annotation {excerpt(annotation)} needs the form {{"text": "..."}}.'
            )
    texts = [as_text(annotation["text"], "a text") for annotation in annotations]
    # DART gathers several corpora, and the one that an entry came from is its only grouping.
    source = as_text(annotations[0].get("source"), "a source") if annotations else ""
    return Record(facts, tuple(filter(str.strip, texts)), category=source)


_OPTIONAL = ("id", "category", "subset", "text_so_far")
_SPELLINGS = {
    **{key: key for key in ("triples", "slots", "source", *_OPTIONAL)},
    **dict.fromkeys(TEXT_NAMES, "references"),
}
# What `generate` adds to a record. Its text must not come back as a reference.
_GENERATED = frozenset(
    {"text", "missing", "method", "hit_limit", "candidates", "steps", "nlgi", "invented"}
)
_EXAMPLES = '{"triples": [["Ada", "birthPlace", "London"]]} or {"slots": {"name": "The Mill"}}'


def record_to_json(record: Record) -> dict[str, Any]:
    """The object that reads back as `record`, even after generated text is added to it."""
    triples = [list(fact) for fact in record.facts]
    return {
        **({"source": record.source} if record.source else {"triples": triples}),
        "references": list(record.references),
        **{label: value for label in _OPTIONAL if (value := getattr(record, label))},
    }


class Objects:
    """The objects of one file. Flat ones are read as the rows of a table."""

    def __init__(self, source: str, options: FileOptions) -> None:
        self._source, self._options = source, options
        self._fields = Fields(source, _SPELLINGS)
        self._columns: Columns | None = None

    def record(self, value: Any) -> Record:
        if not isinstance(value, dict):
            raise Malformed(f"{excerpt(value)} is not a record. Write {_EXAMPLES}.")
        if not _is_flat(value):
            self._options.refuse(self._source, "subject_column", "text_column", "columns")
            return within_limits(_record(value, self._fields))
        if "mr" in value and not self._options.subject_column:
            slots = parse_mr(as_text(value["mr"], "the MR"))
            rest = {name: each for name, each in value.items() if name != "mr"}
            return within_limits(
                _record(rest | {"triples": [list(x) for x in slots]}, self._fields)
            )
        if self._columns is None:
            self._columns = Columns(list(value), self._options, are_all=False)
            self._columns.announce(self._source, list(value))
        return flat_record(value, self._columns)


def flat_record(value: dict[str, Any], columns: Columns) -> Record:
    return columns.record(
        (name, as_text(each, f"the value of {name!r}"))
        for name, values in value.items()
        if columns.reads(name)
        for each in as_list(values)
    )


def _is_flat(value: dict[str, Any]) -> bool:
    names = {name.strip().lower() for name in value}
    is_pair = names - _GENERATED <= _SPELLINGS.keys()
    has_triples = any(isinstance(x, list) for each in value.values() for x in as_list(each))
    return not (is_pair or has_triples) and names.isdisjoint(("triples", "slots"))


def _record(value: dict[str, Any], fields: Fields) -> Record:
    keys = [key for key in value if key not in _GENERATED] if "references" in value else value
    given = {field: value[key] for field, key in fields.find(keys).items()}

    facts = tuple([_stated(fact_from_json(triple)) for triple in as_list(given.get("triples"))])
    if given.get("slots") is not None:
        facts += _slots(given["slots"])
    # Beside facts, a `source` says where they came from.
    is_pair = "source" in given and not {"triples", "slots"} & given.keys()
    source = as_text(given["source"], "the source") if is_pair else ""
    if not facts and not source.strip():
        raise Malformed(f"the record has no facts. Write {_EXAMPLES}.")
    texts = [as_text(text, "a reference") for text in as_list(given.get("references"))]
    labels = {label: as_text(given[label], repr(label)) for label in _OPTIONAL if label in given}
    labels = {label: value.strip() for label, value in labels.items()}
    if labels.get("text_so_far") and len(facts) < 2:
        raise Malformed('"text_so_far" states all facts but the last. List its facts and one more.')
    return Record(facts, tuple(filter(str.strip, texts)), **labels, source=source, rows=())


def fact_from_json(triple: Any) -> Fact:
    match triple:
        case [str(), str(), str()]:
            return Fact._make(triple)
        case [_, _, _]:
            return Fact._make(as_text(part, "each part of a triple") for part in triple)
    raise Malformed(
        f"{excerpt(triple)} is not a triple. Write a list of triples, each a list of three: "
        '[["Ada", "birthPlace", "London"]].'
    )


def _stated(fact: Fact) -> Fact:
    if not all(map(str.strip, fact)):
        raise Malformed(f"the triple {excerpt(fact)} has an empty part. Fill it in or remove it.")
    return fact


def _slots(slots: Any) -> tuple[Fact, ...]:
    if not isinstance(slots, dict):
        raise Malformed(f'"slots" must be like {{"name": "The Mill"}}, not {excerpt(slots)}.')
    pairs = [
        (name, value if isinstance(value, str) else as_text(value, f"the slot {name!r}"))
        for name, values in slots.items()
        for value in as_list(values) or [None]
    ]
    return facts_from_slots(pairs)


_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        keys = [key for key, _ in pairs]
        repeated = next(
            key for key, after in zip(keys, [*result, None], strict=False) if key != after
        )
        raise Malformed(f"the key {repeated!r} appears twice. Give its values as one list.")
    return result


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=str,
    parse_float=str,
    # NaN is how Python writes a table's empty cell.
    parse_constant=lambda name: None if name == "NaN" else name,
)


def parse(text: str) -> Any:
    """The value of `text`, with numbers as strings. Bad syntax raises JSONDecodeError."""
    try:
        value = _DECODER.decode(text)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise Malformed(
            "the JSON is nested too deeply. A record has three levels at most."
        ) from None
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise Malformed(
            f"{half} is a lone surrogate, half of a character. Complete or remove it."
        ) from None
    return value


def as_text(value: Any, what: str) -> str:
    """A parsed scalar as it was typed. Null is the empty string."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None:
        return ""
    raise Malformed(f"{what} must be a string or a number, not {excerpt(value)}.")


def as_list(value: Any) -> list[Any]:
    """Lets one value stand for a list of one, and null for a list of none."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def excerpt(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:60] + "..."
