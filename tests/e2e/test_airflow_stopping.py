"""Stopping `airflow` tasks, with Airflow itself in the pods: `on_kill`, and the callbacks that come afterwards."""

import json
import re
from pathlib import Path

import pytest

from dev.airflow_pods import airflow_image
from dev.cluster import BUSYBOX_IMAGE

DAG_FILE = Path(__file__).with_name("airflow_dags") / "stopping.py"
# Each pod takes seconds of CPU to import Airflow, and many more under emulation.
PATIENCE = 900


def notes(ns, run, task=None):
    started = (pod for pod in ns.pods(run, task) if pod["status"]["phase"] != "Pending")
    logs = "".join(ns.pod_log(pod["metadata"]["name"], "main") for pod in started)
    return sorted(re.findall(r"NOTE (.*)", logs))


@pytest.mark.parametrize("major", [2, 3])
def test_a_stop_reaches_a_running_operator_a_deferred_one_and_each_callback(ns, cluster, server, major):
    ns.create({"kind": "ConfigMap", "metadata": {"name": "dags"}, "data": {DAG_FILE.name: DAG_FILE.read_text()}})
    spec = {
        "airflow": {"file": f"/dags/{DAG_FILE.name}", "dag": "stopping", "callbacks": ["failure"]},
        "defaults": {"image": airflow_image(cluster, ns, major), "mounts": [{"path": "/dags", "configMap": "dags"}]},
        "tasks": [
            {"name": "sleeps", "airflow": {}, "airflowCallbacks": ["failure"]},
            {"name": "submits", "airflow": {}},
            {"name": "count", "image": BUSYBOX_IMAGE, "shell": 'echo 42 >"$TIDEMILL_OUTPUT"'},
        ],
    }
    run = ns.start(ns.workflow("stopping", spec))
    ns.reaches(run, "count", "Succeeded")
    ns.wait(lambda: notes(ns, run, "sleeps"), "the operator to run", PATIENCE)
    ns.reaches(run, "sleeps", "Running")
    assert ns.reaches(run, "submits", "Waiting", timeout=PATIENCE)["message"] == "deferred to JobDone"
    ns.wait(lambda: [pod["status"]["phase"] for pod in ns.pods(run, "submits")] == ["Succeeded"], "its pod to end")
    assert "job-7" not in json.dumps(ns.status(run))

    ns.tidemill("mark", run, "sleeps", "submits", "failed")
    assert ns.finished(run)["status"]["phase"] == "Failed"

    def deliveries():
        return {each["delivery"]["phase"] for each in ns.status(run)["notifications"]}

    ns.wait(lambda: deliveries() <= {"Succeeded", "Failed"}, "the callbacks", PATIENCE)
    expected = ["operator killed", "sleeping", "sleeps failed in try 1", "the DAG failed after 42 rows"]
    assert (notes(ns, run), deliveries()) == (["job-7 killed"] * (major == 3) + expected, {"Succeeded"})
