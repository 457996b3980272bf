"""Reads a text through its Markdown or HTML, as a person would see it on a page."""

import functools
import html
import re
from collections.abc import Callable

_MAY_HAVE_MARKUP = re.compile(r"[*_`<&\[|~]|^\s*(?:[#>+=-]|\d+[.)]\s)", re.MULTILINE)
_BLOCKS = (
    *("p", "div", "br", "li", "dt", "tr", "caption", "section", "article", "blockquote"),
    *(f"h{level}" for level in range(1, 7)),
)
_TAG = re.compile(r"</?([A-Za-z][\w-]*)")
_NUMBERED = re.compile(r"^\s*\d+(?=[.)]\s)", re.MULTILINE)
_BETWEEN = r"(?:<[^<>]*>|\]\([^()]*\)|&#?\w+;|[\W_])"


def plain(text: str) -> str:
    """The words that a reader sees, with a line for each heading, paragraph and item of a list."""
    if not _MAY_HAVE_MARKUP.search(text):
        return text
    import lxml.html

    printable = "".join(x if x.isprintable() or x in "\n\t" else " " for x in text)
    page = lxml.html.fragment_fromstring(_markdown()(_escaped(printable)), create_parent=True)
    for hidden in list(page.iter("script", "style")):
        hidden.drop_tree()
    for cell in page.iter("td", "th"):
        cell.tail = " "
    for block in page.iter(*_BLOCKS):
        block.text, block.tail = f"\n{block.text or ''}", f"\n{block.tail or ''}"
    lines = (" ".join(line.split()) for line in page.text_content().splitlines())
    return "\n".join(filter(None, lines))


def _escaped(text: str) -> str:
    """Keeps what only looks like markup: "2*3*4", "<unk>", and a lone "1. FC Köln"."""
    from lxml.html.defs import tags

    text = re.sub(r"(?<=\d)\*(?=\d)", "&#42;", text)
    text = _TAG.sub(lambda x: x[0] if x[1].lower() in tags else f"&lt;{x[0][1:]}", text)
    return _NUMBERED.sub(r"\g<0>\\", text) if len(_NUMBERED.findall(text)) == 1 else text


def as_written(words: str, text: str) -> str:
    """Some words of `plain(text)`, as `text` has them: "**140** mm" for "140 mm"."""
    if words in text or not (pieces := re.findall(r"[^\W_]+|\S", words)):
        return words

    def spelled(piece: str) -> str:
        spellings = [html.escape(piece), piece]
        return f"(?:{'|'.join(map(re.escape, spellings))})"

    found = re.search(f"{_BETWEEN}{{0,12}}?".join(map(spelled, pieces)), text)
    if not found:
        return words
    start, end = found.span()
    while start and text[start - 1] in "*_`" and text[start - 1] in found[0]:
        start -= 1
    while end < len(text) and text[end] in "*_`" and text[end] in found[0]:
        end += 1
    return text[start:end]


@functools.cache
def _markdown() -> Callable[[str], str]:
    from markdown_it import MarkdownIt

    # Indented lines are no code here: pretty-printed HTML has them.
    return MarkdownIt().enable(["table", "strikethrough"]).disable("code").render
