"""What became of a workflow's runs: its ledger, together with the runs that still exist."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from tidemill.api.limits import MAX_HISTORY_DATES, MAX_HISTORY_SPANS, MAX_TRACKED_UNFINISHED_RUNS
from tidemill.api.names import digest
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, PendingRun, RunSpec, RunStatus
from tidemill.api.take_over import TakeOver
from tidemill.api.times import format_time, parse_time, parse_user_time
from tidemill.api.workflow import Ledger
from tidemill.engine.cluster.adoption import restored_cause
from tidemill.engine.cluster.stored import StoredRun, StoredWorkflow
from tidemill.engine.common.problems import Invalid, parse
from tidemill.engine.common.status import concluded_at
from tidemill.engine.history.by_date import MISSED, ResultsByDate
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import dates
from tidemill.engine.schedule.timetable import Interval

STILL_RUNNING = "Running"
ABSENT = "Absent"
"""The result of a task that the workflow did not have at the time."""
DELETED = "Deleted"
"""The result of a run that was deleted before it was seen to finish."""
NO_RUN = frozenset({None, MISSED, DELETED})
"""The results of a period that no run is covering or has covered to its end."""
INSTANT = timedelta.resolution

# Each write of a Workflow's status carries the entries, and one that is spelt out takes 40 times the room.
_SPELT_PER_SUBJECT, _SPELT_FOR_TASKS = 20, 2000
_WORST_FIRST = ("Failed", "UpstreamFailed", "Cancelled", "Succeeded", "Skipped")
_OF_INTERVALS = ("scheduled", "backfill")
# Each pass over a Workflow asks for the same digests of all its runs.
_digest = lru_cache(maxsize=1024)(digest)


def was_skipped(status: RunStatus) -> bool:
    return status.get("reason") == Reason.MAX_LATENESS


class Part(NamedTuple):
    period: Interval
    result: str | None
    """None if no run has covered it."""


def interval_in(fields: Mapping[str, Any]) -> Interval:
    return Interval(parse_time(fields["intervalStart"]), parse_time(fields["intervalEnd"]))


def period_of(run: StoredRun, status: RunStatus, plan: Plan) -> Interval:
    """The period that a run's result is kept under: the interval that it stands for, or else its logical date."""
    logical, interval = parse_time(status["logicalDate"]), interval_in(status)
    # A manual run of an interval that was still open saw only part of its data.
    whole = status["trigger"] in _OF_INTERVALS or (
        status["trigger"] == "manual" and "logicalDate" in run.spec and run.created >= interval.end
    )
    return _filed(logical, interval, plan, whole=whole)


def _period_to_be(entry: PendingRun, plan: Plan) -> Interval:
    origin = entry["spec"]["origin"]
    whole = origin["trigger"] in _OF_INTERVALS
    return _filed(parse_time(entry["spec"]["logicalDate"]), interval_in(origin), plan, whole=whole)


def _filed(logical: datetime, interval: Interval, plan: Plan, *, whole: bool) -> Interval:
    return interval if whole and plan.has_intervals and logical in interval else Interval(logical, logical)


def receipt(run: StoredRun) -> str:
    """A digest of one ending of one run. The ledger lists it, so that the result is entered only once."""
    return _digest(run.first_uid, concluded_at(run.status))


