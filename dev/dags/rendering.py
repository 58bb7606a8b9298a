"""Run under Airflow's Python: `rendering.py airflow|runner REQUEST RESULT`. It renders tasks, and executes none.

`airflow` uses `airflow tasks render` with a real database. `runner` uses what a pod does.
"""

import importlib
import importlib.util
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import UUID

DATE = "2024-03-05T10:00:00+00:00"
# What differs between any two loads of a file: addresses, random names, and the present time.
_VOLATILE = re.compile(r"0x[0-9a-f]{6,}|[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d\d:\d\d:\d\d\.\d{6}")
_SAME_NAMES = patch("uuid.uuid4", lambda: UUID(int=0))
_COMPARED = re.compile(r"(\w+_)?(ds|ts)(_nodash\w*)?|\w*(logical|execution)_date|data_interval_\w+|params|run_id")


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return _VOLATILE.sub("~", str(sorted(map(str, value)) if isinstance(value, set) else value))


def snapshot(task: Any, context: Any) -> dict[str, Any]:
    values = {f"context.{name}": plain(context[name]) for name in context if _COMPARED.fullmatch(name)}
    fields = {name: plain(getattr(task, name)) for name in task.template_fields}
    return {"context": sorted(context), **values, **fields}


def named(*places: str) -> Any:
    """The first of these `module:name` that this Airflow has."""
    for module, _, name in (each.partition(":") for each in places):
        with suppress(ImportError, AttributeError):
            return getattr(importlib.import_module(module), name)
    raise ImportError(places)


def stored_run(dag: Any) -> str:
    """The run that Airflow 2's command makes up is neither manual nor scheduled, so this stores a real one."""
    date = named("pendulum:parse")(DATE)
    interval = dag.timetable.infer_manual_data_interval(run_after=date)
    is_manual = interval.start == interval.end
    run = dag.create_dagrun(
        run_type=named("airflow.utils.types:DagRunType")("manual" if is_manual else "scheduled"),
        execution_date=interval.start,
        data_interval=interval,
        external_trigger=is_manual,
        state="running",
    )
    return str(run.run_id)


def by_airflow(request: dict[str, Any]) -> dict[str, Any]:
    parser, contexts = named("airflow.cli.cli_parser:get_parser")(), []

    def command(*words: str, **given: Any) -> None:
        arguments = parser.parse_args(words)
        arguments.func(arguments, **given)

    command("db", "migrate")
    is_airflow_2 = named("airflow:__version__").startswith("2.")
    if not is_airflow_2:
        command("dags", "reserialize")
    instance = named("airflow.sdk.execution_time.task_runner:RuntimeTaskInstance", "airflow.models:TaskInstance")
    make_context = instance.get_template_context

    def keeping(*args: Any, **kwargs: Any) -> Any:
        contexts.append(make_context(*args, **kwargs))
        return contexts[-1]

    instance.get_template_context = keeping
    with _SAME_NAMES:
        bag = named("airflow.dag_processing.dagbag:DagBag", "airflow.models:DagBag")(request["folder"])
    if is_airflow_2:
        bag.sync_to_db()
    found: dict[str, Any] = {name: {} for name in bag.dags}
    for name, dag in bag.dags.items():
        tasks = request["dags"].get(name, {}).get("tasks", ())
        try:
            run = stored_run(dag) if tasks and is_airflow_2 else DATE
        except named("airflow.exceptions:AirflowException") as error:
            # A DAG with a required parameter has no run without a conf.
            found[name] = {task: {"error": f"{type(error).__name__}: {error}"} for task in tasks}
            continue
        for task in map(dag.get_task, tasks):
            is_mapped = hasattr(task, "partial_kwargs") or task.get_closest_mapped_task_group()
            try:
                command("tasks", "render", name, task.task_id, run, f"--map-index={0 if is_mapped else -1}", dag=dag)
                found[name][task.task_id] = snapshot(contexts[-1]["task"], contexts[-1])
            except Exception as error:
                found[name][task.task_id] = {"error": f"{type(error).__name__}: {error}"}
    providers = [each for each in sys.modules if each.startswith("airflow.providers.")]
    return {"dags": found, "modules": providers, "unloaded": dict(bag.import_errors)}


def by_runner(request: dict[str, Any], result: Path) -> dict[str, Any]:
    spec = importlib.util.spec_from_file_location("tidemill", request["tidemill"])
    assert spec
    sys.modules["tidemill"] = importlib.util.module_from_spec(spec)
    attempt_type = named("tidemill.runner.airflow.attempt:Attempt")
    xcoms_type = named("tidemill.runner.airflow.xcoms:XComs")
    loaded, found = None, {}
    for name, wanted in request["dags"].items():
        os.environ.update(wanted["environment"])
        if loaded is None:
            loaded = named("tidemill.runner.airflow.main:Loaded")(attempt_type())
            for module in request["modules"]:
                with suppress(Exception):
                    importlib.import_module(module)
        result.write_text("{}")
        # A pod's process serves one DAG.
        if os.fork():
            os.wait()
            found[name] = json.loads(result.read_text())
            continue
        attempt, tasks = attempt_type(), {}
        # With this setting, a pull finds nothing, as in a run that has just begun.
        attempt.settings["render"] = wanted["tasks"]
        airflow = loaded.adapter(attempt, xcoms_type(attempt))
        for task in wanted["tasks"]:
            try:
                if airflow.ti is None:
                    with _SAME_NAMES:
                        airflow.parse()
                tasks[task] = snapshot(*airflow.render(task))
            except Exception as error:
                tasks[task] = {"error": f"{type(error).__name__}: {error}"}
        result.write_text(json.dumps(tasks))
        os._exit(0)
    return {"dags": found}


if __name__ == "__main__":
    asked, answer = json.loads(Path(sys.argv[2]).read_text()), Path(sys.argv[3]).resolve()
    sys.path[:1] = asked["path"]
    os.chdir(asked["root"])
    answer.write_text(json.dumps(by_airflow(asked) if sys.argv[1] == "airflow" else by_runner(asked, answer)))
    os._exit(0)
