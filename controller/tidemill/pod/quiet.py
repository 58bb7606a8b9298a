"""`quietFor`: whether what a pattern matches has stopped changing."""

import os
import time
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple

from tidemill.pod.outcome import NotYet
from tidemill.protocol import CLOCK_LEAD_VARIABLE


class Entry(NamedTuple):
    name: str
    version: object
    """Differs whenever the content does."""
    changed: float
    """When it changed or arrived, as far as its dates tell."""


class Listing(NamedTuple):
    """What one check tells the next."""

    digest: str
    quiet_since: float
    """By the run's clock, which `tidemill test` may put forward."""
    checked: float
    """By the clock that dates the files."""

    def __str__(self) -> str:
        return f"{self.digest} {self.quiet_since:.3f} {self.checked:.3f}"

    @classmethod
    def read(cls, text: str) -> "Listing":
        digest, quiet_since, checked = text.split()
        return cls(digest, float(quiet_since), float(checked))


def match_when_quiet(
    match: str | None, entries: Iterable[Entry], pattern: str, quiet_for: float, listing: str, *, exact_dates: bool
) -> dict[str, Any]:
    """Raises `NotYet` unless there is a match, and `entries` have stayed the same for long enough.

    Only the first check goes by dates alone. They hide a deletion or a slow upload, and a mount with `fsGroup`
    renews them all, so a later check compares the entries with the `listing` of the one before.
    """
    if not quiet_for:
        if match is None:
            raise NotYet(f"nothing matches {pattern}")
        return {"match": match}
    total, newest = 0, Entry(pattern, None, 0)
    for entry in entries if match else ():
        # A sum, because a folder may be listed in any order.
        total += int.from_bytes(blake2b(repr(entry[:2]).encode(), digest_size=8).digest())
        newest = max(newest, entry, key=lambda each: each.changed)
    digest, checked, lead = f"{total % 2**64:x}", time.time(), float(os.environ.get(CLOCK_LEAD_VARIABLE, 0))
    now = checked + lead
    earlier = Listing.read(listing) if listing else None
    if earlier and earlier.digest == digest:
        what, since = f"what matches {pattern}", earlier.quiet_since
    elif not earlier or (exact_dates and newest.changed > earlier.checked):
        what, since = newest.name, min(newest.changed + lead, now)
    else:
        what, since = f"what matches {pattern}", now
    seen = str(Listing(digest, since, checked))
    if match is None:
        raise NotYet(f"nothing matches {pattern}", seen)
    if now - since < quiet_for:
        # A time and not an age, since a shared checker reports only an answer that has changed.
        when = time.strftime("%H:%M:%S UTC", time.gmtime(since))
        raise NotYet(f"{what} changed at {when}, and must be quiet for {quiet_for:.0f}s", seen)
    return {"match": match}
