"""The critical path, slower tasks, differences and the calendar's days."""

from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from tidemill.api.times import format_time
from tidemill.client.graph import Graph
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.history.by_date import ResultsByDate
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import Interval
from tidemill.ui import differences
from tidemill.ui.calendar import Month, draw_month, remembered, version_of, year_until
from tidemill.ui.critical_path import critical_path, span_of, waited_for
from tidemill.ui.slowness import Slowdown, seconds_of, slowdown, slower_tasks
from tidemill.ui.views.changes import last_good

START = datetime(2024, 3, 1, tzinfo=UTC)
WORK = {"image": "busybox", "shell": "true"}


def at(seconds):
    return format_time(START + timedelta(seconds=seconds))


def ran(start, end, phase="Succeeded", **more):
    return {"phase": phase, "startedAt": at(start), "finishedAt": at(end), **more}


def graph_of(tasks, **spec):
    listed = [{"name": name, **({} if "wait" in fields else WORK), **fields} for name, fields in tasks.items()]
    return Graph.of(compile_workflow({"tasks": listed, **spec}))


def path(graph, **statuses):
    now = START + timedelta(seconds=1000)
    spans = {name: span for name, status in statuses.items() if (span := span_of(status, now))}
    return critical_path(spans, waited_for(graph, spans))


DIAMOND = {"a": {}, "b": {"dependsOn": ["a"]}, "c": {"dependsOn": ["a"]}, "d": {"dependsOn": ["b", "c"]}}


def test_the_path_follows_who_ended_last_and_not_who_ran_longest():
    assert path(graph_of(DIAMOND), a=ran(0, 5), b=ran(5, 50), c=ran(58, 60), d=ran(59, 70)) == ["a", "c", "d"]


def test_the_path_of_a_run_that_goes_on_ends_at_what_waits():
    queued = {"phase": "Queued", "reason": "PoolFull"}
    assert path(graph_of(DIAMOND), a=ran(0, 5), b=ran(5, 50), c=queued) == ["a", "c"]
    assert path(graph_of(DIAMOND), a=ran(0, 5), b=ran(5, 9), c={"phase": "Queued", "reason": "Rerun"}) == ["a", "b"]
    assert path(graph_of(DIAMOND)) == []


def test_the_path_passes_through_skipped_tasks_and_ties():
    skipped = {"phase": "Skipped"}
    assert path(graph_of(DIAMOND), a=ran(0, 5), b=skipped, c=skipped, d=ran(6, 7)) == ["a", "d"]
    assert path(graph_of(DIAMOND), d=ran(0, 0), a=ran(0, 0), b=ran(0, 0), c=skipped) == ["a", "b", "d"]


def test_a_task_waited_only_for_what_ended_before_it_began():
    tasks = {"x": {"group": "g"}, "y": {"group": "g"}, "z": {"dependsOn": ["g"], "triggerRule": "one_success"}}
    graph = graph_of(tasks, groups=[{"name": "g"}])
    assert path(graph, x=ran(0, 5), y=ran(0, 50), z=ran(6, 90)) == ["x", "z"]
    assert path(graph, x=ran(0, 5), y=ran(0, 50), z=ran(51, 90)) == ["y", "z"]


def test_items_that_follow_each_other_overlap():
    graph = graph_of({"x": {"forEach": [1, 2]}, "y": {"dependsOnEach": "x"}})
    assert path(graph, x=ran(0, 50), y=ran(10, 60)) == ["x", "y"]


@pytest.mark.parametrize(
    ("samples", "found"),
    [
        ([1] * 26 + [30], Slowdown(1, 30, 1)),
        ([10] * 8 + [40] * 12, Slowdown(10, 40, 12)),
        ([1] * 3 + [30], None),
        ([1] * 9 + [4], None),
        ([600] * 9 + [700], None),
        ([1] * 9 + [30, 1], None),
        (([10] * 6 + [100]) * 4, None),
        ([10] * 2 + [40] * 30, None),
    ],
    ids=["jump", "step", "too few", "seconds", "a sixth", "recovered", "weekly peak", "the new pace"],
)
def test_what_counts_as_slower(samples, found):
    assert slowdown(samples) == found


def test_noise_is_seldom_called_slower():
    random = Random(0)
    assert sum(bool(slowdown([random.lognormvariate(4, 0.2) for _ in range(30)])) for _ in range(1000)) < 25


def test_failures_marks_and_sensors_are_no_slowdown():
    graph = graph_of({"slow": {}, "fails": {}, "marked": {}, "gate": {"wait": {"approval": {}}}})
    last = {
        "slow": ran(0, 60),
        "fails": ran(0, 60, "Failed"),
        "marked": ran(0, 60, reason="Marked"),
        "gate": ran(0, 60),
    }
    runs = [{"status": {"tasks": tasks}} for tasks in (*[dict.fromkeys(last, ran(0, 2))] * 5, last)]
    assert slower_tasks(runs, graph) == {"slow": Slowdown(2, 60, 1)}


