"""Runs the Jinja of one line, in its sandbox, and gives the template that results for a row.

The parsed line is rewritten first. Only listed kinds of syntax pass, so nothing can be called. A
name becomes a look-up in the row, and every value is charged to a budget. What the line writes is
collected as texts and slots, and never parsed, so a cell cannot be taken for a template.
"""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import jinja2
import jinja2.sandbox
from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from d2t_jax.data.readers.reading import Malformed
from d2t_jax.errors import unknown
from d2t_jax.language.grammar import leaning_start
from d2t_jax.systems.patterns.filters import MOST_CHARACTERS, TOO_MUCH, Filters
from d2t_jax.systems.patterns.lines import COMPUTED, SLOT_NAME, joined
from d2t_jax.systems.patterns.values import (
    ARITHMETIC,
    EMPTY,
    OPERATORS,
    TESTS,
    Absent,
    Cell,
    EmptyCell,
    Member,
    Misfit,
    member_of,
    number_of,
    present,
)
from d2t_jax.templates import Slot, Template

_STEP = 10
"""What any value costs, in characters, beside its own."""
_PER_OBJECT = 1_000
"""What each object of a list that a line reads adds to its budget."""
_LOOP = ("index", "index0", "revindex", "revindex0", "first", "last", "length")
_PLAIN_SYNTAX = (
    *(nodes.Template, nodes.BinExpr, nodes.UnaryExpr, nodes.Compare, nodes.Operand),
    *(nodes.Keyword, nodes.Pair, nodes.Assign),
)
_FIRST_WORD = re.compile(r"[^\W_]+")


class CompiledLine:
    def __init__(self, source: str, slots: Sequence[Slot], filters: Filters) -> None:
        """`source` has the variable that SLOT_NAME gives in the place of each slot."""
        self.slots, self.filters = slots, filters
        sandbox = _Sandbox(filters)
        try:
            tree = sandbox.parse(source)
            self.names = _Rewriter(tree, len(slots), filters)
            """What the line reads and tests."""
            tree = self.names.visit(tree).set_lineno(1, override=True).set_environment(sandbox)
            self._template = sandbox.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            raise Malformed(
                f"this is not valid Jinja: {str(error.message).rstrip('.')}. A line must close "
                "each of its own tags."
            ) from None
        except (RecursionError, SyntaxError, ValueError, MemoryError):
            raise Malformed("its Jinja is nested too deeply, or has too long a number.") from None

    def run(self, read: Callable[[str], Any]) -> "LineRun":
        """`read` gives a column's cell, its tuple of cells, or None."""
        run = LineRun(self, read)
        try:
            for _ in self._template.root_render_func(self._template.new_context({"run": run})):
                pass
        except EmptyCell:
            run.parts.clear()
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError, LookupError) as error:
            run.parts.clear()
            run.failure = _reason(error)
        return run


def _reason(error: Exception) -> str:
    if isinstance(error, ZeroDivisionError):
        return "it divides by zero"
    if isinstance(error, ArithmeticError):
        return "a number in it is too large, or has no value"
    is_worded = isinstance(error, jinja2.TemplateError)
    return str(error) if is_worded else f"its values do not go together ({error})"


