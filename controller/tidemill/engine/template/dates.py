"""Airflow's date names, filters and macros."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import pendulum
from dateutil.relativedelta import relativedelta  # type: ignore[import-untyped,unused-ignore]

from tidemill.api.times import instant_of
from tidemill.engine.template.errors import TemplateError, only_template_errors
from tidemill.engine.template.values import Context, Function, kind_of

_MAX_FORMAT = 256
_EPOCH_SECONDS = re.compile(r"%%|%[-_0^#]*[0-9]*[EO]?s")
_TIMESTAMPS = frozenset({"timestamp", "int_timestamp", "float_timestamp"})
_TAKING_A_ZONE = frozenset({"in_timezone", "in_tz", "set"})

_SPELLINGS: dict[str, Callable[[Any], str]] = {
    "ds": lambda when: when.strftime("%Y-%m-%d"),
    "ds_nodash": lambda when: when.strftime("%Y%m%d"),
    "ts": lambda when: when.isoformat(),
    "ts_nodash": lambda when: when.strftime("%Y%m%dT%H%M%S"),
    # Airflow drops the sign of a negative offset here, which names another instant.
    "ts_nodash_with_tz": lambda when: when.isoformat().replace("-", "", 2).replace(":", ""),
}
DATE_NAMES = frozenset({*_SPELLINGS, "logical_date", "data_interval_start", "data_interval_end"})


class _WorkflowZone(pendulum.Timezone):
    """Tells the workflow's own dates from those that a template has moved to a zone."""


@only_template_errors()
def moment(value: datetime, zone: ZoneInfo) -> datetime:
    """`value` as templates see dates: in `zone`, with Pendulum's methods."""
    return pendulum.instance(value.astimezone(_WorkflowZone(zone.key)))


def by_calendar(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Add or subtract. On a workflow's own date, whole days follow its clock, so that no date is missed or repeated."""
    for when, step in ((left, right), (right, left)):
        if isinstance(when, datetime) and isinstance(when.tzinfo, _WorkflowZone) and _is_whole_days(step):
            wall = datetime.combine(when.date(), when.time())
            moved = operation(wall, step) if when is left else operation(step, wall)
            return when if moved == wall else moment(instant_of(moved, when.tzinfo), when.tzinfo)
    return operation(left, right)


def _is_whole_days(step: object) -> bool:
    if isinstance(step, relativedelta):
        return not (step.hours or step.minutes or step.seconds or step.microseconds)
    return type(step) is timedelta and not step % timedelta(days=1)


def date_member(when: date | time, name: str) -> Any:
    """The attribute or method, if any. Where the libraries would read the machine's zone, it does not."""
    if name == "strftime":
        return partial(strftime, when)
    if name in _TIMESTAMPS and isinstance(when, datetime) and not when.tzinfo:
        when = when.replace(tzinfo=UTC)
    if name == "format" and isinstance(when, pendulum.DateTime) and not when.tzinfo:
        return partial(_format_naive, when)
    found = getattr(when, name, None)
    return partial(_without_local_zone, found) if found and name in _TAKING_A_ZONE else found


def _format_naive(when: pendulum.DateTime, fmt: str, locale: str | None = None) -> str:
    """`X` and `x` are timestamps."""
    return (when.replace(tzinfo=UTC) if "x" in fmt.lower() else when).format(fmt, locale)


def _without_local_zone(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if "local" in (*args, *kwargs.values()):
        raise TemplateError('The zone "local" differs from machine to machine. Name one, such as Europe/Berlin.')
    return method(*args, **kwargs)


def strftime(when: date | time, format: str) -> str:
    return when.strftime(with_epoch_seconds(when, format))


def with_epoch_seconds(when: date | time, layout: str) -> str:
    """The layout with `%s` filled in, which the C library reads in the machine's zone. No zone here means UTC."""

    def fill(directive: re.Match[str]) -> str:
        if directive[0] == "%%":
            return "%%"
        if isinstance(when, time):
            raise TemplateError("%s needs a date, not only a time of day.")
        full = when if isinstance(when, datetime) else datetime.combine(when, time())
        return str(int((full if full.tzinfo else full.replace(tzinfo=UTC)).timestamp() // 1))

    return _EPOCH_SECONDS.sub(fill, layout)


@only_template_errors()
def date_names(logical_date: datetime, interval_start: datetime, interval_end: datetime, zone: ZoneInfo) -> Context:
    local = logical_date.astimezone(zone)
    return {
        **{name: spell(local) for name, spell in _SPELLINGS.items()},
        "logical_date": moment(logical_date, zone),
        "data_interval_start": moment(interval_start, zone),
        "data_interval_end": moment(interval_end, zone),
    }


def with_short_formats(function: Callable[..., Any]) -> Callable[..., Any]:
    """The date libraries do far more work per character of a format than the budget charges."""

    def limited(*args: Any, **kwargs: Any) -> Any:
        if any(isinstance(arg, str) and len(arg) > _MAX_FORMAT for arg in (*args, *kwargs.values())):
            raise TemplateError(f"A date or its format is longer than {_MAX_FORMAT} characters. Shorten it.")
        return function(*args, **kwargs)

    return limited


def _date_filter(name: str, value: Any) -> str | None:
    if value is None:
        return None
    if not isinstance(value, date):
        raise TemplateError(f'The filter "{name}" needs a date, not {kind_of(value)}. Try logical_date | {name}.')
    return _SPELLINGS[name](value)


def _read_date(text: Any, layout: str) -> datetime:
    try:
        return datetime.strptime(str(text), layout)  # noqa: DTZ007 - only the layout can give a zone
    except ValueError:
        raise TemplateError(f'"{text}" is not a date of the form {layout}. Pass one that is, such as ds.') from None


def _ds_add(ds: Any, days: int) -> str:
    return (_read_date(ds, "%Y-%m-%d") + timedelta(days=days)).date().isoformat()


def _ds_format(ds: Any, input_format: str, output_format: str) -> str:
    return strftime(_read_date(ds, input_format), output_format)


def _functions(**calls: Callable[..., Any]) -> dict[str, Function]:
    return {name: Function(name, with_short_formats(call)) for name, call in calls.items()}


DATE_FILTERS: dict[str, Callable[[Any], Any]] = {name: partial(_date_filter, name) for name in _SPELLINGS}
MACROS: Context = {
    **_functions(ds_add=_ds_add, ds_format=_ds_format, timedelta=timedelta),
    "datetime": Function("datetime", datetime, _functions(strptime=_read_date, fromisoformat=datetime.fromisoformat)),
    "dateutil": {"relativedelta": _functions(relativedelta=relativedelta)},
}
