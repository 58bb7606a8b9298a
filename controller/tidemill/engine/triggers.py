"""The runs that a Workflow's ticks and dataset events ask for, as far as there is room."""

from tidemill.api import names
from tidemill.api.run import FINISHED, PendingRun
from tidemill.api.workflow import WorkflowStatus
from tidemill.engine.backlog import Backlogs
from tidemill.engine.consuming import MOST_EVENT_BYTES, Consuming
from tidemill.engine.effects import Effects
from tidemill.engine.plan import Plan
from tidemill.engine.records import StoredRun, StoredWorkflow
from tidemill.engine.schedule import describe
from tidemill.engine.status import Hold, show, size_of
from tidemill.engine.ticking import Ticking
from tidemill.engine.timetable import Interval
from tidemill.engine.world import World
from tidemill.text import some

_LONGEST_OUTBOX = 100


def is_suspended(workflow: StoredWorkflow) -> bool:
    annotation = workflow.annotations.get(names.SUSPENDED_ANNOTATION, "false")
    return bool(workflow.spec.get("suspend")) or annotation.lower() != "false"


def trigger_runs(
    workflow: StoredWorkflow,
    status: WorkflowStatus,
    plan: Plan,
    outbox: list[PendingRun],
    backlogs: Backlogs,
    world: World,
    effects: Effects,
) -> list[Interval]:
    """Add to the outbox and move the cursors. Returns the intervals that were skipped."""
    schedule, limit = plan.spec.schedule, plan.spec.max_active_runs
    ticking = Ticking.of(workflow, status, plan, world, effects)
    if schedule:
        status["schedule"] = describe(schedule)
    if is_suspended(workflow):
        cure = "set spec.suspend to false" if workflow.spec.get("suspend") else f"tidemill resume {workflow.name}"
        show(status, Hold("Suspended", f"no scheduled runs start. To go on: {cure}"))
        return []
    # They may yet turn out to have been orphaned, and then their intervals need no second run.
    if left := world.runs_left_behind(workflow):
        earlier = f"the runs of an earlier Workflow of this name: {some([run.name for run in left])}"
        show(status, Hold("Replacing", f"waiting for the garbage collector to delete {earlier}"))
        return []
    consuming = (
        Consuming(workflow, plan, schedule.datasets, backlogs, effects) if schedule and schedule.datasets else None
    )
    gated = bool(schedule and schedule.combine == "And")
    places = limit - sum(map(_takes_room, world.runs_of(workflow.name)))

    def room() -> int:
        return max(0, min(places, _LONGEST_OUTBOX) - len(outbox)) if size_of(outbox) < MOST_EVENT_BYTES else 0

    def has_events(run: PendingRun) -> bool:
        return consuming.supply(run) if consuming and gated else True

    if ticking:
        # One at a time where each brings events, so that `room` sees their size.
        outbox += ticking.take(min(room(), 1) if gated else room(), has_events)
    while consuming and not gated and room() and (run := consuming.next_run()):
        outbox.append(run)
    lacking, overdue = consuming.hold() if consuming else None, bool(ticking and ticking.overdue)
    if places <= len(outbox) and (overdue or (consuming and not gated and not lacking)):
        show(status, Hold("MaxActiveRuns", f"a run is due, and the workflow has its maxActiveRuns of {limit}"))
    elif overdue or not ticking or backlogs.hold:
        show(status, lacking)
    return ticking.missed if ticking else []


def _takes_room(run: StoredRun) -> bool:
    # A backfill's runs give way to the others.
    return (
        run.status.get("phase") not in FINISHED
        and run.status.get("reason") not in ("Restored", "FutureDate")
        and run.spec.get("origin", {}).get("trigger") != "backfill"
    )
