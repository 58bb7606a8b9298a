"""Storing a log in batches, while more of it is read."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Protocol

from tidemill.kube.log_place import Place
from tidemill.server.copying.context import Context
from tidemill.server.health import wait_at_most
from tidemill.store.logs import CHUNK_BYTES
from tidemill.store.records import AttemptRecord

FLUSH_EVERY = 2.0
# All the logs that are being read share this. Each may hold a batch that is being written, and the next.
_ALL_BATCHES = 16 << 20
_SMALLEST_BATCH, _LARGEST_BATCH = 16 << 10, 4 * CHUNK_BYTES


class Writer(Protocol):
    """A `LogWriter`, or what hands a worker's log out to those of its attempts."""

    @property
    def record(self) -> AttemptRecord: ...
    @property
    def position(self) -> str: ...
    @property
    def size(self) -> int: ...
    async def append(self, data: bytes, record: AttemptRecord, position: str = "") -> None: ...
    async def replace(self, data: bytes, record: AttemptRecord, position: str = "") -> None: ...


class LogBuffer:
    def __init__(
        self, context: Context, writer: Writer, place: Place, record: Callable[[], AttemptRecord], *, replaces: bool
    ) -> None:
        self._context, self._writer, self._place, self._record = context, writer, place, record
        self._replaces, self._data, self._is_closed = replaces, bytearray(), False
        self._due, self._taken = asyncio.Event(), asyncio.Event()
        self.size, self._unwritten = 0 if replaces else writer.size, 0

    async def wait_for_room(self) -> None:
        """No request begins while a slow or failing store has this much left to take."""
        while self._context.unwritten_bytes > 3 * _ALL_BATCHES:
            await asyncio.sleep(0.1)

    async def add(self, data: bytes) -> None:
        """`data` ends at the place. Waits while the store is behind."""
        self._keep(data)
        if len(self._data) >= min(max(_ALL_BATCHES // self._context.open_logs, _SMALLEST_BATCH), _LARGEST_BATCH):
            self._taken.clear()
            self._due.set()
            await self._taken.wait()

    @property
    def is_full(self) -> bool:
        return self._due.is_set()

    def close(self) -> None:
        self._keep(self._place.rest())
        self._is_closed = True
        self._due.set()

    async def flush_until_closed(self, is_running: Callable[[], bool]) -> None:
        """The record of a running container is stored even with no log, since its pod may vanish."""
        is_last = False
        while not is_last:
            await wait_at_most(self._due, FLUSH_EVERY)
            if not (self._data or self._is_closed or is_running()):
                continue
            # No await comes between these, so the position is that of the batch's last byte.
            batch, position, is_last = bytes(self._data), str(self._place), self._is_closed
            record: AttemptRecord = self._record() | {"complete": is_last}
            self._data.clear()
            self._due.clear()
            self._taken.set()
            if batch or record != self._writer.record:
                write = self._writer.replace if self._replaces else self._writer.append
                await self._context.health.with_store(partial(write, batch, record, position))
                self._replaces = False
                self._release(len(batch))

    def discard(self) -> None:
        self._release(self._unwritten)

    def _keep(self, data: bytes) -> None:
        self._data += data
        self.size += len(data)
        self._release(-len(data))

    def _release(self, size: int) -> None:
        self._unwritten -= size
        self._context.unwritten_bytes -= size
