"""The largest runs finish, and their status fits at every write."""

from base64 import b64encode
from datetime import timedelta
from hashlib import sha256
from textwrap import wrap

import orjson

from dev.sim import Behaviour, Faults, Simulation
from dev.sim.simulation import START
from tests.simulation.pipelines import task
from tidemill.api import kinds
from tidemill.api.limits import MAX_STATUS_BYTES
from tidemill.api.times import format_time, parse_time
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.common.status import size_of
from tidemill.engine.run.size_limit import shrink_to_limit
from tidemill.engine.task import for_each
from tidemill.engine.task.table import TaskTable
from tidemill.protocol import OUTPUT_LINE, OUTPUT_LINE_LENGTH


def finish(sim, tasks, **spec):
    sizes = []
    sim.store.subscribe(kinds.RUN, lambda _, run, __: sizes.append(size_of(run.get("status"))))
    sim.workflow("w", tasks, **spec)
    status = sim.finish(sim.start_run("w"))
    assert max(sizes) <= MAX_STATUS_BYTES
    return status


def large(behave):
    return Simulation(behave, faults=Faults(watch_batch=2))


def printing(value):
    """What a script's wrapper does with a large output."""
    data = orjson.dumps(value)
    log = "".join(f"{OUTPUT_LINE}{line}\n" for line in wrap(b64encode(data).decode(), OUTPUT_LINE_LENGTH))
    return Behaviour(output=f"{OUTPUT_LINE} {len(data)} {sha256(data).hexdigest()}", log=log)


def test_3000_listed_files_get_a_job_each():
    files = [f"s3://lake/orders/part-{number:05}.parquet" for number in range(3000)]
    with large(lambda job: printing(files) if job.task == "list" else Behaviour(output=job.env["FILE"])) as sim:
        tasks = [
            task("list"),
            task("load", "list", forEach="tasks.list.output", env={"FILE": "{{ item }}"}),
            task("check", "load", join=True, when="tasks.load.output == tasks.list.output"),
        ]
        assert finish(sim, tasks)["tasks"]["check"]["phase"] == "Succeeded"
        assert sorted(each.job.env["FILE"] for each in sim.containers[1:]) == files


def test_10000_items_fail_with_long_messages():
    with large(lambda job: Behaviour(exit_code=1, log=f"{job.name} went wrong " * 100)) as sim:
        status = finish(sim, [task("load", forEach="range(10000)")], maxActiveTasks=1000)
        assert (status["tasks"]["load"]["progress"], len(sim.containers)) == ("10000/10000", 10_000)
        assert status["message"].startswith("task load failed: item 0 (and 9999 more): exit code 1")
        assert "went wrong" in status["tasks"]["load"]["message"]


def test_5000_plain_tasks_with_the_longest_names():
    with large(lambda job: Behaviour()) as sim:
        status = finish(sim, [task(f"{number:x>100}") for number in range(5000)], maxActiveTasks=1000)
        assert (status["phase"], status["progress"], len(sim.containers)) == ("Succeeded", "5000/5000", 5000)


def test_10001_items_are_refused():
    with Simulation() as sim:
        status = finish(sim, [task("load", forEach="range(10001)")])
        assert "10,001 items, and the limit is 10,000" in status["message"]
        sim.workflow("literal", [task("load", forEach=list(range(10_001)))])
        sim.run_for(1)
        assert "the limit is 10,000" in sim.status(kinds.WORKFLOW, "literal")["conditions"][0]["message"]
        assert not sim.containers


def test_states_that_cannot_fit_fail_the_run():
    with Simulation() as sim:
        followers = [task(f"f{number + 1}", dependsOnEach=f"f{number}", join=True) for number in range(2)]
        status = finish(sim, [task("f0", forEach="range(10000)", when="index % 2", join=True), *followers])
        assert status["phase"] == "Failed"
        assert "do not fit in the run's status of 1 MiB" in status["message"]


def test_10000_retries_at_different_times_fit_and_none_comes_early():
    times = [START + timedelta(milliseconds=50 * number) for number in range(10_000)]
    retrying = {"phase": "Retrying", "attempt": 1, "failures": 1, "reason": "Error", "exitCode": 1}
    instances = for_each.pack([retrying | {"retryAt": format_time(time)} for time in times])
    status = {"tasks": {"load": {"phase": "Retrying", "count": 10_000, "instances": instances}}}
    tasks = TaskTable(status["tasks"])
    status["tasks"] = tasks.statuses
    shrink_to_limit(status, tasks, Effects(START))
    assert size_of(status) <= MAX_STATUS_BYTES
    for each, time in zip(for_each.unpack(status["tasks"]["load"]), times, strict=True):
        assert time <= parse_time(each["retryAt"]) < time + timedelta(minutes=1)
