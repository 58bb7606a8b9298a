"""Rewriting Airflow's templates in Tidemill's names. Names with no counterpart stay, for `compile` to refuse."""

import ast
import re
from typing import Any

from jinja2 import Environment, TemplateSyntaxError

from tidemill.airflow_import import xcom
from tidemill.airflow_import.dump import Expression, XCom
from tidemill.airflow_import.scope import TaskScope, Unconvertible, literal
from tidemill.engine.template import is_template
from tidemill.engine.template.dates import DATE_NAMES

_AIRFLOW = Environment(keep_trailing_newline=True)
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_ARGUMENTS = rf"""\((?:{_STRING}|[^()'"]|\([^()]*\))*\)"""
_MEMBER = rf"(?:\.get{_ARGUMENTS}|\.\w+\b(?!\()|\[{_STRING}\])"
_REFERENCE = re.compile(
    rf"""{_STRING}|(?<![\w.])(?:
        (?:ti|task_instance)\.xcom_pull(?P<pull>{_ARGUMENTS})
        |(?P<map>dag_run\.conf|params)\b(?P<member>{_MEMBER})?
        |(?P<name>(?:(?:ti|task_instance|dag_run|dag|task)\.)?\w+\b)(?!=[^=])
    )""",
    re.VERBOSE,
)
_SOLE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\}\}).)*?)-?\}\}", re.DOTALL)
_ALWAYS_TEXT = {"ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz", "run_id"}
_RENAMED = {
    "execution_date": "logical_date",
    "next_execution_date": "data_interval_end",
    "next_ds": "(data_interval_end | ds)",
    "next_ds_nodash": "(data_interval_end | ds_nodash)",
    "yesterday_ds": "macros.ds_add(ds, -1)",
    "yesterday_ds_nodash": "(logical_date.subtract(days=1) | ds_nodash)",
    "tomorrow_ds": "macros.ds_add(ds, 1)",
    "tomorrow_ds_nodash": "(logical_date.add(days=1) | ds_nodash)",
    "ti.try_number": "attempt",
    "ti.run_id": "run_id",
    "dag_run.run_id": "run_id",
    "dag_run.logical_date": "logical_date",
    "dag_run.execution_date": "logical_date",
}


def text(scope: TaskScope, given: object) -> str:
    """A template for a field that takes text."""
    if isinstance(given, XCom | Expression):
        return f"{{{{ {as_in_airflow(expression(scope, given))} }}}}"
    source = str(literal(given, "a templated field"))
    if "jinja_environment_kwargs" in scope.workflow.changed:
        scope.inexact("its templates are rendered without jinja_environment_kwargs")
    return _rewritten(scope, source) if is_template(source) or "{#" in source else source


def value(scope: TaskScope, given: Any) -> Any:
    """For a field in which one expression keeps its type. Airflow's templates give text, but its XComArgs do not."""
    if isinstance(given, dict):
        return {key: value(scope, member) for key, member in given.items()}
    if isinstance(given, list):
        return [value(scope, member) for member in given]
    if isinstance(given, XCom | Expression):
        return f"{{{{ {expression(scope, given)} }}}}"
    if not isinstance(given, str):
        # `kubectl apply` drops a null.
        return "{{ none }}" if given is None else literal(given, "an argument")
    template = text(scope, given)
    sole = _SOLE_EXPRESSION.fullmatch(template)
    native = scope.workflow.values.get("render_template_as_native_obj")
    if sole and sole[1].strip() not in _ALWAYS_TEXT and not native:
        return f"{{{{ ({sole[1].strip()}) | string }}}}"
    return template


def expression(scope: TaskScope, given: XCom | Expression) -> str:
    return xcom.pull(scope, given.task, given.key) if isinstance(given, XCom) else given.text


def as_in_airflow(source: str) -> str:
    """For a value that Tidemill's templates would treat in their own way: an output, or one that may be null."""
    return f"({source} | airflow)"


def _may_be_none(value: object) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_may_be_none, members))


def declare_conf(scope: TaskScope, *keys: str) -> None:
    scope.inexact("dag_run.conf is the run's params, so it holds their defaults and only declared names")
    for key in keys:
        scope.workflow.params.setdefault(key, {"optional": True})