def test_a_rerun_does_not_count_the_time_before_it():
    assert seconds_of(ran(0, 9000, restartedAt=at(8990))) == 10
    assert seconds_of(ran(0, 20, restartedAt=at(8990))) == 20


def test_the_last_good_run_is_the_last_that_ran_before():
    def run(name, date, start, phase="Succeeded"):
        return {"metadata": {"uid": name}, "status": ran(start, start + 1, phase, logicalDate=at(date))}

    backfilled = run("backfilled", -500, 100, "Failed")
    others = [run("old", -600, 0), run("today", 50, 50), run("bad", 60, 60, "Failed"), run("later", 200, 200)]
    assert last_good(backfilled, [backfilled, *others])["metadata"]["uid"] == "today"
    assert last_good(others[0], others) is None


def test_a_definition_differs_by_task_and_field_whatever_their_order():
    before = {
        "owner": "ann",
        "code": {"archive": "1"},
        "tasks": [{"name": "a", "shell": "x\ny"}, {"name": "b"}, {"name": "c"}],
    }
    after = {"vars": {"n": 1}, "owner": "ann", "tasks": [{"name": "d"}, {"name": "c"}, {"shell": "x\nz", "name": "a"}]}
    found = {part["name"]: part for part in differences.in_definition(before, after)["parts"]}
    changes = {name: part["change"] for name, part in found.items()}
    assert changes == {"vars": "added", "task d": "added", "task a": "changed", "task b": "removed"}
    assert found["task a"]["lines"][-3:] == ["   x", "-  y", "+  z"]
    assert differences.in_definition(after, after | {"vars": {"n": True}})["count"] == 1


def test_files_that_cannot_be_compared_say_so():
    long = [b"%d\n" % line for line in range(9000)]
    before = {"bin": b"\0a", "crlf": b"a\n", "all": b"".join(long), "one": b"".join(long), "same": b"x"}
    after = {"bin": b"\0b", "crlf": b"a\r\n", "all": b"".join(long[::-1]), "one": b"".join(long[:50] + long[51:])}
    after |= {"same": b"x", "new": before["all"], "empty": b""}
    found = {part["name"]: (len(part["lines"]), part["note"]) for part in differences.listed(before, after)["parts"]}
    assert found == {
        "bin": (0, "It is not text."),
        "crlf": (0, "Only its line ends or its encoding differ."),
        "all": (0, "It is too long to compare."),
        "one": (8, None),
        "new": (300, "Only the first 300 lines are shown."),
        "empty": (0, None),
    }


@pytest.mark.parametrize(("dated", "mondays"), [("Start", ["04", "11"]), ("End", ["11", "18"])])
def test_the_ledger_marks_only_days_on_which_the_schedule_ticks(dated, mondays):
    zone, schedule = ZoneInfo("America/New_York"), {"cron": "0 0 * * 1", "logicalDate": dated}
    plan = graph_of({"a": {}}, schedule=schedule, timezone=zone.key).plan
    results = ResultsByDate()
    results.set(Interval(*(datetime(2024, 3, day, tzinfo=zone).astimezone(UTC) for day in (4, 18))), "Succeeded")
    results.set(Interval(START, START), "Failed")
    days = remembered(results, timetable(plan, START), year_until(Month(2024, 3)), zone)
    assert len(days) == 366
    expected = {"2024-02-29": {"Failed"}} | {f"2024-03-{day}": {"Succeeded"} for day in mondays}
    assert {day: found for day, found in days.items() if found} == expected


@pytest.mark.parametrize("hours", [0, 1])
def test_a_result_changes_the_version_of_its_own_month_alone(hours):
    results, moment = ResultsByDate(), START + timedelta(days=3)
    versions = []
    for result in ("Failed", "Succeeded"):
        results.set(Interval(moment, moment + timedelta(hours=hours)), result)
        versions.append([version_of(results, *Month(2024, month).bounds(UTC)) for month in (2, 3, 4)])
    assert [one != other for one, other in zip(*versions, strict=True)] == [False, True, False]


def test_a_failure_leads_its_day_even_when_its_run_is_gone():
    counts = {"2024-03-01": {"Succeeded": 1439, "Failed": 1}, "2024-03-02": {"Succeeded": 20}}
    month = draw_month(Month(2024, 3), counts, {"2024-03-02": {"Succeeded", "Failed", "Deleted"}})
    shown = [(day.get("state"), day.get("uncounted")) for day in month["days"][:3]]
    assert (month["weekday"], shown) == (4, [("Failed", []), ("Failed", ["Failed"]), (None, None)])
    assert [Month.read(text) for text in ("2024-13", "0001-01", "", "2024-03")] == [None, None, None, (2024, 3)]
