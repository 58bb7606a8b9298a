"""Run under Airflow's Python: `run_in_airflow.py RESULT VARIABLES CONNECTIONS DAG=DATE...`.

It runs `airflow dags test` for each DAG, all in one process since Airflow starts slowly, and writes what came of them.
"""

import json
import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

import airflow
from airflow.cli.cli_parser import get_parser
from airflow.exceptions import AirflowTaskTimeout


def command(*words):
    arguments = get_parser().parse_args(words)
    arguments.func(arguments)


result, variables, connections, *dags = sys.argv[1:]
command("db", "migrate")
command("variables", "import", variables)
command("connections", "import", connections)
# Under `dags test`, a trigger of Airflow 3 finds a connection only in the environment.
os.environ["AIRFLOW_CONN_WEB"] = json.loads(Path(connections).read_text())["web"]
for dag in dags:
    # A run that fails ends the command so. Airflow 2 lets a task's timeout through, and leaves that run running.
    with suppress(SystemExit, AirflowTaskTimeout):
        command("dags", "test", *dag.split("="))

database = sqlite3.connect(Path(os.environ["AIRFLOW_HOME"], "airflow.db"))
if airflow.__version__.startswith("3."):
    index, xcoms = "region_index", "xcom_v2 AS own JOIN task_instance AS owner ON owner.id = own.task_instance_id"
    # Airflow 3 keeps the XComs of an earlier try with that try, where no pull finds them.
    xcoms += " WHERE state != 'up_for_retry'"
else:
    index, xcoms = "map_index", "xcom"
queries = {
    "runs": "SELECT dag_id, state FROM dag_run WHERE state != 'running'",
    "states": f"SELECT dag_id, task_id, {index}, state FROM task_instance WHERE state != 'up_for_retry'",
    "xcoms": f"SELECT dag_id, task_id, {index}, key, CAST(value AS text) FROM {xcoms}",
}
Path(result).write_text(json.dumps({name: database.execute(query).fetchall() for name, query in queries.items()}))
