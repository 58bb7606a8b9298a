"""`Rerun`, `MarkSucceeded` and `MarkFailed`."""

import pytest

from dev.sim import Simulation
from tests.simulation.pipelines import FAILS, HANGS, again, ask, item_phases, phases, ran, script, task
from tests.simulation.test_metrics import scrape, series
from tidemill.api import kinds
from tidemill.api.times import parse_time

CHAIN = [task("a"), task("b", "a"), task("c", "b"), task("aside")]
ITEM = {"env": {"ITEM": "{{ item }}"}}
FANS = [
    task("list"),
    task("get", "list", forEach="tasks.list.output", **ITEM),
    task("put", dependsOnEach="get", **ITEM),
]
TWO = {"list": {"output": '["a", "b"]'}}


@pytest.mark.parametrize("first", [FAILS, HANGS])
def test_only_what_failed_or_was_cancelled_is_repeated_with_what_follows(first):
    with Simulation(script({"b#1": first})) as sim:
        sim.workflow("w", CHAIN)
        run = sim.start_run("w")
        sim.run_for(60)
        ask(sim, run, "Cancel")
        sim.finish(run)
        status, repeated = again(sim, run)
        assert (status["phase"], repeated, status["tasks"]["b"]["attempt"]) == ("Succeeded", ["b", "c"], 2)
        assert len(sim.objects(kinds.JOB)) == 5


@pytest.mark.parametrize(("latest", "version"), [(False, "old"), (True, "new")])
def test_latest_picks_up_an_edit(latest, version):
    with Simulation(script({"a#1": FAILS})) as sim:
        sim.workflow("w", [task("a", env={"V": "old"})])
        sim.finish(run := sim.start_run("w"))
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"tasks": [task("a", env={"V": "new"})]}})
        sim.run_for(1)
        again(sim, run, latest=latest)
        assert sim.containers[-1].job.env["V"] == version


def test_latest_may_turn_a_retrying_fan_into_a_plain_task():
    with Simulation(script({"a#1": FAILS, "b[0]": FAILS})) as sim:
        sim.workflow("w", [task("a"), task("b", forEach=[1], retries=1, retryDelay="1h")])
        run = sim.start_run("w")
        sim.run_for(60)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"tasks": [task("a"), task("b")]}})
        sim.run_for(1)
        assert again(sim, run, latest=True)[0]["phase"] == "Succeeded"


def redefine(sim, *tasks):
    sim.patch(kinds.WORKFLOW, "w", {"spec": {"tasks": list(tasks)}})
    sim.run_for(1)


@pytest.mark.parametrize(("fields", "name"), [({}, "b"), ({"forEach": [1]}, "b[0]")])
def test_a_task_that_latest_removes_and_adds_again_runs_as_its_next_attempt(fields, name):
    with Simulation() as sim:
        sim.workflow("w", both := [task("a"), task("b", **fields)])
        sim.finish(run := sim.start_run("w"))
        redefine(sim, task("a"))
        assert list(again(sim, run, tasks=["a"], latest=True)[0]["tasks"]) == ["a"]
        redefine(sim, *both)
        status, repeated = again(sim, run, latest=True)
        assert (status["phase"], repeated, "removedTasks" in status) == ("Succeeded", [name], False)
        assert status["tasks"]["b"].get("instances", {"0": status["tasks"]["b"]})["0"]["attempt"] == 2


def test_a_queued_rerun_with_latest_takes_the_tasks_that_there_are_at_its_start():
    with Simulation() as sim:
        sim.workflow("w", [task("a"), task("b")], maxActiveRuns=1)
        sim.finish(run := sim.start_run("w"))
        redefine(sim, task("a"), task("b"), {"name": "gate", "wait": {"approval": {}}})
        blocker = sim.start_run("w")
        sim.run_for(60)
        ask(sim, run, "Rerun", tasks=["a"], latest=True)
        sim.run_for(5)
        redefine(sim, task("a"))
        ask(sim, blocker, "Cancel")
        status = sim.finish(run)
        assert (status["phase"], status["progress"], status["tasks"]["a"]["attempt"]) == ("Succeeded", "1/1", 2)
        assert status["tasks"]["a"]["phase"] == "Succeeded"


