"""How large and how deep a JSON value is, found without recursion."""

from collections.abc import Iterator
from typing import Any

from tidemill.api.limits import MAX_MANIFEST_DEPTH
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Invalid, Problem


def levels(value: Any) -> Iterator[list[Any]]:
    """The value, then all that it holds directly, and so on."""
    level = [value]
    while level:
        metering.may_pause()
        yield level
        holders, level = level, []
        for each in holders:
            if isinstance(each, dict):
                level += each.values()
            elif isinstance(each, list):
                level += each


def require_shallow(spec: Any) -> None:
    """Raises `Invalid`. The API server accepts far deeper values than Python can work on."""
    for field, value in spec.items():
        # The object and its spec are the first two levels.
        for depth, level in enumerate(levels(value), start=3):
            if depth > MAX_MANIFEST_DEPTH and any(isinstance(each, dict | list) for each in level):
                raise Invalid(
                    [Problem(("spec", field), f"is nested deeper than the limit of {MAX_MANIFEST_DEPTH} levels")]
                )
