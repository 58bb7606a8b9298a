"""A namespace's stored runs, logs, code and files at Tidemill's server, through the API server's proxy."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import aiohttp
import orjson

from tidemill.api.base import OBJECT_NAME, Json
from tidemill.api.kinds import STORE_KEY
from tidemill.api.limits import MAX_PAGE_RUNS, MAX_SEARCH_RUNS
from tidemill.api.store_key import KEY_HEADER, KEY_REFUSED, LOG_START_HEADER, WANTED, Access
from tidemill.api.times import format_time
from tidemill.kube.decoding import Lines
from tidemill.kube.errors import ApiError, KubeError, Unreachable
from tidemill.store.index import Entry
from tidemill.store.records import (
    Attempt,
    DayCounts,
    Match,
    Pinned,
    RunFilter,
    RunPage,
    StoredAttempt,
    StoredFile,
    Unsearched,
)

if TYPE_CHECKING:
    from tidemill.client.cluster import Cluster

_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_KEY = re.compile(r"[!-~]{1,200}")
# The key may have expired since it was read, or be so new that the server's watch has yet to bring it.
_PAUSES_AFTER_A_REFUSAL = (0, 0.3, 1)
_KEYS_APPEAR_SECONDS = 8.0
_EVERY_RUN = RunFilter()


class ServerUnavailable(KubeError):
    """There is a server, but it or its store does not answer."""


class SearchStopped(KubeError):
    """A search reached one of its limits. The matches before that have been given."""


async def find_server(cluster: "Cluster") -> "Server | None":
    """None where no server serves the namespace. Whether it is up, and whether the user may ask it, shows in calls."""
    try:
        found = await cluster.api.get(STORE_KEY, cluster.namespace, "runs")
    except ApiError as error:
        if error.code != 403:
            raise
        # RBAC refuses before it looks whether the kind exists.
        try:
            await cluster.transport.request("GET", f"/apis/{STORE_KEY.api_version}")
        except ApiError as missing:
            if missing.code == 404:
                return None
        return Server(cluster, {})
    return Server(cluster, {"runs": found}) if found else None


async def summon_server(cluster: "Cluster") -> "Server | None":
    """As `find_server`, but also in a namespace that has had no run, where a server has yet to write its keys."""
    if server := await find_server(cluster):
        return server
    spec = {"service": {"namespace": "", "name": "", "port": ""}, "keys": []}
    try:
        await cluster.api.create(STORE_KEY, cluster.namespace, {"metadata": {"name": WANTED}, "spec": spec})
        seconds = _KEYS_APPEAR_SECONDS
    except ApiError as error:
        if error.code == 404:
            return None
        if error.code != 409:
            raise
        # It has been asked before, so there is probably no server.
        seconds = _KEYS_APPEAR_SECONDS / 4
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            # The server writes this one last.
            while not await cluster.api.get(STORE_KEY, cluster.namespace, "deploy"):
                await asyncio.sleep(0.1)
    return await find_server(cluster)


class Server:
    """Its calls raise `ServerUnavailable`, or an `ApiError` of 403 for a user who lacks the right."""

    def __init__(self, cluster: "Cluster", keys: dict[Access, Json]) -> None:
        self._cluster, self._keys = cluster, keys

    async def health(self) -> Json:
        return await self._value("runs", "GET", "health") or {}

    async def get_run(self, name: str, uid: str | None = None) -> Json | None:
        """The newest run that had this name, or the one with this first UID."""
        return await self._value("runs", "GET", f"runs/{name}", uid=uid) if _is_name(name) else None

    async def get_revision(self, name: str) -> Json | None:
        return await self._value("runs", "GET", f"revisions/{name}") if _is_name(name) else None

    async def restore(self, name: str, uid: str | None = None) -> Json:
        """Bring a stored run back into Kubernetes, and give the live run."""
        if not _is_name(name):
            raise ApiError(400, f"{name[:80]!r} is not the name of a run")
        return await self._value("rerun", "POST", f"runs/{name}/restore", uid=uid) or {}

    async def list_runs(self, wanted: RunFilter = _EVERY_RUN, before: str | None = None, limit: int = 50) -> RunPage:
        runs: list[Json] = []
        while True:
            size = min(limit - len(runs), MAX_PAGE_RUNS)
            async for line in self._lines("runs", "runs", **vars(wanted), before=before, limit=size):
                if isinstance(line, list):
                    runs += line
                else:
                    before = line["end"]
            if before is None or len(runs) >= limit:
                return RunPage(runs, before)

    async def count_days(self, wanted: RunFilter, zone: str, live: Sequence[Entry], version: str = "") -> DayCounts:
        """Of a workflow's stored runs between two dates, together with its `live` ones.

        The server may repeat an answer of the last minute, unless the `version` is another.
        """
        asked = {
            "workflow": wanted.workflow,
            "start": wanted.start,
            "end": wanted.end,
            "zone": zone,
            "version": version,
        }
        async with self._call("runs", "POST", "days", asked, orjson.dumps(list(map(list, live)))) as response:
            counts: DayCounts = orjson.loads(await response.read())
            return counts

    async def attempts(
        self, run_uid: str, task: str | None = None, map_index: int | None = None
    ) -> list[StoredAttempt]:
        """Those of a run, a task or one instance. A task's come by index, and then by number."""
        lines = self._lines("logs", "attempts", run=run_uid, task=task, index=map_index)
        return [StoredAttempt(Attempt(*line[0]), *line[1:4]) async for line in lines if isinstance(line, list)]

    async def read_log(
        self, attempt: Attempt, tail: int | None = None, offset: int = 0, until: int | None = None
    ) -> AsyncGenerator[bytes]:
        """The bytes from `offset` to `until`, and of those the last `tail` lines. A negative offset counts back."""
        while True:
            progressed, span = False, {"tail": tail, "offset": offset, "until": until}
            try:
                async with self._call("logs", "GET", "log", _which(attempt) | span) as response:
                    tail, offset = None, int(response.headers.get(LOG_START_HEADER, 0))
                    until = None if response.content_length is None else offset + response.content_length
                    async for data in response.content.iter_any():
                        progressed, offset = True, offset + len(data)
                        yield data
                return
            except ServerUnavailable:
                # The server hangs up on a reader that pauses, as a pager does.
                if not progressed:
                    raise

    async def search(
        self, text: str, run_uids: Sequence[str], task: str | None = None, ignore_case: bool = False
    ) -> AsyncGenerator[Match | Unsearched]:
        """The lines that hold `text`, in the order of the runs. Raises `SearchStopped`."""
        for first in range(0, len(run_uids), MAX_SEARCH_RUNS):
            runs = tuple(run_uids[first : first + MAX_SEARCH_RUNS])
            lines = self._lines("logs", "search", text=text, runs=runs, task=task, ignore_case=ignore_case)
            async with aclosing(lines):
                async for line in lines:
                    if isinstance(line, list):
                        attempt = Attempt(*line[0])
                        yield Unsearched(attempt, line[1]) if isinstance(line[1], str) else Match(attempt, *line[1:3])
                    elif line["end"]:
                        raise SearchStopped(line["end"])

    async def usage(self) -> Json:
        """The `usedBytes` and `quotaBytes` of code, environments and files."""
        return await self._value("runs", "GET", "usage") or {}

    async def has_archive(self, kind: Pinned, name: str) -> bool:
        """If so, it is kept for the retention of code from now on, even if nothing pins it."""
        return await self._value("deploy", "POST", f"{_pinned(kind, name)}/use") is not None

    async def put_code(self, sha256: str, archive: bytes) -> None:
        """Raises an `ApiError` of 413 past the limit, and of 507 past the quota."""
        async with self._call("deploy", "POST", _pinned("code", sha256), {}, archive) as response:
            await response.read()

    async def keep_environment(self, name: str, run: str, task: str) -> None:
        """Move the files of a live run's task into the environment `name`, unless that exists."""
        async for _ in self._lines("deploy", _pinned("environments", name), "POST", run=run, task=task):
            pass

    async def list_archive(self, kind: Pinned, name: str) -> list[StoredFile]:
        """Raises an `ApiError` of 410 if the store does not have it."""
        lines = self._lines("logs", f"{_pinned(kind, name)}/listing")
        return [StoredFile(*file) async for line in lines if isinstance(line, list) for file in line[1]]

    async def read_file(self, kind: Pinned, name: str, path: str) -> bytes | None:
        """None if the archive has no such file."""
        file = next((each for each in await self.list_archive(kind, name) if each.name == path), None)
        return await self.read_stored_file(kind, name, file) if file else None

    async def read_stored_file(self, kind: Pinned, name: str, file: StoredFile, most: int | None = None) -> bytes:
        span = range(file.offset, file.offset + file.size)[:most]
        return b"".join([data async for data in self._read(_pinned(kind, name), {}, span.start, span.stop)])

    async def list_files(
        self, run_uid: str, task: str, map_index: int | None = None
    ) -> AsyncGenerator[tuple[Attempt, list[StoredFile]]]:
        """Of each attempt that stored files, whatever its result. One that has many comes several times."""
        async with aclosing(self._lines("logs", "files/listing", run=run_uid, task=task, index=map_index)) as lines:
            async for line in lines:
                if isinstance(line, list):
                    yield Attempt(*line[0]), [StoredFile(*file) for file in line[1]]

    def read_files(self, attempt: Attempt, offset: int = 0, until: int | None = None) -> AsyncGenerator[bytes]:
        """The archive of an attempt's files, or a part of it."""
        return self._read("files", _which(attempt), offset, until)

    async def _read(self, path: str, which: Json, offset: int, until: int | None) -> AsyncGenerator[bytes]:
        while True:
            began_at = offset
            try:
                async with self._call("logs", "GET", path, which | {"offset": offset, "until": until}) as response:
                    async for data in response.content.iter_any():
                        offset += len(data)
                        yield data
                return
            except ServerUnavailable:
                if offset == began_at:
                    raise

    async def _value(self, access: Access, method: str, path: str, **query: object) -> Json | None:
        async with self._call(access, method, path, query) as response:
            value: Json | None = orjson.loads(await response.read())
            return value

    async def _lines(self, access: Access, path: str, method: str = "GET", /, **query: object) -> AsyncGenerator[Any]:
        """Each entry as a list, and last the object that has `end`."""
        lines, value = Lines(), None
        async with self._call(access, method, path, query) as response:
            async for data in response.content.iter_any():
                for value in map(orjson.loads, filter(None, lines.add(data))):
                    if isinstance(value, dict) and "end" not in value:
                        raise self._explained(ApiError(value.get("status", 503), str(value.get("error"))))
                    yield value
        if not isinstance(value, dict):
            raise _unavailable("its answer was cut short")

    @asynccontextmanager
    async def _call(
        self, access: Access, method: str, path: str, query: Json, body: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        spelled = {key: _spelled(value) for key, value in query.items() if value is not None and value != ()}
        pauses = iter(_PAUSES_AFTER_A_REFUSAL)
        try:
            async with AsyncExitStack() as stack:
                while True:
                    root, key = await self._route(access)
                    try:
                        call = self._cluster.transport.proxied(
                            method, f"{root}/{path}", spelled, {KEY_HEADER: key}, body
                        )
                        response = await stack.enter_async_context(call)
                        break
                    except ApiError as error:
                        self._keys.pop(access, None)
                        if str(error) != KEY_REFUSED or (pause := next(pauses, None)) is None:
                            raise self._explained(error) from None
                        await asyncio.sleep(pause)
                yield response
        except Unreachable as error:
            raise _unavailable(error) from error

    async def _route(self, access: Access) -> tuple[str, str]:
        """Whoever can edit a StoreKey must not thereby send other users' requests to any path of the API server."""
        namespace = self._cluster.namespace
        if not (found := self._keys.get(access) or await self._cluster.api.get(STORE_KEY, namespace, access)):
            raise _unavailable(f"it has not written the StoreKey {access} in namespace {namespace}")
        service, keys = found["spec"]["service"], found["spec"]["keys"]
        labels = (namespace, service["namespace"], service["name"], service["port"])
        if not (all(map(_LABEL.fullmatch, labels)) and keys and _KEY.fullmatch(keys[0]["value"])):
            raise _unavailable(f"the StoreKey {access} in namespace {namespace} is not valid")
        self._keys[access] = found
        proxy = f"/api/v1/namespaces/{service['namespace']}/services/{service['name']}:{service['port']}/proxy"
        return f"{proxy}/v1/namespaces/{namespace}", keys[0]["value"]

    def _explained(self, error: ApiError) -> KubeError:
        if error.code in (400, 401, 409, 410, 413, 507):
            return error
        if error.code in (403, 404) and str(error) != KEY_REFUSED:
            cure = f"`kubectl delete storekeys --all -n {self._cluster.namespace}`"
            return _unavailable(f"{error}. If the server was removed for good, run {cure}")
        return _unavailable(error)


def _unavailable(cause: object) -> ServerUnavailable:
    return ServerUnavailable(f"Tidemill's server is unavailable: {cause}")


def _which(attempt: Attempt) -> Json:
    return {"run": attempt.run_uid, "task": attempt.task, "index": attempt.map_index, "attempt": attempt.number}


def _pinned(kind: Pinned, name: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", name):
        raise ApiError(400, f"{name[:80]!r} is not a SHA-256")
    return f"{kind}/{name}"


def _is_name(name: str) -> bool:
    return len(name) <= 253 and bool(re.fullmatch(OBJECT_NAME, name))


def _spelled(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(value)
    return format_time(value) if isinstance(value, datetime) else str(value)
