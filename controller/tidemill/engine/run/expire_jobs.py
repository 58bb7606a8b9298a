"""`history.jobs`: deleting a finished run's succeeded Jobs."""

from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.deletion import delete_job
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.cluster.workflow_lookup import current_plan
from tidemill.engine.history.results import ended_at


def expire_jobs(run: StoredRun, view: ClusterView, effects: Effects) -> None:
    """Delete a finished run's succeeded Jobs once `history.jobs` has passed."""
    # Lazily, since the deletion of each of a large run's Jobs brings another pass.
    succeeded = (
        job
        for job in view.jobs_of(run)
        if job.result == "Complete" and not job.gone and job.name not in effects.followed
    )
    first = next(succeeded, None)
    plan = current_plan(run.spec["workflow"], view) if first else None
    if first and plan and effects.reached(ended_at(run) + plan.retention.jobs):
        for job in (first, *succeeded):
            delete_job(job, effects)
