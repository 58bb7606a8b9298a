"""Bare scripts that start many Jobs at once, with a script in the kubelet's place."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from dev.bench.floor import floor_job
from dev.bench.observer import observe
from dev.bench.script import scripted
from dev.bench.shapes import NO_OP, OFF_NODE, fan_out
from dev.bench.stage import Stage, in_lanes, run_of
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.engine.cluster.adoption import adoption_patch
from tidemill.engine.cluster.stored import Stored, StoredRun
from tidemill.engine.compile.compile import compile_workflow
from tidemill.kube.client import Client
from tidemill.manifests.preview import preview_job


@dataclass
class Trial:
    seconds: float = 0
    server_cpu: float = 0
    """The seconds that the API server used meanwhile."""


@asynccontextmanager
async def timed(stage: Stage) -> AsyncIterator[Trial]:
    trial, cpu = Trial(), await stage.server_cpu()
    began = time.perf_counter()
    yield trial
    trial.seconds = time.perf_counter() - began
    trial.server_cpu = await stage.server_cpu() - cpu


async def floor_jobs(stage: Stage, size: int) -> Trial:
    return await _rush(stage, size, lambda task: stage.create(kinds.JOB, floor_job(task, OFF_NODE)))


async def task_jobs(stage: Stage, size: int) -> Trial:
    """Jobs with the variables and labels that Tidemill gives them."""
    jobs = _jobs(size, stage.namespace)
    return await _rush(stage, size, lambda task: stage.create(kinds.JOB, jobs[task]))


async def task_jobs_in_runs(stage: Stage, size: int, status: Json) -> Trial:
    """Each Job with the fewest writes that a manual run can have: its creation, its mark, its start and its end."""
    jobs, client, runs = _jobs(size, stage.namespace), Client(stage.transport), dict[str, StoredRun]()
    body = {"metadata": {"generateName": "floor-"}, "spec": fan_out(1).workflow_spec()}
    workflow = Stored.of(kinds.WORKFLOW, await stage.create(kinds.WORKFLOW, body))

    async def record(task: str, phase: str) -> None:
        run = runs[task]
        reply = await client.write_status(
            run.kind, run.namespace, run.name, run.resource_version, status | {"phase": phase}
        )
        runs[task] = Stored.of(kinds.RUN, reply)

    async def start(task: str) -> None:
        run = Stored.of(kinds.RUN, await stage.create(kinds.RUN, run_of(workflow.name)))
        marked = await client.merge(run.kind, run.namespace, run.name, adoption_patch(run, workflow) or {})
        runs[task] = Stored.of(kinds.RUN, marked)
        await record(task, "Running")
        jobs[task]["metadata"]["ownerReferences"] = [run.owner_reference()]
        await stage.create(kinds.JOB, jobs[task])

    return await _rush(stage, size, start, lambda task: record(task, "Succeeded"))


def _jobs(size: int, namespace: str) -> dict[str, Json]:
    tasks = [{"name": task, **NO_OP, "podTemplate": {"spec": OFF_NODE}} for task in fan_out(size).upstream]
    plan, now = compile_workflow({"tasks": tasks}), datetime.now(UTC)
    return {task: preview_job(plan, task, {"workflow": "floor"}, namespace, now, {}) for task in plan.tasks}


async def _rush(
    stage: Stage,
    size: int,
    start: Callable[[str], Awaitable[object]],
    finish: Callable[[str], Awaitable[object]] | None = None,
) -> Trial:
    tasks = fan_out(size).upstream
    async with scripted(stage), observe(stage, jobs=False) as timeline:

        async def end(_: str) -> None:
            exited = await timeline.exits.get()
            if finish:
                await finish(exited)

        async with timed(stage) as trial:
            await asyncio.gather(in_lanes(start, tasks), in_lanes(end, tasks))
    await stage.clear()
    return trial
