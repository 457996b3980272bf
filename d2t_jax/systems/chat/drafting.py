"""Has a chat model write a table's patterns, tells it their faults, and keeps those that hold."""

import dataclasses
import functools
import importlib.resources
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from d2t_jax.checking.registered import Check
from d2t_jax.errors import UserError
from d2t_jax.language.detection import locale_of
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.chat.briefing import Briefing
from d2t_jax.systems.chat.review import Review
from d2t_jax.systems.chat.sampling import TableTraits
from d2t_jax.systems.chat.server import ChatServer, Reply, Request
from d2t_jax.systems.chat.trial import Outcome, Trial
from d2t_jax.systems.patterns.drafting.draft import comment, file_head, kind_notes
from d2t_jax.systems.patterns.drafting.plain import plain_lines
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.lines import RESERVE, REVIEW, column_key

_logger = logging.getLogger(__name__)
TASK = importlib.resources.files(__package__).joinpath("patterns_task.md").read_text("utf-8")
_ROUNDS = 3
_MOST_LINES = 300
_MOST_TOLD = 20
_CODE_BLOCK = re.compile(r"^ *```[^\n`]*\n(.*?)(?:^ *```|\Z)", re.DOTALL | re.MULTILINE)
_SETTING = re.compile(r"#\s*--(subject_column|language)=(.*)")
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-\w{2,4})?", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MEND = """\
The file was tried on all rows:{}

