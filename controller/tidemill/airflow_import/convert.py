"""From loaded DAGs to manifests, each of them checked as `lint` would."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from tidemill.airflow_import.dump import Dag
from tidemill.airflow_import.names import object_name
from tidemill.airflow_import.scope import DagFile, DagScope, Note
from tidemill.airflow_import.tasks import can_be_wrapped
from tidemill.airflow_import.workflows import workflow_spec
from tidemill.api.base import Json
from tidemill.api.names import API_VERSION
from tidemill.engine.common.problems import NEEDS_WORK
from tidemill.manifests.lint import check
from tidemill.manifests.loader import Document
from tidemill.manifests.objects import Manifest

Result = Literal["converted", "converted with a difference", "needs work"]
_IN_A_TASK = re.compile(r"spec\.tasks\[(\d+)\]\.?")


@dataclass(frozen=True)
class Imported:
    dag: str
    file: str
    workflow: Json
    notes: list[Note]
    environment: list[str]
    """The variables that its file reads while it loads, if a pod loads that too."""
    unsized_pools: list[str]
    """The Pools whose sizes are in Airflow's database, and were not given."""

    @property
    def result(self) -> Result:
        levels = {note.level for note in self.notes}
        if "needs work" in levels:
            return "needs work"
        return "converted with a difference" if "difference" in levels else "converted"


def convert(files: list[DagFile]) -> tuple[list[Json], list[Imported], dict[str, str]]:
    """The Datasets and Pools that the workflows share, the workflows, and why a DAG gave none."""
    scopes: dict[str, DagScope] = {}
    workflows: dict[str, Json] = {}
    failures = {}
    seen: dict[str, tuple[DagFile, Json]] = {}
    # A file that imports another's DAGs has those too, so the one that defines them has the fewer.
    ordered = sorted(files, key=lambda each: len(each.found.dags))
    for file, described in ((each, dag) for each in ordered for dag in each.found.dags):
        name = described["id"]
        place = f"{file.found.path} ({name})"
        first, as_first = seen.setdefault(name, (file, described))
        if first is not file:
            if described != as_first:
                failures[place] = f"{first.found.path} has another DAG with this id"
            continue
        try:
            scopes[name], workflows[name] = _workflow(Dag.model_validate(described), file)
        except Exception as error:
            # A DAG can give any setting a value of any type, and Airflow checks few of them.
            failures[place] = file.reads.hide(f"the importer cannot convert this DAG: {error!r}")[:300]
    scopes = dict(sorted(scopes.items()))
    _declare_params_of_children(scopes, workflows)
    shared = [*_datasets(scopes), *_pools(scopes)]
    _refuse_clashes(scopes)
    imported = []
    for name, scope in scopes.items():
        spec = workflows[name]["spec"]
        _mark(scope, spec)
        environment = scope.file.reads.environment if "airflow" in spec else []
        unsized = [object_name(pool) for pool in scope.pools if not _known_size(scope, pool)]
        notes = [*dict.fromkeys(scope.notes)]
        imported.append(Imported(name, scope.file.found.path, workflows[name], notes, environment, unsized))
    return shared, imported, failures


def _workflow(dag: Dag, file: DagFile, invalid: frozenset[str] = frozenset()) -> tuple[DagScope, Json]:
    """A native task that `lint` refuses, as for a macro that Tidemill lacks, gets the `airflow` action."""
    scope = DagScope(dag, file, invalid)
    spec = workflow_spec(scope)
    workflow = _manifest("Workflow", object_name(dag.id), spec | ({"params": scope.params} if scope.params else {}))
    problems = _lint(scope, workflow)
    native = {each.task for each in problems if each.task and can_be_wrapped(scope.operators[each.task])}
    if native := native - scope.wrapped - invalid:
        return _workflow(dag, file, invalid | native)
    scope.notes += problems
    return scope, workflow


def _manifest(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _declare_params_of_children(scopes: dict[str, DagScope], workflows: dict[str, Json]) -> None:
    """Airflow takes any `conf`, and a workflow only the parameters that it declares."""
    by_name = {each["metadata"]["name"]: each["spec"] for each in workflows.values()}
    for name, workflow in workflows.items():
        for run in (task["run"] for task in workflow["spec"]["tasks"] if "run" in task):
            for key in run.get("params", ()):
                if child := by_name.get(run["workflow"]):
                    child.setdefault("params", {}).setdefault(key, {"optional": True})
                else:
                    scopes[name].note("to provide", f"the parameter {key} in the workflow {run['workflow']}")


def _datasets(scopes: dict[str, DagScope]) -> list[Json]:
    assets = {name: asset for scope in scopes.values() for name, asset in scope.assets.items()}
    return [_manifest("Dataset", name, {"uri": assets[name].uri}) for name in sorted(assets)]


def _pools(scopes: dict[str, DagScope]) -> list[Json]:
    """Their sizes are in Airflow's database, so one that is not given gets the least with which its tasks can run."""
    sizes: dict[str, int] = {}
    for scope in scopes.values():
        for pool, slots in scope.pools.items():
            known = _known_size(scope, pool)
            sizes[pool] = known or max(sizes.get(pool, 1), slots)
            if not known:
                scope.note("difference", f"the pool {pool} has the fewest slots that serve; give --pool {pool}=SLOTS")
    return [_manifest("Pool", object_name(pool), {"slots": slots}) for pool, slots in sorted(sizes.items())]


def _known_size(scope: DagScope, pool: str) -> int | None:
    return scope.options.pools.get(pool) or scope.own_pools.get(pool)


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


def _lint(scope: DagScope, workflow: Json) -> list[Note]:
    problems = []
    for finding in check([Manifest(scope.dag.id, Document(workflow, 1, {}))]):
        if finding.severity == "error":
            within = _IN_A_TASK.match(finding.place)
            task = scope.ids.get(workflow["spec"]["tasks"][int(within[1])]["name"], "") if within else ""
            place = finding.place[within.end() :] if within else finding.place
            problems.append(Note("needs work", task, f"{place}: {finding.message}".removeprefix(": ")))
    return problems


def _mark(scope: DagScope, spec: Json) -> None:
    places = {scope.ids.get(task["name"]): task for task in spec["tasks"]} | {"": spec}
    # A message may quote a task's text.
    scope.notes[:] = [each._replace(text=scope.file.reads.hide(each.text)) for each in scope.notes]
    for note in dict.fromkeys(scope.notes):
        if note.level == "needs work":
            places[note.task].pop("join", None)
            places[note.task].setdefault(NEEDS_WORK, []).append(note.text)