class LineRun:
    """One line's work on one row. The rewritten line calls its methods as filters."""

    def __init__(self, program: CompiledLine, read: Callable[[str], Any]) -> None:
        self._slots, self._filters, self._read = program.slots, program.filters, read
        self._budget = MOST_CHARACTERS
        self._lists: dict[str, tuple[Member, ...]] = {}
        self.parts: list[str | Slot] = []
        self.computed: list[str] = []
        """The words for each COMPUTED slot among the parts."""
        self.met: set[int] = set()
        """The numbers of the tests that held."""
        self.doubts: dict[str, str] = {}
        self.failure = ""

    @functools.cached_property
    def template(self) -> Template | None:
        """None if the line came out empty."""
        template = Template.of(*self.parts).stripped()
        return template if template.parts else None

    def charge(self, value: Any) -> Any:
        value = tuple(value) if isinstance(value, list) else value
        is_list = isinstance(value, tuple | dict)
        items = (*value, *value.values()) if isinstance(value, dict) else value
        for item in items if is_list else (value,):
            if isinstance(item, tuple | list | dict):
                raise Malformed("a list in it holds another list. Write one flat list.")
            text = item.words + item.text if isinstance(item, Cell) else item
            self._budget -= _STEP + (len(text) if isinstance(text, str) else 0)
        if self._budget < 0:
            raise Malformed(TOO_MUCH)
        return value

    def column(self, name: str) -> Any:
        if name in self._lists:
            return self._lists[name]
        value = self._read(name)
        if isinstance(value, tuple) and value and isinstance(value[0], Member):
            self._lists[name] = value
            self._budget += _PER_OBJECT * len(value)
        return EMPTY if value is None else self._noting_doubts(name, value)

    def member(self, value: Any, path: str) -> Any:
        found = member_of(value, path)
        return self._noting_doubts(value.column, found) if isinstance(value, Member) else found

    def _noting_doubts(self, name: str, value: Any) -> Any:
        for cell in value if isinstance(value, tuple) else (value,):
            if isinstance(cell, Cell) and cell.doubt:
                self.doubts[name] = cell.doubt
        return value

    def decimal(self, digits: str) -> Decimal:
        return ARITHMETIC.create_decimal(digits)

    def items(self, value: Any) -> tuple[Any, ...]:
        return self.charge(self._filters.items(value))

    def item(self, value: Any, key: Any) -> Any:
        if isinstance(value, Member):
            return self.member(value, self._filters.words(key))
        if isinstance(value, dict):
            unlisted = Absent(f"it has no words for {self._filters.words(key)[:40]!r}", exc=Misfit)
            return next((value[listed] for listed in value if key == listed), unlisted)
        items, place = self._filters.items(value), _place(key)
        return items[place] if -len(items) <= place < len(items) else EMPTY

    def stretch(self, value: Any, *bounds: Any) -> tuple[Any, ...]:
        return self._filters.items(value)[slice(*(x if x is None else _place(x) for x in bounds))]

    def concatenate(self, *values: Any) -> str:
        return "".join(map(self._filters.words, values))

    def test(self, number: int, value: Any) -> bool:
        if holds := bool(value):
            self.met.add(number)
        return holds

    def fall_through(self, name: str) -> None:
        if self._read(name) is not None:
            self.doubts[name] = "no branch of its line knows"

    def write_text(self, text: str) -> None:
        """A word that begins a branch gets a slot, so that an "a" before the tag agrees with it."""
        last = self.parts[-1] if self.parts else ""
        word = _FIRST_WORD.match(text)
        if isinstance(last, Slot):
            self.parts.append(text)
        elif word and last[-1:] in ("", " ") and leaning_start(text) > 0:
            self.write_value(word[0])
            self.parts.append(text[word.end() :])
        else:
            self.parts[-1:] = [joined(last, text)]

    def write_slot(self, place: int) -> None:
        cells = self.charge(self._read(self._slots[place].name))
        self.parts.append(EMPTY.fail() if cells is None else self._slots[place])

    def write_value(self, value: Any) -> None:
        words = self.charge(self._filters.words(value))
        if any(map(str.isalnum, words)):
            self.parts.append(COMPUTED)
            self.computed.append(words)
        elif words:
            self.write_text(words)


def _place(value: Any) -> int:
    return int(ARITHMETIC.plus(number_of(present(value))))


class _Sandbox(jinja2.sandbox.ImmutableSandboxedEnvironment):
    """Its operators take numbers alone, so that "a" * 10 ** 9 is no text."""

    intercepted_binops = frozenset(OPERATORS)
    intercepted_unops = frozenset("+-")

    def __init__(self, filters: Filters) -> None:
        super().__init__(undefined=Absent, optimized=False)
        steps = {f"run.{name}": step for name, step in vars(LineRun).items() if callable(step)}
        self.globals, self.filters, self.tests = {}, filters.by_name() | steps, dict(TESTS)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Decimal:
        result = OPERATORS[operator](number_of(left), number_of(right))
        if not result.is_finite():
            raise ZeroDivisionError
        return result

    def call_unop(self, context: Any, operator: str, arg: Any) -> Decimal:
        return OPERATORS[operator](Decimal(), number_of(arg))


def _step(name: str, *arguments: nodes.Node | str | int | None) -> nodes.Expr:
    """The node that calls a method of `LineRun`."""
    operands = [each if isinstance(each, nodes.Node) else nodes.Const(each) for each in arguments]
    return nodes.Filter(nodes.Name("run", "load"), f"run.{name}", operands, [], None, None)


