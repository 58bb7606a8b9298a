"""Operators and text operations whose result can dwarf their input, so its size is checked beforehand."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, time
from functools import partial
from string import Formatter
from typing import Any

from tidemill.engine.common.written import NO_OUTPUT, derived, is_null
from tidemill.engine.template.budget import Budget, require_bits, require_items, require_size
from tidemill.engine.template.dates import by_calendar, with_epoch_seconds
from tidemill.engine.template.errors import TemplateError
from tidemill.engine.template.values import kind_of, or_text, to_printed

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": partial(by_calendar, operator.add),
    "-": partial(by_calendar, operator.sub),
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_PERCENT_FIELD = re.compile(r"%(?:%|(?:\(([^()]*)\))?([-+ #\d.*(]*))")
_NUMBER = re.compile(r"\d+")
_MAX_FORMAT_SPEC = 64


def calculate(budget: Budget, symbol: str, left: Any, right: Any) -> Any:
    if symbol == "%" and isinstance(left, str):
        return budget.made(percent_format(budget, left, right))
    if symbol == "+" and (isinstance(left, str) or isinstance(right, str)):
        left, right = (to_printed(budget, side) if side is NO_OUTPUT else or_text(side) for side in (left, right))
    elif symbol == "*":
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, (str, list, tuple)) and isinstance(times, int):
                require_size(budget.size(repeated) * times)
    elif symbol == "**" and isinstance(left, int) and isinstance(right, int):
        require_bits((left.bit_length() - 1) * right)
    try:
        return budget.made(derived(left, derived(right, _ARITHMETIC[symbol](left, right))))
    except TypeError:
        raise TemplateError(
            f'"{symbol}" does not work on {kind_of(left)} and {kind_of(right)}. '
            "Convert with | int or | float, or join text with ~."
        ) from None


def _width(spec: str) -> int:
    return sum(map(int, _NUMBER.findall(spec)))


class _Printed(str):
    """A list or map as text, which `%r` and `!r` must not put in quotes."""

    def __repr__(self) -> str:
        return str(self)


def _printable(budget: Budget, value: Any) -> Any:
    as_text = is_null(value) or isinstance(value, (list, tuple, Mapping))
    return _Printed(to_printed(budget, value)) if as_text else value


def percent_format(budget: Budget, layout: str, values: Any) -> str:
    budget.spend(layout.count("%"))
    size, named = 0, {}
    for key, spec in _PERCENT_FIELD.findall(layout):
        if "*" in spec or "(" in spec:
            raise TemplateError(f'The format "%{spec}" is not available. Write the width as a number, as in %05d.')
        size += _width(spec)
        if key:
            named[key] = _printable(budget, values[key])
            size += budget.size(named[key])
    require_size(size)
    positional = values if isinstance(values, tuple) else (values,)
    if named and "%s" not in layout:
        return layout % named
    return layout % tuple(_printable(budget, value) for value in positional)


class _BraceFormatter(Formatter):
    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if "." in field_name or "[" in field_name:
            raise TemplateError(f'format() cannot look inside a value, as in "{field_name}". Pass the part itself.')
        value, key = super().get_field(field_name, args, kwargs)
        return _printable(self._budget, value), key

    def format_field(self, value: Any, format_spec: str) -> str:
        if len(format_spec) > _MAX_FORMAT_SPEC:
            raise TemplateError(f"A format() field is longer than {_MAX_FORMAT_SPEC} characters. Shorten it.")
        require_size(_width(format_spec))
        self._budget.spend(4)
        if isinstance(value, (date, time)):
            format_spec = with_epoch_seconds(value, format_spec)
        self._budget.read(value)
        return self._budget.made(format(value, format_spec))


def brace_format(budget: Budget, layout: str, /, *args: Any, **kwargs: Any) -> str:
    return _BraceFormatter(budget).vformat(layout, args, kwargs)


def join(budget: Budget, separator: str, items: Iterable[Any]) -> str:
    parts = [to_printed(budget, item) for item in as_list(budget, items)]
    require_size(sum(map(len, parts)) + len(separator) * len(parts))
    return separator.join(parts)


def replace(budget: Budget, text: str, old: str, new: str, count: int = -1) -> str:
    found = text.count(old)
    require_size(len(text) + (found if count < 0 else min(found, count)) * (len(new) - len(old)))
    return text.replace(old, new, count)


def as_list(budget: Budget, items: Any) -> list[Any]:
    """The items of something that is about to be gone through one by one."""
    if items is NO_OUTPUT:
        return []
    if not isinstance(items, (list, tuple, str, Mapping)):
        raise TemplateError(f"A list is needed here, not {kind_of(items)}. Check the value, or write (VALUE or []).")
    require_items(len(items))
    budget.spend(len(items))
    return list(items)


def bounded_range(*args: int) -> list[int]:
    numbers = range(*args)
    require_items((numbers.stop - numbers.start) // numbers.step)
    return list(numbers)
