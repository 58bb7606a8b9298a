"""Sensors: what a task can wait for."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from tidemill.api.base import Line, Model, ObjectName, Short, Text, cel, count_set
from tidemill.api.times import Duration, Limit, Offset

IN_OPERATOR = ("delay", "until", "workflow", "dataset", "approval")
IN_POD = ("file", "object", "http", "sql", "shell")
_ONE_CONDITION = f"wait needs exactly one condition: {', '.join((*IN_OPERATOR, *IN_POD))}"

EndPhase = Literal["Succeeded", "Failed", "Skipped", "UpstreamFailed", "Cancelled"]


class WorkflowSensor(Model):
    name: Line
    """The Workflow, in this namespace. A template."""
    task: Line | None = None
    """Wait only for this task or group of its runs. A template."""
    offset: Offset | None = None
    """Wait for the run at this run's logical date less this much, or for a later one if it is negative. With days or
    weeks it follows the clock of `timezone`; `24h` is elapsed time.
    Unset, it waits for the runs whose interval ends within this run's, or else for the last one before."""
    logical_date: Line | None = None
    """Wait for the run with this logical date, in place of an `offset`. A template."""
    phases: Annotated[list[EndPhase], Field(min_length=1, max_length=5)] = ["Succeeded"]  # noqa: RUF012
    """The phases to accept. Any other fails the task at once."""


class DatasetSensor(Model):
    name: Line
    """The Dataset, in this namespace. A template."""
    logical_date: Line | None = None
    """Wait for an event with this logical date. A template. Unset, and without `newerThan`, it is this run's."""
    newer_than: Limit | None = None
    """Wait for an event younger than this."""


class ApprovalSensor(Model):
    message: Line | None = None
    """The question, shown in the task's status. A template."""
    users: Annotated[list[Short], Field(min_length=1, max_length=50)] | None = None
    """Only these users, and the members of `groups`, may answer. With neither, anybody who may patch the run may."""
    groups: Annotated[list[Short], Field(min_length=1, max_length=50)] | None = None
    """Only the members of these groups, and `users`, may answer."""

    @property
    def names_approvers(self) -> bool:
        return bool(self.users or self.groups)


class FileSensor(Model):
    path: Line
    """A path or glob under one of the task's `mounts`. A template."""
    ignore_empty_folders: bool = False
    """A folder matches only once a file lies below it, as for Airflow's FileSensor."""
    quiet_for: Duration | None = None
    """Also wait until nothing that matches has changed for this long."""


class ObjectSensor(Model):
    url: Line
    """An `s3://`, `gs://` or `az://` key, prefix or glob. A template."""
    connection: ObjectName | None = None
    """A Secret with the provider's usual variables. Unset, the pod's own identity is used."""
    quiet_for: Duration | None = None
    """Also wait until nothing that matches has changed for this long."""


class HttpSensor(Model):
    url: Line | None = None
    """The URL to GET, or a path below the connection's. A template."""
    connection: ObjectName | None = None
    """A Secret whose key `URL` holds the base URL, with any credentials."""
    status: Annotated[int, Field(ge=100, le=599)] | None = None
    """The status code to wait for. Unset, any 2xx is accepted."""
    contains: Line | None = None
    """Text that the body must contain. A template."""


class SqlSensor(Model):
    connection: ObjectName
    """A Secret whose key `URL` holds a `postgresql://` or `mysql://` URL."""
    query: Text
    """Wait until the first cell of its result is true. A template, whose values are bound and never pasted."""
    parameters: Any = None
    """Values to bind: a map for `:name` or `%(name)s`, or a list for `%s`. Each is a template."""


class Wait(Model):
    model_config = cel((f"{count_set(*IN_OPERATOR, *IN_POD)} == 1", _ONE_CONDITION))

    delay: Duration | None = None
    """Condition: this long has passed."""
    until: Line | None = None
    """Condition: this time has come. A template."""
    workflow: WorkflowSensor | None = None
    """Condition: another workflow's runs, or one of their tasks, have ended in one of `phases`."""
    dataset: DatasetSensor | None = None
    """Condition: a Dataset has an event."""
    approval: ApprovalSensor | None = None
    """Condition: somebody approves."""
    file: FileSensor | None = None
    """Condition, checked in a pod: a file exists."""
    object: ObjectSensor | None = None
    """Condition, checked in a pod: an object exists in a bucket."""
    http: HttpSensor | None = None
    """Condition, checked in a pod: a URL answers."""
    sql: SqlSensor | None = None
    """Condition, checked in a pod: a query gives true."""
    shell: Text | None = None
    """Condition, checked in the task's image: a script exits 0. Exit 1 is "not yet", and any other an error."""
    timeout: Limit | None = None
    """The limit from the first check, across restarts and retries. Unset: 7d; none for `delay` and `until`."""
    soft_fail: bool = False
    """A timeout skips the task instead of failing it."""
    interval: Limit | None = None
    """The time between checks in a pod. Unset, it grows from 15 seconds to 5 minutes."""
    mode: Literal["reschedule", "poke"] = "reschedule"
    """`reschedule` holds no pod of the task's own between checks. `poke` has one that loops."""
    shared: bool = True
    """Under `reschedule`, a built-in condition goes to a checker that sensors share. If false, each check has a Job."""

    @property
    def condition(self) -> str:
        return next(name for name in (*IN_OPERATOR, *IN_POD) if getattr(self, name) is not None)

    @property
    def may_share(self) -> bool:
        """Whether a shared checker may check it."""
        return self.shared and self.mode != "poke" and self.condition in IN_POD and self.shell is None

    @model_validator(mode="after")
    def _one_condition(self) -> "Wait":
        if sum(getattr(self, name) is not None for name in (*IN_OPERATOR, *IN_POD)) != 1:
            raise ValueError(_ONE_CONDITION)
        return self
