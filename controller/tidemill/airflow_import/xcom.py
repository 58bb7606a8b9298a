"""XComs as tasks' outputs."""

import ast

from tidemill.airflow_import.dump import Record, XCom
from tidemill.airflow_import.names import task_name
from tidemill.airflow_import.scope import TaskScope, Unconvertible

RETURN_VALUE = "return_value"


def reference(task: str) -> str:
    name = task_name(task)
    return f"tasks.{name}" if name.isidentifier() else f"tasks[{name!r}]"


def sources(value: object) -> list[str]:
    """The tasks whose XComs are in a value."""
    if isinstance(value, Record | list):
        return [
            task for each in (value if isinstance(value, list) else value.fields.values()) for task in sources(each)
        ]
    return [value.task] if isinstance(value, XCom) else []


def pull(scope: TaskScope, task: str, key: str) -> str:
    """The expression for one XCom, in a task that can only be native. Any other pulls for itself, in its pod."""
    workflow = scope.workflow
    if scope.can_be_wrapped:
        raise Unconvertible("it pulls an XCom")
    if not (source := workflow.operators.get(task)) or workflow.is_mapped(task):
        raise Unconvertible(f"it pulls an XCom of {task}, which is mapped or elsewhere; pull it in a task between")
    output = f"{reference(task)}.output"
    if task in workflow.wrapped:
        # An XCom that went to the task's files is not in its output, and must fail the task rather than be None.
        output = f"({output} or {{}})"
        return f"({output}[{key!r}] if {key!r} in {output}.get('$files', []) else {output}.get({key!r}))"
    if source.operator != "BashOperator":
        raise Unconvertible(f"it pulls an XCom of a {source.type}, whose output is something else here")
    workflow.pulled.add(task)
    return output if key == RETURN_VALUE and source.values.get("do_xcom_push") else "none"


def pull_call(scope: TaskScope, call: ast.expr) -> str:
    """The expression for a call of `xcom_pull`."""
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
        return pull(scope, tasks, key)
    return f"[{', '.join(pull(scope, each, key) for each in tasks)}]"
