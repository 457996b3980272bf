"""Records in JSON and JSON Lines. Values stay as they were typed: 1.50 is "1.50"."""

import collections
import contextlib
import dataclasses
import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from d2t_jax.data.readers import slots
from d2t_jax.data.readers.columns import (
    SAMPLE,
    TARGETS,
    TEXT_NAMES,
    Columns,
    Fields,
    only_gaps,
    states_nothing,
    verdicts_in,
)
from d2t_jax.data.readers.reading import (
    STANDARD_INPUT,
    FileOptions,
    Malformed,
    describe,
    error_at,
    read_lines,
    within_limits,
)
from d2t_jax.data.records import Entry, Fact, Record
from d2t_jax.errors import UserError

_logger = logging.getLogger(__name__)

Object = dict[str, Any]

_LABELS = ("id", "category", "subset", "text_so_far")
_SPELLINGS = {
    **{key: key for key in ("triples", "slots", "source", *_LABELS)},
    **dict.fromkeys(TEXT_NAMES, "references"),
}
# What `generate` adds to a record. Its text must not come back as a reference.
GENERATED = frozenset(
    {"text", "missing", "method", "hit_limit", "candidates", "steps", "nlgi", "invented", "review"}
)
# What the rows of DART and GEM hold besides an input and its texts.
_BOOKKEEPING = re.compile(
    r"(?:gem|gem_parent|dart|webnlg)_id|subtree_was_extended|target_sources|\w+_delexicalized"
)
_WITHOUT_INPUT = {"gem_id", "gem_parent_id", *TEXT_NAMES}
_OUTPUT_NAMES = {"input": "output", "in": "out"}
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_EXAMPLES = '{"triples": [["Ada", "birthPlace", "London"]]} or {"slots": {"name": "The Mill"}}'


def read_json_lines(path: Path, options: FileOptions) -> Iterator[Entry]:
    # A pipe cannot be read twice, and its first text must not wait for later records.
    ahead = _valid_lines(path, options) if path != STANDARD_INPUT and path.is_file() else ()
    objects = Objects(describe(path), options, ahead)
    for number, line in enumerate(read_lines(path, options.encoding), 1):
        if not (line := line.rstrip()):
            continue
        try:
            record = objects.record(parse(line))
            yield dataclasses.replace(record, line=line) if options.reads_outputs else record
        except json.JSONDecodeError as error:
            cure = "Write one whole object on each line, or name the file .json if it is a list."
            yield error_at(path, number, f"{_invalid(error)} {cure}")
        except Malformed as problem:
            yield error_at(path, number, problem)


def _valid_lines(path: Path, options: FileOptions) -> Iterator[Any]:
    """Faults are passed over here, and reported when their turn comes."""
    with contextlib.suppress(UserError):
        for line in read_lines(path, options.encoding):
            with contextlib.suppress(json.JSONDecodeError, Malformed):
                yield parse(line)


def read_json(path: Path, options: FileOptions) -> Iterator[Entry]:
    lines = list(read_lines(path, options.encoding))
    # RNNLG's files begin with comments. Blank lines in their place keep the line numbers right.
    comments = len(list(itertools.takewhile(lambda line: line.startswith("#"), lines)))
    try:
        entries = _unwrapped(parse("\n" * comments + "".join(lines[comments:])), describe(path))
    except json.JSONDecodeError as error:
        cure = "Write one list of entries, or name the file .jsonl if it has one on each line."
        raise error_at(path, error.lineno, f"{_invalid(error)} {cure}") from None
    except Malformed as problem:
        raise UserError(f"{describe(path)}: {problem}") from None
    objects = Objects(describe(path), options, entries)
    for number, entry in enumerate(entries, 1):
        try:
            yield objects.record(entry)
        except Malformed as problem:
            yield error_at(path, number, problem, "entry")


def _invalid(error: json.JSONDecodeError) -> str:
    rules = "JSON has no comments, code fences or commas before a closing bracket."
    return f"this is not valid JSON ({error.msg}: column {error.colno}). {rules}"


