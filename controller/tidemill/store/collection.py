"""Deleting files that have expired, and code and environments that nothing names. It can be stopped at any point."""

from collections.abc import Awaitable, Callable, Collection
from datetime import datetime, timedelta
from typing import NamedTuple, cast

from tidemill.store.archives import ArchiveHead, use_key
from tidemill.store.errors import StoreError
from tidemill.store.ledger import Entry, Ledger
from tidemill.store.objects import concurrently
from tidemill.store.records import Pinned
from tidemill.store.store import NamespaceStore


class Retentions(NamedTuple):
    files: timedelta
    """From when they were stored."""
    code: timedelta
    """For code and environments, from when they were last named or asked for."""


class InUse(NamedTuple):
    """What a namespace has in Kubernetes."""

    pins: Callable[[], Awaitable[Collection[str]]]
    """The keys of what its Workflows and live runs pin."""
    is_unfinished: Callable[[str], bool]
    """Of a run, by its first UID."""


async def collect(stored: NamespaceStore, ledger: Ledger, keep: Retentions, in_use: InUse, now: datetime) -> int:
    """Gives the number of archives that it deleted."""

    async def expire_files(entry: Entry) -> bool:
        if entry.kind != "files" or entry.second > (now - keep.files).timestamp():
            return False
        head = await _head_of(stored, entry)
        if head and head.attempt and in_use.is_unfinished(head.attempt.run_uid):
            return False
        await delete(stored, ledger, entry, head)
        return True

    deleted, pinned = 0, []
    async for entry, expired in concurrently(expire_files, ledger.entries()):
        deleted += expired
        if entry.kind != "files":
            pinned.append(entry)
    # This may write, so it comes after what frees a full store.
    await ledger.settle_abandoned(now)
    pins = await in_use.pins() if pinned else ()
    for entry in pinned:
        if (head := await _head_of(stored, entry)) is None:
            await ledger.remove(entry)
        # A pin counts as a use, noted ten times in each retention, so an edit can still be taken back.
        elif (unused := now - await stored.last_use(head)) < keep.code / 10:
            continue
        elif head.key in pins or await stored.is_pinned_by_a_revision(head.key):
            await stored.use(cast(Pinned, entry.kind), head.key.partition("/")[2], now)
        elif unused >= keep.code:
            deleted += await _delete_unless_used(stored, ledger, entry, head, now - keep.code)
    return deleted


async def delete(stored: NamespaceStore, ledger: Ledger, entry: Entry, head: ArchiveHead | None) -> None:
    if head:
        await stored.objects.delete(head.key)
    await ledger.remove(entry)


async def _delete_unless_used(
    stored: NamespaceStore, ledger: Ledger, entry: Entry, head: ArchiveHead, cutoff: datetime
) -> bool:
    await stored.objects.delete(head.key)
    is_unused = False
    try:
        # A deploy may just have been told that it exists.
        is_unused = await stored.last_use(head) <= cutoff
    finally:
        if not is_unused:
            await stored.objects.put(head.key, head.written())
    if is_unused:
        await stored.objects.clear(f"pins/{head.key}")
        await stored.objects.delete(use_key(head.key))
        await ledger.remove(entry)
    return is_unused


async def _head_of(stored: NamespaceStore, entry: Entry) -> ArchiveHead | None:
    """None if another upload has taken its place."""
    if (key := await stored.objects.get(entry.key)) is None:
        return None
    try:
        head = await stored.archive(key.decode())
    except StoreError as error:
        if error.cause != "damaged":
            raise
        await stored.objects.delete(key.decode())
        return None
    return head if head and head.upload == entry.upload else None
