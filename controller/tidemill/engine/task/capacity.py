"""Whether one run has room for another instance of a task, another Job or another child run."""

from collections import Counter, defaultdict

from tidemill.api.base import WaitingFor
from tidemill.api.limits import MAX_ACTIVE_ATTEMPTS, MAX_CHILD_RUNS
from tidemill.api.reasons import Reason
from tidemill.api.run import PoolUse
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.allocator import Semaphore, rank_of
from tidemill.engine.common.status import Cause
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.table import TaskInstance

PACED = Cause(Reason.PACED, "the run has much to start, and the operator takes it in turns")


class Parallelism:
    """The instances that have one of their task's places. One that waits for a pool has its place already."""

    def __init__(self) -> None:
        self._places: defaultdict[str, set[object]] = defaultdict(set)

    def occupy(self, instance: TaskInstance, status: TaskStatus) -> None:
        """The instances that one worker holds run in turn, and so share a place."""
        places = self._places[instance.task.name]
        places.discard(instance.map_index)
        places.add(("worker", status["worker"]) if "worker" in status else instance.map_index)

    def take_place(self, instance: TaskInstance) -> Cause | None:
        if limit := instance.task.instance_limit:
            if len(self._places[instance.task.name]) >= limit:
                return Cause(Reason.PARALLELISM, f"the task has its parallelism of {limit}")
            self.occupy(instance, {})
        return None


class ChildRunCapacity:
    def __init__(self) -> None:
        self.limit, self._children = MAX_CHILD_RUNS, 0

    def occupy(self, task: Task, status: TaskStatus) -> None:
        self._children += 1

    @property
    def room(self) -> int:
        return max(0, self.limit - self._children)

    def obstacle(self, task: Task) -> Cause | None:
        message = f"the run has its limit of {self.limit:,} unfinished child runs"
        return Cause(Reason.MAX_CHILD_RUNS, message) if self._children >= self.limit else None


class JobCapacity:
    """Call `occupy` for every task that has a Job first, then ask `obstacle` for the queued ones by priority."""

    def __init__(self, run_pass: RunPass) -> None:
        self._run, self._status, self._view = run_pass.run, run_pass.status, run_pass.view
        self.limit = limit = min(run_pass.plan.spec.max_active_tasks, MAX_ACTIVE_ATTEMPTS)
        self._full = Cause(Reason.MAX_ACTIVE_TASKS, f"the run has its maxActiveTasks of {limit}")
        self._active = 0
        self._busy_workers: set[int] = set()
        self._held: Counter[str] = Counter()
        self._wanted: Counter[tuple[str, int]] = Counter()
        self._in_line: Counter[str] = Counter()
        self._blocked: dict[str, Cause] = {}

    def occupy(self, task: Task, status: TaskStatus) -> None:
        if "worker" in status:
            if status["worker"] in self._busy_workers:
                return
            self._busy_workers.add(status["worker"])
        self._active += 1
        if task.pool:
            self._held[task.pool] += task.pool_slots

    @property
    def room(self) -> int:
        return max(0, self.limit - self._active)

    def obstacle(self, task: Task) -> Cause | None:
        if self._active >= self.limit:
            return self._full
        if not task.pool:
            return None
        pool = self._view.pool(task.pool)
        if pool is None:
            return Cause(Reason.POOL_NOT_FOUND, f'waiting for a Pool named "{task.pool}" in this namespace')
        size = pool.spec["slots"]
        if task.pool_slots > size:
            message = f'the task needs {task.pool_slots} slots, and the pool "{task.pool}" has {size}'
            return Cause(Reason.POOL_TOO_SMALL, message)
        if task.pool not in self._blocked:
            semaphore = Semaphore("pool", self._run.namespace, task.pool)
            rank = rank_of(self._run, self._status, task.priority)
            if self._held[task.pool] + task.pool_slots <= self._view.room(semaphore, size, self._run.uid, rank):
                return None
            message = f'waiting for its turn in the pool "{task.pool}" (slots: {size})'
            self._blocked[task.pool] = Cause(Reason.POOL_FULL, message, WaitingFor(kind="Pool", names=[task.pool]))
        # The run asks the pool only for as many tasks as it could start.
        if self._active + self._in_line[task.pool] < self.limit:
            self._in_line[task.pool] += 1
            self._wanted[task.pool, task.priority] += task.pool_slots
        return self._blocked[task.pool]

    def pool_uses(self) -> list[PoolUse]:
        held = [
            PoolUse(pool=pool, slots=slots, priority=0, waiting=False) for pool, slots in sorted(self._held.items())
        ]
        # A run at its limit could not take a slot that came free, so it must not stand in the way of others.
        wanted = sorted(self._wanted.items()) if self._active < self.limit else []
        return held + [
            PoolUse(pool=pool, slots=slots, priority=priority, waiting=True) for (pool, priority), slots in wanted
        ]


Capacity = JobCapacity | ChildRunCapacity
