"""One walk over a run's tasks, in the order of their dependencies."""

from collections.abc import Iterator, Sequence
from typing import Any

from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.engine.common import metering
from tidemill.engine.common.status import Cause
from tidemill.engine.common.value_fields import items_fields, items_in
from tidemill.engine.jobs.attempt import ACTIVE
from tidemill.engine.jobs.verdict import in_phase, is_unreached, reset
from tidemill.engine.task import advance_one, for_each, trigger_rules
from tidemill.engine.task.capacity import LACKS_ROOM, PACED, Capacity
from tidemill.engine.task.pod_sensor import CHECK_QUEUED
from tidemill.engine.task.preconditions import Ending, Passage, Preconditions, is_per_item
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.template_context import TaskInstance
from tidemill.engine.template import TemplateError

MAX_INSTANCES = 100_000
_STEPS_PER_UNIT = 10


class Walk:
    def __init__(self, run_pass: RunPass) -> None:
        self._run_pass, self._plan, self._states = run_pass, run_pass.plan, run_pass.status["tasks"]
        self._now = run_pass.effects.timestamp
        self._gate = Preconditions(run_pass)
        self._capacity = Capacity(run_pass.run, run_pass.status, run_pass.plan.spec.max_active_tasks, run_pass.view)
        self._instances: dict[str, list[TaskStatus]] = {}
        self._ready: list[tuple[TaskInstance, TaskStatus]] = []
        self._due_checks: list[tuple[TaskInstance, TaskStatus]] = []
        self.decided = False
        """Something changed that more than the display depends on."""

    def advance(self) -> None:
        stopping = "stopping" in self._run_pass.status
        for name in self._plan.upstream:
            metering.may_pause()
            task = self._plan.tasks.get(name)
            if task is None:
                self._gate.note(name, self._gate.upstream(name))
                continue
            state = self._states.get(name, {})
            if state.get("phase") not in FINISHED:
                if task.fans_out:
                    self._move_fan(task, state)
                elif (passage := self._gate.rule(task) if is_unreached(state) else "run") != "wait" or stopping:
                    self._move(TaskInstance(task), state, passage)
            self._gate.note(name, for_each.results_of(self._states.get(name, {})))
        metering.meter().renew()
        self._start_ready()

    def _stop_for(self, task: Task) -> str | None:
        return None if task.cleanup else self._run_pass.status.get("stopping")

    def _move(self, instance: TaskInstance, state: TaskStatus, passage: Passage, *, asks_when: bool = True) -> None:
        if stop := self._stop_for(instance.task):
            self._store(instance, state, advance_one.stop(self._run_pass, instance, state, stop))
            return
        if passage == "run" and is_unreached(state):
            if self._run_pass.effects.must_pause():
                return
            metering.charge(_STEPS_PER_UNIT)
            passage = self._gate.condition(instance, state.get("attempt", 0) + 1) if asks_when else passage
        if isinstance(passage, Ending):
            self._store(instance, state, in_phase(state, passage.phase, Cause(passage.reason, passage.message)))
        elif passage == "run":
            moved = None if state.get("reason") in LACKS_ROOM else advance_one.advance(self._run_pass, instance, state)
            if moved:
                self._store(instance, state, moved)
            else:
                self._ready.append((instance, state))

    def _move_fan(self, task: Task, state: TaskStatus) -> None:
        instances = self._instances[task.name] = for_each.unpack(state)
        earlier = self._items(task.name, state) if "count" in state else "wait"
        found = self._expand(task, earlier) if is_unreached(state) else earlier
        # After a rerun, results are kept only if the items are the same.
        if isinstance(found, list) and (found is earlier or found == earlier):
            self._move_instances(task, found)
            self._summarise(task.name, state)
        elif busy := [position for position, each in enumerate(instances) if advance_one.is_under_way(each)]:
            for position in busy:
                instance = TaskInstance(task, position, earlier[position] if isinstance(earlier, list) else None)
                # Its item may yet stay the same.
                stopping: TaskStatus = {} if found == "wait" and isinstance(earlier, list) else {"stopping": "Rerun"}
                self._move(instance, stopping | instances[position], "run")
            self._states[task.name] = {**state, "instances": for_each.pack(instances)}
        elif isinstance(found, list) and self._instance_count() - len(instances) + len(found) > MAX_INSTANCES:
            message = f"its {len(found):,} items would take the run over the limit of {MAX_INSTANCES:,} in all"
            self._store(
                TaskInstance(task),
                state,
                in_phase(for_each.attempts_of(state), "Failed", Cause(Reason.TOO_MANY_ITEMS, message)),
            )
        elif isinstance(found, list):
            self._begin_fan(task, state, found)
        elif isinstance(found, Ending):
            self._store(
                TaskInstance(task),
                state,
                in_phase(for_each.attempts_of(state), found.phase, Cause(found.reason, found.message)),
            )

    def _instance_count(self) -> int:
        metering.charge(len(self._states) // 8)
        return sum(state.get("count", 0) for state in self._states.values())

    def _items(self, name: str, state: TaskStatus) -> list[Any] | Passage:
        try:
            return self._run_pass.values.items(name, state)
        except TemplateError as error:
            return Ending("Failed", Reason.TEMPLATE_ERROR, str(error))

    def _expand(self, task: Task, earlier: list[Any] | Passage) -> list[Any] | Passage:
        if stop := self._stop_for(task):
            return earlier if isinstance(earlier, list) else Ending("Cancelled", Reason(stop), "")
        if self._run_pass.effects.must_pause():
            return "wait"
        if task.depends_on_each is None:
            passage = self._gate.rule(task)
            if passage == "run" and not is_per_item(task):
                passage = self._gate.condition(TaskInstance(task), 1)
            return self._gate.items(task) if passage == "run" else passage
        source = self._states.get(task.depends_on_each, {})
        if is_unreached(source):
            return "wait"
        if "count" in source:
            return self._items(task.depends_on_each, source)
        passage = self._gate.rule(task, for_each.results_of(source))
        return (
            Ending("Skipped", Reason.EMPTY_LIST, f"{task.depends_on_each} has no items")
            if passage == "run"
            else passage
        )

    def _begin_fan(self, task: Task, state: TaskStatus, items: list[Any]) -> None:
        self.decided = True
        kept = [reset(each) if each else each for each in self._instances[task.name][: len(items)]]
        new = reset(state) if "attempt" in state else TaskStatus()
        self._instances[task.name] = kept + [new] * (len(items) - len(kept))
        counted = (
            for_each.attempts_of(state) if "attempt" in state or len(items) < state.get("count", 0) else TaskStatus()
        )
        fields = items_fields(items)
        # Read back, so that the first instances see what those of later passes will.
        self._move_instances(task, items_in(fields))
        self._summarise(task.name, {**counted, "count": len(items), **fields})

    def _move_instances(self, task: Task, items: Sequence[Any]) -> None:
        per_item, in_line = is_per_item(task), 0
        stopping = self._stop_for(task)
        for span, state, passage in list(self._unfinished(task)):
            if passage == "wait" and not stopping:
                continue
            if state.get("reason") in LACKS_ROOM and not stopping:
                # No more of them can start in one pass, however many wait.
                span = span[: max(0, self._capacity.limit_for(task) - in_line)]
                in_line += len(span)
            for position in span:
                self._move(TaskInstance(task, position, items[position]), state, passage, asks_when=per_item)

    def _unfinished(self, task: Task) -> Iterator[tuple[range, TaskStatus, Passage]]:
        """Stretches of instances that are in the same state, and that their rule treats alike."""
        instances = self._instances[task.name]
        counterparts = self._counterparts(task.depends_on_each, len(instances)) if task.depends_on_each else None
        for span, state in for_each.alike(instances):
            if counterparts and is_unreached(state):
                for part, other in for_each.alike(counterparts[span.start : span.stop]):
                    passage = self._gate.rule(task, trigger_rules.result_of(other.get("phase")))
                    yield span[part.start : part.stop], state, passage
            elif state.get("phase") not in FINISHED:
                yield span, state, "run"

    def _counterparts(self, name: str, count: int) -> list[TaskStatus]:
        source = self._states[name]
        if "count" not in source:
            return [source] * count
        # A rerun may have left it with fewer items.
        return for_each.unpack(source) + [TaskStatus(phase="Skipped")] * (count - source["count"])

    def _summarise(self, name: str, state: TaskStatus) -> None:
        instances = self._instances[name]
        summary = for_each.summarise(state, instances, self._now)
        self.decided = self.decided or summary["phase"] in FINISHED or is_unreached(state)
        self._states[name] = summary

    def _start_ready(self) -> None:
        effects, checks = self._run_pass.effects, len(self._run_pass.effects.actions)
        for instance, state in sorted(self._ready, key=lambda ready: -ready[0].task.priority):
            hold = self._capacity.obstacle(instance.task) or (PACED if effects.must_pause() else None)
            if hold is None:
                moved = advance_one.start(self._run_pass, instance, state)
                if moved["phase"] not in (*ACTIVE, "Waiting"):
                    # The walk has already passed the tasks that follow this one.
                    effects.wake(effects.now)
                self._store(instance, state, moved)
            elif state.get("reason") != hold.reason:
                self._store(instance, state, in_phase(state, "Queued", hold))
        # New tasks go before sensor checks and tidying.
        effects.actions[:] = effects.actions[checks:] + effects.actions[:checks]
        changed = (*self._ready, *self._start_checks())
        for name in dict.fromkeys(instance.task.name for instance, _ in changed if instance.position is not None):
            self._summarise(name, self._states[name])
        self._run_pass.status.pop("pools", None)
        if uses := self._capacity.pool_uses():
            self._run_pass.status["pools"] = uses

    def _start_checks(self) -> list[tuple[TaskInstance, TaskStatus]]:
        """Start the checks that have been due longest, as far as the rate limit allows, and return those."""
        run_pass, due = self._run_pass, sorted(self._due_checks, key=lambda check: parse_time(check[1]["nextCheckAt"]))
        started = due[: run_pass.view.probes_allowed(run_pass.run)]
        run_pass.effects.probes_started, run_pass.effects.probes_waiting = len(started), len(due) - len(started)
        for instance, state in started:
            moved = advance_one.start_check(run_pass, instance, state)
            if moved["phase"] != "Waiting":
                run_pass.effects.wake(run_pass.effects.now)
            self._store(instance, state, moved)
        return started

    def _store(self, instance: TaskInstance, old: TaskStatus, new: TaskStatus) -> None:
        metering.may_pause()
        if instance.position is None:
            self._states[instance.task.name] = new
        else:
            self._instances[instance.task.name][instance.position] = new
        if new["phase"] in ACTIVE:
            self._capacity.occupy(instance.task)
        elif instance.task.run and new["phase"] == "Waiting" and new.get("reason") != Reason.DEPENDS_ON_PAST:
            self._capacity.count_child()
        elif new.get("reason") == CHECK_QUEUED:
            self._due_checks.append((instance, new))
        self.decided = self.decided or _essence(old) != _essence(new)


def _essence(state: TaskStatus) -> object:
    phase = state.get("phase")
    return "Active" if phase in ACTIVE else phase, *map(
        state.get, ("attempt", "check", "nextCheckAt", "stopping", "childUID")
    )
