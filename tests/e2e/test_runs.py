"""A run's life: how it starts, what it keeps, and how it is stopped."""

import json
from datetime import datetime, timedelta
from itertools import pairwise

from tests.e2e.namespace import TIMEOUT, name_of

NO_POD = [{"name": "a", "join": True}]
SLEEPER = """
    defaults: {image: "busybox:1.36"}
    tasks:
      - {name: sleep, retries: 3, shell: "trap 'echo tidied' TERM; echo begun; sleep 600 & wait"}
      - {name: after, dependsOn: [sleep], triggerRule: all_done, shell: echo never}
"""


def ready(ns, workflow, truth):
    def condition():
        (found,) = (each for each in ns.get("workflow", workflow)["status"]["conditions"] if each["type"] == "Ready")
        return found["status"] == truth and found

    return ns.wait(condition, f"Ready={truth}")


def test_a_run_waits_for_its_workflow_to_exist_and_be_ready(ns):
    run = ns.start("late")
    ns.wait(lambda: '"late"' in ns.status(run)["message"], "the run to say what it waits for")
    cycle = [{"name": "a", "dependsOn": ["b"], "join": True}, {"name": "b", "dependsOn": ["a"], "join": True}]
    ns.workflow("late", {"tasks": cycle})
    assert "a -> b -> a" in ready(ns, "late", "False")["message"]
    ns.wait(lambda: "a -> b -> a" in ns.status(run)["message"], "the run to show the cycle")
    assert ns.status(run)["phase"] == "Queued"
    ns.workflow("late", {"tasks": NO_POD})
    ns.kubectl("wait", "--for=condition=Succeeded", f"twr/{run}", f"--timeout={TIMEOUT}s")
    ns.kubectl("wait", "--for=condition=Ready", "twf/late", f"--timeout={TIMEOUT}s")
    assert ns.get("workflowrun", run)["metadata"]["labels"]["tidemill.dev/workflow"] == "late"
    heading, row = ns.kubectl("get", "twr").stdout.splitlines()
    assert heading.split()[:4] == ["NAME", "WORKFLOW", "PHASE", "PROGRESS"]
    assert row.split()[:4] == [run, "late", "Succeeded", "1/1"]


def test_bad_params_fail_the_run_and_name_each_fault(ns):
    params = {"table": {"type": "string"}, "limit": {"type": "integer", "default": 1}}
    ns.workflow("strict", {"params": params, "tasks": NO_POD})
    status = ns.finished(ns.start("strict", params={"tabel": "x", "limit": "ten"}))["status"]
    assert status["phase"] == "Failed"
    for fault in ('Did you mean "table"', "params.table: is required", "params.limit: should be of type integer"):
        assert fault in status["message"]
    assert "tasks" not in status


def test_a_run_keeps_the_definition_it_started_with(ns):
    ns.workflow(
        "edited",
        """
        defaults: {image: "busybox:1.36"}
        tasks:
          - {name: gate, podTemplate: {spec: {schedulingGates: [{name: held}]}}, shell: "true"}
          - {name: say, dependsOn: [gate], shell: echo old}
        """,
    )
    old = ns.start("edited")
    (gate,) = ns.wait(lambda: ns.pods(old), "the first pod")
    ns.workflow("edited", 'tasks: [{name: say, image: "busybox:1.36", shell: echo new}]')
    new = ns.start("edited")
    ns.patch("pod", name_of(gate), {"spec": {"schedulingGates": None}})
    assert [ns.finished(run)["status"]["progress"] for run in (old, new)] == ["2/2", "1/1"]
    assert [ns.logs(run, "say") for run in (old, new)] == ["old\n", "new\n"]


def test_cancel_stops_tasks_and_keeps_their_logs(ns):
    run = ns.start(ns.workflow("sleeper", SLEEPER))
    ns.reaches(run, "sleep", "Running")
    ns.wait(lambda: ns.logs(run, "sleep") == "begun\n", "the trap to be set")
    ns.patch("workflowrun", run, {"spec": {"requests": {"stop": {"action": "Cancel"}}}})
    status = ns.finished(run)["status"]
    assert [status["phase"], *(task["phase"] for task in status["tasks"].values())] == ["Cancelled"] * 3
    (pod,) = ns.pods(run)
    assert "terminated" in pod["status"]["containerStatuses"][0]["state"]
    assert "tidied" in ns.logs(run, "sleep")
    ns.patch("workflowrun", run, {"spec": {"requests": {"again": {"action": "Cancel"}}}})
    assert "finished" in ns.wait(lambda: ns.status(run)["requests"]["again"], "an answer")


