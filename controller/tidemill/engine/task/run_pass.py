"""What the handlers of a run's tasks share during one pass over that run."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.api.task import Task
from tidemill.api.times import parse_time
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView, Pass
from tidemill.engine.history.previous_success import previous_success
from tidemill.engine.history.results import interval_in
from tidemill.engine.notify.messages import NotificationEvent
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import Interval
from tidemill.engine.task.depends_on_past import Past
from tidemill.engine.task.executor import Executor, JobExecutor
from tidemill.engine.task.table import TaskTable
from tidemill.engine.task.template_context import RunContext
from tidemill.engine.task.values import Values
from tidemill.engine.task.workers.executor import WorkerExecutor


@dataclass
class RunPass:
    run: StoredRun
    status: RunStatus
    """The new status, as far as the pass has come."""
    view: ClusterView
    effects: Effects
    tasks: TaskTable
    plan: Plan
    stored_values: Mapping[str, Any]
    notification_events: list[NotificationEvent]

    @property
    def this(self) -> Pass[RunStatus]:
        return Pass(self.run, self.status, self.view, self.effects)

    @cached_property
    def context(self) -> RunContext:
        late = self._is_latest, self._previous_success
        return RunContext(self.run, self.status, self.plan, self.values, self.view.installation, *late)

    @property
    def executor(self) -> Executor:
        return self.workers

    @cached_property
    def workers(self) -> WorkerExecutor:
        jobs = JobExecutor(self.run, self.context, self.plan.outputs_read, self.view, self.effects)
        return WorkerExecutor(self.this, jobs)

    @cached_property
    def values(self) -> Values:
        return Values(self.status, self.stored_values)

    @cached_property
    def past(self) -> Past:
        return Past(self.this, self.plan)

    @cached_property
    def interval(self) -> Interval:
        return interval_in(self.status)

    def stop_reason(self, task: Task) -> Reason | None:
        """Why the task is to be stopped with its run. A clean-up task never is."""
        return None if task.cleanup else self.status.get("stopping")

    def _previous_success(self) -> RunStatus | None:
        return previous_success(self.run.spec["workflow"], parse_time(self.status["logicalDate"]), self.plan, self.view)

    def _is_latest(self) -> bool:
        workflow = self.view.workflow(self.run.spec["workflow"])
        table = timetable(self.plan, workflow.created) if workflow else None
        return table is None or table.is_latest(self.interval, self.effects.now)
