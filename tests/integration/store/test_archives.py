"""Code, environments and files in the store: writing them once and whole, the quota, and their collection."""

import asyncio
import random
import tracemalloc
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.archives import MALFORMED, archive_of, code_upload, files_upload, in_chunks, sha256
from tests.served_store import a_run
from tidemill.runner.archive import Entry
from tidemill.store.archives import PART_BYTES, files_key
from tidemill.store.collection import InUse, Retentions, collect
from tidemill.store.errors import Refused, StoreError
from tidemill.store.inherit import inherit
from tidemill.store.ledger import Ledger
from tidemill.store.pins import pins_of
from tidemill.store.records import Attempt
from tidemill.store.retention import sweep
from tidemill.store.store import Store
from tidemill.store.uploads import Upload, Uploads

MIB, DAY = 2**20, timedelta(days=1)
WEEK = Retentions(7 * DAY, 7 * DAY)
NOISE = random.Random(0).randbytes(PART_BYTES + MIB)
SMALL, LARGE = archive_of({"a.txt": b"a"}), archive_of({"a": b"first", "big/noise": NOISE, "z": b"last"})
LOAD = Attempt("u1", "load", None, 1)
NOTHING_LIVE = SimpleNamespace(is_live=lambda *_: False, revisions_in_use=lambda _: ())


def replica(url, quota=100 * MIB, uid="n1"):
    stored = Store.open(str(url)).namespace("team", uid)
    return stored, Uploads(stored, quota)


def after(days):
    return datetime.now(UTC) + days * DAY


def in_use(*pins, unfinished=()):
    async def pinned():
        return pins

    return InUse(pinned, unfinished.__contains__)


async def content(stored, key, span=None):
    return b"".join([part async for part in stored.read_archive(await stored.archive(key), span)])


async def leftovers(stored):
    folders = ("parts", "uploads", "ledger", "code", "environments", "files", "used", "pins")
    return [f"{folder}/{name}" for folder in folders async for name in stored.objects.names(folder)]


async def uploads_with_parts(stored):
    return {name.partition("/")[0] async for name in stored.objects.names("parts")}


class Paused:
    """An upload that has sent all but its last byte."""

    def __init__(self, uploads, upload, data):
        self._waits, self._goes_on = asyncio.Event(), asyncio.Event()
        self.putting = asyncio.create_task(uploads.put(replace(upload, chunks=self._chunks(data))))
        self.putting.add_done_callback(lambda _: self._waits.set())

    async def _chunks(self, data):
        yield data[:-1]
        self._waits.set()
        await self._goes_on.wait()
        yield data[-1:]

    async def begun(self):
        await self._waits.wait()
        return self

    async def finish(self):
        self._goes_on.set()
        return await self.putting


async def test_an_archive_is_unseen_until_it_is_whole_and_then_read_by_file(url):
    stored, uploads = replica(url)
    paused = await Paused(uploads, files_upload(LOAD, LARGE), LARGE).begun()
    assert await stored.archive(files_key(LOAD)) is None

    head = await paused.finish()
    assert (head.sha256, await content(stored, head.key)) == (sha256(LARGE), LARGE)
    spans = {file.name: range(file.offset, file.offset + file.size) for file in await stored.listing(head)}
    read = {name: await content(stored, head.key, span) for name, span in spans.items()}
    assert read == {"a": b"first", "big/noise": NOISE, "z": b"last"}
    assert await uploads.ledger.used() == len(LARGE)


@pytest.mark.parametrize("case", MALFORMED)
async def test_a_malformed_archive_is_refused_and_leaves_nothing(tmp_path, case):
    (stored, uploads), (data, words) = replica(tmp_path), MALFORMED[case]
    with pytest.raises(Refused, match=words):
        await uploads.put(code_upload(data))
    assert await leftovers(stored) == []


async def test_an_upload_that_is_not_what_was_announced_leaves_nothing(url):
    async def endless():
        yield Entry("a", 2**50, False, False).header()
        while True:
            yield bytes(MIB)

    stored, uploads = replica(url)
    for change, words in (
        ({"sha256": "0" * 64}, "SHA-256 is"),
        ({"chunks": in_chunks(LARGE[:-1])}, "cut short"),
        ({"chunks": in_chunks(LARGE.replace(b"z\0\0\0\0\0\0\0", b"y\0\0\0\0\0\0\0"))}, "not a plain tar"),
        ({"chunks": endless()}, "longer than"),
    ):
        with pytest.raises(Refused, match=words):
            await uploads.put(replace(code_upload(LARGE), **change))
        assert await leftovers(stored) == []


