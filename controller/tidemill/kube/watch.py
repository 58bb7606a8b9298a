"""The list-and-watch loop: following one kind through dropped connections, silence and expired versions."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from itertools import takewhile
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.kube.backoff import Backoff
from tidemill.kube.client import list_pages
from tidemill.kube.decoding import Lines, decode
from tidemill.kube.errors import ApiError, KubeError, Unreachable
from tidemill.kube.transport import StreamingTransport

# The API server ends each watch after this long, so a connection that is silent for longer is dead.
WATCH_SECONDS = 60
LONGEST_SILENCE = WATCH_SECONDS + 10


class Changed(NamedTuple):
    events: list[tuple[Json, bool]]
    """Each object's state, and whether it was then deleted. A bookmark gives none."""


class Page(NamedTuple):
    items: list[Json]


class Listed(NamedTuple):
    """A list is complete. An object that it lacks was deleted, perhaps during a gap of which no event tells."""

    uids: set[str]
    version: str


class WatchFailed(ApiError):
    """An error event ended the watch, which can then go on only from a new list."""


async def list_and_watch(
    transport: StreamingTransport,
    path: str,
    report: Callable[[KubeError | None], None],
    labels: str = "",
    fields: str = "",
) -> AsyncGenerator[Page | Listed | Changed]:
    """Never ends. `report` is given each failure, and may raise to give up. It is given None when the watch works."""
    selectors = {"labelSelector": labels, "fieldSelector": fields}
    version, backoff = "", Backoff()
    while True:
        await backoff.before_attempt()
        try:
            if not version:
                uids = set[str]()
                async for page in list_pages(transport, path, selectors):
                    uids.update(each["metadata"]["uid"] for each in page["items"])
                    yield Page(page["items"])
                version = page["metadata"]["resourceVersion"]
                yield Listed(uids, version)
            async with aclosing(watch_once(transport, path, selectors | {"resourceVersion": version})) as batches:
                async for events in batches:
                    report(None)
                    if events:
                        version = events[-1]["object"]["metadata"]["resourceVersion"]
                        changes = (each for each in events if each["type"] != "BOOKMARK")
                        yield Changed([(each["object"], each["type"] == "DELETED") for each in changes])
        except KubeError as error:
            expired = isinstance(error, ApiError) and error.code == 410
            if expired or isinstance(error, WatchFailed):
                version = ""
            if not expired:
                backoff.failed(error)
                report(error)


async def watch_once(transport: StreamingTransport, path: str, query: dict[str, str]) -> AsyncGenerator[list[Json]]:
    """The events of one request, in the batches in which they arrive. An empty batch says that the watch is open."""
    query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)} | query
    lines = Lines()
    async with aclosing(transport.stream(path, query)) as chunks:
        while True:
            try:
                async with asyncio.timeout(LONGEST_SILENCE):
                    chunk = await anext(chunks)
                events = [decode(line) for line in lines.add(chunk)]
            except StopAsyncIteration:
                return
            except TimeoutError:
                raise Unreachable(f"the cluster has sent nothing for {LONGEST_SILENCE} s") from None
            except ValueError:
                raise Unreachable("the cluster sent a watch event that is not JSON") from None
            changes = list(takewhile(lambda event: event["type"] != "ERROR", events))
            if changes or not chunk:
                yield changes
            if len(changes) < len(events):
                status = events[len(changes)]["object"]
                raise WatchFailed(status["code"], status.get("message", ""))
