"""The one gate for deleting a Job or a run. A caller says what it no longer needs; the conditions here may keep it."""

from tidemill.api.kinds import RUN
from tidemill.api.names import STORED_ANNOTATION, digest
from tidemill.api.run import FINISHED
from tidemill.engine.cluster.decision import DeleteJob, DeleteRun, Effects
from tidemill.engine.cluster.observed import Job
from tidemill.engine.cluster.stored import StoredObject, StoredRun
from tidemill.engine.cluster.view import ClusterView, Installation


def delete_job(job: Job, effects: Effects, *, is_check: bool = False, unstored: bool = False) -> None:
    """A Job that is deleted to stop it cannot wait for the store. Those who prune ask `awaits_store` first."""
    # Only a Job's name keeps a late create request from running its attempt again, which harms no check.
    if not job.gone and (is_check or not effects.create_may_arrive()):
        effects.actions.append(DeleteJob(job, unstored))


def delete_run(run: StoredRun, view: ClusterView, effects: Effects, *, past_limit: bool = False) -> bool:
    """Returns whether the finished run is to be deleted in this pass. `past_limit` ends the wait for the store."""
    # Only a run's name keeps a late create request from creating it again.
    if run.deleting or effects.create_may_arrive():
        return False
    # The deletion is conditional, so any change to the run defeats it.
    effects.wake_on(run)
    unstored = awaits_store(run, view.installation)
    # A run without an owner has yet to be adopted, and its stored values with it.
    if (unstored and not past_limit) or not is_settled(run) or not run.workflow_uid or _is_awaited(run, view):
        return False
    effects.actions.append(DeleteRun(run, unstored))
    return True


def awaits_store(owner: StoredObject, installation: Installation) -> bool:
    """Whether it is a run that the store may lack, or whose logs it may lack."""
    if not installation.wait_for_store or owner.kind is not RUN or "broughtBackAt" in owner.status:
        return False
    return not is_stored(owner)


def is_settled(run: StoredRun) -> bool:
    """Whether the run has finished and has no work left, so that only a new request changes its status."""
    deliveries = (entry.get("delivery", {}) for entry in run.status.get("notifications", ()))
    return (
        run.finished
        and not (run.request_arrivals or "outbox" in run.status or "lateCreateUntil" in run.status)
        and all(delivery.get("phase") in FINISHED for delivery in deliveries)
    )


def stored_mark(run: StoredRun) -> str:
    """What the server writes on a settled run that it has stored. A request or a restore makes it outdated."""
    status = run.status
    return digest(run.uid, status.get("finishedAt"), status.get("restartedAt"), *sorted(status.get("requests", ())))


def is_stored(run: StoredRun) -> bool:
    return STORED_ANNOTATION in run.annotations and run.annotations[STORED_ANNOTATION] == stored_mark(run)


def _is_awaited(run: StoredRun, view: ClusterView) -> bool:
    """Whether a child run still goes on, or a parent run or a Backfill may yet ask for the run's result."""
    if view.linked("is awaited by", run.first_uid):
        return True
    parent = view.run(name) if (name := run.spec.get("origin", {}).get("parent")) else None
    return bool(parent and not parent.finished) or is_in_backfill(run, view)


def is_in_backfill(run: StoredRun, view: ClusterView) -> bool:
    return any(run.name in each.status.get("active", ()) for each in view.backfills_of(run.spec["workflow"]))
