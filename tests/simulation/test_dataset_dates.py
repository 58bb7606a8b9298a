"""Which events meet in one run, and which date that run gets."""

import pytest

from dev.sim import Simulation
from tests.simulation.test_datasets import announce, consumer, datasets, runs, said, taken
from tidemill.api import kinds


@pytest.fixture
def sim():
    with Simulation() as sim:
        datasets(sim, "a", "b")
        yield sim


def send(sim, story, hours=("00", "00")):
    """`b2` is an event of b for 2 February."""
    for number, word in enumerate(story.split()):
        date = f"2024-02-{int(word[1:]):02}T{hours[word[0] == 'b']}:00:00Z"
        announce(sim, word[0], f"{word}-{number}", logicalDate=date)


def told(sim):
    days = [int(run["spec"]["logicalDate"][8:10]) for run in runs(sim)]
    words = [" ".join(key.partition("-")[0] for key in keys) for keys in taken(sim)]
    return ", ".join(f"{day}: {each}" for day, each in zip(days, words, strict=True))


@pytest.mark.parametrize("hours", [("00", "00"), ("02", "03"), ("03", "02")])
@pytest.mark.parametrize(
    ("mode", "story", "expected"),
    [
        ("Batch", "a1 b1 a2 a3 b3 b2 a4 b4 a5 b5", "1: a1 b1, 3: a2 a3 b3, 4: b2 a4 b4, 5: a5 b5"),
        ("Batch", "a1 b1 a2 a3 b3 a4 b2 b4 a5 b5", "1: a1 b1, 3: a2 a3 b3, 4: a4 b2 b4, 5: a5 b5"),
        ("Batch", "a1 b1 a2 a3 b2 b3 a4 b4 a5 b5", "1: a1 b1, 2: a2 a3 b2, 4: b3 a4 b4, 5: a5 b5"),
        ("Batch", "a1 b1 b1 a2 b2 a3 b3", "1: a1 b1, 2: b1 a2 b2, 3: a3 b3"),
        ("Batch", "a1 b1 a2 b2 a3 b3 a1 b1 a4 b4", "1: a1 b1, 2: a2 b2, 3: a3 b3, 1: a1 b1, 4: a4 b4"),
        ("Batch", "a1 a2 a3 b1 a4 b2 a5 b3", "1: a1 a2 a3 b1, 2: a4 b2, 3: a5 b3"),
        ("Each", "a1 b1 a2 b2 b2 a3 b3 a4 b4", "1: a1 b1, 2: a2 b2, 3: b2 a3 b3, 4: a4 b4"),
    ],
)
def test_a_late_or_repeated_event_goes_into_the_next_run_that_is_in_step(sim, mode, story, expected, hours):
    consumer(sim, trigger={"all": ["a", "b"], "mode": mode})
    send(sim, story, hours)
    assert told(sim) == expected


@pytest.mark.parametrize("mode", ["Batch", "Each"])
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("a1 b1 a2", "b2 a3 b3 a4 b4", "3: b2 a3 b3, 4: a4 b4"),
        ("a1 b1 a2 b2", "a3 b3 b4 a4", "3: a3 b3, 4: b4 a4"),
        ("a8 b8 a9 b9", "a1 b1 a2 b2", "1: a1 b1, 2: a2 b2"),
    ],
)
def test_a_new_consumer_is_in_step_from_its_first_run(sim, mode, before, after, expected):
    send(sim, before)
    consumer(sim, trigger={"all": ["a", "b"], "mode": mode})
    send(sim, after)
    assert told(sim) == expected


def test_a_consumer_says_which_date_a_late_dataset_must_reach(sim):
    consumer(sim, trigger={"all": ["a", "b"]})
    send(sim, "a1 b1 a2 a3 b3 b2 a4")
    assert said(sim) == "waiting for b to reach 2024-02-04T00:00:00Z"


@pytest.mark.parametrize(
    ("story", "count"),
    [
        ("a1 b1 a2 a3 a4 a5 a6 a7 a8 b8 b8 a9", 3),
        ("a1 b1 a2 a3 b1 a4 b1 b1 a5", 4),
    ],
    ids=("weekly", "always one date"),
)
def test_a_dataset_of_another_cadence_counts_with_any_date(sim, story, count):
    consumer(sim, trigger={"all": ["a", "b"]})
    send(sim, story)
    assert len(runs(sim)) == count


def test_undated_events_count_as_they_come(sim):
    consumer(sim, trigger={"all": ["a", "b"]})
    for number, name in enumerate("abbaabba"):
        announce(sim, name, f"k{number}")
    assert len(runs(sim)) == 4


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("zone", "timed", "other", "meet"),
    [
        ("UTC", "2024-03-02T02:00:00Z", "2024-03-02", True),
        ("UTC", "2024-03-03T00:00:00Z", "2024-03-02", False),
        ("UTC", "2024-03-02T02:00:00Z", "2024-03-02 00:00", False),
        ("Asia/Tokyo", "2024-03-01T17:00:00Z", "2024-03-02", True),
        ("America/New_York", "2024-03-02T02:00:00Z", "2024-03-02", False),
    ],
)
def test_in_a_partition_a_bare_date_meets_any_time_of_its_day(sim, zone, timed, other, meet, order):
    consumer(sim, trigger={"all": ["a", "b"], "mode": "Partition"}, timezone=zone)
    for name, date in [("a", timed), ("b", other)][::order]:
        announce(sim, name, "k", logicalDate=date)
    assert [run["spec"]["logicalDate"] for run in runs(sim)] == [timed] * meet


def test_with_and_a_bare_date_meets_the_tick_of_its_day(sim):
    schedule = {"cron": "0 2 * * *", "startDate": "2024-03-01", "catchup": True, "combine": "And"}
    consumer(sim, trigger={"all": ["a"], "mode": "Partition"}, schedule=schedule)
    announce(sim, "a", "k", logicalDate="2024-03-01")
    assert [run["spec"]["logicalDate"] for run in sim.history(kinds.RUN)] == ["2024-03-01T02:00:00Z"]
