"""What became of a workflow's runs: its ledger, together with the runs that still exist."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from tidemill.api.limits import MAX_HISTORY_DATES, MAX_HISTORY_SPANS, MAX_TRACKED_UNFINISHED_RUNS
from tidemill.api.names import digest
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, PendingRun, RunSpec, RunStatus
from tidemill.api.times import format_time, parse_time
from tidemill.api.workflow import Ledger
from tidemill.engine.cluster.adoption import restored_hold
from tidemill.engine.cluster.stored import StoredRun, StoredWorkflow
from tidemill.engine.common.problems import Invalid, parse
from tidemill.engine.common.status import concluded_at
from tidemill.engine.history.track import MISSED, Track
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.run_dates import dates
from tidemill.engine.schedule.timetable import Interval

UNFINISHED = "Running"
ABSENT = "Absent"
"""The result of a task that the workflow did not have at the time."""
DELETED = "Deleted"
"""The result of a run that was deleted before it was seen to finish."""
NO_RUN = frozenset({None, MISSED, DELETED})
"""The results of a place that no run is covering or has covered to its end."""
FORGOTTEN = Reason.HISTORY_PRUNED
DUPLICATE = Reason.DUPLICATE
"""The reason of a run that has the name of a pruned one. It has no place."""
INSTANT = timedelta.resolution

_SPELT_PER_TRACK, _SPELT_FOR_TASKS = 100, 2000
_OF_INTERVALS = ("scheduled", "backfill")


TOO_LATE = Reason.MAX_LATENESS


def was_skipped(status: RunStatus) -> bool:
    return status.get("reason") == TOO_LATE


class Part(NamedTuple):
    place: Interval
    result: str | None
    """None if no run has covered it."""


def place_of(run: StoredRun, status: RunStatus, plan: Plan) -> Interval:
    """Where a run is filed: under its interval if it stands for that interval, otherwise under its logical date."""
    logical, start, end = (
        parse_time(status["logicalDate"]),
        parse_time(status["intervalStart"]),
        parse_time(status["intervalEnd"]),
    )
    # A manual run of an interval that was still open saw only part of its data.
    whole = status["trigger"] in _OF_INTERVALS or (
        status["trigger"] == "manual" and "logicalDate" in run.spec and run.created >= end
    )
    return _filed(logical, Interval(start, end), plan, whole=whole)


def _place_to_be(entry: PendingRun, plan: Plan) -> Interval:
    origin = entry["spec"]["origin"]
    interval = Interval(parse_time(origin["intervalStart"]), parse_time(origin["intervalEnd"]))
    return _filed(parse_time(entry["spec"]["logicalDate"]), interval, plan, whole=origin["trigger"] in _OF_INTERVALS)


def _filed(logical: datetime, interval: Interval, plan: Plan, *, whole: bool) -> Interval:
    return interval if whole and plan.has_intervals and logical in interval else Interval(logical, logical)


def receipt(run: StoredRun) -> str:
    """Stands in the ledger for one ending of one run, so that it is entered once."""
    return digest(run.first_uid, concluded_at(run.status))


class History:
    def __init__(
        self, workflow: StoredWorkflow, plan: Plan, runs: Sequence[StoredRun], outbox: Iterable[PendingRun] = ()
    ) -> None:
        """The runs in `outbox` count as unfinished. One that is deleted while it is there is created again."""
        self._plan = plan
        self._ledger = workflow.status.get("ledger", {})
        self._runs = runs
        in_order = sorted(runs, key=lambda run: (run.status.get("phase") not in FINISHED, ended_at(run)))
        self._placed = [(run, place) for run in in_order if (place := _place(run, plan, workflow))]
        existing = {digest(run.name) for run in runs}
        self._absent = [
            (Interval(*map(parse_time, place.split("/"))), DELETED)
            for name, place in self._ledger.get("unfinished", {}).items()
            if place and name not in existing
        ]
        self._absent += [
            (_place_to_be(each, plan), UNFINISHED) for each in outbox if digest(each["name"]) not in existing
        ]
        self._tracks: dict[str | None, Track] = {}

    def track(self, subject: str | None = None) -> Track:
        """The results of the runs, or of one task or group of them. Unfinished runs lie on top."""
        if subject not in self._tracks:
            self._tracks[subject] = self._build(subject, self._placed)
        return self._tracks[subject]

    def results(self, place: Interval, subject: str | None = None) -> Iterator[Part]:
        runs = self.track()
        for part, result in runs.over(place):
            if result is None:
                yield Part(part, FORGOTTEN if runs.forgot(part) else None)
            elif subject is None or result in NO_RUN:
                yield Part(part, result)
            else:
                yield from (Part(inner, found or FORGOTTEN) for inner, found in self.track(subject).over(part))

    def run_at(self, place: Interval) -> StoredRun | None:
        """The run that gave a place its result, if it still exists."""
        for run, own in self._placed[::-1]:
            if own == place or (place.start < place.end and own.start <= place.start < own.end):
                return run
        return None

    def manual_run_of(self, span: Interval) -> Interval | None:
        """The place of the last manual run that has this data interval without standing for it."""
        for run, own in self._placed[::-1]:
            if run.status.get("trigger") == "manual" and (
                run.status["intervalStart"],
                run.status["intervalEnd"],
            ) == tuple(map(format_time, span)):
                return own
        return None

    def ledger(self, subjects: Collection[str], missed: Iterable[Interval]) -> Ledger:
        """The ledger with every finished run entered."""
        finished = [pair for pair in self._placed if pair[0].status.get("phase") in FINISHED]
        runs = self._build(None, finished)
        for span in missed:
            runs.fill(span, MISSED)
        ledger: Ledger = {
            "runs": runs.dump(_SPELT_PER_TRACK, MAX_HISTORY_SPANS, MAX_HISTORY_DATES),
            "entered": receipts(self._runs),
        }
        if unfinished := unfinished_names(self._runs):
            places = {digest(run.name): place for run, place in self._placed}
            ledger["unfinished"] = {name: "/".join(map(format_time, places.get(name, ()))) for name in unfinished}
        if subjects:
            spelt = max(1, min(_SPELT_PER_TRACK, _SPELT_FOR_TASKS // len(subjects)))
            # Packing a few entries for each of very many tasks would take more room than it saves.
            shares = spelt, min(spelt**2, MAX_HISTORY_SPANS // len(subjects)), MAX_HISTORY_DATES // len(subjects)
            ledger["tasks"] = {subject: self._build(subject, finished).dump(*shares) for subject in sorted(subjects)}
        return ledger

    def _build(self, subject: str | None, placed: list[tuple[StoredRun, Interval]]) -> Track:
        entered = set(self._ledger.get("entered", ()))
        stored = self._ledger.get("runs", {}) if subject is None else self._ledger.get("tasks", {}).get(subject, {})
        track, fresh = Track(), []
        for run, place in placed:
            # The ledger overrules a run that it has entered: a later run of the same date may have been pruned.
            if run.status.get("phase") in FINISHED and receipt(run) in entered:
                track.set(place, self._result(run.status, subject))
            else:
                fresh.append((place, self._result(run.status, subject)))
        track.load(stored)
        for place, result in (*self._absent, *fresh):
            # A run that was skipped did nothing, so another run's result for its interval stands.
            (track.fill if result == MISSED else track.set)(place, result)
        return track

    def _result(self, status: RunStatus, subject: str | None) -> str:
        if was_skipped(status):
            return MISSED
        ended = status.get("phase") in FINISHED
        if subject is None or "tasks" not in status:
            return status["phase"] if ended else UNFINISHED
        phases = {status["tasks"].get(name, {}).get("phase") for name in self._plan.members(subject)}
        if not ended and not phases <= FINISHED:
            return UNFINISHED
        return next(
            (each for each in ("Failed", "UpstreamFailed", "Cancelled", "Succeeded", "Skipped") if each in phases),
            ABSENT,
        )


def receipts(runs: Iterable[StoredRun]) -> list[str]:
    return sorted(receipt(run) for run in runs if run.status.get("phase") in FINISHED)


def unfinished_names(runs: Iterable[StoredRun]) -> list[str]:
    """Digests for the runs that a later one may be waiting for, oldest first."""
    due = [
        run
        for run in runs
        if run.status.get("phase") not in FINISHED
        and ("origin" in run.spec or "logicalDate" in run.status)
        and run.status.get("reason") not in (Reason.FUTURE_DATE, Reason.RESTORED)
    ]
    due.sort(key=lambda run: (run.created, run.name))
    return [digest(run.name) for run in due[:MAX_TRACKED_UNFINISHED_RUNS]]


def ended_at(run: StoredRun) -> datetime:
    return parse_time(end) if (end := concluded_at(run.status)) else run.created


def _place(run: StoredRun, plan: Plan, workflow: StoredWorkflow) -> Interval | None:
    if "logicalDate" in run.status:
        return place_of(run, run.status, plan)
    # The schedule has moved past a run that it created, even if that was cancelled before it had its dates.
    never_due = run.status.get("phase") in FINISHED and "origin" not in run.spec
    if never_due or run.status.get("reason") == DUPLICATE or restored_hold(run, workflow):
        return None
    try:
        return place_of(run, dates(parse(RunSpec, run.spec), run.created, plan, workflow.created), plan)
    except Invalid:
        return None
