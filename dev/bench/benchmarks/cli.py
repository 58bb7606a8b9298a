"""How long commands take, from the start of the process to its end."""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import yaml

from dev.bench.pod_status import timestamp
from dev.bench.rig import NAMESPACE, WHERE, open_rig
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.shapes import chain, random_dag
from dev.shell import ROOT, run
from tidemill.api import kinds
from tidemill.api.base import Json

_OFFLINE = "no cluster"
_QUICK_TRIALS = 5


async def startup(session: Session) -> AsyncIterator[Row]:
    """The floor is Python starting and doing nothing."""
    trials = _QUICK_TRIALS * session.repeat
    floor = await _seconds(trials, sys.executable, "-c", "")
    usage = await _seconds(trials, "tidemill", "--help")
    yield Row("tidemill --help", "s", usage, floor, Target(plus=0.2), where=_OFFLINE)
    lint = await _seconds(trials, "tidemill", "lint", ROOT / "examples" / "01-tutorial.yaml")
    yield Row("tidemill lint of the tutorial", "s", lint, floor, Target(plus=0.6), where=_OFFLINE)

    async def minutely(age: timedelta) -> float:
        schedule = {"cron": "* * * * *", "startDate": timestamp(datetime.now(UTC) - age), "catchup": False}
        with TemporaryDirectory() as folder:
            file = _saved(Path(folder), chain(1).workflow_spec() | {"schedule": schedule})
            return await _seconds(session.repeat, "tidemill", "schedule", file)

    young, old = await minutely(timedelta(hours=1)), await minutely(timedelta(days=3650))
    yield Row("tidemill schedule, minutely for ten years, beside an hour", "s", old, young, Target(2), where=_OFFLINE)


async def large(session: Session) -> AsyncIterator[Row]:
    size = session.scaled(5000)
    spec = random_dag(size, seed=2).workflow_spec()
    async with open_rig(pace=0.1) as rig:
        await rig.add_workflows({"large": spec})
        finished = rig.start_run("large")
        await rig.succeed(finished)
        names = await rig.add_scheduled(size, chain(3))
        specs = [rig.store.get(kinds.WORKFLOW, NAMESPACE, name)["spec"] for name in names]
        rig.operator.kill()
        for command, arguments, what, where in (
            ("lint", [str(_saved(rig.folder, spec))], "tasks", _OFFLINE),
            ("lint", [str(_saved(rig.folder, *specs))], "workflows", _OFFLINE),
            ("status", [finished], "tasks", WHERE),
            ("graph", [finished], "tasks", WHERE),
            ("list", [], "workflows", WHERE),
        ):
            seconds = await _seconds(session.repeat, "tidemill", command, *arguments, KUBECONFIG=str(rig.kubeconfig))
            yield Row(f"tidemill {command} of {size:,} {what}", "s", seconds, target=Target(plus=3), where=where)


def _saved(folder: Path, *specs: Json) -> Path:
    kind, file = kinds.WORKFLOW, folder / f"{len(specs)}-workflows.yaml"
    manifests = [
        {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": f"bench-{n}"}, "spec": spec}
        for n, spec in enumerate(specs)
    ]
    file.write_text(yaml.safe_dump_all(json.loads(json.dumps(manifests))))  # with no shared parts, so with no aliases
    return file


async def _seconds(trials: int, *command: str | Path, **env: str) -> float:
    """The median, after one more run that writes the bytecode."""
    samples = []
    for _ in range(1 + trials):
        began = time.perf_counter()
        await asyncio.to_thread(run, *command, env=env)
        samples.append(time.perf_counter() - began)
    return median(samples[1:])