def _unwrapped(value: Any, source: str) -> list[Any]:
    """The entries of a file: a list, a list under one key, or a single record."""
    if not isinstance(value, dict) or _is_own(value) or _facts_of(value):
        return as_list(value)
    keys = [key for key, x in value.items() if isinstance(x, list) and x and type(x[0]) is dict]
    if len(keys) > 1:
        raise Malformed(
            f"{keys[0]!r} and {keys[1]!r} both hold a list of entries. Give each a file of its own."
        )
    if keys and (others := [key for key in value if key != keys[0]]):
        _logger.warning("%s: reading the list under %r, and not %s.", source, keys[0], others)
    return value[keys[0]] if keys else [value]


def record_to_json(record: Record) -> Object:
    """The object that reads back as `record`, even after generated text is added to it."""
    triples = [list(fact) for fact in record.facts]
    return {
        **({"source": record.source} if record.source else {"triples": triples}),
        "references": list(record.references),
        **{label: value for label in _LABELS if (value := getattr(record, label))},
    }


class Objects:
    """The objects of one file. Flat ones are read as the rows of a table."""

    def __init__(self, source: str, options: FileOptions, ahead: Iterable[Any]) -> None:
        """`ahead` gives the objects once more. The first ones tell what each column holds."""
        self._source, self._options, self._ahead = source, options, ahead
        self._fields = Fields(source, _SPELLINGS)
        self._columns: Columns | None = None

    def record(self, value: Any) -> Record:
        match value:
            case [str(act), str(text), *_] if slots.is_act(act):
                value = {"da": act, "text": text}  # RNNLG's third item is a baseline's text.
        if not isinstance(value, dict):
            raise Malformed(f"{excerpt(value)} is not a record. Write {_EXAMPLES}.")
        if "faults" in value or "check_faults" in value:
            value = {key: x for key, x in value.items() if key not in verdicts_in(value)}
        if self._options.reads_outputs and _is_own(value):
            return self._with_output(value)
        facts: tuple[Fact, ...] = ()
        if not _is_own(value) and ("tripleset" in value or not self._options.subject_column):
            facts, value = _translated(value)
        if facts or not _is_flat(value):
            self._options.refuse(self._source, "subject_column", "columns")
            if facts and (name := self._options.text_column) in value:
                value = {"references": value.pop(name), **value}
            else:
                self._options.refuse(self._source, "text_column")
            return self._with_facts(value, facts)
        if self._columns is None:
            self._columns = self._find_columns(_flattened(value))
        return flat_record(value, self._columns)

    def _with_facts(self, value: Object, facts: tuple[Fact, ...] = ()) -> Record:
        record = _record(value, facts, self._fields, self._options)
        return within_limits(slots.without_placeholders(record))

    def _find_columns(self, first: Object) -> Columns:
        ahead = itertools.islice(self._ahead, SAMPLE)
        rows = [_flattened(x) for x in ahead if isinstance(x, dict) and _is_flat(x)] or [first]
        later = [name for row in rows for name in row if name in TARGETS]
        # The first object may be the one that lacks its subject.
        subject = collections.Counter(name for row in rows for name in list(row)[:1]).most_common(1)
        leading = [name for name, _ in subject if name not in first]
        names = list(dict.fromkeys([*leading, *first, *later]))
        sample = {
            name: [x.strip() if isinstance(x := row.get(name), str) else "" for row in rows]
            for name in names
        }
        columns = Columns(names, self._options, are_all=False, sample=sample)
        columns.announce(self._source, names)
        return columns

    def _with_output(self, value: Object) -> Record:
        """The record with its `text` as its only reference. Other keys are the user's own."""
        self._options.refuse(self._source, "subject_column", "columns")
        name = self._options.text_column if self._options.insists_on("text_column") else "text"
        kept = {key: x for key, x in value.items() if key.strip().lower() in _SPELLINGS}
        if name in value or name != "text":
            kept = {key: x for key, x in kept.items() if key.strip().lower() not in TEXT_NAMES}
            kept["references"] = value.get(name or "")
        return self._with_facts(kept)


