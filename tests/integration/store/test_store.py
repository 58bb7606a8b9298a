"""The store, in a folder and in a bucket of a real S3 server."""

import errno
import itertools
import os
import random
import tracemalloc
from collections import Counter
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from dev.bench.benchmarks.store import Counted
from tests.served_store import EPOCH, a_run
from tidemill.store import index, logs
from tidemill.store import search as searching
from tidemill.store.errors import StoreError
from tidemill.store.index import cursor_of
from tidemill.store.inherit import inherit
from tidemill.store.records import Attempt, RunFilter
from tidemill.store.retention import sweep
from tidemill.store.search import search
from tidemill.store.store import Store

DAY = timedelta(days=1)
LOAD = Attempt("uid-a", "load", None, 1)


def team(url):
    return Store.open(str(url)).namespace("team", "uid-team")


def live(*uids, revisions=()):
    return SimpleNamespace(is_live=lambda _, uid: uid in uids, revisions_in_use=lambda _: revisions)


async def names(stored, **wanted):
    found, cursor = [], None
    while True:
        page, cursor = await stored.list_runs(RunFilter(**wanted), cursor, limit=4)
        found += (run["metadata"]["name"] for run in page)
        if not cursor:
            return found


async def write_log(stored, data, attempt=LOAD):
    await (await stored.open_log(attempt)).append(data, {"pod": "p", "complete": True})


async def read_log(stored, attempt=LOAD, **part):
    return b"".join([data async for data in stored.read_log(attempt, **part)])


async def keys(store):
    return [key async for key in store.backend.keys("namespaces", "")]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(logs, "CHUNK_BYTES", 16)


class Failing(Counted):
    """Its writes fail once `writes` have been made. Half of those that fail have an effect all the same."""

    writes, lands = -1, False

    async def put(self, key, data):
        await self._write(super().put, key, data)

    async def delete(self, keys):
        await self._write(super().delete, keys)

    async def _write(self, call, *arguments):
        if self.writes or self.lands:
            await call(*arguments)
        if not self.writes:
            raise StoreError("full", "full")
        self.writes -= 1


async def test_history_is_paged_by_date_workflow_and_phase(url, monkeypatch):
    monkeypatch.setattr(index, "_FEW", 2)
    stored, chance = team(url), random.Random(1)
    dates = [EPOCH + timedelta(days=days, seconds=seconds) for days in (-400, -1, 0, 40) for seconds in (-1, 0, 0.5)]
    runs = [
        a_run(f"r{'-1' * (n % 3)}{n}", date, chance.choice(["Succeeded", "Failed"]), chance.choice(["a", "a-b"]))
        for n, date in enumerate([*dates, EPOCH, EPOCH, datetime(1900, 1, 1, tzinfo=UTC)])
    ]
    for run in runs:
        await stored.put_run(run)

    def date_of(run):
        return datetime.fromisoformat(run["status"]["logicalDate"])

    runs.sort(key=cursor_of)
    assert list(map(date_of, runs)) == sorted(map(date_of, runs), reverse=True)
    spans = [(None, None), (EPOCH - DAY, EPOCH), (EPOCH, EPOCH), (EPOCH + DAY, None), (EPOCH + DAY, EPOCH)]
    filters = itertools.cycle([(None, ()), ("a", ()), (None, ("Failed",))])
    for (workflow, phases), (start, end) in zip(filters, [*spans, spans[0], spans[1]], strict=False):
        expected = [
            run["metadata"]["name"]
            for run in runs
            if workflow in (None, run["spec"]["workflow"])
            and (not phases or run["status"]["phase"] in phases)
            and (start or date_of(run)) <= date_of(run) <= (end or date_of(run))
        ]
        wanted = {"workflow": workflow, "phases": phases, "start": start, "end": end}
        assert await names(stored, **wanted) == expected
        assert await names(stored, **wanted, oldest_first=True) == expected[::-1]


async def test_a_rerun_replaces_its_run_and_a_reused_name_does_not(url):
    stored = team(url)
    await stored.put_run(a_run("a", phase="Failed"))
    again = a_run("a", uid="restored", ended=EPOCH + DAY, identity=a_run("a")["metadata"])
    await stored.put_run(again | {"metadata": again["metadata"] | {"managedFields": [{}]}})
    assert (await stored.list_runs()).runs == [again]
    assert await names(stored, phases=("Failed",)) == []

    later = a_run("a", EPOCH - DAY, uid="0-later", created=EPOCH + 2 * DAY)
    await stored.put_run(later)
    assert [await stored.get_run("a"), await stored.get_run("a", "uid-a")] == [later, again]
    assert await Store.open(url).namespace("team", "made-again").get_run("a") is None


