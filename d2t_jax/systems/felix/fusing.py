"""The iterative editing system: a true sentence for each fact, fused one at a time.

All texts grow by one sentence a round. A text keeps an edit only if the edit passes the filters.
"""

import dataclasses
import functools
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import require
from d2t_jax.language.sentences import sentence_starts
from d2t_jax.matching import align
from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.systems.felix.clauses import Passage
from d2t_jax.systems.felix.content_ordering import ContentOrdering
from d2t_jax.systems.felix.editor import Edited, Editor
from d2t_jax.systems.felix.filters import first_fault
from d2t_jax.systems.felix.lexicalizer import Facts, FactSentence, Fluency, Lexicalizer, most_fluent
from d2t_jax.systems.felix.shortest_join import ShortestJoin
from d2t_jax.systems.felix.surface import mentions
from d2t_jax.systems.felix.tagging import EditInput

_logger = logging.getLogger(__name__)

AnyEditor = Editor | ShortestJoin
_TOO_LONG = "the edit exceeds what BERT reads"


@dataclasses.dataclass
class _PartialText:
    """A text that is being written."""

    open: str = ""
    """The end of the text, which the next step may edit."""
    facts: Sequence[Fact] = ()
    """The latest facts, which include all that `open` states."""
    reference: str = ""
    """The text whose order is to be followed, if any."""
    settled: list[str] = dataclasses.field(default_factory=list)
    steps: list[dict[str, str | list[str]]] = dataclasses.field(default_factory=list)
    """One for each sentence, with its `template`, the `sentence`, and the open `text` after it.

    A step with an edit has the fields of `Changes` too, and `arranged` if the editor read the text
    in another order. A step whose edit was dropped says why in `refused`.
    """

    @property
    def text(self) -> str:
        return "".join([*self.settled, self.open])

    def settle(self, length: int) -> None:
        self.settled.append(self.open[:length])
        self.open = self.open[length:]


class Editing(System):
    """Writes a text by adding and fusing one sentence at a time. Without an editor it only adds."""

    explains = True
    window = 1024  # The editor keeps BERT's states of all these texts.

    def __init__(
        self,
        lexicalizer: Lexicalizer,
        editor: AnyEditor | None,
        fluency: Fluency | None,
        settings: EditSettings,
        content_ordering: ContentOrdering | None = None,
        follows_references: bool = False,
        phrasings: Collection[str] = (),
    ) -> None:
        self._lexicalizer, self._edits = lexicalizer, editor is not None
        self._follows_references = follows_references
        self._start_fluency = fluency if settings.start == "fluent" else None
        # Edits at a seam leave the rest of a text alone, so taking it apart again would undo them.
        at_each_step = self._edits and not settings.keep_words
        self._content_ordering = None if at_each_step else content_ordering
        self._fuser = _Fuser(
            editor, fluency, settings, content_ordering if at_each_step else None, phrasings
        )

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        if self._start_fluency:
            starts = [(record.text_so_far, *record.other_starts) for record in records]
            chosen = zip(records, most_fluent(starts, self._start_fluency), strict=True)
            records = [dataclasses.replace(record, text_so_far=text) for record, text in chosen]
        for record, partial in zip(records, self._partial_texts(records), strict=True):
            method = "model" if any("kept" in step for step in partial.steps) else "template"
            yield Output(record, [Candidate(partial.text, 0.0, False)], method, partial.steps)

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        editable = unedited = doubtful = 0
        for output in outputs:
            record = output.record
            if len(record.facts) != 1:
                editable, unedited = editable + 1, unedited + (output.method == "template")
            if record.text_so_far and not output.fallback:
                doubtful += bool(align(record.facts[:-1], record.text_so_far).missing)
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

    def _partial_texts(self, records: Sequence[Record]) -> list[_PartialText]:
        queues = [
            sentences or [FactSentence(_one_line(record.source), "", ())]
            for record, sentences in zip(records, self._lexicalizer.sentences(records), strict=True)
        ]
        partials = [
            _PartialText(
                _one_line(x.text_so_far), x.facts[:-1] if x.text_so_far else (), self._reference(x)
            )
            for x in records
        ]
        if self._content_ordering:
            _arrange(partials, queues, self._content_ordering)
        active = list(range(len(records)))
        for round_ in range(max(map(len, queues), default=0)):
            active = [index for index in active if round_ < len(queues[index])]
            self._fuser.add([partials[i] for i in active], [queues[i][round_] for i in active])
        return partials

    def _reference(self, record: Record) -> str:
        require(
            bool(record.references) or not self._follows_references,
            "The gold order is that of a reference, and an input has none. Give references, or "
            "use a run with another order.by.",
        )
        return record.references[0] if self._follows_references else ""


def unedited_share(records: Sequence[Record], methods: Sequence[str]) -> float | None:
    """The percentage of unedited texts among those that had something to fuse, if any had."""
    fusible = [x for record, x in zip(records, methods, strict=True) if len(record.facts) != 1]
    return round(100 * fusible.count("template") / len(fusible), 2) if fusible else None


