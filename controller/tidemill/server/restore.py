"""Bringing a stored run back into Kubernetes, so that it can be rerun or marked.

The operator ignores the run until it has its status, and counts it for nothing until a request opens it. Each step
can be repeated, so two callers, or one after a crash, end with the same run.
"""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_time, parse_time
from tidemill.client.backups import portable
from tidemill.engine.cluster.adoption import is_half_restored
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.observed import controller_uid
from tidemill.engine.cluster.stored import Stored, StoredRun
from tidemill.engine.common.status import Cause, without
from tidemill.engine.notify.messages import is_pending
from tidemill.engine.run.size_limit import shrink_to_limit
from tidemill.engine.task import for_each
from tidemill.engine.task.table import TaskTable
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError
from tidemill.store.records import identity_of
from tidemill.store.store import NamespaceStore

_TRIES, _PAUSE_SECONDS = 20, 1
# What a run was still doing when it was deleted. An event may have arrived since, and must not be sent twice.
_UNDER_WAY = ("outbox", "lateCreateUntil")


class _NotYet(Exception):
    """Something of the deleted run is still there, and will go by itself."""


async def restore_run(
    api: Client,
    namespace: str,
    store: NamespaceStore,
    name: str,
    uid: str | None,
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
) -> Json:
    """The live run with this name and first UID, made from the store if need be. Raises `ApiError` and `StoreError`."""
    for _ in range(_TRIES):
        try:
            return await _restore(api, namespace, store, name, uid, format_time(clock()))
        except _NotYet as error:
            obstacle = error
            await asyncio.sleep(_PAUSE_SECONDS)
    raise ApiError(409, f"{name} cannot be brought back yet, because {obstacle}; try again later")


async def _restore(api: Client, namespace: str, store: NamespaceStore, name: str, uid: str | None, now: str) -> Json:
    live = await api.get(kinds.RUN, namespace, name)
    if live and "deletionTimestamp" in live["metadata"]:
        raise _NotYet("it is still being deleted")
    uid = uid or (live and _first_uid(live)) or None
    if live and _first_uid(live) != uid:
        raise _name_taken(name)
    if live and not is_half_restored(live) and "broughtBackAt" not in live.get("status", ()):
        return live
    body = await store.get_run(name, uid)
    if body is None:
        raise ApiError(404, f"the store has no run named {name}")
    run: StoredRun = Stored.of(kinds.RUN, body)
    if run.status.get("reason") == Reason.DUPLICATE:
        raise ApiError(409, f"{name} was a duplicate of a run that had ended, and must not run")
    workflow = await api.get(kinds.WORKFLOW, namespace, run.spec["workflow"])
    if workflow is None or "deletionTimestamp" in workflow["metadata"]:
        raise ApiError(409, f"the Workflow {run.spec['workflow']} was deleted; apply it again to repeat its runs")
    owner = Stored.of(kinds.WORKFLOW, workflow).owner_reference()
    if live is None:
        await _require_no_pods(api, run)
        live = await api.ensure(kinds.RUN, namespace, _manifest(body, run, owner))
    # Anybody who may start a run can write the annotation, but must not get a stored status for a spec of their own.
    if _first_uid(live) != run.first_uid or _work_of(live) != _work_of(body):
        raise _name_taken(name)
    if is_half_restored(live):
        for values in run.status.get("stored", ()):
            itself = kinds.RUN.owner_reference(name, live["metadata"]["uid"])
            await _ensure_revision(api, namespace, store, values["name"], itself)
        version, status = int(live["metadata"]["resourceVersion"]), await _status(run, store, now)
        try:
            live = await api.write_status(kinds.RUN, namespace, name, version, status)
        except ApiError as error:
            if error.code not in (404, 409):
                raise
            raise _NotYet("it keeps being changed") from None
    # The definition comes last, since the operator deletes one that no run's status names.
    if "revision" in run.status:
        await _ensure_revision(api, namespace, store, run.status["revision"], owner)
    return live


