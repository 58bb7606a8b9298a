"""The comparisons of a name with a constant that a template makes, found without running it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from jinja2 import nodes

from tidemill.engine.common import metering
from tidemill.engine.template.analysis import Path, split
from tidemill.engine.template.comparing import TEST_OPERATORS
from tidemill.engine.template.dates import DATE_FILTERS
from tidemill.engine.template.lint import Kind, references, tree_of

_COMPARES = re.compile(r"[=<>]|\b(in|is|selectattr|rejectattr)\b")
_ANY_PHASE = ("tasks", "NAME", "phase")


class Comparison(NamedTuple):
    path: Path
    """A call ends it with `()`, and a date filter makes it the name of the same spelling, such as `ds`."""
    filter: str
    """What makes plain text of the value first: `lower`, `upper`, `string`, or nothing."""
    constant: Any
    orders: bool


def comparisons(source: str, kind: Kind) -> list[Comparison]:
    if not _COMPARES.search(source):
        return []
    tree = tree_of(source, kind)
    # A name that the template sets for itself is not read.
    known = {*DATE_FILTERS, *(path[0] for path in references(source, kind))}
    metering.charge(len(source) // 4)
    return [
        Comparison(*subject, constant, op not in ("eq", "ne", "in", "notin"))
        for node in (tree.find_all((nodes.Compare, nodes.Test, nodes.Filter)) if tree else ())
        for op, one, other in _operands(node)
        if (subject := _subject(one))[0] and subject[0][0] in known
        for constant in _constants(op, other)
    ]


def truth_tests(source: str, kind: Kind) -> list[Path]:
    """The names that a template takes for true or false. A `when` that is just a name is among them."""
    tree = tree_of(source, kind)
    metering.charge(len(source) // 4)
    return [_subject(part)[0] for part in _conditions(tree, kind == "expression")] if tree else []


def _conditions(node: nodes.Node, is_tested: bool) -> Iterator[nodes.Node]:
    if is_tested and isinstance(node, (nodes.Getattr, nodes.Getitem)):
        yield node
    passes_on = is_tested and isinstance(node, (nodes.Template, nodes.Output, nodes.And, nodes.Or))
    for child in node.iter_child_nodes():
        is_test = isinstance(node, (nodes.If, nodes.CondExpr)) and child is node.test
        yield from _conditions(child, passes_on or is_test or isinstance(node, nodes.Not))


def _operands(node: nodes.Node) -> Iterator[tuple[str, nodes.Node, nodes.Node]]:
    match node:
        case nodes.Compare():
            lefts = [node.expr, *(each.expr for each in node.ops)]
            for left, operand in zip(lefts, node.ops, strict=False):
                yield operand.op, left, operand.expr
                if operand.op not in ("in", "notin"):
                    yield operand.op, operand.expr, left
        case nodes.Test(args=[other]) if node.name in TEST_OPERATORS:
            yield TEST_OPERATORS[node.name], node.node, other
        case nodes.Filter(
            name="selectattr" | "rejectattr",
            node=nodes.Call(node=nodes.Getattr(node=nodes.Name(name="tasks") as tasks)),
            args=[nodes.Const(value="phase"), nodes.Const(value=str(test)), other],
        ) if test in TEST_OPERATORS:
            yield TEST_OPERATORS[test], nodes.Getattr(nodes.Getitem(tasks, tasks, "load"), "phase", "load"), other


def _subject(node: nodes.Node) -> tuple[Path, str]:
    match node:
        case nodes.Filter(name="lower" | "upper" | "string", node=nodes.Node() as inner):
            return _subject(inner)[0], node.name
        case nodes.Concat(nodes=[inner]):
            return _subject(inner)[0], "string"
        case nodes.Filter() if node.name in DATE_FILTERS:
            return (node.name,), ""
        case nodes.Getattr(node=nodes.Getitem(node=nodes.Name(name="tasks"), arg=nodes.Name()), attr="phase"):
            return _ANY_PHASE, ""
        case nodes.Call(node=callee, args=[], kwargs=[]) if path := _subject(callee)[0]:
            return (*path[:-1], f"{path[-1]}()"), ""
    path, rest = split(node)
    return () if rest else path, ""


def _constants(op: str, node: nodes.Node) -> Iterator[Any]:
    if op in ("in", "notin"):
        for member in node.items if isinstance(node, (nodes.List, nodes.Tuple)) else ():
            yield from _constants("eq", member)
        return
    match node:
        case nodes.Const(value=value) if value is not None:
            yield value
        case nodes.Sub(
            left=nodes.Sub(left=nodes.Const(value=int(year)), right=nodes.Const(value=int(month))),
            right=nodes.Const(value=int(day)),
        ):
            # A date without its quotes.
            yield year - month - day
