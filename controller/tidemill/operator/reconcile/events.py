"""Kubernetes Events. They are a courtesy, so they never hold up a pass and are dropped in a flood."""

import asyncio
import logging
from collections.abc import Sequence

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.times import format_time
from tidemill.engine.cluster.decision import KubernetesEvent
from tidemill.engine.cluster.stored import StoredObject
from tidemill.engine.common.status import clip
from tidemill.kube.client import Client
from tidemill.kube.errors import KubeError
from tidemill.operator.cache.objects import key_of
from tidemill.operator.queue import Clock
from tidemill.operator.reconcile.pacing import RateLimit

log = logging.getLogger(__name__)
_MOST_PER_PASS = 10


class Events:
    def __init__(self, client: Client, clock: Clock) -> None:
        self._client, self._clock = client, clock
        self._waiting: asyncio.Queue[Json] = asyncio.Queue(1000)
        self._allowance = RateLimit()

    def report(self, subject: StoredObject, kubernetes_events: Sequence[KubernetesEvent]) -> None:
        # The last ones, since a run's own result comes after those of its tasks.
        for event in kubernetes_events[-_MOST_PER_PASS:]:
            level = logging.WARNING if event.warning else logging.INFO
            log.log(level, event.message, extra={"object": str(key_of(subject)), "reason": event.reason})
            routine = subject.kind is kinds.RUN and not event.warning
            if (not routine or self._allowance.take(self._clock())) and not self._waiting.full():
                self._waiting.put_nowait(self._event(subject, event))

    async def post_forever(self) -> None:
        while True:
            event = await self._waiting.get()
            try:
                await self._client.create(kinds.EVENT, event["involvedObject"]["namespace"], event)
            except KubeError as error:
                log.debug("could not post an Event: %s", error)

    def _event(self, subject: StoredObject, event: KubernetesEvent) -> Json:
        now = format_time(self._clock().replace(microsecond=0))
        return {
            "metadata": {"generateName": f"{subject.name[:50].rstrip('.')}-"},
            "involvedObject": {
                "apiVersion": subject.kind.api_version,
                "kind": subject.kind.name,
                "namespace": subject.namespace,
                "name": subject.name,
                "uid": subject.uid,
            },
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": clip(event.message, 1000),
            "source": {"component": "tidemill"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
