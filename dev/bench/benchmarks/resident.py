"""The operator's memory on the real cluster, with many workflows and live tasks. Their pods never reach a node."""

import asyncio
from collections.abc import AsyncIterator

from dev.bench.operated import settled_writes
from dev.bench.rig import MIB
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.shapes import OFF_NODE, fan_out
from dev.bench.stage import PATIENCE, run_of
from tidemill.api import kinds

_TASKS_PER_RUN = 2


async def measure(session: Session) -> AsyncIterator[Row]:
    """Each workflow has one run."""
    stage, size = await session.stage(), session.scaled(5000)
    names, spec = [f"resident-{n}" for n in range(size)], fan_out(_TASKS_PER_RUN).workflow_spec(OFF_NODE)
    await stage.create_all(kinds.WORKFLOW, [{"metadata": {"name": name}, "spec": spec} for name in names])
    pods, seen = await stage.changes(kinds.POD), set[str]()
    async with asyncio.timeout(3 * PATIENCE), asyncio.TaskGroup() as group:
        group.create_task(stage.create_all(kinds.RUN, map(run_of, names)))
        while len(seen) < size * _TASKS_PER_RUN:
            seen.add((await anext(pods))["metadata"]["name"])
    await pods.aclose()
    await settled_writes(stage)
    title = f"{size:,} workflows, {len(seen):,} live tasks: memory"
    yield Row(title, "MiB", stage.operator_memory() / MIB, target=Target(plus=300), where="on the cluster")
    await stage.clear(patience=3 * PATIENCE)
