"""Run under Airflow's Python: `export_from_airflow.py FOLDER`.

It gives each DAG the first three runs of its timetable, and writes what Airflow's commands export and list into the
folder. `next.json` has the logical date that Airflow would have run next.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import airflow
from airflow.cli.cli_parser import get_parser
from airflow.models import Connection, DagRun, Variable
from airflow.timetables.base import TimeRestriction
from airflow.utils.session import create_session
from airflow.utils.types import DagRunType

IS_3 = airflow.__version__.startswith("3.")


def command(*words):
    arguments = get_parser().parse_args(map(str, words))
    arguments.func(arguments)


def add_runs(dag):
    info, limits = None, TimeRestriction(dag.start_date, None, catchup=True)
    for number in range(4):
        info = dag.timetable.next_dagrun_info(
            last_automated_data_interval=info and info.data_interval, restriction=limits
        )
        if number < 3:
            date = info.logical_date
            dates = {"logical_date": date, "run_after": info.run_after} if IS_3 else {"execution_date": date}
            named = {"run_type": DagRunType.SCHEDULED, "data_interval": info.data_interval}
            name = dag.timetable.generate_run_id(
                **named, **{"run_after": info.run_after} if IS_3 else {"logical_date": date}
            )
            with create_session() as session:
                session.add(DagRun(dag.dag_id, name, state="success", **named, **dates))
    return info.logical_date.isoformat()


folder = Path(sys.argv[1])
command("db", "migrate")
command("dags", "reserialize")
Variable.set("plain key", "pässword=1", description="has a description")
Variable.set("Limits", {"rows": 7}, serialize_json=True)
with create_session() as session:
    session.query(Connection).delete()
    session.add(
        Connection("My.db", "postgres", host="db", login="ann", password="p@ss:/#", port=5432, extra='{"a": "b"}')
    )
command("variables", "export", folder / "variables.json")
for name, form in (("c.json", ()), ("c.yaml", ()), ("uri.env", ("uri",)), ("json.env", ("json",))):
    command("connections", "export", folder / name, *(f"--serialization-format={each}" for each in form))

from airflow.models.serialized_dag import SerializedDagModel  # noqa: E402

dags = SerializedDagModel.read_all_dags()
(folder / "next.json").write_text(json.dumps({name: add_runs(dag) for name, dag in dags.items()}))
with (folder / "runs.json").open("w") as listed, redirect_stdout(listed):
    for name in dags:
        command("dags", "list-runs", *(() if IS_3 else ("-d",)), name, "-o", "json")
