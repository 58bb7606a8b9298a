"""One task of a run, or one instance of it."""

from contextlib import suppress
from typing import Any

from tidemill.api.base import Json
from tidemill.client.attempts import read_attempts
from tidemill.client.cluster import Cluster
from tidemill.client.tasks import child_run, read_outputs, read_values, resolve, start_deadline, status_of
from tidemill.engine.common.value_fields import items_in
from tidemill.engine.common.written import COMPACT, dumps, text_of
from tidemill.engine.task import for_each
from tidemill.engine.task.table import TaskRef
from tidemill.engine.template import TemplateError
from tidemill.kube.errors import ApiError, NotFound
from tidemill.manifests.dumper import dump
from tidemill.ui.backend import Backend, Query, number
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
        **pick(task_status, "message", "exitCode", "retryAt", "nextCheckAt", "worker"),
        "childRun": child_run(task, task_status),
        "startBy": start_deadline(task, task_status),
        "name": str(ref),
        "parent": None if ref.map_index is None else ref.task,
        "hasLog": has_log,
        "attempts": attempts[-_MOST_ATTEMPTS:],
        "fans": fans,
        "item": await _item(cluster, run, ref),
        "output": await _output(cluster, run, ref),
        "hasFiles": bool(task and task.files),
        "hasSource": bool(task and task.code and code),
        "commit": code.commit if code else None,
        "outlets": task and task.outlets,
        "definition": task and dump({"name": task.name} | task.manifest()),
    }


async def items(backend: Backend, query: Query) -> Json:
    """Of a long list, those that went wrong or are unfinished come first."""
    run, name, wanted = await backend.run(query), query.get("task", ""), query.get("find", "").casefold()
    status, values = status_of(TaskRef(name), run.get("status", {})), await _items(backend.cluster_of(run), run, name)

    def text(index: int) -> str:
        return dumps(values[index], separators=COMPACT) if values else ""

    chosen = [
        (index, each)
        for index, each in enumerate(for_each.unpack(status))
        if query.get("state") in (None, each.get("phase"))
        and (not wanted or wanted in f"[{index}] {text(index)}".casefold())
    ]
    if len(chosen) > _MOST_INSTANCES:
        chosen.sort(key=lambda each: (each[1].get("phase") != "Failed", each[1].get("phase") == "Succeeded"))
    shown = chosen[: min(number(query, "limit", _MOST_INSTANCES), 25 * _MOST_INSTANCES)]
    return {
        "rows": [task_summary(each) | {"index": index, "item": text(index)[:200]} for index, each in shown],
        "chosen": len(chosen),
    }


async def _items(cluster: Cluster, run: Json, task: str) -> list[Any]:
    """Empty if the task has none yet, or they cannot be read."""
    status = status_of(TaskRef(task), run.get("status", {}))
    if "items" in status:
        return items_in(status)
    with suppress(ApiError, TemplateError):
        return (await read_values(cluster, run)).items(task, status) if "count" in status else []
    return []


async def _item(cluster: Cluster, run: Json, ref: TaskRef) -> str | None:
    if ref.map_index is None or ref.map_index >= len(values := await _items(cluster, run, ref.task)):
        return None
    return dumps(values[ref.map_index], separators=COMPACT)[:_LONGEST_OUTPUT]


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
