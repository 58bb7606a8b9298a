"""Keeping the allocator in step with the cache, and waking whoever is next in line."""

from tidemill.engine.cluster.allocator import Allocator, Claims, claims_of, claims_of_orphans
from tidemill.engine.cluster.stored import StoredRun
from tidemill.operator.cache.objects import Cache, key_of
from tidemill.operator.cache.subscriptions import Subscriptions
from tidemill.operator.queue import WorkQueue


class Allocation:
    def __init__(self, cache: Cache, queue: WorkQueue, subscriptions: Subscriptions) -> None:
        self._cache, self._queue, self._subscriptions = cache, queue, subscriptions
        self.allocator = Allocator()

    def run_changed(self, run: StoredRun) -> None:
        self._store(run.uid, run.resource_version, claims_of(run, run.status))

    def owner_gone(self, uid: str) -> None:
        self._store(uid, 0, claims_of_orphans(self._cache.jobs.running(uid)))

    def job_changed(self, uid: str) -> None:
        """A pod may outlive its Job, and an operator that starts then sees only the pod."""
        jobs = self._cache.jobs
        self._store(
            uid, 0, claims_of_orphans(() if uid in jobs.jobs else (pod for pod in jobs.pods_of(uid) if pod.live))
        )

    def _store(self, uid: str, resource_version: int, claims: Claims) -> None:
        for semaphore in self.allocator.store(uid, resource_version, claims):
            self._subscriptions.changed(semaphore)
            for waiter in self.allocator.next_in_line(semaphore):
                self._queue.add(key_of(self._cache.by_uid[waiter]), urgent=semaphore.kind == "pool")
