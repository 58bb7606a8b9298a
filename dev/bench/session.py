"""What the benchmarks of one invocation share. Nothing is set up until one of them asks for it."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dev.bench.floor import FloorTrial, run_floor
from dev.bench.operated import OperatedTrial, run_operated
from dev.bench.shapes import Shape, chain
from dev.bench.stage import Stage, open_stage
from dev.shell import DevError, say

T = TypeVar("T")


@dataclass
class Race:
    floor: list[FloorTrial] = field(default_factory=list)
    tidemill: list[OperatedTrial] = field(default_factory=list)


class Session:
    def __init__(self, cleanup: AsyncExitStack, *, repeat: int, local: bool, scale: float = 1) -> None:
        self.repeat, self._scale, self._local = repeat, scale, local
        self._cleanup = cleanup.push_async_exit(AsyncExitStack())
        self._stage: Stage | None = None
        self._measured: dict[str, Any] = {}

    def scaled(self, size: int, least: int = 2) -> int:
        return max(round(size * self._scale), least)

    async def abandon_stage(self) -> None:
        """After a failure, whose leftovers would spoil the next benchmark."""
        self._stage = None
        try:
            await self._cleanup.aclose()
        except DevError as error:
            say(f"Could not clean up: {error}")

    async def stage(self) -> Stage:
        """The real cluster, with an operator that has already run a task."""
        if self._stage is None:
            self._stage = await self._cleanup.enter_async_context(open_stage(local=self._local))
            await run_operated(self._stage, chain(1))
        return self._stage

    async def chain_race(self) -> tuple[Shape, Race]:
        shape = chain(self.scaled(10, least=3))
        return shape, await self.race(shape, trials=2)

    async def once(self, title: str, measure: Callable[[Stage], Awaitable[T]]) -> T:
        """Measure, or give the result of the last time, so that every peer stands beside the same figure."""
        if title not in self._measured:
            self._measured[title] = await measure(await self.stage())
        result: T = self._measured[title]
        return result

    async def race(self, shape: Shape, trials: int = 1) -> Race:
        return await self.once(shape.title, lambda stage: _take_turns(stage, shape, trials * self.repeat))


async def _take_turns(stage: Stage, shape: Shape, turns: int) -> Race:
    race = Race()
    for turn in range(turns):
        # Each goes first every other time, so that a drift in the machine's speed favours neither.
        if turn % 2:
            race.tidemill.append(await run_operated(stage, shape))
        race.floor.append(await run_floor(stage, shape))
        if not turn % 2:
            race.tidemill.append(await run_operated(stage, shape))
        say(f"{shape.title}: floor {race.floor[-1].seconds:.2f} s, Tidemill {race.tidemill[-1].seconds:.2f} s")
    return race
