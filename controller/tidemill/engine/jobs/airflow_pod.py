"""What the pod of an `airflow` task is told, and how its result is read.

The runner exits 0 whenever it knows how the task ended, and has then run the task's callbacks. Any result but a
success is in the output, behind a prefix that differs for each Job, so that no XCom can pass for one.
"""

import json
from dataclasses import replace
from datetime import MAXYEAR, MINYEAR, datetime
from typing import Any, Literal, NamedTuple, cast

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from tidemill.api import names
from tidemill.api.airflow import CONNECTIONS_KEY, VARIABLES_KEY, AirflowDag, AirflowTask
from tidemill.api.base import Json
from tidemill.api.limits import MAX_RESUME_STATE_BYTES
from tidemill.api.notify import Callback
from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.api.task_status import Resumption, TaskStatus
from tidemill.engine.cluster.pod_secrets import entries
from tidemill.engine.common.merge import merge
from tidemill.engine.common.status import carried, clip
from tidemill.engine.common.value_fields import output_fields
from tidemill.engine.jobs.verdict import Verdict
from tidemill.engine.plan.params import as_json
from tidemill.runner.masking import AIRFLOW_RESULT, SECRETS_VARIABLE

_SECRETS_FOLDER = "/var/run/secrets/airflow"
_SECRET_KEYS = {"variables": VARIABLES_KEY, "connections": CONNECTIONS_KEY}
_LONGEST_WAITING_MESSAGE = 300


class NotYet(NamedTuple):
    """The attempt is to go on in another pod."""

    until: datetime
    message: str
    resume: Resumption


class _Result(BaseModel):
    model_config = ConfigDict(defer_build=True)

    outcome: Literal["Skipped", "Failed", "Waiting"]
    message: str = ""
    output: str | None = None
    final: bool = False
    until: AwareDatetime | None = None
    state: Any = None
    repeatable: bool = False
    on_kill: bool = Field(False, alias="onKill")


def dag_settings(own: AirflowTask, shared: AirflowDag, job_name: str) -> Json:
    """The part of the runner's settings that says what to load, and how to answer."""
    folders = {field: value for field, value in shared.manifest().items() if field in ("dagsFolder", "pluginsFolder")}
    secrets = {field: f"{_SECRETS_FOLDER}/{field}/{key}" for field, key in _SECRET_KEYS.items()}
    return own.manifest() | folders | secrets | {"resultPrefix": result_prefix(job_name)}


def attempt_settings(task: Task, status: TaskStatus, callback: Callback | None) -> Json:
    """The part that says where the attempt stands, or which callback to run once it has ended."""
    retries_left = max(task.retries - status.get("failures", 0), 0)
    settings: Json = {
        "tryNumber": status.get("attempt", 1),
        "retriesLeft": retries_left,
        "check": status.get("check", 0),
    }
    resume = status.get("resume", {})
    settings |= {"state": json.loads(resume["state"])} if "state" in resume else {}
    if callback:
        about = carried(status, ("reason", "message", "startedAt", "finishedAt"))
        retries_left = int(callback["event"] == "retry")
        called = {"event": callback["event"], "ofDag": "ofDag" in callback, "reason": "", "message": "", **about}
        return settings | {"retriesLeft": retries_left, "callback": called}
    return {**settings, **carried(status, ("waitingSince",)), **carried(resume, ("startedAt",))}


def result_prefix(job_name: str) -> str:
    return f"{AIRFLOW_RESULT}{names.digest(job_name)}:"


def with_airflow_secrets(spec: Json, shared: AirflowDag) -> Json:
    """The pod's spec with the Variables and connections. The runner masks those of their values that Airflow would."""
    volumes = [
        {
            "name": f"airflow-{field}",
            "secret": {"secretName": getattr(shared, field), "optional": field not in shared.model_fields_set},
        }
        for field in _SECRET_KEYS
    ]
    mounts = [
        {"name": f"airflow-{field}", "mountPath": f"{_SECRETS_FOLDER}/{field}", "readOnly": True}
        for field in _SECRET_KEYS
    ]
    main = next(each for each in spec["containers"] if each["name"] == names.MAIN_CONTAINER)
    is_masked = any(each.get("name") == SECRETS_VARIABLE for each in entries(main, "env"))
    # With this variable, the end of a crashed runner's log may go into the status.
    added = {"volumeMounts": mounts} | ({} if is_masked else {"env": [{"name": SECRETS_VARIABLE, "value": ""}]})
    return merge(spec, {"volumes": volumes, "containers": [{"name": names.MAIN_CONTAINER, **added}]}, in_pod=True)


def read_result(verdict: Verdict, job_name: str) -> Verdict | NotYet:
    """What the runner has reported, if the verdict on its container holds a report."""
    prefix = result_prefix(job_name)
    if not (isinstance(verdict.output, str) and verdict.output.startswith(prefix)):
        return verdict
    ended = replace(verdict, output=None, output_text="", exit_code=None)
    try:
        result = _Result.model_validate_json(verdict.output.removeprefix(prefix))
    except ValidationError as error:
        return _unreadable(ended, error.errors()[0]["msg"])
    if result.outcome != "Waiting":
        output = output_fields(result.output or "")
        return replace(
            ended,
            outcome=result.outcome,
            reason=Reason.AIRFLOW_SKIP if result.outcome == "Skipped" else Reason.AIRFLOW_EXCEPTION,
            message=result.message,
            output=output.get("output"),
            output_text=output.get("outputText", ""),
            final=result.final,
        )
    state = None if result.state is None else as_json(result.state)
    if result.until is None or not MINYEAR < result.until.year < MAXYEAR:
        return _unreadable(ended, "it gives no time to go on at")
    if state and len(state.encode()) > MAX_RESUME_STATE_BYTES:
        return _unreadable(ended, f"its state is over {MAX_RESUME_STATE_BYTES:,} bytes")
    fields = {"state": state, "repeatable": result.repeatable, "onKill": result.on_kill}
    resume = cast(Resumption, {name: value for name, value in fields.items() if value})
    return NotYet(result.until, clip(result.message, _LONGEST_WAITING_MESSAGE), resume)


def _unreadable(ended: Verdict, why: str) -> Verdict:
    message = f"the result that the task's pod gave cannot be read: {why}"
    return replace(ended, outcome="Failed", reason=Reason.OUTPUT_LOST, message=message)
