"""The shared UI's choke point: which question a call is, and how long an answer holds."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from tidemill.api.kinds import POD, RUN, STORE_KEY
from tidemill.kube.errors import ApiError, Unreachable
from tidemill.ui.shared import access as access_module
from tidemill.ui.shared.access import RECHECK_SECONDS, TRUSTED_SECONDS, Access, Question
from tidemill.ui.shared.person import Person
from tidemill.ui.shared.transport import CheckedTransport, question_of
from tidemill.ui.watches import Watches

PROXY = "/api/v1/namespaces/home/services/server:api/proxy/v1/namespaces/a/runs/x"
LOGS = Question("get", "store.tidemill.dev", "storekeys", "a", "logs")


@pytest.mark.parametrize(
    ("method", "path", "question"),
    [
        ("GET", RUN.path("a"), Question("list", "tidemill.dev", "workflowruns", "a")),
        ("GET", RUN.path(None), Question("list", "tidemill.dev", "workflowruns")),
        ("POST", RUN.path("a"), Question("create", "tidemill.dev", "workflowruns", "a")),
        ("PATCH", RUN.path("a", "x.1"), Question("patch", "tidemill.dev", "workflowruns", "a", "x.1")),
        ("GET", POD.path("a", "p", "log"), Question("get", "", "pods", "a", "p", "log")),
        ("GET", STORE_KEY.path("a", "logs"), LOGS),
        ("POST", PROXY, Question("create", "", "services", "home", "server:api", "proxy")),
        ("DELETE", RUN.path("a", "x"), None),
        ("PATCH", RUN.path("a", "x", "status"), None),
        ("GET", RUN.path("a", "../../b/workflowruns"), None),
        ("GET", RUN.path("a", "%2e%2e"), None),
        ("GET", RUN.path("a", "x?watch=1"), None),
        ("GET", f"{PROXY}/../../b", None),
        ("GET", "/apis/tidemill.dev/v1/watch/workflowruns", None),
        ("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", None),
        ("GET", "/metrics", None),
    ],
)
def test_a_call_is_the_question_that_the_api_server_would_ask(method, path, question):
    assert question_of(method, path, None) == question


class Authorizer:
    def __init__(self, *allowed):
        self.allowed, self.failure, self.asked = set(allowed), None, 0

    async def create(self, kind, namespace, body):
        self.asked += 1
        if self.failure:
            raise self.failure
        return {"status": {"allowed": Question(**body["spec"]["resourceAttributes"]) in self.allowed}}


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(access_module, "time", clock := Mock(**{"monotonic.return_value": 0}))
    return clock.monotonic


async def recheck(access, clock):
    clock.return_value += RECHECK_SECONDS + 1
    access.keep_current()
    await access._rechecking


def test_nothing_reaches_the_api_server_but_what_the_person_may_do():
    async def scene():
        inner, listing = Mock(request=AsyncMock()), Question.about("list", RUN, "a")
        transport = CheckedTransport(inner, Access(Authorizer(listing), Person("ann", ()), cluster_wide=True))
        for call in (
            transport.request("GET", RUN.path("b")),
            transport.request("GET", RUN.path("a"), {"watch": "true"}),
            transport.read(POD.path("a", "p", "log")),
            anext(transport.stream(POD.path("a", "p", "log"))),
            transport.proxied("GET", PROXY, None, {}).__aenter__(),
            transport.attach(POD.path("a", "p", "attach")),
        ):
            with pytest.raises(ApiError) as refusal:
                await call
            assert refusal.value.code == 403
        assert not inner.mock_calls
        await transport.request("GET", RUN.path("a"))
        inner.request.assert_awaited_once()

    asyncio.run(scene())


@pytest.mark.parametrize("change", ["taken", "given", "unreachable"])
def test_an_access_is_spent_once_an_answer_is_not_confirmed(clock, change):
    async def scene():
        authorizer, other = Authorizer(LOGS), LOGS._replace(name="rerun")
        access = Access(authorizer, Person("ann", ()), cluster_wide=False)
        assert [await access.allows(each) for each in (LOGS, other, LOGS)] == [True, False, True]
        assert authorizer.asked == 3
        for _ in range(3):
            await recheck(access, clock)
        assert not access.is_spent
        authorizer.allowed = {"taken": set(), "given": {LOGS, other}}.get(change, {LOGS})
        authorizer.failure = Unreachable("down") if change == "unreachable" else None
        await recheck(access, clock)
        if change == "unreachable":
            assert not access.is_spent
            clock.return_value += TRUSTED_SECONDS - RECHECK_SECONDS
        assert access.is_spent and not await access.allows(LOGS)

    asyncio.run(scene())


def test_following_one_run_opens_no_watch_and_is_not_misled_by_one_that_lags():
    def run(version):
        return {"metadata": {"name": "x", "namespace": "a", "resourceVersion": str(version)}}

    async def scene():
        watches, cluster = Watches(Mock(), ["a"]), Mock(namespace="a", find=AsyncMock(side_effect=[run(5), None]))
        watches._update(RUN, "a", {})
        changes, seen = watches.follow(cluster, RUN, "x"), []
        for cached in ({"x": run(4)}, {"x": run(6)}, {}, {}):
            seen.append(await anext(changes))
            watches._update(RUN, "a", cached)
        assert seen == [{"x": run(5)}, {"x": run(5)}, {"x": run(6)}, {}]

    asyncio.run(scene())
