"""Keeping Python's garbage collector from stalling the loop, however much the caches hold.

A collection walks every object that is not frozen, and nothing else runs meanwhile. So what survives is frozen.
A frozen object is still freed with its last reference. Only a cycle of them stays, until `sweep` frees it.
"""

import asyncio
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Parsing one pod makes hundreds of short-lived dicts, which is the default threshold.
_NEW_OBJECTS = 20_000
# The survivors of this many young collections, and two more, are looked at once again and then frozen.
_YOUNG_COLLECTIONS = 1
_SWEEP_SECONDS = 600
_GROWTH_BEFORE_SWEEP = 1.25


def _freeze_survivors(phase: str, info: dict[str, int]) -> None:
    if phase == "stop" and info["generation"]:
        gc.freeze()


@contextmanager
def short_collections() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(_NEW_OBJECTS, _YOUNG_COLLECTIONS)
    gc.callbacks.append(_freeze_survivors)
    try:
        yield
    finally:
        gc.callbacks.remove(_freeze_survivors)
        gc.set_threshold(*thresholds)


def sweep(blocks_before: int) -> int:
    """Free frozen cycles, if memory has grown enough to be worth the stall. Returns the next `blocks_before`."""
    if sys.getallocatedblocks() < blocks_before * _GROWTH_BEFORE_SWEEP:
        return min(blocks_before, sys.getallocatedblocks())
    gc.unfreeze()
    gc.collect()
    return sys.getallocatedblocks()


async def sweep_forever() -> None:
    blocks = sys.getallocatedblocks()
    while True:
        await asyncio.sleep(_SWEEP_SECONDS)
        blocks = sweep(blocks)
