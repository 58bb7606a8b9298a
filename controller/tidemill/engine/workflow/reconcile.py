"""The Workflow reconciler: whether a Workflow is ready, which runs to create, and which to prune."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from tidemill.api.names import digest
from tidemill.api.reasons import Reason
from tidemill.api.workflow import WorkflowStatus
from tidemill.engine.cluster import run_outbox
from tidemill.engine.cluster.adoption import restored_cause
from tidemill.engine.cluster.decision import Decision, Effects, decision_for
from tidemill.engine.cluster.deletion import delete_job, delete_run
from tidemill.engine.cluster.stored import StoredWorkflow
from tidemill.engine.cluster.view import ClusterView, Pass
from tidemill.engine.cluster.workflow_lookup import fault_of
from tidemill.engine.common.problems import Invalid
from tidemill.engine.common.status import Cause, carried, clip, condition, find_condition, set_reason
from tidemill.engine.common.ui_links import workflow_link
from tidemill.engine.dataset.subscriptions import subscribing_cause
from tidemill.engine.history import acts
from tidemill.engine.history.last_run import note_last_run
from tidemill.engine.history.results import History, receipt, receipts, unfinished_names, was_skipped
from tidemill.engine.history.totals import add_totals, note_failures
from tidemill.engine.jobs.attempt import stop_stray_jobs
from tidemill.engine.notify import messages
from tidemill.engine.notify.lateness import late_skips, late_workflow, report_skipped
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import Interval
from tidemill.engine.workflow import retention
from tidemill.engine.workflow.backlog import Backlogs
from tidemill.engine.workflow.triggers import trigger_runs

_NOTIFICATIONS_KEPT = 10
_WARNINGS_SHOWN, _LONGEST_WARNING = 8, 600
_PRUNED_REMEMBERED = 100
# The fields that a pass starts from. It works the others out anew.
_OF_SCHEDULE = ("cursor", "catchupUntil", "lateThrough", "releasedAt", "scheduledSince", "scheduleEnd")
_OF_PAST_RUNS = ("pruned", "ledger", "lastRun", "lastResult", "lastSuccessAt", "lastFailures", "countedThrough")


def advance_workflow(workflow: StoredWorkflow, view: ClusterView, now: datetime) -> Decision[WorkflowStatus]:
    """Decide whether the Workflow is ready, which runs its ticks and dataset events create, and which runs to prune."""
    effects = Effects.of(workflow, now)
    return _WorkflowReconciler(workflow, view.noting(effects), effects).decide()


class _WorkflowReconciler:
    def __init__(self, workflow: StoredWorkflow, view: ClusterView, effects: Effects) -> None:
        self._workflow, self._view, self._effects = workflow, view, effects
        self._stored = workflow.status
        self._status = carried(self._stored, (*_OF_SCHEDULE, *_OF_PAST_RUNS, *acts.FIELDS))
        self._pass = Pass(workflow, self._status, view, effects)
        self._runs = view.runs_of(workflow.name)
        self._pending = run_outbox.undelivered(self._stored.get("outbox", ()), view)
        self._missed: list[Interval] = []
        self._skipped: list[Interval] = []
        self._ledger_awaited = False
        self._backlogs = Backlogs(workflow, effects)

    def decide(self) -> Decision[WorkflowStatus]:
        status, stored = self._status, self._stored
        if "conditions" not in stored and (cause := subscribing_cause(self._workflow, self._view)):
            set_reason(status, cause)
            return Decision(status, self._effects, display_only=True)
        status["observedGeneration"] = self._workflow.generation
        plan = self._view.definition(self._workflow).plan
        fault = self._fault()
        acts.record_workflow(self._pass)
        self._backlogs.follow(self._view)
        # A run that is still pending from an earlier pass, and was not refused, got no reply to its create request.
        if self._pending and not self._view.refusal(self._workflow, self._pending[0]["name"]):
            self._effects.repeat_create()
        self._effects.record_late_create(status)
        if isinstance(plan, Plan):
            if not fault:
                self._missed = trigger_runs(self._pass, plan, self._pending, self._backlogs)
            self._keep_history(plan)
            self._prune(plan)
            self._show_warnings(plan)
        self._backlogs.store(status)
        self._set_ready(fault)
        if self._pending:
            status["outbox"] = self._pending
            if cause := run_outbox.deliver(self._pass, self._pending, self._workflow):
                set_reason(status, cause)
        self._notify(plan, fault)
        status["activeRuns"] = len(self._pending) + sum(not run.finished for run in self._runs)
        note_last_run(status, self._runs)
        note_failures(status, self._effects, self._runs)
        add_totals(stored, status, self._runs, self._effects)
        return decision_for(self._workflow, status, self._effects, decisive=self._ledger_awaited)

    def _fault(self) -> Cause | None:
        unknown = self._stored.keys() <= {"reason", "message"} or self._stored.get("reason") == Reason.RESTORED
        if unknown and (cause := restored_cause(self._workflow, self._workflow)):
            return cause
        if self._stored.get("reason") == Reason.RESTORED:
            self._status["releasedAt"] = self._effects.timestamp
        return fault_of(self._workflow, self._view)

    def _set_ready(self, fault: Cause | None) -> None:
        reason, message = fault[:2] if fault else (Reason.READY, "")
        now = self._effects.now
        ready = condition(self._stored, "Ready", not fault, reason, message, now)
        self._status["conditions"] = [ready]
        if reason == Reason.INVALID:  # Flux then fails at once, and not at its timeout
            self._status["conditions"].append(condition(self._stored, "Stalled", True, reason, message, now))
        if cause := retention.store_obstacle(self._runs, self._view, self._effects):
            self._status["conditions"].append(
                condition(self._stored, "Stored", False, cause.reason, cause.message, now)
            )
        if fault:
            set_reason(self._status, fault)
            if ready != find_condition(self._stored, "Ready"):
                self._effects.warn(reason, message)

    def _show_warnings(self, plan: Plan) -> None:
        shown = [clip(str(warning), _LONGEST_WARNING) for warning in plan.warnings[:_WARNINGS_SHOWN]]
        for warning in shown:
            if warning not in self._stored.get("warnings", ()):
                self._effects.warn("LintWarning", warning)
        if more := len(plan.warnings) - len(shown):
            shown.append(f"and {more} more; `tidemill lint` lists them")
        if shown:
            self._status["warnings"] = shown

    def _keep_history(self, plan: Plan) -> None:
        subjects = {name for name, task in plan.tasks.items() if task.depends_on_past}
        subjects |= {task for _, task in self._view.linked("asks about", self._workflow.name) if task in plan.upstream}
        ledger = self._stored.get("ledger", {})
        came_or_went = {*unfinished_names(self._runs)} != {*ledger.get("unfinished", ())}
        # Until the ledger lists a run, its deletion would go unnoticed.
        self._ledger_awaited = came_or_went and bool(subjects)
        if (
            self._missed
            or came_or_went
            or receipts(self._runs) != ledger.get("entered", [])
            or (ledger and subjects != {*ledger.get("tasks", ())})
        ):
            self._status["ledger"] = History(self._workflow, plan, self._runs).ledger(subjects, self._missed)
        skipped = [
            run for run in self._runs if was_skipped(run.status) and receipt(run) not in ledger.get("entered", ())
        ]
        self._skipped = list(report_skipped(skipped, self._effects))
        # A partition's events are of no use to another interval.
        if plan.spec.schedule and plan.spec.schedule.dataset_mode != "Partition":
            for run in skipped:
                self._backlogs.take_back(run)

    def _prune(self, plan: Plan) -> None:
        workflow, _, view, effects = self._pass
        surplus = retention.surplus_runs(self._runs, plan.retention)
        lost = retention.past_unstored_limits(surplus, view.room_for_unstored(workflow), view, effects)
        for run in surplus:
            if delete_run(run, view, effects, past_limit=run.name in lost) and "origin" in run.spec:
                remembered = dict.fromkeys((*self._status.get("pruned", "").split(), digest(run.name)))
                self._status["pruned"] = " ".join(list(remembered)[-_PRUNED_REMEMBERED:])

    def _notify(self, plan: Plan | Invalid, fault: Cause | None) -> None:
        workflow, status, view, effects = self._pass
        entries, ui = self._stored.get("notifications", []), view.installation.ui_url
        url = ui and workflow_link(ui, workflow.namespace, workflow.name)
        if fault and "nextRunAt" in self._stored:
            status["nextRunAt"] = self._stored["nextRunAt"]
        if isinstance(plan, Plan) and plan.spec.alert_after:
            entries = messages.compose(workflow, plan, self._lateness(plan, plan.spec.alert_after), entries, {}, url)
        if isinstance(plan, Plan) and self._backlogs.drops:
            entries = messages.compose(workflow, plan, self._backlogs.drops, entries, {}, url)
        if not entries:
            return
        status["notifications"] = list(messages.send(self._pass, entries[-_NOTIFICATIONS_KEPT:]))
        stop_stray_jobs(workflow, view, effects)
        # The last few Jobs stay for their logs.
        ended = [job for job in view.jobs_of(workflow) if job.result and not job.gone]
        for job in sorted(ended, key=lambda job: job.created)[:-_NOTIFICATIONS_KEPT]:
            if job.name not in effects.followed:
                delete_job(job, effects)

    def _lateness(self, plan: Plan, after: timedelta) -> Iterator[messages.NotificationEvent]:
        # Whoever suspends a workflow knows that it misses its ticks.
        skipped = self._skipped + ([] if self._stored.get("reason") == Reason.SUSPENDED else self._missed)
        if skipped and "scheduledSince" in self._status and (table := timetable(plan, self._workflow.created)):
            yield from late_skips(self._status, skipped, table, after, self._effects)
        yield from late_workflow(self._status, after, self._effects)
