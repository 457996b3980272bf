"""The hidden file beside an output, .NAME.d2t, that says what each text was written for.

An output alone cannot tell an edited text from one whose row has changed. The ledger has a line of
digests for each row, and holds no text and no value:

    {"version": 2}
    {"columns": [...]}    names the cells of the lines that follow
    ...                   a line for each row of the output
    {"layout": {...}}
    ...                   earlier lines, newest first, since an older copy may be saved again
    {"seal": {...}}       added once the output has its name, so a kill leaves none
"""

import array
import dataclasses
import functools
import hashlib
import itertools
import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from d2t_jax.data.readers.table import plain
from d2t_jax.data.records import Header, Record
from d2t_jax.errors import require
from d2t_jax.outputs import cells
from d2t_jax.outputs.output_file import OutputFile, open_side_file, sync
from d2t_jax.outputs.spool import Index, Spool, scratch_file

_logger = logging.getLogger(__name__)

VERSION = 2
NONE = "-"
"""The digest of nothing, or of what is not known."""
_LEAST_REMEMBERED = 10_000
_plain = functools.lru_cache(maxsize=4096)(plain)
dumps = json.JSONEncoder(check_circular=False).encode


class LedgerLine(NamedTuple):
    text: str = NONE
    generated: str = NONE
    """The model's text for the row. It differs from `text` if a person has edited that."""
    review: str = NONE
    """The model's note on its text."""
    doubt: str = NONE
    """The mark that an update gave the text."""
    data: str = NONE
    """The record, exactly."""
    model: str = NONE
    row: str = NONE
    """All of the row's cells, exactly."""
    cells: Mapping[str, str] = {}
    """Each cell by its value, so that a spreadsheet's way of showing it plays no part."""

    def has_cell(self, column: str, cell: str) -> bool:
        return self.cells.get(column, NONE) in map(digest, cells.values(cell))


_WORDS = LedgerLine._fields[:-1]
"""A stored line has these, and then its cells."""


class OutputLayout(NamedTuple):
    text: str = "text"
    review: str | None = None
    columns: Sequence[str] = ()
    """Those that came from the input."""
    sheet: str | None = None
    key: Sequence[str] = ()
    """What was last given as --key."""
    from_table: bool = True


class Seal(NamedTuple):
    file: str = NONE
    """The digest of the output as it was written."""
    is_generated: bool = False
    """Whether nothing in it was a person's work."""


@dataclasses.dataclass
class Ledger:
    """An output that has none gets an empty one."""

    lines: Spool[LedgerLine] = dataclasses.field(default_factory=Spool)
    rows: int = 0
    """How many of the first lines are of the output's rows. The others are earlier ones."""
    layout: OutputLayout | None = None
    seal: Seal | None = None
    version: int = VERSION

    def current(self) -> Iterator[LedgerLine]:
        return itertools.islice(self.lines, self.rows)

    def has_written(self, output: Path) -> bool:
        """Whether nobody has saved the output since."""
        return bool(self.seal and self.seal.file == file_digest(output))

    def is_all_generated(self, output: Path) -> bool:
        return bool(self.seal and self.seal.is_generated) and self.has_written(output)


def digest(text: str) -> str:
    found = hashlib.blake2b(text.encode(errors="replace"), digest_size=8)
    return found.hexdigest()[:12] if text else NONE


def text_digest(text: str) -> str:
    """A text's line breaks count, since a person may have made paragraphs of it."""
    if cells.is_tidy(text):
        return digest(text.strip())
    lines = cells.CONTROL.sub(" ", text).strip().splitlines()
    return digest("\n".join(map(cells.tidy, lines)))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.lru_cache(maxsize=1 << 13)
def _cell_digest(cell: str) -> str:
    return digest(cells.value(cell))


def cell_digests(row: Mapping[str, str]) -> dict[str, str]:
    return {column: _cell_digest(cell) for column, cell in row.items()}


def line_for(row: Mapping[str, str], record: Record | None, model: str) -> LedgerLine:
    """The line of a row that has no text yet. The order of columns plays no part."""
    data = writer = NONE
    if record is not None:
        facts = sorted([(subject, _plain(name), value) for subject, name, value in record.facts])
        data = digest(dumps([record.source, record.text_so_far, facts, *beyond_facts(record)]))
        writer = _model_digest(model, record.flags, record.language, record.header)
    exact = digest(dumps(sorted(row.items())))
    return LedgerLine(data=data, model=writer, row=exact, cells=cell_digests(row))


@functools.lru_cache(maxsize=256)
def _model_digest(
    model: str, flags: tuple[str, ...], language: str | None, header: Header | None
) -> str:
    """How a column is read depends on its other rows too, and changes a text as a model does."""
    notations = sorted(map(repr, set(header.notations))) if header else []
    return digest(dumps([model, flags, language, notations]))


