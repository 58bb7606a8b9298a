"""Whose files the tasks after a task get."""

from tidemill.api.reasons import Reason
from tidemill.api.task_status import TaskStatus
from tidemill.engine.task.for_each import task_instances


def attempts_with_files(status: TaskStatus, *, any_result: bool = False) -> list[tuple[int | None, int]]:
    """The map index and number of each attempt that succeeded, or with `any_result` of each last attempt."""
    found = [
        (index, each["attempt"])
        for span, each in task_instances(status)
        if "attempt" in each and (any_result or _has_succeeded(each))
        for index in span
    ]
    return sorted(found)


def _has_succeeded(status: TaskStatus) -> bool:
    """A mark makes no attempt succeed."""
    is_marked = status.get("reason") == Reason.MARKED
    return status.get("phase") == "Succeeded" and (not is_marked or status.get("attemptPhase") == "Succeeded")
