import gc
import sys
import weakref

import pytest

from tidemill.daemon import garbage


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture(autouse=True)
def short_collections():
    with garbage.short_collections():
        yield
    gc.unfreeze()


def test_no_collection_walks_a_large_cache():
    walked = []

    def count(phase, info):
        if phase == "start":
            walked.append(len(gc.get_objects()))

    gc.callbacks.append(count)
    try:
        cache = [[] for _ in range(600_000)]
    finally:
        gc.callbacks.remove(count)
    assert 0 < max(walked) < len(cache) / 5


def test_a_young_cycle_is_freed_with_no_sweep():
    dropped = weakref.ref(Cycle())
    _ = [[] for _ in range(50_000)]
    assert dropped() is None


def test_a_frozen_cycle_is_swept_once_memory_has_grown():
    cycle = Cycle()
    gc.collect()
    dropped = weakref.ref(cycle)
    del cycle
    gc.collect()
    garbage.sweep(sys.getallocatedblocks())
    assert dropped() is not None
    garbage.sweep(sys.getallocatedblocks() // 2)
    assert dropped() is None
