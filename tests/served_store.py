"""A store behind the server's own API, in this process. The API server in front of it knows only StoreKeys."""

import itertools
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from aiohttp import web
from aiohttp.test_utils import TestServer

from tidemill.api.kinds import STORE_KEY
from tidemill.api.store_key import ServiceAddress
from tidemill.api.times import format_time
from tidemill.client.cluster import Cluster, _Transport
from tidemill.client.server import find_server
from tidemill.kube.client import Client
from tidemill.kube.connection import Connection
from tidemill.server.api import application
from tidemill.server.archive_api import ArchiveApi
from tidemill.server.keys import Keys
from tidemill.server.metrics import Metrics
from tidemill.server.transfers import Transfers
from tidemill.store.store import Store

SERVICE = ServiceAddress(namespace="tidemill", name="tidemill-server", port="api")
PROXY = "/api/v1/namespaces/tidemill/services/tidemill-server:api/proxy"
EPOCH = datetime(2024, 3, 1, tzinfo=UTC)


def a_run(name, date=EPOCH, phase="Succeeded", workflow="orders", ended=None, uid=None, created=None, **status):
    metadata = {"name": name, "namespace": "team", "uid": uid or f"uid-{name}"}
    times = {"logicalDate": format_time(date), "finishedAt": format_time(ended or date + timedelta(minutes=1))}
    return {
        "apiVersion": "tidemill.dev/v1",
        "kind": "WorkflowRun",
        "metadata": metadata | {"creationTimestamp": format_time(created or date)},
        "spec": {"workflow": workflow},
        "status": {"phase": phase, **times, **status},
    }


async def _no_restore(namespace, stored, name, uid):
    return await stored.get_run(name, uid)


@asynccontextmanager
async def served_store(url, restore=_no_restore, middlewares=(), quota=2**30):
    """Gives `stored` (the store of the namespace `team`) and `server` (a client of it), with what lies between."""
    world = SimpleNamespace(store=Store.open(str(url)), uids={"team": "uid-team", "other": "uid-other"})
    world.store_keys, world.now, versions = {}, datetime.now(UTC), itertools.count(1)

    async def store_key(request):
        namespace = request.match_info["namespace"]
        if request.method != "GET":
            body = await request.json()
            body["metadata"] |= {"namespace": namespace, "uid": "key", "resourceVersion": str(next(versions))}
            world.store_keys[namespace, body["metadata"]["name"]] = body
            return web.json_response(body)
        found = world.store_keys.get((namespace, request.match_info["name"]))
        return web.json_response(found or {"message": 'storekeys "x" not found'}, status=200 if found else 404)

    world.health = {"ok": True}
    front = web.Application(middlewares=middlewares)
    front.router.add_post(STORE_KEY.path("{namespace}"), store_key)
    front.router.add_route("*", STORE_KEY.path("{namespace}", "{name}"), store_key)
    admitting = SimpleNamespace(admit=lambda *asked: world.keys.admit(*asked))
    world.runs, world.transfers = {}, Transfers(world.store, quota, Metrics(None))

    async def live_run(kind, namespace, name):
        return world.runs.get((namespace, name))

    archives = ArchiveApi(world.transfers, SimpleNamespace(get=live_run))
    front.add_subapp(PROXY, application(world.store, admitting, lambda: world.health, restore, archives))
    async with TestServer(front) as listening:
        world.url = str(listening.make_url(""))
        connection = Connection.anonymous(world.url)
        transport = _Transport(connection)
        try:
            world.keys = Keys(transport, None, world.uids.get, lambda: world.now)
            for namespace in world.uids:
                await world.keys.renew(namespace, SERVICE)
            world.cluster = Cluster(transport, Client(transport), "team", connection)
            world.stored, world.server = world.store.namespace("team", "uid-team"), await find_server(world.cluster)
            yield world
        finally:
            await transport.aclose()
