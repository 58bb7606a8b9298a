"""The `airflow` action: its results, and an attempt that waits with no pod."""

from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from random import Random

import pytest

from dev.sim import Behaviour, Faults, Simulation, crash_points
from tests.simulation import invariants
from tests.simulation.airflow_pods import DAG, not_yet, own_pods, reported, settings_of, wrapped
from tests.simulation.test_why import Snapshot
from tidemill.api import kinds
from tidemill.api.times import parse_time

HOUR = 3600


def simulation(behave, **options):
    """`behave` is also given the simulation, for its clock."""
    sim = Simulation(lambda job: behave(sim, job), **options)
    return sim


def start(sim, tasks, **spec):
    sim.workflow("w", tasks, airflow=DAG, **spec)
    return sim.start_run("w")


def task_status(sim, run, name):
    return sim.status(kinds.RUN, run).get("tasks", {}).get(name, {})


def waits(times, seconds=60, **fields):
    """A task whose name starts with "wait" defers that often, and counts in its state."""

    def behave(sim, job):
        done = settings_of(job).get("state", 0)
        if job.task.startswith("wait") and done < times:
            return not_yet(sim, job, seconds, state=done + 1, **fields)
        return Behaviour(output='{"return_value": 7}', duration=5)

    return behave


def test_a_skip_and_both_kinds_of_failure_reach_the_status_with_their_xcoms():
    def behave(_, job):
        if job.task == "skips":
            return reported(job, "Skipped", message="nothing to load")
        return reported(job, "Failed", message="ValueError: no", output='{"rows": 3}', final=job.task == "fatal")

    with simulation(behave) as sim:
        run = start(sim, [wrapped("skips"), wrapped("fails"), wrapped("fatal")], defaults={"retries": 2})
        tasks = sim.finish(run)["tasks"]
    assert {name: (each["phase"], each["reason"], each["attempt"]) for name, each in tasks.items()} == {
        "skips": ("Skipped", "AirflowSkip", 1),
        "fails": ("Failed", "AirflowException", 3),
        "fatal": ("Failed", "AirflowException", 1),
    }
    assert (tasks["fails"]["message"], tasks["fails"]["output"]) == ("ValueError: no", {"rows": 3})
    assert "exitCode" not in tasks["fails"]
    told = [settings_of(each.job) for each in own_pods(sim, "fails")]
    assert [(each["tryNumber"], each["retriesLeft"]) for each in told] == [(1, 2), (2, 1), (3, 0)]


def test_the_report_of_one_task_is_only_an_output_to_another():
    def behave(sim, job):
        return reported(sim.containers[0].job if sim.containers else job, "Skipped")

    with simulation(behave) as sim:
        run = start(sim, [wrapped("first"), wrapped("echoes", dependsOn=["first"], triggerRule="all_done")])
        tasks = sim.finish(run)["tasks"]
    assert (tasks["first"]["phase"], tasks["echoes"]["phase"]) == ("Skipped", "Succeeded")


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"outcome": "Maybe"}, "Input should be"),
        ({"outcome": "Waiting"}, "no time"),
        ({"outcome": "Waiting", "until": "2024-03-05T12:00:00"}, "timezone"),
        ({"outcome": "Waiting", "until": "9999-12-31T23:59:59-12:00"}, "no time"),
        ({"outcome": "Waiting", "until": "2024-03-05T12:00:00Z", "state": "x" * 500}, "500 bytes"),
    ],
)
def test_a_report_that_makes_no_sense_fails_the_task(fields, why):
    with simulation(lambda _, job: reported(job, **fields)) as sim:
        task = sim.finish(start(sim, [wrapped("a")]))["tasks"]["a"]
    assert (task["phase"], task["reason"]) == ("Failed", "OutputLost")
    assert why in task["message"]


def test_a_deferred_task_holds_no_pod_and_goes_on_in_the_same_attempt():
    with simulation(waits(5, HOUR)) as sim:
        run = start(sim, [wrapped("waits")])
        sim.run_for(HOUR / 2)
        waiting = task_status(sim, run, "waits")
        assert (waiting["phase"], waiting["reason"]) == ("Waiting", "NotYet")
        assert waiting["message"] == "the export is not there"
        assert all(each.ended for each in sim.containers)
        task = sim.finish(run)["tasks"]["waits"]
        # The first pod's log tells what was submitted.
        kept = {each["metadata"]["name"] for each in sim.objects(kinds.JOB)}
        assert kept == {sim.containers[at].job.name for at in (0, -2, -1)}
    assert (task["phase"], task["attempt"], task["output"]) == ("Succeeded", 1, {"return_value": 7})
    assert not task.keys() & {"resume", "nextCheckAt", "waitingSince"}
    first, *later = (settings_of(each.job) for each in sim.containers)
    assert not first.keys() & {"state", "startedAt", "waitingSince"}
    assert [(each["check"], each["state"], each["tryNumber"]) for each in later] == [(n, n, 1) for n in range(1, 6)]
    assert {each["startedAt"] for each in later} == {task["startedAt"]}
    for one, following in pairwise(sim.containers):
        assert abs(following.started - one.started - timedelta(hours=1)) < timedelta(seconds=5)


