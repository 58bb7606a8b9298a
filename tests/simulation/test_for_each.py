"""`forEach`, `dependsOnEach` and `when`."""

import pytest

from dev.sim import Behaviour, Simulation
from tests.simulation.invariants import most_at_once
from tests.simulation.pipelines import FAILS, HANGS, again, ask, item_phases, phases, ran, script, task, unit
from tidemill.api import kinds

ITEM = {"env": {"ITEM": "{{ item }}"}}
LISTED = "tasks.list.output"


def test_each_item_runs_once_and_the_outputs_make_a_list():
    behaviours = {"list": {"output": '["a", "b c", "d"]'}, "map[0]": {"output": "1"}, "map[2]": {"output": "x"}}
    with Simulation(script(behaviours)) as sim:
        total = task("sum", "map", env={"ALL": "{{ tasks.map.output | tojson }}"})
        sim.workflow("w", [task("list"), task("map", "list", forEach=LISTED, **ITEM), total])
        status = sim.finish(sim.start_run("w"))
        assert (status["phase"], status["tasks"]["map"]["progress"]) == ("Succeeded", "3/3")
        items = {unit(each.job): each.job.env["ITEM"] for each in sim.containers[1:-1]}
        assert items == {"map[0]": "a", "map[1]": "b c", "map[2]": "d"}
        assert sim.containers[-1].job.env["ALL"].replace(" ", "") == '[1,null,"x"]'
        assert status["tasks"]["map"]["output"] == [1, None, "x"]


@pytest.mark.parametrize(
    ("expression", "items"),
    [
        ("range(2)", ["0", "1"]),
        ("['a', 'b'] | map('upper')", ["A", "B"]),
        ("('a', 'b')", ["a", "b"]),
        ("{'a': 1}.keys()", ["a"]),
        ("'a\\nb'.splitlines()", ["a", "b"]),
    ],
)
def test_any_sequence_will_do(expression, items):
    with Simulation() as sim:
        sim.workflow("w", [task("map", forEach=expression, **ITEM)])
        assert sim.finish(sim.start_run("w"), 60).get("message") is None
        assert sorted(each.job.env["ITEM"] for each in sim.containers) == items


@pytest.mark.parametrize(
    ("listing", "phase", "words"),
    [
        ({"output": "[]"}, "Skipped", "empty"),
        ({"output": "a\nb"}, "Failed", ".splitlines()"),
        ({}, "Failed", "null, not a list"),
        ({"exit_code": 99}, "Skipped", "list, which gives its items, was skipped"),
        (FAILS, "UpstreamFailed", "list, which gives its items, failed"),
    ],
)
def test_without_items_nothing_runs(listing, phase, words):
    with Simulation(script({"list": listing})) as sim:
        mapped = task("map", "list", forEach=LISTED, triggerRule="all_done")
        sim.workflow("w", [task("list", skipExitCodes=[99]), mapped, task("next", dependsOnEach="map")])
        states = sim.finish(sim.start_run("w"))["tasks"]
        assert (states["map"]["phase"], ran(sim)) == (phase, ["list"])
        assert words in states["map"]["message"]
        assert states["next"]["phase"] == ("Skipped" if phase == "Skipped" else "UpstreamFailed")


def test_a_join_waits_for_a_fan_that_has_not_expanded():
    with Simulation(script({"list": {"output": "[1, 2]", "duration": 100}})) as sim:
        join = task("join", "quick", "not-taken", "map", triggerRule="none_failed_min_one_success")
        branches = [task("quick"), task("not-taken", when="false"), task("list"), task("map", "list", forEach=LISTED)]
        sim.workflow("w", [*branches, join])
        assert sim.finish(sim.start_run("w"))["phase"] == "Succeeded"
        assert (ran(sim)[-1], len(ran(sim))) == ("join", 5)


