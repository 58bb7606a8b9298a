"""The `airflow` action, for every operator that has no exact native form."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tidemill.airflow_import import database_use
from tidemill.airflow_import.names import task_name
from tidemill.airflow_import.scope import DagFile, DagScope, TaskScope, Unconvertible, functions_in, present, texts_in
from tidemill.api.base import Json
from tidemill.runner.airflow.composer import COMPOSERS_KUBECONFIG
from tidemill.text import some

CALLBACKS = {f"on_{event}_callback": event for event in ("success", "failure", "retry", "skipped")}
# What the pod does as Airflow would, beside running the operator.
_HANDLED_IN_POD = ("pre_execute", "post_execute", "on_execute_callback", "inlets", "do_xcom_push", "multiple_outputs")
_STORED = re.compile(r"""\b(var\.(?:value|json)|conn)(?:\.get\(['"]([^'"]+)['"]\)|\[['"]([^'"]+)|\.(\w+)\b(?!\())""")


def action(scope: TaskScope) -> Json:
    operator, workflow = scope.operator, scope.workflow
    scope.ignore(*_HANDLED_IN_POD, *(name for name in scope.changed if name not in workflow.file.dump.common_settings))
    uses = [
        *database_use.in_code(workflow.file.code, scope.code, workflow.dag.id),
        *database_use.in_templates([*_templates(scope)], workflow.dag.id),
        *database_use.in_script(str(operator.values.get("bash_command"))),
    ]
    if uses:
        raise Unconvertible(f"{some(list(dict.fromkeys(uses)))} needs Airflow's database, and there is none")
    _note_what_it_reads(scope)
    fields: Json = {"airflow": reference(operator.id)}
    if "KubernetesPodOperator" in operator.classes and not re.match("GKE|Eks", operator.operator):
        scope.note("to provide", "a service account for the task's pod that may create and watch pods")
        if isinstance(file := operator.values.get("config_file"), str) and file not in ("", COMPOSERS_KUBECONFIG):
            scope.note("to provide", f"the kubeconfig {file} in the task's pod")
        fields["podTemplate"] = {"spec": {"automountServiceAccountToken": True}}
    return fields


def reference(task: str) -> Json:
    return {} if task_name(task) == task else {"task": task}


def callbacks(scope: TaskScope | DagScope) -> list[str]:
    """The events for which a task or a DAG has a callback."""
    given = {name: scope[name] for name in CALLBACKS if scope[name]}
    workflow = scope if isinstance(scope, DagScope) else scope.workflow
    user_code = workflow.file.code
    for name, callback in given.items():
        if uses := database_use.in_code(user_code, user_code.reached_from(functions_in(callback)), workflow.dag.id):
            scope.note("needs work", f"in {name}, {uses[0]} needs Airflow's database, and there is none")
    return [CALLBACKS[name] for name in given]


def location(file: DagFile) -> Json:
    """Where a pod finds the DAG file and the folders that it imports from."""
    source, in_image = file.source, file.options.dags_folder

    def in_pod(path: Path) -> str:
        if in_image:
            # The image has the folders side by side, as this machine has.
            base, within = (source.dags_folder, PurePosixPath(in_image))
            if not path.is_relative_to(base):
                base, within = base.parent, within.parent
        else:
            base, within = source.root.resolve(), PurePosixPath()
        if not path.is_relative_to(base):
            raise Unconvertible(f"{path} is outside {base}, so no pod has it; move it there")
        return str(within / path.relative_to(base).as_posix())

    paths = {"file": Path(file.found.path), "dagsFolder": source.dags_folder, "pluginsFolder": source.plugins_folder}
    return {name: in_pod(path) for name, path in present(paths).items()}


def _templates(scope: TaskScope) -> Iterator[str]:
    for text in texts_in([scope.operator.values, scope.operator.own_values, scope.operator.expand]):
        yield from re.findall(r"\{[{%].*?[}%]\}", text, re.DOTALL)


def _note_what_it_reads(scope: TaskScope) -> None:
    exports = scope.workflow.file.source.exports
    wanted = [(found[0][:4], "".join(found[1:])) for text in _templates(scope) for found in _STORED.findall(text)]
    for name, value in scope.operator.values.items():
        if name.endswith("conn_id") and name in scope.changed and isinstance(value, str) and "{" not in value:
            wanted.append(("conn", value))
    for kind, name in wanted:
        word, given = ("connection", exports.connections) if kind == "conn" else ("Variable", exports.variables)
        if name not in given and f"AIRFLOW_{kind.strip('.')}_{name}".upper() not in given:
            scope.note("to provide", f"the {word} {name}")
