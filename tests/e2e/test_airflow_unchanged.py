"""Unchanged DAGs on the cluster and under `airflow dags test`, against real PostgreSQL, S3 and HTTP servers.

A pod takes seconds of CPU to import Airflow. So each version has one test, and most tasks run on a worker.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from dev import airflow
from dev.airflow_pods import airflow_image
from tests.airflow import outcomes
from tests.airflow.services import SECRETS, services
from tests.e2e.servers import host_address
from tidemill.api.names import STORED_ANNOTATION
from tidemill.project.airflow.installation import TEMPLATE

PATIENCE = 1800
# Only a few pods import Airflow at once, so that the tests of other modules get their turn.
RUNS_AT_ONCE = 2


@pytest.fixture(scope="module")
def servers(cluster):
    with services(host_address()) as started:
        yield started


@pytest.mark.parametrize("major", [2, 3])
def test_dags_do_what_they_do_in_airflow(ns, cluster, deploy, servers, major, tmp_path, monkeypatch):
    for name, value in airflow.environment(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    (elsewhere := tmp_path / "airflow").mkdir()
    theirs = outcomes.under_airflow(major, servers, elsewhere)
    assert {task for (_, task, _), phase in theirs.phases.items() if phase == "Failed"} == {"hopeless", "slow"}
    assert {workflow for workflow, _, _ in theirs.phases} == {*outcomes.DATES}
    assert theirs.written["orders"] == [("2024-03-05", "EU", "Q1", 7)]

    project, (variables, connections) = outcomes.copy_of_dags(tmp_path), servers.exports(tmp_path)
    (project / "tidemill-defaults.yaml").write_text(json.dumps({"env": servers.environment, "workers": 1}))
    options = {"python": airflow.require(major) / "python", "image": airflow_image(cluster, ns, major)}
    options |= {"variables": variables, "connections": connections}
    deployed = deploy(project / "dags", *(f"--{name}={value}" for name, value in options.items()))
    for workflow in ("overdue", "cancelled"):
        ns.patch("workflow", workflow, {"spec": {"templates": {TEMPLATE: {"workers": 0}}}})

    servers.clear()
    with ThreadPoolExecutor(RUNS_AT_ONCE) as threads:
        runs = list(threads.map(lambda dag: stored(ns, ns.start(dag, logicalDate=outcomes.DATES[dag])), outcomes.DATES))
    ours = outcomes.of_runs(runs, servers)
    logs = {run["spec"]["workflow"]: logs_in_store(ns, run) for run in runs}
    assert outcomes.differences(ours, theirs) == {}, "".join(logs.values())
    assert not [run["status"]["withoutWorkers"] for run in runs if "withoutWorkers" in run["status"]]

    xcoms = ours.xcoms["flow", "produce", -1]
    assert {key for key, value in xcoms.items() if value == outcomes.ELSEWHERE} == {"large", "secret"}
    assert "the password is *** and the key ***" in logs["orders"]
    assert "the environment is prod" in logs["orders"]
    assert "telling of dag failed" in logs["trouble"].partition("(on_failure_callback of the DAG) <==")[2]

    shown = [deployed.stdout, deployed.stderr, *logs.values(), json.dumps([runs, ns.list("workflows")])]
    shown += check_a_cancel(ns, servers, major)
    assert not [secret for secret in SECRETS for text in shown if secret in text]


def check_a_cancel(ns, servers, major):
    """Returns what a user could see of the run."""
    servers.clear()
    run = ns.start("cancelled")
    assert ns.reaches(run, "deferred", "Waiting", timeout=PATIENCE)["message"] == "deferred to ThirdLookTrigger"
    assert ns.reaches(run, "rescheduled", "Waiting", timeout=PATIENCE)["reason"] == "NotYet"
    for task in ("deferred", "rescheduled"):
        ns.wait(lambda task=task: [pod["status"]["phase"] for pod in ns.pods(run, task)] == ["Succeeded"], "no pod")
    ns.wait(lambda: len(servers.told) == 2, "an operator and a callback to be under way", PATIENCE)
    for task in ("running", "database"):
        ns.reaches(run, task, "Running")

    ns.tidemill("cancel", run)
    ended = stored(ns, run)
    tasks = ended["status"]["tasks"]
    assert {name for name, each in tasks.items() if each["phase"] == "Cancelled"} == {*tasks} - {"database"}
    assert "Variable.set() needs Airflow's own database" in tasks["database"]["message"]
    assert sorted((each.get("task") or each["job"], each["event"]) for each in map(json.loads, servers.told)) == [
        *(("database", "calling back"), ("database", "failure")),
        *[("job-7", "on_kill")] * (major == 3),
        *(("running", "failure"), ("running", "on_kill"), ("running", "started")),
    ]
    return [json.dumps([ended, ns.list("jobs"), ns.list("events")]), logs_in_store(ns, ended)]


def stored(ns, name):
    """The run, once its callbacks have ended and the server has all its logs."""

    def marked():
        return STORED_ANNOTATION in (run := ns.get("workflowrun", name))["metadata"]["annotations"] and run

    return ns.wait(marked, f"{name} to end and be stored", PATIENCE)


def logs_in_store(ns, run):
    for pod in ns.pods(run):
        ns.delete("pod", pod["metadata"]["name"])
    ns.wait(lambda: not ns.pods(run), "its pods to go")
    printed = ns.tidemill("logs", run["metadata"]["name"])
    assert "may be missing" not in printed.stderr
    return printed.stdout
