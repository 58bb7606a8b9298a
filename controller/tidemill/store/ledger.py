"""What a namespace's archives take of its quota. The sizes are in keys, so a listing adds them up.

An upload reserves its size before it writes a byte, and only then counts. So of two uploads on different replicas, at
least one sees the other.
"""

import asyncio
import re
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import orjson

from tidemill.api.limits import ABANDONED_UPLOAD_SECONDS
from tidemill.api.times import format_time, parse_time
from tidemill.store.archives import Archives
from tidemill.store.errors import Refused, StoreError
from tidemill.store.objects import decode
from tidemill.text import size_in_words

# Another replica's clock may be behind, so an entry may still appear among those this young.
_RECENT = timedelta(minutes=2)
_RECOUNT_EVERY = timedelta(minutes=10)
# A tool that has copied the store may have left files of its own.
_ENTRY, _RESERVATION = re.compile(r"\d+/(\d+)=(\w+)=(\w+)=(\d+)"), re.compile(r"(\w+)=(\d+)")


class Reservation(NamedTuple):
    upload: str
    size: int

    @property
    def key(self) -> str:
        return f"uploads/{self.upload}={self.size}"


class Entry(NamedTuple):
    """Of an upload that was completed. Its object holds the key of the head."""

    second: int
    upload: str
    kind: str
    size: int

    @property
    def key(self) -> str:
        return f"ledger/{_place(self.second)}={self.upload}={self.kind}={self.size}"


class Ledger:
    def __init__(self, stored: Archives) -> None:
        self._stored, self._objects, self._counting = stored, stored.objects, asyncio.Lock()
        self._counted_at: datetime | None = None
        self._counted_bytes = self._counted_until = 0

    async def reserve(self, key: str, size: int, quota: int) -> Reservation:
        """Raises `Refused`."""
        reservation = Reservation(secrets.token_hex(16), size)
        if not size:
            await self.renew(reservation, key)
            return reservation
        async with self._counting:
            try:
                await self.renew(reservation, key)
                if sum(await self._count()) > quota:
                    await self.settle_abandoned(datetime.now(UTC))
                    self._counted_at = None
                    _check(size, quota, *await self._count())
            except BaseException:
                with suppress(StoreError):
                    await self._objects.delete(reservation.key)
                raise
        return reservation

    async def renew(self, reservation: Reservation, key: str) -> None:
        await self._objects.put(reservation.key, orjson.dumps({"key": key, "at": format_time(datetime.now(UTC))}))

    async def settle(self, reservation: Reservation, key: str) -> None:
        """Enter an upload that has its head, and remove what there is of any other."""
        head = await self._stored.archive(key)
        if head and head.upload == reservation.upload:
            entry = Entry(head.written_second, head.upload, key.partition("/")[0], reservation.size)
            await self._objects.put(entry.key, key.encode())
        else:
            await self._objects.clear(f"parts/{reservation.upload}")
        await self._objects.delete(reservation.key)

    async def settle_abandoned(self, now: datetime) -> None:
        """Those of a server that was killed."""
        for reservation in await self._reservations():
            if data := await self._objects.get(reservation.key):
                noted = decode(data, reservation.key)
                if (now - parse_time(noted["at"])).total_seconds() > ABANDONED_UPLOAD_SECONDS:
                    await self.settle(reservation, noted["key"])

    async def used(self) -> int:
        async with self._counting:
            return sum(await self._count())

    async def entries(self, since: int = 0) -> AsyncGenerator[Entry]:
        """The oldest first."""
        async with aclosing(self._objects.names("ledger", after=_place(since) if since else "")) as names:
            async for name in names:
                if found := _ENTRY.fullmatch(name):
                    yield Entry(int(found[1]), found[2], found[3], int(found[4]))

    async def remove(self, entry: Entry) -> None:
        """Once no head names the upload."""
        await self._objects.clear(f"parts/{entry.upload}")
        await self._objects.delete(entry.key)
        async with self._counting:
            self._counted_at = None

    async def _reservations(self) -> list[Reservation]:
        names = [name async for name in self._objects.names("uploads")]
        return [Reservation(found[1], int(found[2])) for found in map(_RESERVATION.fullmatch, names) if found]

    async def _count(self) -> tuple[int, int]:
        """The bytes that are stored, and those reserved. Only recent entries are listed again."""
        now = datetime.now(UTC)
        if self._counted_at is None or now - self._counted_at > _RECOUNT_EVERY:
            self._counted_at, self._counted_bytes, self._counted_until = now, 0, 0
        # An upload gets its entry before it loses its reservation, so in this order none is missed.
        reserved = dict(await self._reservations())
        until, old, recent = max(int((now - _RECENT).timestamp()), self._counted_until), self._counted_bytes, 0
        async for entry in self.entries(self._counted_until):
            reserved.pop(entry.upload, None)
            if entry.second < until:
                old += entry.size
            else:
                recent += entry.size
        self._counted_bytes, self._counted_until = old, until
        return old + recent, sum(reserved.values())


def _check(size: int, quota: int, stored: int, reserved: int) -> None:
    if stored + size > quota:
        raise Refused(
            "quota",
            f"{size_in_words(size)} more would pass the namespace's quota of {size_in_words(quota)} for code,"
            f" environments and files, of which {size_in_words(stored)} is used; raise the chart's store.quota, or"
            " shorten store.filesRetention",
        )
    if stored + reserved > quota:
        raise Refused("busy", "other uploads under way have reserved the rest of the namespace's quota; try again")


def _place(second: int) -> str:
    """A volume lists a folder whole, so each hour has its own."""
    return f"{second // 3600:08}/{second:012}"
