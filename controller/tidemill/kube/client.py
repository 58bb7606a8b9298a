"""The verbs of the Kubernetes API, on plain dicts."""

import re
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import orjson

from tidemill.api.base import Json
from tidemill.api.kinds import POD, REVISION, Kind
from tidemill.api.names import MAIN_CONTAINER
from tidemill.kube.errors import ApiError

if TYPE_CHECKING:
    # `tidemill test` has a transport of its own, and should not wait for the HTTP libraries to load.
    from tidemill.kube.attach import Channel
    from tidemill.kube.transport import Transport

PAGE_SIZE = 500
_ESCAPED_BY_GO = re.compile("[<>&\u2028\u2029]")


async def list_pages(transport: "Transport", path: str, selectors: dict[str, str]) -> AsyncIterator[Json]:
    query = selectors | {"limit": str(PAGE_SIZE)}
    while True:
        page = await transport.request("GET", path, query)
        yield page | {"items": page["items"] or []}
        if not page["metadata"].get("continue"):
            return
        # The token holds the version, and the API server refuses to be told it again.
        query = {key: value for key, value in query.items() if not key.startswith("resourceVersion")}
        query["continue"] = page["metadata"]["continue"]


class Client:
    def __init__(self, transport: "Transport") -> None:
        self._transport, self._request, self._read = transport, transport.request, transport.read

    async def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        try:
            return await self._request("GET", kind.path(namespace, name))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def list(
        self, kind: Kind, namespace: str | None, *, labels: str = "", fields: str = "", version: str = ""
    ) -> AsyncIterator[Json]:
        """With `version`, the objects as they were then. The API server keeps old versions for about five minutes."""
        selectors = {"labelSelector": labels, "fieldSelector": fields}
        if version:
            selectors |= {"resourceVersion": version, "resourceVersionMatch": "Exact"}
        async for page in list_pages(self._transport, kind.path(namespace), selectors):
            for item in page["items"]:
                yield item

    async def version(self, kind: Kind, namespace: str) -> str:
        """The resourceVersion that the cluster has reached."""
        page = await self._request("GET", kind.path(namespace), {"limit": "1"})
        return str(page["metadata"]["resourceVersion"])

    async def list_version(self, kind: Kind, namespace: str) -> int:
        """A resourceVersion that no object of the kind exceeds now, and that every later write to one will."""
        page = await self._request("GET", kind.path(namespace), {"fieldSelector": "metadata.name=-"})
        return int(page["metadata"]["resourceVersion"])

    async def create(self, kind: Kind, namespace: str, body: Json) -> Json:
        typed = {"apiVersion": kind.api_version, "kind": kind.name, **body}
        if kind is REVISION and "data" in body:
            typed["data"] = _as_go_spells_it(body["data"])
        return await self._request("POST", kind.path(namespace), {"fieldValidation": "Strict"}, typed)

    async def ensure(self, kind: Kind, namespace: str, body: Json) -> Json:
        """Create an object, or return the one that has its name."""
        try:
            return await self.create(kind, namespace, body)
        except ApiError as error:
            # A quota that was being updated also answers 409.
            existing = await self.get(kind, namespace, body["metadata"]["name"]) if error.code == 409 else None
            if existing is None:
                raise
            return existing

    async def log_tail(self, namespace: str, pod: str, lines: int, limit: int) -> bytes:
        query = {"container": MAIN_CONTAINER, "tailLines": str(lines), "limitBytes": str(limit)}
        return await self._read(POD.path(namespace, pod, "log"), query)

    async def attach(self, namespace: str, pod: str) -> "Channel":
        return await self._transport.attach(POD.path(namespace, pod, "attach"))

    async def merge(self, kind: Kind, namespace: str, name: str, patch: Json) -> Json:
        """Apply a merge patch. A `metadata.resourceVersion` or `uid` in it makes it conditional."""
        return await self._request("PATCH", kind.path(namespace, name), None, patch)

    async def write_status(self, kind: Kind, namespace: str, name: str, version: int, status: object) -> Json:
        """Replace the whole status, or fail with a 409 if the object is no longer at `version`."""
        patch: list[Json] = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": str(version)},
            {"op": "add", "path": "/status", "value": status},
        ]
        return await self._request("PATCH", kind.path(namespace, name, "status"), None, patch)

    async def delete(self, kind: Kind, namespace: str, name: str, **preconditions: str) -> bool:
        """Delete an object and what it owns. False if it no longer meets the preconditions."""
        options = {"propagationPolicy": "Background", "preconditions": preconditions}
        try:
            await self._request("DELETE", kind.path(namespace, name), None, options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise
            return error.code == 404
        return True


def _as_go_spells_it(data: object) -> orjson.Fragment:
    """A patch encodes a revision's immutable data again. If a byte then differs, not even its owner can be changed."""
    return orjson.Fragment(_ESCAPED_BY_GO.sub(lambda found: f"\\u{ord(found[0]):04x}", orjson.dumps(data).decode()))
