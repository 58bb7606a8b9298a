"""Record, then act: a decision's status is stored, on condition, before any of its actions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from tidemill.api import kinds
from tidemill.api.base import Condition
from tidemill.api.run import FINISHED
from tidemill.engine.cluster.decision import Decision, Effects, Write
from tidemill.engine.cluster.stored import StoredObject
from tidemill.kube.client import Client
from tidemill.operator.cache.objects import Cache, key_of
from tidemill.operator.metrics.registry import Metrics
from tidemill.operator.queue import WorkQueue
from tidemill.operator.reconcile.actions import Actions
from tidemill.operator.reconcile.events import Events
from tidemill.operator.reconcile.pacing import RateLimit

# Longer than the kubelet takes to show a short task's exit, so that such a task costs one status write.
DISPLAY_DELAY = timedelta(seconds=1.5)
# In a rush, such a write gives way for this much longer.
_LONGEST_YIELD = timedelta(seconds=15)


@dataclass
class StatusWriter:
    client: Client
    cache: Cache
    queue: WorkQueue
    actions: Actions
    events: Events
    metrics: Metrics
    _unwritten_since: dict[str, datetime] = field(default_factory=dict)
    _allowance: RateLimit = field(default_factory=RateLimit)

    async def apply(self, stored: StoredObject, decision: Decision[Any]) -> bool:
        """Returns whether it wrote the status."""
        status, effects, display_only = decision
        # With actions, even an unchanged status is written: that proves that the cache they came from was current.
        acts = any(isinstance(action, Write) for action in effects.actions)
        write = acts or _lacks_identity(stored)
        write = write or (status != stored.status and not (display_only and self._may_wait(stored, effects)))
        if write:
            await self.write(stored, status)
            self._report(stored, effects)
        if write or status == stored.status:
            self._unwritten_since.pop(stored.uid, None)
            self.actions.release(stored.uid, effects.followed)
        self.queue.set_timer(key_of(stored), effects.wake_at)
        await self.actions.carry_out(stored, effects.actions)
        return write

    def forget(self, uid: str) -> None:
        self._unwritten_since.pop(uid, None)

    def _may_wait(self, stored: StoredObject, effects: Effects) -> bool:
        due = self._unwritten_since.setdefault(stored.uid, effects.now) + DISPLAY_DELAY
        if due <= effects.now < due + _LONGEST_YIELD and not self._allowance.take(effects.now):
            due = effects.now + DISPLAY_DELAY
        return not effects.reached(due)

    async def write(self, stored: StoredObject, status: Mapping[str, Any]) -> None:
        await self.write_with(stored, status, stored.refusal)

    async def write_with(self, stored: StoredObject, status: Mapping[str, Any], refusal: Condition | None) -> None:
        if refusal:
            status = {**status, "conditions": [*status.get("conditions", ()), refusal]}
        if stored.kind is not kinds.POOL:
            status = {**status, "identity": stored.identity}
        reply = await self.client.write_status(
            stored.kind, stored.namespace, stored.name, stored.resource_version, status
        )
        self.cache.put(stored.kind, reply)

    def _report(self, stored: StoredObject, effects: Effects) -> None:
        self.events.report(stored, effects.kubernetes_events)
        for metric in effects.samples:
            self.metrics.record(stored.namespace, stored.spec.get("workflow", stored.name), metric)


def _lacks_identity(stored: StoredObject) -> bool:
    """A status from before identities were stored may never change again, and a backup of it would have none."""
    in_use = stored.status and stored.kind is not kinds.POOL and stored.status.get("phase") not in FINISHED
    return bool(in_use) and not stored.identity_stored
