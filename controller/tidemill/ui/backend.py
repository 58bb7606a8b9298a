"""What every view and action works with."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from aiohttp import web

from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.client.cluster import Cluster
from tidemill.client.graph import Graph
from tidemill.client.runs import run_graph
from tidemill.client.workflows import NotReady, plan_of
from tidemill.ui.cache import Cache
from tidemill.ui.log_link import LogLink
from tidemill.ui.rights import Rights

Query = Mapping[str, str]
_GRAPHS_KEPT = 32


class Backend:
    def __init__(self, cluster: Cluster, cache: Cache, log_link: LogLink | None = None) -> None:
        self._cluster, self._rights = cluster, Rights(cluster)
        self._graphs: dict[str, asyncio.Task[Graph]] = {}
        self.cache, self.log_link = cache, log_link

    def subject(self, kind: Kind, query: Query) -> Json:
        return self.cache.get(kind, query.get("namespace", ""), query.get("name", ""))

    def cluster_of(self, found: Json) -> Cluster:
        return replace(self._cluster, namespace=found["metadata"]["namespace"])

    async def denials(self, namespace: str) -> dict[str, str]:
        return await self._rights.denials(namespace, may_ask=not self.cache.trouble)

    async def graph(self, found: Json) -> Graph:
        """Of a run or a workflow. Each definition is compiled once, however many views ask at the same time."""
        key = revision_of(found)
        making = self._graphs.pop(key) if key in self._graphs else asyncio.create_task(self._make_graph(found))
        self._graphs[key] = making
        if len(self._graphs) > _GRAPHS_KEPT:
            del self._graphs[next(iter(self._graphs))]
        try:
            return await asyncio.shield(making)
        finally:
            # A graph with no plan is read off a status, which changes.
            if making.done() and (making.exception() or not making.result().plan):
                self._graphs.pop(key, None)

    async def _make_graph(self, found: Json) -> Graph:
        if "workflow" in found["spec"]:
            return await run_graph(self.cluster_of(found), found)
        try:
            return Graph.of(await asyncio.to_thread(plan_of, found))
        except NotReady:
            return Graph({task["name"]: () for task in found["spec"]["tasks"]})


BACKEND = web.AppKey("backend", Backend)


def revision_of(found: Json) -> str:
    metadata = found["metadata"]
    revision = found.get("status", {}).get("revision") or f"{metadata['uid']}/{metadata['generation']}"
    return f"{metadata['namespace']}/{revision}"


def number(query: Query, key: str, default: int = 0) -> int:
    text = query.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 10 else default
