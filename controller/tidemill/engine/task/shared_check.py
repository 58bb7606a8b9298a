"""A built-in sensor whose condition a shared checker checks. Its status changes only when the answer does."""

import json
from dataclasses import replace
from datetime import datetime

import orjson

from tidemill.api.limits import LAST_CHECK_GRACE
from tidemill.api.names import digest
from tidemill.api.reasons import Reason
from tidemill.api.sensor import Wait
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.engine.cluster.checks import ObservedCheck, StartCheck
from tidemill.engine.cluster.observed import Exit
from tidemill.engine.common import metering
from tidemill.engine.common.status import Cause, carried, clip, size_of
from tidemill.engine.jobs.check_command import check_pauses, check_settings
from tidemill.engine.jobs.checker import checker_pod
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.jobs.output import read_output
from tidemill.engine.jobs.verdict import Verdict, in_phase
from tidemill.engine.plan.params import as_json
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.sensors import timed_out
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.template_context import task_budget
from tidemill.runner.checker_protocol import Cadence

NO_ANSWER_YET = "no check has answered yet"
_STEPS_PER_CHECK = 300


def advance_shared_check(
    run_pass: RunPass, instance: TaskInstance, wait: Wait, status: TaskStatus, deadline: datetime
) -> TaskStatus | Verdict | None:
    """None leaves the next check to a Job of its own. Raises `TemplateError`."""
    effects = run_pass.effects
    if "nextCheckAt" in status and not effects.reached(parse_time(status["nextCheckAt"])):
        return None
    key = JobKey(run_pass.run, instance.task.name, status["attempt"], instance.map_index, status.get("check", 0) + 1)
    # A rerun can forget a task's attempts, and must not take an earlier answer for its own.
    id = f"{key.name}@{status['waitingSince']}"
    step: TaskStatus | Verdict | None
    if seen := run_pass.view.observed_check(run_pass.run, id):
        step = _follow(run_pass, wait, status, seen, deadline)
    else:
        step = {"reason": Reason.NOT_YET, "message": NO_ANSWER_YET, **status}
        if not effects.must_pause():
            effects.actions.append(_start(run_pass, instance, wait, status, key, id, deadline))
    if not isinstance(step, Verdict):
        effects.followed.add(id)
    return step


def _follow(
    run_pass: RunPass, wait: Wait, status: TaskStatus, seen: ObservedCheck, deadline: datetime
) -> TaskStatus | Verdict | None:
    effects, answer = run_pass.effects, seen.answer
    if answer and answer.kind == "yes":
        return replace(read_output(Exit(0, "", answer.text, effects.now, cut=False)), exit_code=None)
    # The checker may have an outdated Secret. The Job has today's, and leaves a log for the failure.
    if answer and answer.kind == "error":
        return None
    if answer and answer.is_last:
        if effects.reached(deadline):
            return timed_out(wait, clip(answer.text))
    elif seen.obstacle:
        run_pass.status["withoutChecker"] = clip(seen.obstacle)
        return None
    elif seen.given_at and effects.reached(max(deadline, seen.given_at) + LAST_CHECK_GRACE):
        # Other sensors' checks may hold all the checker's places, which must not time this one out.
        return None
    if answer and "check" in status:
        run_pass.status.pop("withoutChecker", None)
    message = answer.text if answer else status.get("message", NO_ANSWER_YET)
    waiting = in_phase(status, "Waiting", Cause(Reason.NOT_YET, message)) | carried(status, ("listing",))
    if answer and answer.listing:
        waiting["listing"] = answer.listing
    return {**waiting, "checker": seen.identity}


def _start(
    run_pass: RunPass, instance: TaskInstance, wait: Wait, status: TaskStatus, key: JobKey, id: str, deadline: datetime
) -> StartCheck:
    with task_budget():
        names = run_pass.context.names(instance, key.attempt)
        settings = check_settings(wait, names, status.get("listing", ""))
        pod = checker_pod(key, instance.task, names, run_pass.view.installation)
    metering.charge(_STEPS_PER_CHECK + size_of(settings) // metering.CHARACTERS_PER_STEP)
    waited = (run_pass.effects.now - parse_time(status["waitingSince"])).total_seconds()
    pauses = [max(pause, 1) for pause in check_pauses(wait)]
    # A pause that has grown stays so when a new leader starts the check again.
    pauses = list(Cadence(pauses[0], pauses[1:]).after(waited).pauses) if waited >= pauses[0] else pauses
    identity = digest(orjson.dumps(pod, option=orjson.OPT_SORT_KEYS).decode())
    limit = instance.task.timeout.total_seconds() if instance.task.timeout else None
    # As a check's Job spells them, which turns dates into text.
    return StartCheck(id, identity, pod, wait.condition, json.loads(as_json(settings)), pauses, deadline, limit)
