"""What every step of one pass over a run works with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import unstamp
from tidemill.engine.attempt import Attempt
from tidemill.engine.context import RunContext, Unit
from tidemill.engine.effects import Effects
from tidemill.engine.history import History
from tidemill.engine.job import JobKey
from tidemill.engine.notify import Happening
from tidemill.engine.observed import Sighting
from tidemill.engine.past import Past
from tidemill.engine.plan import Plan
from tidemill.engine.records import StoredRun, StoredWorkflow
from tidemill.engine.schedule import timetable
from tidemill.engine.stray_children import stray_children
from tidemill.engine.timetable import Interval
from tidemill.engine.values import Values
from tidemill.engine.verdict import Verdict
from tidemill.engine.world import World


@dataclass
class Scene:
    run: StoredRun
    status: RunStatus
    plan: Plan
    stored_values: Mapping[str, Any]
    world: World
    effects: Effects
    happenings: list[Happening]
    _histories: dict[str, History] = field(default_factory=dict)

    @cached_property
    def context(self) -> RunContext:
        return RunContext(self.run, self.status, self.plan, self.values, self.world.installation, self._is_latest)

    @cached_property
    def values(self) -> Values:
        return Values(self.status, self.stored_values)

    @cached_property
    def past(self) -> Past:
        return Past(self.run, self.status, self.plan, self.world)

    @cached_property
    def interval(self) -> Interval:
        return Interval(unstamp(self.status["intervalStart"]), unstamp(self.status["intervalEnd"]))

    @cached_property
    def stray_children(self) -> list[StoredRun]:
        return stray_children(self.run, self.run.status, self.world)

    def history(self, workflow: StoredWorkflow, plan: Plan) -> History:
        if workflow.name not in self._histories:
            self._histories[workflow.name] = History(workflow, plan, self.world.runs_of(workflow.name))
        return self._histories[workflow.name]

    def job_key(self, unit: Unit, state: TaskStatus) -> JobKey:
        return JobKey(self.run, unit.task.name, state["attempt"], unit.position, state.get("check", 0))

    def sighting(self, key: JobKey) -> Sighting:
        return self.world.sighting(self.run, key.name)

    def follow_job(self, unit: Unit, state: TaskStatus) -> TaskStatus | Verdict:
        key = self.job_key(unit, state)
        name, task = key.name, unit.task
        seen = self.world.sighting(self.run, name, state.get("jobUID"))
        uncreated = "jobUID" not in state and "stopping" not in state and not seen.job and not seen.pods
        if uncreated and self.effects.must_pause():
            self.effects.followed.add(name)
            return state
        # A check answers through its output.
        needed = task.name in self.plan.outputs_read or task.wait is not None
        return Attempt(
            state, name, seen, task, lambda: self.context.manifest(unit, key, state), self.effects, needed
        ).follow()

    def _is_latest(self) -> bool:
        workflow = self.world.workflow(self.run.spec["workflow"])
        table = timetable(self.plan, workflow.created) if workflow else None
        return table is None or table.is_latest(self.interval, self.effects.now)