@pytest.mark.parametrize("limit", ["pool", "maxActiveTasks"])
def test_a_deferred_task_gives_up_its_place_and_queues_for_it_again(limit):
    def behave(sim, job):
        return Behaviour(duration=HOUR) if job.task == "long" else waits(1)(sim, job)

    with simulation(behave) as sim:
        sim.create(kinds.POOL, "db", {"slots": 1})
        spec = {"defaults": {"pool": "db"}} if limit == "pool" else {"maxActiveTasks": 1}
        run = start(sim, [wrapped("waits", priority=1), wrapped("long")], **spec)
        sim.run_for(HOUR / 2)
        assert task_status(sim, run, "waits")["reason"] == ("PoolFull" if limit == "pool" else "MaxActiveTasks")
        assert sim.finish(run)["tasks"]["waits"]["attempt"] == 1
    assert [each.job.task for each in sim.containers] == ["waits", "long", "waits"]
    assert invariants.most_at_once(sim.containers) == 1


def test_a_retry_starts_afresh_but_keeps_the_time_of_the_first_check():
    def behave(sim, job):
        if (job.attempt, settings_of(job)["check"]) == (1, 1):
            return reported(job, "Failed")
        return waits(1)(sim, job)

    with simulation(behave) as sim:
        assert sim.finish(start(sim, [wrapped("waits", retries=1)]))["phase"] == "Succeeded"
    _, second, third, fourth = (settings_of(each.job) for each in sim.containers)
    assert (third["tryNumber"], third["check"], third.get("state"), third.get("startedAt")) == (2, 0, None, None)
    assert second["startedAt"] == third["waitingSince"] == fourth["waitingSince"] < fourth["startedAt"]


@pytest.mark.parametrize(
    ("repeatable", "after", "ending"), [(True, 3, "Succeeded"), (False, 0.1, "Succeeded"), (False, 3, "Failed")]
)
def test_an_evicted_pod_is_replaced_within_the_attempt_unless_it_may_have_done_work(repeatable, after, ending):
    def behave(sim, job):
        usual = waits(1, repeatable=repeatable)(sim, job)
        return replace(usual, disruption="drain", disrupted_after=after) if settings_of(job)["check"] == 1 else usual

    with simulation(behave) as sim:
        task = sim.finish(start(sim, [wrapped("waits")]))["tasks"]["waits"]
    assert (task["phase"], task["attempt"]) == (ending, 1)
    assert [settings_of(each.job).get("state") for each in sim.containers].count(None) == 1


@pytest.mark.parametrize("moment", [30, 63])
@pytest.mark.parametrize(
    ("action", "ending"), [("Cancel", "Cancelled"), ("MarkFailed", "Failed"), ("Rerun", "Succeeded")]
)
def test_requests_reach_a_deferred_task_between_its_pods_and_in_one(action, ending, moment):
    with simulation(waits(1)) as sim:
        run = start(sim, [wrapped("waits")])
        sim.run_for(moment)
        assert task_status(sim, run, "waits")["phase"] == ("Waiting" if moment == 30 else "Running")
        sim.request(run, action, **({} if action == "Cancel" else {"tasks": ["waits"]}))
        task = sim.finish(run)["tasks"]["waits"]
        sim.run_for(HOUR)
    assert (task["phase"], task["attempt"], "resume" in task) == (ending, 2 if action == "Rerun" else 1, False)
    fresh = [each.job.attempt for each in sim.containers if "state" not in settings_of(each.job)]
    assert fresh == ([1, 2] if action == "Rerun" else [1])


