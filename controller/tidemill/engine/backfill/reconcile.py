"""The Backfill reconciler: which of a Backfill's intervals need a run, and when there is room for them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import islice, takewhile
from typing import Literal

from tidemill.api.backfill import BackfillSpec, BackfillStatus, Rerun
from tidemill.api.limits import MAX_BACKFILL_INTERVALS
from tidemill.api.names import CANCELLED_ANNOTATION, digest
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, PendingRun, RunPhase
from tidemill.api.times import format_time, parse_bounds, parse_time
from tidemill.engine.cluster import run_outbox
from tidemill.engine.cluster.adoption import restored_cause
from tidemill.engine.cluster.decision import Decision, Effects, KubernetesEvent
from tidemill.engine.cluster.stored import Stored, StoredRun, StoredWorkflow
from tidemill.engine.cluster.view import ClusterView, Pass
from tidemill.engine.cluster.workflow_lookup import ready_workflow
from tidemill.engine.common.problems import Invalid, parse
from tidemill.engine.common.status import Cause, carried, ending_conditions, set_reason
from tidemill.engine.history import acts
from tidemill.engine.history.by_date import MISSED
from tidemill.engine.history.results import DELETED, INSTANT, NO_RUN, STILL_RUNNING, History, was_skipped
from tidemill.engine.plan import params
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import Interval, Timetable
from tidemill.text import counted

# Stepping through a cron is slow enough that a long range must not be done in one pass.
_STEPS_PER_PASS = 1000
_KEPT = ("intervals", "countedThrough", "cursor", "succeeded", "failed", "passedOver", *acts.FIELDS)

Need = Literal["run", "pass", "wait", "unknown"]


class Range:
    """The intervals that a Backfill asks for. Raises `Invalid` if it makes no sense for the workflow."""

    def __init__(self, spec: BackfillSpec, plan: Plan, workflow_created: datetime, asked_at: datetime) -> None:
        table = timetable(plan, workflow_created)
        if table is None:
            cure = "For a past date, use `tidemill run --logical-date`"
            raise Invalid.at(("spec", "workflow"), f"has no cron or every, so it has no intervals to backfill. {cure}")
        self.table: Timetable = table
        self._first, self._last = parse_bounds(spec.from_, plan.zone)[0], parse_bounds(spec.to, plan.zone)[1]
        self._asked_at = asked_at
        if self._first > self._last:
            raise Invalid.at(("spec", "to"), f"is before from ({spec.from_})")
        params.require_valid(plan.spec, spec.params)

    def after(self, logical: str | None = None) -> Iterator[Interval]:
        """Intervals that were still open when the Backfill was created are left to the schedule."""
        first = parse_time(logical) + INSTANT if logical else self._first
        return takewhile(lambda interval: interval.end <= self._asked_at, self.table.between(first, self._last))

    def left_out(self, logical: str) -> str:
        """A clause on what the user may have expected to follow the last interval, whose logical date is given."""
        following = next(iter(self.table.between(parse_time(logical) + INSTANT, self._last)), None)
        return f"; stopped before the interval of {self.date(following)}, since it had not ended" if following else ""

    def date(self, interval: Interval) -> str:
        return format_time(self.table.logical_date(interval))


def need(interval: Interval, rerun: Rerun, history: History) -> Need:
    results = {result for _, result in history.results(interval)}
    if STILL_RUNNING in results:
        return "pass" if rerun == "Missing" else "wait"
    if rerun == "All" or results & NO_RUN:
        return "run"
    if Reason.HISTORY_PRUNED in results:
        return "unknown"
    return "run" if rerun == "Failed" and results != {"Succeeded"} else "pass"


def is_cancelled(annotations: Mapping[str, str]) -> bool:
    return annotations.get(CANCELLED_ANNOTATION, "false").lower() != "false"


def _must_give_way(runs: Sequence[StoredRun], own: Collection[str]) -> bool:
    """A backfill's runs are the oldest, so they would keep all others queued until it is done."""
    # Running runs that all wait for dependsOnPast move on only after an older run, which may be the backfill's.
    reasons = {run.status.get("reason") for run in runs if run.status.get("phase") == "Running"}
    stuck = reasons == {Reason.DEPENDS_ON_PAST}
    return not stuck and any(run.status.get("reason") == Reason.MAX_ACTIVE_RUNS and run.name not in own for run in runs)


