"""Finding workflows that would trigger each other for ever, with files standing in for a namespace."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, cast

from tidemill.engine.cluster.stored import StoredWorkflow
from tidemill.engine.cluster.view import ClusterView, CompiledRevision
from tidemill.engine.cluster.workflow_lookup import fault_of
from tidemill.engine.plan.plan import Plan


class _Named(NamedTuple):
    name: str


class _Files:
    """As much of a `ClusterView` as readiness asks for. Every Dataset counts as present: it may be in another file."""

    def __init__(self, plans: Mapping[str, Plan]) -> None:
        self._plans = plans
        self.consumers: dict[str, list[tuple[_Named, str]]] = {}
        for name, plan in plans.items():
            trigger = plan.spec.schedule and plan.spec.schedule.datasets
            for dataset in trigger.names if trigger else ():
                self.consumers.setdefault(dataset, []).append((_Named(name), ""))

    def workflow(self, name: str, *, with_status: bool = False) -> _Named | None:
        return _Named(name) if name in self._plans else None

    def definition(self, workflow: _Named) -> CompiledRevision:
        return CompiledRevision("", self._plans[workflow.name])

    def dataset(self, name: str, *, with_status: bool) -> _Named:
        return _Named(name)

    def linked(self, relation: str, target: str) -> list[tuple[_Named, str]]:
        return self.consumers.get(target, [])


def trigger_loops(plans: Mapping[str, Plan]) -> Iterator[tuple[str, str]]:
    """The name of each workflow on a loop, and the operator's message."""
    files = _Files(plans)
    for workflow in dict.fromkeys(each for consumers in files.consumers.values() for each, _ in consumers):
        if fault := fault_of(cast(StoredWorkflow, workflow), cast(ClusterView, files)):
            yield workflow.name, fault.message
