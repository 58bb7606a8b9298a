"""Backfills, alone and beside the schedule."""

from dataclasses import replace
from random import Random

import pytest

from dev.sim import Behaviour, Faults, Simulation
from tests.simulation.invariants import deleting_everything_leaves_nothing, most_at_once
from tests.simulation.test_faults import SEEDS
from tests.simulation.test_schedules import HOUR, IN_ORDER, TASKS, daily, days, failing_once
from tidemill.api import kinds
from tidemill.api.run import FINISHED


def backfill(sim, first, last, name="b", **spec):
    sim.create(
        kinds.BACKFILL, name, {"workflow": "w", "from": f"2024-01-{first:02}", "to": f"2024-01-{last:02}"} | spec
    )


def ended(sim, name="b"):
    sim.run_until(lambda: sim.status(kinds.BACKFILL, name).get("phase") in FINISHED, 4 * HOUR)
    return sim.status(kinds.BACKFILL, name)


@pytest.mark.parametrize("kept", [0, 20])
@pytest.mark.parametrize(("rerun", "again"), [("Missing", [1, 5]), ("Failed", [1, 3, 5]), ("All", [1, 2, 3, 4, 5])])
def test_rerun_chooses_the_intervals(rerun, again, kept):
    with Simulation(failing_once(3)) as sim:
        sim.workflow("w", TASKS, schedule=daily(2, 4), history={"succeeded": kept, "failed": kept})
        sim.run_for(60)
        backfill(sim, 1, 5, rerun=rerun, maxActiveRuns=1)
        status = ended(sim)
    assert days(sim)[3:] == again
    assert (status["phase"], status["progress"], status["succeeded"]) == ("Succeeded", "5/5", len(again))


@pytest.mark.parametrize(("own", "workflows"), [(2, 5), (5, 2)])
def test_the_lower_limit_holds_and_a_failed_run_fails_it(own, workflows):
    with Simulation(failing_once(3)) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"}, maxActiveRuns=workflows)
        backfill(sim, 1, 6, maxActiveRuns=own)
        status = ended(sim)
    assert (status["phase"], status["succeeded"], status["failed"]) == ("Failed", 5, 1)
    assert most_at_once(sim.containers) == 2


def test_it_gives_way_to_a_queued_run():
    with Simulation(lambda job: Behaviour(duration=60)) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"}, maxActiveRuns=1)
        backfill(sim, 1, 3)
        sim.run_for(30)
        sim.start_run("w")
        ended(sim)
    assert days(sim) == [1, 5, 2, 3]


def test_it_does_not_give_way_to_a_run_that_only_it_can_unblock():
    with Simulation(failing_once(1)) as sim:
        sim.workflow("w", IN_ORDER, schedule=daily(1, 2), maxActiveRuns=1)
        sim.run_for(60)
        manual = sim.start_run("w")
        sim.run_for(60)
        backfill(sim, 1, 2, rerun="Failed")
        assert sim.finish(manual)["phase"] == ended(sim)["phase"] == "Succeeded"
    assert days(sim) == [1, 1, 2, 5]


def test_it_says_when_its_runs_wait_for_a_failed_one():
    with Simulation(failing_once(1)) as sim:
        sim.workflow("w", IN_ORDER, schedule={"cron": "@daily"})
        backfill(sim, 1, 3)
        sim.run_for(HOUR)
        assert "ended as Failed" in sim.status(kinds.BACKFILL, "b")["message"]


def test_intervals_that_are_still_open_are_left_to_the_schedule():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"})
        backfill(sim, 1, 1, **{"from": "2024-03-04", "to": "2099-12-31"})
        assert ended(sim)["progress"] == "1/1"


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"to": "2023-01-01"}, "before from"),
        ({"from": "2030-01-01", "to": "2031-01-01"}, "no interval"),
        ({"from": "0001-01-01"}, "from"),
        ({"params": {"nope": 1}}, "nope"),
    ],
)
def test_a_senseless_backfill_fails_with_the_cause(spec, words):
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"})
        backfill(sim, 1, 3, **spec)
        status = ended(sim)
    assert (status["reason"], days(sim)) == ("InvalidBackfill", [])
    assert words in status["message"]


