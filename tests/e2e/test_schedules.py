"""Schedules on a real cluster."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from tidemill.api.names import SUSPENDED_ANNOTATION
from tidemill.api.times import format_time, parse_time

NOTHING = [{"name": "a", "join": True}]


def statuses(ns):
    found = [run["status"] for run in ns.list("workflowruns") if "intervalStart" in run.get("status", {})]
    return sorted(found, key=lambda status: parse_time(status["intervalStart"]))


def status(ns):
    return ns.get("workflow", "w")["status"]


def test_a_catch_up_runs_each_interval_once_across_a_killed_operator(ns, operator):
    days = [f"2024-01-{day:02}" for day in range(1, 31)]
    spec = {
        "schedule": {"cron": "@daily", "startDate": days[0], "endDate": days[-1], "catchup": True},
        "maxActiveRuns": 2,
        "history": {"succeeded": 1},
        "tasks": [{"name": "a", "image": "busybox:1.36", "shell": "echo {{ ds }}"}],
    }
    created, unfinished, most, pruned = [], set(), 0, 0
    # Watched as it happens, since the API server may refuse to replay it afterwards.
    with ns.watch("workflowruns") as events:
        ns.workflow("w", spec)
        while pruned < len(days) - 1:
            change, run = next(events)
            pruned += change == "DELETED"
            if change == "ADDED":
                created.append(run["spec"]["logicalDate"][:10])
                unfinished.add(run["metadata"]["uid"])
                if len(created) == 10:
                    operator.kill()
                    operator.start()
            if "finishedAt" in run.get("status", {}):
                unfinished.discard(run["metadata"]["uid"])
            most = max(most, len(unfinished))

    assert (created, most) == (days, 2)
    whole = ["2024-01-01T00:00:00Z/2024-01-31T00:00:00Z Succeeded"]
    ns.wait(lambda: status(ns)["ledger"]["runs"]["results"] == whole, "every interval to succeed")
    assert len(ns.list("workflowruns")) == 1


def test_editing_the_cron_repeats_nothing(ns):
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=5)
    schedule = {"cron": "@daily", "startDate": format_time(start), "catchup": True}
    ns.workflow("w", {"schedule": schedule | {"endDate": format_time(start + timedelta(days=1))}, "tasks": NOTHING})
    ns.wait(lambda: len(statuses(ns)) == 2, "two runs")
    edited = schedule | {"cron": "0 6 * * *", "endDate": format_time(start + timedelta(days=3))}
    ns.workflow("w", {"schedule": edited, "tasks": NOTHING})
    ns.wait(lambda: len(statuses(ns)) >= 4 and "nextRunAt" not in status(ns), "the schedule to end")

    ticks = [format_time(start + timedelta(hours=hours)) for hours in (0, 24, 48, 54, 78)]
    assert [(each["intervalStart"], each["intervalEnd"]) for each in statuses(ns)] == list(pairwise(ticks))


def test_a_suspended_workflow_starts_only_manual_runs(ns):
    schedule = {"cron": "@daily", "startDate": "2024-01-01", "catchup": False}
    ns.workflow("w", {"schedule": schedule, "suspend": True, "tasks": NOTHING})
    ns.wait(lambda: "spec.suspend" in status(ns)["message"])
    ns.kubectl("annotate", "workflows.tidemill.dev/w", f"{SUSPENDED_ANNOTATION}=true")
    ns.workflow("w", {"schedule": schedule, "tasks": NOTHING})
    ns.wait(lambda: "tidemill resume w" in status(ns)["message"])
    ns.finished(ns.start("w"))
    assert [each["trigger"] for each in statuses(ns)] == ["manual"]

    ns.kubectl("annotate", "workflows.tidemill.dev/w", f"{SUSPENDED_ANNOTATION}-")
    ns.wait(lambda: sorted(each["trigger"] for each in statuses(ns)) == ["manual", "scheduled"])
    ns.wait(lambda: any(event["reason"] == "IntervalsSkipped" for event in ns.list("events")), "an Event")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"schedule": {"cron": "0 0 30 2 *"}}, "never"),
        ({"schedule": {"cron": "0 0 0 * * *"}}, "fields"),
        ({"schedule": {"cron": "@daily"}, "timezone": "Europe/Berln"}, "Europe/Berlin"),
    ],
)
def test_a_bad_schedule_names_its_cause(ns, spec, words):
    ns.workflow("w", spec | {"tasks": NOTHING})
    ready, stalled = ns.wait(lambda: status(ns)["conditions"])
    assert (ready["status"], stalled["type"], stalled["status"]) == ("False", "Stalled", "True")
    assert words in ready["message"]
