"""The server's API and its client, over HTTP."""

import asyncio
import dataclasses
import random
from datetime import timedelta

import aiohttp
import pytest
from yarl import URL

from tests.served_store import EPOCH, PROXY, SERVICE, a_run, served_store
from tidemill.api import limits
from tidemill.api.store_key import KEY_HEADER, KEY_REFUSED
from tidemill.client import server as client
from tidemill.client.server import SearchStopped, ServerUnavailable, find_server
from tidemill.kube.errors import ApiError, NotFound
from tidemill.server.turns import Busy, Turns
from tidemill.store.logs import CHUNK_BYTES
from tidemill.store.records import Attempt, Match, RunFilter, StoredAttempt

LOAD = Attempt("uid-a", "Load.étape/1", 3, 1)
PATHS = {
    "runs": ["health", "runs", "runs/a", "revisions/r"],
    "logs": ["attempts?run=uid-a", "log?run=uid-a&task=t&attempt=1", "search?text=x&runs=uid-a"],
    "rerun": ["runs/a/restore"],
}


async def write_log(stored, data, attempt=LOAD):
    await (await stored.open_log(attempt)).append(data, {"pod": "p", "complete": True}, "here")


async def read(log):
    return b"".join([data async for data in log])


def key_of(world, access, namespace="team"):
    return world.store_keys[namespace, access]["spec"]["keys"][0]["value"]


async def call(world, path, key, namespace="team"):
    url = URL(f"{world.url}{PROXY}/v1/namespaces/{namespace}/{path}", encoded=True)
    async with aiohttp.request("POST" if "restore" in path else "GET", url, headers={KEY_HEADER: key}) as response:
        return response.status, await response.text()


async def test_the_client_reads_what_was_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "MAX_PAGE_RUNS", 2)
    async with served_store(tmp_path) as world:
        server, runs = world.server, [a_run(name, EPOCH - timedelta(days=age)) for age, name in enumerate("abcdef")]
        for run in runs:
            await world.stored.put_run(run)
        await world.stored.put_revision(revision := {"metadata": {"name": "r"}, "data": {"spec": {}}})
        await write_log(world.stored, b"one\ntwo\nthree\n")

        first = await server.list_runs(limit=5)
        assert first.runs == runs[:5]
        assert await server.list_runs(before=first.cursor) == (runs[5:], None)
        wanted = RunFilter("orders", EPOCH - timedelta(days=2), EPOCH, ("Succeeded", "Failed"), oldest_first=True)
        assert (await server.list_runs(wanted)).runs == runs[2::-1]
        assert await server.get_run("b") == await server.restore("b") == runs[1]
        assert await server.get_revision("r") == revision
        assert [await server.get_run(name) for name in ("z", "..", "a/restore", "", "a\n")] == [None] * 5
        assert await server.attempts("uid-a", LOAD.task, 3) == [
            StoredAttempt(LOAD, {"pod": "p", "complete": True}, 14, "here")
        ]
        assert await read(server.read_log(LOAD, tail=1, until=8)) == b"two\n"
        assert await read(server.read_log(LOAD._replace(number=2))) == b""
        assert [each async for each in server.search("T", ["uid-a"], ignore_case=True)] == [
            Match(LOAD, 2, "two"),
            Match(LOAD, 3, "three"),
        ]
        assert await server.health() == {"ok": True}
        assert await find_server(dataclasses.replace(world.cluster, namespace="unserved")) is None


async def test_a_key_opens_only_its_own_paths_in_its_own_namespace(tmp_path):
    async with served_store(tmp_path) as world:
        refusal = await call(world, "runs", "")
        assert refusal[0] == 403
        for needed, paths in PATHS.items():
            for path in paths:
                for access in PATHS:
                    answer = await call(world, path, key_of(world, access))
                    assert answer[0] == 200 if access == needed else answer == refusal
                assert await call(world, path, key_of(world, needed, "other")) == refusal
                for namespace in ("other", "none", "team%2F..%2Fother", "other%2F..%2Fteam", "TEAM"):
                    assert await call(world, path, key_of(world, needed), namespace) == refusal


async def test_no_name_leads_out_of_the_namespace(tmp_path):
    async with served_store(tmp_path) as world:
        other = world.store.namespace("other", "uid-other")
        await other.put_run(a_run("a", message="private"))
        await other.put_revision({"metadata": {"name": "r"}, "data": "private"})
        await write_log(other, b"private", Attempt("uid-a", "t", None, 1))
        out = "..%2F..%2F..%2Fother%2Fuid-other%2F"
        for access, path in [
            ("runs", f"revisions/{out}revisions%2Fr"),
            ("runs", f"runs/{out}runs%2Fa"),
            ("runs", "runs/a?namespace=other"),
            ("runs", f"runs?workflow={out}index"),
            ("logs", f"log?run={out}logs%2Fuid-a&task=t&attempt=1"),
            ("logs", f"attempts?run={out}logs%2Fuid-a"),
            ("logs", f"search?text=priv&runs={out}logs%2Fuid-a,%00,uid-a"),
        ]:
            assert await call(world, path, key_of(world, access)) in [(200, "null"), (200, ""), (200, '{"end":null}\n')]


async def test_keys_are_renewed_and_expire(tmp_path):
    async with served_store(tmp_path) as world:
        first = key_of(world, "runs")
        for minutes, renewed, status in [(4, False, 200), (2, True, 200), (4, True, 403)]:
            world.now += timedelta(minutes=minutes)
            await world.keys.renew("team", SERVICE)
            assert (key_of(world, "runs") != first, (await call(world, "runs", first))[0]) == (renewed, status)
        # This client still holds the first key.
        assert await world.server.list_runs() == ([], None)

        world.now += timedelta(minutes=11)
        with pytest.raises(ServerUnavailable, match=KEY_REFUSED):
            await world.server.list_runs()


