"""What a template's `a.b` and `a[b]` can reach. Anything not listed here does not exist for a template."""

from collections.abc import Callable, Collection, Mapping
from datetime import date, time, timedelta
from functools import partial
from typing import Any

from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.common.written import Written, WrittenFile, derived, is_null
from tidemill.engine.template import operations
from tidemill.engine.template.budget import Budget, require_size
from tidemill.engine.template.dates import MACROS, date_member, with_short_formats
from tidemill.engine.template.values import Context, Function, Group, Missing, Namespace, kind_of, or_text

GLOBALS: Context = {
    "macros": MACROS,
    "range": Function("range", operations.bounded_range),
    "dict": Function("dict", dict),
    "namespace": Function("namespace", Namespace),
}

# Nothing here reads the clock, as Pendulum's diff(), age and is_past() do.
_DATE_MEMBERS = frozenset(
    """year month day hour minute second microsecond quarter day_of_week day_of_year week_of_year week_of_month
    days_in_month int_timestamp float_timestamp timezone_name offset offset_hours tzname utcoffset date time weekday
    isoweekday isocalendar isoformat timestamp toordinal strftime format replace set at on add subtract start_of end_of
    first_of last_of next previous in_timezone in_tz naive is_leap_year is_dst to_date_string to_time_string
    to_datetime_string to_iso8601_string to_rfc3339_string to_atom_string""".split()  # noqa: SIM905
)
_DURATION_MEMBERS = frozenset(
    "days seconds microseconds total_seconds in_weeks in_days in_hours in_minutes in_seconds".split()  # noqa: SIM905
)
_TEXT_METHODS = frozenset(
    """lower upper title capitalize casefold startswith endswith removeprefix removesuffix split splitlines partition
    find index count isdigit isalpha isalnum islower isupper isnumeric isspace""".split()  # noqa: SIM905
)
_LIST_METHODS = frozenset({"index", "count"})
MAP_METHODS: dict[str, Callable[..., Any]] = {
    "get": lambda mapping, key, default=None: mapping.get(key_in(mapping, key), default),
    "items": lambda mapping: list(mapping.items()),
    "keys": list,
    "values": lambda mapping: list(mapping.values()),
}


def _padding(name: str, /, budget: Budget, text: str, width: int, *fill: str) -> Any:
    require_size(width)
    return getattr(text, name)(width, *fill)


def _quadratic(name: str, budget: Budget, text: str, /, *args: Any, **kwargs: Any) -> Any:
    """A method that, at worst, compares each character of the text with each of its argument."""
    budget.spend(len(text) * budget.size([*args, *kwargs.values()]) // 4096)
    return getattr(text, name)(*args, **kwargs)


CHECKED_TEXT_METHODS: dict[str, Callable[..., Any]] = {
    "format": operations.brace_format,
    "join": operations.join,
    "replace": operations.replace,
    **{name: partial(_padding, name) for name in ("center", "ljust", "rjust", "zfill")},
    **{name: partial(_quadratic, name) for name in ("strip", "lstrip", "rstrip", "rsplit", "rpartition", "rfind")},
}


def member(budget: Budget, owner: Any, key: Any, label: Callable[[], str] = lambda: "The value") -> Any:
    """`owner.key` or `owner[key]`. Keys win over methods. `label` names the owner in an error."""
    if isinstance(owner, Missing):
        return owner
    if isinstance(key, slice):
        return budget.made(derived(owner, or_text(owner)[key]))
    if not isinstance(key, (str, int)):
        budget.read(key)
    keyed = owner.members if isinstance(owner, (Function, Namespace)) else owner
    if isinstance(keyed, Mapping):
        key = key_in(keyed, key)
    elif (isinstance(key, int) and not is_null(keyed)) or isinstance(keyed, WrittenFile):
        keyed = or_text(keyed)
    if isinstance(keyed, Mapping) or (isinstance(keyed, (list, tuple, str)) and isinstance(key, int)):
        try:
            return keyed[key]
        except LookupError:
            pass
    found = attribute(budget, owner, key)
    return Missing(lambda: _explain(keyed, key, label())) if found is None else found


def key_in(mapping: Mapping[Any, Any], key: Any) -> Any:
    """JSON's keys are text, so an output finds the key that it spells, and a number finds its own in an output."""
    by_text = isinstance(key, Written) or (isinstance(mapping, Written) and isinstance(key, int))
    return str(key) if by_text and str(key) in mapping else key


def method(budget: Budget, owner: Any, name: str) -> Any:
    """What `owner.name()` calls, or None. Only a call sees an output as text, so `output.title` may still be absent."""
    found = attribute(budget, owner, name)
    return attribute(budget, owner.text, name) if found is None and isinstance(owner, Written) else found


def attribute(budget: Budget, owner: Any, name: Any) -> Any:
    """The allowed attribute or method of that name, or None."""
    if name not in _attribute_names(owner):
        return None
    if isinstance(owner, Mapping):
        return Function(name, partial(MAP_METHODS[name], owner))
    budget.read(owner)
    if isinstance(owner, str) and name in CHECKED_TEXT_METHODS:
        return Function(name, partial(CHECKED_TEXT_METHODS[name], budget, owner))
    found = date_member(owner, name) if isinstance(owner, (date, time)) else getattr(owner, name, None)
    if isinstance(owner, (date, time)) and callable(found):
        budget.spend(10)
        return Function(name, with_short_formats(found))
    return Function(name, found) if callable(found) else found


_ALL_TEXT_METHODS = _TEXT_METHODS.union(CHECKED_TEXT_METHODS)


def _attribute_names(owner: Any) -> Collection[str]:
    if isinstance(owner, str):
        return _ALL_TEXT_METHODS
    if isinstance(owner, (date, time)):
        return _DATE_MEMBERS
    if isinstance(owner, timedelta):
        return _DURATION_MEMBERS
    if isinstance(owner, Group):
        return Group._fields
    if isinstance(owner, (list, tuple)):
        return _LIST_METHODS
    return MAP_METHODS if isinstance(owner, Mapping) else ()


def no_member(label: str, key: object, known: Collection[Any]) -> str:
    hint = did_you_mean(str(key)[:100], map(str, known)) or " If it may be absent, add | default(…)."
    return f'{label} has no "{key}".{hint}'


def _explain(owner: Any, key: Any, label: str) -> str:
    if isinstance(owner, Mapping):
        return no_member(label, key, owner)
    return no_member(f"{label} is {kind_of(owner)} and", key, [n for n in _attribute_names(owner) if n != key])
