"""A task's file, or all of one attempt's as a tar archive, for the browser to save."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import quote

from aiohttp import web

from tidemill.api.names import slug
from tidemill.client.files import files_server, task_files
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import KubeError, NotFound
from tidemill.ui.backend import BACKEND, Backend, Query


async def download_file(request: web.Request) -> web.StreamResponse:
    """A task wrote it, so it is never given as a page, which could read the UI's token."""
    backend, response = request[BACKEND], web.StreamResponse(headers={"Content-Type": "application/octet-stream"})
    await backend.cache.until(backend.cache.loaded)
    try:
        name, response.content_length, chunks = await _find(backend, request.query)
        response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
        async with aclosing(chunks):
            async for chunk in chunks:
                await response.prepare(request)
                await response.write(chunk)
    except KubeError as error:
        if not response.prepared:
            return web.Response(status=404, text=str(error))
        # The browser then shows the download as failed.
        if request.transport:
            request.transport.abort()
    return response


async def _find(backend: Backend, query: Query) -> tuple[str, int | None, AsyncGenerator[bytes]]:
    run, ref, path = await backend.run(query), TaskRef.parse(query.get("task", "")), query.get("path")
    cluster = backend.cluster_of(run)
    async with aclosing(task_files(cluster, run, ref)) as files:
        async for file in files:
            server, stored = await files_server(cluster), file.stored
            if path is None and file.attempt.map_index == ref.map_index:
                return slug(f"{run['metadata']['name']}-{ref}", 200) + ".tar", None, server.read_files(file.attempt)
            if file.path == path:
                chunks = server.read_files(file.attempt, stored.offset, stored.offset + stored.size)
                return path.rpartition("/")[2], stored.size, chunks
    raise NotFound(f"{ref} has no such file")
