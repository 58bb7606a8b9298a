"""One run."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice

from tidemill.api.base import Json
from tidemill.api.task_status import TaskStatus
from tidemill.client.acts import record_of
from tidemill.client.advice import advice_for
from tidemill.client.approvals import approvers_of, asking, question_of
from tidemill.client.explanation import refusal
from tidemill.client.hints import worker_hints
from tidemill.client.tasks import is_stuck, refs_where, status_of
from tidemill.engine.cluster.task_pages import pages_named
from tidemill.engine.task.table import TaskRef
from tidemill.ui.backend import Backend, Query
from tidemill.ui.views.summaries import pick, run_summary, task_summary, zone_of

_MOST_NAMED, _MOST_APPROVALS, _MOST_REQUESTS = 8, 200, 20


async def overview(backend: Backend, query: Query) -> Json:
    run = await backend.run(query)
    spec, status = run["spec"], run.get("status", {})
    statuses, origin, reason = status.get("tasks", {}), spec.get("origin", {}), status.get("reason", "")
    failures = [ref for name, each in statuses.items() for ref in refs_where(_has_failed, name, each)]
    stuck = [ref for name, each in statuses.items() for ref in refs_where(is_stuck, name, each)]
    approvals = list(asking(status))
    names = {"run": run["metadata"]["name"], "name": spec["workflow"]}
    return {
        **run_summary(run),
        **pick(spec, "workflow", "params"),
        **pick(status, "reason", "message", "intervalStart", "intervalEnd", "stopping", "lateSince"),
        "timezone": await zone_of(backend, run),
        "advice": advice_for("run", reason, **names),
        "hints": [asdict(each) for each in (*refusal(status), *worker_hints(status, datetime.now(UTC)))],
        "hasUnreadPages": bool(pages_named(status)),
        "parent": origin.get("parent"),
        "datasets": sorted({event["dataset"] for event in origin.get("events", ()) if "dataset" in event}),
        "tasks": {name: task_summary(task_status) for name, task_status in statuses.items()},
        "failures": _named(failures),
        "stuck": _named(stuck),
        "approvals": [_approval(ref, status_of(ref, status)) for ref in approvals[:_MOST_APPROVALS]],
        "approvalCount": len(approvals),
        "pending": list(islice(_requests(run, refused=False), _MOST_REQUESTS)),
        "refused": list(islice(_requests(run, refused=True), _MOST_REQUESTS)),
        "record": record_of(status),
        "denials": await backend.denials(run["metadata"]["namespace"]),
    }


def _approval(ref: TaskRef, status: TaskStatus) -> Json:
    return {"task": str(ref), "message": question_of(status), "approvers": approvers_of(status)}


def _has_failed(status: TaskStatus) -> bool:
    return status["phase"] == "Failed"


def _named(refs: list[TaskRef]) -> Json:
    return {"names": list(map(str, refs[:_MOST_NAMED])), "count": len(refs)}


def _requests(run: Json, *, refused: bool) -> Iterator[Json]:
    """Those that were refused, or else those that have no answer yet."""
    answers = run.get("status", {}).get("requests", {})
    for key, request in (run["spec"].get("requests") or {}).items():
        answer = answers.get(key)
        if answer != "Done" and refused == (answer is not None):
            yield {"id": key, **pick(request, "action", "tasks"), "why": answer and answer.removeprefix("Refused: ")}
