"""A Pool's status, which only shows what the allocator has counted."""

from datetime import datetime

from tidemill.api.pool import PoolStatus
from tidemill.engine.cluster.allocator import Allocator, Semaphore
from tidemill.engine.cluster.decision import Decision, Effects, decision_for
from tidemill.engine.cluster.stored import Stored


def advance_pool(pool: Stored[PoolStatus], allocator: Allocator, now: datetime) -> Decision[PoolStatus]:
    semaphore = Semaphore("pool", pool.namespace, pool.name)
    status = PoolStatus(used=allocator.used(semaphore), waiting=allocator.waiting(semaphore))
    return decision_for(pool, status, Effects(now, topics={semaphore}))
