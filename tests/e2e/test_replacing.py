"""Replacing a Workflow, and deleting a run, on a real cluster."""

import json
import shlex

from tests.e2e.namespace import name_of

DAYS = [f"2024-01-{day:02}T00:00:00Z" for day in range(1, 17)]
DAILY = {"cron": "@daily", "startDate": DAYS[0], "endDate": DAYS[-1], "catchup": True}
WAITING = {
    "apiVersion": "tidemill.dev/v1",
    "kind": "Workflow",
    "metadata": {"name": "w"},
    "spec": {
        "schedule": DAILY,
        "maxActiveRuns": 20,
        "tasks": [{"name": "ask", "wait": {"approval": {"message": "Is a > b?"}}}],
    },
}


def owned_runs(ns):
    """Once the schedule has ended and the Workflow owns every run."""

    def settled():
        workflow, runs = ns.get("workflow", "w"), ns.list("workflowruns")
        status, owners = workflow["status"], {run["metadata"]["ownerReferences"][0]["uid"] for run in runs}
        ended = status["cursor"] > DAYS[-1] and "outbox" not in status
        return (
            ended and owners == {workflow["metadata"]["uid"]} and all("tasks" in run["status"] for run in runs) and runs
        )

    return ns.wait(settled, "the catch-up")


def test_a_replaced_workflow_has_one_run_for_every_interval(ns):
    ns.apply(WAITING)
    first = owned_runs(ns)

    ns.kubectl("replace", "--force", "--filename=-", stdin=json.dumps(WAITING))
    second = owned_runs(ns)
    assert [run["spec"]["logicalDate"] for run in second] == DAYS
    assert {*map(name_of, first)}.isdisjoint(map(name_of, second))

    ns.kubectl("delete", "workflows.tidemill.dev/w", "--cascade=orphan")
    ns.apply(WAITING)
    assert [*map(name_of, owned_runs(ns))] == [*map(name_of, second)]
    ns.tidemill("approve", name_of(second[0]))
    assert ns.finished(second[0])["status"]["phase"] == "Succeeded"

    ns.kubectl("delete", "workflows.tidemill.dev/w")
    ns.wait(lambda: not ns.list("workflowruns") and not ns.list("controllerrevisions"), "what it adopted to go")


def test_a_deleted_run_holds_the_next_until_its_date_is_run_again(ns):
    task = {"name": "ask", "wait": {"approval": {}}, "dependsOnPast": True}
    ns.workflow("w", {"schedule": DAILY | {"endDate": DAYS[1]}, "tasks": [task]})
    first, second = ns.wait(lambda: (runs := ns.list("workflowruns"))[1]["status"]["reason"] and runs)

    ns.kubectl("delete", "workflowruns", name_of(first))
    held = ns.wait(lambda: (task := ns.status(second)["tasks"]["ask"]) != second["status"]["tasks"]["ask"] and task)
    assert (held["reason"], "was deleted" in held["message"]) == ("DependsOnPast", True)

    ns.tidemill(*shlex.split(held["message"].partition("tidemill ")[2]), "--detach")
    again = ns.wait(lambda: (runs := ns.list("workflowruns"))[1] and runs[0]["status"]["tasks"] and runs[0])
    ns.tidemill("approve", name_of(again))
    ns.wait(lambda: ns.status(second)["tasks"]["ask"]["reason"] == "Approval", "the next run to go on")
