"""The client against a scripted API server on loopback."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tidemill.api.kinds import RUN
from tidemill.client.cluster import connect
from tidemill.client.pod_log import read_pod_log
from tidemill.client.watch import watch
from tidemill.kube.errors import KubeError


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    @asynccontextmanager
    async def serve(*replies):
        left, queries = list(replies), []

        async def answer(request):
            queries.append(request.query)
            return left.pop(0)

        app = web.Application()
        app.router.add_get("/{path:.*}", answer)
        async with Server(app) as server:
            config = {
                "current-context": "c",
                "contexts": [{"name": "c", "context": {"cluster": "c"}}],
                "clusters": [{"name": "c", "cluster": {"server": str(server.make_url(""))}}],
            }
            (tmp_path / "config").write_text(json.dumps(config))
            monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
            async with connect() as cluster:
                yield cluster, queries

    return serve


def named(name, version):
    return {"metadata": {"name": name, "uid": name, "resourceVersion": version}}


def page(version, *items):
    return web.json_response({"metadata": {"resourceVersion": version}, "items": items})


def event(kind, body):
    return web.Response(text=json.dumps({"type": kind, "object": body}) + "\n")


def test_a_watch_resumes_after_an_outage_and_lists_again_when_expired(scripted):
    replies = [
        page("1", named("a", "1")),
        event("ADDED", named("b", "2")),
        web.Response(status=503),
        event("ERROR", {"code": 410}),
        page("9", named("b", "2")),
        event("DELETED", named("b", "10")),
    ]

    async def follow():
        async with scripted(*replies) as (cluster, queries), aclosing(watch(cluster, RUN)) as changes:
            seen = [list(await anext(changes)) for _ in range(4)]
        assert seen == [["a"], ["a", "b"], ["b"], []]
        assert [query.get("resourceVersion") for query in queries] == [None, "1", "2", "2", None, "9"]

    asyncio.run(follow())


@pytest.mark.parametrize(
    ("code", "message", "expected"),
    [
        (404, "the server could not find the requested resource", "lacks Tidemill's CRDs"),
        (401, "Unauthorized", "log in again"),
        (403, 'workflowruns is forbidden: User "u" cannot list it', '^no permission: User "u" cannot list it;'),
    ],
)
def test_refusals_say_what_to_do(scripted, code, message, expected):
    async def ask():
        async with scripted(web.json_response({"message": message}, status=code)) as (cluster, _):
            await anext(watch(cluster, RUN))

    with pytest.raises(KubeError, match=expected):
        asyncio.run(ask())


def test_a_followed_log_resumes_where_it_dropped_and_hides_the_output(scripted):
    def log(*lines):
        return web.Response(text="".join(f"2024-03-05T00:00:0{line}" for line in lines))

    def pod(state):
        return web.json_response({"status": {"containerStatuses": [{"name": "main", "state": {state: {}}}]}})

    replies = [
        log("1.1Z a\n", "2.1Z b\n", "2.2Z cut o"),
        pod("running"),
        web.Response(status=503),
        log("2.1Z b\n", "2.2Z cut off\n", "3.1Z c\n"),
        pod("terminated"),
        pod("terminated"),
        log("3.1Z c\n", "3.2Z dtidemill-output:aGk=\n", "3.3Z tidemill-output:aGk=\n"),
    ]

    async def follow():
        async with scripted(*replies) as (cluster, queries):
            assert b"".join([each async for each in read_pod_log(cluster, "p", follow=True)]) == b"a\nb\ncut off\nc\nd"
        assert queries[3]["sinceTime"] == "2024-03-04T23:59:32Z"

    asyncio.run(follow())