class History:
    """The results that the Workflow has stored in `status.ledger`, overlaid with those of its existing runs."""

    def __init__(
        self, workflow: StoredWorkflow, plan: Plan, runs: Sequence[StoredRun], outbox: Iterable[PendingRun] = ()
    ) -> None:
        """The runs in `outbox` count as unfinished. A run that is deleted while it is listed there is created again."""
        self._plan = plan
        self._ledger = workflow.status.get("ledger", {})
        self._runs, self._taken_over = runs, list(_taken_over(workflow, plan))
        in_order = sorted(runs, key=lambda run: (not run.finished, ended_at(run)))
        self._filed_runs = [(run, period) for run in in_order if (period := _period(run, plan, workflow))]
        existing = {_digest(run.name) for run in runs}
        self._absent = [
            (Interval(*map(parse_time, period.split("/"))), DELETED)
            for name, period in self._ledger.get("unfinished", {}).items()
            if period and name not in existing
        ]
        self._absent += [
            (_period_to_be(each, plan), STILL_RUNNING) for each in outbox if digest(each["name"]) not in existing
        ]
        self._by_subject: dict[str | None, ResultsByDate] = {}

    def by_date(self, subject: str | None = None) -> ResultsByDate:
        """The results of the runs, or of one task or group of them. Unfinished runs lie on top."""
        if subject not in self._by_subject:
            by_date = self._by_subject[subject] = self._build(subject, self._filed_runs)
            # These stay out of the ledger, so that a corrected `takeOver` counts.
            for period, result in self._taken_over:
                by_date.fill(period, result)
        return self._by_subject[subject]

    def results(self, period: Interval, subject: str | None = None) -> Iterator[Part]:
        runs = self.by_date()
        for part, result in runs.over(period):
            if result is None:
                yield Part(part, Reason.HISTORY_PRUNED if runs.forgot(part) else None)
            elif subject is None or result in NO_RUN:
                yield Part(part, result)
            else:
                for inner, found in self.by_date(subject).over(part):
                    yield Part(inner, found or Reason.HISTORY_PRUNED)

    def run_at(self, period: Interval) -> StoredRun | None:
        """The run that gave a period its result, if it still exists."""
        for run, own in self._filed_runs[::-1]:
            if own == period or (period.start < period.end and own.start <= period.start < own.end):
                return run
        return None

    def manual_run_of(self, span: Interval) -> Interval | None:
        """The period of the last manual run that has this data interval without standing for it."""
        manual = (pair for pair in self._filed_runs[::-1] if pair[0].status.get("trigger") == "manual")
        return next((own for run, own in manual if interval_in(run.status) == span), None)

    def ledger(self, subjects: Collection[str], missed: Iterable[Interval]) -> Ledger:
        """The ledger with every finished run entered."""
        finished = [pair for pair in self._filed_runs if pair[0].finished]
        runs = self._build(None, finished)
        for span in missed:
            runs.fill(span, MISSED)
        ledger: Ledger = {
            "runs": runs.dump(_SPELT_PER_SUBJECT, MAX_HISTORY_SPANS, MAX_HISTORY_DATES),
            "entered": receipts(self._runs),
        }
        if unfinished := unfinished_names(self._runs):
            periods = {_digest(run.name): period for run, period in self._filed_runs}
            ledger["unfinished"] = {name: "/".join(map(format_time, periods.get(name, ()))) for name in unfinished}
        if subjects:
            room = max(1, _SPELT_FOR_TASKS // len(subjects))
            # Packing a few entries for each of very many tasks would take more room than it saves.
            spans, spelt = min(room**2, MAX_HISTORY_SPANS // len(subjects)), min(room, _SPELT_PER_SUBJECT)
            shares = spelt, spans, MAX_HISTORY_DATES // len(subjects)
            ledger["tasks"] = {subject: self._build(subject, finished).dump(*shares) for subject in sorted(subjects)}
        return ledger

    def _build(self, subject: str | None, filed_runs: list[tuple[StoredRun, Interval]]) -> ResultsByDate:
        entered = set(self._ledger.get("entered", ()))
        stored = self._ledger.get("runs", {}) if subject is None else self._ledger.get("tasks", {}).get(subject, {})
        by_date, fresh = ResultsByDate(), []
        for run, period in filed_runs:
            # The ledger overrules a run that it has entered: a later run of the same date may have been pruned.
            if run.finished and receipt(run) in entered:
                by_date.set(period, self._result(run, subject))
            else:
                fresh.append((period, self._result(run, subject)))
        by_date.load(stored)
        for period, result in (*self._absent, *fresh):
            # A run that was skipped did nothing, so another run's result for its interval stands.
            (by_date.fill if result == MISSED else by_date.set)(period, result)
        return by_date

    def _result(self, run: StoredRun, subject: str | None) -> str:
        status, tasks = run.status, run.tasks
        if was_skipped(status):
            return MISSED
        ended = status.get("phase") in FINISHED
        if subject is None or not tasks:
            return status["phase"] if ended else STILL_RUNNING
        phases = {tasks.get(name, {}).get("phase") for name in self._plan.members(subject)}
        if not ended and not phases <= FINISHED:
            return STILL_RUNNING
        return next((phase for phase in _WORST_FIRST if phase in phases), ABSENT)


def _taken_over(workflow: StoredWorkflow, plan: Plan) -> Iterator[tuple[Interval, str]]:
    """Another scheduler's results, as the Workflow has them now. A run's plan may be from before a correction."""
    if given := (workflow.spec.get("schedule") or {}).get("takeOver"):
        with suppress(Invalid):
            for runs in parse(TakeOver, given).runs or ():
                yield Interval(parse_user_time(runs.start, plan.zone), parse_user_time(runs.end, plan.zone)), runs.phase


def receipts(runs: Iterable[StoredRun]) -> list[str]:
    return sorted(receipt(run) for run in runs if run.finished)


def unfinished_names(runs: Iterable[StoredRun]) -> list[str]:
    """Digests for the runs that a later one may be waiting for, oldest first."""
    due = [
        run
        for run in runs
        if not run.finished
        and ("origin" in run.spec or "logicalDate" in run.status)
        and run.status.get("reason") not in (Reason.FUTURE_DATE, Reason.RESTORED)
    ]
    due.sort(key=lambda run: (run.created, run.name))
    return [digest(run.name) for run in due[:MAX_TRACKED_UNFINISHED_RUNS]]


def ended_at(run: StoredRun) -> datetime:
    return parse_time(end) if (end := concluded_at(run.status)) else run.created


def _period(run: StoredRun, plan: Plan, workflow: StoredWorkflow) -> Interval | None:
    if "logicalDate" in run.status:
        return period_of(run, run.status, plan)
    # The schedule has moved past a run that it created, even if that was cancelled before it had its dates.
    never_due = run.finished and "origin" not in run.spec
    if never_due or run.status.get("reason") == Reason.DUPLICATE or restored_cause(run, workflow):
        return None
    try:
        return period_of(run, dates(parse(RunSpec, run.spec), run.created, plan, workflow.created), plan)
    except Invalid:
        return None
