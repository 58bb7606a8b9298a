"""Runs whose tasks share workers: their lifetime, their deaths, and the Jobs that stand in for them."""

import re
from pathlib import Path

from tidemill.api.names import WORKER_LABEL
from tidemill.engine.task import for_each

DEFAULTS = {"image": "busybox:1.36", "workers": 1}
MANUAL = Path(__file__).parents[2] / "docs/workers.md"
FOREVER = "sleep 600"


def instances(status, task="items"):
    return for_each.unpack(status["tasks"][task])


def test_the_manuals_example_runs_on_workers_that_end_with_it(ns):
    ns.apply(re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    run = ns.start("squares")
    status = ns.finished(run)["status"]
    assert (status["phase"], "withoutWorkers" in status) == ("Succeeded", False)
    assert status["tasks"]["report"]["output"] == sum(number**2 for number in range(1000))
    assert all(WORKER_LABEL in job["metadata"]["labels"] for job in ns.list("jobs"))
    ns.wait(lambda: all(pod["status"]["phase"] in ("Succeeded", "Failed") for pod in ns.pods(run)), "the workers' end")


def test_an_eviction_disrupts_only_the_running_item(ns):
    script = f'echo {{{{ item }}}} >>/data/ran; [ "{{{{ item }}}} $TIDEMILL_ATTEMPT" != "20 1" ] || {FOREVER}'
    task = {"name": "items", "forEach": list(range(40)), "shell": script, "retries": 1}
    report = {"name": "report", "dependsOn": ["items"], "shell": "sort -n /data/ran | xargs >$TIDEMILL_OUTPUT"}
    defaults = DEFAULTS | {"mounts": [{"path": "/data", "claim": ns.claim("data")}]}
    run = ns.start(ns.workflow("w", {"defaults": defaults, "tasks": [task, report]}))
    ns.wait(lambda: instances(ns.status(run))[20]["phase"] == "Running", "the item to run")
    ns.evict(*ns.pods(run))

    status = ns.finished(run)["status"]
    assert status["tasks"]["report"]["output"].split() == list(map(str, sorted([*range(40), 20])))
    assert [(at, each["disruptions"]) for at, each in enumerate(instances(status)) if each["attempt"] > 1] == [(20, 1)]


def test_a_timeout_and_a_cancel_stop_tasks_and_spare_their_worker(ns):
    tasks = [
        {"name": "slow", "shell": FOREVER, "timeout": "1s"},
        {"name": "held", "shell": FOREVER, "dependsOn": ["slow"], "triggerRule": "all_done"},
        {"name": "waits", "shell": "true", "dependsOn": ["slow"], "triggerRule": "all_done", "priority": -1},
        {"name": "tidy", "shell": "true", "dependsOn": ["held", "waits"], "cleanup": {}},
    ]
    run = ns.start(ns.workflow("w", {"defaults": DEFAULTS, "tasks": tasks}))
    ns.reaches(run, "held", "Running")
    ns.wait(lambda: ns.status(run)["tasks"]["waits"]["reason"] == "WorkersBusy", "the task to wait for the worker")
    assert re.search(r"workers are busy.*task held +Running", ns.tidemill("why", run, "waits").stdout, re.DOTALL)
    ns.tidemill("cancel", run)

    status = ns.finished(run)["status"]
    ends = {name: (each["phase"], each.get("attempt")) for name, each in status["tasks"].items()}
    assert ends == {
        "slow": ("Failed", 1),
        "held": ("Cancelled", 1),
        "waits": ("Cancelled", None),
        "tidy": ("Succeeded", 1),
    }
    assert (status["tasks"]["slow"]["reason"], status["workersStarted"]) == ("Timeout", 1)


def test_a_worker_that_cannot_work_gives_way_to_jobs(ns):
    """With another volume in the place of /dev/shm, the worker has nowhere to keep its results."""
    shm = {
        "volumes": [{"name": "shm", "emptyDir": {}}],
        "containers": [{"name": "main", "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm", "readOnly": True}]}],
    }
    task = {"name": "a", "command": ["true"], "podTemplate": {"spec": shm}}
    run = ns.start(ns.workflow("w", {"defaults": DEFAULTS, "tasks": [task]}))
    status = ns.finished(run)["status"]
    assert (status["phase"], status["tasks"]["a"]["attempt"]) == ("Succeeded", 1)
    assert re.search(r"a gets a Job for each attempt.*/dev/shm", ns.tidemill("status", run).stdout)
