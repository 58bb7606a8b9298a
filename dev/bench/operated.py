"""One run of a shape by the operator."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass

from dev.bench.observer import observe
from dev.bench.shapes import Shape
from dev.bench.stage import PATIENCE, Stage, first
from dev.shell import DevError
from tidemill.api import kinds
from tidemill.api.run import FINISHED
from tidemill.operator.reconcile.status_writer import DISPLAY_DELAY

_READS = ("get", "list", "watch")
# Longer than the operator puts off a write, and than the gaps between those that a rush has left over.
_QUIET = DISPLAY_DELAY.total_seconds() + 0.5


@dataclass(frozen=True)
class OperatedTrial:
    seconds: float
    """From the call that creates the run until its status shows Succeeded."""
    handoffs: list[float]
    writes: Counter[str]
    """The operator's, by verb, resource and code, until all Jobs have ended and it has gone quiet."""
    cpu: float
    """The operator's seconds, until all Jobs have ended."""


async def run_operated(stage: Stage, shape: Shape) -> OperatedTrial:
    workflow = await stage.add_workflow(shape.workflow_spec())
    before = await settled_writes(stage)
    runs, cpu = await stage.changes(kinds.RUN), stage.operator_cpu()
    async with observe(stage) as timeline:
        began = time.perf_counter()
        await stage.start_run(workflow)
        status = (await first(runs, lambda run: run.get("status", {}).get("phase") in FINISHED))["status"]
        seconds = time.perf_counter() - began
        if status["phase"] != "Succeeded":
            raise DevError(f"{shape.title}: the run ended {status['phase']}: {status.get('message')}")
        for _ in shape.upstream:  # the watch of pods may be behind that of runs
            await timeline.exits.get()
    await stage.jobs_ended()
    cpu = stage.operator_cpu() - cpu
    writes = await settled_writes(stage) - before
    await stage.clear()
    return OperatedTrial(seconds, timeline.handoffs(shape), writes, cpu)


async def settled_writes(stage: Stage) -> Counter[str]:
    earlier = None
    async with asyncio.timeout(PATIENCE):
        while (writes := _writes(stage)) != earlier:
            earlier = writes
            await asyncio.sleep(_QUIET)
    return writes


def _writes(stage: Stage) -> Counter[str]:
    return Counter(
        {
            "{verb} {resource} {code}".format_map(sample.labels): int(sample.value)
            for sample in stage.operator.metrics().samples
            # The lease is renewed by the clock, whatever the work.
            if sample.name == "tidemill_api_requests_total"
            and sample.labels["verb"] not in _READS
            and sample.labels["resource"] != "leases"
        }
    )
