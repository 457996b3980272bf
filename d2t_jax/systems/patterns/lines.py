"""The syntax of a patterns file, which docs/patterns.md describes."""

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
from d2t_jax.language import ENGLISH, Language
from d2t_jax.language.detection import check_code
from d2t_jax.language.sentences import is_ended
from d2t_jax.systems.patterns import formats
from d2t_jax.templates import Slot, Template

SETTINGS = (
    "subject_column",
    "text_column",
    "missing",
    "group_by",
    "records",
    "language",
    "data_path",
)
"""A line such as `# --missing=NA` stands for that flag, wherever the file is used."""
RESERVE = "if needed"
REVIEW = "to review"
SLOT_NAME = "_slot_{}"
"""What stands for a slot in the source that Jinja is given."""
COMPUTED = Slot("")
"""The slot for the words of a Jinja expression."""

_SIGNS = "\\{}#=:|!"
# While a line is parsed, each escaped sign hides as a noncharacter of Unicode.
_HIDDEN = {sign: chr(0xFDD0 + place) for place, sign in enumerate(_SIGNS)}
_SHOWN = str.maketrans({hidden: sign for sign, hidden in _HIDDEN.items()})
_TAG = chr(0xFDD0 + len(_SIGNS))
_IN_TAG = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\{[^{}]*\}|[^{}"'])"""
# {% of sales} is no tag, but the slot of a column.
_ESCAPE_OR_TAG = re.compile(
    rf"\\([{re.escape(_SIGNS)}])|\{{\{{{_IN_TAG}*?\}}\}}|\{{%{_IN_TAG}*?%\}}"
)
_LONGEST_JINJA = 5000
_TOO_LONG = f"a line with Jinja may have {_LONGEST_JINJA:,} characters. Split it."
_COMPARISON = re.compile(r" (?:[<>]=?|==) ")
_QUOTED = re.compile(r'"[^"]*"')
_BRACES = re.compile(r"\{([^{}]*)\}")
# "#1" and "#{sku}" begin no comment.
_COMMENT = re.compile(r"\{[^{}]*\}|(?<=[\s.!?。])#(?![\d{])|(?<=\})#(?=\s)")
_SETTING = re.compile(r"#\s*--(\w+)=(.*)")
_WORDS = re.compile(r"\{([^{}]*)\}\s*(?:->|→)\s*([^{}]*)")


@functools.lru_cache(maxsize=1 << 12)
def column_key(name: str) -> str:
    return plain(unicodedata.normalize("NFC", name))


def typed(slot: Slot) -> str:
    """{column}, {column:format}, or {column|door|doors}, which states nothing."""
    forms = "".join(f"|{escaped(form, '|=')}" for form in slot.forms)
    return f"{{{_name(slot.name)}{slot.format and ':'}{slot.format}{forms}}}"


class Condition(NamedTuple):
    """{column=value}, which states the value, or {if column=one|other}, which does not."""

    column: str
    values: tuple[str, ...]
    """The value "" is an empty cell."""
    states: bool = True
    is_negated: bool = False

    def __str__(self) -> str:
        values = "|".join(escaped(value, "" if self.states else "|") for value in self.values)
        sign = "!=" if self.is_negated else "="
        return f"{{{'' if self.states else 'if '}{_name(self.column)}{sign}{values}}}"


class Jinja(NamedTuple):
    source: str
    columns: tuple[str, ...]
    """Those that its expressions read."""
    used: tuple[str, ...]
    """Those of them that it does more with than test."""
    tested: tuple[str, ...] = ()
    """Those that {if length >= 14} reads, and so does not state."""


@dataclasses.dataclass(frozen=True)
class Pattern:
    """A line of the file: a template whose slots are columns, and the rows that it is for."""

    template: Template
    conditions: tuple[Condition, ...] = ()
    is_reserve: bool = False
    """{if needed}: only a row that the other lines cannot cover gets this one."""
    number: int = dataclasses.field(default=0, compare=False)
    jinja: Jinja | None = None
    """If the line has any, `template` holds the texts and slots of all its branches."""
    needs_review: bool = False
    """{to review}: it is the last line that a row gets, and the row then gets a note."""

    @property
    def literal(self) -> str:
        """Its own words, with a comma in the place of each slot."""
        return " , ".join(self.template.texts)

    @property
    def columns(self) -> list[str]:
        """The names of all that it reads."""
        inserted = (slot.name for slot in self.template.slots)
        read = (*self.jinja.columns, *self.jinja.tested) if self.jinja else ()
        return [*inserted, *read, *(condition.column for condition in self.conditions)]

    @functools.cached_property
    def inserted(self) -> frozenset[str]:
        """The keys of the columns whose values it inserts."""
        names = [slot.name for slot in self.template.slots if not slot.forms]
        return frozenset(map(column_key, [*names, *(self.jinja.used if self.jinja else ())]))

    @functools.cached_property
    def stated(self) -> frozenset[str]:
        """The keys of the columns that it states, the subject's included."""
        names = [condition.column for condition in self.conditions if condition.states]
        names += self.jinja.columns if self.jinja else ()
        return self.inserted.union(map(column_key, names))

    def __str__(self) -> str:
        parts = (escaped(x) if isinstance(x, str) else typed(x) for x in self.template.parts)
        mark = f"{{{RESERVE}}}" * self.is_reserve + f"{{{REVIEW}}}" * self.needs_review
        return "".join([*parts, *map(str, self.conditions), mark])


class ValueWords(NamedTuple):
    """{column=value} -> words, which says how a slot writes that value."""

    column: str
    value: str
    words: str
    number: int = 0

    def __str__(self) -> str:
        return f"{Condition(self.column, (self.value,))} -> {escaped(self.words)}"


@dataclasses.dataclass(frozen=True)
class Patterns:
    lines: tuple[Pattern, ...]
    words: tuple[ValueWords, ...] = ()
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
        lines: list[Pattern] = []
        words: dict[tuple[str, str], ValueWords] = {}
        settings: dict[str, str] = {}
        for number, text in enumerate(source, 1):
            try:
                if setting := _SETTING.fullmatch(text.strip()):
                    settings[setting[1]] = _setting(*setting.groups())
                elif isinstance(found := _parsed(text, number, known), Pattern):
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
        texts = ["".join(line.template.texts) for line in self.lines]
        return Language(self.settings.get("language"), texts)

    def mentions(self) -> Iterator[tuple[str, int]]:
        """Each name of a column in the file, with the number of its line."""
        for line in self.lines:
            yield from ((name, line.number) for name in line.columns)
        yield from ((each.column, each.number) for each in self.words)

    def columns_to_read(self) -> tuple[str, ...]:
        """The columns that its sentences name, or may name in a table that has = in its header."""
        names = [name for line in self.lines for name in line.columns]
        for condition in (x for line in self.lines for x in line.conditions if x.states):
            whole = f"{condition.column}={condition.values[0]}"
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


def _parsed(line_text: str, number: int, known: Collection[str]) -> Pattern | ValueWords | None:
    tags: list[str] = []

    def hidden(found: re.Match[str]) -> str:
        tags.extend([] if found[1] else [found[0]])
        return _HIDDEN[found[1]] if found[1] else f"{{{_TAG}}}"

    if line_text.lstrip().startswith("#"):
        return None
    if len(line_text) > _LONGEST_JINJA and re.search(r"\{[{%]", line_text):
        raise Malformed(_TOO_LONG)
    if not (text := _without_comment(_ESCAPE_OR_TAG.sub(hidden, line_text.strip()))):
        return None
    if found := _WORDS.fullmatch(text):
        named = _part(found[1], known)
        if not (isinstance(named, Condition) and named.states and named.values[0] and found[2]):
            raise Malformed("words for a value are written as {colour=GRY} -> grey")
        return ValueWords(named.column, named.values[0], found[2].translate(_SHOWN), number)
    pieces = _BRACES.split(text)
    if stray := re.search(r"\S{0,30}[{}]\S{0,30}", "…".join(pieces[::2])):
        raise Malformed(
            f"the braces do not pair up at {stray[0].translate(_SHOWN)!r}. Write a column as "
            r"{name}, Jinja as {{ ... }} or {% ... %}, and a brace itself as \{ or \}."
        )
    line = _pattern(pieces, tags, number, known)
    if not line.template.slots and re.match(r"\s*(?:->|→|=>)", line.literal):
        raise Malformed("words for a value are written as {colour=GRY} -> grey")
    stated: dict[str, Condition] = {}
    for each in line.conditions:
        if each.states and (other := stated.setdefault(column_key(each.column), each)) != each:
            raise Malformed(f"no row has both {other} and {each}. Give each a line of its own.")
    return line


def _pattern(pieces: list[str], tags: list[str], number: int, known: Collection[str]) -> Pattern:
    """Every second piece stood in braces. `tags` are those of Jinja, which _TAG stands for."""
    slots: list[Slot] = []
    texts, conditions, marks = [pieces[0]], [], set()
    source, unused, tests = [_literal(pieces[0])], iter(tags), []
    for body, after in zip(pieces[1::2], pieces[2::2], strict=True):
        if body == _TAG:
            source.append(next(unused, ""))
            texts[-1] += f" {after}"
        elif (mark := body.strip().lower()) in (RESERVE, REVIEW) and (
            mark == RESERVE or column_key(mark) not in known
        ):
            marks.add(mark)
            texts[-1] = joined(texts[-1], after)
        elif _is_test(body) and column_key(body) not in known:
            tests.append(f"({body.strip().removeprefix('if ').translate(_SHOWN)})")
            texts[-1] = joined(texts[-1], after)
        elif isinstance(part := _part(body, known), Condition):
            conditions.append(part)
            texts[-1] = joined(texts[-1], after)
        else:
            source.append(f"{{{{ {SLOT_NAME.format(len(slots))} }}}}")
            slots.append(part)
            texts.append(after)
        source.append(_literal(after))
    template = Template(tuple(text.translate(_SHOWN) for text in texts), tuple(slots)).stripped()
    jinja = _jinja("".join(source), template) if tests or _TAG in pieces[1::2] else None
    if jinja and tests:
        whole = f"{{% if {' and '.join(tests)} %}}{jinja.source}{{% endif %}}"
        if len(whole) > 2 * _LONGEST_JINJA:
            raise Malformed(_TOO_LONG)
        jinja = jinja._replace(source=whole, tested=_jinja(whole, template).columns)
    return Pattern(
        template, tuple(dict.fromkeys(conditions)), RESERVE in marks, number, jinja, REVIEW in marks
    )


def _is_test(body: str) -> bool:
    """{if size >= 3} is one. {if size=>3} and {if age > 17=yes} name a value."""
    rest, count = _COMPARISON.subn("", _QUOTED.sub("x", body))
    return body.lstrip().startswith("if ") and count > 0 and "=" not in rest


def joined(before: str, after: str) -> str:
    """Closes the gap that a condition or a branch leaves between two texts."""
    closes = before.endswith(" ") and re.match(r"[\s.,;:!?]", after)
    return (before.rstrip(" ") if closes else before) + after


def _literal(text: str) -> str:
    return text.translate(_SHOWN).replace("{", '{{ "{" }}')


def _jinja(source: str, template: Template) -> Jinja:
    # Only a file that has Jinja pays for importing it.
    from d2t_jax.systems.patterns.expressions import CompiledLine
    from d2t_jax.systems.patterns.filters import Filters

    columns = CompiledLine(source, template.slots, Filters(ENGLISH, False)).names.columns
    return Jinja(source, tuple(columns), tuple(filter(columns.__getitem__, columns)))


def _without_comment(text: str) -> str:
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
    if is_known(body) or "=" not in body or is_known(slot.name):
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


def escaped(text: str, signs: str = "") -> str:
    special = rf"[{{}}#{re.escape(signs)}]|\\(?=[{re.escape(_SIGNS)}]|$)"
    return re.sub(special, r"\\\g<0>", text)


def _name(column: str) -> str:
    is_doubtful = ":" in column and formats.is_format(column.rpartition(":")[2].strip())
    name = escaped(column, "=|:" if is_doubtful else "=|")
    # A key ignores the difference between a space and an underscore.
    return re.sub(r"(?i)^if ", "if_", re.sub("!$", r"\\!", name))
