"""Writing an archive as it arrives, in flat memory. It is checked and listed on the way."""

import asyncio
import hashlib
import shutil
import time
import zlib
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import orjson

from tidemill.api import limits
from tidemill.api.times import format_time
from tidemill.runner.archive import ArchiveError, Packed, Reader
from tidemill.store.archives import PART_BYTES, PARTS_AT_ONCE, ArchiveHead, Archives, listing_key, part_key
from tidemill.store.errors import Refused, StoreError
from tidemill.store.ledger import Ledger, Reservation
from tidemill.store.records import Attempt
from tidemill.text import size_in_words

_IN_HEAD_BYTES = 2**17
_EMPTY_BYTES = Packed({}).size
_RENEW_EVERY_SECONDS = 5


@dataclass(frozen=True)
class Upload:
    key: str
    size: int
    chunks: AsyncIterable[bytes | memoryview]
    sha256: str | None = None
    """What its bytes must hash to, if that is known."""
    attempt: Attempt | None = None
    pod_uid: str = ""


class Uploads:
    """Those of one namespace."""

    def __init__(self, stored: Archives, quota: int, volume: Path | None = None) -> None:
        self._stored, self._objects, self._quota, self._volume = stored, stored.objects, quota, volume
        self.ledger = Ledger(stored)

    async def put(self, upload: Upload) -> ArchiveHead:
        """Raises `Refused`. What one pod has stored is not replaced by that pod, nor is code or an environment."""
        if earlier := await self._written_before(upload):
            return await _repeated(upload, earlier) if upload.attempt else earlier
        # A task that leaves no file must not fail for the quota.
        charge = 0 if upload.attempt and upload.size <= _EMPTY_BYTES else max(upload.size, limits.LEAST_ARCHIVE_BYTES)
        reservation = await self.ledger.reserve(upload.key, charge, self._quota)
        try:
            head = await self._write(upload, reservation)
        except BaseException:
            with suppress(StoreError):
                await self.ledger.settle(reservation, upload.key)
            raise
        await self.ledger.settle(reservation, upload.key)
        return head

    async def _written_before(self, upload: Upload) -> ArchiveHead | None:
        earlier = await self._stored.archive(upload.key)
        return earlier if earlier and earlier.pod_uid == upload.pod_uid else None

    async def _write(self, upload: Upload, reservation: Reservation) -> ArchiveHead:
        name, check, body, renewed = reservation.upload, _Check(), b"", time.monotonic()

        async def stay_reserved() -> None:
            nonlocal renewed
            now = time.monotonic()
            if now - renewed > limits.ABANDONED_UPLOAD_SECONDS * 3 / 4:
                raise Refused("busy", "the upload stood still for too long; try again")
            if now - renewed > _RENEW_EVERY_SECONDS:
                await self.ledger.renew(reservation, upload.key)
                renewed = now

        async def parts() -> AsyncGenerator[tuple[int, bytes]]:
            held, held_bytes, number = list[bytes | memoryview](), 0, 0
            async for chunk in _exactly(upload):
                await stay_reserved()
                rest = memoryview(chunk)
                while rest:
                    piece, rest = rest[: PART_BYTES - held_bytes], rest[PART_BYTES - held_bytes :]
                    held.append(piece)
                    held_bytes += len(piece)
                    if held_bytes == min(PART_BYTES, upload.size - number * PART_BYTES):
                        part, held, held_bytes = b"".join(held), [], 0
                        self._keep_room_for_logs(reservation.size and upload.size - number * PART_BYTES)
                        yield number, part
                        number += 1

        if upload.size <= _IN_HEAD_BYTES:
            body = b"".join([part async for _, part in parts()])
            check.feed(body)
            body += check.close(upload.sha256)
        else:
            await self._put_parts(name, parts(), check)
            await self._objects.put(listing_key(name), check.close(upload.sha256))
        await stay_reserved()
        now, sha256 = format_time(datetime.now(UTC)), check.hash.hexdigest()
        if earlier := await self._written_before(upload):
            return _if_same(earlier, sha256) if upload.attempt else earlier
        head = ArchiveHead(upload.key, name, upload.size, sha256, now, upload.attempt, upload.pod_uid, body)
        await self._objects.put(head.key, head.written())
        return head

    async def _put_parts(self, upload: str, parts: AsyncGenerator[tuple[int, bytes]], check: "_Check") -> None:
        """A part is checked and written while the next one arrives."""
        checks, writes = deque[asyncio.Task[None]](), deque[asyncio.Task[None]]()
        try:
            async with aclosing(parts):
                async for number, part in parts:
                    await _until_at_most(0, checks)
                    checks.append(asyncio.create_task(asyncio.to_thread(check.feed, part)))
                    writes.append(asyncio.create_task(self._objects.put(part_key(upload, number), part)))
                    await _until_at_most(PARTS_AT_ONCE - 1, writes)
            await _until_at_most(0, checks)
            await _until_at_most(0, writes)
        finally:
            # A write that was cancelled could still land, after the parts of a failed upload have been cleared.
            await asyncio.gather(*checks, *writes, return_exceptions=True)

    def _keep_room_for_logs(self, size: int) -> None:
        if self._volume and size:
            usage = shutil.disk_usage(self._volume)
            spare = min(usage.total // 10, limits.MOST_SPARED_BYTES)
            if usage.free - size < spare:
                message = f"the store's volume has {size_in_words(usage.free)} free, and keeps {size_in_words(spare)}"
                raise Refused("quota", f"{message} for logs; enlarge the chart's store.volume.size")


class _Check:
    def __init__(self) -> None:
        self.hash, self._reader = hashlib.sha256(), Reader()
        self._deflating, self._listing = zlib.compressobj(3, wbits=31), bytearray()

    def feed(self, part: bytes) -> None:
        self.hash.update(part)
        try:
            files = [entry for entry, piece in self._reader.feed(part) if not (piece or entry.is_folder)]
        except ArchiveError as error:
            raise Refused("invalid", str(error)) from None
        lines = (orjson.dumps([each.name, each.size, each.offset, each.is_executable]) + b"\n" for each in files)
        self._listing += self._deflating.compress(b"".join(lines))
        if len(self._listing) > limits.MAX_LISTING_BYTES:
            most = size_in_words(limits.MAX_LISTING_BYTES)
            raise Refused("large", f"the names of the files take over {most}, compressed; put small files into one")

    def close(self, sha256: str | None) -> bytes:
        """Gives the listing."""
        try:
            self._reader.close()
        except ArchiveError as error:
            raise Refused("invalid", str(error)) from None
        if sha256 not in (None, self.hash.hexdigest()):
            raise Refused("invalid", f"the archive's SHA-256 is {self.hash.hexdigest()}, and not {sha256}")
        return bytes(self._listing + self._deflating.flush())


async def _until_at_most(count: int, tasks: deque[asyncio.Task[None]]) -> None:
    while len(tasks) > count:
        await tasks.popleft()


async def _exactly(upload: Upload) -> AsyncGenerator[bytes | memoryview]:
    left = upload.size
    async for chunk in upload.chunks:
        if (left := left - len(chunk)) < 0:
            raise Refused("invalid", f"the archive is longer than the {upload.size:,} bytes that were announced")
        yield chunk
    if left:
        raise Refused("invalid", "the archive is cut short")


async def _repeated(upload: Upload, earlier: ArchiveHead) -> ArchiveHead:
    """The pod did not get the first answer."""
    hashed = hashlib.sha256()
    if upload.size == earlier.size:
        async for chunk in _exactly(upload):
            hashed.update(chunk)
    return _if_same(earlier, hashed.hexdigest())


def _if_same(earlier: ArchiveHead, sha256: str) -> ArchiveHead:
    if earlier.sha256 != sha256:
        raise Refused("forbidden", "this pod has already stored other files")
    return earlier
