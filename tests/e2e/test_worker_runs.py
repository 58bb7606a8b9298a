"""Runs whose tasks share workers: their lifetime, their logs, their deaths, and the Jobs that stand in for them."""

import json
import re
import subprocess
from pathlib import Path

from dev.shell import environment
from tests.e2e.namespace import TIMEOUT
from tidemill.api.names import WORKER_LABEL
from tidemill.engine.task import for_each

DEFAULTS = {"image": "busybox:1.36", "workers": 1}
MANUAL = Path(__file__).parents[2] / "docs/workers.md"
FOREVER = "sleep 600"

LOGS = """
defaults: {image: "busybox:1.36", workers: 2, retryDelay: 0}
tasks:
  - {name: items, forEach: range(300) | list, shell: "echo out {{ item }}; echo err {{ item }} >&2"}
  - {name: flaky, retries: 1, shell: "echo try {{ attempt }}; [ {{ attempt }} = 2 ]"}
  - {name: wide, shell: "head -c 100000 /dev/zero | tr '\\\\0' x; echo"}
"""

HELD = """
defaults: {image: "busybox:1.36", workers: 1}
tasks:
  - {name: first, shell: echo of another task}
  - {name: held, dependsOn: [first], shell: "trap 'echo bye' TERM; echo one; echo two; sleep 600 & wait"}
"""

PROJECT = """
import os
from pathlib import Path

from tidemill import Workflow, task

import helper

@task
def make(number):
    assert os.listdir("/tidemill/tasks") == ["make"] and len(os.listdir("/tidemill/tasks/make")) == 1
    assert not Path("litter").exists()
    if number == 1:
        Path("litter").touch()
    path = Path(os.environ["TIDEMILL_FILES"], "part")
    path.write_text(helper.WORD * number)
    return path

@task
def join(parts):
    return [part.read_text() for part in parts]

with Workflow("parts", defaults={"image": "python:3.12-slim", "workers": 1}):
    join(make.map([1, 2, 3]))
"""

UNRULY = """
defaults:
  image: python:3.12-slim
  workers: 1
  resources: {limits: {memory: 64Mi}}
  podTemplate: {spec: {terminationGracePeriodSeconds: 1}}
tasks:
  - {name: greedy, python: "kept = b'x' * 500_000_000"}
  - {name: reads, shell: "cat; ! read -r line"}
  - {name: parricide, shell: kill -KILL $PPID; sleep 600}
  - {name: deaf, shell: "trap '' TERM; sleep 600", timeout: 1s}
  - {name: litters, shell: "touch left $TMPDIR/left; setsid sleep 600 &", env: {LEFT: "1"}}
  - name: after
    dependsOn: [greedy, reads, parricide, deaf, litters]
    triggerRule: all_done
    shell: test -z "$LEFT$(ls -A)$(ls -A $TMPDIR)$(grep -lsP '^sleep\\x00600' /proc/[0-9]*/cmdline)"
"""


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


def attempts(ns, run, task):
    return json.loads(ns.tidemill("status", run, task, "-o", "json", check=False).stdout)["attempts"]


def check_logs(ns, run):
    assert ns.tidemill("logs", run, "items[123]").stdout == "out 123\nerr 123\n"
    assert ns.tidemill("logs", run, "items[7]", "--tail=1").stdout == "err 7\n"
    assert ns.tidemill("logs", run, "flaky", "--attempt=1").stdout == "try 1\n"
    assert ns.tidemill("logs", run, "wide").stdout == "x" * 100_000 + "\n"
    printed = [line for line in ns.tidemill("logs", run, "items").stdout.splitlines() if line[:3] in ("out", "err")]
    assert printed == [f"{stream} {item}" for item in range(300) for stream in ("out", "err")]
    assert ns.tidemill("logs", run, "--grep=err 299", check=False).stdout == f"{run}:items[299]:1:2:err 299\n"
    shown = attempts(ns, run, "flaky")
    assert [(each["exitCode"], each["command"][:10]) for each in shown] == [(1, "echo try 1"), (0, "echo try 2")]
    assert all(each["startedAt"] and each["finishedAt"] and "worker" in each["pod"] for each in shown)
    assert attempts(ns, run, "items[5]")[0]["command"] == "echo out 5; echo err 5 >&2"


def test_each_attempt_has_its_own_log_in_its_worker_and_in_the_store(ns, server):
    server.stop()
    try:
        run = ns.start(ns.workflow("w", LOGS))
        assert ns.finished(run)["status"]["phase"] == "Succeeded"
        check_logs(ns, run)
    finally:
        server.start()
    ns.patch("workflow", "w", {"spec": {"history": {"succeeded": 0}}})
    ns.wait(lambda: not ns.list("workflowruns") + ns.list("pods"), "the run to be stored and pruned")
    check_logs(ns, run)


def test_a_running_attempt_is_followed_to_its_end(ns):
    run = ns.start(ns.workflow("w", HELD))
    command = ["tidemill", "logs", "--namespace", ns.name, "--follow", run, "held"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as follower:
        try:
            assert [follower.stdout.readline() for _ in range(2)] == ["one\n", "two\n"]
            assert ns.tidemill("logs", run, "held").stdout == "one\ntwo\n"
            ns.tidemill("cancel", run)
            assert follower.communicate(timeout=TIMEOUT)[0] == "bye\n"
        finally:
            follower.kill()


def test_functions_get_their_code_and_files_on_one_worker(ns, server, tmp_path):
    (tmp_path / "parts.py").write_text(PROJECT)
    (tmp_path / "helper.py").write_text("WORD = 'ab'\n")
    ns.tidemill("deploy", tmp_path)
    status = ns.finished(run := ns.start("parts"))["status"]
    assert status["tasks"]["join"].get("output") == ["ab", "abab", "ababab"], status
    assert [pod["metadata"]["labels"].get(WORKER_LABEL) for pod in ns.pods(run)] == ["1"]


def test_an_unruly_task_harms_no_other(ns):
    tasks = ns.finished(ns.start(ns.workflow("w", UNRULY)))["status"]["tasks"]
    assert {name: (each["phase"], each["attempt"]) for name, each in tasks.items()} == {
        **dict.fromkeys(("greedy", "parricide", "deaf"), ("Failed", 1)),
        **dict.fromkeys(("reads", "litters", "after"), ("Succeeded", 1)),
    }
    assert (tasks["greedy"]["reason"], tasks["deaf"]["reason"]) == ("OOMKilled", "Timeout")
