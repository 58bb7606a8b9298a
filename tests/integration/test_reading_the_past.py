"""The command line over live and stored runs: the real server's API, behind a small stand-in for the API server."""

import asyncio
import gzip
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from aiohttp import web
from click.testing import CliRunner

from tests.archives import archive_of, files_upload
from tests.served_store import EPOCH, PROXY, a_run, served_store
from tidemill.api import names
from tidemill.cli.main import main
from tidemill.client import stored as seam
from tidemill.client.history import Dates, first_runs
from tidemill.client.lookup import dated_names
from tidemill.engine.jobs.manifest import job_name
from tidemill.kube.log_place import Place
from tidemill.local.selector import Selector
from tidemill.store.records import Attempt
from tidemill.ui.past import Past

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
TASKS = [
    {"name": "extract", "image": "busybox", "shell": "true"},
    {"name": "load", "image": "busybox", "shell": "true", "dependsOn": ["extract"]},
]
DONE = {"phase": "Succeeded", "attempt": 1}


def stamped(lines, first=0):
    return b"".join(b"2024-03-01T00:00:00.%09dZ %b" % (first + at + 1, line) for at, line in enumerate(lines))


class World:
    def __init__(self):
        self.objects, self.logs, self.server_is = {}, {}, "up"
        self.log_queries = []

    @web.middleware
    async def api(self, request, handler):
        if request.path.startswith(PROXY) and self.server_is == "down":
            return web.json_response({"message": "no endpoints available for service"}, status=503)
        if request.path.startswith(PROXY) and self.server_is == "silent":
            await self.ended.wait()
        if "/storekeys" in request.path and self.server_is == "absent":
            return web.json_response({"message": "the server could not find the requested resource"}, status=404)
        if request.path.startswith(PROXY) or "/storekeys" in request.path:
            return await handler(request)
        plural, name, log, *_ = *request.path.partition("/namespaces/team/")[2].split("/"), None, None
        objects = self.objects.get(plural, {})
        if not name:
            selector = Selector(request.query.get("labelSelector", ""), "")
            items = [each for each in objects.values() if selector.matches(each)]
            return web.json_response({"metadata": {}, "items": items})
        if name not in objects:
            return web.json_response({"message": f'{plural} "{name}" not found'}, status=404)
        if log:
            self.log_queries.append(request.query)
            await self.as_a_log_is_read()
            lines = self.logs[name].splitlines(keepends=True)
            return web.Response(body=b"".join(lines[-int(request.query.get("tailLines", 0)) :]))
        return web.json_response(objects[name])

    async def as_a_log_is_read(self):
        pass

    def add(self, plural, body):
        self.objects.setdefault(plural, {})[body["metadata"]["name"]] = body

    async def workflow(self, name="orders", *, deleted=False, **spec):
        spec = {"tasks": TASKS, **spec}
        await self.served.stored.put_revision({"metadata": {"name": f"{name}-r"}, "data": {"spec": spec}})
        if not deleted:
            self.add(
                "workflows",
                {
                    "kind": "Workflow",
                    "metadata": {"name": name, "namespace": "team", "resourceVersion": "1"},
                    "spec": spec,
                },
            )

    async def run(self, name, date=EPOCH, phase="Succeeded", *, live=False, stored=True, workflow="orders", **status):
        status = {"revision": f"{workflow}-r", "tasks": {"extract": DONE, "load": DONE}} | status
        run = a_run(name, date, phase, workflow, **status)
        run["metadata"] |= {"resourceVersion": "1", "labels": {names.WORKFLOW_LABEL: workflow}}
        if stored:
            await self.served.stored.put_run(run)
        if live:
            self.add("workflowruns", run)

    async def log(self, run, task, text, attempt=1, position="", **record):
        writer = await self.served.stored.open_log(Attempt(f"uid-{run}", task, None, attempt))
        await writer.append(text, {"pod": f"{run}-{task}-{attempt}", "complete": True, **record}, position)

    async def files(self, run, task, files, index=None, attempt=1):
        upload = files_upload(Attempt(f"uid-{run}", task, index, attempt), archive_of(files))
        return await self.served.transfers.uploads(self.served.stored).put(upload)

    def pod(self, run, task, log, attempt=1):
        name = f"{run}-{task}-{attempt}"
        labels = {names.RUN_LABEL: run, names.TASK_LABEL: task, names.ATTEMPT_LABEL: str(attempt)}
        metadata = {"name": name, "labels": labels, "creationTimestamp": "2999-01-01T00:00:00Z"}
        self.add("pods", {"metadata": metadata, "spec": {"containers": [{"name": "main", "image": "busybox"}]}})
        self.logs[name] = log

    async def tidemill(self, *arguments):
        result = await asyncio.to_thread(CliRunner().invoke, main, ["-n", "team", *arguments], catch_exceptions=False)
        return SimpleNamespace(code=result.exit_code, out=result.stdout, err=result.stderr)

    async def named(self, name):
        return json.loads((await self.tidemill("status", name, "-o", "json")).out)["metadata"]["name"]

    async def listed(self, *arguments):
        result = await self.tidemill("list", "runs", *arguments, "-o", "json")
        return [run["metadata"]["name"] for run in json.loads(result.out)["items"]], result.err


