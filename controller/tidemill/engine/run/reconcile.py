"""A run from start to finish: (definition, stored status, what is observed, now) -> decision."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from tidemill.api.reasons import CopiedReason, Reason
from tidemill.api.run import FINISHED, RunPhase, RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_duration, format_time, parse_time
from tidemill.engine.cluster.decision import Decision, Effects, KubernetesEvent, MetricSample
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Invalid
from tidemill.engine.common.status import Cause, ending_conditions, set_reason
from tidemill.engine.dataset import outlets
from tidemill.engine.history.results import DUPLICATE, TOO_LATE
from tidemill.engine.jobs.attempt import stop_stray_jobs
from tidemill.engine.jobs.verdict import in_phase
from tidemill.engine.notify import messages
from tidemill.engine.notify.lateness import late_run
from tidemill.engine.notify.messages import NotificationEvent
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run.expire_jobs import expire_jobs
from tidemill.engine.run.requests import handle_requests, unanswered
from tidemill.engine.run.size_limit import shrink_to_limit
from tidemill.engine.run.start import ConfigMaps, no_place, prepare
from tidemill.engine.task import for_each
from tidemill.engine.task.advance_all import Walk
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.stray_children import cancel_stray_children
from tidemill.engine.task.values import move_out

_DECISIVE = ("phase", "reason", "stopping", "requests", "pools", "lateSince")


@dataclass(frozen=True, slots=True)
class Loaded:
    """What must be fetched before a pass."""

    plan: Plan | Invalid | None = None
    """That of the run's revision, if `needs_plan`."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """The contents of the objects in `status.stored`, if `needs_plan`."""
    config_maps: ConfigMaps = field(default_factory=dict)
    """Those that `start.config_maps_needed` names."""


def needs_plan(run: StoredRun) -> bool:
    return "revision" in run.status and (run.status["phase"] not in FINISHED or bool(unanswered(run)))


def advance_run(run: StoredRun, loaded: Loaded, view: ClusterView, now: datetime) -> Decision[RunStatus]:
    with metering.metering() as meter:
        decision = _Pass(run, loaded, view, Effects(now)).decide()
    decision.effects.steps = meter.steps
    return decision


def _cancelled(state: TaskStatus, reason: Reason | CopiedReason) -> TaskStatus:
    cancelled = for_each.expansion_of(state) | in_phase(state, "Cancelled", Cause(reason))
    if "instances" in state:
        cancelled["instances"] = {
            indexes: each if each["phase"] in FINISHED else in_phase(each, "Cancelled", Cause(reason))
            for indexes, each in state["instances"].items()
        }
    return cancelled


def _last_start(status: RunStatus) -> datetime:
    return parse_time(status.get("restartedAt") or status["startedAt"])


