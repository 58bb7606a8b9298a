"""What resuming a workflow would start."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from tidemill.api.reasons import Reason
from tidemill.engine.cluster.stored import StoredDataset, StoredRun, StoredWorkflow
from tidemill.engine.common.status import time_in
from tidemill.engine.dataset.sequences import Sequences
from tidemill.engine.dataset.subscriptions import cursor_of
from tidemill.engine.history.results import NO_RUN, History
from tidemill.engine.plan.plan import Plan
from tidemill.engine.workflow.schedule_trigger import anchor_timetable

_MOST_COUNTED = 1000


class CatchUp(NamedTuple):
    dates: list[datetime]
    """The logical dates of the intervals that would get a run."""
    has_more: bool
    skipped: int
    """How many intervals would never run."""
    events: int
    """How many dataset events wait."""


def foresee_catch_up(
    workflow: StoredWorkflow, plan: Plan, runs: list[StoredRun], datasets: Iterable[StoredDataset], now: datetime
) -> CatchUp:
    cursors = filter(None, (cursor_of(workflow, dataset) for dataset in datasets))
    events = sum(len(Sequences.parse(cursor["waiting"])) for cursor in cursors)
    table = anchor_timetable(workflow, workflow.status.copy(), plan, now)
    # A workflow that was restored from a backup goes on from its next tick.
    if table is None or workflow.status.get("reason") == Reason.RESTORED:
        return CatchUp([], False, 0, events)
    cursor = time_in(workflow.status, "cursor")
    is_taking_over = table.taken_over and (cursor is None or cursor < table.taken_over)
    table = replace(table, catchup_until=now if is_taking_over else time_in(workflow.status, "catchupUntil"))
    due, results = table.due(cursor, now, _MOST_COUNTED), History(workflow, plan, runs).by_date()
    wanted = (each for each in due.runs if any(result in NO_RUN for _, result in results.over(each)))
    has_more = due.next is not None and due.next.end <= now
    return CatchUp(list(map(table.logical_date, wanted)), has_more, due.skipped_count, events)
