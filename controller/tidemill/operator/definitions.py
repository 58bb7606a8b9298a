"""Workflow definitions: stored once as ControllerRevisions, and compiled once."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import orjson

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.engine.compile import compile_workflow
from tidemill.engine.plan import Plan
from tidemill.engine.problems import Invalid, Problem
from tidemill.engine.records import StoredRun, StoredWorkflow
from tidemill.engine.status import without
from tidemill.engine.world import Definition
from tidemill.kube.client import Client
from tidemill.operator.cache import Cache
from tidemill.operator.queue import Key

log = logging.getLogger(__name__)


class Definitions:
    def __init__(self, client: Client, cache: Cache) -> None:
        self._client, self._cache = client, cache
        self._current: dict[str, tuple[Json, Definition]] = {}
        self._earlier: dict[str, dict[str, Plan | Invalid]] = {}
        self.current_for: dict[str, int] = {}
        """By Workflow: the version of the newest run when it was last read live. That read serves older runs too."""
        self._pins: Counter[str] = Counter()
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def current(self, workflow: StoredWorkflow) -> Definition:
        spec, definition = self._current.get(workflow.uid, (None, None))
        if definition is None or spec is not workflow.spec:
            plan = _compile(workflow.spec)
            # A run does not follow `suspend`, and a revision that comes back just as it is collected may be lost.
            followed = without(workflow.spec, ("suspend",))
            # One that is invalid is never stored, and may be too deep to write out.
            content = orjson.dumps(followed if isinstance(plan, Plan) else None, option=orjson.OPT_SORT_KEYS)
            revision = f"{names.slug(workflow.name, 50)}-{names.digest(workflow.uid, content.decode())}"
            definition = Definition(revision, plan)
            self._current[workflow.uid] = workflow.spec, definition
        return definition

    async def of_run(self, run: StoredRun) -> Plan | Invalid:
        """The plan that a run started with."""
        revision = run.status["revision"]
        workflow = self._cache.get(Key(kinds.WORKFLOW, run.namespace, run.spec["workflow"]))
        if workflow and (definition := self.current(workflow)).revision == revision:
            return definition.plan
        holder = workflow.uid if workflow else run.uid
        if plan := self._earlier.get(holder, {}).get(revision):
            return plan
        body = await self._client.get(kinds.REVISION, run.namespace, revision)
        if body is None:
            return Invalid([Problem(("status", "revision"), f"the ControllerRevision {revision} was deleted")])
        return self._earlier.setdefault(holder, {}).setdefault(revision, _compile(body["data"]["spec"]))

    @contextmanager
    def pinned(self, revision: str) -> Iterator[None]:
        """Keep a revision from being collected while the first status that names it is on its way."""
        self._pins[revision] += 1
        try:
            yield
        finally:
            self._pins -= Counter([revision])

    async def store(self, workflow: StoredWorkflow, revision: str) -> None:
        async with self._locks[workflow.uid]:
            if revision in self._cache.revisions_of(workflow.uid).values():
                return
            metadata = {
                "name": revision,
                "labels": {names.WORKFLOW_LABEL: names.label_value(workflow.name)},
                "ownerReferences": [workflow.owner_reference()],
            }
            body = {"metadata": metadata, "revision": workflow.generation, "data": {"spec": workflow.spec}}
            self._cache.put(kinds.REVISION, await self._client.ensure(kinds.REVISION, workflow.namespace, body))

    async def collect(self, workflow: StoredWorkflow) -> None:
        """Delete the revisions that no run points at."""
        for uid, revision in list(self._cache.revisions_of(workflow.uid).items()):
            workflow = self._cache.by_uid.get(workflow.uid, workflow)
            if revision == self.current(workflow).revision:
                continue
            async with self._locks[workflow.uid]:
                if self._in_use(workflow, revision):
                    continue
                # The reply to a run's first write may have been lost, and the watch be behind.
                selector = f"{names.WORKFLOW_LABEL}={names.label_value(workflow.name)}"
                async for body in self._client.list(kinds.RUN, workflow.namespace, labels=selector):
                    self._cache.put(kinds.RUN, body)
                if self._in_use(workflow, revision):
                    continue
                # Forgotten first: if the reply is lost, the next run must not count on it.
                self._cache.delete(kinds.REVISION, uid)
                self._earlier.get(workflow.uid, {}).pop(revision, None)
                await self._client.delete(kinds.REVISION, workflow.namespace, revision, uid=uid)

    def _in_use(self, workflow: StoredWorkflow, revision: str) -> bool:
        runs = self._cache.children(kinds.RUN, workflow.namespace, workflow.name)
        return revision in self._pins or any(run.status.get("revision") == revision for run in runs)

    def forget(self, uid: str) -> None:
        for held in (self._current, self._earlier, self._locks, self.current_for):
            held.pop(uid, None)


def _compile(spec: Json) -> Plan | Invalid:
    try:
        return compile_workflow(spec)
    except Invalid as invalid:
        return Invalid(invalid.problems)
    except Exception as error:
        # It is called as objects arrive, and one that it cannot handle must not stop the watch.
        log.exception("could not compile a workflow")
        return Invalid([Problem(("spec",), f"the operator failed on this definition, which is a bug: {error!r}")])
