"""No run takes more than its share of the operator, and each still gets to its end."""

import json
from itertools import pairwise

import pytest

from dev.sim import Behaviour, Simulation
from tidemill.api import kinds
from tidemill.api.limits import MAX_RECURRING_STEPS, MAX_RENDER_STEPS, STEPS_PER_PASS
from tidemill.engine import template
from tidemill.engine.common import metering
from tidemill.engine.task import advance_all
from tidemill.operator.reconcile import reconcilers

# Each takes about 200,000 steps, and hardly any time.
HEAVY = "(" + " + ".join(["('x' * 1000000).count('y')"] * 3) + " == 0)"
HEAVY_TEXT = "{{ " + HEAVY + " }}"


@pytest.fixture
def passes(monkeypatch):
    """The time and the steps of each pass over a run of the workflow `heavy`."""
    seen, advance = [], reconcilers.advance_run

    def recorded(run, loaded, world, now):
        decision = advance(run, loaded, world, now)
        if run.spec["workflow"] == "heavy":
            seen.append((now, decision.effects.steps))
        return decision

    monkeypatch.setattr(reconcilers, "advance_run", recorded)
    return seen


def test_the_heavy_expression_is_heavy():
    with metering.metering() as meter:
        assert template.evaluate(HEAVY, {}) is True
    assert MAX_RENDER_STEPS / 4 < meter.steps < MAX_RENDER_STEPS


@pytest.mark.parametrize(
    "tasks",
    [
        pytest.param([{"name": "a", "forEach": "range(40)", "shell": f"echo {HEAVY_TEXT}"}], id="scripts"),
        pytest.param(
            [{"name": "a", "forEach": "range(40)", "when": f"item > -1 and {HEAVY}", "shell": "x"}], id="when"
        ),
        pytest.param([{"name": f"t{n}", "forEach": f"[{HEAVY}]", "shell": "x"} for n in range(40)], id="forEach"),
        pytest.param([{"name": "a", "forEach": "range(40)", "wait": {"shell": f"echo {HEAVY_TEXT}"}}], id="checks"),
        pytest.param(
            [{"name": "a", "forEach": "range(40)", "run": {"workflow": "light", "params": {"p": HEAVY_TEXT}}}],
            id="child runs",
        ),
    ],
)
def test_heavy_work_is_done_in_turns_with_rests_between(tasks, passes):
    with Simulation(lambda job: Behaviour(duration=1)) as sim:
        sim.workflow("light", [{"name": "a", "shell": "x"}], params={"p": {"default": None}})
        sim.workflow("heavy", tasks)
        assert sim.finish(sim.start_run("heavy"))["phase"] == "Succeeded"
        assert len(sim.containers) == 40
    assert max(steps for _, steps in passes) < 2 * (STEPS_PER_PASS + MAX_RENDER_STEPS)
    for (began, steps), (following, _) in pairwise(passes):
        assert steps < STEPS_PER_PASS or (following - began).total_seconds() >= steps * 1e-6


def test_another_workflow_ends_while_the_heavy_one_is_still_starting():
    with Simulation(lambda job: Behaviour(duration=1)) as sim:
        sim.workflow("heavy", [{"name": "a", "forEach": "range(10000)", "shell": f"echo {HEAVY_TEXT}"}])
        sim.workflow("light", [{"name": "a", "shell": "x"}])
        heavy = sim.start_run("heavy")
        assert sim.finish(sim.start_run("light"))["phase"] == "Succeeded"
        assert sum(container.job.workflow == "heavy" for container in sim.containers) < 100
        assert '"Paced"' in json.dumps(sim.status(kinds.RUN, heavy))
        sim.request(heavy, "Cancel")
        assert sim.finish(heavy)["phase"] == "Cancelled"


def test_sensors_that_render_too_much_fail_and_the_others_go_on(passes):
    with Simulation() as sim:
        sensor = {"name": "a", "forEach": "range(500)", "wait": {"approval": {"message": HEAVY_TEXT}}}
        sim.workflow("heavy", [sensor, {"name": "b", "shell": "x"}])
        run = sim.start_run("heavy")
        sim.run_for(120)
        tasks = sim.status(kinds.RUN, run)["tasks"]
    assert tasks["b"]["phase"] == "Succeeded"
    assert "waiting tasks take more than 2,000,000 steps" in json.dumps(tasks["a"])
    assert max(steps for _, steps in passes) < 2 * MAX_RECURRING_STEPS


def test_ten_thousand_ordinary_sensors_fit():
    with Simulation() as sim:
        sensor = {"name": "a", "forEach": "range(10000)", "wait": {"until": "{{ logical_date.add(hours=1) }}"}}
        sim.workflow("w", [sensor])
        assert sim.finish(sim.start_run("w"))["phase"] == "Succeeded"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"env": {f"V{n}": HEAVY_TEXT for n in range(1000)}}, "more than 1,000,000 steps in all"),
        ({"inputs": {f"v{n}": HEAVY_TEXT for n in range(1000)}, "when": "inputs"}, "more than 1,000,000 steps in all"),
        ({"env": {f"V{n}": "{{ 'x' * 100000 }}" for n in range(20)}}, "the limit is 1,572,864"),
    ],
)
def test_one_task_has_a_limit_over_all_its_fields(fields, cause):
    with Simulation() as sim:
        sim.workflow("w", [{"name": "a", "shell": "x", **fields}])
        assert cause in sim.finish(sim.start_run("w"))["message"]


