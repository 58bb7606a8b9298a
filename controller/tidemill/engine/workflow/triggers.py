"""The runs that a Workflow's ticks and dataset events ask for, as far as there is room."""

from tidemill.api.limits import MAX_RUN_EVENTS_BYTES
from tidemill.api.reasons import Reason
from tidemill.api.run import PendingRun
from tidemill.api.workflow import WorkflowStatus
from tidemill.engine.cluster.signatures import suspends
from tidemill.engine.cluster.stored import StoredRun, StoredWorkflow
from tidemill.engine.cluster.view import Pass
from tidemill.engine.common.status import Cause, set_reason, stored_size
from tidemill.engine.history.acts import SWITCHES, last_act
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import describe
from tidemill.engine.schedule.timetable import Interval
from tidemill.engine.workflow.backlog import Backlogs
from tidemill.engine.workflow.dataset_trigger import DatasetTriggerPass
from tidemill.engine.workflow.schedule_trigger import ScheduleTrigger, anchor_timetable
from tidemill.text import some

_LONGEST_OUTBOX = 100


def is_suspended(workflow: StoredWorkflow) -> bool:
    return suspends(workflow.spec, workflow.annotations)


def _suspender(status: WorkflowStatus) -> str:
    act = last_act(status.get("acts", ()), *SWITCHES)
    if not act or act["action"] != "Suspend" or "user" not in act or "unverified" in act:
        return ""
    note = f" ({act['note']})" if "note" in act else ""
    return f"suspended by {act['user']}{note}, so "


def trigger_runs(
    this: Pass[WorkflowStatus], plan: Plan, pending: list[PendingRun], backlogs: Backlogs
) -> list[Interval]:
    """Add to the `pending` runs and move the cursors. Returns the intervals that were skipped."""
    workflow, status, view, effects = this
    schedule, limit = plan.spec.schedule, plan.spec.max_active_runs
    table = anchor_timetable(workflow, status, plan, effects.now)
    by_schedule = ScheduleTrigger(this, plan, table) if table else None
    if schedule:
        status["schedule"] = describe(schedule)
    if is_suspended(workflow):
        cure = "set spec.suspend to false" if workflow.spec.get("suspend") else f"tidemill resume {workflow.name}"
        set_reason(status, Cause(Reason.SUSPENDED, f"{_suspender(status)}no scheduled runs start. To go on: {cure}"))
        return []
    # An earlier Workflow's runs may yet be orphaned, and then their intervals need no second run.
    if left := view.runs_left_behind(workflow):
        earlier = f"the runs of an earlier Workflow of this name: {some([run.name for run in left])}"
        set_reason(status, Cause(Reason.REPLACING, f"waiting for the garbage collector to delete {earlier}"))
        return []
    trigger = schedule and schedule.datasets
    by_datasets = DatasetTriggerPass(workflow, plan, trigger, backlogs, effects) if trigger else None
    if by_datasets:
        by_datasets.learn_cadence()
    needs_both = bool(schedule and schedule.combine == "And")
    free_slots = limit - sum(map(_takes_room, view.runs_of(workflow.name)))

    def room() -> int:
        has_space = stored_size(pending) < MAX_RUN_EVENTS_BYTES
        return max(0, min(free_slots, _LONGEST_OUTBOX) - len(pending)) if has_space else 0

    def has_events(run: PendingRun) -> bool:
        return by_datasets.supply(run) if by_datasets and needs_both else True

    if by_schedule:
        # Runs that bring events are taken one at a time, so that `room` sees their size.
        pending += by_schedule.take(min(room(), 1) if needs_both else room(), has_events)
    while by_datasets and not needs_both and room() and (run := by_datasets.next_run()):
        pending.append(run)
    lacking, overdue = by_datasets.obstacle() if by_datasets else None, bool(by_schedule and by_schedule.overdue)
    if free_slots <= len(pending) and (overdue or (by_datasets and not needs_both and not lacking)):
        message = f"a run is due, and the workflow has its maxActiveRuns of {limit}"
        set_reason(status, Cause(Reason.MAX_ACTIVE_RUNS, message))
    elif overdue or not by_schedule or backlogs.obstacle:
        set_reason(status, lacking)
    return by_schedule.missed if by_schedule else []


def _takes_room(run: StoredRun) -> bool:
    # A backfill's runs give way to the others.
    return (
        not run.finished
        and run.status.get("reason") not in (Reason.RESTORED, Reason.FUTURE_DATE)
        and run.spec.get("origin", {}).get("trigger") != "backfill"
    )
