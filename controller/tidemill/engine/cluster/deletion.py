"""The one gate for deleting a Job or a run. A caller says what it no longer needs; the conditions here may keep it."""

from tidemill.api.run import FINISHED
from tidemill.engine.cluster.decision import DeleteJob, DeleteRun, Effects
from tidemill.engine.cluster.observed import Job
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView


def delete_job(job: Job, effects: Effects, *, is_probe: bool = False) -> None:
    # Only a Job's name keeps a late create request from running its attempt again, which harms no probe.
    if not job.gone and (is_probe or not effects.create_may_arrive()):
        effects.actions.append(DeleteJob(job))


def delete_run(run: StoredRun, view: ClusterView, effects: Effects) -> bool:
    """Returns whether the finished run is to be deleted in this pass."""
    # Only a run's name keeps a late create request from creating it again.
    if run.deleting or effects.create_may_arrive():
        return False
    if _has_work_left(run, view) or _is_awaited(run, view):
        effects.wake_on(run)
        return False
    effects.actions.append(DeleteRun(run))
    return True


def _has_work_left(run: StoredRun, view: ClusterView) -> bool:
    deliveries = (entry.get("delivery", {}) for entry in run.status.get("notifications", ()))
    return bool(
        run.request_arrivals
        # A run without an owner has yet to be adopted, and its stored values with it.
        or not run.workflow_uid
        or "outbox" in run.status
        or "lateCreateUntil" in run.status
        or view.linked("is awaited by", run.first_uid)
        or any(delivery.get("phase") not in FINISHED for delivery in deliveries)
    )


def _is_awaited(run: StoredRun, view: ClusterView) -> bool:
    """Whether a parent run or a Backfill may yet ask for the run's result."""
    parent = view.run(name) if (name := run.spec.get("origin", {}).get("parent")) else None
    return bool(parent and parent.status.get("phase") not in FINISHED) or is_in_backfill(run, view)


def is_in_backfill(run: StoredRun, view: ClusterView) -> bool:
    return any(run.name in each.status.get("active", ()) for each in view.backfills_of(run.spec["workflow"]))
