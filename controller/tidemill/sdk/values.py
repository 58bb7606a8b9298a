"""Turning Python values into the JSON of a manifest."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from enum import Enum
from os import PathLike, fspath
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

from tidemill.api.base import Model
from tidemill.api.times import format_duration


class BuildError(Exception):
    """A mistake that keeps a manifest from being written at all. Its text gives the cure."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
        """Where the mistake is, if it was found only after the file had run."""


class Named:
    """Stands for its name wherever a field takes one."""

    name: str

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class Unknown:
    """What is known only once the run has begun. A comparison becomes an expression, and the rest is refused."""

    @property
    def output(self) -> "Output":
        raise NotImplementedError

    def _compared(self, symbol: str, other: object) -> "Output":
        own = self.output
        if other is None:
            return own.derived(f"({own.expression} is {'not ' if symbol == '!=' else ''}none)")
        read = list[str]()
        written = expression(other.output if isinstance(other, Unknown) else other, read)
        return own.derived(f"({own.expression} {symbol} {written})", read)

    def __lt__(self, other: object) -> "Output":
        return self._compared("<", other)

    def __le__(self, other: object) -> "Output":
        return self._compared("<=", other)

    def __gt__(self, other: object) -> "Output":
        return self._compared(">", other)

    def __ge__(self, other: object) -> "Output":
        return self._compared(">=", other)

    def __eq__(self, other: object) -> Any:
        return self._compared("==", other)

    def __ne__(self, other: object) -> Any:
        return self._compared("!=", other)

    __hash__ = object.__hash__

    def __format__(self, layout: str) -> str:
        own = self.output
        return str(own.derived(f"{f'{{:{layout}}}'!r}.format({own.expression})") if layout else own)

    def __str__(self) -> str:
        return str(self.output)

    def _refuse(self, *_: object) -> NoReturn:
        raise BuildError(
            f'the output of "{self.output.tasks[0]}" is not known until it runs. Pass it to a task, loop over it with'
            " .map() or for_each=, put it in an f-string, or test it with when=, as in when=count() > 0"
        )

    __iter__ = __len__ = __contains__ = __int__ = __float__ = __index__ = __round__ = __fspath__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __and__ = __or__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rpow__ = __rand__ = __ror__ = _refuse
    __neg__ = __abs__ = __invert__ = _refuse

    def __bool__(self) -> bool:
        self._refuse()


class Output(Unknown):
    """What a task will return, or a part of that. Passing it to another task makes that one depend on the first."""

    def __init__(self, tasks: Sequence[str], expression: str, formatted: set[str]) -> None:
        self.tasks, self.expression, self._formatted = tasks, expression, formatted

    @property
    def output(self) -> "Output":
        return self

    def derived(self, expression: str, more_tasks: Sequence[str] = ()) -> "Output":
        return Output([*self.tasks, *more_tasks], expression, self._formatted)

    def __getitem__(self, key: str | int) -> "Output":
        if not isinstance(key, str | int):
            self._refuse()
        return self.derived(f"{self.expression}[{key!r}]")

    def __str__(self) -> str:
        self._formatted.update(self.tasks)
        return f"{{{{ {self.expression} }}}}"

    # Python prints the members of a list by their repr.
    __repr__ = __str__


def plain(value: object, read: list[str]) -> Any:
    """The value as JSON. Each task whose output it holds is added to `read`."""
    match value:
        case Enum():
            return plain(value.value, read)
        case None | bool():
            return value
        case str():
            return str.__str__(value)
        case int():
            return int(value)
        case float() if math.isfinite(value):
            return float(value)
        case Output():
            read += value.tasks
            return f"{{{{ {value.expression} }}}}"
        case Named():
            return value.name
        case Mapping() if all(isinstance(key, str) for key in value):
            return {plain(key, read): plain(member, read) for key, member in value.items()}
        case Mapping():
            raise BuildError(f"the keys of {value!r:.60} should be text, as in JSON")
        case set() | frozenset():
            return sorted((plain(member, read) for member in value), key=json.dumps)
        case timedelta():
            return format_duration(value)
        case date():
            return value.isoformat()
        case ZoneInfo():
            return value.key
        case PathLike():
            return fspath(value)
        case Model():
            return value.manifest()
        case Iterable() if not isinstance(value, bytes):
            return [plain(member, read) for member in value]
        case _ if callable(value):
            raise BuildError(f"a manifest cannot hold {value!r:.60}; call it first, to pass its result")
    raise BuildError(f"a manifest cannot hold {value!r:.60}; use text, numbers, lists, dicts, datetime or timedelta")


def expression(value: object, read: list[str]) -> str:
    """The value as a bare expression, for `when` and `forEach`."""
    match value:
        case Output():
            read += value.tasks
            return value.expression
        case list() | tuple():
            return f"[{', '.join(expression(member, read) for member in value)}]"
        case dict():
            return "{" + ", ".join(f"{key!r}: {expression(member, read)}" for key, member in value.items()) + "}"
    return repr(plain(value, read))
