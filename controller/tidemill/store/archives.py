"""Reading archives: a project's code, an environment, or the files of an attempt.

An archive is a head, and the parts of the upload that it names. The head is written last, so an archive is whole or
absent. A small archive lies in its head.
"""

import zlib
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import orjson

from tidemill.api.times import format_time, parse_time
from tidemill.store.logs import attempt_path, task_prefix
from tidemill.store.objects import Objects, concurrently, damaged, decode, key_part
from tidemill.store.records import Attempt, Pinned, StoredFile

T = TypeVar("T")

PART_BYTES = 4 * 2**20
PARTS_AT_ONCE = 3
_NOTE_USE_EVERY = timedelta(minutes=10)
_LISTING_STEP_BYTES = 2**16


@dataclass(frozen=True)
class ArchiveHead:
    key: str
    upload: str
    size: int
    sha256: str
    written_at: str
    attempt: Attempt | None = None
    pod_uid: str = ""
    """Whose files these are."""
    body: bytes = b""
    """Of a small archive: the archive, and then its listing."""

    @classmethod
    def read(cls, data: bytes, key: str) -> "ArchiveHead":
        line, _, body = data.partition(b"\n")
        fields = decode(line, key)
        attempt = fields.pop("attempt")
        return cls(key, attempt=attempt and Attempt(*attempt), body=body, **fields)

    @property
    def written_second(self) -> int:
        return int(parse_time(self.written_at).timestamp())

    def written(self) -> bytes:
        fields = {name: value for name, value in vars(self).items() if name not in ("key", "body")}
        return orjson.dumps(fields, default=list) + b"\n" + self.body


class Archives:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects

    async def archive(self, key: str) -> ArchiveHead | None:
        data = await self.objects.get(key)
        return None if data is None else ArchiveHead.read(data, key)

    def files_of(self, attempts: Iterable[Attempt]) -> AsyncGenerator[tuple[Attempt, ArchiveHead | None]]:
        return concurrently(lambda attempt: self.archive(files_key(attempt)), _each(attempts))

    async def files_of_task(self, run_uid: str, task: str, map_index: int | None) -> AsyncGenerator[ArchiveHead]:
        """Those of all its attempts, whatever their results."""
        folder = f"files/{key_part(run_uid)}"
        names = self.objects.names(folder, prefix=task_prefix(task, map_index))
        async with aclosing(concurrently(lambda name: self.archive(f"{folder}/{name}"), names)) as heads:
            async for _, head in heads:
                if head:
                    yield head

    async def read_archive(self, head: ArchiveHead, span: range | None = None) -> AsyncGenerator[memoryview]:
        start, stop = (0, head.size) if span is None else (span.start, span.stop)
        if head.body or start == stop:
            yield memoryview(head.body)[start:stop]
            return
        numbers = _each(range(start // PART_BYTES, -(-stop // PART_BYTES)))
        parts = concurrently(lambda number: self.objects.get(part_key(head.upload, number)), numbers, PARTS_AT_ONCE)
        async with aclosing(parts):
            async for number, data in parts:
                first = number * PART_BYTES
                if data is None or len(data) != min(PART_BYTES, head.size - first):
                    raise damaged(part_key(head.upload, number))
                yield memoryview(data)[max(start - first, 0) : stop - first]

    async def listing(self, head: ArchiveHead) -> Iterator[StoredFile]:
        """Its files, in the order of the archive."""
        key = listing_key(head.upload)
        if (data := head.body[head.size :] or await self.objects.get(key)) is None:
            raise damaged(key)
        return _listed(data, key)

    async def use(self, kind: Pinned, name: str, now: datetime | None = None) -> ArchiveHead | None:
        """The archive, which from now on is kept for the whole retention of code.

        The sweep deletes a head and then looks for a use, so this notes the use and then looks for the head.
        """
        key, now = pinned_key(kind, name), now or datetime.now(UTC)
        if (head := await self.archive(key)) is None or now - await self.last_use(head) < _NOTE_USE_EVERY:
            return head
        await self.objects.put(use_key(key), format_time(now).encode())
        return await self.archive(key)

    async def last_use(self, head: ArchiveHead) -> datetime:
        noted = await self.objects.get(use_key(head.key))
        return max(parse_time(head.written_at), parse_time(noted.decode() if noted else head.written_at))


def pinned_key(kind: Pinned, name: str) -> str:
    return f"{kind}/{key_part(name)}"


def files_key(attempt: Attempt) -> str:
    return f"files/{attempt_path(attempt)}"


def use_key(key: str) -> str:
    return f"used/{key}"


def part_key(upload: str, number: int) -> str:
    return f"parts/{upload}/{number:08}"


def listing_key(upload: str) -> str:
    return f"parts/{upload}/listing"


def _listed(data: bytes, key: str) -> Iterator[StoredFile]:
    inflating, rest = zlib.decompressobj(wbits=31), b""
    while not inflating.eof:
        try:
            text = inflating.decompress(data, _LISTING_STEP_BYTES)
        except zlib.error:
            raise damaged(key) from None
        if not (text or inflating.eof):
            raise damaged(key)
        *lines, rest = (rest + text).split(b"\n")
        yield from (StoredFile(*orjson.loads(line)) for line in lines)
        data = inflating.unconsumed_tail


async def _each(items: Iterable[T]) -> AsyncGenerator[T]:
    for item in items:
        yield item
