"""What came of the DAGs in `unchanged/`, under `airflow dags test` and under Tidemill, in one form."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from dev import airflow, shell
from tidemill.airflow_import.names import object_name, task_name
from tidemill.airflow_import.sensors import dates_task
from tidemill.engine.task.for_each import unpack

HERE = Path(__file__).parent
_DATE, _NEXT_DAY = "2024-03-05T10:00:00+00:00", "2024-03-06T10:00:00+00:00"
DATES = {"orders": _DATE, "flow": _DATE, "trouble": _NEXT_DAY, "overdue": _DATE}
ELSEWHERE = "(not in the status)"
# Airflow 3's sensor pushes these, and the native one does not.
_OF_AN_EXTERNAL_SENSOR = ("_link_ExternalDagLink", "external_run_ids")
PHASES = {"success": "Succeeded", "failed": "Failed", "skipped": "Skipped", "upstream_failed": "UpstreamFailed"}


@dataclass
class Outcome:
    runs: dict
    """The phase by workflow."""
    phases: dict
    """By workflow, task and map index, which is -1 for a task that is not mapped."""
    xcoms: dict
    """The XComs by the same keys, of those that have any."""
    written: dict


def copy_of_dags(folder):
    """Airflow writes bytecode beside them."""
    return Path(shutil.copytree(HERE / "unchanged", folder / "unchanged", ignore=shutil.ignore_patterns("__pycache__")))


def under_airflow(major, services, folder):
    project, result = copy_of_dags(folder), folder / "outcome.json"
    environment = airflow.environment(folder / "home") | services.environment | {"PYTHONPATH": str(project)}
    environment |= {f"AIRFLOW__CORE__{name.upper()}_FOLDER": str(project / name) for name in ("dags", "plugins")}
    services.clear()
    words = [HERE / "run_in_airflow.py", result, *services.exports(folder), *map("=".join, DATES.items())]
    log = shell.run(airflow.require(major) / "python", *words, env=environment, cwd=folder)
    (folder / "log").write_text(log)
    rows, xcoms = json.loads(result.read_text()), {}
    for dag, task, index, key, value in rows["xcoms"]:
        if key not in _OF_AN_EXTERNAL_SENSOR:
            xcoms.setdefault((object_name(dag), task_name(task), index), {})[key] = json.loads(value or "null")
    return Outcome(
        {object_name(dag): PHASES[state] for dag, state in rows["runs"]},
        {(object_name(dag), task_name(task), index): PHASES[state] for dag, task, index, state in rows["states"]},
        xcoms,
        services.written(),
    )


def of_runs(runs, services):
    """From WorkflowRuns that have ended. An XCom, or a whole output, that is not in the status is `ELSEWHERE`."""
    outcome = Outcome({}, {}, {}, services.written())
    for run in runs:
        workflow = run["spec"]["workflow"]
        outcome.runs[workflow] = run["status"]["phase"]
        tasks = run["status"]["tasks"]
        for task, status in tasks.items():
            # A sensor with `execution_date_fn` is two tasks here: one gives the dates, and one waits for each.
            if task in map(dates_task, tasks):
                continue
            if dates_task(task) in tasks:
                outcome.phases[workflow, task, -1] = status["phase"]
                continue
            for index, instance in enumerate(unpack(status)) if status.get("count") else [(-1, status)]:
                outcome.phases[workflow, task, index] = instance["phase"]
                if xcoms := _xcoms_in(instance):
                    outcome.xcoms[workflow, task, index] = xcoms
    return outcome


def _xcoms_in(status):
    if status.get("outputStored"):
        return ELSEWHERE
    output = json.loads(status["outputText"]) if "outputText" in status else status.get("output")
    if not isinstance(output, dict):
        return {"return_value": output} if output not in (None, []) else {}
    in_files = dict.fromkeys(output.get("$files", ()), ELSEWHERE)
    return {key: value for key, value in output.items() if not key.startswith("$")} | in_files


def differences(ours, theirs):
    """By subject, Tidemill's value and Airflow's wherever they differ."""
    found = {("run", name): (ours.runs.get(name), phase) for name, phase in theirs.runs.items()}
    for key in ours.phases | theirs.phases:
        found["phase", key] = ours.phases.get(key), theirs.phases.get(key)
        own, expected = ours.xcoms.get(key, {}), theirs.xcoms.get(key, {})
        # A later task reads those that are elsewhere, and returns what it got.
        for name in own | expected if own != ELSEWHERE else ():
            if own.get(name) != ELSEWHERE:
                found["xcom", key, name] = _comparable(name, own.get(name)), _comparable(name, expected.get(name))
    found |= {("written", name): (ours.written[name], each) for name, each in theirs.written.items()}
    return {subject: pair for subject, pair in found.items() if pair[0] != pair[1]}


def _comparable(key, value):
    """Airflow lists the tasks that a branch follows or skips in the order of a set."""
    return {name: sorted(tasks) for name, tasks in value.items()} if key == "skipmixin_key" and value else value
