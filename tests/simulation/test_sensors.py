"""Sensors that need no pod, and the scheduling of the checks that do."""

from collections import Counter
from datetime import timedelta
from itertools import pairwise

import pytest

from dev.sim import Behaviour, Simulation, crash_points
from tests.simulation.test_datasets import NOTHING, WORK, announce, datasets, producing, runs
from tidemill.api import kinds
from tidemill.api.times import parse_time
from tidemill.kube.errors import ApiError
from tidemill.protocol import NOT_YET

HOUR = 3600
NO = Behaviour(output=f"{NOT_YET} no file")
CHECK = {"shell": "test -e /file"}


def waiting(sim, wait, task=None, spec=None, **run):
    sim.workflow("sensor", [{"name": "s", "wait": wait, **(task or {})}], **(spec or {}))
    name = sim.start_run("sensor", **run)
    sim.run_for(5)
    return name


def state(sim, run):
    return sim.status(kinds.RUN, run)["tasks"]["s"]


def waited(task):
    return (parse_time(task["finishedAt"]) - parse_time(task["startedAt"])).total_seconds()


def restart(sim, downtime=60):
    sim.stop_operators()
    sim.run_for(downtime)
    sim.start_operator()


def first_day(cron):
    return {"cron": cron, "startDate": "2024-03-01", "endDate": "2024-03-01 23:59", "catchup": True}


def scheduled_sensor(sim, cron, **sensor):
    sim.workflow("sensor", [{"name": "s", "wait": {"workflow": {"name": "w", **sensor}}}], schedule=first_day(cron))
    sim.run_for(5)
    return runs(sim, "sensor")[0]["metadata"]["name"]


@pytest.fixture
def sim():
    with Simulation() as sim:
        yield sim


def test_a_thousand_delays_cost_no_pod_and_no_call(sim):
    sim.workflow("w", [{"name": f"s{n}", "wait": {"delay": "10d"}} for n in range(10)], maxActiveRuns=100)
    started = [sim.start_run("w") for _ in range(100)]
    sim.run_for(60)
    calls = sim.network.calls.copy()
    sim.run_for(timedelta(days=9, hours=23))
    assert sim.network.calls == calls
    sim.run_for(HOUR)
    assert {sim.finish(run)["phase"] for run in started} == {"Succeeded"}
    assert sim.history(kinds.JOB) == []


def test_until_is_read_in_the_workflows_zone(sim):
    run = waiting(sim, {"until": "{{ ds }} 18:00"}, spec={"timezone": "Europe/Berlin"})
    assert sim.finish(run)["tasks"]["s"]["finishedAt"].startswith("2024-03-05T17:00:00")


def test_a_time_that_cannot_be_read_fails_even_with_soft_fail(sim):
    task = state(sim, waiting(sim, {"until": "{{ run_id }}", "softFail": True}))
    assert task["phase"] == "Failed"
    assert "is not a time" in task["message"]


@pytest.mark.parametrize(("action", "phase"), [("Approve", "Succeeded"), ("Reject", "Failed"), ("Cancel", "Cancelled")])
def test_an_approval_takes_its_answer(sim, action, phase):
    run = waiting(sim, {"approval": {"message": "Ship {{ ds }}?"}})
    assert state(sim, run)["message"] == f"Ship 2024-03-05? (tidemill approve {run} s)"
    sim.request(run, action)
    assert sim.finish(run, 5)["phase"] == phase


@pytest.mark.parametrize(("soft", "phase"), [(False, "Failed"), (True, "Skipped")])
def test_a_timeout_counts_across_a_restart_and_is_not_retried(sim, soft, phase):
    run = waiting(sim, {"approval": {}, "timeout": "1h", "softFail": soft}, {"retries": 3})
    restart(sim, 1800)
    task = sim.finish(run)["tasks"]["s"]
    assert (task["phase"], task["reason"], round(waited(task))) == (phase, "SensorTimeout", HOUR)


@pytest.mark.parametrize(
    ("sensor", "wrong", "right"),
    [
        ({}, "2024-03-01 00:01", "2024-03-01"),
        ({"logicalDate": "{{ ds }}"}, "2024-03-01T15:00:00Z", "2024-02-29T15:00:00Z"),
        ({"logicalDate": "{{ ds }}"}, "2024-03-02", "2024-03-01 23:59"),
        ({"logicalDate": "{{ ds }} 06:00"}, "2024-03-01", "2024-03-01 06:00"),
    ],
)
def test_a_dataset_sensor_wakes_on_its_date(sim, sensor, wrong, right):
    zone = {"timezone": "Asia/Tokyo"}
    run = waiting(sim, {"dataset": {"name": "d", **sensor}}, spec=zone, logicalDate="2024-03-01")
    assert state(sim, run)["reason"] == "DatasetNotFound"
    datasets(sim, "d")
    announce(sim, "d", "wrong", logicalDate=wrong)
    assert state(sim, run)["phase"] == "Waiting"
    announce(sim, "d", "right", logicalDate=right)
    assert state(sim, run)["phase"] == "Succeeded"


