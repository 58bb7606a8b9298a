"""The watch on one kind, which feeds an operator's cache in order, though perhaps late or with gaps."""

import asyncio
from collections import deque

import orjson

from dev.sim.link import Network
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.local.selector import Selector
from tidemill.local.store import uid_of
from tidemill.operator.cache.objects import Cache
from tidemill.operator.watch.watches import FIELD_SELECTORS, LABEL_SELECTORS


class Feed:
    def __init__(self, network: Network, kind: Kind, cache: Cache) -> None:
        self._network, self._kind, self._cache = network, kind, cache
        self._selector = Selector(LABEL_SELECTORS.get(kind, ""), FIELD_SELECTORS.get(kind, ""))
        self._on_the_way: deque[tuple[float, Json, bool]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self.listed = asyncio.Event()
        self.interrupt(network.up_to(network.faults.latency))

    def interrupt(self, seconds: float) -> None:
        """Lose what is on its way and all that happens for a while, then list again."""
        self.close()
        self._timer = self._network.loop.call_later(seconds, self._list)

    def close(self) -> None:
        self._network.store.unsubscribe(self._kind, self._changed)
        self._on_the_way.clear()
        if self._timer:
            self._timer.cancel()

    def _list(self) -> None:
        store = self._network.store
        store.subscribe(self._kind, self._changed)
        # The list is already old when it arrives, and the watch goes on from its version.
        self._timer = self._network.loop.call_later(
            self._lag(), self._take_list, store.select(self._kind, None, self._selector), store.version
        )

    def _take_list(self, items: list[Json], version: int) -> None:
        for body in items:
            self._put(body)
        self._cache.sweep(self._kind, None, {uid_of(body) for body in items}, version)
        self.listed.set()
        self._deliver()

    def _changed(self, old: Json | None, new: Json, deleted: bool) -> None:
        network, selected = self._network, self._selector.matches(new)
        if not selected and not (old and self._selector.matches(old)):
            return
        if network.strikes("watch_gap"):
            self.interrupt(network.up_to(network.faults.gap_length))
            return
        due = network.loop.time() + self._lag()
        if network.faults.watch_batch:
            due += -due % network.faults.watch_batch
        self._on_the_way.append((due, new, deleted or not selected))
        self._timer = self._timer or network.loop.call_at(due, self._deliver)

    def _deliver(self) -> None:
        loop, events = self._network.loop, self._on_the_way
        while events and events[0][0] <= loop.time():
            _, body, deleted = events.popleft()
            self._put(body)
            if deleted:
                self._cache.delete(self._kind, uid_of(body))
                if self._kind is kinds.POD:
                    self._network.on_pod_removal_seen(body)
        self._timer = loop.call_at(events[0][0], self._deliver) if events else None

    def _put(self, body: Json) -> None:
        # The cache keeps no part of a Job or a pod, so those need no copy of their own.
        shared = self._kind in (kinds.JOB, kinds.POD)
        self._cache.put(self._kind, body if shared else orjson.loads(orjson.dumps(body)))

    def _lag(self) -> float:
        faults = self._network.faults
        return self._network.up_to(faults.latency + faults.watch_lag.get(self._kind, 0))