async def test_a_pod_may_repeat_its_files_and_only_a_later_pod_may_replace_them(tmp_path):
    (stored, uploads), other = replica(tmp_path), archive_of({"a.txt": b"b"})
    first = await uploads.put(files_upload(LOAD, SMALL))
    assert await uploads.put(files_upload(LOAD, SMALL)) == first
    with pytest.raises(Refused, match="already stored other files"):
        await uploads.put(files_upload(LOAD, other))
    assert await content(stored, first.key) == SMALL

    await uploads.put(files_upload(LOAD, other, pod="second"))
    assert await content(stored, first.key) == other


async def test_the_same_code_from_two_deploys_at_once_is_kept_once(url):
    (stored, one), (_, other) = replica(url), replica(url)
    paused = await Paused(one, code_upload(LARGE), LARGE).begun()
    head = await other.put(code_upload(LARGE))
    assert await paused.finish() == head
    assert await uploads_with_parts(stored) == {head.upload}
    assert await one.ledger.used() == len(LARGE)


async def test_memory_is_flat(url):
    async def chunks():
        yield header
        for _ in range(size // MIB):
            yield NOISE[:MIB]
        yield bytes(1024)

    (stored, uploads), size = replica(url, 2**30), 128 * MIB
    header = Entry("a", size, False, False).header()
    tracemalloc.start()
    try:
        head = await uploads.put(Upload("code/large", len(header) + size + 1024, chunks()))
        assert sum([len(part) async for part in stored.read_archive(head)]) == head.size
        assert tracemalloc.get_traced_memory()[1] < 48 * MIB
    finally:
        tracemalloc.stop()


async def test_a_missing_part_is_an_error_and_not_a_shorter_archive(tmp_path):
    stored, uploads = replica(tmp_path)
    head = await uploads.put(code_upload(LARGE))
    await stored.objects.put(f"parts/{head.upload}/00000001", b"short")
    with pytest.raises(StoreError, match="damaged"):
        await content(stored, head.key)


async def test_many_uploads_at_once_on_two_replicas_stay_within_the_quota(url):
    data = archive_of({"a": NOISE[:200_000]})
    replicas = [replica(url, 5 * len(data) + 10) for _ in range(2)]
    # A server makes the store before it serves. SeaweedFS can hang when twelve write the same new key at once.
    await Store.open(str(url)).check()

    async def upload(index):
        while True:
            try:
                await replicas[index % 2][1].put(files_upload(LOAD._replace(map_index=index), data))
                return "stored"
            except Refused as refusal:
                if refusal.kind != "busy":
                    return refusal.kind
                await asyncio.sleep(random.random() / 20)

    results = await asyncio.gather(*map(upload, range(12)))
    assert sorted(results) == ["quota"] * 7 + ["stored"] * 5
    stored, uploads = replicas[0]
    assert await uploads.ledger.used() == 5 * len(data)

    # Neither a task that leaves no file, nor a log, nor another namespace is held up.
    await uploads.put(files_upload(LOAD, archive_of({})))
    await (await stored.open_log(LOAD)).append(NOISE[:MIB], {})
    await replica(url, len(data), uid="n2")[1].put(files_upload(LOAD, data))


async def test_even_the_smallest_code_counts_and_a_foreign_file_does_not(tmp_path):
    stored, uploads = replica(tmp_path, 20_000)
    for key in ("ledger/.DS_Store", "uploads/.DS_Store"):
        await stored.objects.put(key)
    tiny = [Entry(name, 0, False, False).header() + bytes(512) for name in "abc"]
    for data in tiny[:2]:
        await uploads.put(code_upload(data))
    with pytest.raises(Refused, match="quota"):
        await uploads.put(code_upload(tiny[2]))


async def test_an_upload_past_the_quota_is_refused_before_it_is_read(tmp_path):
    stored, uploads = replica(tmp_path, MIB)
    with pytest.raises(Refused, match=r"5 MiB more would pass the namespace's quota of 1 MiB.*store\.quota"):
        await uploads.put(replace(code_upload(LARGE), chunks=None))
    assert await leftovers(stored) == []


async def test_what_a_killed_server_had_begun_counts_only_for_a_while(tmp_path):
    stored, uploads = replica(tmp_path, len(LARGE))
    killed = await Ledger(stored).reserve(files_key(LOAD), len(LARGE), len(LARGE))
    await stored.objects.put(f"parts/{killed.upload}/00000000", b"begun")
    with pytest.raises(Refused, match="under way"):
        await uploads.put(files_upload(LOAD, LARGE))

    await stored.objects.put(killed.key, b'{"key": "%b", "at": "2024-03-01T00:00:00Z"}' % files_key(LOAD).encode())
    head = await uploads.put(files_upload(LOAD, LARGE))
    assert await uploads_with_parts(stored) == {head.upload}


async def test_an_archive_whose_server_was_killed_after_its_head_is_kept_and_counted(tmp_path):
    async def killed(*_):
        pass

    stored, uploads = replica(tmp_path)
    uploads.ledger.settle = killed
    head = await uploads.put(files_upload(LOAD, LARGE))
    await collect(stored, ledger := Ledger(stored), WEEK, in_use(), after(1))
    assert (await content(stored, head.key), await ledger.used()) == (LARGE, len(LARGE))
    await collect(stored, ledger, WEEK, in_use(), after(8))
    assert await leftovers(stored) == []


async def test_uploads_leave_room_for_logs_on_a_volume(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=100 * MIB, free=12 * MIB))
    stored, _ = replica(tmp_path)
    uploads = Uploads(stored, 2**30, tmp_path)
    with pytest.raises(Refused, match="keeps 10 MiB for logs"):
        await uploads.put(code_upload(LARGE))
    assert await leftovers(stored) == []
    await uploads.put(code_upload(SMALL))


