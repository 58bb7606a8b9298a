"""The parts put together: changes queue keys, and each key gets a pass."""

import asyncio
import logging
from collections import Counter
from collections.abc import Hashable
from datetime import timedelta
from functools import partial

from tidemill.api import kinds
from tidemill.engine.cluster.decision import DeleteJob
from tidemill.engine.cluster.stored import StoredObject
from tidemill.engine.workflow.retention import cap_jobs
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, KubeError, Unreachable
from tidemill.operator.cache.allocation import Allocation
from tidemill.operator.cache.check_limiter import CheckLimiter
from tidemill.operator.cache.links import LinkIndex
from tidemill.operator.cache.objects import Cache, key_of, spec_changed
from tidemill.operator.cache.subscriptions import Subscriptions
from tidemill.operator.metrics.registry import Metrics
from tidemill.operator.options import Options
from tidemill.operator.queue import Clock, Key, WorkQueue
from tidemill.operator.reconcile import pacing
from tidemill.operator.reconcile.actions import Actions
from tidemill.operator.reconcile.events import Events
from tidemill.operator.reconcile.pacing import PassCost
from tidemill.operator.reconcile.reconcilers import Reconcilers
from tidemill.operator.reconcile.refusals import Refusals, is_refusal
from tidemill.operator.reconcile.revisions import NoPlanYet, Revisions
from tidemill.operator.reconcile.slicing import Slicer
from tidemill.operator.reconcile.status_writer import StatusWriter
from tidemill.operator.reconcile.task_pages import PageStore
from tidemill.operator.reconcile.values import ValueStore
from tidemill.operator.reconcile.view import View, topics_of
from tidemill.operator.workers.checkers import Checkers, checkers_key
from tidemill.operator.workers.workers import Workers

log = logging.getLogger(__name__)

_DEFAULTS = Options()
_PASSES_AT_ONCE = 32
_LONGEST_PASS = 900
_ALL_JOBS = Key(kinds.JOB, "", "")
_FIRST_RETRY, _LONGEST_RETRY = 0.05, 10.0


def _is_outage(error: Exception) -> bool:
    return isinstance(error, Unreachable) or (isinstance(error, ApiError) and error.code in (429, 502, 503, 504))


