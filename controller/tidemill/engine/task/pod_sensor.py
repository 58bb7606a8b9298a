"""The sensors that need a pod: a shared checker, one check Job after another, or in `poke` mode one that loops."""

from datetime import datetime

from tidemill.api.limits import LAST_CHECK_GRACE
from tidemill.api.reasons import Reason
from tidemill.api.sensor import Wait
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_time, parse_time
from tidemill.engine.common.status import Cause, carried, time_in
from tidemill.engine.jobs.check_command import check_interval
from tidemill.engine.jobs.verdict import Verdict, in_phase
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.sensors import deadline_of, timed_out
from tidemill.engine.task.shared_check import NO_ANSWER_YET, advance_shared_check
from tidemill.engine.task.state import TaskState, classify
from tidemill.engine.task.table import TaskInstance
from tidemill.protocol import LISTING, NOT_YET


def begin_check(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
    """The status of a sensor whose queued check the rate limit now allows."""
    checking = in_phase(status, "Waiting", Cause(Reason.NOT_YET, status.get("message", NO_ANSWER_YET)))
    return run_pass.executor.begin_check(instance, checking | carried(status, ("listing",)))


def advance_pod_sensor(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus | Verdict:
    """Queue the next check when it is due, or follow the one that runs and read its answer."""
    effects, wait = run_pass.effects, instance.task.wait
    assert wait
    deadline = deadline_of(wait, status)
    assert deadline
    if classify(status) is not TaskState.CHECKING:
        is_shared = wait.may_share and run_pass.view.installation.has_checkers
        if is_shared and (shared := advance_shared_check(run_pass, instance, wait, status, deadline)):
            return shared
        status = {"nextCheckAt": effects.timestamp, "message": NO_ANSWER_YET, **status}
        status.pop("checker", None)
        is_due = effects.reached(parse_time(status["nextCheckAt"]))
        return {**status, "reason": Reason.CHECK_QUEUED} if is_due else status
    if _overdue(run_pass, wait, status, deadline):
        status = {"stopping": Reason.SENSOR_TIMEOUT, **status}
    step = run_pass.executor.follow(instance, status)
    if not isinstance(step, Verdict):
        # Between answers the task goes on showing the last one, unless its pod cannot start.
        last = status.get("message", NO_ANSWER_YET) if status.get("reason") == Reason.NOT_YET else NO_ANSWER_YET
        polling = wait.mode == "poke" and step["phase"] == "Running"
        message = "a pod keeps checking; its log says why" if polling else last
        return {"reason": Reason.NOT_YET, "message": message, **step, "phase": "Waiting"}
    if step.reason == Reason.SENSOR_TIMEOUT:
        why = "the condition was never met" if wait.mode == "poke" else "the last check never answered"
        return timed_out(wait, why)
    seen = carried(status, ("listing",))
    if step.outcome in ("Disrupted", "Lost") or step.reason == Reason.OUTPUT_LOST:
        why = f"a check was lost: {step.message}"
    elif isinstance(step.output, str) and step.output.startswith(NOT_YET):
        why = step.output.removeprefix(NOT_YET).strip()
        if f" {LISTING}" in why:
            why, _, seen["listing"] = why.rpartition(f" {LISTING}")
    else:
        return step
    if effects.now >= deadline:
        return timed_out(wait, why)
    due = min(effects.now + check_interval(wait, status["check"]), deadline)
    effects.wake(due)
    return {**in_phase(status, "Waiting", Cause(Reason.NOT_YET, why)), **seen, "nextCheckAt": format_time(due)}


def _overdue(run_pass: RunPass, wait: Wait, status: TaskStatus, deadline: datetime) -> bool:
    # While a check's pod is starting, only `startTimeout` applies, so `softFail` never hides a pod that cannot start.
    if "startingSince" in status:
        return False
    if wait.mode == "poke":
        return run_pass.effects.reached(deadline)
    began = time_in(status, "startedAt") or deadline
    return run_pass.effects.reached(max(deadline, began) + LAST_CHECK_GRACE)