def flat_record(value: Object, columns: Columns) -> Record:
    return columns.record(
        (name, as_text(each, f"the value of {name!r}"))
        for name, values in _flattened(value).items()
        if columns.reads(name)
        for each in as_list(values)
    )


def _flattened(value: Object) -> Object:
    """Names each value of a nested object by its path: {"size": {"width": 8}} has size.width."""
    if not any(isinstance(each, dict) for each in value.values()):
        return value
    flat: Object = {}
    for name, each in value.items():
        if isinstance(each, dict):
            flat |= {f"{name}.{path}": leaf for path, leaf in _flattened(each).items()}
        else:
            flat[name] = each
    return flat


def _is_own(value: Object) -> bool:
    """Whether the object gives its facts in this package's own way."""
    return any(name.strip().lower() in ("triples", "slots") for name in value)


def _is_flat(value: Object) -> bool:
    is_pair = {name.strip().lower() for name in value} - GENERATED <= _SPELLINGS.keys()
    has_triples = any(isinstance(x, list) for each in value.values() for x in as_list(each))
    return not (is_pair or has_triples or _is_own(value))


def _translated(value: Object) -> tuple[tuple[Fact, ...], Object]:
    """The facts of a row from one of the field's corpora, and its other keys in our own names."""
    keys, facts = _facts_of(value) or ((), ())
    rest = {key: each for key, each in value.items() if key not in keys}
    for name, output in _OUTPUT_NAMES.items():
        if _is_input(name, value):
            rest |= {"source": rest.pop(name)} if name in rest and not facts else {}
            rest |= {"target": rest.pop(output)} if output in rest else {}
    if not facts and "gem_id" not in value:
        return (), rest
    if not facts and "source" not in rest and rest.keys() - _WITHOUT_INPUT:
        raise Malformed(f"this row of GEM has no triples, slots or source. Write {_EXAMPLES}.")
    if "human_reference" in rest:
        rest["target"] = rest.pop("human_reference")
    if "gem_id" in rest:
        rest.setdefault("id", rest["gem_id"])
    if "tripleset" in keys:
        rest = _with_dart_texts(rest)
    return facts, {key: each for key, each in rest.items() if not _BOOKKEEPING.fullmatch(key)}


def _facts_of(value: Object) -> tuple[tuple[str, ...], tuple[Fact, ...]] | None:
    """The keys that hold the object's input in one of the field's notations, and its facts."""
    for key, given in value.items():
        name = key.strip().lower()
        if name == "tripleset":
            if not given:
                raise Malformed('the entry has no facts. Add a triple to its "tripleset".')
            return (key,), tuple(map(fact_from_json, as_list(given)))
        if name in slots.MR_NAMES:
            return (key,), slots.parse_mr(as_text(given, "the MR"))
        if not (name in slots.ACT_NAMES or _is_input(key, value)):
            continue
        if isinstance(given, list) and given and name in _OUTPUT_NAMES:
            return (key,), tuple(_stated(fact_from_json(triple)) for triple in given)
        if isinstance(given, str) and slots.is_tagged(given):
            return (key,), slots.parse_tagged(given)
        if isinstance(given, str) and slots.is_mr(given):
            return (key,), slots.parse_mr(given)
    keys = _triple_keys(value)
    return (keys, (_stated(fact_from_json(value)),)) if keys else None


def _is_input(key: str, value: Object) -> bool:
    """Whether the key holds a model's input. Among other data, it may mean a device's sockets."""
    if key not in _OUTPUT_NAMES or key not in value:
        return False
    return "gem_id" in value or value.keys() <= {key, _OUTPUT_NAMES[key], *_SPELLINGS}