def _arrange(
    partials: Sequence[_PartialText],
    queues: Sequence[list[FactSentence]],
    content_ordering: ContentOrdering,
) -> None:
    """Splits each text so far and its new sentences into units, and queues those in order."""
    jobs = [
        (partial, queue) for partial, queue in zip(partials, queues, strict=True) if queue[0].facts
    ]
    for partial, queue in jobs:
        if partial.open:
            queue.insert(0, FactSentence(partial.open, "", (*partial.facts, *queue[0].facts)))
            partial.open, partial.facts = "", ()
    split = iter(
        content_ordering.split([Passage(x.text, x.facts) for _, queue in jobs for x in queue])
    )
    units = [[x._replace(text=text) for x in queue for text in next(split)] for _, queue in jobs]
    references = [Passage(partial.reference, _facts_of(queue)) for partial, queue in jobs]
    orders = content_ordering.orders([[unit.text for unit in some] for some in units], references)
    for (_, queue), some, order in zip(jobs, units, orders, strict=True):
        queue[:] = [some[index] for index in order]


def _facts_of(sentences: Sequence[FactSentence]) -> Facts:
    return tuple(dict.fromkeys(fact for sentence in sentences for fact in sentence.facts))


def _one_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()


class _Fuser:
    def __init__(
        self,
        editor: AnyEditor | None,
        fluency: Fluency | None,
        settings: EditSettings,
        content_ordering: ContentOrdering | None = None,
        phrasings: Collection[str] = (),
    ) -> None:
        """Without an editor, sentences are only joined. The ordering acts before each edit."""
        self._editor, self._settings, self._content_ordering = editor, settings, content_ordering
        self._fault = functools.partial(first_fault, settings, phrasings)
        chooses = settings.candidates > 1 and settings.choose_by == "fluency"
        self._fluency = fluency if chooses else None

    def add(self, partials: Sequence[_PartialText], sentences: Sequence[FactSentence]) -> None:
        """Adds a sentence to each text, and edits the texts that were not empty."""
        editable, requests = [], []
        for partial, sentence in zip(partials, sentences, strict=True):
            # A sentence without facts is the user's own text, which is edited as it is.
            begun = bool(partial.open) or not sentence.facts
            partial.open = " ".join(filter(None, [partial.open, sentence.text]))
            earlier = (fact for fact in partial.facts if fact not in sentence.facts)
            partial.facts = (*earlier, *sentence.facts)[-self._settings.window :]
            text, refusal = partial.open, {}
            if begun and self._editor and self._narrow(partial, self._editor):
                text, at = partial.open, max(0, len(partial.open) - len(sentence.text))
                has_seam = self._settings.keep_words and sentence.facts
                request = EditInput(text, partial.facts, at if has_seam else None)
                if request.seam is None or len(request.seam.texts) > 1:
                    requests.append(request)
                    editable.append(partial)
            elif begun:
                text = sentence.text
                refusal = {"refused": "the text exceeds edit.window"} if self._editor else {}
                partial.settle(len(partial.open) - len(text))
            step = {"template": sentence.template, "sentence": sentence.text, "text": text}
            partial.steps.append({**step, **refusal})
        if self._editor and editable:
            self._edit(editable, self._arranged(editable, requests, self._editor), self._editor)

    def _arranged(
        self, partials: Sequence[_PartialText], requests: Sequence[EditInput], editor: AnyEditor
    ) -> Sequence[EditInput]:
        if not self._content_ordering:
            return requests
        passages = [Passage(request.text, tuple(request.facts)) for request in requests]
        texts = self._content_ordering.arranged(passages, [x.reference for x in partials])
        fits = [len(editor.token_spans(text)) <= self._settings.window for text in texts]
        return [
            EditInput(text, request.facts) if fit else request
            for request, text, fit in zip(requests, texts, fits, strict=True)
        ]

    def _narrow(self, partial: _PartialText, editor: AnyEditor) -> bool:
        """Closes the first sentences to editing. Returns whether the rest fits the window."""
        spans, window = editor.token_spans(partial.open), self._settings.window
        if len(spans) <= window:
            return True
        values = [span for some in mentions(partial.facts, partial.open).values() for span in some]
        for start in sentence_starts(partial.open):
            if start > spans[-window][0] and not any(a < start < b for a, b in values):
                partial.settle(start)
                return True
        return False

    def _edit(
        self, partials: Sequence[_PartialText], requests: Sequence[EditInput], editor: AnyEditor
    ) -> None:
        passed: list[dict[str, Edited]] = [{} for _ in requests]
        faults: dict[int, str] = {}

        def judge(index: int, edit: Edited) -> bool:
            if fault := self._fault(requests[index], edit.text):
                faults.setdefault(index, fault)
                return False
            passed[index][edit.text] = edit
            return not self._fluency  # With nothing to choose by, the first edit is taken.

        editor.edit(requests, judge)
        rivals = [
            edits if edits and not self._fluency else {partial.open: None} | edits
            for partial, edits in zip(partials, passed, strict=True)
        ]
        for index, text in enumerate(most_fluent(rivals, self._fluency)):
            partial, read, step = partials[index], requests[index].text, partials[index].steps[-1]
            if not passed[index]:
                step["refused"] = faults.get(index, _TOO_LONG)
            elif text != partial.open:
                step["text"] = text
                if read != partial.open:
                    step["arranged"] = read
                if text != read:
                    step |= passed[index][text].changes._asdict()
                partial.open = text
