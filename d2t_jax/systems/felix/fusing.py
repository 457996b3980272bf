"""Grows texts by one sentence a round, and keeps only the edits that pass the guards."""

import dataclasses
from collections.abc import Sequence

from d2t_jax.data.records import Fact
from d2t_jax.data.sentences import sentence_starts
from d2t_jax.matching import Matcher
from d2t_jax.systems.felix.arranging import Arranger
from d2t_jax.systems.felix.clauses import Passage
from d2t_jax.systems.felix.editor import Editor
from d2t_jax.systems.felix.faults import new_fault
from d2t_jax.systems.felix.filling import Edited
from d2t_jax.systems.felix.mentions import mentions
from d2t_jax.systems.felix.rules import Request
from d2t_jax.systems.felix.seams import Seam
from d2t_jax.systems.felix.sentences import Fluency, Sentence
from d2t_jax.systems.felix.settings import EditSettings
from d2t_jax.systems.felix.steps import Step


@dataclasses.dataclass
class Draft:
    open: str = ""
    """The end of the text, which the next step may edit."""
    facts: Sequence[Fact] = ()
    """The latest ones, among which are all that `open` states."""
    reference: str = ""
    """The text whose order is to be followed, if any."""
    settled: list[str] = dataclasses.field(default_factory=list)
    steps: list[Step] = dataclasses.field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join([*self.settled, self.open])

    def settle(self, length: int) -> None:
        self.settled.append(self.open[:length])
        self.open = self.open[length:]


class Fuser:
    def __init__(
        self,
        editor: Editor | None,
        fluency: Fluency | None,
        settings: EditSettings,
        arranger: Arranger | None = None,
    ) -> None:
        """Without an editor, sentences are only joined. An arranger acts before each edit."""
        self._editor, self._settings, self._arranger = editor, settings, arranger
        self._fluency = fluency if settings.candidates > 1 else None

    def add(self, drafts: Sequence[Draft], sentences: Sequence[Sentence]) -> None:
        """Adds a sentence to each draft, and edits those that had a text before."""
        editable, requests = [], []
        for draft, sentence in zip(drafts, sentences, strict=True):
            # A sentence without facts is the user's own text, which is edited as it is.
            begun = bool(draft.open) or not sentence.facts
            draft.open = " ".join(filter(None, [draft.open, sentence.text]))
            earlier = (fact for fact in draft.facts if fact not in sentence.facts)
            draft.facts = (*earlier, *sentence.facts)[-self._settings.window :]
            step = Step(sentence.template, sentence.text, draft.open)
            if begun and self._editor and self._narrow(draft, self._editor):
                at = max(0, len(draft.open) - len(sentence.text))
                has_seam = self._settings.keep_words and sentence.facts
                seam = Seam.of(draft.open, at, draft.facts) if has_seam else None
                if seam is None or len(seam.texts) > 1:
                    requests.append(Request(draft.open, draft.facts, seam))
                    editable.append(draft)
                step = step._replace(text=draft.open)
            elif begun:
                refused = "the text exceeds edit.window" if self._editor else None
                step = step._replace(text=sentence.text, refused=refused)
                draft.settle(len(draft.open) - len(sentence.text))
            draft.steps.append(step)
        if self._editor and editable:
            self._edit(editable, self._arranged(editable, requests, self._editor), self._editor)

    def _arranged(
        self, drafts: Sequence[Draft], requests: Sequence[Request], editor: Editor
    ) -> Sequence[Request]:
        if not self._arranger:
            return requests
        passages = [Passage(request.text, tuple(request.facts)) for request in requests]
        texts = self._arranger.arranged(passages, [draft.reference for draft in drafts])
        fits = [len(editor.vocabulary.split(text)) <= self._settings.window for text in texts]
        return [
            request._replace(text=text) if fit else request
            for request, text, fit in zip(requests, texts, fits, strict=True)
        ]

    def _narrow(self, draft: Draft, editor: Editor) -> bool:
        """Settles the first sentences until the rest fits. Returns whether it then does."""
        spans, window = editor.vocabulary.split(draft.open).spans, self._settings.window
        if len(spans) <= window:
            return True
        values = [span for some in mentions(draft.facts, draft.open).values() for span in some]
        for start in sentence_starts(draft.open):
            if start > spans[-window][0] and not any(a < start < b for a, b in values):
                draft.settle(start)
                return True
        return False

    def _edit(self, drafts: Sequence[Draft], requests: Sequence[Request], editor: Editor) -> None:
        passed = []
        for draft, request, edits in zip(drafts, requests, editor.edit(requests), strict=True):
            faults = [self._fault(request, edit) for edit in edits]
            passed.append([edit for edit, fault in zip(edits, faults, strict=True) if not fault])
            if not passed[-1]:
                refused = faults[0] if faults else "the edit exceeds what BERT reads"
                draft.steps[-1] = draft.steps[-1]._replace(refused=refused)
        for draft, request, edit in zip(
            drafts, requests, self._choose(drafts, passed), strict=True
        ):
            if edit and edit.text != draft.open:
                draft.steps[-1] = draft.steps[-1]._replace(
                    text=edit.text,
                    arranged=request.text if request.text != draft.open else None,
                    changes=edit.changes if edit.text != request.text else None,
                )
                draft.open = edit.text

    def _fault(self, request: Request, edit: Edited) -> str | None:
        (source, facts, seam), settings = request, self._settings
        if not edit.text.strip():
            return "nothing is left"
        guarded = facts and (settings.discard or settings.force_keep == "whole")
        if guarded and not Matcher().keeps(facts, source, edit.text):
            return "a value is lost or a number is new"
        if seam and edit.text not in seam.texts:
            return "the link does not fit"
        return new_fault(source, edit.text) if settings.mend else None

    def _choose(self, drafts: Sequence[Draft], passed: list[list[Edited]]) -> list[Edited | None]:
        if not self._fluency:
            return [next(iter(edits), None) for edits in passed]
        rivals = [
            {draft.open: None} | {edit.text: edit for edit in edits}
            for draft, edits in zip(drafts, passed, strict=True)
        ]
        texts = [text for some in rivals if len(some) > 1 for text in some]
        scores = dict(zip(texts, self._fluency(texts), strict=True))
        return [some[max(some, key=lambda text: scores.get(text, 0.0))] for some in rivals]
