"""Runs Jinja's syntax tree.

Walking the tree, where Jinja would compile it to Python, lets every step be counted, keeps the author's text apart
from substituted values, and saves a compilation that costs more than the one rendering most templates get.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from jinja2 import nodes

from tidemill.api.limits import MAX_MACRO_DEPTH, MAX_RENDER_STEPS
from tidemill.engine.common.written import NO_OUTPUT, derived, is_null
from tidemill.engine.template import operations
from tidemill.engine.template.access import GLOBALS, member, method
from tidemill.engine.template.airflow_names import unknown_name
from tidemill.engine.template.budget import Budget, require_size, too_much_work
from tidemill.engine.template.comparing import compare
from tidemill.engine.template.errors import NullError, TemplateError
from tidemill.engine.template.filters import DEFAULT_FILTERS, apply_filter, apply_test
from tidemill.engine.template.syntax import unsupported
from tidemill.engine.template.values import (
    Context,
    Function,
    Missing,
    Namespace,
    Omitted,
    Piece,
    Raw,
    defined,
    kind_of,
    or_text,
    require_sendable,
    to_printed,
)

Locals = ChainMap[str, Any]


class Interpreter:
    """One rendering. Everything it runs shares one budget."""

    def __init__(self, context: Context, *, binds_values: bool = False) -> None:
        """A caller that binds values, and does not print them, gets a null as a piece whose value is `NO_OUTPUT`."""
        self.budget = Budget()
        self._binds_values = binds_values
        self._context = context
        self._locals: Locals = ChainMap()
        self._pieces: list[Piece] = []
        self._written = 0
        self._macro_depth = 0
        self._loop_turns = 1

    def render(self, tree: nodes.Template) -> list[Piece]:
        return self._collect(tree.body, ChainMap())

    def value(self, node: nodes.Node) -> Any:
        return defined(self._maybe(node))

    def _maybe(self, node: nodes.Node) -> Any:
        self.budget.spend(1)
        handler = _HANDLERS.get(type(node))
        if handler is None:
            raise TemplateError(unsupported(node))
        return handler(self, node)

    def _run(self, body: Iterable[nodes.Node], scope: Locals) -> None:
        outer, self._locals = self._locals, scope
        for node in body:
            self._maybe(node)
        self._locals = outer

    def _value_in(self, node: nodes.Node, scope: Locals) -> Any:
        outer, self._locals = self._locals, scope
        result = self.value(node)
        self._locals = outer
        return result

    def _collect(self, body: Iterable[nodes.Node], scope: Locals) -> list[Piece]:
        outer, self._pieces = self._pieces, []
        self._run(body, scope)
        collected, self._pieces = self._pieces, outer
        return collected

    def _capture(self, body: Iterable[nodes.Node], scope: Locals) -> str:
        """A block's output as one value, so that no part of it is code."""
        outer, self._binds_values = self._binds_values, False
        pieces = self._collect(body, scope)
        self._binds_values = outer
        return "".join(piece.text for piece in pieces)

    def _write(self, piece: Piece) -> None:
        self._written += len(piece.text)
        require_size(self._written)
        self.budget.read(piece.text)
        self._pieces.append(piece)

    def _write_value(self, value: Any, node: nodes.Node) -> None:
        if self._binds_values and is_null(value):
            self._write(Piece("", True, node.lineno, NO_OUTPUT))
        else:
            text = require_sendable(self._text(value, node))
            self._write(Piece(text, not isinstance(value, Raw), node.lineno, value))

    def _text(self, value: Any, node: nodes.Node) -> str:
        try:
            return to_printed(self.budget, value)
        except NullError as error:
            raise error.naming(_label(node)) from None

    def _bind(self, target: nodes.Node, value: Any, scope: Locals) -> None:
        if isinstance(target, nodes.Name):
            scope[target.name] = value
        elif isinstance(target, nodes.Tuple):
            items = operations.as_list(self.budget, defined(value))
            if len(items) != len(target.items):
                raise TemplateError(f"{len(items)} values do not fit {len(target.items)} names. Give one name each.")
            for part, item in zip(target.items, items, strict=True):
                self._bind(part, item, scope)
        elif isinstance(target, nodes.NSRef) and isinstance(owner := scope.get(target.name), Namespace):
            owner.members[target.attr] = value
        else:
            raise TemplateError("Only a namespace's members can be set. Make one with {% set ns = namespace() %}.")

    # Statements

    def _output(self, node: nodes.Output) -> None:
        for child in node.nodes:
            if isinstance(child, nodes.TemplateData):
                self._write(Piece(child.data, False))
            else:
                self._write_value(self.value(child), child)

    def _if(self, node: nodes.If) -> None:
        taken = next((branch.body for branch in (node, *node.elif_) if self.value(branch.test)), node.else_)
        self._run(taken, self._locals)

    def _for(self, node: nodes.For) -> None:
        if node.recursive:
            raise TemplateError(unsupported(node))
        items = operations.as_list(self.budget, self.value(node.iter))
        scope = self._locals.new_child()
        if node.test is not None:
            candidates, items = items, []
            for item in candidates:
                self._bind(node.target, item, scope)
                if self._value_in(node.test, scope):
                    items.append(item)
        if not items:
            self._run(node.else_, self._locals.new_child())
            return
        # Nested loops that are bound to use up the budget are refused before they have.
        outer_turns, self._loop_turns = self._loop_turns, self._loop_turns * len(items)
        if self._loop_turns > 2 * MAX_RENDER_STEPS:
            raise too_much_work()
        changed = _change_detector()
        for index, item in enumerate(items):
            self.budget.spend(3)
            scope.maps[0] = {"loop": _loop(items, index) | {"changed": changed}}
            self._bind(node.target, item, scope)
            self._run(node.body, scope)
        self._loop_turns = outer_turns

    def _assign(self, node: nodes.Assign) -> None:
        self._bind(node.target, self.value(node.node), self._locals)

    def _assign_block(self, node: nodes.AssignBlock) -> None:
        text = self._capture(node.body, self._locals.new_child())
        self._bind(node.target, text if node.filter is None else self._filter(node.filter, text), self._locals)

    def _filter_block(self, node: nodes.FilterBlock) -> None:
        self._write_value(self._filter(node.filter, self._capture(node.body, self._locals.new_child())), node)

    def _with(self, node: nodes.With) -> None:
        scope = self._locals.new_child()
        for target, value in zip(node.targets, node.values, strict=True):
            self._bind(target, self.value(value), scope)
        self._run(node.body, scope)

    def _macro(self, node: nodes.Macro) -> None:
        home = self._locals
        self.budget.spend(len(node.args))
        names = [argument.name for argument in node.args]
        defaults = dict(zip(reversed(names), reversed(node.defaults), strict=False))

        def call(*args: Any, **kwargs: Any) -> str:
            if len(args) > len(names) or not kwargs.keys() <= set(names[len(args) :]):
                raise TemplateError(f"The macro takes other arguments. Call it as {node.name}({', '.join(names)}).")
            if self._macro_depth >= MAX_MACRO_DEPTH:
                raise TemplateError(f"Macros call each other more than {MAX_MACRO_DEPTH} deep. Use a loop.")
            # Deep calls cost more, so that recursion which branches is stopped early.
            self.budget.spend(10 * (self._macro_depth + 1) + len(names))
            scope = home.new_child({**dict(zip(names, args, strict=False)), **kwargs})
            for name in names:
                if name not in scope.maps[0]:
                    absent = Missing(lambda: f"An argument is missing. Call {node.name}({', '.join(names)}).")
                    scope[name] = self._value_in(defaults[name], scope) if name in defaults else absent
            self._macro_depth += 1
            text = self._capture(node.body, scope)
            self._macro_depth -= 1
            return text

        home[node.name] = Function(node.name, call)

    # Expressions

    def _name(self, node: nodes.Name) -> Any:
        for names in self._locals.maps:
            if node.name in names:
                return names[node.name]
        try:
            return self._context[node.name]
        except KeyError:
            if node.name in GLOBALS:
                return GLOBALS[node.name]
            return Missing(lambda: unknown_name(node.name, [*self._locals, *self._context, *GLOBALS]))

    def _member(self, node: nodes.Getattr | nodes.Getitem) -> Any:
        key = node.attr if isinstance(node, nodes.Getattr) else self.value(node.arg)
        return member(self.budget, self._maybe(node.node), key, lambda: _label(node.node))

    def _slice(self, node: nodes.Slice) -> slice:
        return slice(*(None if part is None else self.value(part) for part in (node.start, node.stop, node.step)))

    def _sequence(self, node: nodes.List | nodes.Tuple) -> Any:
        items = [self.value(item) for item in node.items]
        return self.budget.made(items if isinstance(node, nodes.List) else tuple(items))

    def _dict(self, node: nodes.Dict) -> Any:
        return self.budget.made({self.value(pair.key): self.value(pair.value) for pair in node.items})

    def _conditional(self, node: nodes.CondExpr) -> Any:
        if self.value(node.test):
            return self._maybe(node.expr1)
        return Omitted() if node.expr2 is None else self._maybe(node.expr2)

    def _calculate(self, node: nodes.BinExpr) -> Any:
        sides = self.value(node.left), self.value(node.right)
        try:
            return operations.calculate(self.budget, node.operator, *sides)
        except NullError as error:
            raise error.naming(_null_among((node.left, node.right), sides)) from None

    def _concat(self, node: nodes.Concat) -> str:
        return self.budget.made(
            operations.join(self.budget, "", [self._text(self.value(part), part) for part in node.nodes])
        )

    def _compare(self, node: nodes.Compare) -> bool:
        left = self.value(node.expr)
        for operand in node.ops:
            right = self.value(operand.expr)
            if not compare(self.budget, operand.op, left, right):
                return False
            left = right
        return True

    def _arguments(self, node: nodes.Call | nodes.Filter | nodes.Test) -> tuple[list[Any], dict[str, Any]]:
        # In a | default(b) | default(c), b may be missing too.
        lenient = isinstance(node, nodes.Filter) and node.name in DEFAULT_FILTERS
        args = [self._maybe(arg) if lenient else self.value(arg) for arg in node.args]
        kwargs = {str(pair.key): self.value(pair.value) for pair in node.kwargs}
        if node.dyn_args is not None:
            args += operations.as_list(self.budget, self.value(node.dyn_args))
        if node.dyn_kwargs is not None:
            kwargs.update(self.budget.made(dict(self.value(node.dyn_kwargs))))
        return args, kwargs

    def _filter(self, node: nodes.Filter, block: str | None = None) -> Any:
        """`block` is the text that enters the chain of a {% filter %} or {% set %} block."""
        if block is None:
            value = self._maybe(node.node)  # type: ignore[arg-type]
        else:
            value = self._filter(node.node, block) if isinstance(node.node, nodes.Filter) else block
        args, kwargs = self._arguments(node)
        try:
            return apply_filter(self.budget, node.name, value, *args, **kwargs)
        except NullError as error:
            if isinstance(value, (list, tuple, Mapping)):
                raise NullError("holds a null", error.cure).naming(_label(node)) from None
            raise error.naming(_null_among((node, *node.args), (value, *args))) from None
        except (TypeError, ValueError, AttributeError, LookupError) as error:
            raise TemplateError(
                f'The filter "{node.name}" failed on {kind_of(value)}: {error}. Check the value and the arguments.'
            ) from error

    def _test(self, node: nodes.Test) -> bool:
        value, (args, kwargs) = self._maybe(node.node), self._arguments(node)
        return apply_test(self.budget, node.name, value, *args, **kwargs)

    def _call(self, node: nodes.Call) -> Any:
        callee, owner = node.node, None
        if isinstance(callee, nodes.Getattr):
            # A call wants the method even where a key has its name, as in params.items().
            owner = self.value(callee.node)
            function = method(self.budget, owner, callee.attr) or defined(
                member(self.budget, owner, callee.attr, lambda: _label(callee.node))
            )
        else:
            function = self.value(callee)
        if not isinstance(function, Function):
            raise TemplateError(f"{_label(callee)} is {kind_of(function)}, not a function. Remove the parentheses.")
        args, kwargs = self._arguments(node)
        self.budget.spend(4)
        self.budget.read(*args, *kwargs.values())
        try:
            is_of_text = isinstance(or_text(owner), str)
            result = _call_text_method(function, args, kwargs) if is_of_text else function.call(*args, **kwargs)
            return self.budget.made(derived(owner, result) if isinstance(owner, Mapping) else result)
        except NullError as error:
            raise error.naming(_null_among(node.args, args)) from None
        except (TypeError, ValueError, LookupError, ArithmeticError) as error:
            raise TemplateError(f"{function.name}() failed: {error}. Check its arguments.") from error


