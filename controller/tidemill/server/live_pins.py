"""Which code and environments are pinned in Kubernetes."""

from collections.abc import Iterable

from tidemill.api import kinds
from tidemill.kube.client import Client
from tidemill.store.pins import pins_of, pins_of_revision


class LivePins:
    def __init__(self, api: Client) -> None:
        self._api = api

    async def of_revision(self, namespace: str, name: str) -> set[str]:
        revision = await self._api.get(kinds.REVISION, namespace, name) if name else None
        return pins_of_revision(revision or {})

    async def of_namespace(self, namespace: str, revisions: Iterable[str]) -> set[str]:
        """Those of its Workflows, and of these revisions."""
        pins = set[str]()
        async for workflow in self._api.list(kinds.WORKFLOW, namespace):
            pins |= pins_of(workflow.get("spec"))
        for name in revisions:
            pins |= await self.of_revision(namespace, name)
        return pins
