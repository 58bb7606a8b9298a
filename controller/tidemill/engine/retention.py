"""Which finished runs and Jobs to delete."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from tidemill.api.run import FINISHED
from tidemill.api.times import unstamp
from tidemill.api.workflow import Retention
from tidemill.engine.effects import Effects
from tidemill.engine.lateness import was_skipped
from tidemill.engine.notify import is_pending
from tidemill.engine.observed import Job
from tidemill.engine.plan import Plan
from tidemill.engine.records import StoredRun
from tidemill.engine.requests import unanswered
from tidemill.engine.status import concluded_at
from tidemill.engine.world import World


def _concluded(run: StoredRun) -> datetime:
    return unstamp(concluded_at(run.status) or run.status["finishedAt"])


def surplus_runs(runs: Sequence[StoredRun], keep: Retention) -> Iterator[StoredRun]:
    finished = [run for run in runs if run.status.get("phase") in FINISHED and not run.named_by_user]
    finished.sort(key=_concluded, reverse=True)
    succeeded = [run for run in finished if run.status["phase"] == "Succeeded"]
    failed = [run for run in finished if run.status["phase"] != "Succeeded"]
    # Runs that were skipped push out no failure and its logs.
    failed.sort(key=lambda run: was_skipped(run.status))
    return (run for run in (*succeeded[keep.succeeded :], *failed[keep.failed :]) if not run.deleting)


def has_business(run: StoredRun, world: World) -> bool:
    """Whether a finished run still has something to do, or a parent that may yet ask for its result."""
    parent = world.run(name) if (name := run.spec.get("origin", {}).get("parent")) else None
    return bool(
        unanswered(run)
        # It has yet to be adopted, and its stored values with it.
        or not run.workflow_uid
        or "outbox" in run.status
        or "lateCreateUntil" in run.status
        or world.linked("is awaited by", run.first_uid)
        or any(map(is_pending, run.status.get("notifications", ())))
        or (parent and parent.status.get("phase") not in FINISHED)
    )


def expire_jobs(run: StoredRun, world: World, effects: Effects) -> None:
    """Delete a finished run's succeeded Jobs once `history.jobs` has passed."""
    # Lazily, since the deletion of each of a large run's Jobs brings another pass.
    succeeded = (
        job
        for job in world.jobs_of(run)
        if job.result == "Complete" and not job.gone and job.name not in effects.followed
    )
    first = next(succeeded, None)
    workflow = world.workflow(run.spec["workflow"]) if first else None
    plan = world.definition(workflow).plan if workflow else None
    if first and isinstance(plan, Plan) and effects.reached(_concluded(run) + plan.retention.jobs):
        for job in (first, *succeeded):
            effects.delete_job(job)


def surplus_jobs(finished: Collection[Job], cap: int) -> list[Job]:
    """What exceeds the operator-wide cap: the oldest succeeded Jobs first."""
    surplus = len(finished) - cap
    return sorted(finished, key=lambda job: (job.result != "Complete", job.created))[:surplus] if surplus > 0 else []
