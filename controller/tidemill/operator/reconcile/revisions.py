"""Workflow definitions: stored once as ControllerRevisions, and compiled once."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.engine.cluster.stored import StoredRun, StoredWorkflow, followed_text
from tidemill.engine.cluster.view import CompiledRevision
from tidemill.engine.common.problems import Invalid, Problem
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.plan.plan import Plan
from tidemill.kube.client import Client
from tidemill.operator.cache.objects import Cache
from tidemill.operator.queue import Key
from tidemill.operator.reconcile.slicing import Slicer

log = logging.getLogger(__name__)


class NoPlanYet(Exception):
    """The pass is to be repeated: once `compiling` is done, or at once if its Workflow changed while it was paused."""

    def __init__(self, compiling: asyncio.Future[Plan | Invalid] | None = None) -> None:
        self.compiling = compiling


class Revisions:
    def __init__(self, client: Client, cache: Cache, slicer: Slicer) -> None:
        self._client, self._cache, self._slicer = client, cache, slicer
        self._current: dict[str, tuple[int, Json, str]] = {}
        """By Workflow: its generation, its spec, and the name of that spec's revision."""
        self._plans: dict[str, dict[str, asyncio.Future[Plan | Invalid]]] = {}
        """By Workflow and revision."""
        self.current_for: dict[str, int] = {}
        """By Workflow: the resourceVersion of the newest run at its last live read, which serves older runs too."""
        self._pins: Counter[str] = Counter()
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def update(self, workflow: StoredWorkflow) -> None:
        """Start compiling a Workflow's new spec. A standby does so too, and has nothing to compile as it takes over."""
        earlier, revision = self.current_name(workflow), _revision_name(workflow)
        self._current[workflow.uid] = workflow.generation, workflow.spec, revision
        if earlier and not self._in_use(workflow, earlier):
            self._drop_plan(workflow, earlier)
        self._start_compiling(workflow.uid, revision, workflow.spec)

    def current_name(self, workflow: StoredWorkflow) -> str | None:
        """The revision of the newest spec in the cache, unless the Workflow has been deleted."""
        return self._current[workflow.uid][2] if workflow.uid in self._current else None

    def current(self, workflow: StoredWorkflow) -> CompiledRevision:
        """Raises `NoPlanYet`."""
        generation, spec, revision = self._current.get(workflow.uid, (0, None, ""))
        if (generation, spec) != (workflow.generation, workflow.spec):
            raise NoPlanYet
        return CompiledRevision(revision, _compiled(self._plans[workflow.uid][revision]))

    async def of_run(self, run: StoredRun) -> Plan | Invalid:
        """The plan that a run started with. Raises `NoPlanYet`."""
        revision = run.status["revision"]
        workflow = self._cache.get(Key(kinds.WORKFLOW, run.namespace, run.spec["workflow"]))
        holder = (workflow or run).uid
        if revision not in self._plans.get(holder, ()):
            body = await self._client.get(kinds.REVISION, run.namespace, revision)
            if body is None or (run.named_by_user and await self._is_left_behind(body, run)):
                return Invalid([Problem(("status", "revision"), f"the ControllerRevision {revision} was deleted")])
            self._start_compiling(holder, revision, body["data"]["spec"])
        return _compiled(self._plans[holder][revision])

    async def _is_left_behind(self, revision: Json, run: StoredRun) -> bool:
        """A run with no owner outlives its Workflow. It must end then, however late the garbage collector is."""
        owners = {owner["uid"] for owner in revision["metadata"].get("ownerReferences", ())}
        workflow = await self._client.get(kinds.WORKFLOW, run.namespace, run.spec["workflow"])
        return bool(owners) and (workflow is None or workflow["metadata"]["uid"] not in owners)

    def _start_compiling(self, holder: str, revision: str, spec: Json) -> None:
        plans = self._plans.setdefault(holder, {})
        if revision not in plans:
            plans[revision] = self._slicer.start(lambda: _compile(spec))

    def _drop_plan(self, workflow: StoredWorkflow, revision: str) -> None:
        if revision != self.current_name(workflow) and (plan := self._plans.get(workflow.uid, {}).pop(revision, None)):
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
            if self.current_name(workflow) in (revision, None):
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
                # The cache forgets the revision first: if the reply is lost, the next run must not count on it.
                self._cache.delete(kinds.REVISION, uid)
                self._drop_plan(workflow, revision)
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
    return f"{names.slug(workflow.name, 50)}-{names.digest(workflow.uid, followed_text(workflow))}"


def _compiled(plan: asyncio.Future[Plan | Invalid]) -> Plan | Invalid:
    if not plan.done():
        raise NoPlanYet(plan)
    return plan.result()


def _compile(spec: Json) -> Plan | Invalid:
    try:
        return compile_workflow(spec)
    except Invalid as invalid:
        return Invalid(invalid.problems)
    except Exception as error:
        # Compiling starts as a Workflow arrives, and one that fails must not stop the watch.
        log.exception("could not compile a workflow")
        return Invalid([Problem(("spec",), f"the operator failed on this definition, which is a bug: {error!r}")])
