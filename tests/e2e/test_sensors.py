"""The sensors that need no pod, and the `run` action."""

from datetime import timedelta

from tests.e2e.test_datasets import NOTHING, announce, dataset, runs
from tidemill.api.times import parse_time


def request(ns, run, action, *tasks):
    ns.patch("workflowrun", run, {"spec": {"requests": {action: {"action": action, "tasks": list(tasks)}}}})


def test_each_condition_is_met_with_no_pod(ns):
    dataset(ns, "d")
    ns.workflow(
        "w",
        """
        tasks:
          - {name: delay, wait: {delay: 2s}}
          - {name: until, wait: {until: "{{ ds }} 06:00"}}
          - {name: data, wait: {dataset: {name: d, logicalDate: "{{ ds }}"}}}
          - {name: good, wait: {approval: {message: "Publish {{ ds }}?"}}}
          - {name: bad, wait: {approval: {}}, allowFailure: true}
        """,
    )
    run = ns.start("w", logicalDate="2024-03-05")
    assert ns.reaches(run, "good", "Waiting")["message"].startswith("Publish 2024-03-05?")
    assert ns.reaches(run, "data", "Waiting")["message"] == 'waiting for an event of "d" for 2024-03-05'
    announce(ns, "d", "k", logicalDate="2024-03-05 20:29")
    request(ns, run, "Approve", "good")
    request(ns, run, "Reject", "bad")
    status = ns.finished(run)["status"]
    assert status["phase"] == "Succeeded"
    assert [name for name, task in status["tasks"].items() if task["phase"] != "Succeeded"] == ["bad"]
    assert ns.list("jobs") == []


def test_a_daily_workflow_waits_for_24_hourly_runs_of_which_most_are_pruned(ns):
    day = {"startDate": "2024-03-05", "catchup": True}
    hourly = {"cron": "@hourly", "endDate": "2024-03-05 22:00", **day}
    ns.workflow("hourly", {"schedule": hourly, "history": {"succeeded": 2}, "tasks": NOTHING})
    ns.wait(lambda: ns.get("workflow", "hourly")["status"]["cursor"] == "2024-03-05T23:00:00Z", "23 runs")
    ns.wait(lambda: len(runs(ns, "hourly")) == 2, "the pruning")
    ns.patch("workflow", "hourly", {"spec": {"suspend": True, "schedule": {"endDate": "2024-03-05 23:00"}}})
    tasks = [{"name": "hours", "wait": {"workflow": {"name": "hourly"}}}]
    ns.workflow("daily", {"schedule": {"cron": "@daily", "endDate": "2024-03-05", **day}, "tasks": tasks})
    (run,) = ns.wait(lambda: runs(ns, "daily"), "the daily run")
    assert "from 2024-03-05T23:00:00Z to 2024-03-06T00:00:00Z" in ns.reaches(run, "hours", "Waiting")["message"]
    ns.patch("workflow", "hourly", {"spec": {"suspend": False}})
    assert ns.finished(run)["status"]["phase"] == "Succeeded"


def test_more_sensors_than_pool_slots_never_block_their_producer(ns):
    dataset(ns, "d")
    ns.apply({"apiVersion": "tidemill.dev/v1", "kind": "Pool", "metadata": {"name": "one"}, "spec": {"slots": 1}})
    sensors = [
        {"name": f"s{n}", "pool": "one", "wait": {"dataset": {"name": "d", "newerThan": "1h"}}} for n in range(5)
    ]
    waiting = ns.start(ns.workflow("waiting", {"tasks": sensors, "maxActiveTasks": 1}))
    ns.reaches(waiting, "s4", "Waiting")
    task = {"name": "a", "pool": "one", "image": "busybox:1.36", "shell": "true", "outlets": ["d"]}
    ns.start(ns.workflow("producer", {"tasks": [task]}))
    assert ns.finished(waiting)["status"]["phase"] == "Succeeded"


def test_a_timeout_counts_from_the_first_check_across_a_restart(ns, operator):
    run = ns.start(ns.workflow("w", "tasks: [{name: a, wait: {approval: {}, timeout: 8s}}]"))
    since = ns.reaches(run, "a", "Waiting")["waitingSince"]
    operator.kill()
    operator.start()
    task = ns.reaches(run, "a", "Failed")
    assert (task["reason"], task["startedAt"]) == ("SensorTimeout", since)
    assert parse_time(task["finishedAt"]) - parse_time(since) >= timedelta(seconds=8)


def test_a_child_run_gives_its_result_and_a_cancel_passes_down(ns):
    ns.workflow("child", "{params: {rows: {type: integer}}, tasks: [{name: a, wait: {approval: {}}}]}")
    ns.workflow("parent", 'tasks: [{name: a, run: {workflow: child, params: {rows: "{{ 1 + 2 }}"}}}]')
    approved, cancelled = (ns.start("parent", logicalDate="2024-03-05") for _ in range(2))
    first, second = (ns.reaches(run, "a", "Waiting")["childRun"] for run in (approved, cancelled))
    ns.wait(lambda: len(runs(ns, "child")) == 2, "both children")
    ns.reaches(first, "a", "Waiting")
    request(ns, first, "Approve")
    request(ns, cancelled, "Cancel")
    assert ns.finished(approved)["status"]["tasks"]["a"]["output"] == first
    child = ns.finished(first)
    assert (child["spec"]["params"], child["status"]["logicalDate"]) == ({"rows": 3}, "2024-03-05T00:00:00Z")
    assert [ns.finished(run)["status"]["phase"] for run in (cancelled, second)] == ["Cancelled"] * 2
