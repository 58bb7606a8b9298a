"""Going on where another scheduler stopped. The clock starts at 2024-03-05 12:00."""

import pytest

from dev.sim import Simulation
from tests.simulation.test_schedules import HOUR, IN_ORDER, TASKS, days, hours
from tidemill.api import kinds


def march(day):
    return f"2024-03-{day:02}T00:00:00Z"


def after(day, *runs, catchup=False, **more):
    """A daily schedule, of which the other scheduler ran what was due by this day."""
    listed = [{"start": march(start), "end": march(end), "phase": phase} for start, end, phase in runs]
    take_over = {"after": march(day), "runs": listed}
    return {"cron": "@daily", "startDate": "2020-01-01", "catchup": catchup, "takeOver": take_over, **more}


@pytest.mark.parametrize("catchup", [True, False])
def test_no_interval_is_repeated_or_missed_however_late_it_is_resumed(catchup):
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule=after(3, catchup=catchup), suspend=True, maxActiveRuns=1)
        sim.run_for(48 * HOUR)
        assert days(sim) == []
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": False}})
        sim.run_until(lambda: sim.containers)
        sim.stop_operators()
        sim.start_operator()
        sim.run_for(24 * HOUR)
    assert days(sim) == [3, 4, 5, 6, 7]


def test_a_later_suspension_skips_as_it_does_in_any_workflow_without_catchup():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule=after(4))
        sim.run_for(HOUR)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": True}})
        sim.run_for(72 * HOUR)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": False}})
        sim.run_for(HOUR)
    assert days(sim) == [4, 7]


def test_an_older_take_over_repeats_nothing_that_ran_here():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule=after(4), history={"succeeded": 0})
        sim.run_for(HOUR)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"schedule": after(1)}})
        sim.run_for(24 * HOUR)
    assert days(sim) == [4, 5]


def test_a_period_counts_from_the_other_schedulers_last_interval():
    with Simulation() as sim:
        schedule = {"every": "2h", "startDate": "2020-01-01", "catchup": False}
        sim.workflow("w", TASKS, schedule=schedule | {"takeOver": {"after": "2024-03-05T07:17:00Z"}}, maxActiveRuns=1)
        sim.run_for(2 * HOUR)
    assert hours(sim) == ["07:17", "09:17", "11:17"]


def test_once_is_not_repeated():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@once", "startDate": march(1), "takeOver": {"after": march(1)}})
        sim.run_for(HOUR)
    assert days(sim) == []


def test_an_interval_that_was_backfilled_ahead_is_passed_over():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule=after(2, (3, 4, "Succeeded")), maxActiveRuns=1)
        sim.run_for(HOUR)
    assert days(sim) == [2, 4]


def test_depends_on_past_waits_until_the_failed_run_is_backfilled():
    with Simulation() as sim:
        sim.workflow("w", IN_ORDER, schedule=after(4, (1, 3, "Succeeded"), (3, 4, "Failed")))
        sim.run_for(HOUR)
        [run] = sim.objects(kinds.RUN)
        assert f"ended as Failed in the previous run, {march(3)}" in run["status"]["tasks"]["a"]["message"]
        sim.create(kinds.BACKFILL, "b", {"workflow": "w", "from": march(1), "to": march(3), "rerun": "Failed"})
        sim.run_for(HOUR)
    assert days(sim) == [3, 4]


def test_a_corrected_result_frees_depends_on_past():
    with Simulation() as sim:
        sim.workflow("w", IN_ORDER, schedule=after(4, (3, 4, "Failed")))
        sim.run_for(HOUR)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"schedule": after(4, (3, 4, "Succeeded"))}})
        sim.run_for(HOUR)
    assert days(sim) == [4]


@pytest.mark.parametrize("subject", [{}, {"task": "a"}], ids=["run", "task"])
def test_a_sensor_sees_the_other_schedulers_results(subject):
    with Simulation() as sim:
        sim.workflow("up", TASKS, schedule=after(5, (2, 3, "Succeeded"), (3, 4, "Failed")), suspend=True)
        sensor = [{"name": "s", "wait": {"workflow": {"name": "up", "offset": "1d", **subject}}}]
        sim.workflow("down", sensor, schedule=after(2), history={"succeeded": 5})
        sim.run_for(HOUR)
        runs = {run["status"]["logicalDate"]: run["status"]["tasks"]["s"] for run in sim.objects(kinds.RUN)}
    assert "its schedule will not run that" in runs[march(2)]["message"]
    assert [runs[march(day)]["phase"] for day in (2, 3, 4)] == ["Waiting", "Succeeded", "Failed"]
