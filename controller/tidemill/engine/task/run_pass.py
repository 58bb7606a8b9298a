"""What every step of one pass over a run works with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.observed import ObservedAttempt
from tidemill.engine.cluster.stored import StoredRun, StoredWorkflow
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.history.results import History
from tidemill.engine.jobs.attempt import Attempt
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.jobs.verdict import Verdict
from tidemill.engine.notify.messages import NotificationEvent
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import Interval
from tidemill.engine.task.depends_on_past import Past
from tidemill.engine.task.stray_children import stray_children
from tidemill.engine.task.template_context import RunContext, TaskInstance
from tidemill.engine.task.values import Values


@dataclass
class RunPass:
    run: StoredRun
    status: RunStatus
    plan: Plan
    stored_values: Mapping[str, Any]
    view: ClusterView
    effects: Effects
    notification_events: list[NotificationEvent]
    _histories: dict[str, History] = field(default_factory=dict)

    @cached_property
    def context(self) -> RunContext:
        return RunContext(self.run, self.status, self.plan, self.values, self.view.installation, self._is_latest)

    @cached_property
    def values(self) -> Values:
        return Values(self.status, self.stored_values)

    @cached_property
    def past(self) -> Past:
        return Past(self.run, self.status, self.plan, self.view)

    @cached_property
    def interval(self) -> Interval:
        return Interval(parse_time(self.status["intervalStart"]), parse_time(self.status["intervalEnd"]))

    @cached_property
    def stray_children(self) -> list[StoredRun]:
        return stray_children(self.run, self.run.status, self.view)

    def history(self, workflow: StoredWorkflow, plan: Plan) -> History:
        if workflow.name not in self._histories:
            self._histories[workflow.name] = History(workflow, plan, self.view.runs_of(workflow.name))
        return self._histories[workflow.name]

    def job_key(self, instance: TaskInstance, state: TaskStatus) -> JobKey:
        return JobKey(self.run, instance.task.name, state["attempt"], instance.position, state.get("check", 0))

    def observed_attempt(self, key: JobKey) -> ObservedAttempt:
        return self.view.observed_attempt(self.run, key.name)

    def follow_job(self, instance: TaskInstance, state: TaskStatus) -> TaskStatus | Verdict:
        key = self.job_key(instance, state)
        name, task = key.name, instance.task
        seen = self.view.observed_attempt(self.run, name, state.get("jobUID"))
        uncreated = "jobUID" not in state and "stopping" not in state and not seen.job and not seen.pods
        if uncreated and self.effects.must_pause():
            self.effects.followed.add(name)
            return state
        # A check answers through its output.
        needed = task.name in self.plan.outputs_read or task.wait is not None
        return Attempt(
            state, name, seen, task, lambda: self.context.manifest(instance, key, state), self.effects, needed
        ).follow()

    def _is_latest(self) -> bool:
        workflow = self.view.workflow(self.run.spec["workflow"])
        table = timetable(self.plan, workflow.created) if workflow else None
        return table is None or table.is_latest(self.interval, self.effects.now)
