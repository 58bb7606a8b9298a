"""Following objects as they change."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from typing import TypeVar

from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.client.cluster import Cluster
from tidemill.client.patience import Patience
from tidemill.client.stored import is_pruned
from tidemill.kube.errors import NotFound
from tidemill.kube.watch import Changed, Listed, Page, list_and_watch

T = TypeVar("T")
ANSWER_SECONDS = 10


async def watch(
    cluster: Cluster, kind: Kind, *, labels: str = "", fields: str = ""
) -> AsyncGenerator[Mapping[str, Json]]:
    """The namespace's matching objects by name: at first, and again after each batch of changes.

    A cluster with no namespace gives those of all namespaces, by `NAMESPACE/NAME`.
    """
    objects: dict[str, Json] = {}
    path = kind.path(cluster.namespace)
    async with aclosing(list_and_watch(cluster.transport, path, Patience().report, labels, fields)) as stream:
        async for news in stream:
            match news:
                case Page(items):
                    objects.update([(_key(cluster, each), await cluster.whole(kind, each)) for each in items])
                    continue
                case Listed(uids):
                    objects = {key: each for key, each in objects.items() if each["metadata"]["uid"] in uids}
                case Changed(events):
                    latest = {_key(cluster, body): None if deleted else body for body, deleted in events}
                    # Nothing is awaited while `objects` is half changed, since the UI reads it at any time.
                    changed = {key: body and await cluster.whole(kind, body) for key, body in latest.items()}
                    for key, current in changed.items():
                        if current:
                            objects[key] = current
                        else:
                            objects.pop(key, None)
            yield objects


async def follow(cluster: Cluster, kind: Kind, found: Json) -> AsyncGenerator[Json]:
    """The object as it is now and after each change, without end. Raises `NotFound` if it is deleted."""
    name, uid = found["metadata"]["name"], found["metadata"]["uid"]
    if is_pruned(found):
        yield found
    follower = cluster.follower
    changes = follower(cluster, kind, name) if follower else watch(cluster, kind, fields=f"metadata.name={name}")
    async with aclosing(changes):
        async for objects in changes:
            if name not in objects or objects[name]["metadata"]["uid"] != uid:
                raise NotFound(f"{kind.name} {name} was deleted")
            yield objects[name]


async def answer(cluster: Cluster, kind: Kind, found: Json, read: Callable[[Json], T | None]) -> T | None:
    """What `read` first finds in the object, or None if the operator is too long about it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(ANSWER_SECONDS), aclosing(follow(cluster, kind, found)) as changes:
            async for current in changes:
                if (result := read(current)) is not None:
                    return result
    return None


def _key(cluster: Cluster, found: Json) -> str:
    name: str = found["metadata"]["name"]
    return name if cluster.namespace else f"{found['metadata']['namespace']}/{name}"
