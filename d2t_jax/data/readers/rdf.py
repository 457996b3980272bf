"""N-Triples and Turtle. Each subject is one record, in the order of the file."""

import collections
import dataclasses
import logging
import re
import urllib.parse
from collections.abc import Iterable, Iterator, MutableSequence
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from d2t_jax.data.readers.naming import find_column, text_column
from d2t_jax.data.readers.reading import (
    FileOptions,
    Malformed,
    check_count,
    describe,
    error_at,
    read_lines,
    within_limits,
)
from d2t_jax.data.readers.table import plain
from d2t_jax.data.records import Entry, Fact, Record
from d2t_jax.errors import UserError

_logger = logging.getLogger(__name__)

_RDF = "www.w3.org/1999/02/22-rdf-syntax-ns#"
_SKOS = "www.w3.org/2004/02/skos/core#"
_WIKIBASE = "wikiba.se/ontology"
_NAMES = (
    "www.w3.org/2000/01/rdf-schema#label",
    f"{_SKOS}prefLabel",
    "xmlns.com/foaf/0.1/name",
    "schema.org/name",
    "dbpedia.org/ontology/name",
    "dbpedia.org/property/name",
)
_ALIASES = (f"{_SKOS}altLabel", "schema.org/alternateName", f"{_SKOS}hiddenLabel")
_WIKIDATA_PROPERTY = re.compile(r"/prop/direct/(?=P\d+$)")
# Wikidata says each thing twice: as a direct claim, and through nodes that also hold its sources.
_WIKIDATA_DETAIL = re.compile(r"/entity/statement/|wikidata\.org/(?:reference|value|prop/novalue)/")
_TOPICS = ("schema.org/about", "xmlns.com/foaf/0.1/primaryTopic")
_OF_A_PAGE = re.compile(
    rf"{_RDF}type|{_WIKIBASE}.*|creativecommons.org/ns#license|purl.org/dc/elements/1.1/language"
    r"|xmlns.com/foaf/0.1/primaryTopic"
    r"|schema.org/(?:about|inLanguage|isPartOf|name|version|softwareVersion|dateModified)"
)
_ENTITY = re.compile(r"/(?:resource|entity|ontology)/")
_WEB_PAGE = re.compile(r"^https?://[^/]*$|^https?:[^#]*(?:\?.*|\.(?:html?|php|pdf|jpe?g|png|svg))$")
_LINKS_TO_PAGE = re.compile(
    r"(?:\burl|\blink|page|website|licen[cs]e|image|logo|depiction|thumbnail|same as|see also)$"
)
_DBPEDIA_UNIT = "dbpedia.org/datatype/"
_NUMBER = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?")


@dataclasses.dataclass(frozen=True, slots=True)
class _Node:
    kind: Literal["address", "blank", "literal"]
    text: str
    language: str = ""

    @property
    def path(self) -> str:
        """An address without its scheme, since vocabularies are cited with http and with https."""
        return self.text.partition("://")[2] if self.kind == "address" else ""

    @property
    def host(self) -> str:
        return self.path.partition("/")[0]


Pair = tuple[_Node, _Node]
Statements = dict[_Node, dict[Pair, None]]
"""For each subject, its predicates and objects in order."""


def read(path: Path, options: FileOptions) -> Iterator[Entry]:
    source = describe(path)
    options.refuse(source, "subject_column")
    statements, namespaces = _parse(path, "".join(read_lines(path, options.encoding)))
    graph = _Graph(statements, namespaces, options.language or "en")
    graph.warn_of_gaps(source)
    try:
        text = text_column(graph.predicates, options)
        for name in options.columns if options.insists_on("columns") else ():
            find_column(graph.predicates, name, "--columns")
    except Malformed as problem:
        raise UserError(f"{source}: {problem}") from None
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
            yield UserError(f"{source}, subject <{node.text}>: {problem}")


