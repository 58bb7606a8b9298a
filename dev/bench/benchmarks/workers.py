"""Runs whose tasks share workers, on the real kubelet. Every time includes the start of the workers' pods."""

import secrets
import time
from collections.abc import AsyncIterator
from statistics import median
from typing import NamedTuple

from dev.bench import shapes
from dev.bench.bare_workers import run_bare_workers
from dev.bench.operated import settled_writes
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.stage import Stage, first
from dev.shell import DevError, say
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.run import FINISHED

# The kubelet shows that a pod runs only once a second, so single trials differ by that much.
_TRIALS = 5


class Trial(NamedTuple):
    seconds: float
    cpu: float
    """The operator's seconds."""
    writes: int


async def chain(session: Session) -> list[Row]:
    return [await chain_row(session)]


async def chain_row(session: Session) -> Row:
    shape, race = await session.chain_race()
    title, floor = f"{shape.title} on 1 worker", [trial.seconds for trial in race.floor]

    async def measure(stage: Stage) -> Row:
        seconds = [(await run_spec(stage, on_workers(shape, 1))).seconds for _ in range(_TRIALS * session.repeat)]
        details = {"floor": floor, "tidemill": seconds}
        return Row(title, "s", median(seconds), median(floor), Target(0.12), details, chart=title)

    return await session.once(title, measure)


async def items(session: Session) -> list[Row]:
    """The first row is the rate."""
    count, few = session.scaled(1000), session.scaled(50)
    title = f"{count:,} items on 2 workers"

    async def measure(stage: Stage) -> list[Row]:
        bare, trials = list[float](), list[Trial]()
        for _ in range(_TRIALS * session.repeat):
            bare.append(await run_bare_workers(stage, 2, count))
            trials.append(await run_spec(stage, for_each(count, workers=2)))
            say(f"{count:,} items: bare script {bare[-1]:.2f} s, Tidemill {trials[-1].seconds:.2f} s")
        as_jobs = few / (await run_spec(stage, for_each(few, workers=0))).seconds
        seconds = [trial.seconds for trial in trials]
        rate = count / median(seconds)
        return [
            Row(f"{title}, beside a Job each", "tasks/s", rate, as_jobs, Target(40, at_least=True)),
            Row(
                title, "s", median(seconds), median(bare), Target(2), {"floor": bare, "tidemill": seconds}, chart=title
            ),
            Row(f"{title}: the operator's CPU per task", "ms", 1000 * median(trial.cpu for trial in trials) / count),
            Row(f"{title}: per task", "writes", median(trial.writes for trial in trials) / count),
        ]

    return await session.once(title, measure)


async def untuned(session: Session) -> AsyncIterator[Row]:
    """Shapes that are drawn anew each time, beside a bare script that runs as many tasks in no order."""
    seed, size, stage = secrets.randbelow(10_000), session.scaled(200), await session.stage()
    bare = median([await run_bare_workers(stage, 2, size) for _ in range(_TRIALS)])
    for shape in (shapes.random_dag(size, seed), shapes.random_stages(size, seed), shapes.fan_out(size)):
        trials = [await run_spec(stage, on_workers(shape, 2)) for _ in range(_TRIALS * session.repeat)]
        details = {"tidemill": [trial._asdict() for trial in trials]}
        yield Row(f"{shape.title} on 2 workers", "s", median(trial.seconds for trial in trials), bare, None, details)


def on_workers(shape: shapes.Shape, workers: int) -> Json:
    return shape.workflow_spec() | {"defaults": {"workers": workers}}


def for_each(count: int, workers: int) -> Json:
    task = {"name": "item", "image": shapes.NO_OP["image"], "shell": "true", "forEach": list(range(count))}
    return {"tasks": [task | {"workers": workers}]}


async def run_spec(stage: Stage, spec: Json) -> Trial:
    """The time is from the call that creates the run until its status shows Succeeded."""
    workflow = await stage.add_workflow(spec)
    before, runs, cpu = await settled_writes(stage), await stage.changes(kinds.RUN), stage.operator_cpu()
    began = time.perf_counter()
    await stage.start_run(workflow)
    status = (await first(runs, lambda run: run.get("status", {}).get("phase") in FINISHED))["status"]
    seconds = time.perf_counter() - began
    if status["phase"] != "Succeeded" or "withoutWorkers" in status:
        raise DevError(f"the run ended {status['phase']}: {status.get('message') or status['withoutWorkers']}")
    await stage.jobs_ended()
    trial = Trial(seconds, stage.operator_cpu() - cpu, (await settled_writes(stage) - before).total())
    await stage.clear()
    return trial
