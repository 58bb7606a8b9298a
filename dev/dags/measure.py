"""Imports a folder of DAGs, and has plain Airflow and the runner each render its `airflow` tasks."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import tidemill
from dev import airflow, shell
from dev.dags.rendering import DATE
from tidemill.airflow_import.importer import Conversion, import_dags
from tidemill.airflow_import.loading import Source
from tidemill.airflow_import.scope import Options
from tidemill.api.base import Json
from tidemill.protocol import AIRFLOW_VARIABLE


@dataclass
class Measured:
    conversion: Conversion
    loaded: list[str]
    """The DAGs that plain Airflow loads."""
    unloaded: dict[str, str]
    """The error of each file that it does not load."""
    renderings: Counter[str] = field(default_factory=Counter)
    differences: list[str] = field(default_factory=list)
    unrendered: list[str] = field(default_factory=list)
    """Why Airflow itself could not render a task, and what the runner made of it."""

    @property
    def needing_work(self) -> dict[str, str]:
        reasons = {
            each.dag: next((note.text for note in each.notes if note.level == "needs work"), "")
            for each in self.conversion.imported
        }
        return {name: reason for name in self.loaded if (reason := reasons.get(name, "it was not imported"))}


def measure(source: Source, options: Options) -> Measured:
    conversion = import_dags(source, options)
    wanted = {each.dag: found for each in conversion.imported if (found := _wrapped(each.workflow["spec"]))}
    with TemporaryDirectory() as name:
        scratch = Path(name)
        request = {"folder": str(source.dags.resolve()), "path": list(map(str, source.import_path)), "dags": wanted}
        request["root"] = str(source.root.resolve())
        expected = _render("airflow", request, source, scratch, _with_database(source, scratch))
        for kind in ("variables", "connections"):
            (scratch / kind).write_text(json.dumps(dict(getattr(source.exports, kind))))
        for dag, each in wanted.items():
            each["environment"] = _in_pod(each, expected["dags"].get(dag, {}), source, scratch)
        request |= {"tidemill": tidemill.__file__, "modules": expected["modules"]}
        found = _render("runner", request, source, scratch, {})["dags"]
    measured = Measured(conversion, sorted(expected["dags"]), expected["unloaded"])
    for dag, tasks in expected["dags"].items():
        for task, theirs in tasks.items():
            ours = found[dag].get(task, {"error": "its process ended"})
            if "error" in theirs:
                outcome = ours.get("error", "rendered")[:100]
                measured.unrendered.append(f"{dag} {task}: in Airflow {theirs['error'][:100]}; in a pod {outcome}")
            differences = list(_differences(theirs, ours))
            measured.differences += (f"{dag} {task}: {each}" for each in differences)
            measured.renderings["differs" if differences else "needs a run" if "error" in theirs else "same"] += 1
    return measured


def _wrapped(spec: Json) -> Json | None:
    actions = [(each["name"], each["airflow"]) for each in spec["tasks"] if "airflow" in each]
    tasks = [action.get("task", name) for name, action in actions if name != "airflow-callbacks"]
    return {"settings": spec["airflow"], "tasks": tasks} if tasks else None


def _with_database(source: Source, scratch: Path) -> dict[str, str]:
    folders = {"DAGS": source.dags_folder, "PLUGINS": source.plugins_folder or scratch / "plugins"}
    stored = (("AIRFLOW_VAR_", source.exports.variables), ("AIRFLOW_CONN_", source.exports.connections))
    return {
        **airflow.environment(scratch / "home"),
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",
        **{f"AIRFLOW__CORE__{name}_FOLDER": str(path) for name, path in folders.items()},
        **{prefix + key.upper().removeprefix(prefix): text for prefix, each in stored for key, text in each.items()},
    }


def _in_pod(wanted: Json, expected: Json, source: Source, scratch: Path) -> dict[str, str]:
    """The variables of a pod in the same run that Airflow made up."""
    context: Json = next((each for each in expected.values() if "error" not in each), {})
    secrets = {kind: str(scratch / kind) for kind in ("variables", "connections")}
    run_id = context.get("context.run_id", DATE)
    run = {"runType": "scheduled" if run_id.startswith("scheduled") else "manual", "task": wanted["tasks"][0]}
    return {
        AIRFLOW_VARIABLE: json.dumps({**wanted["settings"], **secrets, **run}),
        "TIDEMILL_CODE": str(source.root.resolve()),
        "TIDEMILL_OUTPUT": str(scratch / "output"),
        "TIDEMILL_RUN_ID": run_id,
        "TIDEMILL_LOGICAL_DATE": context.get("context.logical_date", DATE),
        "TIDEMILL_INTERVAL_START": context.get("context.data_interval_start", DATE),
        "TIDEMILL_INTERVAL_END": context.get("context.data_interval_end", DATE),
    }


def _render(side: str, request: Json, source: Source, scratch: Path, environment: dict[str, str]) -> Json:
    (scratch / "request").write_text(json.dumps(request))
    command: list[str | Path] = [
        str(source.python),
        Path(__file__).with_name("rendering.py"),
        side,
        "request",
        "result",
    ]
    ended = shell.attempt(*command, env=environment, cwd=scratch, timeout=3600)
    if ended.returncode:
        raise shell.DevError(f"rendering by {side} failed:\n{ended.stderr[-3000:]}")
    return dict(json.loads((scratch / "result").read_text()))


def _differences(theirs: Json, ours: Json) -> Iterator[str]:
    """A task that Airflow cannot render outside a run, for lack of an XCom or a conf, has nothing to compare."""
    if "error" in theirs:
        return
    if "error" in ours:
        yield ours["error"]
        return
    if missing := set(theirs["context"]) - set(ours["context"]):
        yield f"its context lacks {', '.join(sorted(missing))}"
    for name in sorted(theirs.keys() - {"context"}):
        if theirs[name] != ours.get(name):
            yield f"{name} is {str(ours.get(name))[:200]}, and in Airflow {str(theirs[name])[:200]}"
