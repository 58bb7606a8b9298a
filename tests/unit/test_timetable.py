import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest

from tests.data import airflow_cases
from tidemill.engine.schedule.cron import Cron
from tidemill.engine.schedule.timetable import EXACT_COUNT, Due, Every, Interval, Timetable

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def at(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


def jan(day, hour=0, minute=0):
    return datetime(2024, 1, day, hour, minute, tzinfo=UTC)


def table(cron, **fields):
    return Timetable(Cron(cron, ZoneInfo("UTC")), **{"created": jan(1), **fields})


def chain(*bounds):
    return [Interval(*pair) for pair in pairwise(bounds)]


def solve(case):
    start = at(case["startDate"])
    if "everySeconds" in case:
        ticks = Every(timedelta(seconds=case["everySeconds"]), start)
    else:
        ticks = None if case["cron"] == "@once" else Cron(case["cron"], ZoneInfo(case["timezone"]))
    timetable = Timetable(ticks, at(case["now"]), start, at(case.get("endDate")), case["catchup"])
    return timetable, timetable.due(at(case.get("lastIntervalEnd")), at(case["now"]), 50)


@pytest.mark.parametrize("case", airflow_cases("schedules"), ids=lambda case: case["id"])
def test_agrees_with_airflow(case):
    timetable, due = solve(case)
    assert [(timetable.logical_date(run), *run) for run in due.runs] == [
        (at(run["logicalDate"]), at(run["intervalStart"]), at(run["intervalEnd"])) for run in case["runs"]
    ]
    assert (due.next and due.next.end) == at(case["next"])


# The bounds of the runs, then the end of the next interval.
CORRECTED = {
    "schedule-changed/1": "01-03T06:00 01-04T00:00 01-05T00:00 01-06T00:00 01-07T00:00",
    "schedule-changed/2": "01-03T01:00 01-04T00:00 01-05T00:00 01-06T00:00 01-07T00:00",
    "schedule-changed/3": "01-03T00:00 01-03T06:00 01-04T06:00 01-05T06:00 01-06T06:00 01-07T06:00",
    "berlin-gap/14": "03-31T01:30 04-01T00:30 04-02T00:30 04-03T00:30",
    "new-york-gap/14": "03-10T07:30 03-11T06:30 03-12T06:30 03-13T06:30",
    "sao-paulo-gap/14": "11-04T03:30 11-05T02:30 11-06T02:30 11-07T02:30",
    "lord-howe-gap/14": "10-05T15:45 10-06T15:15 10-07T15:15 10-08T15:15",
    "lord-howe-gap/17": "10-04T15:45 10-04T16:10 10-05T15:40 10-05T15:45 10-06T15:15 10-06T15:40 10-07T15:15",
    "lord-howe-gap/18": "10-04T16:10 10-05T15:40 10-05T15:45",
    "lord-howe-gap/19": "10-05T15:40 10-05T15:45 10-06T15:15",
    "lord-howe-gap/15": "10-05T15:40 10-05T15:50 10-05T16:00",
    "lord-howe-gap/9": "10-05T15:30 10-05T15:40 10-05T15:50 10-05T16:00 10-05T16:20 10-05T16:40 "
    "10-06T15:00 10-06T15:20 10-06T15:40 10-06T16:00 10-06T16:20 10-06T16:40 10-07T15:00",
}


@pytest.mark.parametrize("case", airflow_cases("schedules_airflow_gets_wrong"), ids=lambda case: case["id"])
def test_is_right_where_airflow_is_wrong(case):
    _, due = solve(case)
    assert [*due.runs, due.next] == chain(*(at(case["now"][:5] + bound) for bound in CORRECTED[case["id"]].split()))


def random_ticks(rng, zone, anchor):
    if rng.random() < 0.2:
        return Every(rng.randint(40, 900) * MINUTE, anchor)
    minute = rng.choice(["0", "30", "15,40", str(rng.randrange(60))])
    hour = rng.choice(["*", "*/2", "0", "2", "1-3", "23,0", str(rng.randrange(24))])
    return Cron(f"{minute} {hour} {rng.choice(['* * *', '* * *', '*/2 * *', '* * FRI-MON'])}", ZoneInfo(zone))


def random_history(seed):
    """A timetable begun shortly before a clock change, and the moments at which it is looked at."""
    rng = random.Random(seed)
    zone, day = rng.choice(
        [
            ("Europe/Berlin", "2024-03-29"),
            ("Europe/Berlin", "2024-10-25"),
            ("America/New_York", "2024-11-01"),
            ("America/Sao_Paulo", "2018-11-02"),
            ("America/Sao_Paulo", "2019-02-15"),
            ("Australia/Lord_Howe", "2024-10-04"),
            ("Australia/Lord_Howe", "2024-04-05"),
            ("Asia/Kolkata", "2024-02-27"),
            ("Pacific/Apia", "2011-12-28"),
        ]
    )
    created = at(day) + rng.randrange(600) * MINUTE
    moments = [*sorted(created + rng.randrange(4 * 288) * 5 * MINUTE for _ in range(10)), created + 6 * DAY]
    timetable = Timetable(random_ticks(rng, zone, created), created, rng.choice([None, created]), catchup=True)
    return rng, zone, timetable, moments


@pytest.mark.parametrize("seed", range(30))
def test_stopping_and_resuming_gives_the_same_runs(seed):
    rng, _, timetable, moments = random_history(seed)
    runs, cursor = [], None
    for now in moments:
        limit = 1000 if now == moments[-1] else rng.choice([0, 1, 3, 1000])
        due = timetable.due(cursor, now, limit)
        assert len(due.runs) <= limit
        runs, cursor = runs + due.runs, due.cursor
    assert runs == timetable.due(None, moments[-1], 1000).runs
    assert runs == list(timetable.between(runs[0].start, runs[-1].start))


@pytest.mark.parametrize("seed", range(100, 150))
def test_edits_leave_no_hole_overlap_or_empty_interval(seed):
    rng, zone, timetable, moments = random_history(seed)
    spans, cursor = [], None
    for now in moments:
        due = timetable.due(cursor, now, rng.choice([0, 2, 1000]))
        assert all(run.end <= now for run in due.runs)
        assert timetable.catchup or len(due.runs) <= 1
        assert all(now - run.end <= (timetable.max_lateness or timedelta.max) for run in due.runs)
        spans += [due.skipped, *due.runs] if due.skipped else due.runs
        cursor = due.cursor
        assert cursor == (spans[-1].end if spans else None)
        timetable = replace(
            timetable,
            ticks=random_ticks(rng, zone, timetable.created),
            catchup=rng.random() < 0.5,
            max_lateness=rng.choice([None, HOUR, DAY]),
        )
    assert spans
    assert all(span.start < span.end for span in spans)
    assert all(earlier.end == later.start for earlier, later in pairwise(spans))


def test_without_a_start_the_first_run_is_at_the_first_tick_after_creation():
    for created in (jan(2), jan(2, 9)):
        assert table("@daily", created=created).due(None, created, 1) == Due([], None, 0, None, (jan(2), jan(3)))
    every = Timetable(Every(DAY, jan(2, 9)), created=jan(2, 9))
    assert every.due(None, jan(3, 9), 1).runs == chain(jan(2, 9), jan(3, 9))


def test_only_a_later_start_leaves_a_gap():
    assert table("@daily", start=jan(5, 1), catchup=True).due(jan(2), jan(7), 9).runs == chain(jan(6), jan(7))


def test_without_room_the_newest_interval_is_not_consumed():
    assert table("@daily").due(None, jan(5, 1), 0) == Due([], (jan(1), jan(4)), 3, jan(4), (jan(4), jan(5)))


def test_max_lateness_skips_what_is_later_than_it():
    daily = table("@daily", catchup=True, max_lateness=DAY)
    assert daily.due(None, jan(5), 9) == Due(
        chain(jan(3), jan(4), jan(5)), (jan(1), jan(3)), 2, jan(5), (jan(5), jan(6))
    )
    assert daily.due(None, jan(5, 0, 1), 9).runs == chain(jan(4), jan(5))
    strict = table("@daily", max_lateness=HOUR)
    assert strict.due(None, jan(5, 2), 9) == Due([], (jan(1), jan(5)), 4, jan(5), (jan(5), jan(6)))


def test_nothing_past_the_end_is_reported_as_skipped():
    ended = table("@daily", end=jan(3))
    assert ended.due(None, jan(20), 9) == Due([], (jan(1), jan(4)), 3, jan(4), None)
    assert ended.due(jan(4), jan(21), 9) == Due([], None, 0, jan(4), None)


def test_once():
    once, interval = Timetable(None, created=jan(5)), Interval(jan(5), jan(5))
    assert once.due(None, jan(6), 0) == Due([], None, 0, None, interval)
    assert once.due(None, jan(5), 9) == once.due(jan(2), jan(6), 9) == Due([interval], None, 0, jan(5), None)
    for cursor in (jan(5), jan(7)):
        assert once.due(cursor, jan(9), 9) == Due([], None, 0, cursor, None)
    assert replace(once, max_lateness=HOUR).due(None, jan(6), 9) == Due([], interval, 1, jan(5), None)
    assert once.manual(jan(8)) == (jan(8), jan(8))
    assert list(once.between(jan(1), jan(5))) == [interval]
    assert list(once.between(jan(6), jan(9))) == []
    assert once.is_latest(interval, jan(9))
    assert once.awaited_by(Interval(jan(8), jan(9))) == interval


class CountedTicks:
    def __init__(self, ticks):
        self.ticks, self.calls = ticks, 0

    def __getattr__(self, method):
        self.calls += 1
        return getattr(self.ticks, method)


@pytest.mark.parametrize("fields", [{}, {"catchup": True, "max_lateness": MINUTE / 2}])
def test_ten_years_of_minutes_are_not_walked(fields):
    ticks, start, now = CountedTicks(Cron("* * * * *", ZoneInfo("Europe/Berlin"))), at("2014-01-01"), jan(1)
    timetable = Timetable(ticks, start, start, **fields)
    due = timetable.due(None, now, 16)
    assert due.runs == chain(now - MINUTE, now)
    assert due.skipped_count == (now - start) // MINUTE - 1
    assert len(replace(timetable, catchup=True, max_lateness=None).due(None, now, 2).runs) == 2
    assert not timetable.is_latest(Interval(start, start + MINUTE), now)
    assert timetable.awaited_by(Interval(start, now)) == (start, now)
    assert len(list(islice(timetable.between(start, now), 2))) == 2
    assert ticks.calls < EXACT_COUNT + 30


def test_manual_runs():
    daily, at_end = table("@daily"), table("@daily", date_at_end=True)
    assert daily.manual(jan(5)) == (jan(5), jan(6))
    assert at_end.manual(jan(5)) == daily.manual(jan(5, 9)) == at_end.manual(jan(5, 9)) == (jan(4), jan(5))


def test_between_goes_by_logical_date_and_ignores_the_bounds():
    daily = table("@daily", start=jan(20), end=jan(21))
    assert list(daily.between(jan(3), jan(4))) == chain(jan(3), jan(4), jan(5))
    assert list(replace(daily, date_at_end=True).between(jan(3), jan(4))) == chain(jan(2), jan(3), jan(4))
    assert list(daily.between(jan(3, 1), jan(3, 23))) == []
    assert list(Timetable(Every(DAY, jan(20, 6)), jan(20)).between(jan(3), jan(4))) == chain(jan(3, 6), jan(4, 6))


def test_is_latest():
    interval = Interval(jan(2), jan(3))
    assert table("@daily").is_latest(interval, jan(3, 23))
    assert not table("@daily").is_latest(interval, jan(4))
    assert table("@daily", end=jan(2)).is_latest(interval, jan(9))


@pytest.mark.parametrize(
    ("upstream", "waiting", "awaited"),
    [
        (table("@hourly"), (jan(2), jan(3)), (jan(2), jan(3))),
        (table("0 1 * * *"), (jan(2, 2), jan(3, 2)), (jan(2, 1), jan(3, 1))),
        (table("@daily"), (jan(3, 5), jan(3, 6)), (jan(2), jan(3))),
        (table("@daily"), (jan(3), jan(3, 1)), (jan(2), jan(3))),
        (table("@daily"), (jan(3), jan(3)), (jan(2), jan(3))),
        (table("@hourly", created=jan(2, 9, 30)), (jan(2), jan(3)), (jan(2, 9), jan(3))),
        (table("@hourly", start=jan(2, 9, 30)), (jan(2), jan(3)), (jan(2, 10), jan(3))),
        (table("@hourly", start=jan(3)), (jan(2), jan(3)), (jan(2), jan(3))),
        (table("@hourly", end=jan(2, 9)), (jan(2), jan(3)), (jan(2), jan(2, 10))),
    ],
)
def test_awaited_by(upstream, waiting, awaited):
    assert upstream.awaited_by(Interval(*waiting)) == awaited


def test_distant_bounds_do_no_harm():
    daily = table("@daily", end=datetime.max.replace(tzinfo=UTC), max_lateness=timedelta.max)
    assert daily.due(None, jan(5), 9).runs == chain(jan(4), jan(5))


@pytest.mark.parametrize("edge", [datetime.min, datetime.max])  # noqa: DTZ901
def test_the_calendars_edges_are_a_clear_error(edge):
    edge = edge.replace(tzinfo=UTC)
    for ticks in (Cron("@daily", ZoneInfo("UTC")), Every(DAY, edge)):
        with pytest.raises(ValueError, match="years 1 to 9999"):
            Timetable(ticks, jan(1), start=edge).due(None, jan(1), 1)


def test_a_period_must_be_positive():
    with pytest.raises(ValueError, match="longer than zero"):
        Every(timedelta(), jan(1))
