"""One run."""

from itertools import islice

from tidemill.api.base import Json
from tidemill.client.approvals import pending_approvals
from tidemill.ui.backend import Backend, Query
from tidemill.ui.views.summaries import failed, pick, run_summary, task_summary

_MOST_NAMED = 5


async def overview(backend: Backend, query: Query) -> Json:
    run = await backend.run(query)
    spec, status = run["spec"], run.get("status", {})
    statuses, origin = status.get("tasks", {}), spec.get("origin", {})
    return {
        **run_summary(run),
        **pick(spec, "workflow", "params"),
        **pick(status, "reason", "message", "intervalStart", "intervalEnd", "stopping", "lateSince"),
        "parent": origin.get("parent"),
        "datasets": sorted({event["dataset"] for event in origin.get("events", ()) if "dataset" in event}),
        "tasks": {name: task_summary(task_status) for name, task_status in statuses.items()},
        "failures": list(islice(failed(statuses), _MOST_NAMED)),
        "approvals": [
            {"task": str(approval.first), "message": approval.question}
            for approval in islice(pending_approvals(status), _MOST_NAMED)
        ],
        "denials": await backend.denials(run["metadata"]["namespace"]),
    }
