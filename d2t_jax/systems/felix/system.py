"""The iterative editing system: a true sentence for each fact, fused one at a time."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.matching import Matcher
from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.systems.felix.arranging import Arranger
from d2t_jax.systems.felix.clauses import Passage
from d2t_jax.systems.felix.editor import Editor
from d2t_jax.systems.felix.fusing import Draft, Fuser
from d2t_jax.systems.felix.sentences import Facts, Fluency, Lexicalizer, Sentence
from d2t_jax.systems.felix.settings import EditSettings

_logger = logging.getLogger(__name__)


class Editing(System):
    """Without an editor, this is the baseline that copies the templates."""

    explains = True

    def __init__(
        self,
        lexicalizer: Lexicalizer,
        editor: Editor | None,
        fluency: Fluency | None,
        settings: EditSettings,
        arranger: Arranger | None = None,
        follows_references: bool = False,
    ) -> None:
        self._lexicalizer, self._edits = lexicalizer, editor is not None
        self._follows_references = follows_references
        # Edits at a seam leave the rest of a text alone, so taking it apart again would undo them.
        at_each_step = self._edits and not settings.keep_words
        self._arranger = None if at_each_step else arranger
        self._fuser = Fuser(editor, fluency, settings, arranger if at_each_step else None)

    def write(self, records: Sequence[Record], first: int = 0) -> Iterator[Output]:
        for record, draft in zip(records, self._drafts(records), strict=True):
            method = "model" if any(step.changes for step in draft.steps) else "template"
            yield Output(record, [Candidate(draft.text, 0.0, False)], method, draft.steps)

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        editable = unedited = doubtful = 0
        for output in outputs:
            record = output.record
            if len(record.facts) != 1:
                editable, unedited = editable + 1, unedited + (output.method == "template")
            if record.text_so_far and not output.group_sizes:
                doubtful += bool(Matcher().match(record.facts[:-1], record.text_so_far).missing)
            yield output
        if doubtful:
            _logger.warning(
                "In %d of the records, text_so_far does not spell out all facts but the last. Only "
                "the last is added. A .jsonl output lists the values that are missing.",
                doubtful,
            )
        if self._edits and editable:
            _logger.info(
                "%s of the %s texts that had something to fuse are unedited (%.1f%%).",
                *(f"{unedited:,}", f"{editable:,}", 100 * unedited / editable),
            )

    def _drafts(self, records: Sequence[Record]) -> list[Draft]:
        queues = [
            sentences or [Sentence(_one_line(record.source), "", ())]
            for record, sentences in zip(records, self._lexicalizer.sentences(records), strict=True)
        ]
        drafts = [
            Draft(_one_line(x.text_so_far), x.facts[:-1] if x.text_so_far else (), self._model(x))
            for x in records
        ]
        if self._arranger:
            _arrange(drafts, queues, self._arranger)
        active = list(range(len(records)))
        for round_ in range(max(map(len, queues), default=0)):
            active = [index for index in active if round_ < len(queues[index])]
            self._fuser.add([drafts[i] for i in active], [queues[i][round_] for i in active])
        return drafts

    def _model(self, record: Record) -> str:
        require(
            bool(record.references) or not self._follows_references,
            "The gold order is that of a reference, and an input has none. Give references, or "
            "use a run with another order.by.",
        )
        return record.references[0] if self._follows_references else ""


def unedited_share(records: Sequence[Record], methods: Sequence[str]) -> float | None:
    """In percent of the texts that had something to fuse, if any had."""
    fusible = [x for record, x in zip(records, methods, strict=True) if len(record.facts) != 1]
    return round(100 * fusible.count("template") / len(fusible), 2) if fusible else None


def _arrange(drafts: Sequence[Draft], queues: Sequence[list[Sentence]], arranger: Arranger) -> None:
    """Takes each draft's text and its sentences apart, and leaves their units in its queue."""
    jobs = [(draft, queue) for draft, queue in zip(drafts, queues, strict=True) if queue[0].facts]
    for draft, queue in jobs:
        if draft.open:
            queue.insert(0, Sentence(draft.open, "", (*draft.facts, *queue[0].facts)))
            draft.open, draft.facts = "", ()
    split = iter(arranger.split([Passage(x.text, x.facts) for _, queue in jobs for x in queue]))
    units = [[x._replace(text=text) for x in queue for text in next(split)] for _, queue in jobs]
    models = [Passage(draft.reference, _facts_of(queue)) for draft, queue in jobs]
    orders = arranger.orders([[unit.text for unit in some] for some in units], models)
    for (_, queue), some, order in zip(jobs, units, orders, strict=True):
        queue[:] = [some[index] for index in order]


def _facts_of(sentences: Sequence[Sentence]) -> Facts:
    return tuple(dict.fromkeys(fact for sentence in sentences for fact in sentence.facts))


def _one_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()