@pytest.fixture
def scene(tmp_path, monkeypatch):
    # However slow the machine is, a server that is up is waited for.
    monkeypatch.setattr(seam, "_SIGN_OF_LIFE_SECONDS", 14)
    monkeypatch.setattr("tidemill.client.attempt_log._LOOK_SECONDS", 0)

    def play(story):
        async def played():
            world = World()
            world.ended = asyncio.Event()
            async with served_store(tmp_path / "store", middlewares=[world.api]) as world.served:
                config = {
                    "current-context": "c",
                    "contexts": [{"name": "c", "context": {"cluster": "c"}}],
                    "clusters": [{"name": "c", "cluster": {"server": world.served.url}}],
                }
                (tmp_path / "config").write_text(json.dumps(config))
                monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
                try:
                    await story(world)
                finally:
                    world.ended.set()

        asyncio.run(played())

    return play


@pytest.mark.parametrize("deleted", [False, True])
def test_a_date_names_a_run_in_the_workflows_zone(scene, deleted):
    @scene
    async def _(world):
        await world.workflow(timezone="Asia/Tokyo", deleted=deleted)
        # 05:00 on the next day in Tokyo.
        for day in (1, 4, 9):
            await world.run(f"r{day}", datetime(2024, 3, day, 20, tzinfo=UTC), live=day == 9 and not deleted)
        for date in ("2024-03-05", "2024/3/5", "2024-03-05 5:00", "2024-03-05T05:00:00", "2024-03-04T20:00Z"):
            assert await world.named(f"orders@{date}") == "r4"
        assert await world.named("orders") == "r9"
        assert (await world.tidemill("why", "orders@2024/03/05")).out.startswith("run r4")
        assert "extract" in (await world.tidemill("graph", "orders@2024/03/05")).out
        missing = await world.tidemill("status", "orders@2024-03-06")
        assert missing.code == 1
        assert [line.split()[:2] for line in missing.err.splitlines()[1:]] == [
            ["r4", "orders@2024-03-05T05:00"],
            ["r9", "orders@2024-03-10T05:00"],
        ]
        assert "put the year first" in (await world.tidemill("status", "orders@05.03.2024")).err
        assert 'no Workflow "order"' in (await world.tidemill("status", "order@2024-03-05")).err
        assert (await world.listed("orders", "--from", "2024-03-05", "--to", "2024-03-10"))[0] == ["r4", "r9"]
        assert (await world.listed("--from", "2024-03-02", "--to", "2024-03-04"))[0] == ["r1"]


def test_a_date_with_several_runs_names_them_all(scene):
    @scene
    async def _(world):
        await world.workflow(timezone="Europe/Berlin")
        # The clocks go back, so both of the first two are at 02:00.
        for hour in range(3):
            await world.run(f"h{hour}", datetime(2024, 10, 27, hour, tzinfo=UTC), live=hour == 2)
        await world.run("lone", datetime(2024, 10, 25, tzinfo=UTC))
        for date, count in (("2024-10-27", 3), ("2024-10-27T02:00", 2)):
            refused = await world.tidemill("logs", f"orders@{date}")
            choices = [line.split()[:2] for line in refused.err.splitlines()[1:]]
            assert (refused.code, refused.out, len(choices)) == (1, "", count)
            for name, dated in choices:
                assert await world.named(dated) == name
        offered = await dated_names(world.served.cluster, "orders@2024-10-2")
        assert (offered[0], offered[-1]) == ("orders@2024-10-27T03:00", "orders@2024-10-25")


