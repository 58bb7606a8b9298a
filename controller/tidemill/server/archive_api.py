"""The routes by which users upload code, keep environments, and read what archives hold."""

import asyncio
from contextlib import aclosing, suppress
from itertools import islice

from aiohttp import web

from tidemill.api import kinds, limits
from tidemill.engine.task.files import attempts_with_files
from tidemill.kube.client import Client
from tidemill.server import answers, query
from tidemill.server.transfers import Transfers, body_of, send, size_of
from tidemill.store import collection
from tidemill.store.archives import ArchiveHead, files_key, pinned_key
from tidemill.store.errors import Refused, StoreError
from tidemill.store.records import Attempt, identity_of
from tidemill.store.store import NamespaceStore
from tidemill.store.uploads import Upload

_FILES_ON_A_LINE = 200


class ArchiveApi:
    def __init__(self, transfers: Transfers, api: Client) -> None:
        self._transfers, self._api = transfers, api

    async def usage(self, request: web.Request, stored: NamespaceStore) -> web.Response:
        used = await self._transfers.uploads(stored).ledger.used()
        return answers.json({"usedBytes": used, "quotaBytes": self._transfers.quota})

    async def put_code(self, request: web.Request, stored: NamespaceStore) -> web.Response:
        name, size = query.read(request, query.OneArchive).name, size_of(request, limits.MAX_CODE_BYTES)
        upload = Upload(pinned_key("code", name), size, body_of(request), sha256=name)
        head = await stored.use("code", name)
        return _told(head or await self._transfers.put(request.match_info["namespace"], stored, upload))

    async def keep_environment(self, request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
        asked, namespace = query.read(request, query.Build), request.match_info["namespace"]
        if await stored.use("environments", asked.name):
            return web.Response(body=answers.line({"end": None}))
        run = await self._api.get(kinds.RUN, namespace, asked.run)
        status = (run or {}).get("status", {}).get("tasks", {}).get(asked.task, {})
        number = dict(attempts_with_files(status)).get(None)
        attempt = Attempt(identity_of(run)["uid"], asked.task, None, number) if run and number else None
        files = await stored.archive(files_key(attempt)) if attempt else None
        if not files:
            raise Refused("gone", f"the task {asked.task} of the run {asked.run} has not succeeded with files")
        upload = Upload(pinned_key("environments", asked.name), files.size, stored.read_archive(files), files.sha256)

        async def lines() -> answers.Body:
            keeping = asyncio.create_task(self._transfers.put(namespace, stored, upload))
            try:
                while not (await asyncio.wait([keeping], timeout=5))[0]:
                    yield b"\n"
                keeping.result()
                await self._drop(stored, files)
                yield answers.line({"end": None})
            except Refused as refusal:
                yield answers.line({"error": str(refusal), "status": answers.STATUSES[refusal.kind]})
            finally:
                keeping.cancel()

        return await answers.stream_lines(request, lines())

    async def _drop(self, stored: NamespaceStore, files: ArchiveHead) -> None:
        """A build's files would otherwise count against the quota until they expire."""
        ledger = self._transfers.uploads(stored).ledger
        with suppress(StoreError):
            async with aclosing(ledger.entries(files.written_second)) as entries:
                async for entry in entries:
                    if entry.upload == files.upload:
                        await collection.delete(stored, ledger, entry, files)
                        return


async def use(request: web.Request, stored: NamespaceStore) -> web.Response:
    asked = query.read(request, query.OneArchive)
    return _told(await stored.use(asked.kind, asked.name))


async def list_archive(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    head = await _pinned(request, stored)

    async def lines() -> answers.Body:
        async for line in _listing(stored, head):
            yield line
        yield answers.line({"end": None})

    return await answers.stream_lines(request, lines())


async def read_archive(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    return await _send_span(request, stored, await _pinned(request, stored))


async def list_files(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.TaskFiles)

    async def lines() -> answers.Body:
        async with aclosing(stored.files_of_task(asked.run, asked.task, asked.index)) as heads:
            async for head in heads:
                async for line in _listing(stored, head):
                    yield line
        yield answers.line({"end": None})

    return await answers.stream_lines(request, lines())


async def read_files(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.AttemptFiles)
    if not (head := await stored.archive(files_key(Attempt(asked.run, asked.task, asked.index, asked.attempt)))):
        raise Refused("gone", f"the files of {asked.task} have expired, or it kept none")
    return await _send_span(request, stored, head)


async def _pinned(request: web.Request, stored: NamespaceStore) -> ArchiveHead:
    asked = query.read(request, query.OneArchive)
    return await pinned_archive(stored, pinned_key(asked.kind, asked.name))


async def pinned_archive(stored: NamespaceStore, key: str) -> ArchiveHead:
    if not (head := await stored.archive(key)):
        kind, _, name = key.partition("/")
        what = f"{kind.removesuffix('s')} {name[:12]}"
        raise Refused("gone", f"the {what} is not in this namespace's store; run `tidemill deploy` again")
    return head


async def _send_span(request: web.Request, stored: NamespaceStore, head: ArchiveHead) -> web.StreamResponse:
    asked = query.read(request, query.Span)
    return await send(request, stored, head, range(head.size)[asked.offset : asked.until])


async def _listing(stored: NamespaceStore, head: ArchiveHead) -> answers.Body:
    """An archive with no file has a line too."""
    files, attempt = await stored.listing(head), head.attempt and list(head.attempt)
    while True:
        some = list(map(list, islice(files, _FILES_ON_A_LINE)))
        yield answers.line([attempt, some])
        if len(some) < _FILES_ON_A_LINE:
            return
        await asyncio.sleep(0)


def _told(head: ArchiveHead | None) -> web.Response:
    return answers.json(head and {"sha256": head.sha256, "size": head.size})
