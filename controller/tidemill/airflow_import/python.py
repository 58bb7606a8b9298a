"""PythonOperator, TaskFlow functions, branches and short circuits."""

import ast

from tidemill.airflow_import import runtime, templates, xcom
from tidemill.airflow_import.branches import choices_after
from tidemill.airflow_import.dump import Operator
from tidemill.airflow_import.function_code import code_of
from tidemill.airflow_import.function_context import ContextUse
from tidemill.airflow_import.scope import DagScope, TaskScope, Unconvertible, present
from tidemill.api.base import Json
from tidemill.sdk.source import python_fields


def has_keyed_output(workflow: DagScope, operator: Operator) -> bool:
    """Whether the task has more to tell than its return value."""
    if operator.operator in (*xcom.BRANCHES, *xcom.SHORT_CIRCUITS):
        return True
    try:
        nodes = ast.walk(code_of(operator.values.get("python_callable"), workflow.sources).module)
    except Unconvertible:
        return False
    return any(isinstance(node, ast.Attribute) and node.attr == "xcom_push" for node in nodes)


def python(scope: TaskScope) -> Json:
    operator, workflow = scope.operator, scope.workflow
    code = code_of(scope["python_callable"], workflow.sources)
    args, kwargs = scope["op_args"] or [], scope["op_kwargs"] or {}
    positional = [each.arg for each in (*code.function.args.posonlyargs, *code.function.args.args)]
    given = {*(kwargs if isinstance(kwargs, dict) else ()), *positional[: len(args) if isinstance(args, list) else 0]}
    keyed = operator.id in workflow.keyed
    if operator.expand is not None and operator.operator in (*xcom.BRANCHES, *xcom.SHORT_CIRCUITS):
        raise Unconvertible("a mapped task cannot decide which tasks follow; put a `when` on those")
    airflow = ContextUse(scope, code, given).fields() | present(
        {
            "keyed": keyed,
            "multipleOutputs": keyed and scope.values.get("multiple_outputs"),
            "shortCircuit": operator.operator in xcom.SHORT_CIRCUITS,
        }
    )
    if operator.operator in xcom.BRANCHES:
        airflow["choices"] = choices_after(workflow, operator.id)
    scope.ignore("templates_dict", "templates_exts", "show_return_value_in_logs", "ignore_downstream_trigger_rules")
    for package in code.packages:
        scope.note("to provide", f"the Python module {package} in the image")
    if "AirflowFailException" in code.from_airflow and scope.values.get("retries"):
        scope.note("difference", "AirflowFailException is retried like any other")

    arguments = [code.function.name, templates.value(scope, args), templates.value(scope, kwargs)]
    if airflow or code.from_airflow or isinstance(code.function, ast.AsyncFunctionDef):
        fields = python_fields(runtime.IN_CONTEXT, [*arguments, airflow], {}, as_xcom=True)
    else:
        fields = python_fields(runtime.PLAIN, arguments, {}, as_xcom=True)
    future_import, _, caller = fields["python"].partition("\n\n")
    fields["python"] = f"{future_import}\n\n{ast.unparse(code.module)}\n\n\n{caller}"
    return fields | ({"skipExitCodes": [runtime.SKIP_CODE]} if "AirflowSkipException" in code.from_airflow else {})
