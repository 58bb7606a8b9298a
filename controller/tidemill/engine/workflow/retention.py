"""Which finished runs and Jobs are past the limits of `history`, or past the operator's limit of Jobs."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import chain, filterfalse, islice

from tidemill.api.run import FINISHED
from tidemill.api.workflow import Retention
from tidemill.engine.cluster.decision import Action, Effects
from tidemill.engine.cluster.deletion import delete_job
from tidemill.engine.cluster.observed import Job
from tidemill.engine.cluster.stored import StoredObject, StoredRun
from tidemill.engine.history.results import ended_at, was_skipped
from tidemill.engine.task.job_results import succeeded_in


def surplus_runs(runs: Sequence[StoredRun], keep: Retention) -> list[StoredRun]:
    finished = [run for run in runs if run.status.get("phase") in FINISHED and not run.named_by_user]
    finished.sort(key=ended_at, reverse=True)
    succeeded = [run for run in finished if run.status["phase"] == "Succeeded"]
    failed = [run for run in finished if run.status["phase"] != "Succeeded"]
    # Runs that were skipped push out no failure and its logs.
    failed.sort(key=lambda run: was_skipped(run.status))
    return succeeded[keep.succeeded :] + failed[keep.failed :]


def cap_jobs(finished: Collection[Job], cap: int, owners: Mapping[str, StoredObject], now: datetime) -> list[Action]:
    """The deletions that bring the finished Jobs of all namespaces down to `cap`, the oldest succeeded ones first."""
    judge = cache(lambda uid: succeeded_in(owners.get(uid)))

    def succeeded(job: Job) -> bool:
        return judge(job.owner_uid)(job)

    # Lazily, so that only the oldest runs' statuses are read.
    actions, oldest = [], sorted(finished, key=lambda job: job.created)
    for job in islice(chain(filter(succeeded, oldest), filterfalse(succeeded, oldest)), max(len(finished) - cap, 0)):
        effects = Effects.of(owners[job.owner_uid], now) if job.owner_uid in owners else Effects(now)
        delete_job(job, effects)
        actions += effects.actions
    return actions
