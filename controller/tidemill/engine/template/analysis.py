"""What a template reads and uses, found without running it."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from jinja2 import nodes

from tidemill.engine.common import metering
from tidemill.engine.template import filters
from tidemill.engine.template.access import MAP_METHODS
from tidemill.engine.template.errors import TemplateError, only_template_errors
from tidemill.engine.template.interpreter import SUPPORTED_NODES
from tidemill.engine.template.syntax import parse, parse_expression, unsupported

SourceKind = Literal["text", "script", "expression"]
NamePath = tuple[str, ...]
"""A name and the keys that follow it, as in `tasks.load.output`."""

# Filters that take the name of another filter or of a test, and at which argument.
_NAMES_A_TEST = {"select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}


class Read(NamedTuple):
    path: NamePath
    required: int
    """How many leading parts of the path must exist. The template allows for the rest being absent."""


class Analysis:
    """The names that a syntax tree reads, and its use of tags, filters and tests that do not exist."""

    def __init__(self, tree: nodes.Template) -> None:
        self.tree = tree
        self.reads: list[Read] = []
        self.problems: list[str] = []
        self._set_by_template = [(name,) for name in _assigned(tree.body)]
        self._bound: set[str] = set()
        self._optional: set[NamePath] = set()
        self._visit_all(tree.body)

    def _visit_all(self, body: Iterable[nodes.Node | None]) -> None:
        for node in body:
            if node is not None:
                self._visit(node)

    def _visit(self, node: nodes.Node) -> None:
        metering.charge(4)
        match node:
            case nodes.TemplateData() | nodes.Const():
                pass
            case nodes.Output():
                self._visit_all(node.nodes)
            case nodes.Name() | nodes.Getattr() | nodes.Getitem():
                self._read(node)
            case nodes.Call():
                self._call(node)
            case nodes.Filter() | nodes.Test():
                self._filter_or_test(node)
            case nodes.If():
                self._if(node)
            case nodes.CondExpr():
                self._block([node.test, node.expr1, node.expr2], optional=_tested(node.test))
            case nodes.And() | nodes.Or():
                self._block([node.left, node.right], optional=_tested(node.left))
            case nodes.For() if not node.recursive:
                self._visit(node.iter)
                self._block([node.test, *node.body], bound=["loop", *_targets(node.target)])
                self._block(node.else_)
            case nodes.Assign():
                self._visit(node.node)
                self._bound.update(_targets(node.target))
            case nodes.AssignBlock():
                self._block([*node.body, node.filter])
                self._bound.update(_targets(node.target))
            case nodes.With():
                self._visit_all(node.values)
                self._block(node.body, bound=[name for target in node.targets for name in _targets(target)])
            case nodes.Macro():
                self._bound.add(node.name)
                # A macro runs later, and sees what the template has set by then.
                self._block(
                    [*node.defaults, *node.body], bound=[arg.name for arg in node.args], optional=self._set_by_template
                )
            case nodes.Stmt() if type(node) not in SUPPORTED_NODES or isinstance(node, nodes.For):
                self.problems.append(unsupported(node))
            case _:
                self._block(node.iter_child_nodes())

    def _block(
        self, body: Iterable[nodes.Node | None], bound: Iterable[str] = (), optional: Iterable[NamePath] = ()
    ) -> None:
        outer = self._bound, self._optional
        metering.charge((len(self._bound) + len(self._optional)) // 16)
        self._bound, self._optional = self._bound.union(bound), self._optional.union(optional)
        self._visit_all(body)
        self._bound, self._optional = outer

    def _if(self, node: nodes.If) -> None:
        tested: list[NamePath] = []
        for branch in (node, *node.elif_):
            tested += _tested(branch.test)
            self._block([branch.test, *branch.body], optional=tested)
        self._block(node.else_, optional=tested)
        self._optional.update((name,) for name in _assigned([node]))

    def _read(self, node: nodes.Node, guarded: bool = False) -> None:
        path, rest = split(node)
        self._visit_all(rest)
        self._record(path, 0 if guarded else len(path))

    def _record(self, path: NamePath, required: int) -> None:
        if not path or path[0] in self._bound:
            return
        if any(path[:length] in self._optional for length in range(1, len(path) + 1)):
            required = 0
        self.reads.append(Read(path, required))

    def _call(self, node: nodes.Call) -> None:
        callee = node.node
        if isinstance(callee, nodes.Getattr):
            path, rest = split(callee.node)
            self._visit_all(rest)
            match node.args:
                case [nodes.Const(value=str(key)), *_] if callee.attr == "get" and not rest:
                    self._record((*path, key), len(path))
                case _ if path[:1] == ("macros",) or (path == ("params",) and callee.attr not in MAP_METHODS):
                    self._record((*path, callee.attr), len(path) + 1)
                case _:
                    self._record(path, len(path))
        else:
            self._visit(callee)
        self._visit_all([*node.args, *node.kwargs, node.dyn_args, node.dyn_kwargs])

    def _filter_or_test(self, node: nodes.Filter | nodes.Test) -> None:
        is_filter = isinstance(node, nodes.Filter)
        self._require(node.name, is_filter)
        index = 0 if node.name == "map" else _NAMES_A_TEST.get(node.name, len(node.args))
        match node.args[index:]:
            case [nodes.Const(value=str(name)), *_]:
                self._require(name, node.name == "map")
        if node.node is not None:
            guards = filters.DEFAULT_FILTERS if is_filter else filters.PRESENCE_TESTS
            self._read(node.node, guarded=node.name in guards)
        self._visit_all([*node.args, *node.kwargs, node.dyn_args, node.dyn_kwargs])

    def _require(self, name: str, is_filter: bool) -> None:
        if name not in (filters.FILTERS if is_filter else filters.TESTS):
            self.problems.append(filters.unknown_filter(name) if is_filter else filters.unknown_test(name))


@only_template_errors()
def analyse(source: str, kind: SourceKind = "text") -> Analysis:
    read = parse_expression if kind == "expression" else parse
    return metering.meter().once((Analysis, source, read), lambda: Analysis(read(source)))


def try_analyse(source: str, kind: SourceKind = "text") -> Analysis | None:
    """None for a source that does not parse. `validate` reports that."""
    try:
        return analyse(source, kind)
    except TemplateError:
        return None


def split(node: nodes.Node) -> tuple[NamePath, list[nodes.Node]]:
    """The constant path that a chain of lookups starts with, and the expressions in the rest of the chain."""
    match node:
        case nodes.Name():
            return (node.name,), []
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str(key))):
            path, rest = split(node.node)
            return (path, rest) if rest else ((*path, key), rest)
        case nodes.Getitem():
            path, rest = split(node.node)
            return path, [*rest, node.arg]
    return (), [node]


def _tested(condition: nodes.Node) -> Iterator[NamePath]:
    """The paths whose presence a condition asks about."""
    match condition:
        case nodes.Test() if condition.name in filters.PRESENCE_TESTS:
            yield split(condition.node)[0]
        case nodes.Filter(node=nodes.Node() as subject) if condition.name in filters.DEFAULT_FILTERS:
            yield split(subject)[0]
        case nodes.Compare(expr=nodes.Const(value=str(key)), ops=[nodes.Operand(op="in" | "notin", expr=owner)]):
            yield (*split(owner)[0], key)
        case nodes.Call(node=nodes.Getattr(node=owner, attr="get"), args=[nodes.Const(value=str(key)), *_]):
            yield (*split(owner)[0], key)
        case nodes.And() | nodes.Or() | nodes.Not():
            for part in condition.iter_child_nodes():
                yield from _tested(part)


def _targets(target: nodes.Node) -> list[str]:
    return [target.name] if isinstance(target, nodes.Name) else [name.name for name in target.find_all(nodes.Name)]


def _assigned(body: Iterable[nodes.Node]) -> Iterator[str]:
    for node in body:
        if isinstance(node, (nodes.Assign, nodes.AssignBlock)):
            yield from _targets(node.target)
        elif isinstance(node, nodes.Macro):
            yield node.name
        elif isinstance(node, nodes.If):
            yield from _assigned([*node.body, *node.elif_, *node.else_])
