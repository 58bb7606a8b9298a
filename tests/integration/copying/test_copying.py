"""What the server stores when it is stopped, the store is full, a node is lost or a pod is not what it seems."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta
from functools import wraps
from random import Random

import pytest

from tests.archives import archive_of, code_upload, files_upload
from tests.integration.copying.scene import Scene, Volume
from tests.unit.test_watches import until
from tidemill.api import kinds, limits, names
from tidemill.kube import pod_log
from tidemill.server import health
from tidemill.server.copying import log_buffer, pod_copy, run_copy
from tidemill.server.copying.pod_copy import POD_GONE
from tidemill.store.records import Attempt
from tidemill.store.uploads import Uploads


@pytest.fixture
def scene(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(log_buffer, "FLUSH_EVERY", 0.02)
    monkeypatch.setattr(health, "CHECK_AGAIN_AFTER", 0.02)
    monkeypatch.setattr(health, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(run_copy, "PODS_LAG", 0.05)
    # A slow machine must not make a log look as if it had been read late.
    monkeypatch.setattr(pod_copy.PodCopy, "_may_lack_start", lambda self: False)
    yield Scene(tmp_path / "store")
    assert not [each.exc_text for each in caplog.get_records("call") if each.levelno >= logging.ERROR]


def played(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


@played
async def test_what_exists_is_stored_with_one_request_a_pod_and_one_write_a_run(scene):
    uid = scene.start()
    scene.ran("p", "t", b"\xff\x00one\ntidemill-output:aGk=\nno newline")
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
    assert await scene.log(uid, "t") == b"\xff\x00one\nno newline"
    assert (await scene.record(uid, "t")).items() >= {"exitCode": 0, "command": ["echo", "p"], "node": "n"}.items()
    assert await scene.stored.get_revision("r-v1")
    async with scene.serving():
        scene.start("later")
        scene.finish("later")
        await until(lambda: scene.is_marked("later"))
    assert (scene.requests, scene.writes) == ({"p": 1}, 2)


@played
async def test_a_log_is_stored_once_however_often_the_server_is_stopped(scene):
    uid, random, printed = scene.start(), Random(1), b""
    scene.add_pod("p", "t")
    for turn in range(12):
        async with scene.serving():
            for _ in range(3):
                scene.print("p", text := b"%d\n" % turn * random.choice([1, 2000]) + b"unfinished t")
                printed += text
                await asyncio.sleep(random.random() / 30)
    scene.exit("p")
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
    assert await scene.log(uid, "t") == printed
    assert "gap" not in await scene.record(uid, "t")


@played
async def test_a_run_that_was_marked_for_another_store_is_copied_again(scene, tmp_path):
    uid = scene.start()
    scene.ran("p", "t", b"hello\n")
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
    scene.volume = Volume(tmp_path / "another")
    async with scene.serving():
        await scene.has_run("Succeeded")
    assert (await scene.log(uid, "t"), scene.writes) == (b"hello\n", 1)


@played
async def test_only_the_pods_of_the_runs_job_count_and_each_of_those_once(scene):
    uid = scene.start()
    scene.ran("copy", "t", b"forged\n", job={"name": "other-1-0123456789"})
    scene.ran("first", "t", b"first\n")
    async with scene.serving():
        await scene.has_ended(uid, "t")
        scene.ran("impostor", "t", b"forged\n", job={"uid": uid})
        scene.ran("second", "t", b"second\n")
        await scene.has_log(uid, "t", b"first\nsecond\n")
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
    assert await scene.log(uid, "t") == b"first\nsecond\n"


@played
async def test_a_sensor_keeps_its_latest_check(scene):
    uid = scene.start()
    async with scene.serving():
        for check in (1, 2):
            scene.ran(f"p{check}", "t", b"check %d\n" % check, check=check)
            await scene.has_log(uid, "t", b"check %d\n" % check)
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
    assert (await scene.log(uid, "t"), (await scene.record(uid, "t"))["check"]) == (b"check 2\n", 2)


@pytest.mark.parametrize("checks", [(0, 1, 2), (0, 2, 3)])
@played
async def test_the_pods_of_an_airflow_attempt_add_to_one_log_that_names_a_missed_one(scene, checks):
    uid, main = scene.start(), {"name": "main", "env": [{"name": "TIDEMILL_AIRFLOW", "value": "{}"}]}
    scene.ran("p0", "t", b"pod 0\n", spec={"containers": [main]})
    async with scene.serving():
        await scene.has_ended(uid, "t")
    for check in checks[1:]:
        scene.ran(f"p{check}", "t", b"pod %d\n" % check, check=check, spec={"containers": [main]})
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
    assert await scene.log(uid, "t") == b"".join(b"pod %d\n" % check for check in checks)
    assert ("gap" in await scene.record(uid, "t")) == (1 not in checks)


@pytest.mark.parametrize(("fields", "log"), [({}, b"broke\n"), ({"envFrom": [{"secretRef": {"name": "s"}}]}, b"")])
@played
async def test_a_failed_init_container_gives_the_log_unless_it_has_secrets(scene, fields, log):
    uid = scene.start()
    scene.add_pod("p", "t", spec={"initContainers": [{"name": "prepare", **fields}]})
    scene.print("p", b"broke\n", "prepare")
    exit = {"terminated": {"exitCode": 2, "finishedAt": "2024-03-05T00:00:00Z"}}
    scene.set_pod_status("p", {"phase": "Failed", "initContainerStatuses": [{"name": "prepare", "state": exit}]})
    async with scene.serving():
        assert (await scene.has_ended(uid, "t"))["reason"] == "InitContainerFailed"
    assert await scene.log(uid, "t") == log


@played
async def test_a_lost_node_holds_up_no_other_log_and_no_mark_for_good(scene, monkeypatch):
    lost, uid = scene.start("lost"), scene.start()
    for number in range(40):
        scene.ran(f"p{number}", f"t{number}", b"never read\n", run="lost", node="lost")
    scene.add_pod("still-running", "t", run="lost", node="lost")
    scene.ran("p", "t", b"read\n")
    scene.finish("lost")
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
        await scene.has_run("Succeeded", "lost")
        assert not scene.is_marked("lost")
    assert await scene.log(uid, "t") == b"read\n"
    monkeypatch.setattr(pod_log, "LONGEST_SILENCE", 0.01)
    monkeypatch.setattr(limits, "MAX_UNREADABLE_LOG_SECONDS", 0.02)
    async with scene.serving():
        await until(lambda: scene.is_marked("lost"))
        assert scene.metric("logs_lost_total") == 41
    assert "node has sent nothing" in (await scene.record(lost, "t"))["gap"]


@pytest.mark.parametrize("room", [0, 100])
@played
async def test_a_full_store_is_reported_and_caught_up_with(scene, room):
    async with scene.serving():
        scene.volume.room, uid = room, scene.start()
        scene.ran("p", "t", b"hello\n")
        scene.finish()
        await until(lambda: scene.metric("failing", cause="full"))
        assert (scene.server.health.report()["cause"], scene.is_marked()) == ("full", False)
        scene.volume.room = None
        await until(lambda: scene.is_marked() and scene.server.health.report()["ok"])
        assert (await scene.log(uid, "t"), scene.metric("failing")) == (b"hello\n", 0)


@played
async def test_pods_that_went_while_no_server_watched_are_recorded_as_gaps(scene):
    uid = scene.start()
    scene.add_pod("p", "begun")
    scene.print("p", b"begun\n")
    async with scene.serving():
        await scene.has_log(uid, "begun", b"begun\n")
    scene.ran("q", "unseen", b"lost\n")
    scene.remove_pod("p")
    scene.remove_pod("q")
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
        assert scene.metric("logs_lost_total", namespace="a") == 2
    assert [(await scene.record(uid, task))["gap"] for task in ("begun", "unseen")] == [POD_GONE] * 2
    assert await scene.log(uid, "begun") == b"begun\n"


@played
async def test_past_its_bound_a_deleted_pod_is_dropped_and_counted(scene, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DELETED_BYTES", 0)
    scene.volume.room, uid = 0, scene.start()
    scene.ran("p", "t", b"lost\n")
    async with scene.serving():
        await until(lambda: scene.metric("logs_pending"))
        scene.remove_pod("p")
        await until(lambda: not scene.metric("logs_pending"))
        scene.volume.room = None
        scene.finish()
        await until(scene.is_marked)
        assert (scene.metric("logs_lost_total"), (await scene.record(uid, "t"))["gap"]) == (1, POD_GONE)


@pytest.mark.parametrize(("is_watched", "message"), [(True, "before it ended"), (False, "how it ended is not known")])
@played
async def test_a_run_that_is_deleted_in_flight_is_stored_as_ended(scene, is_watched, message):
    uid = scene.start()
    scene.add_pod("p", "t")
    scene.print("p", b"so far\n")

    def delete():
        scene.api.remove(uid)
        scene.remove_pod("p")

    async with scene.serving():
        await scene.has_run("Running")
        await scene.has_log(uid, "t", b"so far\n")
        if is_watched:
            delete()
            await scene.has_run("Cancelled")
            await scene.has_ended(uid, "t")
    if not is_watched:
        delete()
    async with scene.serving():
        run = await scene.has_run("Cancelled")
        await scene.has_ended(uid, "t")
    assert message in run["status"]["message"]
    assert run["status"]["tasks"]["t"]["phase"] == "Cancelled"
    assert await scene.stored.get_revision("r-v1")


@played
async def test_a_run_is_not_stored_for_a_later_namespace_of_the_same_name(scene):
    scene.start("old")
    scene.finish("old")
    scene.namespace = {"uid": "second", "creationTimestamp": "2025-01-01T00:00:00Z"}
    scene.api.find(scene.start())["metadata"]["creationTimestamp"] = "2025-01-01T00:00:00Z"
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
    assert await scene.stored.get_run("old") is None
    assert scene.api.get(kinds.RUN, "a", "old") and not scene.is_marked("old")


@played
async def test_one_off_runs_are_left_out_of_history_but_not_a_run_that_only_has_the_label(scene):
    for name, workflow in (("build", "tidemill-build-1"), ("labelled", "w")):
        scene.start(name, workflow, {names.BUILD_LABEL: "task"})
        scene.finish(name)
    scene.start("doctor", "tidemill-doctor-1", {names.DOCTOR_LABEL: "task"})
    scene.finish("doctor")
    async with scene.serving():
        await until(lambda: all(map(scene.is_marked, ("build", "labelled", "doctor"))))
    assert [run["metadata"]["name"] for run in (await scene.stored.list_runs()).runs] == ["labelled"]


@played
async def test_the_server_collects_what_no_workflow_and_no_live_run_needs(scene, monkeypatch):
    class LongAgo(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(UTC) - timedelta(days=30)

    uploads, heads = Uploads(scene.stored, 2**20), {}
    with monkeypatch.context() as patch:
        patch.setattr("tidemill.store.uploads.datetime", LongAgo)
        for name in ("of a workflow", "of a run", "of nothing"):
            heads[name] = await uploads.put(code_upload(archive_of({"a": name.encode()})))
        running = scene.start("running", spec={"code": {"archive": heads["of a run"].sha256}})
        for name, uid in (("running", running), ("ended", scene.start("ended"))):
            heads[name] = await uploads.put(files_upload(Attempt(uid, "t", None, 1), archive_of({"a": b""})))
    scene.finish("ended")
    spec = {"code": {"archive": heads["of a workflow"].sha256}}
    scene.api.create(kinds.WORKFLOW, "a", {"metadata": {"name": "w"}, "spec": spec})
    async with scene.serving():
        await until(lambda: scene.metric("used_bytes"))
    kept = [name for name, head in heads.items() if await scene.stored.archive(head.key)]
    assert (kept, scene.metric("used_bytes")) == (["of a workflow", "of a run", "running"], 3 * 8192)
