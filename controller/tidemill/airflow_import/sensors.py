"""The sensors of Airflow that need no connection, as `wait` tasks."""

import re
from collections.abc import Callable
from datetime import datetime

from tidemill.airflow_import import shared_disk, templates, xcom
from tidemill.airflow_import.names import group_name, object_name, task_name
from tidemill.airflow_import.scope import TaskScope, Unconvertible, duration, elapsed, present
from tidemill.api.base import Json
from tidemill.engine.template import is_template

_PHASES = {"success": "Succeeded", "failed": "Failed", "skipped": "Skipped", "upstream_failed": "UpstreamFailed"}
_ONLY_HOW_IT_WAITS = ("deferrable", "start_from_trigger", "end_from_trigger", "poke_interval", "poll_interval", "mode")


def _wait(scope: TaskScope, condition: Json) -> Json:
    scope.ignore(*_ONLY_HOW_IT_WAITS)
    limit = {"timeout": scope["timeout"] and duration(scope["timeout"]), "softFail": scope["soft_fail"]}
    return {"wait": condition | present(limit)}


def _fixed(scope: TaskScope, setting: str) -> str:
    if not isinstance(given := scope[setting], str) or is_template(given):
        raise Unconvertible(f"{setting} is not fixed text; give the name itself")
    return given


def _file(scope: TaskScope) -> Json:
    path = templates.text(scope, scope["filepath"])
    if not path.startswith("/"):
        raise Unconvertible("its connection gives the folder")
    if not scope["recursive"]:
        path = re.sub(r"\*{2,}", "*", path)
    if not shared_disk.is_mounted(scope.workflow, path):
        cure = shared_disk.mount_cure(path.replace("{{", "*"))
        scope.note("needs work", f"it would see only the disk of its own pod; {cure}")
    scope.ignore("fs_conn_id")
    mode = "reschedule" if scope["deferrable"] else scope["mode"]
    checks = present({"mode": mode, "interval": scope["poke_interval"] and duration(scope["poke_interval"])})
    return _wait(scope, {"file": {"path": path, "ignoreEmptyFolders": True}, **checks})


def _time_delta(scope: TaskScope) -> Json:
    duration(delta := scope["delta"])
    end = templates.context_name(scope, "data_interval_end")
    return _wait(scope, {"until": f"{{{{ {end}.add(seconds={delta.total_seconds():.0f}) | ts }}}}"})


def _date_time(scope: TaskScope) -> Json:
    target = scope["target_time"]
    if scope.workflow.dag.timezone != "UTC" and not isinstance(target, datetime):
        raise Unconvertible("a time without an offset would be read in the workflow's zone")
    return _wait(
        scope, {"until": target.isoformat() if isinstance(target, datetime) else templates.text(scope, target)}
    )


def _pause(scope: TaskScope) -> Json:
    given = scope["time_to_wait"]
    scope.ignore("timeout", "soft_fail", *_ONLY_HOW_IT_WAITS)
    return {"wait": {"delay": duration(given * 60 if isinstance(given, int) else given)}}


def _external_task(scope: TaskScope) -> Json:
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
        "phases": states != ["success"] and [_PHASES[each] for each in states],
    }
    scope.ignore("check_existence")
    if not scope["execution_date_fn"]:
        fields["offset"] = elapsed(scope["execution_delta"] or 0)
        return _wait(scope, {"workflow": present(fields)}) | ({"forEach": names} if names[1:] else {})
    dates = f"{xcom.reference(dates_task(scope.operator.id))}.output.return_value"
    fields["logicalDate"] = "{{ item }}"
    if names[1:]:
        fields |= {"task": f"{{{{ {names!r}[index % {len(names)}] }}}}"}
        dates = f"({dates} * {len(names)}) | sort"
    return _wait(scope, {"workflow": present(fields)}) | {"forEach": dates}


def dates_task(sensor: str) -> str:
    """The name of the task that calls a sensor's `execution_date_fn`."""
    return task_name(f"{sensor}-dates")


SENSORS: dict[str, Callable[[TaskScope], Json]] = {
    "FileSensor": _file,
    "ExternalTaskSensor": _external_task,
    "WaitSensor": _pause,
    **dict.fromkeys(("TimeDeltaSensor", "TimeDeltaSensorAsync"), _time_delta),
    **dict.fromkeys(("DateTimeSensor", "DateTimeSensorAsync"), _date_time),
}