async def test_files_expire_and_free_the_quota_but_not_before_their_run_has_ended(url):
    stored, uploads = replica(url, len(LARGE) + MIB)
    await uploads.put(files_upload(LOAD, LARGE))
    await uploads.put(files_upload(waiting := LOAD._replace(run_uid="u2"), SMALL))
    assert await collect(stored, uploads.ledger, WEEK, in_use(), after(6)) == 0
    assert await collect(stored, uploads.ledger, WEEK, in_use(unfinished=["u2"]), after(8)) == 1
    assert await stored.archive(files_key(LOAD)) is None
    assert await content(stored, files_key(waiting)) == SMALL

    await uploads.put(files_upload(LOAD._replace(number=2), LARGE))
    assert await collect(stored, uploads.ledger, WEEK, in_use(), after(8)) == 2
    assert await leftovers(stored) == []


async def test_code_is_collected_only_once_nothing_has_named_it_for_the_retention(url):
    store, (stored, uploads) = Store.open(url), replica(url)
    keys = {}
    for name in ("unused", "live", "stored", "asked for"):
        keys[name] = (await uploads.put(code_upload(archive_of({"a": name.encode()})))).key
    keys["environment"] = (await uploads.put(replace(code_upload(LARGE), key=f"environments/{'e' * 64}"))).key
    spec = {"code": {"archive": keys["stored"][5:]}, "groups": {"g": {"defaults": {"environment": "e" * 64}}}}
    await stored.put_revision({"metadata": {"name": "r"}, "data": {"spec": spec}})
    await stored.put_run(a_run("old", ended=after(0), revision="r"))

    async def left(days, *pins):
        await sweep(store, 20 * DAY, NOTHING_LIVE, after(days))
        await collect(stored, uploads.ledger, WEEK, in_use(*pins), after(days))
        return [name for name, key in keys.items() if await stored.archive(key)]

    assert await left(6, keys["live"]) == list(keys)
    assert await stored.use("code", keys["asked for"][5:], after(6))
    assert await left(12, keys["live"]) == ["live", "stored", "asked for", "environment"]
    # The Workflow has just been edited, and that can be taken back.
    assert await left(18) == ["live", "stored", "environment"]
    assert await left(22) == ["stored", "environment"]
    assert await left(26) == []
    assert await leftovers(stored) == []


async def test_code_that_a_deploy_asks_for_as_it_is_collected_stays(tmp_path):
    (stored, uploads), (asking, _) = replica(tmp_path), replica(tmp_path)
    head, delete, told = await uploads.put(code_upload(LARGE)), stored.objects.delete, []

    async def asked_just_before(*keys):
        told.append(await asking.use("code", head.sha256, after(8)))
        await delete(*keys)

    stored.objects.delete = asked_just_before
    assert await collect(stored, uploads.ledger, WEEK, in_use(), after(8)) == 0
    assert (told, await content(stored, head.key)) == ([head], LARGE)


async def test_no_code_is_collected_while_the_workflows_cannot_be_listed(tmp_path):
    async def away():
        raise ConnectionError

    stored, uploads = replica(tmp_path)
    head = await uploads.put(code_upload(SMALL))
    with pytest.raises(ConnectionError):
        await collect(stored, uploads.ledger, WEEK, in_use()._replace(pins=away), after(8))
    assert await stored.archive(head.key)


def test_a_definition_that_is_not_valid_still_pins():
    spec = {"code": "x", "tasks": [7, {"environment": "a" * 64}, {"environment": "../x"}, {"environment": {}}]}
    assert pins_of(spec) == {f"environments/{'a' * 64}"}


async def test_a_namespace_inherits_archives_with_their_share_of_the_quota(tmp_path):
    (earlier, uploads), (heir, _) = replica(tmp_path), replica(tmp_path, uid="n2")
    heads = [await uploads.put(upload) for upload in (code_upload(LARGE), files_upload(LOAD, SMALL))]
    used = await uploads.ledger.used()
    await inherit(earlier, heir)
    assert [await content(heir, head.key) for head in heads] == [LARGE, SMALL]
    assert (await Ledger(heir).used(), await leftovers(earlier)) == (used, [])
