"""The WorkflowRun reconciler: a run's phases, from `Queued` to its result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from tidemill.api.limits import MAX_NOTIFICATION_STEPS
from tidemill.api.notify import Occasion
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RunPhase, RunStatus
from tidemill.api.times import format_duration, parse_time
from tidemill.engine.cluster.decision import Decision, Effects, KubernetesEvent, MetricSample, decision_for
from tidemill.engine.cluster.deletion import awaits_store, delete_job, delete_run
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.task_pages import drop_pages
from tidemill.engine.cluster.view import ClusterView, Pass
from tidemill.engine.cluster.workflow_lookup import current_plan
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Invalid
from tidemill.engine.common.status import Cause, ending_conditions, set_reason
from tidemill.engine.common.ui_links import run_link
from tidemill.engine.history.acts import record_creation
from tidemill.engine.history.results import ended_at
from tidemill.engine.history.totals import note_failures
from tidemill.engine.jobs.attempt import stop_stray_jobs
from tidemill.engine.notify import messages
from tidemill.engine.notify.lateness import late_run
from tidemill.engine.notify.messages import NotificationEvent
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run.callbacks import advance_callbacks, has_callbacks_due, without_definition
from tidemill.engine.run.outlets import clear_outbox, emit_events
from tidemill.engine.run.requests import fit_tasks, handle_requests
from tidemill.engine.run.sealing import seal_idle_tasks
from tidemill.engine.run.size_limit import shrink_to_limit
from tidemill.engine.run.start import ConfigMaps, at_max_active_runs, prepare
from tidemill.engine.task import for_each
from tidemill.engine.task.advance_all import advance_tasks
from tidemill.engine.task.agenda import Baseline
from tidemill.engine.task.child_run import cancel_stray_children
from tidemill.engine.task.job_results import succeeded_in
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.state import TaskState, classify, is_pending
from tidemill.engine.task.table import TaskTable
from tidemill.engine.task.values import move_out
from tidemill.engine.task.workers.dismissal import dismiss_workers

# A run that was brought back from the store is pruned again if no request has opened it by then.
_REQUEST_AWAITED = timedelta(minutes=2)


@dataclass(frozen=True, slots=True)
class Loaded:
    """What must be fetched before a pass."""

    plan: Plan | Invalid | None = None
    """The plan of the run's revision, if `needs_plan`."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """The contents of the objects in `status.stored`, if `needs_plan`."""
    config_maps: ConfigMaps = field(default_factory=dict)
    """The ConfigMaps that `config_maps_needed` names."""
    baseline: Baseline | None = None
    """For a large run. Without it, the pass visits every task."""


def needs_plan(run: StoredRun) -> bool:
    has_work = bool(run.request_arrivals) or has_callbacks_due(run.status.get("notifications", ()))
    return "revision" in run.status and (run.status["phase"] not in FINISHED or has_work)


def advance_run(run: StoredRun, loaded: Loaded, view: ClusterView, now: datetime) -> Decision[RunStatus]:
    """One pass over a run: its next status, and the actions to carry out once that status is stored.

    It handles requests, starts the run if it may, advances its tasks and ends it. It changes none of its arguments.
    """
    effects = Effects.of(run, now)
    with metering.metering() as meter:
        decision = _RunReconciler(run, loaded, view.noting(effects), effects).decide()
    effects.steps = meter.steps
    return decision


def _expire_jobs(run: StoredRun, view: ClusterView, effects: Effects) -> None:
    """Delete a finished run's succeeded Jobs once `history.jobs` has passed and their logs are stored."""
    if awaits_store(run, view.installation):
        return
    kept = [job for job in view.jobs_of(run) if job.result and not job.gone and job.name not in effects.followed]
    plan = current_plan(run.spec["workflow"], view) if kept else None
    if plan and effects.reached(ended_at(run) + plan.retention.jobs):
        for job in filter(succeeded_in(run), kept):
            delete_job(job, effects)


def _last_start(status: RunStatus) -> datetime:
    return parse_time(status.get("restartedAt") or status["startedAt"])