def test_a_backfill_that_broke_off_does_not_keep_its_runs_from_being_pruned():
    with Simulation(lambda job: Behaviour(duration=60)) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"}, history={"succeeded": 0})
        backfill(sim, 1, 9)
        sim.run_for(30)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"schedule": None}})
        sim.run_for(HOUR)
        assert (ended(sim)["phase"], sim.objects(kinds.RUN)) == ("Failed", [])


@pytest.mark.parametrize("seed", SEEDS)
def test_backfills_racing_a_catch_up_run_each_interval_once(seed):
    random = Random(seed)
    # Limits rest on there being one leader.
    faults = replace(Faults.drawn(random), second_leader=0)
    with Simulation(lambda job: Behaviour(duration=random.choice((0, 5, 20))), seed=seed, faults=faults) as sim:
        limit, history = random.randint(1, 3), {"succeeded": random.choice((0, 2))}
        sim.workflow("w", random.choice((TASKS, IN_ORDER)), schedule=daily(3, 8), maxActiveRuns=limit, history=history)
        for name, first, last in (("b", 1, 6), ("c", 5, 10)):
            sim.run_for(random.uniform(0, 15))
            backfill(sim, first, last, name, maxActiveRuns=random.randint(1, 3))
        assert [ended(sim, name)["phase"] for name in "bc"] == ["Succeeded"] * 2
        sim.network.faults = Faults()
        sim.run_for(HOUR)

        assert sorted(days(sim)) == list(range(1, 11))
        assert most_at_once(sim.containers) <= limit
        assert sim.status(kinds.WORKFLOW, "w")["ledger"]["runs"]["results"] == [
            "2024-01-01T00:00:00Z/2024-01-11T00:00:00Z Succeeded"
        ]
        deleting_everything_leaves_nothing(sim)


@pytest.mark.parametrize(
    ("cron", "to", "ending"),
    [
        ("@daily", "2024-01-02", "needed no run"),
        ("29 20 * * *", "2024-01-02 12:00", "needed no run"),
        ("29 20 * * *", "2024-01-02", "ran 2, and 0 needed no run"),
        ("@yearly", "2030-01-01", "2024-01-01T00:00:00Z, since it had not ended"),
    ],
)
def test_it_names_an_interval_that_its_range_only_seems_to_cover(cron, to, ending):
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"cron": cron})
        backfill(sim, 1, 2, **{"from": "2023-01-01" if cron == "@yearly" else "2024-01-01", "to": to})
        assert ended(sim)["message"].endswith(ending)


def test_hundreds_of_scattered_failures_can_be_backfilled_again():
    def behave(job):
        return Behaviour(exit_code=int(first_time and job.env["TIDEMILL_LOGICAL_DATE"][12] in "13579"))

    with Simulation(behave) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@hourly", "startDate": "2025-01-01", "catchup": True})
        first_time = True
        backfill(sim, 1, 25, maxActiveRuns=16)
        assert ended(sim)["message"] == "300 of its runs did not succeed; to repeat them, backfill with rerun: Failed"
        first_time = False
        backfill(sim, 1, 25, "again", rerun="Failed", maxActiveRuns=16)
        status = ended(sim, "again")
    assert (status["phase"], status["succeeded"], status["passedOver"], len(days(sim))) == ("Succeeded", 300, 300, 900)


def test_a_stopped_backfill_creates_no_more_runs_and_leaves_its_own_alone():
    with Simulation(lambda job: Behaviour(duration=60)) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"})
        backfill(sim, 1, 9, maxActiveRuns=2)
        sim.run_for(90)
        sim.patch(kinds.BACKFILL, "b", {"metadata": {"annotations": {"tidemill.dev/cancelled": "true"}}})
        sim.run_for(1)
        status = sim.status(kinds.BACKFILL, "b")
        sim.run_for(600)
        assert [run["status"]["phase"] for run in sim.objects(kinds.RUN)] == ["Succeeded"] * 4
    assert (status["phase"], status["progress"]) == ("Cancelled", "2/9")
    assert status["message"] == "stopped on request; its 2 unfinished runs went on"