def test_a_list_merges_live_and_stored_runs_and_says_where_it_stops(scene, monkeypatch):
    monkeypatch.setattr("tidemill.cli.commands.list._USUAL_LIMIT", 3)

    @scene
    async def _(world):
        await world.workflow()
        for day in range(8):
            await world.run(f"r{day}", EPOCH + day * DAY, "Failed" if day % 2 else "Succeeded", live=day == 7)
        await world.run("r1", EPOCH + DAY, "Running", live=True, stored=False)
        shown, note = await world.listed("orders")
        assert shown == ["r1", "r5", "r6", "r7"]
        assert "--to 2024-03-05T00:00:00Z" in note
        assert (await world.listed("--to", "2024-03-05T00:00:00Z", "--limit", "2"))[0] == ["r3", "r4"]
        assert await world.listed("--limit", "0") == ([f"r{day}" for day in range(8)], "")
        assert await world.listed("--phase", "failed") == (["r3", "r5", "r7"], "")
        assert "is before" in (await world.tidemill("list", "runs", "orders", "--from=2024-3-5", "--to=2024-3-1")).err


@pytest.mark.parametrize("live", [False, True])
def test_a_run_is_still_reached_once_another_has_its_name_and_its_date(scene, live):
    uids = [f"{digit * 8}-0000-0000-0000-000000000000" for digit in "ba0"]

    @scene
    async def _(world):
        await world.workflow()
        for age, uid in enumerate(uids[:2]):
            await world.run("r", live=live and age == 1, uid=uid, created=EPOCH + age * HOUR)
            writer = await world.served.stored.open_log(Attempt(uid, "load", None, 1))
            await writer.append(b"try %d\n" % age, {"complete": True})

        assert (await world.listed("orders"))[0] == ["r", "r"]
        found = await world.tidemill("logs", "orders", "load", "--grep=try")
        assert sorted(found.out.splitlines()) == ["r:load:1:1:try 0", "r:load:1:1:try 1"]
        for name, age in (("r", 1), ("orders@2024-03-01", 1), (f"r@{uids[1]}", 1), (f"r@{uids[0]}", 0)):
            assert (await world.tidemill("logs", name, "load")).out == f"try {age}\n"
        assert "no run named r has the UID" in (await world.tidemill("status", f"r@{uids[2]}")).err


