"""Objects as the files of a volume.

obstore's own `LocalStore` does not sync what it writes, and lists a whole tree in no order.
"""

import asyncio
import errno
import os
import time
import uuid
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from tidemill.store.errors import StoreError

_STAGING = "staging"
_ABANDONED_AFTER_SECONDS = 3600


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        # A folder must not be removed as empty just as a file is moved into it.
        self._tree = Lock()

    async def get(self, key: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return await asyncio.to_thread((self.root / key).read_bytes)
        return None

    async def exists(self, key: str) -> bool:
        with self._explained():
            return await asyncio.to_thread((self.root / key).is_file)

    async def put(self, key: str, data: bytes) -> None:
        with self._explained():
            writing = asyncio.ensure_future(asyncio.to_thread(self._write, self.root / key, data))
            try:
                await asyncio.shield(writing)
            except asyncio.CancelledError:
                # The thread cannot be stopped, and must not overwrite what a later call writes.
                await asyncio.gather(writing, return_exceptions=True)
                raise

    async def delete(self, keys: Sequence[str]) -> None:
        with self._explained():
            await asyncio.to_thread(self._remove, keys)

    async def keys(self, folder: str, after: str) -> AsyncGenerator[str]:
        for name in await self._names(folder):
            key = f"{folder}/{name}"
            if not name.endswith("/"):
                if key > after:
                    yield key
            elif key > after or after.startswith(key):
                async for inner in self.keys(key[:-1], after):
                    yield inner

    async def folders(self, folder: str) -> list[str]:
        return [name[:-1] for name in await self._names(folder) if name.endswith("/")]

    async def clear_staging(self) -> None:
        """Remove what a process that was killed had begun to write."""
        for name in await self._names(_STAGING):
            with self._explained(), suppress(FileNotFoundError):
                path = self.root / _STAGING / name
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                    path.unlink()

    async def _names(self, folder: str) -> list[str]:
        def read() -> list[str]:
            with os.scandir(self.root / folder) as entries:
                return sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)

        with self._explained(), suppress(FileNotFoundError):
            return await asyncio.to_thread(read)
        return []

    def _write(self, path: Path, data: bytes) -> None:
        staged = self.root / _STAGING / uuid.uuid4().hex
        staged.parent.mkdir(parents=True, exist_ok=True)
        try:
            with staged.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with self._tree:
                changed = [path.parent]
                while not changed[-1].exists():
                    changed.append(changed[-1].parent)
                path.parent.mkdir(parents=True, exist_ok=True)
                staged.replace(path)
        except OSError:
            staged.unlink(missing_ok=True)
            raise
        for folder in changed:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _remove(self, keys: Sequence[str]) -> None:
        for key in keys:
            (self.root / key).unlink(missing_ok=True)
            with self._tree, suppress(OSError):
                for folder in Path(key).parents[:-1]:
                    (self.root / folder).rmdir()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise StoreError("full", f"the store's volume at {self.root} is full") from error
            raise StoreError("refused", f"the store's volume at {self.root} refuses: {error.strerror}") from error
