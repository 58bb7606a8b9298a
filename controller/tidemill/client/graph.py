"""The shape of a workflow or a run, for showing it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from tidemill.api.task import Task
from tidemill.engine.plan.graph import Upstream
from tidemill.engine.plan.plan import Plan


@dataclass(frozen=True)
class Graph:
    upstream: Upstream
    """Tasks and groups, each after all that it waits for, `dependsOnEach` included. A group waits for its tasks."""
    plan: Plan | None = None

    @classmethod
    def of(cls, plan: Plan) -> "Graph":
        paired = {
            name: tuple(dict.fromkeys((*plan.upstream[name], task.depends_on_each)))
            for name, task in plan.tasks.items()
            if task.depends_on_each
        }
        return cls({**plan.upstream, **paired}, plan)

    @property
    def tasks(self) -> Collection[str]:
        return self.plan.tasks if self.plan else self.upstream

    def task(self, name: str) -> Task | None:
        return self.plan.tasks.get(name) if self.plan else None

    def members(self, name: str) -> Collection[str]:
        return self.plan.members(name) if self.plan else (name,)

    @cached_property
    def stages(self) -> Mapping[str, int]:
        """How many tasks lie on the longest way to each name."""
        stages: dict[str, int] = {}
        for name, before in self.upstream.items():
            stages[name] = max((stages[each] + (each in self.tasks) for each in before), default=0)
        return stages
