"""What a request would do to a run, by the operator's own rules."""

from contextlib import suppress
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.run import Request, RunStatus
from tidemill.client.cluster import Cluster
from tidemill.client.runs import run_graph
from tidemill.client.workflows import plan_of
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run import reach
from tidemill.engine.task.table import TaskTable
from tidemill.kube.errors import KubeError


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


async def is_outdated(cluster: Cluster, run: Json) -> bool:
    """Whether the run follows another definition than its workflow has today. False if that cannot be told."""
    with suppress(KubeError):
        followed, workflow = (await run_graph(cluster, run)).plan, await cluster.find(WORKFLOW, run["spec"]["workflow"])
        return bool(followed and workflow and changed_tasks(followed, plan_of(workflow)) is not None)
    return False


def changed_tasks(followed: Plan, todays: Plan) -> list[str] | None:
    """The tasks that are defined otherwise today. None if nothing at all has changed."""
    if followed.spec.model_copy(update={"suspend": todays.spec.suspend}) == todays.spec:
        return None
    return [name for name in {**followed.tasks, **todays.tasks} if followed.tasks.get(name) != todays.tasks.get(name)]
