"""What metrics need to outlive a leader and the pruning of runs. It shares writes that are made anyway."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from tidemill.api.run import RunStatus
from tidemill.api.times import format_time, parse_time
from tidemill.api.workflow import WorkflowStatus
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.history.results import ended_at, receipt

SKIPPED_INTERVALS = "SkippedIntervals"
_MOST_REMEMBERED, _REMEMBERED_FOR = 100, timedelta(minutes=5)
_FAILURES: dict[tuple[str, str | None], str] = {
    ("runs", "Failed"): "RunFailed",
    ("intervals_skipped", None): "IntervalsSkipped",
    ("events_dropped", None): "EventsDropped",
    ("notification_failing", None): "NotificationFailed",
}


def last_failures(times: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The latest time of each reason."""
    return dict(sorted((pair for each in times for pair in each.items()), key=lambda pair: parse_time(pair[1])))


def note_failures(status: RunStatus | WorkflowStatus, effects: Effects, runs: Sequence[StoredRun] = ()) -> None:
    """Bring `lastFailures` up to date with this pass and with those of the runs."""
    new = {reason: effects.timestamp for each in effects.samples if (reason := _FAILURES.get((each.name, each.label)))}
    if failures := last_failures(
        (new, status.get("lastFailures", {}), *(run.status.get("lastFailures", {}) for run in runs))
    ):
        status["lastFailures"] = failures


def add_totals(stored: WorkflowStatus, status: WorkflowStatus, runs: Sequence[StoredRun], effects: Effects) -> None:
    """Count the pass's skipped intervals, and each ending of a run once."""
    totals, counted = Counter(stored.get("totals", {})), dict(stored.get("counted", {}))
    totals[SKIPPED_INTERVALS] += sum(int(each.value) for each in effects.samples if each.name == "intervals_skipped")
    # The ledger is not enough: a leader whose cache is behind takes a run out of it, and enters that run again.
    known, through = {*counted, *stored.get("ledger", {}).get("entered", ())}, stored.get("countedThrough")
    for run in runs:
        is_recent = run.finished and (not through or ended_at(run) > parse_time(through))
        if is_recent and (key := receipt(run)) not in known:
            totals[run.status["phase"]] += 1
            counted[key] = format_time(ended_at(run))
    ends = sorted((parse_time(time), key) for key, time in counted.items())
    for index, (end, key) in enumerate(ends):
        if index < len(ends) - _MOST_REMEMBERED or end < ends[-1][0] - _REMEMBERED_FOR:
            status["countedThrough"] = counted.pop(key)
    if totals := +totals:
        status["totals"], status["counted"] = dict(totals), counted
