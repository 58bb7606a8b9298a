"""The few facts about a workflow, run or task that lists show."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from tidemill.api.base import Json
from tidemill.api.kinds import RUN, WORKFLOW
from tidemill.api.task_status import TaskStatus
from tidemill.api.workflow import written_status
from tidemill.client.approvals import pending_approvals
from tidemill.client.stored import first_uid, is_pruned
from tidemill.client.tasks import refs_where
from tidemill.client.workflows import is_restored
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.status import find_condition
from tidemill.engine.task import for_each
from tidemill.engine.workflow.triggers import is_suspended


def pick(source: Mapping[str, Any], *keys: str) -> Json:
    return {key: source[key] for key in keys if key in source}


def identity(found: Json) -> Json:
    return pick(found["metadata"], "namespace", "name")


def workflow_summary(workflow: Json) -> Json:
    spec, status = workflow["spec"], written_status(workflow)
    ready = find_condition(status, "Ready") or {}
    return {
        **identity(workflow),
        **pick(spec, "description", "owner", "tags", "timezone"),
        **pick(status, "nextRunAt", "reason", "message"),
        "schedule": status.get("schedule") or _unchecked_schedule(spec.get("schedule", {})),
        "problem": ready["message"] if ready.get("status") == "False" else None,
        "unseen": not status,
        "failing": status.get("lastResult", {}).get("phase") == "Failed",
        "suspended": is_suspended(Stored.of(WORKFLOW, workflow)) or is_restored(workflow),
        "suspendedInSpec": spec.get("suspend", False),
    }


def _unchecked_schedule(schedule: Json) -> str | None:
    """The status names it only once the workflow is ready."""
    every = f"every {schedule['every']}" if "every" in schedule else None
    return schedule.get("cron") or every or ("on datasets" if "datasets" in schedule else None)


def run_summary(run: Json) -> Json:
    status = run.get("status", {})
    phase, statuses = status.get("phase", "Queued"), status.get("tasks", {})
    return {
        **identity(run),
        **pick(status, "trigger", "logicalDate", "startedAt", "finishedAt", "progress"),
        "phase": phase,
        "pruned": is_pruned(run),
        # A name that somebody chose may be given to a later run.
        "uid": first_uid(run) if is_pruned(run) and Stored.of(RUN, run).named_by_user else None,
        "failed": next(failed(statuses), None) if phase == "Failed" else None,
        "asking": next((str(each.first) for each in pending_approvals(status)), None) if phase == "Running" else None,
    }


def last_run(workflow: Json, runs: list[Json], has_store: bool) -> Json | None:
    """The run that the status names, even if it has been pruned. Before any has started, the newest."""
    named = workflow.get("status", {}).get("lastRun")
    if not named:
        return run_summary(runs[-1]) if runs else None
    run = next((each for each in runs if each["metadata"]["name"] == named["name"]), None)
    return run_summary(run) if run else identity(workflow) | named | {"gone": not has_store}


def task_summary(status: TaskStatus) -> Json:
    summary = pick(status, "phase", "reason", "attempt", "startedAt", "finishedAt", "count", "progress")
    if "count" in status:
        summary["counts"] = counts = Counter[str]()
        for span, each in for_each.ranges(status):
            counts[each["phase"]] += len(span)
    return summary


def failed(statuses: Mapping[str, TaskStatus]) -> Iterator[str]:
    """The failed tasks, latest first: a task that was allowed to fail tends to fail before the fatal one."""
    names = [name for name, status in statuses.items() if status.get("phase") == "Failed"]
    names.sort(key=lambda name: statuses[name].get("finishedAt", ""), reverse=True)
    for name in names:
        yield str(next(refs_where(lambda each: each["phase"] == "Failed", name, statuses[name]), name))
