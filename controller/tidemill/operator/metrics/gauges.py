"""The gauges and totals that are read from stored Workflows, Datasets and Pools, so that a restart changes none."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from tidemill.api import kinds
from tidemill.api.run import FINISHED
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.engine.cluster.deletion import awaits_store, is_settled
from tidemill.engine.cluster.stored import StoredDataset, StoredObject, StoredRun, StoredWorkflow
from tidemill.engine.cluster.view import Installation
from tidemill.engine.common.status import find_condition
from tidemill.engine.history.results import ended_at
from tidemill.engine.history.totals import SKIPPED_INTERVALS, last_failures
from tidemill.engine.task import for_each
from tidemill.engine.task.state import TaskState, classify
from tidemill.engine.task.table import TaskRef
from tidemill.engine.workflow.triggers import is_suspended
from tidemill.operator.cache.objects import Cache
from tidemill.operator.metrics.text import heading, identity, label, sample

_MEANINGS = {
    "workflow_info": "Always 1, with the workflow's owner.",
    "workflow_created_timestamp_seconds": "When the workflow was created.",
    "workflow_last_failure_timestamp_seconds": "When the workflow last had a failure of this reason.",
    "runs_total": "Finished runs.",
    "intervals_skipped_total": "Intervals that got no run.",
    "workflow_ready": "1 if the workflow can run.",
    "workflow_suspended": "1 if the workflow is suspended.",
    "workflow_last_success_timestamp_seconds": "When a run last succeeded.",
    "workflow_next_run_timestamp_seconds": "When the next scheduled run is due.",
    "runs_active": "Unfinished runs.",
    "runs_late": "Runs past alertAfter that are unfinished or not yet created.",
    "runs_unstored": "Runs that have ended and that the server has yet to store.",
    "runs_unstored_oldest_seconds": "How long ago the first of those ended.",
    "tasks_active": "Unfinished tasks that have been reached.",
    "task_starting_seconds": "The longest that a task has now been Starting.",
    "pool_slots": "The pool's size.",
    "pool_slots_used": "Slots that tasks hold.",
    "pool_slots_waiting": "Slots that queued tasks ask for.",
    "dataset_updated_timestamp_seconds": "When the last event came.",
    "dataset_created_timestamp_seconds": "When the dataset was created.",
    "dataset_events_total": "Events stored.",
    "dataset_fresh": "0 if the dataset has had no event within its freshness, else 1.",
}
_RUN_PHASES = {phase: label("phase", phase) for phase in ("Queued", "Running")}
_RESULTS = {phase: label("phase", phase) for phase in ("Succeeded", "Failed", "Cancelled")}
_TASK_PHASES = {phase: label("phase", phase) for phase in ("Queued", "Starting", "Running", "Waiting", "Retrying")}


class Reading:
    """One scrape's walk over the cache, which may change wherever the walk yields."""

    def __init__(
        self, cache: Cache, now: datetime, first_seen: dict[str, datetime], installation: Installation
    ) -> None:
        self._installation = installation
        self._cache, self._now, self._seen_earlier = cache, now, first_seen
        self._lines: dict[str, list[str]] = {name: [] for name in _MEANINGS}
        self._labels = ""
        self.first_seen: dict[str, datetime] = {}
        """When a scrape first saw each starting attempt that has no stored time, as when a quota refuses its Job."""

    def text(self, objects: Sequence[StoredObject]) -> Iterator[str]:
        """An empty piece is only a chance to pause."""
        for stored in objects:
            self._labels = identity(stored)
            if stored.kind is kinds.WORKFLOW:
                self._workflow(stored)
                yield from self._runs(stored)
            elif stored.kind is kinds.DATASET:
                self._dataset(stored)
            else:
                self._pool(stored)
            yield ""
        for name, meaning in _MEANINGS.items():
            yield heading(name, "counter" if name.endswith("_total") else "gauge", meaning)
            yield from self._lines.pop(name)

    def _set(self, name: str, value: float, further: str = "") -> None:
        self._lines[name].append(sample(name, self._labels + further, value))

    def _set_time(self, name: str, time: str | None) -> None:
        if time:
            self._set(name, parse_time(time).timestamp())

    def _workflow(self, workflow: StoredWorkflow) -> None:
        self._set("workflow_info", 1, label("owner", workflow.spec.get("owner", "")))
        self._set("workflow_ready", int(_truth(workflow, "Ready") == "True"))
        self._set("workflow_suspended", int(is_suspended(workflow)))
        self._set_time("workflow_last_success_timestamp_seconds", workflow.status.get("lastSuccessAt"))
        self._set_time("workflow_next_run_timestamp_seconds", workflow.status.get("nextRunAt"))
        self._set("workflow_created_timestamp_seconds", workflow.created.timestamp())
        totals = workflow.status.get("totals", {})
        self._set("intervals_skipped_total", totals.get(SKIPPED_INTERVALS, 0))
        for phase, further in _RESULTS.items():
            self._set("runs_total", totals.get(phase, 0), further)

    def _runs(self, workflow: StoredWorkflow) -> Iterator[str]:
        runs, tasks = dict.fromkeys(_RUN_PHASES, 0), dict.fromkeys(_TASK_PHASES, 0)
        late, starting = int(_next_run_is_late(workflow)), self._now
        # A Workflow takes over the failures of its runs only at its next pass.
        failures = [workflow.status["lastFailures"]] if "lastFailures" in workflow.status else []
        unstored = []
        for run in self._cache.children(kinds.RUN, workflow.namespace, workflow.name):
            if "lastFailures" in run.status:
                failures.append(run.status["lastFailures"])
            phase = run.status.get("phase", "Queued")
            if phase in FINISHED and awaits_store(run, self._installation) and is_settled(run):
                unstored.append(ended_at(run))
            if phase in FINISHED or run.deleting:
                continue
            runs[phase] += 1
            late += "lateSince" in run.status
            for ref, count, status in _task_instances(run):
                if status.get("phase") in tasks:
                    tasks[status["phase"]] += count
                if status.get("phase") == "Starting":
                    starting = min(starting, self._starting_since(run, ref, status))
            yield ""
        for reason, time in last_failures(failures).items() if failures else ():
            self._set("workflow_last_failure_timestamp_seconds", parse_time(time).timestamp(), label("reason", reason))
        self._set("runs_late", late)
        if unstored:
            self._set("runs_unstored", len(unstored))
            self._set("runs_unstored_oldest_seconds", (self._now - min(unstored)).total_seconds())
        for phase, count in runs.items():
            self._set("runs_active", count, _RUN_PHASES[phase])
        if runs["Running"]:
            self._set("task_starting_seconds", (self._now - starting).total_seconds())
            for phase, count in tasks.items():
                self._set("tasks_active", count, _TASK_PHASES[phase])

    def _starting_since(self, run: StoredRun, ref: TaskRef, status: TaskStatus) -> datetime:
        # `startingSince` leaves out the waits that have no timeout, and those are the ones that can last for ever.
        if job := self._cache.jobs.jobs.get(status.get("jobUID", "")):
            return parse_time(job.created)
        if "startingSince" in status:
            return parse_time(status["startingSince"])
        attempt = f"{run.uid}/{ref}/{status.get('attempt')}"
        return self.first_seen.setdefault(attempt, self._seen_earlier.get(attempt, self._now))

    def _dataset(self, dataset: StoredDataset) -> None:
        self._set("dataset_fresh", int(_truth(dataset, "Fresh") != "False"))
        self._set_time("dataset_updated_timestamp_seconds", dataset.status.get("updatedAt"))
        self._set("dataset_created_timestamp_seconds", dataset.created.timestamp())
        self._set("dataset_events_total", dataset.status.get("version", 0))

    def _pool(self, pool: StoredObject) -> None:
        self._set("pool_slots", pool.spec.get("slots", 0))
        self._set("pool_slots_used", pool.status.get("used", 0))
        self._set("pool_slots_waiting", pool.status.get("waiting", 0))


def _truth(stored: StoredObject, condition: str) -> str | None:
    return (find_condition(stored.status, condition) or {}).get("status")


def _next_run_is_late(workflow: StoredWorkflow) -> bool:
    due, late_through = workflow.status.get("nextRunAt"), workflow.status.get("lateThrough")
    return bool(due and late_through and parse_time(due) <= parse_time(late_through))


def _task_instances(run: StoredRun) -> Iterator[tuple[TaskRef, int, TaskStatus]]:
    """Each unfinished task, or each range of its instances: the first one, how many there are, and their status."""
    for name, status in run.tasks.items():
        if classify(status) is not TaskState.FINISHED:
            for span, each in for_each.task_instances(status):
                yield TaskRef(name, span[0]), len(span), each
