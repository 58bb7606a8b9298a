"""Many Jobs at once on the real API server, with a script in the kubelet's place."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from dev.bench import rush
from dev.bench.observer import observe
from dev.bench.operated import settled_writes
from dev.bench.rows import CPU_PER_TASK_TARGET, Row, Target, writes_row
from dev.bench.script import scripted
from dev.bench.session import Session
from dev.bench.shapes import OFF_NODE, fan_out, held_pairs
from dev.bench.stage import PATIENCE, Stage, run_of
from dev.shell import DevError
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.names import WORKFLOW_LABEL
from tidemill.api.run import FINISHED

_WHERE = "real API server, scripted pods"
_PAIRS, _TRIALS = 10, 3


class _Operated(NamedTuple):
    trial: rush.Trial
    writes: Counter[str]
    cpu: float
    """The operator's. This and the writes count until all Jobs have ended and it has gone quiet."""
    status: Json
    """That of the last run."""


@dataclass
class _Trials:
    title: str
    size: int
    floor: list[rush.Trial] = field(default_factory=list)
    least: list[rush.Trial] = field(default_factory=list)
    """A script that makes only the writes which Tidemill's API calls for, with the same objects."""
    tidemill: list[_Operated] = field(default_factory=list)
    handoffs: list[float] = field(default_factory=list)
    """Those of another run, beside Tidemill's load."""
    round_trips: list[float] = field(default_factory=list)

    async def take_turns(
        self, stage: Stage, spec: Json, runs: int, least: Callable[[Stage, Json], Awaitable[rush.Trial]]
    ) -> None:
        with stage.unwatched() as bare:
            self.floor.append(await rush.floor_jobs(bare, self.size))
            await self._operate(stage, spec, runs)
            self.least.append(await least(bare, self.tidemill[-1].status))

    async def _operate(self, stage: Stage, spec: Json, runs: int) -> None:
        pairs = held_pairs(_PAIRS)
        workflow, beside = await stage.add_workflow(spec), await stage.add_workflow(pairs.workflow_spec(OFF_NODE))
        async with (
            scripted(stage, release_every=self.size // (_PAIRS + 1)) as script,
            observe(stage, labels=f"{WORKFLOW_LABEL}={beside}") as timeline,
        ):
            await stage.start_run(beside)
            await script.holding(_PAIRS)
            self.tidemill.append(await _succeed(stage, workflow, runs))
        self.handoffs += (1000 * seconds for seconds in timeline.handoffs(pairs))
        self.round_trips += (1000 * seconds for seconds in script.round_trips)
        await stage.clear()

    def rows(self, writes_target: Target | None) -> Iterator[Row]:
        title, size, operated = self.title, self.size, [each.trial for each in self.tidemill]
        floor, least, ours = ([size / each.seconds for each in side] for side in (self.floor, self.least, operated))
        samples = {"floor": floor, "least": least, "tidemill": ours}
        yield Row(title, "Jobs/s", median(ours), median(floor), None, samples, _WHERE)
        yield Row(f"{title}, beside a script with the same writes", "Jobs/s", median(ours), median(least), where=_WHERE)
        floor_cpu, least_cpu, our_cpu = (
            1000 * median(each.server_cpu for each in side) / size for side in (self.floor, self.least, operated)
        )
        yield Row(f"{title}: API server's CPU per task", "ms", our_cpu, floor_cpu, where=_WHERE)
        yield Row(f"{title}: the same, beside that script", "ms", our_cpu, least_cpu, where=_WHERE)
        yield writes_row(title, [each.writes for each in self.tidemill], size, writes_target, _WHERE)
        cpu = 1000 * median(each.cpu for each in self.tidemill) / size
        yield Row(f"{title}: CPU per task", "ms", cpu, target=CPU_PER_TASK_TARGET, where=_WHERE)
        work, trip = f"{title}: another run's hand-off, beside a write's round trip", median(self.round_trips)
        yield Row(work, "ms", median(self.handoffs), trip, Target(4, plus=50), {"tidemill": self.handoffs}, _WHERE)


async def large_run(session: Session) -> list[Row]:
    size = session.scaled(1000, least=2 * _PAIRS)
    trials = _Trials(f"One run of {size:,} tasks", size)
    spec = fan_out(size).workflow_spec(OFF_NODE) | {"maxActiveTasks": size}
    for _ in range(_TRIALS * session.repeat):
        await trials.take_turns(await session.stage(), spec, 1, lambda bare, _: rush.task_jobs(bare, size))
    return list(trials.rows(Target(plus=1.3)))


async def many_runs(session: Session) -> list[Row]:
    size = session.scaled(1000, least=2 * _PAIRS)
    trials = _Trials(f"{size:,} one-task runs", size)
    spec = fan_out(1).workflow_spec(OFF_NODE) | {"maxActiveRuns": size, "history": {"succeeded": size}}
    for _ in range(_TRIALS * session.repeat):
        await trials.take_turns(
            await session.stage(), spec, size, lambda bare, status: rush.task_jobs_in_runs(bare, size, status)
        )
    return list(trials.rows(None))


async def _succeed(stage: Stage, workflow: str, count: int) -> _Operated:
    """The trial lasts from the first call that creates a run until the last shows Succeeded."""
    writes, cpu = await settled_writes(stage), stage.operator_cpu()
    runs, finished = await stage.changes(kinds.RUN), dict[str, Json]()
    async with rush.timed(stage) as trial, asyncio.timeout(PATIENCE), asyncio.TaskGroup() as group:
        group.create_task(stage.create_all(kinds.RUN, [run_of(workflow)] * count))
        while len(finished) < count:
            run = await anext(runs)
            if run["spec"]["workflow"] == workflow and (status := run.get("status", {})).get("phase") in FINISHED:
                if status["phase"] != "Succeeded":
                    raise DevError(f"a run ended {status['phase']}: {status.get('message')}")
                finished[run["metadata"]["name"]] = status
    await runs.aclose()
    await stage.jobs_ended()
    return _Operated(trial, await settled_writes(stage) - writes, stage.operator_cpu() - cpu, finished.popitem()[1])
