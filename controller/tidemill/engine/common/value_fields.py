"""The status fields that store a task's output, or the items of its `forEach`.

The API server sorts a map's keys and respells its numbers. So `output` has the value, for those who read the status,
and `outputText` has its text wherever the value alone would print in another way. `items` and `itemsText` do likewise.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import orjson
from typing_extensions import TypedDict

from tidemill.api.limits import MAX_EVENT_OUTPUT_BYTES, MAX_EVENT_TEXT_BYTES, MAX_VALUE_DEPTH
from tidemill.api.reencoding import reencoded
from tidemill.api.task_status import TaskStatus
from tidemill.engine.common import written
from tidemill.engine.common.nesting import is_shallow, parts
from tidemill.engine.common.status import size_of
from tidemill.runner.python_values import PYTHON_TYPE

OUTPUT_FIELDS = ("output", "outputText")
ITEMS_FIELDS = ("items", "itemsText")
# Each level of a Python value may have a mark of its type around it.
_DEEPEST_WITH_TYPES = 3 * MAX_VALUE_DEPTH
_LARGEST_EXACT_NUMBER = 2**63


class OutputFields(TypedDict, total=False):
    output: Any
    outputText: str


def output_fields(text: str) -> OutputFields:
    """The fields for what a task wrote, less its last newline. The output is JSON if it parses, and else the text."""
    if not text:
        return {}
    text = text.removesuffix("\n")
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {"output": text}
    if isinstance(value, str):
        return {"output": value}
    shown = text
    if PYTHON_TYPE in text and is_shallow(value, _DEEPEST_WITH_TYPES):
        typed = written.read(text)
        value, shown = written.plain(typed), written.text_of(typed)
    if not is_shallow(value):
        return {"output": text}
    if value is None:
        return {"outputText": text}
    # The API server would round a huge number, so a status shows such an output as text.
    if any(isinstance(each, int | float) and abs(each) >= _LARGEST_EXACT_NUMBER for each in parts(value)):
        return {"output": shown, "outputText": text}
    value = reencoded(value)
    # To Python, true equals 1, so only a text keeps two such instances from being stored as one range.
    is_kept = "true" not in text and "false" not in text and usual_text(value) == text
    return {"output": value} if is_kept else {"output": value, "outputText": text}


def listed_output_fields(instances: Iterable[TaskStatus]) -> OutputFields:
    return output_fields(written.dumps([output_in(each) for each in instances], for_python=True))


def announced_output(annotation: str) -> OutputFields:
    """The fields for the output in a Dataset's event annotation, or none if that JSON is too long or too deep."""
    if len(annotation) > MAX_EVENT_TEXT_BYTES or not is_shallow(orjson.loads(annotation), _DEEPEST_WITH_TYPES):
        return {}
    return output_fields(written.source_of(written.read(annotation)["output"]))


def fits_in_event(fields: Mapping[str, Any]) -> bool:
    text = fields.get("outputText", "")
    return size_of(fields.get("output")) <= MAX_EVENT_OUTPUT_BYTES and len(text.encode()) <= MAX_EVENT_TEXT_BYTES


def has_output(fields: Mapping[str, Any]) -> bool:
    return "output" in fields or "outputText" in fields


def output_in(fields: Mapping[str, Any]) -> Any:
    """The output of a task's status or of an event, as templates see it."""
    return read_value(fields["outputText"]) if "outputText" in fields else as_output(fields.get("output"))


def as_output(value: Any) -> Any:
    """A value that was stored with no text, since it prints as it was written."""
    return value if isinstance(value, written.Written | str | None) else written.read(usual_text(value))


def usual_text(value: Any) -> str:
    """The text of an output that is stored with none."""
    return json.dumps(value, ensure_ascii=False)


def read_value(text: str) -> Any:
    """The value of any text, such as one that a user put into a resource. Text that is no JSON is itself."""
    try:
        is_json = is_shallow(orjson.loads(text), _DEEPEST_WITH_TYPES)
    except orjson.JSONDecodeError:
        is_json = False
    return written.read(text) if is_json else text or None


def items_fields(items: list[Any]) -> TaskStatus:
    text, shown = written.source_of(list(items)), reencoded(written.plain(items))
    is_kept = not any(map(written.holds_written, items)) and written.source_of(shown) == text
    return {"items": shown} if is_kept else {"items": shown, "itemsText": text}


def items_in(status: TaskStatus) -> list[Any]:
    items: list[Any] = written.read(status["itemsText"]) if "itemsText" in status else status["items"]
    return items