async def test_any_name_is_stored_apart_from_all_others(url):
    stored, odd = (
        team(url),
        ["a", "A", "a.b", "a-b", "..", "../a", "a/b", "a=b", "a%2Fb", "é", "a b", "x" * 253, "x" * 252],
    )
    for name in odd:
        await stored.put_run(a_run(name, workflow=name))
        await write_log(stored, name.encode(), Attempt("uid", name, None, 1))
    for name in odd:
        assert await stored.get_run(name) == a_run(name, workflow=name)
        assert await names(stored, workflow=name) == [name]
        [only] = [each.attempt async for each in stored.attempts("uid", name)]
        assert await read_log(stored, only) == name.encode()
    assert await sweep(Store.open(url), DAY, live()) == len(odd)


async def test_a_page_costs_the_same_however_long_the_history_is(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    backend, costs = Counted(Store.open(str(tmp_path)).backend), []
    stored = Store(backend).namespace("team", "uid")
    await stored.put_run(a_run("failed", EPOCH - DAY, "Failed"))
    for days in (range(20), range(20, 200)):
        for day in days:
            await stored.put_run(a_run(f"r{day}", EPOCH + day * DAY))
        backend.calls.clear()
        for wanted in (RunFilter(), RunFilter("orders", phases=("Failed",)), RunFilter(end=EPOCH + 15 * DAY)):
            assert (await stored.list_runs(wanted, limit=5)).runs
        costs.append(Counter(backend.calls))
    assert costs[0] == costs[1]


async def test_a_log_is_read_back_in_any_part_and_goes_on_after_a_restart(url, small_chunks):
    stored, chance, log = team(url), random.Random(2), b""
    for turn in range(12):
        writer = await team(url).open_log(LOAD)
        assert (writer.size, writer.position) == (len(log), str(turn or ""))
        data = bytes(chance.choices(b"ab\xff\r\n", k=chance.choice([0, 1, 16 - len(log) % 16, 40])))
        await writer.append(data, {"pod": "p"}, str(turn + 1))
        log += data
    assert await read_log(stored) == log
    for _ in range(40):
        tail, until = chance.choice([None, 0, 1, 2, 9, 999]), chance.randint(0, len(log) + 2)
        offset = chance.choice([0, 16, -5, -999, 999])
        lines = [line + b"\n" for line in log[:until][offset:].split(b"\n")]
        lines = list(filter(None, [*lines[:-1], lines[-1][:-1]]))
        expected = lines if tail is None else lines[max(0, len(lines) - tail) :]
        assert await read_log(stored, tail=tail, offset=offset, until=until) == b"".join(expected)


async def test_a_slow_log_stays_one_small_object_and_a_later_check_replaces_it(tmp_path):
    store = Store.open(str(tmp_path))
    stored = store.namespace("team", "uid")
    writer = await stored.open_log(LOAD)
    for _ in range(100):
        await writer.append(b"waiting\n", {"check": 1})
    [head] = await keys(store)
    assert (tmp_path / head).stat().st_size < 800
    assert await read_log(stored) == b"waiting\n" * 100

    await writer.append(bytes(logs.CHUNK_BYTES), {"check": 1})
    await writer.replace(b"found\n", {"check": 2})
    assert (await read_log(stored), await keys(store)) == (b"found\n", [head])


async def test_attempts_come_by_index_and_number(url):
    stored = team(url)
    attempts = [Attempt("u", "t", item, number) for item in (None, 2, 10) for number in (2, 10)]
    for attempt in [*reversed(attempts), Attempt("u", "t2", None, 1), Attempt("u2", "t", None, 1)]:
        await write_log(stored, b"", attempt)
    assert [each.attempt async for each in stored.attempts("u", "t")] == attempts
    assert [each.attempt async for each in stored.attempts("u", "t", 2)] == attempts[2:4]
    assert len([each async for each in stored.attempts("u")]) == 7


@pytest.mark.parametrize(("text", "ignore_case"), [("ab", False), ("a.*", False), ("É", True), ("aaab", True)])
async def test_a_search_finds_each_line_once_wherever_the_chunks_end(tmp_path, monkeypatch, text, ignore_case):
    monkeypatch.setattr(logs, "CHUNK_BYTES", 61)
    monkeypatch.setattr(searching, "MAX_MATCH_CONTEXT_BYTES", 40)
    monkeypatch.setattr(searching, "_MATCHES_AT_A_TIME", 2)
    stored, chance = team(tmp_path), random.Random(3)
    lines = ["".join(chance.choices(["a", "aa", "A", "b", ".*", "é"], k=chance.randint(0, 15))) for _ in range(200)]
    await write_log(stored, "\n".join([*lines, text]).encode())
    fold = str.lower if ignore_case else str
    expected = [(LOAD, n, line) for n, line in enumerate([*lines, text], 1) if fold(text) in fold(line)]
    assert [match async for _, some in search(stored, text, ["uid-a"], None, ignore_case) for match in some] == expected


async def test_a_search_looks_through_colour_codes(tmp_path):
    await write_log(stored := team(tmp_path), b"ERROR\n\x1b[1;31mERROR\x1b[0m: x\n")
    assert [match.line async for _, some in search(stored, "ERROR: x", ["uid-a"]) for match in some] == [2]


async def test_a_very_long_line_is_written_read_and_searched_in_flat_memory(tmp_path):
    stored, piece = team(tmp_path), b"\xff" * logs.CHUNK_BYTES
    writer = await stored.open_log(LOAD)
    tracemalloc.start()
    try:
        for data in (b"first\n", *[piece] * 20, b"needle", *[piece] * 20, b"needle"):
            await writer.append(data, {"complete": True})
        assert sum([len(data) async for data in stored.read_log(LOAD, tail=1)]) == writer.size - 6
        [match] = [match async for _, some in search(stored, "needle", ["uid-a"]) for match in some]
        assert tracemalloc.get_traced_memory()[1] < 16 * 2**20
    finally:
        tracemalloc.stop()
    assert (match.line, match.text) == (2, "\ufffd" * 2000 + "needle" + "\ufffd" * 2000)


@pytest.mark.parametrize("lands", [False, True])
async def test_a_write_that_fails_at_any_point_is_seen_whole_or_not_at_all(tmp_path, small_chunks, lands):
    old, new = a_run("a", phase="Failed"), a_run("a", ended=EPOCH + DAY, revision="r")
    for writes in range(10):
        backend = Failing(Store.open(str(tmp_path / str(writes))).backend)
        store = Store(backend)
        stored = store.namespace("team", "uid")
        await stored.put_run(old)
        writer = await stored.open_log(LOAD)
        await writer.append(b"a" * 20, {}, "20")

        backend.writes, backend.lands = writes, lands
        try:
            await writer.append(b"b" * 40, {}, "60")
            await stored.put_run(new)
        except StoreError:
            backend.writes = -1
        else:
            break
        assert (await stored.list_runs()).runs == (await stored.list_runs(RunFilter("orders"))).runs in ([old], [new])
        position = (await stored.open_log(LOAD)).position
        assert await read_log(stored) == (b"a" * 20 + b"b" * 40)[: int(position)]

        if writer.position == "20":
            await writer.append(b"b" * 40, {}, "60")
        await stored.put_run(new)
        assert ((await stored.list_runs()).runs, await read_log(stored)) == ([new], b"a" * 20 + b"b" * 40)
        assert await sweep(store, DAY, live(), EPOCH + 1.5 * DAY) == 0
        assert await read_log(stored, tail=1)
        assert await sweep(store, DAY, live(), EPOCH + 9 * DAY) == 1
        assert await keys(store) == []
    assert writes == 8


async def test_a_full_volume_says_so_keeps_nothing_half_written_and_can_be_read(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = Store.open(str(tmp_path))
    stored = store.namespace("team", "uid")
    await write_log(stored, b"kept")
    monkeypatch.setattr(os, "fsync", full)
    for write in (store.check(), write_log(stored, b"more")):
        with pytest.raises(StoreError, match="is full") as raised:
            await write
        assert raised.value.cause == "full"
    assert (await read_log(stored), list((tmp_path / "staging").iterdir())) == (b"kept", [])


async def test_a_bucket_says_why_it_fails(s3, bucket_url, monkeypatch):
    async def cause(url):
        with pytest.raises(StoreError) as raised:
            await Store.open(url).check()
        assert "\n" not in str(raised.value)
        assert s3.environment["AWS_SECRET_ACCESS_KEY"] not in str(raised.value)
        return raised.value.cause

    await write_log(team(bucket_url), b"kept")
    with s3.refusing_writes():
        assert await cause(bucket_url) == "refused"
        assert await read_log(team(bucket_url)) == b"kept"
        with pytest.raises(StoreError) as raised:
            await write_log(team(bucket_url), b"more")
        assert "uid-team" not in str(raised.value)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert await cause(bucket_url) == "refused"


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (507, "XMinioStorageFull", "full"),
        (403, "QuotaExceeded", "full"),
        (404, "NoSuchBucket", "refused"),
        (503, "SlowDown", "unreachable"),
    ],
)
async def test_other_servers_answers_get_their_cause(bucket_url, monkeypatch, status, code, cause):
    async def answer(request):
        return web.Response(status=status, text=f"<Error><Code>{code}</Code></Error>")

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with TestServer(app) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", str(server.make_url("")))
        with pytest.raises(StoreError) as raised:
            await Store.open("s3://quota-reports").check()
    assert raised.value.cause == cause