async def test_a_key_that_was_edited_to_last_or_is_from_an_earlier_namespace_opens_nothing(tmp_path):
    async with served_store(tmp_path) as world:
        for expiry in ("2999-01-01T00:00:00Z", "soon", "2999-01-01"):
            world.store_keys["team", "logs"]["spec"]["keys"][0]["expiresAt"] = expiry
            world.keys._note(world.store_keys["team", "logs"])
            assert (await call(world, "attempts?run=x", key_of(world, "logs")))[0] == 403

        await world.stored.put_run(a_run("a"))
        world.uids["team"] = "made-again"
        assert (await call(world, "runs", key_of(world, "runs")))[0] == 403
        await world.keys.renew("team", SERVICE)
        assert await world.server.list_runs() == ([], None)


@pytest.mark.parametrize("field", ["namespace", "name", "port"])
async def test_the_client_follows_no_address_that_is_more_than_a_name(tmp_path, field):
    async with served_store(tmp_path) as world:
        world.store_keys["team", "rerun"]["spec"]["service"][field] = "x/../../secrets?"
        with pytest.raises(ServerUnavailable, match="StoreKey rerun in namespace team is not valid"):
            await world.server.restore("a")


async def test_bad_requests_name_their_parameter(tmp_path):
    async with served_store(tmp_path) as world:
        for access, path, parameter in [
            ("runs", "runs?limit=501", "limit"),
            ("runs", "runs?before=../x", "before"),
            ("runs", "runs?phases=Failed,Broken", "phases"),
            ("runs", "runs?start=2024-03-05T00:00:00", "start"),
            ("runs", "runs?end=0001-01-01T00:00:00%2B14:00", "end"),
            ("logs", "log?run=a&task=t&attempt=1&tail=-1", "tail"),
            ("logs", "log?run=a&task=t", "attempt"),
            ("logs", "search?runs=a&text=", "text"),
            ("logs", "search?runs=a&text=a%0Ab", "text"),
            ("logs", f"search?runs=a&text={'x' * 1001}", "text"),
            ("logs", f"search?text=x&runs={'a,' * 50}a", "runs"),
        ]:
            status, text = await call(world, path, key_of(world, access))
            assert (status, text.split('"')[3].partition(":")[0]) == (400, parameter)


async def test_failures_reach_the_client_in_words(tmp_path):
    async def restore(namespace, stored, name, uid):
        raise NotFound("its Workflow is gone")

    async with served_store(tmp_path, restore) as world:
        with pytest.raises(ApiError, match="its Workflow is gone"):
            await world.server.restore("a")

        await write_log(world.stored, b"x" * (3 * CHUNK_BYTES))
        next(tmp_path.rglob("00000001")).unlink()
        with pytest.raises(ServerUnavailable, match="00000001 is damaged or missing"):
            await read(world.server.read_log(LOAD))
        with pytest.raises(ServerUnavailable, match="00000001 is damaged or missing"):
            await anext(world.server.search("y", ["uid-a"]))


async def test_a_log_goes_on_after_the_server_has_hung_up_on_a_paused_reader(tmp_path, monkeypatch):
    log = random.Random(1).randbytes(CHUNK_BYTES // 64) * 64 * 24
    async with served_store(tmp_path) as world:
        await write_log(world.stored, log)
        hung_up, abort = asyncio.Event(), asyncio.selector_events._SelectorTransport.abort

        def noting(transport):
            monkeypatch.undo()
            hung_up.set()
            abort(transport)

        monkeypatch.setattr(asyncio.selector_events._SelectorTransport, "abort", noting)
        reading = world.server.read_log(LOAD)
        monkeypatch.setattr(limits, "MAX_STALLED_SECONDS", 0.5)
        first = await anext(reading)
        await asyncio.wait_for(hung_up.wait(), 120)
        assert first + await read(reading) == log


async def test_a_search_stops_at_its_limits(tmp_path, monkeypatch):
    async with served_store(tmp_path) as world:
        await write_log(world.stored, b"x\n" * 10)
        monkeypatch.setattr(limits, "MAX_SEARCH_MATCHES", 10)
        assert len([each async for each in world.server.search("x", ["none"] * 60 + ["uid-a"])]) == 10
        monkeypatch.setattr(limits, "MAX_SEARCH_MATCHES", 3)
        lines = []
        with pytest.raises(SearchStopped, match="after 3 lines"):
            async for match in world.server.search("x", ["uid-a"]):
                lines.append(match.line)
        assert lines == [1, 2, 3]
        monkeypatch.setattr(limits, "MAX_SEARCH_BYTES", 5)
        with pytest.raises(SearchStopped, match="GiB of logs"):
            await anext(world.server.search("y", ["uid-a"]))


async def test_a_busy_namespace_leaves_turns_for_the_others(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REQUEST_WAIT_SECONDS", 600)
    turns, done, served = Turns(), asyncio.Event(), []

    async def request(namespace):
        async with turns.take(namespace):
            served.append(namespace)
            await done.wait()

    asking = ["busy"] * (limits.MAX_NAMESPACE_REQUESTS + limits.MAX_WAITING_REQUESTS) + ["quiet"]
    requests = asyncio.gather(*map(request, asking))
    await asyncio.sleep(0)
    assert served == ["busy"] * limits.MAX_NAMESPACE_REQUESTS + ["quiet"]
    with pytest.raises(Busy):
        await request("busy")
    done.set()
    await requests
    assert len(served) == len(asking)
