"""Whose files the tasks after a task get."""

from tidemill.api.reasons import Reason
from tidemill.api.task_status import TaskStatus
from tidemill.engine.task.for_each import task_instances


def attempts_with_files(status: TaskStatus) -> list[tuple[int | None, int]]:
    """The map index and number of each attempt that succeeded. A mark makes no attempt succeed."""
    found = [
        (index, each["attempt"])
        for span, each in task_instances(status)
        if each.get("phase") == "Succeeded" and "attempt" in each
        if each.get("reason") != Reason.MARKED or each.get("attemptPhase") == "Succeeded"
        for index in span
    ]
    return sorted(found)
