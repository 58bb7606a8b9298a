"""Which finished runs and Jobs to delete."""

from collections.abc import Collection, Iterator, Sequence

from tidemill.api.run import FINISHED
from tidemill.api.workflow import Retention
from tidemill.engine.cluster.observed import Job
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.history.results import was_skipped
from tidemill.engine.notify.messages import is_pending
from tidemill.engine.run.expire_jobs import concluded
from tidemill.engine.run.requests import unanswered


def surplus_runs(runs: Sequence[StoredRun], keep: Retention) -> Iterator[StoredRun]:
    finished = [run for run in runs if run.status.get("phase") in FINISHED and not run.named_by_user]
    finished.sort(key=concluded, reverse=True)
    succeeded = [run for run in finished if run.status["phase"] == "Succeeded"]
    failed = [run for run in finished if run.status["phase"] != "Succeeded"]
    # Runs that were skipped push out no failure and its logs.
    failed.sort(key=lambda run: was_skipped(run.status))
    return (run for run in (*succeeded[keep.succeeded :], *failed[keep.failed :]) if not run.deleting)


def has_business(run: StoredRun, view: ClusterView) -> bool:
    """Whether a finished run still has something to do, or a parent that may yet ask for its result."""
    parent = view.run(name) if (name := run.spec.get("origin", {}).get("parent")) else None
    return bool(
        unanswered(run)
        # It has yet to be adopted, and its stored values with it.
        or not run.workflow_uid
        or "outbox" in run.status
        or "lateCreateUntil" in run.status
        or view.linked("is awaited by", run.first_uid)
        or any(map(is_pending, run.status.get("notifications", ())))
        or (parent and parent.status.get("phase") not in FINISHED)
    )


def surplus_jobs(finished: Collection[Job], cap: int) -> list[Job]:
    """What exceeds the operator-wide cap: the oldest succeeded Jobs first."""
    surplus = len(finished) - cap
    return sorted(finished, key=lambda job: (job.result != "Complete", job.created))[:surplus] if surplus > 0 else []