def test_pages_cover_the_history_once_in_both_directions(scene):
    @scene
    async def _(world):
        await world.workflow()
        for at in range(11):
            await world.run(f"r{at}", EPOCH + at // 3 * HOUR, live=at % 4 == 0, stored=at != 4)
        cluster, live = world.served.cluster, list(world.objects["workflowruns"].values())

        async def page(older="", newer=""):
            found = await Past().page(cluster, world.objects["workflows"]["orders"], live, 4, older, newer, Dates())
            return [run["metadata"]["name"] for run in found.runs], found

        forwards = [run["metadata"]["name"] for run in await first_runs(cluster, "orders", 99, oldest_first=True)]
        assert sorted(forwards) == sorted(f"r{at}" for at in range(11))
        newest, first = await page()
        middle, second = await page(first.older)
        oldest, third = await page(second.older)
        assert oldest + middle + newest == forwards
        assert (first.newer, third.older) == (None, None)
        assert (await page(newer=third.newer))[0] == middle
        assert await page(newer=second.newer) == (newest, first)


@pytest.mark.parametrize("cut", [0, 3], ids=["between lines", "within a line"])
def test_a_rotated_log_is_whole_with_any_tail(scene, cut):
    lines = [b"line %d\n" % at for at in range(8)]

    @scene
    async def _(world):
        await world.workflow()
        await world.run("r", live=True)
        place, copied = Place(), stamped(lines[:5])
        await world.log("r", "load", place.take(copied[: len(copied) - cut]), position=str(place), complete=False)
        world.pod("r", "load", stamped(lines[3:], first=3))
        for tail in range(10):
            result = await world.tidemill("logs", "r", "load", *[f"--tail={tail}"] * bool(tail))
            assert (result.out, result.err) == (b"".join(lines[-tail:]).decode(), "")


@pytest.mark.parametrize(
    ("stored_up_to", "shown"), [(None, [0, 3, 4]), (0, [0, 3, 4]), (2, range(5)), (3, range(5)), (4, range(5))]
)
def test_the_log_of_an_airflow_attempt_has_each_of_its_pods_once(scene, stored_up_to, shown):
    def printed(checks):
        return [b"pod %d\n" % check for check in checks]

    @scene
    async def _(world):
        await world.workflow(tasks=[{"name": "load", "image": "airflow", "airflow": {"file": "/d.py", "dag": "d"}}])
        await world.run("r", live=True, tasks={"load": DONE | {"check": 4}})
        for check in (0, 3, 4):
            world.pod("r", "load", stamped(printed([check])))
            name = job_name("r", "uid-r", "load", 1, None, check)
            pod, world.logs[name] = world.objects["pods"].pop("r-load-1"), world.logs.pop("r-load-1")
            world.add("pods", pod | {"metadata": pod["metadata"] | {"name": name, "ownerReferences": [{"name": name}]}})
        if stored_up_to is not None:
            last = {"pod": job_name("r", "uid-r", "load", 1, None, stored_up_to), "check": stored_up_to}
            await world.log("r", "load", b"".join(printed(range(stored_up_to + 1))), **last)
        result = await world.tidemill("logs", "r", "load")
        assert (result.out, result.err) == (b"".join(printed(shown)).decode(), "")


@pytest.mark.parametrize("tail", [[], ["--tail=3"]])
def test_what_the_kubelet_drops_is_taken_from_a_server_that_had_yet_to_write_it(scene, tail):
    @scene
    async def _(world):
        await world.workflow()
        await world.run("r", live=True)
        place = Place()
        await world.log("r", "load", place.take(stamped([b"a\n"])), position=str(place), complete=False)
        world.pod("r", "load", stamped([b"c\n"], first=2))

        async def write():
            del world.as_a_log_is_read
            await world.log("r", "load", place.take(stamped([b"b\n"], first=1)), position=str(place), complete=False)

        world.as_a_log_is_read = write
        result = await world.tidemill("logs", "r", "load", *tail)
        assert (result.out, result.err) == ("a\nb\nc\n", "")


def test_a_tail_does_not_read_all_that_the_server_has_yet_to_copy(scene):
    @scene
    async def _(world):
        await world.workflow()
        await world.run("r", live=True)
        place, lines = Place(), [b"%d\n" % number for number in range(50)]
        await world.log("r", "load", place.take(stamped(lines[:1])), position=str(place), complete=False)
        world.pod("r", "load", stamped(lines))
        assert (await world.tidemill("logs", "r", "load", "--tail=2")).out == "48\n49\n"
        assert world.log_queries and all("tailLines" in query for query in world.log_queries)


def test_a_tail_from_the_pod_still_tells_of_a_gap_in_the_stored_part(scene):
    @scene
    async def _(world):
        await world.workflow()
        await world.run("r", live=True)
        place, lines = Place(), [b"%d\n" % number for number in range(50)]
        copied = place.take(stamped(lines[:1]))
        await world.log("r", "load", copied, position=str(place), complete=False, gap="its node was lost")
        world.pod("r", "load", stamped(lines))
        result = await world.tidemill("logs", "r", "load", "--tail=2")
        assert result.out == "48\n49\n" and "its node was lost" in result.err


def test_a_log_with_a_gap_says_so(scene):
    @scene
    async def _(world):
        await world.workflow()
        await world.run("r", live=True, tasks={"load": DONE | {"attempt": 4}})
        await world.log("r", "load", b"one", 1, gap="its node was lost")
        await world.log("r", "load", b"two\n", 2, complete=False)
        place = Place()
        await world.log("r", "load", place.take(stamped([b"three\n"])), 3, str(place), complete=False)
        world.pod("r", "load", stamped([b"later\n"], first=50), 3)
        world.served.health = {"ok": False, "cause": "full"}
        for attempt, text, why in (
            (1, "one", "node was lost"),
            (2, "two\n", "its end"),
            (3, "three\nlater\n", "rotated"),
        ):
            result = await world.tidemill("logs", "r", "load", f"--attempt={attempt}")
            assert (result.code, result.out) == (0, text)
            assert "may be missing" in result.err
            assert why in result.err
        result = await world.tidemill("logs", "r", "load")
        assert result.code == 1
        assert "the store has no log of it" in result.err


def test_a_pruned_run_has_its_outputs_attempts_and_logs(scene):
    @scene
    async def _(world):
        await world.workflow()
        await world.run("r", tasks={"extract": DONE | {"output": 7}, "load": DONE | {"attempt": 2}})
        await world.log("r", "extract", b"out\n")
        told = {"image": "busybox", "command": ["load", "a b"], "startedAt": "2024-03-01T00:00:01Z"}
        await world.log("r", "load", b"bad\n", 1, exitCode=3, **told)
        await world.log("r", "load", b"good\n", 2, exitCode=0, **told)
        assert (await world.tidemill("output", "r", "extract")).out == "7\n"
        assert (await world.tidemill("logs", "r", "-f")).out == "==> extract <==\nout\n==> load (attempt 2) <==\ngood\n"
        assert (await world.tidemill("status", "r", "--watch")).code == 0
        shown = (await world.tidemill("status", "r", "load")).out.splitlines()
        assert shown[1].split()[:4] == ["1", "Failed", "2024-03-01T00:00:01Z", "3"]
        assert shown[-2:] == ["Attempts 1, 2, in busybox:", "  load 'a b'"]


@pytest.mark.parametrize("state", ["down", "silent", "absent"])
def test_live_runs_are_read_whatever_becomes_of_the_server(scene, monkeypatch, state):
    monkeypatch.setattr(seam, "_SIGN_OF_LIFE_SECONDS", 0.01)
    monkeypatch.setattr(seam, "_DOUBT_SECONDS", 0.01)
    monkeypatch.setattr(seam, "_PATIENT_SECONDS", 0.02)

    @scene
    async def _(world):
        await world.workflow()
        await world.run("old")
        await world.run("new", EPOCH + DAY, live=True, tasks={"load": DONE})
        world.add("controllerrevisions", {"metadata": {"name": "orders-r"}, "data": {"spec": {"tasks": TASKS}}})
        world.pod("new", "load", stamped([b"hello\n"]))
        world.server_is = state
        assert (await world.tidemill("status", "orders")).err == ""
        log, (shown, note) = await world.tidemill("logs", "orders", "load"), await world.listed()
        assert (log.code, log.out, shown) == (0, "hello\n", ["new"])
        assert log.err.count("may be missing") == note.count("may be missing") == (state != "absent")
        assert ("has no run" in (await world.tidemill("status", "orders@2024-03-01")).err) == (state == "absent")
        found = await world.tidemill("logs", "orders", "--grep", "hello")
        assert (found.code, found.out) == (0 if state == "absent" else 2, "new:load:1:1:hello\n")


def test_grep_searches_every_attempt_of_live_and_stored_runs(scene):
    @scene
    async def _(world):
        await world.workflow()
        for day in range(3):
            await world.run(
                f"r{day}", EPOCH + day * DAY, live=day == 1, tasks={"extract": DONE, "load": DONE | {"attempt": 2}}
            )
            await world.log(f"r{day}", "extract", b"a.b\n")
            await world.log(f"r{day}", "load", b"axb\nERROR a.b", 1)
            await world.log(f"r{day}", "load", b"fine\n", 2, complete=day != 1)
        world.pod("r1", "load", b"", 2)

        async def grep(*arguments):
            result = await world.tidemill("logs", *arguments)
            return result.code, result.out.splitlines()

        each = ("extract:1:1:a.b", "load:1:2:ERROR a.b")
        assert await grep("orders", "--grep", "a.b") == (0, [f"r{day}:{line}" for day in range(3) for line in each])
        ranged = await grep("orders", "load", "--grep=error", "-i", "--from=2024-03-02", "--to=2024-03-03")
        assert ranged == (0, [f"r{day}:{each[1]}" for day in (1, 2)])
        assert await grep("orders@2024-03-01", "extract", "--grep=a.b") == (0, [f"r0:{each[0]}"])
        assert await grep("orders", "load", "--attempt=2", "--grep=a.b") == (1, [])
        assert await grep("orders", "--grep=error") == (1, [])
        for wrong in (["orders", "lod"], ["order"], ["orders", "--from=2024-03-02", "--to=2024-03-01"]):
            assert await grep(*wrong, "--grep=a") == (2, [])


@pytest.mark.parametrize("live", [False, True])
def test_grep_names_the_logs_that_it_could_not_search_whole(scene, live):
    @scene
    async def _(world):
        await world.workflow()
        await world.run("r", live=live, tasks={"extract": DONE, "load": DONE | {"attempt": 2}})
        await world.log("r", "extract", b"fine\n")
        await world.log("r", "load", b"", 1, gap="it was rotated")
        await world.log("r", "load", b"begun\n", 2, complete=False)

        found = await world.tidemill("logs", "orders", "--grep=error")
        assert (found.code, found.out, found.err.count("may be missing")) == (1, "", 2)
        assert "r: part of the log of load, attempt 1, may be missing: it was rotated" in found.err
        assert "attempt 2, may be missing: its pod is gone" in found.err
        assert "missing" not in (await world.tidemill("logs", "orders", "extract", "--grep=error")).err
        assert "rotated" not in (await world.tidemill("logs", "orders", "--attempt=2", "--grep=error")).err


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("live", [False, True])
def test_files_lists_and_downloads_those_of_the_attempt_that_succeeded(scene, tmp_path, live):
    left = {
        "a.csv": b"a\n",
        "big": bytes(range(256)) * 20_000,
        "d/[b].csv": b"b\n",
        "d/empty": b"",
        "run": b"#!/bin/sh",
    }

    @scene
    async def _(world):
        await world.workflow()
        await world.run("r", live=live, tasks={"extract": DONE | {"attempt": 2}, "load": DONE | {"phase": "Failed"}})
        for task in ("extract", "load"):
            await world.files("r", task, {"failed": b""})
        await world.files("r", "extract", left, attempt=2)

        listed = await world.tidemill("files", "orders@2024-03-01", "extract", "-o", "json")
        assert json.loads(listed.out) == [{"path": path, "size": len(data)} for path, data in left.items()]
        assert "4.9 MiB   big" in (await world.tidemill("files", "r", "extract")).out
        for number, (paths, chosen) in enumerate(
            (((), left), (("*.csv",), ("a.csv", "d/[b].csv")), (("./d/", "d/[b].csv"), ("d/[b].csv", "d/empty")))
        ):
            await world.tidemill("files", "r", "extract", *paths, "--to", str(folder := tmp_path / f"out/{number}"))
            assert tree(folder) == {name: left[name] for name in chosen}
        assert [path.name for path in (tmp_path / "out/0").glob("[arb]*") if path.stat().st_mode & 0o100] == ["run"]
        assert (await world.tidemill("files", "r", "extract", "a.csv", "--to", "-")).out == "a\n"

        for arguments, words in (
            (("load",), "no attempt succeeded"),
            (("extract", "x"), "has no file x; it has a.csv"),
        ):
            refused = await world.tidemill("files", "r", *arguments)
            assert (refused.code, words in refused.err) == (1, True)


def test_files_of_a_for_each_task_have_a_folder_for_each_index(scene, tmp_path):
    @scene
    async def _(world):
        await world.workflow(tasks=[TASKS[0] | {"forEach": [1, 2, 3, 4]}, TASKS[1]])
        instances = {"0-2": DONE, "3": DONE | {"phase": "Failed"}}
        await world.run("r", tasks={"extract": {"phase": "Failed", "count": 4, "instances": instances}, "load": DONE})
        for index in (0, 2, 3):
            await world.files("r", "extract", {"n": b"%d" % index}, index)

        whole = await world.tidemill("files", "r", "extract", "--to", str(tmp_path / "all"))
        assert (tree(tmp_path / "all"), "extract[1] have expired" in whole.err) == ({"0/n": b"0", "2/n": b"2"}, True)
        assert (await world.tidemill("files", "r", "extract[2]", "n", "--to", "-")).out == "2"
        assert "have expired, or it keeps none" in (await world.tidemill("files", "r", "load")).err


def test_files_replaces_nothing_unasked_and_writes_only_in_its_folder(scene, tmp_path):
    folder, outside = tmp_path / "out", tmp_path / "outside"
    folder.mkdir()
    outside.mkdir()
    (outside / "kept").write_bytes(b"mine")

    @scene
    async def _(world):
        async def download(*options):
            return await world.tidemill("files", "r", "extract", "--to", str(folder), *options)

        await world.workflow()
        await world.run("r")
        head = await world.files("r", "extract", {"a": b"a", "d/b": b"b", "z": b"z"})
        (folder / "z").symlink_to(outside / "kept")
        assert "already has z" in (await download()).err
        (folder / "d").symlink_to(outside)
        assert "is a link" in (await download("--force")).err
        assert not (folder / "a").exists()
        (folder / "d").unlink()
        assert (await download("--force")).code == 0
        assert tree(folder) == {"a": b"a", "d/b": b"b", "z": b"z"}

        for name in ("../outside/new", str(outside / "new")):
            listing = gzip.compress(json.dumps([name, 1, 512, False]).encode() + b"\n")
            await world.served.stored.objects.put(
                head.key, replace(head, body=head.body[: head.size] + listing).written()
            )
            assert "not a plain path" in (await download("--force")).err
        assert tree(outside) == {"kept": b"mine"}
