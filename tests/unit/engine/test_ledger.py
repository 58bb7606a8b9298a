"""A track against a naive model: one result for each hour."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from random import Random

import pytest

from tidemill.engine.history.track import Track
from tidemill.engine.schedule.timetable import Interval

START, HOUR, HOURS = datetime(2024, 1, 1, tzinfo=UTC), timedelta(hours=1), 40


def place(first, end):
    return Interval(START + first * HOUR, START + end * HOUR)


def hourly(track, first, end):
    parts = list(track.over(place(first, end)))
    assert [part.start for part, _ in parts] == [START + first * HOUR] + [part.end for part, _ in parts[:-1]]
    return [result for part, result in parts for _ in range((part.end - part.start) // HOUR)]


def filled(random):
    track, hours, dates = Track(), [None] * HOURS, {}
    for _ in range(random.randint(1, 40)):
        first, result = random.randrange(HOURS), random.choice(("Succeeded", "Failed", "Missed"))
        end = min(HOURS, first + random.choice((0, 1, 1, 2, 9)))
        track.set(place(first, end), result)
        hours[first:end] = [result] * (end - first)
        if first == end:
            dates[first] = result
    return track, hours, dates


@pytest.mark.parametrize("seed", range(50))
def test_it_answers_as_the_model_does_with_the_fewest_spans(seed):
    random = Random(seed)
    track, hours, dates = filled(random)
    for _ in range(20):
        first, end = sorted(random.sample(range(HOURS + 1), 2))
        assert hourly(track, first, end) == hours[first:end]
        assert list(track.over(place(first, first))) == [(place(first, first), dates.get(first))]
    assert len(track.spans) == sum(result not in (None, before) for before, result in pairwise([None, *hours]))


@pytest.mark.parametrize("seed", range(50))
def test_what_is_stored_is_right_or_known_to_be_forgotten(seed):
    random = Random(seed)
    track, hours, dates = filled(random)
    limit = random.randint(1, 8)
    stored = track.dump(limit)
    loaded = Track().load(stored)

    assert len(stored["results"]) == min(limit, len(track.spans)) + min(limit, len(dates))
    assert loaded.dump(limit) == stored
    for hour in range(HOURS):
        for at, truth in ((place(hour, hour + 1), hours[hour]), (place(hour, hour), dates.get(hour))):
            assert list(loaded.over(at)) == [(at, None if loaded.forgot(at) else truth)]


@pytest.mark.parametrize("seed", range(50))
def test_packed_results_come_back_as_they_were(seed):
    track, _, _ = filled(Random(seed))
    track.set(Interval(*[START + timedelta(microseconds=seed + 1)] * 2), "Failed")
    stored = track.dump(1, 100, 100)
    loaded = Track().load(stored)
    assert len(stored["results"]) <= 2
    assert (loaded.spans, loaded.dates) == (track.spans, track.dates)
    assert not loaded.forgot(place(0, 1))


def test_a_year_of_hours_that_fail_at_random_is_stored_in_a_few_kilobytes():
    track, random = Track(), Random(0)
    for hour in range(366 * 24):
        track.set(place(hour, hour + 1), random.choice(("Succeeded", "Failed")))
    stored = track.dump(100, 10_000)
    assert Track().load(stored).spans == track.spans
    assert len(str(stored)) < 16_000
