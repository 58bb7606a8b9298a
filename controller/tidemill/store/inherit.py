"""Giving a namespace what is stored of an earlier one."""

from tidemill.store.index import INDEXES
from tidemill.store.objects import concurrently
from tidemill.store.store import NamespaceStore

# In this order, a sweep that runs meanwhile never finds logs with no run, and a head never lacks its chunks.
_FOLDERS = (*INDEXES, "pins", "revisions", "runs", "chunks", "logs")
# The sweep finds an archive by its entry in the ledger, so that goes last.
_ARCHIVE_FOLDERS = ("parts", "used", "code", "environments", "files", "ledger")


async def inherit(earlier: NamespaceStore, heir: NamespaceStore) -> int:
    """Move everything over, and give the number of runs. What the heir has is newer, and stays. It can be repeated."""

    async def move(key: str) -> None:
        # A restored run's attempts were stored again after their pods had gone, and so with no log.
        head = await heir.read_head(key) if key.startswith("logs/") else None
        wanted = head.size == 0 if head else not await heir.objects.exists(key)
        if wanted and (data := await earlier.objects.get(key)) is not None:
            await heir.objects.put(key, data)
        await earlier.objects.delete(key)

    runs = 0
    for folder in (*_FOLDERS, *_ARCHIVE_FOLDERS):
        async for _ in concurrently(move, (f"{folder}/{name}" async for name in earlier.objects.names(folder))):
            runs += folder == "runs"
    return runs
