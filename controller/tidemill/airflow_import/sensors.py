"""Airflow's sensors as `wait` tasks."""

import re
from collections.abc import Callable
from datetime import datetime, time
from pathlib import PurePosixPath
from urllib.parse import urlencode

from tidemill.airflow_import import templates
from tidemill.airflow_import.names import group_name, object_name, task_name
from tidemill.airflow_import.scope import TaskScope, Unconvertible, duration, elapsed, present
from tidemill.api.base import Json
from tidemill.engine.template import is_template

_PHASES = {"success": "Succeeded", "failed": "Failed", "skipped": "Skipped", "upstream_failed": "UpstreamFailed"}
_USE_SHELL = "write the check as a `wait.shell` script"
_ONLY_HOW_IT_WAITS = ("deferrable", "start_from_trigger", "end_from_trigger", "poke_interval", "poll_interval", "mode")


def _wait(scope: TaskScope, condition: Json) -> Json:
    scope.ignore(*_ONLY_HOW_IT_WAITS)
    limit = {"timeout": scope["timeout"] and duration(scope["timeout"]), "softFail": scope["soft_fail"]}
    return {"wait": condition | present(limit)}


def _in_pod(scope: TaskScope, condition: Json) -> Json:
    mode = "reschedule" if scope["deferrable"] else scope["mode"]
    interval = scope["poke_interval"] and duration(scope["poke_interval"])
    return _wait(scope, condition | present({"mode": mode, "interval": interval}))


def _connection(scope: TaskScope, setting: str, contents: str) -> str:
    original = _fixed(scope, setting)
    scope.note("to provide", f"the Secret {object_name(original)} with {contents} of the connection {original}")
    return object_name(original)


def _fixed(scope: TaskScope, setting: str) -> str:
    if not isinstance(given := scope[setting], str) or is_template(given):
        raise Unconvertible(f"{setting} is not fixed text; give the name itself")
    return given


def _file(scope: TaskScope) -> Json:
    path = templates.text(scope, scope["filepath"])
    if scope["fs_conn_id"] and not path.startswith("/"):
        scope.note("difference", f"the folder of the connection {scope['fs_conn_id']} is not put before the path")
    path = path if path.startswith(("/", "{{")) else f"/{path}"
    if not scope["recursive"]:
        path = re.sub(r"\*{2,}", "*", path)
    if not any(PurePosixPath(path).is_relative_to(each) for each in scope.workflow.options.claims):
        scope.note("difference", "the check sees only its pod's files; mount the folder with --mount PATH=CLAIM")
    return _in_pod(scope, {"file": {"path": path, "ignoreEmptyFolders": True}})


def _s3(scope: TaskScope) -> Json:
    scope.refuse(_USE_SHELL, "check_fn", "use_regex")
    scope.ignore("metadata_keys")
    given, bucket = scope["bucket_key"], scope["bucket_name"]
    prefix = f"s3://{templates.text(scope, bucket)}/" if bucket else ""
    urls = [prefix + templates.text(scope, key) for key in (given if isinstance(given, list) else [given])]
    if len(urls) != 1:
        raise Unconvertible("it waits for several keys; write one task for each, or use forEach")
    if scope["wildcard_match"]:
        scope.note("difference", "* does not match across /; write ** where it must")
    elif re.search(r"[*?[]", re.sub(r"\{\{.*?\}\}", "", urls[0])):
        scope.note("difference", "*, ? and [ in the key are wildcards")
    secret = scope["aws_conn_id"] and _connection(scope, "aws_conn_id", "the AWS_ variables")
    return _in_pod(scope, {"object": present({"url": urls[0], "connection": secret})})


def _http(scope: TaskScope) -> Json:
    scope.refuse(_USE_SHELL, "response_check", "headers", "method", "auth_type", "request_kwargs")
    scope.ignore("response_error_codes_allowlist")
    url, query = templates.text(scope, scope["endpoint"]), scope.literal("request_params") or {}
    pairs = [
        f"{urlencode({name: ''})}{templates.text(scope, each)}"
        if is_template(str(each))
        else urlencode({name: each}, doseq=True)
        for name, each in query.items()
    ]
    url += ("&" if "?" in url else "?") + "&".join(pairs) if pairs else ""
    scope.note("difference", "every error but 401, 403 and 407 means not yet; in Airflow only the listed ones or 404")
    return _in_pod(scope, {"http": present({"url": url, "connection": _connection(scope, "http_conn_id", "the URL")})})


