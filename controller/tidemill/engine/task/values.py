"""Outputs, lists of items and variables. Small ones stay in the run's status; the rest go into objects that it owns."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import orjson

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.view import Pass
from tidemill.engine.common import written
from tidemill.engine.common.parts import parts_of
from tidemill.engine.common.status import MAX_INLINE_BYTES, size_of, without
from tidemill.engine.common.value_fields import (
    ITEMS_FIELDS,
    OUTPUT_FIELDS,
    as_output,
    has_output,
    items_in,
    output_in,
    usual_text,
)
from tidemill.engine.task import for_each
from tidemill.engine.task.table import TaskTable
from tidemill.engine.template import TemplateError

_MOST_INLINE_BYTES_IN_ALL = 64 * 1024
# An instance with an output cannot share a range with its neighbours.
_BYTES_PER_ENTRY = 80
# The text of a value may have indentation and marks of types that the value itself lacks.
_ROOM_FOR_LAYOUT = 4
_VARS = "#vars"
_AS_TEXT = "#text"
_HOLD_VALUES = frozenset((*OUTPUT_FIELDS, *ITEMS_FIELDS, "instances"))


class StoredValue:
    """An entry of a ControllerRevision. Its text is parsed once, however many passes read it."""

    def __init__(self, data: Any, *, is_text: bool) -> None:
        self._data, self._is_text = data, is_text

    @cached_property
    def value(self) -> Any:
        return written.read(self._data) if self._is_text else self._data


def stored_values(data: Json) -> dict[str, StoredValue]:
    """From the `data` of one ControllerRevision."""
    return {key.removesuffix(_AS_TEXT): StoredValue(each, is_text=key.endswith(_AS_TEXT)) for key, each in data.items()}


class Values:
    """Reads a value wherever it is kept."""

    def __init__(self, status: RunStatus, stored: Mapping[str, StoredValue]) -> None:
        self._status, self._stored = status, stored

    def output(self, task: str) -> Any:
        task_status = self._status["tasks"].get(task, {})
        if "count" not in task_status:
            return self._output(task, None, task_status)
        if task_status["phase"] == "Skipped" and task_status["count"]:
            return None
        return written.WrittenList(self._output(task, *each) for each in enumerate(for_each.unpack(task_status)))

    def items(self, task: str, status: TaskStatus) -> list[Any]:
        items: list[Any] = (
            items_in(status) if "items" in status else self._read(f"{task}#items", f"the items of {task}")
        )
        return items

    def variables(self) -> Json:
        if "vars" in self._status:
            return self._status["vars"]
        return dict(self._stored[_VARS].value) if _VARS in self._stored else {}

    def written_by(self, task: str, map_index: int | None, status: TaskStatus) -> Any:
        """The output of one instance, however it ended."""
        if status.get("outputStored"):
            return as_output(self._read(output_key(task, map_index, status), f"the output of {task}"))
        return output_in(status) if has_output(status) else written.NO_OUTPUT

    def _output(self, task: str, map_index: int | None, status: TaskStatus) -> Any:
        return self.written_by(task, map_index, status) if status.get("phase") == "Succeeded" else None

    def _read(self, key: str, what: str) -> Any:
        if key not in self._stored:
            raise TemplateError(f"the ControllerRevision that held {what} was deleted; rerun that task")
        return self._stored[key].value


def stored_bytes(status: RunStatus) -> int:
    return sum(entry["bytes"] for entry in status.get("stored", ()) if "tasks" not in entry)


def move_out(this: Pass[RunStatus], tasks: TaskTable) -> None:
    """Take large values out of the status, and all outputs once they are many."""
    run, status, _, effects = this
    statuses = {name: each for name, each in tasks.unsealed.items() if not _HOLD_VALUES.isdisjoint(each)}
    moved = Json()
    limit = 0 if _are_many(statuses.values()) else MAX_INLINE_BYTES
    # Instances' outputs go all together, or a long list would leave an object for each.
    crowded = _are_many(each for task_status in statuses.values() for each in task_status.get("instances", {}).values())

    def lighten(task: str, map_index: int | None, task_status: TaskStatus) -> TaskStatus:
        if not has_output(task_status):
            return task_status
        key, output = output_key(task, map_index, task_status), task_status.get("output")
        if isinstance(output, str) and "outputText" not in task_status:
            moved[key] = output
        else:
            moved[key + _AS_TEXT] = task_status.get("outputText") or usual_text(output)
        return {**without(task_status, OUTPUT_FIELDS), "outputStored": True}

    for name, before in statuses.items():
        after = before
        if "items" in after and _is_over(limit, after["items"], after.get("itemsText", "")):
            if "itemsText" in after:
                moved[f"{name}#items{_AS_TEXT}"] = after["itemsText"]
            else:
                moved[f"{name}#items"] = after["items"]
            after = without(after, ITEMS_FIELDS)
        if has_output(after) and _is_over(limit, after.get("output"), after.get("outputText", "")):
            after = without(after, OUTPUT_FIELDS) if "count" in after else lighten(name, None, after)
        if crowded and any(map(has_output, after.get("instances", {}).values())):
            instances = [lighten(name, *each) for each in enumerate(for_each.unpack(after))]
            after = {**after, "instances": for_each.pack(instances)}
        if after != before:
            tasks[name] = after
    if size_of(status.get("vars")) > MAX_INLINE_BYTES:
        moved[_VARS] = status.pop("vars")
    for part in parts_of(moved, size_of):
        text = orjson.dumps(part, option=orjson.OPT_SORT_KEYS)
        name = f"{names.slug(run.name, 40)}-values-{names.digest(run.uid, text)}"
        effects.values[name] = part
        others = [entry for entry in status.get("stored", ()) if entry["name"] != name]
        status["stored"] = [*others, {"name": name, "bytes": len(text)}]


def _is_over(limit: int, value: Any, text: str) -> bool:
    return size_of(value) > limit or len(text) > _ROOM_FOR_LAYOUT * limit


def _are_many(statuses: Iterable[TaskStatus]) -> bool:
    fields = (*OUTPUT_FIELDS, *ITEMS_FIELDS)
    values = (value for status in statuses for field in fields if (value := status.get(field)) is not None)
    return sum(size_of(value) + _BYTES_PER_ENTRY for value in values) > _MOST_INLINE_BYTES_IN_ALL


def output_key(task: str, map_index: int | None, status: TaskStatus) -> str:
    return f"{task}#{map_index}#{status.get('attempt')}"
