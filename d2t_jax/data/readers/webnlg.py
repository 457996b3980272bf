"""WebNLG's XML, in the 2017, 2020 and enriched releases."""

import codecs
import dataclasses
import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from d2t_jax.data.readers.reading import (
    COLUMN_OPTIONS,
    FileOptions,
    Malformed,
    describe,
    error_at,
    open_bytes,
    read_lines,
    within_limits,
)
from d2t_jax.data.readers.slots import parse_triple, without_placeholders
from d2t_jax.data.records import Entry, Record
from d2t_jax.errors import UserError, require
from d2t_jax.language.detection import base_of

_logger = logging.getLogger(__name__)

SUBSETS_2020 = {"type1": "seen", "type2": "unseen_entities", "type3": "unseen_categories"}
_TEST_FILES_2017 = {"testdata_with_lex.xml", "testdata_no_lex.xml"}
_UNSEEN_2017 = {"Artist", "Athlete", "CelestialBody", "MeanOfTransportation", "Politician"}
_ENTRY_PARTS = {
    "modifiedtripleset",
    "originaltripleset",
    "lex",
    "entitymap",
    "dbpedialinks",
    "links",
}
_ONLY_WEBNLG = (
    "Only WebNLG's XML is read. Export a feed or any other XML as CSV, XLSX or JSON Lines."
)
_CHUNK_BYTES = 1 << 16


def read(path: Path, options: FileOptions) -> Iterator[Entry]:
    options.refuse(describe(path), *COLUMN_OPTIONS)
    subset_of, language, line = _subsets(path), _OneLanguage(path, options), 0
    for line, entry in _read_elements(path, "entry", options.encoding):
        if len(entry) and not any(child.tag in _ENTRY_PARTS for child in entry):
            raise error_at(path, line, f"this <entry> is not WebNLG's. {_ONLY_WEBNLG}")
        try:
            record = within_limits(without_placeholders(_record(entry, language)))
            yield dataclasses.replace(record, subset=subset_of(record))
        except Malformed as problem:
            yield error_at(path, line, problem)
    require(line > 0, f"{describe(path)} holds no records, as it has no <entry>. {_ONLY_WEBNLG}")


class _OneLanguage:
    """Keeps the texts of one language, since some releases hold English beside another.

    WebNLG leaves its English unlabelled. Only a file with no label at all may be in any language.
    """

    def __init__(self, path: Path, options: FileOptions) -> None:
        self._source, self._wanted = describe(path), base_of(options.language or "")
        self._left_out: set[str] = set()
        self._has_labels = False
        if self._wanted not in ("", "en") and path.is_file():
            texts = _read_elements(path, "lex", options.encoding)
            self._has_labels = any(_label(text) for _, text in texts)

    def select(self, texts: list[Element]) -> list[Element]:
        """Unless one was named, the first entry decides: English, or else its first language."""
        self._has_labels = self._has_labels or any(map(_label, texts))
        unlabelled = "en" if self._has_labels else self._wanted or "en"
        languages = [_label(text) or unlabelled for text in texts]
        if languages and not self._wanted:
            self._wanted = "en" if "en" in languages else languages[0]
        for other in sorted(set(languages) - {self._wanted, *self._left_out}):
            self._left_out.add(other)
            _logger.warning(
                "%s: reading the texts in %r, and not those in %r. For them, pass --language=%s.",
                *(self._source, self._wanted, other, other),
            )
        return [x for x, each in zip(texts, languages, strict=True) if each == self._wanted]


def _label(text: Element) -> str:
    return base_of(text.get("lang") or text.get("xml:lang", ""))


def _record(entry: Element, language: _OneLanguage) -> Record:
    if strangers := [child.tag for child in entry if child.tag not in _ENTRY_PARTS]:
        raise Malformed(
            f"<{strangers[0]}> is not part of a WebNLG entry. "
            "Put facts in <modifiedtripleset> and each text in a <lex>."
        )
    facts = tuple(parse_triple(_text(triple)) for triple in entry.iterfind("modifiedtripleset/*"))
    if not facts:
        raise Malformed("the entry has no facts. Give it a <modifiedtripleset> with an <mtriple>.")
    # The enriched release keeps the text in a child, among its annotations.
    texts = [_text(next(lex.iter("text"), lex)) for lex in language.select(entry.findall("lex"))]
    return Record(
        facts, tuple(filter(None, texts)), entry.get("eid", ""), entry.get("category", "")
    )


def _text(element: Element) -> str:
    # A line break is the layout of the XML, not part of the text.
    return " ".join(filter(None, map(str.strip, "".join(element.itertext()).split("\n"))))


def _subsets(path: Path) -> Callable[[Record], str]:
    """How the challenges divide their test files. Any other file has no subsets."""
    if path.name in _TEST_FILES_2017:
        return lambda record: "unseen" if record.category in _UNSEEN_2017 else "seen"
    types_file = instance_types_file(path)
    if types_file is None:
        return lambda record: ""
    try:
        types = json.loads("".join(read_lines(types_file)))
        subsets = {id_: SUBSETS_2020[type_] for id_, type_ in types.items()}
    except (ValueError, KeyError, AttributeError, TypeError):
        raise UserError(
            f"{types_file} must map each entry's id to type1, type2 or type3. "
            "Restore the publisher's file, or remove it."
        ) from None
    return lambda record: subsets.get(record.id, "")


def instance_types_file(path: Path) -> Path | None:
    """The file that gives the subsets of a 2020 test file, if it lies beside it."""
    task, is_test_file, _ = path.name.partition("-test-data-")
    beside = path.with_name(f"{task}-test-instance-types.json")
    return beside if is_test_file and beside.is_file() else None


def _read_elements(
    path: Path, tag: str, encoding: str | None = None
) -> Iterator[tuple[int, Element]]:
    """Each element named `tag`, with the line where it starts. It is emptied after its turn."""
    parser, tree = expat.ParserCreate(), TreeBuilder()
    start_lines: list[int] = []
    finished: list[tuple[int, Element]] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        tree.start(name, attributes)
        if name == tag:
            start_lines.append(parser.CurrentLineNumber)

    def end(name: str) -> None:
        element = tree.end(name)
        if name == tag:
            finished.append((start_lines.pop(), element))

    def refuse_entity(name: str, *_: Any) -> NoReturn:
        problem = f"the XML entity {name!r} is not supported. Write out its text in its place."
        raise error_at(path, parser.CurrentLineNumber, problem)

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = tree.data
    # A declared entity can expand without bound, and one from an outside DTD would just vanish.
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity

    # Without a given encoding, the parser follows the declaration of the file.
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    with open_bytes(path) as file:
        chunk = None
        while chunk != b"":
            chunk = file.read(_CHUNK_BYTES)
            try:
                parser.Parse(decoder.decode(chunk, not chunk) if decoder else chunk, not chunk)
            except (expat.ExpatError, LookupError, ValueError) as error:
                problem = f"this is not well-formed XML ({str(error).partition(': line')[0]})."
                cure = (
                    "Close every tag, write & as &amp; and < as &lt;, and save the file as UTF-8 "
                    "or name its --encoding."
                )
                raise error_at(path, parser.CurrentLineNumber, f"{problem} {cure}") from None
            for line, element in finished:
                yield line, element
                element.clear()
            finished.clear()