def _sql(scope: TaskScope) -> Json:
    scope.refuse("put the test into the query, whose first cell must be true", "success", "failure", "selector")
    fields = {
        "connection": _connection(scope, "conn_id", "the PostgreSQL or MySQL URL"),
        "query": templates.text(scope, scope["sql"]),
        "parameters": templates.value(scope, scope["parameters"] or []),
    }
    if is_template(fields["query"]):
        scope.note("difference", "values in the query are bound; add `| raw` to one that names a table or column")
    return _in_pod(scope, {"sql": present(fields)})


def _time_delta(scope: TaskScope) -> Json:
    duration(delta := scope["delta"])
    end = templates.context_name(scope, "data_interval_end")
    return _wait(scope, {"until": f"{{{{ {end}.add(seconds={delta.total_seconds():.0f}) | ts }}}}"})


def _date_time(scope: TaskScope) -> Json:
    target = scope["target_time"]
    if scope.workflow.dag.timezone != "UTC" and not isinstance(target, datetime):
        scope.note("difference", "a time without an offset is read in the workflow's zone, not in Airflow's default")
    return _wait(
        scope, {"until": target.isoformat() if isinstance(target, datetime) else templates.text(scope, target)}
    )


def _time_of_day(scope: TaskScope) -> Json:
    if not isinstance(target := scope["target_time"], time):
        raise Unconvertible("target_time is no fixed time of day; write `wait.until`")
    scope.note("difference", "it waits for that time on the day when the run is due, not on the day when it checks")
    day = f"{templates.context_name(scope, 'data_interval_end')}.in_timezone({scope.workflow.dag.timezone!r}) | ds"
    return _wait(scope, {"until": f"{{{{ {day} }}}} {target.isoformat('seconds')}"})


def _pause(scope: TaskScope) -> Json:
    given = scope["time_to_wait"]
    scope.ignore("timeout", "soft_fail", *_ONLY_HOW_IT_WAITS)
    return {"wait": {"delay": duration(given * 60 if isinstance(given, int) else given)}}


def _external_task(scope: TaskScope) -> Json:
    scope.refuse("give `wait.workflow` an offset, or none to wait for this run's interval", "execution_date_fn")
    states, task = scope.literal("allowed_states") or ["success"], scope.literal("external_task_id")
    tasks = scope.literal("external_task_ids") or ([task] if task else [])
    if unknown := set(states) - set(_PHASES):
        raise Unconvertible(f"it waits for the state {', '.join(sorted(unknown))}; only results can be awaited")
    if any(map(is_template, tasks)):
        raise Unconvertible("external_task_ids is not fixed text; give the names themselves")
    if set(scope.literal("failed_states") or ()) != {"failed"} - set(states) or scope["soft_fail"]:
        scope.note("difference", "it fails at once if the other run or task ends in a state that is not allowed")
    names = [task_name(each) for each in tasks]
    if scope["external_task_group_id"]:
        names = [group_name(_fixed(scope, "external_task_group_id"))]
    fields = {
        "name": object_name(_fixed(scope, "external_dag_id")),
        "task": "{{ item }}" if names[1:] else "".join(names),
        "offset": elapsed(scope["execution_delta"] or 0),
        "phases": states != ["success"] and [_PHASES[each] for each in states],
    }
    return _wait(scope, {"workflow": present(fields)}) | ({"forEach": names} if names[1:] else {})


SENSORS: dict[str, Callable[[TaskScope], Json]] = {
    "FileSensor": _file,
    "S3KeySensor": _s3,
    "HttpSensor": _http,
    "SqlSensor": _sql,
    "ExternalTaskSensor": _external_task,
    "WaitSensor": _pause,
    **dict.fromkeys(("TimeDeltaSensor", "TimeDeltaSensorAsync"), _time_delta),
    **dict.fromkeys(("DateTimeSensor", "DateTimeSensorAsync"), _date_time),
    **dict.fromkeys(("TimeSensor", "TimeSensorAsync"), _time_of_day),
}
