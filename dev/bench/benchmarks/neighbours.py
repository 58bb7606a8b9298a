"""A small run's hand-offs while Workflows of the largest size are applied, run, suspended and edited."""

import asyncio
from collections.abc import AsyncIterator
from statistics import median

from dev.bench.observer import Timeline, observe
from dev.bench.rig import NAMESPACE, WHERE, Rig, open_rig
from dev.bench.rows import Row, Target
from dev.bench.script import scripted
from dev.bench.session import Session
from dev.bench.shapes import OFF_NODE, chain, held_pairs
from dev.bench.stage import Stage, first, until
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.limits import MAX_TASKS
from tidemill.kube.client import Client

_PAIRS, _NEIGHBOURS, _SECONDS_BETWEEN_EXITS = 40, 4, 0.3
_CHAIN, _EDITS = chain(20), ({"suspend": True}, {"description": "edited"})
_WHERE = "real API server, scripted pods"


async def measure(session: Session) -> AsyncIterator[Row]:
    """A real API server spends seconds on each such Workflow, so the in-memory one shows the operator's share."""
    neighbours = [_huge(size := session.scaled(MAX_TASKS))] * _NEIGHBOURS
    title = f"Hand-off beside {_NEIGHBOURS} Workflows of {size:,} tasks"
    alone, beside = await _in_memory([]), await _in_memory(neighbours)
    work = f"{title}, slowest of {len(beside)}, beside the median alone"
    yield Row(work, "ms", max(beside), median(alone), Target(1, plus=50), {"tidemill": beside}, WHERE)
    stage = await session.stage()
    alone, beside = await _handoffs(stage, []), await _handoffs(stage, neighbours)
    yield Row(f"{title}, median", "ms", median(beside), median(alone), where=_WHERE)
    yield Row(
        f"{title}, slowest of {_PAIRS}", "ms", max(beside), max(alone), details={"tidemill": beside}, where=_WHERE
    )


def _huge(size: int) -> Json:
    """Its run waits at the first task, so that the load is the operator's and not the cluster's."""
    tasks = [{"name": f"t{n}", "shell": f"echo {n} {{{{ ds }}}}", "dependsOn": ["gate"]} for n in range(size - 1)]
    defaults = {"image": "busybox:1.36", "env": {f"V{n}": "{{ ds }}" for n in range(20)}}
    return {"defaults": defaults, "tasks": [{"name": "gate", "wait": {"delay": "1d"}}, *tasks]}


async def _in_memory(neighbours: list[Json]) -> list[float]:
    """Runs of a short chain follow each other for as long as the neighbours keep the operator busy."""
    async with open_rig(pace=0.03) as rig:
        await rig.add_workflows({"chain": _CHAIN.workflow_spec()})
        using = asyncio.gather(*(_use_in_memory(rig, f"huge-{n}", spec) for n, spec in enumerate(neighbours)))
        handoffs: list[float] = []
        while not (handoffs and using.done()):
            await rig.succeed(rig.start_run("chain"))
            handoffs += Timeline(rig.created, rig.exited).handoffs(_CHAIN)
        await using
    return [1000 * seconds for seconds in handoffs]


async def _use_in_memory(rig: Rig, name: str, spec: Json) -> None:
    await rig.add_workflows({name: spec})
    run = rig.start_run(name)
    await rig.until(lambda: rig.phases[run] == "Running")
    for edit in _EDITS:
        old = rig.store.get(kinds.WORKFLOW, NAMESPACE, name)
        rig.store.update(kinds.WORKFLOW, old, old | {"spec": old["spec"] | edit})
        await rig.until(lambda: _is_observed(rig.store.get(kinds.WORKFLOW, NAMESPACE, name)))


def _is_observed(workflow: Json) -> bool:
    return bool(workflow["status"]["observedGeneration"] == workflow["metadata"]["generation"])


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
    for edit in _EDITS:
        await Client(stage.transport).merge(kinds.WORKFLOW, stage.namespace, name, {"spec": edit})
