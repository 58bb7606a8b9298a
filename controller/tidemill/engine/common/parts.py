"""Spreading entries over ControllerRevisions."""

from collections.abc import Callable, Iterator

from tidemill.api.base import Json
from tidemill.api.limits import MAX_REVISION_BYTES


def parts_of(entries: Json, size_of: Callable[[object], int]) -> Iterator[Json]:
    """The entries in order, in parts that each fit in one ControllerRevision."""
    part, size = Json(), 0
    for key, value in entries.items():
        added = len(key) + size_of(value)
        if part and size + added > MAX_REVISION_BYTES:
            yield part
            part, size = {}, 0
        part[key], size = value, size + added
    if part:
        yield part