Write all of it again. Where a true sentence is faulted, word it more plainly, with the names of \
the columns."""
_IDLE = "no row gets it, so it could not be checked"


class Answer(NamedTuple):
    """All that is taken from a reply. Other settings, and comments, never reach the file."""

    lines: tuple[str, ...]
    subject: str = ""
    language: str = ""

    @classmethod
    def of(cls, reply: Reply) -> "Answer":
        body = max(_CODE_BLOCK.findall(reply.text), key=len, default=reply.text)
        lines = [_CONTROL.sub(" ", line).strip() for line in body.splitlines()]
        lines = lines[:-1] if reply.problem else lines  # It may end in the middle of a sentence.
        settings = {x[1]: x[2].strip(" \"'") for x in map(_SETTING.fullmatch, lines) if x}
        kept = dict.fromkeys(line for line in lines if line and not line.startswith("#"))
        language = settings.get("language", "")
        is_known = _LANGUAGE.fullmatch(language) and locale_of(language)
        subject = column_key(settings.get("subject_column", ""))
        return cls(tuple(kept)[:_MOST_LINES], subject, language if is_known else "")


def _has_slots(reply: str) -> bool:
    return "{" in reply


@dataclasses.dataclass(frozen=True)
class _Attempt:
    answer: Answer
    trial: Trial
    language: str | None
    outcome: Outcome

    def complaints(self) -> Iterator[str]:
        outcome, table = self.outcome, self.trial.table
        if not self.answer.lines:
            yield "The answer has no lines of patterns."
        yield from (f"`{line}`: {fault}." for line, fault in outcome.faults.items())
        doubted = self.trial.review.doubted
        yield from (f"`{line}`: {doubted[line]}." for line in self.answer.lines if line in doubted)
        yield from (f"{gap.rstrip('.')}." for gap in outcome.gaps.values())
        for line in outcome.idle:
            if line not in outcome.untried and f"{{{RESERVE}}}" not in line:
                yield f"`{line}`: no row gets it. Do other lines state its columns?"
        if table.options.insists_on("columns"):
            left = (key for key in table.columns if key not in outcome.named)
            yield from (f"No line states {table.names[key]}." for key in left)


class ChatDraft:
    def __init__(
        self,
        table: ExampleTable,
        server: ChatServer,
        instruction: str,
        make_check: Callable[[DataProfile], Check | None],
        reread: Callable[[str], ExampleTable] | None,
    ) -> None:
        """`reread` gives the table with another subject column, if the model may choose that."""
        self._first_table, self._server, self._reread = table, server, reread
        self._instruction, self._make_check = instruction, make_check
        self._trial_for = functools.cache(self._trial)
        briefing = Briefing(table, instruction, fixes_subject=not (reread and table.header))
        server.announce(briefing.contents())
        try:
            self._best = self._best_attempt(briefing.text())
            self._settle()
        finally:
            server.log_usage()
        self.table = self._best.trial.table

    def _trial(self, subject: str) -> Trial:
        table = self._first_table
        is_filled = subject in table.columns and all(subject in row for row in table.rows)
        if self._reread and table.header and is_filled:
            table = self._reread(table.names[subject])
        traits = TableTraits(table)
        return Trial(traits, Review(traits, self._server, self._instruction, self._make_check))

    def _best_attempt(self, briefing: str) -> _Attempt:
        """Each request has only the latest answer and its faults, so that it stays small."""
        attempts, later = list[_Attempt](), list[str]()
        for number in range(1, _ROUNDS + 1):
            reply = self._server.ask(Request([TASK, briefing, *later], is_usable=_has_slots))
            if not reply.text and not attempts:
                raise UserError(
                    f"The model wrote no patterns, as {reply.problem}. Give it more context or "
                    "output tokens on the server, or name fewer --columns."
                )
            answer = Answer.of(reply)
            if not reply.text or any(answer == each.answer for each in attempts):
                break
            trial = self._trial_for(answer.subject or self._first_table.subject)
            language = trial.table.options.language or answer.language or None
            attempts.append(_Attempt(answer, trial, language, trial.run(answer.lines, language)))
            complaints = list(attempts[-1].complaints())
            complaints += [f"Be briefer: {reply.problem}."] if reply.problem else []
            _logger.info(
                "Answer %d: %d lines, %d faults.", number, len(answer.lines), len(complaints)
            )
            if not complaints:
                return attempts[-1]
            told = "".join(f"\n- {complaint}" for complaint in complaints[:_MOST_TOLD])
            later = [reply.text, _MEND.format(told)]
        return min(
            reversed(attempts),
            key=lambda x: (-len(x.outcome.stated), x.outcome.marked, len(x.outcome.faults)),
        )

    def _settle(self) -> None:
        """Without its doubted lines, a file gives others to new rows, so it is tried again."""
        best, table = self._best, self._best.trial.table
        wanted = table.columns if table.options.insists_on("columns") else best.outcome.named
        self._doubts, self._outcome, self._kept = dict[str, str](), best.outcome, best.answer.lines
        self._lacking: list[str] = []
        """The keys of the columns that get plain lines."""
        while True:
            doubts = self._outcome.faults or dict.fromkeys(self._outcome.idle, _IDLE)
            self._doubts |= doubts
            kept = tuple(line for line in self._kept if line not in doubts)
            stated = {key for line in kept for key in best.outcome.states.get(line, ())}
            lacking = [key for key in table.columns if key in wanted and key not in stated]
            if (kept, lacking) == (self._kept, self._lacking):
                break
            self._kept, self._lacking = kept, lacking
            self._outcome = best.trial.run(kept, best.language, self._plain_lines())
        if not self._outcome.stated:
            line, fault = next(iter(self._doubts.items()), ("", "it has none"))
            raise UserError(
                f"The model wrote no lines that pass. The first, {line[:200]!r}, fails: {fault}. "
                "Try a stronger model, or draft without --model."
            )

    def _plain_lines(self) -> list[str]:
        return [line for key in self._lacking for line in plain_lines(self._best.trial.table, key)]

    def text(self, settings: Mapping[str, str | None]) -> str:
        table, stated = self.table, {*self._outcome.stated, *self._lacking}
        left_out = [table.names[key] for key in table.columns if key not in stated]
        settings = {**settings, "language": self._best.language}
        blocks = [
            *file_head(settings, left_out),
            comment(f"The model {self._server.model_name} wrote these lines.{self._caveat()}"),
            *map(self._block, self._best.answer.lines),
        ]
        if plain := self._plain_lines():
            blocks.append("\n".join(["# Plain lines, for the columns that are left:", *plain]))
        blocks += kind_notes(table, (key for key in table.columns if key in stated))
        return "\n\n".join(blocks) + "\n"

    def _block(self, line: str) -> str:
        if doubt := self._doubts.get(line):
            # After "# ", a line that begins with -- would be read as a flag.
            shown = comment(line) if line.startswith("--") else f"# {line}"
            return f"{comment(f'DOUBT: {doubt}. If the line is true, remove its #.')}\n{shown}"
        if not (count := self._outcome.users[line]):
            return line
        about = f"{count:,} of the rows: {self._outcome.first[line]}"
        if line in self._outcome.untried:
            about += " One of its conditions holds for no row, so read that branch."
        if doubt := self._best.trial.review.doubted.get(line):
            mark = f"{{{REVIEW}}}"
            about += f" REVIEW: {doubt}. If the line is true, remove its {mark}."
            line = mark + line if "#" in line else line + mark  # A comment would hide it.
        return f"{comment(about)}\n{line}"

    def summary(self, path: object) -> str:
        said = f"Kept {len(self._kept):,} of the model's {len(self._best.answer.lines):,} lines."
        if self._doubts:
            said += " DOUBT marks the others."
        if noted := len(self._best.trial.review.doubted.keys() & set(self._kept)):
            said += f" Code cannot confirm {noted:,}: read those, and remove their {{{REVIEW}}}."
        if marked := self._outcome.marked:
            said += f" {marked:,} of {len(self.table.rows):,} rows will be marked for review."
        return f"{said}{self._caveat()} Read {path}, and then give it to generate as --model."

    def _caveat(self) -> str:
        if self._best.trial.review.is_whole:
            return ""
        return " The lines are not fully checked, as the model failed to judge their sentences."
