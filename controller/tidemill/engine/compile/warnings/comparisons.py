"""Warnings of a template that compares a value with a constant which it can never equal."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple, get_args

from jinja2 import nodes

from tidemill.api.notify import Occasion
from tidemill.api.run import Trigger
from tidemill.api.task_status import TaskPhase
from tidemill.api.workflow import Param, WorkflowSpec
from tidemill.engine.common import metering
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.plan.params import as_json
from tidemill.engine.template.analysis import NamePath, split
from tidemill.engine.template.comparing import TEST_OPERATORS, CaselessName, read_as_date
from tidemill.engine.template.dates import DATE_FILTERS, DATE_NAMES

_DATES = DATE_NAMES - DATE_FILTERS.keys()
_EXAMPLE = datetime(2024, 3, 5, 20, 29, tzinfo=UTC)
_ANY_PHASE = ("tasks", "NAME", "phase")
_DATE_NUMBERS = frozenset(
    """year month day hour minute second quarter day_of_week day_of_year week_of_year week_of_month days_in_month
    weekday() isoweekday()""".split()  # noqa: SIM905
)
_FILTERS: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "string": str, "": CaselessName}
_KINDS = {bool: "a boolean", int: "a number", float: "a number", str: "text"}
_DECLARED_KINDS = {"boolean": "a boolean", "integer": "a number", "number": "a number", "string": "text"}


class Comparison(NamedTuple):
    path: NamePath
    """The value that is compared. A call ends the path with `()`, and `| ds` makes it the name `ds`."""
    filter: str
    """What makes plain text of the value first: `lower`, `upper`, `string`, or nothing."""
    constant: Any
    orders: bool


def comparison_warnings(tree: nodes.Template, names_read: Collection[str], spec: WorkflowSpec) -> Iterator[str]:
    for node in tree.find_all((nodes.Compare, nodes.Test, nodes.Filter)):
        for op, one, other in _operands(node):
            path, as_text = subject_of(one)
            # A name that the template sets for itself is not read.
            is_known = path and (path[0] in names_read or path[0] in DATE_FILTERS)
            for constant in _constants(op, other) if is_known else ():
                metering.charge(20)
                if fault := _fault(Comparison(path, as_text, constant, op not in ("eq", "ne", "in", "notin")), spec):
                    yield f"{'.'.join(path)} is compared with {constant!r:.60}, but {fault}"


def declared_kind(path: Sequence[str], spec: WorkflowSpec) -> str | None:
    """Whether a name is "a boolean", "a number" or "text", if that is known before any run."""
    match path:
        case ("params", name) if param := (spec.params or {}).get(name):
            return _DECLARED_KINDS.get(param.type) if param.type else _KINDS.get(type(param.default))
        case ("vars", name):
            return _KINDS.get(type((spec.vars or {}).get(name)))
        case ("is_latest",):
            return "a boolean"
        case ("attempt" | "index",):
            return "a number"
        case (name, member) if name in _DATES and member in _DATE_NUMBERS:
            return "a number"
    return None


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


def subject_of(node: nodes.Node) -> tuple[NamePath, str]:
    """The `path` and `filter` of a `Comparison` that has this node on one side."""
    match node:
        case nodes.Filter(name="lower" | "upper" | "string", node=nodes.Node() as inner):
            return subject_of(inner)[0], node.name
        case nodes.Concat(nodes=[inner]):
            return subject_of(inner)[0], "string"
        case nodes.Filter() if node.name in DATE_FILTERS:
            return (node.name,), ""
        case nodes.Getattr(node=nodes.Getitem(node=nodes.Name(name="tasks"), arg=nodes.Name()), attr="phase"):
            return _ANY_PHASE, ""
        case nodes.Call(node=callee, args=[], kwargs=[]) if path := subject_of(callee)[0]:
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


def _fault(comparison: Comparison, spec: WorkflowSpec) -> str | None:
    path, as_text, constant, orders = comparison
    match path:
        case ("tasks", _, "phase"):
            return _word_fault(comparison, get_args(TaskPhase))
        case ("tasks", name):
            return f"that is the task itself. Write tasks.{name}.phase or tasks.{name}.output"
        case ("trigger",):
            return _word_fault(comparison, get_args(Trigger))
        case ("event",):
            return _word_fault(comparison, get_args(Occasion), exact=True)
        case ("params", name) if words := _enum_words((spec.params or {}).get(name)):
            cure = f"its enum allows only {as_json(words)[:200]}. Compare it with one of these"
            return _word_fault(comparison, words, exact=True) and cure
        case (name,) if name in DATE_FILTERS:
            return _spelling_fault(str(DATE_FILTERS[name](_EXAMPLE)), constant, orders)
        case (name, "weekday" | "isoweekday" | "date" | "time" as method) if name in _DATES:
            return f"that is a function. Call it: {method}()"
        case (name, "time()") if name in _DATES and not as_text:
            is_time = isinstance(read_as_date(constant, time()), time)
            return None if is_time else "that is a time of day. Write one in quotes, such as '20:29'"
        case (name,) | (name, "date()") if name in _DATES and not as_text:
            is_date = isinstance(read_as_date(constant, None), date)
            return (
                None if is_date else "that is a date. Write one in quotes, such as '2024-03-05' or '2024-03-05 20:29'"
            )
    return _value_fault(comparison, declared_kind(path, spec))


def _word_fault(comparison: Comparison, words: Collection[str], *, exact: bool = False) -> str | None:
    spell = _FILTERS[comparison.filter or ("string" if exact else "")]
    spelt = [spell(word) for word in words]
    if comparison.orders or comparison.constant in spelt:
        return None
    return f"it is always one of {', '.join(spelt)}.{did_you_mean(str(comparison.constant), map(str, spelt))}"


def _enum_words(param: Param | None) -> list[str]:
    choices = (param and param.enum) or []
    metering.charge(len(choices))
    return choices if all(isinstance(each, str) for each in choices) else []


def _value_fault(comparison: Comparison, kind: str | None) -> str | None:
    """`kind` is that of the value, if it is known."""
    constant = comparison.constant
    if comparison.filter:
        if kind != "a boolean" or constant in [_FILTERS[comparison.filter](word) for word in ("True", "False")]:
            return None
        return "as text it is True or False. Test the value itself, with no quotes and no comparison"
    if kind is None or (kind == "text") == isinstance(constant, str):
        return None
    cure = "Put the other side in quotes" if kind == "text" else f"Compare it with {kind}, without quotes"
    return f"it is {kind}, and the two are never equal. {cure}"


def _spelling_fault(example: str, constant: Any, orders: bool) -> str | None:
    shape, given = (re.sub("[0-9]", "0", str(each)).replace("+", "-") for each in (example, constant))
    # The start of a date puts it in order too, as in ds >= '2024-03'.
    fits = given == shape or (orders and shape.startswith(given))
    return None if fits and isinstance(constant, str) else f"it is text such as '{example}'. Write that form, in quotes"
