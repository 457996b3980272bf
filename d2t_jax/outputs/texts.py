"""Gets a system's texts, and writes them as lines, as records, or as a column of the table."""

import collections
import contextlib
import dataclasses
import filecmp
import itertools
import json
import logging
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from tqdm import tqdm

from d2t_jax.data.readers import InputFile, record_to_json
from d2t_jax.data.readers.columns import REVIEW_MARK
from d2t_jax.data.readers.json_text import to_json
from d2t_jax.data.readers.table import Row, Table
from d2t_jax.data.records import Entry, Record
from d2t_jax.errors import UserError
from d2t_jax.outputs import ledger, migrate, progress, resuming, rows, tables
from d2t_jax.outputs.output_file import OutputFile
from d2t_jax.systems.base import Output, System

_logger = logging.getLogger(__name__)

Done = TypeVar("Done")
Result = Output | UserError
"""An error stands for a record that was skipped."""


class _Job(NamedTuple):
    record: Record
    place: int


@dataclasses.dataclass(frozen=True)
class Author:
    """A guarded system, and what identifies its texts in a ledger or a stopped command."""

    system: System
    model_digest: str = ""
    guard: str = "off"
    nlgi: str | None = None
    explain: bool = False

    @property
    def model(self) -> str:
        """Changes with whatever changes the texts."""
        return f"{self.model_digest} {self.guard}"

    def results(
        self,
        entries: Iterable[Entry],
        output: OutputFile,
        size: int | None,
        places: Iterable[int] | None = None,
    ) -> Generator[Result, None, None]:
        """One for each entry, in order. The system writes only what no stopped command has."""
        unused = iter(itertools.count() if places is None else places)
        jobs = (_Job(x, next(unused)) if isinstance(x, Record) else x for x in entries)
        with (
            resuming.saved_outputs(output, [self.model, self.nlgi]) as saved,
            progress.shown(size, to_file=bool(output.path)) as shown,
        ):
            found = _with_jobs_done(jobs, lambda some: self._outputs(some, saved, shown))
            yield from _explained(found) if self.explain and not output.holds_records else found

    def _outputs(
        self,
        jobs: Iterator[_Job],
        saved: resuming.SavedOutputs | None,
        shown: progress.ProgressMeter,
    ) -> Iterator[Output]:
        def unless_saved(job: _Job) -> _Job | Output:
            if not (output := saved and saved.find(*job)):
                return job
            shown.add(job.record, took_time=False)
            return output

        def records(jobs: Iterator[_Job]) -> Iterator[Record]:
            for job in jobs:
                yield job.record
                if saved:  # The system asks for more when it has finished a window.
                    saved.flush()

        def written(jobs: Iterator[_Job]) -> Iterator[Output]:
            for_records, for_places, asked = itertools.tee(jobs, 3)
            for output in self.system.outputs(records(for_records), (x.place for x in for_places)):
                job = next(asked)
                if saved:
                    saved.add(*job, output)
                shown.add(job.record)
                yield output

        return self.system.noted(_with_jobs_done(map(unless_saved, jobs), written))

    def fields(self, output: Output) -> dict[str, object]:
        """What JSON Lines say of a text."""
        found, candidates = output.findings, output.candidates
        always = {"text": output.text, "missing": found.words("missing"), "method": output.method}
        others = {
            "review": output.review,
            "fallback": output.fallback,
            "invented": found.invented,
            "hit_limit": bool(candidates[0].hit_limit),
            "candidates": len(candidates) > 1 and [each._asdict() for each in candidates],
            "nlgi": output.nlgi,
        }
        fields: dict[str, object] = always | ({"review": ""} if self.system.reviews else {})
        fields |= {name: value for name, value in others.items() if value}
        return fields | {"steps": output.steps} if self.explain else fields


def _with_jobs_done(
    items: Iterator[_Job | Done], work: Callable[[Iterator[_Job]], Iterator[Output]]
) -> Iterator[Output | Done]:
    """Each job's output takes its place. The items before the first job need not wait."""
    for first in items:
        if isinstance(first, _Job):
            break
        yield first
    else:
        return
    waiting = collections.deque[_Job | Done]()

    def jobs() -> Iterator[_Job]:
        for item in itertools.chain([first], items):
            waiting.append(item)
            if isinstance(item, _Job):
                yield item

    for output in work(jobs()):
        while not isinstance(done := waiting.popleft(), _Job):
            yield done
        yield output
    yield from (item for item in waiting if not isinstance(item, _Job))


