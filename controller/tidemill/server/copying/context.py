"""What all copies share: the cluster, the store, and the bounds on what is done at once."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

from tidemill.kube.client import Client
from tidemill.kube.transport import HttpTransport
from tidemill.server.health import Health
from tidemill.server.metrics import Metrics
from tidemill.server.namespaces import Namespaces
from tidemill.store.store import Store

log = logging.getLogger(__name__)

_READS_AT_ONCE, _READS_FOR_A_NODE, _RUNS_AT_ONCE = 32, 4, 4


@dataclass
class Context:
    transport: HttpTransport
    api: Client
    store: Store
    namespaces: Namespaces
    health: Health
    metrics: Metrics
    tasks: asyncio.TaskGroup
    synced: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the runs and the pods have been listed."""
    reads: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_READS_AT_ONCE))
    node_reads: defaultdict[str | None, asyncio.Semaphore] = field(
        default_factory=lambda: defaultdict(lambda: asyncio.Semaphore(_READS_FOR_A_NODE))
    )
    """A node that does not answer takes only a few of the `reads`."""
    run_turns: defaultdict[bool, asyncio.Semaphore] = field(
        default_factory=lambda: defaultdict(lambda: asyncio.Semaphore(_RUNS_AT_ONCE))
    )
    """By whether the run has finished: one that may be deleted in flight does not wait behind a backlog of those."""
    open_logs: int = 0
    followed_logs: int = 0
    unwritten_bytes: int = 0
    held_files: dict[object, int] = field(default_factory=dict)
    """How many each log holds open, if any."""

    def start(self, work: Coroutine[Any, Any, None], subject: str) -> asyncio.Task[None]:
        """A fault in the work on one object stops no other."""

        async def guarded() -> None:
            try:
                await self.synced.wait()
                await work
            except Exception:
                log.exception("could not store %s", subject)

        task = self.tasks.create_task(guarded())
        # It may be cancelled before it has begun.
        task.add_done_callback(lambda _: work.close())
        return task
