"""What a dialog says before a request is made."""

import asyncio
from contextlib import suppress

from tidemill.api.base import Json
from tidemill.api.kinds import RUN, WORKFLOW
from tidemill.api.limits import MAX_TASKS
from tidemill.api.run import Request, RunStatus
from tidemill.client.approvals import question_of
from tidemill.client.effects import Touched, changed_tasks, touched_by
from tidemill.client.tasks import status_of
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.problems import Invalid, parse
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run.selection import Refused
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import KubeError
from tidemill.text import some
from tidemill.ui.backend import Backend, Query, revision_of
from tidemill.ui.views import subject

_MOST_SHOWN = 100


def versions(backend: Backend, query: Query) -> object:
    run = backend.live_run(query)
    workflow = run and backend.cache.find(WORKFLOW, run["metadata"]["namespace"], run["spec"]["workflow"])
    return subject.version(backend, {**query, "of": "run"}), workflow and revision_of(workflow)


async def of_request(backend: Backend, query: Query) -> Json:
    """It has no `tasks` and no `refusal` where the outcome cannot be told."""
    run = await backend.run(query)
    status, plan, todays = run.get("status", {}), (await backend.graph(run)).plan, await _todays_plan(backend, run)
    changed = changed_tasks(plan, todays) if plan and todays else None
    about: Json = {"changed": None if changed is None else {"tasks": some(changed)}}
    # Requests that wait, and a rerun of a run that is stopping, meet another run than the one seen here.
    is_unsettled = Stored.of(RUN, run).request_arrivals or ("stopping" in status and query.get("action") == "Rerun")
    if not (plan := todays if query.get("latest") else plan) or "revision" not in status or is_unsettled:
        return about
    flags = {flag: bool(query.get(flag)) for flag in ("downstream", "latest", "failed")}
    try:
        tasks = [query["task"]] if "task" in query else None
        request = parse(Request, {"action": query.get("action"), "tasks": tasks, **flags})
        touched = await asyncio.to_thread(touched_by, request, status, plan)
    except (Refused, Invalid) as refusal:
        return about | {"refusal": str(refusal)}
    return about | (_questions if request.action in ("Approve", "Reject") else _tasks)(touched, status)


async def _todays_plan(backend: Backend, run: Json) -> Plan | None:
    with suppress(KubeError):
        workflow = backend.cache.get(WORKFLOW, run["metadata"]["namespace"], run["spec"]["workflow"])
        return (await backend.graph(workflow)).plan
    return None


def _tasks(touched: list[Touched], status: RunStatus) -> Json:
    def detail(task: str, indexes: list[int]) -> str | None:
        count = status_of(TaskRef(task), status).get("count", 0)
        if not indexes:
            return None
        if len(indexes) == count > 1:
            return f"all {count:,} items"
        return f"{len(indexes):,} of {count:,} items: {some([f'[{at}]' for at in indexes], 8)}"

    shown = [{"name": each.task, "detail": detail(*each)} for each in touched[:_MOST_SHOWN]]
    return {"tasks": shown, "count": len(touched)}


def _questions(touched: list[Touched], status: RunStatus) -> Json:
    refs = [TaskRef(task, at) for task, indexes in touched for at in indexes or (None,)]
    shown = [{"name": str(ref), "detail": question_of(status_of(ref, status))} for ref in refs[:_MOST_SHOWN]]
    # An item that begins to wait while the dialog is being read must not be answered unseen.
    return {"tasks": shown, "count": len(refs), "exactly": list(map(str, refs)) if len(refs) <= MAX_TASKS else None}
