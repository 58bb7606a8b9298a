"""Airflow callbacks that no pod of the task has run: each gets one pod afterwards."""

from random import Random

import pytest

from dev.sim import Behaviour, Faults, Simulation, crash_points
from tests.simulation import invariants
from tests.simulation.airflow_pods import DAG, callbacks, not_yet, reported, settings_of, wrapped
from tidemill.api import kinds
from tidemill.api.limits import MAX_CALLBACK_PODS
from tidemill.engine.common.status import size_of

HOUR = 3600
ALL = ["success", "failure", "retry", "skipped"]
BY_NAME = {
    "killed": Behaviour(out_of_memory=True, duration=2),
    "crashes": Behaviour(exit_code=1, log="ImportError: no module named orders\n"),
    "slow": Behaviour(duration=10 * HOUR),
    "evicted": Behaviour(duration=60, disruption="drain", disrupted_after=5),
    "unpulled": Behaviour(start_delay=10 * HOUR, waiting="ErrImagePull"),
    "exits-99": Behaviour(exit_code=99),
}


def behave(job):
    if job.task in ("raises", "skips"):
        return reported(job, "Failed" if job.task == "raises" else "Skipped")
    return BY_NAME.get(job.task, Behaviour(duration=1))


def play(tasks, *, behave=behave, dag=(), then=None, faults=None, seed=0, **spec):
    with Simulation(behave, faults=faults, seed=seed) as sim:
        airflow = DAG | {"callbacks": list(dag)} | spec.pop("airflow", {})
        sim.workflow("w", tasks, airflow=airflow, defaults={"airflowCallbacks": ALL}, **spec)
        run = sim.start_run("w")
        if then:
            sim.run_for(60)
            then(sim, run)
        sim.finish(run)
        sim.run_for(2 * HOUR)
        return sim, run


def callback_jobs(sim):
    return [each.job for each in sim.containers if "callback" in settings_of(each.job)]


def test_a_pod_that_reports_has_run_its_callbacks_itself():
    sim, _ = play([wrapped("works"), wrapped("raises", retries=1), wrapped("skips"), wrapped("a", dependsOn=["skips"])])
    assert callbacks(sim) == []


@pytest.mark.parametrize(
    ("name", "reason"),
    [("killed", "OOMKilled"), ("crashes", "Error"), ("slow", "Timeout"), ("unpulled", "StartTimeout")],
)
def test_a_pod_that_does_not_report_is_followed_by_the_retry_or_the_failure_callback(name, reason):
    sim, _ = play([wrapped(name, retries=1, timeout="1h")])
    told = [settings_of(job) for job in callback_jobs(sim)]
    assert [(each["callback"]["event"], each["callback"]["reason"], each["tryNumber"]) for each in told] == [
        ("retry", reason, 1),
        ("failure", reason, 2),
    ]


def test_an_eviction_is_a_retry_or_a_failure_as_the_task_says():
    assert callbacks(play([wrapped("evicted")])[0]) == [("evicted", -1, "failure")]
    repeated = callbacks(play([wrapped("evicted", retryOnDisruption=True)])[0])
    assert repeated == [("evicted", -1, "failure"), *[("evicted", -1, "retry")] * 5]


def test_only_the_callbacks_that_a_task_has_get_a_pod():
    sim, _ = play([wrapped("killed", retries=1, airflowCallbacks=["failure"]), wrapped("crashes", airflowCallbacks=[])])
    assert callbacks(sim) == [("killed", -1, "failure")]


@pytest.mark.parametrize(
    ("action", "events"),
    [("Cancel", ["failure"]), ("MarkFailed", ["failure"]), ("MarkSucceeded", ["success"])],
)
def test_a_request_that_stops_a_running_task_calls_back(action, events):
    def request(sim, run):
        sim.request(run, action, **({} if action == "Cancel" else {"tasks": ["slow", "later"]}))

    sim, _ = play([wrapped("slow"), wrapped("later", dependsOn=["slow"])], then=request)
    assert callbacks(sim) == [("slow", -1, event) for event in events]