def beyond_facts(record: Record) -> list[object]:
    """What else a text may state: the points of the record's series, and its lists."""
    if not (record.series or record.lists):
        return []
    points = [[point[:2] for point in series.points] for series in record.series]
    return [points, json.dumps(record.lists, sort_keys=True)]


def with_generated(line: LedgerLine, text: str, review: str) -> LedgerLine:
    found = text_digest(text)
    return LedgerLine(found, found, text_digest(review), *line[3:])


def _path_of(output: Path) -> Path:
    return output.with_name(f".{output.name}.d2t")


def read(output: Path) -> Ledger:
    """The lines of a ledger in version 1 have only its three digests, for `migrate` to read."""
    ledger, path = Ledger(), _path_of(output)
    if not os.path.lexists(path):
        return ledger
    try:
        with open_side_file(path, "rb") as file:
            ledger.lines = Spool(_parsed(map(bytes.decode, file), ledger, path))
        if ledger.layout:
            return ledger
    except (ValueError, TypeError, KeyError):
        pass
    _logger.warning("%s is damaged, so the history of the texts is not known.", path)
    return Ledger()


def _parsed(lines: Iterable[str], ledger: Ledger, path: Path) -> Iterator[LedgerLine]:
    columns: list[str] = []
    for line in lines:
        if not line.startswith("{"):
            words, ledger.rows = line.split(), ledger.rows + (ledger.layout is None)
            row = zip(columns, words[len(_WORDS) :], strict=True)
            own = {name: cell for name, cell in row if cell != NONE}
            yield LedgerLine(**dict(zip(_WORDS, words, strict=False)), cells=own)
            continue
        match json.loads(line):
            case {"version": 1, "text": text, "review": review, "data": data, **rest}:
                ledger.layout = OutputLayout(
                    text, review, data, from_table=bool(rest["from_table"])
                )
                ledger.version = 1
            case {"version": version}:
                require(version <= VERSION, f"{path} is of a newer d2t_jax. Upgrade to use it.")
            case {"columns": names}:
                columns = names
            case {"layout": layout}:
                ledger.layout = OutputLayout(**layout)
            case {"seal": seal}:
                ledger.seal = Seal(**seal)


class Writer:
    """Gathers the lines of an output's next ledger, which follows the `earlier` one."""

    def __init__(self, earlier: Ledger) -> None:
        self._earlier = earlier
        self._columns: KeysView[str] = {}.keys()
        self._file = scratch_file(self)
        self._added = array.array("q")
        self._write(version=VERSION)

    def add(self, line: LedgerLine) -> None:
        if not line.cells and line.text == NONE:  # An empty row.
            return
        if not line.cells.keys() <= self._columns:
            self._columns = line.cells.keys()
            self._write(columns=list(self._columns))
        words = [*line[:-1], *map(line.cells.get, self._columns, itertools.repeat(NONE))]
        self._file.write(f"{' '.join(words)}\n".encode())
        self._added.append(hash(line[:-1]))

    def _write(self, **fields: object) -> None:
        self._file.write(f"{json.dumps(fields)}\n".encode())

    def _remember(self, replaced: Iterable[LedgerLine]) -> None:
        """Adds the newest of the earlier lines that it lacks, each of them once."""
        own, sources = len(self._added), (replaced, self._earlier.lines)
        hashes = itertools.chain(self._added, (hash(x[:-1]) for each in sources for x in each))
        index = Index(zip(hashes, itertools.count()))
        most = max(2 * sum(places[0] < own for _, places in index.items()), _LEAST_REMEMBERED)
        earlier = enumerate(itertools.chain(*sources), own)
        lacking = (line for place, line in earlier if index[hash(line[:-1])][0] == place)
        for line in itertools.islice(lacking, most):
            self.add(line)

    def save_with(
        self,
        output: OutputFile,
        layout: OutputLayout,
        is_generated: bool,
        replaced: Spool[LedgerLine] | tuple[()] = (),
    ) -> None:
        """The ledger goes first. It knows both states of the output, whichever a kill leaves."""
        assert output.path
        assert output.final
        self._write(layout=layout._asdict())
        if replaced or self._earlier.lines:
            self._remember(replaced)
        path, seal = _path_of(output.final), self._earlier.seal or Seal()
        if not output.is_unchanged:
            seal = Seal(file_digest(output.path), is_generated)

        def store() -> None:
            partial = path.with_name(f"{path.name}~")
            partial.unlink(missing_ok=True)
            with output.open_beside(partial, "xb") as file:
                self._file.seek(0)
                shutil.copyfileobj(self._file, file)
                sync(file)
            partial.replace(path)

        def add_seal() -> None:
            with open_side_file(path, "ab") as file:
                file.write(f"{json.dumps({'seal': seal._asdict()})}\n".encode())

        output.beforehand.append(store)
        output.afterwards.append(add_seal)
