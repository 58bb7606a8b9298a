"""Retries, timeouts, disruptions, cancelling and the limit on tasks."""

from itertools import pairwise

import pytest

from dev.sim import Behaviour, Faults, Simulation
from tests.simulation.invariants import most_at_once
from tidemill.api import kinds
from tidemill.api.times import parse_time

HOUR = 3600


def task(name, *upstream, **settings):
    return {"name": name, "command": ["work"], "dependsOn": list(upstream), **settings}


def play(behave, tasks, faults=None, **spec):
    with Simulation(behave, faults=faults) as sim:
        sim.workflow("w", tasks, **spec)
        return sim, sim.finish(sim.start_run("w"))


def phases(status):
    return {name: state["phase"] for name, state in status["tasks"].items()}


def seconds(start, end):
    return (end - start).total_seconds()


@pytest.mark.parametrize(
    ("settings", "waits"),
    [
        ({}, [30, 30, 30, 30]),
        ({"retryDelay": "1m", "retryBackoff": 2}, [60, 120, 240, 480]),
        ({"retryDelay": "1m", "retryBackoff": 3, "maxRetryDelay": "5m"}, [60, 180, 300, 300]),
        ({"retryDelay": "2h", "retryBackoff": 2}, [2 * HOUR] * 4),
    ],
)
def test_retries_back_off(settings, waits):
    sim, status = play(lambda job: Behaviour(exit_code=3, log="no luck\n"), [task("a", retries=4, **settings)])

    # Each wait also holds the kubelet's report of the exit and the next pod's start, a second in all.
    gaps = [seconds(one.ended, following.started) for one, following in pairwise(sim.containers)]
    assert gaps == pytest.approx([wait + 1 for wait in waits], abs=0.5)
    state = status["tasks"]["a"]
    assert (status["phase"], state["attempt"], state["exitCode"]) == ("Failed", 5, 3)
    assert state["message"].endswith("no luck")


def test_a_retry_that_succeeds_hands_its_output_on():
    tasks = [task("a", retries=5), task("b", "a", env={"GOT": "{{ tasks.a.output }}"})]
    sim, status = play(lambda job: Behaviour(int(job.task == "a" and job.attempt < 3), output=f"n{job.attempt}"), tasks)

    assert [(each.job.task, each.job.attempt) for each in sim.containers] == [("a", 1), ("a", 2), ("a", 3), ("b", 1)]
    assert (status["phase"], sim.containers[-1].job.env["GOT"]) == ("Succeeded", "n3")


def test_a_restart_does_not_move_a_retry():
    with Simulation(lambda job: Behaviour(exit_code=1)) as sim:
        sim.workflow("w", [task("a", retries=1, retryDelay="10m")])
        run = sim.start_run("w")
        sim.run_for(200)
        sim.stop_operators()
        sim.run_for(200)
        sim.start_operator()
        sim.finish(run)

    first, second = sim.containers
    assert seconds(first.ended, second.started) == pytest.approx(601, abs=0.5)


def test_the_next_task_starts_before_the_pod_has_succeeded():
    with Simulation() as sim:
        sim.workflow("w", [task("a"), task("b", "a")])
        sim.start_run("w")
        sim.run_until(lambda: len(sim.objects(kinds.JOB)) == 2)

        (pod,) = sim.objects(kinds.POD, "tidemill.dev/task=a")
        assert pod["status"]["phase"] == "Running"


@pytest.mark.parametrize("stop_code", [143, 0])
def test_a_timeout_stops_each_attempt_and_keeps_its_pod(stop_code):
    behaviour = Behaviour(duration=HOUR, start_delay=100, stop_code=stop_code)
    sim, status = play(lambda job: behaviour, [task("a", timeout="1m", retries=1)])

    assert [60 <= seconds(each.started, each.ended) < 62 for each in sim.containers] == [True, True]
    assert (status["phase"], status["tasks"]["a"]["reason"]) == ("Failed", "Timeout")
    assert len(sim.objects(kinds.POD)) == 2


def test_a_retry_waits_for_a_pod_that_is_slow_to_stop():
    sim, _ = play(
        lambda job: Behaviour(duration=HOUR, stop_delay=HOUR), [task("a", timeout=5, retries=1, retryDelay=1)]
    )

    first, second = sim.containers
    assert first.exit_code == 137
    assert second.started > first.ended


def test_a_task_that_cannot_start_fails_with_the_clusters_reason():
    behaviour = Behaviour(start_delay=5 * HOUR, waiting="ImagePullBackOff")
    sim, status = play(lambda job: behaviour, [task("a", startTimeout="2m")])

    assert status["tasks"]["a"]["reason"] == "StartTimeout"
    assert "ImagePullBackOff" in status["tasks"]["a"]["message"]
    assert 120 <= seconds(parse_time(status["startedAt"]), parse_time(status["finishedAt"])) < 125
    assert sim.containers == []


