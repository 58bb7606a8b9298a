"""Iterating over a nested JSON value. The API server accepts far deeper values than Python can recurse into."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from tidemill.api.limits import MAX_MANIFEST_DEPTH, MAX_VALUE_DEPTH
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Invalid, Path


def _levels(value: Any) -> Iterator[list[Any]]:
    level = [value]
    while level:
        yield level
        holders, level = level, []
        for each in holders:
            if isinstance(each, (dict, list, tuple)):
                metering.may_pause()
                level += each.values() if isinstance(each, dict) else each


def parts(value: Any) -> Iterator[Any]:
    """The value and all that it holds, at any depth."""
    return chain.from_iterable(_levels(value))


def is_shallow(value: Any, depth: int = MAX_VALUE_DEPTH) -> bool:
    """Whether the value's lists and maps are nested at most `depth` levels."""
    return not any(isinstance(each, (dict, list)) for each in next(islice(_levels(value), depth, None), ()))


def require_shallow(spec: Any) -> None:
    """Raises `Invalid` for a spec that the rest of the engine could not recurse into."""
    for field, value in spec.items():
        # The object and its spec are the first two levels.
        if not is_shallow(value, MAX_MANIFEST_DEPTH - 2):
            raise Invalid.at(("spec", field), f"is nested deeper than the limit of {MAX_MANIFEST_DEPTH} levels")


def strings_in(path: Path, value: object) -> Iterator[tuple[Path, str]]:
    """Every string in a shallow value that lies at `path`, with its own path."""
    metering.charge(2 + len(path) // 4)
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, (dict, list)):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings_in((*path, key), inner)


def map_scalars(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of a shallow value, made of plain lists and maps, with `change` applied to all else."""
    if isinstance(value, dict):
        return {key: map_scalars(change, member) for key, member in value.items()}
    return [map_scalars(change, member) for member in value] if isinstance(value, (list, tuple)) else change(value)