async def test_a_damaged_run_hides_no_other_and_expires(tmp_path):
    stored = team(tmp_path)
    for name in "ab":
        await stored.put_run(a_run(name))
    next(tmp_path.glob("**/runs/*/a=*")).write_bytes(b"\0\0")
    assert await names(stored) == ["b"]
    with pytest.raises(StoreError, match="damaged"):
        await stored.get_run("a")
    assert await sweep(store := Store.open(str(tmp_path)), DAY, live()) == 2
    assert await keys(store) == []


async def test_retention_counts_from_the_end_and_spares_what_is_live(url, small_chunks):
    store, now = Store.open(url), datetime.now(UTC)
    stored, gone = store.namespace("team", "uid-team"), store.namespace("gone", "uid-gone")
    for run in (
        a_run("old", now, ended=now - 91 * DAY, revision="shared", stored=[{"name": "values"}]),
        a_run("backfilled", EPOCH - 999 * DAY, ended=now - 89 * DAY, revision="shared"),
        a_run("live", ended=now - 200 * DAY, revision="of-live"),
    ):
        await stored.put_run(run)
    revisions = ["shared", "values", "of-live", "never-named"]
    for name in revisions:
        await stored.put_revision({"metadata": {"name": name}})
    logged = ["uid-old", "uid-backfilled", "uid-live", "uid-running", "uid-with-no-run"]
    for uid in logged:
        await write_log(stored, b"x" * 20, LOAD._replace(run_uid=uid))
    await gone.put_run(a_run("a", ended=now - 91 * DAY))

    async def left():
        with_logs = [uid for uid in logged if await read_log(stored, LOAD._replace(run_uid=uid))]
        return await names(stored), with_logs, [name for name in revisions if await stored.has_revision(name)]

    in_kubernetes = live("uid-live", "uid-running", revisions=["of-live"])
    assert await sweep(store, 90 * DAY, in_kubernetes, now) == 2
    assert await left() == (["live", "backfilled"], logged[1:], ["shared", "of-live"])
    assert not [key for key in await keys(store) if key.startswith("namespaces/gone/")]

    assert await sweep(store, 90 * DAY, in_kubernetes, now + 91 * DAY) == 1
    assert await left() == (["live"], ["uid-live", "uid-running"], ["of-live"])
    await sweep(store, 90 * DAY, live(), now + 91 * DAY)
    assert await keys(store) == []