class _RunReconciler:
    def __init__(self, run: StoredRun, loaded: Loaded, view: ClusterView, effects: Effects) -> None:
        self._run, self._loaded, self._view, self._effects = run, loaded, view, effects
        self._tasks = TaskTable(run.status.get("tasks", {}), run.sealed.statuses)
        self._status: RunStatus = {"phase": "Queued", **run.status, "tasks": self._tasks.statuses}
        self._pass = Pass(run, self._status, view, effects)
        self._plan = loaded.plan if isinstance(loaded.plan, Plan) else None
        self._notification_events: list[NotificationEvent] = []

    def decide(self) -> Decision[RunStatus]:
        run, status, view, effects = self._pass
        record_creation(self._pass)
        self._notification_events += clear_outbox(self._pass)
        if lost := run.sealed.lost:
            # Going on would take the page's finished tasks for new ones, and run them again.
            message = f"the ControllerRevision {lost}, which held the results of some of its tasks, was deleted"
            self._finish("Failed", Cause(Reason.PAGE_LOST, message))
        else:
            handle_requests(self._pass, self._tasks, self._plan)
        if isinstance(self._loaded.plan, Invalid) and "revision" in status and status["phase"] not in FINISHED:
            self._finish("Failed", Cause(Reason.DEFINITION_LOST, str(self._loaded.plan)))
        # A run that moves to today's definition starts in the next pass, when what that needs has been fetched.
        if status["phase"] == "Queued" and ("revision" in status or "revision" not in run.status):
            self._start()
        if status["phase"] == "Running" and self._plan:
            self._advance(self._plan)
        self._link()
        self._notify()
        dismiss_workers(self._pass)
        stop_stray_jobs(run, view, effects)
        if run.finished and status["phase"] in FINISHED:
            _expire_jobs(run, view, effects)
        if "broughtBackAt" in status and effects.reached(parse_time(status["broughtBackAt"]) + _REQUEST_AWAITED):
            delete_run(run, view, effects)
        effects.record_late_create(status)
        note_failures(status, effects)
        status["conditions"] = ending_conditions(run.status, status, effects.now)
        self._store_tasks()
        cancel_stray_children(self._pass)
        return decision_for(run, status, effects, decisive=any(each.is_significant for each in self._tasks.changes()))

    def _link(self) -> None:
        """A new address must not cost a write for every finished run."""
        run, status, view, _ = self._pass
        if not run.finished or run.request_arrivals:
            status.pop("url", None)
            if ui := view.installation.ui_url:
                status["url"] = run_link(ui, run.namespace, run.name, run.first_uid if run.named_by_user else "")

    def _store_tasks(self) -> None:
        """Until here the pass has read all tasks from `status.tasks`, which now keeps only the unsealed ones."""
        status, tasks = self._status, self._tasks
        status["tasks"] = tasks.unsealed
        if not tasks.sealed:
            drop_pages(status)
        if status != {"tasks": {}, **self._run.status}:
            move_out(self._pass, tasks)
            if self._plan and status["phase"] == "Running":
                seal_idle_tasks(self._pass, tasks, self._plan)
            shrink_to_limit(status, tasks, self._effects)
        if not status["tasks"]:
            del status["tasks"]

    def _start(self) -> None:
        status = self._status
        if "stopping" in status and self._plan and "revision" in status:
            # A rerun that is cancelled while it is queued still has its clean-up to do.
            status["phase"] = "Running"
            return
        if "stopping" in status:
            self._finish("Cancelled", Cause(Reason.CANCELLED, "cancelled before it started"))
            return
        try:
            if self._plan and "revision" in status:
                found = at_max_active_runs(self._pass, self._plan) or self._plan
            else:
                found = prepare(self._pass, self._loaded.config_maps)
        except Invalid as invalid:
            self._finish("Failed", Cause(Reason.INVALID_RUN, str(invalid)))
            return
        if isinstance(found, Cause) and found.reason in (Reason.DUPLICATE, Reason.MAX_LATENESS):
            self._finish("Cancelled", found)
            return
        if isinstance(found, Cause):
            set_reason(status, found)
            return
        if status["trigger"] == "scheduled" and "startedAt" not in status:
            delay = self._effects.now - parse_time(status["intervalEnd"])
            self._effects.samples.append(MetricSample("schedule_delay", delay.total_seconds()))
        self._plan, status["phase"] = found, "Running"
        # The Workflow may have been edited again while a rerun with `latest` was queued.
        fit_tasks(status, self._tasks, found)
        if "startedAt" in status or "restartedAt" in status:
            status["restartedAt"] = self._effects.timestamp
        status.setdefault("startedAt", self._effects.timestamp)
        # What kept its tasks from workers may have been mended before a rerun.
        status.pop("withoutWorkers", None)
        set_reason(status, None)

    def _run_pass(self, plan: Plan) -> RunPass:
        return RunPass(*self._pass, self._tasks, plan, self._loaded.values, self._notification_events)

    def _advance(self, plan: Plan) -> None:
        status, timeout = self._status, plan.spec.timeout
        if timeout and "stopping" not in status and self._effects.reached(_last_start(status) + timeout):
            status["stopping"] = Reason.RUN_TIMEOUT
        gave_way = status.get("reason") == Reason.DEPENDS_ON_PAST and "stopping" not in status
        if gave_way and not self._run.request_arrivals and at_max_active_runs(self._pass, plan):
            return
        advance_tasks(run_pass := self._run_pass(plan), self._loaded.baseline)
        emit_events(run_pass)
        unfinished = [each for each in self._tasks.unsealed.values() if each["phase"] not in FINISHED]
        idle = self._run.sealed.unfinished.difference(self._tasks.unsealed) if self._tasks.sealed else ()
        finished = len(status["tasks"]) - len(unfinished) - len(idle)
        status["progress"] = f"{finished}/{len(plan.tasks)}"
        if finished == len(plan.tasks):
            # Shrinking the status may fail a task, and the run's result must show that.
            self._tasks.unseal()
            move_out(self._pass, self._tasks)
            shrink_to_limit(status, self._tasks, self._effects)
            self._conclude(plan)
        elif "stopping" in status:
            set_reason(status, Cause(status["stopping"], "waiting for its tasks to stop, and for any clean-up"))
        else:
            # A run whose tasks all wait for the previous run says so, and no longer counts against `maxActiveRuns`.
            reached = {classify(each): each for each in reversed(unfinished)}
            only_past = reached.keys() - {TaskState.PENDING} == {TaskState.WAITING_FOR_PAST}
            only_past = only_past and all(is_pending(self._tasks[name]) for name in idle)
            message = reached[TaskState.WAITING_FOR_PAST].get("message", "") if only_past else ""
            set_reason(status, Cause(Reason.DEPENDS_ON_PAST, message) if only_past else None)

    def _conclude(self, plan: Plan) -> None:
        stop, statuses = self._status.get("stopping"), self._status["tasks"]
        failed = [
            name
            for name, task in plan.tasks.items()
            if statuses[name]["phase"] in ("Failed", "UpstreamFailed") and not task.allow_failure
        ]
        if stop == Reason.RUN_TIMEOUT and plan.spec.timeout:
            message = f"stopped after its timeout of {format_duration(plan.spec.timeout)}"
            self._finish("Failed", Cause(Reason.RUN_TIMEOUT, message))
        elif failed and not stop:
            first = next((name for name in failed if statuses[name]["phase"] == "Failed"), failed[0])
            cause = statuses[first].get("message", statuses[first].get("reason", ""))
            fate = "failed" if statuses[first]["phase"] == "Failed" else "could not run"
            others = sum(statuses[name]["phase"] == "Failed" for name in failed if name != first)
            message = f"task {first} {fate}: {cause.splitlines()[0]}" + (f" (and {others} more)" if others else "")
            self._finish("Failed", Cause(Reason.TASK_FAILED, message), culprit=first)
        elif stop or any(task_status["phase"] == "Cancelled" for task_status in statuses.values()):
            self._finish("Cancelled", Cause(Reason.CANCELLED, "cancelled on request"))
        else:
            self._finish("Succeeded")

    def _finish(self, phase: RunPhase, cause: Cause | None = None, culprit: str = "") -> None:
        run, status, _, effects = self._pass
        message = cause.message if cause else ""
        earlier_end = status.pop("previouslyFinishedAt", None)
        # A run that ends in the pass that restarts it, as after a mark, has run nothing more and took no longer.
        kept_end = earlier_end if status.get("restartedAt") != run.status.get("restartedAt") else None
        status["phase"], status["finishedAt"] = phase, kept_end or effects.timestamp
        status.pop("stopping", None)
        status.pop("pools", None)
        set_reason(status, cause)
        self._tasks.unseal()
        for name, task_status in status["tasks"].items():
            if task_status["phase"] not in FINISHED:
                self._tasks[name] = for_each.cancelled(task_status, cause and Cause(cause.reason))
        effects.kubernetes_events.append(
            KubernetesEvent(f"Run{phase}", message or "the run succeeded", warning=phase == "Failed")
        )
        effects.samples.append(MetricSample("runs", label=phase))
        if "startedAt" in status and not kept_end:
            effects.samples.append(MetricSample("run_duration", (effects.now - _last_start(status)).total_seconds()))
        if phase != "Cancelled":
            event: Occasion = "RunFailed" if phase == "Failed" else "RunSucceeded"
            detail = self._tasks[culprit].get("message", message)
            self._notification_events.append(NotificationEvent(event, effects.now, detail, culprit))

    def _notify(self) -> None:
        run, status = self._run, self._status
        entries = status.pop("notifications", [])
        unfinished = status["phase"] not in FINISHED
        may_notify = unfinished or self._notification_events
        plan = self._plan or (current_plan(run.spec["workflow"], self._view) if may_notify else None)
        if plan and plan.spec.alert_after and unfinished:
            self._notification_events += late_run(self._pass, plan.spec.alert_after)
        if plan and plan.spec.notify and (notification_events := [*self._failed_tasks(), *self._notification_events]):
            # A run that never started may lack its dates, or have parameters that make no sense.
            context = self._run_pass(plan).context.names(None, 1) if self._plan else {}
            with metering.meter().limited(MAX_NOTIFICATION_STEPS):
                entries = messages.compose(run, plan, notification_events, entries, context, status.get("url", ""))
        if self._plan:
            entries = advance_callbacks(self._run_pass(self._plan), entries)
        elif isinstance(self._loaded.plan, Invalid):
            entries = [without_definition(each, self._loaded.plan) for each in entries]
        if entries:
            status["notifications"] = list(messages.send(self._pass, entries))

    def _failed_tasks(self) -> Iterator[NotificationEvent]:
        for (name, map_index), before, after in self._tasks.changes():
            newly = before.get("phase") != "Failed" or before.get("attempt") != after.get("attempt")
            if map_index is None and after.get("phase") == "Failed" and newly and after.get("reason") != Reason.MARKED:
                yield NotificationEvent("TaskFailed", self._effects.now, after.get("message", ""), name)