class _Graph:
    def __init__(self, statements: Statements, namespaces: Iterable[_Node], language: str) -> None:
        self._language = language.lower()
        self._described = statements.keys()
        self._labels: dict[_Node, str] = {}
        self._said: dict[_Node, list[Pair]] = {}
        self._properties: dict[_Node, _Node] = {}
        """For a predicate of Wikibase, the entity that holds its label."""
        self._details = {node for node in statements if _WIKIDATA_DETAIL.search(node.path)}
        for node, pairs in statements.items():
            if node not in self._details and not _is_page(pairs, statements):
                self._add(node, list(pairs))
        said = [pair for pairs in self._said.values() for pair in pairs]
        self._objects = {value for _, value in said}
        predicates = dict.fromkeys(predicate for predicate, _ in said)
        self._vocabulary = {*predicates, *self._properties.values()}
        self._vocabulary.update(map(self._property, predicates))
        self._hosts = {node.host for node in (*statements, *predicates, *namespaces)}
        self.predicates = list(dict.fromkeys(map(self.name, predicates)))

    def _add(self, node: _Node, pairs: list[Pair]) -> None:
        names, said = [], []
        for predicate, value in pairs:
            if predicate.path in (*_NAMES, *_ALIASES) and value.kind == "literal":
                preference = (*_NAMES, *_ALIASES).index(predicate.path)
                rank = preference >= len(_NAMES), self._rank(value), preference
                names += [(rank, value.text)] if value.text else []
            elif predicate.path.startswith(_WIKIBASE):
                if predicate.path.endswith("#directClaim"):
                    self._properties[value] = node
            elif not (value.path.startswith(_WIKIBASE) or _WIKIDATA_DETAIL.search(value.path)):
                said.append((predicate, value))
        if names:
            self._labels[node] = min(names, key=lambda name: name[0])[1]
        if said:
            self._said[node] = self._in_one_language(said)

    def _rank(self, value: _Node) -> int:
        """The wanted language is 0, a dialect of it 1, no language 2, and any other 3."""
        if value.language.partition("-")[0] == self._language.partition("-")[0]:
            return int(value.language != self._language)
        return 2 if value.language in ("", "mul") else 3

    def _in_one_language(self, pairs: list[Pair]) -> list[Pair]:
        """A predicate keeps foreign values only if it has no others, and then of one language."""
        foreign = {pair for pair in pairs if self._rank(pair[1]) == 3}
        served = {pair[0] for pair in pairs if pair not in foreign}
        first = {predicate: value.language for predicate, value in reversed(pairs)}
        return [
            (predicate, value)
            for predicate, value in pairs
            if (predicate, value) not in foreign
            or (predicate not in served and value.language == first[predicate])
        ]

    def warn_of_gaps(self, source: str) -> None:
        if self._details:
            _logger.warning(
                "%s: only Wikidata's direct claims are read, without qualifiers or sources.", source
            )
        nodes = [x for node in self.subjects() for pair in self._said[node] for x in (node, *pair)]
        names = dict.fromkeys(self.name(x) for x in nodes if x.host.endswith("wikidata.org"))
        if ids := [name for name in names if re.fullmatch(r"[PQ]\d+", name)]:
            _logger.warning(
                "%s: %d Wikidata ids have no label, and would be stated as they are (%s). Add an "
                "rdfs:label for each.",
                *(source, len(ids), ", ".join(ids[:5])),
            )

    def subjects(self) -> list[_Node]:
        """A predicate is no record, and a nameless node is part of the one that points to it."""
        inner = {node for node in self._objects if self._is_nameless(node)}
        return [node for node in self._said if node not in self._vocabulary and node not in inner]

    def name(self, node: _Node) -> str:
        """A literal as typed, a node's label, or else the last part of its address."""
        if self._is_nameless(node):
            raise Malformed("a blank node has no name to call it by. Give it an rdfs:label.")
        if label := self._labels.get(node) or self._labels.get(self._property(node)):
            return label
        # After /resource/ or /wiki/, a slash or a question mark is part of the name, as in AC/DC.
        parts = re.split("/resource/|/wiki/", node.text, maxsplit=1)
        if node.kind == "literal" or (len(parts) == 1 and _WEB_PAGE.search(node.text)):
            return node.text
        if len(parts) == 1:
            parts = re.split("[/#]" if "/" in node.text else ":", node.text.rstrip("/#"))
        return urllib.parse.unquote(parts[-1])

    def about(self, subject: _Node) -> list[tuple[tuple[str, ...], str]]:
        """Each value, after the predicates that lead to it through blank nodes and lists."""
        found: list[tuple[tuple[str, ...], str]] = []
        waiting = collections.deque[Any](((), *pair) for pair in self._said[subject])
        seen = {subject}
        while waiting:
            check_count(len(found) + len(seen) - 1)
            steps, predicate, value = waiting.popleft()
            if not (steps and predicate.path in (f"{_RDF}first", f"{_RDF}rest")):
                steps = (*steps, self.name(predicate))
            if not self._is_nameless(value):
                name = value.text if self._is_web_address(steps[-1], value) else self.name(value)
                if name and value.path != f"{_RDF}nil":
                    found.append((steps, name))
            elif value not in seen:
                seen.add(value)
                waiting.extendleft((steps, *pair) for pair in self._said.get(value, [])[::-1])
        return found

    def _is_web_address(self, predicate: str, value: _Node) -> bool:
        """Whether the value is a page to visit, and not a thing that its address names."""
        if not value.text.startswith("http") or value in self._labels or predicate == "type":
            return False
        if _LINKS_TO_PAGE.search(_spaced(predicate)):
            return True
        if value in self._described or _ENTITY.search(value.path):
            return False
        return value.host not in self._hosts or value.text.endswith("/")

    def _property(self, node: _Node) -> _Node:
        """Wikidata labels the entity wd:P17, and not the predicate wdt:P17."""
        entity = dataclasses.replace(node, text=_WIKIDATA_PROPERTY.sub("/entity/", node.text))
        return self._properties.get(node, entity)

    def _is_nameless(self, node: _Node) -> bool:
        return node.kind == "blank" and node not in self._labels