async def test_a_namespace_inherits_an_earlier_history_and_keeps_its_own(url, small_chunks):
    store = Store.open(url)
    earlier, heir = store.namespace("team", "earlier"), store.namespace("team", "heir")
    for run in (a_run("a", phase="Failed"), a_run("b", EPOCH - DAY, revision="r")):
        await earlier.put_run(run)
    await earlier.put_revision({"metadata": {"name": "r"}})
    await write_log(earlier, b"x" * 40)
    await heir.put_run(rerun := a_run("a", ended=EPOCH + DAY))
    await write_log(heir, b"")

    assert [await inherit(earlier, heir), await inherit(earlier, heir)] == [2, 0]
    assert (await names(heir), await heir.get_run("a"), await read_log(heir)) == (["a", "b"], rerun, b"x" * 40)
    assert await heir.has_revision("r")
    assert not [key for key in await keys(store) if "/earlier/" in key]


async def test_a_newer_format_is_neither_read_nor_written(tmp_path):
    (tmp_path / "format.json").write_text('{"format": 2}')
    for call in (Store.open(str(tmp_path)).check(), team(tmp_path).list_runs(), team(tmp_path).put_run(a_run("a"))):
        with pytest.raises(StoreError, match="has format 2, and this release reads 1; upgrade"):
            await call
    assert [path.name for path in tmp_path.iterdir()] == ["format.json"]


@pytest.mark.parametrize("url", ["", "http://host/path", "s3://", "s3:/bucket", "s3://key:secret@bucket", "S3://b"])
def test_what_names_no_store_is_refused(url):
    with pytest.raises(ValueError, match="a store is a folder, or s3://BUCKET"):
        Store.open(url)