def test_a_failed_item_retries_alone_and_holds_up_only_its_counterpart():
    with Simulation(script({"get[1]#1": FAILS})) as sim:
        get = task("get", forEach=["a", "b", "c"], retries=1, retryDelay=100)
        sim.workflow("w", [get, task("put", dependsOnEach="get", **ITEM)])
        run = sim.start_run("w")
        sim.run_for(60)
        status = sim.status(kinds.RUN, run)
        assert item_phases(status, "put") == ["Succeeded", None, "Succeeded"]
        assert status["tasks"]["put"]["message"] == "item 1 waits for the tasks before it"
        assert sim.finish(run)["phase"] == "Succeeded"
        assert (ran(sim, 5), sim.containers[-1].job.env["ITEM"]) == (["get[1]", "put[1]"], "b")


def test_rules_see_every_instance():
    with Simulation(script({"get[0]": FAILS})) as sim:
        get = task("get", forEach=[0, 1, 2], when="item != 1")
        alarm = task("alarm", "get", triggerRule="one_failed")
        sim.workflow("w", [get, task("put", dependsOnEach="get"), alarm, task("after", "get")])
        status = sim.finish(sim.start_run("w"))
        assert item_phases(status, "put") == ["UpstreamFailed", "Skipped", "Succeeded"]
        assert sorted(ran(sim)) == ["alarm", "get[0]", "get[2]", "put[2]"]
        assert status["message"] == "task get failed: item 0: exit code 1"


@pytest.mark.parametrize(("output", "taken"), [("true", "yes"), ("false", "no"), ("False", "no"), ("", "no")])
def test_when_picks_a_branch(output, taken):
    with Simulation(script({"ask": {"output": output}})) as sim:
        yes = task("yes", "ask", when="tasks.ask.output")
        sim.workflow("w", [task("ask"), yes, task("no", "yes", triggerRule="all_skipped")])
        assert (sim.finish(sim.start_run("w"))["phase"], ran(sim)) == ("Succeeded", ["ask", taken])


def test_instances_respect_the_limit_and_the_pool():
    with Simulation(lambda job: Behaviour(duration=5)) as sim:
        sim.create(kinds.POOL, "db", {"slots": 2})
        sim.workflow("w", [task("a", forEach="range(9)", pool="db"), task("b", forEach="range(9)")], maxActiveTasks=5)
        assert sim.finish(sim.start_run("w"))["phase"] == "Succeeded"
        assert (len(sim.containers), most_at_once(sim.containers)) == (18, 5)
        assert most_at_once([each for each in sim.containers if each.job.task == "a"]) == 2


def test_sensors_fan_out():
    with Simulation() as sim:
        sim.workflow(
            "w",
            [
                task("sleep", forEach=["12:01", "13:00"], wait={"until": "2024-03-05 {{ item }}"}),
                task("look", dependsOnEach="sleep", wait={"shell": "test -e {{ item }}"}),
                task("ask", dependsOnEach="look", wait={"approval": {}}),
            ],
        )
        run = sim.start_run("w")
        sim.run_for(600)
        assert item_phases(sim.status(kinds.RUN, run), "ask") == ["Waiting", None]
        assert ask(sim, run, "Reject", tasks=["ask[0]"]) == "Done"
        sim.run_for(3600)
        status, _ = again(sim, run, "Approve")
        assert (item_phases(status, "ask"), ran(sim)) == (["Failed", "Succeeded"], ["look[0]", "look[1]"])


def test_child_runs_fan_out_and_a_cancel_reaches_each():
    with Simulation(script({"work": HANGS})) as sim:
        sim.workflow("child", [task("work")], params={"n": {"type": "integer"}})
        sim.workflow("w", [task("each", forEach=[4, 5], run={"workflow": "child", "params": {"n": "{{ item }}"}})])
        run = sim.start_run("w")
        sim.run_for(30)
        assert phases(again(sim, run, "Cancel")[0]) == {"each": "Cancelled"}
        children = [each for each in sim.objects(kinds.RUN) if each["spec"]["workflow"] == "child"]
        ends = {each["spec"]["params"]["n"]: each["status"]["phase"] for each in children}
        assert ends == {4: "Cancelled", 5: "Cancelled"}
