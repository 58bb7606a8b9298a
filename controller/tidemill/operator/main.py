"""Starting and stopping the operator."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing
from datetime import UTC, datetime
from functools import partial
from typing import NoReturn

from tidemill.api.names import API_VERSION
from tidemill.daemon.leadership import Fenced, default_lease, identity, lead_forever
from tidemill.daemon.monitoring import serving
from tidemill.daemon.outage import OutageLog
from tidemill.daemon.process import run_until_stopped
from tidemill.kube.backoff import Backoff
from tidemill.kube.client import Client
from tidemill.kube.connection import Connection
from tidemill.kube.errors import ApiError, KubeError, Unreachable
from tidemill.kube.lease import DURATION, Lease, WentBack
from tidemill.kube.transport import HttpTransport, Transport
from tidemill.operator.cache.objects import RESOURCES
from tidemill.operator.controller import Controller
from tidemill.operator.metrics.api_calls import Counted
from tidemill.operator.metrics.registry import Metrics
from tidemill.operator.options import Options
from tidemill.operator.watch.watches import Watches

log = logging.getLogger(__name__)


def run(options: Options) -> None:
    """Run until SIGTERM or SIGINT."""
    run_until_stopped(partial(_operate, Connection.load(options.context), options))


def _now() -> datetime:
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)


async def _operate(connection: Connection, options: Options, take_signals: Callable[[], None]) -> None:
    async with aclosing(HttpTransport(connection)) as transport:
        operator = Operator(connection, transport, options, on_kopf_start=take_signals)
        async with serving(options.metrics_address, operator.metrics, operator.wedged, operator.unready):
            await operator.run_forever()


class Operator:
    """The watches, the Lease and the controller, which are all made anew after a restore of etcd."""

    def __init__(
        self, connection: Connection, transport: HttpTransport, options: Options, on_kopf_start: Callable[[], None]
    ) -> None:
        """kopf installs signal handlers of its own each time it starts."""
        self._connection, self._transport, self._options = connection, transport, options
        self._on_kopf_start, self.metrics = on_kopf_start, Metrics()
        self._parts: tuple[Controller, Watches] | None = None

    def wedged(self) -> str | None:
        return self._parts and (self._parts[0].wedged() or self._parts[1].wedged())

    def unready(self) -> str | None:
        return None if self._parts and self._parts[1].synced.is_set() else "still reading the cluster"

    async def run_forever(self) -> NoReturn:
        await _require_crds(self._transport)
        while True:
            try:
                await self._work()
            except* WentBack:
                log.warning("the cluster has gone back to an earlier state, as in a restore of etcd; reading it again")
            self._parts = None
            # The other replicas must see the old Lease too, before this one renews it.
            await asyncio.sleep(DURATION)

    async def _work(self) -> None:
        connection, options = self._connection, self._options
        counted = Counted(self._transport, self.metrics.api_requests)
        place = options.lease or default_lease("tidemill", options.namespaces, connection.namespace)
        lease = Lease(Client(counted), *place, identity(options.metrics_address), watched=options.namespaces)
        controller = Controller(Client(Fenced(counted, lease)), _now, self.metrics, options)
        watches = Watches(connection, self._transport, controller.cache, options.namespaces)
        self._parts = controller, watches
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(watches.run_forever(self._on_kopf_start))
            await watches.synced.wait()
            log.info("watching %s", ", ".join(options.namespaces) or "all namespaces")
            # Even a Lease that was free at first sight may have been given up after the cache was filled.
            await lead_forever(lease, partial(controller.work_forever, catch_up=True))


async def _require_crds(transport: Transport) -> None:
    """kopf would only warn of a missing kind, and never watch it."""
    served = await _served_plurals(transport)
    if missing := [kind.name for kind in RESOURCES if kind.plural not in served]:
        raise KubeError(f"the cluster has no CRD for {', '.join(missing)}; run `kubectl apply -f crds/`")


async def _served_plurals(transport: Transport) -> set[str]:
    """Waits for an API server that is down or busy."""
    path, backoff, outage = f"/apis/{API_VERSION}", Backoff(), OutageLog()
    while True:
        await backoff.before_attempt()
        try:
            return {each["name"] for each in (await transport.request("GET", path))["resources"]}
        except (ApiError, Unreachable) as error:
            if isinstance(error, ApiError) and error.code == 404:
                return set()
            if isinstance(error, ApiError) and error.code == 401:
                raise
            backoff.failed(error)
            outage.report(path, error)
