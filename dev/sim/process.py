"""One operator process: the real controller, its watches and its connection."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from dev.sim.feed import Feed
from dev.sim.link import Link, Network
from dev.sim.purity import PurityCheck
from tidemill.daemon.leadership import Fenced, lead_forever
from tidemill.engine.cluster.view import Installation
from tidemill.kube.client import Client
from tidemill.kube.lease import Lease
from tidemill.operator.cache.objects import WATCHED
from tidemill.operator.controller import Controller
from tidemill.operator.metrics.registry import Metrics
from tidemill.operator.options import Options

_OPTIONS = Options(installation=Installation(helper_image="tidemill", has_checkers=True, names_checked=True))
# Meant to outlive the objects that they tell of, and capped in size.
_BOUNDED_MEMORIES = ("_deleted", "_timers")


class Process:
    def __init__(
        self,
        network: Network,
        purity: PurityCheck,
        crash: Callable[["Process"], None],
        start_rival: Callable[[], None],
        identity: str = "",
    ) -> None:
        """With an identity it works only while it holds the Lease."""
        self._loop, self._link = network.loop, Link(network, lambda: crash(self), start_rival)
        self.lease = Lease(Client(self._link), "default", "tidemill", identity, self._loop.time) if identity else None
        client = Client(Fenced(self._link, self.lease) if self.lease else self._link)
        self.metrics, ticks = Metrics(), itertools.count(step=network.faults.slow_cpu)
        options = replace(_OPTIONS, timer=lambda: next(ticks), call_engine=purity.call)
        options = replace(options, installation=replace(options.installation, paging=network.faults.paging))
        self.controller = Controller(client, network.loop.now, self.metrics, options)
        self._at_birth = dict(_sizes(self.controller, "controller", set()))
        self.feeds = {kind: Feed(network, kind, self.controller.cache) for kind in WATCHED}
        self._task = network.loop.create_task(self._work())
        self._task.add_done_callback(lambda task: task.cancelled() or task.result())

    def kill(self) -> None:
        self._link.open = False
        self.terminate()

    def terminate(self) -> None:
        self._task.cancel()
        for feed in self.feeds.values():
            feed.close()

    def cut_off(self, seconds: float) -> None:
        self._link.cut_until = self._loop.time() + seconds
        for feed in self.feeds.values():
            feed.interrupt(seconds)

    def held(self) -> dict[str, int]:
        """The controller's collections that are larger than when it started, with their sizes."""
        sizes = _sizes(self.controller, "controller", set())
        return {path: size for path, size in sizes if size > self._at_birth.get(path, 0)}

    async def _work(self) -> None:
        for feed in self.feeds.values():
            await feed.listed.wait()
        leading = partial(self.controller.work_forever, catch_up=True)
        await (lead_forever(self.lease, leading) if self.lease else self.controller.work_forever())


def _sizes(value: object, path: str, seen: set[int]) -> Iterator[tuple[str, int]]:
    """Finds collections by looking, so that one added to the controller is checked without being named here."""
    if id(value) in seen or isinstance(value, Metrics):
        return
    seen.add(id(value))
    if isinstance(value, dict | list | set | deque):
        yield path, len(value)
        for key, member in value.items() if isinstance(value, dict) else ():
            if isinstance(member, dict | list | set | deque):
                yield from _sizes(member, f"{path}[{getattr(key, 'name', key)}]", seen)
    elif type(value).__module__.startswith("tidemill.operator"):
        for name in getattr(value, "__dict__", None) or getattr(value, "__slots__", ()):
            if name not in _BOUNDED_MEMORIES:
                yield from _sizes(getattr(value, name), f"{path}.{name}", seen)