def test_a_running_task_stops_before_it_is_repeated():
    with Simulation(script({"b#1": HANGS | {"stop_delay": 20}})) as sim:
        sim.workflow("w", CHAIN[:3])
        run = sim.start_run("w")
        sim.run_for(60)
        assert again(sim, run, tasks=["a"])[1] == ["a", "b", "c"]
        assert sim.containers[1].ended <= sim.containers[3].started


def test_one_item_is_repeated_with_its_counterpart_and_nothing_is_written_meanwhile():
    with Simulation(script(TWO | {"get[1]#1": FAILS, "get[1]#2": HANGS})) as sim:
        sim.workflow("w", FANS)
        sim.finish(run := sim.start_run("w"))
        ask(sim, run, "Rerun")
        sim.run_for(30)
        waiting = sim.get(kinds.RUN, run)
        sim.run_for(30)
        assert sim.get(kinds.RUN, run) == waiting
        assert waiting["status"]["tasks"]["put"]["reason"] == "Counterpart"
        assert (sim.finish(run)["phase"], ran(sim, 4)) == ("Succeeded", ["get[1]", "put[1]"])


def test_a_new_list_replaces_the_items_of_every_fan():
    with Simulation(script(TWO | {"list#2": {"output": '["z"]'}, "get#1": HANGS})) as sim:
        sim.workflow("w", FANS)
        run = sim.start_run("w")
        sim.run_for(60)
        assert again(sim, run, tasks=["list"])[1] == ["list", "get[0]", "put[0]"]
        assert [each.job.env["ITEM"] for each in sim.containers[-2:]] == ["z", "z"]


def test_an_item_that_returns_gets_a_child_run_of_its_own():
    with Simulation(script(TWO | {"list#2": FAILS})) as sim:
        sim.workflow("child", [task("work")])
        sim.workflow("w", [task("list"), task("each", "list", forEach="tasks.list.output", run={"workflow": "child"})])
        sim.finish(run := sim.start_run("w"))
        again(sim, run, tasks=["list"])
        assert again(sim, run)[1] == ["list", "work", "work"]


def test_marking_one_item_does_not_release_the_others():
    with Simulation(script({"list#1": TWO["list"], "list#2": TWO["list"] | HANGS})) as sim:
        sim.workflow("w", FANS[:2])
        sim.finish(run := sim.start_run("w"))
        ask(sim, run, "Rerun", tasks=["list"])
        sim.run_for(30)
        assert again(sim, run, "MarkSucceeded", tasks=["get[0]"])[1] == ["get[1]"]
        assert sim.containers[-2].ended <= sim.containers[-1].started


def test_a_cancel_of_a_queued_rerun_forgets_no_success():
    with Simulation(script({"get[1]#1": FAILS})) as sim:
        sim.workflow("w", [task("get", forEach=[0, 1])])
        sim.finish(run := sim.start_run("w"))
        sim.patch(kinds.RUN, run, {"spec": {"requests": {"a": {"action": "Rerun"}, "b": {"action": "Cancel"}}}})
        sim.run_for(30)
        assert again(sim, run)[1] == ["get[1]"]


def test_a_marked_item_lets_its_counterpart_run():
    with Simulation(script(TWO | {"get[1]": FAILS})) as sim:
        sim.workflow("w", FANS)
        sim.finish(run := sim.start_run("w"))
        status, repeated = again(sim, run, "MarkSucceeded")
        assert (status["phase"], item_phases(status, "put"), repeated) == ("Succeeded", ["Succeeded"] * 2, ["put[1]"])


def test_marking_a_running_task_stops_it_without_a_retry():
    with Simulation(script({"b": HANGS})) as sim:
        sim.workflow("w", CHAIN[:3], defaults={"retries": 3})
        run = sim.start_run("w")
        sim.run_for(60)
        status, repeated = again(sim, run, "MarkFailed", tasks=["b"])
        assert (phases(status), repeated) == ({"a": "Succeeded", "b": "Failed", "c": "UpstreamFailed"}, [])
        assert sim.containers[-1].killed


