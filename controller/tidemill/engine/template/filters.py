"""The filters and tests that templates may use."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from jinja2 import Environment

from tidemill.api.limits import MAX_RENDER_DEPTH
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.common.written import derived, holds_written, laid_out, source_of, spelled
from tidemill.engine.template import operations
from tidemill.engine.template.access import CHECKED_TEXT_METHODS, member
from tidemill.engine.template.budget import Budget, require_items, require_size
from tidemill.engine.template.comparing import TEST_OPERATORS, compare
from tidemill.engine.template.dates import DATE_FILTERS
from tidemill.engine.template.errors import TemplateError
from tidemill.engine.template.operations import as_list
from tidemill.engine.template.values import (
    Group,
    Missing,
    Omitted,
    Raw,
    as_in_airflow,
    defined,
    is_absent,
    or_text,
    require_no_null,
    to_json,
    to_printed,
    to_text,
)

Filter = Callable[..., Any]

DEFAULT_FILTERS = frozenset({"default", "d"})
PRESENCE_TESTS = frozenset({"defined", "undefined"})
_CONSTANT_TIME = frozenset({"length", "count", "first", "last"})
_TESTS_OF_IDENTITY = frozenset({"none", "true", "false", "boolean", "integer", "sameas"})
_MAX_DIGITS = 300
_CHARACTERS_PER_PART = 16


class _Jinja(Environment):
    """Runs Jinja's own filters, which follow `attribute=` through `getitem`."""

    def getitem(self, obj: Any, argument: Any) -> Any:
        return defined(member(Budget(), obj, argument))


_JINJA = _Jinja()
_JINJA.filters.update(DATE_FILTERS)


