"""Advancing a run's tasks in the order of their dependencies, and then starting those that have room."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from tidemill.api.limits import MAX_INSTANCES
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.engine.common import metering
from tidemill.engine.common.status import Cause
from tidemill.engine.common.value_fields import items_fields, items_in
from tidemill.engine.jobs.verdict import in_phase
from tidemill.engine.task import advance_one, for_each, trigger_rules
from tidemill.engine.task.agenda import Baseline, agenda, sealed_fronts
from tidemill.engine.task.capacity import PACED, Capacity, ChildRunCapacity, JobCapacity, Parallelism
from tidemill.engine.task.handlers import HANDLERS
from tidemill.engine.task.lines import Queued, at_the_front, line_of
from tidemill.engine.task.pod_sensor import begin_check
from tidemill.engine.task.preconditions import Preconditions, is_per_item
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.state import UNDER_WAY, TaskState, classify, is_pending, is_under_way, reset
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.upstream import Ending, Readiness, UpstreamResults
from tidemill.engine.task.workers.window import MAX_WINDOW

_STEPS_PER_INSTANCE = 10
# So many tasks of each line are told what holds them now, besides those that might start.
_NEXT_IN_LINE = 20
_ATTEMPT_BEGUN = (*UNDER_WAY, TaskState.WAITING, TaskState.WAITING_FOR_APPROVAL, TaskState.CHECK_QUEUED)


def advance_tasks(run_pass: RunPass, baseline: Baseline | None) -> None:
    """Move each task of a running run as far as it can go now, and set the pool slots that the run holds and wants.

    With a baseline it visits only the tasks that can move, and decides the same.
    """
    # Stopping a run moves every task.
    is_usable = baseline and baseline.plan is run_pass.plan and "stopping" not in run_pass.status
    scheduler = _Scheduler(run_pass, baseline if is_usable else None)
    scheduler.advance_in_order()
    metering.meter().renew()
    scheduler.start_queued()
    run_pass.workers.finish()


class _Scheduler:
    def __init__(self, run_pass: RunPass, baseline: Baseline | None) -> None:
        self._run_pass, self._effects, self._tasks = run_pass, run_pass.effects, run_pass.tasks
        self._baseline, self._upstream = baseline, UpstreamResults(run_pass.plan, run_pass.tasks.statuses)
        self._preconditions = Preconditions(run_pass, self._upstream)
        self._jobs = JobCapacity(run_pass)
        self._capacities: dict[str | None, Capacity] = {"jobs": self._jobs, "child runs": ChildRunCapacity()}
        self._parallelism = Parallelism()
        self._queued: Queued = []
        self._queued_checks: Queued = []

    def advance_in_order(self) -> None:
        plan, upstream, baseline = self._run_pass.plan, self._upstream, self._baseline
        upstream.results.update(baseline.results if baseline else {})
        for name in agenda(baseline, self._tasks, upstream.results) if baseline else plan.upstream:
            metering.may_pause()
            if (task := plan.tasks.get(name)) is None:
                upstream.results[name] = upstream.before(name)
                continue
            status = self._tasks[name]
            if status.get("phase") not in FINISHED:
                if task.is_mapped:
                    self._advance_for_each(task, status)
                else:
                    self._advance(TaskInstance(task), status, upstream.rule(task) if is_pending(status) else "run")
            upstream.results[name] = for_each.results_of(self._tasks[name])

    def _advance(
        self, instance: TaskInstance, status: TaskStatus, readiness: Readiness, *, asks_when: bool = True
    ) -> None:
        if reason := self._run_pass.stop_reason(instance.task):
            self._store(instance, advance_one.stop(self._run_pass, instance, status, reason))
            return
        if readiness == "run" and is_pending(status):
            if self._effects.must_pause():
                return
            metering.charge(_STEPS_PER_INSTANCE)
            readiness = self._preconditions.when(instance, status.get("attempt", 0) + 1) if asks_when else readiness
        if isinstance(readiness, Ending):
            self._store(instance, readiness.applied_to(status))
        elif readiness == "run":
            was_granted, status = "worker" in status, advance_one.advance(self._run_pass, instance, status)
            if classify(status) is not TaskState.QUEUED:
                self._store(instance, status)
            elif was_granted:
                # It was taken back from a worker. The next pass knows whether it may start again.
                self._effects.wake(self._effects.now)
                self._store(instance, status)
            else:
                self._queued.append((instance, status))

    def _store(self, instance: TaskInstance, status: TaskStatus) -> None:
        self._tasks.put(instance.ref, status)
        if (state := classify(status)) is TaskState.CHECK_QUEUED:
            self._queued_checks.append((instance, status))
        if state in _ATTEMPT_BEGUN:
            self._parallelism.occupy(instance, status)
            if capacity := self._capacity_of(instance.task):
                capacity.occupy(instance.task, status)

    def _capacity_of(self, task: Task) -> Capacity | None:
        return self._capacities.get(HANDLERS[task.kind].limited_by)

    def _advance_for_each(self, task: Task, status: TaskStatus) -> None:
        instances = self._tasks.instances(task.name)
        earlier = self._preconditions.stored_items(task.name) if "count" in status else "wait"
        items = self._preconditions.items(task, earlier) if is_pending(status) else earlier
        # After a rerun, the instances keep their results only if the items are the same.
        if isinstance(items, list) and (not is_pending(status) or items == earlier):
            self._advance_instances(task, items)
            self._summarise(task.name)
        elif busy := [index for index, each in enumerate(instances) if is_under_way(each)]:
            # A rerun lets an instance go on until the new items are known, since its item may be unchanged.
            stopping: TaskStatus = {} if items == "wait" and isinstance(earlier, list) else {"stopping": Reason.RERUN}
            for index in busy:
                instance = TaskInstance(task, index, earlier[index] if isinstance(earlier, list) else None)
                self._advance(instance, stopping | instances[index], "run")
            self._tasks[task.name] = {**status, "instances": for_each.pack(instances)}
        elif isinstance(items, list):
            self._expand(task, status, items)
        elif isinstance(items, Ending):
            self._tasks[task.name] = items.applied_to(for_each.attempts_of(status))

    def _expand(self, task: Task, status: TaskStatus, items: list[Any]) -> None:
        """Give the task an instance for each item."""
        metering.charge(len(self._tasks.statuses) // 8)
        count = status.get("count", 0)
        if sum(each.get("count", 0) for each in self._tasks.statuses.values()) - count + len(items) > MAX_INSTANCES:
            message = f"its {len(items):,} items would take the run over the limit of {MAX_INSTANCES:,} in all"
            too_many = Ending("Failed", Reason.TOO_MANY_ITEMS, message)
            self._tasks[task.name] = too_many.applied_to(for_each.attempts_of(status))
            return
        instances = [each and reset(each) for each in self._tasks.instances(task.name)[: len(items)]]
        instances += [reset(status) if "attempt" in status else {}] * (len(items) - len(instances))
        counted = for_each.attempts_of(status) if "attempt" in status or len(items) < count else TaskStatus()
        fields, packed = items_fields(items), for_each.pack(instances)
        self._tasks[task.name] = {**reset(counted), "count": len(items), **fields, "instances": packed}
        # The items are read back, so that the first instances see what those of later passes will.
        self._advance_instances(task, items_in(fields))
        self._summarise(task.name)

    def _advance_instances(self, task: Task, items: Sequence[Any]) -> None:
        per_item, stopping, capacity = is_per_item(task), self._run_pass.stop_reason(task), self._capacity_of(task)
        queued, limit = 0, min(task.instance_limit or len(items), capacity.limit if capacity else len(items))
        limit += self._run_pass.workers.most_at_once(task)
        for indexes, status, readiness in list(self._unfinished(task)):
            if readiness == "wait" and not stopping:
                continue
            if classify(status) is TaskState.QUEUED and not stopping:
                # No more instances than the limit can start in one pass, however many are queued.
                indexes = indexes[: max(0, limit - queued)]
                queued += len(indexes)
            for index in indexes:
                self._advance(TaskInstance(task, index, items[index]), status, readiness, asks_when=per_item)

    def _unfinished(self, task: Task) -> Iterator[tuple[range, TaskStatus, Readiness]]:
        """Ranges of instances that have the same status, and that their trigger rule treats alike."""
        instances = self._tasks.instances(task.name)
        counterparts = self._counterparts(task.depends_on_each, len(instances)) if task.depends_on_each else None
        for indexes, status in for_each.alike(instances):
            if counterparts and is_pending(status):
                for part, other in for_each.alike(counterparts[indexes.start : indexes.stop]):
                    readiness = self._upstream.rule(task, trigger_rules.result_of(other.get("phase")))
                    yield indexes[part.start : part.stop], status, readiness
            elif status.get("phase") not in FINISHED:
                yield indexes, status, "run"

    def _counterparts(self, name: str, count: int) -> list[TaskStatus]:
        source = self._tasks[name]
        if "count" not in source:
            return [source] * count
        # A rerun may have left the source with fewer items.
        return for_each.unpack(source) + [TaskStatus(phase="Skipped")] * (count - source["count"])

    def _summarise(self, name: str) -> None:
        self._tasks[name] = for_each.summarise(self._tasks[name], self._tasks.instances(name), self._effects.timestamp)

    def start_queued(self) -> None:
        """Start tasks by priority while there is room, and checks by how long they have been due."""
        run_pass, effects, earlier_actions = self._run_pass, self._effects, len(self._effects.actions)
        for instance, status in (front := self._next_to_start()):
            cause = run_pass.workers.place(instance, status, partial(self._obstacle, instance), len(front))
            if cause is None:
                self._store_started(instance, advance_one.start(run_pass, instance, status))
            else:
                is_shown = status["reason"] == cause.reason
                self._tasks.put(instance.ref, status if is_shown else in_phase(status, "Queued", cause))
        # New tasks' Jobs are created before anything is read or tidied.
        effects.actions[:] = effects.actions[earlier_actions:] + effects.actions[:earlier_actions]
        due = sorted(self._queued_checks, key=lambda queued: parse_time(queued[1]["nextCheckAt"]))
        checks = due[: run_pass.view.checks_allowed(run_pass.run)] if due else []
        effects.checks_started, effects.checks_waiting = len(checks), len(due) - len(checks)
        for instance, status in checks:
            checking = begin_check(run_pass, instance, status)
            self._store_started(instance, advance_one.follow(run_pass, instance, checking))
        for name in dict.fromkeys(each.task.name for each, _ in (*self._queued, *checks) if each.map_index is not None):
            self._summarise(name)
        run_pass.status.pop("pools", None)
        if uses := self._jobs.pool_uses():
            run_pass.status["pools"] = uses

    def _next_to_start(self) -> Queued:
        """By priority, and then in the order of the graph."""
        baseline, queued = self._baseline, self._queued
        if baseline:
            visited = {instance.task.name for instance, _ in queued}
            sealed = (task for task in sealed_fronts(baseline, self._tasks, self._front) if task.name not in visited)
            queued = [*queued, *((TaskInstance(task), self._tasks[task.name]) for task in sealed)]
            queued.sort(key=lambda each: baseline.graph.positions[each[0].task.name])
        queued = sorted(queued, key=lambda each: -each[0].task.priority)
        if not self._run_pass.view.installation.paging.is_large(self._run_pass.plan):
            return queued
        return at_the_front(queued, baseline.line_of if baseline else line_of, self._front)

    def _front(self, task: Task) -> int:
        capacity = self._capacity_of(task)
        return _NEXT_IN_LINE + (capacity.room if capacity else 0) + MAX_WINDOW * task.workers

    def _obstacle(self, instance: TaskInstance) -> Cause | None:
        """What forbids the run one more task at a time."""
        capacity = self._capacity_of(instance.task)
        cause = self._parallelism.take_place(instance) or (capacity.obstacle(instance.task) if capacity else None)
        return cause or (PACED if self._effects.must_pause() else None)

    def _store_started(self, instance: TaskInstance, status: TaskStatus) -> None:
        if classify(status) not in _ATTEMPT_BEGUN:
            # The attempt ended at once, and this pass has already dealt with the tasks after it.
            self._effects.wake(self._effects.now)
        self._store(instance, status)
