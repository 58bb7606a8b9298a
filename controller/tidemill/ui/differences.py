"""What differs between two definitions, two sets of values or two versions of a project's files."""

from collections.abc import Iterator, Mapping
from difflib import unified_diff
from itertools import islice

import orjson

from tidemill.api.base import Json
from tidemill.manifests.dumper import dump

MOST_SHOWN = 50
# Comparing takes time by the square of the lines that lie between the first difference and the last.
_MOST_COMPARED_LINES, _MOST_SHOWN_LINES, _LONGEST_LINE = 3000, 300, 400
_CONTEXT = 3


def listed(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> Json:
    """The first few of the named contents that differ, each with its lines, and how many do."""
    names = [name for name in {**after, **before} if before.get(name) != after.get(name)]
    return {
        "count": len(names),
        "parts": [_part(name, before.get(name), after.get(name)) for name in names[:MOST_SHOWN]],
    }


def _part(name: str, before: bytes | None, after: bytes | None) -> Json:
    part = {"name": name, "change": "added" if before is None else "removed" if after is None else "changed"}
    if any(b"\0" in each for each in (before, after) if each):
        return part | {"lines": [], "note": "It is not text."}
    old, new = ((each or b"").decode(errors="replace").splitlines() for each in (before, after))
    if old and new and _unlike(old, new) > _MOST_COMPARED_LINES:
        return part | {"lines": [], "note": "It is too long to compare."}
    if old == new and before and after:
        return part | {"lines": [], "note": "Only its line ends or its encoding differ."}
    lines = [line[:_LONGEST_LINE] for line in islice(_lines(old, new), _MOST_SHOWN_LINES + 1)]
    note = f"Only the first {_MOST_SHOWN_LINES} lines are shown." if len(lines) > _MOST_SHOWN_LINES else None
    return part | {"lines": lines[:_MOST_SHOWN_LINES], "note": note}


def _unlike(old: list[str], new: list[str]) -> int:
    """How many lines are left of the longer one without their common beginning and end."""
    ends = (zip(old, new, strict=False), zip(reversed(old), reversed(new), strict=False))
    alike = (next((at for at, (one, other) in enumerate(pairs) if one != other), len(old)) for pairs in ends)
    return max(len(old), len(new)) - sum(alike)


def _lines(old: list[str], new: list[str]) -> Iterator[str]:
    return islice(unified_diff(old, new, lineterm="", n=_CONTEXT), 2, None)


def in_definition(before: Json, after: Json) -> Json:
    """Field by field and task by task, so that the order of tasks does not count. The code is compared by its files."""
    old, new = _sections(before), _sections(after)
    # Writing YAML is slow, and a large definition has few changes.
    changed = {name for name in {**old, **new} if _canonical(old.get(name)) != _canonical(new.get(name))}
    return listed(*({name: _yaml(value) for name, value in each.items() if name in changed} for each in (old, new)))


def _sections(spec: Json) -> Json:
    fields = {name: {name: value} for name, value in spec.items() if name not in ("tasks", "code")}
    return fields | {f"task {task['name']}": task for task in spec["tasks"]}


def in_values(before: Mapping[str, Json], after: Mapping[str, Json]) -> Json:
    return listed(*({name: _yaml(value) for name, value in each.items() if value} for each in (before, after)))


def _canonical(value: object) -> bytes:
    """To Python, `1 == True`."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def _yaml(value: object) -> bytes:
    return dump(orjson.loads(_canonical(value))).encode()
