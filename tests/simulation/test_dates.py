"""A date means the day that it names: in bounds, across clock changes, and across an upgrade."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from dev.sim import Behaviour, Simulation
from tests.simulation.test_backfills import backfill, ended
from tests.simulation.test_schedules import HOUR, TASKS, days
from tidemill.api import kinds
from tidemill.api.times import format_time, parse_time

DAY = 24 * HOUR
BERLIN = ZoneInfo("Europe/Berlin")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def intervals(sim):
    origins = (run["spec"]["origin"] for run in sim.history(kinds.RUN))
    return sorted((origin["intervalStart"], origin["intervalEnd"]) for origin in origins)


def store(sim, kind, name, status):
    """Give an object the status that an earlier operator left."""
    sim.store.update(kind, sim.get(kind, name), sim.get(kind, name) | {"status": status}, status=True)


def upgraded(sim, schedule, cursor, **spec):
    """A Workflow whose status is as version 0.1.0 wrote it."""
    sim.stop_operators()
    sim.workflow("w", TASKS, schedule=schedule | {"catchup": True}, **spec)
    since = "2024-01-01T00:00:00Z"
    ready = {"type": "Ready", "status": "True", "reason": "Ready", "message": "", "lastTransitionTime": since}
    status = {"conditions": [ready], "observedGeneration": 1, "scheduledSince": since, "activeRuns": 0}
    store(sim, kinds.WORKFLOW, "w", status | ({"cursor": format_time(utc(cursor))} if cursor else {}))
    sim.start_operator()


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Pacific/Auckland"])
@pytest.mark.parametrize("mode", ["Start", "End"])
@pytest.mark.parametrize(
    "ticks", [{"cron": "@daily"}, {"cron": "30 2 * * *"}, {"cron": "59 23 * * *"}, {"every": "1d"}]
)
def test_bounds_are_whole_days_of_logical_dates(ticks, mode, zone):
    with Simulation() as sim:
        bounds = {"startDate": "2024-01-11", "endDate": "2024-01-13", "catchup": True, "logicalDate": mode}
        sim.workflow("w", TASKS, schedule=ticks | bounds, timezone=zone)
        sim.run_for(60)
        backfill(sim, 1, 7)
        assert ended(sim)["progress"] == "7/7"
    assert sorted(days(sim)) == [1, 2, 3, 4, 5, 6, 7, 11, 12, 13]


def test_one_day_may_start_at_a_time_and_end_with_its_date():
    with Simulation() as sim:
        bounds = {"startDate": "2024-01-11 12:00", "endDate": "2024-01-11", "catchup": True}
        sim.workflow("w", TASKS, schedule={"cron": "0 */6 * * *"} | bounds)
        sim.run_for(60)
        backfill(sim, 2, 2, **{"from": "2024-01-02 18:00"})
        ended(sim)
    assert sorted(days(sim)) == [2, 11, 11]


@pytest.mark.parametrize(
    ("mode", "skipped"), [("Start", "03-01T00:00:00Z/2024-03-04"), ("End", "02-29T00:00:00Z/2024-03-03")]
)
def test_nothing_past_the_end_counts_as_skipped(mode, skipped):
    with Simulation() as sim:
        bounds = {"startDate": "2024-03-01", "endDate": "2024-03-03", "catchup": True, "logicalDate": mode}
        sim.workflow("w", TASKS, schedule={"cron": "@daily", "maxLateness": "1h"} | bounds)
        sim.run_for(60)
        assert sim.status(kinds.WORKFLOW, "w")["ledger"]["runs"]["results"] == [f"2024-{skipped}T00:00:00Z Missed"]


@pytest.mark.parametrize("suspend", [False, True])
@pytest.mark.parametrize(
    ("schedule", "cursor"),
    [
        ({"cron": "30 2 * * *"}, "2024-03-03T02:30"),
        ({"cron": "@hourly"}, "2024-03-03T01:00"),
        ({"cron": "@hourly", "logicalDate": "End"}, "2024-03-03T01:00"),
        ({"cron": "30 2 * * *", "startDate": "2024-03-03"}, None),
        ({"cron": "30 2 * * *", "startDate": "2024-03-03", "logicalDate": "End"}, None),
    ],
)
def test_an_upgrade_starts_no_run_of_a_schedule_that_had_ended(schedule, cursor, suspend):
    with Simulation() as sim:
        upgraded(sim, {"startDate": "2024-03-01", "endDate": "2024-03-03"} | schedule, cursor, suspend=suspend)
        for edit in ({"suspend": False}, {"timezone": "Nowhere"}, {"timezone": "UTC"}):
            sim.run_for(60)
            sim.patch(kinds.WORKFLOW, "w", {"spec": edit})
        sim.run_for(60)
        assert days(sim) == []
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"schedule": {"endDate": "2024-03-03 23:59"}}})
        sim.run_for(600)
    assert set(days(sim)) == {3}


def test_a_schedule_suspended_on_its_last_day_finishes_that_day():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"cron": "0 */4 * * *", "endDate": "2024-03-05", "catchup": True})
        sim.run_for(5 * HOUR)
        for suspend in (True, False):
            sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": suspend}})
            sim.run_for(DAY)
    assert days(sim) == [5, 5, 5]


@pytest.mark.parametrize(("mode", "expected"), [("Start", [2, 3, 4]), ("End", [3, 4])])
def test_an_upgrade_in_mid_schedule_goes_on_from_the_cursor(mode, expected):
    with Simulation() as sim:
        schedule = {"cron": "30 2 * * *", "startDate": "2024-03-01", "endDate": "2024-03-04", "logicalDate": mode}
        upgraded(sim, schedule, "2024-03-02T02:30")
        sim.run_for(3 * DAY)
    assert sorted(days(sim)) == expected


@pytest.mark.parametrize(("phase", "cursor", "expected"), [("Succeeded", 6, []), ("Running", 4, [5, 6, 7])])
def test_an_upgrade_extends_only_a_backfill_that_is_under_way(phase, cursor, expected):
    with Simulation() as sim:
        upgraded(sim, {"cron": "30 2 * * *"}, "2024-03-05T02:30")
        sim.stop_operators()
        backfill(sim, 1, 7)
        counts = {"intervals": 6, "succeeded": cursor, "failed": 0, "passedOver": 0, "progress": f"{cursor}/6"}
        reached = {"cursor": f"2024-01-0{cursor}T02:30:00Z", "countedThrough": "2024-01-06T02:30:00Z"}
        store(sim, kinds.BACKFILL, "b", {"phase": phase} | counts | reached)
        sim.start_operator()
        sim.run_for(600)
        assert ended(sim)["progress"] == ("7/7" if expected else "6/6")
    assert sorted(days(sim)) == expected


@pytest.mark.parametrize(
    ("every", "expected"), [("1d", [25, 26, 27, 28, 29]), ("2d", [25, 27]), ("24h", [25, 26, 27, 27, 28])]
)
def test_whole_days_of_every_follow_the_zone(every, expected):
    with Simulation(start=utc("2024-10-30T12:00")) as sim:
        schedule = {"every": every, "startDate": "2024-10-25", "catchup": True}
        sim.workflow("w", TASKS, schedule=schedule, timezone="Europe/Berlin")
        sim.run_for(60)
        assert sim.status(kinds.WORKFLOW, "w")["schedule"] == f"every {every}"
    assert sorted(days(sim)) == expected


@pytest.mark.parametrize("mode", ["Start", "End"])
@pytest.mark.parametrize("period", [1, 2, 7])
@pytest.mark.parametrize("time", ["00:00", "06:00", "23:30"])
@pytest.mark.parametrize("month", [1, 7])
def test_an_upgrade_moves_a_drifted_every_back_with_no_hole_and_no_date_twice(month, time, period, mode):
    start = datetime.fromisoformat(f"2023-{month:02}-01 {time}").replace(tzinfo=BERLIN)
    cursor = start.astimezone(UTC) + timedelta(days=182)
    with Simulation(start=cursor + timedelta(days=4 * period, hours=3)) as sim:
        schedule = {"every": f"{period}d", "startDate": f"{start:%F %R}", "logicalDate": mode}
        upgraded(sim, schedule, f"{cursor:%FT%T}", timezone="Europe/Berlin")
        sim.run_for(60)
        found = intervals(sim)
    assert found[0][0] == format_time(cursor)
    assert all(earlier[1] == later[0] for earlier, later in pairwise(found))
    ends = [parse_time(end).astimezone(BERLIN) for _, end in found]
    assert {f"{end:%R}" for end in ends} == {time}
    steps = [(b.date() - a.date()).days for a, b in pairwise([cursor.astimezone(BERLIN), *ends])]
    assert set(steps[1:]) == {period}
    assert steps[0] == 1 if period == 1 else abs(steps[0] - period) <= 1


def test_a_backfill_that_began_on_drifted_ticks_ends_on_them():
    with Simulation() as sim:
        schedule = {"every": "1d", "startDate": "2023-07-01 06:00"}
        upgraded(sim, schedule, "2024-03-05T04:00", timezone="Europe/Berlin")
        sim.stop_operators()
        backfill(sim, 1, 4, to="2024-01-04 12:00")
        reached = {"cursor": "2024-01-02T04:00:00Z", "countedThrough": "2024-01-04T04:00:00Z"}
        store(sim, kinds.BACKFILL, "b", {"phase": "Running", "intervals": 4, "succeeded": 2} | reached)
        sim.start_operator()
        assert ended(sim)["progress"] == "4/4"
        assert [start for start, _ in intervals(sim)] == ["2024-01-03T04:00:00Z", "2024-01-04T04:00:00Z"]


@pytest.mark.parametrize("first", ["2024-03-28", "2024-10-24"])
@pytest.mark.parametrize("offset", ["1d", "-1d", "2d"])
@pytest.mark.parametrize("ticks", [{"cron": "0 6 * * *"}, {"cron": "30 2 * * *"}, {"every": "1d"}, {"every": "24h"}])
def test_an_offset_of_days_finds_its_run_across_a_clock_change(ticks, offset, first):
    start = utc(first)
    with Simulation(lambda job: Behaviour(), start=start + timedelta(days=11)) as sim:
        schedule = ticks | {"catchup": True, "startDate": f"{start - timedelta(days=2):%F}"}
        sim.workflow("feed", TASKS, schedule=schedule, timezone="Europe/Berlin")
        wait = {"workflow": {"name": "feed", "offset": offset}, "timeout": "10m"}
        schedule |= {"startDate": first, "endDate": f"{start + timedelta(days=6):%F}"}
        sim.workflow("w", [{"name": "a", "wait": wait}], schedule=schedule, timezone="Europe/Berlin")
        sim.run_for(900)
        phases = [run["status"]["phase"] for run in sim.history(kinds.RUN) if run["spec"]["workflow"] == "w"]
    assert len(phases) >= 7
    assert set(phases) == {"Succeeded"}


@pytest.mark.parametrize(
    ("offset", "awaited"), [("1d", "03-30T05"), ("24h", "03-30T04"), ("-1w", "04-07T04"), (-3600, "03-31T05")]
)
def test_the_date_that_an_offset_names(offset, awaited):
    with Simulation(start=utc("2024-04-01")) as sim:
        sim.workflow("feed", TASKS)
        wait = {"workflow": {"name": "feed", "offset": offset}}
        sim.workflow("w", [{"name": "a", "wait": wait}], timezone="Europe/Berlin")
        run = sim.start_run("w", logicalDate="2024-03-31 06:00")
        sim.run_for(60)
        assert f"at 2024-{awaited}:00:00Z" in sim.status(kinds.RUN, run)["tasks"]["a"]["message"]
