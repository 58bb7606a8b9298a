"""Keeping a second server from writing to a volume.

`kubectl scale` starts one, and so does an upgrade that both moves to a bucket and adds replicas.
"""

import asyncio
import fcntl
import logging
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

_TRY_EVERY = 0.25


@asynccontextmanager
async def locked(folder: Path) -> AsyncIterator[None]:
    """The lock is on the folder itself, so a full volume gives it too. The kernel frees it when its holder dies."""
    with ExitStack() as stack:
        # A folder that cannot be opened must not keep the server from writing the keys by which it says so.
        with suppress(OSError):
            await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            if not _lock(descriptor):
                log.warning("another server is writing to %s, so this one only serves reads for now", folder)
                while not _lock(descriptor):
                    await asyncio.sleep(_TRY_EVERY)
        yield


def _lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
