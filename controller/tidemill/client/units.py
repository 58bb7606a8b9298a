"""What users call a TASK: a task, a group, or one instance such as `load[3]`."""

from typing import Any, NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import REVISION
from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.client.cluster import Cluster, NotFound
from tidemill.client.graph import Graph
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.common.written import NO_OUTPUT
from tidemill.engine.task import for_each
from tidemill.engine.task.values import Values, stored_values
from tidemill.engine.template import TemplateError


class Ref(NamedTuple):
    task: str
    position: int | None = None

    def __str__(self) -> str:
        return self.task if self.position is None else f"{self.task}[{self.position}]"

    @classmethod
    def parse(cls, text: str) -> "Ref":
        name, _, index = text.removesuffix("]").partition("[")
        return cls(name, int(index)) if text.endswith("]") and index.isdecimal() and len(index) < 6 else cls(text)

    def state(self, status: RunStatus) -> TaskStatus:
        """Empty if it has not been reached."""
        state = status.get("tasks", {}).get(self.task, {})
        if self.position is None:
            return state
        if exact := state.get("instances", {}).get(str(self.position)):
            return exact
        return next((each for span, each in for_each.ranges(state) if self.position in span), TaskStatus())


def resolve(text: str, graph: Graph, status: RunStatus) -> list[Ref]:
    """Raises `NotFound`."""
    ref, states = Ref.parse(text), status.get("tasks", {})
    if ref.task not in graph.upstream and ref.task not in states:
        raise NotFound(f'there is no task or group "{ref.task}".{did_you_mean(ref.task, graph.upstream)}')
    if ref.position is None:
        return [Ref(name) for name in graph.members(ref.task) or (ref.task,)]
    task, count = graph.task(ref.task), states.get(ref.task, {}).get("count")
    if graph.plan and not (task and task.fans_out):
        raise NotFound(f"{ref.task} has no forEach, so it has no item {ref.position}")
    if count is not None and ref.position >= count:
        raise NotFound(f"{ref.task} has no item {ref.position}: it has {count:,}, counted from 0")
    return [ref]


def fate(state: TaskStatus) -> str:
    cause = state.get("message", "").partition("\n")[0]
    return state.get("phase", "not reached") + (f" ({cause})" if cause else "")


async def read_outputs(cluster: Cluster, status: RunStatus, refs: list[Ref]) -> dict[str, Any]:
    """Each one's output, wherever it is kept. Raises `NotFound` if one has not ended well."""
    stored: Json = {}
    for entry in status.get("stored", ()):
        stored |= stored_values((await cluster.find(REVISION, entry["name"]) or {}).get("data", {}))
    values, outputs = Values(status, stored), {}
    for ref in refs:
        if (state := ref.state(status)).get("phase") not in ("Succeeded", "Skipped"):
            raise NotFound(f"{ref} has no output: it is {fate(state)}")
        try:
            output = values.output(ref.task)
        except TemplateError as error:
            raise NotFound(str(error)) from None
        if output and ref.position is not None:
            output = output[ref.position]
        outputs[str(ref)] = None if output is NO_OUTPUT else output
    return outputs
