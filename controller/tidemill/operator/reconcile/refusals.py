"""Showing that the cluster refuses what a pass asks for: in the object's status, in an Event and in a metric."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tidemill.api import kinds
from tidemill.api.reasons import Reason
from tidemill.engine.cluster.decision import KubernetesEvent
from tidemill.engine.cluster.stored import StoredObject
from tidemill.engine.common.status import clip, condition
from tidemill.kube.errors import ApiError, KubeError
from tidemill.operator.metrics.registry import Metrics
from tidemill.operator.queue import Clock, Key
from tidemill.operator.reconcile.actions import REFUSED
from tidemill.operator.reconcile.events import Events
from tidemill.operator.reconcile.status_writer import StatusWriter

# About half a minute of repeats. A webhook that is down answers 500, and so does an etcd that changes its leader.
_LASTING_FAILURES = 9
# A message may differ at each repeat, and the write that shows it brings the next repeat at once.
_NEWS_EVERY = timedelta(minutes=1)
# The cluster keeps an Event for an hour.
_REMINDER_EVERY = timedelta(minutes=30)


def is_refusal(error: ApiError, failures: int) -> bool:
    return error.code in REFUSED or (failures >= _LASTING_FAILURES and error.code != 429)


@dataclass
class Refusals:
    status_writer: StatusWriter
    events: Events
    metrics: Metrics
    clock: Clock
    _shown: dict[Key, tuple[str, datetime]] = field(default_factory=dict)

    async def show(self, key: Key, subject: StoredObject, error: ApiError) -> None:
        """`key` is that of the pass, which for the limit of Jobs is not the subject's own."""
        self.metrics.refusals.labels(subject.namespace, subject.kind.name).inc()
        message, now = clip(f"the cluster refuses a request of the operator: {error}", 1000), self.clock()
        earlier = self._shown.get(key)
        if earlier and now < earlier[1] + (_REMINDER_EVERY if earlier[0] == message else _NEWS_EVERY):
            return
        self._shown[key] = message, now
        self.events.report(subject, [KubernetesEvent(Reason.REFUSED, message, warning=True)])
        if key.kind is subject.kind and subject.kind is not kinds.POOL:
            shown = {"conditions": [subject.refusal] if subject.refusal else []}
            refusal = condition(shown, Reason.REFUSED, True, Reason.REFUSED, message, now)
            # The status may be the very thing that is refused.
            with suppress(KubeError):
                await self.status_writer.write_with(subject, subject.status, refusal)

    async def clear(self, key: Key, subject: StoredObject | None) -> None:
        """After a pass that has succeeded."""
        if subject and subject.refusal and not subject.deleting:
            await self.status_writer.write_with(subject, subject.status, None)
        self._shown.pop(key, None)
