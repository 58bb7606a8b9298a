"""The routes for the pods of `airflow` tasks: the XComs and states of their own run, and what they defer with."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, TypeVar

from aiohttp import web

from tidemill.api import kinds, limits
from tidemill.api.base import Json
from tidemill.engine.common.status import size_of as bytes_in
from tidemill.engine.task import airflow_answers
from tidemill.engine.task.airflow_answers import DagTask
from tidemill.engine.task.values import StoredValue, Values, stored_values
from tidemill.engine.template import TemplateError
from tidemill.kube.client import Client
from tidemill.runner.archive import Entry, around
from tidemill.server import answers, query
from tidemill.server.pod_identity import Caller
from tidemill.server.transfers import Transfers, body_of, size_of
from tidemill.store.archives import files_key
from tidemill.store.errors import Refused
from tidemill.store.records import Attempt
from tidemill.store.store import NamespaceStore
from tidemill.store.uploads import Upload

T = TypeVar("T")
_CACHED_BYTES = 8 * 2**20


class AirflowRoutes:
    def __init__(self, api: Client, transfers: Transfers) -> None:
        self._api, self._transfers = api, transfers
        self._cached: OrderedDict[tuple[str, str], tuple[Any, int]] = OrderedDict()

    async def get_outputs(self, request: web.Request, caller: Caller, _: NamespaceStore) -> web.Response:
        asked, status = query.read(request, query.Pulled), caller.status
        if not (task := (await self._tasks(caller)).get(asked.task)):
            return answers.error(404, airflow_answers.no_such_task(asked.task))
        wanted, stored = airflow_answers.stored_keys(task, asked.index, status), dict[str, StoredValue]()
        for entry in reversed(status.get("stored", ())):
            if wanted <= stored.keys():
                break
            part = await self._revision(caller, entry["name"], _values_in) or {}
            stored |= {key: part[key] for key in wanted & part.keys()}
        try:
            return answers.json(airflow_answers.outputs_answer(task, asked.index, status, Values(status, stored)))
        except TemplateError as error:
            raise Refused("gone", str(error)) from None

    async def get_run(self, _: web.Request, caller: Caller, __: NamespaceStore) -> web.Response:
        return answers.json(airflow_answers.run_answer(await self._tasks(caller), caller.run_spec, caller.status))

    async def put_state(self, request: web.Request, caller: Caller, stored: NamespaceStore) -> web.Response:
        """A state is kept as an archive of one file, so that the quota and the sweep treat it like any other."""
        size, attempt = size_of(request, limits.MAX_STORED_STATE_BYTES), _holder(request, caller)
        before, after = around(Entry("state", size, False, False))

        async def archive() -> AsyncGenerator[bytes]:
            yield before
            async for piece in body_of(request):
                yield piece
            yield after

        whole = len(before) + size + len(after)
        upload = Upload(files_key(attempt), whole, archive(), attempt=attempt, pod_uid=caller.pod.uid)
        await self._transfers.put(caller.pod.namespace, stored, upload)
        return answers.json({"size": size})

    async def get_state(self, request: web.Request, caller: Caller, stored: NamespaceStore) -> web.StreamResponse:
        if not (head := await stored.archive(files_key(_holder(request, caller)))):
            raise Refused("gone", "the store no longer has the state that the task deferred with; rerun the task")
        (file,) = await stored.listing(head)
        span = range(file.offset, file.offset + file.size)
        return await answers.stream(request, _bytes_answer(file.size), stored.read_archive(head, span))

    async def _tasks(self, caller: Caller) -> dict[str, DagTask]:
        if (tasks := await self._revision(caller, caller.status["revision"], _tasks_in)) is None:
            raise Refused("gone", "the run's definition was deleted")
        return tasks

    async def _revision(self, caller: Caller, name: str, read: Callable[[Json], Awaitable[T]]) -> T | None:
        """A revision never changes, and each instance of a mapped task asks for the same ones."""
        key = caller.pod.namespace, name
        if not (found := self._cached.pop(key, None)):
            if not (body := await self._api.get(kinds.REVISION, *key)):
                return None
            found = await read(body["data"]), bytes_in(body)
        self._cached[key] = found
        while sum(size for _, size in self._cached.values()) > _CACHED_BYTES:
            self._cached.popitem(last=False)
        value: T = found[0]
        return value


async def _values_in(data: Json) -> dict[str, StoredValue]:
    return stored_values(data)


async def _tasks_in(data: Json) -> dict[str, DagTask]:
    return await asyncio.to_thread(airflow_answers.tasks_by_id, data["spec"])


def _holder(request: web.Request, caller: Caller) -> Attempt:
    """No task has a dot in its name, so no listing of a task's files shows a state."""
    attempt = caller.attempt
    for entry in caller.status.get("notifications", ()) if request.method == "GET" else ():
        # The pod that calls a trigger's `on_kill` needs what the task deferred with.
        if entry["id"] == attempt.task and (callback := entry["callback"])["event"] == "kill":
            attempt = attempt._replace(task=callback["task"], number=callback["about"]["attempt"])
    return attempt._replace(task=f"{attempt.task}.state-{query.read(request, query.State).number}")


def _bytes_answer(size: int) -> web.StreamResponse:
    return web.StreamResponse(headers={"Content-Type": "application/octet-stream", "Content-Length": str(size)})
