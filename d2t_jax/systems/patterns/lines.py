"""The syntax of a patterns file, which docs/patterns.md describes. Nothing in it is run as code."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from d2t_jax.data.readers.reading import Malformed, error_at, read_lines
from d2t_jax.data.readers.table import plain
from d2t_jax.errors import UserError, require, unknown
from d2t_jax.language import Language
from d2t_jax.language.detection import check_code
from d2t_jax.language.sentences import is_ended
from d2t_jax.systems.patterns import formats

SETTINGS = ("subject_column", "text_column", "missing", "language", "data_path")
"""A line such as `# --missing=NA` stands for that flag, wherever the file is used."""
RESERVE = "if needed"

_SIGNS = "\\{}#=:|!"
# While a line is parsed, each escaped sign hides as a noncharacter of Unicode.
_HIDDEN = {sign: chr(0xFDD0 + place) for place, sign in enumerate(_SIGNS)}
_SHOWN = str.maketrans({hidden: sign for sign, hidden in _HIDDEN.items()})
_ESCAPE = re.compile(rf"\\([{re.escape(_SIGNS)}])")
_BRACES = re.compile(r"\{([^{}]*)\}")
# "#1" and "#{sku}" begin no comment.
_COMMENT = re.compile(r"\{[^{}]*\}|(?<=[\s.!?。])#(?![\d{])|(?<=\})#(?=\s)")
_SETTING = re.compile(r"#\s*--(\w+)=(.*)")
_WORDS = re.compile(r"\{([^{}]*)\}\s*(?:->|→)\s*([^{}]*)")


@functools.lru_cache(maxsize=1 << 12)
def column_key(name: str) -> str:
    return plain(unicodedata.normalize("NFC", name))


class Slot(NamedTuple):
    """{column} or {column:format}. With `forms`, it is {column|door|doors}, and states nothing."""

    column: str
    format: str = ""
    forms: tuple[str, ...] = ()

    def __str__(self) -> str:
        rest = "".join(f"|{_escaped(form, '|=')}" for form in self.forms)
        return f"{{{_name(self.column)}{self.format and ':'}{self.format}{rest}}}"


class Condition(NamedTuple):
    """{column=value}, which states the value, or {if column=one|other}, which does not."""

    column: str
    values: tuple[str, ...]
    """The value "" is an empty cell."""
    states: bool = True
    is_negated: bool = False

    def __str__(self) -> str:
        values = "|".join(_escaped(value, "" if self.states else "|") for value in self.values)
        sign = "!=" if self.is_negated else "="
        return f"{{{'' if self.states else 'if '}{_name(self.column)}{sign}{values}}}"


Part = str | Slot | Condition


@dataclasses.dataclass(frozen=True)
class Line:
    parts: tuple[Part, ...]
    is_reserve: bool = False
    """{if needed}: only a row that the other lines cannot cover gets this one."""
    number: int = dataclasses.field(default=0, compare=False)

    @property
    def slots(self) -> list[Slot]:
        return [part for part in self.parts if isinstance(part, Slot)]

    @property
    def conditions(self) -> list[Condition]:
        return [part for part in self.parts if isinstance(part, Condition)]

    @property
    def literal(self) -> str:
        """Its own words, with a comma in the place of each slot."""
        shown = (part for part in self.parts if not isinstance(part, Condition))
        return "".join(part if isinstance(part, str) else " , " for part in shown)

    @functools.cached_property
    def inserted(self) -> frozenset[str]:
        """The keys of the columns whose values it inserts."""
        return frozenset(column_key(slot.column) for slot in self.slots if not slot.forms)

    @functools.cached_property
    def stated(self) -> frozenset[str]:
        """The keys of the columns that it states, the subject's included."""
        return self.inserted.union(column_key(x.column) for x in self.conditions if x.states)

    def __str__(self) -> str:
        shown = (part for part in self.parts if not isinstance(part, Condition))
        text = "".join(_escaped(x, "") if isinstance(x, str) else str(x) for x in shown)
        ends = [*map(str, self.conditions), f"{{{RESERVE}}}" * self.is_reserve]
        return "".join([text, *ends])


class Words(NamedTuple):
    """{column=value} -> words"""

    column: str
    value: str
    words: str
    number: int = 0

    def __str__(self) -> str:
        return f"{Condition(self.column, (self.value,))} -> {_escaped(self.words, '')}"


