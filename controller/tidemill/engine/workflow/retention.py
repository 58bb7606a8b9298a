"""Which finished runs and Jobs are past the limits of `history`, or past the operator's limit of Jobs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from itertools import accumulate, chain, filterfalse, islice

from tidemill.api.limits import MAX_UNSTORED_JOBS, MAX_UNSTORED_RUNS
from tidemill.api.reasons import Reason
from tidemill.api.workflow import Retention
from tidemill.engine.cluster.decision import Action, Effects
from tidemill.engine.cluster.deletion import awaits_store, delete_job, is_settled, is_stored
from tidemill.engine.cluster.observed import Job
from tidemill.engine.cluster.stored import StoredObject, StoredRun
from tidemill.engine.cluster.view import ClusterView, Installation
from tidemill.engine.common.status import Cause, size_of
from tidemill.engine.history.results import ended_at, was_skipped
from tidemill.engine.task.for_each import with_instances
from tidemill.engine.task.job_results import succeeded_in

_STORE_OVERDUE = timedelta(minutes=5)


def surplus_runs(runs: Sequence[StoredRun], keep: Retention) -> list[StoredRun]:
    finished = [run for run in runs if run.finished and not run.named_by_user]
    finished.sort(key=ended_at, reverse=True)
    succeeded = [run for run in finished if run.status["phase"] == "Succeeded"]
    failed = [run for run in finished if run.status["phase"] != "Succeeded"]
    # Runs that were skipped push out no failure and its logs.
    failed.sort(key=lambda run: was_skipped(run.status))
    return succeeded[keep.succeeded :] + failed[keep.failed :]


def past_unstored_limits(surplus: Sequence[StoredRun], room: int, view: ClusterView, effects: Effects) -> set[str]:
    """The names of the surplus runs that can wait for the store no longer: the oldest, and succeeded ones first."""
    waiting = [run for run in surplus if awaits_store(run, view.installation)]
    waiting.sort(key=lambda run: (run.status["phase"] != "Succeeded", ended_at(run)), reverse=True)
    sizes = accumulate(size_of(run.spec) + size_of(run.status) for run in waiting[:MAX_UNSTORED_RUNS])
    kept = [size for size in sizes if size <= room]
    effects.unstored = len(kept), max(kept, default=0)
    return {run.name for run in waiting[len(kept) :]}


def store_obstacle(runs: Sequence[StoredRun], view: ClusterView, effects: Effects) -> Cause | None:
    """Says so once the server is overdue. Its usual few seconds must cost the Workflow no write."""
    for run in runs if view.installation.wait_for_store else ():
        if is_settled(run) and not is_stored(run) and effects.reached(ended_at(run) + _STORE_OVERDUE):
            effects.wake_on(run)
            message = "pruning waits, because the server has not stored runs that ended over 5 minutes ago"
            return Cause(Reason.WAITING_FOR_STORE, message)
    return None


def cap_jobs(
    finished: Collection[Job], cap: int, owners: Mapping[str, StoredObject], installation: Installation, now: datetime
) -> tuple[list[Action], int]:
    """The deletions that bring the finished Jobs of all namespaces down to `cap`, the oldest succeeded ones first.

    Jobs that wait for the store go last, and only past a further limit. It also returns how many of those that stay
    beyond `cap` are of runs that have ended, since the server marks no others.
    """
    judge = cache(lambda uid: succeeded_in(owners.get(uid)))
    waits = cache(
        lambda uid: uid in owners and awaits_store(owners[uid], installation) and not _lacks_quota(owners[uid])
    )
    is_overdue = cache(lambda uid: waits(uid) and is_settled(owners[uid]))

    def succeeded(job: Job) -> bool:
        return judge(job.owner_uid)(job)

    def surplus(jobs: list[Job], count: int) -> Iterator[Job]:
        # Lazily, so that only the oldest runs' statuses are read.
        return islice(chain(filter(succeeded, jobs), filterfalse(succeeded, jobs)), max(count, 0))

    actions, oldest = [], sorted(finished, key=lambda job: job.created)
    waiting, free = [job for job in oldest if waits(job.owner_uid)], [job for job in oldest if not waits(job.owner_uid)]
    for job in (*surplus(free, len(oldest) - cap), *surplus(waiting, len(waiting) - cap - MAX_UNSTORED_JOBS)):
        effects = Effects.of(owners[job.owner_uid], now) if job.owner_uid in owners else Effects(now)
        delete_job(job, effects, unstored=is_overdue(job.owner_uid))
        actions += effects.actions
    return actions, max(0, min(len(waiting) - cap, sum(is_overdue(job.owner_uid) for job in waiting)))


def _lacks_quota(run: StoredRun) -> bool:
    """Whether a quota on the number of objects holds the run. It could never end while its finished Jobs stayed."""
    tasks = run.status.get("tasks", {}).values() if run.status.get("phase") == "Running" else ()
    held = (each for task in tasks for each in with_instances(task) if each.get("reason") == Reason.FAILED_CREATE)
    return any("count/" in each.get("message", "") for each in held)