class _Pass:
    def __init__(self, run: StoredRun, loaded: Loaded, view: ClusterView, effects: Effects) -> None:
        self._run, self._loaded, self._view, self._effects = run, loaded, view, effects
        self._status: RunStatus = {"phase": "Queued", **run.status, "tasks": dict(run.status.get("tasks", {}))}
        self._plan = loaded.plan if isinstance(loaded.plan, Plan) else None
        self._notification_events: list[NotificationEvent] = []
        self._tasks_decided = False

    def decide(self) -> Decision[RunStatus]:
        run, status, view, effects = self._run, self._status, self._view, self._effects
        if until := status.pop("lateCreateUntil", None):
            effects.late_create_until = parse_time(until)
        self._notification_events += outlets.clear_outbox(run, status, view, effects)
        handle_requests(run, status, self._plan, view, effects)
        if isinstance(self._loaded.plan, Invalid) and "revision" in status and status["phase"] not in FINISHED:
            self._finish("Failed", Reason.DEFINITION_LOST, str(self._loaded.plan))
        # A run that moves to today's definition starts in the next pass, when what that needs has been fetched.
        if status["phase"] == "Queued" and ("revision" in status or "revision" not in run.status):
            self._start()
        if status["phase"] == "Running" and self._plan:
            self._advance(self._plan)
        self._notify()
        stop_stray_jobs(run, view, effects)
        if run.status.get("phase") in FINISHED and status["phase"] in FINISHED:
            expire_jobs(run, view, effects)
        if effects.late_create_until and effects.create_may_arrive():
            status["lateCreateUntil"] = format_time(effects.late_create_until)
        status["conditions"] = ending_conditions(run.status, status, effects.now)
        if not status["tasks"]:
            del status["tasks"]
        if status != run.status:
            self._compact()
        cancel_stray_children(run, status, view, effects)
        decided = self._tasks_decided or bool(effects.samples or effects.values)
        return Decision(
            status, effects, not decided and all(status.get(key) == run.status.get(key) for key in _DECISIVE)
        )

    def _compact(self) -> None:
        move_out(self._run, self._status, self._effects)
        shrink_to_limit(self._status, self._effects)

    def _start(self) -> None:
        status = self._status
        if "stopping" in status and self._plan and "revision" in status:
            # A rerun that is cancelled while it is queued still has its clean-up to do.
            status["phase"] = "Running"
            return
        if "stopping" in status:
            self._finish("Cancelled", Reason.CANCELLED, "cancelled before it started")
            return
        try:
            if self._plan and "revision" in status:
                found = no_place(self._run, status, self._plan, self._view) or self._plan
            else:
                found = prepare(self._run, status, self._loaded.config_maps, self._view, self._effects)
        except Invalid as invalid:
            self._finish("Failed", Reason.INVALID_RUN, str(invalid))
            return
        if isinstance(found, Cause) and found.reason in (DUPLICATE, TOO_LATE):
            self._finish("Cancelled", found.reason, found.message)
            return
        if isinstance(found, Cause):
            set_reason(status, found)
            return
        if status["trigger"] == "scheduled" and "startedAt" not in status:
            delay = self._effects.now - parse_time(status["intervalEnd"])
            self._effects.samples.append(MetricSample("schedule_delay", delay.total_seconds()))
        self._plan, status["phase"] = found, "Running"
        if "startedAt" in status or "restartedAt" in status:
            status["restartedAt"] = self._effects.timestamp
        status.setdefault("startedAt", self._effects.timestamp)
        set_reason(status, None)

    def _run_pass(self, plan: Plan) -> RunPass:
        return RunPass(
            self._run, self._status, plan, self._loaded.values, self._view, self._effects, self._notification_events
        )

    def _advance(self, plan: Plan) -> None:
        status, timeout = self._status, plan.spec.timeout
        if timeout and "stopping" not in status and self._effects.reached(_last_start(status) + timeout):
            status["stopping"] = "RunTimeout"
        yielding = (
            status.get("reason") == Reason.DEPENDS_ON_PAST and "stopping" not in status and not unanswered(self._run)
        )
        if yielding and no_place(self._run, status, plan, self._view):
            return
        walk = Walk(self._run_pass(plan))
        walk.advance()
        outlets.emit(self._run, status, plan, self._view)
        self._tasks_decided = walk.decided
        unfinished = [state for state in status["tasks"].values() if state["phase"] not in FINISHED]
        finished = len(status["tasks"]) - len(unfinished)
        status["progress"] = f"{finished}/{len(plan.tasks)}"
        if finished == len(plan.tasks):
            # Making the status fit may fail a task, and the result must show that.
            self._compact()
            self._conclude(plan)
        elif "stopping" in status:
            set_reason(status, Cause(Reason(status["stopping"]), "waiting for its tasks to stop, and for any clean-up"))
        else:
            reached = [state for state in unfinished if state.get("reason") != Reason.RERUN]
            only_past = reached and all(state.get("reason") == Reason.DEPENDS_ON_PAST for state in reached)
            set_reason(status, Cause(Reason.DEPENDS_ON_PAST, reached[0].get("message", "")) if only_past else None)

    def _conclude(self, plan: Plan) -> None:
        stop, states = self._status.get("stopping"), self._status["tasks"]
        failed = [
            name
            for name, task in plan.tasks.items()
            if states[name]["phase"] in ("Failed", "UpstreamFailed") and not task.allow_failure
        ]
        if stop == "RunTimeout" and plan.spec.timeout:
            self._finish(
                "Failed", Reason.RUN_TIMEOUT, f"stopped after its timeout of {format_duration(plan.spec.timeout)}"
            )
        elif failed and not stop:
            first = next((name for name in failed if states[name]["phase"] == "Failed"), failed[0])
            cause = states[first].get("message", states[first].get("reason", ""))
            fate = "failed" if states[first]["phase"] == "Failed" else "could not run"
            others = sum(states[name]["phase"] == "Failed" for name in failed if name != first)
            message = f"task {first} {fate}: {cause.splitlines()[0]}" + (f" (and {others} more)" if others else "")
            self._finish("Failed", Reason.TASK_FAILED, message, culprit=first)
        elif stop or any(state["phase"] == "Cancelled" for state in states.values()):
            self._finish("Cancelled", Reason.CANCELLED, "cancelled on request")
        else:
            self._finish("Succeeded", CopiedReason(""), "")

    def _finish(self, phase: RunPhase, reason: Reason | CopiedReason, message: str, culprit: str = "") -> None:
        status, now = self._status, self._effects.now
        earlier_end = status.pop("previouslyFinishedAt", None)
        # A run that ends in the pass that restarts it, as after a mark, has run nothing more and took no longer.
        kept_end = earlier_end if status.get("restartedAt") == format_time(now) else None
        status["phase"], status["finishedAt"] = phase, kept_end or format_time(now)
        status.pop("stopping", None)
        status.pop("pools", None)
        set_reason(status, Cause(reason, message))
        for name, state in status["tasks"].items():
            if state["phase"] not in FINISHED:
                status["tasks"][name] = _cancelled(state, reason)
        self._effects.kubernetes_events.append(
            KubernetesEvent(f"Run{phase}", message or "the run succeeded", warning=phase == "Failed")
        )
        self._effects.samples.append(MetricSample("runs", label=phase))
        if "startedAt" in status and not kept_end:
            self._effects.samples.append(MetricSample("run_duration", (now - _last_start(status)).total_seconds()))
        if phase != "Cancelled":
            cause = status["tasks"][culprit].get("message", message) if culprit else message
            self._notification_events.append(
                NotificationEvent("RunFailed" if phase == "Failed" else "RunSucceeded", now, cause, culprit)
            )

    def _notify(self) -> None:
        run, status = self._run, self._status
        entries = status.pop("notifications", [])
        unfinished = status["phase"] not in FINISHED
        plan = self._plan or (self._todays_plan() if unfinished or self._notification_events else None)
        if plan and plan.spec.alert_after and unfinished:
            self._notification_events += late_run(run, status, plan.spec.alert_after, self._view, self._effects)
        if plan and plan.spec.notify and (notification_events := [*self._failed_tasks(), *self._notification_events]):
            # A run that never started may lack its dates, or have parameters that make no sense.
            context = self._run_pass(plan).context.names(None, 1) if self._plan else {}
            with metering.meter().limited(metering.MAX_NOTIFICATION_STEPS):
                entries = messages.compose(run, plan, notification_events, entries, context)
        if entries:
            status["notifications"] = list(messages.send(run, entries, self._view, self._effects))

    def _todays_plan(self) -> Plan | None:
        workflow = self._view.workflow(self._run.spec["workflow"])
        plan = self._view.definition(workflow).plan if workflow else None
        return plan if isinstance(plan, Plan) else None

    def _failed_tasks(self) -> Iterator[NotificationEvent]:
        for name, state in self._status["tasks"].items():
            before = self._run.status.get("tasks", {}).get(name, {})
            newly = before.get("phase") != "Failed" or before.get("attempt") != state.get("attempt")
            if state["phase"] == "Failed" and newly and state.get("reason") != Reason.MARKED:
                yield NotificationEvent("TaskFailed", self._effects.now, state.get("message", ""), name)
