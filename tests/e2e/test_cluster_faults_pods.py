"""Sidecars that linger, a kubelet that evicts, and a node that stops reporting."""

from datetime import UTC, datetime

import pytest

from tests.e2e.namespace import name_of
from tidemill.api.times import format_time

IMAGE = {"image": "busybox:1.36"}
OVERFILL = "trap 'exit 0' TERM; head -c 4000000 /dev/zero > /scratch/file; sleep 600 & wait"
SCRATCH = {
    "volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}],
    "containers": [{"name": "main", "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}],
}


def with_sidecar(script, grace, **container):
    """The operator reads containers from the pod, so this is the same to it as one that a webhook injects."""
    sidecar = IMAGE | {"name": "sidecar", "command": ["sh", "-c", script], **container}
    return {"podTemplate": {"spec": {"terminationGracePeriodSeconds": grace, "containers": [sidecar]}}}


def test_a_sidecar_that_never_exits_is_stopped_and_one_that_flushes_is_waited_for(ns):
    own = {"volumes": [{"name": "own", "persistentVolumeClaim": {"claimName": ns.claim("data")}}]}
    mount = {"volumeMounts": [{"name": "own", "mountPath": "/data"}]}
    flushing = with_sidecar(
        "until [ -e /data/done ]; do sleep 1; done; sleep 4; echo all > /data/flushed", 120, **mount
    )
    flushing["podTemplate"]["spec"]["containers"].append({"name": "main", **mount})
    flushing["podTemplate"]["spec"] |= own
    tasks = [
        {"name": "endless", "shell": 'echo hi; echo 7 > "$TIDEMILL_OUTPUT"', **with_sidecar("sleep 600", 2)},
        {"name": "flushing", "shell": "touch /data/done", **flushing},
        {
            "name": "after",
            "dependsOn": ["endless", "flushing"],
            "mounts": [{"path": "/data", "claim": "data"}],
            "shell": "echo {{ tasks.endless.output }} $(cat /data/flushed)",
        },
    ]
    run = ns.start(ns.workflow("w", {"defaults": IMAGE, "tasks": tasks}))
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    assert ns.logs(run, "after") == "7 all\n"
    ns.wait(lambda: ns.pods(run, "endless")[0]["status"]["phase"] == "Failed", "the sidecar to be stopped")
    assert ns.logs(run, "endless") == "hi\n"


def test_a_process_that_exits_0_when_the_kubelet_evicts_it_is_no_success(ns):
    tasks = [{"name": "script", "shell": OVERFILL}, {"name": "bare", "command": ["sh", "-c", OVERFILL]}]
    defaults = {"image": "busybox:1.36", "podTemplate": {"spec": SCRATCH}}
    run = ns.start(ns.workflow("w", {"defaults": defaults, "tasks": tasks}))
    for name, state in ns.finished(run, timeout=300)["status"]["tasks"].items():
        assert (state["phase"], state["reason"]) == ("Failed", "Disrupted"), name
        assert "scratch" in state["message"]


@pytest.fixture
def silent_node(ns):
    """A Node with no kubelet. Its taint keeps other pods off it, and its name keeps it last in a list."""
    name = f"zz-{ns.name}"
    taint = {"key": "tidemill.dev/test", "effect": "NoSchedule"}
    ns.create({"kind": "Node", "metadata": {"name": name}, "spec": {"taints": [taint]}})
    yield name
    ns.clear()
    ns.request("DELETE", "pods", params={"gracePeriodSeconds": 0})
    ns.delete("node", name)


def report_running(ns, pod):
    state = {"running": {"startedAt": format_time(datetime.now(UTC).replace(microsecond=0))}}
    container = {"name": "main", "state": state, "ready": True, "restartCount": 0, "imageID": "", **IMAGE}
    status = {"status": {"phase": "Running", "containerStatuses": [container]}}
    ns.patch("pod", f"{name_of(pod)}/status", status)


def test_no_second_attempt_starts_while_the_first_may_be_running_on_a_silent_node(ns, operator, silent_node):
    task = IMAGE | {"name": "a", "shell": "true", "retries": 3, "retryDelay": 0}
    task["podTemplate"] = {"spec": {"nodeName": silent_node, "terminationGracePeriodSeconds": 1}}
    run = ns.start(ns.workflow("w", {"tasks": [task]}))
    (pod,) = ns.wait(lambda: ns.pods(run), "the pod")
    report_running(ns, pod)
    ns.reaches(run, "a", "Running")

    # As the node controller does after five minutes. No kubelet confirms it, and Kubernetes fails the Job.
    ns.evict(pod)
    ns.wait(lambda: ns.list("jobs")[0]["status"]["conditions"], "the Job to fail")
    ns.wait(lambda: ns.status(run)["tasks"]["a"]["reason"] == "Stopping", "the task to say what it waits for")
    operator.stop()
    operator.start()
    ns.finished(ns.start(ns.workflow("later", {"tasks": [{"name": "a", "join": True}]})))
    state = ns.status(run)["tasks"]["a"]
    assert (state["phase"], state["attempt"], len(ns.list("jobs"))) == ("Running", 1, 1)
    assert silent_node in state["message"]

    # As an administrator does, once the machine is known to be off.
    ns.request("DELETE", "pod", name_of(pod), params={"gracePeriodSeconds": 0})
    ns.wait(lambda: ns.status(run)["tasks"]["a"]["attempt"] == 2, "a second attempt")
    assert ns.status(run)["tasks"]["a"]["disruptions"] == 1
