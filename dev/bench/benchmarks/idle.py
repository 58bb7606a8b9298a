"""What waiting costs."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from dev.bench.rig import MIB, NAMESPACE, WHERE, Rig, open_rig
from dev.bench.rows import IDLE_MEMORY, Row, Target
from dev.bench.session import Session
from dev.bench.shapes import chain
from tidemill.api import kinds

# As long as the operator's longest sleep.
_WINDOW = 10


class _Cost(NamedTuple):
    calls: int
    writes: int
    percent_of_core: float


async def footprint(session: Session) -> AsyncIterator[Row]:
    resident = (await session.stage()).operator_memory() / MIB
    yield Row(IDLE_MEMORY, "MiB", resident, target=Target(plus=90), where="on the cluster", chart=IDLE_MEMORY)


async def workflows(session: Session) -> AsyncIterator[Row]:
    size = session.scaled(5000)
    async with open_rig() as rig:
        await rig.add_scheduled(size, chain(3))
        cost = await _cost(rig)
    title = f"{size:,} idle scheduled workflows"
    yield Row(f"{title}: in {_WINDOW} s, but for the Lease", "writes", cost.writes, target=Target(), where=WHERE)
    yield Row(f"{title}: CPU", "% of a core", cost.percent_of_core, target=Target(plus=1), where=WHERE)


async def sensors(session: Session) -> AsyncIterator[Row]:
    names = [f"waits-{n}" for n in range(session.scaled(1000))]
    async with open_rig() as rig:
        await rig.add_workflows({name: {"tasks": [{"name": "a", "wait": {"delay": "1d"}}]} for name in names})
        runs = [rig.start_run(name) for name in names]

        def waits(run: str) -> bool:
            tasks = rig.store.get(kinds.RUN, NAMESPACE, run).get("status", {}).get("tasks", {})
            return bool(tasks) and tasks["a"]["phase"] == "Waiting"

        await rig.until(lambda: all(map(waits, runs)))
        cost = await _cost(rig)
    title = f"{len(names):,} waiting delay sensors"
    yield Row(f"{title}: in all", "pods", rig.count(kinds.POD), target=Target(), where=WHERE)
    yield Row(f"{title}: in {_WINDOW} s, but for the Lease", "calls", cost.calls, target=Target(), where=WHERE)


async def _cost(rig: Rig) -> _Cost:
    await rig.settle()
    calls, writes, cpu, began = rig.front.calls, rig.front.writes, rig.cpu(), time.perf_counter()
    await asyncio.sleep(_WINDOW)
    share = (rig.cpu() - cpu) / (time.perf_counter() - began)
    return _Cost(rig.front.calls - calls, rig.front.writes - writes, 100 * share)