def _first_uid(run: Json) -> str:
    metadata = run["metadata"]
    return str(
        metadata["annotations"][names.BRINGING_BACK_ANNOTATION] if is_half_restored(run) else identity_of(run)["uid"]
    )


def _work_of(run: Json) -> Json:
    return without(Stored.of(kinds.RUN, run).spec, ("requests",))


def _name_taken(name: str) -> ApiError:
    return ApiError(409, f"another run has the name {name} now; delete that one, or start a new run of this date")


async def _require_no_pods(api: Client, run: StoredRun) -> None:
    """Two attempts of a task never overlap, and a deleted run's pods have a grace period."""
    labels, fields = f"{names.RUN_LABEL}={names.label_value(run.name)}", "status.phase!=Succeeded,status.phase!=Failed"
    async for pod in api.list(kinds.POD, run.namespace, labels=labels, fields=fields):
        raise _NotYet(f"its pod {pod['metadata']['name']} has not ended")


def _manifest(body: Json, run: StoredRun, workflow: Json) -> Json:
    metadata, answered = portable(body)["metadata"], run.status.get("requests", {})
    annotations = without(metadata.get("annotations", {}), (names.STORED_ANNOTATION,))
    metadata["annotations"] = annotations | {names.BRINGING_BACK_ANNOTATION: run.first_uid}
    if not run.named_by_user:
        metadata["ownerReferences"] = [workflow]
    # A request that got no answer before the run was deleted must not take effect weeks later.
    requests = {key: each for key, each in (body["spec"].get("requests") or {}).items() if key in answered}
    return {"metadata": metadata, "spec": body["spec"] | {"requests": requests}}


async def _ensure_revision(api: Client, namespace: str, store: NamespaceStore, name: str, owner: Json) -> None:
    """If the store lacks it too, the operator says so when a request or a template needs it."""
    found = await api.get(kinds.REVISION, namespace, name)
    if found is None and (stored := await store.get_revision(name)):
        body = portable(stored)
        body["metadata"]["ownerReferences"] = [owner]
        found = await api.ensure(kinds.REVISION, namespace, body)
    if found and controller_uid(found["metadata"]) not in ("", owner["uid"]):
        raise _NotYet(f"its ControllerRevision {name} is still being deleted")


async def _status(run: StoredRun, store: NamespaceStore, now: str) -> RunStatus:
    """The stored status, with nothing left to do."""
    status: RunStatus = {**without(run.status, _UNDER_WAY), "identity": run.identity, "broughtBackAt": now}
    if "notifications" in status:
        status["notifications"] = [entry for entry in status["notifications"] if not is_pending(entry)]
    attempts: dict[str, dict[int | None, int]] = {}
    async for (_, task, index, number), *_ in store.attempts(run.first_uid):
        attempts.setdefault(task, {})[index] = max(number, attempts.get(task, {}).get(index, 0))
    if "tasks" in status:
        tasks = TaskTable({name: _ended(each, attempts.get(name, {})) for name, each in status["tasks"].items()})
        status["tasks"] = tasks.unsealed
        # A run that was deleted while it had pages was never made to fit.
        shrink_to_limit(status, tasks, Effects(parse_time(now)))
    return status


def _ended(status: TaskStatus, attempts: dict[int | None, int]) -> TaskStatus:
    """A task's status with a result. `attempts` has the number of the last stored log of each instance.

    The store has logs that the status does not know if the server missed the run's last changes. Attempts must go on
    counting after those, or their logs would be overwritten.
    """

    def caught_up(instance: TaskStatus, index: int | None) -> TaskStatus:
        return (
            {"phase": "Running", "attempt": attempts[index]}
            if attempts.get(index, 0) > instance.get("attempt", 0)
            else instance
        )

    if "count" not in status:
        status = caught_up(status, None)
    elif (instances := [caught_up(each, at) for at, each in enumerate(for_each.unpack(status))]) != for_each.unpack(
        status
    ):
        status = {**status, "phase": "Running", "instances": for_each.pack(instances)}
    return status if status["phase"] in FINISHED else for_each.cancelled(status, Cause(Reason.CANCELLED))
