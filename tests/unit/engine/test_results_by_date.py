"""Results by date against a naive model: one result for each hour."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from random import Random

import pytest

from tidemill.engine.history.by_date import ResultsByDate
from tidemill.engine.schedule.timetable import Interval

START, HOUR, HOURS = datetime(2024, 1, 1, tzinfo=UTC), timedelta(hours=1), 40


def place(first, end):
    return Interval(START + first * HOUR, START + end * HOUR)


def hourly(by_date, first, end):
    parts = list(by_date.over(place(first, end)))
    assert [part.start for part, _ in parts] == [START + first * HOUR] + [part.end for part, _ in parts[:-1]]
    return [result for part, result in parts for _ in range((part.end - part.start) // HOUR)]


def filled(random):
    by_date, hours, dates = ResultsByDate(), [None] * HOURS, {}
    for _ in range(random.randint(1, 40)):
        first, result = random.randrange(HOURS), random.choice(("Succeeded", "Failed", "Missed"))
        end = min(HOURS, first + random.choice((0, 1, 1, 2, 9)))
        by_date.set(place(first, end), result)
        hours[first:end] = [result] * (end - first)
        if first == end:
            dates[first] = result
    return by_date, hours, dates


@pytest.mark.parametrize("seed", range(50))
def test_it_answers_as_the_model_does_with_the_fewest_spans(seed):
    random = Random(seed)
    by_date, hours, dates = filled(random)
    for _ in range(20):
        first, end = sorted(random.sample(range(HOURS + 1), 2))
        assert hourly(by_date, first, end) == hours[first:end]
        assert list(by_date.over(place(first, first))) == [(place(first, first), dates.get(first))]
    assert len(by_date.spans) == sum(result not in (None, before) for before, result in pairwise([None, *hours]))


@pytest.mark.parametrize("seed", range(50))
def test_what_is_stored_is_right_or_known_to_be_forgotten(seed):
    random = Random(seed)
    by_date, hours, dates = filled(random)
    limit = random.randint(1, 8)
    stored = by_date.dump(limit)
    loaded = ResultsByDate().load(stored)

    assert len(stored["results"]) == min(limit, len(by_date.spans)) + min(limit, len(dates))
    assert loaded.dump(limit) == stored
    for hour in range(HOURS):
        for at, truth in ((place(hour, hour + 1), hours[hour]), (place(hour, hour), dates.get(hour))):
            assert list(loaded.over(at)) == [(at, None if loaded.forgot(at) else truth)]


@pytest.mark.parametrize("seed", range(50))
def test_packed_results_come_back_as_they_were(seed):
    by_date, _, _ = filled(Random(seed))
    by_date.set(Interval(*[START + timedelta(microseconds=seed + 1)] * 2), "Failed")
    stored = by_date.dump(1, 100, 100)
    loaded = ResultsByDate().load(stored)
    assert len(stored["results"]) <= 2
    assert (loaded.spans, loaded.dates) == (by_date.spans, by_date.dates)
    assert not loaded.forgot(place(0, 1))


def test_a_year_of_hours_that_fail_at_random_is_stored_in_a_few_kilobytes():
    by_date, random = ResultsByDate(), Random(0)
    for hour in range(366 * 24):
        by_date.set(place(hour, hour + 1), random.choice(("Succeeded", "Failed")))
    stored = by_date.dump(100, 10_000)
    assert ResultsByDate().load(stored).spans == by_date.spans
    assert len(str(stored)) < 16_000
