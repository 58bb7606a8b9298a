"""How the operator's CPU, memory and writes grow with its work, and how soon it is back after a restart."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from dev.bench.rig import MIB, WHERE, Rig, open_rig
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.shapes import NO_OP, Shape, chain, fan_out, held_pairs, random_dag
from dev.shell import say
from tidemill.api import kinds
from tidemill.api.run import FINISHED
from tidemill.api.times import format_time

_WAVES, _TASKS_PER_RUN = 10, 50
# The first half fills the caches of finished Jobs and of deletions.
_WARM_WAVES = _WAVES // 2
# Work that has one pod at a time would take an hour at a real pace.
_ONE_AT_A_TIME = 0.01

Work = Callable[[Rig, int], Awaitable[None]]


async def growth(session: Session) -> AsyncIterator[Row]:
    for what, work, small in (("forEach items", _for_each, 1000), ("workflows", _workflows, 500)):
        async for row in _tenfold(what, work, session.scaled(small)):
            yield row


def growth_of_chain(session: Session) -> AsyncIterator[Row]:
    return _tenfold("tasks in a chain", partial(_one_run, chain), session.scaled(100), _ONE_AT_A_TIME)


async def growth_of_lists(session: Session) -> AsyncIterator[Row]:
    for what, shape in (("listed tasks", fan_out), ("tasks in a random DAG", partial(random_dag, seed=1))):
        async for row in _tenfold(what, partial(_one_run, shape), session.scaled(500)):
            yield row


def growth_of_history(session: Session) -> AsyncIterator[Row]:
    return _tenfold("minutely runs, a tenth failing", _minutely, session.scaled(300), _ONE_AT_A_TIME)


async def _tenfold(what: str, work: Work, small: int, pace: float = 0.25) -> AsyncIterator[Row]:
    before, after = await _cost(work, small, pace), await _cost(work, 10 * small, pace)
    for (measure, unit), figure in after.items():
        title = f"{10 * small:,} {what}, beside {small:,}: {measure}"
        yield Row(title, unit, figure, before[measure, unit], Target(12), where=WHERE)


async def _one_run(shape: Callable[[int], Shape], rig: Rig, size: int) -> None:
    await rig.add_workflows({"large": shape(size).workflow_spec()})
    await rig.succeed(rig.start_run("large"))


async def _minutely(rig: Rig, size: int) -> None:
    """The schedule catches up, one run at a time."""
    start, rig.failing = datetime(2024, 1, 1, tzinfo=UTC), 0.1
    dates = {"startDate": format_time(start), "endDate": format_time(start + timedelta(minutes=size))}
    schedule = {"cron": "* * * * *", "catchup": True, **dates}
    await rig.add_workflows({"minutely": chain(1).workflow_spec() | {"schedule": schedule, "maxActiveRuns": 1}})
    # Each hundred runs get the whole patience.
    for count in (*range(100, size, 100), size):
        await rig.until(partial(_have_ended, rig, count))


def _have_ended(rig: Rig, count: int) -> bool:
    return sum(phase in FINISHED for phase in rig.phases.values()) >= count


async def _for_each(rig: Rig, size: int) -> None:
    await rig.add_workflows({"each": {"tasks": [{"name": "t", "forEach": list(range(size)), **NO_OP}]}})
    await rig.succeed(rig.start_run("each"))


async def _workflows(rig: Rig, size: int) -> None:
    await rig.add_scheduled(size, chain(3))


async def _cost(work: Work, size: int, pace: float) -> dict[tuple[str, str], float]:
    async with open_rig(pace) as rig:
        cpu, peak = rig.cpu(), rig.memory()
        idle = peak
        working = asyncio.ensure_future(work(rig, size))
        while not (await asyncio.wait([working], timeout=0.1))[0]:
            peak = max(peak, rig.memory())
        working.result()
        await rig.settle()
        return {
            ("CPU", "s"): rig.cpu() - cpu,
            ("memory above idle", "MiB"): max(peak, rig.memory()) - idle,
            ("written", "MiB"): rig.front.bytes_written / MIB,
        }


async def estate(session: Session) -> AsyncIterator[Row]:
    """Each workflow has two runs, each with one live task."""
    size = session.scaled(5000)
    title = f"{size:,} workflows, {2 * size:,} live runs"
    async with open_rig() as rig:
        for name in 2 * await rig.add_scheduled(size, held_pairs(1)):
            rig.start_run(name)
        await rig.until(lambda: rig.count(kinds.POD) == 2 * size)
        # It sorts last, so its run is behind all the others.
        await rig.add_workflows({"probe": chain(1).workflow_spec()})
        await rig.settle()
        yield Row(f"{title}: memory", "MiB", rig.memory(), target=Target(plus=300), where=WHERE)

        await asyncio.to_thread(rig.operator.stop)
        rig.start_run("probe")
        began = time.perf_counter()
        await asyncio.to_thread(rig.operator.start)
        details = {"seconds until ready": time.perf_counter() - began, "CPU seconds until ready": rig.cpu()}
        await rig.until(lambda: "t0" in rig.created)
        seconds, details["CPU seconds"] = rig.created["t0"] - began, rig.cpu()
        yield Row(f"{title}: restart to a new run's Job", "s", seconds, None, Target(plus=15), details, WHERE)
        yield Row(f"{title}: memory after it", "MiB", rig.memory(), target=Target(plus=300), where=WHERE)


async def endurance(session: Session) -> AsyncIterator[Row]:
    names = [f"wave-{n}" for n in range(session.scaled(100))]
    wave, memory = len(names) * _TASKS_PER_RUN, []
    async with open_rig(pace=0.25) as rig:
        spec = fan_out(_TASKS_PER_RUN).workflow_spec() | {"history": {"succeeded": 1}}
        await rig.add_workflows(dict.fromkeys(names, spec))
        cpu = rig.cpu()
        for done in range(1, _WAVES + 1):
            await rig.succeed(*map(rig.start_run, names))
            memory.append(rig.memory())
            say(f"{memory[-1]:.0f} MiB after {done * wave:,} tasks")
        cpu = rig.cpu() - cpu
    work = f"Memory after {_WAVES * wave:,} tasks, beside {_WARM_WAVES * wave:,}"
    yield Row(work, "MiB", memory[-1], memory[_WARM_WAVES - 1], Target(1.1), {"tidemill": memory}, WHERE)
    yield Row(f"CPU per task of those {_WAVES * wave:,}", "ms", 1000 * cpu / (_WAVES * wave), where=WHERE)
