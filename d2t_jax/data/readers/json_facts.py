"""Objects that spell out their facts: as our triples and slots, or as a corpus's rows do."""

import re
from typing import Any

from d2t_jax.data.readers import slots
from d2t_jax.data.readers.columns import only_gaps, states_nothing
from d2t_jax.data.readers.json_text import Object, as_list, as_text, excerpt
from d2t_jax.data.readers.naming import TEXT_NAMES, Fields
from d2t_jax.data.readers.reading import FileOptions, Malformed
from d2t_jax.data.records import ROWS, Fact, Record
from d2t_jax.language.words import word_set

_LABELS = ("id", "category", "subset", "text_so_far")
SPELLINGS = {
    **{key: key for key in ("triples", "slots", "source", *_LABELS)},
    **dict.fromkeys(TEXT_NAMES, "references"),
}
# What `generate` adds to a record. Its text must not come back as a reference.
GENERATED = word_set("text missing method hit_limit candidates steps nlgi invented review fallback")
# What the rows of DART and GEM hold besides an input and its texts.
_BOOKKEEPING = re.compile(
    r"(?:gem|gem_parent|dart|webnlg)_id|subtree_was_extended|target_sources|\w+_delexicalized"
)
_WITHOUT_INPUT = {"gem_id", "gem_parent_id", *TEXT_NAMES}
_OUTPUT_NAMES = {"input": "output", "in": "out"}
EXAMPLES = '{"triples": [["Ada", "birthPlace", "London"]]} or {"slots": {"name": "The Mill"}}'


def record_to_json(record: Record) -> Object:
    """The object that reads back as `record`, even after generated text is added to it."""
    triples = [list(fact) for fact in record.facts]
    return {
        **({"source": record.source} if record.source else {"triples": triples}),
        "references": list(record.references),
        **{label: value for label in _LABELS if (value := getattr(record, label))},
        **({ROWS if isinstance(record.data, list) else "data": record.data} if record.data else {}),
    }


def data_beside(value: Object) -> Object:
    """The key under which `record_to_json` has put a nested object or a group's rows, if any."""
    kinds = {"data": dict, ROWS: list}
    return {key: value[key] for key, kind in kinds.items() if isinstance(value.get(key), kind)}


def is_own(value: Object) -> bool:
    """Whether the object gives its facts in this package's own way. An API's slots are a list."""
    names = {name.strip().lower(): each for name, each in value.items()}
    has_slots = "slots" in names and not (len(names) > 1 and isinstance(names["slots"], list))
    return has_slots or "triples" in names


def has_facts(value: Object) -> bool:
    """Whether it gives them in some notation, and not as a row's columns."""
    return is_own(value) or bool(facts_of(value))


def translated(value: Object) -> tuple[tuple[Fact, ...], Object]:
    """The facts of a row from one of the field's corpora, and its other keys in our own names."""
    keys, facts = facts_of(value) or ((), ())
    rest = {key: each for key, each in value.items() if key not in keys}
    for name, output in _OUTPUT_NAMES.items():
        if _is_input(name, value):
            rest |= {"source": rest.pop(name)} if name in rest and not facts else {}
            rest |= {"target": rest.pop(output)} if output in rest else {}
    if not facts and "gem_id" not in value:
        return (), rest
    if not facts and "source" not in rest and rest.keys() - _WITHOUT_INPUT:
        raise Malformed(f"this row of GEM has no triples, slots or source. Write {EXAMPLES}.")
    if "human_reference" in rest:
        rest["target"] = rest.pop("human_reference")
    if "gem_id" in rest:
        rest.setdefault("id", rest["gem_id"])
    if "tripleset" in keys:
        rest = _with_dart_texts(rest)
    return facts, {key: each for key, each in rest.items() if not _BOOKKEEPING.fullmatch(key)}


def facts_of(value: Object) -> tuple[tuple[str, ...], tuple[Fact, ...]] | None:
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
    return "gem_id" in value or value.keys() <= {key, _OUTPUT_NAMES[key], *SPELLINGS}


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


def record_of(
    value: Object, facts: tuple[Fact, ...], fields: Fields, options: FileOptions
) -> Record:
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
    is_pair = "source" in given and not facts and not is_own(value)
    source = as_text(given["source"], "the source") if is_pair else ""
    texts = [as_text(text, "a reference") for text in as_list(given.get("references"))]
    if not (facts or source.strip()) and (options.needs_facts or not any(map(str.strip, texts))):
        if triples:
            raise Malformed(only_gaps(triples[0].object))
        raise Malformed(f"the record has no facts. Write {EXAMPLES}.")
    labels: Object = {x: as_text(given[x], repr(x)).strip() for x in _LABELS if x in given}
    if labels.get("text_so_far") and len(facts) < 2:
        raise Malformed('"text_so_far" states all facts but the last. List its facts and one more.')
    return Record(facts, tuple(filter(str.strip, texts)), **labels, source=source)


def fact_from_json(triple: Any) -> Fact:
    match triple:
        case [str(), str(), str()]:
            return Fact._make(map(str, triple))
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
        (name, as_text(value, f"the slot {name!r}"))
        for name, values in given.items()
        for value in as_list(values) or [None]
    ]
    return slots.facts_from_slots(
        [(name, "" if states_nothing(value.strip(), options) else value) for name, value in pairs]
    )
