"""Attempts and their logs.

An attempt is one object, its head: a line of JSON, and then the end of its log. Each full MiB before that is a chunk
of its own. Chunks are written first and the head last, so a write that is cut short changes nothing that is read.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import orjson

from tidemill.api.times import format_time
from tidemill.store.objects import Objects, compress, concurrently, damaged, decode, decompress, key_part
from tidemill.store.records import WORKER, Attempt, AttemptRecord, StoredAttempt

CHUNK_BYTES = 2**20
# Each append adds a gzip member to the head, and many small members are large and slow to read.
_MOST_MEMBERS = 32


@dataclass(frozen=True)
class Head:
    attempt: Attempt
    record: AttemptRecord = field(default_factory=AttemptRecord)
    position: str = ""
    size: int = 0
    generation: int = 0
    """How often the log was started again. A reader of the earlier log must not get chunks of the later one."""
    members: int = 0
    written_at: str = ""
    end: bytes = b""
    """What follows the last full chunk, compressed."""

    @classmethod
    def read(cls, data: bytes, key: str) -> "Head":
        line, _, end = data.partition(b"\n")
        fields = decode(line, key)
        return cls(Attempt(*fields.pop("attempt")), end=end, **fields)

    def written(self) -> bytes:
        fields = {key: value for key, value in vars(self).items() if key != "end"}
        return orjson.dumps(fields | {"attempt": list(self.attempt)}) + b"\n" + self.end

    @property
    def key(self) -> str:
        return f"logs/{attempt_path(self.attempt)}"

    @property
    def chunk_folder(self) -> str:
        return f"chunks/{attempt_path(self.attempt)}={self.generation}"

    def chunk_key(self, number: int) -> str:
        return f"{self.chunk_folder}/{number:08}"

    @property
    def stored(self) -> StoredAttempt:
        return StoredAttempt(self.attempt, self.record, self.size, self.position)


class LogWriter:
    """Appends to one attempt's log. After a `StoreError` it is as it was before, and the call can be repeated."""

    def __init__(self, objects: Objects, head: Head) -> None:
        self._objects, self._head = objects, head

    @property
    def record(self) -> AttemptRecord:
        """Empty if nothing is stored yet."""
        return self._head.record

    @property
    def position(self) -> str:
        """What was given with the last bytes that were stored: where to go on from."""
        return self._head.position

    @property
    def size(self) -> int:
        return self._head.size

    async def append(self, data: bytes, record: AttemptRecord, position: str = "") -> None:
        """Store more of the log, the whole record and the position, all or none of them."""
        await self._write(self._head, data, record, position)

    async def replace(self, data: bytes, record: AttemptRecord, position: str = "") -> None:
        """The same, but in place of what was stored, as for a sensor's next check."""
        old = self._head
        await self._write(Head(old.attempt, generation=old.generation + 1), data, record, position)
        if old.size >= CHUNK_BYTES:
            await self._objects.clear(old.chunk_folder)

    async def _write(self, head: Head, data: bytes, record: AttemptRecord, position: str) -> None:
        size, end, members = head.size + len(data), head.end, head.members
        number, held = divmod(head.size, CHUNK_BYTES)
        if held + len(data) >= CHUNK_BYTES or members >= _MOST_MEMBERS:
            data, end, members = decompress(end, head.key) + data, b"", 0
            full = len(data) - len(data) % CHUNK_BYTES
            for start in range(0, full, CHUNK_BYTES):
                chunk = await asyncio.to_thread(compress, data[start : start + CHUNK_BYTES])
                await self._objects.put(head.chunk_key(number + start // CHUNK_BYTES), chunk)
            data = data[full:]
        if data:
            end, members = end + compress(data), members + 1
        now = format_time(datetime.now(UTC))
        head = replace(head, record=record.copy(), position=position, size=size, members=members, end=end)
        await self._objects.put(head.key, replace(head, written_at=now).written())
        self._head = head


class Logs:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects

    async def open_log(self, attempt: Attempt) -> LogWriter:
        """An attempt has one writer at a time."""
        return LogWriter(self.objects, await self.head(attempt) or Head(attempt))

    async def get_attempt(self, attempt: Attempt) -> StoredAttempt | None:
        head = await self.head(attempt)
        return head.stored if head else None

    async def attempts(
        self, run_uid: str, task: str | None = None, map_index: int | None = None
    ) -> AsyncGenerator[StoredAttempt]:
        """Those of a run, a task or one instance. A task's come by index, and then by number."""
        async with aclosing(self.heads(key_part(run_uid), task, map_index)) as heads:
            async for head in heads:
                if head.attempt.task != WORKER:
                    yield head.stored

    async def read_log(
        self, attempt: Attempt, tail: int | None = None, offset: int = 0, until: int | None = None
    ) -> AsyncGenerator[bytes]:
        """The bytes from `offset` to `until`, and of those the last `tail` lines. A negative offset counts back."""
        if head := await self.head(attempt):
            async for data in self.read_span(head, await self.span(head, tail, offset, until)):
                yield data

    async def head(self, attempt: Attempt) -> Head | None:
        return await self.read_head(Head(attempt).key)

    async def read_head(self, key: str) -> Head | None:
        data = await self.objects.get(key)
        return None if data is None else Head.read(data, key)

    def heads(self, run: str, task: str | None = None, map_index: int | None = None) -> AsyncGenerator[Head]:
        """`run` is spelled as in a key."""
        return self.heads_of([run], task, map_index)

    async def heads_of(
        self, runs: Iterable[str], task: str | None = None, map_index: int | None = None
    ) -> AsyncGenerator[Head]:
        """Most runs have few attempts, so the reading goes ahead from one run into the next."""
        prefix = "" if task is None else task_prefix(task, map_index)

        async def folders() -> AsyncGenerator[str]:
            for run in runs:
                yield f"logs/{run}"

        async def listed(folder: str) -> list[str]:
            return [f"{folder}/{name}" async for name in self.objects.names(folder, prefix=prefix)]

        async def keys() -> AsyncGenerator[str]:
            async with aclosing(concurrently(listed, folders())) as listings:
                async for _, listing in listings:
                    for key in listing:
                        yield key

        async with aclosing(concurrently(self.read_head, keys())) as found:
            async for _, head in found:
                if head:
                    yield head

    async def span(self, head: Head, tail: int | None, offset: int, until: int | None) -> range:
        """The bytes that `read_log` gives."""
        stop = head.size if until is None else min(until, head.size)
        start = min(offset, stop) if offset >= 0 else max(0, stop + offset)
        if tail is None or start == stop:
            return range(start, stop)
        if tail == 0:
            return range(stop, stop)
        # A newline at the very end closes the last line, and starts none.
        last = stop - 1
        for number in range(last // CHUNK_BYTES, start // CHUNK_BYTES - 1, -1):
            data = (await self._chunk(head, number))[: last - number * CHUNK_BYTES]
            if (newlines := data.count(b"\n")) >= tail:
                return range(max(start, number * CHUNK_BYTES + len(data.rsplit(b"\n", tail)[0]) + 1), stop)
            tail -= newlines
        return range(start, stop)

    async def read_span(self, head: Head, span: range) -> AsyncGenerator[bytes]:
        start = span.start
        while start < span.stop:
            number, skipped = divmod(start, CHUNK_BYTES)
            yield (await self._chunk(head, number))[skipped : span.stop - number * CHUNK_BYTES]
            start = (number + 1) * CHUNK_BYTES

    async def _chunk(self, head: Head, number: int) -> bytes:
        if number == head.size // CHUNK_BYTES:
            return decompress(head.end, head.key)
        key = head.chunk_key(number)
        if not (data := await self.objects.get(key)):
            raise damaged(key)
        return await asyncio.to_thread(decompress, data, key)


def task_prefix(task: str, map_index: int | None) -> str:
    """How the keys of a task's attempts begin, or those of one instance."""
    return f"{key_part(task)}=" if map_index is None else _instance(task, map_index)


def _instance(task: str, map_index: int | None) -> str:
    return f"{key_part(task)}={'-' if map_index is None else f'{map_index:06}'}="


def attempt_path(attempt: Attempt) -> str:
    return f"{key_part(attempt.run_uid)}/{_instance(attempt.task, attempt.map_index)}{attempt.number:07}"
