"""A run from start to finish: (definition, stored status, what is observed, now) -> decision."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from tidemill.api.run import FINISHED, RunPhase, RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_duration, stamp, unstamp
from tidemill.engine import fan, notify, outlets, work
from tidemill.engine.attempt import wind_up
from tidemill.engine.effects import Decision, Effects, Measure, Notice
from tidemill.engine.history import DUPLICATE
from tidemill.engine.lateness import TOO_LATE, late_run
from tidemill.engine.notify import Happening
from tidemill.engine.plan import Plan
from tidemill.engine.problems import Invalid
from tidemill.engine.records import StoredRun
from tidemill.engine.requests import handle_requests, unanswered
from tidemill.engine.retention import expire_jobs
from tidemill.engine.scene import Scene
from tidemill.engine.start import ConfigMaps, no_place, prepare
from tidemill.engine.status import Hold, ending_conditions, show
from tidemill.engine.status_size import fit
from tidemill.engine.stray_children import cancel_stray_children
from tidemill.engine.values import move_out
from tidemill.engine.verdict import in_phase
from tidemill.engine.walk import Walk
from tidemill.engine.world import World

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


def advance_run(run: StoredRun, loaded: Loaded, world: World, now: datetime) -> Decision[RunStatus]:
    with work.metering() as meter:
        decision = _Pass(run, loaded, world, Effects(now)).decide()
    decision.effects.steps = meter.steps
    return decision


def _cancelled(state: TaskStatus, reason: str) -> TaskStatus:
    cancelled = fan.expansion_of(state) | in_phase(state, "Cancelled", reason)
    if "instances" in state:
        cancelled["instances"] = {
            indexes: each if each["phase"] in FINISHED else in_phase(each, "Cancelled", reason)
            for indexes, each in state["instances"].items()
        }
    return cancelled


def _last_start(status: RunStatus) -> datetime:
    return unstamp(status.get("restartedAt") or status["startedAt"])


class _Pass:
    def __init__(self, run: StoredRun, loaded: Loaded, world: World, effects: Effects) -> None:
        self._run, self._loaded, self._world, self._effects = run, loaded, world, effects
        self._status: RunStatus = {"phase": "Queued", **run.status, "tasks": dict(run.status.get("tasks", {}))}
        self._plan = loaded.plan if isinstance(loaded.plan, Plan) else None
        self._happenings: list[Happening] = []
        self._tasks_decided = False

    def decide(self) -> Decision[RunStatus]:
        run, status, world, effects = self._run, self._status, self._world, self._effects
        if until := status.pop("lateCreateUntil", None):
            effects.late_create_until = unstamp(until)
        self._happenings += outlets.clear_outbox(run, status, world, effects)
        handle_requests(run, status, self._plan, world, effects)
        if isinstance(self._loaded.plan, Invalid) and "revision" in status and status["phase"] not in FINISHED:
            self._finish("Failed", "DefinitionLost", str(self._loaded.plan))
        # A run that moves to today's definition starts in the next pass, when what that needs has been fetched.
        if status["phase"] == "Queued" and ("revision" in status or "revision" not in run.status):
            self._start()
        if status["phase"] == "Running" and self._plan:
            self._advance(self._plan)
        self._notify()
        wind_up(run, world, effects)
        if run.status.get("phase") in FINISHED and status["phase"] in FINISHED:
            expire_jobs(run, world, effects)
        if effects.late_create_until and effects.create_may_arrive():
            status["lateCreateUntil"] = stamp(effects.late_create_until)
        status["conditions"] = ending_conditions(run.status, status, effects.now)
        if not status["tasks"]:
            del status["tasks"]
        if status != run.status:
            self._compact()
        cancel_stray_children(run, status, world, effects)
        decided = self._tasks_decided or bool(effects.measures or effects.values)
        return Decision(
            status, effects, not decided and all(status.get(key) == run.status.get(key) for key in _DECISIVE)
        )

    def _compact(self) -> None:
        move_out(self._run, self._status, self._effects)
        fit(self._status, self._effects)

    def _start(self) -> None:
        status = self._status
        if "stopping" in status and self._plan and "revision" in status:
            # A rerun that is cancelled while it is queued still has its clean-up to do.
            status["phase"] = "Running"
            return
        if "stopping" in status:
            self._finish("Cancelled", "Cancelled", "cancelled before it started")
            return
        try:
            if self._plan and "revision" in status:
                found = no_place(self._run, status, self._plan, self._world) or self._plan
            else:
                found = prepare(self._run, status, self._loaded.config_maps, self._world, self._effects)
        except Invalid as invalid:
            self._finish("Failed", "InvalidRun", str(invalid))
            return
        if isinstance(found, Hold) and found.reason in (DUPLICATE, TOO_LATE):
            self._finish("Cancelled", found.reason, found.message)
            return
        if isinstance(found, Hold):
            show(status, found)
            return
        if status["trigger"] == "scheduled" and "startedAt" not in status:
            delay = self._effects.now - unstamp(status["intervalEnd"])
            self._effects.measures.append(Measure("schedule_delay", delay.total_seconds()))
        self._plan, status["phase"] = found, "Running"
        if "startedAt" in status or "restartedAt" in status:
            status["restartedAt"] = self._effects.stamped_now
        status.setdefault("startedAt", self._effects.stamped_now)
        show(status, None)

    def _scene(self, plan: Plan) -> Scene:
        return Scene(self._run, self._status, plan, self._loaded.values, self._world, self._effects, self._happenings)

    def _advance(self, plan: Plan) -> None:
        status, timeout = self._status, plan.spec.timeout
        if timeout and "stopping" not in status and self._effects.reached(_last_start(status) + timeout):
            status["stopping"] = "RunTimeout"
        yielding = status.get("reason") == "DependsOnPast" and "stopping" not in status and not unanswered(self._run)
        if yielding and no_place(self._run, status, plan, self._world):
            return
        walk = Walk(self._scene(plan))
        walk.advance()
        outlets.emit(self._run, status, plan, self._world)
        self._tasks_decided = walk.decided
        unfinished = [state for state in status["tasks"].values() if state["phase"] not in FINISHED]
        finished = len(status["tasks"]) - len(unfinished)
        status["progress"] = f"{finished}/{len(plan.tasks)}"
        if finished == len(plan.tasks):
            # Making the status fit may fail a task, and the result must show that.
            self._compact()
            self._conclude(plan)
        elif "stopping" in status:
            show(status, Hold(status["stopping"], "waiting for its tasks to stop, and for any clean-up"))
        else:
            reached = [state for state in unfinished if state.get("reason") != "Rerun"]
            only_past = reached and all(state.get("reason") == "DependsOnPast" for state in reached)
            show(status, Hold("DependsOnPast", reached[0].get("message", "")) if only_past else None)

    def _conclude(self, plan: Plan) -> None:
        stop, states = self._status.get("stopping"), self._status["tasks"]
        failed = [
            name
            for name, task in plan.tasks.items()
            if states[name]["phase"] in ("Failed", "UpstreamFailed") and not task.allow_failure
        ]
        if stop == "RunTimeout" and plan.spec.timeout:
            self._finish("Failed", stop, f"stopped after its timeout of {format_duration(plan.spec.timeout)}")
        elif failed and not stop:
            first = next((name for name in failed if states[name]["phase"] == "Failed"), failed[0])
            cause = states[first].get("message", states[first].get("reason", ""))
            fate = "failed" if states[first]["phase"] == "Failed" else "could not run"
            others = sum(states[name]["phase"] == "Failed" for name in failed if name != first)
            message = f"task {first} {fate}: {cause.splitlines()[0]}" + (f" (and {others} more)" if others else "")
            self._finish("Failed", "TaskFailed", message, culprit=first)
        elif stop or any(state["phase"] == "Cancelled" for state in states.values()):
            self._finish("Cancelled", "Cancelled", "cancelled on request")
        else:
            self._finish("Succeeded", "", "")

    def _finish(self, phase: RunPhase, reason: str, message: str, culprit: str = "") -> None:
        status, now = self._status, self._effects.now
        earlier_end = status.pop("previouslyFinishedAt", None)
        # A run that ends in the pass that restarts it, as after a mark, has run nothing more and took no longer.
        kept_end = earlier_end if status.get("restartedAt") == stamp(now) else None
        status["phase"], status["finishedAt"] = phase, kept_end or stamp(now)
        status.pop("stopping", None)
        status.pop("pools", None)
        show(status, Hold(reason, message))
        for name, state in status["tasks"].items():
            if state["phase"] not in FINISHED:
                status["tasks"][name] = _cancelled(state, reason)
        self._effects.notices.append(Notice(f"Run{phase}", message or "the run succeeded", warning=phase == "Failed"))
        self._effects.measures.append(Measure("runs", label=phase))
        if "startedAt" in status and not kept_end:
            self._effects.measures.append(Measure("run_duration", (now - _last_start(status)).total_seconds()))
        if phase != "Cancelled":
            cause = status["tasks"][culprit].get("message", message) if culprit else message
            self._happenings.append(
                Happening("RunFailed" if phase == "Failed" else "RunSucceeded", now, cause, culprit)
            )

    def _notify(self) -> None:
        run, status = self._run, self._status
        entries = status.pop("notifications", [])
        unfinished = status["phase"] not in FINISHED
        plan = self._plan or (self._todays_plan() if unfinished or self._happenings else None)
        if plan and plan.spec.alert_after and unfinished:
            self._happenings += late_run(run, status, plan.spec.alert_after, self._world, self._effects)
        if plan and plan.spec.notify and (happenings := [*self._failed_tasks(), *self._happenings]):
            # A run that never started may lack its dates, or have parameters that make no sense.
            context = self._scene(plan).context.names(None, 1) if self._plan else {}
            with work.meter().limited(work.MAX_NOTIFICATION_STEPS):
                entries = notify.compose(run, plan, happenings, entries, context)
        if entries:
            status["notifications"] = list(notify.send(run, entries, self._world, self._effects))

    def _todays_plan(self) -> Plan | None:
        workflow = self._world.workflow(self._run.spec["workflow"])
        plan = self._world.definition(workflow).plan if workflow else None
        return plan if isinstance(plan, Plan) else None

    def _failed_tasks(self) -> Iterator[Happening]:
        for name, state in self._status["tasks"].items():
            before = self._run.status.get("tasks", {}).get(name, {})
            newly = before.get("phase") != "Failed" or before.get("attempt") != state.get("attempt")
            if state["phase"] == "Failed" and newly and state.get("reason") != "Marked":
                yield Happening("TaskFailed", self._effects.now, state.get("message", ""), name)
