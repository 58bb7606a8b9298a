"""Workflow definitions: stored once as ControllerRevisions, and compiled once."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import orjson

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.engine.cluster.stored import StoredRun, StoredWorkflow
from tidemill.engine.cluster.view import Definition
from tidemill.engine.common.problems import Invalid, Problem
from tidemill.engine.common.status import without
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.plan.plan import Plan
from tidemill.kube.client import Client
from tidemill.operator.cache.objects import Cache
from tidemill.operator.queue import Key
from tidemill.operator.reconcile.slicing import Slicer

log = logging.getLogger(__name__)


class StillCompiling(Exception):
    """The pass needs a plan that is not there yet, and is to be repeated when it is."""

    def __init__(self, plan: asyncio.Future[Plan | Invalid]) -> None:
        self.plan = plan


class Revisions:
    def __init__(self, client: Client, cache: Cache, slicer: Slicer) -> None:
        self._client, self._cache, self._slicer = client, cache, slicer
        self._current: dict[str, tuple[Json, str]] = {}
        """By Workflow: its spec, and the name of that spec's revision."""
        self._plans: dict[str, dict[str, asyncio.Future[Plan | Invalid]]] = {}
        """By Workflow and revision."""
        self.current_for: dict[str, int] = {}
        """By Workflow: the version of the newest run when it was last read live. That read serves older runs too."""
        self._pins: Counter[str] = Counter()
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def revision(self, workflow: StoredWorkflow) -> str:
        """The name of the revision for what the Workflow says today."""
        spec, revision = self._current.get(workflow.uid, (None, ""))
        if spec is not workflow.spec:
            earlier, revision = revision, _revision_name(workflow)
            self._current[workflow.uid] = workflow.spec, revision
            if earlier not in ("", revision) and not self._in_use(workflow, earlier):
                self._drop_plan(workflow.uid, earlier)
        return revision

    def current(self, workflow: StoredWorkflow) -> Definition:
        """Raises `StillCompiling`."""
        revision = self.revision(workflow)
        return Definition(revision, self._plan(workflow.uid, revision, workflow.spec))

    async def of_run(self, run: StoredRun) -> Plan | Invalid:
        """The plan that a run started with. Raises `StillCompiling`."""
        revision = run.status["revision"]
        workflow = self._cache.get(Key(kinds.WORKFLOW, run.namespace, run.spec["workflow"]))
        if workflow and self.revision(workflow) == revision:
            return self.current(workflow).plan
        holder = workflow.uid if workflow else run.uid
        if plan := self._plans.get(holder, {}).get(revision):
            return _compiled(plan)
        body = await self._client.get(kinds.REVISION, run.namespace, revision)
        if body is None:
            return Invalid([Problem(("status", "revision"), f"the ControllerRevision {revision} was deleted")])
        return self._plan(holder, revision, body["data"]["spec"])

    def _plan(self, holder: str, revision: str, spec: Json) -> Plan | Invalid:
        plans = self._plans.setdefault(holder, {})
        if revision not in plans:
            plans[revision] = self._slicer.start(lambda: _compile(spec))
        return _compiled(plans[revision])

    def _drop_plan(self, holder: str, revision: str) -> None:
        if plan := self._plans.get(holder, {}).pop(revision, None):
            plan.cancel()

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
            if revision == self.revision(workflow):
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
                self._drop_plan(workflow.uid, revision)
                await self._client.delete(kinds.REVISION, workflow.namespace, revision, uid=uid)

    def _in_use(self, workflow: StoredWorkflow, revision: str) -> bool:
        runs = self._cache.children(kinds.RUN, workflow.namespace, workflow.name)
        return revision in self._pins or any(run.status.get("revision") == revision for run in runs)

    def forget(self, uid: str) -> None:
        for plan in self._plans.pop(uid, {}).values():
            plan.cancel()
        for held in (self._current, self._locks, self.current_for):
            held.pop(uid, None)


def _revision_name(workflow: StoredWorkflow) -> str:
    # A run does not follow `suspend`, and a revision that comes back just as it is collected may be lost.
    followed = without(workflow.spec, ("suspend",))
    try:
        content = orjson.dumps(followed, option=orjson.OPT_SORT_KEYS).decode()
    except orjson.JSONEncodeError:
        # A spec that is too deep to write out is invalid, and is never stored.
        content = str(workflow.generation)
    return f"{names.slug(workflow.name, 50)}-{names.digest(workflow.uid, content)}"


def _compiled(plan: asyncio.Future[Plan | Invalid]) -> Plan | Invalid:
    if not plan.done():
        raise StillCompiling(plan)
    return plan.result()


def _compile(spec: Json) -> Plan | Invalid:
    try:
        return compile_workflow(spec)
    except Invalid as invalid:
        return Invalid(invalid.problems)
    except Exception as error:
        # It is called as objects arrive, and one that it cannot handle must not stop the watch.
        log.exception("could not compile a workflow")
        return Invalid([Problem(("spec",), f"the operator failed on this definition, which is a bug: {error!r}")])