class Controller:
    """Turns each change in the cache into queued keys, and gives them their passes."""

    def __init__(self, client: Client, clock: Clock, metrics: Metrics, options: Options = _DEFAULTS) -> None:
        self._clock, self._metrics, self._options = clock, metrics, options
        self.queue = WorkQueue(clock)
        self._subscriptions = Subscriptions(self.queue)
        self.cache = Cache(self._resource_changed, self._job_changed, self._subscriptions.changed, self._contended)
        self._allocation = Allocation(self.cache, self.queue, self._subscriptions)
        self._links = LinkIndex()
        self._check_limiter = CheckLimiter(options.checks_per_second, self.queue, clock)
        slicer = Slicer(options.timer)
        self._revisions = Revisions(client, self.cache, slicer)
        self._values = ValueStore(client)
        self._pages = PageStore(client, slicer)
        self._events = Events(client, clock)
        self._workers = Workers(client, self.cache.jobs, self.queue, clock)
        self._checkers = Checkers(client, self.cache, self.queue, clock)
        self._actions = Actions(client, self.cache, self.queue, clock, metrics, self._workers, self._checkers)
        self._status_writer = StatusWriter(client, self.cache, self.queue, self._actions, self._events, metrics)
        self._refusals = Refusals(self._status_writer, self._events, metrics, clock)
        self._reconcilers = Reconcilers(
            client,
            self.cache,
            self._subscriptions,
            self._values,
            self._pages,
            self._status_writer,
            self._actions,
            slicer,
            clock,
            options.call_engine,
        )
        self._view_of = partial(
            View,
            self.cache,
            self._revisions,
            self._links,
            self._allocation.allocator,
            self._check_limiter,
            self._workers,
            self._checkers,
            options.installation,
        )
        self._failures: Counter[Key] = Counter()
        self._exit_shown: dict[Key, float] = {}
        self._client = client
        self._passes_begun: dict[Key, float] = {}
        self.working = False
        metrics.queue_depth.set_function(lambda: len(self.queue) if self.working else 0)

    async def work_forever(self, *, catch_up: bool = False) -> None:
        """Call it only once the cache holds every kind in full. It may be cancelled, and called again."""
        self.working = True
        self._metrics.lead(self.cache, self._clock, self._options.installation)
        try:
            if catch_up:
                await self._catch_up()
            for stored in self.cache.by_uid.values():
                # Most passes after a start change nothing, so what was created in the meantime goes first.
                self.queue.add(key_of(stored), urgent=not stored.status)
            for key in filter(None, map(checkers_key, self.cache.jobs.jobs.values())):
                self.queue.add(key)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._events.post_forever())
                for _ in range(_PASSES_AT_ONCE):
                    tasks.create_task(self._work())
        finally:
            self.working = False
            self._workers.release_all()
            self._checkers.release_all()
            self._metrics.stand_by()

    def wedged(self) -> str | None:
        now = asyncio.get_running_loop().time()
        stuck = next((key for key, began in self._passes_begun.items() if now - began > _LONGEST_PASS), None)
        return f"the pass over {stuck} does not end" if stuck else None

    async def _catch_up(self) -> None:
        """Slots are granted by what the runs hold, and a standby's watch may lack the last leader's last writes."""
        while True:
            try:
                for namespace in self._options.namespaces or (None,):
                    async for body in self._client.list(kinds.RUN, namespace):
                        self.cache.put(kinds.RUN, body)
                return
            except KubeError as error:
                log.warning("cannot list the runs: %s", error)
                await asyncio.sleep(1)

    def _resource_changed(self, old: StoredObject | None, new: StoredObject | None) -> None:
        stored = new or old
        assert stored
        if new and new.kind is kinds.RUN:
            self._pages.attach(new)
        # A pass that followed each status write at once would find a few new results, and write again.
        self.queue.add_within(key_of(stored), self._workers.patience(stored.uid))
        for topic in (*topics_of(old, new), *self._links.update(old, new)):
            self._subscriptions.changed(topic)
        if stored.kind is kinds.RUN and new and not new.deleting:
            self._allocation.run_changed(new)
        elif stored.kind is kinds.RUN:
            self._allocation.owner_gone(stored.uid)
            self._check_limiter.record(stored)
        if new and new.kind is kinds.WORKFLOW and spec_changed(old, new):
            self._revisions.update(new)
        if new is None:
            self._forget(stored)
            if self.cache.unstored.jobs:
                self.queue.add(_ALL_JOBS)

    def _forget(self, deleted: StoredObject) -> None:
        self._revisions.forget(deleted.uid)
        self._values.forget(deleted.uid)
        self._pages.forget(deleted.uid)
        self._status_writer.forget(deleted.uid)
        self._actions.release(deleted.uid)
        self._metrics.forget(deleted.uid)

    def _contended(self, namespace: str) -> None:
        self._checkers.reconsider(namespace)

    def _job_changed(self, job_uid: str) -> None:
        self._subscriptions.changed(job_uid)
        self._allocation.job_changed(job_uid)
        job = self.cache.jobs.jobs.get(job_uid)
        if job is None:
            return
        owner = self.cache.by_uid.get(job.owner_uid)
        if self.working and (key := checkers_key(job)):
            self.queue.add(key)
            return
        if owner is None or owner.deleting:
            self._allocation.owner_gone(job.owner_uid)
            self.cache.jobs.release(job.owner_uid)
            return
        if not self.working:
            self.cache.jobs.release(job.owner_uid)
            return
        if self.cache.jobs.has_new_exit(job):
            self._exit_shown.setdefault(key_of(owner), asyncio.get_running_loop().time())
            self.queue.add(key_of(owner), urgent=True)
        else:
            self.queue.add_within(key_of(owner), pacing.patience_of(owner, job))

    async def _work(self) -> None:
        time = asyncio.get_running_loop().time
        while True:
            key = await self.queue.take()
            began, exit_shown = time(), self._exit_shown.pop(key, None)
            self._passes_begun[key] = began
            try:
                cost = await self._attempt(key)
            except asyncio.CancelledError:
                self.queue.done(key)
                raise
            finally:
                del self._passes_begun[key]
            self._metrics.reconcile.observe(time() - began)
            if exit_shown and cost.started_job:
                self._metrics.handoff.observe(time() - exit_shown)
            self.queue.done(key, pacing.rest_after(cost))
            # A pass that calls nothing never yields, and the watches must have their turn.
            await asyncio.sleep(0)

    async def _attempt(self, key: Key) -> PassCost:
        """One bad object never stops the others."""
        try:
            # A pass that raises returns no reads, and its back-off timer stands in for them.
            with self._subscriptions.renewing(key) as topics:
                cost = await self._pass(key, topics)
                await self._refusals.clear(key, self.cache.get(key))
        except Exception as error:
            # An outage fails every pass alike, so only its first failure is logged.
            if not (self._failures and _is_outage(error)):
                about, trace = {"object": str(key)}, not isinstance(error, KubeError)
                log.warning("the pass failed and will be repeated: %s", error, extra=about, exc_info=trace)
            self._failures[key] += 1
            delay = min(_FIRST_RETRY * 2 ** min(self._failures[key], 10), _LONGEST_RETRY)
            asked = error.retry_after if isinstance(error, ApiError) else 0
            self.queue.set_timer(key, self._clock() + timedelta(seconds=max(delay, asked)))
            await self._show_refusal(key, self.cache.get(key), error)
            return PassCost()
        self._failures.pop(key, None)
        return cost

    async def _show_refusal(self, key: Key, subject: StoredObject | None, error: Exception) -> None:
        if subject and isinstance(error, ApiError) and is_refusal(error, self._failures[key]):
            await self._refusals.show(key, subject, error)

    async def _pass(self, key: Key, topics: set[Hashable]) -> PassCost:
        if key == _ALL_JOBS:
            return await self._cap_jobs()
        if key.kind is kinds.JOB:
            await self._checkers.reconcile(key)
            return PassCost()
        stored = self.cache.get(key)
        if stored is None or stored.deleting:
            self.queue.set_timer(key, None)
            return PassCost()
        if len(self.cache.jobs.jobs) > self._options.max_finished_jobs or self.cache.unstored.jobs:
            self.queue.add(_ALL_JOBS)
        view = self._view_of(key.namespace, topics)
        try:
            return await self._reconcilers.reconcile(stored, view)
        except NoPlanYet as error:
            if error.compiling:
                error.compiling.add_done_callback(lambda _: self.queue.add(key))
            else:
                self.queue.add(key)
            return PassCost()
        except ApiError as error:
            if error.code not in (404, 409):
                raise
            await self._actions.refresh(*key, stored.uid)
            if self.cache.is_current(stored):
                raise
            return PassCost()
        finally:
            if stored.uid not in self.cache.by_uid:
                self._forget(stored)

    async def _cap_jobs(self) -> PassCost:
        jobs, cap = self.cache.jobs.settled(), self._options.max_finished_jobs
        owners, installation = self.cache.by_uid, self._options.installation
        deletions, self.cache.unstored.jobs = cap_jobs(jobs, cap, owners, installation, self._clock())
        for deletion in deletions:
            assert isinstance(deletion, DeleteJob)
            job = deletion.job
            try:
                await self._actions.delete_job(deletion)
            except ApiError as error:
                await self._show_refusal(_ALL_JOBS, self.cache.by_uid.get(job.owner_uid), error)
                raise
        return PassCost(len(self.cache.jobs.jobs), wrote=True)
