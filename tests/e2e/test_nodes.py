"""Quotas that refuse a deadline, queues that preempt, sidecars, and a policy that refuses the operator."""

from tests.e2e.namespace import name_of
from tidemill.engine.common.status import find_condition

IMAGE = {"image": "busybox:1.36"}
ENDLESS = "echo so far; sleep 600"


def job_of(ns, run, task):
    return ns.pods(run, task)[0]["metadata"]["labels"]["job-name"]


def test_a_timeout_ends_a_task_whose_deadline_a_quota_refuses(ns, operator):
    quota = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}
    ns.create({"kind": "ResourceQuota", "metadata": {"name": "terminating"}, "spec": quota})
    ns.wait(lambda: ns.get("resourcequota", "terminating")["status"]["hard"], "the quota to take effect")
    run = ns.start(ns.workflow("w", {"tasks": [IMAGE | {"name": "a", "shell": ENDLESS, "timeout": 2}]}))
    task = ns.finished(run)["status"]["tasks"]["a"]
    assert (task["reason"], task["exitCode"]) == ("Timeout", 143)
    ns.wait(lambda: not ns.pods(run), "the pod to go")
    assert [each for each in ns.list("events") if each["reason"] == "Refused" and "terminating" in each["message"]]
    assert operator.metrics()("tidemill_refusals_total", namespace=ns.name) >= 1


def test_a_preempted_job_is_kept_unless_its_task_must_not_be_repeated(ns):
    script = "trap 'exit 0' TERM; until [ -e /dev/shm/go ]; do sleep 1; done"
    tasks = [{"name": "again", "command": ["sh", "-c", script], "retries": 1}, {"name": "once", "shell": ENDLESS}]
    run = ns.start(ns.workflow("w", {"defaults": IMAGE, "tasks": tasks}))
    jobs = {}
    for task, spared in (("again", None), ("once", "true")):
        ns.reaches(run, task, "Running")
        assert ns.pods(run, task)[0]["metadata"]["annotations"].get("karpenter.sh/do-not-disrupt") == spared
        jobs[task] = job_of(ns, run, task)
        ns.patch("job", jobs[task], {"spec": {"suspend": True}})
    assert "the Job was suspended" in ns.reaches(run, "once", "Failed")["message"]
    ns.wait(lambda: not ns.pods(run), "the pods to go")
    assert ns.reaches(run, "again", "Starting")["reason"] == "Suspended"

    ns.patch("job", jobs["again"], {"spec": {"suspend": False}})
    ns.reaches(run, "again", "Running")
    ns.kubectl("exec", name_of(ns.pods(run, "again")[0]), "--", "touch", "/dev/shm/go")
    task = ns.finished(run)["status"]["tasks"]["again"]
    assert (task["phase"], task["attempt"], task.get("disruptions")) == ("Succeeded", 1, None)


def test_history_goes_by_the_verdict_and_says_when_it_may_not_delete(ns):
    sidecar = IMAGE | {"name": "sidecar", "command": ["sleep", "600"]}
    pod = {"spec": {"terminationGracePeriodSeconds": 2, "containers": [sidecar]}}
    tasks = [{"name": "good", "shell": "true", "podTemplate": pod}, {"name": "late", "shell": ENDLESS, "timeout": 1}]
    lift = ns.deny_jobs("DELETE", "under audit")
    try:
        run = ns.start(ns.workflow("w", {"defaults": IMAGE, "history": {"jobs": 0}, "tasks": tasks}))
        refusal = ns.wait(lambda: find_condition(ns.status(run), "Refused"), "the refusal to show")
        assert "under audit" in refusal["message"]
        assert "under audit" in ns.tidemill("why", run, check=False).stdout
    finally:
        lift()
    ns.wait(lambda: not find_condition(ns.status(run), "Refused"), "the refusal to go")
    assert [name_of(job) for job in ns.list("jobs")] == [job_of(ns, run, "late")]
    late = ns.status(run)["tasks"]["late"]
    assert (late["exitCode"], late["message"].splitlines()[1]) == (143, "so far")
