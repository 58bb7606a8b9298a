"""The fields of the API's models as keyword arguments, for editors and type checkers."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict
from zoneinfo import ZoneInfo

from tidemill.api.airflow import CallbackEvent
from tidemill.api.task import TriggerRule
from tidemill.sdk.values import Named, Output

Duration = timedelta | str | int
Name = str | Named
Fields = Mapping[str, Any]


class MetadataFields(TypedDict, total=False):
    namespace: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]


class WorkflowFields(MetadataFields, total=False):
    description: str
    owner: str
    tags: Sequence[str]
    timezone: str | ZoneInfo
    template_timezone: str | ZoneInfo
    schedule: str | timedelta | Named | Sequence[Name] | Fields | None
    suspend: bool
    params: Fields
    vars: Fields
    vars_from: Sequence[str]
    max_active_runs: int
    max_active_tasks: int
    timeout: Duration
    alert_after: Duration
    notify: Sequence[Fields]
    history: Fields
    code: Fields
    airflow: Fields
    defaults: Fields
    templates: Mapping[str, Fields]
    groups: Sequence[Fields]
    tasks: Sequence[Fields]


class TaskFields(TypedDict, total=False):
    image: str
    resources: Fields
    service_account_name: str
    env: Mapping[str, str | Output]
    secret_env: Mapping[str, Fields]
    env_from: Sequence[Fields]
    connections: Sequence[str]
    mounts: Sequence[Fields]
    pod_template: Fields
    trigger_rule: TriggerRule
    when: str | Output | Named
    inputs: Fields
    retries: int
    retry_delay: Duration
    retry_backoff: float
    max_retry_delay: Duration
    retry_on_disruption: bool
    timeout: Duration
    start_timeout: Duration
    on_out_of_memory: Fields
    skip_exit_codes: Sequence[int]
    allow_failure: bool
    depends_on_past: bool
    pool: Name
    pool_slots: int
    priority: int
    workers: int
    code: bool
    packages: Sequence[str]
    environment: str
    files: bool
    airflow_callbacks: Sequence[CallbackEvent]
    for_each: Iterable[Any] | Output | Named
    parallelism: int
    cleanup: Fields
    outlets: Sequence[Name]
    depends_on: Sequence[Name]
    depends_on_each: Name
    group: Name
    use: str


class SensorFields(TaskFields, total=False):
    """`timeout` is the limit for the whole wait, and `check_timeout` that for one check."""

    soft_fail: bool
    interval: Duration
    mode: Literal["reschedule", "poke"]
    shared: bool
    check_timeout: Duration
