"""Large outputs, from a pod's log to the tasks that read them, and `onOutOfMemory`."""

import json
from base64 import b64encode
from hashlib import sha256
from random import Random
from textwrap import wrap

import pytest

from dev.sim import Behaviour, Faults, Simulation, crash_points
from tidemill.api import kinds
from tidemill.protocol import OUTPUT_LINE, OUTPUT_LINE_LENGTH

FILES = [f"données/{number}.csv" for number in range(3000)]
TASKS = [
    {"name": "list", "shell": "work"},
    {"name": "pause", "dependsOn": ["list"], "wait": {"delay": "1m"}},
    {"name": "read", "dependsOn": ["pause"], "shell": "work", "env": {"LAST": "{{ tasks.list.output | last }}"}},
]


def writing(value, *, logged=True):
    data = json.dumps(value, ensure_ascii=False).encode()
    log = "".join(f"{OUTPUT_LINE}{line}\n" for line in wrap(b64encode(data).decode(), OUTPUT_LINE_LENGTH))
    behaviour = Behaviour(output=f"{OUTPUT_LINE}{len(data)} {sha256(data).hexdigest()}  -\n", log=log * logged)
    return lambda job: behaviour if job.task == "list" else Behaviour()


def play(behave, tasks, faults=None, seed=0):
    with Simulation(behave, faults=faults, seed=seed) as sim:
        sim.workflow("w", tasks)
        return sim, sim.finish(sim.start_run("w"))


def arrives(faults, seed=0):
    sim, status = play(writing(FILES), TASKS, faults, seed)
    assert [each.job.env.get("LAST") for each in sim.containers] == [None, FILES[-1]], status
    assert len(json.dumps(status)) < 4000
    return sim


def test_a_large_output_arrives_after_a_crash_at_any_write():
    for faults in crash_points(arrives):
        arrives(faults)


@pytest.mark.parametrize("seed", range(15))
def test_a_large_output_arrives_under_random_faults(seed):
    arrives(Faults.drawn(Random(seed)), seed)


@pytest.mark.parametrize(("tasks", "phase"), [(TASKS, "Failed"), (TASKS[:1], "Succeeded")])
def test_a_lost_log_fails_the_task_only_if_its_output_is_read(tasks, phase):
    state = play(writing(FILES, logged=False), tasks)[1]["tasks"]["list"]
    assert (state["phase"], state["reason"]) == (phase, "OutputLost")


def test_a_value_too_big_for_a_variable_names_the_variable_and_is_not_retried():
    reader = {**TASKS[2], "retries": 3, "env": {"ALL": "{{ tasks.list.output }}"}}
    state = play(writing("é" * 70_000), [*TASKS[:2], reader])[1]["tasks"]["read"]
    assert (state["reason"], state["attempt"]) == ("TemplateError", 1)
    assert "ALL would be 140,004 bytes" in state["message"]


def test_a_deleted_store_says_so_and_a_rerun_mends_it():
    with Simulation(writing(FILES)) as sim:
        sim.workflow("w", TASKS)
        run = sim.start_run("w")
        sim.run_for(30)
        sim.stop_operators()
        sim.delete(kinds.REVISION, sim.status(kinds.RUN, run)["stored"][0]["name"])
        sim.start_operator()
        assert "rerun that task" in sim.finish(run)["tasks"]["read"]["message"]
        sim.request(run, "Rerun", tasks=["list"])
        sim.run_for(600)
        assert sim.status(kinds.RUN, run)["phase"] == "Succeeded"


def memory_of_attempts(resources, rule, killed, exit_code=1):
    task = {"name": "a", "shell": "work", "retries": 3, "resources": resources, "onOutOfMemory": rule}
    sim, _ = play(lambda job: Behaviour(exit_code=exit_code, out_of_memory=job.attempt in killed), [task])
    given = [each.job.body["spec"]["template"]["spec"]["containers"][0]["resources"] for each in sim.containers]
    return [tuple(side["memory"] for side in each.values()) for each in given]


def test_memory_grows_only_after_a_kill_and_only_so_far():
    resources = {"requests": {"memory": "256Mi", "cpu": "1"}, "limits": {"memory": "1Gi"}}
    assert memory_of_attempts(resources, {"upTo": "3Gi"}, killed=(1, 3)) == [
        ("256Mi", "1Gi"),
        ("512Mi", "2048Mi"),
        ("512Mi", "2048Mi"),
        ("1024Mi", "3072Mi"),
    ]


def test_a_kill_that_the_runtime_reports_as_an_error_counts_only_under_a_memory_limit():
    grown = memory_of_attempts({"limits": {"memory": "1Gi"}}, {"upTo": "4Gi"}, killed=(), exit_code=137)
    assert grown == [("1Gi",), ("2048Mi",), ("4096Mi",), ("4096Mi",)]
    assert memory_of_attempts({"requests": {"memory": "1Gi"}}, {"upTo": "4Gi"}, (), exit_code=137) == [("1Gi",)] * 4


def test_a_request_never_outgrows_its_limit():
    resources = {"requests": {"memory": "600M"}, "limits": {"memory": "1G"}}
    assert memory_of_attempts(resources, {"upTo": "1G"}, killed=(1,))[1] == ("953Mi", "1G")
