"""Plain schedules."""

from datetime import UTC, datetime, timedelta

from dev.sim import Simulation
from tidemill.api import kinds
from tidemill.api.times import parse_time

TASKS = [{"name": "a", "shell": "work"}]


def intervals(sim):
    return [(run["status"]["intervalStart"], run["status"]["intervalEnd"]) for run in sim.history(kinds.RUN)]


def test_a_run_starts_at_the_tick_that_closes_its_interval():
    with Simulation(start=datetime(2024, 2, 28, 12, tzinfo=UTC)) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "29 20 * * *"})
        sim.run_for(timedelta(days=3))

        assert sim.status(kinds.WORKFLOW, "w")["nextRunAt"] == "2024-03-02T20:29:00Z"
    assert [(each.job.env["TIDEMILL_DS"], f"{each.started:%F %T}") for each in sim.containers] == [
        ("2024-02-27", "2024-02-28 20:29:00"),
        ("2024-02-28", "2024-02-29 20:29:00"),
        ("2024-02-29", "2024-03-01 20:29:00"),
    ]


def test_after_an_outage_only_the_newest_interval_runs():
    with Simulation(start=datetime(2024, 3, 5, 0, 30, tzinfo=UTC)) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@hourly"})
        sim.run_for(timedelta(hours=1))
        sim.stop_operators()
        sim.run_for(timedelta(hours=3))
        sim.start_operator()
        sim.run_for(timedelta(hours=1))

    assert [(parse_time(start).hour, parse_time(end).hour) for start, end in intervals(sim)] == [(0, 1), (3, 4), (4, 5)]


def test_a_deleted_run_is_not_made_again():
    with Simulation(start=datetime(2024, 3, 5, 0, 30, tzinfo=UTC)) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@hourly"})
        sim.run_for(timedelta(minutes=40))
        (run,) = sim.objects(kinds.RUN)
        sim.delete(kinds.RUN, run["metadata"]["name"])
        sim.stop_operators()
        sim.start_operator()
        sim.run_for(timedelta(minutes=40))

    assert intervals(sim) == [("2024-03-05T00:00:00Z", "2024-03-05T01:00:00Z")]


def test_waiting_for_a_tick_makes_no_calls():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@yearly"})
        sim.run_for(60)
        before = sim.network.calls.copy()
        sim.run_for(timedelta(days=1))

    assert before and sim.network.calls == before