@pytest.mark.parametrize(
    ("action", "tasks", "words"),
    [
        ("Rerun", None, "no task has failed"),
        ("Rerun", ["gett"], 'no task or group "gett"'),
        ("Rerun", ["get[2]"], "get has no item 2"),
        ("MarkFailed", None, "no task is unfinished"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(action, tasks, words):
    with Simulation(script(TWO)) as sim:
        sim.workflow("w", FANS)
        before = sim.finish(run := sim.start_run("w"))
        assert words in ask(sim, run, action, tasks=tasks)
        assert sim.finish(run)["tasks"] == before["tasks"]


@pytest.mark.parametrize(
    ("failing", "tasks", "answer"),
    [
        ("a", ["c"], "Refused: c cannot run, since a failed"),
        ("a", ["b", "c"], "Refused: b cannot run, since a failed"),
        ("a", ["a", "c"], "Done"),
        ("get[1]", ["put[1]"], "Refused: put cannot run, since get failed"),
        ("get[1]", ["put"], "Done"),
        ("get[1]", ["get[1]", "put[1]"], "Done"),
    ],
)
def test_a_rerun_that_could_start_nothing_names_the_failed_task(failing, tasks, answer):
    with Simulation(script(TWO | {failing: FAILS})) as sim:
        sim.workflow("w", CHAIN + FANS)
        sim.finish(run := sim.start_run("w"))
        assert ask(sim, run, "Rerun", tasks=tasks).startswith(answer)


@pytest.mark.parametrize(("failing", "events"), [("get", 0), ("get[1]", 1)])
def test_a_fan_that_is_only_marked_sends_no_dataset_event(failing, events):
    with Simulation(script({failing: FAILS})) as sim:
        sim.create(kinds.DATASET, "d", {})
        sim.workflow("w", [task("get", forEach=[0, 1], outlets=["d"])])
        sim.finish(run := sim.start_run("w"))
        again(sim, run, "MarkSucceeded")
        sim.run_for(5)
        assert sim.status(kinds.DATASET, "d").get("version", 0) == events


@pytest.mark.parametrize("queued", [False, True])
def test_a_mark_keeps_the_runs_times_and_the_failed_attempt(queued):
    with Simulation(script({"a": FAILS | {"duration": 40}, "b[1]": FAILS})) as sim:
        sim.workflow("w", [task("a"), task("b", forEach=[0, 1])], maxActiveRuns=1)
        run = sim.start_run("w")
        failed = sim.finish(run)
        sim.run_for(3600)
        if queued:
            sim.start_run("w")
            sim.run_for(5)
        marked, repeated = again(sim, run, "MarkSucceeded")

    def times(status):
        return [(each["startedAt"], each["finishedAt"]) for each in (status, *status["tasks"].values())]

    assert (marked["phase"], times(marked), repeated) == ("Succeeded", times(failed), [])
    for state in (marked["tasks"]["a"], marked["tasks"]["b"]["instances"]["1"]):
        assert (state["phase"], state["attemptPhase"], state["exitCode"]) == ("Succeeded", "Failed", 1)
        assert state["message"] == "marked as succeeded on request; attempt 1 ended as Failed"


def test_an_attempt_that_a_mark_stops_is_no_success():
    with Simulation(script({"a": HANGS})) as sim:
        sim.workflow("w", [task("a")])
        run = sim.start_run("w")
        sim.run_for(60)
        status, _ = again(sim, run, "MarkSucceeded", tasks=["a"])
        sim.run_for(1)
        counts = {
            result: count for result, count in series(scrape(sim), "task_attempts_total", "result").items() if count
        }

    assert (status["tasks"]["a"]["attemptPhase"], counts) == ("Cancelled", {"Cancelled": 1})


def test_a_rerun_keeps_the_start_and_has_the_whole_timeout():
    with Simulation(script({"a#1": FAILS, "a#2": {"duration": 50}, "a#3": HANGS})) as sim:
        sim.workflow("w", [task("a")], timeout=60)
        run = sim.start_run("w")
        started = sim.finish(run)["startedAt"]
        sim.run_for(3600)
        second, _ = again(sim, run)
        third, _ = again(sim, run, tasks=["a"])

    assert (second["phase"], second["startedAt"], third["startedAt"]) == ("Succeeded", started, started)
    assert third["reason"] == "RunTimeout"
    assert 60 <= (parse_time(third["finishedAt"]) - parse_time(third["restartedAt"])).total_seconds() < 62
