"""A cluster with an operator in it, driven from plain, synchronous code."""

import asyncio
import itertools
import logging
from collections import deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from random import Random
from types import TracebackType
from typing import Any, Self

import orjson

from dev.sim.container import Behaviour, Container, TaskJob
from dev.sim.faults import Crash, Faults
from dev.sim.kubelet import Kubelet
from dev.sim.link import Network
from dev.sim.loop import VirtualLoop
from dev.sim.process import Process
from dev.sim.purity import PurityCheck
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.api.run import FINISHED
from tidemill.engine.cluster.task_pages import made_whole, pages_named, statuses_in
from tidemill.kube.errors import KubeError
from tidemill.local.job_controller import JobController
from tidemill.local.selector import Selector
from tidemill.local.server import Call, Server
from tidemill.local.store import Store, uid_of

NAMESPACE = "default"
START = datetime(2024, 3, 5, 12, tzinfo=UTC)
_DAY = 86_400
# Under random faults, every engine call of this many seeds is checked for purity. `make soak` goes on with a sample.
_SEEDS_CHECKED_IN_FULL = 25
_LOG = logging.getLogger("tidemill")


class Simulation:
    """Use it in a `with`. Time passes only inside `run_for`, `run_until` and `finish`."""

    def __init__(
        self,
        behave: Callable[[TaskJob], Behaviour] = lambda job: Behaviour(),
        *,
        seed: int = 0,
        faults: Faults | None = None,
        start: datetime = START,
        replicas: int = 1,
        compare_walks: bool = False,
    ) -> None:
        """Several replicas elect a leader. One needs no Lease, whose renewals would make long stories slow."""
        self._replicas, self._births = replicas, itertools.count()
        self.seed, self.loop = seed, VirtualLoop(start)
        self.store = Store(self.loop, Random(f"store {seed}"))
        JobController(self.loop, self.store)
        self.kubelet = Kubelet(self.loop, self.store, behave)
        self.server = Server(self.store, self.kubelet.log_of)
        self.network = Network(self.loop, self.store, self.server, Random(f"network {seed}"), faults or Faults())
        self.network.stdio = self.kubelet.stdio
        self.store.subscribe(kinds.POD, lambda _, pod, gone: self._note_removal(pod, unseen=True) if gone else None)
        self.network.on_pod_removal_seen = lambda pod: self._note_removal(pod, unseen=False)
        faults = self.network.faults
        in_full = bool(faults.watch_lag) and seed < _SEEDS_CHECKED_IN_FULL
        self._purity = PurityCheck(every_call=in_full, may_pause=bool(faults.slow_cpu), compares_walks=compare_walks)
        self.operators: list[Process] = []
        self._runs: dict[str, Json] = {}
        self.store.subscribe(kinds.RUN, lambda _, run, __: self._runs.update({run["metadata"]["name"]: run}))
        self._errors: list[BaseException] = []
        self._log: deque[str] = deque(maxlen=15)
        self._handler = logging.Handler()
        self._handler.addFilter(self._logged)
        self.loop.set_exception_handler(
            lambda _, context: self._fail(context.get("exception") or RuntimeError(context["message"]))
        )

    def __enter__(self) -> Self:
        _LOG.addHandler(self._handler)
        _LOG.propagate = False
        self._restart()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.stop_operators()
        self.loop.set_exception_handler(lambda *_: None)
        if tasks := asyncio.all_tasks(self.loop):
            for task in tasks:
                task.cancel()
            self.loop.run_until_complete(asyncio.wait(tasks))
        self.loop.close()
        _LOG.removeHandler(self._handler)
        _LOG.propagate = True
        if error:
            crash = f", {self.network.faults.crash_at}" if self.network.faults.crash_at else ""
            heading = f"seed {self.seed}{crash}, at {self.now}, after the faults {dict(self.network.injected)}"
            error.add_note("\n".join([heading, *self._log]))

    # Time

    @property
    def now(self) -> datetime:
        return self.loop.now()

    def run_for(self, span: float | timedelta) -> None:
        self.loop.run(span.total_seconds() if isinstance(span, timedelta) else span)
        self._raise_errors()

    def run_until(self, condition: Callable[[], object], within: float = _DAY) -> None:
        """The condition is checked whenever an object has changed."""
        checked = -1

        def met() -> bool:
            nonlocal checked
            changed, checked = checked != self.store.version, self.store.version
            return changed and bool(condition())

        self.loop.run(within, met)
        self._raise_errors()
        assert condition(), f"still waiting after {within} simulated seconds"

    def finish(self, run: str, within: float = _DAY) -> Json:
        """Wait for a run to end, and return its status, even if it has been pruned since."""
        self.run_until(lambda: self._runs[run].get("status", {}).get("phase") in FINISHED, within)
        status: Json = self._runs[run]["status"]
        return status

    # What a user does. These calls meet no faults and are not counted.

    def create(self, kind: Kind, name: str, spec: Json | None = None, **fields: Any) -> Json:
        body = {"metadata": {"name": name}, **({} if spec is None else {"spec": spec}), **fields}
        return self._call(Call("create", kind, NAMESPACE, body=body))

    def patch(self, kind: Kind, name: str, patch: Json) -> Json:
        return self._call(Call("patch", kind, NAMESPACE, name, body=patch))

    def delete(self, kind: Kind, name: str) -> None:
        self._call(Call("delete", kind, NAMESPACE, name))

    def get(self, kind: Kind, name: str) -> Json:
        """The stored object itself, so do not change it."""
        return self.store.get(kind, NAMESPACE, name)

    def status(self, kind: Kind, name: str) -> Json:
        """A run's has the tasks that its pages hold too."""
        body = self.get(kind, name)
        if kind is kinds.RUN and (pages := pages_named(body.get("status", {}))):
            body = made_whole(body, {page: statuses_in(self.get(kinds.REVISION, page)) for page in pages})
        status: Json = body.get("status", {})
        return status

    def objects(self, kind: Kind, labels: str = "", fields: str = "") -> list[Json]:
        return self.store.select(kind, None, Selector(labels, fields))

    def workflow(self, name: str, tasks: list[Json], **spec: Any) -> Json:
        """Create a Workflow whose tasks have an image by default."""
        defaults = {"image": "busybox"} | spec.pop("defaults", {})
        return self.create(kinds.WORKFLOW, name, {"defaults": defaults, "tasks": tasks, **spec})

    def start_run(self, workflow: str, **spec: Any) -> str:
        """Returns the run's name."""
        body = self.create(kinds.RUN, "", {"workflow": workflow, **spec}, metadata={"generateName": f"{workflow}-"})
        return str(body["metadata"]["name"])

    def request(self, run: str, action: str, **fields: Any) -> None:
        self.patch(kinds.RUN, run, {"spec": {"requests": {f"r{self.store.version}": {"action": action, **fields}}}})

    # What has happened

    @property
    def containers(self) -> list[Container]:
        return self.kubelet.containers

    def history(self, kind: Kind) -> list[Json]:
        """The last version of every object of the kind, deleted or not, oldest first."""
        return list(self.store.history[kind].values())

    def exists(self, body: Json) -> bool:
        return self.store.find(uid_of(body)) is not None

    # The operator

    def start_operator(self) -> Process:
        identity = f"replica-{next(self._births)}" if self._replicas > 1 else ""
        self.operators.append(Process(self.network, self._purity, self.crash, self._start_rival, identity))
        return self.operators[-1]

    def stop_operators(self) -> None:
        while self.operators:
            self.operators.pop().kill()

    def roll(self, process: Process) -> None:
        """Stop it cleanly, and start another at once."""
        self.operators.remove(process)
        process.terminate()
        self._restart()

    def crash(self, process: Process) -> None:
        """Kill it. Another starts after a while."""
        if process in self.operators:
            self._stop(process)
            self.loop.call_later(self.network.up_to(self.network.faults.downtime), self._restart)

    def _restart(self) -> None:
        while len(self.operators) < self._replicas:
            self.start_operator()

    def _start_rival(self) -> None:
        if len(self.operators) == self._replicas == 1:
            deposed = self.operators[0]
            self.start_operator()
            self.loop.call_later(self.network.up_to(self.network.faults.overlap), self.crash, deposed)

    def _stop(self, process: Process) -> None:
        self.operators.remove(process)
        process.kill()

    def _note_removal(self, pod: Json, *, unseen: bool) -> None:
        if container := self.kubelet.container_of.get(uid_of(pod)):
            container.removed_unseen = unseen

    def _call(self, call: Call) -> Json:
        reply: Json = orjson.loads(self.server.answer(call._replace(body=orjson.loads(orjson.dumps(call.body)))))
        return reply

    def _logged(self, record: logging.LogRecord) -> bool:
        self._log.append(f"{self.now:%H:%M:%S} {getattr(record, 'object', '')} {record.getMessage()}")
        for each in (*(record.exc_info or ()), *(record.args or ())):
            if isinstance(each, Exception) and not isinstance(each, KubeError):
                self._fail(each)
        return False

    def _fail(self, error: BaseException) -> None:
        self._errors.append(error)
        self.loop.stop()

    def _raise_errors(self) -> None:
        if self._errors:
            raise self._errors[0]


def crash_points(play: Callable[[Faults], Simulation]) -> Iterator[Faults]:
    """Play a story without faults to count its writes, then yield a crash before and after each one."""
    for write in range(1, play(Faults()).network.writes + 1):
        for takes_effect in (False, True):
            yield Faults(crash_at=Crash(write, takes_effect))
