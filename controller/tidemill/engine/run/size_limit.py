"""Keeping a run's status small enough to be stored."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from tidemill.api.limits import MAX_STATUS_BYTES
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_time, parse_time
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.common.status import Cause, clip, size_of, without
from tidemill.engine.jobs.verdict import in_phase
from tidemill.engine.task import for_each
from tidemill.engine.task.table import TaskTable

# This many tasks, failed ones first, keep their details.
_SPARED = 20


def _with_short_message(status: TaskStatus) -> TaskStatus:
    return {**status, "message": clip(status["message"], 150)} if "message" in status else status


def _without_times(status: TaskStatus) -> TaskStatus:
    if "retryAt" in status:
        # Instances that retry on the same minute can share a range.
        later = parse_time(status["retryAt"]) + timedelta(minutes=1, microseconds=-1)
        status = {**status, "retryAt": format_time(later.replace(second=0, microsecond=0))}
    return without(status, ("startedAt", "finishedAt")) if status["phase"] in (*FINISHED, "Retrying") else status


def shrink_to_limit(status: RunStatus, tasks: TaskTable, effects: Effects) -> None:
    """Give up the least useful details first, and past those, the largest `forEach`."""
    statuses = tasks.unsealed
    without_link, without_message = (partial(without, keys=(key,)) for key in ("waitingFor", "message"))
    for lighten in (without_link, _with_short_message, without_message, _without_times):
        if size_of(status) <= MAX_STATUS_BYTES:
            return
        by_interest = sorted(statuses, key=lambda name: statuses[name]["phase"] != "Failed")
        for rank, name in enumerate(by_interest):
            tasks[name] = _lightened(tasks[name], lighten, spared=rank < _SPARED)
    while size_of(status) > MAX_STATUS_BYTES and (
        expanded := [name for name in statuses if "instances" in statuses[name]]
    ):
        largest = max(expanded, key=lambda name: size_of(statuses[name]))
        message = "the states of its items do not fit in the run's status of 1 MiB; split the list over several runs"
        attempts = for_each.attempts_of(statuses[largest])
        tasks[largest] = in_phase(attempts, "Failed", Cause(Reason.RUN_TOO_LARGE, message))
        # The actions may concern instances that are now forgotten. The next pass asks again for those that apply.
        effects.actions.clear()
        effects.wake(effects.now)


def _lightened(status: TaskStatus, lighten: Callable[[TaskStatus], TaskStatus], *, spared: bool) -> TaskStatus:
    if "instances" in status:
        status = {**status, "instances": for_each.pack([each and lighten(each) for each in for_each.unpack(status)])}
    return status if spared else lighten(status)