def test_a_runs_timeout_then_the_workflows_deletion(ns):
    run = ns.start(ns.workflow("sleeper", f"    timeout: 4s{SLEEPER}"))
    status = ns.finished(run)["status"]
    assert (status["phase"], status["reason"]) == ("Failed", "RunTimeout")
    assert "4s" in status["message"]
    assert {task["phase"] for task in status["tasks"].values()} == {"Cancelled"}
    assert not ns.pods(run, "after")
    ns.delete("workflow", "sleeper")
    owned = ("workflowruns", "jobs", "pods", "controllerrevisions")
    ns.wait(lambda: not any(ns.list(kind) for kind in owned), "all that the workflow owned to go")


def test_every_gives_contiguous_intervals(ns):
    ns.workflow("often", {"schedule": {"every": "3s", "catchup": True}, "tasks": NO_POD})

    def three_runs():
        done = [run["status"] for run in ns.list("workflowruns") if run["status"]["phase"] == "Succeeded"]
        return len(done) >= 3 and sorted(done, key=lambda status: status["intervalStart"])

    runs = ns.wait(three_runs, "three runs")
    workflow = ns.get("workflow", "often")
    assert runs[0]["intervalStart"] == workflow["metadata"]["creationTimestamp"]
    assert all(earlier["intervalEnd"] == later["intervalStart"] for earlier, later in pairwise(runs))
    for run in runs:
        start, end, began = (datetime.fromisoformat(run[key]) for key in ("intervalStart", "intervalEnd", "startedAt"))
        assert end - start == timedelta(seconds=3)
        assert began >= end
        assert (run["logicalDate"], run["runId"]) == (run["intervalStart"], f"scheduled__{start.isoformat()}")
    assert workflow["status"]["nextRunAt"] > runs[-1]["intervalEnd"]


def test_a_manual_run_of_a_cron_workflow_takes_an_interval(ns):
    ns.workflow("daily", {"schedule": {"cron": "29 20 * * *"}, "tasks": NO_POD})
    for date, interval in {
        "2024-03-05 20:29": ("2024-03-05T20:29:00Z", "2024-03-06T20:29:00Z"),
        "2024-03-05": ("2024-03-03T20:29:00Z", "2024-03-04T20:29:00Z"),
    }.items():
        status = ns.finished(ns.start("daily", logicalDate=date))["status"]
        assert (status["intervalStart"], status["intervalEnd"]) == interval
    assert ns.wait(lambda: ns.get("workflow", "daily")["status"]["nextRunAt"]).endswith("T20:29:00Z")


def test_the_operator_can_be_observed(ns, operator):
    run = ns.start(ns.workflow("seen", {"tasks": NO_POD}))
    ns.finished(run)
    ns.wait(lambda: "RunSucceeded" in [event["reason"] for event in ns.list("events")], "the Event")
    assert operator.fetch("/healthz") == operator.fetch("/readyz") == "ok\n"
    ns.wait(lambda: ns.get("workflow", "seen")["status"]["totals"], "the run to be counted")
    metrics = operator.metrics()
    assert metrics("tidemill_runs_total", namespace=ns.name, workflow="seen", phase="Succeeded") == 1
    assert metrics("tidemill_run_duration_seconds_count", namespace=ns.name) == 1
    assert metrics("tidemill_api_requests_total") > 0
    assert metrics("tidemill_api_requests_total", code="403") == 0
    assert run not in metrics.text
    entries = [json.loads(line) for line in operator.logs().splitlines()]
    assert all({"time", "level", "message"} <= entry.keys() and "traceback" not in entry for entry in entries)
    assert any(run in entry.get("object", "") and entry.get("reason") == "RunSucceeded" for entry in entries)
