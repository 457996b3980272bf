"""Turns a system's outputs into what `generate` writes: lines, records, or a table's column."""

import collections
import itertools
import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from tqdm import tqdm

from d2t_jax.data.readers import InputFile, record_to_json
from d2t_jax.data.readers.cells import cell_text
from d2t_jax.data.readers.columns import REVIEW_MARK, verdicts_in
from d2t_jax.data.readers.json_records import GENERATED
from d2t_jax.data.records import Entry, Record
from d2t_jax.data.writers import Addition, OutputFile, spreadsheets
from d2t_jax.errors import UserError
from d2t_jax.runs import ledger
from d2t_jax.runs.earlier_outputs import OldRow
from d2t_jax.runs.progress import Progress
from d2t_jax.runs.resuming import SavedOutputs
from d2t_jax.runs.updating import Kept, Update
from d2t_jax.systems.base import Output, System

_logger = logging.getLogger(__name__)
_NONE = Record(())
_NO_ROW = OldRow("", None, "")

Done = TypeVar("Done")
Result = Output | Kept | UserError
"""An error stands for a record that was skipped."""


class _Job(NamedTuple):
    record: Record
    place: int


def results(
    system: System,
    entries: Iterable[Entry | Kept],
    saved: SavedOutputs | None = None,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """One for each entry, in their order. The system writes only what is not kept or `saved`."""
    progress = progress or Progress(None)

    def jobs() -> Iterator[_Job | Kept | UserError]:
        place = 0
        for entry in entries:
            yield _Job(entry, place) if isinstance(entry, Record) else entry
            place += not isinstance(entry, UserError)

    def unless_saved(job: _Job) -> _Job | Output:
        if not (output := saved and saved.find(*job)):
            return job
        progress.add(job.record, took_time=False)
        return output

    def records(jobs: Iterator[_Job]) -> Iterator[Record]:
        for job in jobs:
            yield job.record
            if saved:  # The system asks for more when it has finished a window.
                saved.flush()

    def written(jobs: Iterator[_Job]) -> Iterator[Output]:
        for_records, for_places, asked = itertools.tee(jobs, 3)
        for output in system.outputs(records(for_records), (x.place for x in for_places)):
            job = next(asked)
            if saved:
                saved.add(*job, output)
            progress.add(job.record)
            yield output

    def outputs(jobs: Iterator[_Job]) -> Iterator[Output]:
        return system.noted(_with_jobs_done(map(unless_saved, jobs), written))

    return _with_jobs_done(jobs(), outputs)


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


def write(
    found: Iterable[Result],
    output: OutputFile,
    source: InputFile,
    explain: bool,
    reviews: bool = False,
    update: Update | None = None,
) -> None:
    found = _explained(found) if explain and not output.holds_records else found
    if not (output.holds_records or output.holds_table):
        output.write_lines(map(_text, _noting_shared_lines(found)))
        return
    with ledger.writing(output) as entered:
        olds = (old or _NO_ROW for old in (update.olds if update else itertools.repeat(None)))
        rows = zip(_entered(found, entered) if entered else found, olds, strict=False)
        if output.holds_records:
            keeps_lines = bool(update and update.in_input)
            output.write_lines(_as_json(*row, explain, reviews, keeps_lines) for row in rows)
            layout = ledger.Layout()
        elif update:
            layout = _update_table(rows, output, source, reviews, update)
        else:
            additions = (_addition(*row, reviews) for row in rows)
            own, (text, *review) = output.write_table(additions, source)
            layout = ledger.Layout(text, "".join(review) or None, own, bool(source.table))
        if entered:
            entered.layout = layout
            for line in update.replaced if update else ():
                entered.add(line)


def _entered(found: Iterable[Result], entered: ledger.Writer) -> Iterator[Result]:
    for each in found:
        if isinstance(each, Output):
            subject, data = ledger.subject_digest(each.record), ledger.data_digest(each.record)
            entered.add(ledger.Line(subject, data, ledger.text_digest(each.text)))
        elif isinstance(each, Kept):
            entered.add(each.line)
        yield each


def _addition(result: Result, old: OldRow, reviews: bool) -> Addition:
    record = _NONE if isinstance(result, UserError) else result.record
    if not reviews:
        return record, _text(result)
    if not isinstance(result, Output):
        return record, _text(result), old.review
    # What a person has typed there is a note.
    typed = "" if old.review.startswith(REVIEW_MARK) else old.review
    review = result.review and REVIEW_MARK + result.review
    return record, result.text, " ".join(filter(None, [typed, review]))


def _update_table(
    rows: Iterable[tuple[Result, OldRow]],
    output: OutputFile,
    source: InputFile,
    reviews: bool,
    update: Update,
) -> ledger.Layout:
    earlier = update.earlier
    layout, table = earlier.layout, earlier.table
    fills = update.in_input and bool(table)
    if reviews and not layout.review:
        taken = [*earlier.notes, *layout.data, *(source.table.names if source.table else ())]
        layout = layout._replace(review=spreadsheets.free_name("review", taken))
    notes = verdicts_in(earlier.notes) if fills else earlier.notes
    is_typed = bool(table and table.columnar and output.suffix == ".parquet")
    schema = table.columnar.schema if table and table.columnar else None
    types = {name: schema.field(name).type for name in notes} if schema and is_typed else {}

    def addition(result: Result, old: OldRow) -> Addition:
        record, *cells = _addition(result, old, bool(layout.review))
        own = _notes(result, old)
        cells += [own.get(x, "") if is_typed else cell_text(own.get(x)) for x in notes]
        is_untouched = fills and isinstance(result, Kept) and len(record.rows) == 1
        added: list[spreadsheets.Cell | None] = [None if is_untouched else x for x in cells]
        return record, *added

    names = [layout.text, *filter(None, [layout.review]), *notes]
    new = spreadsheets.NewColumns(names, fills, types)
    own, _ = output.write_table(itertools.starmap(addition, rows), source, new)
    return layout if fills else layout._replace(data=own, from_table=bool(source.table))


def _notes(result: Result, old: OldRow) -> dict:
    """What `check` has said of a text goes with that text."""
    stale = () if isinstance(result, Kept) else verdicts_in(old.notes)
    return {name: note for name, note in old.notes.items() if name not in stale}


def _text(result: Result) -> str:
    if isinstance(result, UserError):
        return ""
    return result.old.text if isinstance(result, Kept) else result.text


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


def _as_json(result: Result, old: OldRow, explain: bool, reviews: bool, keeps_lines: bool) -> str:
    if keeps_lines and old.line and not isinstance(result, Output):
        return old.line
    if isinstance(result, UserError):
        return json.dumps({"text": "", "error": str(result)}, ensure_ascii=False)
    fields = record_to_json(result.record)
    if isinstance(result, Output):
        fields |= _generated(result, explain, reviews)
    elif old.line:
        fields |= {key: value for key, value in json.loads(old.line).items() if key in GENERATED}
    else:
        fields["text"] = old.text
        fields |= {"review": old.review.removeprefix(REVIEW_MARK)} if reviews or old.review else {}
    if old.notes:
        fields |= {key: note for key, note in _notes(result, old).items() if key not in fields}
    return json.dumps(fields, ensure_ascii=False, default=cell_text)


def _generated(output: Output, explain: bool, reviews: bool) -> dict[str, object]:
    missing, invented = output.findings.words("missing"), output.findings.invented
    fields: dict[str, object] = {"text": output.text, "missing": missing, "method": output.method}
    if reviews:
        fields["review"] = output.review
    if invented:
        fields["invented"] = invented
    if output.candidates[0].hit_limit:
        fields["hit_limit"] = True
    if len(output.candidates) > 1:
        fields["candidates"] = [candidate._asdict() for candidate in output.candidates]
    if output.nlgi:
        fields["nlgi"] = output.nlgi
    if explain:
        fields["steps"] = output.steps
    return fields
