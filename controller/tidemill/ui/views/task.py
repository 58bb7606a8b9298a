"""One task of a run, or one instance of it."""

import shlex
from contextlib import suppress

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.kinds import RUN
from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.client.cluster import Cluster
from tidemill.client.runs import list_pods
from tidemill.client.tasks import read_outputs, resolve, status_of
from tidemill.engine.common.value_fields import items_in
from tidemill.engine.common.written import COMPACT, dumps, text_of
from tidemill.engine.jobs.command import PIPEFAIL
from tidemill.engine.jobs.masking import without_masking
from tidemill.engine.task import for_each
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import ApiError, NotFound
from tidemill.manifests.dumper import dump
from tidemill.protocol import is_supervised
from tidemill.ui.backend import Backend, Query
from tidemill.ui.views.summaries import pick, task_summary

_MOST_INSTANCES, _MOST_ATTEMPTS, _LONGEST_OUTPUT = 200, 50, 300_000


def state_of(backend: Backend, query: Query) -> object:
    status = backend.subject(RUN, query).get("status", {})
    return status.get("revision"), status_of(TaskRef.parse(query.get("task", "")), status)


async def details(backend: Backend, query: Query) -> Json:
    run, ref = backend.subject(RUN, query), TaskRef.parse(query.get("task", ""))
    graph, cluster, status = await backend.graph(run), backend.cluster_of(run), run.get("status", {})
    if resolve(str(ref), graph, status) != [ref]:
        raise NotFound(f"{ref} is a group; choose one of its tasks")
    task, task_status = graph.task(ref.task), status_of(ref, status)
    fans = ref.map_index is None and (task.is_mapped if task else "count" in task_status)
    has_log = not fans and (task is None or task.has_pod)
    return {
        **task_summary(task_status),
        **pick(task_status, "message", "exitCode", "retryAt", "nextCheckAt", "childRun"),
        "name": str(ref),
        "parent": None if ref.map_index is None else ref.task,
        "hasLog": has_log,
        "attempts": await _attempts(cluster, run, ref, task, task_status) if has_log else [],
        "instances": instances(task_status) if fans else None,
        "output": await _output(cluster, run, ref),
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
        value = (await read_outputs(cluster, run["status"], [ref]))[str(ref)]
    except (NotFound, ApiError) as error:
        return f"(not shown: {error})"
    if value is None:
        return None
    text = text_of(value)
    rest = f"\n… for all of it: tidemill output {run['metadata']['name']} {ref}"
    return text[:_LONGEST_OUTPUT] + (rest if len(text) > _LONGEST_OUTPUT else "")


async def _attempts(cluster: Cluster, run: Json, ref: TaskRef, task: Task | None, status: TaskStatus) -> list[Json]:
    last, pods = status.get("attempt", 0), {}
    # Somebody who may not read pods still sees how many attempts there were.
    with suppress(ApiError):
        if last:
            pods = {
                pod["metadata"]["labels"].get(names.ATTEMPT_LABEL): pod for pod in await list_pods(cluster, run, ref)
            }
    attempts = [
        {"number": each} | (_from_pod(pods[str(each)], task) if str(each) in pods else {})
        for each in range(max(last - _MOST_ATTEMPTS, 0) + 1, last + 1)
    ]
    # A mark, a trigger rule or a cancel between attempts sets the task's phase, and not that of its last attempt.
    own = "finishedAt" in status or status.get("phase") in ("Starting", "Running", "Waiting", "Succeeded", "Failed")
    phase = status.get("attemptPhase") if status.get("reason") == Reason.MARKED else status["phase"] if own else None
    if attempts and phase not in (None, "Retrying"):
        attempts[-1] |= pick(status, "startedAt", "finishedAt", "exitCode") | {"phase": phase}
    return attempts


def _from_pod(pod: Json, task: Task | None) -> Json:
    status = pod.get("status", {})
    ended = _main(status.get("containerStatuses", ())).get("state", {}).get("terminated", {})
    return {
        "pod": pod["metadata"]["name"],
        "node": pod["spec"].get("nodeName"),
        "phase": {"Pending": "Starting", "Unknown": "Failed"}.get(status.get("phase"), status.get("phase")),
        **pick(ended, "startedAt", "finishedAt", "exitCode"),
        **rendered(_main(pod["spec"]["containers"]), task),
    }


def _main(containers: list[Json]) -> Json:
    return next((each for each in containers if each["name"] == names.MAIN_CONTAINER), {})


def rendered(container: Json, task: Task | None) -> Json:
    """What the container was told to run, less Tidemill's wrapping. A Secret's values are never in it."""
    command, args = container.get("command", []), container.get("args", [])
    words = [word.replace("$$", "$") for word in without_masking(args if is_supervised(command) else [*command, *args])]
    if task and task.call:
        text = task.call.function
    elif is_supervised(command) and not (task and task.command):
        text = words[-1].removeprefix(PIPEFAIL)
    else:
        text = shlex.join(words)
    env = {
        each["name"]: "(from a Secret or a field)" if "valueFrom" in each else each.get("value", "").replace("$$", "$")
        for each in container.get("env", ())
    }
    # These carry values that the script refers to, so it cannot be read without them.
    values = {name: env.pop(name) for name in list(env) if name.startswith(("TIDEMILL_VALUE_", "TIDEMILL_KWARGS"))}
    return {"image": container.get("image"), "command": text, "values": values, "env": env}
