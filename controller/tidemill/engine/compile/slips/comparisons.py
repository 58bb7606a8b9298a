"""A value that is compared with a constant which it can never be."""

import re
from collections.abc import Callable, Collection, Iterator
from datetime import date, time
from typing import Any, get_args

from tidemill.api.notify import Occasion
from tidemill.api.run import Trigger
from tidemill.api.task_status import TaskPhase
from tidemill.api.workflow import Param, WorkflowSpec
from tidemill.engine.common import metering
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.plan.params import as_json
from tidemill.engine.template import Kind
from tidemill.engine.template.comparing import Word, read_as_date
from tidemill.engine.template.constants import Comparison, comparisons, truth_tests

_DATES = ("logical_date", "data_interval_start", "data_interval_end")
_SPELLINGS = {
    "ds": "2024-03-05",
    "ds_nodash": "20240305",
    "ts": "2024-03-05T20:29:00+00:00",
    "ts_nodash": "20240305T202900",
    "ts_nodash_with_tz": "20240305T202900+0000",
}
_DATE_NUMBERS = frozenset(
    """year month day hour minute second quarter day_of_week day_of_year week_of_year week_of_month days_in_month
    weekday() isoweekday()""".split()  # noqa: SIM905
)
_FILTERS: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "string": str, "": Word}
_ANSWERS = frozenset({"true", "false", "yes", "no", "on", "off"})
_BARE_PARAM = re.compile(r"[\s{]*params(\.\w+|\[[^]]+\])[\s}]*")
_KINDS = {bool: "a boolean", int: "a number", float: "a number", str: "text"}
_DECLARED_KINDS = {"boolean": "a boolean", "integer": "a number", "number": "a number", "string": "text"}


def comparison_warnings(source: str, kind: Kind, spec: WorkflowSpec) -> Iterator[str]:
    for each in comparisons(source, kind):
        metering.charge(20)
        if fault := _fault(each, spec):
            yield f"{'.'.join(each.path)} is compared with {each.constant!r:.60}, but {fault}"
    for path in truth_tests(source, kind) if "params" in source else ():
        param = (spec.params or {}).get(path[1]) if len(path) == 2 and path[0] == "params" else None
        word = param.default.lower() if param and isinstance(param.default, str) else ""
        # A `when` takes the text false for false, but only if that is its whole value.
        if word in _ANSWERS and not (word in ("true", "false") and _BARE_PARAM.fullmatch(source)):
            yield (
                f'{".".join(path)} is text, and all text but "" counts as true, even "no" and "false". Give it the'
                " default true or false, without quotes"
            )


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
        case ("params", name) if name in (spec.params or {}):
            return _param_fault(comparison, (spec.params or {})[name])
        case ("vars", name) if name in (spec.vars or {}):
            return _value_fault(comparison, _KINDS.get(type((spec.vars or {})[name])))
        case ("is_latest",):
            return _value_fault(comparison, "a boolean")
        case ("attempt" | "index",):
            return _value_fault(comparison, "a number")
        case (name,) if name in _SPELLINGS:
            return _spelling_fault(_SPELLINGS[name], constant, orders)
        case (name, member) if name in _DATES and member in _DATE_NUMBERS:
            return _value_fault(comparison, "a number")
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
    return None


def _word_fault(comparison: Comparison, words: Collection[str], *, exact: bool = False) -> str | None:
    spell = _FILTERS[comparison.filter or ("string" if exact else "")]
    spelt = [spell(word) for word in words]
    if comparison.orders or comparison.constant in spelt:
        return None
    return f"it is always one of {', '.join(spelt)}.{did_you_mean(str(comparison.constant), map(str, spelt))}"


def _param_fault(comparison: Comparison, param: Param) -> str | None:
    if param.enum and all(isinstance(each, str) for each in param.enum):
        metering.charge(len(param.enum))
        return _word_fault(comparison, param.enum, exact=True) and (
            f"its enum allows only {as_json(param.enum)[:200]}. Compare it with one of these"
        )
    return _value_fault(comparison, _DECLARED_KINDS.get(param.type) if param.type else _KINDS.get(type(param.default)))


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
