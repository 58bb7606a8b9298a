"""Starting and stopping the server."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NoReturn

from aiohttp import web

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
from tidemill.server.archive_api import ArchiveApi
from tidemill.server.copying.context import Context
from tidemill.server.copying.copier import Copier
from tidemill.server.folder_lock import locked
from tidemill.server.health import Health
from tidemill.server.keys import Keys
from tidemill.server.live_pins import LivePins
from tidemill.server.metrics import Metrics
from tidemill.server.namespaces import Namespaces
from tidemill.server.options import Options
from tidemill.server.pod_api import pod_routes
from tidemill.server.pod_identity import PodIdentity
from tidemill.server.restore import restore_run
from tidemill.server.transfers import Transfers
from tidemill.store.collection import InUse, Retentions, collect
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
        async with (
            serving(options.metrics_address, server.metrics, lambda: None, server.unready),
            listening(server.application(), options.address, "the API", "--address"),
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
        self._transfers, self._pins = Transfers(options.store, options.quota, self.metrics), LivePins(Client(transport))
        self.metrics.quota.set(options.quota)

    def application(self) -> web.Application:
        store, api, transfers = self._options.store, Client(self._transport), self._transfers
        app = application(store, self.keys, self.health.report, partial(restore_run, api), ArchiveApi(transfers, api))
        app.add_routes(pod_routes(api, store, PodIdentity(self._transport), self._namespaces, self._pins, transfers))
        return app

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
                async with locked(options.store.folder):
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
                tasks.create_task(self._collect_forever(copier))
                await self._expire_forever(copier)

    async def _expire_forever(self, copier: Copier) -> NoReturn:
        """It does not wait for the store to be healthy, since it is what empties a full one."""
        retention = self._options.retention
        while True:
            with self._noting_failure("the store"):
                if deleted := await sweep(self._options.store, retention, copier):
                    log.info("deleted %d stored runs that had expired", deleted)
            await asyncio.sleep(min(retention / 10, _LONGEST_SWEEP_PAUSE).total_seconds())

    async def _collect_forever(self, copier: Copier) -> NoReturn:
        keep = Retentions(self._options.files_retention, self._options.code_retention)
        while True:
            with self._noting_failure("the store"):
                for name, uid in await self._options.store.namespaces():
                    with self._noting_failure(f"namespace {name}"):
                        await self._collect(name, uid, keep, copier)
            await asyncio.sleep(min(min(keep) / 10, _LONGEST_SWEEP_PAUSE).total_seconds())

    async def _collect(self, name: str, uid: str, keep: Retentions, copier: Copier) -> None:
        is_current = self._namespaces.watches(name) and self._namespaces.uid_of(name) in (uid, None)

        async def pins() -> set[str]:
            return await self._pins.of_namespace(name, copier.revisions_in_use(name)) if is_current else set()

        stored = self._options.store.stored_namespace(name, uid)
        ledger, in_use = self._transfers.uploads(stored).ledger, InUse(pins, partial(copier.is_unfinished, name))
        if deleted := await collect(stored, ledger, keep, in_use, datetime.now(UTC)):
            log.info("deleted %d archives of code, environments or files in namespace %s", deleted, name)
        if is_current:
            self.metrics.used.labels(name).set(await ledger.used())

    @contextmanager
    def _noting_failure(self, place: str) -> Iterator[None]:
        try:
            yield
        except (StoreError, KubeError) as error:
            self.metrics.errors.inc()
            log.warning("cannot delete what has expired in %s: %s", place, error)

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
