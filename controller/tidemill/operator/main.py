"""Starting and stopping the operator."""

import asyncio
import gc
import logging
import os
import signal
import socket
import uuid
from contextlib import aclosing, suppress
from datetime import UTC, datetime

import uvloop

from tidemill.api.names import API_VERSION, digest
from tidemill.kube.client import Client
from tidemill.kube.connection import Connection
from tidemill.kube.errors import ApiError, KubeError
from tidemill.kube.lease import Lease
from tidemill.kube.transport import HttpTransport, Transport
from tidemill.operator import logs
from tidemill.operator.cache.objects import RESOURCES
from tidemill.operator.controller import Controller
from tidemill.operator.leadership import Fenced, lead_forever
from tidemill.operator.metrics.api_calls import Counted
from tidemill.operator.metrics.registry import Metrics
from tidemill.operator.options import Options
from tidemill.operator.server import serving
from tidemill.operator.watch.watches import Watches

log = logging.getLogger(__name__)


def run(options: Options) -> None:
    """Run until SIGTERM or SIGINT."""
    connection = Connection.load(options.context)
    logs.configure()
    # Full collections would otherwise walk every imported module, and pause the loop for that long.
    gc.freeze()
    # Parsing one pod makes hundreds of short-lived dicts, which is the default threshold.
    gc.set_threshold(20_000)
    with suppress(asyncio.CancelledError):
        uvloop.run(_operate(connection, options))


def _now() -> datetime:
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)


async def _operate(connection: Connection, options: Options) -> None:
    main = asyncio.current_task()
    assert main

    def take_signals() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, main.cancel)

    take_signals()
    metrics = Metrics()
    async with aclosing(HttpTransport(connection)) as transport:
        await _require_crds(transport)
        counted = Counted(transport, metrics.api_requests)
        lease = Lease(Client(counted), *_lease_of(options, connection), _identity(options), watched=options.namespaces)
        controller = Controller(Client(Fenced(counted, lease)), _now, metrics, options)
        watches = Watches(connection, transport, controller.cache, options.namespaces)

        def ready() -> str | None:
            return None if watches.synced.is_set() else "still reading the cluster"

        async with (
            serving(options.metrics_address, metrics, lambda: controller.wedged() or watches.wedged(), ready),
            asyncio.TaskGroup() as tasks,
        ):
            # kopf installs signal handlers of its own each time it starts.
            tasks.create_task(watches.run_forever(on_kopf_start=take_signals))
            await watches.synced.wait()
            log.info("watching %s", ", ".join(options.namespaces) or "all namespaces")
            await lead_forever(lease, controller)


def _lease_of(options: Options, connection: Connection) -> tuple[str, str]:
    if options.lease:
        return options.lease
    namespaces = sorted(options.namespaces)
    return (namespaces[0], f"tidemill-{digest(*namespaces)}") if namespaces else (connection.namespace, "tidemill")


def _identity(options: Options) -> str:
    """Only one process can listen on an address, so one that is restarted in place need not wait for its own Lease."""
    host, port = options.metrics_address
    return f"{socket.gethostname()}_{digest(uuid.getnode(), host, port or os.getpid())}"


async def _require_crds(transport: Transport) -> None:
    """kopf would only warn of a missing kind, and never watch it."""
    try:
        served = {each["name"] for each in (await transport.request("GET", f"/apis/{API_VERSION}"))["resources"]}
    except ApiError as error:
        if error.code != 404:
            raise
        served = set()
    if missing := [kind.name for kind in RESOURCES if kind.plural not in served]:
        raise KubeError(f"the cluster has no CRD for {', '.join(missing)}; run `kubectl apply -f crds/`")