def _loop(items: list[Any], index: int) -> dict[str, Any]:
    left = len(items) - index
    loop = {
        "index": index + 1,
        "index0": index,
        "revindex": left,
        "revindex0": left - 1,
        "first": index == 0,
        "last": left == 1,
        "length": len(items),
        # No loop is recursive.
        "depth": 1,
        "depth0": 0,
        "cycle": Function("loop.cycle", lambda *values: values[index % len(values)]),
    }
    if index:
        loop["previtem"] = items[index - 1]
    if left > 1:
        loop["nextitem"] = items[index + 1]
    return loop


def _change_detector() -> Function:
    last: list[tuple[Any, ...]] = []

    def changed(*values: Any) -> bool:
        same, last[:] = last == [values], [values]
        return not same

    return Function("loop.changed", changed)


def _call_text_method(function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """An output that spells a number is that number where the method takes one, and otherwise its text."""
    try:
        return function.call(*args, **kwargs)
    except TypeError:
        return function.call(*map(or_text, args), **kwargs)


def _null_among(parts: Iterable[nodes.Node], values: Iterable[Any]) -> str:
    return next((_label(part) for part, value in zip(parts, values, strict=False) if is_null(value)), "A value")


def _label(node: nodes.Node) -> str:
    """An expression as an error message names it."""
    match node:
        case nodes.Name(name=name):
            return name
        case nodes.Getattr(node=owner, attr=key) | nodes.Getitem(node=owner, arg=nodes.Const(value=key)):
            return f"{_label(owner)}.{key}"
        case nodes.Getitem(node=owner, arg=index):
            return f"{_label(owner)}[{index.name if isinstance(index, nodes.Name) else '…'}]"
        case nodes.Filter(node=nodes.Node() as value):
            return _label(value)
        case nodes.Call(node=callee):
            return f"{_label(callee)}(…)"
    return "The value"


_HANDLERS: dict[type[nodes.Node], Callable[[Interpreter, Any], Any]] = {
    nodes.Output: Interpreter._output,
    nodes.If: Interpreter._if,
    nodes.For: Interpreter._for,
    nodes.Assign: Interpreter._assign,
    nodes.AssignBlock: Interpreter._assign_block,
    nodes.FilterBlock: Interpreter._filter_block,
    nodes.With: Interpreter._with,
    nodes.Macro: Interpreter._macro,
    nodes.Const: lambda self, node: node.value,
    nodes.Name: Interpreter._name,
    nodes.Getattr: Interpreter._member,
    nodes.Getitem: Interpreter._member,
    nodes.Slice: Interpreter._slice,
    nodes.List: Interpreter._sequence,
    nodes.Tuple: Interpreter._sequence,
    nodes.Dict: Interpreter._dict,
    nodes.CondExpr: Interpreter._conditional,
    nodes.And: lambda self, node: self.value(node.left) and self.value(node.right),
    nodes.Or: lambda self, node: self.value(node.left) or self.value(node.right),
    nodes.Not: lambda self, node: not self.value(node.node),
    nodes.Neg: lambda self, node: -self.value(node.node),
    nodes.Pos: lambda self, node: +self.value(node.node),
    **dict.fromkeys(
        (nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Pow), Interpreter._calculate
    ),
    nodes.Concat: Interpreter._concat,
    nodes.Compare: Interpreter._compare,
    nodes.Filter: Interpreter._filter,
    nodes.Test: Interpreter._test,
    nodes.Call: Interpreter._call,
}
SUPPORTED_NODES = frozenset(_HANDLERS)
