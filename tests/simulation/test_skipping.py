"""Intervals that are skipped: while their run is queued, and after an outage."""

import pytest

from dev.sim import Behaviour, Simulation, crash_points
from tests.simulation.test_backfills import backfill, ended
from tests.simulation.test_datasets import announce, consumer, datasets, runs
from tests.simulation.test_metrics import scrape, series
from tests.simulation.test_notifications import rule, sent
from tests.simulation.test_schedules import HOUR, IN_ORDER, TASKS
from tidemill.api import kinds

TODAY = {"from": "2024-03-04 13:00", "to": "2024-03-04 13:00"}


def slow_in_january(job):
    return Behaviour(duration=3 * HOUR if job.env.get("TIDEMILL_DS", "").startswith("2024-01") else 1)


def dates(sim):
    return [each.job.env["TIDEMILL_DS"][5:] for each in sim.containers if "TIDEMILL_DS" in each.job.env]


def queued_behind_a_backfill(sim, tasks=TASKS, **spec):
    """Returns the name of the run that was due at 13:00, ten minutes past its maxLateness."""
    sim.workflow("w", tasks, schedule={"cron": "0 13 * * *", "maxLateness": "10m"}, maxActiveRuns=1, **spec)
    backfill(sim, 1, 1)
    sim.run_for(HOUR + 1200)
    [run] = [run for run in sim.history(kinds.RUN) if run["spec"]["origin"]["trigger"] == "scheduled"]
    return run["metadata"]["name"]


def test_a_run_that_is_queued_past_max_lateness_is_a_skipped_interval():
    with Simulation(slow_in_january) as sim:
        run = queued_behind_a_backfill(sim, IN_ORDER, alertAfter="4h", notify=[rule("RunLate", "RunFailed")])
        status = sim.status(kinds.RUN, run)
        assert (status["phase"], status["reason"], status["finishedAt"][11:16]) == ("Cancelled", "MaxLateness", "13:10")
        sim.run_for(25 * HOUR)

        assert dates(sim) == ["01-01", "03-05"]
        results = sim.status(kinds.WORKFLOW, "w")["ledger"]["runs"]["results"]
        assert [line.split()[1] for line in results] == ["Succeeded", "Missed", "Succeeded"]
        assert series(scrape(sim), "intervals_skipped_total", "workflow") == {"w": 1}
        [message] = sent(sim)
        assert "the run due at 2024-03-05T13:00:00Z was skipped" in message["body"]


@pytest.mark.parametrize("kept", [0, 20])
def test_two_backfills_run_a_skipped_interval_once(kept):
    with Simulation(slow_in_january) as sim:
        queued_behind_a_backfill(sim, history={"failed": kept})
        for name in "cd":
            backfill(sim, 1, 1, name, **TODAY)
        assert [ended(sim, name)["phase"] for name in "cd"] == ["Succeeded"] * 2
    assert dates(sim) == ["01-01", "03-04"]


@pytest.mark.parametrize(("mode", "later"), [("Batch", ["k4", "k5"]), ("Each", ["k4"]), ("Partition", ["k5"])])
def test_a_run_that_took_dataset_events_is_skipped_too_and_they_wait_again(mode, later):
    with Simulation(slow_in_january) as sim:
        datasets(sim, "d")
        schedule = {"cron": "0 13 * * *", "maxLateness": "10m", "combine": "And"}
        consumer(sim, "w", TASKS, {"all": ["d"], "mode": mode}, schedule, maxActiveRuns=1)
        backfill(sim, 1, 1)
        announce(sim, "d", "k4", logicalDate="2024-03-04", wait=4 * HOUR)
        announce(sim, "d", "k5", logicalDate="2024-03-05", wait=22 * HOUR)
        _, skipped, last = runs(sim)
    assert (skipped["status"]["reason"], dates(sim)) == ("MaxLateness", ["01-01", "03-05"])
    assert [event["key"] for event in last["spec"]["origin"]["events"]] == later


def test_a_skipped_run_can_be_rerun():
    with Simulation(slow_in_january) as sim:
        run = queued_behind_a_backfill(sim)
        sim.request(run, "Rerun")
        sim.run_for(3 * HOUR)
        assert sim.status(kinds.RUN, run)["phase"] == "Succeeded"
        assert "Missed" not in str(sim.status(kinds.WORKFLOW, "w")["ledger"])


