"""The pages in which a large run keeps the statuses of its idle tasks, so that each write carries only the others.

A page is a ControllerRevision that never changes, and an entry of `status.stored` names it. A later page overrules an
earlier one, and `status.tasks` overrules them all. A run that has ended has no pages.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.engine.plan.plan import Plan

TaskStatuses = Mapping[str, TaskStatus]


class Paging(NamedTuple):
    above: int = 300
    """A run of no more tasks than this has no pages."""
    page_size: int = 100
    """How many idle tasks gather in `status.tasks` before they are sealed."""
    most_pages: int = 128
    """Only reruns make more. The pages are then written anew, without what later ones have overruled."""

    def is_large(self, plan: Plan) -> bool:
        return len(plan.tasks) > self.above


@dataclass(frozen=True, slots=True, eq=False)
class SealedTasks:
    """What a run's pages hold."""

    pages: tuple[str, ...] = ()
    statuses: TaskStatuses = field(default_factory=dict)
    unfinished: frozenset[str] = frozenset()
    lost: str | None = None
    """A page that no longer exists."""

    @classmethod
    def of(cls, names: Iterable[str], pages: Mapping[str, TaskStatuses]) -> "SealedTasks":
        names, statuses = tuple(names), dict[str, TaskStatus]()
        for name in names:
            statuses.update(pages.get(name, {}))
        unfinished = frozenset(name for name, status in statuses.items() if status["phase"] not in FINISHED)
        return cls(names, statuses, unfinished, next((name for name in names if name not in pages), None))


NO_PAGES = SealedTasks()


def pages_named(status: RunStatus) -> tuple[str, ...]:
    return tuple(entry["name"] for entry in status.get("stored", ()) if "tasks" in entry)


def page_data(statuses: TaskStatuses) -> Json:
    return {"tasks": statuses}


def statuses_in(page: Json) -> TaskStatuses:
    """From a page's ControllerRevision."""
    statuses: TaskStatuses = page["data"]["tasks"]
    return statuses


def drop_pages(status: RunStatus) -> None:
    if values := [entry for entry in status.pop("stored", ()) if "tasks" not in entry]:
        status["stored"] = values


def made_whole(run: Json, pages: Mapping[str, TaskStatuses]) -> Json:
    """The run as it would be with no pages. Its tasks are in the order in which the API server gives them."""
    status: RunStatus = run["status"].copy()
    statuses = {**SealedTasks.of(pages_named(status), pages).statuses, **status.get("tasks", {})}
    status["tasks"] = {name: statuses[name] for name in sorted(statuses)}
    drop_pages(status)
    return run | {"status": status}
