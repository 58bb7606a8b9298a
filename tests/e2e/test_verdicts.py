"""Verdicts that depend on what the API server and the container runtime really report."""

import json
import subprocess
import time

from dev.shell import environment
from tests.e2e.namespace import name_of

GATED = """
tasks:
  - {name: gate, wait: {approval: {}}}
  - {name: deploy, dependsOn: [gate], join: true}
"""


def patch(ns, run, name, action, *flags):
    body = json.dumps({"spec": {"requests": {name: {"action": action}}}})
    ns.kubectl("patch", "workflowrun", run, "--type=merge", "--patch", body, *flags)


def leave_request(ns, run, command):
    """The command would wait ten seconds for an operator that is down."""
    before = len(ns.get("workflowrun", run)["spec"].get("requests", ()))
    words = ["tidemill", command, run, "--namespace", ns.name]
    with subprocess.Popen(words, env=environment(), stderr=subprocess.DEVNULL) as process:
        try:
            ns.wait(lambda: len(ns.get("workflowrun", run)["spec"]["requests"]) > before, "the request")
        finally:
            process.terminate()


def test_requests_made_while_the_operator_is_down_keep_their_order(ns, operator):
    ns.workflow("gated", GATED)
    runs = {name: ns.start("gated") for name in ("cli-no", "cli-yes", "mixed", "one-client", "two-clients")}
    for run in runs.values():
        ns.reaches(run, "gate", "Waiting")
    operator.stop()
    patch(ns, runs["two-clients"], "z", "Approve", "--field-manager=ann")
    approved = int(time.time())
    for name, commands in (("cli-no", ("reject", "approve")), ("cli-yes", ("approve", "reject"))):
        for command in commands:
            leave_request(ns, runs[name], command)
    leave_request(ns, runs["mixed"], "approve")
    patch(ns, runs["mixed"], "a", "Reject")
    patch(ns, runs["one-client"], "a", "Approve")
    patch(ns, runs["one-client"], "z", "Reject")
    ns.wait(lambda: int(time.time()) > approved, "the next second")
    patch(ns, runs["two-clients"], "a", "Reject")
    operator.start()

    assert {name: ns.finished(run)["status"]["tasks"]["gate"]["reason"] for name, run in runs.items()} == {
        "cli-no": "Rejected",
        "cli-yes": "Approved",
        "mixed": "Approved",
        "one-client": "Rejected",
        "two-clients": "Approved",
    }


def test_a_pods_own_faults_fail_it_and_a_mark_keeps_them_on_record(ns):
    ns.workflow(
        "own",
        """
        defaults: {image: "busybox:1.36", retryOnDisruption: true}
        tasks:
          - {name: missing, command: [no-such-program]}
          - {name: folder, command: [/etc]}
          - name: no-folder
            command: ["true"]
            podTemplate: {spec: {containers: [{name: main, workingDir: /bin/sh}]}}
          - {name: exits, shell: exit 255}
        """,
    )
    run = ns.start("own")
    failed = ns.finished(run)["status"]
    assert {name: (task["reason"], task["attempt"]) for name, task in failed["tasks"].items()} == {
        "missing": ("StartError", 1),
        "folder": ("StartError", 1),
        "no-folder": ("StartError", 1),
        "exits": ("Error", 1),
    }

    ns.tidemill("mark", run, "succeeded")
    marked = ns.finished(run)["status"]
    assert (marked["phase"], marked["startedAt"], marked["finishedAt"]) == (
        "Succeeded",
        failed["startedAt"],
        failed["finishedAt"],
    )
    assert (marked["tasks"]["exits"]["attemptPhase"], marked["tasks"]["exits"]["exitCode"]) == ("Failed", 255)


def test_a_nodes_faults_are_disruptions(ns):
    """No kubelet takes a pod of another scheduler, so the test can report for it what containerd would."""
    pod = {"spec": {"schedulerName": "nobody"}}
    ns.workflow("node", {"tasks": [{"name": "a", "image": "busybox:1.36", "shell": "true", "podTemplate": pod}]})
    run, now = ns.start("node"), time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    ends = (
        {"exitCode": 128, "reason": "StartError", "message": "context canceled", "startedAt": "1970-01-01T00:00:00Z"},
        {"exitCode": 255, "reason": "Unknown", "startedAt": now},
    )
    for end in ends:
        (pending,) = ns.wait(lambda: [each for each in ns.pods(run) if each["status"]["phase"] == "Pending"], "a pod")
        main = {"name": "main", "image": "busybox:1.36", "state": {"terminated": end | {"finishedAt": now}}}
        status = json.dumps({"status": {"phase": "Failed", "containerStatuses": [main]}})
        ns.kubectl("patch", "pod", name_of(pending), "--subresource=status", "--type=merge", "--patch", status)

    task = ns.finished(run)["status"]["tasks"]["a"]
    assert (task["reason"], task["attempt"], task["losses"]) == ("Disrupted", 2, 1)


def test_a_parent_that_loses_its_definition_cancels_its_children(ns, operator):
    ns.workflow("child", "tasks: [{name: a, wait: {delay: 1h}}]")
    ns.workflow("parent", "tasks: [{name: a, forEach: [1, 2], run: {workflow: child}}]")
    run = ns.start("parent")

    def children():
        found = ns.list("workflowruns", "tidemill.dev/workflow=child")
        return sorted(each["status"]["phase"] for each in found)

    ns.wait(lambda: children() == ["Running"] * 2, "two children")
    operator.stop()
    ns.delete("controllerrevision", ns.status(run)["revision"])
    ns.patch("workflow", "parent", {"spec": {"description": "edited"}})
    operator.start()
    assert ns.finished(run)["status"]["reason"] == "DefinitionLost"
    ns.tidemill("rerun", run, "--latest")
    ns.wait(lambda: children() == ["Cancelled"] * 2 + ["Running"] * 2, "new children in place of the old")
