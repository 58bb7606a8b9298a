"""What a request would do to a run, by the operator's own rules."""

from typing import NamedTuple

from tidemill.api.run import Request, RunStatus
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run import reach
from tidemill.engine.task.table import TaskTable


class Touched(NamedTuple):
    task: str
    indexes: list[int]
    """The instances that change, of a task that has any."""


def touched_by(request: Request, status: RunStatus, plan: Plan) -> list[Touched]:
    """In the order of the graph. Raises `Refused`, as the operator would."""
    tasks = TaskTable(status.get("tasks", {}))
    chosen = reach.of_request(request, tasks, plan)
    return [
        Touched(name, sorted(chosen[name] or range(tasks[name].get("count", 0))))
        for name in plan.tasks
        # A task that the run has not reached has nothing to repeat.
        if name in chosen and (tasks[name] or request.action != "Rerun" or request.latest)
    ]


def changed_tasks(followed: Plan, todays: Plan) -> list[str] | None:
    """The tasks that are defined otherwise today. None if nothing at all has changed."""
    if followed.spec.model_copy(update={"suspend": todays.spec.suspend}) == todays.spec:
        return None
    return [name for name in {**followed.tasks, **todays.tasks} if followed.tasks.get(name) != todays.tasks.get(name)]
