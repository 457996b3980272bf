"""N-Triples and Turtle. Each subject is one record, in the order of the file."""

import collections
import re
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from d2t_jax.data.readers.columns import find_column, text_column
from d2t_jax.data.readers.lines import (
    Malformed,
    check_count,
    describe,
    error_at,
    read_lines,
    within_limits,
)
from d2t_jax.data.readers.options import FileOptions
from d2t_jax.data.readers.table import plain
from d2t_jax.data.records import Entry, Fact, Record
from d2t_jax.errors import UserError

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_LABELS = re.compile(
    r"https?://(?:www\.w3\.org/2000/01/rdf-schema#label|www\.w3\.org/2004/02/skos/core#prefLabel"
    r"|xmlns\.com/foaf/0\.1/name|schema\.org/name)"
)
_WEB_PAGE = re.compile(r"^https?://[^/]*/?$|^https?:[^#]*\.(?:html?|php|pdf|jpe?g|png)$")

Statements = dict[Any, dict[tuple[Any, Any], None]]
"""For each subject, its predicates and objects in order."""


def read(path: Path, options: FileOptions) -> Iterator[Entry]:
    options.refuse(describe(path), "subject_column")
    graph = _Graph(_parse(path, "".join(read_lines(path, options.encoding))))
    try:
        text = text_column(graph.predicates, options)
        for name in options.columns if options.insists_on("columns") else ():
            find_column(graph.predicates, name, "--columns")
    except Malformed as problem:
        raise UserError(f"{describe(path)}: {problem}") from None
    chosen = set(map(plain, options.columns)) if options.insists_on("columns") else None
    for node in graph.subjects():
        try:
            said = graph.about(node)
            facts = [
                Fact(graph.name(node), " ".join(steps), value)
                for steps, value in said
                if steps[0] != text and (chosen is None or plain(steps[0]) in chosen)
            ]
            if facts:
                texts = tuple(value for steps, value in said if steps[0] == text)
                yield within_limits(Record(tuple(dict.fromkeys(facts)), texts))
        except Malformed as problem:
            yield UserError(f"{describe(path)}, subject {node.n3()}: {problem}")


class _Graph:
    def __init__(self, statements: Statements) -> None:
        self._labels: dict[Any, str] = {}
        self._said: dict[Any, list[tuple[Any, Any]]] = {}
        for node, pairs in statements.items():
            for predicate, value in _in_one_language(list(pairs)):
                if node not in self._labels and _LABELS.fullmatch(predicate) and value.strip():
                    self._labels[node] = value.strip()
                else:
                    self._said.setdefault(node, []).append((predicate, value))
        pairs_ = [pair for some in self._said.values() for pair in some]
        self._objects = {value for _, value in pairs_}
        self.predicates = list(dict.fromkeys(self.name(predicate) for predicate, _ in pairs_))

    def subjects(self) -> list[Any]:
        """A node without a name is part of the record that points to it."""
        return [x for x in self._said if not (self._is_nameless(x) and x in self._objects)]

    def name(self, node: Any) -> str:
        """A literal as typed, a node's label, or else the last part of its address."""
        if self._is_nameless(node):
            raise Malformed("a blank node has no name to call it by. Give it an rdfs:label.")
        if node in self._labels or not _is(node, "URIRef"):
            return self._labels.get(node) or node.strip()
        if _WEB_PAGE.search(node):
            return str(node)
        # After /resource/ or /wiki/, a slash is part of the name, as in AC/DC.
        parts = re.split("/resource/|/wiki/", node, maxsplit=1)
        if len(parts) == 1:
            parts = re.split("[/#]" if "/" in node else ":", node.rstrip("/#"))
        return urllib.parse.unquote(parts[-1])

    def about(self, subject: Any) -> list[tuple[tuple[str, ...], str]]:
        """Each value, after the predicates that lead to it through blank nodes and lists."""
        found: list[tuple[tuple[str, ...], str]] = []
        waiting = collections.deque[Any](((), *pair) for pair in self._said[subject])
        seen = {subject}
        while waiting:
            check_count(len(found) + len(seen) - 1)
            steps, predicate, value = waiting.popleft()
            if not (steps and str(predicate) in (f"{_RDF}first", f"{_RDF}rest")):
                steps = (*steps, self.name(predicate))
            if not self._is_nameless(value):
                if str(value) != f"{_RDF}nil" and (name := self.name(value)):
                    found.append((steps, name))
            elif value not in seen:
                seen.add(value)
                waiting.extendleft((steps, *pair) for pair in self._said.get(value, [])[::-1])
        return found

    def _is_nameless(self, node: Any) -> bool:
        return _is(node, "BNode") and node not in self._labels


def _is(node: Any, kind: str) -> bool:
    import rdflib

    return isinstance(node, getattr(rdflib, kind))


def _in_one_language(pairs: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """Where a predicate has a value in English, its translations are left out."""
    languages = [
        (getattr(value, "language", None) or "en").lower().partition("-")[0] for _, value in pairs
    ]
    english = {pair[0] for pair, each in zip(pairs, languages, strict=True) if each == "en"}
    tagged = zip(pairs, languages, strict=True)
    return [pair for pair, each in tagged if each == "en" or pair[0] not in english]


def _parse(path: Path, text: str) -> Statements:
    import rdflib

    statements: Statements = {}

    class Recorder(rdflib.Graph):
        def add(self, triple: Any) -> Any:
            statements.setdefault(triple[0], {})[triple[1:]] = None  # A store keeps no order.
            return self

    normalizes, rdflib.NORMALIZE_LITERALS = rdflib.NORMALIZE_LITERALS, False
    try:
        # Turtle includes N-Triples, and its parser gives the line of a fault.
        Recorder().parse(data=f"{text}\n", format="turtle", publicID="file:///")
    except Exception as error:  # The parser also raises IndexError and AssertionError.
        line = getattr(error, "lines", text.count("\n")) + 1
        why = "it is nested too deeply" if isinstance(error, RecursionError) else "it ends early"
        problem = f"this is not valid Turtle or N-Triples: {getattr(error, '_why', why)}."
        cure = "Declare each prefix, close each quote, and end each statement with a full stop."
        raise error_at(path, min(line, text.count("\n") + 1), f"{problem} {cure}") from None
    finally:
        rdflib.NORMALIZE_LITERALS = normalizes
    return statements
