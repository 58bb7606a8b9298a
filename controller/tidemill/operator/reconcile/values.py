"""A run's large values, in ControllerRevisions that it owns."""

from collections.abc import Mapping

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.reencoding import reencoded
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.task.values import StoredValue, stored_values
from tidemill.kube.client import Client


async def ensure_revision(client: Client, run: StoredRun, name: str, data: Json) -> Json:
    labels = {names.RUN_LABEL: names.label_value(run.name)}
    metadata = {"name": name, "labels": labels, "ownerReferences": [run.owner_reference()]}
    # With its keys in another order, the garbage collector could not orphan the revision, nor a restored run adopt it.
    body = {"metadata": metadata, "revision": 0, "data": reencoded(data)}
    return await client.ensure(kinds.REVISION, run.namespace, body)


class ValueStore:
    """A stored value never changes, so each is read once for as long as its run is active."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._parts: dict[str, dict[str, dict[str, StoredValue]]] = {}

    async def load(self, run: StoredRun) -> dict[str, StoredValue]:
        values: dict[str, StoredValue] = {}
        for entry in run.status.get("stored", ()):
            if "tasks" in entry:
                continue
            parts, name = self._parts.setdefault(run.uid, {}), entry["name"]
            if name not in parts:
                body = await self._client.get(kinds.REVISION, run.namespace, name)
                parts[name] = stored_values(body["data"]) if body else {}
            values |= parts[name]
        return values

    async def save(self, run: StoredRun, parts: Mapping[str, Json]) -> None:
        for name, part in parts.items():
            await ensure_revision(self._client, run, name, part)
            self._parts.setdefault(run.uid, {})[name] = stored_values(part)

    def forget(self, uid: str) -> None:
        self._parts.pop(uid, None)
