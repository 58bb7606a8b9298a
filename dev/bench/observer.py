"""When Jobs appear and containers exit, as any client of the API server sees it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from dev.bench.shapes import Shape
from dev.bench.stage import PATIENCE, Stage
from dev.shell import DevError
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.names import TASK_LABEL


@dataclass
class Timeline:
    """The first sight of each task's Job and of its exit, on `time.perf_counter`."""

    created: dict[str, float] = field(default_factory=dict)
    exited: dict[str, float] = field(default_factory=dict)
    exits: asyncio.Queue[str] = field(default_factory=asyncio.Queue)
    """Each task once, as its exit shows."""

    def handoffs(self, shape: Shape) -> list[float]:
        """For each task that waits for others, the seconds from the last of their exits to its Job."""
        return [
            self.created[task] - max(self.exited[each] for each in before)
            for task, before in shape.upstream.items()
            if before
        ]

    async def follow_jobs(self, jobs: AsyncIterator[Json]) -> None:
        async for job in jobs:
            self.created.setdefault(task_of(job), time.perf_counter())

    async def follow_pods(self, pods: AsyncIterator[Json]) -> None:
        async for pod in pods:
            task = task_of(pod)
            for container in pod["status"].get("containerStatuses", ()):
                if (end := container["state"].get("terminated")) and task not in self.exited:
                    if end["exitCode"]:
                        raise DevError(f"the pod {pod['metadata']['name']} failed: {end}")
                    self.exited[task] = time.perf_counter()
                    self.exits.put_nowait(task)


def task_of(body: Json) -> str:
    return str(body["metadata"]["labels"][TASK_LABEL])


@asynccontextmanager
async def observe(stage: Stage, *, jobs: bool = True, labels: str = "") -> AsyncIterator[Timeline]:
    timeline = Timeline()
    async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as group:
        watches = [group.create_task(timeline.follow_pods(await stage.changes(kinds.POD, labels)))]
        if jobs:
            watches.append(group.create_task(timeline.follow_jobs(await stage.changes(kinds.JOB, labels))))
        yield timeline
        for watch in watches:
            watch.cancel()