def apply_filter(budget: Budget, name: str, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    if name not in FILTERS:
        raise TemplateError(unknown_filter(name))
    if name in DEFAULT_FILTERS:
        return _default(budget, value, *args, **kwargs)
    if name in _CONSTANT_TIME:
        return FILTERS[name](budget, or_text(defined(value)), *args, **kwargs)
    budget.spend(4)
    budget.read(defined(value), *args, *kwargs.values())
    result = FILTERS[name](budget, value, *args, **kwargs)
    return budget.made(result if name == "airflow" else derived(value, result))


def apply_test(budget: Budget, name: str, value: Any, /, *args: Any, **kwargs: Any) -> bool:
    if name not in TESTS:
        raise TemplateError(unknown_test(name))
    if name in PRESENCE_TESTS:
        return isinstance(value, (Missing, Omitted)) == (name == "undefined")
    defined(value)
    # No test takes more than one argument.
    args = (*args, *kwargs.values())
    if name in ("odd", "even", "divisibleby") and isinstance(value, str):
        raise TemplateError(f'The test "{name}" needs a number, not text. Convert with | int.')
    if name in TEST_OPERATORS and len(args) == 1:
        return compare(budget, TEST_OPERATORS[name], value, args[0])
    if args or name in ("lower", "upper"):
        budget.read(value, *args)
    if name in _TESTS_OF_IDENTITY:
        value, args = spelled(value), tuple(map(spelled, args))
    return bool(_JINJA.tests[name](value, *args))  # type: ignore[operator]


def unknown_filter(name: str) -> str:
    if name in ("quote", "shell_quote", "shquote", "safe"):
        return f'There is no filter "{name}". Remove it: values are quoted for the shell already.'
    return f'There is no filter "{name}".' + (did_you_mean(name, FILTERS) or " docs/templates.md lists them.")


def unknown_test(name: str) -> str:
    return f'There is no test "{name}".' + (did_you_mean(name, TESTS) or " docs/templates.md lists them.")


def _jinja(name: str, prepare: Callable[[Budget, Any], Any] = lambda budget, value: value) -> Filter:
    def apply(budget: Budget, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = _JINJA.call_filter(name, prepare(budget, value), args, kwargs)
        return list(result) if isinstance(result, Iterator) else result

    return apply


def _slow_text(budget: Budget, value: Any) -> str:
    budget.spend(budget.size(value) // 2)
    return to_text(budget, value)


def _items(budget: Budget, value: Any) -> list[Any]:
    items = as_list(budget, value)
    budget.spend(2 * len(items))
    return items


def _extreme(name: str, budget: Budget, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    if items := _items(budget, value):
        return _jinja(name)(budget, items, *args, **kwargs)
    return Missing(lambda: "An empty list has no least or greatest item. Test for it with {% if %}.")


def _default(budget: Budget, value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return default_value if is_absent(value) or (boolean and not value) else value


def _end(index: int, budget: Budget, items: Any) -> Any:
    return member(budget, as_list(budget, items) if isinstance(items, Mapping) else items, index)


def _follow(budget: Budget, item: Any, path: Any) -> Any:
    for key in str(path).split("."):
        budget.spend(2)
        item = member(budget, item, int(key) if key.isdecimal() else key, lambda: "An item")
    return item


def _map(budget: Budget, items: Any, /, *args: Any, **kwargs: Any) -> list[Any]:
    if args:
        return [defined(apply_filter(budget, args[0], item, *args[1:], **kwargs)) for item in as_list(budget, items)]
    found = (_follow(budget, item, kwargs["attribute"]) for item in as_list(budget, items))
    return [_default(budget, item, kwargs["default"]) if "default" in kwargs else defined(item) for item in found]


def _select(wanted: bool, budget: Budget, items: Any, /, *test: Any, **named: Any) -> list[Any]:
    return [item for item in _items(budget, items) if _passes(budget, item, test, named) == wanted]


def _select_by(wanted: bool, budget: Budget, items: Any, path: Any, /, *test: Any, **named: Any) -> list[Any]:
    return [
        item for item in _items(budget, items) if _passes(budget, _follow(budget, item, path), test, named) == wanted
    ]


def _passes(budget: Budget, value: Any, test: tuple[Any, ...], named: dict[str, Any]) -> bool:
    return apply_test(budget, test[0], value, *test[1:], **named) if test else bool(defined(value))


def _groupby(budget: Budget, value: Any, attribute: Any, default: Any = None, case_sensitive: bool = False) -> Any:
    keys = _map(budget, value, attribute=attribute, **({} if default is None else {"default": default}))
    groups = _jinja("groupby")(budget, zip(keys, value or (), strict=True), 0, case_sensitive=case_sensitive)
    return [Group(key, [item for _, item in pairs]) for key, pairs in groups]


def _join(budget: Budget, items: Any, d: Any = "", attribute: Any = None) -> str:
    parts = items if attribute is None else _map(budget, items, attribute=attribute)
    return operations.join(budget, to_text(budget, d), parts)


def _sum(budget: Budget, items: Any, attribute: Any = None, start: Any = 0) -> Any:
    for item in as_list(budget, items) if attribute is None else _map(budget, items, attribute=attribute):
        start = operations.calculate(budget, "+", start, item)
    return start


def _batch(budget: Budget, items: Any, linecount: int, fill_with: Any = None) -> Any:
    require_items(linecount)
    return _jinja("batch", _items)(budget, items, linecount, fill_with)


def _indent(budget: Budget, value: Any, width: int | str = 4, first: bool = False, blank: bool = False) -> Any:
    text = to_text(budget, value)
    require_size((len(text.splitlines()) + 1) * (len(width) if isinstance(width, str) else width))
    return _jinja("indent")(budget, text, width, first, blank)


def _round(budget: Budget, value: Any, precision: int | None = 0, method: str = "common") -> Any:
    if abs(precision or 0) > _MAX_DIGITS:
        raise TemplateError(f"round keeps at most {_MAX_DIGITS} digits. Ask for fewer.")
    return _jinja("round")(budget, value, precision, method)


def _replace(budget: Budget, value: Any, old: Any, new: Any, count: int | None = None) -> str:
    text, old, new = (to_text(budget, each) for each in (value, old, new))
    return operations.replace(budget, text, old, new, -1 if count is None else count)


def _format(budget: Budget, layout: Any, /, *args: Any, **kwargs: Any) -> str:
    return operations.percent_format(budget, to_text(budget, layout), kwargs or args)


def _tojson(budget: Budget, value: Any, indent: int | None = None) -> str:
    if indent is not None and indent not in range(MAX_RENDER_DEPTH // 4 + 1):
        raise TemplateError(f"tojson indents by 0 to {MAX_RENDER_DEPTH // 4} spaces. Ask for a number in that range.")
    data = to_json(budget, value)
    if holds_written(data):
        budget.spend(budget.size(data) // _CHARACTERS_PER_PART)
    return laid_out(data, indent)


def _query(budget: Budget, value: Any) -> Any:
    data = to_json(budget, value)
    if not isinstance(data, (list, dict)):
        return to_printed(budget, data)
    require_no_null(data)
    return data


def _center(budget: Budget, value: Any, width: int = 80, *fill: str) -> Any:
    return CHECKED_TEXT_METHODS["center"](budget, to_text(budget, value), width, *fill)


def _trim(budget: Budget, value: Any, chars: str | None = None) -> Any:
    return CHECKED_TEXT_METHODS["strip"](budget, to_text(budget, value), chars)


FILTERS: dict[str, Filter] = {
    **{name: _jinja(name) for name in ("abs", "float", "int", "items", "dictsort", "length", "count", *DATE_FILTERS)},
    **{name: _jinja(name, to_text) for name in ("capitalize", "lower", "upper", "truncate", "wordcount")},
    **{name: _jinja(name, _items) for name in ("sort", "unique")},
    **{name: partial(_extreme, name) for name in ("min", "max")},
    **dict.fromkeys(DEFAULT_FILTERS, _default),
    "airflow": as_in_airflow,
    "batch": _batch,
    "center": _center,
    "first": partial(_end, 0),
    "format": _format,
    "groupby": _groupby,
    "indent": _indent,
    "join": _join,
    "last": partial(_end, -1),
    "list": as_list,
    "map": _map,
    "raw": lambda budget, value: Raw(to_printed(budget, value)),
    "reject": partial(_select, False),
    "rejectattr": partial(_select_by, False),
    "replace": _replace,
    "reverse": _jinja("reverse", lambda budget, value: or_text(value)),
    "round": _round,
    "select": partial(_select, True),
    "selectattr": partial(_select_by, True),
    "string": to_text,
    "sum": _sum,
    "title": _jinja("title", _slow_text),
    "tojson": _tojson,
    "topython": lambda budget, value: source_of(to_json(budget, value)),
    "trim": _trim,
    "urlencode": _jinja("urlencode", _query),
}
TESTS = frozenset(_JINJA.tests) - {"callable", "escaped", "filter", "test"}
