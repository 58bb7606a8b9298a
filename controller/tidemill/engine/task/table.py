"""`status.tasks` during one pass. Every change goes through the table, which then knows what the pass changed."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.task_pages import NO_PAGES
from tidemill.engine.common import metering
from tidemill.engine.task import for_each
from tidemill.engine.task.state import TaskState, classify

_MAPPED = re.compile(r"(.+)\[([0-9]{1,5})\]")
_SIGNIFICANT = ("attempt", "check", "nextCheckAt", "stopping", "childUID", "count")


class TaskRef(NamedTuple):
    """Names a task, or with a map index one instance of a `forEach` task, which users write as `load[3]`."""

    task: str
    map_index: int | None = None

    def __str__(self) -> str:
        return self.task if self.map_index is None else f"{self.task}[{self.map_index}]"

    @classmethod
    def parse(cls, text: str) -> "TaskRef":
        return cls(match[1], int(match[2])) if (match := _MAPPED.fullmatch(text)) else cls(text)


class TaskInstance(NamedTuple):
    """What has attempts: a task, or a `forEach` task with one of its items."""

    task: Task
    map_index: int | None = None
    item: Any = None

    @property
    def ref(self) -> TaskRef:
        return TaskRef(self.task.name, self.map_index)


class Change(NamedTuple):
    ref: TaskRef
    before: TaskStatus
    after: TaskStatus

    @property
    def is_significant(self) -> bool:
        """Whether more than the display depends on the change, so that it must be stored at once."""
        return significant_fields(self.before) != significant_fields(self.after)


def significant_fields(status: TaskStatus) -> object:
    state = classify(status)
    stage = state if state in (TaskState.PENDING, TaskState.EXECUTING) else status["phase"]
    return stage, *map(status.get, _SIGNIFICANT)


class TaskTable:
    def __init__(self, stored: dict[str, TaskStatus], sealed: Mapping[str, TaskStatus] = NO_PAGES.statuses) -> None:
        self.statuses = {**sealed, **stored}
        """Of every task that has been reached, for reading. The instances of a task show once they are packed."""
        self.sealed = sealed
        """What the run's pages hold."""
        self.unsealed = dict(stored)
        """The new `status.tasks`: the statuses that the pages lack. Only idle tasks are ever missing from it."""
        self._instances: dict[str, list[TaskStatus]] = {}
        self._changes: dict[TaskRef, Change] = {}

    def __getitem__(self, name: str) -> TaskStatus:
        """Empty for a task that has not been reached."""
        return self.statuses.get(name, {})

    def __setitem__(self, name: str, status: TaskStatus) -> None:
        self._note(TaskRef(name), self[name], status)
        self.statuses[name] = self.unsealed[name] = status
        if self.sealed.get(name) == status:
            del self.unsealed[name]
        self._instances.pop(name, None)

    def __delitem__(self, name: str) -> None:
        if name in self.sealed:
            self.unseal()
        self[name] = {}
        del self.statuses[name], self.unsealed[name]

    def seal(self, statuses: Mapping[str, TaskStatus]) -> None:
        """Note that a new page holds these."""
        self.sealed = {**self.sealed, **statuses}
        for name in statuses:
            del self.unsealed[name]

    def unseal(self) -> None:
        """Do without the pages that there are."""
        self.sealed = {}
        self.unsealed.update(self.statuses)

    def instances(self, name: str) -> list[TaskStatus]:
        """One status for each item of a `forEach` task, with what `put` has changed since the task was last set."""
        if name not in self._instances:
            self._instances[name] = for_each.unpack(self[name])
        return self._instances[name]

    def put(self, ref: TaskRef, status: TaskStatus) -> None:
        metering.may_pause()
        if ref.map_index is None:
            self[ref.task] = status
        else:
            instances = self.instances(ref.task)
            self._note(ref, instances[ref.map_index], status)
            instances[ref.map_index] = status

    def changes(self) -> Iterator[Change]:
        return (change for change in self._changes.values() if change.before != change.after)

    def _note(self, ref: TaskRef, before: TaskStatus, after: TaskStatus) -> None:
        if earlier := self._changes.get(ref):
            self._changes[ref] = earlier._replace(after=after)
        elif before != after:
            self._changes[ref] = Change(ref, before, after)
