"""Leadership through a Lease. Expiry is judged on this process' monotonic clock, never by comparing wall clocks."""

import asyncio
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from tidemill.api.base import Json
from tidemill.api.kinds import LEASE
from tidemill.api.names import LEASE_LABEL, VERSION_ANNOTATION, WATCHED_ANNOTATION
from tidemill.api.version import VERSION
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, KubeError

log = logging.getLogger(__name__)

DURATION = 15
# The holder stops writing this long after a renewal was sent. The rest is for its last writes to land.
HOLDS_FOR = 10.0
_LANDING = DURATION - HOLDS_FOR
RENEW_EVERY, _LOOK_EVERY, _CALL_TIMEOUT = 3.0, 0.5, 3.0


def holder_version(lease: Json) -> str | None:
    """None for 0.1.0, which writes no version. After a rollback it renews a Lease that still has its successor's."""
    version, _, renewed = lease["metadata"].get("annotations", {}).get(VERSION_ANNOTATION, "").partition(" ")
    return version if renewed == lease["spec"].get("renewTime") else None


class WentBack(Exception):
    """The Lease is older than it was, so etcd was restored. No watch tells of that, and no cache is right any more."""


class Lease:
    # Not the loop's clock: uvloop reads it once a turn, so it would miss a pause in the middle of one.
    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        clock: Callable[[], float] = time.monotonic,
        watched: Sequence[str] | None = (),
    ) -> None:
        """`watched` is None for a Lease that is not an operator's, since clients find operators by their Leases."""
        self._client, self._namespace, self._name, self._identity = client, namespace, name, identity
        self._time = clock
        self._watched = watched
        self._held_until = self._seen_at = self._landed_by = 0.0
        self._writes_in_flight = 0
        self._body: Json | None = None
        self._last_complaint = ""
        self._version = 0

    @property
    def held(self) -> bool:
        return self._time() < self._held_until

    def require(self) -> None:
        if not self.held:
            raise KubeError("this replica is no longer the leader")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Goes around each write that only the leader may make."""
        self.require()
        sent = self._time()
        self._writes_in_flight += 1
        try:
            yield
        except BaseException as error:
            if not (isinstance(error, ApiError) and error.code < 500):
                self._landed_by = max(self._landed_by, sent + _LANDING)
            raise
        finally:
            self._writes_in_flight -= 1

    async def acquire(self) -> None:
        while not await self._try(read_first=True):
            await asyncio.sleep(_LOOK_EVERY)

    async def keep(self) -> None:
        """Renew it, and return once it is lost."""
        renewed = True
        while self.held:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._held_until - self._time()):
                    await asyncio.sleep(RENEW_EVERY if renewed else _LOOK_EVERY)
                    renewed = self.held and await self._try(read_first=not renewed)

    async def release(self) -> None:
        """Refuse new writes, and hand over once the last have landed: the next leader must see what they granted."""
        self._held_until, latest = 0, self._time() + _LANDING
        while self._time() < (latest if self._writes_in_flight else self._landed_by):
            await asyncio.sleep(0.02)
        # A Lease that went back is left as it is, for the other replicas to see.
        with suppress(KubeError, TimeoutError, WentBack):
            async with asyncio.timeout(_CALL_TIMEOUT):
                while (body := await self._read()) and body["spec"].get("holderIdentity") == self._identity:
                    try:
                        await self._write(body, {"holderIdentity": None})
                        return
                    except ApiError as error:
                        # A renewal that was cut short may have landed since the read.
                        if error.code != 409:
                            raise

    async def _try(self, *, read_first: bool) -> bool:
        try:
            async with asyncio.timeout(_CALL_TIMEOUT):
                if read_first and not self._is_free(await self._read()):
                    self._held_until = 0
                    return False
            async with asyncio.timeout(_CALL_TIMEOUT):
                await self._claim()
        except (KubeError, TimeoutError) as error:
            # A conflict is the ordinary way to lose a race. Anything else may repeat twice a second.
            complaint = str(error) or "timed out"
            if not (isinstance(error, ApiError) and error.code == 409) and complaint != self._last_complaint:
                self._last_complaint = complaint
                log.warning("cannot use the Lease %s/%s: %s", self._namespace, self._name, complaint)
            return False
        self._last_complaint = ""
        return True

    def _is_free(self, body: Json | None) -> bool:
        if body is None and self._body:
            # Its holder learns of the deletion only at its next renewal, and writes until then.
            if self._is_another(self._body) and self._time() < self._seen_at + DURATION:
                return False
        elif body != self._body:
            self._seen_at = self._time()
        self._body = body
        return body is None or not self._is_another(body) or self._time() >= self._seen_at + DURATION

    def _is_another(self, body: Json) -> bool:
        return body["spec"].get("holderIdentity") not in (None, "", self._identity)

    async def _claim(self) -> None:
        sent, now = self._time(), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        spec: Json = {"holderIdentity": self._identity, "leaseDurationSeconds": DURATION, "renewTime": now}
        annotations = {WATCHED_ANNOTATION: ",".join(self._watched or ()), VERSION_ANNOTATION: f"{VERSION} {now}"}
        marks = {"labels": {LEASE_LABEL: "operator"}, "annotations": annotations} if self._watched is not None else {}
        if self._body is None:
            body = {"metadata": {"name": self._name, **marks}, "spec": spec | {"acquireTime": now}}
            self._body = await self._client.create(LEASE, self._namespace, body)
        else:
            if self._body["spec"].get("holderIdentity") != self._identity:
                spec |= {"acquireTime": now, "leaseTransitions": self._body["spec"].get("leaseTransitions", 0) + 1}
            self._body = await self._write(self._body, spec, **marks)
        self._note_version(self._body)
        self._held_until = sent + HOLDS_FOR

    async def _read(self) -> Json | None:
        if body := await self._client.get(LEASE, self._namespace, self._name):
            self._note_version(body)
        return body

    def _note_version(self, body: Json) -> None:
        version = int(body["metadata"]["resourceVersion"])
        if version < self._version:
            # For good, since the restored cluster's versions will pass the old ones again.
            self._held_until, self._version = 0, sys.maxsize
            raise WentBack
        self._version = version

    async def _write(self, seen: Json, spec: Json, **marks: object) -> Json:
        patch = {"metadata": {"resourceVersion": seen["metadata"]["resourceVersion"], **marks}, "spec": spec}
        return await self._client.merge(LEASE, self._namespace, self._name, patch)