def context_name(scope: TaskScope, name: str) -> str:
    """The expression for one of Airflow's names, such as `next_ds` or `ti.try_number`."""
    workflow, task = scope.workflow, scope.operator.id
    known = {
        **dict.fromkeys(("dag.dag_id", "ti.dag_id", "dag_run.dag_id", "task.dag_id"), repr(workflow.dag.id)),
        **dict.fromkeys(("task.task_id", "ti.task_id"), repr(task)),
        "task.owner": repr(scope.values.get("owner")),
        "task_instance_key_str": f"({f'{workflow.dag.id}__{task}__'!r} ~ ds_nodash)",
        "ti.map_index": "index" if workflow.is_mapped(task) else "-1",
        **_RENAMED,
    }
    name = name.replace("task_instance.", "ti.")
    if any(name in (workflow.values.get(each) or ()) for each in ("user_defined_macros", "user_defined_filters")):
        raise Unconvertible(f"its template uses {name}, which the DAG defines; write the template without it")
    renamed = known.get(name, name)
    if workflow.logical_date_differs and DATE_NAMES.intersection(re.findall(r"\w+", renamed)):
        scope.inexact("its logical date is the time of firing, not the start of the timetable's interval")
    return _with_dates(renamed, workflow.renamed_dates)


def _with_dates(source: str, dates: dict[str, str]) -> str:
    return re.sub(r"\bdata_interval_(start|end)\b", lambda found: dates.get(found[0], found[0]), source)


def _rewritten(scope: TaskScope, source: str) -> str:
    try:
        tokens = list(_AIRFLOW.lex(source))
    except TemplateSyntaxError as error:
        raise Unconvertible(f"a template is not valid Jinja: {error.message}") from None
    parts: list[str] = []
    code: list[str] = []
    for _, kind, token in tokens:
        if kind in ("variable_end", "block_end"):
            parts += _REFERENCE.sub(lambda found: _reference(scope, found), "".join(code)), token
            code = []
        elif code or kind in ("variable_begin", "block_begin"):
            code.append(token)
        elif not kind.startswith("comment"):
            parts.append(token)
    return "".join(parts + code)


def _reference(scope: TaskScope, found: re.Match[str]) -> str:
    if found["pull"]:
        return as_in_airflow(xcom.pull_call(scope, _parsed(f"xcom_pull{found['pull']}")))
    if found["name"]:
        return context_name(scope, found["name"])
    if not found["map"]:
        return found[0]
    member = found["member"] or ""
    key, default = _key_of(member)
    source = _map_member(scope, found["map"], member)
    if found["map"] != "params":
        may_be_none = member.startswith(".get(") and default in (None, "None")
    elif key in scope.workflow.params:
        may_be_none = _may_be_none(scope.fixed_params.get(key, scope.workflow.params[key].get("default")))
    else:
        # A name that is not declared must stay missing, for `default` and `is defined`.
        may_be_none = key is None or member.startswith(".get(")
    return as_in_airflow(source) if may_be_none else source


def _map_member(scope: TaskScope, name: str, member: str) -> str:
    key, default = _key_of(member)
    if name == "params":
        if scope.workflow.private_params and key in (None, *scope.workflow.private_params):
            raise Unconvertible("it reads a parameter whose default only the DAG file has; give that a plain default")
        if key in scope.fixed_params:
            scope.inexact(f"its own value for the parameter {key} is fixed; a run cannot set it")
            return f"({literal(scope.fixed_params[key], f'the parameter {key}')!r})"
        if scope.fixed_params and key is None:
            raise Unconvertible("it reads all of params, some of which are the task's own; read them by name")
        return f"params{member}"
    declare_conf(scope, *([key] if key else []))
    if key and default:
        return f"({default} if params[{key!r}] is none else params[{key!r}])"
    return f"params{member}"


def _key_of(member: str) -> tuple[str | None, str | None]:
    """The key in `.key`, `['key']` or `.get('key', default)`, and a constant default."""
    match _parsed(f"map{member}"):
        case ast.Attribute(attr=key) | ast.Subscript(slice=ast.Constant(str(key))):
            return key, None
        case ast.Call(args=[ast.Constant(str(key)), *rest]):
            return key, ast.unparse(rest[0]) if rest else None
    return None, None


def _parsed(source: str) -> ast.expr:
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError:
        raise Unconvertible(f"the importer cannot follow {source}; write it with plain names") from None
