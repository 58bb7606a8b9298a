"""Imported workflows do under `tidemill test` what their DAGs do under `airflow dags test`."""

import json
from datetime import datetime

import pytest
from click.testing import CliRunner

from tidemill.airflow_import.names import object_name, task_name
from tidemill.cli.main import main

PHASES = {"success": "Succeeded", "failed": "Failed", "skipped": "Skipped", "upstream_failed": "UpstreamFailed"}


def printed(*words):
    ended = CliRunner().invoke(main, [*words, "-o", "json"], catch_exceptions=False)
    assert ended.exit_code == 0, ended.output
    return json.loads(ended.stdout)


@pytest.fixture(scope="session")
def runs(installed, imported):
    return installed.test(imported.runnable(), "--fast-forward")


def test_runs_end_alike(installed, runs):
    expected = {object_name(dag): PHASES[state] for dag, state in installed.answers["runs"]}
    assert len(expected) == 9
    assert {name: run["phase"] for name, run in runs.items()} == expected


def test_tasks_end_alike(installed, runs):
    expected = {(object_name(dag), task_name(task)): PHASES[state] for dag, task, state in installed.answers["states"]}
    assert {*expected.values()} == {"Succeeded", "Failed", "Skipped"}
    assert {
        (name, task): state["phase"] for name, run in runs.items() for task, state in run["tasks"].items()
    } == expected


def test_the_dataset_starts_its_consumer(runs):
    assert runs["consumer"]["trigger"] == "dataset_triggered"


def test_commands_render_alike(installed, imported):
    expected, rendered, file = {}, {}, imported.runnable()
    for dag, task, fields in installed.answers["rendered"]:
        # Those of `values` keep their last line, and are compared by that.
        if (command := json.loads(fields).get("bash_command")) and dag != "values":
            words = ["--workflow", object_name(dag), "--task", task_name(task), "--logical-date", installed.date]
            job = printed("render", file, *words)
            rendered[dag, task] = job["spec"]["template"]["spec"]["containers"][0]["args"][-1]
            expected[dag, task] = f"set +e +o pipefail\n{command}".replace("$", "$$")
    assert len(expected) == 12
    assert rendered == expected


@pytest.mark.parametrize("task", ["version", "odd", "gather"])
def test_tasks_return_the_same(installed, runs, task):
    [expected] = [json.loads(value) for *place, value in installed.answers["returned"] if place == ["values", task]]
    assert runs["values"]["tasks"][task]["output"] == ({"return_value": expected} if task == "gather" else expected)


@pytest.mark.parametrize(
    "name",
    ["cron", "on_the_bounds", "period", "days", "interval", "trigger", "trigger_on_the_bounds", "once", "custom"],
)
def test_schedules_give_the_same_runs(installed, imported, name):
    due = printed("schedule", imported.file(f"schedule_{name}"), "--now", "2024-04-01", "--limit", "50")["runs"]
    moments = [[datetime.fromisoformat(run[key]).timestamp() for key in ("logicalDate", "intervalEnd")] for run in due]
    assert moments
    assert moments == installed.answers["schedules"][f"schedule_{name}"]
