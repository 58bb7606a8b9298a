"""One pass for each kind: gather what the engine needs, ask it, and hand its decision to the status writer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tidemill.api import kinds
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.engine.backfill.reconcile import advance_backfill
from tidemill.engine.cluster.adoption import adoption_patch, is_left_behind, revision_owners
from tidemill.engine.cluster.allocator import claims_of
from tidemill.engine.cluster.decision import CreateJob, Decision
from tidemill.engine.cluster.stored import StoredObject, StoredRun, StoredWorkflow
from tidemill.engine.common.status import Cause, set_reason
from tidemill.engine.dataset.reconcile import advance_dataset, arrivals
from tidemill.engine.plan.plan import Plan
from tidemill.engine.pool import advance_pool
from tidemill.engine.run.reconcile import Loaded, advance_run, needs_plan
from tidemill.engine.run.start import config_maps_needed, may_be_twin
from tidemill.engine.workflow.reconcile import advance_workflow
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError
from tidemill.operator.cache.objects import Cache, key_of
from tidemill.operator.cache.subscriptions import Subscriptions
from tidemill.operator.queue import Clock, Key
from tidemill.operator.reconcile import pacing
from tidemill.operator.reconcile.actions import Actions
from tidemill.operator.reconcile.pacing import PassCost
from tidemill.operator.reconcile.revisions import NoPlanYet
from tidemill.operator.reconcile.slicing import Slicer
from tidemill.operator.reconcile.status_writer import StatusWriter
from tidemill.operator.reconcile.task_pages import PageStore
from tidemill.operator.reconcile.values import ValueStore
from tidemill.operator.reconcile.view import View

Advance = Callable[..., Decision[Any]]


@dataclass
class Reconcilers:
    """Each pass adopts its object, loads what the cache lacks, asks the engine, and then applies the decision."""

    client: Client
    cache: Cache
    subscriptions: Subscriptions
    values: ValueStore
    pages: PageStore
    status_writer: StatusWriter
    actions: Actions
    slicer: Slicer
    clock: Clock
    call_engine: Advance

    async def reconcile(self, stored: StoredObject, view: View) -> PassCost:
        if await self._adopt(stored, view):
            return PassCost()
        match stored.kind:
            case kinds.RUN:
                return await self._run(stored, view)
            case kinds.WORKFLOW:
                return await self._workflow(stored, view)
            case kinds.DATASET:
                decision = await self._dataset(stored, view)
            case kinds.POOL:
                decision = await self._decide(view, advance_pool, stored, view.allocator)
            case _:
                decision = await self._decide(view, advance_backfill, stored, view)
        return PassCost(wrote=await self.status_writer.apply(stored, decision))

    async def _decide(self, view: View, advance: Advance, stored: StoredObject, *given: object) -> Decision[Any]:
        """The engine is pure, so a pass that raises will raise again, and the object's status must say so."""
        decide = partial(self.call_engine, advance, stored, *given, self.clock())
        try:
            decision = await self.slicer.start(decide) if stored.kind is kinds.RUN else decide()
        except NoPlanYet:
            raise
        except Exception as error:
            status = dict(stored.status)
            set_reason(
                status, Cause(Reason.INTERNAL_ERROR, f"the operator failed on this object, which is a bug: {error!r}")
            )
            # How something ended, and that it is held after a restore, must not be overwritten.
            if (
                status != stored.status
                and status.get("phase") not in FINISHED
                and stored.status.get("reason") != Reason.RESTORED
            ):
                await self.status_writer.write(stored, status)
            raise
        view.topics |= decision.effects.topics
        return decision

    async def _workflow(self, workflow: StoredWorkflow, view: View) -> PassCost:
        decision = await self._decide(view, advance_workflow, workflow, view)
        self.cache.unstored.record(workflow.uid, *decision.effects.unstored)
        if uid := self.cache.unstored.over_its_share():
            self.status_writer.queue.add(key_of(self.cache.by_uid[uid]))
        wrote = await self.status_writer.apply(workflow, decision)
        await view.revisions.collect(workflow)
        return PassCost(pacing.size_of_workflow(len(view.runs_of(workflow.name)), decision.effects.unstored[0]), wrote)

    async def _dataset(self, dataset: StoredObject, view: View) -> Decision[Any]:
        arrived = arrivals(dataset, view, self.clock())
        # Read after the events were sent, this is at least the resourceVersion of every consumer that came before them.
        version = await self.client.list_version(kinds.WORKFLOW, dataset.namespace) if arrived else 0
        decision = await self._decide(view, advance_dataset, dataset, arrived, version, view)
        for page in decision.effects.values.values():
            self.cache.put(kinds.REVISION, await self.client.ensure(kinds.REVISION, dataset.namespace, page))
        return decision

    async def _run(self, run: StoredRun, view: View) -> PassCost:
        if may_be_twin(run, view):
            await self.actions.refresh(kinds.WORKFLOW, run.namespace, run.spec["workflow"])
        loaded = await self._load(run, view)
        decision = await self._decide(view, advance_run, run, loaded, view)
        revision = decision.status.get("revision", "")
        takes_revision = revision not in ("", run.status.get("revision"))
        workflow = view.workflow(run.spec["workflow"]) if takes_revision else None
        # A long pass pauses, and meanwhile the run may have changed, its Workflow been edited or its slots been taken.
        edited = takes_revision and not (workflow and view.revisions.current_name(workflow) == revision)
        if edited or not self.cache.is_current(run) or not self._book(run, decision, view):
            self.status_writer.queue.add(key_of(run))
            return PassCost()
        with view.revisions.pinned(revision):
            if workflow:
                await view.revisions.store(workflow, revision)
            await self.values.save(run, decision.effects.values)
            await self.pages.save(run, decision.effects.pages)
            wrote = await self.status_writer.apply(run, decision)
        await self.pages.collect(run)
        started_job = any(isinstance(action, CreateJob) for action in decision.effects.actions)
        return PassCost(pacing.size_of_run(decision), wrote, started_job, decision.effects.steps)

    def _book(self, run: StoredRun, decision: Decision[Any], view: View) -> bool:
        """Take the slots and checks that the decision uses. Returns False, and takes none, if the slots are gone."""
        claims, effects = claims_of(run, decision.status), decision.effects
        for request, given in effects.room_given.items():
            if (held := claims.held[request[0]]) and view.allocator.room(*request) < min(given, held):
                return False
        # A size that was read before its Pool or Workflow was edited must not replace a newer one.
        if not self.subscriptions.outdated(key_of(run), view.topics):
            for semaphore, size, _, _ in effects.room_given:
                view.allocator.set_size(semaphore, size)
        view.allocator.reserve(run.uid, run.resource_version, claims)
        view.check_limiter.record(run, effects.checks_started, effects.checks_waiting)
        return True

    async def _load(self, run: StoredRun, view: View) -> Loaded:
        config_maps = {
            name: body.get("data", {})
            for name in config_maps_needed(run, view)
            if (body := await self.client.get(kinds.CONFIG_MAP, run.namespace, name))
        }
        if await self.pages.load(run) and not run.sealed.lost:
            # Until now, sensors and later runs took its sealed tasks for unfinished.
            self.subscriptions.changed(key_of(run))
        plan = await view.revisions.of_run(run) if needs_plan(run) else None
        if isinstance(plan, Plan) and view.installation.paging.is_large(plan):
            return Loaded(plan, await self.values.load(run), config_maps, await self.pages.baseline(run, plan))
        if plan or run.status.get("phase") not in FINISHED:
            return Loaded(plan, await self.values.load(run), config_maps)
        self.values.forget(run.uid)
        return Loaded()

    async def _adopt(self, stored: StoredObject, view: View) -> bool:
        """Returns whether this pass must end: the object was changed, or is about to be deleted."""
        if stored.kind in (kinds.RUN, kinds.BACKFILL):
            return await self._adopt_child(stored, view)
        if patch := None if stored.kind is kinds.POOL else adoption_patch(stored):
            await self.actions.patch(stored, patch)
        return bool(patch)

    async def _adopt_child(self, child: StoredObject, view: View) -> bool:
        name = child.spec["workflow"]
        workflow = self.cache.get(key := Key(kinds.WORKFLOW, child.namespace, name))
        if workflow is None or child.workflow_uid != workflow.uid:
            view.topics.add(("spec", key))
        if is_left_behind(child, workflow):
            return True
        patch = adoption_patch(child, None if workflow is None or workflow.deleting else workflow)
        if patch is None:
            return False
        # A run applied together with an edit of its Workflow must see that edit, though its watch may be ahead.
        if workflow is None or child.resource_version > view.revisions.current_for.get(workflow.uid, 0):
            newest = max(
                run.resource_version for run in (child, *self.cache.children(kinds.RUN, child.namespace, name))
            )
            await self.actions.refresh(kinds.WORKFLOW, child.namespace, name, workflow.uid if workflow else None)
            if workflow and workflow.uid in self.cache.by_uid:
                view.revisions.current_for[workflow.uid] = newest
        workflow = view.workflow(name)
        if child.kind is kinds.RUN and not child.workflow_uid:
            await self._adopt_revisions(child, workflow)
        await self.actions.patch(child, adoption_patch(child, workflow) or {})
        if not self.cache.is_current(child):
            # It has waited for its turn once, and should not wait again to start.
            self.status_writer.queue.add(key_of(child), urgent=True)
        return True

    async def _adopt_revisions(self, run: StoredRun, workflow: StoredWorkflow | None) -> None:
        for name, owner in revision_owners(run, workflow).items():
            try:
                await self.client.merge(kinds.REVISION, run.namespace, name, {"metadata": {"ownerReferences": [owner]}})
            except ApiError as error:
                # One that an earlier release stored may refuse every patch, and then has its owner already.
                if error.code not in (404, 422):
                    raise
