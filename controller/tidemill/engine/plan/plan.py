"""A Workflow's spec, validated and ready to run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from tidemill.api.task import Task
from tidemill.api.workflow import Retention, WorkflowSpec
from tidemill.engine.common.problems import Problem
from tidemill.engine.plan.graph import Upstream


@dataclass(frozen=True, slots=True)
class Plan:
    """What `compile_workflow` makes of a spec. All the runs of one revision share it."""

    spec: WorkflowSpec
    tasks: Mapping[str, Task]
    """Each task with all that it inherits, listed after all that it depends on."""
    upstream: Upstream
    """What each task and group depends on, in that order. A group depends on its tasks. `dependsOnEach` is left out."""
    setups: Mapping[str, list[tuple[str, str]]]
    """For each task that lies between a setup and its clean-up, the names of that setup and clean-up."""
    zone: ZoneInfo
    template_zone: ZoneInfo
    outputs_read: frozenset[str]
    """The tasks whose output a template reads."""
    outlets: tuple[str, ...]
    warnings: tuple[Problem, ...]
    """What is allowed, but probably a mistake."""

    @property
    def datasets(self) -> list[str]:
        """The Datasets that must exist: those that trigger the workflow, and its outlets."""
        trigger = self.spec.schedule.datasets if self.spec.schedule else None
        return list(dict.fromkeys((*(trigger.names if trigger else ()), *self.outlets)))

    @property
    def has_intervals(self) -> bool:
        return bool(self.spec.schedule and (self.spec.schedule.cron or self.spec.schedule.every))

    @property
    def retention(self) -> Retention:
        return self.spec.history or Retention()

    def members(self, name: str) -> Collection[str]:
        """The tasks that a name stands for."""
        return (name,) if name in self.tasks else self.upstream.get(name, ())