def _with_dart_texts(entry: Object) -> Object:
    rest = dict(entry)
    if "annotation" in rest:
        raise Malformed("'annotation' looks like a misspelling of 'annotations'. Rename it.")
    annotations = as_list(rest.pop("annotations", None))
    for annotation in annotations:
        if not isinstance(annotation, dict) or "text" not in annotation:
            raise Malformed(
                f'the annotation {excerpt(annotation)} needs the form {{"text": "..."}}.'
            )
    # The hub's copy has one annotation that holds lists.
    if texts := [text for each in annotations for text in as_list(each["text"])]:
        rest["references"] = texts
    # DART gathers several corpora, and the one that an entry came from is its only grouping.
    sources = as_list(annotations[0].get("source") if annotations else rest.get("target_sources"))
    return {"category": sources[0], **rest} if sources else rest


def _record(value: Object, facts: tuple[Fact, ...], fields: Fields, options: FileOptions) -> Record:
    if "references" in value:
        # In GEM, a training row has only its target, and a test row repeats it as a reference.
        texts = as_list(value["references"])
        texts = [*(x for x in as_list(value.get("target")) if x not in texts), *texts]
        kept = {key: x for key, x in value.items() if key not in GENERATED and key != "target"}
        value = kept | {"references": texts}
    given = {field: value[key] for field, key in fields.find(value).items()}

    triples = [_stated(fact_from_json(triple)) for triple in as_list(given.get("triples"))]
    if options.verbatim or options.keeps_placeholders or given.get("text_so_far"):
        facts += tuple(triples)
    else:
        facts += tuple([x for x in triples if not states_nothing(x.object.strip(), options)])
    if given.get("slots") is not None:
        facts += _slots(given["slots"], options)
    # Beside facts, a `source` says where they came from.
    is_pair = "source" in given and not facts and not _is_own(value)
    source = as_text(given["source"], "the source") if is_pair else ""
    texts = [as_text(text, "a reference") for text in as_list(given.get("references"))]
    if not (facts or source.strip()) and (options.needs_facts or not any(map(str.strip, texts))):
        if triples:
            raise Malformed(only_gaps(triples[0].object))
        raise Malformed(f"the record has no facts. Write {_EXAMPLES}.")
    labels: Object = {x: as_text(given[x], repr(x)).strip() for x in _LABELS if x in given}
    if labels.get("text_so_far") and len(facts) < 2:
        raise Malformed('"text_so_far" states all facts but the last. List its facts and one more.')
    return Record(facts, tuple(filter(str.strip, texts)), **labels, source=source)


def fact_from_json(triple: Any) -> Fact:
    match triple:
        case [str(), str(), str()]:
            return Fact._make(triple)
        case [_, _, _]:
            return Fact._make(as_text(part, "each part of a triple") for part in triple)
        case str() if "|" in triple:
            return slots.parse_triple(triple)
        case dict() if keys := _triple_keys(triple):
            return fact_from_json([triple[key] for key in keys])
    raise Malformed(
        f"{excerpt(triple)} is not a triple. Write a list of triples, each a list of three: "
        '[["Ada", "birthPlace", "London"]].'
    )


def _triple_keys(value: Object) -> tuple[str, ...]:
    keys = {key.strip().lower(): key for key in value}
    names = next((names for names in slots.TRIPLE_NAMES if keys.keys() >= set(names)), ())
    return tuple(keys[name] for name in names)


def _stated(fact: Fact) -> Fact:
    if not all(map(str.strip, fact)):
        raise Malformed(f"the triple {excerpt(fact)} has an empty part. Fill it in or remove it.")
    return fact


def _slots(given: Any, options: FileOptions) -> tuple[Fact, ...]:
    if not isinstance(given, dict):
        raise Malformed(f'"slots" must be like {{"name": "The Mill"}}, not {excerpt(given)}.')
    pairs = [
        (name, value if isinstance(value, str) else as_text(value, f"the slot {name!r}"))
        for name, values in given.items()
        for value in as_list(values) or [None]
    ]
    return slots.facts_from_slots(
        [(name, "" if states_nothing(value.strip(), options) else value) for name, value in pairs]
    )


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
