"""What expressions evaluate to, and how it becomes text or JSON."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import date, time, timedelta, tzinfo
from typing import Any, NamedTuple

from tidemill.engine.common import written
from tidemill.engine.common.nesting import map_scalars, parts
from tidemill.engine.template.budget import Budget
from tidemill.engine.template.errors import NullError, TemplateError

Context = Mapping[str, Any]


class Piece(NamedTuple):
    """A stretch of rendered output: the author's own text, or a substituted value."""

    text: str
    is_value: bool
    line: int = 0
    value: Any = None
    """The value that the text was made from, for an SQL query, which binds it with its type."""


class Raw(str):
    """Text that the author made code with `| raw`. Anything computed from it is plain text again."""


class Omitted(Raw):
    """An inline `if` that is false and has no `else`. It prints nothing, not even an empty argument."""


class Group(NamedTuple):
    """An item of what `groupby` returns."""

    grouper: Any
    list: list[Any]


class AirflowNone(written.Null):
    """Null as Airflow's templates have it: it prints, and `default` does not replace it."""

    def __repr__(self) -> str:
        return "None"


class Missing:
    """A name or key that does not exist. Only `default` and `is defined` accept one."""

    def __init__(self, explain: Callable[[], str]) -> None:
        self.explain = explain


class Function:
    """The only thing that a template can call."""

    def __init__(self, name: str, call: Callable[..., Any], members: Context | None = None) -> None:
        self.name = name
        self.call = call
        self.members = members or {}

    def __repr__(self) -> str:
        raise TemplateError(f'"{self.name}" is a function. Call it: {self.name}().')


class Namespace:
    """What `namespace()` returns: the one thing that a template can change."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.members: dict[str, Any] = dict(*args, **kwargs)

    def __repr__(self) -> str:
        raise TemplateError("A namespace has no value of its own. Use one of its members.")


def defined(value: Any) -> Any:
    if isinstance(value, Missing):
        raise TemplateError(value.explain())
    return value


def kind_of(value: object) -> str:
    """A value's type in the words of someone who writes YAML."""
    kinds: Iterable[tuple[type | tuple[type, ...], str]] = (
        (type(None), "null"),
        (bool, "a boolean"),
        (str, "text"),
        ((int, float), "a number"),
        ((list, tuple), "a list"),
        (Mapping, "a map"),
        (date, "a date"),
        (timedelta, "a duration"),
    )
    return next((name for types, name in kinds if isinstance(written.spelled(value), types)), "an object")


def require_sendable(text: str) -> str:
    if "\0" in text:
        raise TemplateError("A value holds a NUL character, which no command can receive. Pass it with | tojson.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise TemplateError("A value holds half of a Unicode surrogate pair. Pass it with | tojson.") from None
    return text


def is_absent(value: Any) -> bool:
    return isinstance(value, (Missing, Omitted)) or (written.is_null(value) and not isinstance(value, AirflowNone))


def or_text(value: Any) -> Any:
    """For an operation that a number, a boolean or null lacks: one that is an output also works as its text."""
    if isinstance(value, written.WrittenFile):
        raise TemplateError(f"{value.refusal}.")
    return value.text if isinstance(value, written.Written) and not isinstance(value, (list, dict)) else value


def as_in_airflow(budget: Budget, value: Any) -> Any:
    return map_scalars(lambda part: AirflowNone() if part is None else part, written.plain(to_json(budget, value)))


def to_printed(budget: Budget, value: Any) -> str:
    """The text for a command or a path, where an absent output must not pass for an empty one."""
    if value is written.NO_OUTPUT:
        raise NullError("is empty")
    return to_text(budget, value)


def to_text(budget: Budget, value: Any) -> str:
    if value is None:
        raise NullError("is null")
    if not isinstance(value, (list, tuple, Mapping)):
        return str(defined(value))
    data = to_json(budget, value)
    if written.holds_written(data):
        return budget.made(written.dumps(data))
    require_no_null(data)
    return budget.made(str(tuple(data) if isinstance(value, tuple) else data))


def require_no_null(data: Any) -> None:
    if any(part is None for part in parts(data)):
        raise NullError("holds a null", "Print it with | tojson.")


def to_json(budget: Budget, value: Any) -> Any:
    budget.spend(1)
    if isinstance(value, written.Null) or (isinstance(value, written.Written) and value.source):
        budget.read(value)
        return value
    if isinstance(value, str):
        budget.read(value)
        return str(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise TemplateError(f"JSON has no number {value}. Turn it into text with | string.")
    if value is None or isinstance(value, (int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return written.derived(value, [to_json(budget, item) for item in value])
    if isinstance(value, Mapping):
        return written.derived(value, {str(to_json(budget, key)): to_json(budget, item) for key, item in value.items()})
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, (timedelta, tzinfo)):
        return str(value)
    raise TemplateError(f"{defined(value)!r} has no JSON form. Turn it into text with | string.")
