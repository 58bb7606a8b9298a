"""Pods that the cluster takes away, or makes wait."""

from tests.e2e.namespace import also_on_workers, name_of

# A bare command, so that the container itself exits 0 when it is told to stop.
FIRST_ATTEMPT_WAITS = ["sh", "-c", "trap 'exit 0' TERM; echo ready; [ $TIDEMILL_ATTEMPT = 2 ] || { sleep 600 & wait; }"]


def ready_pod(ns, run, task):
    ns.reaches(run, task, "Running")
    ns.wait(lambda: ns.logs(run, task) == "ready\n", f"{task} to set its trap")
    return ns.pods(run, task)[0]


def evict(ns, pod):
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
    ns.request("POST", "pod", f"{name_of(pod)}/eviction", json=body)


@also_on_workers(workers=4)
def test_a_pod_taken_down_is_no_success_though_it_exits_0(ns):
    settings = {"evicted": {}, "deleted": {}, "job-deleted": {}, "repeated": {"retries": 1, "retryDelay": "1h"}}
    tasks = [{"name": name, "command": FIRST_ATTEMPT_WAITS, **fields} for name, fields in settings.items()]
    ns.workflow("drained", {"defaults": {"image": "busybox:1.36"}, "tasks": tasks})
    run = ns.start("drained")
    pods = {name: ready_pod(ns, run, name) for name in settings}
    evict(ns, pods["evicted"])
    evict(ns, pods["repeated"])
    ns.delete("pod", name_of(pods["deleted"]))
    ns.delete("job", pods["job-deleted"]["metadata"]["labels"]["job-name"])
    status = ns.finished(run)["status"]
    assert status["phase"] == "Failed"
    assert {name: (task["phase"], task.get("reason"), task["attempt"]) for name, task in status["tasks"].items()} == {
        "evicted": ("Failed", "Disrupted", 1),
        "deleted": ("Failed", "Disrupted", 1),
        "job-deleted": ("Failed", "Disrupted", 1),
        "repeated": ("Succeeded", None, 2),
    }
    assert "evict" in status["tasks"]["evicted"]["message"].lower()
    assert not status["tasks"]["repeated"].get("failures")


def test_a_pod_lost_before_it_started_is_replaced(ns):
    ns.workflow("early", 'tasks: [{name: a, image: "busybox:1.36", connections: [db], shell: echo $DB_URL}]')
    run = ns.start("early")
    ns.wait(lambda: ns.status(run)["tasks"]["a"]["reason"] == "CreateContainerConfigError", "the pod to be held")
    ns.delete("pod", name_of(ns.pods(run)[0]))
    ns.wait(lambda: ns.status(run)["tasks"]["a"]["attempt"] == 2, "a second attempt")
    ns.create({"kind": "Secret", "metadata": {"name": "db"}, "stringData": {"URL": "late"}})
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    assert ns.logs(run, "a") == "late\n"


def test_waiting_for_a_node_does_not_count_as_a_failure_to_start(ns):
    ns.workflow(
        "patient",
        """
        defaults: {image: "busybox:1.36"}
        tasks:
          - {name: huge, startTimeout: 5s, resources: {requests: {cpu: 5000}}, shell: "true"}
          - {name: longer, shell: sleep 7}
        """,
    )
    run = ns.start("patient")
    ns.reaches(run, "longer", "Succeeded")
    huge = ns.status(run)["tasks"]["huge"]
    assert (huge["phase"], huge["reason"]) == ("Starting", "Unschedulable")
    assert "Insufficient cpu" in huge["message"]
    ns.patch("workflowrun", run, {"spec": {"requests": {"stop": {"action": "Cancel"}}}})
    assert ns.finished(run)["status"]["phase"] == "Cancelled"
    ns.wait(lambda: not ns.pods(run, "huge"), "the waiting pod to go")
