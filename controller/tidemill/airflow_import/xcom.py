"""XComs as tasks' outputs."""

import ast

from tidemill.airflow_import.names import task_name
from tidemill.airflow_import.scope import TaskScope, Unconvertible

RETURN_VALUE = "return_value"
BASH = ("BashOperator", "@task.bash")
BRANCHES = ("BranchPythonOperator", "@task.branch")
SHORT_CIRCUITS = ("ShortCircuitOperator", "@task.short_circuit")
PYTHON = ("PythonOperator", "@task", *BRANCHES, *SHORT_CIRCUITS)


def reference(task: str) -> str:
    name = task_name(task)
    return f"tasks.{name}" if name.isidentifier() else f"tasks[{name!r}]"


def pull(scope: TaskScope, task: str, key: str) -> str:
    """The expression for one XCom."""
    workflow = scope.workflow
    if not (source := workflow.operators.get(task)):
        raise Unconvertible(f"it pulls an XCom of {task}, which is not in this DAG")
    if source.operator not in (*BASH, *PYTHON) and source.operator != "BaseOperator":
        raise Unconvertible(f"it pulls an XCom of a {source.type}, whose output is something else here")
    if key == RETURN_VALUE and not source.values.get("do_xcom_push"):
        return "none"
    workflow.pulled.add(task)
    output = f"{reference(task)}.output"
    if task not in workflow.keyed and key == RETURN_VALUE:
        # Airflow has no XCom for an instance that returned nothing.
        return output if source.expand is None else f"(({output} or []) | reject('none') | list)"
    if source.expand is not None:
        return f"({output} | select | map(attribute={key!r}) | list)"
    if task in workflow.keyed or source.values.get("multiple_outputs"):
        return f"({output} or {{}}).get({key!r})"
    return "none"


def pull_call(scope: TaskScope, call: ast.expr) -> tuple[str, str]:
    """For a call of `xcom_pull`: the `repr` of its tasks and key, and the expression for its result."""
    assert isinstance(call, ast.Call)
    named = {**dict(zip(("task_ids", "dag_id", "key"), call.args, strict=False))}
    named |= {str(each.arg): each.value for each in call.keywords}
    try:
        given = {name: ast.literal_eval(node) for name, node in named.items()}
    except ValueError:
        given = {}
    tasks, key = given.pop("task_ids", None), given.pop("key", RETURN_VALUE)
    if not tasks or not key or given.pop("dag_id", None) not in (None, scope.workflow.dag.id) or given:
        raise Unconvertible(f"{ast.unparse(call)} cannot be converted; give it a fixed task_ids and key, and no more")
    if isinstance(tasks, str):
        return repr((tasks, key)), pull(scope, tasks, key)
    return repr((tasks, key)), f"[{', '.join(pull(scope, each, key) for each in tasks)}]"