def _is_page(pairs: Iterable[Pair], statements: Statements) -> bool:
    """Whether all that is said of a node is that it is the wiki page or the dump of an entity."""
    is_about = any(predicate.path in _TOPICS and value in statements for predicate, value in pairs)
    return is_about and all(_OF_A_PAGE.fullmatch(predicate.path) for predicate, _ in pairs)


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()


def _literal(text: str, datatype: str | None = None, language: str | None = None) -> _Node:
    """DBpedia gives a number's unit as its datatype, such as squareKilometre or usDollar."""
    unit = str(datatype).partition(_DBPEDIA_UNIT)[2]
    if unit and _NUMBER.fullmatch(text.strip()):
        text = f"{text.strip()} {re.sub('^us ', 'US ', _spaced(unit))}"
    return _Node("literal", text.strip(), (language or "").lower())


def _parse(path: Path, text: str) -> tuple[Statements, list[_Node]]:
    """The statements, and the namespaces that the file declares.

    rdflib's own graph keeps no order, and its literals rewrite numbers and dates.
    """
    from rdflib import BNode, Graph, URIRef
    from rdflib.plugins.parsers.notation3 import RDFSink, SinkParser, sfloat

    statements: Statements = {}

    def node(term: Any) -> _Node:
        if isinstance(term, BNode | URIRef):
            return _Node("blank" if isinstance(term, BNode) else "address", str(term))
        return term if isinstance(term, _Node) else _literal(str(term))

    class Sink(RDFSink):
        newLiteral = staticmethod(_literal)

        def makeStatement(self, quadruple: Any, why: Any = None) -> None:
            predicate, subject, value = (node(self.normalise(None, x)) for x in quadruple[1:])
            statements.setdefault(subject, {})[predicate, value] = None

    class Parser(SinkParser):
        def nodeOrLiteral(self, argstr: str, i: int, res: MutableSequence[Any]) -> int:
            end = super().nodeOrLiteral(argstr, i, res)
            if end >= 0 and type(res[-1]) in (int, Decimal, sfloat):
                res[-1] = _literal(argstr[i:end].split()[-1])
            return end

    # Turtle includes N-Triples, and its parser gives the place of a fault.
    parser = Parser(Sink(Graph()), baseURI="file:///", turtle=True)
    try:
        parser.loadBuf(f"{text}\n")
    except Exception as error:  # The parser also raises IndexError and AssertionError.
        line = text.rstrip().count("\n", 0, getattr(error, "_i", None)) + 1
        why = "it is nested too deeply" if isinstance(error, RecursionError) else "it ends early"
        problem = f"this is not valid Turtle or N-Triples: {getattr(error, '_why', why)}."
        cure = "Declare each prefix, close each quote, and end each statement with a full stop."
        raise error_at(path, line, f"{problem} {cure}") from None
    return statements, [_Node("address", str(x)) for x in parser._bindings.values()]