def test_why_says_what_a_deferred_task_waits_for_and_where_a_traceback_is():
    def behave(sim, job):
        return reported(job, "Failed", message="KeyError: 1") if job.task == "raises" else waits(1, 9 * HOUR)(sim, job)

    with simulation(behave) as sim:
        run = start(sim, [wrapped("waits"), wrapped("raises")])
        sim.run_for(60)
        objects = {kind.name: sim.objects(kind) for kind in (kinds.WORKFLOW, kinds.RUN, kinds.REVISION)}
        waiting, failed = Snapshot(objects, sim.now).why(run).causes
        due = task_status(sim, run, "waits")["nextCheckAt"]
    assert (waiting.message, waiting.causes) == (f"the export is not there; it holds no pod until {due}", [])
    assert (failed.message, failed.cure) == ("KeyError: 1", f"tidemill logs {run} raises")


def test_each_instance_is_told_its_index_and_defers_by_itself():
    with simulation(waits(2)) as sim:
        run = start(sim, [wrapped("waits", forEach=[0, 1, 2], parallelism=1)])
        assert sim.finish(run)["tasks"]["waits"]["output"] == [{"return_value": 7}] * 3
    told = [settings_of(each.job) for each in sim.containers]
    assert [(each["check"], each["mapIndex"], each["mapCount"]) for each in told] == [
        (check, index, 3) for check in range(3) for index in range(3)
    ]


def test_a_run_may_give_any_conf_as_in_airflow():
    with simulation(waits(0)) as sim:
        sim.workflow("w", [wrapped("a")], airflow=DAG, params={"size": {"default": 1, "type": "integer"}})
        assert sim.finish(sim.start_run("w", params={"region": "eu"}))["phase"] == "Succeeded"
        assert sim.finish(sim.start_run("w", params={"size": "large"}))["reason"] == "InvalidRun"
    (job,) = (each.job for each in sim.containers)
    assert (settings_of(job)["conf"], job.env["TIDEMILL_PARAMS"]) == (["region"], '{"region":"eu","size":1}')


@pytest.mark.parametrize("kept", [20, 0])
@pytest.mark.parametrize("dated", ["Start", "End"])
def test_a_pod_is_told_the_last_run_that_succeeded_even_if_that_was_pruned(kept, dated):
    def behave(_, job):
        return Behaviour(exit_code=int(job.env["TIDEMILL_DS"] == "2024-03-02"), duration=60)

    schedule = {"cron": "@daily", "startDate": "2024-02-29", "catchup": True, "logicalDate": dated}
    with simulation(behave) as sim:
        sim.workflow("w", [wrapped("a")], airflow=DAG, schedule=schedule, maxActiveRuns=1, history={"succeeded": kept})
        sim.run_for(HOUR)
        sim.start_run("w", logicalDate="2024-03-01T06:00:00Z")
        sim.run_for(HOUR)
    told = {each.job.env["TIDEMILL_LOGICAL_DATE"][5:13]: settings_of(each.job) for each in sim.containers}
    previous = {date: each["previousSuccess"] for date, each in told.items()}
    assert previous.pop("02-29T00") is None
    days = {date: each["logicalDate"][5:10] for date, each in previous.items()}
    expected = {"03-01T00": "02-29", "03-02T00": "03-01", "03-03T00": "03-01", "03-04T00": "03-03", "03-01T06": "03-01"}
    assert days.items() >= expected.items()
    for each in previous.values():
        assert each["logicalDate"] == each[f"interval{dated}"]
        assert parse_time(each["intervalEnd"]) - parse_time(each["intervalStart"]) == timedelta(days=1)
        assert "finishedAt" in each or not kept


def play_deferrals(faults, seed=0):
    tasks = [wrapped("waits", forEach=[0, 1]), wrapped("waits-too"), wrapped("last", dependsOn=["waits", "waits-too"])]
    with simulation(waits(3, 20, repeatable=True), faults=faults, seed=seed) as sim:
        sim.create(kinds.POOL, "db", {"slots": 2})
        status = sim.finish(start(sim, tasks, defaults={"pool": "db"}))
        sim.run_for(600)
        assert status["phase"] == "Succeeded", status
        for invariant in (invariants.every_run_has_ended, invariants.attempts_never_overlap, invariants.order_holds):
            invariant(sim)
    assert invariants.most_at_once(sim.containers) <= 2
    for pods in invariants.grouped(sim.containers, invariants.instance).values():
        states = [settings_of(each.job).get("state") for each in pods]
        assert states == ([None] if pods[0].job.task == "last" else [None, 1, 2, 3])
    return sim


@pytest.mark.parametrize("seed", range(15))
def test_each_step_of_a_deferred_task_runs_once_under_random_faults(seed):
    play_deferrals(Faults.drawn(Random(seed)), seed)


def test_each_step_of_a_deferred_task_runs_once_after_a_crash_at_any_write():
    for faults in list(crash_points(play_deferrals))[::5]:
        play_deferrals(faults)