class _Rewriter(NodeTransformer):
    def __init__(self, tree: nodes.Template, slots: int, filters: Filters) -> None:
        self._locals = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}
        self._slots = {SLOT_NAME.format(place): place for place in range(slots)}
        self._filters, self._is_testing = filters.by_name(), False
        self.columns: dict[str, bool] = {}
        """Each column that the line reads, and whether it does more than test it."""
        self.members: set[str] = set()
        """The paths that it asks of a list's objects."""
        self.tests = 0

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if not isinstance(node, _PLAIN_SYNTAX):
            raise Malformed(
                f"Jinja's {type(node).__name__} is not allowed here. A line may have if, for, set, "
                "operators, tests and filters, and can call nothing. A column whose name is not "
                'one word is row["its name"].'
            )
        return self._children(node)

    def _children(self, node: nodes.Node) -> nodes.Node:
        return super().generic_visit(node)

    def _charged(self, node: nodes.Node) -> nodes.Expr:
        return _step("charge", self._children(node))

    visit_List = visit_Tuple = visit_Dict = _charged

    def visit_Output(self, node: nodes.Output) -> list[nodes.Node]:
        steps = []
        for child in node.nodes:
            if isinstance(child, nodes.TemplateData):
                steps.append(_step("write_text", _step("charge", child.data)))
            elif isinstance(child, nodes.Name) and child.name in self._slots:
                steps.append(_step("write_slot", self._slots[child.name]))
            else:
                steps.append(_step("write_value", self.visit(child)))
        return [nodes.ExprStmt(step) for step in steps]

    def visit_Const(self, node: nodes.Const) -> nodes.Expr:
        if isinstance(node.value, int | float) and not isinstance(node.value, bool):
            if not abs(node.value) < 10**ARITHMETIC.Emax:
                raise Malformed("a number in it is too large.")
            return _step("charge", _step("decimal", repr(node.value)))
        return _step("charge", node)

    def visit_Name(self, node: nodes.Name) -> nodes.Expr:
        if node.name not in self._locals:
            return self._column(node.name)
        local = nodes.Name(f"set_{node.name}", node.ctx)
        return local if node.ctx == "store" else _step("charge", local)

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Expr:
        if isinstance(node.node, nodes.Name) and node.node.name == "loop" and node.attr in _LOOP:
            return node
        if name := self._path(node):
            return self._column(name)
        path, owner = node.attr, node.node
        while isinstance(owner, nodes.Getattr):
            path, owner = f"{owner.attr}.{path}", owner.node
        if path.startswith("__") or not isinstance(
            owner, nodes.Name | nodes.Getitem | nodes.Filter
        ):
            raise Malformed(f".{path} names no column. A value has no attributes: use a filter.")
        self.members.add(path)
        return _step("charge", _step("member", self.visit(owner), path))

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Expr:
        if name := self._path(node):
            return self._column(name)
        if self._path(node.node) == "row":
            raise Malformed('row takes the name of a column in quotes, as in row["sets won"].')
        if not isinstance(key := node.arg, nodes.Slice):
            return _step("charge", _step("item", self.visit(node.node), self.visit(key)))
        bounds = (bound and self.visit(bound) for bound in (key.start, key.stop, key.step))
        return _step("charge", _step("stretch", self.visit(node.node), *bounds))

    def visit_Concat(self, node: nodes.Concat) -> nodes.Expr:
        return _step("charge", _step("concatenate", *map(self.visit, node.nodes)))

    def visit_Filter(self, node: nodes.Filter | nodes.Test) -> nodes.Expr:
        kind, known = ("test", TESTS) if isinstance(node, nodes.Test) else ("filter", self._filters)
        if node.name not in known:
            raise Malformed(str(unknown(kind, node.name, known)))
        try:
            keywords = dict.fromkeys(str(keyword.key) for keyword in node.kwargs)
            inspect.signature(known[node.name]).bind(node.node, *node.args, **keywords)
        except TypeError as error:
            raise Malformed(f"the {kind} {node.name} has the wrong arguments: {error}.") from None
        if node.dyn_args or node.dyn_kwargs:
            raise Malformed(f"the {kind} {node.name} takes its arguments one by one, without *.")
        paths = [keyword.value for keyword in node.kwargs if keyword.key == "attribute"]
        paths += node.args[:1] if node.name in ("selectattr", "rejectattr") else []
        self.members.update(str(path.value) for path in paths if isinstance(path, nodes.Const))
        return self._charged(node)

    visit_Test = visit_Filter

    def visit_For(self, node: nodes.For) -> nodes.Node:
        if node.recursive or not isinstance(node.target, nodes.Name):
            raise Malformed("a loop takes one name and one list, as in {% for x in extras %}.")
        self._children(node)
        node.iter = _step("items", node.iter)
        return node

    def visit_If(self, node: nodes.If) -> nodes.Node:
        tested = {self._equated(branch.test) for branch in (node, *node.elif_)}
        test, node.test = self._test(node.test), nodes.Const(None)
        self._children(node)
        node.test = test
        if node.elif_ and not node.else_ and len(tested) == 1 and (name := tested.pop()):
            node.else_ = [nodes.ExprStmt(_step("fall_through", name))]
        return node

    def visit_CondExpr(self, node: nodes.CondExpr) -> nodes.Expr:
        test, chosen = self._test(node.test), self.visit(node.expr1)
        return nodes.CondExpr(test, chosen, self.visit(node.expr2 or nodes.Const("")))

    def _test(self, node: nodes.Node) -> nodes.Expr:
        self.tests += 1
        number, was_testing, self._is_testing = self.tests, self._is_testing, True
        test = _step("test", number, self.visit(node))
        self._is_testing = was_testing
        return test

    def _column(self, name: str) -> nodes.Expr:
        self.columns[name] = self.columns.get(name) or not self._is_testing
        return _step("charge", _step("column", name))

    def _path(self, node: nodes.Node) -> str | None:
        """The column that home.name, home["name"] or row["home.name"] stands for."""
        match node:
            case nodes.Name(name=name) if name not in self._locals:
                return name
            case (
                nodes.Getattr(node=parent, attr=key)
                | nodes.Getitem(node=parent, arg=nodes.Const(value=str() as key))
            ):
                path = self._path(parent)
                return key if path == "row" else path and f"{path}.{key}"
        return None

    def _equated(self, test: nodes.Node) -> str | None:
        """The column of a test such as status == "sold"."""
        if isinstance(test, nodes.Compare) and test.ops[0].op in ("eq", "in"):
            return self._path(test.expr)
        return None
