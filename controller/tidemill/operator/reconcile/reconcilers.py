"""One pass for each kind: gather what the engine needs, ask it, and hand its decision to the recorder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tidemill.api import kinds
from tidemill.api.pool import PoolStatus
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.engine.backfill.reconcile import advance_backfill
from tidemill.engine.cluster.adoption import adoption_patch, is_left_behind, revision_owners
from tidemill.engine.cluster.allocator import Semaphore, claims_of
from tidemill.engine.cluster.decision import CreateJob, Decision, Effects
from tidemill.engine.cluster.stored import StoredRun, StoredWorkflow
from tidemill.engine.common.status import Cause, set_reason
from tidemill.engine.dataset.reconcile import advance_dataset, arrivals
from tidemill.engine.run.reconcile import Loaded, advance_run, needs_plan
from tidemill.engine.run.start import config_maps_needed, may_be_twin
from tidemill.engine.workflow.reconcile import advance_workflow
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError
from tidemill.operator.cache.objects import Cache, Record
from tidemill.operator.queue import Clock, Key
from tidemill.operator.reconcile import pacing
from tidemill.operator.reconcile.actions import Actions
from tidemill.operator.reconcile.pacing import Outcome
from tidemill.operator.reconcile.revisions import Revisions, StillCompiling
from tidemill.operator.reconcile.slicing import Slicer
from tidemill.operator.reconcile.status_writer import StatusWriter
from tidemill.operator.reconcile.values import ValueStore
from tidemill.operator.reconcile.view import View


@dataclass
class Reconcilers:
    client: Client
    cache: Cache
    values: ValueStore
    definitions: Revisions
    status_writer: StatusWriter
    actions: Actions
    slicer: Slicer
    clock: Clock

    async def reconcile(self, stored: Record, view: View) -> Outcome:
        match stored.kind:
            case kinds.WORKFLOW:
                return await self._workflow(stored, view)
            case kinds.DATASET:
                return await self._dataset(stored, view)
            case kinds.POOL:
                return await self._pool(stored, view)
            case kinds.BACKFILL:
                return await self._backfill(stored, view)
            case _:
                return await self._run(stored, view)

    async def _decide(self, stored: Record, decide: Callable[[], Decision[Any]]) -> Decision[Any]:
        """The engine is pure, so a pass that raises will raise again, and the object must not just stand still."""
        try:
            return await self.slicer.start(decide) if stored.kind is kinds.RUN else decide()
        except StillCompiling:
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

    async def _workflow(self, workflow: StoredWorkflow, view: View) -> Outcome:
        if patch := adoption_patch(workflow):
            await self.actions.patch(workflow, patch)
            return Outcome()
        decision = await self._decide(workflow, lambda: advance_workflow(workflow, view, self.clock()))
        wrote = await self.status_writer.apply(workflow, decision)
        await self.definitions.collect(workflow)
        return Outcome(pacing.size_of_workflow(len(view.runs_of(workflow.name))), wrote)

    async def _dataset(self, dataset: Record, view: View) -> Outcome:
        if patch := adoption_patch(dataset):
            await self.actions.patch(dataset, patch)
            return Outcome()
        # Read after the events were sent, this is at least the version of every consumer that came before them.
        arrived = arrivals(dataset, view, self.clock())
        version = await self.client.list_version(kinds.WORKFLOW, dataset.namespace) if arrived else 0
        decision = await self._decide(dataset, lambda: advance_dataset(dataset, arrived, version, view, self.clock()))
        for page in decision.effects.values.values():
            self.cache.put(kinds.REVISION, await self.client.ensure(kinds.REVISION, dataset.namespace, page))
        return Outcome(wrote=await self.status_writer.apply(dataset, decision))

    async def _pool(self, pool: Record, view: View) -> Outcome:
        semaphore = Semaphore("pool", pool.namespace, pool.name)
        view.subscriptions.note(view.reader, semaphore)
        status: PoolStatus = {"used": view.allocator.used(semaphore), "waiting": view.allocator.waiting(semaphore)}
        return Outcome(
            wrote=await self.status_writer.apply(pool, Decision(status, Effects(self.clock()), display_only=True))
        )

    async def _backfill(self, backfill: Record, view: View) -> Outcome:
        if await self._adopt(backfill, view):
            return Outcome()
        decision = await self._decide(backfill, lambda: advance_backfill(backfill, view, self.clock()))
        return Outcome(wrote=await self.status_writer.apply(backfill, decision))

    async def _run(self, run: StoredRun, view: View) -> Outcome:
        if await self._adopt(run, view):
            return Outcome()
        if may_be_twin(run, view):
            await self.actions.refresh(kinds.WORKFLOW, run.namespace, run.spec["workflow"])
        loaded = await self._load(run, view)
        decision = await self._decide(run, lambda: advance_run(run, loaded, view, self.clock()))
        claims, revision = claims_of(run, decision.status), decision.status.get("revision", "")
        takes_revision = revision not in ("", run.status.get("revision"))
        workflow = view.workflow(run.spec["workflow"]) if takes_revision else None
        # A long pass pauses, and meanwhile the run may have changed, its Workflow been edited or its slots been taken.
        if (
            self.cache.by_uid.get(run.uid) is not run
            or (takes_revision and not (workflow and self.definitions.revision(workflow) == revision))
            or not view.still_has_room(claims)
        ):
            self.status_writer.queue.add(view.reader)
            return Outcome()
        view.allocator.reserve(run.uid, run.version, claims)
        view.probes.record(run, decision.effects.probes_started, decision.effects.probes_waiting)
        with self.definitions.pinned(revision):
            if workflow:
                await self.definitions.store(workflow, revision)
            await self.values.save(run, decision.effects.values)
            wrote = await self.status_writer.apply(run, decision)
        started_job = any(isinstance(action, CreateJob) for action in decision.effects.actions)
        return Outcome(pacing.size_of_run(decision), wrote, started_job, decision.effects.steps)

    async def _load(self, run: StoredRun, view: View) -> Loaded:
        config_maps = {
            name: body.get("data", {})
            for name in config_maps_needed(run, view)
            if (body := await self.client.get(kinds.CONFIG_MAP, run.namespace, name))
        }
        plan = await self.definitions.of_run(run) if needs_plan(run) else None
        if plan or run.status.get("phase") not in FINISHED:
            return Loaded(plan, await self.values.load(run), config_maps)
        self.values.forget(run.uid)
        return Loaded()

    async def _adopt(self, child: Record, view: View) -> bool:
        """Returns whether this pass must end: the object was changed, or is about to be deleted."""
        name = child.spec["workflow"]
        workflow = self.cache.get(Key(kinds.WORKFLOW, child.namespace, name))
        if workflow is None or child.workflow_uid != workflow.uid:
            view.workflow(name)
        if is_left_behind(child, workflow):
            return True
        patch = adoption_patch(child, None if workflow is None or workflow.deleting else workflow)
        if patch is None:
            return False
        # A run applied together with an edit of its Workflow must see that edit, though its watch may be ahead.
        if workflow is None or child.version > self.definitions.current_for.get(workflow.uid, 0):
            newest = max(run.version for run in (child, *self.cache.children(kinds.RUN, child.namespace, name)))
            await self.actions.refresh(kinds.WORKFLOW, child.namespace, name, workflow.uid if workflow else None)
            if workflow and workflow.uid in self.cache.by_uid:
                self.definitions.current_for[workflow.uid] = newest
        workflow = view.workflow(name)
        if child.kind is kinds.RUN and not child.workflow_uid:
            await self._adopt_revisions(child, workflow)
        await self.actions.patch(child, adoption_patch(child, workflow) or {})
        return True

    async def _adopt_revisions(self, run: StoredRun, workflow: StoredWorkflow | None) -> None:
        for name, owner in revision_owners(run, workflow).items():
            try:
                await self.client.merge(kinds.REVISION, run.namespace, name, {"metadata": {"ownerReferences": [owner]}})
            except ApiError as error:
                # One that an earlier release stored may refuse every patch, and then has its owner already.
                if error.code not in (404, 422):
                    raise
