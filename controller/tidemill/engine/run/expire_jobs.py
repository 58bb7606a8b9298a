"""`history.jobs`: deleting a finished run's succeeded Jobs."""

from datetime import datetime

from tidemill.api.times import parse_time
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common.status import concluded_at
from tidemill.engine.plan.plan import Plan


def concluded(run: StoredRun) -> datetime:
    return parse_time(concluded_at(run.status) or run.status["finishedAt"])


def expire_jobs(run: StoredRun, view: ClusterView, effects: Effects) -> None:
    """Delete a finished run's succeeded Jobs once `history.jobs` has passed."""
    # Lazily, since the deletion of each of a large run's Jobs brings another pass.
    succeeded = (
        job
        for job in view.jobs_of(run)
        if job.result == "Complete" and not job.gone and job.name not in effects.followed
    )
    first = next(succeeded, None)
    workflow = view.workflow(run.spec["workflow"]) if first else None
    plan = view.definition(workflow).plan if workflow else None
    if first and isinstance(plan, Plan) and effects.reached(concluded(run) + plan.retention.jobs):
        for job in (first, *succeeded):
            effects.delete_job(job)
