"""The server stores a worker's log as those of its attempts, each byte once."""

from dev.bench.pod_status import pod_status
from tests.integration.copying import test_copying
from tests.integration.copying.test_copying import played
from tests.unit.test_watches import until
from tests.unit.test_worker_log import SECRET, attempt, line
from tidemill.api import kinds, names
from tidemill.engine.jobs.worker_job import worker_name
from tidemill.runner.worker_protocol import SECRET_VARIABLE
from tidemill.store.errors import StoreError

scene = test_copying.scene


def add_worker(scene, uid, pod="w", job=None):
    job = scene.api.create(kinds.JOB, "a", {"metadata": {"name": job or worker_name("r", uid, 1)}})["metadata"]
    main = {"name": names.MAIN_CONTAINER, "image": "busybox", "env": [{"name": SECRET_VARIABLE, "value": SECRET}]}
    metadata = {
        "name": pod,
        "labels": {names.RUN_LABEL: "r", names.WORKER_LABEL: "1"},
        "ownerReferences": [kinds.JOB.owner_reference(job["name"], job["uid"])],
    }
    scene.nodes[pod] = "n"
    scene.running.add(pod)
    scene.api.create(kinds.POD, "a", {"metadata": metadata, "spec": {"nodeName": "n", "containers": [main]}})
    scene.set_pod_status(pod, pod_status("running"))


@played
async def test_each_attempt_gets_its_own_log_and_record(scene):
    uid = scene.start()
    add_worker(scene, uid)
    add_worker(scene, uid, "forged", job="other")
    scene.print("forged", attempt("", b"forged", task="c"))
    scene.print("w", attempt("", b"no newline", task="a") + attempt("", b"bad\n", code=3, task="b"))
    scene.print("w", b"\n" + line("log killed..1.1 100") + b"last words\n")
    scene.exit("w")
    scene.exit("forged")
    scene.finish()
    async with scene.serving():
        await until(scene.is_marked)
    assert [each.attempt.task async for each in scene.stored.attempts(uid)] == ["a", "b", "killed"]
    assert [await scene.log(uid, task) for task in ("a", "b", "killed")] == [b"no newline", b"bad\n", b"last words\n"]
    wanted = {"exitCode": 3, "phase": "Failed", "pod": "w", "image": "busybox", "finishedAt": "1970-01-01T00:00:02Z"}
    record = await scene.record(uid, "b")
    assert (record | {"finishedAt": record["finishedAt"][:19] + "Z"}).items() >= wanted.items()
    assert "env" not in record
    assert (await scene.record(uid, "killed")).items() >= {"phase": "Failed", "complete": True}.items()


@played
async def test_a_server_that_dies_before_it_has_noted_its_place_doubles_nothing(scene, monkeypatch):
    uid, put = scene.start(), scene.volume.put

    async def without_place(key, data):
        if "worker" in key:
            raise StoreError("full", "the volume is full")
        await put(key, data)

    add_worker(scene, uid)
    scene.print("w", b"\n" + line("log long..1.1 100") + b"one\n")
    async with scene.serving():
        await scene.has_log(uid, "long", b"one")
    scene.print("w", b"two\n")
    monkeypatch.setattr(scene.volume, "put", without_place)
    async with scene.serving():
        await scene.has_log(uid, "long", b"one\ntwo")
    monkeypatch.setattr(scene.volume, "put", put)
    scene.print("w", b"three\n\n" + line("end long..1.1 0 100 200 - 0"))
    async with scene.serving():
        record = await scene.has_ended(uid, "long")
    assert (await scene.log(uid, "long"), record["phase"], record.get("gap")) == (
        b"one\ntwo\nthree\n",
        "Succeeded",
        None,
    )
