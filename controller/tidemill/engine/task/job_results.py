"""Which finished Jobs count as succeeded. A sidecar can fail the Job of a task that succeeded."""

from collections.abc import Callable

from tidemill.api.reasons import Reason
from tidemill.engine.cluster.observed import Job
from tidemill.engine.cluster.stored import StoredObject
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.task.for_each import task_instances


def succeeded_in(owner: StoredObject | None) -> Callable[[Job], bool]:
    """Goes by the task's verdict, and by the Job's own result for an attempt that the status no longer describes."""
    verdicts = {
        JobKey(owner, task, each["attempt"], index, each.get("check", 0)).name: each["phase"] == "Succeeded"
        for task, status in (owner.tasks if owner else {}).items()
        for indexes, each in task_instances(status)
        if owner
        and "attempt" in each
        and each["phase"] in ("Succeeded", "Failed")
        and each.get("reason") != Reason.MARKED
        for index in indexes
    }
    return lambda job: verdicts.get(job.name, job.result == "Complete")