def test_skipped_runs_push_no_failure_out_of_the_history():
    with Simulation(lambda job: slow_in_january(job) if job.task == "a" else Behaviour(exit_code=1)) as sim:
        sim.workflow("w", [{"name": "bad", "shell": "x"}])
        failed = sim.start_run("w", logicalDate="2023-01-01")
        sim.finish(failed)
        spec = {"schedule": {"cron": "0 * * * *", "maxLateness": "5m"}, "maxActiveRuns": 1, "history": {"failed": 1}}
        sim.patch(kinds.WORKFLOW, "w", {"spec": spec | {"tasks": TASKS}})
        backfill(sim, 1, 1, to="2024-01-01 00:00")
        sim.run_for(2.5 * HOUR)
        assert sim.status(kinds.RUN, failed)["phase"] == "Failed"
        assert sim.status(kinds.WORKFLOW, "w")["ledger"]["runs"]["results"][0].endswith("14:00:00Z Missed")


def outage(sim, hours, alert_after="30m", **schedule):
    sim.workflow("w", TASKS, schedule=schedule, alertAfter=alert_after, notify=[rule("RunLate")])
    sim.run_for(60)
    sim.stop_operators()
    sim.run_for(hours * HOUR)
    sim.start_operator()
    sim.run_for(900)
    return [message["body"] for message in sent(sim)]


@pytest.mark.parametrize(
    ("hours", "alert_after", "schedule", "words"),
    [
        (5, "30m", {"cron": "@hourly"}, "from 2024-03-05T13:00:00Z to 2024-03-05T16:00:00Z were skipped: catchup"),
        (5, "30m", {"cron": "0 13 * * *", "maxLateness": "1h"}, "at 2024-03-05T13:00:00Z was skipped: later than"),
        (2, "6h", {"cron": "0 13 * * *", "maxLateness": "10m"}, "at 2024-03-05T13:00:00Z was skipped: later than"),
        (5, "30m", {"cron": "@once", "startDate": "2024-03-05 13:00", "maxLateness": "1h"}, "was skipped"),
    ],
)
def test_intervals_skipped_after_an_outage_are_reported_once(hours, alert_after, schedule, words):
    with Simulation() as sim:
        [body] = outage(sim, hours, alert_after, **schedule)
    assert words in body


def test_a_skip_is_not_late_if_a_newer_run_came_in_time():
    with Simulation() as sim:
        assert outage(sim, 2, "6h", cron="@hourly") == []


def test_skips_from_before_the_schedule_or_during_a_suspension_are_not_late():
    with Simulation() as sim:
        schedule = {"cron": "@hourly", "startDate": "2024-01-01", "catchup": False}
        sim.workflow("w", TASKS, schedule=schedule, alertAfter="30m", notify=[rule("RunLate")])
        for suspend in (True, False):
            sim.run_for(5 * HOUR + 60)
            sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": suspend}})
        sim.run_for(600)
    assert sent(sim) == []


def test_a_skip_is_reported_once_after_a_crash_at_any_write():
    def play(faults):
        with Simulation(slow_in_january, faults=faults) as sim:
            queued_behind_a_backfill(sim, alertAfter="4h", notify=[rule("RunLate")])
            sim.run_for(600)
        assert len(sent(sim)) == 1
        return sim

    for faults in crash_points(play):
        play(faults)


def test_events_that_are_too_large_to_wait_again_are_reported_as_dropped(monkeypatch):
    monkeypatch.setattr("tidemill.engine.workflow.backlog.MAX_RUN_EVENTS_BYTES", 10)
    with Simulation(slow_in_january) as sim:
        datasets(sim, "d")
        schedule = {"cron": "0 13 * * *", "maxLateness": "10m", "combine": "And"}
        consumer(sim, "w", TASKS, schedule=schedule, maxActiveRuns=1, notify=[rule("EventsDropped")])
        backfill(sim, 1, 1)
        announce(sim, "d", "k", wait=2 * HOUR)
        [message] = sent(sim)
        assert "1 event(s) that cannot wait again" in message["body"]
        assert "partialEvents" not in sim.status(kinds.WORKFLOW, "w")
