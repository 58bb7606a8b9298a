"""The Job for a task's attempt or probe: which command it runs, in which image, and with how much memory."""

from fractions import Fraction

from tidemill.api.base import Json
from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.task import OnOutOfMemory, Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.view import Installation
from tidemill.engine.common.merge import merge
from tidemill.engine.common.quantities import UNITS, amount_of, quantities_in
from tidemill.engine.jobs.command import launch
from tidemill.engine.jobs.manifest import JobKey, helper_manifest, job_manifest
from tidemill.engine.jobs.probe_command import probe_connection, probe_launch
from tidemill.engine.template import Context


def task_job(
    key: JobKey, task: Task, status: TaskStatus, variables: dict[str, str], context: Context, installation: Installation
) -> Json:
    """A built-in probe runs in the operator's image, and all else in the task's own. Raises `TemplateError`."""
    wait = task.wait
    start = probe_launch(wait, context, status.get("listing", "")) if wait else launch(task, context)
    if wait and wait.shell is None:
        job = helper_manifest(key, task, start, probe_connection(wait), context, installation)
    else:
        job = job_manifest(key, task, start, variables, context, installation)
    if task.on_out_of_memory and "outOfMemory" in status:
        _grow_memory(job, task.on_out_of_memory, status["outOfMemory"])
    return job


def _grow_memory(job: Json, rule: OnOutOfMemory, kills: int) -> None:
    """`onOutOfMemory`: multiply the main container's memory request and limit once for each kill."""
    main = next(each for each in job["spec"]["template"]["spec"]["containers"] if each["name"] == MAIN_CONTAINER)
    for (side, name), quantity in quantities_in(main.get("resources")).items():
        if name == "memory" and (given := amount_of(quantity)):
            grown = min(given * Fraction(rule.multiply ** min(kills, 64)), amount_of(rule.up_to) or given)
            # Rounded down, so that a request never passes upTo, and with it the limit.
            if (mebibytes := grown // UNITS["Mi"]) * UNITS["Mi"] > given:
                main["resources"] = merge(main["resources"], {side: {"memory": f"{mebibytes}Mi"}})