def write(author: Author, source: InputFile, output: OutputFile, key: Sequence[str] = ()) -> None:
    """Writes the whole output as its texts come. `key` is noted for later updates."""
    earlier = migrate.migrated(ledger.read(output.final)) if output.final else ledger.Ledger()
    output.beforehand.append(lambda: _back_up_edits(output, earlier))
    size = source.size()
    table = tables.TableWriter(output, source) if output.holds_table else None
    with contextlib.closing(
        author.results(source.entries(author.system.check), output, size)
    ) as found:
        if not (table or output.holds_records):
            texts = (x.text if isinstance(x, Output) else "" for x in _noting_shared_lines(found))
            output.write_lines(text.replace("\n", " ") for text in texts)
            return
        lines = ledger.Writer(earlier)
        if table:
            layout = _write_table(author, found, table, source, lines)
        else:
            output.write_lines(_as_json(author, each, lines) for each in found)
            layout = ledger.OutputLayout()
    if output.final:
        lines.save_with(output, layout._replace(key=key or (earlier.layout or layout).key), True)


def _back_up_edits(output: OutputFile, earlier: ledger.Ledger) -> None:
    """Only its ledger can show that the file which is about to be replaced holds no edit."""
    final, partial = output.final, output.path
    if not (final and partial and final.exists() and final.stat().st_size):
        return
    if not (earlier.is_all_generated(final) or filecmp.cmp(final, partial, shallow=False)):
        output.back_up()


def _write_table(
    author: Author,
    found: Iterable[Result],
    writer: tables.TableWriter,
    source: InputFile,
    lines: ledger.Writer,
) -> ledger.OutputLayout:
    found, ahead = itertools.tee(found)
    # A doubt about a whole column marks the first text too.
    is_marked = bool(next((x.review for x in ahead if isinstance(x, Output)), ""))
    del ahead  # It would keep every later result in memory.
    count, places = 1 + (author.system.reviews or is_marked), dict[str, int]()

    def addition(result: Result) -> tables.Addition:
        if isinstance(result, UserError):
            return Record(()), [""] * count
        return result.record, [result.text, result.review and REVIEW_MARK + result.review][:count]

    def names(table: Table) -> list[str]:
        places.update(rows.places_of(table))
        return tables.names_for_texts(table, source.options)[:count]

    def enter(table: Table, row: Row, added: tables.Addition | None) -> None:
        record, (text, *review) = added or (None, [""])
        if cells := rows.named_cells(table, row, places):
            line = ledger.line_for(cells, record, author.model)
            reasons = "".join(map(str, review)).removeprefix(REVIEW_MARK)
            lines.add(ledger.with_generated(line, str(text), reasons))

    table = writer.write(map(addition, found), names, enter)
    text, *review = names(table)
    sheet = table.sheet.name if table.sheet else None
    return ledger.OutputLayout(
        text, "".join(review) or None, list(places), sheet, (), bool(source.table)
    )


def _as_json(author: Author, result: Result, lines: ledger.Writer) -> str:
    if isinstance(result, UserError):
        return skipped_line(result)
    line = ledger.line_for(rows.record_row(result.record), result.record, author.model)
    lines.add(ledger.with_generated(line, result.text, result.review))
    return to_json(record_to_json(result.record) | author.fields(result))


def skipped_line(error: UserError) -> str:
    return json.dumps({"text": "", "error": str(error)}, ensure_ascii=False)


def _noting_shared_lines(found: Iterable[Result]) -> Iterator[Result]:
    told = False
    for each in found:
        if not told and (told := isinstance(each, Output) and len(each.record.rows) > 1):
            _logger.info(
                "Some rows make one record, and share a line. A .csv --output has all rows."
            )
        yield each


def _explained(found: Iterable[Result]) -> Iterator[Result]:
    for number, each in enumerate(found, 1):
        if isinstance(each, Output):
            tqdm.write("\n".join(_step_lines(number, each)), sys.stderr)
        yield each


def _step_lines(number: int, output: Output) -> Iterator[str]:
    for index, step in enumerate(output.steps, 1):
        yield f"Input {number}, step {index}"
        for name in sorted(step, key=lambda name: name == "text"):
            if value := step[name]:
                yield f"  {name:<10}{value if isinstance(value, str) else ' | '.join(value)}"
