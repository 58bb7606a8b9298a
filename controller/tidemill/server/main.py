"""Starting and stopping the server."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing, suppress
from datetime import timedelta
from functools import partial
from typing import NoReturn

from tidemill.api import kinds
from tidemill.daemon.leadership import Fenced, default_lease, identity, lead_forever
from tidemill.daemon.monitoring import listening, serving
from tidemill.daemon.process import run_until_stopped
from tidemill.kube.client import Client
from tidemill.kube.connection import Connection
from tidemill.kube.errors import KubeError
from tidemill.kube.lease import Lease, WentBack
from tidemill.kube.transport import HttpTransport, Transport
from tidemill.server.api import application
from tidemill.server.copying.context import Context
from tidemill.server.copying.copier import Copier
from tidemill.server.health import Health
from tidemill.server.keys import Keys
from tidemill.server.metrics import Metrics
from tidemill.server.namespaces import Namespaces
from tidemill.server.options import Options
from tidemill.server.restore import restore_run
from tidemill.store.errors import StoreError
from tidemill.store.retention import sweep

log = logging.getLogger(__name__)

_LONGEST_SWEEP_PAUSE = timedelta(hours=1)
_LOOK_BACK_EVERY = 10


def run(options: Options) -> None:
    """Run until SIGTERM or SIGINT."""
    run_until_stopped(partial(_serve, Connection.load(options.context), options))


async def _serve(connection: Connection, options: Options, take_signals: Callable[[], None]) -> None:
    async with aclosing(HttpTransport(connection)) as transport:
        server = Server(transport, options, connection.namespace)
        app = application(options.store, server.keys, server.health.report, partial(restore_run, Client(transport)))
        async with (
            serving(options.metrics_address, server.metrics, lambda: None, server.unready),
            listening(app, options.address, "the API", "--address"),
        ):
            try:
                await server.run_forever()
            except* WentBack:
                raise KubeError("the cluster has gone back to an earlier state, as in a restore of etcd") from None


class Server:
    """Every replica serves reads. One copies, renews the keys and deletes what has expired."""

    def __init__(self, transport: HttpTransport, options: Options, own_namespace: str) -> None:
        self._transport, self._options, self._own_namespace = transport, options, own_namespace
        self.metrics = Metrics(options.store.folder)
        self.health = Health(options.store, self.metrics)
        self._namespaces = Namespaces(transport, options.namespaces, self.health)
        self.keys = Keys(transport, options.namespaces, self._namespaces.uid_of)

    def unready(self) -> str | None:
        """A store that fails leaves the server ready, so that it can say why."""
        return None if self._namespaces.listed.is_set() and self.keys.listed.is_set() else "still reading the cluster"

    async def run_forever(self) -> None:
        options = self._options
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.health.check_forever())
            tasks.create_task(self._namespaces.follow_forever())
            tasks.create_task(self.keys.watch_forever())
            await self._namespaces.listed.wait()
            log.info("watching %s", ", ".join(options.namespaces) or "all namespaces")
            if options.store.folder:
                # A volume has one replica, and to wait for a dead one's Lease would cost 15 s of every running log.
                tasks.create_task(self._notice_going_back())
                await self._lead(self._transport)
            else:
                place = options.lease or default_lease("tidemill-server", options.namespaces, self._own_namespace)
                lease = Lease(Client(self._transport), *place, identity(options.metrics_address), watched=None)
                self.health.fence = lease.writing
                await lead_forever(lease, partial(self._lead, Fenced(self._transport, lease)))

    async def _lead(self, writer: Transport) -> None:
        options = self._options
        self.metrics.logs_pending.set(0)
        with self.metrics.copying.track_inprogress():
            async with asyncio.TaskGroup() as tasks:
                parts = options.store, self._namespaces, self.health, self.metrics
                context = Context(self._transport, Client(writer), *parts, tasks)
                copier = Copier(context, options.namespaces)
                tasks.create_task(copier.watch_forever())
                if options.service:
                    wanted = (lambda: options.namespaces) if options.namespaces else copier.namespaces
                    tasks.create_task(self.keys.renew_forever(options.service, wanted, options.store))
                await context.synced.wait()
                await self._expire_forever(copier)

    async def _expire_forever(self, copier: Copier) -> NoReturn:
        """It does not wait for the store to be healthy, since it is what empties a full one."""
        retention = self._options.retention
        while True:
            try:
                if deleted := await sweep(self._options.store, retention, copier):
                    log.info("deleted %d stored runs that had expired", deleted)
            except StoreError as error:
                self.metrics.errors.inc()
                log.warning("cannot delete what has expired: %s", error)
            await asyncio.sleep(min(retention / 10, _LONGEST_SWEEP_PAUSE).total_seconds())

    async def _notice_going_back(self) -> NoReturn:
        """No watch tells of a restore of etcd. With a bucket, the Lease does."""
        api, latest = Client(self._transport), 0
        while True:
            with suppress(KubeError):
                version = await api.list_version(kinds.RUN, next(iter(self._options.namespaces), self._own_namespace))
                if version < latest:
                    raise WentBack
                latest = version
            await asyncio.sleep(_LOOK_BACK_EVERY)
