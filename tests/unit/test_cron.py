import random
from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter

from tidemill.engine.schedule.cron import Cron, CronError

MINUTE = timedelta(minutes=1)
DAY = timedelta(days=1)
CLOCK_CHANGES = [
    ("Europe/Berlin", "2024-03-31T01:00"),
    ("Europe/Berlin", "2024-10-27T01:00"),
    ("America/New_York", "2024-03-10T07:00"),
    ("America/New_York", "2024-11-03T06:00"),
    ("America/Sao_Paulo", "2018-11-04T03:00"),
    ("America/Sao_Paulo", "2019-02-17T02:00"),
    ("Australia/Lord_Howe", "2024-10-05T15:30"),
    ("Australia/Lord_Howe", "2024-04-06T15:00"),
    ("Antarctica/Troll", "2024-10-27T01:00"),
    ("Asia/Kolkata", "1945-10-14T17:30"),
    ("Pacific/Apia", "2011-12-30T10:00"),
]


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def ticks(expression, count, zone="UTC", since="2024-01-01"):
    cron, found = Cron(expression, ZoneInfo(zone)), [at(since)]
    for _ in range(count):
        found.append(cron.after(found[-1]))
    return found[1:]


def watch_the_clock(zone, around):
    """Each local reading near `around`, five minutes apart: the instants that show it, or where a gap moves it."""
    shown, moved, step = {}, {}, 5 * MINUTE
    instants = [around + n * step for n in range(-1200, 1200)]
    readings = [(t, t.astimezone(zone).replace(tzinfo=None, fold=0)) for t in instants]
    for (before, last_wall), (t, wall) in pairwise(readings):
        shown.setdefault(wall, []).append(t)
        for n in range(1, (wall - last_wall) // step):
            moved[last_wall + n * step] = before + n * step
    return shown, moved


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
def test_ticks_are_one_fixed_set_around_a_clock_change(zone, change):
    rng, zone, change = random.Random(zone + change), ZoneInfo(zone), at(change)
    shown, moved = watch_the_clock(zone, change)
    for trial in range(9):
        minutes = rng.sample(range(0, 60, 5), rng.randint(1, 3))
        hours = rng.sample([23, 0, 1, 2, 3], rng.randint(1, 4)) if trial % 3 else range(24)
        cron = Cron(f"{','.join(map(str, minutes))} {','.join(map(str, hours))} * * *", zone)
        fires = {w: ts[-1:] for w, ts in shown.items()} | {w: [t] for w, t in moved.items()} if trial % 3 else shown
        expected = sorted({t for w, ts in fires.items() if w.minute in minutes and w.hour in hours for t in ts})
        for t in [change + rng.randint(-30, 30) * 5 * MINUTE for _ in range(15)] + [change - DAY, change + DAY]:
            index = bisect_right(expected, t)
            assert (cron.at_or_before(t), cron.after(t)) == (expected[index - 1], expected[index]), (cron, t)


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
def test_a_daily_cron_fires_once_per_local_day(zone, change):
    local, since = ZoneInfo(zone), at(change) - 3 * DAY
    days = sorted({(since + n * DAY / 2).astimezone(local).date() for n in range(20)})
    for hour in (0, 1, 2, 3, 12, 23):
        for minute in (0, 15, 45):
            fired = [t.astimezone(local).date() for t in ticks(f"{minute} {hour} * * *", 6, zone, since.isoformat())]
            assert fired == days[days.index(fired[0]) :][:6]


@pytest.mark.parametrize(
    "days", ["L * *", "15W * *", "1W * *", "* * L5", "* * 1#5", "29 2 *", "31 * *", "13 * 5", "*/10 */2 *", "30 2 1"]
)
def test_rare_days_are_the_same_forwards_and_backwards(days):
    expression = f"30 4 {days}"
    found, cron, plain = (
        ticks(expression, 14),
        Cron(expression, ZoneInfo("UTC")),
        croniter(expression, at("2024-01-01")),
    )
    assert found == [plain.get_next(datetime) for _ in found]
    for earlier, later in pairwise(found):
        assert cron.at_or_before(later) == later
        assert cron.at_or_before(later - timedelta.resolution) == earlier
        assert cron.at_or_before(earlier + (later - earlier) / 2) == earlier


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("5-5 * * * *", "5 * * * *"),
        ("05-5/2,9 0-0 * * *", "5,9 0 * * *"),
        ("0 0 3-3 JAN-1 *", "0 0 3 1 *"),
        ("0 0 * * SUN-SUN", "0 0 * * 0"),
        ("0 0 * * 7-7", "0 0 * * 0"),
        ("0 0 * * 7-sun", "0 0 * * 0"),
        ("0 0 * * 0-7", "0 0 * * *"),
        ("0 0 31-L * *", "0 0 31 * *"),
        ("0 0 * * 5-5#2", "0 0 * * 5#2"),
        (" 0\t9  ? *  Mon, THU\r\n", "0 9 * * 1,4"),
        (" @Daily\n", "0 0 * * *"),
        ("*/60 * * * *", "0 * * * *"),
    ],
)
def test_spellings(typed, plain):
    assert ticks(typed, 8) == ticks(plain, 8)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("0 0 30 2 *", "never fires.*choose a date that exists"),
        ("0 0 1 * 5#2", "never fires"),
        ("0 0 12 * * *", "five fields.*found 6; remove the seconds"),
        ("0 0 * *", "five fields.*found 4"),
        ("", "five fields.*found 0"),
        ("R * * * *", "random minute.*fixed"),
        ("0 h(0-5) * * *", "hashed hour.*fixed"),
        ("@every 5m", "use schedule.every"),
        ("@reboot", "unknown preset.*@hourly"),
        ("CRON_TZ=Europe/Berlin 0 0 * * *", "CRON_TZ=.*timezone"),
        ("60 * * * *", "minute 60 is out of range; use 0 to 59"),
        ("0 1-24 * * *", "hour 24 is out of range"),
        ("0 0 0 * *", "day of month 0 is out of range; use 1 to 31"),
        ("0 0 * * 8", "day of week 8 is out of range; use 0 to 7 or SUN to SAT"),
        ("*/90 * * * *", "from 1 to 60.*every: 90m"),
        ("*/0 * * * *", "from 1 to 60"),
        ("0 0 * * 5L", "'5l' in the day of week field.*L5"),
        ("0 0 * mon *", "'mon' in the month field.*JAN to DEC"),
        ("0 0 * * 1,5#2", "correct the day fields"),
        ("0 0 40W * *", "correct the day fields"),
        ("1,,2 * * * *", "'' in the minute field"),
        ("1," * 600 + "1 * * * *", "longer than 1000"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_name_the_cause_and_the_cure(expression, message):
    with pytest.raises(CronError, match=message):
        Cron(expression, ZoneInfo("UTC"))


@pytest.mark.parametrize("expression", ["* * * * *", "@yearly", "0 0 * * L5"])
def test_the_calendars_edges_are_a_clear_error(expression):
    cron = Cron(expression, ZoneInfo("Pacific/Apia"))
    with pytest.raises(CronError, match="years 1 to 9999"):
        cron.after(datetime.max.replace(tzinfo=UTC))
    with pytest.raises(CronError, match="years 1 to 9999"):
        cron.at_or_before(datetime.min.replace(tzinfo=UTC))


def test_a_tick_beyond_the_calendar_is_a_clear_error():
    leap_day = Cron("0 0 29 2 *", ZoneInfo("UTC"))
    with pytest.raises(CronError, match="years 1 to 9999"):
        leap_day.after(at("9997-01-01"))
    with pytest.raises(CronError, match="years 1 to 9999"):
        leap_day.at_or_before(at("0003-01-01"))