def test_a_runs_timeout_stops_its_tasks_and_fails_it():
    sim, status = play(lambda job: Behaviour(duration=200), [task("a"), task("b", "a"), task("c", "b")], timeout="5m")

    assert (status["phase"], status["reason"]) == ("Failed", "RunTimeout")
    assert phases(status) == {"a": "Succeeded", "b": "Cancelled", "c": "Cancelled"}
    assert 300 <= seconds(parse_time(status["startedAt"]), sim.containers[-1].ended) < 302


@pytest.mark.parametrize("how", ["drain", "delete", "pressure", "silent", "reboot"])
@pytest.mark.parametrize(("retries", "phase", "starts"), [(0, "Failed", 1), (1, "Succeeded", 2)])
def test_a_disrupted_pod_that_exits_0_is_no_success(how, retries, phase, starts):
    disrupted = Behaviour(duration=60, disruption=how, disrupted_after=10, stop_code=0)
    sim, status = play(lambda job: disrupted if job.attempt == 1 else Behaviour(), [task("a", retries=retries)])

    assert (status["phase"], len(sim.containers)) == (phase, starts)
    assert "failures" not in status["tasks"]["a"]


RUNC = "failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: "


@pytest.mark.parametrize(
    "error",
    [
        "failed to create containerd task: failed to create shim task: context deadline exceeded",
        RUNC + "unable to start container process: can't get final child's PID from pipe: EOF: unknown",
        RUNC + "unable to apply cgroup configuration: open /sys/fs/cgroup/cpu.max: no such file or directory",
    ],
)
def test_a_container_that_the_runtime_could_not_start_is_replaced(error):
    sim, status = play(lambda job: Behaviour(start_error=error if job.attempt < 3 else ""), [task("a")])

    assert (status["phase"], status["tasks"]["a"]["losses"], len(sim.containers)) == ("Succeeded", 2, 1)


@pytest.mark.parametrize(
    ("error", "attempts"),
    [
        (RUNC + 'unable to start container process: exec: "work": executable file not found in $PATH: unknown', 1),
        (RUNC + 'unable to start container process: exec: "/etc": permission denied: unknown', 1),
        (RUNC + "container init was OOM-killed (memory limit too low?): unknown", 1),
        ("a fault of no known kind", 6),
    ],
)
def test_a_start_error_of_the_pods_own_or_one_that_lasts_fails_the_task(error, attempts):
    _, status = play(lambda job: Behaviour(start_error=error), [task("a")])

    state = status["tasks"]["a"]
    assert (state["phase"], state["reason"], state["attempt"]) == ("Failed", "StartError", attempts)
    assert error in state["message"]


def test_exit_code_255_is_the_tasks_own_unless_its_node_restarted():
    behaviours = {"own": Behaviour(255), "rebooted": Behaviour(duration=60, disruption="reboot", disrupted_after=10)}
    tasks = [task("own", retryOnDisruption=True), task("rebooted", skipExitCodes=[255])]
    _, status = play(lambda job: behaviours[job.task], tasks)

    assert [(each["reason"], each["attempt"]) for each in status["tasks"].values()] == [("Error", 1), ("Disrupted", 1)]


def test_an_eviction_that_only_an_event_tells_of_is_seen_though_that_watch_lags():
    disrupted = Behaviour(duration=60, disruption="silent", disrupted_after=10, stop_code=0)
    _, status = play(lambda job: disrupted, [task("a")], Faults(watch_lag={kinds.EVENT: 8}))

    assert (status["phase"], status["tasks"]["a"].get("reason")) == ("Failed", "Disrupted")


def test_cancel_stops_what_runs_and_starts_nothing_more():
    behaviours = {"done": Behaviour(), "long": Behaviour(duration=HOUR, stop_delay=20), "flaky": Behaviour(1)}
    tasks = [task("done"), task("long", retries=3), task("flaky", retries=3, retryDelay="5m")]
    with Simulation(lambda job: behaviours[job.task]) as sim:
        sim.workflow("w", [*tasks, task("after", "long", triggerRule="all_done")])
        run = sim.start_run("w")
        sim.run_for(60)
        sim.request(run, "Cancel")
        status = sim.finish(run, within=25)
        assert all(each.ended for each in sim.containers)
        sim.run_for(HOUR)

    assert status["phase"] == "Cancelled"
    assert phases(status) == {"done": "Succeeded", "long": "Cancelled", "flaky": "Cancelled", "after": "Cancelled"}
    assert len(sim.history(kinds.JOB)) == 3


def test_max_active_tasks_is_filled_and_never_passed():
    with Simulation(lambda job: Behaviour(duration=20 + int(job.task[1:]))) as sim:
        sim.workflow("w", [task(f"t{n}") for n in range(12)], maxActiveTasks=3)
        run = sim.start_run("w")
        sim.run_for(10)
        reasons = [state.get("reason") for state in sim.status(kinds.RUN, run)["tasks"].values()]
        status = sim.finish(run)

    assert reasons.count("MaxActiveTasks") == 9
    assert (status["phase"], len(sim.containers), most_at_once(sim.containers)) == ("Succeeded", 12, 3)