@pytest.mark.parametrize("stop", ["Cancel", "MarkFailed", "timeout", "drain"])
def test_a_task_that_is_stopped_in_its_own_callback_keeps_its_result_and_gets_no_other(stop):
    evicted = {"disruption": stop, "disrupted_after": 5} if stop == "drain" else {}
    in_callback = Behaviour(duration=HOUR, past_stopping=True, output='{"rows": 7}', **evicted)

    def request(sim, run):
        if stop[0].isupper():
            sim.request(run, stop, **({} if stop == "Cancel" else {"tasks": ["a"]}))

    sim, run = play([wrapped("a", retries=1, timeout="10m")], behave=lambda _: in_callback, then=request)
    status = sim.status(kinds.RUN, run)["tasks"]["a"]
    assert (status.get("attemptPhase", status["phase"]), len(sim.containers)) == ("Succeeded", 1)
    assert stop == "MarkFailed" or status["output"] == {"rows": 7}


def test_a_cancel_between_the_pods_of_a_deferred_task_calls_nothing():
    with Simulation(lambda job: not_yet(sim, job, HOUR)) as sim:
        sim.workflow("w", [wrapped("a", airflowCallbacks=ALL)], airflow=DAG | {"callbacks": ["failure"]})
        run = sim.start_run("w")
        sim.run_for(60)
        sim.request(run, "Cancel")
        sim.run_for(2 * HOUR)
    assert len(sim.containers) == 1


@pytest.mark.parametrize("moment", [30, 63], ids=["between pods", "in a pod"])
@pytest.mark.parametrize("action", ["Cancel", "MarkSucceeded", "Rerun", None])
def test_a_trigger_is_killed_if_its_wait_is_given_up(action, moment):
    def defers_once(job):
        is_first = not settings_of(job).keys() & {"state", "callback"} and job.attempt == 1
        return not_yet(sim, job, 60, state=job.task, onKill=job.task != "plain") if is_first else Behaviour(duration=9)

    with Simulation(defers_once) as sim:
        sim.workflow("w", [wrapped("one"), wrapped("each", forEach=[0, 1]), wrapped("plain")], airflow=DAG)
        run = sim.start_run("w")
        sim.run_for(moment)
        if action:
            sim.request(run, action, **({} if action == "Cancel" else {"tasks": ["one", "each", "plain"]}))
        sim.run_for(2 * HOUR)
    assert callbacks(sim) == ([("each", 0, "kill"), ("each", 1, "kill"), ("one", -1, "kill")] if action else [])
    for told in map(settings_of, callback_jobs(sim)):
        assert (told["state"], told["tryNumber"]) == (told["task"], 1)


def test_native_tasks_call_back_in_the_pod_of_the_first_airflow_task():
    tasks = [
        {"name": "g-works", "shell": "true", "image": "other"},
        {"name": "exits-99", "shell": "exit 99", "skipExitCodes": [99]},
        {"name": "unmet", "wait": {"workflow": {"name": "other"}, "timeout": "1m"}},
        {"name": "never", "shell": "true", "dependsOn": ["unmet"]},
        wrapped("mapped", forEach=[1], image="mapped-{{ item }}"),
        wrapped("host", image="team/airflow", when="false", pool="absent"),
    ]
    sim, _ = play(tasks, airflow={"taskIds": {"g-works": "g.works"}})
    assert callbacks(sim) == [("exits-99", -1, "skipped"), ("g.works", -1, "success"), ("unmet", -1, "failure")]
    templates = [job.body["spec"]["template"] for job in callback_jobs(sim)]
    assert {each["spec"]["containers"][0]["image"] for each in templates} == {"team/airflow"}
    assert not any(job.body["metadata"]["annotations"] for job in callback_jobs(sim))


def test_the_dags_callback_is_never_about_the_task_that_only_lends_its_pod():
    sim, _ = play(
        [{"name": "a", "join": True, "airflowCallbacks": []}, wrapped("lender", when="false")], dag=["success"]
    )
    assert [settings_of(job)["task"] for job in callback_jobs(sim)] == ["a"]