@dataclasses.dataclass(frozen=True)
class Patterns:
    lines: tuple[Line, ...]
    words: tuple[Words, ...] = ()
    settings: dict[str, str] = dataclasses.field(default_factory=dict)
    path: Path = Path()
    source: tuple[str, ...] = ()
    """The file's lines as they were typed."""

    @classmethod
    def read(cls, path: Path) -> "Patterns":
        require(path.is_file(), f"There is no patterns file {path}. d2t patterns drafts one.")
        try:
            source = tuple(read_lines(path))
        except UserError as error:  # No flag names this file's encoding.
            raise UserError(re.sub(r", or name its encoding.*", ".", str(error))) from None
        return cls.parse(source, path)

    @classmethod
    def parse(cls, source: tuple[str, ...], path: Path, names: Collection[str] = ()) -> "Patterns":
        """`names` are a table's columns, which decide whether {a=b} is a name or a condition."""
        known = set(map(column_key, names))
        lines: list[Line] = []
        words: dict[tuple[str, str], Words] = {}
        settings: dict[str, str] = {}
        for number, typed in enumerate(source, 1):
            try:
                if setting := _SETTING.fullmatch(typed.strip()):
                    settings[setting[1]] = _setting(*setting.groups())
                elif isinstance(found := _parsed(typed, number, known), Line):
                    lines.append(found)
                elif found:
                    earlier = words.setdefault((column_key(found.column), found.value), found)
                    if earlier.words != found.words:
                        raise Malformed(f"line {earlier.number} has other words for it. Keep one.")
            except Malformed as problem:
                raise error_at(path, number, problem) from None
        require(
            any(line.stated for line in lines),
            f"{path} has no sentence that names a column. Write one such as: "
            "The {product} weighs {weight} grams.",
        )
        return cls(tuple(lines), tuple(words.values()), settings, path, source)

    @functools.cached_property
    def language(self) -> Language:
        """The one that the file names, or else that of its sentences' own words."""
        texts = ["".join(x for x in line.parts if isinstance(x, str)) for line in self.lines]
        return Language(self.settings.get("language"), texts)

    def mentions(self) -> Iterator[tuple[str, int]]:
        """Each name of a column in the file, with the number of its line."""
        for line in self.lines:
            yield from ((x.column, line.number) for x in line.parts if not isinstance(x, str))
        yield from ((each.column, each.number) for each in self.words)

    def columns_to_read(self) -> tuple[str, ...]:
        """The columns that its sentences name, or may name in a table that has = in its header."""
        parts = [x for line in self.lines for x in line.parts if not isinstance(x, str)]
        names = [part.column for part in parts]
        for part in parts:
            if isinstance(part, Condition) and part.states:
                whole = f"{part.column}={part.values[0]}"
                names += [whole[: sign.start()] for sign in re.finditer("[=:|]|$", whole)][1:]
        return tuple({column_key(name): name for name in names}.values())


def _setting(name: str, value: str) -> str:
    if name not in SETTINGS:
        raise Malformed(str(unknown("setting", name, SETTINGS)))
    value = re.split(r"\s+#\s", value)[0].strip()
    value = value[1:-1] if re.fullmatch(r"(['\"]).*\1", value) else value
    if name == "language":
        try:
            check_code(value)
        except UserError as error:
            raise Malformed(str(error)) from None
    return value


def _parsed(typed: str, number: int, known: Collection[str]) -> Line | Words | None:
    text = _without_comment(_ESCAPE.sub(lambda found: _HIDDEN[found[1]], typed.strip()))
    if not text:
        return None
    if found := _WORDS.fullmatch(text):
        named = _part(found[1], known)
        if not (isinstance(named, Condition) and named.states and named.values[0] and found[2]):
            raise Malformed("words for a value are written as {colour=GRY} -> grey")
        return Words(named.column, named.values[0], found[2].translate(_SHOWN), number)
    pieces = _BRACES.split(text)
    if stray := re.search(r"\S{0,30}[{}]\S{0,30}", "…".join(pieces[::2])):
        raise Malformed(
            f"the braces do not pair up at {stray[0].translate(_SHOWN)!r}. Write a column as "
            r"{name}, and a brace itself as \{ or \}."
        )
    is_marked = [body.strip().lower() == RESERVE for body in pieces[1::2]]
    parts: list[Part] = [pieces[0].translate(_SHOWN)]
    for body, is_mark, after in zip(pieces[1::2], is_marked, pieces[2::2], strict=True):
        parts += [*([] if is_mark else [_part(body, known)]), after.translate(_SHOWN)]
    line = Line(tidied(parts), any(is_marked), number)
    if not line.slots and re.match(r"\s*(?:->|→|=>)", line.literal):
        raise Malformed("words for a value are written as {colour=GRY} -> grey")
    stated: dict[str, Condition] = {}
    for each in line.conditions:
        if each.states and (other := stated.setdefault(column_key(each.column), each)) != each:
            raise Malformed(f"no row has both {other} and {each}. Give each a line of its own.")
    return line


