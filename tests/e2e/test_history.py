"""Pruning and restoring on a real cluster."""

import shlex
from datetime import UTC, datetime

from tidemill.api.names import UID_ANNOTATION
from tidemill.api.times import parse_time


def names(ns, kind):
    return {each["metadata"]["name"] for each in ns.list(kind)}


def test_old_runs_are_pruned_unless_a_user_named_them(ns):
    ns.workflow("w", "{history: {succeeded: 1}, tasks: [{name: a, join: true}]}")
    ns.apply("{apiVersion: tidemill.dev/v1, kind: WorkflowRun, metadata: {name: fixed}, spec: {workflow: w}}")
    ns.finished("fixed")
    ns.finished(ns.start("w"))
    newest = ns.start("w")
    ns.wait(lambda: names(ns, "workflowruns") == {"fixed", newest}, "the older run to be pruned")


def test_succeeded_jobs_expire_and_failed_ones_stay(ns):
    ns.workflow(
        "w",
        """
        history: {jobs: 1s}
        defaults: {image: "busybox:1.36"}
        tasks: [{name: good, shell: "true"}, {name: bad, shell: echo why; false}]
        """,
    )
    run = ns.finished(ns.start("w"))
    ns.wait(lambda: len(names(ns, "jobs")) == 1, "one Job to be left")
    assert ns.logs(run, "bad") == "why\n"


def test_a_restored_workflow_is_held_and_then_goes_on_from_its_next_tick(ns):
    spec = {"schedule": {"cron": "@yearly", "startDate": "2020-01-01", "catchup": True}}
    ns.workflow("w", spec | {"tasks": [{"name": "a", "join": True}]})
    ns.wait(lambda: parse_time(ns.get("workflow", "w")["status"]["nextRunAt"]) > datetime.now(UTC), "the last tick")
    ns.wait(lambda: ns.get("workflow", "w")["status"]["activeRuns"] == 0, "the catch-up")
    backup = ns.get("workflow", "w")
    ns.kubectl("delete", "workflows.tidemill.dev/w")
    ns.wait(lambda: not ns.list("workflowruns"), "its runs to go")

    mark = {UID_ANNOTATION: backup["metadata"]["annotations"][UID_ANNOTATION]}
    ns.create(backup | {"metadata": {"name": "w", "annotations": mark}})
    (ready,) = ns.wait(lambda: ns.get("workflow", "w")["status"]["conditions"])
    assert (ready["status"], ready["reason"]) == ("False", "Restored")

    ns.kubectl(*shlex.split(ready["message"].partition("kubectl ")[2]))
    assert ns.wait(lambda: ns.get("workflow", "w")["status"]["nextRunAt"]) == backup["status"]["nextRunAt"]
    assert ns.list("workflowruns") == []
