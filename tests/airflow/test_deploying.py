"""The commands that take a folder of DAGs, and what Airflow's own commands give them."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from dev import airflow, shell
from dev.cluster import LOOPBACK
from dev.index import make_wheel, package_index
from tests.projects import write
from tidemill.airflow_import.exports import read_exports
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.schedule.from_spec import timetable
from tidemill.manifests.loader import Document
from tidemill.manifests.objects import Manifest
from tidemill.project.airflow.handover import Handover
from tidemill.project.definitions import Definitions

SCHEDULES = """
    from datetime import timedelta

    import pendulum
    from airflow import DAG
    from airflow.operators.bash import BashOperator
    from airflow.timetables.interval import CronDataIntervalTimetable
    from airflow.timetables.trigger import CronTriggerTimetable

    ZONE = "Europe/Berlin"
    for name, schedule in {
        "cron": "30 4 * * *",
        "period": timedelta(hours=7),
        "interval": CronDataIntervalTimetable("0 6 * * 1-5", ZONE),
        "trigger": CronTriggerTimetable("0 6 * * *", timezone=ZONE),
    }.items():
        with DAG(name, schedule=schedule, start_date=pendulum.datetime(2024, 3, 28, tz=ZONE), catchup=True):
            BashOperator(task_id="a", bash_command="true")
    """
READS = """
    import os

    from airflow import DAG
    from airflow.operators.python import PythonOperator
    from helper import greet

    with DAG("{name}", schedule=None):
        PythonOperator(task_id="a", python_callable=greet, op_args=[os.environ["{variable}"]])
    """
FOLDER = {
    "dags/helper.py": "WORD = open('include/word').read()\ndef greet(name):\n    return f'{WORD} {name}'\n",
    "include/word": "hello",
    "dags/Good_One.py": READS.format(name="Good_One", variable="REGION"),
    "dags/local.py": READS.format(name="local", variable="ONLY_HERE"),
    "dags/broken.py": "from airflow import DAG, Nothing\n",
    "dags/old/unused.py": "from airflow import DAG, Nothing\n",
    "dags/.airflowignore": "old\n",
    "tidemill-defaults.yaml": "env: {REGION: eu}\n",
}


@pytest.fixture(params=[pytest.param(each, marks=pytest.mark.xdist_group(str(each))) for each in (3, 2)])
def major(request):
    return request.param


def test_airflows_own_exports_and_list_of_runs(major, tmp_path):
    project, python = write(tmp_path / "shop", {"dags/a.py": SCHEDULES}), airflow.require(major) / "python"
    environment = airflow.environment(project)
    shell.run(python, Path(__file__).with_name("export_from_airflow.py"), tmp_path, env=environment)

    variables = read_exports([tmp_path / "variables.json"]).variables
    assert variables == {"plain key": "pässword=1", "Limits": json.dumps({"rows": 7}, indent=2)}
    *as_json, as_uri = (
        read_exports((), [tmp_path / name]).connections for name in ("c.json", "c.yaml", "json.env", "uri.env")
    )
    fields = {"conn_type": "postgres", "host": "db", "login": "ann", "password": "p@ss:/#", "port": 5432}
    assert [json.loads(each["My.db"]) for each in as_json] == 3 * [fields | {"extra": '{"a": "b"}'}]
    assert as_uri == {"My.db": "postgres://ann:p%40ss%3A%2F%23@db:5432/?a=b"}

    built = list(yaml.safe_load_all(shell.run("tidemill", "build", project, "--python", python, env=environment)))
    found, now = Definitions([Manifest("", Document(each, 1, {})) for each in built], [], set()), datetime.now(UTC)
    list(Handover(found, resume=False).take_over([tmp_path / "runs.json"], None, now))
    tables = {each["metadata"]["name"]: timetable(compile_workflow(each["spec"]), now) for each in built}
    ours = {name: table.logical_date(table.due(None, now, 1).runs[0]) for name, table in tables.items()}
    theirs = json.loads((tmp_path / "next.json").read_text())
    assert len(ours) == 4 and ours == {name: datetime.fromisoformat(date) for name, date in theirs.items()}
    assert all(each["spec"]["suspend"] for each in built)


@pytest.mark.xdist_group("2")
def test_lint_names_each_dag_that_cannot_run(tmp_path):
    project, environment = write(tmp_path / "shop", FOLDER), airflow.environment(tmp_path / "home") | {"ONLY_HERE": "x"}
    words = ["--python", airflow.require(2) / "python", "-o", "json"]
    linted = shell.attempt("tidemill", "lint", "dags", *words, env=environment, cwd=project)
    errors = {each["file"]: each["message"] for each in json.loads(linted.stdout)["problems"]}
    assert (linted.returncode, sorted(errors)) == (1, ["dags/broken.py", "dags/local.py"])
    assert "cannot import name 'Nothing'" in errors["dags/broken.py"] and "$ONLY_HERE" in errors["dags/local.py"]

    built = shell.attempt("tidemill", "build", "dags/Good_One.py", *words, env=environment, cwd=project)
    assert built.returncode == 1 and "run the DAG file dags/Good_One.py. `tidemill deploy --print`" in built.stderr


@pytest.mark.xdist_group("2")
def test_the_airflow_of_the_requirements_loads_the_dags_and_runs_them(tmp_path):
    """Installing Airflow again would be slow. This wheel turns each Python that has it into the installed Airflow's."""
    python = str(airflow.require(2) / "python")
    switch = f"import os, sys; sys.executable == {python!r} or os.execv({python!r}, [{python!r}, *sys.orig_argv[1:]])"
    make_wheel(tmp_path / "wheels", "apache-airflow", airflow.VERSIONS[2], files={"switch.pth": switch})
    project = write(tmp_path / "shop", FOLDER | {"requirements.txt": f"apache-airflow=={airflow.VERSIONS[2]}"})
    with package_index(LOOPBACK, tmp_path / "wheels") as index:
        environment = airflow.environment(tmp_path / "home") | index.for_this_machine(tmp_path / "cache")
        words = [".", "--workflow", "Good_One", "-o", "json"]
        ended = shell.attempt("tidemill", "test", *words, env=environment, cwd=project / "dags")
    assert ended.returncode == 0 and ended.stderr.count("Installing packages") == 1, ended.stderr
    assert "broken.py:1: not loaded" in ended.stderr
    assert json.loads(ended.stdout)["items"][0]["status"]["tasks"]["a"]["output"] == {"return_value": "hello eu"}
