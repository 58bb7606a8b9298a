import random
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tidemill.api.times import format_duration, format_time, parse_duration, parse_time, parse_user_time

NEW_YORK = ZoneInfo("America/New_York")


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        (90, 90),
        ("90", 90),
        (0, 0),
        ("5m", 300),
        ("1h30m", 5400),
        ("1H 30m", 5400),
        ("1.5d", 129_600),
        ("2w", 1_209_600),
    ],
)
def test_durations(given, seconds):
    assert parse_duration(given) == timedelta(seconds=seconds)


@pytest.mark.parametrize("given", ["", "m", "1M", "1h30", "-5s", -5, True, "500ms", "5m\n", "1y", None])
def test_what_is_no_duration(given):
    with pytest.raises(ValueError, match="is not a duration; write 90s"):
        parse_duration(given)


def test_a_duration_has_a_limit():
    with pytest.raises(ValueError, match="100 years"):
        parse_duration("9999999999w")


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (90, "1m30s"), (86_400.5, "1d0.5s"), (-3600, "-1h")])
def test_printed_durations(seconds, text):
    assert format_duration(timedelta(seconds=seconds)) == text


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2024-03-05", "2024-03-05T05:00:00Z"),
        ("2024/3/5 8:29", "2024-03-05T13:29:00Z"),
        ("2024-03-05t20:29:01z", "2024-03-05T20:29:01Z"),
        ("2024-03-05 20:29 UTC", "2024-03-05T20:29:00Z"),
        ("2024-03-05T20:29:00+0530", "2024-03-05T14:59:00Z"),
        ("2024-03-05T20:29:00.123456789-01:00", "2024-03-05T21:29:00.123456Z"),
        pytest.param("2024-03-10 02:30", "2024-03-10T07:30:00Z", id="skipped by a clock change"),
        pytest.param("2024-11-03 01:30", "2024-11-03T06:30:00Z", id="repeated by a clock change"),
    ],
)
def test_times(text, utc):
    assert format_time(parse_user_time(text, NEW_YORK)) == utc


@pytest.mark.parametrize("text", ["", "05/03/2024", "2023-02-29", "2024-03-05 25:00", "2024-03-05 20:29+99:00", "now"])
def test_what_is_no_time(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_user_time(text)


def test_what_is_printed_reads_back_the_same():
    rng = random.Random(1)
    for _ in range(500):
        span = timedelta(milliseconds=rng.randrange(10 ** rng.randint(1, 12)))
        assert parse_duration(format_duration(span)) == span
        moment = datetime(2000, 1, 1, tzinfo=UTC) + span + timedelta(microseconds=rng.randrange(2))
        assert parse_user_time(format_time(moment.astimezone(NEW_YORK))) == parse_time(format_time(moment)) == moment


def mangled(rng, samples):
    text = list(rng.choice(samples))
    for _ in range(rng.randrange(4)):
        position = rng.randrange(len(text) + 1)
        text[position : position + rng.randrange(2)] = rng.choices(
            "0123456789-+:./ TZwdhmsM\n\0٣²e_", k=rng.randrange(3)
        )
    return "".join(text)


def test_any_text_is_a_duration_that_reads_back_or_is_refused():
    rng, accepted = random.Random(2), 0
    for _ in range(5000):
        text = mangled(rng, ["90", "1h30m", "1.5d", "5214w", "1w 2d 3h 4m 5.678s"])
        try:
            span = parse_duration(text)
        except ValueError as error:
            assert re.search("is not a duration|100 years", str(error)), text
            continue
        accepted += 1
        assert text.isascii()
        assert parse_duration(format_duration(span)) == span, text
    assert 1000 < accepted < 4000


def test_any_text_is_a_time_that_reads_back_or_is_refused():
    rng, accepted = random.Random(3), 0
    samples = ["2024-03-05", "2024/3/5 8:29", "1000-01-02T00:00:00+23:59", "2999-12-30T23:59:59.999999999-23:59"]
    for _ in range(5000):
        text = mangled(rng, samples)
        try:
            moment = parse_user_time(text, NEW_YORK)
        except ValueError as error:
            assert "is not a time" in str(error), text
            continue
        accepted += 1
        assert text.isascii()
        assert parse_user_time(format_time(moment)) == moment, text
    assert 1000 < accepted < 4000