def test_a_dataset_sensor_finds_a_date_whose_event_is_no_longer_listed(sim):
    datasets(sim, "d")
    announce(sim, "d", "old", logicalDate="2024-03-01")
    announce(sim, "d", *map(str, range(150)))
    announce(sim, "d", "trim")
    assert "old" not in [event["key"] for event in sim.status(kinds.DATASET, "d")["events"]]
    assert state(sim, waiting(sim, {"dataset": {"name": "d"}}, logicalDate="2024-03-01"))["phase"] == "Succeeded"


def test_sensors_in_a_pool_leave_its_slot_to_their_producer(sim):
    datasets(sim, "d")
    announce(sim, "d", "too-old", wait=2 * HOUR)
    sim.create(kinds.POOL, "one", {"slots": 1})
    wait = {"dataset": {"name": "d", "newerThan": "1h"}}
    sensors = [{"name": f"s{n}", "wait": wait} for n in range(5)]
    sim.workflow("w", [*sensors, *producing("d", WORK)], defaults={"pool": "one"}, maxActiveTasks=1)
    tasks = sim.finish(sim.start_run("w"), 60)["tasks"]
    assert all(parse_time(task["finishedAt"]) >= sim.containers[0].ended for task in tasks.values())


@pytest.mark.parametrize("sensor", [{}, {"task": "a"}])
def test_a_daily_workflow_waits_for_all_24_hourly_runs_though_they_are_pruned(sim, sensor):
    run = scheduled_sensor(sim, "@daily", **sensor)
    sim.workflow("w", WORK, schedule=first_day("@hourly"), maxActiveRuns=1, history={"succeeded": 1})
    status = sim.finish(run, HOUR)
    assert (status["phase"], len(sim.containers)) == ("Succeeded", 24)
    assert parse_time(status["finishedAt"]) >= sim.containers[-1].ended


@pytest.mark.parametrize(("sensor", "phase"), [({}, "Failed"), ({"phases": ["Succeeded", "Failed"]}, "Succeeded")])
def test_a_failed_run_that_was_pruned_fails_the_sensor_at_once(sensor, phase):
    with Simulation(lambda job: Behaviour(exit_code=int("T07" in job.env["TIDEMILL_RUN_ID"]))) as sim:
        sim.workflow("w", WORK, schedule=first_day("@hourly"), history={"succeeded": 0, "failed": 0})
        sim.run_for(HOUR)
        task = state(sim, scheduled_sensor(sim, "@daily", **sensor))
        assert task["phase"] == phase
        cure = "tidemill backfill w --rerun Failed --from 2024-03-01T07:00:00Z --to 2024-03-01T07:00:00Z"
        assert (cure in task.get("message", "")) == (phase == "Failed")


@pytest.mark.parametrize(
    ("sensor", "expected"),
    [
        ({}, "Succeeded"),
        ({"offset": "1h"}, "Succeeded"),
        ({"offset": "30m"}, "not one of its ticks"),
        ({"offset": "25h"}, "its schedule will not run that"),
        ({"logicalDate": "{{ logical_date.start_of('day').add(hours=1) }}"}, "Succeeded"),
        ({"logicalDate": "{{ ds }}"}, "not one of its ticks"),
        ({"logicalDate": "{{ 'soon' }}"}, "workflow.logicalDate: 'soon' is not a time"),
        ({"task": "aa"}, 'Did you mean "a"'),
    ],
)
def test_which_run_is_awaited(sim, sensor, expected):
    sim.workflow("w", NOTHING, schedule=first_day("0 1 * * *"))
    task = state(sim, scheduled_sensor(sim, "0 2 * * *", **sensor))
    assert expected in task.get("message", task["phase"])


def test_a_task_is_awaited_without_the_rest_of_its_run(sim):
    run = waiting(sim, {"workflow": {"name": "w", "task": "a"}}, logicalDate="2024-03-01")
    sim.workflow("w", [*WORK, {"name": "rest", "wait": {"delay": "1d"}}])
    sim.start_run("w", logicalDate="2024-03-01")
    assert sim.finish(run, 60)["phase"] == "Succeeded"


def test_checks_slow_down_and_keep_only_the_last_job():
    with Simulation(lambda job: NO if len(sim.containers) < 10 else Behaviour()) as sim:
        run = waiting(sim, CHECK)
        sim.run_for(100)
        assert (state(sim, run)["phase"], state(sim, run)["message"]) == ("Waiting", "no file")
        assert sim.finish(run)["phase"] == "Succeeded"
        pauses = [(after.started - one.ended).total_seconds() for one, after in pairwise(sim.containers)]
        assert (pauses[0], pauses[-1]) == pytest.approx((15, 300), abs=5)
        assert len(sim.objects(kinds.JOB)) == 1


