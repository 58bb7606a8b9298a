"""The few facts about a workflow, run or task that lists show."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from tidemill.api.base import Json
from tidemill.api.kinds import RUN, WORKFLOW
from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.workflow import written_status
from tidemill.client.approvals import pending_approvals
from tidemill.client.history import zone_in
from tidemill.client.stored import first_uid, is_pruned
from tidemill.client.tasks import is_stuck, refs_where
from tidemill.client.workflows import is_restored
from tidemill.engine.cluster.signatures import suspends
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.status import find_condition
from tidemill.engine.task import for_each
from tidemill.engine.task.state import TaskState, classify
from tidemill.ui.backend import Backend

_BLAMED = re.compile(r"task (\S+) failed: ")


def pick(source: Mapping[str, Any], *keys: str) -> Json:
    return {key: source[key] for key in keys if key in source}


def identity(found: Json) -> Json:
    return pick(found["metadata"], "namespace", "name")


def workflow_summary(workflow: Json) -> Json:
    spec, status = workflow["spec"], written_status(workflow)
    return {
        **identity(workflow),
        **workflow_health(workflow),
        **pick(spec, "description", "owner", "tags"),
        **pick(status, "nextRunAt", "reason", "message"),
        "timezone": str(zone_in(workflow)),
        "schedule": status.get("schedule") or _unchecked_schedule(spec.get("schedule", {})),
        "unseen": not status,
        "suspendedInSpec": spec.get("suspend", False),
    }


def workflow_health(workflow: Json) -> Json:
    """The part of the summary that the list of workflows needs of all of them, and not only of those that it shows."""
    status = workflow.get("status", {})
    ready = find_condition(status, "Ready") or {}
    return {
        "problem": ready["message"] if ready.get("status") == "False" else None,
        "failing": status.get("lastResult", {}).get("phase") == "Failed",
        "suspended": suspends(workflow["spec"], workflow["metadata"].get("annotations", {})) or is_restored(workflow),
    }


def _unchecked_schedule(schedule: Json) -> str | None:
    """The status names it only once the workflow is ready."""
    every = f"every {schedule['every']}" if "every" in schedule else None
    return schedule.get("cron") or every or ("on datasets" if "datasets" in schedule else None)


def run_summary(run: Json) -> Json:
    status = run.get("status", {})
    phase = status.get("phase", "Queued")
    return {
        **identity(run),
        **pick(status, "trigger", "logicalDate", "startedAt", "restartedAt", "finishedAt", "progress"),
        "phase": phase,
        "pruned": is_pruned(run),
        # A name that somebody chose may be given to a later run.
        "uid": first_uid(run) if is_pruned(run) and Stored.of(RUN, run).named_by_user else None,
        "failed": culprit(status) if phase == "Failed" else None,
        "asking": next((str(each.first) for each in pending_approvals(status)), None) if phase == "Running" else None,
    }


async def zone_of(backend: Backend, run: Json) -> str:
    """The zone of a run's logical dates: its workflow's, or else the one that it ran with."""
    workflow = backend.cache.find(WORKFLOW, run["metadata"]["namespace"], run["spec"]["workflow"])
    plan = None if workflow else (await backend.graph(run)).plan
    return str(plan.zone if plan else zone_in(workflow))


def last_run(workflow: Json, runs: list[Json], has_store: bool) -> Json | None:
    """The run that the status names, even if it has been pruned. Before any has started, the newest."""
    named = workflow.get("status", {}).get("lastRun")
    if not named:
        return run_summary(runs[-1]) if runs else None
    run = next((each for each in runs if each["metadata"]["name"] == named["name"]), None)
    return run_summary(run) if run else identity(workflow) | named | {"gone": not has_store}


def task_summary(status: TaskStatus) -> Json:
    summary = pick(status, "phase", "reason", "attempt", "startedAt", "finishedAt", "count", "progress")
    if is_stuck(status) or classify(status) is TaskState.DEFERRED:
        summary["state"] = "Stuck" if is_stuck(status) else "Deferred"
    if "count" in status:
        summary["counts"] = counts = Counter[str]()
        for span, each in for_each.ranges(status):
            counts[each["phase"]] += len(span)
    return summary


def culprit(status: RunStatus) -> str | None:
    """The task that failed the run. The operator names it, and knows which tasks were allowed to fail."""
    statuses, blamed = status.get("tasks", {}), _BLAMED.match(status.get("message", ""))
    return next(failed(pick(statuses, blamed[1]) if blamed else statuses), None)


def failed(statuses: Mapping[str, TaskStatus]) -> Iterator[str]:
    """The failed tasks, latest first: a task that was allowed to fail tends to fail before the fatal one."""
    names = [name for name, status in statuses.items() if status.get("phase") == "Failed"]
    names.sort(key=lambda name: statuses[name].get("finishedAt", ""), reverse=True)
    for name in names:
        yield str(next(refs_where(lambda each: each["phase"] == "Failed", name, statuses[name]), name))
