"""The run that an alert is about. No metric names a run, so an alert's link names the workflow and the trouble."""

from collections.abc import Callable

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.client.runs import finished
from tidemill.client.tasks import refs_where
from tidemill.ui.backend import Backend, Query
from tidemill.ui.views.summaries import run_summary

_RUNS_SEARCHED = 200


def _starting(run: Json) -> str | None:
    statuses = run.get("status", {}).get("tasks", {})
    refs = (refs_where(lambda each: each["phase"] == "Starting", *task) for task in statuses.items())
    return next((str(ref) for of_task in refs for ref in of_task), None)


_GOING_ON: dict[str, Callable[[Json], object]] = {
    "late": lambda run: "lateSince" in run.get("status", ()),
    "starting": _starting,
}


async def run_of(backend: Backend, query: Query) -> Json:
    """The run that failed last, or the oldest that is late or starting. None is left once the trouble has passed."""
    metadata = backend.subject(WORKFLOW, query)["metadata"]
    runs = backend.cache.runs_of(metadata["namespace"], metadata["name"])
    if has_trouble := _GOING_ON.get(query.get("trouble", "")):
        run = next((each for each in runs if not finished(each) and has_trouble(each)), None)
    else:
        page, _ = await backend.history({**query, "phase": "Failed"}, _RUNS_SEARCHED)
        failed = (each for each in (*runs, *page.runs) if each.get("status", {}).get("phase") == "Failed")
        run = max(failed, key=lambda each: str(each["status"].get("finishedAt", "")), default=None)
    return {"run": run and run_summary(run), "task": run and _starting(run)}
