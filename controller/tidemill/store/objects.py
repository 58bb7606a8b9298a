"""The few calls that the store makes of a folder or a bucket, and how names and values are written there."""

import asyncio
import gzip
import hashlib
import re
import zlib
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Sequence
from contextlib import aclosing
from typing import Any, Protocol, TypeVar

import orjson

from tidemill.api.base import Json
from tidemill.store.errors import StoreError

T = TypeVar("T")
R = TypeVar("R")

_PLAIN = re.compile(r"[a-z0-9]([-a-z0-9_.]{0,78}[a-z0-9])?")
_READ_AHEAD = 8


class Backend(Protocol):
    async def get(self, key: str) -> bytes | None: ...

    async def exists(self, key: str) -> bool: ...

    async def put(self, key: str, data: bytes) -> None:
        """A reader sees all of the new object or none of it. Once this returns, it outlasts a loss of power."""

    async def delete(self, keys: Sequence[str]) -> None: ...

    def keys(self, folder: str, after: str) -> AsyncGenerator[str]:
        """The keys below a folder that follow `after`, in order, read no further than they are taken."""

    async def folders(self, folder: str) -> list[str]: ...


class Objects:
    """The objects below one folder. Keys are relative to it."""

    def __init__(self, backend: Callable[[], Awaitable[Backend]], root: str) -> None:
        self._backend, self.root = backend, root

    async def get(self, key: str) -> bytes | None:
        return await (await self._backend()).get(f"{self.root}/{key}")

    async def exists(self, key: str) -> bool:
        return await (await self._backend()).exists(f"{self.root}/{key}")

    async def put(self, key: str, data: bytes = b"") -> None:
        await (await self._backend()).put(f"{self.root}/{key}", data)

    async def delete(self, *keys: str) -> None:
        await (await self._backend()).delete([f"{self.root}/{key}" for key in keys])

    async def names(self, folder: str, *, after: str = "", prefix: str = "") -> AsyncGenerator[str]:
        """The keys below `folder`, relative to it and in order."""
        top, after = f"{self.root}/{folder}", max(after, prefix)
        async with aclosing((await self._backend()).keys(top, after and f"{top}/{after}")) as keys:
            async for key in keys:
                if not (name := key[len(top) + 1 :]).startswith(prefix):
                    return
                yield name

    async def folders(self, folder: str) -> list[str]:
        return await (await self._backend()).folders(f"{self.root}/{folder}")

    async def clear(self, folder: str) -> None:
        async for _ in concurrently(lambda name: self.delete(f"{folder}/{name}"), self.names(folder)):
            pass


def key_part(text: str) -> str:
    """Text as part of a key: itself if every store takes it as it is, and otherwise its hash. It has no `/` or `=`."""
    if _PLAIN.fullmatch(text):
        return text
    return "_" + hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:40]


def compress(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=3, mtime=0)


def decompress(data: bytes, key: str) -> bytes:
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error):
        raise damaged(key) from None


def decode(text: bytes, key: str) -> Json:
    try:
        value: Json = orjson.loads(text)
    except orjson.JSONDecodeError:
        raise damaged(key) from None
    return value


def damaged(key: str) -> StoreError:
    return StoreError("damaged", f"the stored object {key} is damaged or missing")


async def concurrently(
    call: Callable[[T], Coroutine[Any, Any, R]], items: AsyncGenerator[T], most: int = _READ_AHEAD
) -> AsyncGenerator[tuple[T, R]]:
    """Each item with its result, in order. A few calls run ahead, since each waits for the network."""
    running = deque[tuple[T, asyncio.Task[R]]]()
    try:
        async with aclosing(items):
            async for item in items:
                running.append((item, asyncio.create_task(call(item))))
                if len(running) == most:
                    first, task = running.popleft()
                    yield first, await task
        while running:
            first, task = running.popleft()
            yield first, await task
    finally:
        for _, task in running:
            task.cancel()
        await asyncio.gather(*(task for _, task in running), return_exceptions=True)
