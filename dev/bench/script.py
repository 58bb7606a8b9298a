"""A script in the kubelet's place on the real API server. It ends the pods that no scheduler serves."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from dev.bench.observer import task_of
from dev.bench.pod_status import pod_status
from dev.bench.shapes import HELD
from dev.bench.stage import LANES, Stage, until
from tidemill.api import kinds
from tidemill.api.base import Json


@dataclass
class Script:
    stage: Stage
    release_every: int
    """A held pod ends each time that this many others have, so that their exits are spread over a load."""
    held: list[str] = field(default_factory=list)
    round_trips: list[float] = field(default_factory=list)
    _lanes: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(LANES))
    _ended: int = 0

    async def follow(self, pods: AsyncIterator[Json]) -> None:
        seen = set()
        async with asyncio.TaskGroup() as calls:
            async for pod in pods:
                if (name := pod["metadata"]["name"]) not in seen:
                    seen.add(name)
                    if task_of(pod).startswith(HELD):
                        self.held.append(name)
                    else:
                        calls.create_task(self._end_in_turn(name))

    async def holding(self, count: int) -> None:
        async def all_held() -> bool:
            return len(self.held) == count

        await until(all_held)

    async def _end_in_turn(self, name: str) -> None:
        async with self._lanes:
            self._ended += 1
            if self.held and not self._ended % self.release_every:
                await self.end(self.held.pop())
            await self.end(name)

    async def end(self, name: str) -> None:
        path = kinds.POD.path(self.stage.namespace, name, "status")
        for status in (pod_status("exited"), pod_status("ended")):
            sent = time.perf_counter()
            await self.stage.transport.request("PATCH", path, None, {"status": status})
            self.round_trips.append(time.perf_counter() - sent)


@asynccontextmanager
async def scripted(stage: Stage, release_every: int = 1) -> AsyncIterator[Script]:
    script = Script(stage, release_every)
    async with asyncio.TaskGroup() as group:
        following = group.create_task(script.follow(await stage.changes(kinds.POD)))
        yield script
        following.cancel()