def _without_comment(text: str) -> str:
    if text.startswith("#"):
        return ""
    sign = next((found for found in _COMMENT.finditer(text) if found[0] == "#"), None)
    if not sign:
        return text
    kept, comment = text[: sign.start()].rstrip(), text[sign.end() :]
    is_finished = is_ended(kept) or re.search(r"\}\W*$", kept) or _WORDS.fullmatch(kept)
    if not is_finished and (_BRACES.search(comment) or re.fullmatch(r"\w.*\.", comment)):
        raise Malformed(r"# begins a comment in the middle of a sentence. For the sign, write \#.")
    return kept


def _part(body: str, known: Collection[str]) -> Slot | Condition:
    def shown(text: str) -> str:
        return " ".join(text.translate(_SHOWN).split())

    def is_known(name: str) -> bool:
        return column_key(shown(name)) in known

    if not body.strip():
        raise Malformed(r"{} names no column. Put a name in it, or write the braces as \{\}.")
    name, _, form = body.rpartition(":")
    form = form.strip().translate(_SHOWN)
    slot = Slot(shown(name), form) if name and formats.is_format(form) else Slot(shown(body))
    if len(pieces := body.rsplit("|", 2)) == 3:
        slot = Slot(shown(pieces[0]), forms=(shown(pieces[1]), shown(pieces[2])))
    if is_known(body) or "=" not in body or is_known(slot.column):
        return Slot(shown(body)) if is_known(body) else slot
    cuts = [found.start() for found in re.finditer("=", body)]
    is_guard = body.lstrip().startswith("if ") and not any(is_known(body[:x]) for x in cuts)
    start = body.index("if ") + 3 if is_guard else 0
    cut = next((x for x in cuts if is_known(body[start:x].removesuffix("!"))), cuts[0])
    name, value = body[start:cut], body[cut + 1 :]
    is_negated = name.endswith("!") and not is_known(name)
    if is_negated and not is_guard:
        raise Malformed(f"!= states no value. Write {{if {shown(body)}}}.")
    values = tuple(map(shown, value.split("|") if is_guard else [value]))
    return Condition(shown(name[:-1] if is_negated else name), values, not is_guard, is_negated)


def tidied(parts: list[Part]) -> tuple[Part, ...]:
    """Moves the conditions to the end, and closes the gaps that they leave."""
    shown: list[str | Slot] = []
    for part in parts:
        if isinstance(part, str) and shown and isinstance(before := shown[-1], str):
            closes = before.endswith(" ") and re.match(r"[\s.,;:!?]", part)
            shown[-1] = (before.rstrip() if closes else before) + part
        elif not isinstance(part, Condition):
            shown.append(part)
    if shown and isinstance(first := shown[0], str):
        shown[0] = first.lstrip()
    if shown and isinstance(last := shown[-1], str):
        shown[-1] = last.rstrip()
    conditions = dict.fromkeys(part for part in parts if isinstance(part, Condition))
    return (*(part for part in shown if part != ""), *conditions)


def _escaped(text: str, signs: str) -> str:
    special = rf"[{{}}#{re.escape(signs)}]|\\(?=[{re.escape(_SIGNS)}]|$)"
    return re.sub(special, r"\\\g<0>", text)


def _name(column: str) -> str:
    is_doubtful = ":" in column and formats.is_format(column.rpartition(":")[2].strip())
    name = _escaped(column, "=|:" if is_doubtful else "=|")
    # A key ignores the difference between a space and an underscore.
    return re.sub(r"(?i)^if ", "if_", re.sub("!$", r"\\!", name))
