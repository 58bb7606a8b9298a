"""Taking archives in and giving them out, for pods and for users alike."""

import asyncio
from collections.abc import AsyncGenerator

from aiohttp import web

from tidemill.api import limits
from tidemill.protocol import SHA256_HEADER
from tidemill.server import answers
from tidemill.server.metrics import Metrics
from tidemill.store.archives import ArchiveHead
from tidemill.store.errors import Refused
from tidemill.store.store import NamespaceStore, Store
from tidemill.store.uploads import Upload, Uploads
from tidemill.text import size_in_words


class Transfers:
    def __init__(self, store: Store, quota: int, metrics: Metrics) -> None:
        self.quota, self._store, self._metrics = quota, store, metrics
        self._uploads: dict[str, Uploads] = {}

    def uploads(self, stored: NamespaceStore) -> Uploads:
        if (root := stored.objects.root) not in self._uploads:
            self._uploads[root] = Uploads(stored, self.quota, self._store.folder)
        return self._uploads[root]

    async def put(self, namespace: str, stored: NamespaceStore, upload: Upload) -> ArchiveHead:
        try:
            head = await self.uploads(stored).put(upload)
        except Refused as refusal:
            if refusal.kind == "quota":
                self._metrics.over_quota.labels(namespace).inc()
            raise
        self._metrics.uploaded_bytes.inc(head.size)
        return head


def size_of(request: web.Request, most: int) -> int:
    """An upload must announce its size, so one that has no end is refused before it begins."""
    if (size := request.content_length) is None:
        raise Refused("invalid", "an upload needs a Content-Length")
    if size > most:
        raise Refused("large", f"the archive has {size_in_words(size)}, and the limit is {size_in_words(most)}")
    return size


async def body_of(request: web.Request) -> AsyncGenerator[bytes]:
    """A client that trickles must not keep its turn and its share of the quota."""
    while not request.content.at_eof():
        pieces, size = [], 0
        try:
            async with asyncio.timeout(limits.MAX_STALLED_SECONDS):
                while size < limits.LEAST_PROGRESS_BYTES and (piece := await request.content.readany()):
                    pieces.append(piece)
                    size += len(piece)
        except (TimeoutError, ConnectionError):
            raise Refused("busy", "the upload stalled or was broken off; try again") from None
        except web.RequestPayloadError:
            raise Refused("invalid", "the request's body cannot be read") from None
        for piece in pieces:
            yield piece


async def send(
    request: web.Request, stored: NamespaceStore, head: ArchiveHead, span: range | None = None
) -> web.StreamResponse:
    """A browser can reach this through `kubectl proxy`, so nothing is given as a page."""
    headers = {"Content-Type": "application/octet-stream", "X-Content-Type-Options": "nosniff"}
    response = web.StreamResponse(headers=headers | {SHA256_HEADER: head.sha256})
    response.content_length = head.size if span is None else len(span)
    return await answers.stream(request, response, stored.read_archive(head, span))
