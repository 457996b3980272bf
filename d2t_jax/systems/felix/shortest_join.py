"""The baseline that fuses with no network: it takes the shortest join that a seam allows."""

import difflib
import re
from collections.abc import Sequence

from d2t_jax.data.records import Span
from d2t_jax.language.words import POSSESSIVES, PRONOUNS
from d2t_jax.systems.felix.editor import Edited, Judge
from d2t_jax.systems.felix.tagging import EditInput
from d2t_jax.systems.felix.token_edits import Changes

_TOKEN = re.compile(r"\w+|\S")
# A rule cannot tell a person from a thing, so it has no pronouns. Of the joins that differ only
# in a comma, it takes "and" without one and a relative clause with one.
_AVOIDED = re.compile(
    rf"(?i)\b(?:{'|'.join(sorted(PRONOUNS | POSSESSIVES))}|who)\b"
    r"|, and\b|(?<!,) (?:which|whose|where)\b"
)


class ShortestJoin:
    """An editor with no network, which proposes the joins that a seam allows."""

    def token_spans(self, text: str) -> list[Span]:
        return [token.span() for token in _TOKEN.finditer(text)]

    def edit(self, requests: Sequence[EditInput], judge: Judge) -> None:
        for position, request in enumerate(requests):
            for text in _joins(request):
                if judge(position, Edited(text, _changes(request.text, text))):
                    break


def _joins(request: EditInput) -> list[str]:
    """The allowed joins, shortest first, so that the next is taken if a filter refuses one."""
    avoided = len(_AVOIDED.findall(request.text))
    texts = request.seam.texts if request.seam else [request.text]
    plain = [text for text in texts if len(_AVOIDED.findall(text)) <= avoided]
    return sorted(plain, key=lambda text: (len(text), text))


def _changes(source: str, text: str) -> Changes:
    before, after = (list(_TOKEN.finditer(each)) for each in (source, text))
    old_words, new_words = ([token[0] for token in each] for each in (before, after))
    steps = difflib.SequenceMatcher(None, old_words, new_words, autojunk=False).get_opcodes()
    found = Changes([], [], [], [])
    for action, a, b, c, d in steps:
        if a < b:
            old = source[before[a].start() : before[b - 1].end()]
            (found.kept if action == "equal" else found.deleted).append(old)
        if c < d and action != "equal":
            found.inserted.append(text[after[c].start() : after[d - 1].end()])
    return found
