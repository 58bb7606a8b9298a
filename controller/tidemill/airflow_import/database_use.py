"""Finds what needs Airflow's own database or API server, neither of which a pod has."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from tidemill.airflow_import.user_code import Code, UserCode, dotted

_QUERIES = re.compile(
    r"""airflow\.(
        utils\.(session|db)\.(provide_session|create_session)
        |(settings|utils\.session\.settings)\.(Session|engine)
        |[\w.]*\bDagRun\.(find|get_run|get_latest_runs|active_runs_of_dags)
        |[\w.]*\bDagModel\.(get_current|get_dagmodel|get_paused_dag_ids)
        |[\w.]*\bVariable\.(set|setdefault|update|delete)
        |[\w.]*\bPool\.(get_pools?|create_or_update_pool|delete_pool|slots_stats)
        |[\w.]*\bXCom\.(get_many|clear)
        |[\w.]*\.(clear_task_instances|get_last_dagrun)
        |api\.(client|common)\.[\w.]+
        |providers\.standard\.operators\.hitl\.request_input
    )\b""",
    re.VERBOSE,
)
_QUERYING_METHODS = frozenset(
    {"get_last_dagrun", "get_dagruns_between", "get_previous_dagrun", "get_previous_ti", "create_dagrun"}
    | {"get_num_active_runs", "get_active_runs", "set_task_instance_state", "get_previous_scheduled_dagrun"}
    | {"get_previous_execution_date", "get_previous_start_date", "get_latest_execution_date", "clear_xcom_data"}
)
_IN_CONTEXT = frozenset({"asset_state_store", "inlet_events"})
_EVENTS = re.compile(r"\btriggering_(asset|dataset)_events\b")
_SOURCE_OF_EVENT = re.compile(r"source_(dag_id|dag_run|run_id|task_id|task_instance|map_index)")
_IN_TEMPLATE = re.compile(
    rf"""\b(?:{"|".join(sorted(_QUERYING_METHODS | _IN_CONTEXT))}|include_prior_dates(?=\s*=\s*[Tt]rue))\b"""
)
_PULLED_DAG = re.compile(r"""\bxcom_pull\([^)]*\bdag_id\s*=\s*['"]([^'"]+)""")
_COMMAND = re.compile(
    r"(?:^|[;&|(`])\s*(airflow\s+(?:dags|tasks|db|jobs|variables|connections|pools|users|roles|assets|backfill))\b",
    re.MULTILINE,
)
# Those of Airflow's operators that do their work in its database, and what to write in their place.
OPERATORS = {
    "ExternalTaskSensor": "write it as `wait.workflow`",
    "TriggerDagRunOperator": "write it as `run`",
    "SubDagOperator": "use a task group",
    "HITLOperator": "write it as `wait.approval`",
    "AssetEventSensor": "write it as `wait.dataset`",
}


def in_code(user_code: UserCode, reached: Iterable[Code], dag: str) -> list[str]:
    """Each use by a task of this DAG, as its name and its place."""
    return [use for code in reached for use in _in_one(user_code, code, dag)]


@lru_cache(maxsize=10_000)
def _in_one(user_code: UserCode, code: Code, dag: str) -> list[str]:
    found = []
    for node in code.nodes():
        target = user_code.resolve(code, dotted(node)) if isinstance(node, ast.Name | ast.Attribute) else None
        if isinstance(target, str) and _QUERIES.fullmatch(target):
            found.append(f"{ast.unparse(node)} ({code.place(node)})")
        elif name := _needs_server(node, code, dag):
            found.append(f"{name} ({code.place(node)})")
    return found


def _needs_server(node: ast.AST, code: Code, dag: str) -> str | None:
    match node:
        case ast.Call(ast.Attribute(attr=name)) if name in _QUERYING_METHODS:
            return name
        case ast.arg(name) | ast.Subscript(slice=ast.Constant(str(name))) if name in _IN_CONTEXT:
            return name
        case ast.keyword("include_prior_dates", ast.Constant(True)):
            return "include_prior_dates"
        case ast.Call(ast.Attribute(attr="xcom_pull")):
            return next(_pulls_from_others(ast.unparse(node), dag), None)
        case ast.Attribute(attr=name) if _SOURCE_OF_EVENT.fullmatch(name) and _EVENTS.search(ast.unparse(code.node)):
            return name
    return None


def in_templates(expressions: Sequence[str], dag: str) -> list[str]:
    """`expressions` are those of all of one task's templates."""
    text = "\n".join(expressions)
    sources = [each[0] for each in _SOURCE_OF_EVENT.finditer(text)] if _EVENTS.search(text) else []
    return [f"{each} in a template" for each in (*_IN_TEMPLATE.findall(text), *_pulls_from_others(text, dag), *sources)]


def _pulls_from_others(text: str, dag: str) -> Iterator[str]:
    return (f"xcom_pull from the DAG {each}" for each in _PULLED_DAG.findall(text) if each != dag)


def in_script(script: str) -> list[str]:
    return [f"the command `{' '.join(each.split())}`" for each in _COMMAND.findall(script)]
