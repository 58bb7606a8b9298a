"""BashOperator, where its script means the same without Airflow."""

import re
import shlex

from tidemill.airflow_import import templates
from tidemill.airflow_import.dump import Expression, XCom
from tidemill.airflow_import.scope import TaskScope, Unconvertible, present
from tidemill.api.base import Json

# Airflow starts bash with neither of the options that Tidemill sets.
_LENIENT = "set +e +o pipefail\n"
# Airflow's XCom is the last line of both streams, and always text, so it is written as a JSON string.
_KEEP_LAST_LINE = r"""
) 2>&1 | {
  while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; last=$line; done
  last=${last%"${last##*[![:space:]]}"}
  last=${last//\\/\\\\}; last=${last//\"/\\\"}
  last=${last//$'\t'/\\t}; last=${last//$'\r'/\\r}; last=${last//$'\e'/\\u001b}
  printf '"%s"' "$last" > "$TIDEMILL_OUTPUT"
}
exit "${PIPESTATUS[0]}"
"""
_CONTEXT_VARIABLES = {
    "AIRFLOW_CTX_DAG_ID": "dag.dag_id",
    "AIRFLOW_CTX_TASK_ID": "task.task_id",
    "AIRFLOW_CTX_DAG_OWNER": "task.owner",
    "AIRFLOW_CTX_DAG_RUN_ID": "run_id",
    "AIRFLOW_CTX_TRY_NUMBER": "ti.try_number",
    "AIRFLOW_CTX_EXECUTION_DATE": "ts",
    "AIRFLOW_CTX_LOGICAL_DATE": "ts",
}
_FREE_VALUE = re.compile(r"\{[{%][^}]*\b(params|item)\b")
_USES_AIRFLOW = re.compile(r"(?:^|[;&|(`])\s*airflow\s|\bAIRFLOW_(?!CTX_)", re.MULTILINE)


def keeping_last_line(script: str) -> str:
    return f"{_LENIENT}(\n{script.removeprefix(_LENIENT).rstrip()}{_KEEP_LAST_LINE}"


def exit_codes(scope: TaskScope) -> list[int]:
    codes = scope.literal("skip_on_exit_code")
    return [code for code in (codes if isinstance(codes, list) else [codes]) if code]


def bash(scope: TaskScope) -> Json:
    if isinstance(command := scope["bash_command"], XCom | Expression):
        script = f"{{{{ {templates.expression(scope, command)} | raw }}}}"
    elif (script := templates.text(scope, command)).endswith((".sh", ".bash")):
        raise Unconvertible("Airflow takes the command for a template file")
    elif _FREE_VALUE.search(script):
        raise Unconvertible("a value in the script would stay one word of text")
    if _USES_AIRFLOW.search(script):
        raise Unconvertible("the script uses Airflow's command or its variables")
    if folder := scope.literal("cwd"):
        script = f"cd {templates.text(scope, shlex.quote(folder))} || exit 1\n{script}"
    return {"bash": _LENIENT + script, **present({"env": _env(scope, script), "skipExitCodes": exit_codes(scope)})}


def _env(scope: TaskScope, script: str) -> dict[str, str]:
    given = scope["env"] or {}
    if not isinstance(given, dict):
        raise Unconvertible("env is not a fixed map; list its variables")
    if not scope["append_env"] and given:
        raise Unconvertible("env replaces the image's variables")
    used = {name: f"{{{{ {each} }}}}" for name, each in _CONTEXT_VARIABLES.items() if name in script}
    return {name: templates.text(scope, each) for name, each in (given | used).items()}
