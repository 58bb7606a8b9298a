"""What is known of a task's attempts, from their pods and from the store."""

import asyncio
import shlex
from contextlib import closing, suppress

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.kinds import RUN
from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.client.cluster import Cluster
from tidemill.client.runs import list_pods, run_graph
from tidemill.client.stored import ask_store, first_uid, is_pruned
from tidemill.client.tasks import read_values
from tidemill.client.worker_logs import WorkerLogs
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.cluster.view import Installation
from tidemill.engine.jobs.command import PIPEFAIL
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.jobs.masking import without_masking
from tidemill.engine.jobs.transfers import without_transfers
from tidemill.engine.task.table import TaskInstance, TaskRef
from tidemill.engine.task.template_context import RunContext
from tidemill.engine.template import TemplateError
from tidemill.kube.errors import ApiError
from tidemill.protocol import is_supervised
from tidemill.store.records import StoredAttempt

_TIMES = ("startedAt", "finishedAt", "exitCode")
_SOME_INSTALLATION = Installation(helper_image="<the operator's image>", server_url="<the server>")


async def stored_attempts(
    cluster: Cluster, run: Json, ref: TaskRef | None = None, *, needed: bool = False
) -> list[StoredAttempt] | None:
    """Those of a run, a task or an instance. None if there is no store, or it cannot be read."""
    task, map_index = ref or (None, None)
    return await ask_store(
        cluster, lambda server: server.attempts(first_uid(run), task, map_index), needed=needed, patient=is_pruned(run)
    )


async def read_attempts(cluster: Cluster, run: Json, ref: TaskRef, task: Task | None, status: TaskStatus) -> list[Json]:
    """Each attempt of a task or an instance, oldest first. One of which nothing is left has only its `number`."""
    if not (last := status.get("attempt", 0)):
        return []
    pods, stored = await asyncio.gather(_visible_pods(cluster, run, ref), stored_attempts(cluster, run, ref))
    records: dict[str, Json] = {str(each.attempt.number): dict(each.record) for each in stored or ()}
    records |= {pod["metadata"]["labels"].get(names.ATTEMPT_LABEL): _record(pod) for pod in pods}
    if task and task.workers:
        await _add_from_workers(records, cluster, run, ref, status)
    attempts = [
        {"number": each} | (_shown(records[str(each)], task) if str(each) in records else {})
        for each in range(1, last + 1)
    ]
    # A mark, a trigger rule or a cancel between attempts sets the task's phase, and not that of its last attempt.
    own = "finishedAt" in status or status.get("phase") in ("Starting", "Running", "Waiting", "Succeeded", "Failed")
    phase = status.get("attemptPhase") if status.get("reason") == Reason.MARKED else status["phase"] if own else None
    if phase not in (None, "Retrying"):
        attempts[-1] |= {key: value for key, value in status.items() if key in _TIMES} | {"phase": phase}
    return attempts


async def _add_from_workers(
    records: dict[str, Json], cluster: Cluster, run: Json, ref: TaskRef, status: TaskStatus
) -> None:
    """A worker's pod has no task's command, and its log must not show variables. So the command is rendered again.

    A rerun may have changed what went into it, and so only the attempts since the last rerun get one.
    """
    last = status["attempt"]
    found = {each: records.get(str(each), {}) for each in range(1, last + 1)}
    if unknown := [each for each, record in found.items() if not ("env" in record or record.get("complete"))]:
        with suppress(ApiError), closing(WorkerLogs(cluster)) as logs:
            await logs.look(run, status.get("worker") if unknown == [last] else None)
            records |= {str(each): dict(record) for each in unknown if (record := logs.record(ref, each))}
    first = last - status.get("failures", 0) - status.get("disruptions", 0) - status.get("losses", 0)
    first += status.get("phase") in ("Retrying", "Queued")
    had_pod = (each for each in range(max(first, 1), last + 1) if "pod" in records.get(str(each), ()))
    wanted = [each for each in had_pod if "env" not in records[str(each)]]
    with suppress(ApiError, TemplateError, LookupError):
        if wanted and (plan := (await run_graph(cluster, run)).plan):
            stored, values = Stored.of(RUN, run), await read_values(cluster, run)
            items = None if ref.map_index is None else values.items(ref.task, run["status"]["tasks"][ref.task])
            instance = TaskInstance(plan.tasks[ref.task], ref.map_index, items and items[ref.map_index or 0])
            context = RunContext(stored, run["status"], plan, values, _SOME_INSTALLATION)
            for each in wanted:
                job = context.manifest(instance, JobKey(stored, ref.task, each, ref.map_index), {})
                records[str(each)] = _main(job["spec"]["template"]["spec"]["containers"]) | records[str(each)]


async def _visible_pods(cluster: Cluster, run: Json, ref: TaskRef) -> list[Json]:
    # Somebody who may not read pods still sees how many attempts there were.
    with suppress(ApiError):
        return await list_pods(cluster, run, ref)
    return []


def _record(pod: Json) -> Json:
    """A pod in the fields of a stored attempt."""
    status = pod.get("status", {})
    state = _main(status.get("containerStatuses", ())).get("state", {})
    return {
        "pod": pod["metadata"]["name"],
        "node": pod["spec"].get("nodeName"),
        "phase": status.get("phase"),
        **state.get("terminated", state.get("running", {})),
        **_main(pod["spec"]["containers"]),
    }


def _main(containers: list[Json]) -> Json:
    return next((each for each in containers if each["name"] == names.MAIN_CONTAINER), {})


def _shown(record: Json, task: Task | None) -> Json:
    facts = {key: record[key] for key in ("pod", "node", *_TIMES) if record.get(key) is not None}
    phase = {"Pending": "Starting", "Unknown": "Failed"}.get(record.get("phase", ""), record.get("phase"))
    # A container ends before its pod does, and a pod that is lost never ends.
    if phase in (None, "Starting", "Running") and ("exitCode" in record or record.get("complete")):
        phase = "Succeeded" if record.get("exitCode") == 0 else "Failed"
    is_only_workers = "image" in record and not record.keys() & {"command", "args", "env"}
    return facts | {"phase": phase} | ({} if is_only_workers else rendered(record, task))


def rendered(container: Json, task: Task | None) -> Json:
    """What the container was told to run, less Tidemill's wrapping. A Secret's values are never in it."""
    command, args = container.get("command", []), container.get("args", [])
    own = without_transfers(without_masking(args if is_supervised(command) else [*command, *args]))
    words = [word.replace("$$", "$") for word in own]
    if task and task.call:
        text = task.call.function
    elif task and task.airflow:
        text = f"task {task.airflow.task} of the DAG {task.airflow.dag} in {task.airflow.file}"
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
