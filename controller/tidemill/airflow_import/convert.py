"""From loaded DAGs to manifests, each of them checked as `lint` would."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from tidemill.airflow_import.dump import Dump
from tidemill.airflow_import.names import object_name
from tidemill.airflow_import.scope import DagScope, Note, Options
from tidemill.airflow_import.workflows import workflow_spec
from tidemill.api.base import Json
from tidemill.api.names import API_VERSION
from tidemill.engine.common.problems import NEEDS_WORK
from tidemill.manifests.lint import check
from tidemill.manifests.loader import Document
from tidemill.manifests.objects import Manifest

Result = Literal["converted", "converted with a difference", "needs work"]
# What `probe` gives a DAG file in place of a secret from the environment.
_WITHHELD = re.compile(r"withheld-variable-(\w+)")
_IN_A_TASK = re.compile(r"spec\.tasks\[(\d+)\]\.?")


@dataclass(frozen=True)
class Imported:
    dag: str
    file: str
    workflow: Json
    notes: list[Note]

    @property
    def result(self) -> Result:
        levels = {note.level for note in self.notes}
        if "needs work" in levels:
            return "needs work"
        return "converted with a difference" if "difference" in levels else "converted"


def convert(dump: Dump, options: Options) -> tuple[list[Json], list[Imported]]:
    """The Datasets and Pools that the workflows share, and the workflows."""
    scopes = {dag.id: DagScope(dag, dump, options) for dag in dump.dags}
    specs = {name: workflow_spec(scope) for name, scope in scopes.items()}
    _declare_params_of_children(scopes, specs)
    workflows = {
        name: _manifest("Workflow", object_name(name), spec | ({"params": params} if params else {}))
        for name, spec in specs.items()
        for params in [scopes[name].params]
    }
    shared = [*_datasets(scopes), *_pools(scopes, options)]
    _refuse_clashes(scopes)
    _lint(scopes, workflows)
    _refuse_withheld(scopes, workflows)
    imported = []
    for name, scope in scopes.items():
        _mark(scope, workflows[name]["spec"])
        imported.append(Imported(name, scope.dag.file, workflows[name], list(dict.fromkeys(scope.notes))))
    return shared, imported


def _manifest(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _declare_params_of_children(scopes: dict[str, DagScope], specs: dict[str, Json]) -> None:
    """Airflow takes any `conf`, and a workflow only the parameters that it declares."""
    by_name = {object_name(name): scope for name, scope in scopes.items()}
    for name, spec in specs.items():
        for run in (task["run"] for task in spec["tasks"] if "run" in task):
            for key in run.get("params", ()):
                if child := by_name.get(run["workflow"]):
                    child.params.setdefault(key, {"optional": True})
                else:
                    scopes[name].note("to provide", f"the parameter {key} in the workflow {run['workflow']}")


def _datasets(scopes: dict[str, DagScope]) -> list[Json]:
    assets = {name: asset for scope in scopes.values() for name, asset in scope.assets.items()}
    return [_manifest("Dataset", name, {"uri": assets[name].uri}) for name in sorted(assets)]


def _pools(scopes: dict[str, DagScope], options: Options) -> list[Json]:
    """Their sizes are in Airflow's database, so one that is not given gets the least with which its tasks can run."""
    sizes: dict[str, int] = {}
    for scope in scopes.values():
        for pool, slots in scope.pools.items():
            sizes[pool] = options.pools.get(pool) or max(sizes.get(pool, 1), slots)
            if pool not in options.pools:
                scope.note("difference", f"the pool {pool} has the fewest slots that serve; give --pool {pool}=SLOTS")
    return [_manifest("Pool", object_name(pool), {"slots": slots}) for pool, slots in sorted(sizes.items())]


def _refuse_clashes(scopes: dict[str, DagScope]) -> None:
    used = {
        name: {
            ("DAG", name),
            *(("pool", each) for each in scope.pools),
            *(("asset", each) for each in scope.asset_names),
        }
        for name, scope in scopes.items()
    }
    counts = Counter((kind, object_name(original)) for kind, original in set().union(*used.values()))
    for name, originals in used.items():
        for kind, original in sorted(originals):
            if counts[kind, valid := object_name(original)] > 1:
                scopes[name].note("needs work", f"the {kind} {original} and another both become {valid}; rename one")


def _lint(scopes: dict[str, DagScope], workflows: dict[str, Json]) -> None:
    for finding in check([Manifest(name, Document(body, 1, {})) for name, body in workflows.items()]):
        if finding.severity == "error":
            scope, within = scopes[finding.file], _IN_A_TASK.match(finding.place)
            task = scope.dag.tasks[int(within[1])].id if within else ""
            place = finding.place[within.end() :] if within else finding.place
            scope.notes.append(Note("needs work", task, f"{place}: {finding.message}".removeprefix(": ")))


def _refuse_withheld(scopes: dict[str, DagScope], workflows: dict[str, Json]) -> None:
    for name, workflow in workflows.items():
        for variable in dict.fromkeys(_WITHHELD.findall(str(workflow))):
            text = f"the file copies ${variable}, which may be a secret, so its value was left out; use secretEnv"
            scopes[name].note("needs work", text)


def _mark(scope: DagScope, spec: Json) -> None:
    places = {"": spec} | dict(zip(scope.operators, spec["tasks"], strict=True))
    for note in dict.fromkeys(scope.notes):
        if note.level == "needs work":
            places[note.task].pop("join", None)
            places[note.task].setdefault(NEEDS_WORK, []).append(note.text)
