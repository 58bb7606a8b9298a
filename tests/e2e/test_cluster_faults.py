"""A cluster that refuses things, and people who delete them."""

import pytest

from tests.e2e.namespace import GATED, name_of

TRUE = {"image": "busybox:1.36", "shell": "true"}
FOREVER = {"image": "busybox:1.36", "shell": "sleep 600"}


def test_tasks_past_a_quota_say_so_keep_their_retries_and_start_when_there_is_room(ns):
    ns.create({"kind": "ResourceQuota", "metadata": {"name": "two"}, "spec": {"hard": {"pods": "2"}}})
    ns.wait(lambda: ns.get("resourcequota", "two")["status"]["used"], "the quota to be counted")
    run = ns.start(ns.workflow("w", {"tasks": [TRUE | GATED | {"name": name, "retries": 1} for name in "abcd"]}))

    def held():
        return [task for task in ns.status(run)["tasks"].values() if "exceeded quota: two" in task.get("message", "")]

    ns.wait(lambda: len(ns.pods(run)) == len(held()) == 2, "two tasks to be held by the quota")
    assert [task.get("startingSince") for task in held()] == [None, None], "startTimeout must not be running"
    started = set()
    while len(started) < 4:
        pod = ns.wait(lambda: [pod for pod in ns.pods(run) if name_of(pod) not in started], "another pod")[0]
        ns.ungate(pod)
        started.add(name_of(pod))
    tasks = ns.finished(run)["status"]["tasks"].values()
    assert [(task["phase"], task["attempt"], task.get("failures")) for task in tasks] == [("Succeeded", 1, None)] * 4


@pytest.fixture
def no_jobs_allowed(ns):
    lift = ns.deny_jobs("CREATE", "a cost centre is required")
    try:
        probe = ("create", "job", "probe", "--image=busybox:1.36", "--dry-run=server")
        ns.wait(lambda: "cost centre" in ns.kubectl(*probe, check=False).stderr, "the policy to take effect")
        yield lift
    finally:
        lift()


def test_a_job_that_admission_refuses_shows_why_until_it_is_let_in_or_times_out(ns, no_jobs_allowed):
    tasks = [TRUE | {"name": "hasty", "startTimeout": "2s"}, TRUE | {"name": "patient"}]
    run = ns.start(ns.workflow("w", {"tasks": tasks}))
    hasty = ns.reaches(run, "hasty", "Failed")
    ns.wait(lambda: "cost centre" in ns.status(run)["tasks"]["patient"]["message"], "the refusal to show")
    assert hasty["reason"] == "StartTimeout"
    assert "a cost centre is required" in hasty["message"]
    no_jobs_allowed()
    assert ns.reaches(run, "patient", "Succeeded")["attempt"] == 1


def test_a_misspelt_pod_field_fails_at_once_and_spends_no_retry(ns):
    task = TRUE | {
        "name": "a",
        "retries": 3,
        "podTemplate": {"spec": {"containers": [{"name": "main", "workDir": "/"}]}},
    }
    state = ns.finished(ns.start(ns.workflow("w", {"tasks": [task]})))["status"]["tasks"]["a"]
    assert (state["phase"], state["reason"], state["attempt"]) == ("Failed", "InvalidJob", 1)
    assert "workDir" in state["message"]


def test_a_workflow_deleted_and_recreated_mid_run_starts_clean(ns):
    spec = {"maxActiveRuns": 1, "schedule": {"cron": "@once"}}
    ns.workflow("w", spec | {"tasks": [FOREVER | {"name": "a"}, TRUE | {"name": "b", "dependsOn": ["a"]}]})
    (old,) = ns.wait(lambda: ns.list("workflowruns"), "the first run")
    ns.reaches(old, "a", "Running")
    ns.delete("workflow", "w")
    fresh = spec | {"tasks": [{"name": "a", "image": "busybox:1.36", "shell": "echo new"}]}
    ns.create({"apiVersion": "tidemill.dev/v1", "kind": "Workflow", "metadata": {"name": "w"}, "spec": fresh})
    (new,) = ns.wait(lambda: [run for run in ns.list("workflowruns") if name_of(run) != name_of(old)], "a new run")
    status = ns.finished(new)["status"]
    assert (status["phase"], list(status["tasks"]), ns.logs(new, "a")) == ("Succeeded", ["a"], "new\n")
    ns.wait(lambda: not ns.pods(old), "the old run's pod to go")
    assert [name_of(run) for run in ns.list("workflowruns")] == [name_of(new)]
