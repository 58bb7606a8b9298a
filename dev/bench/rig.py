"""A real operator process on the in-memory API, for sizes that a small cluster cannot carry."""

import asyncio
import gc
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from dev.bench.front import Front
from dev.bench.observer import task_of
from dev.bench.pod_status import Step, pod_status, timestamp
from dev.bench.shapes import HELD, Shape
from dev.bench.stage import run_of, until
from dev.operators import LocalOperator
from dev.shell import DevError
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.api.run import FINISHED
from tidemill.local.job_controller import JobController
from tidemill.local.store import Store, uid_of
from tidemill.operator.reconcile.status_writer import DISPLAY_DELAY

WHERE = "in-memory API, over HTTP"
NAMESPACE = "default"
MIB = 2**20
# As on a real node, where a no-op task's exit shows a second after its Job is created.
_UNTIL_EXIT, _UNTIL_END = 0.9, 1.2


class _Clock:
    def call_later(self, delay: float, callback: Callable[..., object], /, *args: Any) -> object:
        return asyncio.get_running_loop().call_later(delay, callback, *args)

    def timestamp(self, ahead: float = 0) -> str:
        return timestamp(datetime.now(UTC) + timedelta(seconds=ahead))


class Rig:
    def __init__(self, folder: Path, pace: float) -> None:
        self.folder, self.kubeconfig, self._pace, self._clock = folder, folder / "kubeconfig", pace, _Clock()
        self.store = Store(self._clock, Random(0))
        self.front = Front(self.store)
        self.operator = LocalOperator([f"--namespace={NAMESPACE}"], folder / "log", kubeconfig=self.kubeconfig)
        self.phases: dict[str, str] = {}
        """Of each run, pruned or not."""
        self.created: dict[str, float] = {}
        self.exited: dict[str, float] = {}
        """By task, on `time.perf_counter`."""
        self.failing = 0.0
        """The share of pods that exit 1."""
        self._dice = Random(0)
        self._ready: dict[str, bool] = {}
        JobController(self._clock, self.store, pace)
        self.store.subscribe(kinds.WORKFLOW, self._workflow_changed)
        self.store.subscribe(kinds.RUN, self._run_changed)
        self.store.subscribe(kinds.JOB, self._job_changed)
        self.store.subscribe(kinds.POD, self._pod_changed)

    @property
    def process(self) -> psutil.Process:
        assert self.operator.process
        return psutil.Process(self.operator.process.pid)

    def cpu(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def memory(self) -> float:
        """Resident, in MiB."""
        return float(self.process.memory_info().rss / MIB)

    def count(self, kind: Kind) -> int:
        """How many there have ever been."""
        return len(self.store.history[kind])

    async def add_workflows(self, specs: dict[str, Json]) -> None:
        for name, spec in specs.items():
            self.store.create(kinds.WORKFLOW, NAMESPACE, {"metadata": {"name": name}, "spec": spec})
        await self.until(lambda: specs.keys() <= self._ready.keys())
        if broken := next((name for name in specs if not self._ready[name]), None):
            raise DevError(f"{broken} is not ready: {self.store.get(kinds.WORKFLOW, NAMESPACE, broken)['status']}")

    async def add_scheduled(self, count: int, shape: Shape) -> list[str]:
        """Daily workflows, none of which is due within hours."""
        names, hour = [f"daily-{n:05}" for n in range(count)], datetime.now(UTC).hour
        crons = (f"{n % 60} {(hour + 3 + n % 18) % 24} * * *" for n in range(count))
        specs = (shape.workflow_spec() | {"schedule": {"cron": cron}} for cron in crons)
        await self.add_workflows(dict(zip(names, specs, strict=True)))
        return names

    def start_run(self, workflow: str) -> str:
        return str(self.store.create(kinds.RUN, NAMESPACE, run_of(workflow))["metadata"]["name"])

    async def succeed(self, *runs: str) -> None:
        await self.until(lambda: all(self.phases[run] in FINISHED for run in runs))
        if (phases := Counter(self.phases[run] for run in runs)).keys() != {"Succeeded"}:
            raise DevError(f"the runs ended {dict(phases)}")

    async def settle(self) -> None:
        """Wait until the operator has made no call for longer than it leaves between those that it has put off."""
        calls = None
        while calls != self.front.calls:
            calls = self.front.calls
            await asyncio.sleep(DISPLAY_DELAY.total_seconds() + 0.5)

    async def until(self, condition: Callable[[], object]) -> None:
        async def met() -> bool:
            if self.operator.process and self.operator.process.poll() is not None:
                raise DevError(f"the operator exited:\n{self.operator.logs()}")
            return bool(condition())

        await until(met)

    def _workflow_changed(self, old: Json | None, workflow: Json, deleted: bool) -> None:
        for condition in workflow.get("status", {}).get("conditions", ()):
            if condition["type"] == "Ready":
                self._ready[workflow["metadata"]["name"]] = condition["status"] == "True"

    def _run_changed(self, old: Json | None, run: Json, deleted: bool) -> None:
        self.phases[run["metadata"]["name"]] = run.get("status", {}).get("phase", "")

    def _job_changed(self, old: Json | None, job: Json, deleted: bool) -> None:
        if old is None:
            self.created[task_of(job)] = time.perf_counter()

    def _pod_changed(self, old: Json | None, pod: Json, deleted: bool) -> None:
        if deleted:
            return
        if "deletionTimestamp" in pod["metadata"]:
            self._clock.call_later(0, self.store.remove, uid_of(pod))
        elif "nodeName" in pod["spec"] and "status" not in pod:
            if task_of(pod).startswith(HELD):
                self._clock.call_later(0, self._report, uid_of(pod), "running")
            else:
                code = int(self._dice.random() < self.failing)
                self._clock.call_later(_UNTIL_EXIT * self._pace, self._report, uid_of(pod), "exited", code)

    def _report(self, uid: str, step: Step, code: int = 0) -> None:
        if pod := self.store.find(uid):
            self.store.set_status(kinds.POD, pod, pod_status(step, code))
            if step == "exited":
                self.exited[task_of(pod)] = time.perf_counter()
                self._clock.call_later(_UNTIL_END * self._pace, self._report, uid, "ended", code)


@asynccontextmanager
async def open_rig(pace: float = 1) -> AsyncIterator[Rig]:
    """`pace` multiplies a real cluster's delays."""
    with TemporaryDirectory() as folder:
        rig = Rig(Path(folder), pace)
        async with rig.front.serving() as url:
            config = {
                "clusters": [{"name": "rig", "cluster": {"server": url}}],
                "users": [{"name": "rig", "user": {}}],
                "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
                "current-context": "rig",
            }
            rig.kubeconfig.write_text(json.dumps(config))
            # A full collection of a large store would stall the API, and the operator would get the blame.
            gc.disable()
            try:
                await asyncio.to_thread(rig.operator.start)
                yield rig
            finally:
                gc.enable()
                rig.operator.remove()