def advance_backfill(backfill: Stored[BackfillStatus], view: ClusterView, now: datetime) -> Decision[BackfillStatus]:
    """Count the runs that have ended, and create those of the next intervals as far as there is room."""
    effects = Effects(now)
    if backfill.finished:
        return Decision(backfill.status, effects)
    return _BackfillReconciler(backfill, view.noting(effects), effects).decide()


class _BackfillReconciler:
    def __init__(self, backfill: Stored[BackfillStatus], view: ClusterView, effects: Effects) -> None:
        self._backfill, self._view, self._effects = backfill, view, effects
        counts = BackfillStatus(intervals=0, succeeded=0, failed=0, passedOver=0)
        self._status = counts | carried(backfill.status, _KEPT)
        self._pass = Pass(backfill, self._status, view, effects)
        self._pending = run_outbox.undelivered(backfill.status.get("outbox", ()), view)
        self._active: list[str] = []

    def decide(self) -> Decision[BackfillStatus]:
        status = self._status
        status["phase"] = "Running" if "cursor" in status else "Queued"
        acts.record_backfill(self._pass)
        self._count_ended_runs()
        try:
            set_reason(status, self._advance())
        except Invalid as invalid:
            set_reason(status, self._finish("Failed", Reason.INVALID_BACKFILL, str(invalid)))
        # No pass follows a finished Backfill, and a run that stayed listed would never be pruned.
        if self._active and status["phase"] not in FINISHED:
            status["active"] = self._active
        if self._pending and status["phase"] not in FINISHED:
            status["outbox"] = self._pending
        status["progress"] = f"{status['succeeded'] + status['failed'] + status['passedOver']}/{status['intervals']}"
        status["conditions"] = ending_conditions(self._backfill.status, status, self._effects.now)
        return Decision(status, self._effects)

    def _count_ended_runs(self) -> None:
        uncreated = {entry["name"] for entry in self._pending}
        for name in self._backfill.status.get("active", ()):
            run = self._view.run(name)
            phase = run.status.get("phase") if run else None if name in uncreated else "Cancelled"
            if phase not in FINISHED:
                self._active.append(name)
            elif phase == "Succeeded":
                self._status["succeeded"] += 1
            else:
                self._status["failed"] += 1

    def _advance(self) -> Cause | None:
        if is_cancelled(self._backfill.annotations):
            going = len(self._active) - len(self._pending)
            left = f"; its {counted(going, 'unfinished run')} went on" if going > 0 else ""
            return self._finish("Cancelled", Reason.CANCELLED, f"stopped on request{left}")
        spec = parse(BackfillSpec, self._backfill.spec, ("spec",))
        found = ready_workflow(spec.workflow, self._view)
        if isinstance(found, Cause):
            return found
        workflow, plan = found
        if "cursor" not in self._status and (cause := restored_cause(self._backfill, workflow)):
            return cause
        wanted = Range(spec, plan, workflow.created, self._backfill.created)
        reached = (self._status.get("cursor"), self._status.get("countedThrough"))
        wanted.table = wanted.table.as_of(*map(parse_time, filter(None, reached)))
        if not self._count(wanted):
            return Cause(Reason.COUNTING, "counting its intervals")
        cause = self._create_runs(spec, wanted, workflow, plan)
        refusal = run_outbox.deliver(self._pass, map(self._with_act, self._pending), workflow)
        return refusal or cause or self._stall()

    def _with_act(self, entry: PendingRun) -> PendingRun:
        """The act is added only now, since an outbox of many runs could not hold its note for each."""
        act, spec = acts.last_act(self._status.get("acts", ()), "Backfill"), entry["spec"]
        return {**entry, "spec": spec | {"origin": spec["origin"] | {"act": act}}} if act else entry

    def _stall(self) -> Cause | None:
        """Why the Backfill stands still, if all its runs wait for dependsOnPast."""
        runs = [self._view.run(name) for name in self._active]
        if runs and runs[0] and all(run and run.status.get("reason") == Reason.DEPENDS_ON_PAST for run in runs):
            return Cause(Reason.DEPENDS_ON_PAST, f"{runs[0].name} is held: {runs[0].status.get('message', '')}")
        return None

    def _count(self, wanted: Range) -> bool:
        status = self._status
        found = list(islice(wanted.after(status.get("countedThrough")), _STEPS_PER_PASS))
        status["intervals"] += len(found)
        if not status["intervals"]:
            raise Invalid.at(("spec",), "no interval that has ended has a logical date from `from` to `to`")
        if status["intervals"] > MAX_BACKFILL_INTERVALS:
            raise Invalid.at(("spec",), f"covers more than the limit of {MAX_BACKFILL_INTERVALS:,} intervals; split it")
        if found:
            status["countedThrough"] = wanted.date(found[-1])
        return len(found) < _STEPS_PER_PASS

    def _create_runs(self, spec: BackfillSpec, wanted: Range, workflow: StoredWorkflow, plan: Plan) -> Cause | None:
        status, runs = self._status, self._view.runs_of(workflow.name)
        history = History(workflow, plan, runs)
        others_wait = _must_give_way(runs, set(self._active))
        room = min(spec.max_active_runs, plan.spec.max_active_runs)
        for steps, interval in enumerate(wanted.after(status.get("cursor"))):
            action = need(interval, spec.rerun, history)
            if steps == _STEPS_PER_PASS or (action == "run" and len(self._active) >= room):
                return None
            if action == "run" and others_wait:
                return Cause(Reason.GIVING_WAY, "other runs of the workflow are queued, and go first")
            if action == "wait":
                return Cause(Reason.RUN_ACTIVE, f"waiting for the unfinished run of {wanted.date(interval)}")
            if action == "unknown" and self._active:
                return None
            if action == "unknown":
                message = f"whether {wanted.date(interval)} has run is no longer known; use rerun: All, or a later from"
                return self._finish("Failed", Reason.HISTORY_PRUNED, message)
            status["phase"], status["cursor"] = "Running", wanted.date(interval)
            if action == "pass":
                status["passedOver"] += 1
                continue
            entry = self._new_run(workflow, wanted.table.logical_date(interval), interval, history)
            entry["spec"] |= {key: value for key, value in spec.manifest().items() if key in ("params", "emit")}
            self._pending.append(entry)
            self._active.append(entry["name"])
        if self._active:
            return None
        status["intervals"] = status["succeeded"] + status["failed"] + status["passedOver"]
        if status["failed"]:
            message = f"{status['failed']} of its runs did not succeed; to repeat them, backfill with rerun: Failed"
            oldest = next(wanted.after(), None)
            if oldest and (horizon := history.by_date().spans_forgotten_before) and oldest.start < horizon:
                message += (
                    f" from {format_time(horizon)}, and with rerun: All before that, where results are no longer known"
                )
            return self._finish("Failed", Reason.RUNS_FAILED, message)
        message = f"ran {status['succeeded']}, and {status['passedOver']} needed no run"
        left_out = wanted.left_out(status["cursor"]) if "cursor" in status else ""
        return self._finish("Succeeded", Reason.DONE, message + left_out)

    def _new_run(self, workflow: StoredWorkflow, logical: datetime, interval: Interval, history: History) -> PendingRun:
        named = partial(run_outbox.pending_run, workflow, "backfill", logical, interval)
        results = {result for _, result in history.results(interval)}
        if results - NO_RUN:
            return named(self._backfill.first_uid)
        # An interval's first run has the name that the schedule would give it, so that only one of them creates it.
        entry = named()
        namesake = self._view.run(entry["name"])
        pruned = digest(entry["name"]) in workflow.status.get("pruned", "")
        if DELETED in results and (namesake or pruned):
            return named(self._backfill.first_uid)
        taken = was_skipped(namesake.status) if namesake else pruned
        return named(MISSED) if MISSED in results and taken else entry

    def _finish(self, phase: RunPhase, reason: Reason, message: str) -> Cause:
        self._status["phase"] = phase
        self._effects.kubernetes_events.append(KubernetesEvent(f"Backfill{phase}", message, warning=phase == "Failed"))
        return Cause(reason, message)
