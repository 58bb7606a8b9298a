"""Airflow's params as a workflow's."""

from collections.abc import Iterable
from typing import get_args

from tidemill.airflow_import.dump import Param
from tidemill.airflow_import.scope import DagScope, TaskScope, Unconvertible, literal, present
from tidemill.api.base import Json
from tidemill.api.workflow import ParamType, without_null_default

_ONLY_FOR_FORMS = ("title", "section", "examples", "values_display", "description_md", "description_html")


def declare(scope: DagScope, tasks: Iterable[TaskScope]) -> None:
    """A task's own params become the workflow's, unless the name has another value there already."""
    declared = dict(scope.dag.params)
    for task in tasks:
        for name, param in task.operator.params.items():
            if declared.setdefault(name, param).default != param.default:
                task.fixed_params[name] = param.default
    scope.params.update({name: _declaration(scope, name, param) for name, param in declared.items()})


def _declaration(scope: DagScope, name: str, param: Param) -> Json:
    if not _is_plain(scope, [param.default if not param.required else None, param.description, param.rules]):
        scope.private_params.add(name)
        return {"optional": True}
    rules = {key: rule for key, rule in param.rules.items() if key not in _ONLY_FOR_FORMS}
    given = rules.get("type") or []
    types = [each for each in ([given] if isinstance(given, str) else given) if each != "null"]
    fields = {"description": param.description, "enum": rules.pop("enum", None), "pattern": rules.pop("pattern", None)}
    if len(types) == 1 and types[0] in get_args(ParamType):
        fields["type"] = types[0]
        del rules["type"]
    if rules:
        scope.note("difference", f"the parameter {name} is not checked for {', '.join(rules)}")
    return without_null_default({} if param.required else {"default": param.default}) | present(fields)


def _is_plain(scope: DagScope, declaration: list[object]) -> bool:
    """Whether a Workflow can hold it. If not, a pod still finds the default in the DAG file."""
    try:
        return not scope.file.reads.reveals(literal(declaration, "a parameter"))
    except Unconvertible:
        return False