def test_a_run_has_a_limit_on_all_its_items(monkeypatch):
    monkeypatch.setattr(advance_all, "MAX_INSTANCES", 250)
    with Simulation() as sim:
        sim.workflow("w", [{"name": name, "forEach": "range(100)", "join": True} for name in "abc"])
        tasks = sim.finish(sim.start_run("w"))["tasks"]
    assert [tasks[name].get("reason") for name in "abc"] == [None, None, "TooManyItems"]


def test_many_requests_on_a_large_run_are_answered_in_turns(passes):
    with Simulation() as sim:
        sim.workflow("heavy", [{"name": "a", "forEach": "range(10000)", "join": True}])
        run = sim.start_run("heavy")
        sim.finish(run)
        marks = {f"r{n:02}": {"action": ("MarkFailed", "MarkSucceeded")[n % 2], "tasks": ["a"]} for n in range(20)}
        sim.patch(kinds.RUN, run, {"spec": {"requests": marks}})
        sim.run_until(lambda: len(sim.status(kinds.RUN, run).get("requests", ())) == len(marks))
        assert sim.finish(run)["phase"] == "Succeeded"
    assert max(steps for _, steps in passes) < 1.5 * STEPS_PER_PASS


ENDS = ("1000-01-01T00:00:00+23:59", "2999-12-31T23:59:59-23:59")


@pytest.mark.parametrize(
    "schedule", [{"datasets": {"all": ["never"]}}, {"cron": "0 0 29 2 *"}, {"every": "5200w"}, {"cron": "@once"}]
)
@pytest.mark.parametrize(("start", "end"), [ENDS, ENDS[::-1]])
def test_a_forged_origin_at_the_ends_of_the_calendar_gets_an_answer(schedule, start, end):
    tasks = [
        {"name": "a", "shell": "echo {{ ds }} {{ is_latest }} {{ events }}", "dependsOnPast": True, "outlets": ["d"]},
        {"name": "b", "wait": {"workflow": {"name": "other", "offset": "5200w"}, "timeout": "1m"}},
        {"name": "c", "wait": {"workflow": {"name": "other"}, "timeout": "1m"}},
        {"name": "d", "wait": {"dataset": {"name": "d"}, "timeout": "1m"}},
        {"name": "e", "run": {"workflow": "other"}},
    ]
    with Simulation() as sim:
        sim.create(kinds.DATASET, "d", {})
        sim.create(kinds.DATASET, "never", {})
        common = {"schedule": schedule, "suspend": True, "timezone": "Pacific/Kiritimati"}
        sim.workflow("other", [{"name": "a", "join": True}], **common)
        sim.workflow("w", tasks, alertAfter="5200w", timeout="1h", **common)
        origin = {"trigger": "scheduled", "intervalStart": start, "intervalEnd": end}
        status = sim.finish(sim.start_run("w", logicalDate=start, origin=origin))
        sim.run_for(60)
    assert status["phase"] == "Failed"
    assert status["message"]


def test_a_second_by_second_catchup_since_the_year_1000_keeps_to_its_limit():
    with Simulation() as sim:
        schedule = {"every": "1s", "startDate": "1000-01-01", "catchup": True}
        sim.workflow("w", [{"name": "a", "wait": {"delay": "1h"}}], schedule=schedule, maxActiveRuns=3)
        sim.run_for(60)
        assert len(sim.objects(kinds.RUN)) == 3


def test_a_pass_that_raises_says_so_in_the_status(monkeypatch):
    def broken(*_):
        raise OverflowError("date value out of range")

    with Simulation() as sim:
        sim.workflow("w", [{"name": "a", "shell": "x"}])
        with monkeypatch.context() as patch:
            patch.setattr(reconcilers, "advance_run", broken)
            run = sim.start_run("w")
            with pytest.raises(OverflowError):
                sim.run_for(1)
        status = sim.status(kinds.RUN, run)
        assert status["reason"] == "InternalError"
        assert "date value out of range" in status["message"]


def test_heavy_notification_messages_give_way_to_the_standard_text():
    rules = [{"events": ["RunSucceeded"], "connection": f"c{n}", "message": HEAVY_TEXT} for n in range(10)]
    with Simulation() as sim:
        sim.workflow("w", [{"name": "a", "join": True}], notify=rules)
        bodies = [entry["body"] for entry in sim.finish(sim.start_run("w"))["notifications"]]
    assert bodies[0] == "True"
    assert "more than 1,000,000 steps in all" in bodies[-1]
