"""Comparisons, which take two values for what they mean where their types differ."""

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from jinja2 import Environment

from tidemill.api.times import is_bare_date, parse_user_time
from tidemill.engine.common.written import Written
from tidemill.engine.template.access import key_in
from tidemill.engine.template.budget import Budget
from tidemill.engine.template.errors import TemplateError
from tidemill.engine.template.values import kind_of, or_text

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}
# The operator that each of Jinja's comparing tests stands for.
TEST_OPERATORS = {"in": "in"} | {
    name: op for name, test in Environment().tests.items() for op, function in _OPERATORS.items() if test is function
}
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_COMPACT_DATE = re.compile(r"\A([0-9]{4})([0-9]{2})([0-9]{2})\Z")
_AIRFLOW_WORDS = {"success": "succeeded", "assettriggered": "datasettriggered"}
_STEPS_PER_DATE = 10


class CaselessName(str):
    """A phase or a trigger. It equals its spellings in any case, and Airflow's word for the same."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and _folded(self) == _folded(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def _folded(word: str) -> str:
    folded = word[:40].lower().replace("_", "")
    return _AIRFLOW_WORDS.get(folded, folded)


def compare(budget: Budget, op: str, left: Any, right: Any) -> bool:
    """`op` is Jinja's name for the operator."""
    try:
        if op in ("in", "notin"):
            return _contains(budget, right, left) == (op == "in")
        budget.read(left)
        return bool(_OPERATORS[op](*_alike(budget, left, right, orders=op not in ("eq", "ne"))))
    except TypeError:
        has_date = any(isinstance(side, (date, time)) for side in (left, right))
        cure = (
            "Write a date as '2024-03-05' or '2024-03-05 20:29'" if has_date else "Convert one with | int or | string"
        )
        raise TemplateError(f"Cannot compare {kind_of(left)} with {kind_of(right)}. {cure}.") from None


def _contains(budget: Budget, container: Any, item: Any) -> bool:
    if isinstance(container, Mapping):
        budget.read(item)
        return key_in(container, item) in container
    budget.read(container)
    container = or_text(container)
    if isinstance(container, str):
        return or_text(item) in container
    if isinstance(item, (date, time, CaselessName)):
        budget.spend(len(container))
        return any(compare(budget, "eq", item, each) for each in container)
    return item in container


def _alike(budget: Budget, left: Any, right: Any, *, orders: bool) -> tuple[Any, Any]:
    if isinstance(left, (date, time)) or isinstance(right, (date, time)):
        budget.spend(_STEPS_PER_DATE)
        return _as_dates(left, right)
    # Beside text, an output is its own text, unless both spell numbers.
    if not orders or not any(isinstance(side, Written) for side in (left, right)):
        return left, right
    if isinstance(left, str) == isinstance(right, str):
        return left, right
    if all(_NUMBER.fullmatch(str(side).strip()) for side in (left, right)):
        return Decimal(str(left)), Decimal(str(right))
    return or_text(left), or_text(right)


def _as_dates(left: Any, right: Any) -> tuple[Any, Any]:
    """A day is compared with the day of a time, and a time with no offset is in the zone of the other."""
    sides = read_as_date(left, right), read_as_date(right, left)
    if not all(isinstance(side, date) for side in sides):
        return sides
    if not all(isinstance(side, datetime) for side in sides):
        return sides[0].toordinal(), sides[1].toordinal()
    zone = sides[0].tzinfo or sides[1].tzinfo or UTC
    first, second = (side if side.tzinfo else side.replace(tzinfo=zone) for side in sides)
    return first.timestamp(), second.timestamp()


def read_as_date(value: Any, other: object) -> Any:
    """Text as the date, or the time of day, that it spells beside `other`. Anything else is returned as it is."""
    if isinstance(text := or_text(value), str):
        with suppress(ValueError):
            if isinstance(other, time):
                return time.fromisoformat(text.zfill(5) if ":" in text else text)
            text = _COMPACT_DATE.sub(r"\1-\2-\3", text.strip())
            zone = (other.tzinfo if isinstance(other, datetime) else None) or UTC
            moment = parse_user_time(text, zone).astimezone(zone)
            return moment.date() if is_bare_date(text) else moment
    return value
