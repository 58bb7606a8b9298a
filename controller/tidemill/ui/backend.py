"""What every view and action works with. Each person has one of their own."""

import asyncio
import copy
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from aiohttp import web

from tidemill.api.base import OBJECT_NAME, Json
from tidemill.api.kinds import RUN, WORKFLOW, Kind
from tidemill.client.cluster import Cluster
from tidemill.client.graph import Graph
from tidemill.client.history import BadDate, Dates, zone_in
from tidemill.client.runs import run_graph
from tidemill.client.stored import first_uid, server_of
from tidemill.client.workflows import NotReady, plan_of
from tidemill.kube.errors import KubeError
from tidemill.store.index import CURSOR
from tidemill.ui.cache import Cache
from tidemill.ui.log_link import LogLink
from tidemill.ui.past import Page, Past
from tidemill.ui.rights import Rights

Query = Mapping[str, str]
_GRAPHS_KEPT = 32


class Backend:
    def __init__(self, cluster: Cluster, cache: Cache, log_link: LogLink | None, rights: Rights) -> None:
        self._cluster, self._rights = cluster, rights
        self._graphs: dict[str, asyncio.Task[Graph]] = {}
        self.past, self.note = Past(), ""
        self.cache, self.log_link, self.actor = cache, log_link, cluster.actor

    def noting(self, note: str) -> "Backend":
        """The same, but each act is recorded with the note."""
        noting = copy.copy(self)
        noting.note = note
        return noting

    def subject(self, kind: Kind, query: Query) -> Json:
        return self.cache.get(kind, query.get("namespace", ""), query.get("name", ""))

    def live_run(self, query: Query) -> Json | None:
        """`uid` tells a stored run from a later one of its name."""
        run = self.cache.find(RUN, query.get("namespace", ""), query.get("name", ""))
        return run if run and query.get("uid") in (None, first_uid(run)) else None

    async def run(self, query: Query) -> Json:
        """A live run, or else a stored one."""
        namespace, name, warnings = query.get("namespace", ""), query.get("name", ""), list[str]()
        if run := self.live_run(query):
            self.past.forget(namespace, name, query.get("uid"))
            return run
        if self.cache.namespace in ("", namespace) and re.fullmatch(OBJECT_NAME, namespace):
            cluster = replace(self._cluster, namespace=namespace, warn=warnings.append)
            if run := await self.past.run(cluster, name, query.get("uid")):
                return run
        missing = self.cache.not_found(RUN, namespace, name)
        raise KubeError(f"run {name} is not in the cluster, and {warnings[0]}") if warnings else missing

    async def history(self, query: Query, size: int) -> tuple[Page, Json]:
        """The page of a workflow's runs that the query asks for, and what the page's pager shows."""
        workflow, warnings = self.subject(WORKFLOW, query), list[str]()
        cluster, name = replace(self.cluster_of(workflow), warn=warnings.append), workflow["metadata"]["name"]
        older, newer = (cursor if CURSOR.fullmatch(cursor := query.get(key, "")) else "" for key in ("older", "newer"))
        try:
            dates = Dates.read(None, query.get("to"), zone_in(workflow))
        except BadDate as error:
            dates = Dates()
            warnings.append(str(error))
        live = self.cache.runs_of(cluster.namespace, name)
        page = await self.past.page(cluster, workflow, live, size, older, newer, dates, query.get("phase", ""))
        return page, {"older": page.older, "newer": page.newer, "warning": next(iter(warnings), None)}

    async def has_store(self, found: Json) -> bool:
        with suppress(KubeError):
            return not self.cache.trouble and await server_of(self.cluster_of(found)) is not None
        return False

    def cluster_of(self, found: Json) -> Cluster:
        return replace(self._cluster, namespace=found["metadata"]["namespace"], note=self.note)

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


BACKEND = web.RequestKey("backend", Backend)


def revision_of(found: Json) -> str:
    metadata = found["metadata"]
    revision = found.get("status", {}).get("revision") or f"{metadata['uid']}/{metadata['generation']}"
    return f"{metadata['namespace']}/{revision}"


def number(query: Query, key: str, default: int = 0) -> int:
    text = query.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 10 else default
