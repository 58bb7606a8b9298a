"""Pods and Jobs that are not Tidemill's, however much they look it."""

from types import SimpleNamespace

from tests.e2e.namespace import GATED, name_of
from tidemill.api.names import RUN_LABEL
from tidemill.engine.jobs.manifest import JobKey

IMAGE = {"image": "busybox:1.36"}
TASKS = [IMAGE | GATED | {"name": "a", "shell": "true"}, IMAGE | {"name": "b", "dependsOn": ["a"], "shell": "echo b"}]


def pod_spec(command):
    return {"restartPolicy": "Never", "containers": [IMAGE | {"name": "main", "command": [command]}]}


def job(name, labels, command):
    template = {"metadata": {"labels": labels}, "spec": pod_spec(command)}
    return {
        "kind": "Job",
        "metadata": {"name": name, "labels": labels},
        "spec": {"backoffLimit": 0, "template": template},
    }


def test_a_pod_and_a_job_with_our_labels_decide_nothing(ns):
    run = ns.start(ns.workflow("w", {"tasks": TASKS}))
    (ours,) = ns.wait(lambda: ns.pods(run), "the first pod")
    labels = {key: value for key, value in ours["metadata"]["labels"].items() if key.startswith("tidemill.dev/")}
    ns.create({"kind": "Pod", "metadata": {"name": "stray", "labels": labels}, "spec": pod_spec("false")})
    ns.create(job("stray", labels, "false"))
    ns.wait(lambda: [pod["status"]["phase"] for pod in ns.pods(run)].count("Failed") == 2, "both strays to fail")
    ns.ungate(ours)
    status = ns.finished(run)["status"]
    assert [(task["phase"], task["attempt"]) for task in status["tasks"].values()] == [("Succeeded", 1)] * 2
    assert ns.logs(run, "b") == "b\n"
    ns.delete("workflowrun", run)
    ns.wait(lambda: [name_of(each) for each in ns.list("jobs")] == ["stray"], "only the run's own Jobs to go")
    assert ns.find("pod", "stray")


def test_a_job_that_has_the_next_jobs_name_is_passed_over(ns):
    run = ns.start(ns.workflow("w", {"tasks": TASKS}))
    (ours,) = ns.wait(lambda: ns.pods(run), "the first pod")
    owner = SimpleNamespace(name=run, uid=ns.get("workflowrun", run)["metadata"]["uid"])
    name = JobKey(owner, "b", 1).name
    labels = {key: value for key, value in ours["metadata"]["labels"].items() if key.startswith("tidemill.dev/")}
    squatter = ns.create(job(name, labels | {RUN_LABEL: "other"}, "true"))
    ns.ungate(ours)
    task = ns.finished(run)["status"]["tasks"]["b"]
    assert (task["phase"], task["attempt"], task.get("failures")) == ("Succeeded", 2, None)
    assert ns.logs(run, "b") == "b\n"
    assert ns.get("job", name)["metadata"]["uid"] == squatter["metadata"]["uid"]


def test_unrelated_pods_never_reach_the_operator(unwatched, start_replica):
    """Neither by a list nor by a watch, so their number cannot matter."""
    ns = unwatched

    def crowd(prefix):
        for number in range(25):
            spec = pod_spec("true") | GATED["podTemplate"]["spec"]
            ns.create({"kind": "Pod", "metadata": {"name": f"{prefix}-{number}"}, "spec": spec})

    ns.wait(lambda: ns.find("serviceaccount", "default"), "the namespace to take pods")
    crowd("bystander-listed")
    replica = start_replica()
    crowd("bystander-watched")
    run = ns.start(ns.workflow("w", {"tasks": [IMAGE | {"name": "a", "shell": "true"}]}))
    ns.finished(run)
    assert name_of(ns.pods(run)[0]).encode() in replica.proxy.received
    assert b"bystander" not in replica.proxy.received