def test_checks_share_a_rate_limit_and_delay_no_task():
    with Simulation(lambda job: Behaviour() if job.task == "a" else NO) as sim:
        sensors = [{"name": f"s{n}", "wait": CHECK | {"interval": 1}} for n in range(50)]
        sim.workflow("w", [*sensors, *WORK], maxActiveTasks=1)
        run = sim.start_run("w")
        sim.run_for(5)
        assert sim.status(kinds.RUN, run)["tasks"]["a"]["phase"] == "Succeeded"
        sim.run_for(35)
        checks = [each.job for each in sim.containers if each.job.task != "a"]
        per_ten_seconds = Counter(job.body["metadata"]["creationTimestamp"][:18] for job in checks)
        assert max(per_ten_seconds.values()) == 20
        assert len({job.task for job in checks}) == 50


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize(("runs", "items"), [(1, 3000), (300, 10)])
def test_a_flood_of_sensors_does_not_hold_up_those_of_another_workflow(runs, items, deleted):
    with Simulation(lambda job: NO) as sim:
        sim.workflow("flood", [{"name": "s", "forEach": f"range({items})", "wait": CHECK}], maxActiveRuns=runs)
        flood = [sim.start_run("flood") for _ in range(runs)]
        sim.run_for(15)
        assert "CheckQueued" in str(sim.status(kinds.RUN, flood[-1]))
        if deleted:
            sim.delete(kinds.WORKFLOW, "flood")
        began = sim.now
        task = sim.finish(waiting(sim, CHECK | {"timeout": "1m"}))["tasks"]["s"]
        first = next(each for each in sim.containers if each.job.workflow != "flood")
        assert (first.started - began).total_seconds() < 12
        assert task["reason"] == "SensorTimeout"
        assert 60 <= waited(task) < 75


def test_the_timeout_counts_from_the_first_check_across_retries_and_a_restart():
    with Simulation(lambda job: Behaviour(exit_code=2) if job.attempt == 1 else NO) as sim:
        run = waiting(sim, CHECK | {"timeout": "1h"}, {"retries": 5, "retryDelay": "20m"})
        sim.run_for(1500)
        restart(sim, 600)
        task = sim.finish(run)["tasks"]["s"]
        assert (task["attempt"], task["message"]) == (2, "gave up after 1h: no file")
        assert HOUR <= waited(task) < HOUR + 15


@pytest.mark.parametrize("mode", ["reschedule", "poke"])
@pytest.mark.parametrize(
    ("behaviour", "phase", "reason"),
    [
        (Behaviour(duration=10**6), "Skipped", "SensorTimeout"),
        (Behaviour(exit_code=2), "Failed", "Error"),
        (Behaviour(start_delay=10**6, waiting="ImagePullBackOff"), "Failed", "StartTimeout"),
    ],
    ids=("hangs", "breaks", "cannot start"),
)
def test_soft_fail_skips_a_timeout_but_not_a_broken_check(mode, behaviour, phase, reason):
    with Simulation(lambda job: behaviour) as sim:
        run = waiting(sim, CHECK | {"mode": mode, "timeout": "5m", "softFail": True})
        task = sim.finish(run, HOUR)["tasks"]["s"]
        assert (task["phase"], task["reason"]) == (phase, reason)


def test_a_check_that_never_gets_quota_still_times_out(sim):
    def refuse(call):
        if call.verb == "create" and call.kind is kinds.JOB:
            raise ApiError(403, "exceeded quota: jobs")

    sim.server.admission.append(refuse)
    task = sim.finish(waiting(sim, CHECK | {"timeout": "5m"}), HOUR)["tasks"]["s"]
    assert task["reason"] == "SensorTimeout"


@pytest.mark.parametrize("behaviour", [NO, Behaviour(duration=10**6)], ids=("between checks", "during a check"))
def test_a_cancel_ends_the_checks(behaviour):
    with Simulation(lambda job: behaviour) as sim:
        run = waiting(sim, CHECK)
        sim.request(run, "Cancel")
        assert sim.finish(run, 60)["tasks"]["s"]["phase"] == "Cancelled"
        sim.run_for(HOUR)
        assert [bool(each.ended) for each in sim.containers] == [True]


def test_an_evicted_check_is_repeated_without_a_retry():
    evicted = Behaviour(duration=60, disruption="drain", disrupted_after=2)
    with Simulation(lambda job: Behaviour() if len(sim.history(kinds.JOB)) > 1 else evicted) as sim:
        task = sim.finish(waiting(sim, CHECK))["tasks"]["s"]
        assert (task["phase"], task["attempt"], task["check"]) == ("Succeeded", 1, 2)


def test_no_check_is_lost_or_doubled_after_a_crash_at_any_write():
    def play(faults):
        with Simulation(lambda job: NO if len(sim.history(kinds.JOB)) < 3 else Behaviour(), faults=faults) as sim:
            task = sim.finish(waiting(sim, CHECK), 600)["tasks"]["s"]
            sim.run_for(5)
            assert (task["phase"], task["check"], len(sim.objects(kinds.JOB))) == ("Succeeded", 3, 1)
        return sim

    points = list(crash_points(play))
    assert points
    for faults in points:
        play(faults)
