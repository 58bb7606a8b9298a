"""`tidemill test --task` for an `airflow` task."""

import json

import yaml

from dev import airflow, shell

DAG = """
from airflow.sdk import DAG, task

with DAG("d"):
    task(lambda: 1, task_id="g.extract")()
    task(lambda ti, dag_run: [ti.xcom_pull("g.extract"), ti.xcom_pull("absent"), dag_run.conf], task_id="load")()
"""


def test_a_task_alone_pulls_what_it_is_given_and_calls_no_callback_of_the_dag(tmp_path):
    (tmp_path / "d.py").write_text(DAG)
    spec = {
        "airflow": {
            "file": str(tmp_path / "d.py"),
            "dag": "d",
            "taskIds": {"other": "other"},
            "callbacks": ["success"],
        },
        "defaults": {"image": "airflow"},
        "tasks": [
            {"name": "g-extract", "airflow": {"task": "g.extract"}},
            {"name": "other", "shell": "exit 1"},
            {"name": "load", "airflow": {}, "dependsOn": ["g-extract", "other"]},
        ],
    }
    workflow = {"apiVersion": "tidemill.dev/v1", "kind": "Workflow", "metadata": {"name": "d"}, "spec": spec}
    (tmp_path / "d.yaml").write_text(yaml.safe_dump(workflow))
    options = ["--task=load", "--output-of=g-extract=[7]", "-p", "region=eu", "--python", airflow.require(3) / "python"]
    printed = shell.run("tidemill", "test", "d.yaml", *options, "-o", "json", cwd=tmp_path)
    (run,) = json.loads(printed)["items"]
    assert run["status"]["tasks"]["load"]["output"] == {"return_value": [[7], None, {"region": "eu"}]}
    assert "notifications" not in run["status"]
