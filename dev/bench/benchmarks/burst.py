"""Many workflows that are due at once, on the real API server."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from dev.bench.floor import floor_job
from dev.bench.pod_status import timestamp
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.shapes import OFF_NODE, fan_out
from dev.bench.stage import PATIENCE
from dev.shell import DevError
from tidemill.api import kinds


async def measure(session: Session) -> AsyncIterator[Row]:
    """From the tick until the last one's Job shows."""
    stage, size = await session.stage(), session.scaled(500)
    began = time.perf_counter()
    await stage.create_all(kinds.JOB, [floor_job(f"t{n}", OFF_NODE) for n in range(size)])
    floor = time.perf_counter() - began
    await stage.clear()

    # Late enough for the operator to have seen every workflow.
    tick = (datetime.now(UTC) + timedelta(seconds=5 + max(size / 50, 4 * floor))).replace(microsecond=0)
    schedule = {"every": "1d", "startDate": timestamp(tick - timedelta(days=1)), "catchup": False}
    body = {"metadata": {"generateName": "due-"}, "spec": fan_out(1).workflow_spec(OFF_NODE) | {"schedule": schedule}}
    await stage.create_all(kinds.WORKFLOW, [body] * size)
    jobs, seen = await stage.changes(kinds.JOB), set[str]()
    await asyncio.sleep(tick.timestamp() - time.time() - 2)
    cpu, server_cpu = stage.operator_cpu(), await stage.server_cpu()
    if time.time() > tick.timestamp():
        raise DevError("the tick came before all the workflows were stored; repeat this on a quieter machine")
    async with asyncio.timeout(PATIENCE):
        while len(seen) < size:
            seen.add((await anext(jobs))["metadata"]["name"])
    seconds, cpu = time.time() - tick.timestamp(), stage.operator_cpu() - cpu
    server_cpu = await stage.server_cpu() - server_cpu
    title = f"{size:,} workflows due on one tick"
    yield Row(title, "s", seconds, floor, where="real API server")
    yield Row(f"{title}: operator", "% of a core", 100 * cpu / seconds, target=Target(plus=50), where="real API server")
    yield Row(f"{title}: API server", "% of a core", 100 * server_cpu / seconds, where="real API server")
    await stage.clear()
