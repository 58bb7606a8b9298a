"""`tidemill logs` for attempts that ran on a worker, from its pod and from the store."""

from tests.integration import test_reading_the_past
from tests.integration.test_reading_the_past import DONE, stamped
from tests.unit.test_worker_log import SECRET, attempt, line
from tidemill.api import names
from tidemill.engine.jobs.worker_job import worker_name
from tidemill.kube.log_place import Place
from tidemill.runner.worker_log import Cutter
from tidemill.runner.worker_protocol import SECRET_VARIABLE

scene = test_reading_the_past.scene
TASK = {"name": "load", "image": "busybox", "shell": "true", "workers": 2}


def add_worker(world, number, lines, first=0, job=None):
    labels, owner = {names.RUN_LABEL: "r", names.WORKER_LABEL: str(number)}, job or worker_name("r", "uid-r", number)
    metadata = {"name": f"w{number}", "labels": labels, "creationTimestamp": "2999-01-01T00:00:00Z"}
    main = {"name": "main", "image": "busybox", "env": [{"name": SECRET_VARIABLE, "value": SECRET}]}
    world.add("pods", {"metadata": metadata | {"ownerReferences": [{"name": owner}]}, "spec": {"containers": [main]}})
    world.logs[f"w{number}"] = stamped(lines, first)


def test_ten_thousand_logs_take_one_request_to_each_worker(scene):
    @scene
    async def _(world):
        count, requests = 10_000, []

        async def note():
            requests.append(1)

        await world.workflow(tasks=[TASK | {"forEach": f"range({count}) | list"}])
        await world.run("r", live=True, tasks={"load": DONE | {"count": count, "instances": {f"0-{count - 1}": DONE}}})
        add_worker(world, 0, attempt(3, b"item of a stranger\n", task="load").splitlines(keepends=True), job="other")
        for number in (1, 2):
            log = b"".join(attempt(index, b"item %d\n" % index, task="load") for index in range(number - 1, count, 2))
            add_worker(world, number, log.splitlines(keepends=True))
        world.as_a_log_is_read = note
        printed = (await world.tidemill("logs", "r")).out.splitlines()
        assert [each for each in printed if each.startswith("item")] == [f"item {index}" for index in range(count)]
        assert len(requests) == 2


def test_the_store_has_the_start_of_a_log_that_was_rotated(scene):
    printed = [b"line %d\n" % at for at in range(8)]
    lines = [line("log load..1.1 100"), *printed, line("running load..1.1 100")]

    @scene
    async def _(world):
        await world.workflow(tasks=[TASK])
        await world.run("r", phase="Running", live=True, tasks={"load": DONE | {"phase": "Running", "worker": 1}})
        add_worker(world, 1, lines[4:], first=4)
        alone = await world.tidemill("logs", "r", "load")
        assert (alone.out, "may be missing" in alone.err) == (b"".join(printed[3:]).decode(), True)

        place, cutter = Place(), Cutter(SECRET)
        (copied,) = cutter.feed(place.take(stamped(lines[:6])))
        await world.log("r", "load", bytes(copied.text), position=f"{place}\n{cutter}", complete=False)
        for tail in (0, 1, 3, 4, 9):
            result = await world.tidemill("logs", "r", "load", *[f"--tail={tail}"] * bool(tail))
            assert (result.out, result.err) == (b"".join(printed[-tail:]).decode(), "")
