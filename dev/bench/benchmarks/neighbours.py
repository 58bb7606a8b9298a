"""A small run's hand-offs while Workflows of the largest size are applied, run, suspended and edited."""

import asyncio
from statistics import median

from dev.bench.observer import observe
from dev.bench.rows import Row, Target
from dev.bench.script import scripted
from dev.bench.session import Session
from dev.bench.shapes import OFF_NODE, held_pairs
from dev.bench.stage import Stage, first, until
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.limits import MAX_TASKS
from tidemill.kube.client import Client

_PAIRS, _NEIGHBOURS, _SECONDS_BETWEEN_EXITS = 40, 4, 0.3
_WHERE = "real API server, scripted pods"


async def measure(session: Session) -> list[Row]:
    stage, size = await session.stage(), session.scaled(MAX_TASKS)
    alone = await _handoffs(stage, [])
    beside = await _handoffs(stage, [_huge(size)] * _NEIGHBOURS)
    title = f"Hand-off beside {_NEIGHBOURS} Workflows of {size:,} tasks"
    return [
        Row(f"{title}, median", "ms", median(beside), median(alone), Target(1, plus=50), where=_WHERE),
        Row(f"{title}, slowest of {_PAIRS}", "ms", max(beside), max(alone), details={"tidemill": beside}, where=_WHERE),
    ]


def _huge(size: int) -> Json:
    """Its run waits at the first task, so that the load is the operator's and not the cluster's."""
    tasks = [{"name": f"t{n}", "shell": f"echo {n} {{{{ ds }}}}", "dependsOn": ["gate"]} for n in range(size - 1)]
    defaults = {"image": "busybox:1.36", "env": {f"V{n}": "{{ ds }}" for n in range(20)}}
    return {"defaults": defaults, "tasks": [{"name": "gate", "wait": {"delay": "1d"}}, *tasks]}


async def _handoffs(stage: Stage, neighbours: list[Json]) -> list[float]:
    pairs = held_pairs(_PAIRS)
    workflow = await stage.add_workflow(pairs.workflow_spec(OFF_NODE))
    async with scripted(stage, release_every=10 * _PAIRS) as script, observe(stage) as timeline:
        await stage.start_run(workflow)
        await script.holding(_PAIRS)
        async with asyncio.TaskGroup() as group:
            for spec in neighbours:
                group.create_task(_use(stage, spec))
            while script.held:
                await script.end(script.held.pop())
                await asyncio.sleep(_SECONDS_BETWEEN_EXITS)

        async def all_followed() -> bool:
            return len(timeline.created) == 2 * _PAIRS

        await until(all_followed)
    await stage.clear()
    return [1000 * seconds for seconds in timeline.handoffs(pairs)]


async def _use(stage: Stage, spec: Json) -> None:
    name = (await stage.create(kinds.WORKFLOW, {"metadata": {"generateName": "huge-"}, "spec": spec}))["metadata"][
        "name"
    ]
    runs = await stage.changes(kinds.RUN)
    await stage.start_run(name)
    await first(runs, lambda run: run["spec"]["workflow"] == name and "tasks" in run.get("status", ()))
    for edit in ({"suspend": True}, {"description": "edited"}):
        await Client(stage.transport).merge(kinds.WORKFLOW, stage.namespace, name, {"spec": edit})
