"""One task of a run, or one instance of it."""

from tidemill.api.base import Json
from tidemill.api.task_status import TaskStatus
from tidemill.client.attempts import read_attempts
from tidemill.client.cluster import Cluster
from tidemill.client.tasks import read_outputs, resolve, status_of
from tidemill.engine.common.value_fields import items_in
from tidemill.engine.common.written import COMPACT, dumps, text_of
from tidemill.engine.task import for_each
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import ApiError, NotFound
from tidemill.manifests.dumper import dump
from tidemill.ui.backend import Backend, Query
from tidemill.ui.views.summaries import pick, task_summary

_MOST_INSTANCES, _MOST_ATTEMPTS, _LONGEST_OUTPUT = 200, 50, 300_000


def state_of(backend: Backend, query: Query) -> object:
    status = (backend.live_run(query) or {}).get("status", {})
    return status.get("revision"), status_of(TaskRef.parse(query.get("task", "")), status)


async def details(backend: Backend, query: Query) -> Json:
    run, ref = await backend.run(query), TaskRef.parse(query.get("task", ""))
    graph, cluster, status = await backend.graph(run), backend.cluster_of(run), run.get("status", {})
    if resolve(str(ref), graph, status) != [ref]:
        raise NotFound(f"{ref} is a group; choose one of its tasks")
    task, task_status = graph.task(ref.task), status_of(ref, status)
    fans = ref.map_index is None and (task.is_mapped if task else "count" in task_status)
    has_log = not fans and (task is None or task.has_pod)
    attempts = await read_attempts(cluster, run, ref, task, task_status) if has_log else []
    code = graph.plan and graph.plan.spec.code
    return {
        **task_summary(task_status),
        **pick(task_status, "message", "exitCode", "retryAt", "nextCheckAt", "childRun"),
        "name": str(ref),
        "parent": None if ref.map_index is None else ref.task,
        "hasLog": has_log,
        "attempts": attempts[-_MOST_ATTEMPTS:],
        "instances": instances(task_status) if fans else None,
        "output": await _output(cluster, run, ref),
        "hasFiles": bool(task and task.files),
        "hasSource": bool(task and task.code and code),
        "commit": code.commit if code else None,
        "outlets": task and task.outlets,
        "definition": task and dump({"name": task.name} | task.manifest()),
    }


def instances(status: TaskStatus) -> list[Json]:
    """Of a long list, those that went wrong or are unfinished come first."""
    items, statuses = items_in(status) if "items" in status else [], list(enumerate(for_each.unpack(status)))
    if len(statuses) > _MOST_INSTANCES:
        statuses.sort(key=lambda each: (each[1].get("phase") != "Failed", each[1].get("phase") == "Succeeded"))
    return [
        task_summary(each) | {"index": index, "item": dumps(items[index], separators=COMPACT)[:200] if items else None}
        for index, each in statuses[:_MOST_INSTANCES]
    ]


async def _output(cluster: Cluster, run: Json, ref: TaskRef) -> str | None:
    if status_of(ref, run.get("status", {})).get("phase") != "Succeeded":
        return None
    try:
        value = (await read_outputs(cluster, run, [ref]))[str(ref)]
    except (NotFound, ApiError) as error:
        return f"(not shown: {error})"
    if value is None:
        return None
    text = text_of(value)
    rest = f"\n… for all of it: tidemill output {run['metadata']['name']} {ref}"
    return text[:_LONGEST_OUTPUT] + (rest if len(text) > _LONGEST_OUTPUT else "")