def test_the_dags_callback_follows_each_ending_of_a_run_and_delays_its_pruning():
    def slow_callback(job):
        return Behaviour(duration=600) if "callback" in settings_of(job) else behave(job)

    with Simulation(slow_callback) as sim:
        tasks, history = [wrapped("raises"), wrapped("works")], {"succeeded": 0, "failed": 1}
        sim.workflow("w", tasks, airflow=DAG | {"callbacks": ["success", "failure"]}, history=history)
        sim.finish(run := sim.start_run("w"))
        sim.run_for(HOUR)
        sim.request(run, "MarkSucceeded")
        sim.run_for(HOUR)
        assert sim.objects(kinds.RUN) == []
    assert callbacks(sim) == [("DAG", -1, "failure"), ("DAG", -1, "success")]
    failure = settings_of(callback_jobs(sim)[0])
    assert (failure["task"], failure["callback"]["reason"]) == ("raises", "TaskFailed")


def test_a_callback_that_raises_is_reported_and_not_repeated_but_one_whose_pod_fails_is():
    def failing(job):
        if (given := settings_of(job)).get("callback") and given["task"] == "killed":
            return reported(job, "Failed", message="SlackApiError: channel_not_found", final=True)
        return Behaviour(exit_code=1) if "callback" in given and job.attempt < 3 else behave(job)

    sim, run = play([wrapped("killed"), wrapped("crashes")], behave=failing)
    ended = {each["callback"]["task"]: each["delivery"] for each in sim.status(kinds.RUN, run)["notifications"]}
    assert {name: (each["phase"], each["attempt"]) for name, each in ended.items()} == {
        "killed": ("Failed", 1),
        "crashes": ("Succeeded", 3),
    }
    assert ended["killed"]["message"] == "SlackApiError: channel_not_found"


def test_many_killed_tasks_each_call_back_from_a_few_pods_and_a_small_status():
    def all_killed(job):
        return Behaviour(duration=1) if "callback" in settings_of(job) else BY_NAME["killed"]

    tasks = [
        wrapped("mapped", forEach=list(range(40)), env={"N": "{{ item }}"}),
        *(wrapped(f"t{n}") for n in range(30)),
    ]
    sim, run = play(tasks, behave=all_killed)
    expected = [*(("mapped", n, "failure") for n in range(40)), *((f"t{n}", -1, "failure") for n in range(30))]
    assert callbacks(sim) == sorted(expected)
    pods = [each for each in sim.containers if "callback" in settings_of(each.job)]
    assert 1 < invariants.most_at_once(pods) <= MAX_CALLBACK_PODS
    assert sorted(int(each.job.env["N"]) for each in pods if "N" in each.job.env) == list(range(40))
    assert size_of(sim.status(kinds.RUN, run)["notifications"]) < 12_000


def test_on_a_worker_a_task_reports_defers_and_calls_back_as_in_a_job():
    def defers(job):
        return not_yet(sim, job, 60, state=1) if job.task == "waits" and not settings_of(job)["check"] else behave(job)

    with Simulation(defers) as sim:
        tasks = [wrapped(name) for name in ("waits", "raises", "skips", "crashes")]
        sim.workflow("w", tasks, airflow=DAG, defaults={"workers": 1, "airflowCallbacks": ALL})
        status = sim.finish(sim.start_run("w"))
        sim.run_for(HOUR)
    assert {name: (each.get("reason"), each["attempt"]) for name, each in status["tasks"].items()} == {
        "waits": (None, 1),
        "raises": ("AirflowException", 1),
        "skips": ("AirflowSkip", 1),
        "crashes": ("Error", 1),
    }
    assert callbacks(sim) == [("crashes", -1, "failure")]
    # The worker, the deferred task's second pod and the callback.
    assert len(sim.history(kinds.JOB)) == 3


def play_kills(faults, seed=0):
    tasks = [wrapped("killed", retries=1, forEach=[0, 1]), {"name": "native", "shell": "true"}, wrapped("works")]
    sim, _ = play(tasks, dag=["failure"], faults=faults, seed=seed)
    of_instances = [("killed", index, event) for index in (0, 1) for event in ("failure", "retry")]
    assert callbacks(sim) == [("DAG", -1, "failure"), *of_instances, ("native", -1, "success")]
    return sim


@pytest.mark.parametrize("seed", range(15))
def test_each_callback_runs_once_under_random_faults(seed):
    play_kills(Faults.drawn(Random(seed)), seed)


def test_each_callback_runs_once_after_a_crash_at_any_write():
    for faults in list(crash_points(play_kills))[::3]:
        play_kills(faults)
