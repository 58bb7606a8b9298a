"""The routes that task pods call. A pod gets what its own run pins or has made, and stores only its own files."""

import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from aiohttp import web

from tidemill.api import limits
from tidemill.engine.task.files import attempts_with_files
from tidemill.engine.task.table import TaskRef
from tidemill.kube.client import Client
from tidemill.kube.errors import KubeError
from tidemill.runner.archive import Entry, around
from tidemill.runner.transfer import GRANT_HEADER
from tidemill.server import answers, query
from tidemill.server.airflow_api import AirflowRoutes
from tidemill.server.archive_api import pinned_archive
from tidemill.server.live_pins import LivePins
from tidemill.server.namespaces import Namespaces
from tidemill.server.pod_identity import Caller, PodIdentity
from tidemill.server.transfers import Transfers, body_of, send, size_of
from tidemill.server.turns import Turns
from tidemill.store.archives import files_key, pinned_key
from tidemill.store.errors import Refused
from tidemill.store.store import NamespaceStore, Store
from tidemill.store.uploads import Upload

_Handler = Callable[[web.Request, Caller, NamespaceStore], Awaitable[web.StreamResponse]]


def pod_routes(
    api: Client, store: Store, identity: PodIdentity, namespaces: Namespaces, pins: LivePins, transfers: Transfers
) -> list[web.RouteDef]:
    # Pods have turns of their own, so that large files keep nobody from reading a log.
    turns = Turns()

    def guarded(handler: _Handler) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                pod = await identity.pod_of(request.headers.get("Authorization", "").removeprefix("Bearer "))
                if not namespaces.watches(pod.namespace):
                    raise Refused("forbidden", f"the server does not watch the namespace {pod.namespace}")
                async with turns.take(pod.namespace):
                    caller = await identity.caller(pod, request.headers.get(GRANT_HEADER, ""))
                    if not (uid := await namespaces.uid_for(pod.namespace, caller.created, time.monotonic())):
                        raise Refused("forbidden", "the token's pod has ended")
                    return await handler(request, caller, store.namespace(pod.namespace, uid))
            except KubeError as error:
                return answers.error(503, f"the server cannot ask Kubernetes who is calling: {error}")

        return answers.with_refusals(handle)

    async def get_pinned(request: web.Request, caller: Caller, stored: NamespaceStore) -> web.StreamResponse:
        asked = query.read(request, query.OneArchive)
        key = pinned_key(asked.kind, asked.name)
        if key not in await pins.of_revision(caller.pod.namespace, caller.status.get("revision", "")):
            raise Refused("forbidden", f"the run's definition does not pin {key}")
        return await send(request, stored, await pinned_archive(stored, key))

    async def put_files(request: web.Request, caller: Caller, stored: NamespaceStore) -> web.Response:
        size, attempt = size_of(request, limits.MAX_FILES_BYTES), caller.attempt
        upload = Upload(files_key(attempt), size, body_of(request), attempt=attempt, pod_uid=caller.pod.uid)
        head = await transfers.put(caller.pod.namespace, stored, upload)
        return answers.json({"sha256": head.sha256, "size": head.size})

    airflow = AirflowRoutes(api, transfers)
    return [
        web.get("/v1/pod/{kind:code|environments}/{name}", guarded(get_pinned), allow_head=False),
        web.get("/v1/pod/files/{task}", guarded(_get_files), allow_head=False),
        web.put("/v1/pod/files", guarded(put_files)),
        web.get("/v1/pod/outputs", guarded(airflow.get_outputs), allow_head=False),
        web.get("/v1/pod/run", guarded(airflow.get_run), allow_head=False),
        web.get("/v1/pod/state/{number}", guarded(airflow.get_state), allow_head=False),
        web.put("/v1/pod/state/{number}", guarded(airflow.put_state)),
    ]


async def _get_files(request: web.Request, caller: Caller, stored: NamespaceStore) -> web.StreamResponse:
    """Each archive follows a line of JSON that has its size."""
    asked = query.read(request, query.UpstreamFiles)
    status = caller.status.get("tasks", {}).get(asked.task, {})
    attempts = (
        caller.attempt._replace(task=asked.task, map_index=index, number=number)
        for index, number in attempts_with_files(status, any_result=asked.xcom)
        if asked.index in (None, index)
    )

    async def frames() -> answers.Body:
        async with aclosing(stored.files_of(attempts)) as heads:
            async for attempt, head in heads:
                if head is None:
                    ref = TaskRef(attempt.task, attempt.map_index)
                    message = f"the files of {ref} have expired, or it kept none; rerun {ref} to make them again"
                    yield answers.line({"error": message, "status": answers.STATUSES["gone"]})
                    return
                listed = await stored.listing(head) if asked.name else ()
                file = next((each for each in listed if each.name == asked.name), None)
                span = range(file.offset, file.offset + file.size) if file else range(head.size)
                before, after = around(Entry(file.name, file.size, False, file.is_executable)) if file else (b"", b"")
                size, sha256 = len(before) + len(span) + len(after), None if file else head.sha256
                yield answers.line({"index": attempt.map_index, "size": size, "sha256": sha256}) + before
                async with aclosing(stored.read_archive(head, span)) as parts:
                    async for part in parts:
                        yield part
                if after:
                    yield after
        yield answers.line({"end": None})

    return await answers.stream(request, web.StreamResponse(), frames())
